import assert from "node:assert/strict";
import { test } from "node:test";
import { assertSound, traceOf, visit, written } from "./support.js";

const MARKUP = "<img src=x onerror=alert(1)>";

function run(layer, hostNs) {
  const [ops, markers] = [[], []];
  for (let step = 0, now = 1_000; step < 12; step++, now += hostNs) {
    const begin = now;
    for (const [name, ns] of layer) ops.push([0, name, now, (now += ns)]);
    markers.push(["decode", begin - 1, now]);
  }
  return traceOf(ops, markers);
}

const a = run([["gemm_1", 500_000], ["paged_attention", 300_000], ["rmsnorm", 100_000]], 100_000);
const b = run([["gemm_2", 700_000], ["paged_attention", 200_000], ["rmsnorm", 100_000], [MARKUP, 20_000]], 150_000);
const compared = written("diff", a, b);

test("the waterfall leads from A to B, without JavaScript", () =>
  visit(
    compared,
    async (page) => {
      assert.equal(await page.locator("h1").textContent(), "Regressed: B takes 17.0% longer per step.");
      const changes = ["+200 µs", "+20.0 µs", "-100 µs", "0 ns", "+50.0 µs", "0 ns", "+170 µs"];
      assert.deepEqual(await page.locator(".waterfall li b").allTextContents(), changes);
      const boxes = await Promise.all((await page.locator(".waterfall rect").all()).map((bar) => bar.boundingBox()));
      const [gemm, added, attention, , idle, , whole] = boxes.map(({ x, width }) => [x, x + width]);
      const joints = [[gemm[1], added[0]], [added[1], attention[1]], [attention[0], idle[0]], [idle[1], whole[1]], [gemm[0], whole[0]]];
      for (const [one, other] of joints) assert.ok(Math.abs(one - other) < 1, `${one} ${other}`);
    },
    { javaScriptEnabled: false },
  ));

test("a renamed kernel opens to both names, names stay text, and the page fits a phone", () =>
  visit(compared, async (page) => {
    await page.locator("#kernels").getByRole("button", { name: "gemm_2" }).click();
    assert.deepEqual(await page.locator("#kernels pre:visible").allTextContents(), ["gemm_2", "gemm_1"]);
    assert.ok((await page.locator("#kernels pre").allTextContents()).includes(MARKUP));
    assert.equal(await page.locator("main img").count(), 0);
    await assertSound(page);
  }));

test("runs that cannot be compared get the reason and no numbers", () =>
  visit(written("diff", a, traceOf([])), async (page) => {
    assert.match(await page.locator(".lead").textContent(), /^B is empty/);
    assert.equal(await page.locator(".waterfall, table").count(), 0);
    await assertSound(page);
  }));
