"""The E-step of Baum-Welch for a variable with real parents, whose tables are weighted regressions."""

from collections.abc import Iterator

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import Replacements, RowCPD
from bnet.cpds.basis import BasisFunctionCPD
from bnet.cpds.hybrid import LinearGaussianCPD
from bnet.cpds.parameters import Density, Parameters
from bnet.cpds.statistics import Moments, Statistic
from bnet.data.records import Records
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.hybrid_tables import HybridTables, formula_errors, served_steps
from bnet.inference.temporal.state_space import StateSpace, StepFamily


def hybrid_statistics(
    chain: Chain, name: str, records: Records, beliefs: Array, new: Replacements
) -> Iterator[tuple[Parameters, Statistic]]:
    """Yield the expected statistics of those of a variable's tables whose parameters are in `new`."""
    state_space, tables = chain.state_space, chain.hybrid[name]
    for position, steps in served_steps(state_space, name, records):
        family, originals = tables.families[position], state_space.hybrid[name][position].cpd.parameters
        if not originals or originals[0] not in new:
            continue
        cpd, configurations = family.cpd, tables.configurations(family)
        assert isinstance(cpd, RowCPD | LinearGaussianCPD | BasisFunctionCPD)
        if name in state_space.hidden:
            rows, weights = cpd.row_of[configurations], beliefs[steps].sum(axis=0)
            yield originals[0], cpd.rows.statistics(state_space.hidden[name], rows, weights)
            continue
        by_state = beliefs[steps].T
        for configuration in np.unique(configurations):
            states = np.flatnonzero(configurations == configuration)
            cases, rows = (
                _cases(tables, family, records, steps, states[0]),
                cpd.row_of[configuration].repeat(len(steps)),
            )
            yield originals[0], cpd.rows.statistics(cases, rows, by_state[states].sum(axis=0))


def overall_hybrid_moments(
    state_space: StateSpace, name: str, records: Records
) -> Iterator[tuple[Parameters, Moments]]:
    """Yield, for each table of a real variable, the moments of the values around which EM is to start."""
    values, families = records.columns[name][records.present(name)], state_space.hybrid[name]
    for cpd in dict.fromkeys(family.cpd for family in families):
        if isinstance(cpd, RowCPD) and isinstance(cpd.rows, Density):
            yield cpd.rows, cpd.rows.overall_moments(values)
    tables = HybridTables(state_space, name, {})
    for position, steps in served_steps(state_space, name, records):
        family = families[position]
        if isinstance(family.cpd, LinearGaussianCPD | BasisFunctionCPD):
            yield family.cpd.rows, Moments.of_values(_cases(tables, family, records, steps, 0))


def _cases(tables: HybridTables, family: StepFamily, records: Records, steps: Array, state: int) -> Array:
    """Return the real parents, any basis functions in one state of the chain, and the child, with a row for a step."""
    cases = tables.cases(family, records, steps)
    if not isinstance(family.cpd, BasisFunctionCPD):
        return cases
    with formula_errors():
        functions = family.cpd.function_values(tables.parent_values(family, records, steps, state), len(steps))
    parents = len(family.cpd.continuous_axes)
    return np.hstack([cases[:, :parents], functions, cases[:, parents:]])
