// The view as an SVG file. It is traced from the page as it stands, in plain shapes and text that any program can open.

import { html, svg } from "./dom.js";

const PAINT = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-dasharray", "stroke-linejoin", "opacity"];
const FONT = ["font-family", "font-size", "font-weight", "font-style"];
const TRANSPARENT = "rgba(0, 0, 0, 0)";
const CAPTION = { margin: 24, lineHeight: 18, characterWidth: 7.5 };

/**
 * Offer a picture of the sheet as a download.
 * @param {HTMLElement} sheet
 * @param {string} title
 * @param {string[]} caption Sentences to go under it.
 */
export function savePicture(sheet, title, caption) {
  const text = new XMLSerializer().serializeToString(pictureOf(sheet, title, caption));
  const address = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  html("a", { href: address, download: `${title}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

/**
 * @param {HTMLElement} sheet
 * @param {string} title
 * @param {string[]} caption
 */
function pictureOf(sheet, title, caption) {
  for (const animation of document.getAnimations()) animation.finish();
  const { transform } = sheet.style;
  sheet.style.transform = "none";
  const origin = sheet.getBoundingClientRect();
  const shapes = svg("g", { transform: `translate(${-origin.left} ${-origin.top})` });
  trace(sheet, shapes);
  sheet.style.transform = transform;

  const { margin, lineHeight, characterWidth } = CAPTION;
  const width = Math.ceil(Math.max(origin.width, 400));
  const lines = caption.flatMap((sentence) => wrapped(sentence, (width - 2 * margin) / characterWidth));
  const height = Math.ceil(origin.height + lines.length * lineHeight + margin / 2);
  const style = getComputedStyle(document.body);
  const lettering = { fill: style.color, "font-family": style.fontFamily, "font-size": 12 };
  return svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}` },
    svg("title", {}, title),
    svg("rect", { width, height, fill: style.backgroundColor }),
    shapes,
    ...lines.map((line, row) =>
      svg("text", { x: margin, y: origin.height + (row + 0.5) * lineHeight, ...lettering }, line),
    ),
  );
}

/**
 * Add the shapes of an element and of all inside it.
 * @param {Element} element
 * @param {SVGElement} shapes
 */
function trace(element, shapes) {
  const box = element.getBoundingClientRect();
  const style = getComputedStyle(element);
  if (style.display === "none" || element instanceof HTMLInputElement) return;
  if (element instanceof SVGSVGElement) {
    shapes.append(svg("g", { transform: `translate(${box.left} ${box.top})` }, ...withOwnStyles(element)));
    return;
  }
  const border = Number.parseFloat(style.borderLeftWidth);
  if (box.width > 0 && (style.backgroundColor !== TRANSPARENT || border > 0)) {
    const outline = border > 0 ? { stroke: style.borderLeftColor, "stroke-width": border } : undefined;
    const fill = style.backgroundColor === TRANSPARENT ? "none" : style.backgroundColor;
    const rx = Math.min(Number.parseFloat(style.borderTopLeftRadius), box.height / 2);
    shapes.append(svg("rect", { x: box.left, y: box.top, width: box.width, height: box.height, rx, fill, ...outline }));
    const isRoundOnlyAbove = rx > 0 && style.borderBottomLeftRadius === "0px";
    if (isRoundOnlyAbove)
      shapes.append(svg("rect", { x: box.left, y: box.bottom - rx, width: box.width, height: rx, fill }));
  }
  for (const child of element.childNodes) {
    if (child instanceof Element) trace(child, shapes);
    else if (child instanceof Text && child.data.trim() !== "") shapes.append(textShape(child, box, style));
  }
}

/**
 * Return a text as it is drawn, cut short where its box cuts it.
 * @param {Text} text
 * @param {DOMRect} within
 * @param {CSSStyleDeclaration} style
 */
function textShape(text, within, style) {
  const range = document.createRange();
  range.selectNode(text);
  const box = range.getBoundingClientRect();
  const letters = [...text.data];
  const fitting = Math.floor((letters.length * within.width) / box.width);
  const shown = box.width > within.width + 1 ? `${letters.slice(0, Math.max(fitting - 2, 0)).join("")}…` : text.data;
  const baseline = box.top + box.height / 2 + 0.35 * Number.parseFloat(style.fontSize);
  return svg("text", { x: box.left, y: baseline, fill: style.color, ...propertiesOf(style, FONT) }, shown);
}

/**
 * Return copies of the visible children of an SVG element, with the style sheet's rules as attributes.
 * @param {Element} parent
 * @returns {Element[]}
 */
function withOwnStyles(parent) {
  return [...parent.children].flatMap((child) => {
    const style = getComputedStyle(child);
    if (style.display === "none") return [];
    const copy = /** @type {Element} */ (child.cloneNode(child.children.length === 0));
    const properties = propertiesOf(style, child instanceof SVGTextElement ? [...PAINT, ...FONT] : PAINT);
    for (const [name, value] of Object.entries(properties)) copy.setAttribute(name, value);
    copy.removeAttribute("class");
    copy.append(...withOwnStyles(child));
    return [copy];
  });
}

/**
 * @param {CSSStyleDeclaration} style
 * @param {string[]} properties
 */
function propertiesOf(style, properties) {
  return Object.fromEntries(properties.map((name) => [name, style.getPropertyValue(name)]));
}

/**
 * Break a sentence at spaces into lines of about so many characters.
 * @param {string} sentence
 * @param {number} length
 */
function wrapped(sentence, length) {
  return sentence.match(new RegExp(`\\S.{0,${Math.floor(length)}}(?=\\s|$)|\\S+`, "g")) ?? [];
}
