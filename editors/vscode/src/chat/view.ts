// The extension's side of the chat: keeps the webview on the selected agent, and does what it asks.
import * as vscode from "vscode";
import type { Image, Input } from "../protocol";
import type { Folder } from "../state/folder";
import { send, startThread } from "../state/send";
import type { Question } from "../state/team";
import type { Window } from "../state/window";
import { messageOf } from "../text";
import { batched, commands, notify, report } from "../ui";
import { openChanges } from "../views/versions";
import { editorInput, type FileInput, inputLabel, openFile } from "./files";
import { ACTIONS, type ChatState, type Draft, type FromChat, type ToChat } from "./messages";
import { loadPage } from "./page";
import { Transcript } from "./transcript";

/** How long streamed text is gathered. While the user types in an editor, the window's frames are theirs. */
const BATCH_MS = 60;
const TYPING_BATCH_MS = 600;

class Chat implements vscode.WebviewViewProvider {
  typedAt = 0;
  private view?: vscode.WebviewView;
  /** Whether the page is loaded and listening. VS Code discards it while the view is hidden. */
  private isReady = false;
  private wantsFocus = false;
  private transcript?: Transcript;
  private shownState = "";
  /** For each folder's next message. A path means another file in another folder. */
  private readonly attachments = new WeakMap<Folder, FileInput[]>();
  /** For the next page: the draft's images, and the message on its way, which no other may overtake. */
  private images: Image[] = [];
  private sending?: Draft;
  private announced = new WeakSet<Question>();

  constructor(private readonly window: Window) {
    window.onEntry(({ threadId, entry }) => {
      if (threadId === this.transcript?.member.agent.threadId) this.transcript.put(entry);
    });
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    loadPage(view.webview, this.window.context.extensionUri);
    view.webview.onDidReceiveMessage((message: FromChat) => this.receive(message).catch(report));
    view.onDidChangeVisibility(() => view.visible || this.reset(false));
    view.onDidDispose(() => this.reset(false));
  }

  async focus(): Promise<void> {
    this.wantsFocus = true;
    await vscode.commands.executeCommand("warpweft.chat.focus");
    this.update();
  }

  async attach(): Promise<void> {
    const folder = this.window.current();
    const input = editorInput(folder);
    if (!input) throw new Error(`Open a file of ${folder.source.name} first.`);
    this.attachments.set(folder, [...this.attached(folder), input]);
    await this.focus();
  }

  update(): void {
    this.announce();
    if (!this.isReady) return;
    const { selected, folder } = this.window;
    if (selected !== this.transcript?.member) {
      this.transcript?.close();
      this.transcript =
        selected &&
        folder &&
        new Transcript(
          selected,
          folder.client,
          (message) => this.post(message),
          () => (Date.now() - this.typedAt < 1000 ? TYPING_BATCH_MS : BATCH_MS),
        );
      if (this.transcript) this.transcript.loadPage().catch(report);
      else this.post({ type: "page", entries: [], isFirst: true, hasOlder: false });
    }
    const state = this.state();
    const json = JSON.stringify(state);
    if (json !== this.shownState) this.post({ type: "state", state });
    this.shownState = json;
    if (this.wantsFocus) this.post({ type: "focus" });
    this.wantsFocus = false;
  }

  private attached(folder: Folder | undefined): FileInput[] {
    return (folder && this.attachments.get(folder)) ?? [];
  }

  private detach(folder: Folder, inputs: FileInput[]): void {
    const kept = this.attached(folder).filter((input) => !inputs.includes(input));
    this.attachments.set(folder, kept);
    this.update();
  }

  private state(): ChatState {
    const { phase, folder, selected, choice, isMultiRoot } = this.window;
    const editor = editorInput(folder);
    const isForeign = selected && folder?.foreign.has(selected.agent.rootId);
    return {
      phase,
      problem:
        folder?.failure ??
        (isForeign
          ? "Another window or terminal has this thread. You can write to it once that one has ended."
          : selected?.retry),
      agent: selected && folder && { ...selected.agent, status: folder.team.status(selected.agent) },
      folder: isMultiRoot ? folder?.source.name : undefined,
      ...choice,
      approvals: this.window.questions().map(({ approval }) => approval),
      steering: selected?.steering ?? [],
      inbox: [...(selected?.inbox.values() ?? [])].slice(-10),
      editor: editor && inputLabel(editor),
      attached: this.attached(folder).map(inputLabel),
    };
  }

