// One workspace folder: its server, which is restarted if it dies, and the thread that is open in it.
import * as vscode from "vscode";
import type { Agent, Effort, Thread } from "../protocol";
import { findBinary } from "../server/binary";
import { Client, isKind } from "../server/client";
import type { Keys } from "../server/keys";
import { isActive, messageOf } from "../text";
import { notify, report } from "../ui";
import { Ledger } from "./ledger";
import { Team } from "./team";

/** A server that dies this often within a minute is left dead. */
const MAX_CRASHES = 4;

export interface Host {
  context: vscode.ExtensionContext;
  keys: Keys;
  log: vscode.OutputChannel;
  changed: (what: "agents" | "ledger") => void;
}

export interface ModelChoice {
  model?: string;
  effort?: Effort;
}

export class Folder {
  readonly team: Team;
  readonly ledger: Ledger;
  phase: "starting" | "failed" | "ready" = "starting";
  failure?: string;
  defaultModel?: string;
  /** Newest first. */
  threads: Thread[] = [];
  /** Roots that another process owned when they were opened. */
  readonly foreign = new Set<string>();
  /** What the user picked for an agent's next turn, by thread id. A thread not yet started has the id "". */
  readonly choices = new Map<string, ModelChoice>();
  private running?: Client;
  private crashes: number[] = [];
  /** Starts and stops happen one at a time. */
  private lifecycle = Promise.resolve();

  constructor(
    readonly source: vscode.WorkspaceFolder,
    private readonly host: Host,
  ) {
    this.team = new Team(() => host.changed("agents"));
    this.ledger = new Ledger(host.context.workspaceState, this.key("undos"), () => host.changed("ledger"));
  }

  get client(): Client {
    if (!this.running)
      throw new Error(this.failure ?? "The warpweft server is starting. Try again in a moment.");
    return this.running;
  }

  /** The root of the open thread. It outlives the server and the window. */
  get rootId(): string | undefined {
    return this.host.context.workspaceState.get(this.key("thread"));
  }

  /** The open thread's agents, and those of any other thread that is still at work. */
  agents(): Agent[] {
    const working = [...this.team.members.values()].filter(({ agent }) => isActive(agent));
    const roots = new Set([this.rootId, ...working.map(({ agent }) => agent.rootId)]);
    return [...roots].flatMap((root) => (root ? this.team.tree(root) : []));
  }

  uri(path: string): vscode.Uri {
    return vscode.Uri.joinPath(this.source.uri, path);
  }

  /** Resolves once the server has started or failed. */
  settled(): Promise<void> {
    return this.lifecycle;
  }

  restart(): Promise<void> {
    return (this.lifecycle = this.stop().then(() => this.start()));
  }

  stop(): Promise<void> {
    return (this.lifecycle = this.lifecycle.then(async () => {
      const client = this.running;
      this.running = undefined;
      this.team.clear();
      this.setPhase("starting");
      await client?.dispose(10_000).catch((cause) => client.error("The server did not stop", cause));
    }));
  }

  /** Shows a stored thread, or with no id makes way for a new one. */
  async open(threadId: string | undefined): Promise<void> {
    if (threadId) await this.load(threadId);
    await this.remember(threadId);
  }

  async remember(rootId: string | undefined): Promise<void> {
    await this.host.context.workspaceState.update(this.key("thread"), rootId);
    this.host.changed("agents");
    this.host.changed("ledger");
  }

  async listThreads(): Promise<void> {
    this.threads = await this.client.list("thread/list", {});
    this.host.changed("agents");
  }

  private async load(threadId: string): Promise<void> {
    const { client } = this;
    // Events keep a thread that this server owns up to date.
    if (this.team.members.has(threadId) && !this.foreign.has(threadId)) return;
    try {
      await client.call("thread/resume", { threadId });
      this.foreign.delete(threadId);
    } catch (error) {
      if (!isKind(error, "ownedElsewhere")) throw error;
      this.foreign.add(threadId);
    }
    const { agent: root } = await client.call("agent/read", { threadId });
    const agents = [root, ...(await client.list("agent/list", { threadId, edges: "all" }))];
    agents.forEach((agent) => this.team.put(agent));
    const changes = agents.map(({ threadId }) => client.list("change/list", { threadId }));
    Promise.all(changes).then((lists) => this.ledger.add(lists.flat()), report);
  }

  private async start(): Promise<void> {
    const { context, keys, log } = this.host;
    try {
      const client: Client = new Client({
        folder: this.source,
        binary: await findBinary(context),
        keys: await keys.all(),
        log,
        onExit: () => this.running === client && this.crashed(),
      });
      this.team.follow(client);
      this.ledger.follow(client);
      client.on(
        "thread/quiet",
        () => void this.listThreads().catch((cause) => client.error("thread/list failed", cause)),
      );
      await client.start();
      client.on("window/showMessage", ({ type, message }) =>
        notify(type === 1 ? "Error" : "Warning", message),
      );
      this.running = client;
      this.defaultModel = (await client.call("server/status", {})).model ?? undefined;
      await Promise.all([this.listThreads(), this.ledger.loadConflicts(client)]);
      await this.open(this.threads.find(({ id }) => id === this.rootId)?.id);
      this.setPhase("ready");
    } catch (error) {
      this.setPhase("failed", messageOf(error));
    }
  }

  private crashed(): void {
    const wasWorking = this.agents().some(isActive);
    this.running = undefined;
    this.team.clear();
    this.crashes = [...this.crashes.filter((at) => Date.now() - at < 60_000), Date.now()];
    if (this.crashes.length >= MAX_CRASHES) {
      this.setPhase("failed", `The server died ${MAX_CRASHES} times within a minute. The log may say why.`);
      return;
    }
    if (wasWorking) {
      notify("Warning", "The warpweft server died and is restarting. Send a message to carry on.", {
        "Show Log": "warpweft.showLog",
      });
    }
    void this.restart();
  }

  private setPhase(phase: Folder["phase"], failure?: string): void {
    this.phase = phase;
    this.failure = failure;
    this.host.changed("agents");
  }

  private key(name: string): string {
    return `${name} ${this.source.uri.toString()}`;
  }
}
