"""A check for readings of which one row has so narrow a peak that the samples pass on both sides of it.

Samples with the other rows then have even weights, so nothing else shows that much of the posterior was missed.
"""

import math
from collections import Counter
from contextlib import suppress
from itertools import islice

import numpy as np

from bnet.arrays import Array, configuration_at, configuration_of
from bnet.cpds.hybrid import HybridCPD
from bnet.diagnostics import SourceError
from bnet.errors import QueryError
from bnet.expressions.affine import NotLinear
from bnet.inference.sampling.hybrid.network import HybridNetwork, Node
from bnet.inference.sampling.hybrid.passes import Batch, Pass
from bnet.inference.sampling.hybrid.rare import PILOT_SAMPLES, guides_to_rare_states
from bnet.inference.sampling.tallies import UNSEEN_COUNT

_MOST_READINGS, _MOST_CONFIGURATIONS = 200, 32
# A sample hits a peak if the reading is within so many deviations of its mean, and its log-weight within so much of
# the largest. A peak with so many hits shows in the weights.
_WIDTH_OF_A_PEAK, _RANGE_OF_LOG_WEIGHTS, _ENOUGH_HITS = 3, 20, 10
# A peak is narrow if its means in so many samples of the posterior are spread over so many deviations.
_RESAMPLED, _SPREAD_OF_A_NARROW_PEAK = 200, 60
# The density of those means at the reading is estimated from so many of the nearest.
_NEIGHBOURS = 10


class _Reading:
    """A number that is read, with the hits on each component under each configuration of its unknown switches."""

    def __init__(self, network: HybridNetwork, node: Node, cpd: HybridCPD) -> None:
        self.node, self._cpd = node, cpd
        self._axes = [
            axis for axis, size in enumerate(cpd.sizes) if size and network.nodes[node.parents[axis]].value is None
        ]
        self._sizes = [cpd.sizes[axis] for axis in self._axes]
        self.configurations = math.prod(self._sizes)
        self._hits = Counter[tuple[int, int]]()
        # The number of components under each configuration that some sample has had.
        self._components: dict[int, int] = {}

    @property
    def is_resolved(self) -> bool:
        """Whether every peak has had enough hits."""
        peaks = ((case, component) for case, count in self._components.items() for component in range(count))
        return len(self._components) == self.configurations and all(self._hits[each] >= _ENOUGH_HITS for each in peaks)

    def add(self, batch: Batch) -> None:
        configurations = self._configurations_in(batch)
        for case in np.unique(configurations).tolist():
            self._components.setdefault(case, 0)
            with suppress(NotLinear, SourceError):
                weights, offsets, deviations = self._normals(batch.take(np.flatnonzero(configurations == case)), case)
                hits = np.count_nonzero(abs(offsets) <= _WIDTH_OF_A_PEAK * deviations, axis=0)
                self._components[case] = int(weights.any(axis=0).sum())
                self._hits.update({(case, component): count for component, count in enumerate(hits.tolist())})

    def missed_densities(self, posterior: Batch) -> Array:
        """Return the likelihood of the narrow peaks that had few hits, spread over the nearest of some samples.

        The shape is (configurations, samples).
        """
        densities = np.zeros((self.configurations, len(posterior.log_ratios)))
        for case in range(self.configurations):
            with suppress(NotLinear, SourceError):
                normals = np.array(self._normals(posterior, case))
                for component, (weights, offsets, deviations) in enumerate(normals.transpose(2, 0, 1)):
                    is_narrow = np.ptp(offsets) > _SPREAD_OF_A_NARROW_PEAK * np.median(deviations) > 0
                    if is_narrow and offsets.min() < 0 < offsets.max() and self._hits[case, component] < _ENOUGH_HITS:
                        reach = max(np.sort(abs(offsets))[_NEIGHBOURS], np.median(deviations))
                        densities[case] += np.where(abs(offsets) <= reach, weights / (2 * reach), 0)
        return densities

    def share_of(self, densities: Array, posterior: Batch, prior: Batch) -> float:
        """Return about what the `missed_densities` would add to the posterior, as a share of what the run found."""
        chances = np.bincount(self._configurations_in(prior), np.exp(prior.log_ratios), self.configurations)
        parents = [posterior.values[each] for each in self.node.parents]
        logs, _ = self._cpd.log_likelihood(parents, np.full((len(posterior.log_ratios), 1), self.node.value))
        found = np.maximum(chances[self._configurations_in(posterior)] * np.exp(logs), 1e-300)
        return float(np.mean(chances @ densities / found))

    def _configurations_in(self, batch: Batch) -> Array:
        states = [batch.values[self.node.parents[axis]] for axis in self._axes]
        return configuration_of(states, self._sizes, len(batch.log_ratios))

    def _normals(self, batch: Batch, case: int) -> tuple[Array, Array, Array]:
        """Return the weights, the means less the reading, and the deviations, as (samples, components).

        They are those that the samples would have under one configuration.
        """
        parents, count = [batch.values[each] for each in self.node.parents], len(batch.log_ratios)
        for axis, state in zip(self._axes, configuration_at(case, self._sizes), strict=True):
            parents[axis] = np.full(count, state)
        rows = self._cpd.linear(parents, count)
        return rows.weights, rows.intercepts[..., 0] - self.node.value, rows.deviations[..., 0]


