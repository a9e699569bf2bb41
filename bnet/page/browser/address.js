// The view as the fragment of the page's address, such as #JohnCalls=true&do:Alarm=false&view:target=Burglary.
// Names and states are percent-encoded, so they never hold the separators. Links that people keep depend on this form.

import { exclusionOf, findingOf } from "./findings.js";
import { valueText } from "./format.js";
import { Refusal } from "./refusal.js";
import { readValue } from "./typing.js";
import { canBeTarget } from "./variables.js";

// An empty fragment means the evidence that the page was written with, so this one stands for no evidence.
const NO_EVIDENCE = "view:none";

/**
 * Return the view that a page opens with.
 * @param {PageData} data
 * @returns {View}
 */
export function firstView({ evidence, variables }) {
  const findings = new Map(evidence.map(({ variable, finding }) => [variables[variable], finding]));
  return { evidence: findings, target: null, showsExplanation: false, isFiltering: false };
}

/**
 * Return the fragment for a view, without its `#`.
 * @param {View} view
 */
export function fragmentOf({ evidence, target, showsExplanation, isFiltering }) {
  const fields = [...evidence].map(([variable, finding]) => {
    const name = encodeURIComponent(variable.name);
    if (finding.kind === "likelihood") {
      const { excluded } = finding;
      return excluded === undefined
        ? `likelihood:${name}`
        : `not:${name}=${encodeURIComponent(variable.states[excluded])}`;
    }
    return `${finding.kind === "do" ? "do:" : ""}${name}=${encodeURIComponent(valueText(variable, finding))}`;
  });
  if (target) fields.push(`view:target=${encodeURIComponent(target.name)}`);
  if (showsExplanation) fields.push("view:explanation");
  if (isFiltering) fields.push("view:filtering");
  return fields.join("&") || NO_EVIDENCE;
}

/**
 * Return the view that a fragment describes, or throw a `Refusal` if any part of it does not fit the page.
 * @param {string} fragment
 * @param {PageData} data
 * @param {Variable[]} shown
 * @returns {View}
 */
export function viewOf(fragment, data, shown) {
  const written = firstView(data);
  if (fragment === "") return written;
  /** @type {(encoded: string) => Variable} */
  const named = (encoded) => {
    const name = decoded(encoded);
    const variable = shown.find((each) => each.name === name);
    if (!variable) throw new Refusal(`The link names “${name}”, which is not a variable of this page.`);
    return variable;
  };

  /** @type {View} */
  const view = { ...written, evidence: new Map() };
  for (const field of fragment.split("&")) {
    const [, prefix = "", key, value = ""] = field.match(/^(?:(\w+):)?([^=]*)(?:=(.*))?$/s) ?? [];
    if (field === NO_EVIDENCE || field === "") continue;
    if (field === "view:explanation") view.showsExplanation = true;
    else if (field === "view:filtering") view.isFiltering = true;
    else if (prefix === "view" && key === "target") view.target = named(value);
    else if (view.evidence.has(named(key))) throw new Refusal(`The link has two findings on ${named(key).name}.`);
    else view.evidence.set(named(key), findingIn(prefix, named(key), value, written.evidence));
  }
  if (view.target && !canBeTarget(view.target)) throw new Refusal(`${view.target.name} cannot be a target.`);
  if (view.isFiltering && !data.canFilter) throw new Refusal("This page has no filtering.");
  return view;
}

/**
 * @param {string} prefix
 * @param {Variable} variable
 * @param {string} encoded
 * @param {Evidence} written
 * @returns {Finding}
 */
function findingIn(prefix, variable, encoded, written) {
  const original = written.get(variable);
  if (prefix === "likelihood" && original?.kind === "likelihood") return original;
  if (prefix === "not" && canBeTarget(variable)) return exclusionOf(variable, readValue(variable, decoded(encoded)));
  const isUtility = variable.role === "utility";
  // A utility has a finding only if the page was written with one.
  const isObservation = prefix === "" && (!isUtility || original !== undefined);
  const isIntervention = prefix === "do" && !isUtility;
  if (!isObservation && !isIntervention) {
    throw new Refusal(`The link has a finding on ${variable.name} that this page cannot take.`);
  }
  return findingOf(variable, readValue(variable, decoded(encoded)), isIntervention);
}

/** @param {string} encoded */
function decoded(encoded) {
  try {
    return decodeURIComponent(encoded);
  } catch {
    throw new Refusal("The link is damaged.");
  }
}
