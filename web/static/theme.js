// Light or dark: the system's choice, until the reader makes one. Paper is always light.
// Each change is announced as a `themechange` event on the document.
"use strict";
/* exported themeColour */

/**
 * What a colour of `theme.css` is now, in a form that a canvas takes.
 * @param {string} name
 * @returns {string}
 */
function themeColour(name) {
  const probe = document.head.appendChild(document.createElement("template"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const button = document.getElementById("theme");
  /** @type {string | null} */
  let chosen = null;

  /** @param {string} theme */
  const show = (theme) => {
    root.dataset.theme = theme;
    button?.setAttribute("aria-pressed", String(theme === "dark"));
    document.dispatchEvent(new Event("themechange"));
  };
  const showPreferred = () => show(chosen ?? (system.matches ? "dark" : "light"));

  /** @param {(storage: Storage) => void} use */
  const withStorage = (use) => {
    try {
      use(localStorage);
    } catch {
      // A preview or a private window has none, and the choice then lasts for this visit.
    }
  };

  withStorage((storage) => (chosen = storage.getItem("rtl-theme")));
  root.classList.add("scripted");
  showPreferred();
  button?.addEventListener("click", () => {
    const theme = (chosen = root.dataset.theme === "dark" ? "light" : "dark");
    withStorage((storage) => storage.setItem("rtl-theme", theme));
    showPreferred();
  });
  system.addEventListener("change", showPreferred);
  addEventListener("beforeprint", () => show("light"));
  addEventListener("afterprint", showPreferred);
}
