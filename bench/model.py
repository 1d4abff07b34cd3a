"""A scripted stand-in for the OpenAI Responses API (HTTP/1.1 keep-alive, SSE).

A script is a callable `Request -> bytes`, returning a whole HTTP response made by
the helpers below. It runs on the connection's thread, so it may block to hold a
model call open. Request bodies are parsed only if the script asks for them.
"""

import itertools
import json
import math
import socket
import threading
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from rpc import Json

_serial = itertools.count(1)
_ENDPOINTS = tuple(f"POST /v1/{path} " for path in ("responses", "chat/completions", "messages"))
_USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}


def _head(status: int, content_type: str) -> bytes:
    fields = f"content-type: {content_type}\r\ntransfer-encoding: chunked\r\n"
    return f"HTTP/1.1 {status} Mock\r\n{fields}\r\n".encode()


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def event(kind: str, **fields: object) -> bytes:
    """One SSE event in an HTTP chunk of its own, as a streaming server sends it."""
    data = json.dumps({"type": kind, **fields}, separators=(",", ":"))
    return chunk(f"event: {kind}\ndata: {data}\n\n".encode())


def stream(events: Iterable[bytes]) -> bytes:
    return b"".join([_head(200, "text/event-stream"), *events, chunk(b"")])


def response(events: Iterable[bytes]) -> bytes:
    rid = f"resp_{next(_serial)}"
    first = event("response.created", response={"id": rid})
    last = event("response.completed", response={"id": rid, "usage": _USAGE})
    return stream([first, *events, last])


def say(text: str, repeat: int = 1) -> bytes:
    """A final answer made of `repeat` deltas of `text`."""
    item = {"type": "message", "id": f"msg_{next(_serial)}", "role": "assistant", "phase": "final_answer"}
    delta = event(
        "response.output_text.delta", item_id=item["id"], output_index=0, content_index=0, delta=text
    )
    content = [{"type": "output_text", "text": text * repeat}]
    return response(
        [
            event("response.output_item.added", output_index=0, item={**item, "content": []}),
            delta * repeat,
            event("response.output_item.done", output_index=0, item={**item, "content": content}),
        ]
    )


def call(*items: Json) -> bytes:
    """One model response holding these tool-call items (made by an adapter)."""
    return response(
        [
            event(
                "response.output_item.done", output_index=i, item={**item, "call_id": f"call_{next(_serial)}"}
            )
            for i, item in enumerate(items)
        ]
    )


def fail(status: int) -> bytes:
    body = {"error": {"message": f"mock failure {status}", "type": "mock_error"}}
    return _head(status, "application/json") + chunk(json.dumps(body).encode()) + chunk(b"")


class Request:
    def __init__(self, line: str, headers: dict[str, str], raw: bytes) -> None:
        self.line, self.headers, self.raw = line, headers, raw
        self.arrived = time.perf_counter()  # the whole body is in
        self.answered = math.nan  # the reply is about to be written

    @cached_property
    def body(self) -> Any:
        return json.loads(self.raw)

    def has(self, text: str) -> bool:
        return text.encode() in self.raw

    def tool_outputs(self) -> list[str]:
        """Text of every tool result in the model's input, oldest first."""
        outputs = (i["output"] for i in self.body["input"] if i.get("type", "").endswith("_call_output"))
        return [o if isinstance(o, str) else "".join(p.get("text", "") for p in o) for o in outputs]


class MockModel:
    def __init__(self) -> None:
        self.script: Callable[[Request], bytes] = lambda request: say("ok")
        self.unexpected: list[str] = []  # request lines that ask for no model response
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        while True:
            try:
                conn, _ = self._listener.accept()
            except OSError:
                return
            conn.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._serve, args=(conn,), daemon=True).start()

    def _serve(self, conn: socket.socket) -> None:
        with conn, conn.makefile("rb", buffering=1 << 16) as stream:
            try:
                while line := stream.readline().decode().strip():
                    headers = {}
                    while field := stream.readline().decode().strip():
                        name, _, value = field.partition(":")
                        headers[name.lower()] = value.strip()
                    request = Request(line, headers, stream.read(int(headers.get("content-length", 0))))
                    if line.startswith(_ENDPOINTS):
                        reply = self.script(request)
                    else:
                        self.unexpected.append(line)
                        reply = fail(404)
                    request.answered = time.perf_counter()
                    conn.sendall(reply)
            except OSError:
                pass  # the backend hung up: interrupted or killed
