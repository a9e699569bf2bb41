"""One run of a sampler: when it stops, and whether to trust it."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError, TooLarge
from bnet.expressions.arithmetic import exponential
from bnet.inference.engine import Engine
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.limits import require_memory
from bnet.inference.options import AUTO, DEFAULT_SAMPLES, Options
from bnet.inference.sampling.gibbs import Gibbs
from bnet.inference.sampling.importance import AdaptiveImportance, IndependentSampler, LikelihoodWeighting, Rejection
from bnet.inference.sampling.network import SplitNetwork
from bnet.inference.sampling.quality import Quality, Trace
from bnet.inference.sampling.seeds import Seeds
from bnet.inference.sampling.tallies import Summary
from bnet.kernels.scopes import flat_scopes
from bnet.model.evidence import Findings
from bnet.notation import counted, number_text
from bnet.progress import progress

_SAMPLERS: dict[str, Callable[[SplitNetwork, Seeds], IndependentSampler | Gibbs]] = {
    "rejection": Rejection,
    "likelihood-weighting": LikelihoodWeighting,
    "gibbs": Gibbs,
    "adaptive-importance": AdaptiveImportance,
}
# A run for a precision gives up if this many samples have not brought it to a trusted estimate.
_PATIENCE = 10_000_000
# Fewer samples than this can seem precise by luck.
_FEWEST = 1000
# The history keeps a summary each time that the samples have grown by this factor.
_HISTORY_STEP = 1.15
_BYTES_PER_OUTCOME = 3000
_MOST_CANDIDATES = 100_000


class Run:
    def __init__(
        self, engine: Engine, targets: Sequence[str], findings: Findings, options: Options, seeds: Seeds
    ) -> None:
        self.engine, self.findings, self.options, self._start = engine, findings, options, time.monotonic()
        self.factor_graph = FactorGraph(engine.model, targets, findings, tabulating=True)
        self.sampler = _SAMPLERS[options.method](SplitNetwork(self.factor_graph), seeds)
        is_open_ended = options.precision or options.seconds
        self.limit = options.samples or (math.inf if is_open_ended else DEFAULT_SAMPLES[options.method])

    def summaries(self, groups: Sequence[Sequence[str]]) -> tuple[list[Summary], Quality]:
        """The history of the estimates of these groups' posteriors, side by side."""
        scopes, options = [self.factor_graph.free(group) for group in groups], self.options
        entries = sum(math.prod(self.factor_graph.sizes[variable] for variable in scope) for scope in scopes)
        require_memory(entries * _BYTES_PER_OUTCOME, self.engine.memory_limit, is_exact=False)
        history: list[Summary] = []
        with progress(options.method) as report:
            for summary in self.sampler.summaries(flat_scopes([*scopes, ()], self.factor_graph.sizes), self.limit):
                is_close = len(history) > 1 and history[-1].samples < history[-2].samples * _HISTORY_STEP
                history[len(history) - is_close :] = [summary]
                quality = Quality.of(options.method, summary)
                error = summary.stderr.max() if any(scopes) else quality.mass_error
                report(f"{summary.samples:,} samples, standard error {error:.2g}")
                is_precise = error <= (options.precision or 0) and summary.samples >= _FEWEST and not quality.doubts
                is_hopeless = self.limit == math.inf and summary.samples > _PATIENCE and quality.doubts
                if is_precise or self._is_late() or (is_hopeless and not options.seconds):
                    break
        if not summary.ess:
            raise self._failure(summary.samples)
        if options.precision and error > options.precision:
            quality = quality.doubting(f"the run ended at a standard error of {error:.2g}")
        return [each for each in history if each.ess], quality

    def posteriors(self, groups: Sequence[Sequence[str]]) -> list[Trace]:
        """For each group, the estimates of its flat joint posterior."""
        history, quality = self.summaries(groups)
        samples = np.array([summary.samples for summary in history])
        # Outcomes that the findings rule out are read from a last column of zeros.
        shares = np.array([[*summary.shares, 0] for summary in history])
        stderr = np.array([[*summary.stderr, 0] for summary in history])
        traces, first = [], 0
        for group in groups:
            shape = [self.factor_graph.sizes[variable] for variable in self.factor_graph.free(group)]
            numbers = first + 1 + np.arange(math.prod(shape))
            places = self.factor_graph.widened(group, numbers.reshape(shape)) - 1
            traces.append(Trace(quality, samples, shares[:, places], stderr[:, places] * bool(shape)))
            first += len(numbers)
        return traces

    def commonest(self, targets: Sequence[str]) -> list[dict[str, int]]:
        """The two joint states of the targets that gather the most weight, or the only one."""
        numbers = [self.factor_graph.numbers[name] for name in targets]

        def gather(states: Array, logs: Array) -> tuple[int, list[tuple[bytes, float]]]:
            rows, weights = states[numbers].T[logs > -np.inf], logs[logs > -np.inf].tolist()
            return len(logs), [(row.tobytes(), weight) for row, weight in zip(rows, weights, strict=True)]

        totals: Counter[bytes] = Counter()
        drawn = 0
        for count, batch in self.sampler.batches(
            gather, self.limit if self.limit < math.inf else DEFAULT_SAMPLES[self.options.method]
        ):
            for key, log in batch:
                totals[key] = np.logaddexp(totals[key], log) if key in totals else log  # type: ignore[assignment]
            if len(totals) > _MOST_CANDIDATES:
                totals = Counter(dict(totals.most_common(_MOST_CANDIDATES // 2)))
            drawn += count
            if self._is_late():
                break
        if not totals:
            raise self._failure(drawn)
        rows = [np.frombuffer(key, np.int32).tolist() for key, _ in totals.most_common(2)]
        known = self.factor_graph.known
        return [dict(zip(targets, map(known.get, numbers, row), strict=True)) for row in rows]

    def _is_late(self) -> bool:
        return time.monotonic() - self._start > (self.options.seconds or math.inf)

    def _failure(self, samples: int) -> Exception:
        return no_agreement(self.engine, self.findings, self.options.method, samples)


def no_agreement(engine: Engine, findings: Findings, method: str, samples: int) -> Exception:
    reason = "it is impossible or very rare"
    with suppress(TooLarge):
        mass = engine.mass(findings, AUTO)
        if mass.is_zero:
            return engine.impossible(findings)
        reason = f"its probability is {number_text(exponential(mass.log))}"
    other = "auto" if method in ("adaptive-importance", "gibbs") else "adaptive-importance"
    return QueryError(
        f"none of {counted(samples, 'sample')} agreed with the evidence, as {reason}; "
        f"take more samples, or use the method '{other}'"
    )
