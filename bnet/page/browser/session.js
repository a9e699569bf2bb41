// The current view and the earlier ones. A new view takes the place of the current one only once all its answers exist.

import { firstView, fragmentOf, viewOf } from "./address.js";
import { Details } from "./details.js";
import { Diagram } from "./diagram.js";
import { byId, html } from "./dom.js";
import { findingOf, knownValue } from "./findings.js";
import { Network } from "./network.js";
import { drawEvidence, drawExplanation, drawUtility } from "./panel.js";
import { Rankings } from "./rankings.js";
import { Refusal } from "./refusal.js";
import { enterSequence } from "./sequences.js";
import { Timelines } from "./timelines.js";
import { readValue } from "./typing.js";
import { canBeTarget } from "./variables.js";

/** @import { Series } from "./sequences.js" */

/** @implements {Actions} */
export class Session {
  /**
   * @param {PageData} data
   * @param {(element: HTMLElement) => void} goTo Brings a node or a track into sight.
   */
  constructor(data, goTo) {
    this.data = data;
    this.network = new Network(data);
    this.diagram = new Diagram(data, this);
    this.timelines = new Timelines(data, this);
    this.details = new Details(this.network, this);
    this.rankings = new Rankings(this.network, (variable) => goTo(this.elementOf(variable)));
    this.shown = [...this.diagram.nodes.map(({ variable }) => variable), ...this.timelines.places.keys()];
    this.targets = this.shown.filter(canBeTarget);
    byId("target", HTMLSelectElement).append(...this.targets.map(({ name }) => html("option", {}, name)));

    const prior = this.network.answer(new Map());
    const view = { ...firstView(data), evidence: new Map() };
    /** @type {Scene} */
    this.scene = { view, beliefs: prior, prior, optionUtilities: new Map(), explanation: new Map() };
    /** @type {Evidence[]} */
    this.earlierEvidence = [];
  }

  get view() {
    return this.scene.view;
  }

  /** Show the view of the address or, if that is refused, the one that the page was written with, or the prior. */
  open() {
    const fragment = location.hash.slice(1);
    const outcome = `The page opens without ${fragment ? "the link's" : "its"} evidence.`;
    if (!this.attempt(() => this.show(viewOf(fragment, this.data, this.shown)), outcome)) {
      const { textContent } = byId("message", HTMLElement);
      if (!this.attempt(() => this.show(firstView(this.data)), "")) this.show(this.view);
      byId("message", HTMLElement).textContent = textContent;
    }
    this.drawControls();
  }

  /** Show the view of an address that the reader has changed. */
  followAddress() {
    const fragment = location.hash.slice(1);
    this.update((view) => Object.assign(view, viewOf(fragment, this.data, this.shown)));
  }

  /** @param {(view: View) => void} change */
  update(change) {
    const before = this.view;
    const isDone = this.attempt(() => {
      const view = { ...before, evidence: new Map(before.evidence) };
      change(view);
      this.show(view);
      const hasOtherEvidence = fragmentOf({ ...before, evidence: view.evidence }) !== fragmentOf(before);
      if (hasOtherEvidence) this.earlierEvidence.push(before.evidence);
    }, "Nothing was changed.");
    this.record();
    return isDone;
  }

  undo() {
    const evidence = this.earlierEvidence.pop();
    if (evidence) this.attempt(() => this.show({ ...this.view, evidence }), "");
    this.record();
  }

  /**
   * @param {Variable} variable
   * @param {number} state
   * @param {MouseEvent} event
   */
  toggle(variable, state, event) {
    this.update(({ evidence }) => {
      const old = evidence.get(variable);
      const isSet = event.shiftKey || isIntervening();
      const isSame = knownValue(old) === state;
      const becomesIntervention = isSet && old?.kind === "observation";
      if (isSame && !becomesIntervention) evidence.delete(variable);
      else evidence.set(variable, findingOf(variable, state, isSet));
    });
  }

  /**
   * @param {Variable} variable
   * @param {string} text
   */
  typeValue(variable, text) {
    return this.update(({ evidence }) => {
      if (text.trim() === "") evidence.delete(variable);
      else evidence.set(variable, findingOf(variable, readValue(variable, text), isIntervening()));
    });
  }

  /**
   * @param {Series} series
   * @param {string} text
   */
  typeSequence(series, text) {
    return this.update(({ evidence }) => enterSequence(series, text, isIntervening(), evidence));
  }

