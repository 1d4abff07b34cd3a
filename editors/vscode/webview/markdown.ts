// Turns a model's Markdown into elements. Its HTML stays text, images do not load, and links lead only to the web or to files.
import hljs from "highlight.js/lib/common";
import MarkdownIt from "markdown-it";
import { button, el, icon, labelled } from "./dom";

/** Longer code is shown plain, since highlighting it would stall the page. */
const MAX_HIGHLIGHTED = 30_000;
const WEB = /^https?:\/\//i;
const SCHEME = /^[a-z][\w+.-]*:(?!\d+(?:[:-]\d+)?$)/i;
/** Inline code with a folder and an extension, or with an extension and a line. */
const PATH = /^(?:[\w.@/-]*\/[\w.-]+\.\w+(?::\d+)?|[\w.-]+\.\w+:\d+)(?:[:-]\d+)?$/;

function highlight(code: string, language: string): string {
  return code.length <= MAX_HIGHLIGHTED && hljs.getLanguage(language)
    ? hljs.highlight(code, { language }).value
    : "";
}

const parser = new MarkdownIt({ html: false, breaks: true, highlight }).disable("image");
parser.validateLink = (target) => WEB.test(target) || !SCHEME.test(target);

export const fileLink = (target: string, ...label: (Node | string)[]): HTMLElement =>
  Object.assign(button("link", { type: "openFile", target }, ...label), { title: `Open ${target}` });

export function markdown(text: string): HTMLElement {
  const root = el("div", "markdown");
  root.innerHTML = parser.render(text);
  for (const link of root.querySelectorAll("a")) {
    const target = link.getAttribute("href") ?? "";
    if (WEB.test(target)) link.title = target;
    else link.replaceWith(fileLink(parser.normalizeLinkText(target), ...link.childNodes));
  }
  for (const code of root.querySelectorAll(":not(pre, a, button) > code")) {
    const target = code.textContent ?? "";
    if (target.length < 300 && PATH.test(target)) code.replaceWith(fileLink(target, code.cloneNode(true)));
  }
  for (const block of root.querySelectorAll("pre")) {
    const code = block.textContent ?? "";
    block.append(
      labelled(
        "Copy",
        button("tool copy", () => void navigator.clipboard.writeText(code), icon("copy")),
      ),
    );
  }
  return root;
}

export function codeBlock(code: string, language = ""): HTMLElement {
  const block = el("pre", "", code);
  const html = highlight(code, language);
  if (html) block.innerHTML = html;
  return block;
}
