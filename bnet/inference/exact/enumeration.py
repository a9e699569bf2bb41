"""Inference by enumeration, in exact fractions. It uses no part of the planner, so it can check the rest."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction

from bnet.errors import TooLarge
from bnet.expressions.arithmetic import exponential
from bnet.model.dag import Family, Model
from bnet.model.findings import ContinuousObservation, Finding, Findings, StateObservation, VirtualEvidence, is_observed
from bnet.notation import number_text

MAX_TERMS = 2**21
_ZERO = Fraction(0)


def term_count(model: Model, targets: Sequence[str], findings: Findings) -> int:
    """Return the number of terms in the sum: the joint states of the query's unobserved variables and ancestors."""
    names = model.ancestry([*targets, *findings])
    return math.prod(len(model.states(name)) for name in names if not is_observed(findings.get(name)))


def terms(model: Model, targets: Sequence[str], findings: Findings) -> Iterator[tuple[dict[str, int], Fraction]]:
    """Yield each possible assignment to the targets, the findings and their ancestors, with its probability.

    The search is depth first, with parents before children. It yields one dictionary, which it changes as it goes on.
    """
    count = term_count(model, targets, findings)
    if count > MAX_TERMS:
        raise TooLarge(
            f"enumeration needs {number_text(Fraction(count))} terms, over the limit of {MAX_TERMS:,}; "
            "the method 'elimination' is exact too"
        )
    families = model.ancestry([*targets, *findings])
    names = list(families)
    states: dict[str, int] = {}
    # Each entry has the number of variables that are assigned, the state of the last, and the product so far.
    stack = [(0, 0, Fraction(1))]
    while stack:
        assigned, last_state, product = stack.pop()
        if assigned > 0:
            states[names[assigned - 1]] = last_state
        if assigned == len(names):
            yield states, product
            continue
        name = names[assigned]
        weights = local_weights(name, families[name], states, findings.get(name))
        for state in reversed(range(len(weights))):
            if weights[state] != 0:
                stack.append((assigned + 1, state, product * weights[state]))


def local_weights(name: str, family: Family, states: dict[str, int], finding: Finding | None) -> Sequence[Fraction]:
    """Return what each state of one variable contributes to a term, given the `states` of its parents.

    An observed continuous variable counts as having a single state, whose weight is the density.
    """
    cpd, parent_states = family.learned(name), [states[parent] for parent in family.parents]
    if isinstance(finding, ContinuousObservation):
        return [exponential(cpd.densities.log_density(parent_states, finding.array))]
    row = cpd.exact_row(parent_states)
    match finding:
        case StateObservation():
            return [probability if state == finding.state else _ZERO for state, probability in enumerate(row)]
        case VirtualEvidence():
            return [probability * weight for probability, weight in zip(row, finding.weights, strict=True)]
        case None:
            return row


def joint(model: Model, targets: Sequence[str], findings: Findings) -> dict[tuple[int, ...], Fraction]:
    """Return P(targets, findings) for each joint state of the targets that is possible."""
    sums: dict[tuple[int, ...], Fraction] = defaultdict(Fraction)
    for states, probability in terms(model, targets, findings):
        target_states = tuple([states[target] for target in targets])
        sums[target_states] += probability
    return sums
