// What a user does in the window, and sees there.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

/** Repeats a check until it passes, for what the page has no event for. */
export async function eventually(check) {
  for (const deadline = Date.now() + 30_000; ; await setTimeout(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Clicks in one step. VS Code rebuilds rows and toolbars at any time, and drops a click whose target goes midway. */
export async function click(target) {
  await target.hover();
  await target.dispatchEvent("click");
}

export class Editor {
  constructor(page) {
    this.page = page;
    this.chat = page.frameLocator("iframe.webview.ready").frameLocator("#active-frame");
    this.status = page.locator('[id="warpweft.warpweft.status"]');
    this.toasts = page.locator(".notification-toast");
    this.code = page.locator(".editor-instance .view-lines").last();
    this.lenses = page.locator(".codelens-decoration");
  }

  async visit(url) {
    const tab = this.page.locator(".activitybar").getByRole("tab", { name: /^warpweft/ });
    await this.page.goto(url);
    // code-server sometimes loads a workspace file without its folders. That is before the extension starts.
    for (let loads = 1; url.endsWith(".code-workspace"); loads++) {
      const folders = this.page.locator(".explorer-folders-view").getByRole("treeitem");
      await tab.waitFor();
      await folders.or(this.page.getByText("You have not yet added a folder")).first().waitFor();
      if (await folders.count()) break;
      assert.ok(loads < 20, "VS Code finds no folder in the workspace");
      await this.page.reload();
    }
    if ((await tab.getAttribute("aria-selected")) !== "true") await tab.click();
    await this.pane("Agents").waitFor();
    await this.status.waitFor();
  }

  /** Drags the inner edge of a side bar. */
  async widen(part, by) {
    const { x, width } = await this.page.locator(`.part.${part}`).boundingBox();
    const edge = by > 0 ? x + width : x;
    await this.page.mouse.move(edge, 400);
    await this.page.mouse.down();
    await this.page.mouse.move(edge + by, 400);
    await this.page.mouse.up();
  }

  /** Types into the quick input, and picks the row with this label. */
  async pick(label, typed = label) {
    const widget = this.page.locator(".quick-input-widget");
    const input = widget.locator("input[type=text]");
    await input.fill(typed);
    // Rows move as late results come in, so the pick is made by key.
    await widget.locator(".focused .label-name").getByText(label, { exact: true }).first().waitFor();
    await input.press("Enter");
  }

  async command(name) {
    await this.page.locator(".command-center-center").click();
    await this.pick(name, `>${name}`);
  }

  async openFile(name) {
    await this.page.locator(".command-center-center").click();
    await this.pick(name);
    await this.tab(name).waitFor();
    await this.code.click();
  }

  tab(name) {
    return this.page.locator(".tab.active", { hasText: name });
  }

  pane(view) {
    return this.page.locator(".pane", {
      has: this.page.locator(`.pane-header[aria-label="${view} Section"]`),
    });
  }

  row(view, text) {
    return this.pane(view).getByRole("treeitem").filter({ hasText: text }).first();
  }

  openRow(view, text) {
    return click(this.row(view, text));
  }

  async rowAction(view, text, action) {
    await this.row(view, text).hover();
    await click(this.row(view, text).getByRole("button", { name: action }));
  }

  /** Returns once the server has the message, which clears the box. */
  async send(text) {
    const box = this.chat.getByRole("textbox");
    await box.fill(text);
    await box.press("Enter");
    await eventually(async () => assert.equal(await box.inputValue(), ""));
  }

  async pasteImage() {
    await this.chat.getByRole("textbox").evaluate(async (box) => {
      const canvas = new OffscreenCanvas(8, 8);
      canvas.getContext("2d");
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([await canvas.convertToBlob()], "a.png", { type: "image/png" }));
      box.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    });
    await this.chat.getByRole("button", { name: "Remove image" }).waitFor();
  }

  /** Attaches the active editor's file to the next message. Returns its chip. */
  async attach(name) {
    const chip = this.chat.getByRole("button", { name: `Remove ${name}` });
    await this.command("warpweft: Add to warpweft Chat");
    await chip.waitFor();
    return chip;
  }

  sees(text) {
    return this.chat.getByText(text).first().waitFor();
  }

  /** With WARPWEFT_SCREENSHOTS naming a folder, saves the window there in both themes. */
  async screenshot(name) {
    const folder = process.env.WARPWEFT_SCREENSHOTS;
    if (!folder) return;
    await this.page.mouse.move(700, 700);
    for (const theme of ["light", "dark"]) {
      await this.page.emulateMedia({ colorScheme: theme });
      await this.chat.locator(`body.vscode-${theme}`).waitFor();
      // Colours fade, and the editor tokenizes again.
      await setTimeout(700);
      await this.page.screenshot({ path: `${folder}/vscode-${name}-${theme}.png` });
    }
  }
}
