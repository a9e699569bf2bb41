// Making findings, and telling what they say.

import { Refusal } from "./refusal.js";

/**
 * Return the finding that a variable has a value or is set to it, or throw a `Refusal`. A decision is always set.
 * @param {Variable} variable
 * @param {number} value
 * @param {boolean} isSet
 * @returns {Finding}
 */
export function findingOf({ name, role, isInJointTable }, value, isSet) {
  if (isSet && isInJointTable) {
    throw new Refusal(`${name} cannot be set: it is in a joint table, which does not say what causes what.`);
  }
  if (isSet && role === "auxiliary") throw new Refusal(`${name} is an event, and only a variable can be set.`);
  return { kind: isSet || role === "decision" ? "do" : "observation", value };
}

/**
 * Return the finding that a variable is not in some state.
 * @param {Variable} variable
 * @param {number} excluded
 * @returns {Finding}
 */
export function exclusionOf({ states }, excluded) {
  const logs = states.map((_, state) => (state === excluded ? null : 0));
  return { kind: "likelihood", logs, text: `not ${states[excluded]}`, excluded };
}

/**
 * Return the number or the state that a finding gives its variable, or null if there is none or it is a likelihood.
 * @param {Finding | undefined} finding
 */
export function knownValue(finding) {
  return finding === undefined || finding.kind === "likelihood" ? null : finding.value;
}
