// The templates: which step each variable and finding belongs to, and a track for each variable.

import { html } from "./dom.js";
import { TrackView } from "./tracks.js";

const FEWEST_STEPS_SHOWN = 8;
// So many steps after the evidence are shown, as a forecast.
const STEPS_AHEAD = 3;

export class Timelines {
  /**
   * @param {PageData} data
   * @param {Actions} actions
   */
  constructor({ timelines, variables }, actions) {
    this.variables = variables;
    /** @type {TrackView[]} */
    this.tracks = [];
    /** The template and the step of each of their variables. @type {Map<Variable, { name: string, step: number }>} */
    this.places = new Map();
    this.elements = timelines.map(({ name, tracks }) => {
      const own = tracks.map((track) => new TrackView(track, variables, actions));
      this.tracks.push(...own);
      for (const [step, member] of own.flatMap(({ members }) => [...members.entries()])) {
        this.places.set(member, { name, step });
      }
      return html("section", { class: "timeline" }, html("h2", {}, name), ...own.map(({ element }) => element));
    });
  }

  /**
   * Return a variable's time step, or the last that an event is about. Outside time it is -1.
   * @param {Variable} variable
   */
  stepOf(variable) {
    return Math.max(-1, ...this.placesOf(variable).map(({ step }) => step));
  }

  /**
   * Return the last step that has a finding, or -1.
   * @param {Evidence} evidence
   */
  lastStep(evidence) {
    return Math.max(-1, ...[...evidence.keys()].map((variable) => this.stepOf(variable)));
  }

  /**
   * Return the number of steps that are drawn, which reach past the evidence and the target.
   * @param {View} view
   */
  stepsShown({ evidence, target }) {
    const last = Math.max(this.lastStep(evidence), target ? this.stepOf(target) : -1);
    const available = this.tracks[0]?.members.length ?? 0;
    return Math.min(Math.max(last + 1 + STEPS_AHEAD, FEWEST_STEPS_SHOWN), available);
  }

  /**
   * Return the evidence without what comes after a step.
   * @param {number} step
   * @param {Evidence} evidence
   */
  evidenceUpTo(step, evidence) {
    return new Map([...evidence].filter(([variable]) => this.stepOf(variable) <= step));
  }

  /**
   * Return the variables that come after the last finding on their own template.
   * @param {Evidence} evidence
   */
  future(evidence) {
    /** @type {Map<string, number>} */
    const lastSteps = new Map();
    for (const { name, step } of [...evidence.keys()].flatMap((variable) => this.placesOf(variable))) {
      lastSteps.set(name, Math.max(step, lastSteps.get(name) ?? -1));
    }
    const later = [...this.places].filter(([, { name, step }]) => step > (lastSteps.get(name) ?? -1));
    return new Set(later.map(([variable]) => variable));
  }

  /**
   * Return the place in time of a variable, or those of the variables of an event.
   * @param {Variable} variable
   */
  placesOf(variable) {
    const isEvent = variable.role === "auxiliary";
    const about = isEvent ? variable.parents.map((parent) => this.variables[parent]) : [variable];
    return about.flatMap((each) => this.places.get(each) ?? []);
  }
}
