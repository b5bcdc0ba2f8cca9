// The details of the selected op, call, marker, step or frame.
import { link } from "../api.js";
import { el, find } from "../dom.js";
import { count, counted, duration, exactDuration } from "../format.js";
import { fit, mark } from "./selection.js";
import { navigate, on, state } from "./state.js";
import { clock } from "./view.js";
import { action, selector, share, tagged } from "./widgets.js";

/** @import { Child } from "../dom.js" */
/** @import { Brief, Distribution, Item } from "./types.js" */

const panel = find("#item", HTMLElement);

/** @param {string} text */
const aside = (text) => el("small", {}, ` ${text}`);

/** @param {Brief | null | undefined} other */
const reference = (other) => other && [selector(other, other.name), aside(duration(other.whole_ns ?? other.duration_ns))];

/** @param {string[] | null | undefined} lengths */
const sizes = (lengths) => lengths?.map((length) => count(BigInt(length))).join(" × ");

/** @param {Item} item */
function launch({ call, start_ns, whole_ns }) {
  if (!call) return el("small", {}, "not in the trace");
  // Its start may be the selection's, and not its own.
  if (whole_ns) return selector(call, call.name);
  const delay = BigInt(start_ns) - BigInt(call.end_ns);
  return [selector(call, call.name), aside(delay < 0n ? "still running when the op began" : `returned ${duration(delay)} before`)];
}

/** @param {Item} item */
function facts(item) {
  const [isOp, whole] = [item.kind === "op", item.whole_ns ?? item.duration_ns];
  const place = [item.gpu && `GPU ${item.gpu}`, item.queue && `queue ${item.queue}`, item.tid && `thread ${item.tid}`, item.pid && `process ${item.pid}`];
  /** @type {[string, Child | Child[]][]} */
  const all = [
    ["Duration", [el("b", { id: "duration" }, exactDuration(whole)), aside(duration(whole))]],
    ["Cut", isOp && item.whole_ns && `only ${duration(item.duration_ns)} of it lies in the selection, and is drawn`],
    ["Drawn over", !isOp && item.whole_ns && `${duration(item.duration_ns)}, of which the rest was not recorded`],
    [isOp && item.whole_ns ? "Drawn from" : "Start", [clock(BigInt(item.start_ns)), el("small", { title: "start_ns, on the trace’s own clock" }, " ", el("span", { id: "start" }, item.start_ns))]],
    ["On", [...place.filter(Boolean), `${item.kind} id ${item.id}`].join(", ")],
    ["Samples", item.samples !== undefined && [count(item.samples), aside(`${count(item.running ?? 0)} running; the times are only as exact as the samples`)]],
    ["Called from", item.callers?.length ? item.callers.map((caller) => el("div", {}, el("code", {}, caller))) : null],
    ["Step", reference(item.step)],
    ["Phase", !item.step && item.phase],
    ["Operator", item.operator && [item.operator, item.pass && aside(item.pass)]],
    ["Inputs", item.input_dims && el("code", {}, item.input_dims)],
    ["Module", item.module && [item.module, item.region !== item.module && item.region && aside(item.region)]],
    ["Launched by", isOp && launch(item)],
    [item.kind === "step" ? "Marker" : "Inside", reference(item.marker)],
    ["Grid", item.grid && [sizes(item.grid), aside("work-items")]],
    ["Workgroup", sizes(item.workgroup)],
    ["Launch shape", isOp && !item.grid && !item.workgroup && !item.bytes && el("small", {}, "not in the trace")],
    ["Bytes", item.bytes && count(BigInt(item.bytes))],
    ["Batch", item.batch],
    ["Tokens", item.tokens],
    ["Busy", item.busy_ns && [duration(item.busy_ns), aside(`${share(item.busy_ns, item.duration_ns)}, in ${counted(item.ops ?? 0, "op")}`)]],
    ["Period", item.period_ns && duration(item.period_ns)],
    ["Found by", item.method && [item.method, item.excluded && aside(`left out of statistics: ${item.excluded}`)]],
    ["Domain", item.domain],
    ["Arguments", item.args && el("code", {}, item.args)],
    ["Whole name", item.full_name !== item.name && item.full_name && el("code", {}, item.full_name)],
  ];
  return el("dl", { className: "facts" }, ...all.flatMap(([name, value]) => (value ? [el("dt", {}, name), el("dd", {}, ...[value].flat())] : [])));
}

/**
 * @param {Item} op
 * @param {Distribution} distribution
 */
function standing(op, { calls, longer, median_ns, p99_ns, histogram }) {
  if (calls === 1) return el("div", { className: "standing" }, el("small", {}, "The only call of this kernel."));
  const [tallest, own] = [Math.max(...histogram.map(([, , inside]) => inside)), BigInt(op.whole_ns ?? op.duration_ns)];
  const bars = histogram.map(([low, high, inside]) => {
    const onclick = () => navigate({ search: `=${op.short_name} >=${low}ns <=${high}ns` });
    const bar = el("button", { onclick, disabled: inside === 0, ariaCurrent: String(own >= BigInt(low) && own <= BigInt(high)) });
    bar.dataset.tip = bar.ariaLabel = `${counted(inside, "call")} of ${duration(low)} to ${duration(high)}`;
    bar.style.setProperty("--height", inside ? `max(2px, ${(inside * 100) / tallest}%)` : "0px");
    return bar;
  });
  const ratio = median_ns > 0 ? `${(Number(own) / median_ns).toFixed(2)} × the median of ${duration(median_ns)}; ` : "";
  return el(
    "div",
    { className: "standing" },
    el("b", {}, longer === 0 ? `The longest of ${counted(calls, "call")}` : `${count(longer)} of ${counted(calls, "call")} took longer`),
    el("small", {}, `${ratio}p99 is ${duration(p99_ns)}`),
    el("div", { className: `bars c-${op.colour}` }, ...bars),
    el("small", { className: "ends" }, ...[histogram[0][0], histogram[histogram.length - 1][1]].map((end) => el("span", {}, duration(end)))),
  );
}

/** @param {NonNullable<Item["launched"]>} launched */
function launchedOps({ ops, total_ns, first }) {
  const title = ops === 0 ? el("small", {}, "No op is linked to it.") : el("b", {}, `Launched ${counted(ops, "op")}, of ${duration(total_ns)}`);
  const rest = ops > first.length && el("li", {}, el("small", {}, `and ${count(ops - first.length)} more`));
  return el("div", { className: "standing" }, title, el("ul", {}, ...first.map((op) => el("li", {}, ...(reference(op) || []))), rest));
}

function show() {
  const { item } = state;
  panel.hidden = !item;
  if (!item) return;
  const title = el("h3", { title: item.name }, item.colour ? tagged(item.colour, item.name) : item.name);
  const head = el(
    "header",
    {},
    title,
    el("small", {}, item.category ?? item.kind),
    item.short_name && el("a", { className: "control", href: link("kernel", { name: item.short_name }) }, "Kernel page"),
    action("Fit", fit, "Fill the view with it (F)"),
    action("Mark", mark, "Make it the range (M)"),
    Object.assign(action("×", () => navigate({ selected: null, item: null }), "Close (Esc)"), { ariaLabel: "Clear the selection" }),
  );
  const more = item.distribution ? standing(item, item.distribution) : item.launched && launchedOps(item.launched);
  panel.replaceChildren(head, el("div", { className: "panel-body" }, facts(item), more));
}

export function startItemPanel() {
  on(["item"], show);
}
