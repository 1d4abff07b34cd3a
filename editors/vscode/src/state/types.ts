// The parts of the state that the webview shares, so this file may not import `vscode`.
import type { Item } from "../protocol";

export type Phase = "noFolder" | "untrusted" | "starting" | "failed" | "noModel" | "ready";

/** An item as far as it has come. A running command's output so far is its `output`. */
export interface Entry {
  item: Item;
  isLive: boolean;
}
