// How each finding moves a target, and what to observe next. Each job is a generator that yields after every run of a
// plan, so that a long one does not hold up the reader's next click.

import { withoutCancellation } from "./buckets.js";
import { densityAt } from "./densities.js";
import { dot, largestAt, sumOf } from "./tables.js";
import { positionOfTrue, posteriorOf } from "./variables.js";

/** @import { Network } from "./network.js" */

// Smaller shifts, and fewer bits, are rounding.
const NEGLIGIBLE = 1e-13;
// The time to integrate over mixtures grows with the square of the number of their normals.
const MOST_NORMALS_INTEGRATED = 128;
// The three-point Gauss-Legendre rule on the unit interval, as points and weights.
const QUADRATURE = [
  [0.5 - Math.sqrt(0.15), 5 / 18],
  [0.5, 8 / 18],
  [0.5 + Math.sqrt(0.15), 5 / 18],
];

/**
 * Rank the findings by the total variation distance between the target's posteriors with and without each.
 * The `state` to report is `true`, or else the one that the findings raise the most.
 * @param {Network} network
 * @param {Variable} target
 * @param {Evidence} evidence
 * @param {Beliefs} beliefs
 */
export function* influences(network, target, evidence, beliefs) {
  const settings = [...evidence].filter(([, finding]) => finding.kind === "do");
  const findings = [...evidence].filter(([, finding]) => finding.kind !== "do");
  /** @type {(some: [Variable, Finding][]) => Float64Array} */
  const given = (some) => posteriorOf(target, network.beliefs(new Map([...settings, ...some])));

  const [prior, posterior] = [given([]), posteriorOf(target, beliefs)];
  const truePosition = positionOfTrue(target);
  const state = truePosition >= 0 ? truePosition : largestAt(posterior.map((each, at) => each - prior[at]));
  const items = [];
  for (const entry of findings) {
    yield;
    const without = given(findings.filter((other) => other !== entry));
    const distance = sumOf(posterior.map((each, at) => Math.abs(each - without[at]))) / 2;
    const [variable, finding] = entry;
    yield;
    const shift = distance > NEGLIGIBLE ? distance : 0;
    items.push({ variable, finding, shift, without, alone: given([entry]) });
  }
  items.sort((first, second) => second.shift - first.shift);
  return { state, prior, posterior, items };
}

/**
 * Rank some candidates by their mutual information with the target, in bits. Those for which that cannot be worked
 * out are `leftOut`.
 * @param {Network} network
 * @param {Variable} target
 * @param {Variable[]} candidates
 * @param {Evidence} evidence
 * @param {Beliefs} beliefs
 */
export function* informativeObservations(network, target, candidates, evidence, beliefs) {
  const belief = posteriorOf(target, beliefs);
  const prior = belief.filter((probability) => probability > 0);
  /** @type {Beliefs[]} */
  const cases = [];
  for (const [state, probability] of belief.entries()) {
    if (probability === 0) continue;
    yield;
    // A target that is set has only this state, and observing it in its place would undo the intervention.
    const assumed =
      prior.length === 1 ? evidence : new Map(evidence).set(target, { kind: "observation", value: state });
    cases.push(/** @type {Beliefs} */ (network.beliefs(assumed, beliefs.policies)));
  }

  const items = [];
  const leftOut = [];
  for (const variable of candidates) {
    yield;
    const likelihoods = variable.equation
      ? discretised(cases.map(({ mixtures }) => /** @type {Mixture} */ (mixtures.get(variable))))
      : cases.map((each) => posteriorOf(variable, each));
    if (likelihoods) items.push({ variable, value: mutualInformation(prior, likelihoods) });
    else leftOut.push(variable);
  }
  items.sort((first, second) => second.value - first.value);
  const entropy = -dot(prior, prior.map(Math.log2));
  return { entropy: entropy > NEGLIGIBLE ? entropy : 0, items, leftOut };
}

/**
 * Rank some candidates by how much the maximum expected utility rises if each is observed before any open decision.
 * @param {Network} network
 * @param {Variable[]} candidates
 * @param {Evidence} evidence
 * @param {Beliefs} beliefs
 */
export function* valuableObservations(network, candidates, evidence, beliefs) {
  const now = network.decisions.solve(evidence).expectedUtility;
  const { observable } = network.decisions.splitByObservability(candidates, evidence);
  const items = [];
  for (const variable of observable.filter((each) => !each.equation)) {
    let [expected, magnitude] = [0, Math.abs(now)];
    for (const [value, probability] of posteriorOf(variable, beliefs).entries()) {
      if (probability === 0) continue;
      yield;
      const { expectedUtility } = network.decisions.solve(
        new Map(evidence).set(variable, { kind: "observation", value }),
      );
      expected += probability * expectedUtility;
      magnitude += probability * Math.abs(expectedUtility);
    }
    items.push({ variable, value: Math.max(withoutCancellation(expected - now, magnitude), 0) });
  }
  items.sort((first, second) => second.value - first.value);
  return { items, leftOut: observable.filter((each) => each.equation) };
}

/**
 * Return I(X; Y) in bits, from P(x) and from P(y | x) for each x.
 * @param {Float64Array} prior
 * @param {ArrayLike<number>[]} likelihoods
 */
function mutualInformation(prior, likelihoods) {
  let bits = 0;
  for (let y = 0; y < likelihoods[0].length; y++) {
    const column = likelihoods.map((row) => row[y]);
    const marginal = dot(prior, column);
    for (const [x, likelihood] of column.entries()) {
      const joint = prior[x] * likelihood;
      if (joint > 0) bits += joint * (Math.log2(likelihood) - Math.log2(marginal));
    }
  }
  return bits > NEGLIGIBLE ? bits : 0;
}

/**
 * Return the mass of each of some mixtures of normals at the same points of a quadrature, and then at each single
 * value. Return null for another family, or for too many normals.
 * @param {Mixture[]} mixtures
 */
function discretised(mixtures) {
  const parts = mixtures.flatMap((mixture) => mixture.parts);
  if (mixtures[0].family !== "normal" || parts.length > MOST_NORMALS_INTEGRATED) return null;
  const scores = Array.from({ length: 33 }, (_, index) => index / 2 - 8);
  const cuts = Float64Array.from(
    new Set(parts.flatMap(({ mean, deviation }) => scores.map((score) => mean + score * deviation))),
  ).sort();
  const points = [...cuts.subarray(1)].flatMap((high, index) => {
    const width = high - cuts[index];
    return QUADRATURE.map(([place, weight]) => ({ x: cuts[index] + place * width, weight: weight * width }));
  });
  const values = [...new Set(parts.filter(({ deviation }) => deviation === 0).map(({ mean }) => mean))];
  return mixtures.map((mixture) => {
    const single = mixture.parts.filter(({ deviation }) => deviation === 0);
    const masses = [
      ...points.map(({ x, weight }) => weight * densityAt(mixture, x)),
      ...values.map((value) => sumOf(single.filter(({ mean }) => mean === value).map(({ weight }) => weight))),
    ];
    const total = sumOf(masses);
    return masses.map((mass) => mass / total);
  });
}
