"""The bucket trees that a page's script runs: for the marginals, the likeliest explanation and the best policies."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from bnet.graph.bucket_tree import BucketTree
from bnet.graph.orders import constrained_order
from bnet.inference.functions import with_determined_variables
from bnet.page.factors import Factors

# A page's plan runs on every click, so its order is worth a longer search than one query's.
_RUNS, _MOST_SECONDS_ORDERING = 200, 1.0
# Adding so many inputs to a table takes as long as all else that is done with it.
_INPUTS_PER_FILLING = 8


class Plan(NamedTuple):
    """Buckets in the order of elimination, and last the root. `work` counts the entries of their tables."""

    buckets: list[dict[str, Any]]
    work: int


def bucket_plan(
    factors: Factors, groups: Sequence[Collection[int]], maximised: Collection[int] = (), *, has_utilities: bool = False
) -> Plan:
    """Return the plan that eliminates some groups of variables in turn, and maximises over some of the variables.

    A bucket's scope is its separator, and then its own variable.
    """
    order = constrained_order(factors.scopes, factors.sizes, groups, _RUNS, _MOST_SECONDS_ORDERING)
    tree = BucketTree(factors.scopes, order)
    ranks = {variable: rank for rank, variable in enumerate(order)}
    scopes = [
        [*sorted(bucket.separator, key=ranks.__getitem__, reverse=True), variable]
        for variable, bucket in tree.buckets.items()
    ]
    buckets: list[dict[str, Any]] = [
        {
            "scope": scope,
            "factors": bucket.factors,
            "children": [ranks[child] for child in bucket.children],
            "maximises": bool(scope) and scope[-1] in maximised,
        }
        for scope, bucket in zip([*scopes, []], [*tree.buckets.values(), tree.root], strict=True)
    ]
    # A sibling's large utility could swamp the differences between a decision's options.
    if not has_utilities:
        _chain_siblings(buckets)
    return Plan(buckets, sum(_work(bucket, factors.sizes) for bucket in buckets))


def _chain_siblings(buckets: Sequence[dict[str, Any]]) -> None:
    """Pass the messages of children with the same separator through each other, so that their parent takes in one."""
    for bucket in reversed(buckets):
        last_with: dict[tuple[int, ...], int] = {}
        chained = []
        for child in sorted(bucket["children"]):
            separator = tuple(buckets[child]["scope"][:-1])
            if separator in last_with:
                chained.append((last_with[separator], child))
            last_with[separator] = child
        bucket["children"] = list(last_with.values())
        for earlier, later in chained:
            buckets[later]["children"] = [*buckets[later]["children"], earlier]


def _work(bucket: dict[str, Any], sizes: Sequence[int]) -> int:
    """Return the entries of a bucket's table, counted again if it takes in many factors and messages."""
    inputs = len(bucket["factors"]) + len(bucket["children"])
    return math.prod(sizes[variable] for variable in bucket["scope"]) * max(1, inputs // _INPUTS_PER_FILLING)


def marginal_plan(factors: Factors) -> Plan:
    """Return the plan that sums every variable out."""
    return bucket_plan(factors, [range(len(factors.sizes))])


def explanation_plan(factors: Factors, explained: Collection[int], marginal: Plan) -> Plan:
    """Return the plan for the jointly likeliest states of some variables, which first sums the others out."""
    # A function of those variables has one possible state, so maximising over it is the same, and frees the order.
    maximised = with_determined_variables(explained, factors.families)
    summed = set(range(len(factors.sizes))) - maximised
    if summed:
        return bucket_plan(factors, [summed, maximised], maximised)
    # With no constraint on the order, the search would only find the marginal plan's again.
    return Plan([{**bucket, "maximises": bool(bucket["scope"])} for bucket in marginal.buckets], marginal.work)


def decision_plan(factors: Factors, decisions: Sequence[int], known_from: dict[int, int]) -> Plan:
    """Return the plan in a strong elimination order, whose maximising buckets have the scopes of the policies.

    That order goes from what is never known back to what is known first (Jensen, Jensen and Dittmer, 1994).
    `known_from` has the position of the first decision that knows a variable.
    """
    observed_before: list[set[int]] = [set() for _ in decisions]
    for variable, position in known_from.items():
        if variable != decisions[position]:
            observed_before[position].add(variable)
    groups = [set(range(len(factors.sizes))) - known_from.keys()]
    for decision, observed in reversed(list(zip(decisions, observed_before, strict=True))):
        groups += [{decision}, observed]
    return bucket_plan(factors, groups, set(decisions), has_utilities=True)
