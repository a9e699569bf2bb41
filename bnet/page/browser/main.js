// Starts the page, and connects its controls.

import { byId } from "./dom.js";
import { setUpKeyboard } from "./keyboard.js";
import { captionOf } from "./panel.js";
import { savePicture } from "./picture.js";
import { setUpSearch } from "./search.js";
import { Session } from "./session.js";
import { Viewport } from "./viewport.js";

function start() {
  /** @type {PageData} */
  const data = JSON.parse(byId("data", HTMLScriptElement).text);
  const viewport = new Viewport();
  /** @type {(element: HTMLElement) => void} */
  const goTo = (element) => {
    viewport.reveal(element);
    /** @type {HTMLElement | null} */
    const control = element.querySelector(".state, input") ?? element.querySelector("button");
    control?.focus({ preventScroll: true });
    element.classList.add("match");
    element.addEventListener("focusout", () => element.classList.remove("match"), { once: true });
  };
  const session = new Session(data, goTo);
  const { diagram, timelines } = session;
  const hasTimelines = timelines.tracks.length > 0;

  byId("comment", HTMLElement).textContent = data.comment;
  byId("part-note", HTMLElement).hidden = !data.isPart;
  byId("time", HTMLElement).hidden = !hasTimelines;
  byId("filtering", HTMLInputElement).disabled = !data.canFilter;
  byId("no-filtering", HTMLElement).hidden = data.canFilter;
  byId("targeting", HTMLElement).hidden = session.targets.length === 0;
  byId("explanation", HTMLElement).hidden = session.targets.length === 0;
  viewport.sheet.append(diagram.element, ...timelines.elements);
  session.open();
  viewport.open(diagram.busiestNode(), hasTimelines);

  const places = [
    ...diagram.nodes.map(({ variable, description, element }) => ({
      name: variable.name,
      label: description.label ?? "",
      element,
    })),
    ...timelines.tracks.map(({ name, descriptions, element }) => ({
      name,
      label: descriptions[0].label ?? "",
      element,
    })),
  ];
  setUpSearch(places, goTo);
  connectControls(session, viewport);
}

/**
 * @param {Session} session
 * @param {Viewport} viewport
 */
function connectControls(session, viewport) {
  /** @type {(id: string, event: string, action: () => void) => void} */
  const on = (id, event, action) => byId(id, HTMLElement).addEventListener(event, action);
  /** @type {(changes: Partial<View>) => void} */
  const change = (changes) => session.update((view) => Object.assign(view, changes));

  on("undo", "click", () => session.undo());
  on("clear", "click", () => change({ evidence: new Map() }));
  on("smoothing", "change", () => change({ isFiltering: false }));
  on("filtering", "change", () => change({ isFiltering: true }));
  on("target", "change", () =>
    change({ target: session.targets[byId("target", HTMLSelectElement).selectedIndex - 1] ?? null }),
  );
  on("explanation", "toggle", () => {
    const { open } = byId("explanation", HTMLDetailsElement);
    if (open !== session.view.showsExplanation) change({ showsExplanation: open });
  });
  on("close-details", "click", () => session.closeDetails());
  on("zoom-in", "click", () => viewport.zoomIn());
  on("zoom-out", "click", () => viewport.zoomOut());
  on("fit", "click", () => viewport.fit());
  on("save", "click", () => savePicture(viewport.sheet, session.data.title, captionOf(session.scene, session.data)));
  on("skip", "click", () => byId("undo", HTMLElement).focus());
  addEventListener("hashchange", () => session.followAddress());

  setUpKeyboard(viewport.sheet, {
    "/": () => byId("search", HTMLElement).focus(),
    "+": () => viewport.zoomIn(),
    "=": () => viewport.zoomIn(),
    "-": () => viewport.zoomOut(),
    0: () => viewport.fit(),
    "Ctrl+z": () => session.undo(),
    Escape: () => session.closeDetails(),
  });
}

start();
