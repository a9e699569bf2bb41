"""Inference by enumeration, in exact fractions. It uses no part of the planner, so it can check the rest."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from bnet.cpds.decimals import long_decimals
from bnet.errors import TooLarge
from bnet.expressions.arithmetic import digit_count, exponential
from bnet.model.dag import Family, Model
from bnet.model.findings import ContinuousObservation, Finding, Findings, StateObservation, VirtualEvidence, is_observed
from bnet.notation import number_text
from bnet.progress import progress

MAX_TERMS = 2**21
MAX_WORK = 50_000_000
# A multiplication counts once more for each so many digits of the product.
_DIGITS_IN_A_UNIT = 1000
# The weights of a variable are kept if its parents have no more configurations than this.
_MOST_REMEMBERED = 4096
_TERMS_BETWEEN_REPORTS = 1024
_ZERO = Fraction(0)


class Term(NamedTuple):
    """An assignment whose probability is `product * exp(log_density)`. The density is that of continuous readings."""

    states: dict[str, int]
    product: Fraction
    log_density: Decimal

    @property
    def value(self) -> Fraction:
        return self.product * exponential(float(self.log_density))


def term_count(model: Model, targets: Sequence[str], findings: Findings) -> int:
    """Return the number of terms in the sum: the joint states of the query's unobserved variables and ancestors."""
    names = model.ancestry([*targets, *findings])
    return math.prod(len(model.states(name)) for name in names if not is_observed(findings.get(name)))


def visited_terms(model: Model, targets: Sequence[str], findings: Findings) -> int:
    """Return how many of those terms the enumeration may visit. A `let` adds none, since its parents decide it."""
    families = model.ancestry([*targets, *findings]).items()
    chance = [name for name, family in families if family.distribution.definition is None]
    return math.prod(len(model.states(name)) for name in chance if not is_observed(findings.get(name)))


def work(model: Model, targets: Sequence[str], findings: Findings) -> int:
    """Return about how many multiplications of short fractions the enumeration is worth."""
    total, assignments, digits = 0.0, 1, 0.0
    for name, family in model.ancestry([*targets, *findings]).items():
        cpd, finding = family.learned(name), findings.get(name)
        if cpd.configurations > _MOST_REMEMBERED:
            total += assignments * len(family.parents) * max(len(model.states(name)), 1)
        if not isinstance(finding, ContinuousObservation):
            digits += max(map(digit_count, local_weights(name, family, dict.fromkeys(family.parents, 0), finding)))
            if not is_observed(finding):
                assignments *= cpd.most_possible_states(len(model.states(name)))
        total += assignments * (1 + digits / _DIGITS_IN_A_UNIT)
    # Adding a term to the sum takes a greatest common divisor, whose cost grows with the square of the digits.
    return int(total + assignments * (digits / _DIGITS_IN_A_UNIT) ** 2)


def excess(model: Model, targets: Sequence[str], findings: Findings) -> str | None:
    """Return what the enumeration needs beyond its limits, in terms or in work, or None if it is within them."""
    if (count := visited_terms(model, targets, findings)) > MAX_TERMS:
        return f"{number_text(Fraction(count))} terms, over the limit of {MAX_TERMS:,}"
    if (count := work(model, targets, findings)) > MAX_WORK:
        return f"the work of {number_text(Fraction(count))} multiplications, over the limit of {MAX_WORK:,}"
    return None


