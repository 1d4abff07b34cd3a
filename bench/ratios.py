"""The speed targets: how many times lower than Codex's each figure must be, in one run."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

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


class Row(NamedTuple):
    label: str
    theirs: float
    mine: float
    ratio: float
    target: int


def rows(peer: Json, ours: Json) -> Iterator[Row]:
    """One for each figure of the workloads that both backends finished."""
    for label, (path, target) in TARGETS.items():
        keys = path.split()
        if peer.get(keys[0]) and ours.get(keys[0]):
            theirs, mine = _figure(peer, keys), _figure(ours, keys)
            yield Row(label, theirs, mine, theirs / max(mine, 0.01), target)


def table(figures: list[Row]) -> Iterator[str]:
    yield "| Figure | Codex | warpweft | Ratio | Target |\n|---|---|---|---|---|"
    for label, theirs, mine, ratio, target in figures:
        verdict = "" if ratio >= target else ", short"
        yield f"| {label} | {theirs} | {mine} | {ratio:.1f}x | {target}x{verdict} |"


def chart(figures: list[Row]) -> Iterator[str]:
    """SVG: a bar for each ratio and a tick for its target."""
    left, width, pitch = 210, 460, 24
    scale, height = width / max(max(row.ratio, row.target) for row in figures), 50 + pitch * len(figures)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="730" height="{height}"'
    yield ' font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="#fff"/>'
    yield f'<text x="{left}" y="22" font-weight="bold">Times lower than Codex; the tick is the target</text>'
    for index, (label, _, _, ratio, target) in enumerate(figures):
        y, name = 38 + pitch * index, label.removesuffix(", ms").removesuffix(" ms").removesuffix(" MiB")
        colour = "#3b82b8" if ratio >= target else "#d08432"
        yield f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{name}</text>'
        yield f'<rect x="{left}" y="{y}" width="{ratio * scale:.0f}" height="16" fill="{colour}"/>'
        yield f'<rect x="{left + target * scale:.0f}" y="{y - 2}" width="2" height="20"/>'
        yield f'<text x="{left + max(ratio, target) * scale + 8:.0f}" y="{y + 13}">{ratio:.1f}</text>'
    yield "</svg>"
