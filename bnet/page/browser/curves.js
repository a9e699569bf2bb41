// Pictures of continuous variables: a density in a node, and a band over time.

import { bulkOf, densityAt, momentsOf } from "./densities.js";
import { html, svg } from "./dom.js";
import { measuredText, percentText } from "./format.js";
import { sumOf } from "./tables.js";

const CURVE = { width: 168, height: 50, labels: 14, points: 64 };
// So many of a mixture's heaviest parts get points of their own, since they may be narrower than the grid.
const MOST_PEAKS = 6;
const MOST_STEMS_LABELLED = 2;
const BAND_HEIGHT = 120;

/**
 * Return a posterior as an area and its prior as a dashed line. Each peaks at the probability that single values
 * leave to it, and those values are stems.
 * @param {Mixture} posterior
 * @param {Mixture} prior
 */
export function densityPicture(posterior, prior) {
  const { width, height, labels } = CURVE;
  const [low, high] = spanOf([...bulkOf(posterior), ...bulkOf(prior)]);
  /** @type {(x: number) => number} */
  const across = (x) => 2 + ((width - 4) * (x - low)) / (high - low);
  /** @type {(mixture: Mixture) => string} */
  const line = (mixture) =>
    outline(mixture, low, high)
      .map(([x, share]) => `${across(x).toFixed(1)},${(height - share * (height - 3)).toFixed(1)}`)
      .join(" ");
  const singleValues = posterior.parts.filter(({ deviation, weight }) => deviation === 0 && weight > 0.001);
  const scale = (high - low) * 3;
  return svg(
    "svg",
    { class: "curve", width, height: height + labels, "aria-hidden": "true" },
    svg("polygon", { class: "area", points: line(posterior) }),
    svg("polyline", { class: "prior-line", points: line(prior) }),
    svg("path", { class: "axis", d: `M0 ${height}H${width}` }),
    ...singleValues.flatMap(({ mean, weight }) =>
      stem(across(mean), weight, singleValues.length <= MOST_STEMS_LABELLED),
    ),
    svg("text", { x: 0, y: height + 11 }, measuredText(low, scale)),
    svg("text", { x: width, y: height + 11, "text-anchor": "end" }, measuredText(high, scale)),
  );
}

/**
 * Return the shapes for a single value that has a probability of its own.
 * @param {number} x
 * @param {number} probability
 * @param {boolean} hasRoomForLabel
 */
function stem(x, probability, hasRoomForLabel) {
  const { width, height } = CURVE;
  const top = height - probability * (height - 5);
  /** @type {SVGElement[]} */
  const shapes = [
    svg("path", { class: "stem", d: `M${x} ${height}V${top}` }),
    svg("circle", { class: "dot", cx: x, cy: top, r: 3.5 }),
  ];
  if (hasRoomForLabel && probability < 0.9995) {
    const side = x < width / 2 ? { x: x + 6, "text-anchor": "start" } : { x: x - 6, "text-anchor": "end" };
    shapes.push(svg("text", { ...side, y: Math.min(top + 4, height - 3) }, percentText(probability, false)));
  }
  return shapes;
}

/**
 * Return the points of a density from `low` to `high`, each with its share of the picture's height.
 * @param {Mixture} mixture
 * @param {number} low
 * @param {number} high
 */
function outline(mixture, low, high) {
  const step = (high - low) / CURVE.points;
  const heaviest = [...mixture.parts].sort((first, second) => second.weight - first.weight).slice(0, MOST_PEAKS);
  const scores = [-4, -3, -2.5, -2, -1.5, -1, -0.5, -0.25, 0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4];
  const places = [
    ...Array.from({ length: CURVE.points }, (_, index) => low + (index + 0.5) * step),
    ...heaviest.flatMap(({ mean, deviation }) => scores.map((score) => mean + score * deviation)),
  ];
  // Some densities are infinite at the very end of their range.
  const xs = places.filter((x) => x > low + step / 4 && x < high - step / 4).sort((first, second) => first - second);
  const densities = xs.map((x) => densityAt(mixture, mixture.family === "poisson" ? Math.round(x) : x));
  const peak = Math.max(...densities) || 1;
  const mass = sumOf(mixture.parts.filter(({ deviation }) => deviation > 0).map(({ weight }) => weight));
  return [[low, 0], ...xs.map((x, index) => [x, (mass * densities[index]) / peak]), [high, 0]];
}

/**
 * Return each step's mean as a line, in a band of two standard deviations, with a dot for each certain value.
 * @param {Mixture[]} mixtures
 * @param {number} stepWidth
 * @param {number[]} range The values at the bottom and at the top.
 */
export function bandPicture(mixtures, stepWidth, [low, high]) {
  const moments = mixtures.map(momentsOf);
  const width = mixtures.length * stepWidth;
  /** @type {(step: number) => number} */
  const across = (step) => (step + 0.5) * stepWidth;
  /** @type {(value: number) => number} */
  const up = (value) => BAND_HEIGHT - 6 - ((BAND_HEIGHT - 12) * (value - low)) / (high - low);
  /** @type {(score: number) => string[]} */
  const line = (score) => moments.map(({ mean, deviation }, step) => `${across(step)},${up(mean + score * deviation)}`);
  return svg(
    "svg",
    { class: "band", width, height: BAND_HEIGHT, "aria-hidden": "true" },
    svg("path", { class: "axis", d: `M0 ${up(low)}H${width}M0 ${up(high)}H${width}` }),
    svg("polygon", { class: "spread", points: [...line(2), ...line(-2).reverse()].join(" ") }),
    svg("polyline", { class: "mean-line", points: line(0).join(" ") }),
    ...moments.map(({ mean, deviation }, step) =>
      svg("circle", {
        class: deviation === 0 ? "dot" : "mean",
        cx: across(step),
        cy: up(mean),
        r: deviation === 0 ? 4.5 : 2,
      }),
    ),
  );
}

/**
 * Return the range that the band of some steps needs.
 * @param {Mixture[]} mixtures
 */
export function bandRange(mixtures) {
  return spanOf(mixtures.map(momentsOf).flatMap(({ mean, deviation }) => [mean - 2 * deviation, mean + 2 * deviation]));
}

/**
 * Return the least and the largest of some values, moved apart if they are the same.
 * @param {number[]} values
 */
function spanOf(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = low === high ? Math.abs(low) / 10 || 1 : 0;
  return [low - margin, high + margin];
}

/**
 * Write a mixture's mean and standard deviation into an element.
 * @param {HTMLElement} element
 * @param {Variable} variable
 * @param {Mixture} mixture
 */
export function showMoments(element, variable, mixture) {
  const { mean, deviation } = momentsOf(mixture);
  const meanText = measuredText(mean, deviation);
  element.replaceChildren(html("span", {}, meanText));
  if (deviation > 0) element.append(" ", html("span", {}, `± ${measuredText(deviation, deviation)}`));
  element.title = `${variable.name}: the mean and the standard deviation`;
  Object.assign(element.dataset, { name: variable.name, mean, deviation });
}
