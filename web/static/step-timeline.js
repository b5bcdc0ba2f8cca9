// Steps, one above the other on a scale that zooms. The data is `StepTimeline` of
// `src/step_timeline.rs`. Times are whole nanoseconds from a step's start, below 2^53 and so exact.
"use strict";
/* global steerSteps, stepPainter, stepText */

/**
 * @typedef {{ label: string, gaps: number[], durations: number[], names: number[], merged: number[][] }} StepLaneSpec
 * @typedef {object} StepsSpec
 * @property {[string, number][][]} scenes
 * @property {{ about: string, start: string, end: number, length: number, lanes: StepLaneSpec[] }[]} tracks
 * @property {[string | null, number][]} names
 * @property {[string, string][]} categories
 *
 * @typedef {{ text: string, isKnown: boolean, category: string, colour: string }} StepName
 * @typedef {{ start: number, end: number, ops: number, total: number, name: StepName, track: StepTrack }} StepBlock
 * @typedef {{ label: string, blocks: StepBlock[] }} StepLane
 * @typedef {{ about: string, start: bigint, end: number, length: number, lanes: StepLane[] }} StepTrack
 * @typedef {{ title: string, track: StepTrack, canvas: HTMLCanvasElement }} StepRow
 */

class StepTimeline {
  /** @type {StepView} */
  view = { from: 0, span: 1, gutter: 0, selected: null };
  /** @type {StepRow[]} */
  rows = [];
  length = 1;
  ruler = document.createElement("canvas");

  /** @param {HTMLElement} box */
  constructor(box) {
    /** @param {string} selector */
    const part = (selector) => /** @type {HTMLElement} */ (box.querySelector(selector));
    this.stage = part(".step-stage");
    this.legend = part(".legend");
    this.readout = part(".step-readout");
    const spec = /** @type {StepsSpec} */ (JSON.parse(box.dataset.steps ?? ""));
    const tracks = StepTimeline.unpack(spec);
    const choice = /** @type {HTMLSelectElement} */ (part("select"));
    const showChoice = () => {
      const scene = spec.scenes[choice.selectedIndex];
      this.show(scene.map(([title, place]) => ({ title, track: tracks[place], canvas: document.createElement("canvas") })));
    };
    showChoice();
    choice.addEventListener("change", showChoice);
    steerSteps(box, this.stage, this);
    new ResizeObserver(() => this.paint()).observe(this.stage);
    document.addEventListener("themechange", () => this.paint());
  }

  /** @param {StepsSpec} spec */
  static unpack({ tracks, names, categories }) {
    const named = names.map(([text, place]) => {
      const [category, colour] = categories[place];
      return { text: text ?? "(name left out)", isKnown: text !== null, category, colour };
    });
    return tracks.map((packed) => {
      /** @type {StepTrack} */
      const track = { ...packed, start: BigInt(packed.start), lanes: [] };
      for (const { label, gaps, durations, names, merged } of packed.lanes) {
        let end = 0;
        const blocks = durations.map((total, place) => {
          const start = end + gaps[place];
          end = start + total;
          return { start, end, ops: 1, total, name: named[names[place]], track };
        });
        for (const [place, ops, total] of merged) Object.assign(blocks[place], { ops, total });
        track.lanes.push({ label, blocks });
      }
      return track;
    });
  }

  /** @param {StepRow[]} rows */
  show(rows) {
    this.rows = rows;
    this.length = Math.max(...rows.map(({ track }) => track.length), 1);
    const gutter = rows.some(({ track }) => track.lanes.length > 1) ? 72 : 0;
    Object.assign(this.view, { from: 0, span: this.length, gutter });
    this.stage.replaceChildren(...rows.flatMap((row) => [stepText.heading(row), row.canvas]), this.ruler);
    this.legend.replaceChildren(...stepText.legend(rows));
    this.select(null);
  }

  paint() {
    for (const { canvas, track } of this.rows) stepPainter.track(canvas, track, this.view);
    stepPainter.ruler(this.ruler, this.view);
  }

