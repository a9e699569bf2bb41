"""Loopy belief propagation in logarithms, from which a proposal learns which way the evidence pulls."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.inference.factors import Factor
from bnet.inference.functions import Function
from bnet.inference.sampling.network import LogFactors, SplitNetwork
from bnet.inference.semirings import LOGARITHMIC, Tensor
from bnet.kernels.loading import BELIEFS

_SWEEPS = 4
# One sweep is exact on a tree of partial sums, and these sweeps are slower.
_SWEEPS_WITH_FUNCTIONS = 2
# What NumPy takes for one message from a table to a variable.
_SECONDS_PER_MESSAGE = 3e-5


class Messages(NamedTuple):
    """The logarithms of the messages between one factor and each of its variables."""

    sent: dict[int, Array]
    received: dict[int, Array]


def propagate_beliefs(factors: Sequence[Factor], sizes: Sequence[int]) -> Iterator[Messages]:
    """Run loopy belief propagation, down the factors and back up in each sweep, and yield each factor's messages."""
    flat = LogFactors(factors, sizes)
    downwards = np.arange(len(factors))
    schedule = np.tile(np.concatenate([downwards, downwards[::-1]]), _SWEEPS)
    beliefs = BELIEFS.functions(2 * _SWEEPS * len(flat.scopes.members) * _SECONDS_PER_MESSAGE)
    log_beliefs, sent = beliefs.propagate_beliefs(flat.scopes, flat.logs, schedule)
    # Both arrays have a row for each edge of the factor graph, padded to the largest number of states.
    received = log_beliefs[flat.scopes.members] - np.where(sent > -np.inf, sent, 0)
    for factor, first_edge in zip(factors, flat.scopes.starts[:-1].tolist(), strict=True):
        messages = Messages({}, {})
        for edge, variable in enumerate(factor.scope, first_edge):
            messages.sent[variable] = sent[edge, : sizes[variable]]
            messages.received[variable] = received[edge, : sizes[variable]]
        yield messages


def propagate_through_functions(network: SplitNetwork) -> list[Messages]:
    """Return the messages of the network's `posterior_factors` and then of its `upstream_functions`.

    This is Pearl's schedule: each CPT sends to its child on the way down, and to its parents on the way up.
    """
    factors: list[Factor | Function] = [*network.posterior_factors, *network.upstream_functions]
    likelihoods = range(len(network.upstream), len(network.posterior_factors))
    cpts = sorted(set(range(len(factors))).difference(likelihoods), key=lambda number: factors[number].scope[-1])
    schedule = [(number, factors[number].scope[-1]) for number in cpts]
    schedule += [(number, variable) for number in likelihoods for variable in factors[number].scope]
    schedule += [(number, parent) for number in reversed(cpts) for parent in factors[number].scope[:-1]]

    beliefs = [np.zeros(size) for size in network.sizes]
    sent = [{variable: np.zeros(network.sizes[variable]) for variable in factor.scope} for factor in factors]

    def received(number: int, variable: int) -> Array:
        own = sent[number][variable]
        return np.asarray(beliefs[variable] - np.where(own > -np.inf, own, 0))

    for number, variable in schedule * _SWEEPS_WITH_FUNCTIONS:
        factor = factors[number]
        others = [Tensor((each,), received(number, each)) for each in factor.scope if each != variable]
        message = _message(factor, others, variable)
        beliefs[variable] = received(number, variable) + message
        sent[number][variable] = message
    return [Messages(own, {each: received(number, each) for each in own}) for number, own in enumerate(sent)]


def _message(factor: Factor | Function, others: Sequence[Tensor], variable: int) -> Array:
    """Return what a factor sends to one variable, given what it has received from the others."""
    if isinstance(factor, Function):
        return LOGARITHMIC.contract_through(others, [factor], (variable,)).values
    product = LOGARITHMIC.load(factor)
    for other in others:
        product = LOGARITHMIC.contract(product, other, set(product.scope).difference(other.scope))
    return product.values
