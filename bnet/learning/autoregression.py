"""The E-step of Baum-Welch for a variable with real parents, by weighted linear or logistic regression."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import DensityCPD, Replacements
from bnet.cpds.basis import BasisFunctionCPD
from bnet.cpds.hybrid import LinearGaussianCPD
from bnet.cpds.parameters import Parameters
from bnet.cpds.real_logistic import LogisticRegressionCPD
from bnet.cpds.statistics import Moments, Statistic
from bnet.data.records import Records
from bnet.diagnostics import as_query_errors
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.hybrid_tables import HybridTables, served_steps
from bnet.inference.temporal.state_space import StateSpace, StepFamily
from bnet.learning.emissions import density_statistics

# The hybrid CPDs of a real variable that have parameters.
_Regression = LinearGaussianCPD | BasisFunctionCPD


def hybrid_statistics(
    chain: Chain, name: str, records: Records, beliefs: Array, new: Replacements
) -> Iterator[tuple[Parameters, Statistic]]:
    """Yield the expected statistics of those of a variable's tables whose parameters are in `new`."""
    state_space = chain.state_space
    gather = _of_states if name in state_space.hidden else _of_readings
    for position, steps in served_steps(state_space, name, records):
        originals = state_space.hybrid[name][position].cpd.parameters
        if originals and originals[0] in new:
            family = chain.hybrid[name].families[position]
            with as_query_errors():
                for statistic in gather(chain, name, family, records, steps, beliefs[steps]):
                    yield originals[0], statistic


def overall_hybrid_moments(
    state_space: StateSpace, name: str, records: Records
) -> Iterator[tuple[Parameters, Moments]]:
    """Yield, for each table of a real variable, the moments of the values around which EM is to start."""
    values, families = records.columns[name], state_space.hybrid[name]
    for rows in dict.fromkeys(family.cpd.densities.rows for family in families if not family.cpd.is_hybrid):
        yield rows, rows.overall_moments(values[records.present(name)])
    tables = HybridTables(state_space, name, {})
    for position, steps in served_steps(state_space, name, records):
        family = families[position]
        if family.cpd.is_hybrid and family.cpd.parameters:
            cpd, (_, parents) = cast(_Regression, family.cpd), next(tables.by_configuration(family, records, steps))
            with as_query_errors():
                pooled = cpd.statistics(parents, values[steps], None).pooled()
            yield cpd.rows, pooled.moments_of_last(pooled.means.shape[2])


def _of_states(
    chain: Chain, name: str, family: StepFamily, records: Records, steps: Array, beliefs: Array
) -> Iterator[Statistic]:
    """Yield the statistics of a discrete variable at some steps, whose `beliefs` are (steps, states of the chain)."""
    tables, own_states = chain.hybrid[name], chain.state_space.hidden[name]
    if not family.cpd.is_hybrid:
        yield family.cpd.cpt.rows.statistics(own_states, tables.rows(family), beliefs.sum(axis=0))
        return
    indicators = np.eye(len(chain.state_space.variables[name].states))[own_states]
    for states, parents in tables.by_configuration(family, records, steps):
        yield cast(LogisticRegressionCPD, family.cpd).statistics_of_counts(
            parents, beliefs[:, states] @ indicators[states]
        )


def _of_readings(
    chain: Chain, name: str, family: StepFamily, records: Records, steps: Array, beliefs: Array
) -> Iterator[Statistic]:
    """Yield the same for a real variable."""
    tables, values = chain.hybrid[name], records.columns[name][steps]
    if not family.cpd.is_hybrid:
        by_state = DensityCPD((chain.size,), tables.rows(family), family.cpd.densities.rows)
        yield density_statistics(by_state, values, beliefs)
        return
    for states, parents in tables.by_configuration(family, records, steps):
        yield cast(_Regression, family.cpd).statistics(parents, values, beliefs.T[states].sum(axis=0))
