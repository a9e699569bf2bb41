// Densities of one number, and mixtures of them.

import { sumOf } from "./tables.js";

const LOG_ROOT_TAU = Math.log(2 * Math.PI) / 2;
// A density that is infinite at the end of its range is taken at the nearest float, as it is in Python.
const TINY = 2 ** -1022;
const NEARLY_ONE = 1 - 2 ** -53;
// It stands for any logarithm that is lower still, since -Infinity would mean impossible.
const LOWEST_LOG = -1e300;

/**
 * Each family's range, and its log-density within that range.
 * @type {Record<Equation["family"], (...parameters: number[]) => { range: number[], log: (x: number) => number }>}
 */
const FAMILIES = {
  normal: (mean, deviation) => ({
    range: [-Infinity, Infinity],
    log: (x) => logNormal(x - mean, deviation),
  }),
  uniform: (low, high) => ({
    range: [low, high],
    log: () => -Math.log(high - low),
  }),
  exponential: (rate) => ({
    range: [0, Infinity],
    log: (x) => Math.log(rate) - rate * x,
  }),
  lognormal: (mu, sigma) => ({
    range: [TINY, Infinity],
    log: (x) => logNormal(Math.log(x) - mu, sigma) - Math.log(x),
  }),
  weibull: (shape, scale) => ({
    range: [shape > 1 ? TINY : 0, Infinity],
    log: (x) => {
      const logRatio = logOfPositive(x) - Math.log(scale);
      return Math.log(shape / scale) + (shape - 1) * logRatio - Math.exp(shape * logRatio);
    },
  }),
  gamma: (shape, rate) => ({
    range: [shape > 1 ? TINY : 0, Infinity],
    log: (x) => shape * Math.log(rate) + (shape - 1) * logOfPositive(x) - rate * x - logGamma(shape),
  }),
  beta: (a, b) => ({
    range: [a > 1 ? TINY : 0, b > 1 ? NEARLY_ONE : 1],
    log: (x) => {
      const logBeta = logGamma(a) + logGamma(b) - logGamma(a + b);
      return (a - 1) * logOfPositive(x) + (b - 1) * Math.log1p(-Math.min(x, NEARLY_ONE)) - logBeta;
    },
  }),
  poisson: (rate) => ({
    range: [0, rate > 0 ? Infinity : 0],
    log: (x) => x * logOfPositive(rate) - rate - logGamma(x + 1),
  }),
};

/**
 * Return the log-density of a family with some parameters.
 * @param {Equation["family"]} family
 * @param {number[]} parameters
 * @param {number} x
 */
export function logDensity(family, parameters, x) {
  const { range, log } = FAMILIES[family](...parameters);
  return x < range[0] || x > range[1] ? -Infinity : Math.max(log(x), LOWEST_LOG);
}

/**
 * Return the log-density of a normal at some distance from its mean.
 * @param {number} distance
 * @param {number} deviation
 */
export function logNormal(distance, deviation) {
  return Math.max(-((distance / deviation) ** 2) / 2 - Math.log(deviation) - LOG_ROOT_TAU, LOWEST_LOG);
}

/** @param {number} x */
function logOfPositive(x) {
  return Math.log(Math.max(x, TINY));
}

/**
 * Return the logarithm of the gamma function, by its recurrence and Stirling's series.
 * @param {number} x
 * @returns {number}
 */
function logGamma(x) {
  if (x < 20) return logGamma(x + 1) - Math.log(x);
  const series = 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5) - 1 / (1680 * x ** 7);
  return (x - 0.5) * Math.log(x) - x + LOG_ROOT_TAU + series;
}

/**
 * Return the mean and the standard deviation of a mixture.
 * @param {Mixture} mixture
 */
export function momentsOf({ parts }) {
  // Distances from one part's mean keep a value that all the parts share exact.
  const origin = parts[0].mean;
  const mean = origin + sumOf(parts.map((part) => part.weight * (part.mean - origin)));
  const variance = sumOf(parts.map((part) => part.weight * (part.deviation ** 2 + (part.mean - mean) ** 2)));
  return { mean, deviation: Math.sqrt(variance) };
}

/**
 * Return the density of a mixture, without its single values.
 * @param {Mixture} mixture
 * @param {number} x
 */
export function densityAt({ family, parts }, x) {
  let density = 0;
  for (const { weight, deviation, parameters } of parts) {
    if (deviation > 0) density += weight * Math.exp(logDensity(family, parameters, x));
  }
  return density;
}

/**
 * Return the ends of an interval that holds nearly all of a mixture.
 * @param {Mixture} mixture
 */
export function bulkOf({ family, parts }) {
  let [low, high] = [Infinity, -Infinity];
  for (const { weight, mean, deviation, parameters } of parts) {
    // A light part matters only near its mean, and a very light one not at all.
    const isNegligible = weight * parts.length < 0.002;
    if (isNegligible) continue;
    const reach = deviation * (weight > 0.1 ? 3.5 : 2.5);
    const { range } = FAMILIES[family](...parameters);
    low = Math.min(low, Math.max(mean - reach, range[0]));
    high = Math.max(high, Math.min(mean + reach, range[1]));
  }
  return [low, high];
}
