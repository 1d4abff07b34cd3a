// The window's folders, and which agent the chat shows. A folder's server starts when it is first used.
import * as vscode from "vscode";
import type { Agent, Conflict } from "../protocol";
import { Keys } from "../server/keys";
import { batched } from "../ui";
import { Folder, type ModelChoice } from "./folder";
import type { Member, Question } from "./team";
import type { Entry, Phase } from "./types";

export interface AgentRef {
  folder: Folder;
  agent: Agent;
}

export interface ConflictRef {
  folder: Folder;
  conflict: Conflict;
}

/** Views redraw at most this often, however many agents are at work. */
const REDRAW_MS = 150;

export class Window {
  readonly log = vscode.window.createOutputChannel("warpweft");
  readonly keys: Keys;
  /** The folder that the chat is in. */
  folder?: Folder;
  private selectedId?: string;
  private readonly started = new Map<string, Folder>();
  private readonly agentEvents = new vscode.EventEmitter<void>();
  private readonly ledgerEvents = new vscode.EventEmitter<void>();
  private readonly entryEvents = new vscode.EventEmitter<{ threadId: string; entry: Entry }>();
  readonly onAgents = this.agentEvents.event;
  readonly onLedger = this.ledgerEvents.event;
  readonly onEntry = this.entryEvents.event;
  private readonly redraw = {
    agents: batched(REDRAW_MS, () => this.agentEvents.fire()),
    ledger: batched(REDRAW_MS, () => this.ledgerEvents.fire()),
  };

  constructor(readonly context: vscode.ExtensionContext) {
    this.keys = new Keys(context.secrets);
  }

  get folders(): Folder[] {
    return [...this.started.values()];
  }

  get isMultiRoot(): boolean {
    return (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
  }

  get phase(): Phase {
    if (!vscode.workspace.isTrusted) return "untrusted";
    if (!this.folder) return "noFolder";
    return this.folder.phase === "ready" && !this.selected && !this.choice.model
      ? "noModel"
      : this.folder.phase;
  }

  get selected(): Member | undefined {
    const members = this.folder?.team.members;
    return members?.get(this.selectedId ?? "") ?? members?.get(this.folder?.rootId ?? "");
  }

  /** The model and effort of the selected agent's next turn, as far as they are known. */
  get choice(): ModelChoice {
    const agent = this.selected?.agent;
    const picked = this.folder?.choices.get(agent?.threadId ?? "");
    if (agent?.parentId) return { ...picked };
    const thread = this.folder?.threads.find(({ id }) => id === agent?.threadId);
    const model = thread ? thread.model : vscode.workspace.getConfiguration("warpweft").get<string>("model");
    return { model: model || this.folder?.defaultModel, effort: thread?.effort ?? undefined, ...picked };
  }

  choose(choice: ModelChoice): void {
    const { choices } = this.current();
    const id = this.selected?.agent.threadId ?? "";
    choices.set(id, { ...choices.get(id), ...choice });
    this.agentEvents.fire();
  }

  agents(): AgentRef[] {
    return this.folders.flatMap((folder) => folder.agents().map((agent) => ({ folder, agent })));
  }

  conflicts(): ConflictRef[] {
    return this.folders.flatMap((folder) =>
      [...folder.ledger.conflicts.values()].map((conflict) => ({ folder, conflict })),
    );
  }

  questions(): Question[] {
    return this.folders.flatMap(({ team }) => [...team.questions]);
  }

  current(): Folder {
    if (this.folder) return this.folder;
    throw new Error(vscode.workspace.isTrusted ? "Open a folder first." : "Trust this workspace first.");
  }

  select(folder: Folder, threadId?: string): void {
    this.folder = folder;
    this.selectedId = threadId;
    void this.context.workspaceState.update("folder", folder.source.uri.toString());
    this.agentEvents.fire();
  }

  use(source: vscode.WorkspaceFolder): Folder {
    if (!vscode.workspace.isTrusted) throw new Error("Trust this workspace first.");
    let folder = this.started.get(source.uri.toString());
    if (!folder) {
      const { context, keys, log } = this;
      folder = new Folder(source, { context, keys, log, changed: (what) => this.redraw[what]() });
      folder.team.onEntry((event) => this.entryEvents.fire(event));
      this.started.set(source.uri.toString(), folder);
      void folder.restart();
    }
    return folder;
  }

  /** Follows the workspace: stops the servers of folders that left, and makes sure that the chat has one. */
  sync(): void {
    const sources = vscode.workspace.workspaceFolders?.filter(({ uri }) => uri.scheme === "file") ?? [];
    const find = (name: unknown): vscode.WorkspaceFolder | undefined =>
      sources.find(({ uri }) => uri.toString() === name);
    for (const [name, folder] of this.started) {
      if (find(name)) continue;
      this.started.delete(name);
      void folder.stop();
      if (this.folder === folder) this.folder = undefined;
    }
    const source = find(this.context.workspaceState.get("folder")) ?? sources[0];
    if (!this.folder && source && vscode.workspace.isTrusted) this.select(this.use(source));
    this.redraw.agents();
    this.redraw.ledger();
  }

  async restart(): Promise<void> {
    await Promise.all(this.folders.map((folder) => folder.restart()));
  }

  async stop(): Promise<void> {
    await Promise.all(this.folders.map((folder) => folder.stop()));
  }
}
