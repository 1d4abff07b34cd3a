// Measures typing beside 64 streaming agents, and opening a long thread, each as a ratio to its easy case.
import { cpus, loadavg } from "node:os";
import { setTimeout } from "node:timers/promises";
import { Editor } from "./editor.mjs";
import { Host } from "./host.mjs";
import { startModel } from "./model.mjs";

const AGENTS = 64;
const DELTAS_PER_SECOND = 50;
const ROUNDS = 5;
const LINE = "the quick brown fox jumps over the lazy dog\n";

const quantile = (values, q) => values.toSorted((a, b) => a - b)[Math.floor(values.length * q)];

function compare(title, easy, hard, q = 0.5) {
  const [a, b] = [quantile(easy, q), quantile(hard, q)];
  console.log(`${title}: ${a.toFixed(1)} ms, then ${b.toFixed(1)} ms: ${(b / a).toFixed(2)} times`);
}

/** Runs a thread of about `items` items, whose last page is the same whatever its length. */
async function fillThread({ editor, model }, name, items) {
  await editor.command("warpweft: New Thread");
  await editor.sees("What should the team do?");
  await editor.send(name);
  // The environment, the task and the answer are items too.
  for (let left = items - 3; left > 0; left -= 500) {
    const reply = await model.next("/root");
    for (let item = Math.min(left, 500); item > 1; item--)
      reply.say(`Step **${item}**:\n\n\`\`\`js\nconst n = ${item};\n\`\`\``);
    reply.call("list_agents", {}).end();
  }
  (await model.next("/root")).say(`End of ${name}.`).end();
  await editor.row("Agents", /^rootDone/).waitFor({ timeout: 300_000 });
}

/** From the click on a thread to the frame that holds its last item. */
async function timeOpening({ editor, page }, name) {
  await page.evaluate(() =>
    addEventListener("pointerup", () => (window.clickedAt = Date.now()), { capture: true, once: true }),
  );
  const shown = editor.chat.getByRole("log").evaluate(
    (log, text) =>
      new Promise((resolve) => {
        const look = () =>
          log.lastChild?.textContent.includes(text) ? resolve(Date.now()) : requestAnimationFrame(look);
        look();
      }),
    `End of ${name}.`,
  );
  await editor.row("Threads", name).click();
  return (await shown) - (await page.evaluate(() => window.clickedAt));
}

/** For each key, from the browser's input event to the end of the next frame. */
async function timeTyping({ page }) {
  await page.evaluate(() => {
    window.latencies = [];
    window.measure ??= ({ timeStamp }) =>
      requestAnimationFrame(() =>
        window.setTimeout(() => window.latencies.push(performance.now() - timeStamp)),
      );
    addEventListener("keydown", window.measure, true);
  });
  await page.keyboard.type(LINE, { delay: 90 });
  return page.evaluate(() => window.latencies);
}

async function opening(world) {
  await fillThread(world, "long", 5000);
  await fillThread(world, "short", 50);
  const times = { long: [], short: [] };
  for (let round = 0; round < 3 * ROUNDS; round++) {
    for (const name of ["long", "short"]) times[name].push(await timeOpening(world, name));
  }
  compare("Opening 50 items, then 5,000 (median)", times.short, times.long);
}

/** Idle and busy rounds alternate, so that other load on the machine falls on both. */
async function typing(world) {
  const { editor, model } = world;
  const names = Array.from({ length: AGENTS }, (_, index) => `worker_${index}`);
  const times = { idle: [], busy: [] };
  await editor.openFile("notes.txt");
  await timeTyping(world);
  for (let round = 0; round < ROUNDS; round++) {
    await editor.command("warpweft: New Thread");
    await editor.sees("What should the team do?");
    await editor.code.click();
    await setTimeout(2000);
    times.idle.push(...(await timeTyping(world)));

    await editor.send("Stream.");
    const root = await model.next("/root");
    for (const task_name of names)
      root.call("spawn_agent", { task_name, message: "Talk.", fork_turns: "none" });
    root.end();
    // The root streams too, and the chat shows it.
    const replies = await Promise.all(
      ["/root", ...names.map((name) => `/root/${name}`)].map((agent) => model.next(agent)),
    );
    let tick = 0;
    const timer = setInterval(() => {
      const delta = ++tick % 40 ? "word " : "**end**.\n\n";
      replies.forEach((reply) => reply.stream(delta));
    }, 1000 / DELTAS_PER_SECOND);
    try {
      await editor.status.getByText(`${AGENTS + 1} agents working`).waitFor();
      await editor.sees("word word");
      await editor.code.click();
      await setTimeout(2000);
      times.busy.push(...(await timeTyping(world)));
    } finally {
      clearInterval(timer);
    }
    replies.forEach((reply) => reply.say().end());
    await editor.status.getByText("warpweft").waitFor();
  }
  compare(`Typing when idle, then with ${AGENTS} streaming (median)`, times.idle, times.busy);
  compare("The same (95th percentile)", times.idle, times.busy, 0.95);
}

const host = new Host();
const model = await startModel();
try {
  host.configure(
    model,
    `model = "ollama/scripted"\nlimits = { max_running = ${AGENTS}, max_resident = ${AGENTS} }`,
  );
  host.write("notes/notes.txt", "");
  const page = await host.start("--disable-workspace-trust");
  const world = { model, page, editor: new Editor(page) };
  await world.editor.visit(`${host.url}?folder=${host.dir}/notes`);
  await opening(world);
  await typing(world);
  console.log(`${cpus().length} cores of ${cpus()[0].model}, load ${loadavg()[0].toFixed(1)}`);
} finally {
  model.stop();
  await host.stop();
}
