"""Inference by enumeration, in exact fractions. It uses no part of the planner, so it can check the rest."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction

from bnet.errors import TooLarge
from bnet.expressions.arithmetic import exponential
from bnet.model.dag import Family, Model
from bnet.model.densities import DensityCPD, Reading
from bnet.model.evidence import Findings, is_observed
from bnet.notation import number_text

MAX_TERMS = 2**21


def term_count(model: Model, targets: Sequence[str], findings: Findings) -> int:
    names = model.ancestry([*targets, *findings])
    return math.prod(len(model.states(name)) for name in names if not is_observed(findings.get(name)))


def terms(model: Model, targets: Sequence[str], findings: Findings) -> Iterator[tuple[dict[str, int], Fraction]]:
    """Each possible assignment to the targets, the findings and their ancestors, with its probability."""
    if (count := term_count(model, targets, findings)) > MAX_TERMS:
        raise TooLarge(
            f"enumeration needs {number_text(Fraction(count))} terms, over the limit of {MAX_TERMS:,}; "
            "the method 'elimination' is exact too"
        )
    families = list(model.ancestry([*targets, *findings]).items())
    states: dict[str, int] = {}
    choices = [(0, 0, Fraction(1))]
    while choices:
        depth, state, weight = choices.pop()
        if depth:
            states[families[depth - 1][0]] = state
        if depth == len(families):
            yield states, weight
            continue
        name, family = families[depth]
        row = list(enumerate(local_weights(name, family, states, findings.get(name))))
        choices += [(depth + 1, state, weight * factor) for state, factor in reversed(row) if factor]


def local_weights(name: str, family: Family, states: dict[str, int], finding: object) -> Sequence[Fraction]:
    """What each state of one variable contributes to a term. A reading counts as a single state."""
    parent_states = [states[parent] for parent in family.parents]
    distribution = family.learned(name)
    if isinstance(distribution, DensityCPD):
        assert isinstance(finding, Reading)
        return [exponential(distribution.log_density(parent_states, finding))]
    row = distribution.row(parent_states)
    if isinstance(finding, tuple):
        return [probability * weight for probability, weight in zip(row, finding, strict=True)]
    return [probability * (finding in (None, state)) for state, probability in enumerate(row)]


def joint(model: Model, targets: Sequence[str], findings: Findings) -> dict[tuple[int, ...], Fraction]:
    """P(targets, findings), for each combination of the targets' states that is possible."""
    sums: dict[tuple[int, ...], Fraction] = defaultdict(Fraction)
    for states, weight in terms(model, targets, findings):
        sums[tuple([states[target] for target in targets])] += weight
    return sums
