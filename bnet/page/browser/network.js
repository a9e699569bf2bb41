// Exact answers under some evidence: every posterior, and the likeliest explanation.

import { BucketTree, withoutCancellation } from "./buckets.js";
import { Decisions, reachedCases } from "./decisions.js";
import { momentsOf } from "./densities.js";
import { Factors } from "./factors.js";
import { findingText, listing } from "./format.js";
import { Refusal } from "./refusal.js";
import { dot, sumOf } from "./tables.js";
import { factorOf, hasOnePossibleState, numberOf, posteriorOf } from "./variables.js";

// The differences between logarithms beyond this have fewer than ten digits.
const LARGEST_TRUSTED_LOG = 1e6;

export class Network {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.factors = new Factors(data);
    this.decisions = new Decisions(this.factors);
    this.discrete = data.variables.filter(({ factor }) => factor !== undefined);
    this.utilities = data.variables.filter(({ role }) => role === "utility");
    /** It is made when it is first needed. @type {BucketTree | null} */
    this.explanationTree = null;
  }

  /**
   * Return the beliefs under the best policies, or throw a `Refusal`.
   * @param {Evidence} evidence
   */
  answer(evidence) {
    this.decisions.requireNoOpenCauses(evidence);
    const isSolved = this.decisions.open(evidence).length === 0;
    const beliefs = this.beliefs(evidence, isSolved ? new Map() : this.decisions.solve(evidence).policies);
    if (!beliefs) throw this.impossible(evidence);
    return beliefs;
  }

  /**
   * Return every posterior, or null if the evidence is impossible. A decision without a policy takes its first option.
   * @param {Evidence} evidence
   * @param {Policies} policies
   * @returns {Beliefs | null}
   */
  beliefs(evidence, policies = new Map()) {
    const { components, marginalTree } = this.factors;
    const { logs, cases, logConstant } = this.factors.given(evidence, policies);
    const { logProbability, conditionals } = marginalTree.collect(logs);
    if (logProbability === -Infinity) return null;
    if (components.length > 0 && logProbability < -LARGEST_TRUSTED_LOG) {
      throw new Refusal("That value lies so far from what is expected that the page cannot weigh it exactly.");
    }

    const terms = this.utilities.flatMap((utility) => utility.terms ?? []);
    const wanted = [...components, ...terms, ...policies.keys()].map(({ factor }) => factor);
    const { marginals, joints } = marginalTree.distribute(conditionals, new Set(wanted));
    const mixtures = new Map(components.flatMap((each, at) => each.mixtures(cases[at], joints[each.factor], evidence)));
    return {
      logProbability: logProbability + logConstant,
      logProductOfFactors: logProbability,
      probabilities: new Map(this.discrete.map((each) => [each, marginals[numberOf(each, this.data)]])),
      mixtures,
      utilities: new Map(this.utilities.map((each) => [each, expectedValue(each, mixtures.get(each), joints)])),
      policies,
      policyCases: new Map([...policies].map(([each, policy]) => [each, reachedCases(policy, joints[factorOf(each)])])),
    };
  }

  /**
   * Return the jointly likeliest states of some variables, with the logarithm of their posterior, or null if the page
   * has no plan for that.
   * @param {Variable[]} variables
   * @param {Evidence} evidence
   * @param {Beliefs} beliefs
   * @returns {Explanation | null}
   */
  likeliest(variables, evidence, beliefs) {
    if (!this.data.explanationPlan) return null;
    const { policies, logProductOfFactors } = beliefs;
    this.explanationTree ??= new BucketTree(this.data.explanationPlan, this.data);
    const { states, logJoint } = this.explanationTree.likeliest(this.factors.given(evidence, policies).logs);
    return {
      states: new Map(variables.map((variable) => [variable, states[numberOf(variable, this.data)]])),
      logPosterior: logJoint - logProductOfFactors,
      isCertain: variables.every((variable) => hasOnePossibleState(posteriorOf(variable, beliefs))),
    };
  }

  /**
   * Return the refusal of impossible evidence, which names findings of which none can be dropped.
   * @param {Evidence} evidence
   */
  impossible(evidence) {
    const conflict = new Map(evidence);
    for (const [variable, finding] of evidence) {
      // Without its option, a decision would be open, and its consequences could not be observed.
      if (variable.role === "decision") continue;
      conflict.delete(variable);
      if (this.factors.arePossible(this.factors.given(conflict).logs)) conflict.set(variable, finding);
    }
    const texts = [...conflict].map(([variable, finding]) => findingText(variable, finding));
    const reason = texts.length === 1 ? "has probability 0" : "cannot hold together";
    return new Refusal(`That evidence is impossible: ${listing(texts)} ${reason}.`);
  }
}

/**
 * Return the expected value of a utility, from its mixture or from the posteriors of its terms' scopes.
 * @param {Variable} utility
 * @param {Mixture | undefined} mixture
 * @param {Float64Array[]} joints
 */
function expectedValue({ terms = [] }, mixture, joints) {
  if (mixture) return momentsOf(mixture).mean;
  const sum = sumOf(terms.map(({ factor, values }) => dot(values, joints[factor])));
  const magnitude = sumOf(terms.map(({ factor, values }) => dot(values.map(Math.abs), joints[factor])));
  return withoutCancellation(sum, magnitude);
}
