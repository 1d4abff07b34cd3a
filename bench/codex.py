"""Adapter for `codex app-server` (written against 0.177.4)."""

import json

from backend import Backend, Turn, function_call
from model import Request
from rpc import Json

# Features that reach for the network, and request compression (the mock reads plain JSON).
_DISABLED = """apps plugins remote_plugin plugin_sharing tool_suggest daemon_auto_start daemon_updates
in_app_updates api_key_model_discovery skill_mcp_dependency_install system_proxy_fallback
enable_request_compression""".split()

_CONFIG = """\
model = "{model}"
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "{sandbox}"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none", trace_exporter = "none" }}
model_providers.mock = {{ name = "mock", base_url = "{url}", wire_api = "responses" }}

[features]
{disabled}

[features.multi_agent_v2]
enabled = true
{limit}
"""


class Codex(Backend):
    model_name = "gpt-5.5"  # the only bundled model whose shell and patch tools are direct calls
    delta_marker = b'"method":"item/agentMessage/delta"'

    def start(self) -> None:
        slots = self.max_children and self.max_children + 1  # the root takes a slot
        (self.home / "config.toml").write_text(
            _CONFIG.format(
                model=self.model_name,
                url=self.model.url,
                sandbox="workspace-write" if self.sandbox else "danger-full-access",
                disabled="\n".join(f"{name} = false" for name in _DISABLED),
                limit=f"max_concurrent_threads_per_session = {slots}" if slots else "",
            )
        )
        self.launch(["app-server", "--strict-config"], {"CODEX_HOME": str(self.home)})
        self.client.request("initialize", {"clientInfo": {"name": "bench", "version": "0"}})
        self.client.notify("initialized")

    def new_thread(self) -> str:
        return str(self.client.request("thread/start", {"cwd": str(self.workspace)})["thread"]["id"])

    def interrupt(self, turn: Turn) -> None:
        self.client.request("turn/interrupt", {"threadId": turn.thread, "turnId": turn.id})

    def resume(self, thread: str, history: bool = True) -> None:
        self.client.request("thread/resume", {"threadId": thread, "excludeTurns": not history})

    def list_threads(self, cursor: str | None = None, indexed: bool = False) -> tuple[list[Json], str | None]:
        page = self.client.request("thread/list", {"limit": 100, "cursor": cursor, "useStateDbOnly": indexed})
        return page["data"], page["nextCursor"]

    def agent_of(self, request: Request) -> str:
        return str(json.loads(request.headers["x-codex-turn-metadata"])["agent_name"])

    def shell(self, command: str) -> Json:
        return function_call("exec_command", cmd=command)

    def patch(self, hunks: str) -> Json:
        return {
            "type": "custom_tool_call",
            "name": "apply_patch",
            "input": f"*** Begin Patch\n{hunks}*** End Patch",
        }

    def patch_succeeded(self, output: str) -> bool:
        return "Success." in output

    def team(self, tool: str, **arguments: object) -> Json:
        return {**super().team(tool, **arguments), "namespace": "collaboration"}
