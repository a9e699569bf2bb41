"""The predictions of a variable, as the columns that the command `predict` writes."""

from collections.abc import Iterator, Sequence
from typing import Any

from bnet.api.evidence import read_names
from bnet.api.static import Network
from bnet.arrays import Array
from bnet.data.columns import Column, number_names
from bnet.errors import QueryError
from bnet.learning.prediction import continuous_scores, scores


def is_continuous(network: Network, target: str) -> bool:
    """Return whether a single variable is continuous."""
    model = network._document.model
    (name,) = read_names(model, [target], allows_continuous=True)
    return not model.states(name)


def prediction_columns(
    network: Network, table: Any, target: str, coverage: float, reasons: int = 0
) -> Iterator[list[Column]]:
    """Return batches of a target's predictions, each with so many of its strongest `reasons`.

    A discrete target has its likeliest state and its posterior. A continuous one has the posterior mean, the deviation,
    and the ends of the central interval whose probability is `coverage`.
    """
    if not 0 < coverage < 1:
        raise QueryError(f"the interval's probability lies between 0 and 1, as in 0.9, and this is {coverage:g}")
    engine, levels = network._engine, [(1 - coverage) / 2, (1 + coverage) / 2]
    variable = engine.model.variable(target)

    def columns(predictions: Array) -> list[Column]:
        if variable.is_discrete:
            return _state_columns(target, variable.states, predictions)
        return _number_columns(number_names(target, variable), levels, predictions)

    if reasons:
        from bnet.learning.reasons import explained

        return (columns(each.predictions) + each.reasons for each in explained(engine, table, target, reasons, levels))
    if variable.is_discrete:
        return map(columns, scores(engine, table, target))
    return map(columns, continuous_scores(engine, table, target, levels))


def _state_columns(target: str, states: Sequence[str], posteriors: Array) -> list[Column]:
    """Return a column of the most probable states, and one for each state. `posteriors` is rows by states."""
    result = [Column.coded(target, states, posteriors.argmax(axis=1))]
    for state, probabilities in zip(states, posteriors.T, strict=True):
        result.append(Column(f"P({target} = {state})", (), probabilities))
    return result


def _number_columns(names: Sequence[str], levels: Sequence[float], summaries: Array) -> list[Column]:
    """Return the columns of an array of shape (rows, dimensions, 2 + levels)."""
    titles = [
        title for name in names for title in (name, f"sd({name})", *(f"{name} {100 * level:.10g}%" for level in levels))
    ]
    return [
        Column(title, (), values) for title, values in zip(titles, summaries.reshape(-1, len(titles)).T, strict=True)
    ]
