// The way from a fresh install to a working model: keys, the model picker and config.toml.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import * as vscode from "vscode";
import type { Effort } from "./protocol";
import type { Window } from "./state/window";
import { isActive } from "./text";
import { commands, confirm, notify } from "./ui";

const HOSTED = ["Anthropic", "OpenAI", "OpenRouter", "Gemini", "DeepSeek"];
const EFFORTS: Effort[] = ["none", "low", "medium", "high", "max"];

const TEMPLATE = `# After a change, run "warpweft: Restart Server".
#
# model = "local/qwen3-coder"
#
# [providers.local]
# api = "chat"                  # chat | responses | anthropic
# base_url = "http://127.0.0.1:8080/v1"
# api_key_env = "LOCAL_KEY"     # optional; "warpweft: Set Up a Model" can store it
`;

async function openConfig(): Promise<void> {
  const { WARPWEFT_HOME, XDG_CONFIG_HOME, APPDATA } = process.env;
  const base = (process.platform === "win32" ? APPDATA : XDG_CONFIG_HOME) || join(homedir(), ".config");
  const file = vscode.Uri.file(join(WARPWEFT_HOME || join(base, "warpweft"), "config.toml"));
  if (!existsSync(file.fsPath)) await vscode.workspace.fs.writeFile(file, Buffer.from(TEMPLATE));
  await vscode.window.showTextDocument(file);
}

async function restart(window: Window): Promise<void> {
  const isBusy = window.agents().some(({ agent }) => isActive(agent));
  if (
    isBusy &&
    !(await confirm("Restart the warpweft server?", "The agents at work are interrupted.", "Restart"))
  )
    return;
  await window.restart();
}

async function setup(window: Window): Promise<void> {
  const steps: (vscode.QuickPickItem & { run: () => Promise<void> })[] = [
    ...HOSTED.map((label) => ({
      label,
      description: "with an API key",
      run: () => addKey(window, `${label.toUpperCase()}_API_KEY`, label.toLowerCase()),
    })),
    { label: "Ollama", description: "on this machine", run: () => pickModel(window, "ollama") },
    { label: "Another server", description: "add it to config.toml", run: openConfig },
    {
      label: "Another key",
      description: "for a provider in config.toml",
      run: async () => {
        const variable = await vscode.window.showInputBox({
          title: "The provider's api_key_env",
          validateInput: (name) => (/^\w+$/.test(name) ? undefined : "Use letters, digits and underscores."),
        });
        if (variable) await addKey(window, variable);
      },
    },
  ];
  await (
    await vscode.window.showQuickPick(steps, {
      title: "Set Up a Model",
      placeHolder: "Where does your model run?",
    })
  )?.run();
}

async function addKey(window: Window, variable: string, provider?: string): Promise<void> {
  const key = await vscode.window.showInputBox({
    title: variable,
    prompt: "The key is kept in VS Code's secret storage.",
    password: true,
    ignoreFocusOut: true,
  });
  if (!key?.trim()) return;
  await window.keys.store(variable, key.trim());
  await restart(window);
  await pickModel(window, provider);
}

/** Listing a provider's models also proves its key. */
async function pickModel(window: Window, provider?: string): Promise<void> {
  const { client } = window.current();
  const progress = { location: { viewId: "warpweft.chat" } };
  const page = await vscode.window.withProgress(progress, () => client.call("model/list", { limit: 1000 }));
  const problem = page.problems.find((other) => other.provider === provider);
  if (problem)
    return notify("Error", `${problem.provider}: ${problem.message}`, { "Set Up a Model": "warpweft.setup" });

  const models = page.data.filter((model) => !provider || model.provider === provider);
  const picks: (vscode.QuickPickItem & { id?: string })[] = [
    ...models.map(({ id, contextWindow }) => ({
      id,
      label: id,
      description: [
        id === window.choice.model && "current",
        contextWindow && `${Math.round(contextWindow / 1000)}K context`,
      ]
        .filter(Boolean)
        .join(" · "),
    })),
    {
      label: "$(edit) Enter a model's name",
      alwaysShow: true,
      detail: provider
        ? undefined
        : page.problems.map((other) => `${other.provider}: ${other.message}`).join("; "),
    },
  ];
  const pick = await vscode.window.showQuickPick(picks, { title: "Choose Model", ignoreFocusOut: true });
  const model =
    pick &&
    (pick.id ?? (await vscode.window.showInputBox({ title: "Model", placeHolder: "provider/model" })));
  if (!model) return;
  window.choose({ model });
  if (provider || !window.selected)
    await vscode.workspace.getConfiguration("warpweft").update("model", model, true);
}

export function setupCommands(window: Window): vscode.Disposable {
  return commands({
    setup: () => setup(window),
    pickModel: () => pickModel(window),
    pickEffort: async () => {
      const pick = await vscode.window.showQuickPick(
        EFFORTS.map((label) => ({ label })),
        { title: "Choose Reasoning Effort" },
      );
      if (pick) window.choose({ effort: pick.label });
    },
    forgetKeys: async () => {
      await window.keys.forget();
      await restart(window);
    },
    openConfig,
    openSettings: () => vscode.commands.executeCommand("workbench.action.openSettings", "warpweft."),
    restart: () => restart(window),
    showLog: () => window.log.show(),
  });
}
