"""Estimated answers to the queries of the language. Each probability in a query has a run of its own."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from bnet.arrays import Array
from bnet.cpds.decimals import long_decimals
from bnet.cpds.deterministic import TRUE
from bnet.cpds.real_definitions import RealDefinitionCPD, is_continuous
from bnet.errors import ImpossibleEvidence, QueryError, TooLarge
from bnet.expressions import functions
from bnet.expressions.arithmetic import calculate, exponential
from bnet.expressions.evaluation import evaluate
from bnet.expressions.tree import CERTAIN, Constant, Event, Quantity, RealValue
from bnet.expressions.value_tables import Undefined
from bnet.inference import answers, summaries
from bnet.inference.engine import Engine
from bnet.inference.options import Options
from bnet.inference.sampling.quality import FEWEST_IN_A_TAIL, THIN_TAIL, Quality, Trace
from bnet.inference.sampling.seeds import Seeds
from bnet.model.evidence import Evidence, with_auxiliaries, with_gates
from bnet.model.findings import Findings, in_states
from bnet.model.queries import MapQuery, Probability, Summary
from bnet.notation import number_text

if TYPE_CHECKING:
    from bnet.inference.sampling.hybrid.posteriors import SampledPosterior
    from bnet.inference.sampling.hybrid.runs import HybridRun
    from bnet.inference.sampling.runs import Run

_MOST_HYPOTHESES = 100
# Past this relative error, a quotient or a logarithm is far from normally distributed.
_LARGEST_RELATIVE_ERROR = 0.25
_LARGEST_FLOAT = Fraction(10**308)


class Estimator:
    """Answers queries by sampling. Its runs are independent, and all follow from the seed in the options."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._seeds = Seeds(options.seed)

    def posteriors(self, engine: Engine, groups: Sequence[Sequence[str]], evidence: Evidence) -> list[Trace]:
        """Estimate the flat joint posterior of each group of variables, all from one run."""
        targets = [name for group in groups for name in group]
        engine, findings = engine.under(evidence, targets)
        return self._run(engine, targets, findings).posteriors(groups)

    def densities(
        self, engine: Engine, groups: Sequence[Sequence[str]], evidence: Evidence
    ) -> "list[tuple[SampledPosterior, Trace]]":
        """Estimate the joint posterior of each group of continuous variables, all from one run."""
        targets = [name for group in groups for name in group]
        engine, findings = engine.under(evidence, targets)
        return self._hybrid_run(engine, targets, findings).densities(groups)

    def quantity(self, engine: Engine, query: Quantity) -> Trace:
        """Estimate a probability, or arithmetic on probabilities and numbers."""

        def estimate_of_leaf(leaf: Probability | Summary | Constant) -> Trace:
            if isinstance(leaf, Constant):
                return self._constant(_as_float(leaf.value))
            if isinstance(leaf, Summary):
                return self._summary(engine, leaf)
            return self._probability(engine, leaf.event, leaf.evidence)

        def combine(left: Trace, operator: str, right: Trace) -> Trace:
            try:
                return _combined(left, operator, right)
            except ZeroDivisionError as error:
                raise ArithmeticError(f"{error}, by the estimates") from None

        return evaluate(query, estimate_of_leaf, combine, _function)

    def log_probability(self, engine: Engine, findings: Findings, outcome: Findings) -> Trace:
        """Estimate log P(outcome | findings) as log P(outcome, findings) - log P(findings).

        Unlike a count of the samples that have the outcome, this serves for rare outcomes too.
        """
        log_findings, of_findings = self._log_evidence(engine, findings)
        both = answers.merged(findings, outcome)
        if both is not None:
            with suppress(ImpossibleEvidence):
                log_both, of_both = self._log_evidence(engine, both)
                with long_decimals():
                    log_scale = float(of_both.log_scale - of_findings.log_scale)
                difference = _combined(log_both, "-", log_findings)
                # A density counts for nothing beside a probability.
                if of_both.atoms >= of_findings.atoms:
                    return difference._replace(values=difference.values + log_scale)
        return _scalar_trace(-math.inf, 0, log_findings.quality)

    def likeliest(self, engine: Engine, query: MapQuery) -> tuple[dict[str, int], Trace]:
        """Return the targets' best states, with an estimate of their posterior or, for `ml`, their likelihood."""
        if query.kind == "ml":
            candidates = self._likelihoods_of_hypotheses(engine, query)
        else:
            candidates = self._posteriors_of_candidates(engine, query)
        candidates.sort(key=lambda candidate: -candidate[1].value)
        states, best = candidates[0]
        is_contested = any(_is_close(best, rival) for _, rival in candidates[1:])
        if is_contested or best.error >= best.value:
            best = best._replace(quality=best.quality.doubting("other states may well be likelier"))
        return states, best

    def _likelihoods_of_hypotheses(self, engine: Engine, query: MapQuery) -> list[tuple[dict[str, int], Trace]]:
        """Return every joint state of the targets, with the likelihood of the evidence under it."""
        intervened, findings = engine.under(query.evidence, query.targets)
        hypotheses = _hypotheses(engine, query.targets)
        without_priors = answers.with_flat_roots(intervened, query.targets)
        self._log_evidence(without_priors, findings)  # Refuses impossible evidence.
        return [(states, self._likelihood(without_priors, states, findings)) for states in hypotheses]

    def _posteriors_of_candidates(self, engine: Engine, query: MapQuery) -> list[tuple[dict[str, int], Trace]]:
        """Return the most promising joint states of the targets, with their posteriors.

        One run nominates and others measure, since the winner of a run looks better in it than it is.
        """
        intervened, findings = engine.under(query.evidence, query.targets)
        candidates = self._run(intervened, query.targets, findings).likeliest_candidates(query.targets)
        return [
            (states, self._probability(engine, answers.conjunction(states), query.evidence)) for states in candidates
        ]

    def _run(self, engine: Engine, targets: Sequence[str], findings: Findings, options: Options | None = None) -> "Run":
        from bnet.inference.sampling.runs import Run  # Exact queries start sooner without it.

        if engine.model.has_hybrid_ancestry([*targets, *findings]):
            return self._hybrid_run(engine, targets, findings, options)
        return Run(engine, targets, findings, options or self.options, self._seeds)

    def _hybrid_run(
        self, engine: Engine, targets: Sequence[str], findings: Findings, options: Options | None = None
    ) -> "HybridRun":
        from bnet.inference.sampling.hybrid.runs import HybridRun

        return HybridRun(engine, targets, findings, options or self.options, self._seeds)

    def _constant(self, value: float) -> Trace:
        """Return a number that needs no samples and has no error."""
        return _scalar_trace(value, 0, Quality(self.options.method, samples=0, ess=math.inf, rhat=None))

    def _probability(self, engine: Engine, event: Event, evidence: Evidence) -> Trace:
        """Estimate the probability of an event, as the posterior of a Boolean variable that is added for it."""
        if event == CERTAIN:
            return self.posteriors(engine, [[]], evidence)[0]
        model, (gate,) = with_gates(engine.model, [event])
        (trace,) = self.posteriors(engine.on(model), [[gate]], evidence)
        return trace._replace(values=trace.values[:, [TRUE]], stderr=trace.stderr[:, [TRUE]])

    def _summary(self, engine: Engine, query: Summary) -> Trace:
        """Estimate an expectation, a standard deviation or a quantile."""
        if is_continuous(query.quantity):
            return self._continuous_summary(engine, query)
        model, ((name, values),) = summaries.variables_for(engine.model, [query.quantity], query.span)
        if not name:
            (certain,) = self.posteriors(engine, [[]], query.evidence)
            return _scalar_trace(0 if query.kind == "sd" else _as_float(values[0]), 0, certain.quality)
        if query.kind not in ("E", "sd"):
            return self._quantile(engine.on(model), query, name, values)
        engine, findings = engine.on(model).under(query.evidence, query.targets)
        run = self._run(engine, [name], findings)
        trace = (run.expectation if query.kind == "E" else run.standard_deviation)(name, _as_floats(values))
        if any(isinstance(value, Undefined) for value in values):
            summaries.outcomes_of(values, run.last_posterior(name), query.span)  # Refuses one that a sample had.
        return trace

    def _continuous_summary(self, engine: Engine, query: Summary) -> Trace:
        """Estimate the same of a continuous quantity, as that of a variable which is added for it."""
        model, quantity = engine.model, query.quantity
        if isinstance(quantity, RealValue):
            name = quantity.variable
        else:
            sizes = tuple(len(model.states(each)) for each in quantity.variables)
            model, (name,) = with_auxiliaries(model, [RealDefinitionCPD(sizes, quantity, query.span)])
        engine, findings = engine.on(model).under(query.evidence, query.targets)
        run = self._hybrid_run(engine, [name], findings)
        return run.quantile(float(query.level)) if query.kind == "quantile" else run.moment(query.kind)

    def _quantile(self, engine: Engine, query: Summary, name: str, values: Sequence[Fraction | Undefined]) -> Trace:
        """Estimate a quantile of the values of a variable's states, from its estimated distribution."""
        (trace,) = self.posteriors(engine, [[name]], query.evidence)
        outcomes, quality = summaries.outcomes_of(values, trace.values[-1], query.span), trace.quality
        # Half the distance between the quantiles at the ends of a 95% interval for the level is about two errors.
        margin = Fraction(2 * math.sqrt(query.level * (1 - query.level) / quality.ess))
        levels = [max(query.level - margin, Fraction(0)), query.level, min(query.level + margin, Fraction(1))]
        low, value, high = (_as_float(summaries.quantile(outcomes, each, exact=False).value) for each in levels)
        # No sample can show what lies in a tail that has too few of them, unless no state lies beyond.
        defined = [each for each in values if not isinstance(each, Undefined)]
        farthest = _as_float(max(defined) if query.level > 0.5 else min(defined))
        if min(query.level, 1 - query.level) * quality.ess < FEWEST_IN_A_TAIL and value != farthest:
            quality = quality.doubting(THIN_TAIL)
        return _scalar_trace(value, max(value - low, high - value) / 2, quality)

    def _likelihood(self, engine: Engine, states: Mapping[str, int], findings: Findings) -> Trace:
        """Estimate P(findings | states), which counts as 0 if the states are impossible."""
        try:
            return exponentiated(self.log_probability(engine, in_states(states), findings))
        except ImpossibleEvidence:
            return self._constant(0)

    def _log_evidence(self, engine: Engine, findings: Findings) -> "tuple[Trace, Run]":
        """Estimate log P(findings) from the mean weight of the samples, but for the `log_scale` of the run."""
        options = self.options
        if options.method == "gibbs":
            # Markov chains cannot tell how probable their evidence is.
            options = replace(options, method="adaptive-importance")
        run = self._run(engine, (), findings, options)
        history, quality = run.summaries([()])
        return _scalar_trace(history[-1].log_evidence, quality.evidence_error, quality), run


