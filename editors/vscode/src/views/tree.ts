// A tree view that is given its whole content each time, and redraws only when that differs.
import * as vscode from "vscode";

export interface Row<T> extends vscode.TreeItem {
  id: string;
  /** What a command on this row acts on. */
  value: T;
  children?: Row<T>[];
  /** The command, less its prefix, that a click runs. */
  click?: string;
}

export const icon = (name: string, color?: string): vscode.ThemeIcon =>
  new vscode.ThemeIcon(name, color ? new vscode.ThemeColor(color) : undefined);

export class Tree<T> implements vscode.TreeDataProvider<string> {
  readonly view: vscode.TreeView<string>;
  private readonly changes = new vscode.EventEmitter<string[] | undefined>();
  readonly onDidChangeTreeData = this.changes.event;
  private roots: string[] = [];
  /** In the order shown. Elements are ids, so that a command gets the row as it is now. */
  private rows = new Map<string, Row<T>>();

  constructor(name: string) {
    this.view = vscode.window.createTreeView(`warpweft.${name}`, { treeDataProvider: this });
  }

  show(roots: Row<T>[]): void {
    const flatten = (row: Row<T>): Row<T>[] => [row, ...(row.children ?? []).flatMap(flatten)];
    const before = this.rows;
    this.rows = new Map(roots.flatMap(flatten).map((row) => [row.id, row]));
    this.roots = roots.map(({ id }) => id);
    const ids = [...this.rows.keys()];
    if (ids.join() !== [...before.keys()].join()) return this.changes.fire(undefined);
    const changed = ids.filter((id) => looks(before.get(id)) !== looks(this.rows.get(id)));
    if (changed.length > 0) this.changes.fire(changed);
  }

  value(id: string): T {
    const row = this.rows.get(id);
    if (!row) throw new Error("That row is no longer in the view.");
    return row.value;
  }

  getChildren(id?: string): string[] {
    return id === undefined ? this.roots : (this.rows.get(id)?.children ?? []).map((child) => child.id);
  }

  getTreeItem(id: string): vscode.TreeItem {
    const row = this.rows.get(id);
    const { Expanded, None } = vscode.TreeItemCollapsibleState;
    const command = row?.click
      ? { title: "Open", command: `warpweft.${row.click}`, arguments: [id] }
      : undefined;
    const isParent = Boolean(row?.children?.length);
    // VS Code keeps a former leaf folded, so a row that gains children takes a new id.
    return { ...row, id: isParent ? `${id}/` : id, collapsibleState: isParent ? Expanded : None, command };
  }
}

function looks(row: Row<unknown> | undefined): string {
  return JSON.stringify({ ...row, value: undefined, children: undefined });
}
