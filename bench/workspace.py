"""Measure how warpweft's costs grow with the workspace, on 1,000, 10,000 and 100,000 files.

    workspace.py BINARY [--files N ...]

Prints one JSON line for each size. Times are milliseconds and memory is MiB. It needs Linux and git.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from time import perf_counter as now

from backend import SCRATCH, Backend, function_call
from model import call, say
from rpc import Json
from warpweft import Warpweft
from workloads import ms, play

FILES_PER_FOLDER = 20
STEPS = 200
KEYSTROKES = 5000
IDLE_SECONDS = 3
TEXT = "".join(f"line {i} of a source file of about a kilobyte\n" for i in range(25))


def git(backend: Backend, *arguments: str) -> float:
    start = now()
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, *arguments], cwd=backend.workspace, check=True, capture_output=True)
    return ms(start, now())


def populate(backend: Backend, files: int) -> None:
    """A committed tree of distinct files."""
    for number in range(files - 1):
        folder = backend.workspace / f"p{number // 1000}" / f"m{number // FILES_PER_FOLDER}"
        if number % FILES_PER_FOLDER == 0:
            folder.mkdir(parents=True)
        (folder / f"{number}.txt").write_text(f"file {number}\n{TEXT}")
    (backend.workspace / "f.txt").write_text(f"value 0\n{TEXT}")
    git(backend, "init")
    git(backend, "-c", "core.bigFileThreshold=1", "add", ".")  # one pack in place of loose objects
    git(backend, "commit", "-m", "files")


def peak_mib(backend: Backend) -> float:
    status = Path(f"/proc/{backend.client.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def await_baseline(backend: Backend, files: int) -> float:
    ready = backend.client.wait(lambda n: n.method == "workspace/ready", timeout=600)
    assert ready.params["files"] == files
    return ms(backend.client.started, ready.at)


def cold_start(backend: Backend, files: int) -> Json:
    backend.start()
    started, initialized = backend.client.started, backend.client.replied
    play(backend, [say("hello")])
    answered, status = backend.run_turn(backend.new_thread(), "hello")
    assert status == "completed"
    figures = {"initialize": ms(started, initialized), "first_turn": ms(started, answered)}
    return figures | {"baseline": await_baseline(backend, files), "cold_peak": peak_mib(backend)}


def warm_start(backend: Backend, files: int) -> Json:
    """Leaves the last server running."""
    rescans, statuses = [], []
    for _ in range(7):
        backend.stop()
        statuses.append(git(backend, "status", "--porcelain"))
        backend.start()
        rescans.append(await_baseline(backend, files))
    return {
        "warm_start": median(rescans),
        "git_status": median(statuses),
        "warm_peak": peak_mib(backend),
        "resident": backend.memory_mib()["rss"],
    }


def idle(backend: Backend) -> Json:
    time.sleep(1)
    before = backend.cpu_ms()
    time.sleep(IDLE_SECONDS)
    return {"idle_cpu": backend.cpu_ms() - before}


def patches(backend: Backend) -> Json:
    hunks = (f"*** Update File: f.txt\n@@\n-value {i}\n+value {i + 1}\n" for i in range(STEPS))
    requests = play(backend, [*(call(backend.patch(hunk)) for hunk in hunks), say("done")])
    backend.run_turn(backend.new_thread(), "patch")
    assert (backend.workspace / "f.txt").read_text().startswith(f"value {STEPS}\n")
    return {"patch_step": median(ms(a.answered, b.arrived) for a, b in pairwise(requests))}


def outside_writes(backend: Backend) -> Json:
    before = backend.cpu_ms()
    for number in range(20):
        since = len(backend.client.notifications)
        (backend.workspace / "f.txt").write_text(f"outside {number}\n{TEXT}")
        backend.client.wait(lambda n: n.method == "change/recorded", since)
    return {"outside_write_cpu": (backend.cpu_ms() - before) / 20}


def keystrokes(backend: Backend) -> Json:
    client, uri = backend.client, (backend.workspace / "f.txt").as_uri()
    document = {"uri": uri, "languageId": "", "version": 0, "text": TEXT}
    client.notify("textDocument/didOpen", {"textDocument": document})
    start = {"line": 0, "character": 0}
    change = {"range": {"start": start, "end": start}, "text": "x"}
    before = backend.cpu_ms()
    for version in range(1, KEYSTROKES + 1):
        params = {"textDocument": {"uri": uri, "version": version}, "contentChanges": [change]}
        client.notify("textDocument/didChange", params)
    client.request("server/status")
    spent = backend.cpu_ms() - before
    requests = play(backend, [call(function_call("read_file", path="f.txt")), say("done")])
    backend.run_turn(backend.new_thread(), "read")
    assert requests[-1].has("x" * KEYSTROKES)
    return {"keystroke_cpu": spent / KEYSTROKES}


def measure(binary: Path, files: int, scratch: Path) -> Json:
    with Warpweft.installed(binary, scratch, sandbox=False) as backend:
        populate(backend, files)
        figures = cold_start(backend, files) | warm_start(backend, files) | idle(backend)
        figures |= patches(backend) | outside_writes(backend) | keystrokes(backend)
    figures["loadavg"] = os.getloadavg()[0]
    return {"files": files} | {name: round(value, 3) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument("--files", type=int, nargs="+", default=[1_000, 10_000, 100_000])
    parser.add_argument("--scratch", type=Path, default=SCRATCH)
    args = parser.parse_args()
    sys.setswitchinterval(0.0005)  # the mock and the client share the GIL
    for files in args.files:
        print(json.dumps(measure(args.binary, files, args.scratch)), flush=True)


if __name__ == "__main__":
    main()
