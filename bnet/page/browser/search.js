// Finding a variable by its name or its label.

import { button, byId, html } from "./dom.js";

const MOST_RESULTS = 8;

/** A node or a track. @typedef {{ name: string, label: string, element: HTMLElement }} Place */

/**
 * Make the search field list and mark the places that match. Enter or a click goes to one.
 * @param {Place[]} places
 * @param {(element: HTMLElement) => void} goTo
 */
export function setUpSearch(places, goTo) {
  const field = byId("search", HTMLInputElement);
  const results = byId("search-results", HTMLElement);

  const search = () => {
    const matches = matching(places, field.value);
    const matched = new Set(matches);
    for (const place of places) place.element.classList.toggle("match", matched.has(place));
    const items = matches.slice(0, MOST_RESULTS).map(({ name, label, element }) => {
      const choose = () => {
        reset();
        goTo(element);
      };
      const remark = html("small", {}, label === name ? "" : label);
      return html("li", {}, button({ "aria-label": `Go to ${name}` }, choose, name, " ", remark));
    });
    if (matches.length === 0) items.push(html("li", { class: "note" }, "No variable has such a name."));
    if (matches.length > items.length)
      items.push(html("li", { class: "note" }, `and ${matches.length - items.length} more`));
    results.replaceChildren(...items);
    results.hidden = field.value.trim() === "";
  };
  const reset = () => {
    field.value = "";
    search();
  };

  field.addEventListener("input", search);
  byId("finder", HTMLElement).addEventListener("keydown", (event) => {
    const stops = [field, ...results.querySelectorAll("button")];
    const at = stops.indexOf(/** @type {HTMLButtonElement} */ (event.target));
    if (event.key === "Enter" && at === 0) stops[1]?.click();
    else if (event.key === "ArrowDown") stops[at + 1]?.focus();
    else if (event.key === "ArrowUp") stops[at - 1]?.focus();
    else if (event.key === "Escape") {
      reset();
      field.focus();
    } else return;
    event.preventDefault();
  });
}

/**
 * Return the places that hold some text, whatever its case. Shorter names come first, and labels last.
 * @param {Place[]} places
 * @param {string} text
 */
function matching(places, text) {
  const wanted = text.trim().toLowerCase();
  if (wanted === "") return [];
  const byName = places.filter(({ name }) => name.toLowerCase().includes(wanted));
  const byLabel = places.filter(({ label }) => label.toLowerCase().includes(wanted));
  byName.sort((first, second) => first.name.length - second.name.length);
  return [...new Set([...byName, ...byLabel])];
}