def exponentiated(log: Trace) -> Trace:
    """Return the exponential of an estimate, with its error by the delta method."""
    value = float(min(exponential(log.value), _LARGEST_FLOAT))
    return _scalar_trace(value, value * log.error, log.quality)


def _hypotheses(engine: Engine, targets: Sequence[str]) -> list[dict[str, int]]:
    """Return every joint state of the targets, unless there are too many to give each a run."""
    sizes = [len(engine.model.states(name)) for name in targets]
    if math.prod(sizes) > _MOST_HYPOTHESES:
        raise TooLarge(f"a sampler can compare the likelihoods of {_MOST_HYPOTHESES} hypotheses")
    return [dict(zip(targets, states, strict=True)) for states in product(*map(range, sizes))]


def _is_close(best: Trace, rival: Trace) -> bool:
    """Return whether the best estimate leads by less than two standard errors of the difference."""
    return best.value - rival.value < 2 * math.hypot(best.error, rival.error)


def _combined(a: Trace, operator: str, b: Trace) -> Trace:
    """Return `a operator b` for independent estimates, with its error by the delta method."""
    value = _as_float(calculate(Fraction(a.value), operator, Fraction(b.value)))
    slope_a, slope_b = _slopes(a.value, operator, b.value, value)
    quality = Quality.worst([a.quality, b.quality])
    if operator == "/" and b.error > _LARGEST_RELATIVE_ERROR * abs(b.value):
        quality = quality.doubting("a divisor is too uncertain")
    return _scalar_trace(value, math.hypot(slope_a * a.error, slope_b * b.error), quality)


