// Stands in for the report of a large trace until that is made.
import { find, showState } from "./dom.js";

const progress = find("#progress", HTMLElement);

async function wait() {
  showState(progress, "loading", "Making the report…");
  try {
    // This request, unlike the window's own, is answered only when the report is ready.
    await fetch("./", { method: "HEAD" });
    location.reload();
  } catch {
    showState(progress, "error", "The server does not answer. Is rtl serve still running?", wait);
  }
}

wait();
