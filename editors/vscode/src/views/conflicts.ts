// The ways to settle a conflict, offered on the server's diagnostics as quick fixes and code lenses.
import * as vscode from "vscode";
import type { Choice, Conflict } from "../protocol";
import type { Folder } from "../state/folder";
import type { ConflictRef, Window } from "../state/window";
import { authorNames, lastName } from "../text";
import { commands, setContext } from "../ui";
import { readVersion, versionUri } from "./versions";

interface Open extends ConflictRef {
  key: string;
}

/** Names a conflict in commands and in the Changes view. */
export const conflictKey = (folder: Folder, conflict: Conflict): string =>
  `conflict-${folder.source.index}-${conflict.id}`;

function sides({ authors }: Conflict): [proposed: string, current: string] {
  return [authorNames(authors.slice(0, 1)), authorNames(authors.slice(1))];
}

export const conflictLabel = (conflict: Conflict): string => `Conflict: ${sides(conflict).join(" and ")}`;

function fixes({ key, conflict }: Open): vscode.Command[] {
  const [proposed, current] = sides(conflict);
  return [
    { title: `Keep current (${current})`, command: "warpweft.conflict.keep", arguments: [key] },
    { title: `Take proposed (${proposed})`, command: "warpweft.conflict.take", arguments: [key] },
    { title: "Compare and edit", command: "warpweft.conflict.compare", arguments: [key] },
  ];
}

export function conflictActions(window: Window): vscode.Disposable {
  const all = (): Open[] =>
    window.conflicts().map((ref) => ({ ...ref, key: conflictKey(ref.folder, ref.conflict) }));

  function find(key: string): Open {
    const open = all().find((other) => other.key === key);
    if (!open) throw new Error("That conflict is already settled.");
    return open;
  }

  const fixesFor = (uri: vscode.Uri, { source, code }: vscode.Diagnostic): vscode.Command[] =>
    source === "warpweft"
      ? all()
          .filter(
            ({ folder, conflict }) =>
              code === `conflict ${conflict.id}` && folder.uri(conflict.path).path === uri.path,
          )
          .flatMap(fixes)
      : [];

  const resolve = ({ folder, conflict }: Open, choice: Choice, text?: string): Promise<unknown> =>
    folder.client.call("conflict/resolve", { conflictId: conflict.id, choice, text });

  // A draft is a copy of the conflict's current version. The file itself changes only when the draft is accepted.
  const drafts = vscode.Uri.joinPath(window.context.storageUri ?? window.context.globalStorageUri, "drafts");
  const draftUri = ({ key, conflict }: Open): vscode.Uri =>
    vscode.Uri.joinPath(drafts, key, conflict.current ?? "none", lastName(conflict.path));
  const isDraft = (editor?: vscode.TextEditor): editor is vscode.TextEditor =>
    editor?.document.uri.path.startsWith(`${drafts.path}/`) ?? false;

  async function compare(open: Open): Promise<void> {
    const { folder, conflict } = open;
    const draft = draftUri(open);
    const exists = await vscode.workspace.fs.stat(draft).then(
      () => true,
      () => false,
    );
    if (!exists) await vscode.workspace.fs.writeFile(draft, await readVersion(folder, conflict.current));
    const title = `${lastName(conflict.path)}: proposed by ${sides(conflict)[0]} ↔ result`;
    await vscode.commands.executeCommand(
      "vscode.diff",
      versionUri(folder, conflict.path, conflict.proposed),
      draft,
      title,
      { preview: false },
    );
  }

  async function finish(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (!isDraft(editor)) throw new Error("Put the cursor in the result, on the right.");
    const { document } = editor;
    const open = all().find((other) => draftUri(other).path === document.uri.path);
    if (!open)
      throw new Error("This conflict was settled or has changed. Compare it again from the Changes view.");
    const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
    await document.save();
    await resolve(open, "custom", document.getText());
    if (tab) await vscode.window.tabGroups.close(tab);
    await vscode.window.showTextDocument(open.folder.uri(open.conflict.path));
    await vscode.workspace.fs.delete(vscode.Uri.joinPath(drafts, open.key), { recursive: true });
  }

  const watchEditor = (): void => setContext("inDraft", vscode.window.visibleTextEditors.some(isDraft));
  watchEditor();

  // A lens needs both the conflict and its diagnostic, which arrive apart. The diagnostic also moves by itself.
  const lensChanges = new vscode.EventEmitter<void>();
  const hasConflict = (uri: vscode.Uri): boolean =>
    all().some(({ folder, conflict }) => folder.uri(conflict.path).path === uri.path);

  return vscode.Disposable.from(
    window.onLedger(() => lensChanges.fire()),
    vscode.languages.onDidChangeDiagnostics(({ uris }) => uris.some(hasConflict) && lensChanges.fire()),
    vscode.window.onDidChangeVisibleTextEditors(watchEditor),
    vscode.languages.registerCodeActionsProvider(
      { scheme: "file" },
      {
        provideCodeActions: ({ uri }, _range, { diagnostics }) =>
          diagnostics.flatMap((diagnostic) =>
            fixesFor(uri, diagnostic).map((command) =>
              Object.assign(new vscode.CodeAction(command.title, vscode.CodeActionKind.QuickFix), {
                command,
                diagnostics: [diagnostic],
              }),
            ),
          ),
      },
      { providedCodeActionKinds: [vscode.CodeActionKind.QuickFix] },
    ),
    vscode.languages.registerCodeLensProvider(
      { scheme: "file" },
      {
        onDidChangeCodeLenses: lensChanges.event,
        provideCodeLenses: ({ uri }) =>
          vscode.languages
            .getDiagnostics(uri)
            .flatMap((diagnostic) =>
              fixesFor(uri, diagnostic).map((fix) => new vscode.CodeLens(diagnostic.range, fix)),
            ),
      },
    ),
    commands({
      "conflict.keep": (key: string) => resolve(find(key), "current"),
      "conflict.take": (key: string) => resolve(find(key), "proposed"),
      "conflict.compare": (key: string) => compare(find(key)),
      "conflict.finish": finish,
    }),
  );
}
