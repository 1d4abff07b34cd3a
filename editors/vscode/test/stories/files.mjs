// Sharing files with agents: typing, diffs, conflicts and undo.
import assert from "node:assert/strict";
import { click, eventually } from "../editor.mjs";
import { CART } from "./first-run.mjs";

const path = "src/cart.py";
const cart = (host) => host.read(`shop/${path}`);

/** `pricing` reads the file, `tests` changes a line, and `pricing` then changes the same line. */
async function clash({ model, editor }, line, current, proposed) {
  (await model.next("/root/pricing")).call("read_file", { path }).end();
  const late = await model.next("/root/pricing");
  (await model.next("/root/tests"))
    .call("read_file", { path })
    .call("edit_file", { path, old_text: line, new_text: current })
    .end();
  await editor.code.getByText(current).waitFor();
  late.call("edit_file", { path, old_text: line, new_text: proposed }).end();
  await editor.row("Changes", "Conflict: /root/pricing and /root/tests").waitFor();
}

/** VS Code drops lenses well after the row. Until then they look like those of the next conflict. */
async function settled(editor) {
  await editor.row("Changes", "Conflict").waitFor({ state: "detached" });
  await editor.lenses.waitFor({ state: "detached" });
}

export const files = {
  async "the user types while an agent edits: both texts survive, with the cursor in place and no dialog"({
    editor,
    model,
    host,
    page,
  }) {
    const reply = await model.next("/root/pricing");
    await editor.code.click();
    await page.keyboard.press("Control+End");
    await page.keyboard.type("# typed before, ", { delay: 60 });
    // Each key may make the edit start over, and the server gives up at the 20th attempt.
    const rest = "during and after it";
    const typing = page.keyboard.type(rest, { delay: 60 });
    reply
      .call("edit_file", { path, old_text: 'cart."""\n', new_text: 'cart."""\n\nCURRENCY = "EUR"\n' })
      .call("edit_file", { path, old_text: "else 5", new_text: "else 4" })
      .end();
    await typing;
    await editor.code.getByText("else 4").waitFor();
    await page.keyboard.type(".");
    await page.keyboard.press("Control+s");
    const edited = CART.replace('cart."""\n', 'cart."""\n\nCURRENCY = "EUR"\n')
      .replace("else 5", "else 4")
      .replace("item.price", "item.price * item.quantity");
    await eventually(() => assert.equal(cart(host), `${edited}# typed before, ${rest}.`));
    assert.equal(await page.locator(".notification-toast, .monaco-dialog-box").count(), 0);
  },

  async "the first key falls together with an edit of a saved file"({ editor, model, host, page }) {
    await page.locator(".tab.dirty").waitFor({ state: "detached" });
    const before = cart(host);
    (await model.next("/root/pricing"))
      .call("edit_file", { path, old_text: "else 4", new_text: "else 3.50" })
      .end();
    await page.keyboard.type(" Twice.", { delay: 20 });
    await editor.code.getByText("else 3.50").waitFor();
    await page.keyboard.press("Control+s");
    await eventually(() => assert.equal(cart(host), `${before.replace("else 4", "else 3.50")} Twice.`));
    assert.equal(await page.locator(".notification-toast, .monaco-dialog-box").count(), 0);
  },

  async "a conflict names both authors in Problems, and a quick fix takes the proposal"(world) {
    const { editor, page, host } = world;
    await clash(world, "TAX_RATE = 0.20", "TAX_RATE = 0.19", "TAX_RATE = 0.21");
    await editor.status.getByText("1 conflict").waitFor();
    await editor.openRow("Agents", /^pricing/);
    await editor.chat.locator(".call.failed").getByText("failed").click();
    await editor.sees("+TAX_RATE = 0.21");
    await page.keyboard.press("Control+Shift+m");
    await page
      .locator(".markers-panel")
      .getByText("An edit by /root/pricing clashes with a change by /root/tests")
      .dblclick();
    await page.locator(".editor-instance .monaco-editor.focused").waitFor();
    await editor.lenses.getByText("Keep current (/root/tests)").waitFor();
    await editor.screenshot("conflict");
    // After the cursor moves, VS Code looks for fixes by itself, and that cancels a menu that is still loading.
    // The light bulb shows that it has looked.
    const bulb = page.locator(".lightBulbWidget:visible, .codicon-gutter-lightbulb");
    await page.keyboard.press("Control+End");
    await bulb.waitFor({ state: "detached" });
    await editor.code.getByText("TAX_RATE = 0.19").click();
    await bulb.waitFor();
    await page.keyboard.press("Control+.");
    const chosen = page.locator(".action-widget .monaco-list-row.focused");
    await chosen.getByText("Keep current (/root/tests)").waitFor();
    await page.keyboard.press("ArrowDown");
    await chosen.getByText("Take proposed (/root/pricing)").waitFor();
    await page.keyboard.press("Enter");
    await settled(editor);
    await editor.code.getByText("TAX_RATE = 0.21").waitFor();
    await eventually(() => assert.match(cart(host), /TAX_RATE = 0.21/));
    await page.keyboard.press("Control+j");
    await page.locator(".markers-panel").waitFor({ state: "hidden" });
  },

  async "a code lens keeps the current lines"(world) {
    await clash(world, '"EUR"', '"USD"', '"GBP"');
    await world.editor.lenses.getByText("Keep current").click();
    await settled(world.editor);
    await eventually(() => assert.match(cart(world.host), /"USD"/));
    assert.equal(await world.editor.toasts.count(), 0);
  },

  async "a conflict is compared and edited"(world) {
    const { editor, page, host } = world;
    await clash(world, "FROM = 50", "FROM = 60", "FROM = 70");
    await editor.openRow("Changes", "Conflict");
    await editor.tab("proposed by /root/pricing").waitFor();
    // Lines move when the diff has been computed.
    await page.locator(".editor.modified .line-insert").first().waitFor();
    await page.locator(".editor.modified .view-line", { hasText: "FROM = 60" }).last().click();
    await page.keyboard.press("End");
    await page.keyboard.press("Backspace");
    await page.keyboard.type("5");
    await editor.screenshot("compare");
    await click(page.getByRole("button", { name: "Resolve Conflict with This Text" }));
    await editor.tab("proposed by /root/pricing").waitFor({ state: "detached" });
    await editor.code.getByText("FROM = 65").waitFor();
    await settled(editor);
    await eventually(() => assert.match(cart(host), /FROM = 65\n/));
  },

  async "Stop ends the whole team"({ editor }) {
    await editor.openRow("Agents", /^root/);
    await click(editor.pane("Agents").getByRole("button", { name: "Stop the Team" }));
    await editor.row("Agents", /^pricingInterrupted/).waitFor();
    await editor.row("Agents", /^testsInterrupted/).waitFor();
    await editor.status.getByText("warpweft").waitFor();
  },

  async "a change opens as a diff, and one agent's work is undone alone"({ editor, page, host }) {
    await editor
      .row("Changes", /^cart.md/)
      .locator('[aria-label*="Changed by /root/docs"]')
      .waitFor();
    await editor.openRow("Changes", /^cart.md/);
    await editor.tab("cart.md (/root/docs)").waitFor();
    await page.locator(".editor.modified").getByText("Each item has a quantity.").waitFor();
    const before = cart(host);
    await editor.rowAction("Changes", /^docs1 file/, "Undo");
    await editor.row("Changes", /^docsundone/).waitFor();
    assert.throws(() => host.read("shop/docs/cart.md"), /ENOENT/);
    assert.equal(cart(host), before);
    assert.match(host.read("shop/tests/test_cart.py"), /test_quantity/);
  },

  async "one change is undone under later work in its file"({ editor, host }) {
    const before = cart(host);
    await editor.rowAction("Changes", /^cart.py/, "Undo");
    await eventually(() => assert.equal(cart(host), before.replace(" * item.quantity", "")));
  },
};
