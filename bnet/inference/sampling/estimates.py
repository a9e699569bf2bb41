"""Estimated answers to the questions of the language. Each probability in a question has a run of its own."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from bnet.diagnostics import SourceError
from bnet.errors import ImpossibleEvidence, TooLarge
from bnet.expressions.arithmetic import calculate, exponential
from bnet.inference import answers
from bnet.inference.engine import Engine
from bnet.inference.options import Options
from bnet.inference.sampling.quality import Quality, Trace
from bnet.inference.sampling.seeds import Seeds
from bnet.model.events import And, Event
from bnet.model.evidence import Evidence, Findings, with_gates
from bnet.model.gates import TRUE
from bnet.model.queries import Formula, MapQuery, Probability, Quantity

_MOST_HYPOTHESES = 100
# Past this relative error, a quotient or a logarithm is far from normally distributed.
_LARGEST_RELATIVE_ERROR = 0.25


if TYPE_CHECKING:
    from bnet.inference.sampling.runs import Run


class Estimator:
    """A single number is a trace with one column."""

    def __init__(self, options: Options) -> None:
        self.options, self._seeds = options, Seeds(options.seed)
        self._certain = Quality(options.method, 0, math.inf, None)

    def posteriors(self, engine: Engine, groups: Sequence[Sequence[str]], evidence: Evidence) -> list[Trace]:
        engine, findings = engine.under(evidence)
        targets = [name for group in groups for name in group]
        return self._run(engine, targets, findings).posteriors(groups)

    def quantity(self, engine: Engine, query: Quantity) -> Trace:
        if isinstance(query, Probability):
            return self._probability(engine, query.event, query.evidence)
        if not isinstance(query, Formula):
            return _single(float(query), 0, self._certain)
        result = self.quantity(engine, query.first)
        for operator, operand in query.operations:
            try:
                result = _combined(result, operator, self.quantity(engine, operand))
            except ArithmeticError as error:
                raise SourceError(query.span, f"{error}, by the estimates") from None
        return result

    def log_probability(self, engine: Engine, findings: Findings, outcome: Findings) -> Trace:
        """As a ratio of the probabilities of two sets of findings, which serves for rare outcomes too."""
        whole = self._log_mass(engine, findings)
        both = answers.merged(findings, outcome)
        if both is not None:
            with suppress(ImpossibleEvidence):
                return _combined(self._log_mass(engine, both), "-", whole)
        return _single(-math.inf, 0, whole.quality)

    def likeliest(self, engine: Engine, query: MapQuery) -> tuple[dict[str, int], Trace]:
        """One run nominates and others measure, since the winner of a run looks better in it than it is."""
        under, findings = engine.under(query.evidence)
        if query.kind == "ml":
            candidates = _hypotheses(engine, query.targets)
            under = answers.with_flat_roots(under, query.targets)
            self._log_mass(under, findings)  # Refuses impossible evidence.
            traces = [self._likelihood(under, states, findings) for states in candidates]
        else:
            candidates = self._run(under, query.targets, findings).commonest(query.targets)
            traces = [self._probability(engine, answers.conjunction(each), query.evidence) for each in candidates]
        (states, best), *others = sorted(zip(candidates, traces, strict=True), key=lambda pair: -pair[1].value)
        if best.error >= best.value or any(
            best.value - other.value < 2 * math.hypot(best.error, other.error) for _, other in others
        ):
            best = best._replace(quality=best.quality.doubting("other states may well be likelier"))
        return states, best

    def _run(self, engine: Engine, targets: Sequence[str], findings: Findings, method: str = "") -> "Run":
        from bnet.inference.sampling.runs import Run  # It loads the kernels.

        options = replace(self.options, method=method or self.options.method)
        return Run(engine, targets, findings, options, self._seeds)

    def _probability(self, engine: Engine, event: Event, evidence: Evidence) -> Trace:
        if event == And(()):
            return self.posteriors(engine, [[]], evidence)[0]
        model, (gate,) = with_gates(engine.model, [event])
        (trace,) = self.posteriors(engine.on(model), [[gate]], evidence)
        return trace._replace(values=trace.values[:, [TRUE]], stderr=trace.stderr[:, [TRUE]])

    def _likelihood(self, engine: Engine, states: Findings, findings: Findings) -> Trace:
        try:
            return exponentiated(self.log_probability(engine, states, findings))
        except ImpossibleEvidence:
            return _single(0, 0, self._certain)

    def _log_mass(self, engine: Engine, findings: Findings) -> Trace:
        # Chains cannot tell how probable their evidence is.
        method = "adaptive-importance" if self.options.method == "gibbs" else self.options.method
        history, quality = self._run(engine, (), findings, method).summaries([()])
        return _single(history[-1].log_mass, quality.mass_error, quality)


def exponentiated(log: Trace) -> Trace:
    value = float(min(exponential(log.value), Fraction(10**308)))
    return _single(value, value * log.error, log.quality)


def _hypotheses(engine: Engine, targets: Sequence[str]) -> list[dict[str, int]]:
    sizes = [len(engine.model.states(name)) for name in targets]
    if math.prod(sizes) > _MOST_HYPOTHESES:
        raise TooLarge(f"a sampler can compare the likelihoods of {_MOST_HYPOTHESES} hypotheses")
    return [dict(zip(targets, states, strict=True)) for states in product(*map(range, sizes))]


def _combined(a: Trace, operator: str, b: Trace) -> Trace:
    """The errors are independent, and are carried through by the delta method."""
    value = float(calculate(Fraction(a.value), operator, Fraction(b.value), exact=False))
    quality = Quality.worst([a.quality, b.quality])
    if operator == "/":
        slopes = 1 / b.value, value / b.value
    elif operator == "^":
        slopes = b.value * a.value ** (b.value - 1) if b.value else 0, 0
    else:
        slopes = (b.value, a.value) if operator == "*" else (1, 1)
    if operator == "/" and b.error > _LARGEST_RELATIVE_ERROR * abs(b.value):
        quality = quality.doubting("a divisor is too uncertain")
    return _single(value, math.hypot(slopes[0] * a.error, slopes[1] * b.error), quality)


def _single(value: float, stderr: float, quality: Quality) -> Trace:
    return Trace(quality, np.array([quality.samples]), np.array([[value]]), np.array([[stderr]]))
