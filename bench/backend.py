"""What workloads and probes need from a backend. One subclass per product."""

import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import rpc
import usage
from model import MockModel, Request
from rpc import Json

# Not the temp folder, which may be in memory.
SCRATCH = Path.home() / ".cache/warpweft-bench"


class Turn(NamedTuple):
    thread: str
    id: str
    since: int


class Backend(ABC):
    """One scratch installation: a home, a workspace, a mock model and a process.

    `max_children=None` keeps the product's default limit. `start` may be called again
    after `stop` or `kill`; home and workspace survive.
    """

    client: rpc.Client  # set by `start`
    delta_marker: bytes  # bytes found only in text-delta notifications

    def __init__(self, binary: Path, directory: Path, sandbox: bool, max_children: int | None) -> None:
        self.binary, self.directory = binary.resolve(), directory
        self.sandbox, self.max_children = sandbox, max_children
        self.home, self.workspace = self.directory / "home", self.directory / "workspace"
        self.home.mkdir()
        self.workspace.mkdir()
        self.model = MockModel()

    @classmethod
    @contextmanager
    def installed(cls, binary: Path, scratch: Path, sandbox: bool) -> Iterator[Self]:
        """One in a folder of its own under `scratch`, which is stopped and removed afterwards."""
        scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=scratch) as directory:
            backend = cls(binary, Path(directory), sandbox, max_children=None)
            try:
                yield backend
            finally:
                backend.stop()
                backend.model.close()

    def launch(self, args: list[str], env: dict[str, str], lsp: bool = False) -> None:
        env = {"PATH": "/usr/bin:/bin", "HOME": str(self.home), **env}
        self.client = rpc.Client(
            [str(self.binary), *args],
            env,
            self.workspace,
            self.directory / "stderr.log",
            self.delta_marker,
            lsp,
        )

    def stop(self) -> None:
        if hasattr(self, "client"):
            self.client.close()

    def kill(self) -> None:
        self.client.kill()

    def cpu_ms(self) -> float:
        return usage.cpu_ms(self.client.process.pid)

    def memory_mib(self) -> dict[str, float]:
        return usage.memory_mib(self.client.process.pid)

    def run_turn(self, thread: str, text: str) -> tuple[float, str]:
        return self.wait_turn(self.start_turn(thread, text))

    # The editor's side.

    @abstractmethod
    def start(self) -> None:
        """Launch the process and complete the handshake."""

    @abstractmethod
    def new_thread(self) -> str:
        """Create a root thread; returns its id."""

    def start_turn(self, thread: str, text: str) -> Turn:
        since = len(self.client.notifications)
        result = self.client.request(
            "turn/start", {"threadId": thread, "input": [{"type": "text", "text": text}]}
        )
        return Turn(thread, result["turn"]["id"], since)

    def wait_turn(self, turn: Turn) -> tuple[float, str]:
        done = self.client.wait(
            lambda n: n.method == "turn/completed" and n.params["turn"]["id"] == turn.id,
            turn.since,
            timeout=240,
        )
        return done.at, done.params["turn"]["status"]

    @abstractmethod
    def interrupt(self, turn: Turn) -> None: ...

    @abstractmethod
    def resume(self, thread: str, history: bool = True) -> None:
        """Load a stored thread, with or without its turns in the reply."""

    @abstractmethod
    def list_threads(self, cursor: str | None = None, indexed: bool = False) -> tuple[list[Json], str | None]:
        """One page of up to 100: (threads, next cursor). `indexed` asks for the fastest mode."""

    # The model's side.

    @abstractmethod
    def agent_of(self, request: Request) -> str:
        """The path (such as /root/a) of the agent making this model request."""

    @abstractmethod
    def shell(self, command: str) -> Json:
        """A tool-call item that runs a shell command."""

    @abstractmethod
    def patch(self, hunks: str) -> Json:
        """A tool-call item that applies hunks in apply_patch syntax."""

    @abstractmethod
    def patch_succeeded(self, output: str) -> bool:
        """Whether this tool output tells the model that its patch was applied."""

    def team(self, tool: str, **arguments: object) -> Json:
        """A tool-call item for spawn_agent, send_message and their kin."""
        return function_call(tool, **arguments)

    def spawn(self, name: str, fork_turns: str = "none") -> Json:
        return self.team("spawn_agent", task_name=name, message=f"task for {name}", fork_turns=fork_turns)


class Fresh(Protocol):
    """Makes a backend in a new scratch folder."""

    def __call__(self, sandbox: bool = False, max_children: int | None = None) -> Backend: ...


def function_call(tool: str, **arguments: object) -> Json:
    return {"type": "function_call", "name": tool, "arguments": json.dumps(arguments)}
