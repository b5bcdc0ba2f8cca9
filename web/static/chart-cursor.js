// Reads a chart's values out, under the pointer or by the arrow keys, and follows their links.
"use strict";
/* global formatRange, formatValue, hideTooltip, showTooltip */
/* exported addCursor */

/**
 * @param {HTMLElement} box
 * @param {ChartSpec} spec
 * @param {() => import("chart.js").Chart | undefined} drawn
 */
function addCursor(box, spec, drawn) {
  const { xs, end, x, y } = spec;
  const line = Object.assign(document.createElement("div"), { className: "cursor" });
  let current = 0;

  /** @param {number} index */
  const pixelOf = (index) => {
    const middle = end === null ? xs[index] : (xs[index] + (xs[index + 1] ?? end)) / 2;
    return drawn()?.scales.x.getPixelForValue(spec.mark === "bars" ? index : middle) ?? 0;
  };

  /** @param {number} index */
  const show = (index) => {
    const area = drawn()?.chartArea;
    if (!area) return;
    current = Math.min(Math.max(index, 0), xs.length - 1);
    const left = pixelOf(current);
    Object.assign(box.appendChild(line).style, { left: `${left}px`, top: `${area.top}px`, height: `${area.height}px` });
    const where = formatRange(xs[current], end === null ? xs[current] : (xs[current + 1] ?? end), x.unit);
    const rows = spec.series.flatMap(({ label, colour, values }) => {
      const value = values[current];
      return value === null ? [] : [{ label, colour, value: formatValue(value, y.unit) }];
    });
    const corner = box.getBoundingClientRect();
    const name = spec.names ? `: ${spec.names[current]}` : "";
    showTooltip({ x: corner.x + left, y: corner.y + area.top }, `${x.title} ${where}${name}`, rows);
  };

  const hide = () => {
    line.remove();
    hideTooltip();
  };

  /** @param {PointerEvent} event */
  const point = (event) => {
    const pixel = event.clientX - box.getBoundingClientRect().x;
    const distances = xs.map((_, index) => Math.abs(pixelOf(index) - pixel));
    show(distances.indexOf(Math.min(...distances)));
  };

  const follow = () => {
    const address = spec.links?.[current];
    if (address) location.assign(address);
  };

  box.addEventListener("click", follow);
  box.addEventListener("pointermove", point);
  box.addEventListener("pointerdown", point);
  box.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || hide());
  box.addEventListener("focus", () => show(current));
  box.addEventListener("blur", hide);
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") follow();
    const stride = event.shiftKey ? 10 : 1;
    /** @type {Record<string, number>} */
    const moves = { ArrowLeft: current - stride, ArrowRight: current + stride, Home: 0, End: xs.length };
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    show(moves[event.key]);
  });
}
