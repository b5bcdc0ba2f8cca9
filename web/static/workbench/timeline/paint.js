// Draws the tracks.
import { find } from "../dom.js";
import { duration } from "../format.js";
import { colour, hatch, inkOn } from "../shared.js";
import { drawCoverage, keepDrawn, snap } from "./canvas.js";
import { frames, idleBefore } from "./frames.js";
import { drawOverlay } from "./overlay.js";
import { patternOf } from "./pattern.js";
import { visibleRows } from "./rows.js";
import { ticks } from "./ruler.js";
import { state } from "./state.js";
import { pixelsPerNs, xOf } from "./view.js";

/** @import { Block, Frame } from "./frames.js" */
/** @import { Row } from "./rows.js" */
/** @import { Stretch } from "./types.js" */

/** Of one width for all characters, so that a label is cut to fit without measuring it. */
const LABEL_FONT = `11px ${getComputedStyle(document.body).getPropertyValue("--mono")}`;
const [FAINT, PALE, VEIL] = [0.22, 0.42, 0.72];

/** @returns {(block: Block) => boolean} Whether a block stands out from what the search passes over. */
function litBlocks() {
  if (!state.search.trim()) return () => true;
  const { min = 0n, max } = patternOf(state.search);
  const isBounded = min > 0n || max !== undefined;
  /** @param {number} ns */
  const isWithin = (ns) => ns >= min && ns <= (max ?? Infinity);
  return ({ name, count, length, whole }) => Boolean(name.matches) && (count > 1 ? !isBounded : isWithin(Number(whole ?? length)));
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Frame} frame
 * @param {number} top
 * @param {boolean} isPale As the host's spans are, whose colours are not those of the legend.
 */
function drawBlocks(pen, frame, top, isPale) {
  const height = 18;
  const [base, scale, isLit] = [xOf(frame.from), pixelsPerNs(), litBlocks()];
  pen.save();
  pen.font = LABEL_FONT;
  const character = pen.measureText("0").width;
  for (const block of frame.blocks) {
    const left = snap(base + block.offset * scale);
    const width = Math.max(snap(base + (block.offset + block.length) * scale) - left, 1);
    if (left + width < 0 || left > state.width) continue;
    const [name, lit] = [block.name.colours[state.colour === "kernel" ? 1 : 0], isLit(block)];
    pen.fillStyle = colour(name);
    pen.globalAlpha = FAINT;
    if (!lit || block.filled < 1) pen.fillRect(left, top, width, height);
    pen.globalAlpha = isPale ? PALE : 1;
    if (lit) pen.fillRect(left, top + height, width, -height * Math.max(block.filled, 0.25));
    pen.globalAlpha = 1;
    if (block.count > 1 || width < 5) continue;
    pen.fillStyle = "rgb(0 0 0 / 28%)";
    pen.fillRect(left, top, 1, height);
    const start = Math.max(left, 0) + 4;
    const room = Math.floor((Math.min(left + width, state.width) - start - 2) / character);
    if (room < 4) continue;
    const { text } = block.name;
    const length = duration(block.whole ?? block.length);
    const whole = `${text}  ${!block.whole ? length : Number(block.whole) > block.length ? `part of ${length}` : `${length} recorded`}`;
    pen.fillStyle = !lit ? colour("muted") : isPale ? colour("text") : inkOn(name);
    const label = whole.length <= room ? whole : text.length <= room ? text : `${text.slice(0, room - 1)}…`;
    pen.fillText(label, start, top + height / 2 + 0.5, room * character);
  }
  pen.restore();
}

/**
 * A triangle that stands out on any colour.
 * @param {CanvasRenderingContext2D} pen
 * @param {number} x
 * @param {number} base
 * @param {number} tip
 */
function drawMark(pen, x, base, tip) {
  pen.beginPath();
  [[x - 4, base], [x + 4, base], [x, tip]].forEach(([across, down]) => pen.lineTo(across, down));
  pen.closePath();
  Object.assign(pen, { fillStyle: colour("text"), strokeStyle: colour("card"), lineWidth: 2 });
  pen.stroke();
  pen.fill();
}

/**
 * Writes the length of each gap, and of what was not recorded, where there is room.
 * @param {CanvasRenderingContext2D} pen
 * @param {Frame} frame
 * @param {number} top
 * @param {number} height
 */
function labelGaps(pen, frame, top, height) {
  /**
   * @param {Stretch} gap
   * @param {string} word
   */
  const label = ({ from, to }, word) => {
    const [left, right] = [Math.max(xOf(from), 0), Math.min(xOf(to), state.width)];
    const text = `${word} ${duration(Number(to - from))}`;
    const [width, middle] = [pen.measureText(text).width + 8, (left + right) / 2];
    if (right - left <= Math.max(width + 8, 80)) return;
    for (const layer of ["card", "wash"]) Object.assign(pen, { fillStyle: colour(layer) }).fillRect(middle - width / 2, top + 6, width, height - 11);
    Object.assign(pen, { fillStyle: colour("muted") }).fillText(text, middle, top + height / 2 + 1);
  };
  pen.textAlign = "center";
  for (const hole of frame.unrecorded) label(hole, hole.isLeftOut ? "not selected" : "not recorded");
  for (let place = 1; place < frame.blocks.length; place++) {
    const [before, after] = [frame.blocks[place - 1], frame.blocks[place]];
    if ((after.offset - before.offset - before.length) * pixelsPerNs() > 80) label(idleBefore(frame, place), "idle");
  }
  pen.textAlign = "start";
}

