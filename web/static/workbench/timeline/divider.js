// Shares the window's height between the tracks and the panels.
import { find } from "../dom.js";

const [stage, panels, divider] = ["#stage", "#panels", "#divider"].map((id) => find(id, HTMLElement));

/** @param {number} height */
function resize(height) {
  const percent = Math.min(Math.max((height * 100) / stage.offsetHeight, 10), 75);
  stage.style.setProperty("--panels", `${percent}%`);
  divider.ariaValueNow = percent.toFixed();
}

export function startDivider() {
  divider.onpointerdown = ({ pointerId }) => divider.setPointerCapture(pointerId);
  divider.onpointermove = ({ pointerId, clientY }) => {
    if (divider.hasPointerCapture(pointerId)) resize(stage.getBoundingClientRect().bottom - clientY);
  };
  divider.onkeydown = ({ key }) => {
    if (key === "ArrowUp" || key === "ArrowDown") resize(panels.offsetHeight + (key === "ArrowUp" ? 40 : -40));
  };
}
