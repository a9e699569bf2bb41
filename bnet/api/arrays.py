"""An HMM as the arrays that other libraries hold, and back."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.errors import ModelError, QueryError
from bnet.model.blocks import Parameters, taken
from bnet.model.dag import Family, Model
from bnet.model.densities import DensityCPD, GaussianMixture
from bnet.model.state_diagrams import STATE, SYMBOL, Choice, StateDiagram
from bnet.model.tables import ROW_TOLERANCE, SMALLEST_PROBABILITY, CategoricalRows, TabularCPD
from bnet.model.templates import Slices, Template
from bnet.notation import CONTROL_CHARACTER
from bnet.variables import STEPS, Variable

_NAME = "HMM"


def template_from(
    start: Any, transition: Any, emission: Any, normals: tuple[Any, Any, Any], states: Any, symbols: Any
) -> Template:
    first = _distributions("start", start, 1)[None]
    size = first.shape[1]
    if (emission is None) == (normals[0] is None):
        raise ModelError("give either an emission matrix, or means and deviations")
    block: Parameters = (
        _normals(size, *normals) if emission is None else CategoricalRows(_distributions("emission", emission, 2))
    )
    if np.shape(transition) != (size, size) or len(block) != size:
        raise ModelError(f"for {size} states, transition is {size} by {size}, and each state has a row of emissions")
    names = _names("states", states, size)
    if isinstance(block, CategoricalRows):
        symbol = Variable(SYMBOL, _names("symbols", symbols, block.written.shape[1]))
    else:
        symbol = Variable(SYMBOL, (), dimensions=block.means.shape[2] * (block.means.shape[2] > 1))  # type: ignore[union-attr]
    if hasattr(transition, "tocsr"):
        return _diagram(first[0], transition.tocsr(), block, names, symbol)
    cases, moves = np.arange(size), CategoricalRows(_distributions("transition", transition, 2))
    emitted = (
        TabularCPD((size,), cases, block) if isinstance(block, CategoricalRows) else DensityCPD((size,), cases, block)
    )
    families = {
        f"{STATE}[0]": Family((), TabularCPD((), cases[:1], CategoricalRows(first))),
        STATE: Family((STATE,), TabularCPD((size,), cases, moves), lags=(1,)),
        SYMBOL: Family((STATE,), emitted, lags=(0,)),
    }
    plates = {STATE: Variable(STATE, names, STEPS), SYMBOL: Variable(SYMBOL, symbol.states, STEPS, symbol.dimensions)}
    return Slices(_NAME, Model(_NAME, plates, families, {}))


def arrays_of(template: Template) -> dict[str, Any]:
    leaves = [name for name, family in template.model.families.items() if family.lags == (0,)]
    tables = [family.learned(name) for name, family in template.model.families.items()]
    if template.has_end or len(template.variables) != 2 or len(tables) != 3 or len(leaves) != 1:
        raise QueryError("only a template with one hidden variable, one emitted variable and no end is plain arrays")
    (hidden,) = template.variables.keys() - leaves
    first, moves, emitted = (
        template.model.family(name).distribution for name in (f"{hidden}[0]", f"{hidden}[9]", f"{leaves[0]}[0]")
    )
    size = len(template.variables[hidden].states)
    if not (
        isinstance(first, TabularCPD) and isinstance(moves, TabularCPD) and isinstance(emitted, TabularCPD | DensityCPD)
    ) or (template.model.families[hidden].lags != (1,) or template.model.families[hidden].parents != (hidden,)):
        raise QueryError("only a first-order template of plain tables is plain arrays")
    arrays = {"start": first.rows.floats[0].copy(), "transition": moves.floats.reshape(size, size).copy()}
    block, names = taken(emitted.rows, emitted.row_of), {"states": template.variables[hidden].states}
    if isinstance(block, GaussianMixture):
        return {**arrays, "means": block.means, "deviations": block.deviations, "weights": block.weights, **names}
    if not isinstance(block, CategoricalRows):
        raise QueryError("counts have no form as plain arrays")
    return {**arrays, "emission": block.written, **names, "symbols": template.variables[leaves[0]].states}


def _diagram(start: Array, matrix: Any, block: Parameters, names: Sequence[str], symbol: Variable) -> StateDiagram:
    matrix = matrix.copy()
    matrix.sum_duplicates()
    rows = [(np.flatnonzero(start), start[start > 0])]
    rows += [
        (matrix.indices[a:b], _distributions("transition", matrix.data[a:b], 1)) for a, b in pairwise(matrix.indptr)
    ]
    moves = {
        source: Choice(CategoricalRows(shares[None]), tuple(names[target] for target in targets.tolist()))
        for source, (targets, shares) in zip((None, *names), rows, strict=True)
    }
    emits = {name: Choice(taken(block, np.array([row])), symbol.states) for row, name in enumerate(names)}
    return StateDiagram(_NAME, symbol, moves, emits)


def _numbers(title: str, values: Any) -> Array:
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if not (numbers.size and (abs(numbers) <= 1e150).all()):
        raise ModelError(f"{title} must be an array of finite numbers")
    return numbers


def _distributions(title: str, values: Any, dimensions: int) -> Array:
    numbers = _numbers(title, values)
    if numbers.ndim != dimensions or numbers.min() < 0 or abs(numbers.sum(axis=-1) - 1).max() > ROW_TOLERANCE:
        shape = "a list" if dimensions == 1 and title != "transition" else "a matrix, each of whose rows is a list"
        raise ModelError(f"{title} must be {shape} of probabilities that sum to 1")
    if numbers.min(where=numbers > 0, initial=1) < SMALLEST_PROBABILITY:
        raise ModelError(f"{title} has a probability under the limit of {SMALLEST_PROBABILITY}")
    return numbers


def _normals(size: int, means: Any, deviations: Any, weights: Any) -> GaussianMixture:
    centres, spreads = _numbers("means", means), _numbers("deviations", deviations)
    shares = np.ones((size, 1)) if weights is None else _distributions("weights", weights, 2)
    leading = shares.shape[: 1 if weights is None else 2]
    if (
        centres.shape[: len(leading)] != leading
        or centres.ndim > len(leading) + 1
        or spreads.shape not in ((), centres.shape)
    ):
        raise ModelError(
            "means and deviations have an axis for the states, for any weights' parts, and for any dimensions"
        )
    if spreads.min() < 1e-150:
        raise ModelError("a standard deviation must be positive, and at least 1e-150")
    arrays = (np.broadcast_to(each, centres.shape).reshape(*shares.shape, -1) for each in (centres, spreads))
    return GaussianMixture(shares / shares.sum(axis=1, keepdims=True), next(arrays), next(arrays))


def _names(title: str, given: Any, count: int) -> tuple[str, ...]:
    names = tuple(map(str, range(count) if given is None else given))
    if not len(names) == len(set(names)) == count or not all(names) or CONTROL_CHARACTER.search("".join(names)):
        raise ModelError(f"{title} must be {count} different names")
    return names
