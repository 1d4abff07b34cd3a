"""Behaviour probes. They record what happened and pass no judgement."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from backend import Backend, Fresh
from model import call, fail
from puppet import Cast, Puppet
from rpc import Json

ORIGINAL = "".join(f"line {i}\n" for i in range(1, 21))
STALE_REWRITE = ORIGINAL.replace("line 18\n", "line 18 by B\n")


class Scene:
    """A started backend whose root is mid-turn, with the named children mid-turn too."""

    def __init__(self, backend: Backend, *children: str) -> None:
        self.backend = backend
        backend.start()
        self.thread, self.cast = backend.new_thread(), Cast(backend)
        self.next_turn()
        for name in children:
            self.root.do(backend.spawn(name))
            self[name].news()
        self.root.news()

    def __getitem__(self, name: str) -> Puppet:
        return self.cast[f"/root/{name}"]

    @property
    def root(self) -> Puppet:
        return self.cast["/root"]

    def team(self, tool: str, **arguments: object) -> str:
        return self.root.do(self.backend.team(tool, **arguments))

    def next_turn(self) -> None:
        self.turn = self.backend.start_turn(self.thread, "go on")

    def end_turn(self) -> None:
        self.root.finish()
        self.backend.wait_turn(self.turn)

    def restart(self, how: str) -> None:
        """`how` is "kill", "clean" or "none" (the control)."""
        time.sleep(2)  # ample time for any buffered write
        if how != "none":
            self.backend.kill() if how == "kill" else self.backend.stop()
            self.cast = Cast(self.backend)
            self.backend.start()
            self.backend.resume(self.thread)
        self.next_turn()

    def on_disk(self, marker: str) -> list[str]:
        files = (p for p in self.backend.home.rglob("*") if p.is_file())
        return sorted(p.name for p in files if marker.encode() in p.read_bytes())


def _edit(old: str, new: str) -> str:
    return f"*** Update File: f.txt\n@@\n-{old}\n+{new}\n"


def lost_update(fresh: Fresh) -> Json:
    """B reads, somebody else changes line 2, then B writes from its stale copy."""
    add = "*** Add File: f.txt\n" + "".join(f"+{line}\n" for line in STALE_REWRITE.splitlines())
    writes: dict[str, Callable[[Backend], list[Json]]] = {
        "add_file": lambda b: [b.patch(add)],
        "delete_and_add_in_one_patch": lambda b: [b.patch("*** Delete File: f.txt\n" + add)],
        "delete_then_add": lambda b: [b.patch("*** Delete File: f.txt\n"), b.patch(add)],
        "shell_cat": lambda b: [b.shell(f"cat > f.txt <<'EOF'\n{STALE_REWRITE}EOF")],
        "patch_other_region": lambda b: [b.patch(_edit("line 18", "line 18 by B"))],
        "patch_same_line": lambda b: [b.patch(_edit("line 2", "line 2 by B"))],
    }
    out: Json = {}
    for first in ("agent", "user"):
        for label, write in writes.items():
            backend = fresh()
            target = backend.workspace / "f.txt"
            target.write_text(ORIGINAL)
            scene = Scene(backend, "a", "b")
            for name in "ab":
                assert "line 20" in scene[name].do(backend.shell("cat f.txt"))
            if first == "agent":
                scene["a"].do(backend.patch(_edit("line 2", "line 2 FIRST")))
            else:
                target.write_text(ORIGINAL.replace("line 2\n", "line 2 FIRST\n"))
            assert "FIRST" in target.read_text()
            since = len(backend.client.notifications)
            outputs = [scene["b"].do(item) for item in write(backend)]
            text, agents = target.read_text(), {"root": scene.root, "a": scene["a"], "b": scene["b"]}
            for puppet in agents.values():
                puppet.do(backend.shell("true"))  # one more step, in which a notice could arrive
            out[f"{first}/{label}"] = {
                "first_edit_kept": "FIRST" in text,
                "b_edit_applied": "by B" in text,
                "b_saw": outputs,
                "notices": {name: news for name, puppet in agents.items() if (news := puppet.news())},
                "client_saw": sorted({n.method for n in backend.client.notifications[since:]}),
            }
            backend.stop()
    return out


def patch_race(fresh: Fresh, agents: int = 3, rounds: int = 50) -> Json:
    """Agents patch different lines of one file at the same moment, with no stale hunks."""
    out: Json = {}
    for label, sandbox, at_once in (
        ("plain", False, agents),
        ("sandboxed", True, agents),
        ("serial_control", True, 1),
    ):
        backend, names = fresh(sandbox=sandbox), [f"w{i}" for i in range(agents)]
        target = backend.workspace / "f.txt"
        scene, acknowledged, lost, refusals = Scene(backend, *names), 0, 0, set()
        with ThreadPoolExecutor(at_once) as pool:
            for _ in range(rounds):
                target.write_text("".join(f"{name} old\n{ORIGINAL}" for name in names))
                patches = [backend.patch(_edit(f"{name} old", f"{name} new")) for name in names]
                outputs = list(pool.map(Puppet.do, [scene[name] for name in names], patches))
                for name, output in zip(names, outputs, strict=True):
                    if backend.patch_succeeded(output):
                        acknowledged += 1
                        lost += f"{name} new" not in target.read_text()
                    else:
                        refusals.add(output)
        out[label] = {
            "sent": agents * rounds,
            "acknowledged": acknowledged,
            "acknowledged_but_lost": lost,
            "refusals": sorted(refusals),
        }
        backend.stop()
    return out


def mail_to_idle_child(fresh: Fresh) -> Json:
    out: Json = {}
    for how in ("none", "clean", "kill"):
        scene = Scene(fresh(), "a")
        scene["a"].finish("FIRST-ANSWER")
        scene.team("wait_agent")
        ack = scene.team("send_message", target="a", message="QUEUED-MAIL")
        scene.end_turn()
        scene.restart(how)
        out[how] = {
            "ack": ack,
            "list_agents": scene.team("list_agents"),
            "followup": scene.team("followup_task", target="/root/a", message="again"),
            "child_addressable": scene["a"].is_asking(10),
        }
        if out[how]["child_addressable"]:
            request = scene["a"].request()
            out[how] |= {
                "mail_delivered": request.has("QUEUED-MAIL"),
                "history_kept": request.has("FIRST-ANSWER"),
                "last_inputs": scene["a"].news()[-2:],
            }
        scene.backend.stop()
    return out


def result_to_idle_parent(fresh: Fresh) -> Json:
    out: Json = {}
    for how in ("none", "clean", "kill"):
        scene = Scene(fresh(), "a")
        scene.end_turn()
        scene["a"].finish("CHILD-RESULT")
        woke = scene.root.is_asking()
        scene.restart(how)
        first = scene.root.request().has("CHILD-RESULT")
        waited = scene.team("wait_agent", timeout_ms=10_000) if not first else None
        out[how] = {
            "parent_woken": woke,
            "in_first_request": first,
            "wait_agent": waited,
            "delivered": scene.root.request().has("CHILD-RESULT"),
            "list_agents": scene.team("list_agents"),
            "files_holding_it": scene.on_disk("CHILD-RESULT"),
        }
        scene.backend.stop()
    return out


def running_child_at_kill(fresh: Fresh) -> Json:
    scene = Scene(fresh(), "a")
    scene.end_turn()
    scene.restart("kill")
    return {
        "child_restarts": scene["a"].is_asking(3),
        "root_last_inputs": scene.root.news()[-3:],
        "list_agents": scene.team("list_agents"),
        "same_name": scene.root.do(scene.backend.spawn("a")),
        "followup": scene.team("followup_task", target="/root/a", message="again"),
        "child_addressable": scene["a"].is_asking(10),
    }


def child_failure(fresh: Fresh) -> Json:
    out: Json = {}
    for status in (400, 500):
        scene, attempts, start = Scene(fresh(), "a"), 0, time.monotonic()
        scene.root.answer(call(scene.backend.team("wait_agent", timeout_ms=120_000)))
        while time.monotonic() - start < 100 and not scene.root.is_asking(0.01):
            if scene["a"].is_asking(0.01):
                scene["a"].answer(fail(status))
                attempts += 1
        out[str(status)] = {
            "attempts": attempts,
            "seconds": round(time.monotonic() - start, 1),
            "parent_saw": scene.root.news(),
            "list_agents": scene.team("list_agents"),
            "followup": scene.team("followup_task", target="a", message="again"),
            "child_runs_again": scene["a"].is_asking(5),
        }
        scene.backend.stop()
    return out


def interrupts(fresh: Fresh) -> Json:
    scene = Scene(fresh(), "a", "b")
    backend = scene.backend
    out: Json = {"interrupt_agent": scene.team("interrupt_agent", target="b")}
    scene.root.answer(call(backend.team("wait_agent", timeout_ms=60_000)))
    out["interrupted_child_wakes_parent"] = scene.root.is_asking(2)
    start = time.perf_counter()
    backend.interrupt(scene.turn)
    end, out["root_status"] = backend.wait_turn(scene.turn)
    out["interrupt_ms"] = round((end - start) * 1000, 1)
    time.sleep(1)
    scene["a"].answer(call(backend.shell("touch after_interrupt")))
    out["child_keeps_running"] = scene["a"].is_asking(5)
    out["child_wrote_after_interrupt"] = (backend.workspace / "after_interrupt").exists()
    if out["child_keeps_running"]:
        scene["a"].finish("LATE-RESULT")
    time.sleep(1)
    scene.next_turn()
    return out | {"list_agents": scene.team("list_agents"), "root_saw": scene.root.news()}


def arguments(fresh: Fresh) -> Json:
    scene = Scene(fresh(), "a")
    backend, start = scene.backend, time.monotonic()
    return {
        "wait_1ms": scene.team("wait_agent", timeout_ms=1),
        "wait_1ms_took_s": round(time.monotonic() - start, 1),
        "wait_too_long": scene.team("wait_agent", timeout_ms=4_000_000),
        "duplicate_name": scene.root.do(backend.spawn("a")),
        "bad_name": scene.root.do(backend.spawn("A-b")),
        "unknown_target": scene.team("send_message", target="nobody", message="x"),
        "followup_to_root": scene["a"].do(backend.team("followup_task", target="/root", message="x")),
        "grandchild": scene["a"].do(backend.spawn("g")),
    }


def forks(fresh: Fresh) -> Json:
    """What a child inherits from five earlier turns, each with one tool call."""
    scene = Scene(fresh())
    out: Json = {}
    for i in range(5):
        scene.root.do(scene.backend.shell("echo TOOL-TRAFFIC"))
        scene.root.finish(f"ANSWER-{i}")
        scene.backend.wait_turn(scene.turn)
        scene.next_turn()
    for mode in ("none", "2", "all"):
        output = scene.root.do(scene.backend.spawn(f"fork_{mode}", mode))
        child = scene[f"fork_{mode}"]
        out[mode] = {"output": output}
        if child.is_asking(5):
            out[mode] |= {
                "answers": [i for i in range(5) if child.request().has(f"ANSWER-{i}")],
                "tool_traffic": child.request().has("TOOL-TRAFFIC"),
            }
    return out


ALL: list[Callable[[Fresh], Json]] = [
    lost_update,
    patch_race,
    mail_to_idle_child,
    result_to_idle_parent,
    running_child_at_kill,
    child_failure,
    interrupts,
    arguments,
    forks,
]
