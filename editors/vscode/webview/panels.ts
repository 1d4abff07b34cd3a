// What surrounds the history: the agent's heading, the welcome page, approvals and notes.
import type { ACTIONS, ChatState } from "../src/chat/messages";
import type { Approval, Decision } from "../src/protocol";
import type { Phase } from "../src/state/types";
import { lastName, tokens } from "../src/text";
import { button, type Child, drawn, el, icon, labelled } from "./dom";
import { mail } from "./items";

const crumbs = Object.assign(el("nav"), { ariaLabel: "Agent" });
const facts = el("span", "facts");
export const heading = el("header", "heading", crumbs, facts);
export const welcome = el("section", "welcome");
export const notes = Object.assign(el("section", "notes"), { role: "status" });
export const approvals = Object.assign(el("section", "approvals"), { ariaLive: "polite" });

const WELCOMES: Record<Phase, [title: string, text: string, buttons: Record<string, keyof typeof ACTIONS>]> =
  {
    noFolder: ["No folder is open", "Agents work in a folder.", { "Open Folder": "openFolder" }],
    untrusted: [
      "This workspace is not trusted",
      "Agents edit files and run commands, so they start only in a trusted workspace.",
      { "Manage Workspace Trust": "trust" },
    ],
    starting: ["Starting…", "", {}],
    failed: [
      "The server is not running",
      "",
      {
        "Restart Server": "restart",
        "Open Settings": "settings",
        "Open config.toml": "config",
        "Show Log": "log",
      },
    ],
    noModel: [
      "Welcome to warpweft",
      "Agents need a model: a provider's key, or a local server.",
      { "Set Up a Model": "setup" },
    ],
    ready: [
      "What should the team do?",
      "Keep editing while agents work. Their edits merge with yours, and each agent's work can be undone by itself.",
      {},
    ],
  };

const drawWelcome = drawn(welcome, ({ phase, problem }: Pick<ChatState, "phase" | "problem">) => {
  const [title, text, buttons] = WELCOMES[phase];
  return [
    icon(phase === "failed" ? "error" : "hubot"),
    el("h2", "", title),
    el("p", "", problem ?? text),
    ...Object.entries(buttons).map(([label, action], index) =>
      button(index ? "secondary" : "primary", { type: "action", action }, label),
    ),
  ];
});

const drawCrumbs = drawn(crumbs, (path: string) => {
  const names = path.split("/");
  const ancestors = names
    .slice(1, -1)
    .flatMap((name, index) => [
      button("link", { type: "openAgent", path: names.slice(0, index + 2).join("/") }, name),
      "/",
    ]);
  return [
    ...ancestors,
    Object.assign(
      button(
        "tool",
        { type: "action", action: "agents" },
        el("strong", "", lastName(path)),
        icon("chevron-down"),
      ),
      { title: "Go to Agent" },
    ),
  ];
});

/** Characters that could hide or reorder part of a command are spelled out. */
const visible = (text: string): string =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);

function approval({ id, agentPath, command, reason }: Approval): HTMLElement {
  const answer = (className: string, decision: Decision, label: string): HTMLElement =>
    button(className, { type: "decide", id, decision }, label);
  return el(
    "article",
    "approval",
    el("header", "", icon("bell-dot"), el("span", "", el("strong", "", agentPath), " asks to run")),
    el("pre", "", visible(command)),
    el("p", "", reason),
    el(
      "div",
      "answers",
      answer("primary", "allow", "Allow"),
      labelled("Always allow this command in this thread", answer("secondary", "always", "Always")),
      answer("secondary", "deny", "Deny"),
    ),
  );
}

const drawApprovals = drawn(approvals, (waiting: Approval[]) => waiting.map(approval));

const drawNotes = drawn(
  notes,
  ({
    problem,
    steering,
    inbox,
    isClosed,
  }: Pick<ChatState, "problem" | "steering" | "inbox"> & { isClosed: boolean }): Child[] => [
    ...inbox.map((unread) => mail(unread, true)),
    ...steering.map((text) =>
      el("article", "user waiting", text, el("small", "", "Read at the agent's next step")),
    ),
    problem && el("p", "problem", problem),
    isClosed && el("p", "", "This agent is closed. ", button("link", { type: "resume" }, "Resume it")),
  ],
);

export function updatePanels({
  phase,
  problem,
  agent,
  folder,
  steering,
  inbox,
  approvals: waiting,
}: ChatState): void {
  heading.hidden = !agent && !folder;
  welcome.hidden = agent !== undefined && phase !== "failed";
  drawWelcome({ phase, problem });
  drawCrumbs(agent?.path ?? "/root");
  facts.textContent = [
    folder,
    agent?.status.replace("shutdown", "closed"),
    agent?.unreadMail && `${agent.unreadMail} unread`,
    agent && tokens(agent.usage),
  ]
    .filter(Boolean)
    .join(" · ");
  const ending = agent?.status === "errored" ? "Failed" : agent?.status === "interrupted" && "Stopped";
  const reason = ending && agent?.reason ? `${ending}: ${agent.reason}` : undefined;
  drawNotes({
    problem: welcome.hidden ? (problem ?? reason) : undefined,
    steering,
    inbox,
    isClosed: agent?.status === "shutdown",
  });
  drawApprovals(waiting);
}
