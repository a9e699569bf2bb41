// The panel's lists: the evidence with its probability, the expected utility, and the likeliest explanation.

import { withoutCancellation } from "./buckets.js";
import { button, byId, html, note } from "./dom.js";
import { exponentialText, findingText, names, numberText } from "./format.js";
import { tagOf } from "./states.js";
import { sumOf } from "./tables.js";

const UNCERTAIN_CAUSES =
  "This model was learned from data that left some causes open. The effect of an intervention may depend on the " +
  "direction of a line that has no arrowhead, or on a variable that was never observed.";

/**
 * List the evidence, and say how probable it is.
 * @param {Scene} scene
 * @param {PageData} data
 * @param {Actions} actions
 */
export function drawEvidence({ view: { evidence }, beliefs }, data, actions) {
  const items = [...evidence].map(([variable, finding]) => {
    const remove = () => {
      actions.update((view) => view.evidence.delete(variable));
      byId("undo", HTMLElement).focus({ preventScroll: true });
    };
    const attributes = { class: "remove", "aria-label": `Remove the finding on ${variable.name}` };
    const text = html("span", { title: tagOf(variable, finding) }, findingText(variable, finding));
    return html("li", { "data-finding": finding.kind }, text, button(attributes, remove, "×"));
  });
  byId("findings", HTMLElement).replaceChildren(...items);
  byId("no-findings", HTMLElement).hidden = evidence.size > 0;
  byId("clear", HTMLButtonElement).ariaDisabled = String(evidence.size === 0);

  const measure = measureOf(evidence);
  byId("evidence-total", HTMLElement).hidden = measure === null;
  byId("evidence-measure", HTMLElement).textContent = measure;
  const probability = byId("evidence-probability", HTMLElement);
  probability.textContent = exponentialText(beliefs.logProbability);
  probability.dataset.log = String(beliefs.logProbability);
  byId("uncertain-causes", HTMLElement).textContent = needsCaution(evidence, data) ? UNCERTAIN_CAUSES : "";
}

/**
 * Show the total expected utility, and the policies that it assumes.
 * @param {Scene} scene
 */
export function drawUtility(scene) {
  byId("utility", HTMLElement).hidden = scene.beliefs.utilities.size === 0;
  const total = totalUtility(scene.beliefs);
  const shown = byId("expected-utility", HTMLElement);
  shown.textContent = numberText(total);
  shown.dataset.value = String(total);
  byId("policy-note", HTMLElement).textContent = policySentences(scene).join(" ");
}

/**
 * List the likeliest explanation, or say that the page has none.
 * @param {Explanation | null} explanation
 */
export function drawExplanation(explanation) {
  const body = byId("explanation-body", HTMLElement);
  if (!explanation) {
    body.replaceChildren(note("This model's likeliest explanation needs tables that are too large for a page."));
    return;
  }
  if (explanation.states.size === 0) {
    body.replaceChildren(note("There is no unobserved variable with states to explain."));
    return;
  }
  const log = explanation.logPosterior;
  const digits = exponentialText(log);
  const text = digits === "1" && !explanation.isCertain ? "≈1" : digits;
  const probability = html("b", { id: "explanation-probability", "data-log": log }, text);
  const items = [...explanation.states].map(([{ name, states }, state]) =>
    html("li", {}, html("span", {}, name), " = ", html("b", {}, states[state])),
  );
  body.replaceChildren(
    html("p", { class: "total" }, "Probability given the evidence", " ", probability),
    html("ul", { class: "assignment scrolls", tabindex: 0 }, ...items),
    note("These states, marked ★, are the likeliest together. Each alone need not be."),
  );
}

/**
 * Return what the panel says of a scene as sentences, to go under a picture of it.
 * @param {Scene} scene
 * @param {PageData} data
 */
export function captionOf(scene, data) {
  const { view, beliefs, explanation } = scene;
  const findings = [...view.evidence].map(([variable, finding]) => findingText(variable, finding));
  const measure = measureOf(view.evidence);
  const sentences = [];
  if (findings.length > 0) sentences.push(`Given ${findings.join(", ")}.`);
  if (measure) sentences.push(`${measure}: ${exponentialText(beliefs.logProbability)}.`);
  if (needsCaution(view.evidence, data)) sentences.push(UNCERTAIN_CAUSES);
  if (beliefs.utilities.size > 0) sentences.push(`Expected utility: ${numberText(totalUtility(beliefs))}.`);
  sentences.push(...policySentences(scene));
  if (explanation.size > 0) sentences.push("★ marks the likeliest explanation.");
  if (view.isFiltering) sentences.push("Each step is given only the evidence up to it.");
  return sentences;
}

/**
 * Return what the probability of some evidence is called, or null if nothing is observed.
 * @param {Evidence} evidence
 */
function measureOf(evidence) {
  const observed = [...evidence].filter(([, { kind }]) => kind !== "do");
  if (observed.length === 0) return null;
  return observed.some(([{ equation }]) => equation) ? "Density of the evidence" : "Probability of the evidence";
}

/**
 * @param {Evidence} evidence
 * @param {PageData} data
 */
function needsCaution(evidence, { hasUncertainCauses }) {
  return hasUncertainCauses && [...evidence].some(([{ role }, { kind }]) => kind === "do" && role !== "decision");
}

/** @param {Beliefs} beliefs */
function totalUtility({ utilities }) {
  const values = [...utilities.values()];
  return withoutCancellation(sumOf(values), sumOf(values.map(Math.abs)));
}

/** @param {Scene} scene */
function policySentences({ beliefs: { policyCases }, optionUtilities }) {
  const open = [...policyCases.keys()];
  const tied = open.filter((decision) => policyCases.get(decision)?.some(({ isTied }) => isTied));
  const sentences = [];
  if (open.length > 0) sentences.push(`All the beliefs assume the best policy for ${names(open)}.`);
  if (tied.length > 0) sentences.push(`Several options of ${names(tied)} are equally good, and the first is taken.`);
  if (optionUtilities.size > 0) {
    sentences.push("Beside each option is the expected utility of taking it, whatever else is observed first.");
  }
  return sentences;
}
