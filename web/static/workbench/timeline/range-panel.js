// The kernels, phases and idle causes of the range.
import { getJson, link } from "../api.js";
import { el, find, showState } from "../dom.js";
import { count, counted, duration, exactDuration, percent } from "../format.js";
import { messageOf } from "./banner.js";
import { latestOnly } from "./latest.js";
import { navigate, on, state } from "./state.js";
import { allowed, clock, lengthOf, padded } from "./view.js";
import { action, selector, share, table, tagged } from "./widgets.js";

/** @import { RangeAnswer, Stretch } from "./types.js" */

const panel = find("#range", HTMLElement);
const body = el("div", { className: "panel-body" });
const request = latestOnly((error) => showState(body, "error", messageOf(error), show));

/** @param {RangeAnswer} answer */
function kernels({ kernels, kernel_count, total_ns }) {
  const drawn = table("Kernels in the range", kernels, [
    {
      title: "Kernel",
      className: "name",
      cell: ({ colour, short_name: name }) => tagged(colour, el("a", { href: link("kernel", { name }), title: name }, name)),
    },
    { title: "Share", cell: (row) => share(row.total_ns, total_ns) },
    { title: "Total", cell: (row) => duration(row.total_ns), value: (row) => row.total_ns },
    {
      title: "Calls",
      cell: (row) => el("button", { className: "link", title: "Highlight them", onclick: () => navigate({ search: `=${row.short_name}` }) }, count(row.calls)),
      value: (row) => row.calls,
    },
    { title: "Median", cell: (row) => duration(row.median_ns), value: (row) => row.median_ns },
    { title: "p99", cell: (row) => duration(row.p99_ns), value: (row) => row.p99_ns },
    { title: "Longest", cell: (row) => selector({ kind: "op", id: row.slowest_op }, duration(row.max_ns)), value: (row) => row.max_ns },
  ]);
  const rest = kernel_count > kernels.length && el("p", { className: "left-out" }, `The largest ${count(kernels.length)} of ${count(kernel_count)}.`);
  return el("div", { className: "wide" }, kernels.length > 0 ? drawn : el("p", { className: "state empty" }, "No op ran in this range."), rest);
}

/** @param {RangeAnswer} answer */
function phases({ phases, total_ns }) {
  return table("Phases in the range", phases, [
    { title: "Phase", className: "text", cell: (row) => tagged(row.colour, row.phase ?? "No phase") },
    { title: "Share", cell: (row) => share(row.total_ns, total_ns) },
    { title: "Total", cell: (row) => duration(row.total_ns) },
    { title: "Steps", cell: (row) => (row.phase ? count(row.steps) : "–") },
  ]);
}

/** @param {RangeAnswer} answer */
function idle({ idle }) {
  return table("Idle causes in the range", idle, [
    {
      title: "Idle cause",
      className: "text",
      cell: (row) => el("span", { title: row.meaning }, tagged(row.colour, row.title), row.graph && el("small", {}, ` ${row.graph} graphs`)),
    },
    { title: "Of range", cell: (row) => percent(row.percent ?? 0) },
    { title: "Total", cell: (row) => duration(row.idle_ns) },
    { title: "Gaps", cell: (row) => count(row.gaps) },
  ]);
}

/**
 * @param {Stretch} range
 * @param {HTMLElement} summary
 */
function header(range, summary) {
  const numbers = state.layout.groups.flatMap(({ gpu, summary }) => (summary === null ? [] : (gpu ?? [])));
  const gpus = el("select", { className: "control", ariaLabel: "GPU" }, new Option("All GPUs", ""), ...numbers.map((gpu) => new Option(`GPU ${gpu}`, gpu)));
  Object.assign(gpus, { value: state.gpu, onchange: () => navigate({ gpu: gpus.value }) });
  const query = `SELECT * FROM ops WHERE end_ns > ${range.from} AND start_ns < ${range.to}${numbers.includes(state.gpu) ? ` AND gpu = ${state.gpu}` : ""}`;
  const title = `${exactDuration(lengthOf(range))}, from ${clock(range.from)} to ${clock(range.to)}`;
  return el(
    "header",
    {},
    el("h3", { title }, `Range of ${duration(lengthOf(range))}`),
    summary,
    numbers.length > 1 && gpus,
    el("a", { className: "control", href: link("sql", { q: query }), title: "Query its ops" }, "SQL"),
    el("a", { className: "control", href: link("api/v1/pftrace", { ...range }), download: "", title: "Download it for Perfetto" }, "pftrace"),
    action("Fit", () => navigate({ view: allowed(padded(range, 12n)) }), "Fill the view with it"),
    Object.assign(action("×", () => navigate({ range: null, gpu: "" }), "Close"), { ariaLabel: "Clear the range" }),
  );
}

function show() {
  const { range, gpu } = state;
  panel.hidden = !range;
  request(async (signal) => {
    if (!range) return;
    const [summary, hadFocus] = [el("small"), panel.contains(document.activeElement)];
    panel.replaceChildren(header(range, summary), body);
    if (hadFocus) panel.querySelector("select")?.focus();
    showState(body, "loading", "Adding up the range…");
    const answer = /** @type {RangeAnswer} */ (await getJson("range", { ...range, gpu }, signal));
    summary.textContent = `${counted(answer.ops, "op")} on ${counted(answer.gpus, "GPU")}, of ${duration(answer.total_ns)} in all`;
    const gaps = answer.idle.length > 0 ? idle(answer) : el("p", { className: "left-out" }, "No gap between ops.");
    body.replaceChildren(kernels(answer), el("div", { className: "narrow" }, answer.phases.length > 0 && phases(answer), gaps));
  });
}

export function startRangePanel() {
  on(["range", "gpu"], show);
}
