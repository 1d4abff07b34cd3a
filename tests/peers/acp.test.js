// `warpweft acp`, driven by the official TypeScript SDK.

import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { test as nodeTest } from "node:test";
import { call, project, spawnAgent } from "./acp-editor.js";

const test = (name, body) => nodeTest(name, { timeout: 60_000 }, body);
const FILES = { fs: { readTextFile: true, writeTextFile: true } };
const SUBAGENTS = { subagents: {} };
const F = { "f.txt": "one\ntwo\nthree\nfour\nfive\n" };
const read = () => call("read_file", { path: "f.txt" });
const edit = (from, to) => call("edit_file", { path: "f.txt", old_text: from, new_text: to });
const risky = () => call("shell", { command: "echo ran > ran.txt", unsandboxed: true });
const diffs = (calls) => calls.flatMap(({ content = [] }) => content.filter(({ type }) => type === "diff"));

test("a prompt streams thought, text and a diff, and a new process lists and replays them", async (t) => {
  const root = [{ reasoning: "The file comes first.", content: "Let me look.", ...read() }, edit("two", "2 ✓"), read()];
  const { cwd, start, heard } = await project(t, { root }, F);
  const editor = await (await start()).open();
  const link = { type: "resource_link", name: "f", uri: `file://${cwd}/f.txt` };
  const embedded = { type: "resource", resource: { uri: `file://${cwd}/a%20b.txt#L2`, text: "EMBEDDED" } };

  assert.equal(await editor.prompt("/etc is no command", link, embedded), "end_turn");

  assert.match(JSON.stringify(heard.root), /\/etc is no command.*f\.txt.*a b\.txt#L2.*EMBEDDED/);
  assert.ok(editor.of("agent_message_chunk").length > 1);
  await editor.stop();
  const again = await start();
  const { sessions } = await again.request("session/list", { cwd });
  assert.deepEqual(sessions.map(({ sessionId }) => sessionId), [editor.session]);
  again.session = editor.session;
  await again.request("session/load", { sessionId: editor.session, cwd, mcpServers: [] });
  for (const shown of [editor, again]) {
    assert.equal(shown.text(), "Let me look.root is done");
    assert.equal(shown.text("agent_thought_chunk"), "The file comes first.");
    assert.deepEqual(
      shown.calls().map(({ title, kind, status }) => `${title}, ${kind}, ${status}`),
      ["read_file f.txt, read, completed", "edit_file f.txt, edit, completed", "read_file f.txt, read, completed"],
    );
    const [oldText, newText] = [F["f.txt"], F["f.txt"].replace("two", "2 ✓")];
    assert.deepEqual(diffs(shown.calls()), [{ type: "diff", path: join(cwd, "f.txt"), oldText, newText }]);
  }
  assert.equal(editor.text("user_message_chunk"), "");
  assert.match(again.text("user_message_chunk"), /^\/etc is no command/);
  assert.equal(await again.prompt("/compact"), "end_turn");
  assert.match(again.text(), /replaced by a summary/);
  assert.equal(await again.prompt("Go on"), "end_turn");
});

for (const [form, capabilities] of [["subagents", SUBAGENTS], ["tool calls", {}]]) {
  test(`children show as ${form}, and a grandchild's command asks the user`, async (t) => {
    const script = { root: [spawnAgent("a")], a: [spawnAgent("b")], b: [risky(), risky()] };
    const { cwd, start, read, heard } = await project(t, script);
    const editor = await (await start(capabilities)).open();
    const [asked, answers] = [[], ["reject_once", "allow_once"]];
    editor.onPermission = (request) => {
      const kind = answers[asked.push(request) - 1];
      return request.options.find((option) => option.kind === kind).optionId;
    };

    assert.equal(await editor.prompt("Delegate"), "end_turn");

    assert.equal(read("ran.txt"), "ran\n");
    assert.match(JSON.stringify(heard.root), /a is done/);
    assert.equal(asked[1].toolCall.title, "/root/a/b: echo ran > ran.txt");
    const calls = editor.calls(asked[0].sessionId).filter(({ kind }) => kind === "execute");
    assert.deepEqual(calls.map(({ toolCallId }) => toolCallId), asked.map(({ toolCall }) => toolCall.toolCallId));
    assert.deepEqual(calls.map(({ status }) => status), ["failed", "completed"]);
    assert.deepEqual(diffs(calls).map(({ newText }) => newText), ["ran\n"]);
    assert.match(editor.text(), /^(root is done)+$/);
    if (!capabilities.subagents) {
      assert.ok(editor.updates.every(({ session, sessionUpdate }) => session === editor.session && !/subagent|session_message/.test(sessionUpdate)));
      const child = editor.calls().find(({ title }) => title === "Agent /root/a/b");
      assert.equal(child.status, "completed");
      assert.match(child.content[0].content.text, /b is done/);
      return;
    }
    await editor.stop();
    const again = await start(capabilities);
    await again.request("session/load", { sessionId: editor.session, cwd, mcpServers: [] });
    for (const shown of [editor, again]) {
      const known = new Set([editor.session]);
      for (const { session, sessionUpdate, sessionId } of shown.updates) {
        assert.ok(known.has(session), "a child is announced before it speaks");
        if (sessionUpdate === "subagent_update") known.add(sessionId);
      }
      const [, a, b] = known;
      assert.equal(asked[0].sessionId, b);
      assert.equal(shown.of("subagent_update", a).at(-1).state.state, "idle");
      assert.equal(shown.of("session_message", b)[0].senderSessionId, a);
      assert.equal(shown.text("agent_message_chunk", b), "b is done");
    }
    assert.ok(editor.updates.some(({ state }) => state?.state === "requires_action"));
  });
}

test("cancel stops the whole tree and withdraws its question, and the session goes on", async (t) => {
  const { start, read } = await project(t, { root: [spawnAgent("a"), call("wait_agent", {})], a: [risky()] });
  const editor = await (await start()).open();
  editor.onPermission = () => new Promise(() => {});
  const prompt = editor.prompt("Delegate");
  const question = await editor.until(() => editor.received.find(({ method }) => method === "session/request_permission"));
  await assert.rejects(editor.prompt("Too early"), /busy/);

  await editor.cancel();

  assert.equal(await prompt, "cancelled");
  await editor.until(() => editor.received.find(({ params }) => params?.requestId === question.id));
  assert.ok(editor.calls().every(({ status }) => status !== "in_progress"));
  assert.throws(() => read("ran.txt"), { code: "ENOENT" });
  assert.equal(await editor.prompt("Again"), "end_turn");
});

test("cancelling a subagent leaves its root to finish", async (t) => {
  const { start } = await project(t, { root: [spawnAgent("a")], a: [risky()] });
  const editor = await (await start(SUBAGENTS)).open();
  editor.onPermission = ({ sessionId }) => editor.cancel(sessionId).then(() => new Promise(() => {}));
  assert.equal(await editor.prompt("Delegate"), "end_turn");
  assert.equal(editor.of("subagent_update").at(-1).state.state, "idle");
});

for (const saves of [true, false]) {
  test(`typing during an edit survives it, in an editor that ${saves ? "saves" : "does not save"}`, async (t) => {
    const root = [];
    const { cwd, start, heard, read: disk } = await project(t, { root }, F);
    const editor = await (await start(FILES)).open();
    const file = join(cwd, "f.txt");
    const type = (from, to) => editor.buffers.set(file, (editor.buffers.get(file) ?? F["f.txt"]).replace(from, to));
    editor.saves = saves;
    type("one", "one 😀 漢字");
    root.push(read(), (output) => {
      // The user types again just after the write has read the buffer.
      editor.onRead = () => type("five\n", "five and six\n");
      return output.includes("😀 漢字") ? edit("three", "3 😀") : { content: "The typing is missing" };
    });

    await editor.prompt("Edit");

    const both = "one 😀 漢字\ntwo\n3 😀\nfour\nfive and six\n";
    assert.equal(editor.buffers.get(file), both);
    assert.equal(disk("f.txt"), saves ? both : F["f.txt"]);
    assert.equal(/not saved/.test(heard.root.at(-1).content), !saves);
    assert.equal(editor.text(), "root is done");
  });
}

test("an edit in a buffer that is closed unsaved is kept as a conflict", async (t) => {
  const root = [];
  const { cwd, start, read: disk } = await project(t, { root }, F);
  const editor = await (await start(FILES)).open();
  editor.saves = false;
  editor.buffers.set(join(cwd, "f.txt"), F["f.txt"].replace("one", "typed"));
  root.push(edit("three", "KEPT"), () => {
    editor.buffers.clear();
    return read();
  });
  await editor.prompt("Edit");
  assert.match(editor.text(), /overwritten by the user/);
  await editor.prompt("/resolve 1 proposed");
  assert.match(disk("f.txt"), /KEPT/);
});

for (const [what, typed] of [["takes back two saves", F["f.txt"]], ["changes a saved line", `${F["f.txt"]}debug 1\ndebug 3\n`]]) {
  test(`an edit goes into a buffer whose typing ${what}`, async (t) => {
    const root = [];
    const { cwd, start } = await project(t, { root }, F);
    const editor = await (await start(FILES)).open();
    const file = join(cwd, "f.txt");
    const after = (saved) => () => {
      appendFileSync(file, saved);
      return call("shell", { command: "touch barrier" });
    };
    root.push(call("shell", { command: "touch barrier" }), after("debug 1\n"), after("debug 2\n"), () => {
      editor.buffers.set(file, typed);
      return edit("three", "3");
    });
    await editor.prompt("Edit");
    assert.equal(editor.buffers.get(file), typed.replace("three", "3"));
    if (typed !== F["f.txt"]) assert.doesNotMatch(editor.text(), /Conflict/);
  });
}

for (const [writer, write] of [["tool", () => edit("two", "2")], ["command", () => call("shell", { command: "sed -i s/two/2/ f.txt" })]]) {
  test(`an editor that is slow to reload does not take back what a ${writer} wrote`, async (t) => {
    const { cwd, start, read } = await project(t, { root: [write(), edit("four", "4")] }, F);
    const editor = await (await start(FILES)).open();
    editor.buffers.set(join(cwd, "f.txt"), F["f.txt"]);
    await editor.prompt("Edit");
    assert.equal(read("f.txt"), "one\n2\nthree\n4\nfive\n");
  });
}

test("a conflict shows both sides, and a slash command settles it", async (t) => {
  const root = [read()];
  const { cwd, start, read: disk } = await project(t, { root }, F);
  const editor = await (await start(FILES)).open();
  const [mine, theirs] = ["USER", "AGENT"].map((word) => F["f.txt"].replace("two", word));
  root.push(() => {
    editor.buffers.set(join(cwd, "f.txt"), mine);
    return edit("two", "AGENT");
  });

  await editor.prompt("Edit");

  assert.match(editor.text(), /Conflict 1\*\* in ` f\.txt `.*\/root clashes with a change by the user.*\/resolve 1 proposed/);
  await editor.open();
  await editor.prompt("/conflicts");
  assert.match(editor.text(), /has open conflicts/);
  assert.deepEqual(editor.of("available_commands_update")[0].availableCommands.map(({ name }) => name), ["compact", "conflicts", "resolve"]);
  assert.deepEqual(diffs(editor.calls()).map(({ newText }) => newText), [mine, theirs]);
  await assert.rejects(editor.prompt("/resolve 1"), /NUMBER current\|proposed/);
  await assert.rejects(editor.prompt("/resolve 7 current"), /7/);
  await editor.prompt("/resolve 1 proposed");
  assert.equal(disk("f.txt"), theirs);
  await editor.prompt("/conflicts");
  assert.match(editor.text(), /No open conflicts/);
});

test("agents get the tools of the client's MCP servers", async (t) => {
  const { start, heard } = await project(t, { root: [call("mcp__all__get-env", {})] });
  const server = join(import.meta.dirname, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");
  const env = [{ name: "FROM_EDITOR", value: "yes" }];
  const editor = await (await start()).open([{ name: "all", command: process.execPath, args: [server, "stdio"], env }]);
  editor.onPermission = () => "allow";
  await editor.prompt("Look");
  assert.match(heard.root.at(-1).content, /"FROM_EDITOR": ?"yes"/);
});

test("a malformed message gets an error, and the process goes on", async (t) => {
  const { cwd, start } = await project(t);
  const editor = await (await start()).open();
  const request = (method, params) => JSON.stringify({ jsonrpc: "2.0", id: "bad", method, params });
  for (const [line, code] of [
    ["{not json", -32700],
    [Buffer.from([0x22, 0xff, 0x22]), -32700],
    ["[]", -32600],
    ["x".repeat(17 << 20), -32600],
    [request("no/such", { sessionId: editor.session }), -32601],
    [request("session/set_mode", { sessionId: editor.session, modeId: "x" }), -32601],
    [request("session/prompt", { sessionId: 7 }), -32602],
    [request("session/prompt", { sessionId: editor.session, prompt: [] }), -32602],
    [request("session/prompt", { sessionId: "gone", prompt: [] }), -32002],
    [request("session/new", { cwd: "relative", mcpServers: [] }), -32602],
    [request("session/load", { sessionId: "00000000-0000-0000-0000-000000000000", cwd, mcpServers: [] }), -32002],
  ]) {
    const seen = editor.received.length;
    editor.process.stdin.write(Buffer.concat([Buffer.from(line), Buffer.from("\n")]));
    const { error } = await editor.until(() => editor.received.slice(seen).find(({ error }) => error));
    assert.equal(error.code, code, error.message);
  }
  assert.equal(await editor.prompt("Still there?"), "end_turn");
});

test("a bad config, a missing key and a refusing provider each name their cause", async (t) => {
  const { start, configure } = await project(t, { root: [{ error: { message: "No such model" }, status: 404 }] });
  const refused = await (await start()).open();
  await assert.rejects(refused.prompt("Hello"), /No such model/);

  configure("modle = 1");
  const editor = await start();
  await assert.rejects(editor.open(), /config\.toml.*modle/s);
  configure('api_key_env = "MOCK_KEY"');
  await editor.open();
  await assert.rejects(editor.prompt("Hello"), /MOCK_KEY/);
  assert.equal(editor.text(), "");
});
