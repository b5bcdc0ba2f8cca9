import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";
import initSqlite from "sql.js";
import { assertSound, scratchFile, visit, written } from "./support.js";
import { drawn, says, serve, visitServed } from "./workbench-support.js";

const BATCH = "scheduler.py: get_next_batch";
const database = new (await initSqlite()).Database();
database.run(readFileSync(new URL("../cli/stacks.sql", import.meta.url), "utf8"));
const trace = scratchFile("db");
writeFileSync(trace, database.export());
const server = await serve(trace);
after(server.stop);

test("the flame graph has the idle time, and not the time in which the GPU was busy", () =>
  visit(written("report", trace), async (page) => {
    const frames = await page.locator("#stacks .flame svg svg").evaluateAll((all) => all.map((frame) => [frame.textContent, parseFloat(frame.getAttribute("width"))]));
    assert.deepEqual(frames.slice(1), [
      ["step (engine.py)", 100],
      ["get_next_batch (scheduler.py)", 75],
      ["Queue.get (queue.py)", 37.5],
      ["sem_wait (libc.so)", 37.5],
      ["<img src=x onerror=alert(1)>detokenize (text.py)", 25],
    ]);
    await says(page, "#mpi", "Rank 1 is late.");
    await assertSound(page);
  }));

test("the timeline finds a frame, and says who called it", () =>
  visitServed(server.url, "timeline", async (page) => {
    await drawn(page);
    assert.equal(await page.getByTitle("Stacks", { exact: true }).count(), 2);
    await page.getByRole("searchbox").fill("get_next_batch");
    await page.keyboard.press("Enter");
    await says(page, "#item", BATCH);
    assert.match(await page.locator("#item dl").textContent(), /60\.0 ms.*thread 20.*Samples6 3 running.*Called fromengine\.py: step/);
  }));
