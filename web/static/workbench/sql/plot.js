// What a quick chart shows: a guess at its axes, and its series.
import { count, duration } from "../format.js";
import { isNumeric } from "./requests.js";

/**
 * @typedef {import("./requests.js").Result} Result
 * @typedef {import("./requests.js").Column} Column
 * @typedef {{ mark: string, x: number, y: number, split: number }} Choice Columns by place; -1 is none.
 * @typedef {{ title: string, place: (value: string) => number, label: (place: number) => string }} Axis
 * @typedef {{ label: string, points: { x: number, y: number, row: import("./requests.js").Row }[] }} Series
 */

const MOST_BARS = 40;
const MOST_SERIES = 12;
export const OTHERS = "All others";
const MOMENT = /^(start|end|time)_ns$|^(start|end)$/i;
const KEY = /(^|_)(id|gpu|queue|pid|tid|number|batch)$/i;

/** @param {Column} column */
const isLength = ({ name }) => /_ns\)*$|Ns$/.test(name) && !MOMENT.test(name);

/**
 * @param {Result} result
 * @returns {Choice}
 */
export function guess({ columns, rows }) {
  /** @param {((column: Column, place: number) => boolean)[]} tests In order of preference. */
  const first = (...tests) => tests.map((test) => columns.findIndex(test)).find((place) => place >= 0) ?? -1;
  /** @param {Column} column */
  const isMeasure = (column) => isNumeric(column) && !KEY.test(column.name) && !MOMENT.test(column.name);
  const y = first((it) => isMeasure(it) && isLength(it), isMeasure, isNumeric);
  /** @param {number} place */
  const namesEachRow = (place) => new Set(rows.map((row) => row[place])).size > rows.length * 0.7;
  const x = first(
    (it) => isNumeric(it) && MOMENT.test(it.name),
    (it, place) => it.type === "text" && namesEachRow(place),
    (it, place) => place !== y && isNumeric(it) && !isMeasure(it) && rows.length > MOST_BARS,
    (it) => it.type === "text",
    (it, place) => place !== y,
  );
  const isScale = x >= 0 && isNumeric(columns[x]) && (rows.length > MOST_BARS || MOMENT.test(columns[x].name));
  return { mark: isScale ? "points" : "bars", x, y, split: -1 };
}

/**
 * A clock's readings are too large for a float, so they are counted from the first.
 * @param {Result} result
 * @param {number} place
 * @returns {Axis}
 */
export function axisOf({ columns, rows }, place) {
  const column = columns[place];
  if (column.type === "integer" && MOMENT.test(column.name)) {
    const first = rows.flatMap((row) => row[place] ?? []).map(BigInt).reduce((a, b) => (b < a ? b : a));
    return { title: `${column.name}, from the first`, place: (value) => Number(BigInt(value) - first), label: duration };
  }
  return { title: column.name, place: Number, label: isLength(column) ? duration : count };
}

/**
 * `x` of a point is a place in `categories`, if there are any. `leftOut` says what is not drawn.
 * @param {Result} result
 * @param {Choice} choice
 */
export function plot(result, { mark, x, y, split }) {
  const across = mark !== "bars" && x >= 0 && isNumeric(result.columns[x]) ? axisOf(result, x) : null;
  const up = axisOf(result, y);
  /** @type {Map<string, Series>} */
  const series = new Map();
  /** @type {string[]} */
  const categories = [];
  let drawn = 0;
  for (const [index, row] of result.rows.entries()) {
    const [at, value] = [x < 0 ? String(index + 1) : row[x], row[y]];
    const own = split < 0 ? up.title : (row[split] ?? "NULL");
    const label = series.has(own) || series.size < MOST_SERIES ? own : OTHERS;
    if (value === null || (across && at === null)) continue;
    // Unless series stand side by side, each row has a bar of its own.
    let place = across ? across.place(at ?? "") : split < 0 && mark === "bars" ? -1 : categories.indexOf(at ?? "NULL");
    if (!across && place < 0) {
      if (categories.length === MOST_BARS) continue;
      place = categories.push(at ?? "NULL") - 1;
    }
    if (!series.has(label)) series.set(label, { label, points: [] });
    series.get(label)?.points.push({ x: place, y: up.place(value), row });
    drawn++;
  }
  if (mark === "line") series.forEach(({ points }) => points.sort((a, b) => a.x - b.x));
  const leftOut = drawn < result.rows.length ? `${count(drawn)} of ${count(result.rows.length)} rows are drawn` : "";
  return { across, up, categories, series: [...series.values()], leftOut };
}
