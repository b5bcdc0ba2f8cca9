// Numbers as people read them.
/* global formatValue */

/** @typedef {bigint | number | string} Nanoseconds */

/**
 * To three digits.
 * @param {Nanoseconds} ns
 */
export const duration = (ns) => formatValue(Number(ns), "duration");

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
