// Completes tables, the columns of the tables that the text names, and functions.
import { syntaxTree } from "../../vendor/codemirror.min.js";
import { identifier } from "./requests.js";

/**
 * @typedef {import("./requests.js").Table} Table
 * @typedef {import("@codemirror/autocomplete").Completion} Completion
 */

/**
 * @param {{ name: string, description: string | null }} named
 * @param {Partial<Completion>} more
 * @returns {Completion}
 */
const option = ({ name, description }, more) => ({ label: name, apply: identifier(name), info: description ?? undefined, ...more });

/** @param {Table} table */
const columnsOf = (table) => table.columns.map((column) => option(column, { type: "property", detail: table.name, boost: 3 }));

/**
 * @param {Pick<import("./requests.js").Schema, "tables" | "functions">} schema
 * @param {import("@codemirror/autocomplete").CompletionContext} context
 * @returns {import("@codemirror/autocomplete").CompletionResult | null}
 */
export function complete({ tables, functions }, context) {
  const { state, pos, explicit } = context;
  if (/String|Comment|Number|Quoted/.test(syntaxTree(state).resolveInner(pos, -1).name)) return null;
  const from = context.matchBefore(/\w+/)?.from ?? pos;
  const [text, before] = [state.doc.toString().toLowerCase(), state.sliceDoc(Math.max(0, from - 200), from).toLowerCase()];
  /** @param {Completion[]} options */
  const offer = (options) => ({ from, options, validFor: /^\w*$/ });
  const words = new Set(text.match(/\w+/g));
  /** @param {string | undefined} word */
  const tableNamed = (word) => tables.find(({ name }) => name.toLowerCase() === word);

  const qualifier = before.match(/(\w+)\.$/)?.[1];
  if (qualifier) {
    const aliased = [...text.matchAll(new RegExp(`(\\w+)\\s+(?:as\\s+)?${qualifier}\\b(?!\\.)`, "g"))];
    const table = [...aliased.map(([, name]) => name), qualifier].map(tableNamed).find(Boolean);
    return table ? offer(columnsOf(table)) : null;
  }
  if (from === pos && !explicit) return null;
  const afterFrom = /\b(from|join)\s+$/.test(before);
  const tableOptions = tables.map((table) => option(table, { type: "class", detail: "table", boost: afterFrom ? 5 : 1 }));
  if (afterFrom) return offer(tableOptions);
  // People write the SELECT list before FROM, and most often over `ops`.
  const named = tables.filter(({ name }) => words.has(name.toLowerCase()));
  const columns = (named.length ? named : tables.filter(({ name }) => name === "ops")).flatMap(columnsOf);
  return offer([...columns, ...tableOptions, ...functions.map((label) => ({ label, type: "function", detail: "function" }))]);
}
