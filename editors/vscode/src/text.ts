// How agents, authors and tool calls are put in words, in the views and in the chat alike.
import type { Agent, Author, ToolCall, Usage } from "./protocol";

export const isActive = ({ status }: Agent): boolean => status === "running" || status === "queued";

export const lastName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

export const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? "" : "s"}`;

export const lineSpan = <T extends string | number>(start: T, end: T): string =>
  start === end ? `${start}` : `${start}-${end}`;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

const compact = new Intl.NumberFormat("en", { notation: "compact" });

export const tokens = (usage: Usage): string =>
  `${compact.format(usage.inputTokens + usage.outputTokens)} tokens`;

export function authorNames(authors: Author[]): string {
  const names = authors.map((author) =>
    author.kind === "agent" ? author.agentPath : { user: "you", external: "another program" }[author.kind],
  );
  return [...new Set(names)].join(" and ");
}

/** Each tool's icon, its verb, and the argument that says what it acts on. */
const TOOLS = new Map<string, [icon: string, verb: string, subject: string]>([
  ["read_file", ["file", "Read", "path"]],
  ["list_files", ["files", "List files", "glob"]],
  ["search", ["search", "Search", "pattern"]],
  ["write_file", ["new-file", "Write", "path"]],
  ["edit_file", ["edit", "Edit", "path"]],
  ["apply_patch", ["edit", "Patch", "patch"]],
  ["shell", ["terminal", "Run", "command"]],
  ["spawn_agent", ["type-hierarchy-sub", "Start", "task_name"]],
  ["send_message", ["mail", "Message", "target"]],
  ["followup_task", ["mail", "Give a task to", "target"]],
  ["wait_agent", ["watch", "Wait for agents", ""]],
  ["interrupt_agent", ["debug-pause", "Interrupt", "target"]],
  ["close_agent", ["close", "Close", "target"]],
  ["resume_agent", ["debug-restart", "Resume", "target"]],
  ["list_agents", ["organization", "List agents", ""]],
]);

export interface CallSummary {
  icon: string;
  verb: string;
  subject: string;
  /** The arguments that are text. */
  fields: Partial<Record<string, string>>;
}

export function summarize(call: ToolCall): CallSummary {
  const [icon, verb, key] = TOOLS.get(call.name) ?? ["tools", call.name, ""];
  const fields = textFields(call.arguments);
  const value = fields[key] ?? "";
  const subject =
    key === "patch"
      ? [...value.matchAll(/^\*\*\* \w+ File: (.+)/gm)].map((file) => file[1]).join(", ")
      : value;
  return { icon, verb, subject: subject.slice(0, 200).replace(/\s+/g, " "), fields };
}

function textFields(json: string): CallSummary["fields"] {
  try {
    const fields = Object.entries(JSON.parse(json) as Record<string, unknown>);
    return Object.fromEntries(
      fields.filter((field): field is [string, string] => typeof field[1] === "string"),
    );
  } catch {
    // A model may write anything. The call's output tells it so.
    return {};
  }
}
