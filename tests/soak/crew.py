"""The scripted model of the soak. It plays every agent, and notes what warpweft acknowledged."""

import itertools
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from backend import function_call
from model import Request, call, fail, say
from rpc import Json

AGENTS = ["/root", *(f"/root/a{n}" for n in range(1, 64))]
FILES = [f"shared{n}.txt" for n in range(16)]
HEADINGS = [f"[section {n}]" for n in range(8)]
_KEPT_LINES = 40  # a rewrite removes the oldest lines beyond these
_USAGE = b'"input_tokens":1,"output_tokens":1,"total_tokens":2'


class Step(NamedTuple):
    """A tool call, and what to note once it has succeeded, given its output."""

    item: Json
    succeeded: Callable[[str], object] = lambda output: None


@dataclass
class Pending:
    call_id: str
    kind: str
    path: str
    step: Step


class Book:
    """Every line and mail is unique, so each can be looked for afterwards."""

    def __init__(self) -> None:
        self.serial = itertools.count(1)
        self.written: dict[str, str] = {}  # acknowledged line: its file
        self.removed: set[str] = set()  # lines that an author saw, and chose to drop
        self.mailed: dict[str, str] = {}  # acknowledged text: its recipient
        self.counts: Counter[str] = Counter()

    def line(self, author: str, kind: str) -> str:
        return f"line {next(self.serial):08} by {author} through {kind}"

    def mail(self) -> str:
        """A paragraph long. Short ones take half an hour to fill the room that compaction keeps for tasks."""
        return f"letter {next(self.serial):08}" + " and more words" * 40


class Agent:
    """Remembers each file as it last read it plus its own edits, and rewrites from that memory."""

    def __init__(self, name: str, seed: int, book: Book) -> None:
        self.name, self.book = name, book
        self.random = random.Random(f"{seed} {name}")
        self.memory: dict[str, list[str]] = {}
        self.pending: Pending | None = None
        self.path = self.random.choice(FILES)
        self.asked = time.monotonic()

    def hear(self, request: Request) -> None:
        """Takes in the output of its last call. A kill may have left none."""
        pending, self.pending = self.pending, None
        if not pending:
            return
        outputs = (i.get("output") for i in request.body["input"] if i.get("call_id") == pending.call_id)
        output = next(filter(None, outputs), "Error: never stored")
        is_write_command = pending.kind in ("append", "sed", "cat_over")
        if output.startswith("Error:") or (is_write_command and "written" not in output.split()):
            self.book.counts[f"{pending.kind} failed"] += 1
            self.memory.pop(pending.path, None)
        else:
            self.book.counts[pending.kind] += 1
            pending.step.succeeded(output)

    def act(self) -> bytes:
        if self.random.random() < 0.2:
            self.path = self.random.choice(FILES)
        [kind] = self.random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        if kind == "answer":
            return say("done ", repeat=20)
        if kind in ("write_file", "cat_over") and self.path not in self.memory:
            kind = "read_file"
        step = self.step(kind, self.path)
        reply = call(step.item)
        self.pending = Pending(re.findall(r"call_\d+", reply.decode())[-1], kind, self.path, step)
        return reply

    def step(self, kind: str, path: str) -> Step:
        match kind:
            case "read_file":

                def remember(output: str) -> None:
                    self.memory[path] = re.findall(r"^\d+\t(.*)$", output, re.MULTILINE)

                return Step(function_call(kind, path=path), remember)
            case "send_message" | "followup_task":
                text = self.book.mail()
                target = self.random.choice([name for name in AGENTS[1:] if name != self.name])
                item = function_call(kind, target=target, message=text)
                return Step(item, lambda output: self.book.mailed.update({text: target}))
            case "wait_agent":
                return Step(function_call(kind, timeout_ms=1000))
            case "job":
                return Step(function_call("shell", command="sleep 30", background=True))
            case _:
                return self.write(kind, path)

    def write(self, kind: str, path: str) -> Step:
        line, heading = self.book.line(self.name, kind), self.random.choice(HEADINGS)
        lines = list(self.memory.get(path, []))
        is_append = kind == "append" or heading not in lines
        lines.insert(len(lines) if is_append else lines.index(heading) + 1, line)
        if kind in ("write_file", "cat_over"):
            oldest = set(sorted(old for old in lines if old not in HEADINGS)[:-_KEPT_LINES])
            self.book.removed |= oldest
            lines = [old for old in lines if old not in oldest]
        text = "".join(f"{kept}\n" for kept in lines)
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n {heading}\n+{line}\n*** End Patch"
        commands = {
            "append": f"echo '{line}' >> {path} && echo written",
            "sed": f"sed -i '/{heading[1:-1]}/a {line}' {path} && grep -qF '{line}' {path} && echo written",
            "cat_over": f"cat > {path} <<'END' && echo written\n{text}END",
        }
        arguments = {
            "write_file": {"path": path, "content": text},
            "edit_file": {"path": path, "old_text": f"{heading}\n", "new_text": f"{heading}\n{line}\n"},
            "apply_patch": {"patch": patch},
        }

        def landed(output: str) -> None:
            self.book.written[line] = path
            if path in self.memory:
                self.memory[path] = lines

        if kind in commands:
            return Step(function_call("shell", command=commands[kind]), landed)
        return Step(function_call(kind, **arguments[kind]), landed)


_WEIGHTS = {
    "read_file": 16,
    "edit_file": 14,
    "apply_patch": 10,
    "write_file": 18,
    "append": 4,
    "sed": 4,
    "cat_over": 4,
    "send_message": 14,
    "followup_task": 4,
    "wait_agent": 2,
    "job": 0.3,
    "answer": 9,
}


class Crew:
    """A script for `MockModel`. Each response takes `pace` seconds on average."""

    def __init__(self, seed: int, pace: float) -> None:
        self.book, self.pace = Book(), pace
        self.agents = {name: Agent(name, seed, self.book) for name in AGENTS}
        self.is_closing = False
        self._lock = threading.Lock()

    def __call__(self, request: Request) -> bytes:
        agent = self.agents[request.headers["x-warpweft-agent"]]
        with self._lock:
            agent.asked = time.monotonic()
            agent.hear(request)
            reply, delay = self._reply(agent, request), agent.random.uniform(0, 2 * self.pace)
        time.sleep(0 if self.is_closing else delay)
        # Compaction goes by the reported size. The padding keeps the HTTP chunk's length.
        usage = b'"input_tokens":%d,"output_tokens":1' % (len(request.raw) // 4)
        return reply.replace(_USAGE, usage.ljust(len(_USAGE)))

    def _reply(self, agent: Agent, request: Request) -> bytes:
        self.book.counts["model requests"] += 1
        if self.is_closing:
            return say("done")
        if agent.random.random() < 0.03:
            self.book.counts["provider faults"] += 1
            status = agent.random.choice([200, 429, 500, 503])
            if status == 200:
                return say("cut").replace(b"response.completed", b"response.cut_short")
            return fail(status).replace(b"\r\n", b"\r\nretry-after: 0\r\n", 1)
        if request.has("Your context is nearly full"):
            self.book.counts["compactions"] += 1
            return say("Keep editing.")
        return agent.act()