  /**
   * @param {number} from
   * @param {number} span
   */
  look(from, span) {
    this.view.span = Math.min(Math.max(Math.round(span), 10), this.length);
    this.view.from = Math.min(Math.max(Math.round(from), 0), this.length - this.view.span);
    this.paint();
  }

  /**
   * @param {number} factor
   * @param {number} [around] Stays where it is. By default the selected op if in sight, or the middle.
   */
  zoom(factor, around) {
    const { from, span, selected } = this.view;
    const chosen = selected ? (selected.start + selected.end) / 2 : -1;
    const anchor = around ?? (chosen >= from && chosen <= from + span ? chosen : from + span / 2);
    const next = Math.max(factor > 1 ? Math.ceil(span * factor) : Math.floor(span * factor), 10);
    this.look(anchor - ((anchor - from) * next) / span, next);
  }

  /** @param {StepBlock | null} block */
  fit(block) {
    if (!block) return this.look(0, this.length);
    const margin = Math.max((block.end - block.start) / 2, 5);
    this.look(block.start - margin, block.end - block.start + 2 * margin);
  }

  /** @param {StepBlock | null} block */
  select(block) {
    const { from, span } = Object.assign(this.view, { selected: block });
    this.readout.replaceChildren(...(block ? stepText.selection(block, this.rows) : stepText.hint(this.rows)));
    const isOutOfSight = block && (block.end <= from || block.start >= from + span);
    this.look(isOutOfSight ? block.start - span / 4 : from, span);
  }

  /** All lanes from the top, and the place among them of the one with the selected op. */
  lanes() {
    const lanes = this.rows.flatMap(({ track }) => track.lanes);
    const { selected } = this.view;
    return { lanes, current: lanes.findIndex(({ blocks }) => selected !== null && blocks.includes(selected)) };
  }

  /** @param {number} by Ops to the right. With none selected, the first in sight comes first. */
  stepAlong(by) {
    const { lanes, current } = this.lanes();
    const { blocks } = lanes[Math.max(current, 0)];
    const { selected, from } = this.view;
    const first = Number.isFinite(by) ? blocks.findIndex(({ end }) => end > from) : by;
    const place = selected ? blocks.indexOf(selected) + by : first;
    this.select(blocks[Math.min(Math.max(place, 0), blocks.length - 1)]);
  }

  /** @param {number} by Lanes down. */
  stepAcross(by) {
    const { lanes, current } = this.lanes();
    const { selected, from } = this.view;
    const lane = lanes[selected ? current + by : 0];
    if (lane) this.select(StepTimeline.nearest(lane, selected ? (selected.start + selected.end) / 2 : from).block);
  }

  /**
   * Of blocks that overlap, the one painted last.
   * @param {StepLane} lane
   * @param {number} time
   */
  static nearest({ blocks }, time) {
    const measured = blocks.map((block) => ({ block, distance: Math.max(block.start - time, time - block.end, 0) }));
    return measured.reduce((best, other) => (other.distance <= best.distance ? other : best));
  }

  nsPerPixel() {
    return this.view.span / Math.max(this.stage.clientWidth - this.view.gutter, 1);
  }

  /** @param {number} clientX */
  timeAt(clientX) {
    return this.view.from + (clientX - this.stage.getBoundingClientRect().x - this.view.gutter) * this.nsPerPixel();
  }

  /** @param {MouseEvent} event */
  blockAt({ target, clientX, offsetX, offsetY }) {
    const lane = this.rows.find(({ canvas }) => canvas === target)?.track.lanes[Math.floor(offsetY / stepPainter.laneHeight)];
    if (!lane || offsetX < this.view.gutter) return null;
    const { block, distance } = StepTimeline.nearest(lane, this.timeAt(clientX));
    return distance <= 3 * this.nsPerPixel() ? block : null;
  }
}

for (const box of document.querySelectorAll("[data-steps]")) new StepTimeline(/** @type {HTMLElement} */ (box));
