"""Measure a turn through `warpweft acp` against the same turn through `warpweft serve`.

    acp.py BINARY [--turns N]

Prints one JSON line for each kind of turn, and fails if ACP's median is over twice that of `serve`.
Times are milliseconds, from sending the prompt to reading the end of the turn.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter as now

from backend import SCRATCH, function_call
from model import call, say
from rpc import Json
from warpweft import Warpweft
from workloads import ms, play, spread

MAX_RATIO = 2
WARM_UP = 5


def edit(turn: int) -> list[bytes]:
    write = function_call("write_file", path=f"{turn}.txt", content="a line of text\n" * 200)
    return [call(write), say("done")]


# The model's replies in one turn.
TURNS: dict[str, Callable[[int], list[bytes]]] = {
    "answer": lambda _: [say("done")],
    "stream": lambda _: [say("word ", repeat=1000)],
    "edit": edit,
}


class Acp(Warpweft):
    """The same installation, started as an ACP agent."""

    delta_marker = b'"agent_message_chunk"'

    def start(self) -> None:
        super().start()  # writes the config
        self.stop()
        self.launch(["acp"], {"WARPWEFT_HOME": str(self.home / "warpweft")})
        self.client.request("initialize", {"protocolVersion": 1})

    def new_thread(self) -> str:
        return str(
            self.client.request("session/new", {"cwd": str(self.workspace), "mcpServers": []})["sessionId"]
        )

    def run_turn(self, thread: str, text: str) -> tuple[float, str]:
        prompt = {"sessionId": thread, "prompt": [{"type": "text", "text": text}]}
        reason = self.client.request("session/prompt", prompt)["stopReason"]
        return self.client.replied, "completed" if reason == "end_turn" else reason


def turn(backend: Warpweft, replies: list[bytes]) -> float:
    thread, requests = backend.new_thread(), play(backend, replies)
    start = now()
    end, status = backend.run_turn(thread, "work")
    assert status == "completed" and len(requests) == len(replies), status
    assert not any(output.startswith("Error:") for output in requests[-1].tool_outputs())
    return ms(start, end)


def compare(name: str, count: int, binary: Path, scratch: Path) -> Json:
    """The two take turns, so that they meet similar load."""
    with (
        Warpweft.installed(binary, scratch, sandbox=False) as serve,
        Acp.installed(binary, scratch, sandbox=False) as acp,
    ):
        serve.start()
        acp.start()
        pairs = [[turn(each, TURNS[name](i)) for each in (serve, acp)] for i in range(WARM_UP + count)]
    direct, through_acp = zip(*pairs[WARM_UP:], strict=True)
    return {
        "turn": name,
        "serve": spread(direct),
        "acp": spread(through_acp),
        "ratio": round(median(through_acp) / median(direct), 3),
        "loadavg": os.getloadavg()[0],
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument("--turns", type=int, default=200, help="how many of each kind")
    parser.add_argument("--scratch", type=Path, default=SCRATCH)
    args = parser.parse_args()
    sys.setswitchinterval(0.0005)  # the mock and the client share the GIL
    rows = [compare(name, args.turns, args.binary, args.scratch) for name in TURNS]
    print(*map(json.dumps, rows), sep="\n")
    sys.exit(any(row["ratio"] > MAX_RATIO for row in rows))


if __name__ == "__main__":
    main()
