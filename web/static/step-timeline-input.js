// The keys, wheel and pointer of a step timeline.
"use strict";
/* global hideTooltip, stepText */
/* exported steerSteps */

/**
 * @param {HTMLElement} box
 * @param {HTMLElement} stage
 * @param {StepTimeline} timeline
 */
function steerSteps(box, stage, timeline) {
  const { view } = timeline;
  /** @type {Record<string, (stride: number) => void>} */
  const keys = {
    w: () => timeline.zoom(0.5),
    s: () => timeline.zoom(2),
    a: () => timeline.look(view.from - Math.ceil(view.span / 4), view.span),
    d: () => timeline.look(view.from + Math.ceil(view.span / 4), view.span),
    f: () => timeline.fit(view.selected),
    0: () => timeline.fit(null),
    escape: () => timeline.select(null),
    arrowleft: (stride) => timeline.stepAlong(-stride),
    arrowright: (stride) => timeline.stepAlong(stride),
    arrowup: () => timeline.stepAcross(-1),
    arrowdown: () => timeline.stepAcross(1),
    home: () => timeline.stepAlong(-Infinity),
    end: () => timeline.stepAlong(Infinity),
  };
  Object.assign(keys, { "+": keys.w, "=": keys.w, "-": keys.s });

  stage.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (!Object.hasOwn(keys, key) || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    hideTooltip();
    keys[key](event.shiftKey ? 10 : 1);
  });
  for (const button of box.querySelectorAll("button")) button.addEventListener("click", () => keys[button.value](1));

  // A plain turn of the wheel is left to scroll the page.
  stage.addEventListener(
    "wheel",
    (event) => {
      const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      if (event.ctrlKey || event.metaKey) {
        timeline.zoom(2 ** Math.min(Math.max((event.deltaY * pixels) / 60, -1), 1), timeline.timeAt(event.clientX));
      } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        timeline.look(view.from + (event.deltaX || event.deltaY) * pixels * timeline.nsPerPixel(), view.span);
      } else return;
      event.preventDefault();
      hideTooltip();
    },
    { passive: false },
  );

  /** @type {{ x: number, from: number, moved: boolean } | null} */
  let grip = null;
  stage.addEventListener("pointerdown", (event) => {
    if (event.button === 0) grip = { x: event.clientX, from: view.from, moved: false };
  });
  stage.addEventListener("pointermove", (event) => {
    if (event.buttons === 0) grip = null;
    if (grip && (grip.moved ||= Math.abs(event.clientX - grip.x) > 3)) {
      stage.setPointerCapture(event.pointerId);
      timeline.look(grip.from - (event.clientX - grip.x) * timeline.nsPerPixel(), view.span);
    }
    const block = grip ? null : timeline.blockAt(event);
    if (block) stepText.tip(event, block);
    else hideTooltip();
  });
  stage.addEventListener("pointerup", (event) => {
    if (grip?.moved === false) timeline.select(timeline.blockAt(event));
    grip = null;
  });
  stage.addEventListener("dblclick", (event) => timeline.zoom(0.25, timeline.timeAt(event.clientX)));
  stage.addEventListener("pointerleave", hideTooltip);
}
