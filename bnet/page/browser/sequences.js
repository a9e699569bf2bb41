// A variable's findings over time as a typed sequence, and back.

import { exclusionOf, findingOf, knownValue } from "./findings.js";
import { valueText } from "./format.js";
import { Refusal } from "./refusal.js";
import { readValue } from "./typing.js";

const GAP = "?";
// After the last step, this says that a sequence which can end goes on.
const GOES_ON = /[\s,;]*(\.\.\.|…)$/;
// A number with a decimal comma, or with commas between its thousands.
const NUMBER_WITH_COMMAS = /^[-+]?(\d+,\d+|\d{1,3}(,\d{3})+(\.\d+)?)$/;

/**
 * One variable of a template at each step. If it `canEnd`, its last state stands for the end.
 * @typedef {{ members: Variable[], canEnd: boolean }} Series
 */

/**
 * Make a typed sequence the findings of a variable, or throw a `Refusal`. A finding whose value stays keeps its kind.
 * @param {Series} series
 * @param {string} text
 * @param {boolean} isSet Whether new values are interventions.
 * @param {Evidence} evidence
 */
export function enterSequence({ members, canEnd }, text, isSet, evidence) {
  const words = stepsOf(members[0], text.trim().replace(GOES_ON, ""));
  const end = members[0].states.length - 1;
  // As in a query, a sequence that can end is a whole one.
  const isComplete = canEnd && words.length > 0 && !GOES_ON.test(text.trim()) && !isSet;
  if (isComplete && words.at(-1) !== members[0].states[end]) words.push(members[0].states[end]);
  if (words.length > members.length) {
    throw new Refusal(`This page has room for ${members.length} steps, and that sequence has ${words.length}.`);
  }

  for (const [step, member] of members.entries()) {
    const word = words[step] ?? GAP;
    const value = word === GAP ? null : readValue(member, word);
    const old = evidence.get(member);
    const stays = value === knownValue(old) && step < words.length;
    if (stays) continue;
    if (value === null) evidence.delete(member);
    else evidence.set(member, findingOf(member, value, isSet));
  }
  // A last step that was not observed still took place.
  const last = members[words.length - 2];
  if (isComplete && last && !evidence.has(last)) evidence.set(last, exclusionOf(last, end));
}

/**
 * Return a variable's findings as they would be typed.
 * @param {Series} series
 * @param {Evidence} evidence
 */
export function sequenceText({ members, canEnd }, evidence) {
  const length = members.findLastIndex((member) => evidence.has(member)) + 1;
  const words = members.slice(0, length).map((member) => {
    const finding = evidence.get(member);
    return finding && knownValue(finding) !== null ? valueText(member, finding) : GAP;
  });
  if (canEnd && length > 0 && words.at(-1) !== members[0].states.at(-1)) words.push("...");
  return words.join(words.some((word) => word.includes(",")) ? "; " : ", ");
}

/**
 * Split a sequence at the strongest separator that it has, so that a comma inside a number is not taken for one.
 * @param {Variable} variable
 * @param {string} text
 */
function stepsOf({ states, equation }, text) {
  if (states.includes(text)) return [text];
  const inner = text.replace(/^\[(.*)\]$/, "$1").trim();
  if (equation && NUMBER_WITH_COMMAS.test(inner)) {
    throw new Refusal(`“${inner}” could be one number or several. Write a decimal point, or a space between steps.`);
  }
  const separators = equation ? [/;/, /\t/, /,\s|,$/, /\s+/, /,/] : [/;/, /\t/, /,/, /\s+/];
  const separator = separators.find((each) => each.test(inner));
  const words = (separator ? inner.split(separator) : [inner]).map((word) => word.trim());
  while (words.at(-1) === "") words.pop();
  return words.map((word) => word || GAP);
}
