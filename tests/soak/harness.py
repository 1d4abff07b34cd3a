"""What both scripts share: the server with its default protections, and the tally of checks."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rpc
from warpweft import Warpweft


class SlowClient(rpc.Client):
    """Reads nothing until `deaf_until` on the monotonic clock, and can send what is no valid request."""

    deaf_until = 0.0

    def _frames(self) -> Iterator[bytes]:
        for frame in super()._frames():
            if (pause := self.deaf_until - time.monotonic()) > 0:
                time.sleep(pause)
            yield frame

    def write(self, data: bytes) -> None:
        self._stdin.write(data)
        self._stdin.flush()

    def reply_to(self, request_id: Any) -> rpc.Json:
        """The reply to a request that was sent by hand. One that could not be read has the id None."""
        self._until(lambda: request_id in self._replies, f"reply {request_id}", 60)
        return self._replies.pop(request_id)[2]


class Server(Warpweft):
    """`settings` is more of config.toml, and `wrapper` is a command that runs the binary."""

    client: SlowClient

    def __init__(self, binary: Path, directory: Path, window: int, settings: str = "") -> None:
        super().__init__(binary, directory, sandbox=True, max_children=None)
        self.wrapper: list[str] = []
        self.config = (
            'model = "mock/scripted"\n'
            f'providers.mock = {{ api = "responses", base_url = "{self.model.url}", '
            f"context_window = {window} }}\n{settings}\n"
        )

    def launch(self, args: list[str], env: dict[str, str], lsp: bool = False) -> None:
        Path(env["WARPWEFT_HOME"], "config.toml").write_text(self.config)
        self.client = SlowClient(
            [*self.wrapper, str(self.binary), *args],
            {"PATH": "/usr/bin:/bin", "HOME": str(self.home), **env},
            self.workspace,
            self.directory / "stderr.log",
            self.delta_marker,
            lsp,
        )

    def panics(self) -> list[str]:
        return [line for line in (self.directory / "stderr.log").read_text().splitlines() if "panic" in line]


class Tally:
    def __init__(self) -> None:
        self.passed = self.failed = 0

    def check(self, claim: str, holds: bool, detail: object = "") -> None:
        print(f"{'ok  ' if holds else 'FAIL'} {claim}: {str(detail)[:600]}", flush=True)
        self.passed += holds
        self.failed += not holds

    def finish(self) -> None:
        print(f"{self.passed} passed, {self.failed} failed")
        sys.exit(1 if self.failed else 0)
