"""A JSON-RPC client for a child process's stdio, newline-delimited or with LSP framing."""

import itertools
import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]


class RpcError(Exception):
    pass


class Message(NamedTuple):
    at: float
    method: str
    params: Json
    id: int | str | None  # set when the server is asking


class Client:
    """`bulk` is a byte string marking notifications that are counted, not parsed."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        stderr_path: Path,
        bulk: bytes,
        lsp: bool,
    ) -> None:
        self.notifications: list[Message] = []
        self._replies: dict[int, tuple[float, int, Json]] = {}
        self.bulk_count = self.bulk_bytes = self.bytes_read = self.reply_bytes = 0
        self._bulk, self._lsp, self._ids, self._closed = bulk, lsp, itertools.count(1), False
        self._changed = threading.Condition()
        with open(stderr_path, "ab") as stderr:
            self.started = time.perf_counter()
            self.process = subprocess.Popen(
                argv,
                env=env,
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                bufsize=1 << 16,
                start_new_session=True,
            )
        assert self.process.stdin and self.process.stdout
        self._stdin, self._stdout = self.process.stdin, self.process.stdout
        threading.Thread(target=self._read, daemon=True).start()

    def _frames(self) -> Iterator[bytes]:
        stream, length = self._stdout, 0
        for line in stream:
            if not self._lsp:
                yield line
            elif line.lower().startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
            elif line == b"\r\n" and len(body := stream.read(length)) == length:
                yield body

    def _read(self) -> None:
        for line in self._frames():
            self.bytes_read += len(line)
            if self._bulk in line:
                self.bulk_count += 1
                self.bulk_bytes += len(line)
                continue
            at, message = time.perf_counter(), json.loads(line)
            with self._changed:
                if "method" in message:
                    params = message.get("params") or {}
                    self.notifications.append(Message(at, message["method"], params, message.get("id")))
                else:
                    self._replies[message["id"]] = (at, len(line), message)
                self._changed.notify_all()
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _until(self, ready: Callable[[], bool], what: str, timeout: float) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: ready() or self._closed, timeout):
                raise TimeoutError(what)
            if not ready():
                raise RpcError(f"process closed its output while waiting for {what}")

    def send(self, **message: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) if self._lsp else body + b"\n")
        self._stdin.flush()

    def notify(self, method: str, params: Json | None = None, **extra: object) -> None:
        self.send(method=method, params=params or {}, **extra)

    def request(self, method: str, params: Json | None = None, timeout: float = 120) -> Any:
        """Returns the result; `replied` and `reply_bytes` then describe its line."""
        rid = next(self._ids)
        self.notify(method, params, id=rid)
        self._until(lambda: rid in self._replies, method, timeout)
        self.replied, self.reply_bytes, reply = self._replies.pop(rid)
        if "error" in reply:
            raise RpcError(f"{method}: {reply['error']}")
        return reply["result"]

    def wait(self, match: Callable[[Message], bool], since: int = 0, timeout: float = 120) -> Message:
        """The first notification from index `since` on that satisfies `match`."""

        def found() -> bool:
            nonlocal since
            while since < len(self.notifications):
                if match(self.notifications[since]):
                    return True
                since += 1
            return False

        self._until(found, "a notification", timeout)
        return self.notifications[since]

    def kill(self) -> None:
        """SIGKILL the process group this client created."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def close(self) -> None:
        try:
            self._stdin.close()
            self.process.wait(10)
        except (OSError, subprocess.TimeoutExpired):
            self.kill()
