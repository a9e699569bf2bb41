"""An HMM as the arrays that other libraries hold, and back."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, RowCPD
from bnet.cpds.categorical import SMALLEST_PROBABILITY, CategoricalRows, Fault, check_rows
from bnet.cpds.covariances import covariance_fault, symmetrised
from bnet.cpds.gaussian import SMALLEST_DEVIATION, GaussianMixture
from bnet.cpds.linear_gaussian import MAX_DIMENSIONS
from bnet.cpds.multivariate import CorrelatedMixture
from bnet.cpds.parameters import Parameters
from bnet.cpds.sparse import Choice
from bnet.errors import ModelError, QueryError
from bnet.model.dag import Template
from bnet.model.state_diagrams import INITIAL_STATE, STATE, SYMBOL, DiagramState, StateDiagram
from bnet.model.templates import diagram_template, hidden_markov_model
from bnet.notation import CONTROL_CHARACTER
from bnet.variables import Real, Variable

_NAME = "HMM"
_LARGEST_NUMBER = 1e150


class GaussianArrays(NamedTuple):
    """The arguments of `HMM.from_arrays` for continuous emissions, as they were given."""

    means: Any
    deviations: Any
    weights: Any
    covariances: Any


def template_from(
    start: Any, transition: Any, emission: Any, gaussians: GaussianArrays, states: Any, symbols: Any
) -> Template:
    """Return the template that the arguments of `HMM.from_arrays` describe. A sparse matrix stays sparse."""
    from bnet.data.series import in_order_of_names

    size = len(_distributions("start", start, axes=1))
    state_names = _names("states", states, size)
    rows = state_names if states is not None else _own_labels([start, transition, emission, *gaussians], 0, size)
    initial = _distributions("start", in_order_of_names(start, [rows], "start"), axes=1)
    transition = in_order_of_names(transition, [rows, rows], "transition")
    gaussians = GaussianArrays(*(in_order_of_names(each, [rows], title) for title, each in gaussians._asdict().items()))
    if (emission is None) == (gaussians.means is None):
        raise ModelError("give either an emission matrix, or means with deviations or covariances")
    emissions: CategoricalRows | GaussianMixture
    if emission is None:
        emissions = _gaussian_mixtures(size, gaussians)
    else:
        count = _distributions("emission", emission, axes=2).shape[1]
        if symbols is None:
            columns = _own_labels([emission], 1, count)
        else:
            columns = symbols = _names("symbols", symbols, count)
        emission = in_order_of_names(emission, [rows, columns], "emission")
        emissions = CategoricalRows(_distributions("emission", emission, axes=2))
    if np.shape(transition) != (size, size) or len(emissions) != size:
        raise ModelError(f"for {size} states, transition is {size} by {size}, and each state has a row of emissions")
    symbol = _symbol(emissions, symbols)

    if hasattr(transition, "tocsr"):
        return diagram_template(_diagram(initial, transition.tocsr(), emissions, state_names, symbol))
    transitions = CategoricalRows(_distributions("transition", transition, axes=2))
    cpds: dict[str, CPD] = {
        INITIAL_STATE: RowCPD.of((), np.arange(1), CategoricalRows(initial[None])),
        STATE: RowCPD.of((size,), np.arange(size), transitions),
        SYMBOL: RowCPD.of((size,), np.arange(size), emissions),
    }
    variables = {STATE: Variable.discrete(STATE, state_names), SYMBOL: symbol}
    return Template(_NAME, hidden_markov_model(_NAME, variables, cpds))


def arrays_of(template: Template) -> dict[str, Any]:
    """Return the arguments of `HMM.from_arrays` that would make a template, or raise `QueryError` if none would."""
    model = template.dense_model
    for name, family in model.families.items():
        family.learned(name)  # Refuses a CPD that is still to be learned.
    leaves = [name for name, family in model.families.items() if family.lags == (0,)]
    if template.has_end or len(template.variables) != 2 or len(model.families) != 3 or len(leaves) != 1:
        raise QueryError("only a template with one hidden variable, one emitted variable and no end is plain arrays")
    (emitted,) = leaves
    (hidden,) = template.variables.keys() - leaves
    is_first_order = list(model.families[hidden].lagged_parents) == [(hidden, 1)]
    are_plain_tables = all(isinstance(family.distribution, RowCPD) for family in model.families.values())
    if not (is_first_order and are_plain_tables):
        raise QueryError("only a first-order template of plain tables is plain arrays")

    initial, transitions = model.family(f"{hidden}[0]").distribution.cpt, model.families[hidden].distribution.cpt
    chain = {"start": initial.rows.floats[0].copy(), "transition": transitions.rows.floats[transitions.row_of]}
    table, states = model.families[emitted].distribution.table, template.variables[hidden].states
    emissions = table.rows.take(table.row_of)
    if isinstance(emissions, CategoricalRows):
        return {**chain, "emission": emissions.written, "states": states, "symbols": template.variables[emitted].states}
    if isinstance(emissions, GaussianMixture):
        is_full = isinstance(emissions, CorrelatedMixture)
        spreads = {"covariances": emissions.as_normals()[2]} if is_full else {"deviations": emissions.deviations}
        return {**chain, "means": emissions.means, **spreads, "weights": emissions.weights, "states": states}
    raise QueryError(
        f"only symbols and normals have a form as plain arrays, and these emissions are {emissions.family_name}"
    )


def _own_labels(arrays: Sequence[Any], axis: int, count: int) -> Sequence[str]:
    """Return what to match labels with where no names are given: 0, 1 and so on, or else the first other labels."""
    from bnet.data.spelling import cell_text

    numbers = [str(position) for position in range(count)]
    for array in arrays:
        labels = [*map(cell_text, array.axes[axis])] if hasattr(array, "iloc") else numbers
        if len(set(labels)) == count and set(labels) != set(numbers):
            return labels
    return numbers


def _symbol(emissions: CategoricalRows | GaussianMixture, symbols: Any) -> Variable:
    if isinstance(emissions, CategoricalRows):
        return Variable.discrete(SYMBOL, _names("symbols", symbols, emissions.written.shape[1]))
    length = emissions.means.shape[2]
    return Variable(SYMBOL, Real(length) if length > 1 else Real())


def _diagram(
    initial: Array, matrix: Any, emissions: Parameters, names: Sequence[str], symbol: Variable
) -> StateDiagram:
    """Return the state diagram of a transition matrix in compressed sparse rows."""

    def choice(targets: Array, probabilities: Array) -> Choice:
        return Choice(CategoricalRows(probabilities[None]), tuple(names[target] for target in targets.tolist()))

    matrix = matrix.copy()
    matrix.sum_duplicates()
    transitions: dict[DiagramState, Choice] = {None: choice(np.flatnonzero(initial), initial[initial > 0])}
    for name, (first, end) in zip(names, pairwise(matrix.indptr), strict=True):
        transitions[name] = choice(matrix.indices[first:end], _distributions("transition", matrix.data[first:end], 1))
    by_state = {name: Choice(emissions.take(np.array([row])), symbol.states) for row, name in enumerate(names)}
    return StateDiagram(_NAME, symbol, transitions, by_state)


def _numbers(title: str, values: Any) -> Array:
    invalid = ModelError(f"{title} must be an array of finite numbers")
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        raise invalid from None
    if numbers.size == 0 or not (abs(numbers) <= _LARGEST_NUMBER).all():
        raise invalid
    return numbers


def _distributions(title: str, values: Any, axes: int) -> Array:
    """Return one distribution or, with two axes, one in each row."""
    numbers = _numbers(title, values)
    faults = {invalid.fault for invalid in check_rows(np.atleast_2d(numbers))} if numbers.ndim == axes else set()
    if numbers.ndim != axes or faults - {Fault.TOO_SMALL}:
        shape = "a list" if title == "start" else "a matrix, each of whose rows is a list"
        raise ModelError(f"{title} must be {shape} of probabilities that sum to 1")
    if faults:
        raise ModelError(f"{title} has a probability under the limit of {SMALLEST_PROBABILITY}")
    return numbers


def _gaussian_mixtures(size: int, given: GaussianArrays) -> GaussianMixture:
    if given.deviations is not None and given.covariances is not None:
        raise ModelError("give either deviations or covariances, and not both")
    means = _numbers("means", given.means)
    deviations = _numbers("deviations", given.deviations) if given.covariances is None else np.array(1.0)
    if given.weights is None:
        weights = np.ones((size, 1))
        leading_shape: tuple[int, ...] = (size,)
    else:
        weights = _distributions("weights", given.weights, axes=2)
        leading_shape = weights.shape
    # One more axis may follow, for the dimensions.
    do_means_fit = leading_shape in (means.shape, means.shape[:-1])
    if not do_means_fit or deviations.shape not in ((), means.shape):
        message = "means and deviations have an axis for the states, for any weights' parts, and for any dimensions"
        raise ModelError(message)
    if deviations.min() < SMALLEST_DEVIATION:
        raise ModelError("a standard deviation must be positive, and at least 1e-150")
    shape = (*weights.shape, -1)
    deviations = np.broadcast_to(deviations, means.shape)
    normals = GaussianMixture(
        weights / weights.sum(axis=1, keepdims=True), means.reshape(shape), deviations.reshape(shape)
    )
    return normals if given.covariances is None else _with_covariances(normals, leading_shape, given.covariances)


def _with_covariances(normals: GaussianMixture, leading_shape: tuple[int, ...], given: Any) -> GaussianMixture:
    """Return the normals with these covariances. Those of single numbers may be given as plain variances."""
    covariances, dimensions = _numbers("covariances", given), normals.means.shape[2]
    wanted = (*leading_shape, dimensions, dimensions)
    are_variances = dimensions == 1 and covariances.shape in (leading_shape, wanted[:-1])
    if covariances.shape != wanted and not are_variances:
        raise ModelError(f"covariances must have the shape {wanted}, with a matrix for each of the means")
    if dimensions > MAX_DIMENSIONS:
        raise ModelError(f"a vector with a covariance matrix can have {MAX_DIMENSIONS:,} numbers")
    covariances = covariances.reshape(*normals.means.shape, dimensions)
    for state, matrices in enumerate(covariances):
        if fault := covariance_fault(matrices):
            raise ModelError(f"covariances[{state}]: {fault}")
    if dimensions == 1:
        return GaussianMixture(normals.weights, normals.means, np.sqrt(covariances[..., 0]))
    return CorrelatedMixture.of_covariances(normals.weights, normals.means, symmetrised(covariances))


def is_unordered(names: object) -> bool:
    """Return whether names are a set in an arbitrary order. Whole numbers that come out ascending are as meant."""
    if not isinstance(names, set | frozenset):
        return False
    return not (all(isinstance(name, int | np.integer) for name in names) and list(names) == sorted(names))


def _names(title: str, given: Any, count: int) -> tuple[str, ...]:
    """Return the names of `count` states. A text of that length, such as `"ACGT"`, has a name in each letter."""
    from bnet.data.spelling import is_gap
    from bnet.data.values import cells_of

    if given is None:
        given = range(count)
    if isinstance(given, str) and len(given) != count:
        raise ModelError(f"{title} must be a list of {count} names, and not the text '{given}'")
    if is_unordered(given) or not isinstance(given, Iterable):
        raise ModelError(f"{title} must be a list of {count} names, in the order of the arrays")
    cells = cells_of(given)
    if any(map(is_gap, cells)):
        raise ModelError(f"{title} must be {count} names, and a gap is no name")
    names = tuple(map(str, cells))
    are_distinct = len(names) == len(set(names)) == count
    if not are_distinct or "" in names or CONTROL_CHARACTER.search("".join(names)):
        raise ModelError(f"{title} must be {count} different names")
    return names
