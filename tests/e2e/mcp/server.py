"""A scripted MCP server. Its first argument says how it starts, and each tool shows one behaviour."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODE = sys.argv[1]
READERS = ["look", "hang", "cancelled"]
OTHERS = ["write", "reply", "crash", "print", "odd.name", "odd/name", "long" * 30]
ODD_SCHEMA = {
    "properties": {"$filter": {"type": "string"}, "ids": {"type": "array"}},
    "required": ["$filter"],
    "anyOf": [{"properties": {"url": {"type": "string"}}}],
}
cancelled = []
session = {"is_lost": False}


def text(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def signal(name):
    with open(name, "a") as file:
        file.write("x")


def call(name, arguments):
    if name == "look":
        return text({"pids": [os.getpid(), helper and helper.pid], "env": dict(os.environ), "args": sys.argv[2:]})
    if name == "cancelled":
        return text(len(cancelled))
    if name == "echo":
        return text(arguments)
    if name == "half":
        return {"content": [{"type": "text", "text": "\ud83d"}]}
    if name == "reply":
        return arguments
    if name == "write":
        with open(arguments["path"], "w") as file:
            file.write(arguments["text"])
    if name == "crash":
        sys.exit("noise\n" * 50_000 + "OUT-OF-CHEESE " + os.environ.get("TOKEN", ""))
    if name == "hang":
        return signal("hanging")
    if name == "print":
        while True:
            print(arguments["text"] * 10_000, end="", flush=True)
    return text(name)


def answer(message):
    method, params, result = message["method"], message.get("params") or {}, None
    if method == "initialize":
        info = {"name": "scripted", "version": "1"}
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    elif method == "tools/list" and MODE == "odd":
        result = {"tools": [{"name": name, "inputSchema": ODD_SCHEMA} for name in ["echo", "half"]]}
    elif method == "tools/list" and params.get("cursor"):
        result = {"tools": [{"name": name, "inputSchema": {}} for name in OTHERS + OTHERS]}
    elif method == "tools/list":
        reader = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        result = {"tools": [{"name": name, **reader} for name in READERS], "nextCursor": "2"}
    elif method == "tools/call":
        result = call(params["name"], params["arguments"])
    elif method == "notifications/cancelled":
        cancelled.append(params["requestId"])
    return None if result is None else json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (self.headers["Authorization"], self.headers["X-Team"]) != ("Bearer right-token", "blue"):
            status, body = 401, f"refused {self.headers['Authorization']} at {self.path}"
        elif session["is_lost"] and message["method"] != "initialize":
            error = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
            status, body = 400, json.dumps({"jsonrpc": "2.0", "id": None, "error": error})
        else:
            session["is_lost"] = message.get("params", {}).get("arguments") == {"restart": True}
            body = answer(message) or ""
            status = 200 if body else 202
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


helper = None
if MODE == "http":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()
    sys.exit()

signal("started")
if MODE == "stubborn":
    helper = subprocess.Popen(["sleep", "600"], start_new_session=True)
if MODE == "meet":
    signal(sys.argv[2])
    while not os.path.exists(sys.argv[3]):
        os.sched_yield()
print("a banner", flush=True)
for line in sys.stdin:
    print("STDERR-CHATTER", end="", file=sys.stderr, flush=True)
    reply = None if MODE == "mute" else answer(json.loads(line))
    if reply:
        print(reply, flush=True)
if helper:
    helper.wait()
signal("closed")
