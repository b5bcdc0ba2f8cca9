// The keyboard and the toolbar. W, A, S and D go by their place on the keyboard, as in Perfetto.
import { el, find } from "../dom.js";
import { nextMatch } from "./search.js";
import { fit, inTurn, mark, selectAcross, selectAlong } from "./selection.js";
import { adjust, navigate, on, state } from "./state.js";
import { home, pan, zoom } from "./view.js";

/** A tap moves as far as holding the key for this long. */
const TAP_MS = 90;
const help = find("#help", HTMLDialogElement);
const path = find("#critical", HTMLButtonElement);
const colours = find("#colour", HTMLSelectElement);

/** @type {Record<string, (ms: number) => void>} */
const MOVES = {
  KeyW: (ms) => zoom(Math.exp(-ms / 260)),
  KeyS: (ms) => zoom(Math.exp(ms / 260)),
  KeyA: (ms) => pan((-state.width * ms) / 900),
  KeyD: (ms) => pan((state.width * ms) / 900),
};

/** @type {Record<string, (event: KeyboardEvent) => unknown>} */
const ACTIONS = {
  f: () => inTurn(fit),
  m: () => inTurn(mark),
  c: () => adjust({ colour: state.colour ? "" : "kernel" }),
  p: () => adjust({ critical: !state.critical }),
  0: () => navigate({ view: home() }),
  "/": () => find("#search", HTMLInputElement).select(),
  "?": () => help.showModal(),
  enter: ({ shiftKey }) => nextMatch(shiftKey),
  escape: () => navigate(state.selected ? { selected: null, item: null } : state.range ? { range: null, gpu: "" } : { search: "" }),
  arrowleft: () => inTurn(() => selectAlong(-1)),
  arrowright: () => inTurn(() => selectAlong(1)),
  arrowup: () => inTurn(() => selectAcross(-1)),
  arrowdown: () => inTurn(() => selectAcross(1)),
};

/** @type {Map<string, number>} The keys that are down, and up to when each has had its effect. */
const held = new Map();

/** @param {number} now */
function glide(now) {
  for (const [code, done] of held) {
    if (now <= done) continue;
    MOVES[code](Math.min(now - done, TAP_MS));
    held.set(code, now);
  }
  if (held.size > 0) requestAnimationFrame(glide);
}

/** @param {KeyboardEvent} event */
function press(event) {
  const target = event.target instanceof Element ? event.target : document.body;
  if (event.ctrlKey || event.metaKey || event.altKey || help.open || target.closest("input, select")) return;
  const key = event.key.toLowerCase();
  const isTheTargets = key === "enter" ? target.closest("a, button, summary") : key.startsWith("arrow") && target.closest("#panels, #divider");
  if (isTheTargets || !(event.code in MOVES || Object.hasOwn(ACTIONS, key))) return;
  event.preventDefault();
  if (!(event.code in MOVES)) return ACTIONS[key](event);
  if (held.has(event.code)) return;
  MOVES[event.code](TAP_MS);
  if (held.size === 0) requestAnimationFrame(glide);
  held.set(event.code, performance.now() + TAP_MS);
}

function showLegend() {
  const entries = state.layout.categories.map(({ name, title, colour }) => {
    const onclick = () => navigate({ search: state.search === `=${name}` ? "" : `=${name}` });
    return el("li", {}, el("button", { className: `tag c-${colour}`, title: `Highlight ${title}`, onclick }, title));
  });
  find("#legend", HTMLElement).replaceChildren(...(state.colour ? [] : entries));
  colours.value = state.colour;
}

export function startKeys() {
  document.addEventListener("keydown", press);
  document.addEventListener("keyup", ({ code }) => held.delete(code));
  addEventListener("blur", () => held.clear());
  const buttons = {
    critical: () => adjust({ critical: !state.critical }),
    "zoom-in": () => zoom(0.5),
    "zoom-out": () => zoom(2),
    whole: () => navigate({ view: home() }),
    "show-help": () => help.showModal(),
    "close-help": () => help.close(),
  };
  for (const [id, action] of Object.entries(buttons)) find(`#${id}`, HTMLElement).onclick = action;
  colours.onchange = () => adjust({ colour: colours.value });
  on(["critical"], () => (path.ariaPressed = String(state.critical)));
  on(["layout", "colour"], showLegend);
}
