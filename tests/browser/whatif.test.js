// The controls of the page "What if", and the critical path on the timeline.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { PHONE, scratchFile } from "./support.js";
import { address, at, says, serve, settled, visitServed } from "./workbench-support.js";

const LONG = "long<img src=x onerror=alert(1)>";

/** A kernel of 1,000 µs on queue 1, with one of 400 µs beside it on queue 2. */
const traceEvents = [[LONG, 1, 1000], ["short", 2, 400]].flatMap(([name, stream, dur]) => [
  { ph: "X", cat: "cuda_runtime", name: "hipLaunchKernel", pid: 7, tid: 7, ts: 90 + stream * 5, dur: 3, args: { correlation: stream } },
  { ph: "X", cat: "kernel", name, pid: 0, tid: stream, ts: 100 + stream * 5, dur, args: { device: 0, stream, correlation: stream } },
]);
const trace = scratchFile("json");
writeFileSync(trace, JSON.stringify({ schemaVersion: 1, traceEvents }));
const server = await serve(trace);
after(server.stop);

test("a control changes the prediction, and a reload keeps it", () =>
  visitServed(server.url, "whatif", async (page) => {
    await says(page, "#prediction h1", "The run takes 1.00 ms.");
    const [long, short] = await page.getByRole("slider").all();
    await short.fill("4");
    await says(page, "#prediction h1", "With short twice as fast, the run still takes 1.00 ms.");
    await short.fill("0");
    await long.fill("6");
    await says(page, "#prediction h1", "5 times as fast, the run takes 405 µs instead of 1.00 ms");
    await says(page, "#prediction", "short is the limit");
    assert.equal(await page.locator("img").count(), 0);
    await page.reload();
    await says(page, "#prediction h1", "405 µs");
    await page.getByRole("button", { name: "As recorded" }).click();
    await says(page, "#prediction h1", "The run takes 1.00 ms.");
  }));

test("the page fits a phone", () =>
  visitServed(
    server.url,
    "whatif?free_host=true",
    async (page) => {
      await says(page, "#prediction h1", "With a host that is never late");
      assert.ok(await page.locator(".whatif").evaluate((it) => it.scrollWidth <= innerWidth));
    },
    PHONE,
  ));

test("the switch fades what is off the critical path, and only that", () =>
  visitServed(server.url, "timeline", async (page) => {
    const pixel = async (lane) =>
      page.locator("#lanes").evaluate((canvas, [x, y]) => {
        const box = canvas.getBoundingClientRect();
        // Chromium warns of reading one canvas twice.
        const copy = document.createElement("canvas").getContext("2d");
        copy.drawImage(canvas, Math.round((box.x - x) * devicePixelRatio), Math.round((box.y + 6 - y) * devicePixelRatio));
        return copy.getImageData(0, 0, 1, 1).data.join();
      }, await at(page, lane, 0.3));
    const pixels = async () => (await settled(page), [await pixel("Queue 1"), await pixel("Queue 2")]);
    const before = await pixels();
    await page.getByRole("button", { name: "Critical path" }).click();
    const lit = await pixels();
    assert.deepEqual([lit[0] === before[0], lit[1] === before[1], address(page).critical], [true, false, "true"]);
    await page.keyboard.press("p");
    assert.deepEqual(await pixels(), before);
  }));
