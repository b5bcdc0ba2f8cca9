// Colours that stand side by side stay apart for colour-blind readers, as Machado's model simulates them.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  clampRgb,
  differenceCiede2000,
  filterDeficiencyDeuter,
  filterDeficiencyProt,
  filterDeficiencyTrit,
} from "culori";

const css = readFileSync(new URL("../../web/static/theme.css", import.meta.url), "utf8");
const declared = [...css.matchAll(/--(\w+): light-dark\((?<light>#\w+), (?<dark>#\w+)\)/g)];
const colours = Object.fromEntries(declared.map((match) => [match[1], match.groups]));

const VISIONS = {
  "full colour vision": (colour) => colour,
  protanopia: filterDeficiencyProt(1),
  deuteranopia: filterDeficiencyDeuter(1),
  tritanopia: filterDeficiencyTrit(1),
};
const CATEGORIES = ["gemm", "attention", "communication", "moe", "norm", "elementwise", "copy", "neutral"];
// Each with the least CIEDE2000 distance within it. About 2 is just noticeable.
const LEGENDS = [
  [10, CATEGORIES],
  [7, [...CATEGORIES, ...Object.keys(colours).filter((name) => name.startsWith("spare"))]],
  [10, ["prefill", "decode", "mixed", "neutral"]],
  [10, ["compute", "communication", "copy", "idle"]],
  [10, ["spare1", "spare2", "spare3", "neutral"]],
];

for (const [vision, see] of Object.entries(VISIONS)) {
  test(`the colours of each legend differ with ${vision}, in both themes`, () => {
    for (const theme of ["light", "dark"]) {
      const seen = (name) => clampRgb(see(colours[name][theme]));
      for (const [least, names] of LEGENDS) {
        const pairs = names.flatMap((one, place) => names.slice(0, place).map((other) => [one, other]));
        const alike = pairs.filter(([one, other]) => differenceCiede2000()(seen(one), seen(other)) < least);
        assert.deepEqual(alike, [], `too alike in the ${theme} theme`);
      }
    }
  });
}
