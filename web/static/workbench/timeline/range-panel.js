// The kernels, phases and idle causes of the range.
import { get, getJson, link } from "../api.js";
import { el, find, save, showState } from "../dom.js";
import { count, counted, duration, exactDuration, percent } from "../format.js";
import { complain, messageOf } from "./banner.js";
import { latestOnly } from "./latest.js";
import { showBeside } from "./rows.js";
import { navigate, on, set, state } from "./state.js";
import { allowed, clock, lengthOf, padded } from "./view.js";
import { action, selector, share, table, tagged } from "./widgets.js";

/** @import { Gap, RangeAnswer, Stretch } from "./types.js" */

const panel = find("#range", HTMLElement);
const body = el("div", { className: "panel-body" });
const request = latestOnly((error) => showState(body, "error", messageOf(error), show));
/** @type {Promise<void>} Settles when the panel is filled. */
let filled = Promise.resolve();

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
  return el("div", { className: "wide" }, drawn, rest);
}

/** @param {Gap} gap */
function longestGap({ gpu, start_ns, end_ns, host_call: call, host_call_ns, host_function, marker }) {
  const link = call && selector(call, call.name);
  link?.addEventListener("click", () => showBeside(gpu, call?.track ?? null));
  const host = link && [" The host spent ", duration(host_call_ns ?? 0), " of it in ", link, "."];
  const length = duration(BigInt(end_ns) - BigInt(start_ns));
  return el("p", { id: "gap" }, `The longest gap is ${length}, on GPU ${gpu}`, marker && `, during ${marker}`, host_function && `, in ${host_function}`, ".", ...(host ?? []));
}

/** @param {RangeAnswer} answer */
function remarks({ ops, gpus, longest_gap, unrecorded_ns, left_out_ns }) {
  const holes = [[left_out_ns, "selected"], [unrecorded_ns, "recorded"]].filter(([ns]) => ns !== "0");
  const sentences = holes.map(([ns, word]) => `${duration(ns)}${gpus > 1 ? ", added up over the GPUs," : ""} was not ${word}, and is neither busy nor idle.`);
  if (ops === 0) sentences.unshift("This range has no op.");
  return el("div", { className: "remarks" }, sentences.length > 0 && el("p", {}, sentences.join(" ")), longest_gap && longestGap(longest_gap));
}

/**
 * A file needs an op, so that of an idle range has the whole gap and the ops on either side.
 * @param {Stretch} range
 * @param {string} gpu
 * @param {RangeAnswer} answer
 */
async function download(range, gpu, { ops, longest_gap: gap }) {
  const window = ops === 0 && gap ? { from: BigInt(gap.start_ns) - 1n, to: BigInt(gap.end_ns) + 1n } : range;
  const response = await get("pftrace", { ...window, gpu });
  save(await response.blob(), response.headers.get("content-disposition")?.split('"')[1] ?? "part.pftrace");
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
 * @param {HTMLElement} pftrace
 */
function header(range, summary, pftrace) {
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
    pftrace,
    action("Fit", () => navigate({ view: allowed(padded(range, 12n)) }), "Fill the view with it"),
    Object.assign(action("×", () => navigate({ range: null, gpu: "" }), "Close"), { ariaLabel: "Clear the range" }),
  );
}

function show() {
  const { range, gpu } = state;
  panel.hidden = !range;
  set({ hostCall: null });
  filled = request(async (signal) => {
    if (!range) return;
    const [summary, hadFocus] = [el("small"), panel.contains(document.activeElement)];
    const pftrace = el("button", { className: "control", disabled: true, title: "Download it for Perfetto" }, "pftrace");
    panel.replaceChildren(header(range, summary, pftrace), body);
    if (hadFocus) panel.querySelector("select")?.focus();
    showState(body, "loading", "Adding up the range…");
    const answer = /** @type {RangeAnswer} */ (await getJson("range", { ...range, gpu }, signal));
    summary.textContent = `${counted(answer.ops, "op")} on ${counted(answer.gpus, "GPU")}, of ${duration(answer.total_ns)} in all`;
    pftrace.disabled = answer.ops === 0 && !answer.longest_gap;
    pftrace.onclick = () => download(range, gpu, answer).catch(complain);
    const gaps = answer.idle.length > 0 ? idle(answer) : el("p", { className: "left-out" }, "No idle gap.");
    const [wide, narrow] = [answer.ops > 0 ? kernels(answer) : el("div", { className: "wide" }), el("div", { className: "narrow" })];
    wide.prepend(remarks(answer));
    narrow.append(...(answer.phases.length > 0 ? [phases(answer)] : []), gaps);
    body.replaceChildren(wide, narrow);
    if (answer.ops === 0 && answer.gpus === 1) set({ hostCall: answer.longest_gap?.host_call ?? null });
  });
}

/** If the range turns out to be an idle gap, shows the host's call beside its GPU. */
export async function revealHostCall() {
  const { range, gpu } = state;
  await filled;
  if (state.range === range && state.hostCall) showBeside(gpu, state.hostCall.track);
}

export function startRangePanel() {
  on(["range", "gpu"], show);
}
