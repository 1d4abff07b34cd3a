"""Run workloads and probes against one or more backends, with only loopback up.

    main.py --backend codex=PATH --backend warpweft=PATH [--out FILE] [CASE ...]

CASE is a function name from workloads.py or probes.py, or "workloads" (the default) or "probes".
Each case's figures go to stderr as a JSON line.
With both backends, stdout gets a table of ratios against the targets in ratios.py.
It needs Linux, `unshare` and `ip`. Codex takes about six minutes over all workloads.
"""

import argparse
import json
import os
import shutil
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import probes
import ratios
import workloads
from backend import SCRATCH, Backend, Fresh
from codex import Codex
from rpc import Json
from warpweft import Warpweft

ADAPTERS: dict[str, type[Backend]] = {"codex": Codex, "warpweft": Warpweft}
CASES = {"workloads": workloads.ALL, "probes": probes.ALL} | {
    f.__name__: [f] for f in workloads.ALL + probes.ALL
}


def isolate() -> None:
    """Re-execute in a new network namespace, unless loopback is already all there is."""
    if [name for _, name in socket.if_nameindex()] != ["lo"] and "BENCH_ISOLATED" not in os.environ:
        flags = "-n" if os.geteuid() == 0 else "-rn"
        command = [
            "unshare",
            flags,
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "sh",
            sys.executable,
            *sys.argv,
        ]
        os.execvpe("unshare", command, os.environ | {"BENCH_ISOLATED": "1"})


def busy_seconds() -> tuple[float, float]:
    """CPU seconds used by the whole machine, and by this process and its reaped children."""
    user, nice, system, _, _, irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + irq + softirq + steal) / os.sysconf("SC_CLK_TCK"), sum(os.times()[:4])


def run_case(case: Callable[[Fresh], Json], adapter: type[Backend], binary: Path, scratch: Path) -> Json:
    made: list[Backend] = []
    record: Json

    def fresh(sandbox: bool = False, max_children: int | None = None) -> Backend:
        made.append(adapter(binary, Path(tempfile.mkdtemp(dir=scratch)), sandbox, max_children))
        return made[-1]

    start, (machine, own) = time.monotonic(), busy_seconds()
    try:
        record = {"result": case(fresh)}
    except Exception:
        record = {"error": traceback.format_exc(), "kept": str(made[-1].directory) if made else None}
    finally:
        for backend in made:
            backend.stop()
            backend.model.close()
    seconds, (machine_end, own_end) = time.monotonic() - start, busy_seconds()
    for backend in made if "result" in record else made[:-1]:
        shutil.rmtree(backend.directory, ignore_errors=True)
    return record | {
        "seconds": round(seconds, 1),
        "loadavg": round(os.getloadavg()[0], 2),
        "cores_used_by_others": round((machine_end - machine - own_end + own) / seconds, 2),
        "unexpected_http": sorted({line for b in made for line in b.model.unexpected}),
    }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--backend", action="append", required=True, metavar="NAME=PATH", help=", ".join(ADAPTERS)
    )
    parser.add_argument(
        "--scratch",
        type=Path,
        default=SCRATCH,
        help="where homes and workspaces go",
    )
    parser.add_argument("--out", type=Path, help="append one JSON line per case")
    parser.add_argument("--chart", type=Path, help="write the ratios there as an SVG chart")
    parser.add_argument("cases", nargs="*", default=["workloads"], metavar="CASE")
    args = parser.parse_args()
    backends = dict(spec.partition("=")[::2] for spec in args.backend)
    if unknown := (set(args.cases) - set(CASES)) | (set(backends) - set(ADAPTERS)):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    isolate()
    sys.setswitchinterval(0.0005)  # the mock and the client share the GIL
    args.scratch.mkdir(parents=True, exist_ok=True)
    failed = False
    results: dict[str, Json] = {name: {} for name in backends}
    for case in (case for name in args.cases for case in CASES[name]):
        for name, binary in backends.items():  # back to back, so that they meet similar load
            record = run_case(case, ADAPTERS[name], Path(binary), args.scratch.resolve())
            failed |= "error" in record
            results[name][case.__name__] = record.get("result")
            line = json.dumps({"backend": name, "case": case.__name__, **record})
            print(line, file=sys.stderr)
            if args.out:
                with args.out.open("a") as out:
                    print(line, file=out)
    if len(backends) == len(ADAPTERS):
        figures = list(ratios.rows(results["codex"], results["warpweft"]))
        print(*ratios.table(figures), sep="\n")
        if args.chart and figures:
            args.chart.write_text("\n".join(ratios.chart(figures)) + "\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
