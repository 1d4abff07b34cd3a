// The scrolling list of items. It is laid out from the bottom, so it follows new text until the user scrolls up.
import type { Entry } from "../src/state/types";
import { button, el } from "./dom";
import { render } from "./items";
import { markdown } from "./markdown";
import { notes } from "./panels";

const list = Object.assign(el("div", "items"), { role: "log", ariaLabel: "Conversation" });
const older = Object.assign(button("link older", { type: "older" }, "Show earlier items"), { hidden: true });
export const history = Object.assign(el("main", "", el("div", "", older, list, notes)), { tabIndex: 0 });

const shown = new Map<string, HTMLElement>();
/** The items that the user folded or unfolded. */
const opened = new Map<string, boolean>();

function draw(entry: Entry): HTMLElement {
  const { id } = entry.item;
  const element = render(entry, opened.get(id));
  element.ariaBusy = String(entry.isLive);
  element.querySelector<HTMLElement>(":scope > summary")?.addEventListener("click", (event) => {
    if (!event.defaultPrevented) opened.set(id, !element.hasAttribute("open"));
  });
  shown.set(id, element);
  return element;
}

export function addPage(entries: Entry[], isFirst: boolean, hasOlder: boolean): void {
  if (isFirst) {
    shown.clear();
    opened.clear();
    list.replaceChildren();
    history.scrollTop = 0;
  }
  list.prepend(...entries.filter(({ item }) => !shown.has(item.id)).map(draw));
  older.hidden = !hasOlder;
}

/** Keeps the blocks that did not change, with their layout and the user's selection in them. */
function patch(old: Element | undefined, fresh: Element): void {
  const [before, after] = [[...(old?.children ?? [])], [...fresh.children]];
  let kept = 0;
  while (before[kept]?.isEqualNode(after[kept] ?? null)) kept++;
  before.slice(kept).forEach((block) => block.remove());
  old?.append(...after.slice(kept));
}

export function putEntries(entries: Entry[]): void {
  for (const entry of entries) {
    const old = shown.get(entry.item.id);
    if (old && entry.item.type === "message") {
      old.ariaBusy = String(entry.isLive);
      patch(old.children[0], markdown(entry.item.text));
      continue;
    }
    const element = draw(entry);
    const [heading, newHeading] = [old, element].map((item) => item?.querySelector("summary"));
    const hadFocus = heading === document.activeElement;
    if (old) old.replaceWith(element);
    else list.append(element);
    if (hadFocus) newHeading?.focus({ preventScroll: true });
  }
}
