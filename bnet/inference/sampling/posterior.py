"""Exact samples of the evidence's ancestors: eliminate them, and then draw them in the reverse order."""

from collections.abc import Sequence

import numpy as np

from bnet.arrays import Array
from bnet.graph.bucket_tree import BucketTree
from bnet.graph.contraction import Contraction
from bnet.graph.orders import good_order
from bnet.inference.exact.elimination import execute, functions_of
from bnet.inference.factors import Factor, Scope, aligned
from bnet.inference.functions import Function
from bnet.inference.limits import require_memory
from bnet.inference.sampling.network import Draw, SplitNetwork
from bnet.inference.semirings import LOGARITHMIC, Products, Tensor

# A clique is held in logarithms, as a table and as cumulative sums, with copies on the way.
_BYTES_PER_ENTRY = 40
# A joint draw keeps a cumulative sum and some states for each term. It takes more while it sorts them.
_BYTES_PER_TERM, _BYTES_TO_SORT_TERM = 16, 32


def posterior_draws(network: SplitNetwork, memory_limit: int) -> Sequence[Factor | Draw]:
    """Return CPTs and other draws by which ancestral sampling gives the exact posterior of the evidence's ancestors.

    In bucket elimination, the product of a bucket divided by its message is the posterior of its variable given the
    variables that are eliminated later. So the CPTs come in the reverse of the elimination order.
    """
    if network.upstream_functions:
        return _draws_with_functions(network, memory_limit)
    factors = network.posterior_factors
    scopes = [factor.scope for factor in factors]
    order = good_order(scopes, network.sizes, runs=20)
    require_memory(order.work * _BYTES_PER_ENTRY, memory_limit, is_exact=False)

    messages: dict[int, Factor] = {}
    tables = []
    for variable, bucket in BucketTree(scopes, order.variables).buckets.items():
        inputs = [factors[number] for number in bucket.factors]
        inputs += [messages.pop(child) for child in bucket.children]
        table, messages[variable] = _conditional(inputs, (*bucket.separator, variable), network.sizes)
        tables.append(table)
    return tables[::-1]


def _conditional(inputs: list[Factor], clique: Scope, sizes: Sequence[int]) -> tuple[Factor, Factor]:
    """Empty a list of factors, and return their product as a CPT of the clique's last variable and a message."""
    log_product = np.zeros([sizes[each] for each in clique])
    while inputs:
        factor = inputs.pop()
        log_product += aligned(factor.scope, factor.logarithms(), clique)
    log_sums = np.asarray(np.logaddexp.reduce(log_product, axis=-1))
    # A row that is impossible stays all zeros, and is never reached.
    log_divisors = np.where(log_sums > -np.inf, log_sums, 0)
    return Factor(clique, np.exp(log_product - log_divisors[..., None]), 0), Factor(clique[:-1], log_sums, None)


def _draws_with_functions(network: SplitNetwork, memory_limit: int) -> Sequence[Factor | Draw]:
    """Do as `posterior_draws` does with each step of a contraction, since that can apply functions."""
    functions, sizes = network.upstream_functions, network.sizes
    factors = [*network.posterior_factors, *(function.stand_in(float) for function in functions)]
    scopes, function_scopes = [factor.scope for factor in factors], [function.scope for function in functions]
    order = good_order(scopes, sizes, runs=20, functions=function_scopes)
    plan = Contraction(scopes, sizes, order.variables, functions=function_scopes)
    terms = [step.products for step in plan.steps if step.functions]
    to_hold = sum(terms) * _BYTES_PER_TERM + (plan.work - sum(terms)) * _BYTES_PER_ENTRY
    require_memory(to_hold + max(terms) * _BYTES_TO_SORT_TERM, memory_limit, is_exact=False)

    inputs = [LOGARITHMIC.load(factor) for factor in factors]
    tensors = execute(plan, inputs, functions, Tensor((), np.zeros(())), LOGARITHMIC, keeping=True)
    if tensors[plan.remaining[0]].values == -np.inf:
        # There is no posterior. Samples from the prior all disagree with the evidence, which lets the caller tell.
        return network.with_functions(network.upstream)
    draws: list[Factor | Draw] = []
    for result, step in enumerate(plan.steps, plan.inputs):
        operands, kept = [tensors.pop(table) for table in step.operands], plan.scopes[result]
        if step.functions:
            draws.append(JointDraw(operands, functions_of(step, functions), tuple(kept)))
            continue
        eliminated = {variable for operand in operands for variable in operand.scope} - kept
        clique, bucket = (*kept, *eliminated), [Factor(each.scope, each.values, None) for each in operands]
        for _ in eliminated:
            table, message = _conditional(bucket, clique, sizes)
            draws.append(table)
            clique, bucket = message.scope, [message]
    return draws[::-1]


class JointDraw:
    """Draws the variables of some tensors of logarithms and some functions, given those that are `kept`.

    The terms are sorted by the joint state of the kept variables, so each state has a run of cumulative probabilities.
    """

    def __init__(self, tensors: Sequence[Tensor], functions: Sequence[Function], kept: Scope) -> None:
        products = Products(tensors, functions, kept, np.add)
        self._scope, self._shape = products.scope, products.shape
        log_totals = LOGARITHMIC.reduce_products(products).ravel()
        log_totals[log_totals == -np.inf] = 0

        drawn = {variable: size for variable, size in products.terms.sizes.items() if variable not in kept}
        places, shares = [], []
        positions: dict[int, list[Array]] = {variable: [] for variable in drawn}
        for block in products.terms.blocks():
            block_places = block.places(self._scope, self._shape)
            block_shares = np.exp(products.of(block) - log_totals[block_places])
            is_possible = block_shares > 0
            places.append(block_places[is_possible].astype(np.min_scalar_type(len(log_totals))))
            shares.append(block_shares[is_possible])
            for variable, size in drawn.items():
                block_positions = block.flat(block.positions[variable])[is_possible]
                positions[variable].append(block_positions.astype(np.min_scalar_type(size)))

        all_places = np.concatenate(places)
        order = all_places.argsort(kind="stable")
        # The terms of the joint state `s` are those from `_starts[s]` to `_starts[s + 1]`.
        self._starts = np.cumsum([0, *np.bincount(all_places, minlength=len(log_totals))])
        self._sums_before = np.concatenate([[0], np.concatenate(shares)[order].cumsum()])
        self._positions = {variable: np.concatenate(parts)[order] for variable, parts in positions.items()}

    def fill(self, states: Array, rng: np.random.Generator) -> None:
        """Draw into a batch of shape (variables, samples), by inverse transform sampling."""
        places = np.ravel_multi_index([states[each] for each in self._scope], self._shape) if self._scope else 0
        first, end = self._starts[places], self._starts[places + 1]
        low, high = self._sums_before[first], self._sums_before[end]
        found = self._sums_before.searchsorted(low + rng.random(states.shape[1]) * (high - low), side="right") - 1
        # Rounding must not lead into the next run.
        terms = np.minimum(found, end - 1)
        for variable, positions in self._positions.items():
            states[variable] = positions[terms]
