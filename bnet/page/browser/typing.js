// What a reader types: a number or a state.

import { listing } from "./format.js";
import { Refusal } from "./refusal.js";
import { positionOfTrue } from "./variables.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
// As in Python, a number must be small enough to be squared.
const LARGEST_NUMBER = 1e150;
const WORDS_FOR_TRUE = ["t", "yes", "y", "1"];
const WORDS_FOR_FALSE = ["f", "no", "n", "0"];

/**
 * Return the number, or the position of the state, that some text names for a variable, or throw a `Refusal`.
 * @param {Variable} variable
 * @param {string} text
 */
export function readValue(variable, text) {
  return variable.equation ? readNumber(text) : readState(variable, text);
}

/** @param {string} text */
function readNumber(text) {
  const plain = text.trim().replace("−", "-");
  if (!NUMBER.test(plain)) {
    const hint = /\d,\d/.test(plain) ? " Write a decimal point, and no comma between thousands, as in 1200.5." : "";
    throw new Refusal(`“${plain}” is not a number.${hint}`);
  }
  if (Math.abs(Number(plain)) > LARGEST_NUMBER) throw new Refusal(`${plain} is over the limit of 1e150.`);
  return Number(plain);
}

/**
 * @param {Variable} variable
 * @param {string} text
 */
function readState(variable, text) {
  const { name, states } = variable;
  if (states.includes(text)) return states.indexOf(text);
  const word = text.replace(/^["'](.*)["']$/, "$1").toLowerCase();
  const matches = states.filter((state) => state.toLowerCase() === word);
  if (matches.length === 1) return states.indexOf(matches[0]);
  const truePosition = positionOfTrue(variable);
  if (truePosition >= 0 && WORDS_FOR_TRUE.includes(word)) return truePosition;
  if (truePosition >= 0 && WORDS_FOR_FALSE.includes(word)) return 1 - truePosition;
  throw new Refusal(`${name} has no state “${text}”. Its states are ${listing(states)}.`);
}
