// Generates the protocol's types from the server's schema, then bundles the extension and its webview.
import { readdir, readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { compile } from "json-schema-to-typescript";

// The generator drops `properties` that stand beside `allOf`, and with them a variant's tag.
const schema = JSON.parse(await readFile("../../schema/protocol.json", "utf8"), (_, node) => {
  if (!node?.allOf || !node.properties) return node;
  const { allOf, ...rest } = node;
  return { allOf: [...allOf, rest] };
});
const bannerComment = "// Generated from schema/protocol.json by scripts/build.mjs.";
await writeFile(
  "src/protocol.ts",
  await compile(schema, "Protocol", { bannerComment, additionalProperties: false }),
);

const bundle = { bundle: true, minify: true, outdir: "dist", metafile: true };
const extension = await build({
  ...bundle,
  entryPoints: ["src/extension.ts"],
  platform: "node",
  external: ["vscode"],
});
const webview = await build({
  ...bundle,
  entryPoints: { chat: "webview/main.ts", style: "webview/style.css" },
  loader: { ".ttf": "file" },
});

const inputs = Object.keys({ ...extension.metafile?.inputs, ...webview.metafile?.inputs });
const packages = new Set(inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
let notices = "The licences of the packages in these bundles.\n";
for (const folder of packages) {
  for (const file of (await readdir(folder)).filter((name) => /^licen[cs]e/i.test(name))) {
    notices += `\n# ${folder.split("node_modules/").at(-1)}\n\n${await readFile(`${folder}/${file}`, "utf8")}`;
  }
}
await writeFile("dist/NOTICES.txt", notices);
