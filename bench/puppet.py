"""Script every agent's model step by step, so that a probe reads as a straight-line story."""

import json
import queue
import threading

from backend import Backend
from model import Request, call, say
from rpc import Json

Held = tuple[Request, queue.Queue[bytes]]  # a request, and where its answer goes


class Puppet:
    def __init__(self) -> None:
        self._arrivals: queue.Queue[Held] = queue.Queue()
        self._open: Held | None = None
        self._items_seen = 0

    def serve(self, request: Request) -> bytes:
        """Runs on the mock's thread: hold the request until the probe answers it."""
        answer: queue.Queue[bytes] = queue.Queue()
        self._arrivals.put((request, answer))
        try:
            return answer.get(timeout=300)
        except queue.Empty:
            return say("abandoned")

    def request(self, timeout: float = 30) -> Request:
        """The model request this agent is blocked on; raises queue.Empty if none comes."""
        self._open = self._open or self._arrivals.get(timeout=timeout)
        return self._open[0]

    def is_asking(self, timeout: float = 1) -> bool:
        try:
            return bool(self.request(timeout))
        except queue.Empty:
            return False

    def answer(self, reply: bytes) -> None:
        (_, answer), self._open = self._open or self._arrivals.get(timeout=30), None
        answer.put(reply)

    def do(self, item: Json, timeout: float = 30) -> str:
        """Make one tool call; returns its output."""
        self.answer(call(item))
        return self.request(timeout).tool_outputs()[-1]

    def finish(self, text: str = "done") -> None:
        self.answer(say(text))

    def news(self) -> list[str]:
        """Input added since the last call to `news`, other than its own tool traffic."""
        items = self.request().body["input"]
        added, self._items_seen = items[self._items_seen :], len(items)
        return [
            json.dumps({k: v for k, v in item.items() if k != "id"})
            for item in added
            if "_call" not in item.get("type", "") and item.get("role") != "assistant"
        ]


class Cast:
    """`cast["/root/a"]` is that agent's puppet. Make a new Cast after a restart."""

    def __init__(self, backend: Backend) -> None:
        self._puppets: dict[str, Puppet] = {}
        self._lock = threading.Lock()
        backend.model.script = lambda request: self[backend.agent_of(request)].serve(request)

    def __getitem__(self, path: str) -> Puppet:
        with self._lock:
            return self._puppets.setdefault(path, Puppet())
