// Shortcuts, and the arrow keys among the nodes.

/** @type {Record<string, number[]>} */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * Listen for shortcuts, which map a key such as "/" or "Ctrl+z" to what it does. Text fields keep their own keys.
 * @param {HTMLElement} sheet
 * @param {Record<string, () => void>} shortcuts
 */
export function setUpKeyboard(sheet, shortcuts) {
  addEventListener("keydown", (event) => {
    const { target, key } = event;
    const isTyping =
      target instanceof HTMLSelectElement ||
      (target instanceof HTMLInputElement && ["text", "search"].includes(target.type));
    const leavesField = key === "ArrowUp" || key === "ArrowDown";
    if (event.defaultPrevented || event.altKey) return;
    if (key in DIRECTIONS && target instanceof HTMLElement && sheet.contains(target) && (!isTyping || leavesField)) {
      event.preventDefault();
      nearestControl(sheet, target, DIRECTIONS[key])?.focus();
      return;
    }
    const shortcut = shortcuts[event.ctrlKey || event.metaKey ? `Ctrl+${key}` : key];
    if (shortcut && !isTyping) {
      event.preventDefault();
      shortcut();
    }
  });
}

/**
 * Return the control that lies nearest to another in a direction, with a preference for those straight ahead.
 * @param {HTMLElement} sheet
 * @param {HTMLElement} from
 * @param {number[]} direction
 */
function nearestControl(sheet, from, [right, down]) {
  const start = from.getBoundingClientRect();
  let [nearest, leastCost] = [/** @type {HTMLElement | null} */ (null), Infinity];
  for (const control of /** @type {NodeListOf<HTMLElement>} */ (sheet.querySelectorAll("button, input"))) {
    const box = control.getBoundingClientRect();
    const across = gap(start.left, start.right, box.left, box.right);
    const along = gap(start.top, start.bottom, box.top, box.bottom);
    const [ahead, aside] = right === 0 ? [along * down, across] : [across * right, along];
    const cost = ahead + 3 * Math.abs(aside);
    if (box.width > 0 && ahead > 0 && cost < leastCost) [nearest, leastCost] = [control, cost];
  }
  return nearest;
}

/**
 * Return how far the middle of a second interval lies after a first, or before it if negative, or 0 if it is within.
 * @param {number} start
 * @param {number} end
 * @param {number} otherStart
 * @param {number} otherEnd
 */
function gap(start, end, otherStart, otherEnd) {
  const middle = (otherStart + otherEnd) / 2;
  return middle - Math.min(Math.max(middle, start), end);
}
