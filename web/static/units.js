// Numbers on axes and in tooltips.
"use strict";
/* exported formatValue, formatRange */

/** @typedef {"duration" | "percent" | "count"} Unit */

/**
 * @param {number} value A duration is in nanoseconds.
 * @param {Unit} unit
 * @param {number} digits Significant digits of a duration, at most.
 * @returns {string}
 */
function formatValue(value, unit, digits = 3) {
  if (unit !== "duration") {
    return value.toLocaleString("en-US", { maximumFractionDigits: 1 }) + (unit === "percent" ? "%" : "");
  }
  const units = ["ns", "µs", "ms", "s"];
  let scaled = Number(value.toPrecision(digits));
  while (Math.abs(scaled) >= 1000 && units.length > 1) {
    scaled /= 1000;
    units.shift();
  }
  return value === 0 ? "0" : `${scaled.toLocaleString("en-US", { maximumSignificantDigits: digits })} ${units[0]}`;
}

/**
 * With as many digits as it takes to tell the ends apart.
 * @param {number} from
 * @param {number} to
 * @param {Unit} unit
 * @returns {string}
 */
function formatRange(from, to, unit) {
  for (let digits = 3; digits < 16; digits++) {
    const ends = [formatValue(from, unit, digits), formatValue(to, unit, digits)];
    if (ends[0] !== ends[1]) return ends.join(" to ");
  }
  return formatValue(from, unit, 15);
}
