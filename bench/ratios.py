"""The speed targets: how many times lower than Codex's each figure must be, in one run."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

from rpc import Json

# label: (workload and keys into its result, target)
TARGETS = {
    "launch to first thread, ms": ("startup used_home first_thread median", 10),
    "turn with an instant model, ms": ("turn later_turns to_completed median", 20),
    "50,000 deltas, CPU ms": ("stream cpu median", 20),
    "spawn to child's request, ms": ("spawn 1_fork_all first_child_request median", 20),
    "64 children, all results in, ms": ("spawn 64_fork_none all_results median", 20),
    "patch step, sandbox on, ms": ("patch_steps sandboxed step median", 20),
    "shell step, sandbox on, ms": ("shell_steps sandboxed step median", 10),
    "patch step 1,000 of a turn, ms": ("steps_1000 last_20", 10),
    "resume 500 turns, ms": ("resume without_history resume median", 10),
    "resume and read 500 turns, ms": ("resume with_history resume median", 10),
    "list 1,000 threads, ms": ("listing indexed all_pages median", 10),
    "idle, RSS MiB": ("memory idle rss", 8),
    "64 live children, RSS MiB": ("live_children 64_children rss", 8),
    "64 live children, heap MiB": ("live_children 64_children anon", 10),
}


def _figure(results: Any, keys: list[str]) -> float:
    return float(reduce(getitem, keys, results))


def table(peer: Json, ours: Json) -> Iterator[str]:
    """Markdown rows for the workloads that both backends finished."""
    yield "| Figure | Codex | warpweft | Ratio | Target |\n|---|---|---|---|---|"
    for label, (path, target) in TARGETS.items():
        keys = path.split()
        if peer.get(keys[0]) and ours.get(keys[0]):
            theirs, mine = _figure(peer, keys), _figure(ours, keys)
            ratio = theirs / max(mine, 0.01)
            verdict = "" if ratio >= target else ", short"
            yield f"| {label} | {theirs} | {mine} | {ratio:.1f}x | {target}x{verdict} |"
