// Finds the server's binary, and checks that it speaks this extension's protocol.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { version } from "../../package.json";

const ADVICE =
  "Set warpweft.path to a matching binary, or clear it and install the extension for this platform.";

/** Patch releases keep the protocol. */
const series = (release: string): string => release.split(".", 2).join(".");

export async function findBinary(context: vscode.ExtensionContext): Promise<string> {
  const bundled = context.asAbsolutePath(process.platform === "win32" ? "bin/warpweft.exe" : "bin/warpweft");
  const binary =
    vscode.workspace.getConfiguration("warpweft").get<string>("path") ||
    (existsSync(bundled) ? bundled : "warpweft");
  const { stdout } = await promisify(execFile)(binary, ["--version"], { timeout: 20_000 }).catch(
    (cause: NodeJS.ErrnoException) => {
      const why = cause.code === "ENOENT" ? "there is no such file" : cause.message.trim();
      throw new Error(`Cannot run ${binary}: ${why}. ${ADVICE}`);
    },
  );
  const found = /^warpweft (\S+)/.exec(stdout)?.[1];
  if (!found) throw new Error(`${binary} is not warpweft. ${ADVICE}`);
  if (series(found) !== series(version)) {
    throw new Error(`${binary} is version ${found}, and this extension needs ${series(version)}. ${ADVICE}`);
  }
  return binary;
}
