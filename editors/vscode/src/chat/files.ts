// The chat's two links to the editor: a file or selection as context, and a path that opens.
import { isAbsolute, relative, resolve, sep } from "node:path";
import * as vscode from "vscode";
import type { Input } from "../protocol";
import type { Folder } from "../state/folder";
import { lastName, lineSpan } from "../text";

export type FileInput = Extract<Input, { type: "file" | "selection" }>;

/** The path as the server names it, if it lies in the folder. */
function inside(folder: Folder, file: string): string | undefined {
  const root = folder.source.uri.fsPath;
  const path = relative(root, resolve(root, file));
  return path.split(sep)[0] === ".." || isAbsolute(path) ? undefined : path.replaceAll(sep, "/");
}

export function editorInput(folder: Folder | undefined): FileInput | undefined {
  const editor = vscode.window.activeTextEditor;
  if (!folder || editor?.document.uri.scheme !== "file") return undefined;
  const path = inside(folder, editor.document.uri.fsPath);
  if (!path) return undefined;
  const { start, end, isEmpty } = editor.selection;
  if (isEmpty) return { type: "file", path };
  const endLine = end.character === 0 ? end.line : end.line + 1;
  return {
    type: "selection",
    path,
    startLine: start.line + 1,
    endLine,
    text: editor.document.getText(editor.selection),
  };
}

export function inputLabel(input: FileInput): string {
  return (
    lastName(input.path) + (input.type === "selection" ? `:${lineSpan(input.startLine, input.endLine)}` : "")
  );
}

/** Opens `path`, `path:12` or `path#L12`. A model wrote it, so it must lie in the folder. */
export async function openFile(folder: Folder, target: string): Promise<void> {
  const [, file = target, line] = /^(.+?)(?::|#L)(\d+)(?:[:-]L?\d+)?$/.exec(target) ?? [];
  const path = inside(folder, file);
  if (path === undefined) throw new Error(`${file} is outside ${folder.source.name}.`);
  const uri = folder.uri(path);
  await vscode.workspace.fs.stat(uri).then(undefined, () => {
    throw new Error(`There is no ${path} in ${folder.source.name}.`);
  });
  const row = Math.max(Number(line) - 1, 0);
  await vscode.commands.executeCommand(
    "vscode.open",
    uri,
    line ? { selection: new vscode.Range(row, 0, row, 0) } : {},
  );
}
