// What a step timeline says in words.
"use strict";
/* global formatValue, showTooltip */
/* exported stepText */

const stepText = (() => {
  const LEGEND_ENTRIES = 8;
  /** @param {number} ns */
  const exact = (ns) => `${ns.toLocaleString("en-US")} ns`;
  /** @param {StepTrack} track */
  const blocksOf = (track) => track.lanes.flatMap((lane) => lane.blocks);
  /** @param {StepBlock} block */
  const titleOf = ({ ops, name }) => (ops > 1 ? `${formatValue(ops, "count")} short ops, the longest ${name.text}` : name.text);

  /**
   * @param {string} tag
   * @param {...(string | Node)} children
   */
  function element(tag, ...children) {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  }

  /** @param {StepRow[]} rows */
  function legend(rows) {
    /** @type {Map<string, { colour: string, ns: number }>} */
    const times = new Map();
    for (const { name, total } of rows.flatMap((row) => blocksOf(row.track))) {
      times.set(name.category, { colour: name.colour, ns: total + (times.get(name.category)?.ns ?? 0) });
    }
    const ranked = [...times].sort(([, a], [, b]) => b.ns - a.ns);
    const rest = ranked.splice(ranked.length > LEGEND_ENTRIES ? LEGEND_ENTRIES - 1 : LEGEND_ENTRIES);
    const entries = ranked.map(([category, { colour }]) => Object.assign(element("li", category), { className: `tag c-${colour}` }));
    return rest.length > 0 ? [...entries, element("li", element("small", `and ${rest.length} smaller`))] : entries;
  }

  /** @param {StepRow[]} rows */
  function hint(rows) {
    const isMerged = rows.some(({ track }) => blocksOf(track).some((block) => block.ops > 1));
    const lines = ["Click an op, or use the arrow keys; F fits it. Zoom with W and S, or Ctrl and the wheel. Pan with A and D, or drag."];
    if (isMerged) lines.push("There are too many ops for this file, so short neighbours share a block. rtl serve shows each one.");
    return lines.map((line) => element("span", line));
  }

  /**
   * @param {StepBlock} block
   * @param {StepRow[]} rows
   */
  function selection(block, rows) {
    const { start, end, total, ops, name, track } = block;
    const lasts = ops > 1 ? `${exact(total)} within ${exact(end - start)}` : exact(total);
    const when = `${exact(start)} into the step (start_ns ${track.start + BigInt(start)})`;
    const lines = [element("span", element("code", titleOf(block)), ` · ${name.category} · ${lasts}, from ${when}`)];
    // A merged block hides whose time it is.
    if (name.isKnown && rows.every((row) => blocksOf(row.track).every((other) => other.ops === 1))) {
      const sums = rows.map((row) => {
        const alike = blocksOf(row.track).filter((other) => other.name === name);
        const ns = alike.reduce((sum, other) => sum + other.total, 0);
        return `${row.title}: ${formatValue(alike.length, "count")} of these, ${exact(ns)}`;
      });
      lines.push(element("span", sums.join(" · ")));
    }
    return lines;
  }

  /**
   * @param {{ x: number, y: number }} at
   * @param {StepBlock} block
   */
  function tip(at, block) {
    const { category, colour } = block.name;
    showTooltip(at, titleOf(block), [{ label: category, colour, value: exact(block.total) }]);
  }

  /** @param {StepRow} row */
  const heading = ({ title, track }) => element("p", element("b", title), " ", element("small", track.about));

  return { heading, hint, legend, selection, tip };
})();
