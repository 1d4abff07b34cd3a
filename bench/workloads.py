"""Timed workloads. Each takes `fresh` (a Backend factory) and returns a dict of figures.

Times are milliseconds and memory is MiB. Every workload checks that the work was done.
"""

import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from statistics import median
from time import perf_counter as now
from urllib.parse import urlsplit

from backend import Backend, Fresh
from model import MockModel, Request, call, say
from rpc import Json

Row = dict[str, float]


def spread(values: Iterable[float]) -> Row:
    values = sorted(values)
    return {
        "median": round(median(values), 2),
        "min": round(values[0], 2),
        "p95": round(values[min(len(values) - 1, int(len(values) * 0.95))], 2),
        "n": len(values),
    }


def columns(rows: list[Row]) -> dict[str, Row]:
    return {key: spread([row[key] for row in rows]) for key in rows[0]}


def ms(start: float, end: float) -> float:
    return (end - start) * 1000


def play(backend: Backend, replies: Iterable[bytes]) -> list[Request]:
    """Answer successive requests with `replies`; returns the list the requests land in."""
    seen: list[Request] = []
    replies = iter(replies)

    def script(request: Request) -> bytes:
        if seen:
            seen[-1].raw = b""  # only the newest body is kept
        seen.append(request)
        return next(replies)

    backend.model.script = script
    return seen


def _round_trips(model: MockModel, size: int, reply: bytes) -> Row:
    model.script = lambda request: reply
    message = f"POST /v1/responses HTTP/1.1\r\ncontent-length: {size}\r\n\r\n".encode() + b"x" * size
    with (
        socket.create_connection(("127.0.0.1", urlsplit(model.url).port)) as conn,
        conn.makefile("rb") as stream,
    ):

        def once() -> None:
            conn.sendall(message)
            stream.read(len(reply))

        return spread([_timed(once) for _ in range(50)])


def floor(fresh: Fresh) -> Json:
    """The harness's own cost: mock round trips, and bare shells for comparison."""
    model = fresh().model
    out = {
        "mock_40kB_request": _round_trips(model, 40_000, say("ok")),
        "mock_50k_deltas": _round_trips(model, 0, say("word ", 50_000)),
    }
    for flags in ("-c", "-lc"):
        run = partial(
            subprocess.run,
            ["/bin/bash", flags, "true"],
            env={"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"},
        )
        out[f"bash {flags} true"] = spread([_timed(run) for _ in range(50)])
    return out


def _timed(action: Callable[[], object]) -> float:
    start = now()
    action()
    return ms(start, now())


def startup(fresh: Fresh) -> Json:
    def once(backend: Backend) -> Row:
        backend.start()
        client = backend.client
        row = {"initialize": ms(client.started, client.replied)}
        backend.new_thread()
        row |= {"first_thread": ms(client.started, client.replied), "cpu": backend.cpu_ms()}
        backend.stop()
        return row

    backend = fresh()
    once(backend)
    return {
        "binary_bytes": backend.binary.stat().st_size,
        "empty_home": columns([once(fresh()) for _ in range(10)]),
        "used_home": columns([once(backend) for _ in range(20)]),
    }


def memory(fresh: Fresh) -> Json:
    def settled() -> Row:
        time.sleep(2)
        return backend.memory_mib()

    backend = fresh()
    backend.start()
    out: Json = {"idle": settled()}
    threads = [backend.new_thread()]
    out["one_thread"] = settled()
    cpu, starts = backend.cpu_ms(), [_timed(lambda: threads.append(backend.new_thread())) for _ in range(100)]
    out |= {
        "101_threads": settled(),
        "new_thread": spread(starts),
        "new_thread_cpu": round((backend.cpu_ms() - cpu) / 100, 2),
    }
    for thread in threads:
        backend.run_turn(thread, "hello")
    out["101_threads_one_turn_each"] = settled()
    out["per_thread"] = {k: round((out["101_threads"][k] - v) / 100, 2) for k, v in out["one_thread"].items()}
    return out


