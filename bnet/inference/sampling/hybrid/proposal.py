"""A proposal for importance sampling of a hybrid network, which learns from its own weighted samples.

Each random ancestor of the evidence gets a guide that depends on a few earlier nodes, as in AIS-BN (Cheng and Druzdzel,
2000). While the weights are too uneven to learn from, they are tempered (Koblents and Míguez, 2015).
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress, islice

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.hybrid.conditionals import (
    FormulaTable,
    NonlinearNormal,
    Normal,
    OtherDensity,
    Table,
)
from bnet.inference.sampling.hybrid.guides import NumberGuide, StateGuide
from bnet.inference.sampling.hybrid.network import HybridNetwork, Node, children_of
from bnet.inference.sampling.hybrid.passes import Batch, Pass, effective_size
from bnet.inference.sampling.importance import Pilot
from bnet.inference.sampling.seeds import Seeds

_SAMPLES_IN_A_ROUND = 4000
# Tempering leaves this share of the samples effective.
_TEMPERED_SHARE = 0.15
# Learning stops at this share of effective samples, or once so many rounds have brought no gain.
_GOOD_SHARE = 0.5
_PATIENCE = 4
# A round gains if its effective sample size is the best by this factor, or if that has never reached this share.
_LEAST_GAIN, _LEAST_TELLING_SHARE = 1.1, 0.02
# In the second half of the rounds, the guides are widened up to so many times while no sample has met the evidence.
_MOST_WIDENINGS = 8
# All rounds together draw at most so many nodes, and one round at most so many.
_MOST_NODES_DRAWN, _MOST_NODES = 10_000, 2000
# Defensive sampling: the expected number of nodes in a sample that explore, and the largest share for one node.
_DEFENSIVE_DRAWS, _LARGEST_DEFENSIVE_SHARE = 0.3, 0.1
# A guide reads so many continuous nodes, and tells so many joint states of discrete ones apart.
_MOST_PREDICTORS, _MOST_GROUPS = 32, 8
# Beside its parents and those of its children, a guide reads so many of the latest nodes that are still needed.
_RECENT_INPUTS = 2
_MOST_STATES = 256
# A round leaves so many pilot samples for each of its effective samples, up to the second number.
_PILOT_SAMPLES_OF_A_SAMPLE, _PILOT_SAMPLES_OF_A_ROUND = 10, 300
_LEAST_RELIABLE_ESS = 10
# The guides of a round are not considered if another's effective sample size was greater by this factor.
_SPREAD_OF_CANDIDATES = 20


Guides = dict[int, StateGuide | NumberGuide]


class Adaptation:
    """Rounds of learning. Some samples of each are kept as a pilot sample of the posterior, to judge any proposal by.

    The weights of a proposal's own samples cannot show that it has lost a mode, but those of the pilot samples do.
    """

    def __init__(self, network: HybridNetwork, seeds: Seeds, most_rounds: int) -> None:
        self._nodes = network.nodes[: network.upstream_count]
        # For each round in which a sample had weight: its guides, its effective sample size and its log-evidence.
        self._rounds: list[tuple[Guides, float, float]] = []
        self._pilot_batches: list[Batch] = []
        work = sum(1 for node in self._nodes if node.conditional or node.likelihood)
        self._first_guides = _first_guides(self._nodes) if work <= _MOST_NODES else {}
        if self._first_guides:
            with np.errstate(all="ignore"):
                self._learn(network, seeds, min(most_rounds, _MOST_NODES_DRAWN // work))

    @cached_property
    def best(self) -> Guides:
        """The guides under which the pilot samples weigh least. There are none if likelihood weighting wins."""
        if not self._rounds:
            return _first_guides(self._nodes) if self._first_guides else {}
        least_ess = max(ess for _, ess, _ in self._rounds) / _SPREAD_OF_CANDIDATES
        candidates = [guides for guides, ess, _ in self._rounds if ess >= least_ess]
        return min([{}, *candidates], key=lambda guides: float(np.dot(*self._pilot(guides))))

    def pilot(self, guides: Guides) -> Pilot | None:
        """Return the pilot samples, if there are any, with the weights that they would have under some guides."""
        return self._pilot(guides) if self._rounds else None

    def _pilot(self, guides: Guides) -> Pilot:
        samples, log_evidence = self._pooled
        log_weights = samples.log_likelihoods
        with np.errstate(all="ignore"):
            for number, guide in guides.items():
                log_weights = log_weights + guide.log_ratios(*self._arguments(number, samples))
        return Pilot.of(np.full(len(log_weights), 1 / len(log_weights)), log_weights - log_evidence)

    @cached_property
    def _pooled(self) -> tuple[Batch, float]:
        """The pilot samples of the rounds that came near the posterior, and the best estimate of the log-evidence."""
        _, sizes, log_evidences = zip(*self._rounds, strict=True)
        log_evidence = log_evidences[int(np.argmax(sizes))]
        if max(sizes) < _LEAST_RELIABLE_ESS:
            log_evidence = max(log_evidences)
        is_near = np.array(log_evidences) >= log_evidence - 1
        parts = list(compress(self._pilot_batches, is_near))
        values = {number: np.concatenate([part.values[number] for part in parts]) for number in parts[0].values}
        log_likelihoods = np.concatenate([part.log_likelihoods for part in parts])
        return Batch(len(log_likelihoods), values, log_likelihoods, np.zeros(len(log_likelihoods))), log_evidence

    def _learn(self, network: HybridNetwork, seeds: Seeds, most_rounds: int) -> None:
        guides = self._first_guides
        needed = {each for number in guides for each in [number, *self._nodes[number].parents, *guides[number].inputs]}
        sampler = Pass(network, sorted(needed), guides, only_upstream=True)
        count = min(_SAMPLES_IN_A_ROUND, network.batch_size(needed))
        best_ess, rounds_without_gain = 0.0, 0
        for round_number in range(most_rounds):
            batch = sampler.draw(count, seeds.next())
            if not len(batch.log_ratios):
                if not self._rounds and 0 <= round_number - most_rounds // 2 < _MOST_WIDENINGS:
                    for guide in guides.values():
                        guide.widen()
                continue
            ess = self._record(batch, guides)
            is_gain = ess > _LEAST_GAIN * best_ess or best_ess < _LEAST_TELLING_SHARE * count
            rounds_without_gain = 0 if is_gain else rounds_without_gain + 1
            best_ess = max(ess, best_ess)
            if (ess > _GOOD_SHARE * count and round_number > 0) or rounds_without_gain == _PATIENCE:
                break
            weights = _tempered(batch.log_weights, min(_TEMPERED_SHARE * count, len(batch.log_ratios) / 2))
            for number, guide in guides.items():
                guide.learn(*self._arguments(number, batch), weights)

    def _record(self, batch: Batch, guides: Guides) -> float:
        """Keep a round's guides and, by systematic resampling, its pilot samples. Return its effective sample size."""
        ess, log_evidence = batch.ess, float(np.logaddexp.reduce(batch.log_weights)) - math.log(batch.drawn)
        self._rounds.append(({number: guide.frozen() for number, guide in guides.items()}, ess, log_evidence))
        count = min(_PILOT_SAMPLES_OF_A_ROUND, math.ceil(ess * _PILOT_SAMPLES_OF_A_SAMPLE))
        self._pilot_batches.append(batch.resampled(count))
        return ess

    def _arguments(self, number: int, batch: Batch) -> tuple[list[Array], list[Array], Array]:
        """Return the values of a node's parents, of its guide's inputs, and of itself."""
        parents = [batch.values[each] for each in self._nodes[number].parents]
        return parents, [batch.values[each] for each in self._first_guides[number].inputs], batch.values[number]


