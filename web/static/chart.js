// Draws each `data-chart` element with Chart.js. The data is `Chart` of `src/chart.rs`.
"use strict";
/* global Chart, addCursor, formatValue, themeColour */
/* exported drawCharts */

/**
 * @typedef {{ title: string, unit: Unit, max?: number, log?: boolean, hidden?: boolean }} Axis
 * @typedef {{ label: string, colour: string, values: (number | null)[] }} Series
 * @typedef {object} ChartSpec
 * @property {"area" | "bars" | "points"} mark
 * @property {Axis} x
 * @property {Axis} y
 * @property {number[]} xs
 * @property {number | null} end
 * @property {Series[]} series
 * @property {boolean} strip
 */

/**
 * Draws the charts in `parent` that can be seen and are not yet drawn.
 * @type {(parent: ParentNode) => void}
 */
const drawCharts = (() => {
  /** @type {Map<HTMLElement, { spec: ChartSpec, chart: import("chart.js").Chart }>} */
  const drawn = new Map();

  /**
   * @param {ChartSpec} spec
   * @param {Series} series
   * @param {number} place
   */
  function dataset({ mark, xs, end }, { colour, values }, place) {
    const backgroundColor = themeColour(colour);
    if (mark === "bars") {
      return { data: values, backgroundColor, categoryPercentage: 1, barPercentage: 0.92, maxBarThickness: 48, minBarLength: 0 };
    }
    const data = xs.flatMap((x, index) => {
      const y = values[index];
      return y === null ? [] : [{ x, y }];
    });
    if (mark === "points") {
      const pointStyle = ["triangle", "circle", "rect", "rectRot"][place % 4];
      return { data, backgroundColor, pointStyle, borderWidth: 0, showLine: false, pointRadius: data.length > 150 ? 2.2 : 4, clip: 6 };
    }
    if (end !== null) data.push({ x: end, y: data.at(-1)?.y ?? 0 });
    return { data, backgroundColor, stepped: true, fill: place === 0 ? "origin" : "-1", borderWidth: 0, pointRadius: 0 };
  }

  /**
   * @param {Axis} axis
   * @param {boolean} titled
   * @param {object} ticks
   */
  function scale({ title, unit, max, log }, titled, ticks) {
    const color = themeColour("muted");
    /** @param {number | string} value */
    const callback = (value) => formatValue(Number(value), unit, 4);
    return {
      type: log ? "logarithmic" : "linear",
      ...(max === undefined ? {} : { min: 0, max }),
      title: { display: titled && title !== "", text: title, color },
      grid: { color: themeColour("line"), drawTicks: false },
      border: { display: false },
      ticks: { color, callback, padding: 6, precision: 0, maxRotation: 0, autoSkipPadding: 20, ...ticks },
    };
  }

  /**
   * Keeps the ticks of a logarithmic axis at 1, 2 and 5, or at 1 alone over many decades.
   * @param {import("chart.js").Scale} axis
   */
  function thinTicks(axis) {
    const round = axis.max / axis.min > 300 ? /^1e/ : /^[125]e/;
    axis.ticks = axis.ticks.filter(({ value }) => round.test(value.toExponential()));
  }

  /** @param {ChartSpec} spec */
  function scales({ mark, x, y, xs, strip }) {
    /** @param {number} index */
    const callback = (index) => formatValue(xs[index], x.unit, 4);
    const across = scale(x, mark !== "area", { maxTicksLimit: 10, includeBounds: false, display: !x.hidden, ...(mark === "bars" && { callback }) });
    const up = scale(y, true, strip ? { stepSize: y.max, autoSkip: false, font: { size: 10 } } : { maxTicksLimit: y.log ? 12 : 6 });
    return {
      x: {
        ...across,
        bounds: "data",
        ...(mark === "bars" && { type: "category", stacked: true, grid: { display: false } }),
        // Strips must line up, whatever their labels.
        ...(mark === "area" && { afterFit: (/** @type {{ paddingRight: number }} */ axis) => (axis.paddingRight = 20) }),
      },
      y: { ...up, stacked: mark !== "points", ...(y.log ? { afterBuildTicks: thinTicks } : { beginAtZero: true }) },
    };
  }

  /**
   * @param {HTMLElement} box
   * @param {ChartSpec} spec
   */
  function draw(box, spec) {
    const canvas = box.querySelector("canvas") ?? box.appendChild(document.createElement("canvas"));
    const configuration = /** @type {import("chart.js").ChartConfiguration} */ ({
      type: spec.mark === "bars" ? "bar" : "line",
      data: {
        labels: spec.mark === "bars" ? spec.xs : [],
        datasets: spec.series.map((series, place) => dataset(spec, series, place)),
      },
      options: {
        animation: false,
        events: [],
        maintainAspectRatio: false,
        plugins: { legend: { display: false }, tooltip: { enabled: false } },
        scales: scales(spec),
      },
    });
    drawn.get(box)?.chart.destroy();
    drawn.set(box, { spec, chart: new Chart(canvas, configuration) });
  }

  Object.assign(Chart.defaults.font, { family: getComputedStyle(document.body).fontFamily, size: 11.5 });
  document.addEventListener("themechange", () => drawn.forEach(({ spec }, box) => draw(box, spec)));
  matchMedia("print").addEventListener("change", () => drawn.forEach(({ chart }) => chart.resize()));

  return (parent) => {
    const boxes = /** @type {NodeListOf<HTMLElement>} */ (parent.querySelectorAll("[data-chart]"));
    for (const box of [...boxes].filter((box) => !drawn.has(box) && !box.closest("[hidden]"))) {
      const spec = /** @type {ChartSpec} */ (JSON.parse(box.dataset.chart ?? ""));
      draw(box, spec);
      addCursor(box, spec, () => drawn.get(box)?.chart);
    }
  };
})();
