// The description of one variable: its label, its comment, and its table or definition.

import { button, byId, html, note } from "./dom.js";
import { knownValue } from "./findings.js";
import { exponentialText, finePercentText } from "./format.js";
import { canBeTarget, factorOf, numberOf } from "./variables.js";

/** @import { Network } from "./network.js" */

const MOST_CELLS = 4000;

export class Details {
  /**
   * @param {Network} network
   * @param {Actions} actions
   */
  constructor(network, actions) {
    this.network = network;
    this.actions = actions;
    this.section = byId("details", HTMLElement);
    /** @type {{ variable: Variable, description: Description } | null} */
    this.subject = null;
  }

  /** @param {Scene} scene */
  draw({ view: { evidence }, beliefs }) {
    this.section.hidden = !this.subject;
    if (!this.subject) return;
    const { variable, description } = this.subject;
    const { label, comment, definition, cells, rowCount = 0 } = description;
    const parts = [];
    if (label && label !== variable.name) parts.push(html("p", { class: "label" }, label));
    if (comment) parts.push(html("p", { class: "comment" }, comment));
    if (definition) {
      parts.push(html("pre", { tabindex: 0 }, definition));
    } else if (cells) {
      const [header, ...rows] = cells;
      parts.push(tableElement(header, rows, header.length - 1, () => false));
      if (rows.length < rowCount) parts.push(rowNote(`These are the first ${rows.length}`, rowCount));
    } else if (variable.role !== "auxiliary") {
      parts.push(...this.probabilityTable(variable, evidence));
    }
    const policyCases = beliefs.policyCases.get(variable);
    if (policyCases) parts.push(html("h3", {}, "Best policy"), ...this.policyTable(variable, policyCases));
    if (canBeTarget(variable)) {
      const choose = () => {
        this.actions.update((view) => Object.assign(view, { target: variable }));
        byId("target", HTMLElement).focus();
      };
      parts.push(button({ class: "plain" }, choose, "Make this the target"));
    }
    byId("details-name", HTMLElement).textContent = variable.name;
    byId("details-body", HTMLElement).replaceChildren(...parts);
  }

  /**
   * Return the option that an open decision takes in each case that can occur.
   * @param {Variable} decision
   * @param {PolicyCase[]} cases
   */
  policyTable(decision, cases) {
    const { data, discrete } = this.network;
    const byNumber = new Map(discrete.map((each) => [numberOf(each, data), each]));
    const known = data.factors[factorOf(decision)].scope.slice(0, -1).flatMap((number) => byNumber.get(number) ?? []);
    const header = [...known.map(({ name }) => name), decision.name, "how often"];
    const rows = cases
      .slice(0, Math.ceil(MOST_CELLS / header.length))
      .map(({ row, option, probability, isTied }) => [
        ...configurationAt(row, known).map((state, axis) => known[axis].states[state]),
        `${decision.states[option]}${isTied ? " (tied)" : ""}`,
        finePercentText(probability, cases.length === 1),
      ]);
    const table = tableElement(header, rows, known.length, () => false);
    return rows.length === cases.length
      ? [table]
      : [table, rowNote(`These are the first ${rows.length}`, cases.length)];
  }

  /**
   * Return a variable's CPT, with the rows that the evidence selects marked. A large one shows only those.
   * @param {Variable} variable
   * @param {Evidence} evidence
   */
  probabilityTable(variable, evidence) {
    const parents = variable.parents.map((position) => this.network.data.variables[position]);
    const logs = /** @type {Float64Array} */ (this.network.factors.tables[factorOf(variable)]);
    const width = variable.states.length;
    const known = parents.map((parent) => knownValue(evidence.get(parent)));
    const rowCount = logs.length / width;
    const mostRows = Math.ceil(MOST_CELLS / (parents.length + width));

    const shown = [];
    for (let row = 0; row < rowCount && shown.length < mostRows; row++) {
      const states = configurationAt(row, parents);
      const agrees = states.every((state, axis) => known[axis] === null || known[axis] === state);
      if (!agrees && rowCount > mostRows) continue;
      const probabilities = Array.from(logs.subarray(row * width, (row + 1) * width), exponentialText);
      shown.push({ agrees, cells: [...states.map((state, axis) => parents[axis].states[state]), ...probabilities] });
    }
    const hasKnownParent = known.some((state) => state !== null);
    const isMarked = shown.map(({ agrees }) => agrees && hasKnownParent);
    const header = [...parents.map(({ name }) => name), ...variable.states];
    const table = tableElement(
      header,
      shown.map(({ cells }) => cells),
      parents.length,
      (row) => isMarked[row],
    );
    if (shown.length === rowCount) return [table];
    return [table, rowNote(`These ${shown.length} agree with the evidence`, rowCount)];
  }
}

/**
 * Return the state of each parent in one row of a table.
 * @param {number} row
 * @param {Variable[]} parents
 */
function configurationAt(row, parents) {
  const states = [];
  let rest = row;
  for (const { states: names } of [...parents].reverse()) {
    states.unshift(rest % names.length);
    rest = Math.floor(rest / names.length);
  }
  return states;
}

/**
 * @param {string[]} header
 * @param {string[][]} rows
 * @param {number} parentCount
 * @param {(row: number) => boolean} isMarked
 */
function tableElement(header, rows, parentCount, isMarked) {
  /** @type {(column: number) => string} */
  const kind = (column) => (column < parentCount ? "parent" : "number");
  const head = html("tr", {}, ...header.map((text, column) => html("th", { scope: "col", class: kind(column) }, text)));
  const body = rows.map((cells, row) =>
    html(
      "tr",
      { class: isMarked(row) ? "marked" : "" },
      ...cells.map((text, column) => html("td", { class: kind(column) }, text)),
    ),
  );
  const table = html("table", { class: "cpt" }, html("thead", {}, head), html("tbody", {}, ...body));
  return html("div", { class: "scrolls", tabindex: 0 }, table);
}

/**
 * @param {string} shown
 * @param {number} rowCount
 */
function rowNote(shown, rowCount) {
  return note(`The table has ${rowCount.toLocaleString("en")} rows. ${shown}.`);
}
