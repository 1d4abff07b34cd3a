// Builds elements, and talks to the extension. A string child is always text.
import type { Draft, FromChat } from "../src/chat/messages";

/** What outlives the page. It is stored at every key, so the extension keeps the images instead. */
interface Saved {
  text: string;
  switches?: Pick<Draft, "withEditor" | "readOnly">;
}

declare function acquireVsCodeApi(): {
  postMessage(message: FromChat): void;
  /** A string is a text that was stored with no switches. */
  getState(): Saved | string | undefined;
  setState(saved: Saved): void;
};

export const host = acquireVsCodeApi();
const state = host.getState() ?? "";
export const saved: Saved = typeof state === "string" ? { text: state } : state;

export type Child = Node | string | false | null | undefined;

export function fill<E extends Element>(parent: E, ...children: Child[]): E {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
  return parent;
}

export function el<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  return fill(Object.assign(document.createElement(tag), { className }), ...children);
}

export function icon(name: string): HTMLElement {
  return Object.assign(el("span", `codicon codicon-${name}`), { ariaHidden: "true" });
}

export function button(
  className: string,
  action: FromChat | (() => void),
  ...children: Child[]
): HTMLButtonElement {
  const element = el("button", className, ...children);
  element.onclick = (event) => {
    event.preventDefault();
    if (typeof action === "function") action();
    // The second click of a pair may land on what took the first one's place, such as the next approval.
    else if (event.detail < 2) host.postMessage(action);
  };
  return element;
}

export function labelled<E extends HTMLElement>(label: string, element: E): E {
  return Object.assign(element, { title: label, ariaLabel: label });
}

/** Redraws `parent` only when `value` differs, so that a button keeps its focus and a click its target. */
export function drawn<T>(parent: HTMLElement, draw: (value: T) => Child[]): (value: T) => void {
  let shown: string | undefined;
  return (value) => {
    const json = JSON.stringify([value]);
    if (json !== shown) fill(parent, ...draw(value));
    shown = json;
  };
}

export const picture = ({ mediaType, data }: { mediaType: string; data: string }): HTMLElement =>
  Object.assign(el("img"), { src: `data:${mediaType};base64,${data}`, alt: "Attached image" });
