"""Keeps 64 agents busy in one workspace, under faults and kills, then looks for anything lost."""

import argparse
import json
import os
import random
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import usage
from crew import AGENTS, FILES, HEADINGS, Crew
from harness import Server, Tally
from rpc import Json, RpcError

_KILLING_SHARE = 0.4  # of the run; one process then lives through the rest
_PATIENCE = 60  # seconds, after which a wait is a hang
_WARM_UP = 60  # seconds in which histories and caches still fill, so that no gauge can be level
# Each gauge's slack and ceiling. A level one grows by at most a tenth plus the slack.
_BOUNDS = {
    "memory (MiB)": (2, 128),
    "open files": (32, 512),
    "processes": (16, 256),
    "write-ahead log (MiB)": (8, 128),
}


class Soak:
    def __init__(self, binary: Path, directory: Path, seed: int, pace: float) -> None:
        self.random, self.crew = random.Random(seed), Crew(seed, pace)
        self.book = self.crew.book
        self.server = Server(binary, directory, 16_000, "limits = { max_running = 56, max_resident = 56 }")
        self.server.delta_marker = b'"method":"item/'
        self.server.model.script = self.crew
        self.samples: list[dict[str, float]] = []
        self.leftovers: list[str] = []
        self.errors: Counter[str] = Counter()
        self.longest_silence = 0.0
        self.appended_at: dict[str, float] = {}  # by the outside program, in Unix milliseconds

    def begin(self) -> None:
        server = self.server
        for name in FILES:
            (server.workspace / name).write_text("".join(f"{heading}\n" for heading in HEADINGS))
        identity = ["-c", "user.name=soak", "-c", "user.email=soak@example.invalid"]
        for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
            subprocess.run(["git", *command], cwd=server.workspace, check=True)
        server.start()
        server.client.wait(lambda note: note.method == "workspace/ready")
        self.status = server.client.request("server/status")
        self.root = server.new_thread()
        for name in AGENTS[1:]:
            child = {"taskName": Path(name).name, "message": "Edit.", "forkTurns": "none"}
            server.client.request("agent/spawn", {"threadId": self.root, **child})

    def run(self, seconds: float) -> None:
        start = time.monotonic()
        kill_gap = min(10, seconds / 10)
        next_kill = kill_gap
        while (now := time.monotonic() - start) < seconds:
            self.tend()
            for _ in range(2):
                time.sleep(self.random.uniform(0, 0.5))
                self.write_outside()
            if now > seconds * _KILLING_SHARE:
                self.samples.append(self.gauges())
            elif now > next_kill:
                self.kill_and_resume()
                next_kill = time.monotonic() - start + self.random.uniform(0, 2 * kill_gap)
            if self.random.random() < kill_gap**-1 / 4:
                self.book.counts["client stalls"] += 1
                self.server.client.deaf_until = time.monotonic() + self.random.uniform(0, kill_gap)

    def team(self) -> list[Json]:
        root = self.server.client.request("agent/read", {"threadId": self.root})["agent"]
        return [root, *self.server.every("agent/list", threadId=self.root)]

    def tend(self) -> None:
        """The user's part: wakes idle agents and settles conflicts."""
        client = self.server.client
        notes, client.notifications = client.notifications, []
        for note in notes:
            if note.method == "turn/completed" and note.params["turn"]["status"] == "errored":
                self.errors[note.params["turn"]["reason"]] += 1
        for agent in self.team():
            silence = time.monotonic() - self.crew.agents[agent["path"]].asked
            self.longest_silence = max(self.longest_silence, silence)
            if agent["status"] in ("running", "queued"):
                continue
            if agent["threadId"] == self.root:
                self.server.start_turn(self.root, "Edit.")
            else:
                text = self.book.mail()
                client.request(
                    "agent/send", {"threadId": agent["threadId"], "message": text, "triggerTurn": True}
                )
                self.book.mailed[text] = agent["path"]
        for conflict in self.server.every("conflict/list")[:-8][:32]:
            self.book.removed |= self.kept_by(conflict)
            with suppress(RpcError):  # It was refreshed or closed meanwhile.
                client.request("conflict/resolve", {"conflictId": conflict["id"], "choice": "current"})
                self.book.counts[f"{conflict['kind']} conflicts settled"] += 1

    def kept_by(self, conflict: Json) -> set[str]:
        """The overwritten lines that a conflict shows. A refused write was never acknowledged."""
        if conflict["kind"] != "overwritten":
            return set()
        return self.lines_of(conflict["proposed"]) - self.lines_of(conflict["current"])

    def lines_of(self, version: str | None) -> set[str]:
        if not version:
            return set()
        return set(self.server.client.request("change/content", {"version": version})["text"].splitlines())

    def write_outside(self) -> None:
        path, line = self.random.choice(FILES), self.book.line("a program", "append")
        with open(self.server.workspace / path, "a") as file:
            file.write(f"{line}\n")
        self.appended_at[line] = time.time() * 1000
        self.book.written[line] = path
        self.book.counts["outside writes"] += 1

    def kill_and_resume(self) -> None:
        self.server.client.process.kill()
        self.server.client.process.wait()
        self.book.counts["kills"] += 1
        self.look_for_leftovers()
        self.server.start()
        self.server.resume(self.root, history=False)

    def look_for_leftovers(self) -> None:
        """Notes the processes that are still in the workspace ten seconds after the server has ended."""
        for _ in range(200):
            left = []
            for process in Path("/proc").glob("[0-9]*"):
                with suppress(OSError):
                    if (process / "cwd").readlink() == self.server.workspace:
                        left.append((process / "cmdline").read_text())
            if not left:
                return
            time.sleep(0.05)
        self.leftovers += left

    def gauges(self) -> dict[str, float]:
        pid = self.server.client.process.pid
        return {
            "memory (MiB)": usage.memory_mib(pid)["anon"],
            "open files": len(os.listdir(f"/proc/{pid}/fd")),
            "processes": len(usage.tree(pid)),
            "write-ahead log (MiB)": round(os.path.getsize(f"{self.status['database']}-wal") / 2**20, 1),
            "cpu": usage.cpu_ms(pid) / 1000,
            "at": time.monotonic(),
        }

    def wind_down(self) -> list[str]:
        """Lets every turn end. Returns the agents whose turn did not."""
        self.crew.is_closing = True
        for _ in range(_PATIENCE * 4):
            busy = [agent["path"] for agent in self.team() if agent["status"] in ("running", "queued")]
            if not busy:
                break
            time.sleep(0.25)
        return busy

    def was_never_seen(self, path: str, line: str) -> bool:
        """Whether the outside program wrote it while `sed -i` was renaming its copy over the file, and the
        ledger names both but holds no version with it. The system cannot make a rename wait for a file's
        other writers."""
        at = self.appended_at.get(line, 0)
        near = [c for c in self.server.every("change/list", path=path, limit=1000) if abs(c["at"] - at) < 500]
        is_flagged = any(self.is_shared_with_sed(change) for change in near)
        return is_flagged and not any(line in self.lines_of(change["after"]) for change in near)

    def is_shared_with_sed(self, change: Json) -> bool:
        added = self.lines_of(change["after"]) - self.lines_of(change["before"])
        is_shared = [author["kind"] for author in change["authors"]] == ["agent", "external"]
        return is_shared and any(line.endswith("through sed") for line in added)

    def audit_writes(self, tally: Tally) -> None:
        kept = {path: set((self.server.workspace / path).read_text().splitlines()) for path in FILES}
        for conflict in self.server.every("conflict/list"):
            if conflict["path"] in kept:
                kept[conflict["path"]] |= self.kept_by(conflict)
        written = self.book.written
        kept = {path: lines | self.book.removed for path, lines in kept.items()}
        gone = [(path, line) for line, path in written.items() if line not in kept[path]]
        lost = [f"{path}: {line}" for path, line in gone if not self.was_never_seen(path, line)]
        self.book.counts["outside lines that sed overwrote unseen, with a warning"] = len(gone) - len(lost)
        (self.server.directory / "lost.txt").write_text("\n".join(lost))
        detail = f"{len(lost)} of {len(written)} {lost[:5]}"
        tally.check("no acknowledged line is lost", bool(written) and not lost, detail)

    def audit_database(self, tally: Tally) -> None:
        with closing(sqlite3.connect(self.status["database"])) as db:
            [verdict] = db.execute("PRAGMA integrity_check").fetchone()
            rows = db.execute(
                "SELECT thread, item FROM (SELECT thread, item FROM items UNION ALL "
                "SELECT thread, item FROM inbox) WHERE item ->> 'type' = 'mail'"
            )
            found = Counter((self.paths[thread.hex()], json.loads(item)["text"]) for thread, item in rows)
        tally.check("SQLite's integrity check passes", verdict == "ok", verdict)
        mailed = self.book.mailed
        wrong = [text for text, recipient in mailed.items() if found[recipient, text] != 1]
        wrong += [text for (_, text), count in found.items() if text.startswith("letter ") and count > 1]
        detail = f"{len(wrong)} of {len(mailed)} did not {wrong[:5]}"
        tally.check("each acknowledged mail arrived once", bool(mailed) and not wrong, detail)

    def audit_gauges(self, tally: Tally) -> None:
        quarter = max(1, len(self.samples) // 4)
        first, last = self.samples[0], self.samples[-1]
        for gauge, (slack, ceiling) in _BOUNDS.items():
            values = [sample[gauge] for sample in self.samples]
            tally.check(f"{gauge} stayed under {ceiling}", max(values) < ceiling, max(values))
            if last["at"] - first["at"] > 4 * _WARM_UP:
                early, late = map(statistics.median, (values[quarter:][:quarter], values[-quarter:]))
                sixths = (values[n * len(values) // 6 : (n + 1) * len(values) // 6] for n in range(6))
                medians = ", ".join(f"{statistics.median(part):g}" for part in sixths)
                tally.check(f"{gauge} stayed level", late <= early * 1.1 + slack, f"medians {medians}")
        print(f"CPU: {(last['cpu'] - first['cpu']) / (last['at'] - first['at']):.2f} cores, with commands")

    def audit(self, tally: Tally) -> None:
        stuck = self.wind_down()
        detail = f"longest silence {self.longest_silence:.0f} s; unfinished: {stuck}"
        tally.check("no agent hung", not stuck and self.longest_silence < 3 * _PATIENCE, detail)
        tally.check("no turn failed", not self.errors, dict(self.errors))
        self.paths = {agent["threadId"].replace("-", ""): agent["path"] for agent in self.team()}
        self.audit_writes(tally)
        self.server.stop()
        self.look_for_leftovers()
        code, panics = self.server.client.process.returncode, self.server.panics()
        tally.check("the server ended by itself, with no panic", code >= 0 and not panics, [code, *panics])
        tally.check("no process outlived the server", not self.leftovers, self.leftovers)
        self.audit_database(tally)
        self.audit_gauges(tally)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pace", type=float, default=1, help="mean seconds per model response")
    args = parser.parse_args()
    directory, tally = Path(tempfile.mkdtemp(prefix="warpweft-soak-")).resolve(), Tally()
    soak = Soak(args.binary, directory, args.seed, args.pace)
    try:
        soak.begin()
        print(f"in {directory}; sandbox: {soak.status['sandbox']}, {soak.status['attribution']}", flush=True)
        soak.run(args.seconds)
        soak.audit(tally)
    except (RpcError, OSError) as error:
        tally.check("the server answered every request", False, repr(error))
    finally:
        soak.server.stop()
    print(", ".join(f"{name}: {count}" for name, count in sorted(soak.book.counts.items())))
    (directory / "gauges.json").write_text(json.dumps(soak.samples))
    if not tally.failed:
        shutil.rmtree(directory)
    tally.finish()


if __name__ == "__main__":
    main()
