// A mirror of one server's agents: their states, what they are streaming, and what waits for the user.
import * as vscode from "vscode";
import type { Agent, Approval, Decision, Item, Mail, Status } from "../protocol";
import type { Client } from "../server/client";
import { summarize } from "../text";
import type { Entry } from "./types";

/** How much of a running command's output is kept. */
const LIVE_OUTPUT = 32_000;

export class Member {
  /** Items that have started and not ended. */
  readonly live = new Map<string, Entry>();
  /** Mail that came while this window watched, and is still unread. */
  readonly inbox = new Map<string, Mail>();
  activity?: string;
  retry?: string;
  steering: string[] = [];

  constructor(public agent: Agent) {}
}

export interface Question {
  approval: Approval;
  decide: (decision: Decision) => void;
}

export class Team {
  /** By thread id. */
  readonly members = new Map<string, Member>();
  readonly questions = new Set<Question>();
  private readonly entries = new vscode.EventEmitter<{ threadId: string; entry: Entry }>();
  readonly onEntry = this.entries.event;

  /** `changed` is not called for streamed text, which only the chat shows. */
  constructor(private readonly changed: () => void) {}

  follow(client: Client): void {
    const refresh = (threadId: string): void =>
      void this.refresh(client, threadId).catch((cause) => client.error("agent/read failed", cause));
    client.on("agent/spawned", (agent) => this.put(agent));
    client.on("agent/status", (agent) => this.put(agent));
    client.on("agent/mail", ({ threadId, mailId, state, mail }) => {
      const inbox = this.members.get(threadId)?.inbox;
      if (state === "queued") inbox?.set(mailId, mail);
      else inbox?.delete(mailId);
      refresh(threadId);
    });
    client.on("item/started", ({ threadId, item }) => this.putItem(threadId, item, true));
    client.on("item/delta", ({ threadId, itemId, text }) => this.extend(threadId, itemId, text));
    client.on("item/completed", ({ threadId, item }) => {
      this.putItem(threadId, item, false);
      // A step's tokens come with no event of their own.
      if (item.type === "toolCall") refresh(threadId);
    });
    client.on("turn/retrying", ({ threadId, attempt, reason }) => {
      const member = this.members.get(threadId);
      if (member) member.retry = `Retrying (attempt ${attempt}): ${reason}`;
      this.changed();
    });
    client.on("turn/completed", ({ threadId }) => this.endTurn(threadId));
    client.answer("approval/request", async (approval, withdrawn) => ({
      decision: await this.ask(approval, withdrawn),
    }));
  }

  put(agent: Agent): void {
    const member = this.members.get(agent.threadId);
    if (member) member.agent = agent;
    else this.members.set(agent.threadId, new Member(agent));
    this.changed();
  }

  /** A root and its descendants, in order of path. */
  tree(rootId: string): Agent[] {
    const agents = [...this.members.values()].map(({ agent }) => agent);
    return agents
      .filter((agent) => agent.rootId === rootId)
      .sort((a, b) => a.path.localeCompare(b.path, "en", { numeric: true }));
  }

  /** The highest closed agent on the way to the root. A resumed agent's status stays `shutdown`, so only edges tell. */
  closedAt(agent: Agent): Agent | undefined {
    const parent = this.members.get(agent.parentId ?? "")?.agent;
    return (parent && this.closedAt(parent)) ?? (agent.edge === "closed" ? agent : undefined);
  }

  /** The status to show. */
  status(agent: Agent): Status {
    return agent.status === "shutdown" && !this.closedAt(agent) ? "idle" : agent.status;
  }

  isAsking(threadId: string): boolean {
    return [...this.questions].some(({ approval }) => approval.threadId === threadId);
  }

  /** The server is gone. */
  clear(): void {
    this.members.clear();
    this.questions.clear();
  }

  private async refresh(client: Client, threadId: string): Promise<void> {
    const known = this.members.get(threadId)?.agent;
    const { agent } = await client.call("agent/read", { threadId });
    // An event that came meanwhile may be newer than the answer.
    if (known !== this.members.get(threadId)?.agent) return this.refresh(client, threadId);
    if (known) Object.assign(known, agent);
    this.changed();
  }

  private ask(approval: Approval, withdrawn: vscode.CancellationToken): Promise<Decision> {
    return new Promise((resolve) => {
      const decide = (decision: Decision): void => {
        this.questions.delete(question);
        this.changed();
        resolve(decision);
      };
      const question = { approval, decide };
      this.questions.add(question);
      withdrawn.onCancellationRequested(() => decide("deny"));
      this.changed();
    });
  }

  private putItem(threadId: string, item: Item, isLive: boolean): void {
    const member = this.members.get(threadId);
    if (!member) return;
    const entry = { item, isLive };
    if (isLive) member.live.set(item.id, entry);
    else member.live.delete(item.id);
    if (item.type === "userMessage") member.steering.shift();
    const newest = [...member.live.values()].at(-1);
    member.activity = newest && describe(newest.item);
    member.retry = undefined;
    this.entries.fire({ threadId, entry });
    this.changed();
  }

  private extend(threadId: string, itemId: string, text: string): void {
    const entry = this.members.get(threadId)?.live.get(itemId);
    if (!entry) return;
    const { item } = entry;
    if (item.type === "toolCall") item.output = ((item.output ?? "") + text).slice(-LIVE_OUTPUT);
    else item.text += text;
    this.entries.fire({ threadId, entry });
  }

  private endTurn(threadId: string): void {
    const member = this.members.get(threadId);
    if (!member) return;
    for (const { item } of member.live.values()) this.putItem(threadId, item, false);
    member.retry = undefined;
    member.steering = [];
    this.changed();
  }
}

function describe(item: Item): string {
  if (item.type !== "toolCall") return item.type === "message" ? "Writing" : "Thinking";
  const { verb, subject } = summarize(item);
  return `${verb} ${subject}`.trim();
}
