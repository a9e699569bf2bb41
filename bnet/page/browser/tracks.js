// One variable of a template: a field for its sequence, and its beliefs step by step.

import { bandPicture, bandRange, showMoments } from "./curves.js";
import { button, html, showText, textField } from "./dom.js";
import { measuredText } from "./format.js";
import { sequenceText } from "./sequences.js";
import { StateButtons } from "./states.js";

const STEP_WIDTH = 60;

export class TrackView {
  /**
   * @param {Track} track
   * @param {Variable[]} variables
   * @param {Actions} actions
   */
  constructor({ name, dependsOn, members, descriptions, canEnd }, variables, actions) {
    this.name = name;
    this.descriptions = descriptions;
    this.canEnd = canEnd;
    this.actions = actions;
    this.members = members.map((position) => variables[position]);
    /** They are made when their steps are first shown. @type {StateButtons[]} */
    this.columns = [];

    const { states, equation } = this.members[0];
    const example = equation ? "numbers" : `states, such as ${states.slice(0, 2).join(", ")}`;
    const placeholder = `type ${example}; ? is a gap`;
    const attributes = { "aria-label": `Sequence of ${name}`, placeholder };
    this.field = textField(attributes, (text) => actions.typeSequence(this, text));
    const describeTypical = () => this.describe(descriptions.length - 1);
    const title = button({ class: "title", "aria-label": `About ${name}` }, describeTypical, name);
    const parents = html("span", { class: "depends" }, dependsOn && `depends on ${dependsOn}`);
    this.labels = html("div", { class: "labels" });
    if (!equation) {
      this.labels.append(stepLabel(), ...states.map((state) => html("span", { title: state }, state)));
    }
    this.steps = html("div", { class: "steps" });
    this.chart = html("div");
    this.element = html(
      "div",
      { class: "track", role: "group", "aria-label": name, style: `--step-width: ${STEP_WIDTH}px` },
      html("div", { class: "heading" }, title, parents),
      this.field,
      html("div", { class: "grid" }, this.labels, html("div", {}, this.chart, this.steps)),
    );
    if (canEnd) {
      this.field.after(
        html("span", { class: "note" }, "The sequence ends after its last step, unless you add “...” there."),
      );
    }
  }

  /** @param {number} step */
  describe(step) {
    this.actions.describe(this.members[step], this.descriptions[Math.min(step, this.descriptions.length - 1)]);
  }

  /**
   * @param {Scene} scene
   * @param {Beliefs[]} beliefsByStep
   */
  draw(scene, beliefsByStep) {
    showText(this.field, sequenceText(this, scene.view.evidence));
    if (this.members[0].equation) this.drawBand(beliefsByStep);
    else this.drawBars(scene, beliefsByStep);
  }

  /**
   * @param {Scene} scene
   * @param {Beliefs[]} beliefsByStep
   */
  drawBars(scene, beliefsByStep) {
    for (let step = this.columns.length; step < beliefsByStep.length; step++) {
      const buttons = new StateButtons(this.members[step], this.actions, "height");
      this.columns.push(buttons);
      this.steps.append(html("div", { class: "column" }, this.stepButton(step), ...buttons.elements));
    }
    for (const [step, buttons] of this.columns.entries()) {
      const column = /** @type {HTMLElement} */ (this.steps.children[step]);
      column.hidden = step >= beliefsByStep.length;
      column.dataset.finding = scene.view.evidence.get(this.members[step])?.kind ?? "";
      if (!column.hidden) buttons.draw(scene, beliefsByStep[step]);
    }
  }

  /** @param {Beliefs[]} beliefsByStep */
  drawBand(beliefsByStep) {
    const mixtures = beliefsByStep.map((each, step) => /** @type {Mixture} */ (each.mixtures.get(this.members[step])));
    const [low, high] = bandRange(mixtures);
    const ends = [high, low].map((value) => html("span", {}, measuredText(value, 3 * (high - low))));
    this.labels.replaceChildren(html("div", { class: "ends" }, ...ends), stepLabel(), html("span", {}, "mean ± sd"));
    this.chart.replaceChildren(bandPicture(mixtures, STEP_WIDTH, [low, high]));
    this.steps.replaceChildren(
      ...mixtures.map((mixture, step) => {
        const moments = html("div", { class: "moments" });
        showMoments(moments, this.members[step], mixture);
        return html("div", { class: "column" }, this.stepButton(step), moments);
      }),
    );
  }

  /** @param {number} step */
  stepButton(step) {
    const attributes = { class: "step", "aria-label": `About ${this.members[step].name}` };
    return button(attributes, () => this.describe(step), String(step));
  }
}

function stepLabel() {
  return html("span", { class: "step" }, "step");
}
