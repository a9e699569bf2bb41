// Making elements. Text goes in only as text nodes and attribute values, so nothing from a model can become markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** @typedef {Record<string, string | number>} Attributes */

/**
 * Return an HTML element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...(Node | string)} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * Return an SVG element.
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...(Node | string)} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

/**
 * Return a paragraph of small print.
 * @param {string} text
 */
export function note(text) {
  return html("p", { class: "note" }, text);
}

/**
 * Return a button that calls a function.
 * @param {Attributes} attributes
 * @param {(event: MouseEvent) => void} onClick
 * @param {...(Node | string)} children
 */
export function button(attributes, onClick, ...children) {
  const element = html("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * Return a field that passes on its text when the reader presses Enter or leaves it.
 * @param {Attributes} attributes
 * @param {(text: string) => boolean} onChange Returns whether the text was taken. If not, it is marked as invalid.
 */
export function textField(attributes, onChange) {
  const plain = { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const element = html("input", { ...plain, ...attributes });
  const submit = () => {
    element.ariaInvalid = String(!onChange(element.value));
  };
  element.addEventListener("change", submit);
  // The same text is no change to the browser, but it may now be meant as an intervention.
  element.addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && element.value === element.defaultValue) submit();
  });
  return element;
}

/**
 * Set a property of an element or of its style, unless it has that value. Even the same text would be laid out again.
 * @template Owner
 * @template {keyof Owner} Key
 * @param {Owner} owner
 * @param {Key} key
 * @param {Owner[Key]} value
 */
export function setIfChanged(owner, key, value) {
  if (owner[key] !== value) owner[key] = value;
}

/**
 * Put the text that is in force into a field.
 * @param {HTMLInputElement} field
 * @param {string} text
 */
export function showText(field, text) {
  field.defaultValue = text;
  field.value = text;
  field.ariaInvalid = "false";
}

/**
 * Return an element of `page.html`.
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new TypeError(`the page has no ${kind.name} #${id}`);
  return element;
}

/**
 * @template {Element} Kind
 * @param {Kind} element
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}
