// Stored versions of files as read-only documents, and diffs between them.
import * as vscode from "vscode";
import type { Change } from "../protocol";
import type { Folder } from "../state/folder";
import type { Window } from "../state/window";
import { lastName } from "../text";

const SCHEME = "warpweft";

/** A missing version is an empty document. */
export function versionUri(folder: Folder, path: string, version: string | null): vscode.Uri {
  const query = JSON.stringify([folder.source.uri.toString(), version]);
  return vscode.Uri.from({ scheme: SCHEME, path: folder.uri(path).path, query });
}

export async function readVersion(folder: Folder, version: string | null): Promise<Uint8Array> {
  if (!version) return new Uint8Array();
  const content = await folder.client.call("change/content", { version });
  return "text" in content ? Buffer.from(content.text) : Buffer.from(content.base64, "base64");
}

/** Changes that follow on from each other are joined. Others stay apart, so that no other author's lines show. */
export async function openChanges(folder: Folder, changes: Change[], by: string): Promise<void> {
  const spans: Change[] = [];
  for (const change of changes) {
    const last = spans.findLast(({ path }) => path === change.path);
    if (last?.after === change.before) last.after = change.after;
    else spans.push({ ...change });
  }
  const sides = ({ path, before, after }: Change): vscode.Uri[] =>
    [before, after].map((version) => versionUri(folder, path, version));
  const [first, second] = spans;
  if (!first) throw new Error("No file was changed.");
  if (second) {
    await vscode.commands.executeCommand(
      "vscode.changes",
      `Changes by ${by}`,
      spans.map((span) => [folder.uri(span.path), ...sides(span)]),
    );
  } else {
    await vscode.commands.executeCommand("vscode.diff", ...sides(first), `${lastName(first.path)} (${by})`);
  }
}

export function versionDocuments(window: Window): vscode.Disposable {
  const refuse = (uri: vscode.Uri): never => {
    throw vscode.FileSystemError.NoPermissions(uri);
  };
  const provider: vscode.FileSystemProvider = {
    onDidChangeFile: new vscode.EventEmitter<vscode.FileChangeEvent[]>().event,
    watch: () => vscode.Disposable.from(),
    stat: () => ({ type: vscode.FileType.File, ctime: 0, mtime: 0, size: 0 }),
    readFile: async (uri) => {
      const [name, version] = JSON.parse(uri.query) as [string, string | null];
      const source = vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(name));
      if (!source) throw vscode.FileSystemError.FileNotFound(uri);
      const folder = window.use(source);
      await folder.settled();
      return readVersion(folder, version);
    },
    readDirectory: () => [],
    createDirectory: refuse,
    writeFile: refuse,
    delete: refuse,
    rename: refuse,
  };
  return vscode.workspace.registerFileSystemProvider(SCHEME, provider, {
    isReadonly: true,
    isCaseSensitive: true,
  });
}
