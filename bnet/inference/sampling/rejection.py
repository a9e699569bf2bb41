"""Exact samples of the evidence's ancestors by rejection, which needs no elimination but only likely evidence."""

import math

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.network import AncestralSampler, SplitNetwork
from bnet.kernels.threads import stop_if_abandoned

LEAST_ACCEPTANCE = 1e-3
# So many samples tell whether enough are accepted. Their seed is fixed, so a refusal does not depend on the user's.
PILOT_SAMPLES, PILOT_SEED = 2**15, 0


class RejectionDraw:
    """Draws the upstream variables from their prior, and keeps each sample in proportion to its likelihood.

    The network must have all its states, since a CPT that has lost some is no longer the prior.
    """

    def __init__(self, network: SplitNetwork) -> None:
        self._network = network
        self._prior = AncestralSampler(network.with_functions(network.upstream), network.sizes)
        self._log_bound = sum(float(factor.logarithms().max()) for factor in network.likelihoods)

    def accepts_enough(self) -> bool:
        """Return whether a pilot run keeps enough of its samples, which also proves that the evidence is possible."""
        if self._log_bound == -math.inf:
            return False
        rng, batches = np.random.default_rng(PILOT_SEED), math.ceil(PILOT_SAMPLES / self._prior.batch_size)
        accepted = sum(self._accepted(rng).shape[1] for _ in range(batches))
        return accepted >= LEAST_ACCEPTANCE * batches * self._prior.batch_size

    def fill(self, states: Array, rng: np.random.Generator) -> None:
        """Draw into a batch of shape (variables, samples), in which nothing has been drawn yet."""
        filled, count = 0, states.shape[1]
        while filled < count:
            stop_if_abandoned()
            accepted = self._accepted(rng)[:, : count - filled]
            states[:, filled : filled + accepted.shape[1]] = accepted
            filled += accepted.shape[1]

    def _accepted(self, rng: np.random.Generator) -> Array:
        """Return the samples that are kept from one batch."""
        states = self._prior.draw(self._prior.batch_size, rng)
        chances = np.exp(self._network.log_likelihood(states) - self._log_bound)
        return states[:, rng.random(len(chances)) < chances]
