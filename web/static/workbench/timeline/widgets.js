// The parts of the panels.
import { el } from "../dom.js";
import { percent } from "../format.js";
import { inTurn, paramsOf, select } from "./selection.js";

/** @import { Child } from "../dom.js" */
/** @import { Reference } from "./types.js" */

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export const action = (label, onclick, title = "") => el("button", { className: "control", onclick, title }, label);

/**
 * A link that selects without leaving the page, and still opens in a new tab.
 * @param {Reference} reference
 * @param {string} label
 */
export function selector(reference, label) {
  const anchor = el("a", { href: `timeline?${reference.kind}=${reference.id}` }, label);
  anchor.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    inTurn(() => select(paramsOf(reference)));
  };
  return anchor;
}

/**
 * @param {string} colour
 * @param {Child[]} children
 */
export const tagged = (colour, ...children) => el("span", { className: `tag c-${colour}` }, ...children);

/**
 * @param {string | number} part
 * @param {string | number} whole
 */
export const share = (part, whole) => (Number(whole) > 0 ? percent((Number(part) * 100) / Number(whole)) : "–");

/**
 * A table that sorts by any column that has a `value`.
 * @template Row
 * @param {string} name
 * @param {Row[]} rows
 * @param {{ title: string, cell: (row: Row) => Child, value?: (row: Row) => number | string, className?: string }[]} columns
 */
export function table(name, rows, columns) {
  const body = el("tbody");
  const drawn = rows.map((row) => {
    return { row, line: el("tr", {}, ...columns.map(({ cell, className = "number" }) => el("td", { className }, cell(row)))) };
  });
  const headings = columns.map(({ title, value, className = "number" }) => {
    const heading = el("th", { scope: "col", className });
    const onclick = () => {
      const sign = heading.ariaSort === "descending" ? 1 : -1;
      drawn.sort((a, b) => sign * (Number(value?.(a.row)) - Number(value?.(b.row))));
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      body.append(...drawn.map(({ line }) => line));
    };
    heading.append(value ? el("button", { onclick }, title) : title);
    return heading;
  });
  body.append(...drawn.map(({ line }) => line));
  return el("table", { ariaLabel: name }, el("thead", {}, el("tr", {}, ...headings)), body);
}
