// Arithmetic on flat tables, of which one has a part of the other's scope.

/**
 * Where each entry of a large table falls in a small one: entry `i * inner.length + j` is at `outer[i] + inner[j]`.
 * Two short lists take the place of one as long as the table.
 * @typedef {{ outer: Int32Array, inner: Int32Array }} Alignment
 */

// A probability that is not 0 stays at least this, so that only what is impossible is shown as such.
const LEAST_PROBABILITY = 1e-300;

/**
 * Return the number of entries of a table over a scope.
 * @param {number[]} scope
 * @param {number[]} sizes
 */
export function entriesOf(scope, sizes) {
  return scope.reduce((product, variable) => product * sizes[variable], 1);
}

/**
 * Return how a table over the scope `whole` lines up with one over `part`.
 * @param {number[]} whole
 * @param {number[]} part
 * @param {number[]} sizes
 * @returns {Alignment}
 */
export function alignment(whole, part, sizes) {
  const middle = Math.floor(whole.length / 2);
  return { outer: offsets(whole.slice(0, middle), part, sizes), inner: offsets(whole.slice(middle), part, sizes) };
}

/**
 * Return the offset in a table over `part` of each configuration of some variables.
 * @param {number[]} variables
 * @param {number[]} part
 * @param {number[]} sizes
 */
export function offsets(variables, part, sizes) {
  let found = new Int32Array(1);
  for (const variable of variables) {
    const size = sizes[variable];
    const stride = strideOf(variable, part, sizes);
    const before = found;
    found = new Int32Array(before.length * size).map((_, at) => before[Math.floor(at / size)] + (at % size) * stride);
  }
  return found;
}

/**
 * Return how far apart a variable's states lie in a table, which is 0 if it is not in the scope.
 * @param {number} variable
 * @param {number[]} scope
 * @param {number[]} sizes
 */
function strideOf(variable, scope, sizes) {
  let stride = 0;
  for (const [axis, each] of scope.entries()) {
    // A member of a plate can be the same parent twice.
    if (each === variable) stride += entriesOf(scope.slice(axis + 1), sizes);
  }
  return stride;
}

/**
 * Add a small table to a large one.
 * @param {Float64Array} large
 * @param {Float64Array} small
 * @param {Alignment} alignment
 */
export function addInto(large, small, { outer, inner }) {
  let at = 0;
  for (const start of outer) {
    for (let j = 0; j < inner.length; j++) large[at++] += small[start + inner[j]];
  }
}

/**
 * Return a large table summed down to a small one of so many entries.
 * @param {Float64Array} large
 * @param {number} entries
 * @param {Alignment} alignment
 */
export function summedDown(large, entries, { outer, inner }) {
  const small = new Float64Array(entries);
  let at = 0;
  for (const start of outer) {
    for (let j = 0; j < inner.length; j++) small[start + inner[j]] += large[at++];
  }
  return small;
}

/**
 * Turn each row of logarithms into probabilities in place, and return the logarithm of each row's sum.
 * An impossible row becomes zeros.
 * @param {Float64Array} table
 * @param {number} width
 */
export function normaliseRows(table, width) {
  const logSums = new Float64Array(table.length / width);
  for (let row = 0, start = 0; start < table.length; row++, start += width) {
    const end = start + width;
    const largest = table[largestAt(table, start, end)];
    if (largest === -Infinity) {
      for (let at = start; at < end; at++) table[at] = 0;
      logSums[row] = -Infinity;
      continue;
    }
    let sum = 0;
    for (let at = start; at < end; at++) {
      table[at] = table[at] === -Infinity ? 0 : Math.max(Math.exp(table[at] - largest), LEAST_PROBABILITY);
      sum += table[at];
    }
    for (let at = start; at < end; at++) table[at] /= sum;
    logSums[row] = largest + Math.log(sum);
  }
  return logSums;
}

/**
 * Multiply each row of probabilities in place by a probability of its own.
 * @param {Float64Array} table
 * @param {Float64Array} ofRows
 */
export function multiplyRows(table, ofRows) {
  const width = table.length / ofRows.length;
  for (let row = 0, at = 0; row < ofRows.length; row++) {
    const probability = ofRows[row];
    for (let state = 0; state < width; state++, at++) {
      table[at] = probability === 0 || table[at] === 0 ? 0 : Math.max(table[at] * probability, LEAST_PROBABILITY);
    }
  }
}

/**
 * Return the position of the first of the largest entries from `start` to just before `end`.
 * @param {Float64Array} table
 * @param {number} start
 * @param {number} end
 */
export function largestAt(table, start = 0, end = table.length) {
  let best = start;
  for (let at = start + 1; at < end; at++) {
    if (table[at] > table[best]) best = at;
  }
  return best;
}

/**
 * Return the logarithms of a CPT in which the child is sure to be in `states[row]`.
 * @param {ArrayLike<number>} states
 * @param {number} width
 */
export function logsOfFunction(states, width) {
  const logs = new Float64Array(states.length * width).fill(-Infinity);
  for (let row = 0; row < states.length; row++) logs[row * width + states[row]] = 0;
  return logs;
}

/**
 * Return the logarithms of a CPT whose child has `width` states.
 * @param {Table} table
 * @param {number} width
 */
export function logsOfTable(table, width) {
  if ("results" in table) return logsOfFunction(table.results, width);
  const rows =
    "rows" in table
      ? table.rows.map((row) => row.map(Math.log))
      : table.logs.map((row) => row.map((log) => log ?? -Infinity));
  const logs = new Float64Array(table.rowOf.length * width);
  for (const [configuration, row] of table.rowOf.entries()) logs.set(rows[row], configuration * width);
  return logs;
}

/**
 * Return the sum of the products of two lists of numbers.
 * @param {ArrayLike<number>} first
 * @param {ArrayLike<number>} second
 */
export function dot(first, second) {
  let sum = 0;
  for (let at = 0; at < first.length; at++) sum += first[at] * second[at];
  return sum;
}

/**
 * Return the sum of some numbers.
 * @param {Iterable<number>} numbers
 */
export function sumOf(numbers) {
  let sum = 0;
  for (const number of numbers) sum += number;
  return sum;
}
