// The chat page. It keeps no state of its own beyond the draft, and draws what the extension sends.
import type { ToChat } from "../src/chat/messages";
import { composer, input, restore, sent, updateComposer } from "./composer";
import { host } from "./dom";
import { addPage, history, putEntries } from "./history";
import { approvals, heading, updatePanels, welcome } from "./panels";

document.body.append(heading, welcome, history, approvals, composer);

window.addEventListener("message", ({ data }: MessageEvent<ToChat>) => {
  switch (data.type) {
    case "restore":
      return restore(data.images, data.sending);
    case "state":
      updatePanels(data.state);
      history.hidden = !welcome.hidden;
      return updateComposer(data.state);
    case "page":
      return addPage(data.entries, data.isFirst, data.hasOlder);
    case "entries":
      return putEntries(data.entries);
    case "sent":
      history.scrollTop = 0;
      return sent(data.error);
    case "focus":
      return input.focus();
  }
});
host.postMessage({ type: "ready" });
