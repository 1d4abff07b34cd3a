// From a fresh install to a working model.
import assert from "node:assert/strict";
import { click, eventually } from "../editor.mjs";

export const KEY = "sk-test-4f1d";

export const CART = `"""Prices a shopping cart."""

TAX_RATE = 0.20
FREE_SHIPPING_FROM = 50


def subtotal(items):
    return sum(item.price for item in items)


def shipping(amount):
    return 0 if amount >= FREE_SHIPPING_FROM else 5


def total(items):
    amount = subtotal(items)
    return amount * (1 + TAX_RATE) + shipping(amount)
`;

export const firstRun = {
  async "no server starts until the workspace is trusted"({ host, model, editor, page }) {
    host.configure(model);
    host.write("shop/src/cart.py", CART);
    await editor.visit(`${host.url}?folder=${host.dir}/shop`);
    await editor.command("warpweft: Open Chat");
    await editor.sees("This workspace is not trusted");
    assert.deepEqual(host.servers(), []);
    await editor.chat.getByRole("button", { name: "Manage Workspace Trust" }).click();
    await click(page.getByRole("button", { name: /^Trust\b/ }).first());
    await page.getByText("You trust this folder").waitFor();
    const modal = page.locator(".monaco-modal-editor-block");
    await click(modal.getByRole("button", { name: /^Close/ }).first());
    await modal.waitFor({ state: "hidden" });
    await editor.widen("sidebar", 70);
    await editor.widen("auxiliarybar", -130);
    await editor.sees("Welcome to warpweft");
  },

  async "the first run leads to a model, and the key is in no settings file"({ host, editor, page }) {
    await editor.screenshot("welcome");
    await editor.chat.getByRole("button", { name: "Set Up a Model" }).click();
    await editor.pick("OpenAI");
    await page.locator(".quick-input-widget input[type=password]").fill(KEY);
    await page.keyboard.press("Enter");
    await page.locator(".quick-input-title", { hasText: "Choose Model" }).waitFor();
    await editor.pick("openai/scripted");
    await editor.sees("What should the team do?");
    const files = ["data/User/settings.json", "data/Machine/settings.json", "home/config.toml"];
    const settings = () => files.map((file) => host.read(file)).join();
    await eventually(() => assert.match(settings(), /openai\/scripted/));
    assert.ok(!settings().includes(KEY));
  },
};
