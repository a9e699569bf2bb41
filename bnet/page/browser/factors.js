// Evidence as the logarithms of every factor. A finding multiplies its variable's CPT, and an intervention replaces it.

import { BucketTree } from "./buckets.js";
import { ContinuousComponent } from "./components.js";
import { Refusal } from "./refusal.js";
import { entriesOf, logsOfFunction, logsOfTable } from "./tables.js";
import { factorOf } from "./variables.js";

/** @import { Inputs } from "./buckets.js" */
/** @import { Case } from "./components.js" */

export class Factors {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.components = data.components.map((component) => new ContinuousComponent(component, data));
    this.marginalTree = new BucketTree(data.marginalPlan, data);
    /** @type {Float64Array[]} */
    const distinct = [];
    /** The factors that no evidence has touched. @type {Inputs} */
    this.tables = data.factors.map(({ scope, table }) => {
      if (table === null) return null;
      distinct[table] ??= logsOfTable(data.tables[table], data.sizes[scope[scope.length - 1]]);
      return distinct[table];
    });
  }

  /**
   * Return the factors under some evidence, and the cases of each component. A decision without a policy takes its
   * first option. The product of the factors is too small by `logConstant`, which would only cost them digits.
   * @param {Evidence} evidence
   * @param {Policies} policies
   */
  given(evidence, policies = new Map()) {
    const logs = [...this.tables];
    for (const decision of this.data.decisions.map((position) => this.data.variables[position])) {
      const policy = policies.get(decision);
      const width = decision.states.length;
      logs[factorOf(decision)] = policy ? logsOfFunction(policy.choices, width) : this.forced(decision, 0);
    }
    for (const [variable, finding] of evidence) {
      const { factor, states } = variable;
      if (factor === undefined) continue;
      const own = /** @type {Float64Array} */ (logs[factor]);
      logs[factor] =
        finding.kind === "do" ? this.forced(variable, finding.value) : weighed(own, finding, states.length);
    }

    const cases = this.components.map((component) => component.cases(evidence));
    let logConstant = 0;
    for (const [index, { factor, caseCount }] of this.components.entries()) {
      const likelihoods = Float64Array.from(cases[index], (each) => each.logLikelihood);
      if (caseCount === 1 && likelihoods[0] > -Infinity) logConstant += likelihoods[0];
      else logs[factor] = likelihoods;
    }
    this.keepMostAtoms(logs, cases);
    return { logs, cases, logConstant };
  }

  /** @param {Inputs} logs */
  arePossible(logs) {
    return this.marginalTree.collect(logs).logProbability > -Infinity;
  }

  /**
   * Return the CPT that puts a variable in one state, whatever its parents.
   * @param {Variable} variable
   * @param {number} state
   */
  forced(variable, state) {
    const rows = entriesOf(this.data.factors[factorOf(variable)].scope.slice(0, -1), this.data.sizes);
    return logsOfFunction(new Int32Array(rows).fill(state), variable.states.length);
  }

  /**
   * A probability outweighs any density. So rule out each case of a component that has fewer atoms than another that
   * is possible.
   * @param {Inputs} logs
   * @param {Case[][]} cases
   */
  keepMostAtoms(logs, cases) {
    const choices = this.components
      .map(({ factor }, index) => ({ factor, candidates: likelihoodsByAtoms(cases[index]) }))
      .filter(({ candidates }) => candidates.length > 1);
    if (choices.length === 0 || !this.arePossible(logs)) return;

    const unrestricted = [...logs];
    for (const { factor, candidates } of choices) {
      logs[factor] = candidates.find((candidate) => this.arePossible(unrestricted.with(factor, candidate))) ?? null;
    }
    if (!this.arePossible(logs)) {
      throw new Refusal("The page cannot weigh these values: each is exact in some case, and those cases conflict.");
    }
  }
}

/**
 * Return, for each count of atoms from the largest down, the log-likelihoods of only the cases that have so many.
 * @param {Case[]} cases
 */
function likelihoodsByAtoms(cases) {
  const counts = new Set(cases.filter(({ logLikelihood }) => logLikelihood > -Infinity).map(({ atoms }) => atoms));
  return [...counts]
    .sort((first, second) => second - first)
    .map((count) =>
      Float64Array.from(cases, ({ atoms, logLikelihood }) => (atoms === count ? logLikelihood : -Infinity)),
    );
}

/**
 * Return the logarithms of a CPT times the likelihood of a finding on its child, which has `width` states.
 * @param {Float64Array} logs
 * @param {Finding} finding
 * @param {number} width
 */
function weighed(logs, finding, width) {
  const weights =
    finding.kind === "likelihood"
      ? finding.logs.map((log) => log ?? -Infinity)
      : logsOfFunction([finding.value], width);
  return logs.map((log, at) => log + weights[at % width]);
}