def _function(name: str, arguments: Sequence[Trace]) -> Trace:
    """Return a function of independent estimates. Its error is how far it moves when each moves by its own."""
    values = [Fraction(argument.value) for argument in arguments]
    value = _as_float(functions.apply(name, values))
    quality = Quality.worst([argument.quality for argument in arguments])
    shifts = []
    for position, argument in enumerate(arguments):
        ends = [values[position] + sign * Fraction(argument.error) for sign in (1, -1)]
        try:
            moved = [functions.apply(name, [*values[:position], end, *values[position + 1 :]]) for end in ends]
        except ArithmeticError:
            return _scalar_trace(value, abs(value), quality.doubting(f"the argument of {name} is too uncertain"))
        shifts.append(max(abs(_as_float(each) - value) for each in moved))
    return _scalar_trace(value, math.hypot(*shifts), quality)


def _as_float(value: Fraction) -> float:
    if value != 0 and not 1 / _LARGEST_FLOAT <= abs(value) <= _LARGEST_FLOAT:
        raise QueryError(
            f"a sampler works with numbers from 1e-308 to 1e308, and this query comes to {number_text(value)}; "
            "the exact methods have no such limit"
        )
    return float(value)


def _as_floats(values: Sequence[Fraction | Undefined]) -> Array:
    """Return the values of a quantity in floats, with the first that is defined in place of any that is not."""
    defined = [value for value in values if not isinstance(value, Undefined)] or [Fraction(0)]
    _as_float(max(map(abs, defined)))  # Refuses a size that floats lack.
    return np.array([defined[0] if isinstance(value, Undefined) else value for value in values], float)


def _slopes(a: float, operator: str, b: float, result: float) -> tuple[float, float]:
    """Return the derivatives of `a operator b` by `a` and by `b`, up to their signs."""
    if operator == "*":
        return b, a
    if operator == "/":
        return 1 / b, result / b
    if operator == "^":
        if a == 0:
            return (1 if b == 1 else 0), 0
        return b * result / a, result * math.log(abs(a))
    return 1, 1


def _scalar_trace(value: float, stderr: float, quality: Quality) -> Trace:
    """Return the trace of one number that has no history."""
    return Trace(quality, np.array([quality.samples]), np.array([[value]]), np.array([[stderr]]))
