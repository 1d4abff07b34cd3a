// Real VS Code for one run: code-server with the packaged extension, in a temporary folder, and Chromium on it.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const { CODE_SERVER, CHROMIUM, WARPWEFT_VSIX, PATH } = process.env;

const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.tips.enabled": false,
  "chat.disableAIFeatures": true,
  "telemetry.telemetryLevel": "off",
  "extensions.autoCheckUpdates": false,
  "security.workspace.trust.startupPrompt": "never",
  "remote.autoForwardPorts": false,
  "json.schemaDownload.enable": false,
  "files.autoSave": "off",
  "editor.minimap.enabled": false,
  "editor.quickSuggestions": { other: "off" },
  "window.autoDetectColorScheme": true,
};

/** Empty once the process has ended. */
function proc(read) {
  try {
    return read();
  } catch {
    return "";
  }
}

function descendants(pid) {
  const tasks = proc(() => readdirSync(`/proc/${pid}/task`));
  const children = [...tasks].flatMap((task) =>
    proc(() => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8")).split(" "),
  );
  return children.filter(Boolean).flatMap((child) => [Number(child), ...descendants(child)]);
}

export class Host {
  dir = mkdtempSync(join(tmpdir(), "warpweft-vscode-"));

  write(path, text, mode) {
    mkdirSync(dirname(join(this.dir, path)), { recursive: true });
    writeFileSync(join(this.dir, path), text, { mode });
  }

  read(path) {
    return readFileSync(join(this.dir, path), "utf8");
  }

  /** Every provider that warpweft could ask is the scripted one. */
  configure(model, more = "") {
    const provider = `api = "responses", base_url = "${model.url}/v1", context_window = 10_000_000`;
    this.write(
      "home/config.toml",
      `providers.ollama = { ${provider} }\nproviders.openai = { ${provider}, api_key_env = "OPENAI_API_KEY" }\n${more}`,
    );
  }

  machineSettings(settings) {
    this.write("data/Machine/settings.json", JSON.stringify(settings));
  }

  async start(...flags) {
    this.write("data/User/settings.json", JSON.stringify(SETTINGS));
    this.machineSettings({});
    const env = {
      PATH: `${CODE_SERVER}/bin:${PATH}`,
      HOME: join(this.dir, "user"),
      WARPWEFT_HOME: join(this.dir, "home"),
      EXTENSIONS_GALLERY: "{}",
    };
    const base = [
      `${CODE_SERVER}/share/code-server/out/node/entry.js`,
      `--user-data-dir=${this.dir}/data`,
      `--extensions-dir=${this.dir}/extensions`,
    ];
    execFileSync("node", [...base, "--install-extension", WARPWEFT_VSIX], { env });
    const off = ["proxy", "telemetry", "update-check", "getting-started-override"].map(
      (name) => `--disable-${name}`,
    );
    this.server = spawn("node", [...base, "--bind-addr=127.0.0.1:0", "--auth=none", ...off, ...flags], {
      env,
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.exited = once(this.server, "exit");
    process.once("exit", () => this.kill());
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
    for await (const line of createInterface(this.server.stdout)) {
      this.url = /listening on (http:\S+)/.exec(line)?.[1];
      if (this.url) break;
    }
    if (!this.url) throw new Error("code-server did not start");
    this.server.stdout.resume();

    const args = ["background-networking", "component-update", "sync", "quic"].map(
      (name) => `--disable-${name}`,
    );
    this.browser = await chromium.launch({ executablePath: CHROMIUM, args });
    const context = await this.browser.newContext({
      viewport: { width: 1500, height: 860 },
      colorScheme: "dark",
    });
    context.setDefaultTimeout(Number(process.env.WARPWEFT_TEST_TIMEOUT_MS ?? 45_000));
    return context.newPage();
  }

  /** The ids of the warpweft servers under this code-server. */
  servers() {
    return descendants(this.server.pid).filter((pid) =>
      proc(() => readFileSync(`/proc/${pid}/cmdline`, "utf8")).endsWith("warpweft\0serve\0"),
    );
  }

  kill() {
    if (!this.server || this.server.exitCode !== null || this.server.signalCode) return;
    for (const pid of [this.server.pid, ...descendants(this.server.pid)])
      proc(() => process.kill(pid, "SIGKILL"));
  }

  async stop() {
    await this.browser?.close();
    this.kill();
    await this.exited;
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}