/**
 * A reading holds until the next. Where several share a pixel, their whole spread is drawn.
 * @param {CanvasRenderingContext2D} pen
 * @param {Frame} frame
 * @param {number} top
 * @param {Row} row
 */
function drawReadings(pen, { from, points }, top, { height, group }) {
  const extremes = state.layout.groups[group].lanes.flatMap(({ values }) => values ?? []);
  // Not from zero, which would flatten a clock's dip of a few percent.
  const [low, high] = [Math.min(...extremes), Math.max(...extremes)];
  /** @param {number} value */
  const yOf = (value) => top + height - 4 - (high > low ? (value - low) / (high - low) : 0.5) * (height - 8);
  pen.beginPath();
  points.forEach((point, place) => {
    const x = snap(xOf(from) + point.offset * pixelsPerNs());
    const values = [...(place > 0 ? [points[place - 1].last] : []), point.low, point.high, point.last];
    values.forEach((value) => pen.lineTo(x, yOf(value)));
    if (place === points.length - 1) pen.lineTo(state.width, yOf(point.last));
  });
  Object.assign(pen, { strokeStyle: colour("accent"), lineWidth: 1.5, lineJoin: "round" }).stroke();
  if (points.length === 0) return;
  for (const x of [state.width, snap(xOf(from) + points[0].offset * pixelsPerNs())]) pen.lineTo(x, top + height - 1);
  Object.assign(pen, { fillStyle: colour("accent"), globalAlpha: 0.12 }).fill();
  pen.globalAlpha = 1;
}

/**
 * Veils a row where it is not on the critical path, and underlines it where it is.
 * @param {CanvasRenderingContext2D} pen
 * @param {NonNullable<Frame["critical"]>} critical
 * @param {number} top
 * @param {number} height
 */
function lightPath(pen, critical, top, height) {
  /** @type {(name: string, alpha: number, left: number, right: number, from: number) => void} */
  const fill = (name, alpha, left, right, from) => Object.assign(pen, { fillStyle: colour(name), globalAlpha: alpha }).fillRect(left, from, right - left, top + height - from);
  let done = 0;
  for (const { from, to, share } of critical) {
    const [left, right] = [from, to].map((time) => Math.min(Math.max(snap(xOf(time)), done), state.width));
    fill("card", VEIL, done, left, top + 1);
    fill("card", VEIL * (1 - share), left, right, top + 1);
    fill("error", Math.max(share, 0.3), left, right, top + height - 3);
    done = right;
  }
  fill("card", VEIL, done, state.width, top + 1);
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Row} row
 */
function drawRow(pen, row) {
  const [top, frame] = [row.top - state.scroll, frames.get(row.track)];
  if (!row.lane) {
    Object.assign(pen, { fillStyle: colour("wash") }).fillRect(0, top, state.width, row.height);
    Object.assign(pen, { fillStyle: colour("line") }).fillRect(0, top, state.width, 1);
  }
  for (const { from, to } of frames.get(state.layout.groups[row.group].summary)?.unrecorded ?? []) {
    const [left, right] = [snap(xOf(from)), snap(xOf(to))];
    if (right > left) hatch(pen, { left, right, top, height: row.height });
  }
  if (row.track === null) return;
  if (!frame) return Object.assign(pen, { fillStyle: colour("muted") }).fillText("Loading…", 6, top + row.height / 2);
  if (row.lane?.kind === "readings") return drawReadings(pen, frame, top, row);
  if (row.isBusy && !state.closed.includes(row.group)) {
    Object.assign(pen, { fillStyle: colour("compute"), globalAlpha: 0.55 });
    drawCoverage(pen, [frame], top + row.height - 4, row.height - 10);
    pen.globalAlpha = 1;
  } else {
    drawBlocks(pen, frame, top + (row.lane ? 1 : 4), state.layout.groups[row.group].gpu === null && !state.search.trim());
    for (const block of frame.blocks.filter(({ long }) => long)) {
      drawMark(pen, xOf(frame.from) + (block.offset + block.length / 2) * pixelsPerNs(), top + 1, top + 8);
    }
  }
  if (state.critical && frame.critical) lightPath(pen, frame.critical, top, row.height);
  if (!row.isBusy) return;
  labelGaps(pen, frame, top, row.height);
  for (const { from, to } of frame.gaps) drawMark(pen, xOf((from + to) / 2n), top + row.height - 2, top + row.height - 9);
}

export function startPainting() {
  /** @type {Parameters<typeof keepDrawn>[2]} */
  const topics = ["view", "frames", "scroll", "closed", "pinned", "colour", "critical", "search", "item", "range", "draft", "gpu", "hostCall"];
  keepDrawn(find("#lanes", HTMLCanvasElement), () => state.height, topics, (pen) => {
    pen.fillStyle = colour("wash");
    for (const time of ticks().times) pen.fillRect(snap(xOf(time)), 0, 1, state.height);
    for (const row of visibleRows()) drawRow(pen, row);
    drawOverlay(pen);
  });
}
