// Bucket elimination on a plan that Python made. Factors and messages are logarithms, so they cannot underflow.

import { addInto, alignment, entriesOf, largestAt, multiplyRows, normaliseRows, summedDown } from "./tables.js";

/** A table for each factor, or null for one that adds nothing. @typedef {(Float64Array | null)[]} Inputs */

// Options tie if they differ by less than this share of the magnitudes of their utilities, as they do in Python.
const TIE = 1e-13;

export class BucketTree {
  /**
   * @param {Bucket[]} plan
   * @param {PageData} data
   */
  constructor(plan, { factors, sizes }) {
    this.sizes = sizes;
    this.entriesOfFactors = factors.map(({ scope }) => entriesOf(scope, sizes));
    this.buckets = plan.map(({ scope, factors: own, children, maximises }) => ({
      scope,
      maximises,
      entries: entriesOf(scope, sizes),
      width: entriesOf(scope.slice(-1), sizes),
      factors: own.map((index) => ({ index, aligned: alignment(scope, factors[index].scope, sizes) })),
      children: children.map((index) => ({ index, aligned: alignment(scope, plan[index].scope.slice(0, -1), sizes) })),
    }));
  }

  /**
   * Return the sum of a bucket's factors and of its children's messages.
   * @param {BucketTree["buckets"][number]} bucket
   * @param {Inputs} inputs
   * @param {Float64Array[]} messages
   */
  gathered(bucket, inputs, messages) {
    const table = new Float64Array(bucket.entries);
    for (const { index, aligned } of bucket.factors) {
      const input = inputs[index];
      if (input) addInto(table, input, aligned);
    }
    for (const { index, aligned } of bucket.children) addInto(table, messages[index], aligned);
    return table;
  }

  /**
   * Sum every variable out. Return the logarithm of the total, and P(variable | separator) for each bucket.
   * @param {Inputs} logs
   */
  collect(logs) {
    /** @type {Float64Array[]} */
    const messages = [];
    const conditionals = this.buckets.map((bucket) => {
      const table = this.gathered(bucket, logs, messages);
      messages.push(normaliseRows(table, bucket.width));
      return table;
    });
    return { logProbability: messages[messages.length - 1][0], conditionals };
  }

  /**
   * Pass from the root to the leaves, which uses up the `conditionals`. Return the posterior of each variable, and
   * the joint posterior of the scope of each factor that is `wanted`.
   * @param {Float64Array[]} conditionals
   * @param {Set<number | undefined>} wanted
   */
  distribute(conditionals, wanted) {
    /** @type {Float64Array[]} */
    const marginals = [];
    /** @type {Float64Array[]} */
    const joints = [];
    for (let position = this.buckets.length - 1; position >= 0; position--) {
      const { scope, width, factors, children } = this.buckets[position];
      const joint = conditionals[position];
      for (const { index, aligned } of children) {
        const child = conditionals[index];
        multiplyRows(child, summedDown(joint, child.length / this.buckets[index].width, aligned));
      }
      for (const { index, aligned } of factors) {
        if (wanted.has(index)) joints[index] = summedDown(joint, this.entriesOfFactors[index], aligned);
      }
      if (scope.length > 0) marginals[scope[scope.length - 1]] = columnSums(joint, width);
    }
    return { marginals, joints };
  }

  /**
   * Return the likeliest states of the variables that the plan maximises over, and their log-probability with the
   * evidence.
   * @param {Inputs} logs
   */
  likeliest(logs) {
    /** @type {Float64Array[]} */
    const messages = [];
    const bestStates = this.buckets.map((bucket) => {
      const { width } = bucket;
      const table = this.gathered(bucket, logs, messages);
      if (!bucket.maximises) {
        messages.push(normaliseRows(table, width));
        return null;
      }
      const best = new Int32Array(table.length / width).map(
        (_, row) => largestAt(table, row * width, (row + 1) * width) % width,
      );
      messages.push(new Float64Array(best.length).map((_, row) => table[row * width + best[row]]));
      return best;
    });

    /** @type {number[]} */
    const states = [];
    for (let position = this.buckets.length - 1; position >= 0; position--) {
      const { scope } = this.buckets[position];
      const best = bestStates[position];
      if (!best) continue;
      const row = scope.slice(0, -1).reduce((index, variable) => index * this.sizes[variable] + states[variable], 0);
      states[scope[scope.length - 1]] = best[row];
    }
    return { states, logJoint: messages[messages.length - 1][0] };
  }

