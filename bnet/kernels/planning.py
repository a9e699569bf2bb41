"""Planning a junction tree for one query, without allocating any of its tables."""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.narrowing import Domains, Supports, narrow, prune_states, relevant_tables, without_certain_tables
from bnet.kernels.ordering import Order, min_fill_order
from bnet.kernels.scheduling import Plan, schedule_steps
from bnet.kernels.scopes import Scopes
from bnet.kernels.tables import Schedule


@kernel(allocates=True)
def plan(
    scopes: Scopes, supports: Supports, observed: Array, observed_states: Array, joint: Array, marginals: Array
) -> Plan:
    """Prune the network, find an elimination order and schedule a query.

    Args:
        scopes: The layout of the network's tables.
        supports: Where those tables are positive.
        observed: The observed variables. This and the following are int64 vectors.
        observed_states: The state of each observed variable.
        joint: The variables whose joint posterior is wanted.
        marginals: The variables whose marginal posteriors are wanted. Either this or `joint` must be empty.
    """
    relevant = relevant_tables(scopes, (observed, joint, marginals))
    domains = prune_states(scopes, supports, relevant, observed, observed_states)
    # Three groups, as above, let both calls share one compiled form of the kernel.
    above_evidence = relevant_tables(scopes, (observed, observed, observed))
    inputs = without_certain_tables(domains, relevant, above_evidence)
    # The distribute pass has two steps for each one of the collect pass.
    passes = 3 if len(marginals) > 0 else 1
    order = min_fill_order(scopes, inputs, domains.counts, joint, passes)
    nothing = np.empty((0, 2), np.int64)
    if order.width < 0:
        # The query is intractable. The arrays that `Plan` says mean nothing get any of the right type.
        return Plan(
            Schedule(nothing, inputs, inputs, domains), nothing, inputs, inputs, domains, order.work, order.work, 0
        )
    return schedule_steps(scopes, inputs, domains, order, nothing, joint, marginals)


@kernel(allocates=True)
def replan(
    scopes: Scopes,
    supports: Supports,
    inputs: Array,
    domains: Domains,
    narrowing: bool,
    order: Order,
    pairs: Array,
    joint: Array,
    marginals: Array,
) -> Plan:
    """Return the plan for a given tree, as `schedule_steps` does. With `narrowing`, first narrow the domains."""
    if narrowing:
        narrow(scopes, supports, inputs, domains)
    return schedule_steps(scopes, inputs, domains, order, pairs, joint, marginals)
