// Numbers and findings as text.

// Inference keeps a tiny posterior from becoming 0, which may leave it too large.
const LEAST_TRUSTED = 1e-250;
// Two results that differ by a smaller share of themselves may differ only by rounding.
const ROUNDING = 1e-9;

/**
 * Return a percentage to one decimal. Only certainty and impossibility are a plain 100.0% and 0.0%.
 * @param {number} probability
 * @param {boolean} isCertain Whether every other state is impossible, which a float near 1 cannot show.
 */
export function percentText(probability, isCertain) {
  const digits = (100 * probability).toFixed(1);
  const isRoundedToEnd = (digits === "0.0" && probability > 0) || (digits === "100.0" && !isCertain);
  return `${isRoundedToEnd ? "≈" : ""}${digits}%`;
}

/**
 * Return a percentage like `percentText`, but with two significant digits if it is tiny.
 * @param {number} probability
 * @param {boolean} isCertain
 */
export function finePercentText(probability, isCertain) {
  const isTiny = probability >= LEAST_TRUSTED && probability < 0.001;
  return isTiny ? `${numberText(Number((100 * probability).toPrecision(2)))}%` : percentText(probability, isCertain);
}

/**
 * Return a posterior that is not 0 with two digits and an exponent. The very smallest have no digit to trust.
 * @param {number} probability
 */
export function rareText(probability) {
  return probability < LEAST_TRUSTED ? `<${LEAST_TRUSTED}` : probability.toExponential(1);
}

/** @param {number} probability */
export function probabilityText(probability) {
  return probability > 0 && probability < LEAST_TRUSTED ? rareText(probability) : numberText(probability);
}

/**
 * Round to four significant digits, but keep all the whole digits of a number under a billion.
 * @param {number} value
 */
export function numberText(value) {
  const size = Math.abs(value);
  if (size >= 1000 && size < 1e9) return Math.round(value).toLocaleString("en");
  const rounded = Number(value.toPrecision(4));
  const needsExponent = size !== 0 && (size < 1e-4 || size >= 1e9);
  return needsExponent ? rounded.toExponential().replace("e+", "e") : String(rounded);
}

/**
 * Return one of some numbers like `numberText`, but with more digits if another would look the same.
 * @param {number} value
 * @param {number[]} values
 */
export function distinctText(value, values) {
  const text = numberText(value);
  const alike = values.filter((other) => numberText(other) === text).sort((first, second) => first - second);
  const gaps = alike.slice(1).map((other, index) => other - alike[index]);
  const realGaps = gaps.filter((gap) => gap > ROUNDING * Math.abs(value));
  // This rounds at the first digit of the least gap.
  return realGaps.length === 0 ? text : measuredText(value, 100 * Math.min(...realGaps));
}

/**
 * Return the number that has this natural logarithm, even if it is too small for a float, or just under 1.
 * @param {number} log
 */
export function exponentialText(log) {
  if (log < -ROUNDING && numberText(Math.exp(log)) === "1") return `1 - ${numberText(-Math.expm1(log))}`;
  if (Math.abs(log) < 700 || log === -Infinity) return numberText(Math.exp(log));
  const decimalLog = log / Math.LN10;
  if (Math.abs(decimalLog) > 1e9) return `10^(${numberText(decimalLog)})`;
  const exponent = Math.floor(decimalLog);
  return `${numberText(10 ** (decimalLog - exponent))}e${exponent}`;
}

/**
 * Round a number at the third digit of a scale, such as its standard deviation. A scale of 0 keeps twelve digits.
 * @param {number} value
 * @param {number} scale
 */
export function measuredText(value, scale) {
  if (scale === 0) return String(Number(value.toPrecision(12)));
  const unit = 10 ** (Math.floor(Math.log10(scale)) - 2);
  return String(Number((Math.round(value / unit) * unit).toPrecision(14))).replace("e+", "e");
}

/**
 * Return a finding as a query writes it.
 * @param {Variable} variable
 * @param {Finding} finding
 */
export function findingText(variable, finding) {
  const text = `${variable.name} = ${valueText(variable, finding)}`;
  return finding.kind === "do" && variable.role !== "decision" ? `do(${text})` : text;
}

/**
 * Return the state, the number or the likelihood of a finding.
 * @param {Variable} variable
 * @param {Finding} finding
 */
export function valueText(variable, finding) {
  if (finding.kind === "likelihood") return finding.text;
  return variable.equation ? String(finding.value) : variable.states[finding.value];
}

/**
 * Return the names of some variables, as a sentence lists them.
 * @param {Variable[]} variables
 */
export function names(variables) {
  return listing(variables.map(({ name }) => name));
}

/**
 * Join some texts as a sentence does, and say how many more there are past a limit.
 * @param {string[]} texts
 */
export function listing(texts, limit = 8) {
  const shown = texts.length > limit ? [...texts.slice(0, limit), `${texts.length - limit} more`] : texts;
  return new Intl.ListFormat("en-GB").format(shown);
}
