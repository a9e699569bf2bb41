// The network as Graphviz laid it out: a node for each variable, and the edges between them.

import { densityPicture, showMoments } from "./curves.js";
import { button, html, setIfChanged, showText, svg, textField } from "./dom.js";
import { listing, numberText, valueText } from "./format.js";
import { StateButtons, tagOf } from "./states.js";

const ARROW = { length: 9, halfWidth: 3.6 };

export class Diagram {
  /**
   * @param {PageData} data
   * @param {Actions} actions
   */
  constructor({ diagram, variables }, actions) {
    const { width, height } = diagram;
    this.nodes = diagram.nodes.map((node) => new NodeView(node, variables[node.variable], actions));
    this.edges = diagram.edges.map((edge) => ({
      parent: variables[edge.parent],
      child: variables[edge.child],
      element: edgePicture(edge, variables[edge.child].role === "decision"),
    }));
    const edges = svg("svg", { class: "edges", width, height, "aria-hidden": "true" });
    for (const { element } of this.edges) edges.append(element);
    // The Tab key then goes through the nodes as one reads them, by the row of their centres and from the left.
    const inReadingOrder = [...this.nodes].sort((a, b) => Math.round((a.middle - b.middle) / 8) || a.left - b.left);
    const style = `width: ${width}px; height: ${height}px`;
    this.element = html("div", { class: "diagram", style }, edges, ...inReadingOrder.map(({ element }) => element));
    this.element.hidden = this.nodes.length === 0;
  }

  /** @param {Scene} scene */
  draw(scene) {
    for (const node of this.nodes) node.draw(scene);
    for (const { child, element } of this.edges) {
      element.classList.toggle("cut", scene.view.evidence.get(child)?.kind === "do");
    }
  }

  /** Return the element of the node that has the most edges. */
  busiestNode() {
    const degrees = new Map(this.nodes.map(({ variable }) => [variable, 0]));
    for (const end of this.edges.flatMap(({ parent, child }) => [parent, child])) {
      degrees.set(end, (degrees.get(end) ?? 0) + 1);
    }
    const most = Math.max(...degrees.values());
    return this.nodes.find(({ variable }) => degrees.get(variable) === most)?.element;
  }

  /**
   * Mark the node that is being described, and its edges.
   * @param {Variable | null} variable
   */
  select(variable) {
    for (const node of this.nodes) node.element.classList.toggle("selected", node.variable === variable);
    for (const { parent, child, element } of this.edges) {
      element.classList.toggle("selected", parent === variable || child === variable);
    }
  }
}

class NodeView {
  /**
   * @param {DiagramNode} node
   * @param {Variable} variable
   * @param {Actions} actions
   */
  constructor({ box, rows, nameWidth, hiddenParents, description }, variable, actions) {
    const [left, top, width, height] = box;
    const { name, role } = variable;
    this.variable = variable;
    this.description = description;
    this.left = left;
    this.middle = top + height / 2;
    this.tag = html("span", { class: "tag" });
    const titleButton = button(
      { class: "title", "aria-label": `About ${name}`, title: description.label || name },
      () => actions.describe(variable, description),
      name,
    );

    const body = html("div", { class: "body", style: `--rows: ${rows}; --name-width: ${nameWidth}px` });
    if (role === "utility") this.drawBody = utilityBody(body, variable);
    else if (variable.equation) this.drawBody = curveBody(body, variable, actions);
    else this.drawBody = statesBody(body, variable, actions);

    const style = `left: ${left}px; top: ${top}px; width: ${width}px; height: ${height}px`;
    this.element = html(
      "div",
      { class: `node ${role}`, role: "group", "aria-label": name, style },
      titleButton,
      body,
      this.tag,
    );
    if (role === "decision") this.element.append(html("span", { class: "column-heading" }, "utility"));
    if (hiddenParents.length > 0) {
      const title = `Parents that are not shown: ${listing(hiddenParents)}`;
      this.element.append(html("span", { class: "more", title }, `+${hiddenParents.length} not shown`));
    }
  }

  /** @param {Scene} scene */
  draw(scene) {
    const { variable } = this;
    const finding = scene.view.evidence.get(variable);
    const tags = [];
    if (finding) tags.push(tagOf(variable, finding));
    else if (variable.role === "decision") tags.push("best policy");
    if (scene.view.target === variable) tags.push("target");
    setIfChanged(this.tag, "textContent", tags.join(", "));
    setIfChanged(this.element.dataset, "finding", finding?.kind ?? "");
    this.drawBody(scene);
  }
}

/**
 * Fill a node's body, and return the function that draws a scene in it.
 * @typedef {(body: HTMLElement, variable: Variable, actions: Actions) => (scene: Scene) => void} BodyMaker
 */

/** @type {BodyMaker} */
function statesBody(body, variable, actions) {
  const buttons = new StateButtons(variable, actions, "width");
  body.classList.add("states");
  body.append(...buttons.elements);
  return (scene) => buttons.draw(scene, scene.beliefs);
}

/** @type {BodyMaker} */
function curveBody(body, variable, actions) {
  const picture = html("div");
  const moments = html("div", { class: "moments" });
  const attributes = { "aria-label": `Value of ${variable.name}`, placeholder: "type a value" };
  const field = textField(attributes, (text) => actions.typeValue(variable, text));
  body.classList.add("continuous");
  body.append(picture, moments, field);
  return ({ view, beliefs, prior }) => {
    const [posterior, before] = [beliefs, prior].map(({ mixtures }) => /** @type {Mixture} */ (mixtures.get(variable)));
    const finding = view.evidence.get(variable);
    picture.replaceChildren(densityPicture(posterior, before));
    showMoments(moments, variable, posterior);
    showText(field, finding ? valueText(variable, finding) : "");
  };
}

/**
 * @param {HTMLElement} body
 * @param {Variable} variable
 * @returns {(scene: Scene) => void}
 */
function utilityBody(body, variable) {
  const value = html("b", { "data-name": variable.name });
  body.classList.add("expected");
  body.append(html("span", {}, "expected"), " ", value);
  return ({ beliefs }) => {
    const mean = beliefs.utilities.get(variable) ?? Number.NaN;
    value.textContent = numberText(mean);
    value.dataset.mean = String(mean);
  };
}

/**
 * Return an edge. Its arrowhead goes on from the end of its spline, and a bar takes that place when it is cut.
 * @param {Edge} edge
 * @param {boolean} isInformation
 */
function edgePicture({ spline, isUndirected }, isInformation) {
  const [x, y] = spline.slice(-2);
  // Rounding to pixels can make the last points coincide.
  const before = spline.findLastIndex((each, at) => at % 2 === 0 && Math.hypot(each - x, spline[at + 1] - y) > 1);
  const angle = before < 0 ? Math.PI / 2 : Math.atan2(y - spline[before + 1], x - spline[before]);
  const transform = `translate(${x} ${y}) rotate(${((angle * 180) / Math.PI).toFixed(1)})`;
  const { length, halfWidth } = ARROW;
  const head = isUndirected ? `M0 0H${length}` : `M0 ${-halfWidth}L${length} 0L0 ${halfWidth}z`;
  return svg(
    "g",
    { class: isInformation ? "edge information" : "edge" },
    svg("path", { class: "line", d: `M${spline.slice(0, 2).join(" ")}C${spline.slice(2).join(" ")}` }),
    svg("path", { class: "head", d: head, transform }),
    svg("path", { class: "stop", d: "M0 -6V6", transform }),
  );
}
