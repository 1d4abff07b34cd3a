// One server process: a language client that also knows warpweft's own methods.
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import type { ErrorKind, Protocol } from "../protocol";

type Requests = Protocol["requests"];
type Notifications = Protocol["notifications"];
type Questions = Protocol["serverRequests"];
type Lists = {
  [M in keyof Requests as Requests[M]["result"] extends { data: unknown[] } ? M : never]: Requests[M];
};

/** These register one global command, which a second folder could not. views/conflicts.ts does their job. */
const REPLACED: string[] = [lsp.ExecuteCommandRequest.method, lsp.CodeActionRequest.method];

export interface Launch {
  folder: vscode.WorkspaceFolder;
  binary: string;
  keys: Record<string, string>;
  log: vscode.OutputChannel;
  onExit: () => void;
}

export class Client extends lsp.LanguageClient {
  constructor({ folder, binary, keys, log, onExit }: Launch) {
    super(
      "warpweft",
      {
        command: binary,
        args: ["serve"],
        options: { cwd: folder.uri.fsPath, env: { ...process.env, ...keys } },
      },
      {
        workspaceFolder: folder,
        // The server leaves out files beyond its folder. A glob would misread brackets in the folder's name.
        documentSelector: [{ scheme: "file" }],
        outputChannel: log,
        initializationOptions: { trustWorkspace: vscode.workspace.isTrusted },
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: lsp.ErrorAction.Continue, handled: true }),
          closed: () => {
            onExit();
            return { action: lsp.CloseAction.DoNotRestart, handled: true };
          },
        },
      },
    );
    this.answer("buffer/save", async ({ uri }) => ({ saved: await save(vscode.Uri.parse(uri)) }));
  }

  call<M extends keyof Requests>(method: M, params: Requests[M]["params"]): Promise<Requests[M]["result"]> {
    return this.sendRequest(method, params);
  }

  /** Every page of a list. */
  async list<M extends keyof Lists>(
    method: M,
    params: Lists[M]["params"],
  ): Promise<Lists[M]["result"]["data"]> {
    const rows: unknown[] = [];
    let cursor: string | null | undefined;
    do {
      const page: Lists[M]["result"] = await this.sendRequest(method, { ...params, cursor, limit: 1000 });
      rows.push(...page.data);
      cursor = page.nextCursor;
    } while (cursor);
    return rows as Lists[M]["result"]["data"];
  }

  /** A method has one listener. */
  on<M extends keyof Notifications>(method: M, listener: (params: Notifications[M]["params"]) => void): void {
    this.onNotification(method, listener);
  }

  answer<M extends keyof Questions>(
    method: M,
    handler: (
      params: Questions[M]["params"],
      withdrawn: vscode.CancellationToken,
    ) => Promise<Questions[M]["result"]>,
  ): void {
    this.onRequest(method, handler);
  }

  override registerFeature(feature: lsp.StaticFeature | lsp.DynamicFeature<unknown>): void {
    if (!("registrationType" in feature && REPLACED.includes(feature.registrationType.method))) {
      super.registerFeature(feature);
    }
  }

  protected override fillInitializeParams(params: lsp.InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { bufferSave: true, editOpenBuffers: true };
    // Progress would be a second status bar item.
    params.capabilities.window = { ...params.capabilities.window, workDoneProgress: false };
  }

  /** Logs with no pop-up: the folder reports a failure once, with what to do. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

async function save(uri: vscode.Uri): Promise<boolean> {
  const document = vscode.workspace.textDocuments.find((open) => open.uri.toString() === uri.toString());
  if (!document?.isDirty) return document !== undefined;
  // `save` gives false when the user typed on during the write, though the file was written.
  let wasWritten = false;
  const listener = vscode.workspace.onDidSaveTextDocument((saved) => (wasWritten ||= saved === document));
  try {
    return (await document.save()) || wasWritten;
  } finally {
    listener.dispose();
  }
}

export function isKind(error: unknown, kind: ErrorKind): boolean {
  return (
    error instanceof lsp.ResponseError && (error.data as { kind?: ErrorKind } | undefined)?.kind === kind
  );
}
