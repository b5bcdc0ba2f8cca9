// Zooms the flame graph to the frame that is pressed.
"use strict";

for (const flame of document.querySelectorAll(".flame")) {
  const reset = flame.querySelector("button");
  const frames = [...flame.querySelectorAll("svg svg")].map((element) => {
    /** @param {string} name */
    const percent = (name) => parseFloat(element.getAttribute(name) ?? "0");
    return { element, from: percent("x"), width: percent("width") };
  });

  /** @param {{ from: number, width: number }} view In percent of the whole. */
  const zoom = (view) => {
    /** @param {number} at */
    const place = (at) => Math.min(Math.max(((at - view.from) / view.width) * 100, 0), 100);
    for (const { element, from, width } of frames) {
      element.setAttribute("x", `${place(from)}%`);
      element.setAttribute("width", `${place(from + width) - place(from)}%`);
    }
    if (reset) reset.hidden = view.width >= 100;
  };

  for (const frame of frames.filter(({ width }) => width > 0)) frame.element.addEventListener("click", () => zoom(frame));
  reset?.addEventListener("click", () => zoom({ from: 0, width: 100 }));
}
