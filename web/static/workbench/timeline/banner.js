// A line above the timeline: why the view is where it is, or what went wrong.
import { el, find } from "../dom.js";

const banner = find("#note", HTMLElement);

/**
 * @param {string} text
 * @param {string} colour
 * @param {() => void} [retry]
 */
export function tell(text, colour = "info", retry) {
  /**
   * @param {string} label
   * @param {() => void} [then]
   */
  const button = (label, then) => el("button", { className: "control", onclick: () => (dismiss(), then?.()) }, label);
  banner.className = `banner c-${colour}`;
  banner.replaceChildren(el("span", {}, text), ...(retry ? [button("Try again", retry)] : []), button("Dismiss"));
  banner.hidden = false;
}

export function dismiss() {
  banner.hidden = true;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message.replace(/^./, (first) => first.toUpperCase()) : String(error));

/**
 * @param {unknown} error
 * @param {() => void} [retry]
 */
export const complain = (error, retry) => tell(messageOf(error), "error", retry);
