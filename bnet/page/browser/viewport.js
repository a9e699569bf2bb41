// Panning and zooming. The stage scrolls as any element does, so touch, the wheel and the keyboard need no help.

import { byId } from "./dom.js";

const SCALES = { least: 0.01, most: 3, largestFit: 1.35, readable: 0.8 };
// At smaller scales, one state cannot be picked out.
const LEAST_USABLE_SCALES = { mouse: 0.5, finger: 0.7 };
const ZOOM_STEP = 1.3;
// A press that moves further than so many pixels is a drag, and no click.
const DRAG_DISTANCE = 5;

export class Viewport {
  constructor() {
    this.stage = byId("stage", HTMLElement);
    // A transform does not change the room that an element takes, so this one around the sheet has its scaled size.
    this.extent = byId("extent", HTMLElement);
    this.sheet = byId("sheet", HTMLElement);
    this.scale = 1;
    new ResizeObserver(() => this.setScale(this.scale)).observe(this.sheet);
    this.stage.addEventListener("wheel", (event) => this.zoomByWheel(event), { passive: false });
    this.stage.addEventListener("dblclick", (event) => {
      const isOnControl = event.target instanceof Element && event.target.closest("button, input");
      if (!isOnControl) this.zoom(2, event);
    });
    this.listenForDrags();
    this.listenForPinches();
  }

  /**
   * Show the whole network or, if that is too small to use, the part around one node.
   * @param {Element | undefined} centre
   * @param {boolean} hasTimelines They grow as the reader types, so they are shown at their own size.
   */
  open(centre, hasTimelines) {
    this.extent.classList.toggle("from-top", hasTimelines);
    this.setScale(hasTimelines ? 1 : this.fittingScale());
    const pointer = matchMedia("(pointer: coarse)").matches ? "finger" : "mouse";
    if (centre && this.scale < LEAST_USABLE_SCALES[pointer]) this.centreOn(centre);
  }

  fit() {
    this.setScale(this.fittingScale());
  }

  zoomIn() {
    this.zoom(ZOOM_STEP);
  }

  zoomOut() {
    this.zoom(1 / ZOOM_STEP);
  }

  /**
   * Bring an element into sight, also where the stage itself has been scrolled away.
   * @param {Element} element
   */
  reveal(element) {
    this.centreOn(element);
    this.stage.scrollIntoView({ block: "nearest" });
  }

  /**
   * Bring an element to the middle of the stage, large enough to read.
   * @param {Element} element
   */
  centreOn(element) {
    this.setScale(Math.max(this.scale, SCALES.readable));
    const [box, stage] = [element.getBoundingClientRect(), this.stage.getBoundingClientRect()];
    // One that is larger than the stage shows its top left corner.
    const left = box.left - stage.left - Math.max((stage.width - box.width) / 2, 0);
    const top = box.top - stage.top - Math.max((stage.height - box.height) / 2, 0);
    this.stage.scrollBy(left, top);
  }

  fittingScale() {
    const { stage, sheet } = this;
    const scale = Math.min((stage.offsetWidth - 1) / sheet.offsetWidth, (stage.offsetHeight - 1) / sheet.offsetHeight);
    return Math.min(scale, SCALES.largestFit);
  }

  /** @param {number} scale */
  setScale(scale) {
    this.scale = Math.min(Math.max(scale, SCALES.least), SCALES.most);
    this.sheet.style.transform = `scale(${this.scale})`;
    this.extent.style.width = `${this.sheet.offsetWidth * this.scale}px`;
    this.extent.style.height = `${this.sheet.offsetHeight * this.scale}px`;
  }

  /**
   * Zoom about a point of the window, which by default is the middle of the stage.
   * @param {number} factor
   * @param {{ clientX: number, clientY: number }} [point]
   */
  zoom(factor, point) {
    const stage = this.stage.getBoundingClientRect();
    const x = point?.clientX ?? stage.left + stage.width / 2;
    const y = point?.clientY ?? stage.top + stage.height / 2;
    const before = this.sheet.getBoundingClientRect();
    this.setScale(this.scale * factor);
    const after = this.sheet.getBoundingClientRect();
    const growth = after.width / before.width;
    this.stage.scrollBy(after.left + (x - before.left) * growth - x, after.top + (y - before.top) * growth - y);
  }

  /**
   * Browsers report a pinch on a trackpad as the wheel with Ctrl.
   * @param {WheelEvent} event
   */
  zoomByWheel(event) {
    if (!(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    this.zoom(Math.exp(-Math.min(Math.max(event.deltaY, -25), 25) / 100), event);
  }

  listenForDrags() {
    const { stage } = this;
    /** @type {{ x: number, y: number, left: number, top: number } | null} */
    let press = null;
    stage.addEventListener("pointerdown", (event) => {
      const isOnScrollbar =
        event.target === stage && (event.offsetX >= stage.clientWidth || event.offsetY >= stage.clientHeight);
      const canDrag =
        event.pointerType === "mouse" && event.button === 0 && !(event.target instanceof HTMLInputElement);
      if (canDrag && !isOnScrollbar)
        press = { x: event.clientX, y: event.clientY, left: stage.scrollLeft, top: stage.scrollTop };
    });
    stage.addEventListener("pointermove", (event) => {
      if (!press || event.buttons !== 1) return;
      const [across, down] = [event.clientX - press.x, event.clientY - press.y];
      // Once the stage has captured the pointer, the click goes to it and not to the button where the press began.
      if (Math.hypot(across, down) > DRAG_DISTANCE) stage.setPointerCapture(event.pointerId);
      if (stage.hasPointerCapture(event.pointerId)) stage.scrollTo(press.left - across, press.top - down);
    });
    addEventListener("pointerup", () => {
      press = null;
    });
  }

  listenForPinches() {
    let lastDistance = 0;
    /** @param {TouchEvent} event */
    const follow = (event) => {
      if (event.touches.length !== 2) return;
      const [first, second] = event.touches;
      const distance = Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);
      const middle = { clientX: (first.clientX + second.clientX) / 2, clientY: (first.clientY + second.clientY) / 2 };
      if (event.type === "touchmove" && lastDistance > 0) this.zoom(distance / lastDistance, middle);
      lastDistance = distance;
      if (event.cancelable) event.preventDefault();
    };
    this.stage.addEventListener("touchstart", follow, { passive: false });
    this.stage.addEventListener("touchmove", follow, { passive: false });
  }
}