def live_children(fresh: Fresh, count: int = 64) -> Json:
    """Memory while `count` children each hold a model request open."""
    backend = fresh(max_children=count)
    backend.start()
    arrived, release = threading.Semaphore(0), threading.Event()
    first = [call(*(backend.spawn(f"c{i}") for i in range(count)))]

    def script(request: Request) -> bytes:
        if backend.agent_of(request) == "/root":
            return first.pop() if first else say("ok")
        arrived.release()
        release.wait(120)
        return say("ok")

    thread = backend.new_thread()
    backend.run_turn(thread, "warm up")
    time.sleep(1)
    before = backend.memory_mib()
    backend.model.script = script
    backend.run_turn(thread, "go")
    assert all(arrived.acquire(timeout=60) for _ in range(count))
    time.sleep(2)
    during = backend.memory_mib()
    release.set()
    return {
        "root_only": before,
        f"{count}_children": during,
        "per_child": {k: round((during[k] - v) / count, 2) for k, v in before.items()},
    }


def _turn(backend: Backend, thread: str, text: str = "hello", answer: str = "ok") -> Row:
    seen, start = play(backend, [say(answer)]), now()
    end, status = backend.run_turn(thread, text)
    assert status == "completed" and len(seen) == 1
    return {"to_request": ms(start, seen[0].arrived), "to_completed": ms(start, end)}


def turn(fresh: Fresh) -> Json:
    backend = fresh()
    backend.start()
    threads, firsts = [], []
    for _ in range(10):
        threads.append(backend.new_thread())
        time.sleep(0.3)
        firsts.append(_turn(backend, threads[-1]))
    cpu, later = backend.cpu_ms(), []
    for thread in threads * 10:
        later.append(_turn(backend, thread))
        time.sleep(0.03)  # let work that trails a turn finish outside the next one
    return {
        "first_turn": columns(firsts),
        "later_turns": columns(later),
        "cpu_per_later_turn": round((backend.cpu_ms() - cpu) / len(later), 2),
    }


def stream(fresh: Fresh, deltas: int = 50_000) -> Json:
    backend, reply, rows = fresh(), say("word ", deltas), []
    backend.start()
    client = backend.client
    for _ in range(5):
        thread = backend.new_thread()
        _turn(backend, thread)
        seen = play(backend, [reply])
        cpu, own, count, size = backend.cpu_ms(), time.process_time(), client.bulk_count, client.bytes_read
        streamed = client.bulk_bytes
        end, status = backend.run_turn(thread, "talk")
        assert status == "completed" and client.bulk_bytes - streamed >= len("word ") * deltas
        wall = ms(seen[0].answered, end)
        rows.append(
            {
                "wall": wall,
                "cpu": backend.cpu_ms() - cpu,
                "harness_cpu": ms(own, time.process_time()),
                "deltas_per_s": deltas / wall * 1000,
                "notifications": client.bulk_count - count,
                "stdout_mib": (client.bytes_read - size) / 2**20,
            }
        )
    return columns(rows)


def _fan_out(backend: Backend, count: int, fork_turns: str = "none") -> Row:
    """From the model emitting `count` spawns until a parent request holds every result."""
    thread = backend.new_thread()
    _turn(backend, thread)
    time.sleep(0.2)
    spawns = call(*(backend.spawn(f"c{i}", fork_turns) for i in range(count)))
    results = {f"/root/c{i}": say(f"RESULT-OF-{i}") for i in range(count)}
    parent: list[Request] = []
    children: list[Request] = []

    def script(request: Request) -> bytes:
        agent = backend.agent_of(request)
        if agent != "/root":
            children.append(request)
            return results[agent]
        parent.append(request)
        if len(parent) == 1:
            return spawns
        if request.raw.count(b"RESULT-OF-") >= count or len(parent) > count + 3:
            return say("done")
        return call(backend.team("wait_agent"))

    backend.model.script = script
    cpu = backend.cpu_ms()
    backend.run_turn(thread, "go")
    assert len(children) == count == parent[-1].raw.count(b"RESULT-OF-")
    start = parent[0].answered
    return {
        "first_child_request": ms(start, children[0].arrived),
        "last_child_request": ms(start, children[-1].arrived),
        "all_results": ms(start, parent[-1].arrived),
        "turn_cpu": backend.cpu_ms() - cpu,
    }


def spawn(fresh: Fresh) -> Json:
    out = {}
    for count, fork_turns, runs in ((1, "none", 20), (1, "all", 20), (8, "none", 10), (64, "none", 5)):
        backend, rows = fresh(max_children=count), []
        for _ in range(runs):
            backend.start()
            rows.append(_fan_out(backend, count, fork_turns))
            backend.stop()
        out[f"{count}_fork_{fork_turns}"] = columns(rows)
    return out


