"""Measure what the sandbox and supervision add to a command.

    commands.py BINARY [--files N ...] [--builds N]

Prints one JSON line for a writing command in each size of workspace, one for a build of zstd's
library, whose source cargo has fetched for warpweft, and one for a test run in a copy of Python's library.
Times are milliseconds.
It needs Linux, git, cargo and a C compiler.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from itertools import pairwise
from pathlib import Path
from statistics import median
from time import perf_counter as now

from backend import SCRATCH, function_call
from model import call, say
from rpc import Json
from warpweft import Warpweft
from workloads import ms, play, spread
from workspace import await_baseline, populate

STEPS = 200
# Unoptimised, so that little compiling hides the cost of each write. The objects are not ignored.
BUILD = (
    "rm -rf out && mkdir out && cd out && cc -O0 -c ../lib/{common,compress,decompress,dictBuilder}/*.c"
    " ../lib/decompress/*.S && ar rc libzstd.a *.o"
)
# A process for each module, which imports about a hundred files of the workspace.
TESTS = (
    "for module in difflib statistics pickletools fractions _threading_local heapq; do"
    f" PYTHONPATH=lib {sys.executable} -B -m doctest lib/$module.py || exit; done"
)


def run(backend: Warpweft, commands: list[str]) -> list[float]:
    """One turn of these commands; a step runs from model reply to next model request."""
    calls = (call(function_call("shell", command=command)) for command in commands)
    requests = play(backend, [*calls, say("done")])
    backend.run_turn(backend.new_thread(), "work")
    failures = [output for output in requests[-1].tool_outputs() if output.startswith("Error:")]
    assert not failures, failures[0]
    return [ms(a.answered, b.arrived) for a, b in pairwise(requests)]


def conditions(backend: Warpweft) -> Json:
    status = backend.client.request("server/status")
    return {key: status[key] for key in ("sandbox", "attribution")} | {"loadavg": os.getloadavg()[0]}


def steps(backend: Warpweft, files: int) -> Json:
    if files:
        populate(backend, files)
    backend.start()
    await_baseline(backend, files)
    times = run(backend, [f"echo value {step} > f.txt" for step in range(1, STEPS + 1)])
    assert len(backend.every("change/list", path="f.txt")) >= STEPS
    return {"files": files, "writing_step": spread(times)} | conditions(backend)


def zstd_source() -> Path:
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    query = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host]
    packages = json.loads(subprocess.check_output(query, cwd=Path(__file__).parent))["packages"]
    manifest = next(package["manifest_path"] for package in packages if package["name"] == "zstd-sys")
    return Path(manifest).parent / "zstd/lib"


def beside_direct(backend: Warpweft, source: Path, command: str, count: int) -> Json:
    """The two kinds take turns, so that they meet similar load."""
    plain, skipped = backend.directory / "plain", shutil.ignore_patterns("site-packages", "test", "config-*")
    for folder in (plain, backend.workspace):
        shutil.copytree(source, folder / "lib", ignore=skipped, ignore_dangling_symlinks=True)
    backend.start()
    direct, supervised = [], []
    for _ in range(count):
        start = now()
        subprocess.run(["bash", "-c", command], cwd=plain, env={"PATH": "/usr/bin:/bin"}, check=True)
        direct.append(ms(start, now()))
        supervised += run(backend, [command])
    ratio = round(median(supervised) / median(direct), 3)
    return {"direct": spread(direct), "supervised": spread(supervised), "ratio": ratio} | conditions(backend)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument("--files", type=int, nargs="+", default=[0, 100_000])
    parser.add_argument("--builds", type=int, default=5, help="how many of each kind")
    parser.add_argument("--scratch", type=Path, default=SCRATCH)
    args = parser.parse_args()
    sys.setswitchinterval(0.0005)  # the mock and the client share the GIL
    for files in args.files:
        with Warpweft.installed(args.binary, args.scratch, sandbox=True) as backend:
            print(json.dumps(steps(backend, files)), flush=True)
    with Warpweft.installed(args.binary, args.scratch, sandbox=True) as backend:
        print(json.dumps({"build": beside_direct(backend, zstd_source(), BUILD, args.builds)}), flush=True)
        assert backend.every("change/list", path="out/libzstd.a")
    with Warpweft.installed(args.binary, args.scratch, sandbox=True) as backend:
        library = Path(sysconfig.get_path("stdlib"))
        print(json.dumps({"tests": beside_direct(backend, library, TESTS, args.builds)}))


if __name__ == "__main__":
    main()
