// The panel's rankings: how each finding moves the target, and what to observe next.

import { influences, informativeObservations, valuableObservations } from "./analysis.js";
import { button, byId, html, note } from "./dom.js";
import { knownValue } from "./findings.js";
import { findingText, finePercentText, names, numberText } from "./format.js";
import { Refusal } from "./refusal.js";
import { hasOnePossibleState, posteriorOf } from "./variables.js";

/** @import { Network } from "./network.js" */

const MOST_SUGGESTIONS = 10;
// A job gives way to the reader after so many milliseconds.
const TIME_SLICE = 20;
const ONE_FRAME = 20;

export class Rankings {
  /**
   * @param {Network} network
   * @param {(variable: Variable) => void} reveal Brings a variable into sight.
   */
  constructor(network, reveal) {
    this.network = network;
    this.reveal = reveal;
    /** The timer of each element's unfinished job. @type {Map<HTMLElement, number>} */
    this.timers = new Map();
  }

  /**
   * @param {Scene} scene
   * @param {Variable[]} shown
   */
  draw({ view: { evidence, target }, beliefs }, shown) {
    const candidates = shown.filter((each) => each.role === "chance" && knownValue(evidence.get(each)) === null);
    const others = candidates.filter((each) => each !== target);
    const [firstOpen] = this.network.decisions.open(evidence);
    this.fill("influences", target && this.influenceParts(target, evidence, beliefs));
    this.fill("suggestions", target && this.suggestionParts(target, others, evidence, beliefs));
    this.fill("information-values", firstOpen ? this.valueParts(firstOpen, candidates, evidence, beliefs) : null);
  }

  /**
   * Run a job a little at a time, in place of any earlier one, and put the parts that it returns into an element.
   * @param {string} id
   * @param {Generator<void, HTMLElement[]> | null} job
   */
  fill(id, job) {
    const element = byId(id, HTMLElement);
    clearTimeout(this.timers.get(element));
    /** @type {(parts: HTMLElement[], isBusy: boolean) => void} */
    const show = (parts, isBusy) => {
      element.replaceChildren(...parts);
      element.ariaBusy = String(isBusy);
    };
    if (!job) return show([], false);

    const advance = () => {
      const deadline = performance.now() + TIME_SLICE;
      try {
        let step = job.next();
        while (!step.done && performance.now() < deadline) step = job.next();
        if (step.done) return show(step.value, false);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        return show([note(error.message)], false);
      }
      show([note("Working…")], true);
      this.timers.set(element, setTimeout(advance));
    };
    // The beliefs are painted first.
    element.ariaBusy = "true";
    this.timers.set(element, setTimeout(advance, ONE_FRAME));
  }

  /**
   * @param {Variable} target
   * @param {Evidence} evidence
   * @param {Beliefs} beliefs
   */
  *influenceParts(target, evidence, beliefs) {
    const heading = html("h3", {}, "What moves it");
    const causes = this.network.decisions.openCauses(target, evidence);
    if (causes.length > 0) {
      return [
        heading,
        note(`Choose an option for ${names(causes)} first, since the best policy depends on the findings.`),
      ];
    }
    if ([...evidence.values()].every(({ kind }) => kind === "do"))
      return [heading, note("Only observations are ranked here, and there are none yet.")];

    const { state, prior, posterior, items } = yield* influences(this.network, target, evidence, beliefs);
    /** @type {(probabilities: Float64Array) => string} */
    const stateText = (probabilities) => finePercentText(probabilities[state], hasOnePossibleState(probabilities));
    const change = `goes from ${stateText(prior)} to ${stateText(posterior)}.`;
    const rows = items.map(({ variable, finding, shift, without, alone }) =>
      html(
        "tr",
        { "data-name": variable.name, "data-value": shift, "data-without": without[state], "data-alone": alone[state] },
        html("th", { scope: "row" }, findingText(variable, finding), meter(shift / items[0].shift)),
        ...[finePercentText(shift, false), stateText(without), stateText(alone)].map((text) => html("td", {}, text)),
      ),
    );
    return [
      heading,
      html("p", {}, html("b", {}, `${target.name} = ${target.states[state]}`), " ", change),
      ranking(["Finding", "Shift", "Without it", "Alone"], rows),
    ];
  }

  /**
   * @param {Variable} target
   * @param {Variable[]} candidates
   * @param {Evidence} evidence
   * @param {Beliefs} beliefs
   */
  *suggestionParts(target, candidates, evidence, beliefs) {
    const { observable, consequences } = this.network.decisions.splitByObservability(candidates, evidence);
    const found = yield* informativeObservations(this.network, target, observable, evidence, beliefs);
    const isNearlyCertain = found.entropy === 0 && !hasOnePossibleState(posteriorOf(target, beliefs));
    const amount = isNearlyCertain ? "almost no" : `${numberText(found.entropy)} bits of`;
    const parts = [
      html("h3", {}, "What to observe next"),
      html("p", {}, `${target.name} has ${amount} uncertainty left.`),
      ...this.suggestionList(found, "Bits", found.entropy),
    ];
    if (consequences.length > 0) parts.push(note(`${names(consequences)} can be ranked once an option is chosen.`));
    return parts;
  }

  /**
   * @param {Variable} decision
   * @param {Variable[]} candidates
   * @param {Evidence} evidence
   * @param {Beliefs} beliefs
   */
  *valueParts(decision, candidates, evidence, beliefs) {
    const found = yield* valuableObservations(this.network, candidates, evidence, beliefs);
    const heading = html("h3", {}, `Worth observing before ${decision.name}`);
    return [heading, ...this.suggestionList(found, "Value", found.items[0]?.value)];
  }

  /**
   * @param {{ items: { variable: Variable, value: number }[], leftOut: Variable[] }} found
   * @param {string} measure
   * @param {number} most The value that fills a meter.
   */
  suggestionList({ items, leftOut }, measure, most) {
    const useful = items.filter(({ value }) => value > 0);
    const rows = useful.slice(0, MOST_SUGGESTIONS).map(({ variable, value }) => {
      const attributes = { class: "link", "aria-label": `Go to ${variable.name}` };
      const link = button(attributes, () => this.reveal(variable), variable.name);
      const name = html("th", { scope: "row" }, link, meter(value / most));
      return html("tr", { "data-name": variable.name, "data-value": value }, name, html("td", {}, numberText(value)));
    });
    const parts = [];
    if (rows.length > 0) parts.push(ranking(["Variable", measure], rows));
    else
      parts.push(note(leftOut.length > 0 ? "None of the ranked variables would help." : "No observation would help."));
    if (useful.length > rows.length) parts.push(note(`${useful.length - rows.length} more would help less.`));
    if (leftOut.length > 0) parts.push(note(`The page cannot rank ${names(leftOut)}.`));
    return parts;
  }
}

/** @param {number} share */
function meter(share) {
  return html("span", { class: "meter", style: `--share: ${share || 0}` });
}

/**
 * @param {string[]} header
 * @param {HTMLElement[]} rows
 */
function ranking(header, rows) {
  const head = html("tr", {}, ...header.map((text) => html("th", { scope: "col" }, text)));
  return html("table", { class: "ranking" }, html("thead", {}, head), html("tbody", {}, ...rows));
}