  /**
   * Solve an influence diagram, by elimination over pairs of a probability and an expected utility. Return the
   * maximum expected utility, which is NaN if the evidence is impossible, and the policy for each decision's number.
   * @param {Inputs} logs
   * @param {Inputs} utilities
   */
  solve(logs, utilities) {
    // The expected magnitude of a utility bounds its rounding error, by which ties are judged.
    const magnitudes = utilities.map((table) => table?.map(Math.abs) ?? null);
    /** @type {Record<"logs" | "utilities" | "magnitudes", Float64Array[]>} */
    const messages = { logs: [], utilities: [], magnitudes: [] };
    /** @type {Policy[]} */
    const policies = [];
    for (const bucket of this.buckets) {
      const { scope, width } = bucket;
      const weights = this.gathered(bucket, logs, messages.logs);
      const utility = this.gathered(bucket, utilities, messages.utilities);
      const magnitude = this.gathered(bucket, magnitudes, messages.magnitudes);
      if (bucket.maximises) {
        const policy = bestPolicy(weights, utility, magnitude, width);
        policies[scope[scope.length - 1]] = policy;
        for (let at = 0; at < weights.length; at++) {
          if (at % width !== policy.choices[Math.floor(at / width)]) weights[at] = -Infinity;
        }
      }
      messages.logs.push(normaliseRows(weights, width));
      messages.utilities.push(rowMeans(utility, weights, width));
      messages.magnitudes.push(rowMeans(magnitude, weights, width));
    }
    const root = this.buckets.length - 1;
    const isPossible = messages.logs[root][0] > -Infinity;
    const expectedUtility = withoutCancellation(messages.utilities[root][0], messages.magnitudes[root][0]);
    return { expectedUtility: isPossible ? expectedUtility : Number.NaN, policies };
  }
}

/**
 * Return a sum, or 0 if only rounding sets it apart from 0, given the magnitude of its terms.
 * @param {number} sum
 * @param {number} magnitude
 */
export function withoutCancellation(sum, magnitude) {
  return Math.abs(sum) <= TIE * magnitude ? 0 : sum;
}

/**
 * Return the first of the best possible options in each row, and whether another is as good.
 * @param {Float64Array} logs
 * @param {Float64Array} utility
 * @param {Float64Array} magnitude
 * @param {number} width
 */
function bestPolicy(logs, utility, magnitude, width) {
  const possible = utility.map((value, at) => (logs[at] > -Infinity ? value : -Infinity));
  const choices = new Int32Array(logs.length / width);
  const isTied = new Uint8Array(choices.length);
  for (let row = 0; row < choices.length; row++) {
    const start = row * width;
    const best = largestAt(possible, start, start + width);
    let count = 0;
    for (let at = start + width - 1; at >= start; at--) {
      if (possible[best] - possible[at] <= TIE * (magnitude[best] + magnitude[at])) {
        choices[row] = at - start;
        count++;
      }
    }
    if (count > 1) isTied[row] = 1;
  }
  return { choices, isTied };
}

/**
 * Return the weighted mean of each row.
 * @param {Float64Array} values
 * @param {Float64Array} weights
 * @param {number} width
 */
function rowMeans(values, weights, width) {
  const means = new Float64Array(values.length / width);
  for (let row = 0, at = 0; row < means.length; row++) {
    for (let state = 0; state < width; state++, at++) means[row] += weights[at] * values[at];
  }
  return means;
}

/**
 * Return the sum of each column.
 * @param {Float64Array} table
 * @param {number} width
 */
function columnSums(table, width) {
  const sums = new Float64Array(width);
  for (let at = 0; at < table.length; ) {
    for (let state = 0; state < width; state++) sums[state] += table[at++];
  }
  return sums;
}
