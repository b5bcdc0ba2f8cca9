// What the timeline shows. The address holds all of it, so a link, a reload and Back restore it.
import { link } from "../api.js";

/** @import { Brief, Item, Layout, Reference, Stretch } from "./types.js" */

/** A pan or zoom is written to the address once it has rested this long. */
const REST_MS = 150;
const KINDS = /** @type {const} */ (["op", "call", "marker", "step", "frame"]);

export const state = {
  /** @type {Stretch} */
  view: { from: 0n, to: 1n },
  /** @type {Reference | null} */
  selected: null,
  /** @type {Stretch | null} */
  range: null,
  /** The GPU that the range is of, or all. */
  gpu: "",
  search: "",
  colour: "",
  /** Whether the critical path is lit. */
  critical: false,
  /** @type {number[]} Places among the groups. */
  closed: [],
  /** @type {number[]} */
  pinned: [],
  scroll: 0,

  // These follow from the rest, and are not in the address.
  /** @type {Layout} */
  layout: { start_ns: "0", end_ns: "0", origin_ns: "0", ops_end_ns: null, categories: [], groups: [] },
  /** @type {Item | null} */
  item: null,
  /** @type {Brief | null} What the host was in, if the range is an idle gap. */
  hostCall: null,
  /** @type {Stretch | null} A range that is still being dragged out. */
  draft: null,
  width: 1,
  height: 1,
  /** @type {number | null} */
  pointerX: null,
};

/** @typedef {keyof typeof state | "frames" | "matches"} Topic */

/** @type {{ topics: Topic[], listener: () => void }[]} */
const listeners = [];
/** @type {number | undefined} */
let waiting;

/**
 * @param {Topic[]} topics
 * @param {() => void} listener
 */
export function on(topics, listener) {
  listeners.push({ topics, listener });
}

/** @param {string[]} changed */
export function announce(...changed) {
  for (const { topics, listener } of listeners) if (topics.some((topic) => changed.includes(topic))) listener();
}

/**
 * Changes what the address does not hold, or has just given.
 * @param {Partial<typeof state>} change
 */
export function set(change) {
  const changed = Object.entries(change).filter(([key, value]) => Reflect.get(state, key) !== value);
  Object.assign(state, change);
  announce(...changed.map(([key]) => key));
}

/**
 * A change that Back passes over.
 * @param {Partial<typeof state>} change
 */
export function adjust(change) {
  set(change);
  clearTimeout(waiting);
  waiting = setTimeout(settle, REST_MS);
}

/**
 * A change that Back undoes.
 * @param {Partial<typeof state>} change
 */
export function navigate(change) {
  settle();
  const before = address();
  set(change);
  if (address() !== before) history.pushState(null, "", address());
}

/** Writes what `adjust` has not written yet. */
export function settle() {
  if (waiting !== undefined) history.replaceState(null, "", address());
  forgetUnsettled();
}

export function forgetUnsettled() {
  clearTimeout(waiting);
  waiting = undefined;
}

function address() {
  const { view, selected, range, gpu, search, colour, critical, closed, pinned, scroll } = state;
  return link("timeline", {
    ...view,
    ...(selected && { [selected.kind]: selected.id }),
    range: range && `${range.from}..${range.to}`,
    gpu,
    q: search,
    colour,
    critical: critical ? "true" : null,
    closed: closed.join("."),
    pinned: pinned.join("."),
    y: scroll || null,
  });
}

/**
 * @param {string | null} [from]
 * @param {string | null} [to]
 * @returns {Stretch | null}
 */
function stretch(from, to) {
  if (!from || !to || ![from, to].every((time) => /^-?\d{1,19}$/.test(time))) return null;
  return BigInt(from) < BigInt(to) ? { from: BigInt(from), to: BigInt(to) } : null;
}

/**
 * What an address asks for. Its `view` is null if it leaves that open.
 * @param {URLSearchParams} params
 */
export function parse(params) {
  const kind = KINDS.find((kind) => params.has(kind));
  /** @param {string} name */
  const places = (name) => (params.get(name)?.match(/\d+/g) ?? []).map(Number);
  return {
    view: stretch(params.get("from"), params.get("to")),
    selected: kind ? { kind, id: params.get(kind) ?? "" } : null,
    range: stretch(...(params.get("range")?.split("..") ?? [])),
    gpu: params.get("gpu") ?? "",
    search: params.get("q") ?? "",
    colour: params.get("colour") === "kernel" ? "kernel" : "",
    critical: params.get("critical") === "true",
    closed: places("closed"),
    pinned: places("pinned"),
    scroll: places("y")[0] ?? 0,
  };
}
