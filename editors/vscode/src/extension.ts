// Starts the extension: the window's state, and each view on it. The agents themselves live in the server.
import * as vscode from "vscode";
import { chatView } from "./chat/view";
import { setupCommands } from "./setup";
import { Window } from "./state/window";
import { agentsView } from "./views/agents";
import { changesView } from "./views/changes";
import { conflictActions } from "./views/conflicts";
import { fileDecorations } from "./views/decorations";
import { statusItem } from "./views/status";
import { threadsView } from "./views/threads";
import { versionDocuments } from "./views/versions";

const PARTS = [
  agentsView,
  changesView,
  threadsView,
  chatView,
  conflictActions,
  fileDecorations,
  statusItem,
  versionDocuments,
  setupCommands,
];

let active: Window | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const window = (active = new Window(context));
  context.subscriptions.push(
    ...PARTS.map((part) => part(window)),
    vscode.workspace.onDidGrantWorkspaceTrust(() => window.sync()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => window.sync()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("warpweft.path"))
        void vscode.commands.executeCommand("warpweft.restart");
      if (change.affectsConfiguration("warpweft.model")) window.sync();
    }),
  );
  window.sync();
}

export async function deactivate(): Promise<void> {
  await active?.stop();
}
