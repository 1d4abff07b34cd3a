// The one status bar item, which shows what most needs the user, and the contexts that menus depend on.
import * as vscode from "vscode";
import type { Window } from "../state/window";
import { count, isActive } from "../text";
import { setContext } from "../ui";

export function statusItem(window: Window): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  item.name = "warpweft";

  function show(text: string, color?: "warning" | "error", command = "warpweft.openChat"): void {
    item.text = text;
    item.backgroundColor = color && new vscode.ThemeColor(`statusBarItem.${color}Background`);
    item.command = command;
    item.show();
  }

  function update(): void {
    const working = window.agents().filter(({ agent }) => isActive(agent)).length;
    const waiting = window.questions().length;
    const conflicts = window.conflicts().length;
    item.tooltip = `warpweft: ${working} working, ${waiting} to approve, ${count(conflicts, "conflict")}`;
    if (window.phase === "failed") show("$(error) warpweft", "error");
    else if (waiting > 0) show(`$(bell-dot) ${waiting} to approve`, "warning");
    else if (conflicts > 0)
      show(`$(warning) ${count(conflicts, "conflict")}`, "warning", "warpweft.changes.focus");
    else if (working > 0)
      show(`$(play-circle) ${count(working, "agent")} working`, undefined, "warpweft.agents.focus");
    else show("$(hubot) warpweft");
    setContext("phase", window.phase);
    setContext("working", working > 0);
  }

  return vscode.Disposable.from(item, window.onAgents(update), window.onLedger(update));
}
