"""Time what the side-by-side table leaves out, at a usual size and at ten times it.

    scale.py BINARY [--repository FOLDER]

Prints a Markdown table in milliseconds. Growth above 10 means a cost that grows faster than its job.
With a repository, a copy of it is searched and baselined too. It needs Linux, git and ripgrep.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from time import perf_counter as now

from backend import SCRATCH, function_call
from model import call, say
from puppet import Cast
from rpc import Json
from warpweft import Warpweft
from workloads import ms, play
from workspace import await_baseline, populate

Figures = dict[str, float]


def timed(action: Callable[[], object]) -> float:
    start = now()
    action()
    return ms(start, now())


def typical(action: Callable[[], object]) -> float:
    return median(timed(action) for _ in range(7))


def steps(backend: Warpweft, items: list[Json]) -> float:
    """The median time from a tool call to the model's next request."""
    requests = play(backend, [*map(call, items), say("done")])
    backend.run_turn(backend.new_thread(), "work")
    failures = [output for output in requests[-1].tool_outputs() if output.startswith("Error:")]
    assert not failures, failures[0]
    return median(ms(a.answered, b.arrived) for a, b in pairwise(requests))


def program(backend: Warpweft, *command: str | Path) -> float:
    environment = {"WARPWEFT_HOME": str(backend.home / "warpweft"), "PATH": "/usr/bin:/bin"}
    run = partial(subprocess.run, command, cwd=backend.workspace, env=environment, stdin=subprocess.DEVNULL)
    return typical(partial(run, capture_output=True))


def searches(backend: Warpweft) -> Figures:
    ripgrep = (shutil.which("rg") or "rg", "--hidden", "--glob", "!.git")
    return {
        "search": steps(backend, [function_call("search", pattern=r"fn \w+_never_there")] * 7),
        "ripgrep's search": program(backend, *ripgrep, r"fn \w+_never_there"),
        "list_files": steps(backend, [function_call("list_files")] * 7),
        "ripgrep's listing": program(backend, *ripgrep, "--files"),
    }


def many_files(backend: Warpweft, scale: int) -> Figures:
    """10,000 files, which one command then changes, so that the ledger has as many entries."""
    files = 10_000 * scale
    populate(backend, files)
    rewrite = "find p* -name '*.txt' -print0 | xargs -0 sed -i s/^file/"
    direct = timed(partial(subprocess.run, f"{rewrite}file/", shell=True, cwd=backend.workspace, check=True))
    backend.start()
    await_baseline(backend, files)
    figures = searches(backend)
    figures["a command that changes every file"] = steps(
        backend, [function_call("shell", command=f"{rewrite}FILE/", timeout_ms=600_000)]
    )
    figures["that command without warpweft"] = direct
    request = partial(backend.client.request, timeout=600)
    thread = request("change/list", {"limit": 1})["data"][0]["authors"][0]["threadId"]
    figures["the first page of changes"] = typical(partial(request, "change/list"))
    figures["every page of changes"] = typical(partial(backend.every, "change/list", limit=1000))
    figures["`warpweft changes`"] = program(backend, backend.binary, "changes")
    figures["undo of that command"] = timed(partial(request, "change/undo", {"threadId": thread}))
    assert (backend.workspace / "p0/m0/0.txt").read_text().startswith("file 0")
    return figures | {"gc of it all": timed(partial(request, "change/prune", {"maxAgeDays": 0}))}


def big_file(backend: Warpweft, scale: int) -> Figures:
    """A file of 0.5 MB."""
    target = backend.workspace / "big.txt"
    target.write_text(
        "".join(f"line {i:07} of a large source file, some words\n" for i in range(10_000 * scale))
    )
    backend.start()
    await_baseline(backend, 1)
    edits = [
        function_call("edit_file", path="big.txt", old_text=f"line {i:07}", new_text=f"edited {i}")
        for i in range(9)
    ]
    return {
        "reading a page of a large file": steps(
            backend, [function_call("read_file", path="big.txt", limit=200)] * 9
        ),
        "an edit of it": steps(backend, edits),
    }


def long_thread(backend: Warpweft, scale: int) -> Figures:
    """A thread of 500 items."""
    backend.start()
    thread = backend.new_thread()
    backend.model.script = lambda _: say("answer " * 60)
    turns = [timed(partial(backend.run_turn, thread, "question " * 20)) for _ in range(250 * scale)]
    newest = partial(backend.client.request, "thread/read", {"threadId": thread, "newestFirst": True})
    return {
        "a turn of a long thread": median(turns[-20:]),
        "its newest page": typical(newest),
        "all its pages": typical(partial(backend.every, "thread/read", threadId=thread)),
        "`warpweft show --format markdown`": program(
            backend, backend.binary, "show", "last", "--format", "markdown"
        ),
    }


def open_conflicts(backend: Warpweft, scale: int) -> Figures:
    """200 of them, from one patch that clashes in each of its files."""
    names = [f"{number}.txt" for number in range(200 * scale)]
    for name in names:
        (backend.workspace / name).write_text("old\n")
    backend.start()
    await_baseline(backend, len(names))
    root = Cast(backend)["/root"]
    turn = backend.start_turn(backend.new_thread(), "work")
    root.request()
    for name in names:
        (backend.workspace / name).write_text("theirs\n")
    patch = backend.patch("".join(f"*** Update File: {name}\n@@\n-old\n+mine\n" for name in names))
    opening = timed(partial(root.do, patch))
    root.finish()
    backend.wait_turn(turn)
    choices = [{"conflictId": it["id"], "choice": "proposed"} for it in backend.every("conflict/list")]
    assert len(choices) == len(names)
    resolve = partial(backend.client.request, "conflict/resolve")
    return {
        "a patch that opens a conflict in each file": opening,
        "resolving them all": sum(timed(partial(resolve, choice)) for choice in choices),
    }


def repository(folder: Path, backend: Warpweft, _scale: int) -> Figures:
    shutil.copytree(folder, backend.workspace, symlinks=True, dirs_exist_ok=True)
    os.sync()  # or the first sync of the database would wait for gigabytes of the copy
    backend.start()
    ready = backend.client.wait(lambda n: n.method == "workspace/ready", timeout=600)
    return {"baseline": ms(backend.client.started, ready.at)} | searches(backend)


def measure(binary: Path, scratch: Path, case: Callable[[Warpweft, int], Figures], scale: int) -> Figures:
    with Warpweft.installed(binary, scratch, sandbox=True) as backend:
        return case(backend, scale)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument("--repository", type=Path)
    parser.add_argument("--scratch", type=Path, default=SCRATCH)
    args = parser.parse_args()
    sys.setswitchinterval(0.0005)  # the mock and the client share the GIL
    print("| Figure | Usual | Ten times | Growth |\n|---|---|---|---|")
    for case in (big_file, long_thread, open_conflicts, many_files):
        usual, large = (measure(args.binary, args.scratch, case, scale) for scale in (1, 10))
        for name, value in usual.items():
            print(f"| {name} | {value:.1f} | {large[name]:.1f} | {large[name] / value:.1f} |", flush=True)
    if args.repository:
        for name, value in measure(
            args.binary, args.scratch, partial(repository, args.repository), 1
        ).items():
            print(f"| the repository: {name} | {value:.1f} | | |")


if __name__ == "__main__":
    main()
