"""CPU time and memory of a process tree, from Linux /proc."""

import ctypes
import os
import time
from contextlib import suppress
from pathlib import Path

_libc = ctypes.CDLL(None)
_TICK = os.sysconf("SC_CLK_TCK")


def _stat(pid: int | str) -> list[str]:
    """Fields of /proc/PID/stat after the command name (index 0 is the state)."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def tree(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            children.setdefault(int(_stat(name)[1]), []).append(int(name))
    pids = [root]
    for pid in pids:
        pids.extend(children.get(pid, []))
    return pids


def cpu_ms(root: int) -> float:
    """utime+stime of live members (ns clock) and of children they reaped (10 ms ticks)."""
    seconds = 0.0
    for pid in tree(root):
        clock = ctypes.c_int()
        with suppress(OSError):
            if _libc.clock_getcpuclockid(pid, ctypes.byref(clock)) == 0:
                seconds += time.clock_gettime(clock.value) + sum(map(int, _stat(pid)[13:15])) / _TICK
    return seconds * 1000


def memory_mib(root: int) -> dict[str, float]:
    """RSS, and its anonymous part (RSS less mapped files such as the binary)."""
    kib = {"VmRSS": 0, "RssAnon": 0}
    for pid in tree(root):
        with suppress(OSError):
            for line in Path(f"/proc/{pid}/status").read_text().splitlines():
                key, _, value = line.partition(":")
                if key in kib:
                    kib[key] += int(value.split()[0])
    return {"rss": round(kib["VmRSS"] / 1024, 1), "anon": round(kib["RssAnon"] / 1024, 1)}