def terms(model: Model, targets: Sequence[str], findings: Findings) -> Iterator[Term]:
    """Yield each possible assignment to the targets, the findings and their ancestors.

    The search is depth first, with parents before children. The terms share one dictionary, which changes as it goes.
    """
    if needed := excess(model, targets, findings):
        raise TooLarge(f"enumeration needs {needed}; the method 'elimination' is exact too")
    families = model.ancestry([*targets, *findings])
    variables = [_Variable(name, family, findings.get(name)) for name, family in families.items()]
    states: dict[str, int] = {}
    # Each entry has the number of variables that are assigned, the state of the last, and the term so far.
    stack = [(0, 0, Fraction(1), Decimal(0))]
    while stack:
        assigned, last_state, product, log_density = stack.pop()
        if assigned > 0:
            states[variables[assigned - 1].name] = last_state
        if assigned == len(variables):
            yield Term(states, product, log_density)
            continue
        variable = variables[assigned]
        if variable.log_densities is None:
            for state, weight in reversed(variable.possible_states(states)):
                stack.append((assigned + 1, state, product * weight, log_density))
        elif (log := variable.log_densities[variable.parent_states(states)]).is_finite():
            with long_decimals():
                stack.append((assigned + 1, 0, product, log_density + log))


def joint(model: Model, targets: Sequence[str], findings: Findings) -> tuple[dict[tuple[int, ...], Fraction], Decimal]:
    """Return P(targets, findings) for each possible joint state of the targets, divided by `exp(log_scale)`.

    The second result is `log_scale`, which is the largest log-density of a term, or 0 without continuous readings.
    """
    by_density: dict[tuple[tuple[int, ...], Decimal], Fraction] = defaultdict(Fraction)
    with progress("enumeration") as report:
        for number, (states, product, log_density) in enumerate(terms(model, targets, findings), 1):
            by_density[tuple([states[target] for target in targets]), log_density] += product
            if number % _TERMS_BETWEEN_REPORTS == 0:
                report(f"{number:,} terms")
    log_scale = max((log_density for _, log_density in by_density), default=Decimal(0))
    sums: dict[tuple[int, ...], Fraction] = defaultdict(Fraction)
    with long_decimals():
        for (target_states, log_density), total in by_density.items():
            sums[target_states] += total * exponential(float(log_density - log_scale))
    return sums, log_scale


def local_weights(name: str, family: Family, states: Mapping[str, int], finding: Finding | None) -> Sequence[Fraction]:
    """Return what each state of one variable contributes to a term, given the `states` of its parents.

    An observed continuous variable counts as having a single state, whose weight is the density.
    """
    cpd, parent_states = family.learned(name), tuple(states[parent] for parent in family.parents)
    if isinstance(finding, ContinuousObservation):
        logs = cpd.densities.log_likelihoods(finding.array).reshape(cpd.sizes)
        return [exponential(float(logs[parent_states]))]
    row = cpd.exact_row(parent_states)
    match finding:
        case StateObservation():
            return [probability if state == finding.state else _ZERO for state, probability in enumerate(row)]
        case VirtualEvidence():
            return [probability * weight for probability, weight in zip(row, finding.weights, strict=True)]
        case None:
            return row


class _Variable:
    """One level of the search. A continuous reading has `log_densities`, with an axis for each parent."""

    def __init__(self, name: str, family: Family, finding: Finding | None) -> None:
        self.name, self._family, self._finding = name, family, finding
        cpd = family.learned(name)
        self.log_densities = None
        if isinstance(finding, ContinuousObservation):
            self.log_densities = cpd.densities.precise_log_likelihoods(finding.array[0]).reshape(cpd.sizes)
        self._remembered: dict[tuple[int, ...], list[tuple[int, Fraction]]] = {}

    def parent_states(self, states: Mapping[str, int]) -> tuple[int, ...]:
        return tuple([states[parent] for parent in self._family.parents])

    def possible_states(self, states: Mapping[str, int]) -> list[tuple[int, Fraction]]:
        """Return each state whose weight is not 0, with that weight."""
        configuration = self.parent_states(states)
        if configuration in self._remembered:
            return self._remembered[configuration]
        weights = local_weights(self.name, self._family, states, self._finding)
        possible = [(state, weight) for state, weight in enumerate(weights) if weight != 0]
        if len(self._remembered) < _MOST_REMEMBERED:
            self._remembered[configuration] = possible
        return possible
