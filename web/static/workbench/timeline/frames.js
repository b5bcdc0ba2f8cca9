// Fetches what the visible tracks show. Until an answer comes, the last one is drawn to the new scale.
import { getJson } from "../api.js";
import { find } from "../dom.js";
import { complain } from "./banner.js";
import { oneAtATime } from "./latest.js";
import { patternOf } from "./pattern.js";
import { visibleRows } from "./rows.js";
import { announce, on, state } from "./state.js";
import { padded } from "./view.js";

/** @import { FrameAnswer, Name, Stretch } from "./types.js" */

/**
 * @typedef {object} Block One span, or several that share a pixel. Floats are for drawing only.
 * @property {number} offset
 * @property {number} length
 * @property {[string, string]} exact The offset and the length.
 * @property {Name} name Of the longest span.
 * @property {number} count
 * @property {number} filled From 0 to 1.
 * @property {string} [long] The duration of an unusually long op in it.
 * @property {string} [whole] The duration of an op that the selection cut short.
 */

/**
 * @typedef {object} Frame
 * @property {bigint} from What the offsets count from.
 * @property {Block[]} blocks
 * @property {Stretch[]} gaps
 * @property {(Stretch & { isLeftOut: boolean })[]} unrecorded Not recorded, or left out by the selection.
 * @property {{ offset: number, low: number, high: number, last: number }[]} points
 * @property {(Stretch & { share: number })[]} [critical] How much of each stretch is on the critical path, if that is lit.
 */

/** Over all its tracks. Few enough for the server to answer in full detail. */
const PIXELS_PER_REQUEST = 20_000;
const MARGIN_PERCENT = 15;
const [MAX_WIDTH, MAX_TRACKS] = [16_384, 128];
const canvas = find("#lanes", HTMLCanvasElement);

/** @type {Map<number | null, Frame & { key: string }>} By track. */
export const frames = new Map();

/**
 * @param {number[]} tracks
 * @param {Stretch} window
 * @param {number} width
 * @param {import("../api.js").Params} more What to light.
 * @returns {Promise<Frame[]>} Beside `tracks`.
 */
export async function fetchFrames(tracks, window, width, more = {}) {
  const params = { ...window, width: Math.min(Math.ceil(width), MAX_WIDTH), tracks: tracks.join(), ...more };
  const answer = /** @type {FrameAnswer} */ (await getJson("timeline", params));
  const from = BigInt(answer.from_ns);
  return answer.tracks.map((drawn) => {
    /** @type {Block[]} */
    const blocks = drawn.blocks.map(([offset, length, name, count, filled]) => {
      return { offset: Number(offset), length: Number(length), exact: [offset, length], name: answer.names[name], count, filled: filled / 100 };
    });
    for (const [place, duration] of drawn.long) blocks[place].long = duration;
    for (const [place, duration] of drawn.cut) blocks[place].whole = duration;
    const [gaps, leftOut] = [drawn.gaps.map((exact) => stretchIn(from, exact)), new Set(drawn.left_out)];
    const unrecorded = drawn.unrecorded.map((exact, place) => ({ ...stretchIn(from, exact), isLeftOut: leftOut.has(place) }));
    const critical = drawn.critical?.map(([offset, length, percent]) => ({ ...stretchIn(from, [offset, length]), share: percent / 100 }));
    return { from, blocks, gaps, unrecorded, critical, points: drawn.points.map(([offset, low, high, last]) => ({ offset: Number(offset), low, high, last })) };
  });
}

/**
 * @param {bigint} base
 * @param {[string, string]} exact An offset from `base`, and a length.
 * @returns {Stretch}
 */
export const stretchIn = (base, [offset, length]) => ({ from: base + BigInt(offset), to: base + BigInt(offset) + BigInt(length) });

/**
 * The gap before a block, without its start if that was not recorded.
 * @param {Frame} frame
 * @param {number} place
 * @returns {Stretch}
 */
export function idleBefore(frame, place) {
  const [before, after] = frame.blocks.slice(place - 1, place + 1).map(({ exact }) => stretchIn(frame.from, exact));
  const hole = frame.unrecorded.find(({ from, to }) => from < after.from && to > before.to);
  return { from: hole?.to ?? before.to, to: after.from };
}

const currentKey = () => [state.view.from, state.view.to, state.width, state.search, state.critical].join();

/** @param {number} margin */
function outdatedTracks(margin) {
  const key = currentKey();
  // A GPU's summary says for all its rows what was not recorded.
  const wanted = new Set(visibleRows(margin).flatMap(({ track, group }) => [state.layout.groups[group].summary, track]));
  return [...wanted].flatMap((track) => (track === null || frames.get(track)?.key === key ? [] : [track]));
}

const refresh = oneAtATime(async () => {
  const [tracks, key] = [outdatedTracks(100), currentKey()];
  const window = padded(state.view, BigInt(MARGIN_PERCENT));
  const width = state.width * (1 + MARGIN_PERCENT / 50);
  const atOnce = Math.min(Math.max(Math.floor(PIXELS_PER_REQUEST / width), 1), MAX_TRACKS);
  const requests = [];
  for (let first = 0; first < tracks.length; first += atOnce) {
    const some = tracks.slice(first, first + atOnce);
    const request = fetchFrames(some, window, width, { ...patternOf(state.search), critical: state.critical ? "true" : null });
    requests.push(request.then((fetched) => fetched.forEach((frame, place) => frames.set(some[place], { ...frame, key }))));
  }
  await Promise.all(requests).catch((error) => complain(error, refresh));
  if (requests.length > 0) announce("frames");
});

export function startFrames() {
  /** @type {Parameters<typeof on>[0]} */
  const topics = ["view", "width", "height", "scroll", "search", "critical", "closed", "pinned"];
  on(topics, refresh);
  on([...topics, "frames"], () => (canvas.ariaBusy = String(outdatedTracks(0).length > 0)));
}
