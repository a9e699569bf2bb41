"""A pilot run that draws rare cases often, and so shows how far those that a run has missed would move its answer."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference.sampling.hybrid.conditionals import FormulaTable, NonlinearNormal, Normal, OtherDensity, Table
from bnet.inference.sampling.hybrid.guides import ComponentGuide, NumberGuide, StateGuide
from bnet.inference.sampling.hybrid.network import HybridNetwork
from bnet.inference.sampling.hybrid.passes import Batch, Guide, Pass
from bnet.inference.sampling.hybrid.proposal import can_be_guided

PILOT_SAMPLES = 4000
_NUMBERS_IN_A_PILOT = 2**24
# The expected number of nodes in a sample that take any of their states alike, and the largest share for one node.
_EVEN_DRAWS, _LARGEST_EVEN_SHARE = 2, 0.5
# The same for the nodes that take a number from far in their tails, which none does if there are too many.
_WIDE_DRAWS, _LARGEST_WIDE_SHARE, _MOST_WIDE_NODES = 0.5, 0.15, 100
# A pilot run with fewer effective samples has not found the posterior.
_LEAST_ESS = 5
# Rare cases are worth favouring if that divides a variance by this much.
_LEAST_GAIN = 20


def guides_to_rare_states(network: HybridNetwork) -> dict[int, Guide]:
    """Return a guide for each random discrete node and each mixture, which often takes any state or component alike."""
    forms = {number: node.conditional for number, node in enumerate(network.nodes) if can_be_guided(node)}
    tables = {number: form for number, form in forms.items() if isinstance(form, Table | FormulaTable)}
    mixtures = {
        number: form.mixture for number, form in forms.items() if isinstance(form, OtherDensity) and form.mixture
    }
    share = min(_EVEN_DRAWS / max(len(tables) + len(mixtures), 1), _LARGEST_EVEN_SHARE)
    guides: dict[int, Guide] = {number: StateGuide(form, [], [], share) for number, form in tables.items()}
    return guides | {number: ComponentGuide(cpd, share) for number, cpd in mixtures.items()}


def _guides_to_tails(network: HybridNetwork) -> dict[int, Guide]:
    """Return a guide for each random number, which sometimes takes it from Student's t."""
    forms = {
        number: node.conditional
        for number, node in enumerate(network.nodes)
        if can_be_guided(node) and isinstance(node.conditional, Normal | NonlinearNormal | OtherDensity)
    }
    if not 0 < len(forms) <= _MOST_WIDE_NODES:
        return {}
    share = min(_WIDE_DRAWS / len(forms), _LARGEST_WIDE_SHARE)
    return {number: NumberGuide(form, [], [], share) for number, form in forms.items()}


def guides_to_rare_cases(network: HybridNetwork) -> dict[int, Guide]:
    """Return guides that often draw rare states, and sometimes numbers from far in their tails."""
    return _guides_to_tails(network) | guides_to_rare_states(network)


class Missed(NamedTuple):
    """For each number, how far rare cases would move its estimate, and the variable that makes the worst one rare."""

    shifts: Array
    causes: list[str]

    def causes_beyond(self, errors: Array) -> dict[int, str]:
        """Return the cause of each shift that is over the error of its number, by its position."""
        return {position: self.causes[position] for position in np.flatnonzero(self.shifts > errors).tolist()}


class RareCases(NamedTuple):
    """Weighted samples of the continuous targets, as (numbers, samples). The other arrays are (samples,)."""

    values: Array
    # Each sample's share of the posterior.
    shares: Array
    # The weight that the run itself would give each sample, over its mean weight.
    relative_weights: Array
    # The name of the variable that the pilot run has favoured most in each sample.
    causes: Array

    @classmethod
    def of(
        cls,
        network: HybridNetwork,
        targets: Sequence[int],
        guides: Mapping[int, Guide],
        guided_in_run: Collection[int],
        rng: np.random.Generator,
    ) -> "RareCases | None":
        """Draw them with some guides, of which the run itself has only some. Return None if that fails."""
        needs = {number: [number, *network.nodes[number].parents, *guide.inputs] for number, guide in guides.items()}
        supplied = [network.numbers[name] for name in network.posterior.discrete] if network.posterior else []
        kept = sorted({*targets, *supplied}.union(*needs.values()))
        count = min(PILOT_SAMPLES, network.batch_size(kept, _NUMBERS_IN_A_PILOT))
        first = network.posterior.draw_with_rare_states(count, rng) if network.posterior else {}
        try:
            batch = Pass(network, kept, guides).complete({network.numbers[n]: v for n, v in first.items()}, count, rng)
        except QueryError:
            return None  # The run itself reports a formula that fails for its own samples.
        if not len(batch.log_ratios):
            return None

        with np.errstate(all="ignore"):
            log_ratios = {number: _log_ratios(network, number, guide, batch) for number, guide in guides.items()}
            log_weights = batch.log_weights
            if network.posterior:
                states = {name: batch.values[network.numbers[name]] for name in network.posterior.discrete}
                of_all, of_each = network.posterior.log_ratios_of_rare_states(states)
                log_weights = log_weights + of_all
                log_ratios |= {network.numbers[name]: logs for name, logs in of_each.items()}
            log_total = np.logaddexp.reduce(log_weights)
            shares = np.exp(log_weights - log_total)
            if not log_ratios or not 1 / (shares @ shares) >= _LEAST_ESS:
                return None
            of_run = batch.log_likelihoods + sum(log_ratios[number] for number in guided_in_run)
            relative_weights = np.exp(of_run - log_total) * count
        names = np.array([network.nodes[number].name for number in log_ratios], object)
        values = np.vstack([batch.values[number].T for number in targets])
        return cls(values, shares, relative_weights, names[np.argmin(list(log_ratios.values()), axis=0)])

    @property
    def are_worth_favouring(self) -> bool:
        """Whether the pilot run's proposal would give some mean a far smaller variance than the run's own."""
        with np.errstate(over="ignore", invalid="ignore"):
            terms = self.shares * (self.values - (self.values @ self.shares)[:, None]) ** 2
            return bool((terms @ self.relative_weights > _LEAST_GAIN * len(self.shares) * terms @ self.shares).any())

    def of_means(self, means: Array, errors: Array, samples: float) -> Missed:
        """Return what a run of so many samples has missed of some means."""
        return self._missed(self.values - means[:, None], errors, samples)

    def of_deviations(self, means: Array, deviations: Array, errors: Array, samples: float) -> Missed:
        """Return what it has missed of some standard deviations."""
        variances = deviations**2
        terms = (self.values - means[:, None]) ** 2 - variances[:, None]
        shifts, causes = self._missed(terms, errors * (2 * deviations + errors), samples)
        return Missed(np.sqrt(variances + shifts) - deviations, causes)

    def _missed(self, terms: Array, errors: Array, samples: float) -> Missed:
        # If one such sample would move the estimate by more than its error, then the run has had none.
        with np.errstate(over="ignore", invalid="ignore"):
            is_missed = abs(terms) * self.relative_weights / samples > errors[:, None]
        shifts = np.where(is_missed, terms * self.shares, 0)
        return Missed(abs(shifts.sum(axis=1)), self.causes[abs(shifts).argmax(axis=1)].tolist())


def _log_ratios(network: HybridNetwork, number: int, guide: Guide, batch: Batch) -> Array:
    parents, inputs = ([batch.values[each] for each in own] for own in (network.nodes[number].parents, guide.inputs))
    return guide.log_ratios(parents, inputs, batch.values[number])
