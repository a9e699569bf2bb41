"""Exact answers for one model: it chooses a method, and never lets impossible evidence pass."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from bnet.arrays import Array
from bnet.errors import ImpossibleEvidence, QueryError
from bnet.inference.conflicts import minimal_conflict
from bnet.inference.exact import enumeration
from bnet.inference.exact.compiled import SECONDS_TO_LOAD_KERNELS, CompiledModel
from bnet.inference.exact.conditioning import Answer, Conditioning
from bnet.inference.exact.elimination import Elimination
from bnet.inference.exact.maximisation import Maximisation
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT, require_memory
from bnet.inference.options import AUTO, Options
from bnet.inference.semirings import EXACT, SCALED, EvidenceProbability, Tensor, Underflow
from bnet.model.dag import Model
from bnet.model.densities import Reading
from bnet.model.evidence import Evidence, Findings, finding_text
from bnet.notation import listing

if TYPE_CHECKING:
    from bnet.inference.exact.junction_tree import JunctionTree

# What elimination spends on each variable, however small the tables.
_SECONDS_PER_VARIABLE = 1.5e-4
# A smaller problem is solved sooner than its zeros are traced.
_FEWEST_NARROWED = 50


class Engine:
    """Targets are asked for jointly, in one posterior, or `marginals`, in a posterior for each."""

    def __init__(
        self, model: Model, memory_limit: int = DEFAULT_MEMORY_LIMIT, compiled: CompiledModel | None = None
    ) -> None:
        self.model, self.memory_limit = model, memory_limit
        self.compiled = compiled or CompiledModel(model, memory_limit)

    def under(self, given: Evidence) -> tuple["Engine", Findings]:
        model, findings = given.apply(self.model)
        return self.on(model), findings

    def on(self, model: Model) -> "Engine":
        return self if model is self.model else Engine(model, self.memory_limit, self.compiled)

    def mass(self, findings: Findings, options: Options) -> EvidenceProbability:
        """The probability of the findings, which may be 0."""
        return self._answer((), findings, options, marginals=False)[1]

    def posterior(
        self, targets: Sequence[str], findings: Findings, options: Options
    ) -> tuple[Array, EvidenceProbability]:
        if len(targets) > 1:
            entries = math.prod(len(self.model.states(name)) for name in targets)
            require_memory(entries * (EXACT if options.exact else SCALED).bytes_per_entry, self.memory_limit)
        (posterior,), mass = self._answer(targets, findings, options, marginals=False)
        if mass.is_zero:
            raise self.impossible(findings)
        return posterior, mass

    def posteriors(self, targets: Sequence[str], findings: Findings, options: Options) -> dict[str, Array]:
        posteriors, mass = self._answer(targets, findings, options, marginals=True)
        if mass.is_zero:
            raise self.impossible(findings)
        return dict(zip(targets, posteriors, strict=True))

    def likeliest(self, targets: Sequence[str], findings: Findings, options: Options) -> dict[str, int]:
        if options.method == "enumeration":
            joint = enumeration.joint(self.model, targets, findings)
            if not joint:
                raise self.impossible(findings)
            return dict(zip(targets, max(sorted(joint), key=joint.__getitem__), strict=True))
        maximisation = Maximisation(self.factor_graph(targets, findings), targets, self.memory_limit)
        self.posterior((), findings, Options(options.method))
        return maximisation.best()

    def impossible(self, findings: Findings) -> ImpossibleEvidence:
        def is_impossible(names: Sequence[str]) -> bool:
            return self.mass({name: findings[name] for name in names}, AUTO).is_zero

        conflict = minimal_conflict(list(findings), is_impossible)
        texts = listing((finding_text(self.model, name, findings[name]) for name in conflict), limit=50)
        reason = f"{texts} has probability 0" if len(conflict) == 1 else f"these cannot hold together: {texts}"
        return ImpossibleEvidence(f"the evidence is impossible; {reason}")

    def factor_graph(self, targets: Sequence[str], findings: Findings, *, exact: bool = False) -> FactorGraph:
        factor_graph = FactorGraph(self.model, targets, findings, exact=exact)
        return (
            factor_graph.prune_states() if len(factor_graph.tables) >= _FEWEST_NARROWED and not exact else factor_graph
        )

    def choose(
        self, targets: Sequence[str], findings: Findings, options: Options, *, marginals: bool
    ) -> "Elimination | Conditioning | JunctionTree":
        """The way to an answer, planned but not begun. `auto` loads the kernels only if that is sooner."""
        may_compile = options.method != "elimination" and not options.exact
        starts_compiled = may_compile and (
            self.compiled.build_if_due()
            or options.method == "junction-tree"
            or len(self.model.ancestry([*targets, *findings])) * _SECONDS_PER_VARIABLE > SECONDS_TO_LOAD_KERNELS
        )
        if starts_compiled and (propagation := self.compiled.plan(self.model, targets, findings, marginals=marginals)):
            return propagation
        factor_graph = self.factor_graph(targets, findings, exact=options.exact)
        elimination = Elimination(factor_graph, () if marginals else factor_graph.free(targets), self.memory_limit)
        is_slow = (
            may_compile and not starts_compiled and elimination.seconds(backwards=marginals) > SECONDS_TO_LOAD_KERNELS
        )
        if is_slow and (propagation := self.compiled.plan(self.model, targets, findings, marginals=marginals)):
            return propagation
        if options.exact or elimination.memory(SCALED, backwards=marginals) <= self.memory_limit:
            return elimination
        return Conditioning.within_limits(elimination, backwards=marginals) or elimination

    def _answer(self, targets: Sequence[str], findings: Findings, options: Options, *, marginals: bool) -> Answer:
        if options.method == "enumeration":
            return self._enumerate(_groups(targets, marginals), findings, options.exact)
        chosen = self.choose(targets, findings, options, marginals=marginals)
        if isinstance(chosen, Conditioning):
            return chosen.answer(lambda case: _eliminate(case, targets, marginals))
        if isinstance(chosen, Elimination):
            if options.method != "elimination" and not options.exact:
                self.compiled.went_without(chosen.seconds(backwards=marginals))
            return _eliminate(chosen, targets, marginals)
        try:
            return chosen.answer()
        except Underflow:
            pass  # Leaving the handler first frees the memory of the failed attempt.
        return self._answer(targets, findings, Options("elimination"), marginals=marginals)

    def _enumerate(self, groups: Sequence[Sequence[str]], findings: Findings, exact: bool) -> Answer:
        if exact and any(isinstance(finding, Reading) for finding in findings.values()):
            raise QueryError("a continuous reading has no answer in exact fractions")
        posteriors = []
        for group in groups or [()]:
            joint = enumeration.joint(self.model, group, findings)
            combinations = product(*(range(len(self.model.states(name))) for name in group))
            weights = np.array([joint.get(each, Fraction(0)) for each in combinations])
            posterior, mass = EXACT.normalise(Tensor((), weights))
            posteriors.append(posterior)
        return posteriors[: len(groups)], mass


def _eliminate(elimination: Elimination, targets: Sequence[str], marginals: bool) -> Answer:
    factor_graph = elimination.factor_graph
    if not marginals:
        posterior, mass = elimination.posterior()
        return [factor_graph.widened(targets, posterior)], mass
    posteriors, mass = elimination.marginals(factor_graph.free(targets))
    certain = np.array(Fraction(1) if factor_graph.exact else 1.0)
    return [factor_graph.widened([name], posteriors.get(factor_graph.numbers[name], certain)) for name in targets], mass


def _groups(targets: Sequence[str], marginals: bool) -> list[Sequence[str]]:
    return [[name] for name in targets] if marginals else [targets]
