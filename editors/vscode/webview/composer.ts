// The box that the user writes in. A draft is cleared only once the server has stored it.
import type { ChatState, Draft } from "../src/chat/messages";
import type { Image } from "../src/protocol";
import { isActive, lastName } from "../src/text";
import { button, drawn, el, fill, host, icon, labelled, picture, saved } from "./dom";

export const input = Object.assign(el("textarea"), {
  ariaLabel: "Message",
  rows: 2,
  value: saved.text,
});
const error = Object.assign(el("p", "problem"), { role: "alert" });
const files = el("span", "chips");
const pictures = el("span", "chips");
const controls = el("div", "controls");
export const composer = el("footer", "", error, el("div", "box", files, pictures, input, controls));
// Until the first state, which comes after `restore`.
composer.hidden = true;

let images: Image[] = [];
const switches = saved.switches ?? { withEditor: true, readOnly: false };
/** What is on its way to the server. Anything added meanwhile stays for the next message. */
let sending: Pick<Draft, "text" | "images"> | undefined;

const save = (): void => host.setState({ text: input.value, switches });

/** Takes over from the page that VS Code discarded when the chat was hidden. */
export function restore(pasted: Image[], onItsWay?: Draft): void {
  sending = onItsWay;
  setImages(pasted);
}

function toggle(
  name: keyof typeof switches,
  className: string,
  title: string,
  ...children: (Node | string)[]
): HTMLElement {
  const flip = (): void => {
    switches[name] = !switches[name];
    element.ariaPressed = String(switches[name]);
    save();
  };
  const element = Object.assign(button(className, flip, ...children), {
    title,
    ariaPressed: String(switches[name]),
  });
  return element;
}

function submit(): void {
  if (sending !== undefined || !input.value.trim()) return;
  sending = { text: input.value, images };
  host.postMessage({ type: "send", draft: { text: sending.text.trim(), images, ...switches } });
}

export function sent(failure?: string): void {
  error.textContent = failure ?? "";
  if (sending && !failure) {
    const stored = sending;
    input.value = input.value.replace(stored.text, "");
    save();
    setImages(images.filter((image) => !stored.images.some(({ data }) => data === image.data)));
  }
  sending = undefined;
}

function setImages(list: Image[]): void {
  images = list;
  host.postMessage({ type: "images", images });
  const remove = (image: Image) => () => setImages(images.filter((other) => other !== image));
  fill(
    pictures,
    ...images.map((image) =>
      labelled("Remove image", button("chip", remove(image), picture(image), icon("close"))),
    ),
  );
}

input.oninput = save;
input.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submit();
};
input.onpaste = ({ clipboardData }) => {
  for (const file of [...(clipboardData?.files ?? [])].filter(({ type }) => type.startsWith("image/"))) {
    const reader = new FileReader();
    reader.onload = () =>
      setImages([...images, { mediaType: file.type, data: (reader.result as string).replace(/^.*,/, "") }]);
    reader.readAsDataURL(file);
  }
};

const drawFiles = drawn(files, ({ editor, attached }: Pick<ChatState, "editor" | "attached">) => [
  ...attached.map((name, index) =>
    labelled(`Remove ${name}`, button("chip", { type: "detach", index }, name, icon("close"))),
  ),
  editor &&
    !attached.includes(editor) &&
    toggle("withEditor", "chip", "Send the current file or selection", icon("file"), editor),
]);

const drawControls = drawn(
  controls,
  ({ model, effort, isWorking }: Pick<ChatState, "model" | "effort"> & { isWorking: boolean }) => [
    labelled(
      "Choose Model",
      button(
        "tool model",
        { type: "action", action: "model" },
        el("span", "", model?.replace(/^.*?\//, "") ?? "Model"),
        icon("chevron-down"),
      ),
    ),
    labelled(
      "Choose Reasoning Effort",
      button("tool", { type: "action", action: "effort" }, effort ?? "Effort", icon("chevron-down")),
    ),
    !isWorking && toggle("readOnly", "tool", "Plan: the agent and those it starts may not write", "Plan"),
    el("span", "spacer"),
    isWorking && labelled("Interrupt", button("tool", { type: "interrupt" }, icon("debug-pause"))),
    labelled(isWorking ? "Steer" : "Send", button("tool", submit, icon("send"))),
  ],
);

export function updateComposer({ phase, agent, model, effort, editor, attached }: ChatState): void {
  const isWorking = agent !== undefined && isActive(agent);
  composer.hidden = (phase !== "ready" && phase !== "starting") || agent?.status === "shutdown";
  input.placeholder = agent
    ? `${isWorking ? "Steer" : "Message"} ${lastName(agent.path)}`
    : "Describe a task";
  drawFiles({ editor, attached });
  drawControls({ model, effort, isWorking });
}
