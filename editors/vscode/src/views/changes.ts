// The Changes view: open conflicts, then each agent's changes by turn, with diffs and undo.
import { posix } from "node:path";
import * as vscode from "vscode";
import type { Agent, Change, ChangeUndo } from "../protocol";
import type { Folder } from "../state/folder";
import type { Window } from "../state/window";
import { authorNames, count, lastName } from "../text";
import { commands, confirm } from "../ui";
import { conflictKey, conflictLabel } from "./conflicts";
import { icon, type Row, Tree } from "./tree";
import { openChanges } from "./versions";

interface Work {
  folder: Folder;
  changes: Change[];
  by: string;
  undo?: ChangeUndo;
}

const time = new Intl.DateTimeFormat(vscode.env.language, { timeStyle: "short" });

const files = (changes: Change[]): string => count(new Set(changes.map(({ path }) => path)).size, "file");

function groupBy<K>(changes: Change[], key: (change: Change) => K | undefined): Map<K, Change[]> {
  const groups = new Map<K, Change[]>();
  for (const change of changes) {
    const name = key(change);
    if (name !== undefined && !groups.get(name)?.push(change)) groups.set(name, [change]);
  }
  return groups;
}

/** The rows of one folder. */
class Rows {
  private readonly undone: Set<number>;
  private readonly all: Change[];

  constructor(private readonly folder: Folder) {
    this.undone = folder.ledger.undone();
    this.all = folder.ledger.all();
  }

  conflicts(): Row<Work>[] {
    const { folder } = this;
    return [...folder.ledger.conflicts.values()].map((conflict) => ({
      id: conflictKey(folder, conflict),
      value: { folder, changes: [], by: "" },
      label: lastName(conflict.path),
      description: conflictLabel(conflict),
      tooltip: conflict.path,
      iconPath: icon("warning", "list.warningForeground"),
      contextValue: "conflict",
      click: "conflict.compare",
    }));
  }

  agent({ threadId, path }: Agent): Row<Work>[] {
    const turnOf = ({ authors }: Change): string | undefined =>
      authors.filter((author) => author.kind === "agent").find((author) => author.threadId === threadId)
        ?.turnId;
    const turns = [...groupBy(this.all, turnOf)];
    if (turns.length === 0) return [];
    const children = turns.map(([turnId, changes]) =>
      this.batch(turnId, "Turn", { changes, by: path, undo: { threadId, turnId } }),
    );
    const changes = turns.flatMap(([, changes]) => changes);
    const row = this.row(threadId, "group", files(changes), { changes, by: path, undo: { threadId } });
    return [
      { ...row, label: lastName(path), tooltip: path, iconPath: icon("hubot"), children: children.reverse() },
    ];
  }

  /** Undos and resolutions are changes too, and can be undone. */
  user(): Row<Work>[] {
    const batches = [
      ...groupBy(this.all, ({ cause, batchId }) =>
        cause === "undo" || cause === "resolve" ? batchId : undefined,
      ),
    ];
    const { folder } = this;
    const name = `you ${folder.source.index}`;
    const children = batches.map(([batchId, changes]) =>
      this.batch(`${name} ${batchId}`, changes[0]?.cause === "undo" ? "Undo" : "Resolution", {
        changes,
        by: "you",
        undo: { batchId },
      }),
    );
    if (children.length === 0) return [];
    return [
      {
        id: name,
        value: { folder, changes: [], by: "you" },
        label: "You",
        iconPath: icon("account"),
        children: children.reverse(),
      },
    ];
  }

  private batch(id: string, noun: string, work: Omit<Work, "folder">): Row<Work> {
    const byPath = groupBy(work.changes, ({ path }) => path);
    const children = work.changes.map((change) =>
      this.file(id, change, work.by, byPath.get(change.path) ?? []),
    );
    return {
      ...this.row(id, "group", files(work.changes), work),
      label: `${noun} at ${time.format(work.changes[0]?.at)}`,
      children,
    };
  }

  private file(parent: string, change: Change, by: string, sameFile: Change[]): Row<Work> {
    const { id, path, before, after, authors } = change;
    const notes = [
      posix.dirname(path).replace(/^\.$/, ""),
      sameFile.length > 1 && `${sameFile.indexOf(change) + 1} of ${sameFile.length}`,
      !before && "added",
      !after && "deleted",
      authors.length > 1 && "author uncertain",
    ];
    return {
      ...this.row(`${parent} ${id}`, "file", notes.filter(Boolean).join(" · "), {
        changes: [change],
        by,
        undo: { changeId: id },
      }),
      resourceUri: this.folder.uri(path),
      iconPath: vscode.ThemeIcon.File,
      tooltip: `${path}, by ${authorNames(authors)} at ${time.format(change.at)}`,
      click: "change.open",
    };
  }

  private row(
    id: string,
    kind: "group" | "file",
    description: string,
    work: Omit<Work, "folder">,
  ): Row<Work> {
    const isUndone = work.changes.every((change) => this.undone.has(change.id));
    return {
      id,
      value: { ...work, folder: this.folder },
      description: isUndone ? "undone" : description,
      contextValue: isUndone ? kind : `${kind} undoable`,
    };
  }
}

async function undo({ folder, changes, by, undo = {} }: Work): Promise<void> {
  const detail = `This takes back ${count(changes.length, "change")} in ${files(changes)}. Everyone else's work stays.`;
  if (changes.length > 1 && !(await confirm(`Undo this work by ${by}?`, detail, "Undo"))) return;
  const made = await folder.client.call("change/undo", undo);
  await folder.ledger.noteUndo(changes, made.changes);
}

export function changesView(window: Window): vscode.Disposable {
  const tree = new Tree<Work>("changes");
  return vscode.Disposable.from(
    tree.view,
    window.onLedger(() => {
      tree.show(
        window.folders.flatMap((folder) => {
          const rows = new Rows(folder);
          return [
            ...rows.conflicts(),
            ...folder.agents().flatMap((agent) => rows.agent(agent)),
            ...rows.user(),
          ];
        }),
      );
      const open = window.conflicts().length;
      tree.view.badge = { value: open, tooltip: count(open, "conflict") };
    }),
    commands({
      "change.open": (id: string) => {
        const { folder, changes, by } = tree.value(id);
        return openChanges(folder, changes, by);
      },
      "change.openFile": (id: string) =>
        vscode.commands.executeCommand("vscode.open", tree.getTreeItem(id).resourceUri),
      "change.undo": (id: string) => undo(tree.value(id)),
    }),
  );
}
