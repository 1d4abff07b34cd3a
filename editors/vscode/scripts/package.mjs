// Builds a .vsix with the server inside: `npm run package -- [--binary FILE] [--target PLATFORM] [--out FILE]`.
import { execFileSync } from "node:child_process";
import { copyFile, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { createVSIX } from "@vscode/vsce";
import "./build.mjs";

const { values } = parseArgs({
  options: { binary: { type: "string" }, target: { type: "string" }, out: { type: "string" } },
});
if (values.target && !values.binary)
  throw new Error("--target needs --binary: a server built for that platform");
const target = values.target ?? `${process.platform}-${process.arch}`;
const name = target.startsWith("win32") ? "warpweft.exe" : "warpweft";

if (!values.binary)
  execFileSync("cargo", ["build", "--release", "--locked"], { cwd: "../..", stdio: "inherit" });
await rm("bin", { recursive: true, force: true });
await mkdir("bin");
await copyFile(
  values.binary ?? resolve("../..", process.env.CARGO_TARGET_DIR ?? "target", "release", name),
  `bin/${name}`,
);

const licences = ["MIT", "APACHE"].map((licence) => readFile(`../../LICENSE-${licence}`, "utf8"));
await writeFile("LICENSE", (await Promise.all(licences)).join("\n\n"));
await createVSIX({ target, packagePath: values.out, dependencies: false, allowMissingRepository: true });
