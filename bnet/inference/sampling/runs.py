"""One run of a sampler: when it stops, and whether to trust it."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from heapq import nlargest

import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError, TooLarge
from bnet.expressions.arithmetic import exponential
from bnet.inference.engine import Engine
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.limits import require_memory
from bnet.inference.options import AUTO, DEFAULT_SAMPLES, Options
from bnet.inference.outliers import rescale_outliers, warn_if_imprecise
from bnet.inference.sampling import moments
from bnet.inference.sampling.gibbs import Gibbs, gibbs_sampler
from bnet.inference.sampling.importance import (
    AdaptiveImportance,
    IndependentSampler,
    LikelihoodWeighting,
    Rejection,
    WeightingSampler,
)
from bnet.inference.sampling.network import SplitNetwork
from bnet.inference.sampling.quality import Quality, Trace
from bnet.inference.sampling.seeds import Seeds
from bnet.inference.sampling.tallies import Summary, outcome_scopes
from bnet.kernels.loading import BELIEFS, GIBBS, SAMPLING, clock
from bnet.model.findings import ContinuousObservation, Findings
from bnet.notation import counted, number_text
from bnet.progress import progress

_INDEPENDENT_SAMPLERS: dict[str, Callable[[SplitNetwork, Seeds], IndependentSampler]] = {
    "rejection": Rejection,
    "likelihood-weighting": LikelihoodWeighting,
    "adaptive-importance": AdaptiveImportance,
}
# A run for a precision gives up if this many samples have not brought it to a trusted estimate.
_MOST_UNTRUSTED_SAMPLES = 10_000_000
# No run of a practical length meets evidence that is rarer than this.
_LEAST_REACHABLE = Fraction(1, 10**9)
# Fewer samples than this can seem precise by luck.
_FEWEST_SAMPLES = 1000
# The history keeps a summary each time that the samples have grown by this factor.
_HISTORY_GROWTH = 1.15
_BYTES_PER_OUTCOME = 3000
# A search for the likeliest joint state drops the lighter half of its candidates when it has more than this.
_MOST_CANDIDATES = 100_000


def _largest_error(summary: Summary) -> float:
    return float(summary.stderr.max())


class Run:
    """A sampler for some targets and findings, with the rule that stops it. The clock starts when it is made."""

    def __init__(
        self, engine: Engine, targets: Sequence[str], findings: Findings, options: Options, seeds: Seeds
    ) -> None:
        self._start_time = clock()
        self.engine = engine
        self.findings = findings
        self.options = options
        self.sample_limit = _sample_limit(options)
        # The weights of the samples are short of the factor `exp(log_scale)`.
        self.log_scale = Decimal(0)
        # How many numbers among the readings have a probability and no density.
        self.atoms = 0
        self._last_probabilities = np.zeros(0)
        self._prepare(targets, seeds)

    def _prepare(self, targets: Sequence[str], seeds: Seeds) -> None:
        """Make the `factor_graph` and the `sampler`."""
        engine, options = self.engine, self.options
        model, self.log_scale = rescale_outliers(engine.model, self.findings)
        self.factor_graph = FactorGraph(model, targets, self.findings, tabulating=True)
        if engine.compiled.always_uses_kernels:
            for group in SAMPLING, BELIEFS, GIBBS:
                group.mark_loaded()
        network = SplitNetwork(self.factor_graph)
        sampler: IndependentSampler | Gibbs
        if options.method == "gibbs":
            sampler = gibbs_sampler(network, seeds, engine.memory_limit)
        else:
            sampler = _INDEPENDENT_SAMPLERS[options.method](network, seeds)
        if not (options.precision or options.seconds):
            sampler.expect(self.sample_limit)
        elif options.seconds and not (options.precision or options.samples):
            (GIBBS if options.method == "gibbs" else SAMPLING).expect(options.seconds)
        self.sampler: WeightingSampler | Gibbs = sampler

    def summaries(
        self, groups: Sequence[Sequence[str]], error_of: Callable[[Summary], float] = _largest_error
    ) -> tuple[list[Summary], Quality]:
        """Sample until the rule says to stop, and return the history of the estimates and their final quality.

        Each summary has the joint posteriors of the groups' unobserved variables, one after another. `error_of`
        gives the standard error to which a precision applies.
        """
        sizes = self.factor_graph.sizes
        scopes = [self.factor_graph.free(group) for group in groups]
        outcome_count = sum(math.prod(sizes[variable] for variable in scope) for scope in scopes)
        require_memory(outcome_count * _BYTES_PER_OUTCOME, self.engine.memory_limit, is_exact=False)
        summaries = self.sampler.summaries(outcome_scopes(scopes, sizes), self.sample_limit)
        # Without unobserved targets, all there is to estimate is the probability of the evidence.
        return self._follow(summaries, error_of if any(scopes) else None)

    def _follow(
        self, summaries: Iterable[Summary], error_of: Callable[[Summary], float] | None = _largest_error
    ) -> tuple[list[Summary], Quality]:
        """Take summaries until the rule says to stop. Without `error_of`, the error is that of the mean weight."""
        history: list[Summary] = []
        with progress(self.options.method) as report:
            for summary in summaries:
                _record(history, summary)
                quality = Quality.of(self.options.method, summary)
                error = error_of(summary) if error_of else quality.evidence_error
                report(f"{summary.samples:,} samples, standard error {error:.2g}")
                if self._is_precise(error, quality) or self._is_out_of_time() or self._is_hopeless(quality):
                    break
        if summary.ess == 0:
            raise self._no_agreement(summary.samples)
        quality = self._checked(summary.log_evidence, quality)
        self._last_probabilities = summary.probabilities
        if self.options.precision and error > self.options.precision:
            quality = quality.doubting(f"the run ended at a standard error of {error:.2g}")
        return [each for each in history if each.ess > 0], quality

    def posteriors(self, groups: Sequence[Sequence[str]]) -> list[Trace]:
        """Return the estimates of each group's flat joint posterior."""
        history, quality = self.summaries(groups)
        samples = np.array([summary.samples for summary in history])
        # Column 0 is all zeros. `widened` puts a 0 for each outcome that the findings rule out, which selects it.
        probabilities = np.array([[0, *summary.probabilities] for summary in history])
        stderr = np.array([[0, *summary.stderr] for summary in history])
        traces = []
        first_column = 1
        for group in groups:
            shape = [self.factor_graph.sizes[variable] for variable in self.factor_graph.free(group)]
            estimated_columns = first_column + np.arange(math.prod(shape))
            first_column += len(estimated_columns)
            columns = self.factor_graph.widened(group, estimated_columns.reshape(shape))
            is_observed = len(shape) == 0
            errors = np.zeros((len(history), len(columns))) if is_observed else stderr[:, columns]
            traces.append(Trace(quality, samples, probabilities[:, columns], errors))
        return traces

    def expectation(self, name: str, values: Array) -> Trace:
        """Return the estimates of the posterior mean of `values`, which has a float for each state of a variable."""
        return self._moment(moments.mean, name, values)

    def standard_deviation(self, name: str, values: Array) -> Trace:
        """Return the estimates of the posterior standard deviation of `values`, which are as for `expectation`."""
        return self._moment(moments.standard_deviation, name, values)

    def last_posterior(self, name: str) -> Array:
        """Return the estimated posterior from which the last `expectation` or `standard_deviation` of `name` came."""
        shape = [self.factor_graph.sizes[variable] for variable in self.factor_graph.free([name])]
        return self.factor_graph.widened([name], self._last_probabilities.reshape(shape))

    def _moment(self, moment: Callable[[Summary, Array], tuple[float, float]], name: str, values: Array) -> Trace:
        """Return the trace of a function of `moments`, to whose error any precision applies."""
        if (state := self.factor_graph.known.get(self.factor_graph.numbers[name])) is not None:
            values = values[[state]]
        history, quality = self.summaries([[name]], lambda each: moment(each, values)[1] if each.ess > 0 else math.nan)
        estimates, errors = np.array([moment(summary, values) for summary in history]).T
        return Trace(quality, np.array([summary.samples for summary in history]), estimates[:, None], errors[:, None])

    def likeliest_candidates(self, targets: Sequence[str]) -> list[dict[str, int]]:
        """Return the two joint states of the targets that gather the most weight, or the only one."""
        variables = [self.factor_graph.numbers[name] for name in targets]

        def possible_samples(states: Array, log_weights: Array) -> tuple[int, list[bytes], list[float]]:
            is_possible = log_weights > -np.inf
            keys = [row.tobytes() for row in states[variables].T[is_possible]]
            return len(log_weights), keys, log_weights[is_possible].tolist()

        limit = self.sample_limit if self.sample_limit < math.inf else DEFAULT_SAMPLES[self.options.method]
        log_totals: dict[bytes, float] = {}
        drawn = 0
        for count, keys, log_weights in self.sampler.batches(possible_samples, limit):
            for key, log_weight in zip(keys, log_weights, strict=True):
                log_totals[key] = np.logaddexp(log_totals[key], log_weight) if key in log_totals else log_weight
            if len(log_totals) > _MOST_CANDIDATES:
                log_totals = _heaviest(log_totals, _MOST_CANDIDATES // 2)
            drawn += count
            if self._is_out_of_time():
                break
        if not log_totals:
            raise self._no_agreement(drawn)
        return [self._named_states(targets, key) for key in _heaviest(log_totals, 2)]

    def _named_states(self, targets: Sequence[str], key: bytes) -> dict[str, int]:
        """Return the targets' states from the bytes of a sample, which does not hold the observed ones."""
        states = {}
        for name, drawn in zip(targets, np.frombuffer(key, np.int32).tolist(), strict=True):
            states[name] = self.factor_graph.known.get(self.factor_graph.numbers[name], drawn)
        return states

    def _checked(self, log_evidence: float, quality: Quality) -> Quality:
        """Return the quality of the run, after a warning if floats lose the ratios of its weights."""
        warn_if_imprecise(log_evidence)
        return quality

    def _is_precise(self, error: float, quality: Quality) -> bool:
        """Return whether the estimate is as precise as was asked, and its error can be believed."""
        precision = self.options.precision or 0
        return error <= precision and quality.samples >= _FEWEST_SAMPLES and not quality.doubts

    def _is_out_of_time(self) -> bool:
        if not self.options.seconds:
            return False
        return clock() - self._start_time > self.options.seconds

    def _is_hopeless(self, quality: Quality) -> bool:
        """Return whether a run that only its precision can stop has gone on for long, and is still not trusted."""
        if self.sample_limit < math.inf or self.options.seconds:
            return False
        return quality.samples > _MOST_UNTRUSTED_SAMPLES and bool(quality.doubts)

    def _no_agreement(self, samples: int) -> Exception:
        """Return the error for a run in which no sample had weight. Exact inference says why, if it can."""
        reason, better_method = "it is impossible or very rare", ""
        remedies = [f"take more samples if its probability may be over {number_text(_LEAST_REACHABLE)}"]
        with suppress(TooLarge, QueryError):
            probability = self.engine.evidence_probability(self.findings, AUTO)
            if probability.is_zero:
                return self.engine.impossible(self.findings)
            readings = [each for each in self.findings.values() if isinstance(each, ContinuousObservation)]
            is_density = sum(each.array.size for each in readings) > probability.atoms
            value, better_method = exponential(probability.log), "auto"
            reason = f"its {'density' if is_density else 'probability'} is {number_text(value)}"
            remedies = ["take more samples"] if value > _LEAST_REACHABLE else []
        if self.options.method not in ("adaptive-importance", "gibbs"):
            better_method = "adaptive-importance"
        if better_method:
            remedies.append(f"use the method '{better_method}'")
        advice = ", or ".join(remedies)
        return QueryError(f"none of {counted(samples, 'sample')} agreed with the evidence, as {reason}; {advice}")


def _sample_limit(options: Options) -> float:
    """Return the most samples to draw, which is infinite if a precision or a time is to stop the run."""
    if options.samples:
        return options.samples
    if options.precision or options.seconds:
        return math.inf
    return DEFAULT_SAMPLES[options.method]


def _record(history: list[Summary], summary: Summary) -> None:
    """Append a summary, in place of the last one if that came soon after the one before it."""
    if len(history) > 1 and history[-1].samples < history[-2].samples * _HISTORY_GROWTH:
        history.pop()
    history.append(summary)


def _heaviest(log_weights: dict[bytes, float], count: int) -> dict[bytes, float]:
    """Return the `count` entries with the largest weights, the largest first."""
    return {key: log_weights[key] for key in nlargest(count, log_weights, key=log_weights.__getitem__)}
