// Keeps the page of `rtl trace --live` fresh.
"use strict";

const REFRESH_MS = 1000;

/**
 * Changes only what differs, so that focus, selection and scroll positions stay.
 * @param {Node} shown
 * @param {Node} fresh
 */
function bringUpToDate(shown, fresh) {
  const isAlike = shown.cloneNode().isEqualNode(fresh.cloneNode());
  if (!isAlike || shown.childNodes.length !== fresh.childNodes.length) {
    shown.parentNode?.replaceChild(document.importNode(fresh, true), shown);
    return;
  }
  [...shown.childNodes].forEach((child, place) => bringUpToDate(child, fresh.childNodes[place]));
}

async function refresh() {
  try {
    const response = await fetch("sections");
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const fresh of page.querySelectorAll("section")) {
      const shown = document.getElementById(fresh.id);
      if (shown) bringUpToDate(shown, fresh);
    }
  } catch {
    const headline = document.querySelector("h1");
    if (headline) headline.textContent = "The run has ended, or cannot be reached. These are its last figures.";
  }
  setTimeout(refresh, REFRESH_MS);
}

refresh();
