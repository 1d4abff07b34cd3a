// The Agents view: who is doing what and who needs the user, with the commands that act on an agent.
import * as vscode from "vscode";
import type { Status } from "../protocol";
import { send } from "../state/send";
import type { AgentRef, Window } from "../state/window";
import { count, isActive, lastName, tokens } from "../text";
import { commands, report } from "../ui";
import { icon, type Row, Tree } from "./tree";

const STATUSES: Record<Status, [label: string, icon: vscode.ThemeIcon]> = {
  idle: ["Idle", icon("circle-large-outline")],
  queued: ["Queued", icon("watch")],
  // A spinner for each of many agents would keep the window painting while the user types.
  running: ["Thinking", icon("play-circle", "charts.blue")],
  completed: ["Done", icon("pass", "testing.iconPassed")],
  interrupted: ["Interrupted", icon("stop-circle", "list.warningForeground")],
  errored: ["Failed", icon("error", "list.errorForeground")],
  shutdown: ["Closed", icon("circle-slash", "disabledForeground")],
};

function describe({ folder, agent }: AgentRef): { description: string; iconPath: vscode.ThemeIcon } {
  const member = folder.team.members.get(agent.threadId);
  const [label, statusIcon] = STATUSES[folder.team.status(agent)];
  const [status, iconPath] = folder.team.isAsking(agent.threadId)
    ? ["Needs approval", icon("bell-dot", "list.warningForeground")]
    : [member?.retry ? "Retrying" : (member?.activity ?? label), statusIcon];
  const parts = [
    status.length > 32 ? `${status.slice(0, 31)}…` : status,
    agent.unreadMail > 0 && `${agent.unreadMail} unread`,
    agent.role !== "default" && agent.role,
    tokens(agent.usage),
  ];
  return { description: parts.filter(Boolean).join(" · "), iconPath };
}

function row(window: Window, self: AgentRef, all: AgentRef[]): Row<AgentRef> {
  const { folder, agent } = self;
  const { description, iconPath } = describe(self);
  const label = !agent.parentId && window.isMultiRoot ? `root (${folder.source.name})` : lastName(agent.path);
  const thread = folder.threads.find(({ id }) => id === agent.threadId);
  const state = agent.edge === "closed" ? "closed" : folder.team.closedAt(agent) ? "orphaned" : "open";
  return {
    id: agent.threadId,
    value: self,
    label,
    description,
    iconPath,
    tooltip: [`${agent.path} (${agent.nickname})`, thread?.name, description, agent.reason]
      .filter(Boolean)
      .join("\n"),
    accessibilityInformation: { label: `${label}, ${description}` },
    contextValue: `${agent.parentId ? "child" : "root"} ${state} ${isActive(agent) ? "active" : ""}`,
    click: "agent.open",
    children: all
      .filter((other) => other.agent.parentId === agent.threadId)
      .map((child) => row(window, child, all)),
  };
}

/** A message that the server refuses comes back in the box. */
async function message(target: AgentRef, draft?: string): Promise<void> {
  const { folder, agent } = target;
  const text = await vscode.window.showInputBox({
    title: `Message ${agent.path}`,
    value: draft,
    ignoreFocusOut: true,
  });
  if (!text) return;
  try {
    await send(folder, agent, [{ type: "text", text }]);
  } catch (error) {
    report(error);
    await message(target, text);
  }
}

export function agentsView(window: Window): vscode.Disposable {
  const tree = new Tree<AgentRef>("agents");

  /** From the Command Palette there is no row, so the user picks an agent. */
  const onAgent = (act: (target: AgentRef) => unknown) => async (id?: string) => {
    const picks = (): (vscode.QuickPickItem & AgentRef)[] =>
      window.agents().map((ref) => ({ ...ref, label: ref.agent.path, ...describe(ref) }));
    const target = id
      ? tree.value(id)
      : await vscode.window.showQuickPick(picks(), { placeHolder: "Which agent?" });
    if (target) await act(target);
  };
  const request = (method: "turn/interrupt" | "agent/close" | "agent/resume" | "thread/compact") =>
    onAgent(({ folder, agent }) => folder.client.call(method, { threadId: agent.threadId }));

  return vscode.Disposable.from(
    tree.view,
    window.onAgents(() => {
      const all = window.agents();
      tree.show(all.filter(({ agent }) => !agent.parentId).map((root) => row(window, root, all)));
      const waiting = window.questions().length;
      tree.view.badge = { value: waiting, tooltip: `${count(waiting, "command")} to approve` };
    }),
    commands({
      "agent.open": onAgent(async ({ folder, agent }) => {
        window.select(folder, agent.threadId);
        await vscode.commands.executeCommand("warpweft.chat.open", { preserveFocus: true });
      }),
      "agent.message": onAgent(message),
      "agent.interrupt": request("turn/interrupt"),
      "agent.close": request("agent/close"),
      "agent.resume": request("agent/resume"),
      "agent.compact": request("thread/compact"),
      stop: () => {
        const roots = window
          .agents()
          .filter(({ folder, agent }) => !agent.parentId && !folder.foreign.has(agent.rootId));
        return Promise.all(
          roots.map(({ folder, agent }) =>
            folder.client.call("turn/interrupt", { threadId: agent.threadId, subtree: true }),
          ),
        );
      },
    }),
  );
}
