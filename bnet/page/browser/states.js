// The buttons of a discrete variable's states, which nodes and timelines share.

import { button, html, setIfChanged } from "./dom.js";
import { knownValue } from "./findings.js";
import { distinctText, percentText, probabilityText, rareText } from "./format.js";
import { hasOnePossibleState, posteriorOf } from "./variables.js";

const MARKS = { observation: "✓", do: "▶", explanation: "★" };
const RARE = 0.0005;

export class StateButtons {
  /**
   * @param {Variable} variable
   * @param {Actions} actions
   * @param {"width" | "height"} length The way in which the bars grow.
   */
  constructor(variable, actions, length) {
    this.variable = variable;
    this.buttons = variable.states.map((_, state) => new StateButton(variable, state, actions, length));
    this.elements = this.buttons.map(({ element }) => element);
  }

  /**
   * @param {Scene} scene
   * @param {Beliefs} beliefs
   */
  draw(scene, beliefs) {
    const probabilities = posteriorOf(this.variable, beliefs);
    const isCertain = hasOnePossibleState(probabilities);
    for (const [state, each] of this.buttons.entries()) each.draw(scene, probabilities[state], isCertain);
  }
}

class StateButton {
  /**
   * @param {Variable} variable
   * @param {number} state
   * @param {Actions} actions
   * @param {"width" | "height"} length
   */
  constructor(variable, state, actions, length) {
    this.variable = variable;
    this.state = state;
    this.length = length;
    this.heading = `${variable.name} = ${variable.states[state]}`;
    /** It is known from the first scene on. @type {number | null} */
    this.prior = null;
    this.mark = html("span", { class: "mark" });
    this.percent = html("span", { class: "percent" });
    this.utility = html("span", { class: "option-utility" });
    this.fill = html("span", { class: "fill" });
    this.priorMark = html("span", { class: "prior" });
    const name = html("span", { class: "name" }, variable.states[state]);
    this.digits = html("span", { class: "digits" });
    const bar = html("span", { class: "bar" }, this.fill, this.priorMark, this.digits);
    // The spaces keep the words apart when the text is read as a whole.
    const parts = [this.mark, " ", name, " ", bar, " ", this.percent];
    if (variable.role === "decision") parts.push(" ", this.utility);
    this.element = button({ class: "state" }, (event) => actions.toggle(variable, state, event), ...parts);
    this.element.addEventListener("pointerover", () => this.writeTooltip());
  }

  /**
   * @param {Scene} scene
   * @param {number} probability
   * @param {boolean} isCertain
   */
  draw({ view, prior, optionUtilities, explanation }, probability, isCertain) {
    const { variable, state, element } = this;
    if (this.prior === null) {
      this.prior = posteriorOf(variable, prior)[state];
      this.priorMark.style.setProperty("--share", String(this.prior));
    }
    const finding = view.evidence.get(variable);
    const isChosen = finding !== undefined && knownValue(finding) === state;
    const percent = percentText(probability, isCertain);
    const spoken = [this.heading, percent];
    // One decimal cannot tell rare events apart, and their bars have room for more.
    const digits = probability > 0 && probability < RARE ? rareText(probability) : "";
    if (digits) spoken.push(`probability ${digits}`);

    let mark = "";
    if (isChosen) {
      mark = finding.kind === "do" ? MARKS.do : MARKS.observation;
      spoken.push(tagOf(variable, finding));
    } else if (explanation.get(variable) === state) {
      mark = MARKS.explanation;
      spoken.push("in the likeliest explanation");
    }
    const utilities = optionUtilities.get(variable);
    if (utilities) spoken.push(this.drawUtility(utilities));

    setIfChanged(this.mark, "textContent", mark);
    setIfChanged(this.digits, "textContent", digits);
    setIfChanged(this.percent, "textContent", percent);
    setIfChanged(this.fill.style, this.length, `${Math.round(100 * probability)}%`);
    setIfChanged(element, "ariaLabel", spoken.join(", "));
    setIfChanged(element, "ariaPressed", String(isChosen));
    element.classList.toggle("ruled-out", probability === 0);
    element.dataset.probability = String(probability);
    if (element.title) this.writeTooltip();
  }

  /**
   * Show this option's expected utility, and return it in words.
   * @param {number[]} utilities Those of all the options.
   */
  drawUtility(utilities) {
    const utility = utilities[this.state];
    const isPossible = !Number.isNaN(utility);
    const text = isPossible ? distinctText(utility, utilities) : "–";
    this.utility.textContent = text;
    this.utility.classList.toggle("best", isPossible && !utilities.some((other) => other > utility));
    this.element.dataset.utility = String(utility);
    return isPossible ? `expected utility ${text}` : "ruled out by the evidence";
  }

  writeTooltip() {
    const [probability, prior] = [this.element.dataset.probability, this.prior].map((each) =>
      probabilityText(Number(each)),
    );
    this.element.title = `${this.heading}\nprobability ${probability}, prior ${prior}`;
  }
}

/**
 * Return the word for what the evidence says of a variable.
 * @param {Variable} variable
 * @param {Finding} finding
 */
export function tagOf(variable, finding) {
  if (finding.kind === "do") return variable.role === "decision" ? "chosen" : "intervened";
  return finding.kind === "likelihood" ? "likelihood" : "observed";
}
