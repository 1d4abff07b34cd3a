// Marks files, in the Explorer and on tabs, with the agents that changed them or with a conflict.
import * as vscode from "vscode";
import type { Author } from "../protocol";
import type { Folder } from "../state/folder";
import type { Window } from "../state/window";
import { authorNames, lastName } from "../text";
import { conflictLabel } from "./conflicts";

function marks(folder: Folder): [string, vscode.FileDecoration][] {
  const shown = new Set(folder.agents().map(({ threadId }) => threadId));
  const undone = folder.ledger.undone();
  const authors = new Map<string, Map<string, Author>>();
  for (const change of folder.ledger.all().filter(({ id }) => !undone.has(id))) {
    for (const author of change.authors) {
      if (author.kind !== "agent" || !shown.has(author.threadId)) continue;
      authors.set(
        change.path,
        (authors.get(change.path) ?? new Map<string, Author>()).set(author.agentPath, author),
      );
    }
  }
  const byPath = new Map<string, vscode.FileDecoration>();
  for (const [path, agents] of authors) {
    const [first = ""] = agents.keys();
    byPath.set(path, {
      badge:
        agents.size > 1
          ? `${Math.min(agents.size, 9)}×`
          : lastName(first).charAt(0).toUpperCase() + lastName(first).charAt(1),
      tooltip: `Changed by ${authorNames([...agents.values()])}`,
      color: new vscode.ThemeColor("textLink.foreground"),
    });
  }
  for (const conflict of folder.ledger.conflicts.values()) {
    const color = new vscode.ThemeColor("list.warningForeground");
    byPath.set(conflict.path, {
      badge: "!",
      tooltip: conflictLabel(conflict),
      color,
      propagate: true,
    });
  }
  return [...byPath].map(([path, mark]) => [folder.uri(path).toString(), mark]);
}

export function fileDecorations(window: Window): vscode.Disposable {
  const changed = new vscode.EventEmitter<undefined>();
  let byUri = new Map<string, vscode.FileDecoration>();
  return vscode.Disposable.from(
    window.onLedger(() => {
      byUri = new Map(window.folders.flatMap(marks));
      changed.fire(undefined);
    }),
    vscode.window.registerFileDecorationProvider({
      onDidChangeFileDecorations: changed.event,
      provideFileDecoration: (uri) => byUri.get(uri.toString()),
    }),
  );
}
