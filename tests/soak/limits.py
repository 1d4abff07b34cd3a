"""Drives each limit past its bound, under a memory cap. Each must be refused with its cause."""

import argparse
import base64
import os
import re
import socket
import struct
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from backend import function_call
from harness import Server, Tally
from model import call, fail
from puppet import Cast
from rpc import Json, RpcError

KIB, MIB = 1 << 10, 1 << 20
_MEMORY_CAP = 512 * MIB
_SETTINGS = "limits = { max_running = 1, max_queued = 1, max_agents = 3, max_depth = 1, max_mail = 2 }"
_DEEP = "[" * 100_000 + "]" * 100_000

# Provokes a fresh server, and returns what it said.
Attempt = Callable[[Server], object]


def frame(data: bytes, server: Server) -> object:
    server.client.write(data)
    return server.client.reply_to(None)


def framed(body: str) -> bytes:
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body.encode())


def nested_params(server: Server) -> object:
    params = f'{{"threadId":"{server.new_thread()}","input":[{{"type":"text","text":{_DEEP}}}]}}'
    server.client.write(framed(f'{{"jsonrpc":"2.0","id":"deep","method":"turn/start","params":{params}}}'))
    return server.client.reply_to("deep")


def flood(server: Server) -> object:
    """Piles a thread's requests up behind one that waits for a silent provider."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        restart(server, f'{server.config}providers.ollama = {{ api = "chat", base_url = "{url}" }}')
        thread, ids = server.new_thread(), [f"flood {n}" for n in range(4097)]
        for n, name in enumerate(ids):
            server.client.notify("agent/read" if n else "model/list", {"threadId": thread}, id=name)
        refusal = server.client.reply_to(ids.pop())
    return refusal if all("result" in server.client.reply_to(name) for name in ids) else "others failed too"


def restart(server: Server, config: str) -> None:
    server.stop()
    server.config = config
    server.start()


def ask(method: str, params: Json, server: Server) -> object:
    return server.client.request(method, {"threadId": server.new_thread(), **params})


def images(count: int, side: int, padding: int) -> Attempt:
    png = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", side, side) + bytes(9 + padding)
    image = {"type": "image", "mediaType": "image/png", "data": base64.b64encode(png).decode()}
    return partial(ask, "turn/start", {"input": [image] * count})


def full_mailbox(server: Server) -> object:
    mail = {"threadId": server.new_thread(), "message": "hello"}
    return [server.client.request("agent/send", mail) for _ in range(3)]


def spawn(server: Server, parent: str, name: str) -> str:
    reply = server.client.request("agent/spawn", {"threadId": parent, "taskName": name, "message": "go"})
    return str(reply["agent"]["threadId"])


def full_queue(server: Server) -> object:
    Cast(server)  # holds every model request
    root = server.new_thread()
    return [spawn(server, root, name) for name in "abc"]


def full_tree(server: Server) -> object:
    root = server.new_thread()
    for name in "abcd":
        server.client.request("turn/interrupt", {"threadId": spawn(server, root, name)})
    return None


def deep_tree(server: Server) -> object:
    return spawn(server, spawn(server, server.new_thread(), "child"), "grandchild")


def tools(*items: Json, file_bytes: int = 0) -> Attempt:
    """The model makes these calls, in a workspace with a `big.txt`. Gives the last one's output."""

    def attempt(server: Server) -> object:
        (server.workspace / "big.txt").write_text("1234567\n" * (file_bytes // 8))
        root = Cast(server)["/root"]
        server.start_turn(server.new_thread(), "go")
        return [root.do(item, timeout=120) for item in items][-1]

    return attempt


def provider(reply: Callable[[], bytes]) -> Attempt:
    def attempt(server: Server) -> object:
        server.model.script = lambda request: reply()
        server.start_turn(server.new_thread(), "go")
        turn = server.client.wait(lambda note: note.method == "turn/completed").params["turn"]
        return f"{turn['status']}: {turn['reason']}"

    return attempt


def stream(body: bytes) -> bytes:
    """A response whose end never comes."""
    return b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + body


def retry_after(seconds: int) -> bytes:
    return fail(429).replace(b"\r\n", b"\r\nretry-after: %d\r\n" % seconds, 1)


def spent_budget(server: Server) -> object:
    restart(server, server.config.replace("max_mail", "max_tokens"))
    return provider(lambda: call(function_call("list_files")))(server)


def plant(server: Server, path: str, text: str) -> None:
    file = server.workspace / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def guidance(path: str, text: str, server: Server) -> object:
    plant(server, path, text)
    server.run_turn(server.new_thread(), "go")
    return [note.params["message"] for note in server.client.notifications if "showMessage" in note.method]


def config(text: str, server: Server) -> object:
    """`initialize` fails, and succeeds in the same process once the file is gone."""
    server.stop()
    plant(server, ".warpweft/config.toml", text)
    try:
        server.start()
    except RpcError as error:
        os.remove(server.workspace / ".warpweft/config.toml")
        server.client.request("initialize", {"rootUri": server.workspace.as_uri(), "capabilities": {}})
        return error
    return None


def cases() -> dict[str, tuple[Attempt, str]]:
    """Each attempt, with a pattern that the answer must hold."""
    shell, mail = partial(function_call, "shell"), "x" * (256 * KIB + 1)
    read = function_call("read_file", path="big.txt")
    delete = function_call("apply_patch", patch="*** Begin Patch\n*** Delete File: big.txt\n*** End Patch")
    patch = "*** Begin Patch\n*** Add File: new.txt\n" + f"+{'x' * 1023}\n" * 9 * KIB + "*** End Patch"
    role, skill = ".warpweft/roles/big.md", ".warpweft/skills/big/SKILL.md"
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    padding = b'data: {"type":"padding","text":"%s"}\n\n' % (b"x" * MIB)
    return {
        "message": (partial(frame, framed(" " * (16 * MIB + 1))), "limit is 16 MiB"),
        "header": (partial(frame, b"Name: " + b"x" * MIB + b"\r\n\r\n"), "header is too long"),
        "nested message": (partial(frame, framed(_DEEP)), "batch|recursion limit"),
        "nested params": (nested_params, "recursion limit"),
        "requests in flight": (flood, "4096 requests are unanswered"),
        "mail": (partial(ask, "agent/send", {"message": mail}), "256 KiB"),
        "task": (partial(ask, "agent/spawn", {"taskName": "a", "message": mail}), "256 KiB"),
        "agent name": (partial(ask, "agent/spawn", {"taskName": "a" * 65, "message": "go"}), "1 to 64"),
        "image bytes": (images(1, 1, 3_750_000), "over 3.75 MB"),
        "image side": (images(1, 8001, 0), "over 8000 pixels"),
        "image count": (images(21, 1, 0), "20 images"),
        "max_mail": (full_mailbox, "is full .2 unread"),
        "max_queued": (full_queue, "max_queued"),
        "max_agents": (full_tree, "max_agents"),
        "max_depth": (deep_tree, "max_depth"),
        "max_tokens": (spent_budget, "interrupted: .*max_tokens"),
        "command": (tools(shell(command="#" * 128 * KIB)), "Error: .*130048 bytes"),
        "command output": (tools(shell(command="yes")), "Error: .* without end and was stopped"),
        "command time": (tools(shell(command="sleep 600", timeout_ms=100)), "timed out"),
        "jobs": (tools(*[shell(command="sleep 600", background=True)] * 17), "Error: .*16"),
        "file to read": (tools(read, file_bytes=9 * MIB), "Error: .*8 MiB"),
        "file to store": (tools(delete, file_bytes=33 * MIB), "Error: .*32 MiB"),
        "file to write": (
            tools(function_call("write_file", path="a", content="x" * 9 * MIB)),
            "Error: .*8 MiB",
        ),
        "patch": (tools(function_call("apply_patch", patch=patch)), "Error: .*8 MiB"),
        "nested arguments": (tools(read | {"arguments": f'{{"path":{_DEEP}}}'}), "Error: .*arguments"),
        "nested pattern": (
            tools(function_call("search", pattern="(" * 9999 + ")" * 9999)),
            "Error: .*nested",
        ),
        "AGENTS.md": (partial(guidance, "AGENTS.md", mail), "AGENTS.md.*256 KiB"),
        "skill": (partial(guidance, skill, mail), "SKILL.md.*256 KiB"),
        "role": (partial(guidance, role, mail), "big.md.*256 KiB"),
        "nested role": (partial(guidance, role, f"---\ntools: {_DEEP}\n---\n"), "big.md.*front matter"),
        "skill aliases": (
            partial(guidance, skill, f"---\na0: &a0 x\n{aliases}---\n"),
            "SKILL.md.*front matter",
        ),
        "config": (partial(config, "#" * (MIB + 1)), "config.toml.*1 MiB"),
        "nested config": (partial(config, f"model = {_DEEP}"), "config.toml: line 1"),
        "endless event": (provider(lambda: stream(b"data: " + b"x" * 40 * MIB)), "errored: .*too large"),
        "endless response": (provider(lambda: stream(padding * 260)), "errored: .*too large"),
        "response items": (provider(lambda: call(*[read] * 4097)), "errored: .*4096"),
        "retries": (provider(lambda: retry_after(0)), "errored: .*429"),
        "Retry-After": (provider(lambda: retry_after(601)), "errored: .*429"),
    }


def provoke(server: Server, attempt: Attempt) -> str:
    """Returns the answer, if the server still serves afterwards."""
    server.wrapper = ["prlimit", f"--data={_MEMORY_CAP}"]
    server.start()
    try:
        answer = attempt(server)
    except RpcError as error:
        answer = error
    server.client.request("server/status")
    return str(answer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("cases", nargs="*", help="all by default")
    args, tally, table = parser.parse_args(), Tally(), cases()
    for name in args.cases or table:
        (attempt, pattern), start = table[name], time.monotonic()
        with tempfile.TemporaryDirectory(prefix="warpweft-limits-") as directory:
            server = Server(args.binary, Path(directory).resolve(), 100_000_000, _SETTINGS)
            try:
                answer = provoke(server, attempt)
                holds = bool(re.search(pattern, answer, re.DOTALL)) and not server.panics()
                detail = repr(answer[:160] if holds else answer)
            except Exception as error:
                holds, detail = False, f"{error!r} {(server.directory / 'stderr.log').read_text()}"
            finally:
                server.stop()
                server.model.close()
            tally.check(f"{name} ({time.monotonic() - start:.1f} s)", holds, detail)
    tally.finish()


if __name__ == "__main__":
    main()
