"""A proposal for importance sampling of a hybrid network, which learns from its own weighted samples.

Each random ancestor of the evidence gets a guide that depends on a few earlier nodes, as in AIS-BN (Cheng and Druzdzel,
2000). While the weights are too uneven to learn from, they are tempered (Koblents and Míguez, 2015).
"""

import math
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.hybrid.conditionals import (
    Choice,
    NonlinearNormal,
    Normal,
    OtherDensity,
    Table,
)
from bnet.inference.sampling.hybrid.guides import NumberGuide, StateGuide
from bnet.inference.sampling.hybrid.network import Batch, HybridNetwork, Node, Pass
from bnet.inference.sampling.seeds import Seeds

_SAMPLES_IN_A_ROUND = 4000
# Tempering leaves this share of the samples effective.
_TEMPERED_SHARE = 0.15
# Learning stops at this share of effective samples, or once so many rounds have brought no gain.
_GOOD_SHARE = 0.5
_PATIENCE = 4
# All rounds together draw at most so many nodes, and one round at most so many.
_MOST_NODES_DRAWN, _MOST_NODES = 10_000, 2000
# Defensive sampling: the expected number of nodes in a sample that explore, and the largest share for one node.
_DEFENSIVE_DRAWS, _LARGEST_DEFENSIVE_SHARE = 0.3, 0.1
# A guide reads so many continuous nodes, and tells so many joint states of discrete ones apart.
_MOST_PREDICTORS, _MOST_GROUPS = 32, 8
# Beside its parents and those of its children, a guide reads so many of the latest nodes that are still needed.
_RECENT_INPUTS = 2
_MOST_STATES = 256


Guides = dict[int, StateGuide | NumberGuide]


def learn_guides(network: HybridNetwork, seeds: Seeds, most_rounds: int) -> tuple[Guides, Batch | None]:
    """Return the guides that did best, with a batch of their samples. A network that is too large has none."""
    nodes = network.nodes[: network.upstream_count]
    guides = _first_guides(nodes) if len(nodes) <= _MOST_NODES else {}
    if not guides:
        return {}, None
    needed = {each for number, guide in guides.items() for each in [number, *nodes[number].parents, *guide.inputs]}
    sampler = Pass(network, needed, guides, only_upstream=True)
    count = min(_SAMPLES_IN_A_ROUND, network.batch_size(needed))
    best: tuple[Guides, Batch | None] = guides, None
    best_ess, rounds_without_gain = 0.0, 0
    for round_number in range(min(most_rounds, _MOST_NODES_DRAWN // len(nodes))):
        batch = sampler.draw(count, seeds.next())
        if not len(batch.log_ratios):
            continue
        ess = _ess(batch.log_weights)
        # While few samples count, their effective number says nothing of progress.
        rounds_without_gain = 0 if ess > 1.1 * best_ess or best_ess < 0.02 * count else rounds_without_gain + 1
        if ess > best_ess or best[1] is None or not _agree(batch, best[1]):
            best, best_ess = ({number: guide.frozen() for number, guide in guides.items()}, batch), ess
        if (ess > _GOOD_SHARE * count and round_number > 0) or rounds_without_gain == _PATIENCE:
            break
        weights = _tempered(batch.log_weights, min(_TEMPERED_SHARE * count, len(batch.log_ratios) / 2))
        with np.errstate(all="ignore"):
            for number, guide in guides.items():
                parents, inputs = (
                    [batch.values[each] for each in own] for own in (nodes[number].parents, guide.inputs)
                )
                guide.learn(parents, inputs, batch.values[number], weights)
    return best


def _agree(later: Batch, earlier: Batch) -> bool:
    """Return whether a later batch has found no more than twice the weight of an earlier one, which may lack a mode."""
    return bool(np.logaddexp.reduce(later.log_weights) < np.logaddexp.reduce(earlier.log_weights) + math.log(2))


def _ess(log_weights: Array) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights))


def _tempered(log_weights: Array, least_ess: float) -> Array:
    """Return the weights to the largest power, up to 1, that leaves so many effective samples."""
    logs, low, high = log_weights - log_weights.max(), -100.0, 0.0
    if _ess(logs) >= least_ess:
        return np.asarray(np.exp(logs))
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if _ess(logs * math.exp(middle)) >= least_ess else (low, middle)
    return np.asarray(np.exp(logs * math.exp(low)))


def _first_guides(nodes: Sequence[Node]) -> Guides:
    """Return a guide that has learned nothing for each node that can have one."""
    children: list[list[int]] = [[] for _ in nodes]
    for number, node in enumerate(nodes):
        for parent in node.parents:
            children[parent].append(number)
    random = [number for number, node in enumerate(nodes) if _can_be_guided(node)]
    share = min(_DEFENSIVE_DRAWS / max(len(random), 1), _LARGEST_DEFENSIVE_SHARE)
    guides: Guides = {}
    for number in random:
        form = nodes[number].conditional
        others = (parent for child in children[number] for parent in reversed(nodes[child].parents) if parent < number)
        still_needed = (
            each
            for each in reversed(range(number))
            if nodes[each].value is None and max(children[each], default=0) > number
        )
        groupers, predictors = _inputs(nodes, [*nodes[number].parents, *others, *islice(still_needed, _RECENT_INPUTS)])
        if isinstance(form, Table | Choice):
            guides[number] = StateGuide(form, groupers, share)
        elif isinstance(form, Normal | NonlinearNormal | OtherDensity):
            guides[number] = NumberGuide(form, groupers, predictors, share)
    return guides


def _can_be_guided(node: Node) -> bool:
    form = node.conditional
    if isinstance(form, Table | Choice):
        return not form.is_deterministic and form.size <= _MOST_STATES
    has_density = isinstance(form, Normal | NonlinearNormal) or (isinstance(form, OtherDensity) and form.has_density)
    return has_density and node.value is None


def _inputs(nodes: Sequence[Node], candidates: Iterable[int]) -> tuple[list[tuple[int, int]], list[int]]:
    """Return the first discrete candidates that fit, each with its size, and the first continuous ones."""
    groupers: list[tuple[int, int]] = []
    predictors = []
    for number in dict.fromkeys(each for each in candidates if nodes[each].value is None):
        form = nodes[number].conditional
        if not isinstance(form, Table | Choice):
            predictors.append(number)
        elif math.prod(size for _, size in groupers) * form.size <= _MOST_GROUPS:
            groupers.append((number, form.size))
    return groupers, predictors[:_MOST_PREDICTORS]
