// `warpweft run` against the MCP project's own test server, over both transports.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { LLMock } from "@copilotkit/aimock";

const SERVER = join(import.meta.dirname, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");
const KEY = "sk-peer-test";

// The server takes a port but no address, so this binds it to loopback and reports the port it got.
const ON_LOOPBACK = `
  import { Server } from "node:net";
  const listen = Server.prototype.listen;
  Server.prototype.listen = function () {
    return listen.call(this, 0, "127.0.0.1", () => process.send(this.address().port));
  };`;

const TRANSPORTS = {
  stdio: async () => `command = "node"\nargs = ${JSON.stringify([SERVER, "stdio"])}`,
  async "streamable HTTP"(t) {
    const preload = `data:text/javascript,${encodeURIComponent(ON_LOOPBACK)}`;
    const server = spawn(process.execPath, ["--import", preload, SERVER, "streamableHttp"], {
      env: { PATH: process.env.PATH },
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    t.after(() => server.kill());
    const [port] = await once(server, "message");
    return `url = "http://127.0.0.1:${port}/mcp"`;
  },
};

const CALLS = [
  ["echo", { message: "héllo" }, /^Echo: héllo$/],
  ["get-sum", { a: 2, b: 40 }, /42/],
  ["get-sum", { a: "two" }, /^Error: .*expected number/is],
  ["get-structured-content", { location: "Chicago" }, /^\{"temperature":[^\n]*\}$/],
  ["get-tiny-image", {}, /\[binary content, not shown: image\/png\]/],
  ["get-resource-links", { count: 1 }, /\[link to .*demo:/],
  ["trigger-long-running-operation", { duration: 0.1, steps: 3 }, /completed/],
  ["get-env", {}, /"PATH"/],
];

for (const [transport, start] of Object.entries(TRANSPORTS)) {
  test(`${transport}: the model calls server-everything's tools`, { timeout: 90_000 }, async (t) => {
    const mock = await LLMock.create({ host: "127.0.0.1", port: 0, strict: true });
    const home = mkdtempSync(join(tmpdir(), "warpweft-peers-"));
    const project = `${home}-project`;
    mkdirSync(project);
    t.after(async () => {
      await mock.stop();
      for (const folder of [home, project]) rmSync(folder, { recursive: true });
    });
    writeFileSync(
      join(home, "config.toml"),
      `model = "mock/test-model"
       providers.mock = { api = "anthropic", base_url = "${mock.url}/v1", api_key_env = "MOCK_KEY" }
       [mcp.all]
       approval = "allow"
       ${await start(t)}`,
    );
    mock.onToolResult(`call${CALLS.length - 1}`, { content: "Done" });
    mock.onMessage("Try the tools", {
      toolCalls: CALLS.map(([tool, args], index) => ({
        id: `call${index}`,
        name: `mcp__all__${tool}`,
        arguments: JSON.stringify(args),
      })),
    });

    const { stdout } = await promisify(execFile)(process.env.WARPWEFT_BIN, ["run", "Try the tools"], {
      cwd: project,
      env: { PATH: process.env.PATH, WARPWEFT_HOME: home, MOCK_KEY: KEY },
      timeout: 60_000,
    });

    assert.equal(stdout.trim(), "Done");
    const results = mock.getRequests().at(-1).body.messages.filter((message) => message.role === "tool");
    CALLS.forEach(([, , expected], index) => assert.match(results[index].content, expected));
    assert.ok(!JSON.stringify(results).includes(KEY));
  });
}
