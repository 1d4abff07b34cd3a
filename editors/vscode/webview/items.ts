// How each kind of history item looks.
import type { ContextKind, Mail, ToolCall } from "../src/protocol";
import type { Entry } from "../src/state/types";
import { type CallSummary, lineSpan, summarize } from "../src/text";
import { button, type Child, el, icon, labelled, picture } from "./dom";
import { codeBlock, fileLink, markdown } from "./markdown";

const CONTEXTS: Record<ContextKind, string> = {
  environment: "Environment",
  identity: "Place in the team",
  notice: "Notice",
  instructions: "Project instructions",
  summary: "Summary of the history above",
};

const EDITS = ["write_file", "edit_file", "apply_patch"];

/** `isOpen` is the user's own choice, if they folded or unfolded the item. */
export function render({ item, isLive }: Entry, isOpen?: boolean): HTMLElement {
  switch (item.type) {
    case "userMessage":
      return el("article", "user", ...userText(item.text), ...(item.images ?? []).map(picture));
    case "message":
      return el("article", "message", markdown(item.text));
    case "mail":
      return mail(item);
    case "reasoning":
      return fold(
        "reasoning",
        [icon("lightbulb"), isLive ? "Thinking…" : "Reasoning"],
        () => [markdown(item.text)],
        isOpen,
      );
    case "context":
      return fold("context", [icon("info"), CONTEXTS[item.kind]], () => [codeBlock(item.text)], isOpen);
    case "toolCall":
      return toolCall(item, isLive, isOpen);
  }
}

/** The body is built when it is first shown. */
function fold(className: string, heading: Child[], body: () => Child[], isOpen = false): HTMLElement {
  const details = el("details", className, el("summary", "", ...heading, icon("chevron-right")));
  const build = (): void => {
    if (details.open && details.children.length === 1) details.append(el("div", "body", ...body()));
  };
  details.open = isOpen;
  details.ontoggle = build;
  build();
  return details;
}

/** How the server words a selection or a file for the model. */
const ATTACHMENT =
  /\n\n\[The user (?:selected lines (\d+) to (\d+) of (.+)\]\n([^]*?)\n\[End of selection|points at the file (.+)|attached an image)\]/g;

function userText(text: string): Child[] {
  const attachments = [...text.matchAll(ATTACHMENT)].map(
    ([, start = "", end = "", path, lines = "", file]) =>
      path
        ? fold(
            "",
            [icon("selection"), fileLink(`${path}:${start}`, `${path}:${lineSpan(start, end)}`)],
            () => [codeBlock(lines, path.split(".").at(-1))],
          )
        : file && el("small", "", fileLink(file, file)),
  );
  return [text.replace(ATTACHMENT, ""), ...attachments];
}

export function mail({ kind, author, fromUser, text }: Mail, isUnread = false): HTMLElement {
  const noun = { spawn: "Task", followup: "Task", message: "Message", result: "Result" }[kind];
  const sender = author
    ? button("link", { type: "openAgent", path: author }, author)
    : fromUser
      ? "you"
      : "warpweft";
  return el(
    "article",
    `mail ${kind}`,
    el(
      "header",
      "",
      icon(kind === "result" ? "reply" : "mail"),
      `${noun} from `,
      sender,
      isUnread && el("span", "state", "unread"),
    ),
    markdown(text),
  );
}

function toolCall(call: ToolCall & { id: string }, isLive: boolean, isOpen?: boolean): HTMLElement {
  const summary = summarize(call);
  const { path } = summary.fields;
  const hasFailed = !isLive && call.output?.startsWith("Error:");
  const hasEdited = !isLive && call.output && !hasFailed && EDITS.includes(call.name);
  const heading = [
    icon(hasFailed ? "error" : summary.icon),
    summary.verb,
    el("span", "subject", path && path === summary.subject ? fileLink(path, path) : summary.subject),
    (isLive || hasFailed) && el("span", "state", isLive ? "running" : "failed"),
    hasEdited &&
      labelled("Open Diff", button("tool", { type: "openChanges", itemId: call.id }, icon("diff"))),
  ];
  const output = call.output ?? (isLive ? "" : "No result was recorded.");
  const body = (): Child[] => [callInput(call, summary), output && el("div", "output", codeBlock(output))];
  return fold(hasFailed ? "call failed" : "call", heading, body, isOpen ?? (isLive && output !== ""));
}

function callInput(call: ToolCall, { fields }: CallSummary): HTMLElement {
  const signed = (sign: string, text = ""): string => text.replace(/\n$/, "").replace(/^/gm, sign);
  if (fields.command) return codeBlock(fields.command, "bash");
  if (fields.patch) return codeBlock(fields.patch, "diff");
  if (fields.old_text)
    return codeBlock(`${signed("-", fields.old_text)}\n${signed("+", fields.new_text)}`, "diff");
  if (fields.content) return codeBlock(fields.content, fields.path?.split(".").at(-1));
  return fields.message ? markdown(fields.message) : codeBlock(call.arguments, "json");
}
