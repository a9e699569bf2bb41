// Small questions about a variable.

/**
 * Return the factor of a variable that is known to be discrete.
 * @param {Variable} variable
 */
export function factorOf(variable) {
  return /** @type {number} */ (variable.factor);
}

/**
 * Return the number by which scopes refer to a discrete variable.
 * @param {Variable} variable
 * @param {PageData} data
 */
export function numberOf(variable, { factors }) {
  const { scope } = factors[factorOf(variable)];
  return scope[scope.length - 1];
}

/**
 * Return a discrete variable's posterior, from beliefs under evidence that is known to be possible.
 * @param {Variable} variable
 * @param {Beliefs | null} beliefs
 */
export function posteriorOf(variable, beliefs) {
  return /** @type {Float64Array} */ (beliefs?.probabilities.get(variable));
}

/**
 * Return whether only one state of a distribution is possible.
 * @param {Float64Array} probabilities
 */
export function hasOnePossibleState(probabilities) {
  return probabilities.filter((probability) => probability > 0).length === 1;
}

/**
 * Return the position of `true` if a variable is Boolean, and else -1.
 * @param {Variable} variable
 */
export function positionOfTrue({ states }) {
  const lowercase = states.map((state) => state.toLowerCase());
  return states.length === 2 && lowercase.includes("false") ? lowercase.indexOf("true") : -1;
}

/** @param {Variable} variable */
export function canBeTarget({ role, states }) {
  return states.length > 0 && (role === "chance" || role === "auxiliary");
}
