// Commands and notifications. Every notification passes here, so that no outside text becomes a link.
import * as vscode from "vscode";
import { messageOf } from "./text";

/** Notifications run `[label](command:…)` as a link. A zero-width space keeps it text. */
const inert = (text: string): string => text.replaceAll("](", "]\u200b(");

export function notify(
  level: "Information" | "Warning" | "Error",
  text: string,
  actions: Record<string, string> = {},
): void {
  const show: (text: string, ...items: string[]) => Thenable<string | undefined> =
    vscode.window[`show${level}Message`];
  void show(inert(text), ...Object.keys(actions)).then((choice) => {
    const command = choice && actions[choice];
    if (command) void vscode.commands.executeCommand(command);
  });
}

export function report(error: unknown): void {
  notify("Error", messageOf(error));
}

export async function confirm(question: string, detail: string, action: string): Promise<boolean> {
  return (await vscode.window.showWarningMessage(question, { modal: true, detail }, action)) === action;
}

/** Registers each as `warpweft.NAME`. */
export function commands(table: Record<string, (...args: never[]) => unknown>): vscode.Disposable {
  const registered = Object.entries(table).map(([name, run]) =>
    vscode.commands.registerCommand(`warpweft.${name}`, async (...args: never[]) => {
      try {
        await run(...args);
      } catch (error) {
        report(error);
      }
    }),
  );
  return vscode.Disposable.from(...registered);
}

export function setContext(name: string, value: unknown): void {
  void vscode.commands.executeCommand("setContext", `warpweft.${name}`, value);
}

/** Calls `run` once, `ms` after the first of any number of calls. */
export function batched(ms: number | (() => number), run: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  return () => {
    timer ??= setTimeout(
      () => {
        timer = undefined;
        run();
      },
      typeof ms === "number" ? ms : ms(),
    );
  };
}
