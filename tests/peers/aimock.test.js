// `warpweft run` against aimock, an independent implementation of the three model APIs.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { LLMock } from "@copilotkit/aimock";

const KEY = "sk-peer-test";
const PATHS = { chat: "/v1/chat/completions", responses: "/v1/responses", anthropic: "/v1/messages" };
const call = (id, name, args) => ({ id, name, arguments: JSON.stringify(args) });

/** A project with two files, and a mock that serves it in the format `api`. */
async function setUp(t, api) {
  const mock = await LLMock.create({ host: "127.0.0.1", port: 0, strict: true, chunkSize: 7, auth: { apiKeys: [KEY] } });
  const folder = mkdtempSync(join(tmpdir(), "warpweft-peers-"));
  t.after(async () => {
    await mock.stop();
    rmSync(folder, { recursive: true });
  });
  const [home, project] = ["home", "project"].map((name) => join(folder, name));
  for (const made of [home, project]) mkdirSync(made);
  writeFileSync(join(project, "greeting.txt"), "Hello, wrold\n");
  writeFileSync(join(project, "style.txt"), "Quote names\n");
  writeFileSync(
    join(home, "config.toml"),
    `model = "mock/test-model"
     [providers.mock]
     api = "${api}"
     base_url = "${mock.url}/v1"
     api_key_env = "MOCK_KEY"`,
  );
  const run = (key) =>
    promisify(execFile)(process.env.WARPWEFT_BIN, ["run", "Fix the greeting"], {
      cwd: project,
      env: { PATH: process.env.PATH, WARPWEFT_HOME: home, MOCK_KEY: key },
      timeout: 60_000,
    });
  return { mock, run, greeting: () => readFileSync(join(project, "greeting.txt"), "utf8") };
}

for (const [api, path] of Object.entries(PATHS)) {
  test(`${api}: after a rate limit, the model reads two files, edits one and answers`, async (t) => {
    const { mock, run, greeting } = await setUp(t, api);
    mock.onToolResult("edit", { content: "Fixed the greeting ✓" });
    mock.onToolResult("read_style", {
      toolCalls: [call("edit", "edit_file", { path: "greeting.txt", old_text: "wrold", new_text: '"wörld"' })],
    });
    mock.onMessage("Fix the greeting", {
      reasoning: "The files come first.",
      content: "Let me look.",
      toolCalls: [
        call("read_greeting", "read_file", { path: "greeting.txt" }),
        call("read_style", "read_file", { path: "style.txt" }),
      ],
    });
    mock.nextRequestError(429, { message: "Slow down" });

    const { stdout } = await run(KEY);

    assert.equal(stdout.trim(), "Fixed the greeting ✓");
    assert.equal(greeting(), 'Hello, "wörld"\n');
    const requests = mock.getRequests();
    assert.deepEqual(
      requests.map((request) => [request.path, request.response.status, request.headers["x-warpweft-agent"]]),
      [429, 200, 200, 200].map((status) => [path, status, "/root"]),
    );
    const results = requests.at(-1).body.messages.filter((message) => message.role === "tool");
    assert.deepEqual(
      results.map((result) => result.tool_call_id),
      ["read_greeting", "read_style", "edit"],
    );
    assert.match(results[0].content, /Hello, wrold/);
    assert.match(results[1].content, /Quote names/);
  });

  test(`${api}: a wrong key fails the run and names its variable`, async (t) => {
    const { run } = await setUp(t, api);
    await assert.rejects(run("sk-wrong"), ({ code, stderr }) => {
      assert.equal(code, 1);
      assert.match(stderr, /HTTP 401.*Check the key in MOCK_KEY/);
      assert.doesNotMatch(stderr, /sk-wrong/);
      return true;
    });
  });
}
