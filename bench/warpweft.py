"""Adapter for `warpweft serve`."""

from backend import Backend, Turn, function_call
from model import Request
from rpc import Json

_CONFIG = """\
model = "mock/scripted"
providers.mock = {{ api = "{api}", base_url = "{url}", context_window = 1_000_000 }}
shell = {{ sandbox = "{sandbox}", approval = "never" }}
{limits}
"""


class Warpweft(Backend):
    api = "responses"
    delta_marker = b'"method":"item/delta"'

    def start(self) -> None:
        slots = self.max_children
        state = self.home / "warpweft"
        state.mkdir(exist_ok=True)
        (state / "config.toml").write_text(
            _CONFIG.format(
                api=self.api,
                url=self.model.url,
                sandbox="workspace" if self.sandbox else "off",
                limits=f"limits = {{ max_running = {slots}, max_resident = {slots} }}" if slots else "",
            )
        )
        self.launch(["serve"], {"WARPWEFT_HOME": str(state)}, lsp=True)
        self.client.request(
            "initialize", {"processId": None, "rootUri": self.workspace.as_uri(), "capabilities": {}}
        )
        self.client.notify("initialized")

    def new_thread(self) -> str:
        return str(self.client.request("thread/start")["thread"]["id"])

    def interrupt(self, turn: Turn) -> None:
        self.client.request("turn/interrupt", {"threadId": turn.thread})

    def resume(self, thread: str, history: bool = True) -> None:
        self.client.request("thread/resume", {"threadId": thread})
        if history:
            self.every("thread/read", threadId=thread)

    def every(self, method: str, **params: object) -> list[Json]:
        """All pages of a list."""
        page = self.client.request(method, params)
        rows: list[Json] = page["data"]
        while page.get("nextCursor"):
            page = self.client.request(method, params | {"cursor": page["nextCursor"]})
            rows += page["data"]
        return rows

    def list_threads(self, cursor: str | None = None, indexed: bool = False) -> tuple[list[Json], str | None]:
        page = self.client.request("thread/list", {"limit": 100, "cursor": cursor})
        return page["data"], page.get("nextCursor")

    def agent_of(self, request: Request) -> str:
        return request.headers["x-warpweft-agent"]

    def shell(self, command: str) -> Json:
        return function_call("shell", command=command)

    def patch(self, hunks: str) -> Json:
        return function_call("apply_patch", patch=f"*** Begin Patch\n{hunks}*** End Patch")

    def patch_succeeded(self, output: str) -> bool:
        return not output.startswith("Error:")
