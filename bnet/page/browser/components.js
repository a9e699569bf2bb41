// A connected component of continuous variables, conditioned on its readings in each case of its switches.

import { logDensity, logNormal } from "./densities.js";
import { dot, entriesOf, offsets } from "./tables.js";

// Without noise of its own, a variable is certain if what is left of its deviation is under this share of the terms
// that made it. A reading then agrees with it if it is off by no more than this share.
const AGREEMENT = 1e-13;

/**
 * The members in one case. `atoms` counts the readings that have a probability of their own, and no density.
 * @typedef {{ logLikelihood: number, atoms: number, means: number[], deviations: number[] }} Case
 */

export class ContinuousComponent {
  /**
   * @param {Component} component
   * @param {PageData} data
   */
  constructor({ members, factor }, { variables, factors, sizes }) {
    const { scope } = factors[factor];
    this.factor = factor;
    this.caseCount = entriesOf(scope, sizes);
    this.members = members.map((position) => {
      const variable = variables[position];
      const { family, parents, switches, rows } = /** @type {Equation} */ (variable.equation);
      const rowInCase = Array.from(offsets(scope, switches, sizes), (configuration) => rows[configuration]);
      return { variable, family, parents: parents.map((parent) => members.indexOf(parent)), rowInCase };
    });
    /** Most clicks change no reading. @type {{ key: string, cases: Case[] }} */
    this.lastSolved = { key: "", cases: [] };
  }

  /**
   * Return the members in each case, given the evidence.
   * @param {Evidence} evidence
   */
  cases(evidence) {
    const findings = this.members.map(({ variable }) => evidence.get(variable));
    const key = JSON.stringify(findings);
    if (key !== this.lastSolved.key) {
      const isNormal = this.members[0].family === "normal";
      const cases = Array.from({ length: this.caseCount }, (_, index) =>
        isNormal ? this.gaussianCase(index, findings) : this.leafCase(index, findings[0]),
      );
      this.lastSolved = { key, cases };
    }
    return this.lastSolved.cases;
  }

  /**
   * Return each member's posterior, from that of the cases.
   * @param {Case[]} cases
   * @param {Float64Array} weights
   * @param {Evidence} evidence
   * @returns {[Variable, Mixture][]}
   */
  mixtures(cases, weights, evidence) {
    return this.members.map(({ variable, family: ownFamily, rowInCase }, member) => {
      const family = evidence.has(variable) ? "normal" : ownFamily;
      /** @type {Map<string, Mixture["parts"][number]>} */
      const parts = new Map();
      for (const [index, { means, deviations }] of cases.entries()) {
        if (weights[index] === 0) continue;
        const [mean, deviation] = [means[member], deviations[member]];
        const parameters = family === "normal" ? [mean, deviation] : rowInCase[index].slice(2);
        const key = String(parameters);
        const weight = weights[index] + (parts.get(key)?.weight ?? 0);
        parts.set(key, { weight, mean, deviation, parameters });
      }
      return [variable, { family, parts: [...parts.values()] }];
    });
  }

  /**
   * Return one case of a component that is a single variable of a family other than the normal.
   * @param {number} index
   * @param {Finding | undefined} finding
   * @returns {Case}
   */
  leafCase(index, finding) {
    const { family, rowInCase } = this.members[0];
    const [mean, deviation, ...parameters] = rowInCase[index];
    if (!finding || finding.kind === "likelihood") {
      return { logLikelihood: 0, atoms: 0, means: [mean], deviations: [deviation] };
    }
    const logLikelihood = finding.kind === "do" ? 0 : logDensity(family, parameters, finding.value);
    return { logLikelihood, atoms: 0, means: [finding.value], deviations: [0] };
  }

  /**
   * Return one case of a Gaussian network, by a square-root filter that takes the members parents first.
   * @param {number} index
   * @param {(Finding | undefined)[]} findings
   * @returns {Case}
   */
  gaussianCase(index, findings) {
    const count = this.members.length;
    /** @type {Gaussian[]} */
    const gaussians = [];
    let [logLikelihood, atoms] = [0, 0];
    for (const [member, { parents, rowInCase }] of this.members.entries()) {
      const [intercept, noise, ...coefficients] = rowInCase[index];
      const own = new Gaussian(intercept, count);
      own.loadings[member] = noise;
      own.spread = noise;
      for (const [position, parent] of parents.entries()) own.add(gaussians[parent], coefficients[position]);
      if (noise === 0) own.settle();

      const finding = findings[member];
      if (!finding || finding.kind === "likelihood") {
        gaussians.push(own);
        continue;
      }
      if (finding.kind === "observation") {
        const residual = finding.value - own.mean;
        const { deviation } = own;
        if (deviation > 0) {
          logLikelihood += logNormal(residual, deviation);
          const direction = own.loadings.map((loading) => loading / deviation);
          for (const earlier of gaussians) earlier.condition(direction, residual / deviation, noise === 0);
        } else {
          atoms++;
          if (Math.abs(residual) > AGREEMENT * (own.magnitude + Math.abs(finding.value))) logLikelihood = -Infinity;
        }
      }
      gaussians.push(new Gaussian(finding.value, count));
    }
    const means = gaussians.map((each) => each.mean);
    return { logLikelihood, atoms, means, deviations: gaussians.map((each) => each.deviation) };
  }
}

/** A mean, plus a loading on each of some independent standard normals. Its variance is a sum of squares. */
class Gaussian {
  /**
   * @param {number} mean
   * @param {number} noiseCount
   */
  constructor(mean, noiseCount) {
    this.mean = mean;
    this.loadings = new Float64Array(noiseCount);
    // What the mean and the deviation would be if no terms cancelled. They bound the rounding errors.
    this.magnitude = Math.abs(mean);
    this.spread = 0;
  }

  get deviation() {
    return Math.sqrt(dot(this.loadings, this.loadings));
  }

  /**
   * Add a multiple of another.
   * @param {Gaussian} other
   * @param {number} coefficient
   */
  add(other, coefficient) {
    this.mean += coefficient * other.mean;
    this.magnitude += Math.abs(coefficient) * other.magnitude;
    this.spread += Math.abs(coefficient) * other.deviation;
    this.addLoadings(other.loadings, coefficient);
  }

  /**
   * Condition on the standard normals having the value `score` along a unit vector.
   * @param {Float64Array} direction
   * @param {number} score
   * @param {boolean} isExact Whether the reading has no noise of its own, so that it may leave this one certain.
   */
  condition(direction, score, isExact) {
    const along = dot(this.loadings, direction);
    if (along === 0) return;
    this.mean += along * score;
    this.magnitude += Math.abs(along * score);
    this.addLoadings(direction, -along);
    // Gram-Schmidt needs a second pass where a precise reading has cancelled most of a vague prior.
    this.addLoadings(direction, -dot(this.loadings, direction));
    if (isExact) this.settle();
  }

  /** Drop a deviation that is only rounding. */
  settle() {
    if (this.deviation <= AGREEMENT * this.spread) this.loadings.fill(0);
  }

  /**
   * @param {Float64Array} loadings
   * @param {number} coefficient
   */
  addLoadings(loadings, coefficient) {
    for (let at = 0; at < loadings.length; at++) this.loadings[at] += coefficient * loadings[at];
  }
}
