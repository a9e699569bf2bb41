"""The predictions of a continuous variable, as the columns that the command `predict` writes."""

from collections.abc import Iterator
from typing import Any

from bnet.api.evidence import read_names
from bnet.api.static import Network
from bnet.data.columns import Column, number_names
from bnet.errors import QueryError
from bnet.learning.prediction import continuous_scores


def is_continuous(network: Network, target: str) -> bool:
    """Return whether a single variable is continuous."""
    model = network._document.model
    (name,) = read_names(model, [target], allows_continuous=True)
    return not model.states(name)


def prediction_columns(network: Network, table: Any, target: str, coverage: float) -> Iterator[list[Column]]:
    """Return batches of the posterior mean, the deviation, and the ends of the central interval of some probability."""
    if not 0 < coverage < 1:
        raise QueryError(f"the interval's probability lies between 0 and 1, as in 0.9, and this is {coverage:g}")
    levels = [(1 - coverage) / 2, (1 + coverage) / 2]
    names = number_names(target, network._document.model.variable(target))
    titles = [
        title for name in names for title in (name, f"sd({name})", *(f"{name} {100 * level:.10g}%" for level in levels))
    ]
    batches = continuous_scores(network._engine, table, target, levels)
    return (
        [Column(title, (), values) for title, values in zip(titles, batch.reshape(-1, len(titles)).T, strict=True)]
        for batch in batches
    )
