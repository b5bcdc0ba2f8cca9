// Between time and pixels. Times are BigInts; only distances within the view become floats.
import { adjust, state } from "./state.js";

/** @import { Brief, Stretch } from "./types.js" */

const SHORTEST_VIEW = 10n;

/** @param {Stretch} stretch */
export const lengthOf = ({ from, to }) => to - from;

/** @param {Brief} item */
export const stretchOf = (item) => ({ from: BigInt(item.start_ns), to: BigInt(item.end_ns) });

/**
 * @param {Stretch} stretch
 * @param {bigint} percent Of its length, on each side.
 * @returns {Stretch}
 */
export function padded({ from, to }, percent) {
  const margin = ((to - from) * percent) / 100n + SHORTEST_VIEW / 2n;
  return { from: from - margin, to: to + margin };
}

/** All that a view can show. */
export const bounds = () => padded({ from: BigInt(state.layout.start_ns), to: BigInt(state.layout.end_ns) }, 2n);

/** Everything, unless the host was traced for far longer than the GPUs ran: then just the ops. */
export function home() {
  const { origin_ns, ops_end_ns, end_ns } = state.layout;
  const ops = padded({ from: BigInt(origin_ns), to: BigInt(ops_end_ns ?? end_ns) }, 2n);
  return lengthOf(ops) * 3n > lengthOf(bounds()) ? bounds() : allowed(ops);
}

/** What the overview shows: `home`, until the view leaves that. */
export function surroundings() {
  const [{ view }, near] = [state, home()];
  const middle = (view.from + view.to) / 2n;
  return middle >= near.from && middle <= near.to && lengthOf(view) < 2n * lengthOf(near) ? near : bounds();
}

/**
 * The nearest view that lies within the bounds.
 * @param {Stretch} wanted
 * @returns {Stretch}
 */
export function allowed(wanted) {
  const limits = bounds();
  const length = lengthOf(wanted) < SHORTEST_VIEW ? SHORTEST_VIEW : lengthOf(wanted);
  if (length >= lengthOf(limits)) return limits;
  const latest = limits.to - length;
  const from = wanted.from < limits.from ? limits.from : wanted.from > latest ? latest : wanted.from;
  return { from, to: from + length };
}

export const pixelsPerNs = (view = state.view) => state.width / Number(lengthOf(view));

/** @param {bigint} time */
export const xOf = (time, view = state.view) => Number(time - view.from) * pixelsPerNs(view);

/** @param {number} x */
export const timeAt = (x, view = state.view) => view.from + BigInt(Math.round(x / pixelsPerNs(view)));

/**
 * @param {number} factor Above 1 zooms out.
 * @param {number} x What stays in place.
 */
export function zoom(factor, x = state.pointerX ?? state.width / 2) {
  const now = Number(lengthOf(state.view));
  const length = Math.max((factor > 1 ? Math.ceil : Math.floor)(now * factor), Number(SHORTEST_VIEW));
  const from = timeAt(x) - BigInt(Math.round((length * x) / state.width));
  adjust({ view: allowed({ from, to: from + BigInt(length) }) });
}

/** @param {number} pixels */
export function pan(pixels, view = state.view) {
  const shift = BigInt(Math.sign(pixels) * Math.ceil(Math.abs(pixels) / pixelsPerNs(view)));
  adjust({ view: allowed({ from: view.from + shift, to: view.to + shift }) });
}

/**
 * A view of the present length, around `time`.
 * @param {bigint} time
 */
export function around(time) {
  const from = time - lengthOf(state.view) / 2n;
  return allowed({ from, to: from + lengthOf(state.view) });
}

/**
 * A view in which `stretch` can be made out: this one if it will do, or else one as like it as can be.
 * @param {Stretch} stretch
 */
export function showing(stretch) {
  const pixels = Number(lengthOf(stretch)) * pixelsPerNs();
  if (pixels > state.width) return allowed(padded(stretch, 10n));
  if (pixels < 4 && lengthOf(stretch) > 0n) return allowed(padded(stretch, 400n));
  const isInside = stretch.from >= state.view.from && stretch.to <= state.view.to;
  return isInside ? state.view : around((stretch.from + stretch.to) / 2n);
}

/**
 * A time as its distance from the first op, with every digit down to `step` nanoseconds.
 * @param {bigint} time
 * @param {bigint} step
 * @param {bigint} largest The unit is that of this distance.
 */
export function clock(time, step = 1n, largest = time - BigInt(state.layout.origin_ns)) {
  const offset = time - BigInt(state.layout.origin_ns);
  /** @param {bigint} value */
  const digits = (value) => String(value).replace("-", "");
  const unit = Math.min(Math.floor((digits(largest).length - 1) / 3), 3);
  const all = digits(offset).padStart(3 * unit + 1, "0");
  const point = all.length - 3 * unit;
  const fraction = all.slice(point, Math.max(point, all.length - digits(step).length + 1)).replace(/\d{3}(?=\d)/g, "$&\u202f");
  return `${offset < 0n ? "−" : ""}${all.slice(0, point)}${fraction && `.${fraction}`} ${["ns", "µs", "ms", "s"][unit]}`;
}