def _steps(backend: Backend, tool: str, count: int) -> Json:
    """One turn of `count` tool calls; a step runs from model reply to next model request."""
    target = backend.workspace / "f.txt"
    target.write_text("".join(f"line {i}\n" for i in range(100)) + "value 0\n")
    items = [
        backend.patch(f"*** Update File: f.txt\n@@\n-value {i}\n+value {i + 1}\n")
        if tool == "patch"
        else backend.shell("true")
        for i in range(count)
    ]
    if tool == "shell":
        items[-1] = backend.shell(f"echo value {count} > f.txt")
    backend.start()
    thread = backend.new_thread()
    _turn(backend, thread)
    time.sleep(0.5)
    seen, cpu = play(backend, [*map(call, items), say("done")]), backend.cpu_ms()
    backend.run_turn(thread, "work")
    cpu = backend.cpu_ms() - cpu
    backend.stop()
    assert target.read_text().endswith(f"value {count}\n"), seen[-1].tool_outputs()[-1]
    gaps = [ms(a.answered, b.arrived) for a, b in pairwise(seen)]
    return {
        "step": spread(gaps),
        "first_20": round(median(gaps[:20]), 2),
        "last_20": round(median(gaps[-20:]), 2),
        "cpu_per_step": round(cpu / count, 2),
        "last_request_bytes": len(seen[-1].raw),
    }


def _plain_and_sandboxed(fresh: Fresh, tool: str) -> Json:
    return {"plain": _steps(fresh(), tool, 200), "sandboxed": _steps(fresh(sandbox=True), tool, 200)}


def patch_steps(fresh: Fresh) -> Json:
    return _plain_and_sandboxed(fresh, "patch")


def shell_steps(fresh: Fresh) -> Json:
    return _plain_and_sandboxed(fresh, "shell")


def steps_1000(fresh: Fresh) -> Json:
    return _steps(fresh(), "patch", 1000)


def resume(fresh: Fresh, turns: int = 500) -> Json:
    backend = fresh()
    backend.start()
    thread = backend.new_thread()
    rows = [
        _turn(backend, thread, f"question {i} " + "q" * 200, f"answer {i} " + "a" * 1000)
        for i in range(turns)
    ]
    backend.stop()
    out = {
        "turns_2_to_21": columns(rows[1:21]),
        "last_20_turns": columns(rows[-20:]),
        "home_mib": round(sum(p.stat().st_size for p in backend.home.rglob("*") if p.is_file()) / 2**20, 1),
    }
    for label, history in (("with_history", True), ("without_history", False)):
        rows = []
        for _ in range(5):
            backend.start()
            client, cpu, start = backend.client, backend.cpu_ms(), now()
            backend.resume(thread, history)
            row = {
                "resume": ms(start, client.replied),
                "since_launch": ms(client.started, client.replied),
                "reply_bytes": client.reply_bytes,
                "cpu": backend.cpu_ms() - cpu,
            }
            seen, start = play(backend, [say("ok")]), now()
            backend.run_turn(thread, "again")
            assert seen[0].has("answer 0 ") and seen[0].has(f"answer {turns - 1} ")
            rows.append(
                row | {"next_turn_to_request": ms(start, seen[0].arrived), "rss": backend.memory_mib()["rss"]}
            )
            backend.stop()
        out[label] = columns(rows)
    return out


def listing(fresh: Fresh, count: int = 1000) -> Json:
    backend = fresh()
    for _ in range(count // 100):
        backend.start()
        for _ in range(100):
            backend.run_turn(backend.new_thread(), "hello")
        backend.stop()
    out = {}
    for label, indexed in (("default", False), ("indexed", True)):
        rows = []
        for _ in range(5):
            backend.start()
            cpu, start = backend.cpu_ms(), now()
            threads, cursor = backend.list_threads(indexed=indexed)
            row = {"first_100": ms(start, now())}
            while cursor and len(threads) <= count:
                page, cursor = backend.list_threads(cursor, indexed)
                if not page:
                    break
                threads += page
            rows.append(
                row
                | {
                    "all_pages": ms(start, now()),
                    "cpu": backend.cpu_ms() - cpu,
                    "threads_returned": len({t["id"] for t in threads}),
                }
            )
            backend.stop()
        out[label] = columns(rows)
    return out


ALL: list[Callable[[Fresh], Json]] = [
    floor,
    startup,
    memory,
    live_children,
    turn,
    stream,
    spawn,
    patch_steps,
    shell_steps,
    steps_1000,
    resume,
    listing,
]