def _tempered(log_weights: Array, least_ess: float) -> Array:
    """Return the weights to the largest power, up to 1, that leaves so many effective samples."""
    logs, low, high = log_weights - log_weights.max(), -100.0, 0.0
    if effective_size(logs) >= least_ess:
        return np.asarray(np.exp(logs))
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if effective_size(logs * math.exp(middle)) >= least_ess else (low, middle)
    return np.asarray(np.exp(logs * math.exp(low)))


def _first_guides(nodes: Sequence[Node]) -> Guides:
    """Return a guide that has learned nothing for each node that can have one."""
    children = children_of(nodes)
    random = [number for number, node in enumerate(nodes) if can_be_guided(node)]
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
        discrete_inputs, predictors = _inputs(
            nodes, [*nodes[number].parents, *others, *islice(still_needed, _RECENT_INPUTS)]
        )
        if isinstance(form, Table | FormulaTable):
            guides[number] = StateGuide(form, discrete_inputs, predictors, share)
        elif isinstance(form, Normal | NonlinearNormal | OtherDensity):
            guides[number] = NumberGuide(form, discrete_inputs, predictors, share)
    return guides


def can_be_guided(node: Node) -> bool:
    """Return whether a node is random, and has few enough states or else the density of one number."""
    form = node.conditional
    if isinstance(form, Table | FormulaTable):
        return node.is_random and form.size <= _MOST_STATES
    return node.is_random and not (isinstance(form, OtherDensity) and (form.has_counts or form.is_vector))


def _inputs(nodes: Sequence[Node], candidates: Iterable[int]) -> tuple[list[tuple[int, int]], list[int]]:
    """Return the first discrete candidates that fit, each with its size, and the first continuous ones."""
    discrete_inputs: list[tuple[int, int]] = []
    predictors = []
    for number in dict.fromkeys(each for each in candidates if nodes[each].value is None):
        form = nodes[number].conditional
        if not isinstance(form, Table | FormulaTable):
            predictors.append(number)
        elif math.prod(size for _, size in discrete_inputs) * form.size <= _MOST_GROUPS:
            discrete_inputs.append((number, form.size))
    return discrete_inputs, predictors[:_MOST_PREDICTORS]
