"""Tables to draw from that lean towards the evidence, after EPIS-BN (Yuan and Druzdzel, 2003)."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.inference.factors import Factor, aligned
from bnet.inference.sampling.network import Scorer, SplitNetwork
from bnet.inference.sampling.seeds import Seeds
from bnet.kernels import beliefs, sampling

_SWEEPS = 4
_LARGEST_GUIDE = 2048
# Every state that may be possible keeps a share, in case the beliefs are wrong. This is their expected
# number in one sample, and the most for one variable.
_DEFENSIVE_DRAWS, _LARGEST_DEFENCE = 0.3, 0.02
# A row learns from a trial as if it had seen this many samples of its own.
_INERTIA = 10
# A row stays as it is unless the trial's chi-square, for each degree of freedom, is over this.
_CHANCE_SURPRISE = 8


class Proposal:
    def __init__(self, network: SplitNetwork, tables: Sequence[Factor] | None = None) -> None:
        self.network, self.tables = network, _leaning(network) if tables is None else tables
        self.drawer = network.drawer(self.tables)
        self.scorer = Scorer([*map(_ratio, network.upstream, self.tables), *network.weights], network.sizes)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Samples, and the logarithms of their weights."""
        states = self.drawer.draw(count, rng)
        return states, self.scorer.score(states)

    def adapted(self, count: int, seeds: Seeds) -> "Proposal":
        """Moved towards the posterior that a trial shows, as in AIS-BN (Cheng and Druzdzel, 2000)."""
        states, logs = self.draw(count, seeds.next())
        if logs.max() == -np.inf:
            return self
        scopes, tables = self.drawer.scopes, []
        counts = sampling.count(scopes, states, np.exp(logs - logs.max()))
        for table, offset in zip(self.tables, scopes.offsets, strict=False):
            old = table.values
            sums, squares = counts[offset : offset + old.size].T.reshape(2, *old.shape)
            change = _normalised(sums) - old
            seen = sums.sum(axis=-1) ** 2 / np.maximum(squares.sum(axis=-1), 1e-300)
            surprise = seen * (change**2 / np.where(old, old, 1)).sum(axis=-1) / (old.shape[-1] - 1)
            step = (1 - _CHANCE_SURPRISE / np.maximum(surprise, _CHANCE_SURPRISE)) * seen / (seen + _INERTIA)
            tables.append(_defended(table.scope, old + step[..., None] * change, old > 0, self.network))
        return Proposal(self.network, tables)


def _leaning(network: SplitNetwork) -> list[Factor]:
    """Each table times what belief propagation says that the evidence below it implies.

    Where there is room, that takes account of the other causes of the evidence that are drawn earlier.
    """
    if not network.upstream:
        return []
    guides = {table.scope[-1]: (table.scope, table.logarithms()) for table in network.upstream}
    factors = [*network.upstream, *network.weights]
    for number, (factor, sent, received) in enumerate(_messages(factors, network.sizes)):
        scope = sorted(factor.scope)
        logs = aligned(factor.scope, factor.logarithms(), scope)
        while scope:
            variable = scope[-1]
            if number >= len(network.upstream) or variable != factor.scope[-1]:
                old, values = guides[variable]
                new = tuple(sorted({*old[:-1], *scope[:-1]})) + old[-1:]
                if math.prod(network.sizes[each] for each in new) <= _LARGEST_GUIDE:
                    guides[variable] = new, aligned(old, values, new) + aligned(tuple(scope), logs, new)
                else:
                    guides[variable] = old, values + sent[variable]
            logs = np.logaddexp.reduce(logs + received[scope.pop()], axis=-1)
    tables = []
    for variables, logs in guides.values():
        top = logs.max(axis=-1, keepdims=True)
        leaning = np.exp(logs - np.where(top > -np.inf, top, 0))
        tables.append(_defended(variables, leaning, logs > -np.inf, network))
    return tables


def _messages(
    factors: Sequence[Factor], sizes: Sequence[int]
) -> Iterator[tuple[Factor, dict[int, Array], dict[int, Array]]]:
    """Each factor, with the logarithms that it sends to each of its variables, and receives from them."""
    flat, downwards = Scorer(factors, sizes), np.arange(len(factors))
    schedule = np.tile(np.concatenate([downwards, downwards[::-1]]), _SWEEPS)
    believed, sent = beliefs.propagate_beliefs(flat.scopes, flat.logs, schedule)
    received = believed[flat.scopes.members] - np.where(sent > -np.inf, sent, 0)
    for factor, first in zip(factors, flat.scopes.starts.tolist(), strict=False):
        places = {variable: (at, slice(sizes[variable])) for at, variable in enumerate(factor.scope, first)}
        yield factor, {v: sent[at] for v, at in places.items()}, {v: received[at] for v, at in places.items()}


def _ratio(table: Factor, guide: Factor) -> Factor:
    logs = aligned(table.scope, table.logarithms(), guide.scope) - np.log(np.where(guide.values, guide.values, 1))
    return Factor(guide.scope, np.where(guide.values, logs, -np.inf), None)


def _defended(scope: tuple[int, ...], values: Array, possible: Array, network: SplitNetwork) -> Factor:
    share = min(_DEFENSIVE_DRAWS / len(network.upstream), _LARGEST_DEFENCE)
    return Factor(scope, _normalised(np.maximum(_normalised(values), share * _normalised(possible))), 0)


def _normalised(values: Array) -> Array:
    sums = values.sum(axis=-1, keepdims=True)
    return np.asarray(values / np.where(sums > 0, sums, 1))
