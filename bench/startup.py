"""Print `startup.ld`, which has the linker put the code that an idle server has run in one place.

    CARGO_PROFILE_RELEASE_STRIP=none cargo build --release
    startup.py target/release/warpweft > startup.ld

It needs valgrind and nm.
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


def with_aliases(binary: Path, names: set[str]) -> set[str]:
    """Functions with the same code are merged under any one of their names."""
    table = subprocess.check_output(["nm", "--defined-only", binary], text=True)
    symbols = [line.split() for line in table.splitlines()]
    addresses = {address for address, _, name in symbols if name in names}
    return {name for address, _, name in symbols if address in addresses}


def pattern(name: str) -> str:
    """Matches a function's section, whatever the hashes in its name."""
    if not name.startswith(("_ZN", "_R")):
        return f".text.{name}"
    return ".text.*" + re.sub(r"(?<=17h)[0-9a-f]{16}E.*|Cs[0-9A-Za-z]+_|\.\d+$", "*", name).replace("$", "?")


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    names = with_aliases(binary, functions_run(binary))
    print("/* Written by bench/startup.py. See build.rs. */")
    print("SECTIONS { .text.startup : { *crt*.o(.text) *(")
    print("\n".join(sorted(set(map(pattern, names)))))
    print(") } } INSERT BEFORE .text;")


if __name__ == "__main__":
    main()
