// Tells a click from a drag, and follows the drag beyond its element.

const SLACK_PIXELS = 4;

/** @typedef {{ move: (x: number) => void, end?: (isDone: boolean) => void, click?: () => void }} Gesture */

/**
 * @param {HTMLElement} element
 * @param {MouseEvent} event
 */
export function placeOn(element, event) {
  const corner = element.getBoundingClientRect();
  return { x: event.clientX - corner.x, y: event.clientY - corner.y };
}

/**
 * @param {HTMLElement} element
 * @param {(start: { x: number, y: number }, event: PointerEvent) => Gesture} begin
 */
export function onDrag(element, begin) {
  element.addEventListener("pointerdown", (down) => {
    if (down.button > 1) return;
    const start = placeOn(element, down);
    const [gesture, finished] = [begin(start, down), new AbortController()];
    let isDrag = false;
    element.setPointerCapture(down.pointerId);
    element.addEventListener("pointermove", (event) => {
      const { x } = placeOn(element, event);
      isDrag ||= Math.abs(x - start.x) >= SLACK_PIXELS;
      if (isDrag) gesture.move(x);
    }, { signal: finished.signal });
    for (const type of ["pointerup", "pointercancel"]) {
      element.addEventListener(type, () => {
        finished.abort();
        if (isDrag) gesture.end?.(type === "pointerup");
        else if (type === "pointerup") gesture.click?.();
      }, { signal: finished.signal });
    }
  });
}
