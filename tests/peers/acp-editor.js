// An editor made of the official ACP SDK, beside a scripted model. Every message, in either
// direction, is checked against the SDK's schema.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk/unstable";
import { LLMock } from "@copilotkit/aimock";
import Ajv from "ajv/dist/2020.js";

const { $defs } = JSON.parse(
  readFileSync(join(import.meta.dirname, "node_modules/@agentclientprotocol/sdk/schema/v1/schema.json")),
);
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema({ $defs }, "acp");

function check(type, value) {
  assert.ok(ajv.validate(`acp#/$defs/${type}`, value), `${type}: ${JSON.stringify(value)}: ${ajv.errorsText()}`);
}

const typeOf = (method, isResult) =>
  Object.keys($defs).find((name) => $defs[name]["x-method"] === method && name.endsWith("Response") === isResult);

/** `asked` holds the methods of the requests of this side, and `answering` those of the other. */
function checkMessage(message, asked, answering) {
  assert.equal(message.jsonrpc, "2.0");
  if (message.method) {
    if ("id" in message) asked.set(message.id, message.method);
    check(typeOf(message.method, false), message.params);
  } else if (message.error) check("Error", message.error);
  else check(typeOf(answering.get(message.id), true), message.result);
}

let calls = 0;
export const call = (name, args) => ({ toolCalls: [{ id: `call_${++calls}`, name, arguments: JSON.stringify(args) }] });
export const spawnAgent = (name) => call("spawn_agent", { task_name: name, message: `be ${name}`, fork_turns: "none" });

/** A folder, and a model that takes each agent's replies from `script`. A reply may be a function. */
export async function project(t, script = {}, files = {}) {
  const mock = await LLMock.create({ host: "127.0.0.1", port: 0, chunkSize: 7 });
  const folder = mkdtempSync(join(tmpdir(), "warpweft-peers-"));
  const [home, cwd] = ["home", "project"].map((name) => join(folder, name));
  for (const made of [home, cwd]) mkdirSync(made);
  const [heard, editors] = [{}, []];
  t.after(async () => {
    const codes = await Promise.all(editors.map((editor) => editor.stop()));
    await mock.stop();
    rmSync(folder, { recursive: true });
    for (const code of codes) assert.equal(code, 0);
    for (const editor of editors) editor.checkAll();
  });
  mock.on({ predicate: () => true }, async ({ messages }) => {
    const name = JSON.stringify(messages.filter(({ role }) => role === "user")).match(/\]\\nbe (\w+)/)?.[1] ?? "root";
    heard[name] = messages;
    const reply = script[name]?.shift() ?? { content: `${name} is done` };
    return typeof reply === "function" ? reply(messages.at(-1).content) : reply;
  });
  const configure = (more = "") =>
    writeFileSync(
      join(home, "config.toml"),
      `model = "mock/test-model"\n[providers.mock]\napi = "chat"\nbase_url = "${mock.url}/v1"\n${more}`,
    );
  configure();
  const write = (name, text) => writeFileSync(join(cwd, name), text);
  for (const [name, text] of Object.entries(files)) write(name, text);
  const read = (name) => readFileSync(join(cwd, name), "utf8");
  const start = async (clientCapabilities = {}) => {
    const editor = new Editor(home, cwd);
    editors.push(editor);
    await editor.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });
    return editor;
  };
  return { cwd, heard, configure, read, write, start };
}

class Editor extends EventEmitter {
  /** What the agent sent, and each update with its `session`. */
  received = [];
  updates = [];
  /** The text of open files by absolute path, and whether a write saves it. */
  buffers = new Map();
  saves = true;
  onRead = () => {};
  onPermission = () => assert.fail("no permission was expected");
  #log = [];

  constructor(home, cwd) {
    super();
    this.cwd = cwd;
    this.process = spawn(process.env.WARPWEFT_BIN, ["acp"], {
      cwd: home,
      env: { PATH: process.env.PATH, WARPWEFT_HOME: home },
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.exited = once(this.process, "exit");
    const wire = acp.ndJsonStream(Writable.toWeb(this.process.stdin), Readable.toWeb(this.process.stdout));
    const tap = (isAgent) =>
      new TransformStream({
        transform: (message, stream) => {
          this.#log.push([isAgent, message]);
          if (isAgent) this.#note(message);
          stream.enqueue(message);
        },
      });
    const outgoing = tap(false);
    outgoing.readable.pipeTo(wire.writable).catch(() => {});
    this.connection = acp
      .client({ name: "warpweft-peer-test" })
      .onNotification("session/update", () => {})
      .onRequest("session/request_permission", async ({ params, signal }) => ({
        outcome: { outcome: "selected", optionId: await this.onPermission(params, signal) },
      }))
      .onRequest("fs/read_text_file", ({ params: { path } }) => {
        const content = this.buffers.get(path) ?? readFileSync(path, "utf8");
        this.onRead(path);
        return { content };
      })
      .onRequest("fs/write_text_file", ({ params: { path, content } }) => {
        this.buffers.set(path, content);
        if (this.saves) writeFileSync(path, content);
        return {};
      })
      .connect({ writable: outgoing.writable, readable: wire.readable.pipeThrough(tap(true)) });
  }

  #note(message) {
    this.received.push(message);
    if (message.method === "session/update") this.updates.push({ session: message.params.sessionId, ...message.params.update });
    this.emit("message");
  }

  checkAll() {
    const [agents, ours] = [new Map(), new Map()];
    for (const [isAgent, message] of this.#log) checkMessage(message, ...(isAgent ? [agents, ours] : [ours, agents]));
  }

  request(method, params) {
    return this.connection.agent.request(method, params);
  }

  async open(mcpServers = []) {
    this.session = (await this.request("session/new", { cwd: this.cwd, mcpServers })).sessionId;
    return this;
  }

  async prompt(text, ...more) {
    return (await this.request("session/prompt", { sessionId: this.session, prompt: [{ type: "text", text }, ...more] })).stopReason;
  }

  cancel(sessionId = this.session) {
    return this.connection.agent.notify("session/cancel", { sessionId });
  }

  /** Waits until `find` gives something. */
  async until(find) {
    while (!find()) await once(this, "message");
    return find();
  }

  of(kind, session = this.session) {
    return this.updates.filter((update) => update.sessionUpdate === kind && update.session === session);
  }

  text(kind = "agent_message_chunk", session = this.session) {
    return this.of(kind, session).map(({ content }) => content.text).join("");
  }

  /** Each tool call of a session, with its updates laid over it. */
  calls(session = this.session) {
    const updates = this.of("tool_call_update", session);
    return this.of("tool_call", session).map((first) =>
      Object.assign({}, first, ...updates.filter(({ toolCallId }) => toolCallId === first.toolCallId)),
    );
  }

  async stop() {
    this.process.stdin.end();
    return (await this.exited)[0];
  }
}
