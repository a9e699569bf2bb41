// The decisions of an influence diagram: which are open, what they can change, and their best policies.

import { BucketTree } from "./buckets.js";
import { names } from "./format.js";
import { Refusal } from "./refusal.js";
import { sumOf } from "./tables.js";
import { factorOf, numberOf } from "./variables.js";

/** @import { Inputs } from "./buckets.js" */
/** @import { Factors } from "./factors.js" */

export class Decisions {
  /** @param {Factors} factors */
  constructor(factors) {
    this.factors = factors;
    this.data = factors.data;
    this.all = this.data.decisions.map((position) => this.data.variables[position]);
    this.tree = new BucketTree(this.data.decisionPlan, this.data);
  }

  /**
   * Return the maximum expected utility, which is NaN if the evidence is impossible, and the policies that reach it.
   * @param {Evidence} evidence
   */
  solve(evidence) {
    const { logs, cases } = this.factors.given(evidence);
    const open = this.open(evidence);
    for (const decision of open) logs[factorOf(decision)] = null;

    /** @type {Inputs} */
    const utilities = logs.map(() => null);
    for (const { factor, values } of this.data.variables.flatMap(({ terms = [] }) => terms)) {
      utilities[factor] = Float64Array.from(values);
    }
    for (const [index, { members, factor }] of this.factors.components.entries()) {
      const isUtility = members.map(({ variable }) => variable.role === "utility");
      utilities[factor] = Float64Array.from(cases[index], ({ means }) => sumOf(means.filter((_, at) => isUtility[at])));
    }

    const { expectedUtility, policies } = this.tree.solve(logs, utilities);
    return { expectedUtility, policies: new Map(open.map((each) => [each, policies[numberOf(each, this.data)]])) };
  }

  /**
   * Return the maximum expected utility with each option of each decision imposed.
   * @param {Evidence} evidence
   */
  optionUtilities(evidence) {
    /** @type {(decision: Variable, value: number) => number} */
    const imposing = (decision, value) =>
      this.solve(new Map(evidence).set(decision, { kind: "do", value })).expectedUtility;
    return new Map(this.all.map((each) => [each, each.states.map((_, option) => imposing(each, option))]));
  }

  /**
   * Return the decisions that the evidence does not impose, in the order in which they are made.
   * @param {Evidence} evidence
   */
  open(evidence) {
    return this.all.filter((decision) => !evidence.has(decision));
  }

  /**
   * Return the open decisions that can change a variable.
   * @param {Variable} variable
   * @param {Evidence} evidence
   */
  openCauses(variable, evidence) {
    const open = this.open(evidence);
    if (open.length === 0) return [];
    const ancestors = new Set([variable]);
    for (const each of ancestors) {
      if (evidence.get(each)?.kind === "do") continue;
      for (const parent of each.parents) ancestors.add(this.data.variables[parent]);
    }
    return open.filter((decision) => ancestors.has(decision));
  }

  /**
   * Split some variables into those that can be observed, and the consequences of open decisions.
   * @param {Variable[]} variables
   * @param {Evidence} evidence
   */
  splitByObservability(variables, evidence) {
    /** @type {Record<"observable" | "consequences", Variable[]>} */
    const split = { observable: [], consequences: [] };
    for (const variable of variables) {
      if (this.openCauses(variable, evidence).length === 0) split.observable.push(variable);
      else split.consequences.push(variable);
    }
    return split;
  }

  /**
   * Throw a `Refusal` if a consequence of an open decision is observed.
   * @param {Evidence} evidence
   */
  requireNoOpenCauses(evidence) {
    for (const variable of evidence.keys()) {
      const causes = this.openCauses(variable, evidence);
      if (causes.length === 0) continue;
      throw new Refusal(
        `${variable.name} is a consequence of ${names(causes)}. Choose an option there before you observe ` +
          `${variable.name}, and remove that finding before you take the option back.`,
      );
    }
  }
}

/**
 * Return the cases of a policy that can occur, each with its row in the policy's table.
 * @param {Policy} policy
 * @param {Float64Array} joint The posterior of the cases and the options.
 * @returns {PolicyCase[]}
 */
export function reachedCases({ choices, isTied }, joint) {
  const options = joint.length / choices.length;
  const cases = [];
  for (const [row, option] of choices.entries()) {
    const probability = joint[row * options + option];
    if (probability > 0) cases.push({ row, option, probability, isTied: isTied[row] === 1 });
  }
  return cases;
}
