// The queries that were run, newest first, kept in the browser.

/** @typedef {{ sql: string, engine: string, at: string }} Entry */

const KEY = "rtl-sql-history-1";
const MOST = 200;
/** All there is in a window that has no storage. @type {Entry[]} */
let entries = [];

/** Read each time, since another tab may have added to it. */
export function recall() {
  try {
    const stored = /** @type {Entry[]} */ (JSON.parse(localStorage.getItem(KEY) ?? "[]"));
    entries = stored.filter(({ sql }) => typeof sql === "string");
  } catch {
    // What this visit has run will do.
  }
  return entries;
}

/** @param {Entry[]} kept */
function keep(kept) {
  entries = kept;
  try {
    localStorage.setItem(KEY, JSON.stringify(kept));
  } catch {
    // The history is a convenience, and must not stand in the way of a query.
  }
}

/**
 * @param {string} sql
 * @param {string} engine
 */
export function remember(sql, engine) {
  if (!sql.trim()) return;
  const others = recall().filter((entry) => entry.sql.trim() !== sql.trim());
  keep([{ sql, engine, at: new Date().toISOString() }, ...others].slice(0, MOST));
}

export const forget = () => keep([]);
