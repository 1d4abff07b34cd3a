// What the extension and the chat's webview say to each other.
import type { Agent, Approval, Decision, Image, Mail } from "../protocol";
import type { Entry, Phase } from "../state/types";

export interface ChatState {
  phase: Phase;
  /** Why the server failed, or why the agent is held up. */
  problem?: string;
  /** Missing until a new thread has its first message. */
  agent?: Agent;
  /** Given when the window has several. */
  folder?: string;
  model?: string;
  effort?: string;
  /** Of every agent in the window. */
  approvals: Approval[];
  /** What the user wrote that the agent has not read yet. */
  steering: string[];
  /** The newest of its unread mail. */
  inbox: Mail[];
  /** The active editor's file or selection. */
  editor?: string;
  attached: string[];
}

export type ToChat =
  | { type: "restore"; images: Image[]; sending?: Draft }
  | { type: "state"; state: ChatState }
  | { type: "page"; entries: Entry[]; isFirst: boolean; hasOlder: boolean }
  | { type: "entries"; entries: Entry[] }
  | { type: "sent"; error?: string }
  | { type: "focus" };

/** The only commands that the webview can run. */
export const ACTIONS = {
  openFolder: "vscode.openFolder",
  trust: "workbench.trust.manage",
  setup: "warpweft.setup",
  restart: "warpweft.restart",
  settings: "warpweft.openSettings",
  config: "warpweft.openConfig",
  log: "warpweft.showLog",
  model: "warpweft.pickModel",
  effort: "warpweft.pickEffort",
  agents: "warpweft.agent.open",
} as const;

export interface Draft {
  text: string;
  images: Image[];
  withEditor: boolean;
  readOnly: boolean;
}

export type FromChat =
  | { type: "ready" | "older" | "interrupt" | "resume" }
  | { type: "send"; draft: Draft }
  | { type: "images"; images: Image[] }
  | { type: "decide"; id: Approval["id"]; decision: Decision }
  | { type: "detach"; index: number }
  | { type: "openFile"; target: string }
  | { type: "openAgent"; path: string }
  | { type: "openChanges"; itemId: string }
  | { type: "action"; action: keyof typeof ACTIONS };
