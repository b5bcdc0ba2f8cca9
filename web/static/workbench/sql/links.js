// Which cells of a result lead to the timeline, or to a kernel's page.
import { link } from "../api.js";

/**
 * @typedef {import("./requests.js").Column} Column
 * @typedef {(row: import("./requests.js").Row) => string | null} Linker
 */

/** What the timeline calls a row of each table. @type {Record<string, string>} */
const THINGS = { ops: "op", rocpd_op: "op", calls: "call", markers: "marker", steps: "step" };
const TIMED = ["ops", "calls", "markers", "steps"];

/**
 * The table and column that the values come from. Without a source, the result's own name must do.
 * @param {Column} column
 */
function origin({ name, source }) {
  const [table, column] = (source ?? `.${name}`).toLowerCase().split(".");
  return { table, column };
}

/**
 * @param {Column[]} columns
 * @returns {(Linker | null)[]} One for each column, to be given rows in which it is not NULL.
 */
export function linkers(columns) {
  const origins = columns.map(origin);
  return origins.map(({ table, column }, place) => {
    /** @param {string} name */
    const beside = (name) => origins.findIndex((it, at) => it.table === table && it.column === name && columns[at].type === "integer");
    if (column === "short_name") return (row) => link("kernel", { name: row[place] });
    if (columns[place].type !== "integer") return null;

    const thing = column === "id" ? Object.hasOwn(THINGS, table) && THINGS[table] : column.match(/(?:^|_)(op|call|marker|step)_id$/)?.[1];
    if (thing) return (row) => link("timeline", { [thing]: row[place] });
    if (column !== "start_ns" || !TIMED.includes(table)) return null;

    const [end, length, gpu] = ["end_ns", "duration_ns", "gpu"].map(beside);
    return (row) => {
      const start = BigInt(row[place] ?? 0);
      const stop = row[end] ? BigInt(row[end]) : start + BigInt(row[length] ?? 0);
      return stop > start ? link("timeline", { range: `${start}..${stop}`, gpu: row[gpu] }) : null;
    };
  });
}
