/** From `vendor/chart.umd.min.js`. */
declare const Chart: typeof import("chart.js").Chart;
