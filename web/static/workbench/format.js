// Numbers as people read them.

/** @typedef {bigint | number | string} Nanoseconds */

/**
 * To three digits, as the report's tables write it.
 * @param {Nanoseconds} ns
 */
export function duration(ns) {
  const rounded = Number(Number(ns).toPrecision(3));
  if (Math.abs(rounded) < 1000) return `${Math.round(rounded)} ns`;
  const unit = Math.min(Math.floor(Math.log10(Math.abs(rounded)) / 3), 3);
  const scaled = rounded / 1000 ** unit;
  return `${Math.abs(scaled) < 1000 ? scaled.toPrecision(3) : count(scaled)} ${["µs", "ms", "s"][unit - 1]}`;
}

/** @param {Nanoseconds} ns An integer. */
export const exactDuration = (ns) => `${BigInt(ns).toLocaleString("en-US")} ns`;

/** @param {number | bigint} value */
export const count = (value) => value.toLocaleString("en-US");

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export const percent = (value) => (value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`);

/**
 * @param {number} low
 * @param {number} high
 */
export const spread = (low, high) => [...new Set([low, high].map(count))].join(" to ");
