// Runs the stories in order, in one window. Each starts where the last ended, so a failure ends the run.
import { Editor } from "./editor.mjs";
import { Host } from "./host.mjs";
import { startModel } from "./model.mjs";
import { files } from "./stories/files.mjs";
import { firstRun } from "./stories/first-run.mjs";
import { recovery } from "./stories/recovery.mjs";
import { team } from "./stories/team.mjs";

const stories = Object.entries({ ...firstRun, ...team, ...files, ...recovery });
const host = new Host();
const model = await startModel();
let passed = 0;
let page;
try {
  page = await host.start();
  const world = { host, model, page, editor: new Editor(page) };
  for (const [name, story] of stories) {
    await story(world);
    console.log(`ok ${++passed} - ${name}`);
  }
} catch (error) {
  const path = process.env.WARPWEFT_VSIX.replace(/\.vsix$/, "-failure.png");
  console.error(`not ok ${passed + 1} - ${stories[passed][0]} (see ${path})\n`, error.stack);
  await page?.screenshot({ path });
  process.exitCode = 1;
} finally {
  model.stop();
  await host.stop();
  console.log(`${passed} passed, ${stories.length - passed} failed`);
}