class Peaks:
    """Follows the batches of a run, which must have the values of the nodes in `inputs`."""

    def __init__(self, network: HybridNetwork) -> None:
        self._network = network
        readings = filter(None, (_with_several_peaks(network, node) for node in network.nodes))
        self._readings = list(islice(readings, _MOST_READINGS))
        self.inputs = sorted({parent for reading in self._readings for parent in reading.node.parents})
        self._largest: Batch | None = None

    def add(self, batch: Batch) -> None:
        """Count the hits in a batch."""
        self._readings = [reading for reading in self._readings if not reading.is_resolved]
        if not self._readings or not len(batch.log_ratios):
            return
        if self._largest is None or len(batch.log_ratios) >= len(self._largest.log_ratios):
            self._largest = batch
        log_weights = batch.log_weights
        heavy = batch.take(np.flatnonzero(log_weights >= log_weights.max() - _RANGE_OF_LOG_WEIGHTS))
        for reading in self._readings:
            reading.add(heavy.only(reading.node.parents))

    def missed(self, ess: float, rng: np.random.Generator) -> list[str]:
        """Return the names of the readings whose narrow peaks may hold more of the posterior than the errors allow."""
        if self._largest is None:
            return []
        posterior = self._largest.resampled(_RESAMPLED)
        with np.errstate(all="ignore"):
            narrow = [(each, found) for each in self._readings if (found := each.missed_densities(posterior)).any()]
            prior = self._prior(rng) if narrow else None
            return [
                reading.node.name
                for reading, densities in narrow
                if prior is None or reading.share_of(densities, posterior, prior) > UNSEEN_COUNT / ess
            ]

    def _prior(self, rng: np.random.Generator) -> Batch | None:
        """Return samples whose ratios alone weigh them by the prior, if any can be drawn."""
        network = self._network
        guides = {key: guide for key, guide in guides_to_rare_states(network).items() if key < network.upstream_count}
        with suppress(QueryError):
            count = min(PILOT_SAMPLES, network.batch_size(self.inputs))
            batch = Pass(network, self.inputs, guides, only_upstream=True).draw(count, rng)
            return batch if len(batch.log_ratios) else None
        return None


def _with_several_peaks(network: HybridNetwork, node: Node) -> _Reading | None:
    """Return the reading of a node, if it has several rows or components and an unknown continuous parent."""
    if not node.likelihood or node.likelihood.is_of_atom or not isinstance(node.value, float):
        return None
    cpd = network.model.family(node.name).distribution
    if not isinstance(cpd, HybridCPD):
        return None
    if all(network.nodes[node.parents[axis]].value is not None for axis in cpd.continuous_axes):
        return None
    reading = _Reading(network, node, cpd)
    has_several = reading.configurations > 1 or cpd.is_normal_mixture
    return reading if has_several and reading.configurations <= _MOST_CONFIGURATIONS else None
