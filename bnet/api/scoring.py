"""Scores, imputation and reasons as the command line needs them, with more than the public methods return."""

from collections.abc import Sequence
from typing import Any

from bnet.api.dynamic import HMM
from bnet.api.static import Network
from bnet.learning.imputation import Imputation, impute
from bnet.learning.scoring import TableScores, table_scores


def scores(network: Network, table: Any, names: Sequence[str], ess: float) -> TableScores:
    """Return the named scores of a table, with the numbers of rows and of parameters."""
    return table_scores(network._engine, table, names, ess)


def sequence_scores(hmm: HMM, table: Any, names: Sequence[str], by: str | None) -> TableScores:
    """Return the same for a table of sequences, under a template."""
    return hmm._scores(table, names, by)


def has_unlearned_tables(network: Network) -> bool:
    """Return whether any of a network's numbers is still written as `?`."""
    return bool(network._document.model.unlearned)


def imputation(network: Network, table: Any) -> Imputation:
    """Return a table with its gaps filled, and how many were filled in each column."""
    return impute(network._engine, table)
