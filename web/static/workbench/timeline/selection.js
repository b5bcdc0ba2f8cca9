// Selects an op, call, marker or step, and moves from one to its neighbours.
import { getJson } from "../api.js";
import { complain } from "./banner.js";
import { frames, stretchIn } from "./frames.js";
import { measure, reveal, rowOf, rows, visibleRows } from "./rows.js";
import { adjust, navigate, state } from "./state.js";
import { allowed, padded, pixelsPerNs, showing, stretchOf, xOf } from "./view.js";

/** @import { Params } from "../api.js" */
/** @import { Block } from "./frames.js" */
/** @import { Row } from "./rows.js" */
/** @import { Item, Reference } from "./types.js" */

/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * Runs `task` after the selections before it, so that each quick key press starts from the last.
 * @param {() => Promise<unknown> | void} task
 */
export const inTurn = (task) => (queue = queue.then(task).catch(complain));

/** @param {Reference} reference */
export const paramsOf = ({ kind, id }) => ({ [kind]: id });

/**
 * @param {Params} params For the `item` route.
 * @param {{ move?: boolean, record?: typeof navigate }} options Whether to bring it into view, and whether Back undoes it.
 */
export async function select(params, { move = true, record = navigate } = {}) {
  const item = /** @type {Item} */ (await getJson("item", params));
  record({ item, selected: { kind: item.kind, id: item.id }, view: move ? showing(stretchOf(item)) : state.view });
  measure();
  reveal(rowOf(item.track));
}

/**
 * Selects the longest span of a block.
 * @param {Row} row
 * @param {Block} block
 */
export function selectBlock({ track }, block, record = navigate) {
  const { from, to } = stretchIn(frames.get(track)?.from ?? 0n, block.exact);
  return select({ track, from, to: block.count > 1 && to > from ? to : from + 1n }, { move: false, record });
}

/**
 * The block of `row` in view that is nearest to `x`, and how many pixels away it is.
 * @param {Row} row
 * @param {number} x
 * @param {(block: Block) => unknown} isWanted
 */
export function nearest(row, x, isWanted = () => true) {
  const frame = frames.get(row.track);
  if (!frame) return null;
  const [base, scale] = [xOf(frame.from), pixelsPerNs()];
  let best = null;
  for (const block of frame.blocks.filter(isWanted)) {
    const [left, right] = [base + block.offset * scale, base + (block.offset + block.length) * scale];
    const distance = Math.max(left - x, x - right, 0);
    if (right >= 0 && left <= state.width && distance < (best?.distance ?? Infinity)) best = { block, distance };
  }
  return best;
}

/** @param {number} skip */
export function selectAlong(skip) {
  return state.selected ? select({ ...paramsOf(state.selected), skip }, { record: adjust }) : selectAcross(1);
}

/** @param {1 | -1} direction */
export async function selectAcross(direction) {
  const current = rowOf(state.item?.track);
  const edges = state.item ? Object.values(stretchOf(state.item)).map((time) => xOf(time)) : [0, state.width];
  const x = (Math.max(edges[0], 0) + Math.min(edges[1], state.width)) / 2;
  const first = current ? rows.indexOf(current) + direction : rows.indexOf(visibleRows()[0]);
  for (let place = first; place in rows; place += direction) {
    const row = rows[place];
    const found = (row.lane || state.closed.includes(row.group)) && nearest(row, x);
    if (found) return selectBlock(row, found.block, adjust);
  }
}

/** Fills the view with the selection, or else the range. */
export function fit() {
  const stretch = state.item ? stretchOf(state.item) : state.range;
  if (stretch) navigate({ view: allowed(padded(stretch, 12n)) });
  reveal(rowOf(state.item?.track));
}

/** Makes a range of the selection, or else of the view. */
export function mark() {
  const { item } = state;
  const range = item ? stretchOf(item) : state.view;
  if (range.to > range.from) navigate({ range, gpu: item?.gpu ?? "" });
}
