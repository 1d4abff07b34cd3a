"""Print `startup.ld`, which has the linker put the code that an idle server has run in one place.

    cargo rustc --release --bin warpweft -- -C strip=none
    startup.py target/release/warpweft > startup.ld

It needs valgrind and nm. A profile that does not strip would give the functions other hashes.
"""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from warpweft import Warpweft


def functions_run(binary: Path) -> set[str]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        profile, wrapper = directory / "profile", directory / "traced"
        options = ["--tool=callgrind", "--demangle=no", "--compress-strings=no"]
        command = shlex.join(["valgrind", *options, f"--callgrind-out-file={profile}", str(binary)])
        wrapper.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        wrapper.chmod(0o700)
        backend = Warpweft(wrapper, directory, sandbox=True, max_children=None)
        names: set[str] = set()
        for _ in ("a new, empty folder", "a repository that it has seen before"):
            backend.start()
            backend.client.wait(lambda note: note.method == "workspace/ready")
            backend.new_thread()
            backend.list_threads()
            backend.stop()
            names.update(re.findall(r"^fn=([^'\s]+)", profile.read_text(), re.MULTILINE))
            subprocess.run(["git", "init", "-q"], cwd=backend.workspace, check=True)
            (backend.workspace / ".gitignore").write_text("/target\n*.o\nbuild-*/\n")
        return names


def split_by_use(binary: Path, run: set[str]) -> tuple[set[str], set[str]]:
    """The symbols that were run, and the rest. Functions with the same code share one address."""
    table = subprocess.check_output(["nm", "--defined-only", binary], text=True)
    symbols = [line.split() for line in table.splitlines()]
    addresses = {address for address, _, name in symbols if name in run}
    used = {name for address, _, name in symbols if address in addresses}
    return used, {name for _, _, name in symbols} - used


def pattern(name: str) -> str:
    """Matches a function's section, whatever the hashes in its name."""
    if not name.startswith(("_ZN", "_R")):
        return f".text.{name}"
    return ".text.*" + re.sub(r"(?<=17h)[0-9a-f]{16}E.*|Cs[0-9A-Za-z]+_|\.\d+$", "*", name).replace("$", "?")


def exact_pattern(name: str) -> str:
    """Matches one instance of a generic function, in a build with the same compiler and dependencies."""
    return ".text.*" + re.sub(r"(?<=17h[0-9a-f]{16}E).*|\.\d+$", "*", name, count=1).replace("$", "?")


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    used, unused = split_by_use(binary, functions_run(binary))
    # These also match instances that are not run, so they only catch what the exact patterns miss.
    broad = set(map(pattern, used)) & set(map(pattern, unused))
    narrow = {exact_pattern(name) if pattern(name) in broad else pattern(name) for name in used}
    print("/* Written by bench/startup.py. See build.rs. */")
    print("SECTIONS { .text.startup : { *crt*.o(.text)")
    for patterns in (narrow, broad):
        print("*(", *sorted(patterns), ")", sep="\n")
    print("} } INSERT BEFORE .text;")


if __name__ == "__main__":
    main()