  /** One notification for a run of approvals, once the chat does not show them. */
  private announce(): void {
    const questions = this.window.questions();
    const [first] = questions;
    if (first && !this.isReady && !questions.some((question) => this.announced.has(question))) {
      notify("Information", `${first.approval.agentPath} asks to run a command.`, {
        Review: "warpweft.openChat",
      });
    }
    this.announced = new WeakSet(this.isReady ? [] : questions);
  }

  private reset(isReady: boolean): void {
    this.isReady = isReady;
    this.transcript?.close();
    this.transcript = undefined;
    this.shownState = "";
    this.update();
  }

  private post(message: ToChat): void {
    void this.view?.webview.postMessage(message);
  }

  private async receive(message: FromChat): Promise<unknown> {
    const { window } = this;
    const agent = window.selected?.agent;
    switch (message.type) {
      case "ready":
        this.post({ type: "restore", images: this.images, sending: this.sending });
        return this.reset(true);
      case "images":
        this.images = message.images;
        return;
      case "older":
        return this.transcript?.loadPage();
      case "send": {
        this.sending = message.draft;
        const error = await this.send(message.draft).then(() => undefined, messageOf);
        this.sending = undefined;
        return this.post({ type: "sent", error });
      }
      case "interrupt":
        return agent && window.current().client.call("turn/interrupt", { threadId: agent.threadId });
      case "resume": {
        const closed = agent && window.current().team.closedAt(agent);
        return closed && window.current().client.call("agent/resume", { threadId: closed.threadId });
      }
      case "decide":
        return window
          .questions()
          .find(({ approval }) => approval.id === message.id)
          ?.decide(message.decision);
      case "detach": {
        const folder = window.current();
        return this.detach(folder, this.attached(folder).slice(message.index, message.index + 1));
      }
      case "openFile":
        return openFile(window.current(), message.target);
      case "openAgent": {
        const target =
          agent &&
          window
            .current()
            .team.tree(agent.rootId)
            .find(({ path }) => path === message.path);
        return target && window.select(window.current(), target.threadId);
      }
      case "openChanges": {
        const made = window
          .current()
          .ledger.all()
          .filter(({ authors }) =>
            authors.some((author) => author.kind === "agent" && author.itemId === message.itemId),
          );
        return agent && openChanges(window.current(), made, agent.path);
      }
      case "action":
        return vscode.commands.executeCommand(ACTIONS[message.action]);
    }
  }

  private async send({ text, images, withEditor, readOnly }: Draft): Promise<void> {
    const folder = this.window.current();
    const attached = this.attached(folder);
    const editor = withEditor ? editorInput(folder) : undefined;
    const files = new Map(
      [...attached, ...(editor ? [editor] : [])].map((file) => [JSON.stringify(file), file]),
    );
    const input: Input[] = [
      { type: "text", text },
      ...files.values(),
      ...images.map((image) => ({ type: "image" as const, ...image })),
    ];
    await folder.settled();
    await send(
      folder,
      this.window.selected?.agent ?? (await startThread(folder, this.window.choice)),
      input,
      readOnly,
    );
    this.detach(folder, attached);
  }
}

export function chatView(window: Window): vscode.Disposable {
  const chat = new Chat(window);
  const updateSoon = batched(200, () => chat.update());
  return vscode.Disposable.from(
    vscode.window.registerWebviewViewProvider("warpweft.chat", chat),
    window.onAgents(() => chat.update()),
    vscode.window.onDidChangeActiveTextEditor(updateSoon),
    vscode.window.onDidChangeTextEditorSelection(({ kind }) => {
      if (kind === vscode.TextEditorSelectionChangeKind.Keyboard) chat.typedAt = Date.now();
      updateSoon();
    }),
    commands({ openChat: () => chat.focus(), addSelection: () => chat.attach() }),
  );
}
