// The page's one tooltip, which screen readers announce. Any element with `data-tip` gets it on hover.
"use strict";
/* exported showTooltip, hideTooltip */

/** @typedef {{ label: string, colour: string, value: string }} TooltipRow */

const tooltip = document.body.appendChild(document.createElement("div"));
tooltip.className = "tooltip";
tooltip.role = "status";

/**
 * @param {{ x: number, y: number }} at A place in the viewport.
 * @param {string} title
 * @param {TooltipRow[]} rows
 */
function showTooltip(at, title, rows = []) {
  /** @param {string} textContent */
  const bold = (textContent) => Object.assign(document.createElement("b"), { textContent });
  const lines = rows.map(({ label, colour, value }) => {
    const line = Object.assign(document.createElement("div"), { className: `tag c-${colour}` });
    line.append(`${label} `, bold(value));
    return line;
  });
  tooltip.replaceChildren(bold(title), ...lines);
  const gap = 14;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = at.x + gap + width < document.documentElement.clientWidth ? at.x + gap : at.x - gap - width;
  const top = at.y + gap + height < innerHeight ? at.y + gap : at.y - gap - height;
  tooltip.style.left = `min(${scrollX + Math.max(left, 4)}px, 100% - ${width + 4}px)`;
  tooltip.style.top = `${scrollY + top}px`;
}

function hideTooltip() {
  tooltip.replaceChildren();
}

{
  /** @param {Event} event */
  const tipOf = ({ target }) => (target instanceof Element ? target.closest("[data-tip]") : null)?.getAttribute("data-tip");
  document.addEventListener("pointermove", (event) => {
    const tip = tipOf(event);
    if (tip) showTooltip(event, tip);
  });
  document.addEventListener("pointerout", (event) => tipOf(event) && hideTooltip());
  document.addEventListener("keydown", ({ key }) => key === "Escape" && hideTooltip());
}
