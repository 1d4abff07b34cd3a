// Reloads, crashes, bad setups and several folders.
import assert from "node:assert/strict";
import { eventually } from "../editor.mjs";

async function answers({ editor, model }, question, answer) {
  await editor.send(question);
  const reply = await model.next("/root");
  // Otherwise the last turn's "Done" could pass for this one's.
  await editor.row("Agents", /^root.*Thinking/).waitFor();
  reply.say(answer).end();
  await editor.sees(answer);
  await editor.row("Agents", /^root.*Done/).waitFor();
  return reply.body;
}

/** VS Code discards a hidden chat's page, and loads a new one. */
async function hideAndShow({ editor, page }) {
  await editor.command("View: Toggle Secondary Side Bar Visibility");
  await page.locator("iframe.webview").waitFor({ state: "detached" });
  await editor.command("warpweft: Open Chat");
  await editor.chat.getByRole("button", { name: "Plan" }).waitFor();
}

export const recovery = {
  async "a server that dies is restarted, and the thread comes back"(world) {
    const { editor, model, host } = world;
    await editor.send("Go on.");
    await model.next("/root");
    await editor.status.getByText("1 agent working").waitFor();
    await editor.row("Agents", /^rootThinking/).waitFor();
    const [server, ...others] = host.servers();
    assert.deepEqual(others, []);
    process.kill(server, "SIGKILL");
    await editor.toasts.getByText("died and is restarting").waitFor();
    await editor.command("Notifications: Clear All Notifications");
    await editor.row("Agents", /^rootInterrupted/).waitFor();
    assert.match(await answers(world, "Are you back?", "Back again."), /Support quantities/);
  },

  async "after a reload the thread, its agents and its changes are back"(world) {
    const { editor, page, host } = world;
    const [old] = host.servers();
    await Promise.all([page.waitForEvent("load"), editor.command("Developer: Reload Window")]);
    await editor.row("Agents", /^runnerDone/).waitFor();
    await editor.row("Changes", /^docsundone/).waitFor();
    await page.locator(".editor.modified").getByText("Each item has a quantity.").waitFor();
    await editor.sees("Back again.");
    // The thread is the old server's until that has ended.
    await eventually(() => assert.ok(!host.servers().includes(old)));
    assert.match(await answers(world, "And now?", "Still here."), /Back again/);
  },

  async "a hidden chat keeps its draft, with its image and Plan"(world) {
    const { editor, model, host } = world;
    const box = editor.chat.getByRole("textbox");
    const plan = editor.chat.getByRole("button", { name: "Plan" });
    const image = editor.chat.getByRole("button", { name: "Remove image" });
    const draft = async () => [
      await box.inputValue(),
      await image.count(),
      await plan.getAttribute("aria-pressed"),
    ];
    await box.fill("Only look.");
    await editor.pasteImage();
    await plan.click();
    await hideAndShow(world);
    assert.deepEqual(await draft(), ["Only look.", 1, "true"]);
    await box.press("Enter");
    const reply = await model.next("/root");
    assert.match(reply.body, /data:image\/png;base64/);
    reply.call("write_file", { path: "look.md", content: "No." }).end();
    const last = await model.next("/root");
    assert.throws(() => host.read("shop/look.md"), /ENOENT/);
    await editor.row("Agents", /^rootThinking/).waitFor();
    last.say("Looked.").end();
    await editor.row("Agents", /^rootDone/).waitFor();
    await plan.click();
    await hideAndShow(world);
    assert.deepEqual(await draft(), ["", 0, "false"]);
  },

  async "a draft that was stored as text alone comes back"(world) {
    const box = world.editor.chat.getByRole("textbox");
    const frame = world.page.frameLocator("iframe.webview.ready").locator("body");
    await frame.evaluate(() => globalThis.__vscode_post_message__("do-update-state", '"Half a thought"'));
    await hideAndShow(world);
    assert.equal(await box.inputValue(), "Half a thought");
    await box.fill("");
  },

  async "a second message starts no thread while the first is on its way, even in a chat that was hidden"(
    world,
  ) {
    const { editor, model, host } = world;
    const box = editor.chat.getByRole("textbox");
    await editor.command("warpweft: New Thread");
    await editor.sees("What should the team do?");
    const [server] = host.servers();
    process.kill(server, "SIGSTOP");
    await editor.pasteImage();
    await box.fill("Quick one.");
    await box.press("Enter");
    await box.press("Enter");
    await hideAndShow(world);
    await box.fill("Quick one.Quick two.");
    await box.press("Enter");
    process.kill(server, "SIGCONT");
    const reply = await model.next("/root");
    await editor.row("Agents", /^rootThinking/).waitFor();
    await editor.row("Threads", "Quick one.").waitFor();
    assert.equal(await editor.pane("Threads").getByRole("treeitem", { name: "Quick" }).count(), 1);
    await eventually(async () => assert.equal(await box.inputValue(), "Quick two."));
    assert.equal(await editor.chat.getByRole("button", { name: "Remove image" }).count(), 0);
    reply.say("One.").end();
    await editor.row("Agents", /^rootDone/).waitFor();
    assert.match(await answers(world, "Quick two.", "Two."), /Quick one.*Quick two/s);
  },

  async "a new thread starts empty, and a past one resumes"(world) {
    const { editor } = world;
    await editor.command("warpweft: New Thread");
    await editor.sees("What should the team do?");
    assert.doesNotMatch(await answers(world, "Something else.", "A fresh start."), /Support quantities/);
    await editor.openRow("Threads", "Support quantities");
    await editor.sees("Still here.");
    await editor.row("Agents", /^pricing/).waitFor();
  },

  async "a hidden chat announces an approval, and comes back with only its newest items"({ editor, model }) {
    await editor.send("Count.");
    const reply = await model.next("/root");
    await editor.command("View: Toggle Secondary Side Bar Visibility");
    await editor.page.locator(".part.auxiliarybar").waitFor({ state: "hidden" });
    for (let number = 1; number <= 60; number++) reply.say(`Number ${number}.`);
    reply.call("shell", { command: "true", unsandboxed: true }).end();
    await editor.toasts.getByRole("button", { name: "Review" }).click();
    await editor.sees("Number 60.");
    assert.equal(await editor.chat.getByText("Number 1.").count(), 0);
    await editor.chat.getByRole("button", { name: "Show earlier items" }).click();
    await editor.sees("Number 1.");
    await editor.chat.getByRole("button", { name: "Always" }).click();
    const last = await model.next("/root");
    await editor.row("Agents", /^rootThinking/).waitFor();
    last.say("Counted.").end();
    await editor.row("Agents", /^rootDone/).waitFor();
  },

  async "a plan writes nothing, a pasted image is sent, and a provider's refusal is shown"({
    editor,
    model,
    host,
  }) {
    await editor.chat.getByRole("button", { name: "Plan" }).click();
    await editor.pasteImage();
    await editor.send("Plan this.");
    const reply = await model.next("/root");
    assert.match(reply.body, /data:image\/png;base64/);
    reply.call("write_file", { path: "plan.md", content: "No." }).end();
    const { response } = await model.next("/root");
    assert.throws(() => host.read("shop/plan.md"), /ENOENT/);
    response.writeHead(401).end('{"error": {"message": "This key was revoked."}}');
    await editor.sees(/Failed: .*This key was revoked/);
    await editor.row("Agents", /^rootFailed/).waitFor();
  },

  async "an image and a file that are added while a message is on its way stay for the next"(world) {
    const { editor, model, host } = world;
    const box = editor.chat.getByRole("textbox");
    await editor.openFile("cart.py");
    const [server] = host.servers();
    process.kill(server, "SIGSTOP");
    await box.fill("Early.");
    await box.press("Enter");
    await editor.pasteImage();
    const chip = await editor.attach("cart.py");
    process.kill(server, "SIGCONT");
    await eventually(async () => assert.equal(await box.inputValue(), ""));
    const image = editor.chat.getByRole("button", { name: "Remove image" });
    assert.deepEqual([await image.count(), await chip.count()], [1, 1]);
    const reply = await model.next("/root");
    await editor.row("Agents", /^rootThinking/).waitFor();
    reply.say("Noted.").end();
    await editor.row("Agents", /^rootDone/).waitFor();
    await answers(world, "Late.", "Both came.");
    assert.deepEqual([await image.count(), await chip.count()], [0, 0]);
  },

  async "a missing binary, another version and a bad config each say what to do"({ editor, host, model }) {
    host.machineSettings({ "warpweft.path": `${host.dir}/missing` });
    await editor.sees(/Cannot run .*missing.*Set warpweft.path/);
    await editor.screenshot("failed");
    host.write("old", "#!/bin/sh\necho warpweft 0.0.1\n", 0o755);
    host.machineSettings({ "warpweft.path": `${host.dir}/old` });
    await editor.sees(/is version 0.0.1, and this extension needs/);
    host.configure(model, 'modle = "x"');
    host.machineSettings({ "warpweft.model": "ollama/scripted" });
    await editor.sees(/config.toml.*modle/s);
    assert.equal(await editor.toasts.count(), 0);
    host.configure(model);
    await editor.chat.getByRole("button", { name: "Restart Server" }).click();
    await editor.sees("Counted.");
  },

  async "each folder of a multi-root window has its own server, thread and attachments"(world) {
    const { editor, host, model } = world;
    host.write("shop/both.code-workspace", JSON.stringify({ folders: [{ path: "src" }, { path: "tests" }] }));
    await editor.visit(`${host.url}?workspace=${host.dir}/shop/both.code-workspace`);
    await editor.command("warpweft: Open Chat");
    await editor.sees("What should the team do?");
    await answers(world, "Hello.", "From the first folder.");
    await editor.openFile("cart.py");
    const chip = await editor.attach("cart.py");
    await editor.command("warpweft: New Thread");
    await editor.pick("tests");
    await editor.sees("What should the team do?");
    await editor.send("Write a note.");
    const reply = await model.next("/root");
    assert.doesNotMatch(reply.body, /points at the file/);
    reply.call("write_file", { path: "note.txt", content: "second" }).end();
    await editor.row("Changes", "note.txt").waitFor();
    assert.equal(host.read("shop/tests/note.txt"), "second");
    await editor.openRow("Agents", "root (src)");
    await editor.sees("From the first folder.");
    await chip.waitFor();
  },
};
