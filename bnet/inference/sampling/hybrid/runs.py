"""One run of a sampler on a hybrid network, which can also estimate the posteriors of continuous variables."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import TabularCPD
from bnet.errors import QueryError, TooLarge
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.limits import require_memory, without_samplers
from bnet.inference.options import AUTO
from bnet.inference.outliers import LARGEST_TRUSTED_LOG, rescale_outliers
from bnet.inference.sampling.hybrid.chains import cannot_move
from bnet.inference.sampling.hybrid.gibbs import HybridGibbs
from bnet.inference.sampling.hybrid.likelihoods import NoVariance
from bnet.inference.sampling.hybrid.network import HybridNetwork
from bnet.inference.sampling.hybrid.passes import Batch
from bnet.inference.sampling.hybrid.posteriors import SampledPosterior, WeightedSample
from bnet.inference.sampling.hybrid.samplers import HybridSampler
from bnet.inference.sampling.hybrid.tallies import MomentEstimates, PowerSums
from bnet.inference.sampling.quality import FEWEST_IN_A_TAIL, THIN_TAIL, Quality, Trace
from bnet.inference.sampling.runs import Run
from bnet.inference.sampling.seeds import Seeds
from bnet.inference.sampling.tallies import Summary, Tally
from bnet.model.dag import Family
from bnet.model.findings import in_states, observed_states
from bnet.notation import listing

# An error cannot be believed if it rests on fewer effective samples than the first number, or if the Pareto shape of
# its terms is over the second and it rests on fewer than `_AMPLE_FREEDOM`.
_LIMITS_OF_MEAN, _LIMITS_OF_DEVIATION = (10, 0.5), (0, 0.85)
_AMPLE_FREEDOM = 100
_FEWEST_FOR_AN_ERROR = 30
# With few samples, even light tails leave no more than this share of them effective for an error.
_SHARE_OF_LIGHT_TAILS = 0.02
# A weighted sample is held twice while it grows, and may have twice its capacity.
_BYTES_PER_KEPT_NUMBER = 40
# An exact posterior takes the place of a poor proposal only if it needs no more memory than this.
_MEMORY_FOR_AN_EXACT_PROPOSAL = 50_000_000


class _Gathered(NamedTuple):
    """What is kept of the samples that agree with the evidence. The points are kept only if they are needed."""

    sums: PowerSums
    points: WeightedSample | None

    def plus(self, other: "_Gathered") -> "_Gathered":
        """Return what is kept of the samples of both."""
        return _Gathered(
            self.sums.plus(other.sums), self.points.plus(other.points) if self.points and other.points else None
        )


# From what has been gathered, the factor by which its variances are too small, and its summary: that summary with the
# `statistics`, their errors and any doubts.
_Statistic = Callable[[_Gathered, float, Summary], Summary]


class HybridRun(Run):
    """Its factor graph only lays out the states of the discrete targets."""

    sampler: HybridSampler

    def _prepare(self, targets: Sequence[str], seeds: Seeds) -> None:
        model, self.log_scale = rescale_outliers(self.engine.model, self.findings)
        method = self.options.method
        try:
            self._network = HybridNetwork(model, targets, self.findings)
        except NoVariance as error:
            if method == "gibbs":
                raise cannot_move(f"the reading of '{error}', which has no variance") from None
            self._network = self._partly_exact(targets, self.engine.memory_limit)
        discrete = [name for name in dict.fromkeys(targets) if model.variable(name).is_discrete]
        continuous = [name for name in targets if not model.variable(name).is_discrete]
        # The variable of each number that is estimated.
        self._owners = [name for name in continuous for _ in range(model.variable(name).dimensions or 1)]
        roots = {name: Family((), TabularCPD.uniform(len(model.states(name)))) for name in discrete}
        observed = {name: state for name, state in observed_states(self.findings).items() if name in roots}
        self.factor_graph = FactorGraph(model.with_families(roots), discrete, in_states(observed))
        if method == "gibbs":
            self.sampler = HybridGibbs(self._network, discrete, continuous, seeds, self._is_out_of_time)
        else:
            self.sampler = HybridSampler(self._network, discrete, continuous, method, seeds)
        if method == "adaptive-importance" and not self._network.posterior and self.sampler.has_poor_proposal():
            with suppress(TooLarge, QueryError):
                self._network = self._partly_exact(
                    targets, min(self.engine.memory_limit, _MEMORY_FOR_AN_EXACT_PROPOSAL)
                )
            if self._network.posterior:
                self.sampler = HybridSampler(self._network, discrete, continuous, method, seeds)
        self.atoms = self._network.atoms

    def _checked(self, log_evidence: float, quality: Quality) -> Quality:
        if abs(log_evidence) > LARGEST_TRUSTED_LOG:
            return quality.doubting(
                "a reading lies so far from its mean in every sample that floats lose what it favours"
            )
        if names := self.sampler.missed_peaks(quality.ess):
            return quality.doubting(
                f"a row of {listing(names, 4)} is so narrow that hardly any sample has met its reading; {self._remedy}"
            )
        return quality

    def _partly_exact(self, targets: Sequence[str], memory_limit: int) -> HybridNetwork:
        """Return the network in which all that is linear Gaussian comes from its posterior, and so hits any reading."""
        from bnet.inference.sampling.hybrid.gaussian import GaussianPosterior, gaussian_findings  # Few runs need it.

        engine, exact = self.engine, gaussian_findings(self.engine.model, self.findings)
        try:
            with without_samplers():
                posterior = GaussianPosterior(engine, exact, memory_limit) if exact else None
            network = HybridNetwork(engine.model, targets, self.findings, posterior)
        except NoVariance as error:
            raise error.refusal() from None
        if not posterior:
            return self._network
        self.log_scale = Decimal(engine.evidence_probability(exact, AUTO).log)
        return network

    def moment(self, kind: str) -> Trace:
        """Return the estimates of the mean of the one continuous target or, if `kind` is "sd", of its deviation."""

        def statistic(gathered: _Gathered, inflation: float, summary: Summary) -> Summary:
            means, deviations, doubts = self._moments(gathered, inflation, summary, of_deviations=kind == "sd")
            chosen = deviations if kind == "sd" else means
            return summary._replace(statistics=chosen.values, stderr=chosen.errors, doubts=tuple(doubts.values()))

        return self._trace(statistic, keeps_points=False)[0]

    def quantile(self, level: float) -> Trace:
        """Return the estimates of a quantile of the one continuous target."""

        def statistic(gathered: _Gathered, inflation: float, summary: Summary) -> Summary:
            assert gathered.points
            value, error, beyond = gathered.points.in_order().quantile_with_error(
                level, inflation, summary.unseen_share
            )
            error = max(error, float(_least_errors(gathered, summary)[0]))
            is_certain = gathered.sums.units[0] == 0 and self._is_fixed(0)
            doubts = (THIN_TAIL,) if beyond < FEWEST_IN_A_TAIL and not is_certain else ()
            return summary._replace(statistics=np.array([value]), stderr=np.array([error]), doubts=doubts)

        return self._trace(statistic, keeps_points=True)[0]

    def densities(self, groups: Sequence[Sequence[str]]) -> list[tuple[SampledPosterior, Trace]]:
        """Return the posterior of each group, with a trace of its means and then its deviations.

        The groups, one after another, must be the targets.
        """
        count, doubts = len(self._owners), dict[int, str]()
        require_memory(
            count * WeightedSample.capacity(count) * _BYTES_PER_KEPT_NUMBER, self.engine.memory_limit, is_exact=False
        )

        def statistic(gathered: _Gathered, inflation: float, summary: Summary) -> Summary:
            nonlocal doubts
            means, deviations, doubts = self._moments(gathered, inflation, summary, of_deviations=True)
            values, errors, *_ = np.hstack([means, deviations])
            return summary._replace(statistics=values, stderr=errors, doubts=tuple(doubts.values()))

        trace, gathered = self._trace(statistic, keeps_points=True)
        assert gathered.points
        whole = SampledPosterior(gathered.points, trace.values[-1, :count], trace.values[-1, count:])
        shared_quality = trace.quality.without(doubts.values())
        results, first = [], 0
        for group in groups:
            own = range(first, first + sum(self.engine.model.variable(name).dimensions or 1 for name in group))
            first, columns = own.stop, [*own, *(count + position for position in own)]
            quality = shared_quality.doubting(*dict.fromkeys(doubts[each] for each in own if each in doubts))
            results.append(
                (whole.part(own), Trace(quality, trace.samples, trace.values[:, columns], trace.stderr[:, columns]))
            )
        return results

    def _trace(self, statistic: _Statistic, *, keeps_points: bool) -> tuple[Trace, _Gathered]:
        """Sample until the rule says to stop, and return the history of a statistic with all that was gathered."""
        gathered: _Gathered | None = None

        def reduce(batch: Batch) -> tuple[Tally, _Gathered | None]:
            log_weights = batch.log_weights
            tally = Tally.of_weights(batch.drawn, log_weights)
            if not len(log_weights):
                return tally, None
            values = self.sampler.numbers_in(batch)
            points = WeightedSample.of(values, log_weights) if keeps_points else None
            return tally, _Gathered(PowerSums.of(values, log_weights), points)

        def summaries() -> Iterator[Summary]:
            nonlocal gathered
            tally = None
            for batch, part in self.sampler.reduced(reduce, self.sample_limit):
                tally = batch if tally is None else tally.plus(batch)
                gathered = gathered.plus(part) if gathered and part else gathered or part
                if gathered is None:
                    yield Summary.empty(1, tally.samples)
                else:
                    summary = self.sampler.summarise(tally)
                    summary = statistic(gathered, tally.ess / max(summary.ess, 1), summary)
                    is_short = tally.samples < _FEWEST_FOR_AN_ERROR
                    yield summary._replace(doubts=("so few samples cannot tell their error",)) if is_short else summary

        history, quality = self._follow(summaries())
        assert gathered
        samples, values, errors = zip(*((each.samples, each.statistics, each.stderr) for each in history), strict=True)
        return Trace(quality, np.array(samples), np.array(values), np.array(errors)), gathered

    def _moments(
        self, gathered: _Gathered, inflation: float, summary: Summary, *, of_deviations: bool
    ) -> tuple[MomentEstimates, MomentEstimates, dict[int, str]]:
        """Return the means and the deviations, whose errors allow for rare cases, with the `_doubts` of them."""
        sums, least = gathered.sums, _least_errors(gathered, summary)
        means = sums.mean(inflation, summary.unseen_share).with_errors_at_least(least)
        deviations = sums.standard_deviation(inflation, summary.unseen_share).with_errors_at_least(least)
        doubts = self._doubts(means, deviations, summary, of_deviations=of_deviations)
        if not (cases := self.sampler.rare_cases):
            return means, deviations, doubts

        samples = summary.samples if self.sampler.has_weights else summary.ess
        missed = cases.of_means(means.values, means.errors, samples)
        causes = missed.causes_beyond(means.errors)
        means = means.with_errors_at_least(missed.shifts)
        if of_deviations:
            missed = cases.of_deviations(means.values, deviations.values, deviations.errors, samples)
            causes = missed.causes_beyond(deviations.errors) | causes
            deviations = deviations.with_errors_at_least(missed.shifts)
        for position, cause in causes.items():
            cause, target = map(self.engine.model.label, (cause, self._owners[position]))
            doubt = f"rare values of {cause} would move the estimate of {target}, but were hardly drawn; {self._remedy}"
            doubts[position] = f"{doubts[position]}; {doubt}" if position in doubts else doubt
        return means, deviations, doubts

    def _doubts(
        self, means: MomentEstimates, deviations: MomentEstimates, summary: Summary, *, of_deviations: bool
    ) -> dict[int, str]:
        """Return a reason for each number whose error cannot be believed, by its position."""
        is_heavy = _has_heavy_tails(means, summary.ess, *_LIMITS_OF_MEAN)
        if of_deviations:
            is_heavy |= _has_heavy_tails(deviations, summary.ess, *_LIMITS_OF_DEVIATION)
        doubts = {}
        for position in np.flatnonzero(is_heavy | (deviations.values == 0)).tolist():
            label = self.engine.model.label(self._owners[position])
            if is_heavy[position]:
                doubts[position] = f"a few extreme samples of {label} decide the error, so its tails may be too heavy"
            elif not self._is_fixed(position):
                doubts[position] = f"every sample of {label} had the same value, so rare others may have been missed"
        return doubts

    @property
    def _remedy(self) -> str:
        """The advice for a run that has missed some cases."""
        if self.options.method == "adaptive-importance":
            return "take more samples"
        return "use the method 'adaptive-importance'"

    def _is_fixed(self, position: int) -> bool:
        return self._network.is_fixed(self._network.numbers[self._owners[position]])


def _has_heavy_tails(estimates: MomentEstimates, ess: float, least_freedom: float, largest_shape: float) -> Array:
    needed = np.where(estimates.shapes > largest_shape, _AMPLE_FREEDOM, least_freedom)
    return np.asarray(estimates.freedom < np.minimum(needed, _SHARE_OF_LIGHT_TAILS * ess))


def _least_errors(gathered: _Gathered, summary: Summary) -> Array:
    """Return errors for when one sample has nearly all the weight, and so shows no spread.

    The range of the samples stands in for that or, if there is no other sample, its own size.
    """
    ranges = gathered.sums.units
    if summary.ess < 2:
        ranges = np.where(ranges > 0, ranges, abs(gathered.sums.means))
    return np.asarray(ranges * math.exp(1 - max(summary.ess, 1)))
