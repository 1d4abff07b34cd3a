// A mirror of the changes that agents made in one folder, of undos, and of the open conflicts.
import type * as vscode from "vscode";
import type { Change, Conflict } from "../protocol";
import type { Client } from "../server/client";

/** The batch that an undo made, and the changes that it took back. */
type Undo = [batchId: number, changeIds: number[]];

const UNDOS_KEPT = 200;

export class Ledger {
  readonly conflicts = new Map<number, Conflict>();
  private readonly changes = new Map<number, Change>();

  constructor(
    private readonly memory: vscode.Memento,
    private readonly key: string,
    private readonly changed: () => void,
  ) {}

  follow(client: Client): void {
    client.on("change/recorded", ({ changes }) => this.add(changes));
    client.on("conflict/opened", ({ conflict }) => {
      this.conflicts.set(conflict.id, conflict);
      this.changed();
    });
    client.on("conflict/resolved", ({ conflict }) => {
      this.conflicts.delete(conflict.id);
      this.changed();
    });
  }

  async loadConflicts(client: Client): Promise<void> {
    const open = await client.list("conflict/list", {});
    this.conflicts.clear();
    for (const conflict of open) this.conflicts.set(conflict.id, conflict);
    this.changed();
  }

  add(changes: Change[]): void {
    const kept = changes.filter(
      ({ cause, authors }) =>
        cause === "undo" || cause === "resolve" || authors.some(({ kind }) => kind === "agent"),
    );
    for (const change of kept) this.changes.set(change.id, change);
    if (kept.length > 0) this.changed();
  }

  /** Oldest first. */
  all(): Change[] {
    return [...this.changes.values()].sort((a, b) => a.id - b.id);
  }

  async noteUndo(undone: Change[], [made]: Change[]): Promise<void> {
    if (!made) return;
    const undo: Undo = [made.batchId, undone.map(({ id }) => id)];
    await this.memory.update(this.key, [undo, ...this.undos()].slice(0, UNDOS_KEPT));
    this.changed();
  }

  /** The ids of changes that were undone from this window, by an undo that still stands. */
  undone(): Set<number> {
    const undone = new Set<number>();
    for (const [batchId, changeIds] of this.undos()) {
      if (!undone.has(batchId)) changeIds.forEach((id) => undone.add(id));
    }
    return undone;
  }

  /** Newest first. */
  private undos(): Undo[] {
    return this.memory.get<Undo[]>(this.key, []);
  }
}