  /**
   * @param {Variable} variable
   * @param {Description} description
   */
  describe(variable, description) {
    this.details.subject = { variable, description };
    this.details.draw(this.scene);
    this.diagram.select(variable);
    this.details.section.scrollIntoView({ block: "nearest" });
  }

  closeDetails() {
    const described = this.details.subject?.variable;
    this.details.subject = null;
    this.details.draw(this.scene);
    this.diagram.select(null);
    if (described) this.elementOf(described).querySelector("button")?.focus();
  }

  /**
   * Work out all that a view shows, which may throw a `Refusal`, and only then draw it.
   * @param {View} view
   */
  show(view) {
    const { network, timelines } = this;
    const { evidence } = view;
    const beliefs = evidence.size === 0 ? this.scene.prior : network.answer(evidence);
    const optionUtilities = network.decisions.optionUtilities(evidence);
    const explanation = view.showsExplanation ? this.explanation(evidence, beliefs) : null;
    const lastStep = timelines.lastStep(evidence);
    const beliefsByStep = Array.from({ length: timelines.stepsShown(view) }, (_, step) =>
      view.isFiltering && step < lastStep ? network.answer(timelines.evidenceUpTo(step, evidence)) : beliefs,
    );

    const scene = { ...this.scene, view, beliefs, optionUtilities, explanation: explanation?.states ?? new Map() };
    this.scene = scene;
    this.diagram.draw(scene);
    for (const track of timelines.tracks) track.draw(scene, beliefsByStep);
    this.details.draw(scene);
    drawEvidence(scene, this.data, this);
    drawUtility(scene);
    if (view.showsExplanation) drawExplanation(explanation);
    const drawn = this.shown.filter((variable) => timelines.stepOf(variable) < beliefsByStep.length);
    this.rankings.draw(scene, drawn);
  }

  /**
   * Return the likeliest states of the unobserved variables. A template counts only as far as its evidence goes.
   * @param {Evidence} evidence
   * @param {Beliefs} beliefs
   */
  explanation(evidence, beliefs) {
    const future = this.timelines.future(evidence);
    const withStates = this.shown.filter(
      ({ states, role }) => states.length > 0 && ["chance", "decision"].includes(role),
    );
    const explained = withStates.filter((each) => !future.has(each) && knownValue(evidence.get(each)) === null);
    // Setting the later steps, whatever to, takes their tables out of the product.
    const cut = new Map(evidence);
    for (const variable of future) cut.set(variable, { kind: "do", value: 0 });
    return this.network.likeliest(explained, cut, beliefs);
  }

  /**
   * Return the node or the track that shows a variable.
   * @param {Variable} variable
   */
  elementOf(variable) {
    const node = this.diagram.nodes.find((each) => each.variable === variable);
    const track = this.timelines.tracks.find(({ members }) => members.includes(variable));
    return (node ?? track ?? this.diagram).element;
  }

  /**
   * Do something, and return whether it worked. If it is refused, say why, and with what outcome.
   * @param {() => void} action
   * @param {string} outcome
   */
  attempt(action, outcome) {
    const message = byId("message", HTMLElement);
    try {
      action();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      message.textContent = `${error.message} ${outcome}`;
      return false;
    }
    message.textContent = "";
    return true;
  }

  /** Return the fragment for the current view, which is empty for the one that the page was written with. */
  fragment() {
    const fragment = fragmentOf(this.view);
    return fragment === fragmentOf(firstView(this.data)) ? "" : fragment;
  }

  /** Bring the controls and the address into line with the current view. */
  record() {
    this.drawControls();
    // In a notebook's frame the page has no address of its own.
    if (location.protocol !== "about:") history.replaceState(null, "", `#${this.fragment()}`);
  }

  drawControls() {
    const { target, showsExplanation, isFiltering } = this.view;
    byId("target", HTMLSelectElement).selectedIndex = target ? this.targets.indexOf(target) + 1 : 0;
    byId("explanation", HTMLDetailsElement).open = showsExplanation;
    byId(isFiltering ? "filtering" : "smoothing", HTMLInputElement).checked = true;
    byId("filtering-note", HTMLElement).hidden = !isFiltering;
    byId("undo", HTMLButtonElement).ariaDisabled = String(this.earlierEvidence.length === 0);
  }
}

function isIntervening() {
  return byId("intervening", HTMLInputElement).checked;
}
