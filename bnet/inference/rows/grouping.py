"""Which rows of a table have their components solved together, and how, by estimated times.

Many rows with one component share a factorisation. Large components that differ only in their observed leaves share a
sparse plan. The rest are solved side by side as small dense systems, so that scattered gaps cost no work in Python for
each of their patterns.
"""

from collections.abc import Iterator

import numpy as np

from bnet.arrays import Array
from bnet.cpds.statistics import equal_groups
from bnet.inference.hybrid.components import MAX_COMPONENTS
from bnet.inference.rows.components import DensePart, Part, SharedPart
from bnet.inference.rows.gaps import Cluster, pattern_keys
from bnet.inference.rows.given import LinearTables

# Rough timings, which only steer the choice.
_SECONDS_TO_PLAN, _SECONDS_TO_PLAN_FAMILY = 1e-3, 2e-4
_SECONDS_PER_EQUATION, _SECONDS_PER_PRODUCT = 2e-7, 4e-9
# A system with fewer unknowns gains nothing from being sparse.
_FEWEST_SPARSE_UNKNOWNS = 6
# With so many rows for each case of the observed discrete parents, each case repays a factorisation of its own.
_ROWS_TO_SHARE_A_SYSTEM = 2000


def parts_of(tables: LinearTables, cluster: Cluster) -> Iterator[Part]:
    """Yield the parts that hold the components of a cluster."""
    count, (cases, causes) = len(cluster.rows), _cases(tables, cluster)
    # Only a `SharedPart` takes formulas, hidden vectors, and mixtures that it will have to refuse.
    special = []
    for name, is_member, is_hidden in zip(cluster.names, cluster.is_member, cluster.is_hidden, strict=True):
        if not tables[name]:
            special.append(is_member)
        elif tables.gaps.model.variable(name).dimensions:
            special.append(is_hidden)
    must_share = np.any([cases > MAX_COMPONENTS, *special], axis=0)

    unknowns, families = cluster.is_hidden.sum(axis=0), cluster.is_member.sum(axis=0)
    by_form = pattern_keys([unknowns, *causes], count)
    by_hidden = pattern_keys([*cluster.is_hidden, *causes, *special], count)
    by_members = pattern_keys([by_hidden, *cluster.is_member], count)
    to_plan = _SECONDS_TO_PLAN + families * _SECONDS_TO_PLAN_FAMILY
    is_frequent = _repeats(by_members) * cases * families * _SECONDS_PER_EQUATION > to_plan
    is_large = _repeats(by_hidden) * cases * families * unknowns**2 * _SECONDS_PER_PRODUCT > to_plan
    is_sparse = must_share | (is_large & (unknowns >= _FEWEST_SPARSE_UNKNOWNS))

    for rows in _groups(by_members, is_frequent):
        yield from _by_observed_states(tables, cluster.among(rows))
    for rows in _groups(by_hidden, ~is_frequent & is_sparse):
        yield SharedPart(tables, cluster.among(rows))
    for rows in _groups(by_form, ~is_frequent & ~is_sparse):
        has_one_pattern = (by_members[rows] == by_members[rows[0]]).all()
        yield SharedPart(tables, cluster.among(rows)) if has_one_pattern else DensePart(tables, cluster.among(rows))


def _cases(tables: LinearTables, cluster: Cluster) -> tuple[Array, list[Array]]:
    """Return the number of cases in each row, and a mask of the rows for each switch and mixture that causes them."""
    gaps, causes = tables.gaps, []
    uses: dict[str, Array] = {}
    for name, is_member in zip(cluster.names, cluster.is_member, strict=True):
        if tables.components(name) > 1:
            causes.append((is_member, tables.components(name)))
        for parent in gaps.discrete_parents(name):
            uses[parent] = uses[parent] | is_member if parent in uses else is_member
    causes += [(used & gaps.missing(name)[cluster.rows], len(gaps.model.states(name))) for name, used in uses.items()]
    cases = np.ones(len(cluster.rows))
    for mask, size in causes:
        # The cap keeps a hopeless count within the range of floats.
        cases[mask] = np.minimum(cases[mask] * size, 2 * MAX_COMPONENTS)
    return cases, [mask for mask, _ in causes]


def _repeats(keys: Array) -> Array:
    """Return how often each key occurs among them all."""
    _, positions, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(counts[positions])


def _groups(keys: Array, is_chosen: Array) -> list[Array]:
    chosen = np.flatnonzero(is_chosen)
    return [chosen[group] for group in equal_groups(keys[chosen])]


def _by_observed_states(tables: LinearTables, cluster: Cluster) -> list[SharedPart]:
    """Return the parts for rows with one component: one for each case of its observed parents, if those are few."""
    whole, gaps = SharedPart(tables, cluster), tables.gaps
    observed = {parent for name in cluster.names for parent in gaps.discrete_parents(name)} - whole.switches.keys()
    if not observed or len(cluster.rows) < 2 * _ROWS_TO_SHARE_A_SYSTEM:
        return [whole]
    states = (gaps.records.columns[parent][cluster.rows] for parent in sorted(observed))
    groups = equal_groups(pattern_keys(states, len(cluster.rows)))
    if len(groups) * _ROWS_TO_SHARE_A_SYSTEM > len(cluster.rows):
        return [whole]
    return [SharedPart(tables, cluster.among(group)) for group in groups]
