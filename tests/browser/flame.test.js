import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { PHONE, assertSound, scratchFile, visit, written } from "./support.js";

const HOSTILE = '<img src=x onerror="alert(1)">';
const trace = scratchFile("json");
const calls = [
  ["main", 0, 100],
  ["solve", 0, 60],
  ["MPI_Wait", 10, 30],
  [HOSTILE, 70, 20],
];
writeFileSync(trace, JSON.stringify(calls.map(([name, ts, dur]) => ({ ph: "X", cat: "host", name, pid: 1, tid: 1, ts, dur }))));
const report = written("report", trace);
const widths = (page) => page.locator(".flame svg svg").evaluateAll((frames) => frames.map((frame) => Math.round(parseFloat(frame.getAttribute("width")))));

test("a trace with no GPU work says where the host's time went", () =>
  visit(
    report,
    async (page) => {
      assert.match(await page.locator(".lead").textContent(), /took the most time itself: 30/);
      assert.deepEqual(await page.locator(".flame text").allTextContents(), ["main", "solve", "MPI_Wait", HOSTILE]);
      await assertSound(page);
    },
    PHONE,
  ));

test("the flame graph zooms to a frame and back", () =>
  visit(report, async (page) => {
    assert.deepEqual(await widths(page), [100, 60, 30, 20]);
    await page.locator(".flame rect").nth(1).click();
    assert.deepEqual(await widths(page), [100, 100, 50, 0]);
    assert.match(await page.locator(".tooltip").textContent(), /^solve: 60/);
    await page.getByRole("button", { name: "Show all", exact: true }).click();
    assert.deepEqual(await widths(page), [100, 60, 30, 20]);
  }));
