// The Threads view: past threads to resume, rename, fork or delete.
import * as vscode from "vscode";
import type { Thread } from "../protocol";
import type { Folder } from "../state/folder";
import type { Window } from "../state/window";
import { commands, confirm } from "../ui";
import { icon, type Row, Tree } from "./tree";

interface ThreadRef {
  folder: Folder;
  thread: Thread;
}

const when = new Intl.DateTimeFormat(vscode.env.language, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

const title = (thread: Thread): string => thread.name ?? "Untitled";

export function threadsView(window: Window): vscode.Disposable {
  const tree = new Tree<ThreadRef>("threads");

  const row = (folder: Folder, thread: Thread): Row<ThreadRef> => ({
    id: thread.id,
    value: { folder, thread },
    label: title(thread),
    description: (window.isMultiRoot ? `${folder.source.name} · ` : "") + when.format(thread.updatedAt),
    iconPath: thread.id === folder.rootId ? icon("comment-discussion", "charts.blue") : icon("comment"),
    click: "thread.resume",
  });

  async function open(folder: Folder, threadId?: string): Promise<void> {
    await folder.open(threadId);
    window.select(folder);
    await vscode.commands.executeCommand("warpweft.openChat");
  }

  async function pickFolder(): Promise<Folder | undefined> {
    const source = window.isMultiRoot
      ? await vscode.window.showWorkspaceFolderPick()
      : window.current().source;
    const folder = source && window.use(source);
    await folder?.settled();
    return folder;
  }

  async function pickThread(): Promise<ThreadRef | undefined> {
    const folder = await pickFolder();
    if (!folder) return undefined;
    await folder.listThreads();
    const picks = folder.threads.map((thread) => ({
      folder,
      thread,
      label: title(thread),
      description: when.format(thread.updatedAt),
    }));
    return vscode.window.showQuickPick(picks, { placeHolder: "Which thread?" });
  }

  return vscode.Disposable.from(
    tree.view,
    window.onAgents(() =>
      tree.show(window.folders.flatMap((folder) => folder.threads.map((thread) => row(folder, thread)))),
    ),
    commands({
      newThread: async () => {
        const folder = await pickFolder();
        if (folder) await open(folder);
      },
      "thread.resume": async (id?: unknown) => {
        const target = typeof id === "string" ? tree.value(id) : await pickThread();
        if (target) await open(target.folder, target.thread.id);
      },
      "thread.rename": async (id: string) => {
        const { folder, thread } = tree.value(id);
        const name = await vscode.window.showInputBox({ title: "Rename Thread", value: title(thread) });
        if (!name) return;
        await folder.client.call("thread/rename", { threadId: id, name });
        await folder.listThreads();
      },
      "thread.fork": async (id: string) => {
        const { folder } = tree.value(id);
        const { thread } = await folder.client.call("thread/fork", { threadId: id });
        await folder.listThreads();
        await open(folder, thread.id);
      },
      "thread.delete": async (id: string) => {
        const { folder, thread } = tree.value(id);
        if (
          !(await confirm(
            `Delete “${title(thread)}”?`,
            "Its history and agents go for good. Changes to files stay.",
            "Delete",
          ))
        )
          return;
        await folder.client.call("thread/delete", { threadId: id });
        folder.team.tree(id).forEach(({ threadId }) => folder.team.members.delete(threadId));
        if (folder.rootId === id) await folder.open(undefined);
        await folder.listThreads();
      },
    }),
  );
}
