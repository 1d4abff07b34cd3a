// Starting a task, and watching and directing its agents.
import assert from "node:assert/strict";
import { eventually } from "../editor.mjs";
import { KEY } from "./first-run.mjs";

export const team = {
  async "a task carries the key and the selection, and its answer streams"(world) {
    const { editor, model, page } = world;
    await editor.openFile("cart.py");
    await page.keyboard.press("Control+Home");
    for (const key of ["ArrowDown", "ArrowDown", "Shift+End"]) await page.keyboard.press(key);
    await editor.sees("cart.py:3");
    await editor.send("Support quantities in the cart, with tests and docs.");
    world.root = await model.next("/root");
    assert.equal(world.root.headers.authorization, `Bearer ${KEY}`);
    assert.match(world.root.body, /TAX_RATE = 0.20/);
    await editor.chat.getByRole("button", { name: "src/cart.py:3" }).waitFor();
    world.root.think("Three separate parts.").stream("The sum in `src/cart.py:8` ignores **quantity**. ");
    await editor.chat.locator("strong", { hasText: "quantity" }).waitFor();
    world.root.say(
      "It should be:\n\n```python\nreturn sum(i.price * i.quantity for i in items)\n```\n\nI'll split the work three ways.",
    );
    await editor.chat.locator(".hljs-keyword", { hasText: "return" }).waitFor();
  },

  async "children appear in the tree, with their activity and results"({ editor, model, root }) {
    for (const [task_name, message] of Object.entries({
      pricing: "Multiply by quantity.",
      tests: "Test quantities.",
      docs: "Describe quantities.",
    })) {
      root.call("spawn_agent", { task_name, message, agent_type: "worker", fork_turns: "none" });
    }
    root.end();
    // A result that came before this request would be read at once.
    const waiting = await model.next("/root");
    (await model.next("/root/docs"))
      .call("write_file", { path: "docs/cart.md", content: "# Cart\n\nEach item has a quantity.\n" })
      .end();
    (await model.next("/root/docs")).say("Described quantities in [the cart's page](docs/cart.md).").end();
    await editor.row("Agents", /^root.*1 unread/).waitFor();
    waiting.call("wait_agent", { targets: ["pricing"] }).end();
    await editor.row("Agents", /^root.*Wait for agents/).waitFor();
    await editor.row("Agents", /^docsDone · worker · 2.6K tokens/).waitFor();
    await editor.status.getByText("3 agents working").waitFor();
  },

  async "a grandchild's command is approved from the root's chat, and its output is live"({
    editor,
    model,
    host,
  }) {
    (await model.next("/root/tests"))
      .call("write_file", { path: "tests/test_cart.py", content: "def test_quantity():\n    pass\n" })
      .call("spawn_agent", { task_name: "runner", message: "Run the checks." })
      .end();
    host.write(
      "shop/check.sh",
      "echo collected 3 items\nuntil [ -e ../go ]; do sleep 0.1; done\necho 3 passed\n",
    );
    (await model.next("/root/pricing"))
      .call("read_file", { path: "src/cart.py" })
      .call("edit_file", {
        path: "src/cart.py",
        old_text: "item.price for",
        new_text: "item.price * item.quantity for",
      })
      .end();
    (await model.next("/root/tests/runner"))
      .call("shell", { command: "sh check.sh", unsandboxed: true })
      .end();
    await editor.row("Agents", /^runnerNeeds approval/).waitFor();
    await editor.status.getByText("1 to approve").waitFor();
    await editor.sees("/root/tests/runner asks to run");
    await editor.code.getByText("quantity").waitFor();
    await editor.screenshot("team");
    await editor.chat.getByRole("button", { name: "Allow", exact: true }).click();
    await editor.openRow("Agents", /^runnerRun sh check.sh/);
    await editor.sees("collected 3 items");
    await editor.screenshot("command");
    host.write("go", "");
    const next = await model.next("/root/tests/runner");
    assert.match(next.body, /3 passed/);
    next.call("shell", { command: "touch denied", unsandboxed: true }).end();
  },

  async "a denied command does not run, and an interrupt withdraws an approval"({ editor, model, host }) {
    await editor.row("Agents", /^runnerNeeds approval/).waitFor();
    await editor.chat.getByRole("button", { name: "Deny" }).click();
    const reply = await model.next("/root/tests/runner");
    await editor.row("Agents", /^runnerThinking/).waitFor();
    reply.call("shell", { command: "touch withdrawn", unsandboxed: true }).end();
    await editor.chat.locator(".approval", { hasText: "touch withdrawn" }).waitFor();
    await editor.rowAction("Agents", /^runnerNeeds approval/, "Interrupt Agent");
    await editor.row("Agents", /^runnerInterrupted/).waitFor();
    await editor.chat.locator(".approval").waitFor({ state: "detached" });
    for (const file of ["denied", "withdrawn"]) assert.throws(() => host.read(`shop/${file}`), /ENOENT/);
  },

  async "a message that a closed agent refuses comes back in its box"({ editor, page }) {
    await editor.command("warpweft: Close Agent");
    await editor.pick("/root/tests/runner");
    await editor.sees("This agent is closed");
    await editor.command("warpweft: Message Agent");
    await editor.pick("/root/tests/runner");
    await page.locator(".quick-input-title", { hasText: "Message /root/tests/runner" }).waitFor();
    const box = page.locator(".quick-input-widget input[type=text]:visible");
    await box.fill("A long request.");
    await box.press("Enter");
    await editor.toasts.getByText("closed").waitFor();
    await eventually(async () => assert.equal(await box.inputValue(), "A long request."));
    await box.press("Escape");
    await editor.command("Notifications: Clear All Notifications");
    await editor.toasts.waitFor({ state: "detached" });
  },

  async "a closed agent is resumed and given another model"({ editor, model }) {
    await editor.rowAction("Agents", /^runnerClosed/, "Resume Agent");
    await editor.chat.getByRole("button", { name: "Choose Model" }).click();
    await editor.pick("openai/scripted-mini");
    await editor.sees("scripted-mini");
    await editor.send("Report.");
    const reply = await model.next("/root/tests/runner");
    assert.equal(JSON.parse(reply.body).model, "scripted-mini");
    reply.say("All pass.").end();
    await editor.row("Agents", /^runnerDone/).waitFor();
  },

  async "steering reaches a waiting root"(world) {
    const { editor, model } = world;
    await editor.openRow("Agents", /^root/);
    await editor.chat.locator(".mail", { hasText: "Result from /root/docs" }).getByText("unread").waitFor();
    await editor.send("Keep the tax as it is.");
    world.root = await model.next("/root");
    assert.match(world.root.body, /Keep the tax as it is/);
    await editor.chat.getByRole("log").getByText("Keep the tax as it is.").waitFor();
    await editor.chat.getByRole("log").getByText("Result from /root/docs").waitFor();
    await editor.chat.locator(".waiting").waitFor({ state: "detached" });
  },

  async "a model's text stays text, and only links into the folder open"({ editor, model, root }) {
    const links = "[run](command:workbench.action.closeWindow) [outside](../[a]\\(command:x\\))";
    root
      .say(`<img src="${model.url}/tag.png"> <b>plain</b> ![picture](${model.url}/image.png) ${links}`)
      .end();
    const message = editor.chat.locator("article", { hasText: "<b>plain</b>" });
    await message.getByText("[run](command:workbench.action.closeWindow)").waitFor();
    assert.equal(await message.locator("img, b, [href^=command]").count(), 0);
    await editor.row("Agents", /^rootDone/).waitFor();
    await message.getByRole("button", { name: "outside" }).click();
    await editor.toasts.getByText("is outside shop").waitFor();
    assert.equal(await editor.toasts.locator(".notification-list-item-message a").count(), 0);
    await editor.command("Notifications: Clear All Notifications");
    await editor.toasts.waitFor({ state: "detached" });
    await editor.chat.getByRole("button", { name: "the cart's page" }).click();
    await editor.tab("cart.md").waitFor();
    await editor.chat.getByRole("button", { name: "src/cart.py:8" }).click();
    await eventually(async () =>
      assert.match(await editor.page.locator(".statusbar").innerText(), /Ln 8, Col 1/),
    );
    assert.deepEqual(model.strays, []);
  },
};
