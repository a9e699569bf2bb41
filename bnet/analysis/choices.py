"""The best choices of an influence diagram in a few words, and the values of a constant at which they change."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import compress, islice, pairwise
from typing import NamedTuple

import numpy as np

from bnet.expressions.arithmetic import exact_text
from bnet.inference import answers
from bnet.inference.decisions.policies import Policies
from bnet.inference.decisions.solver import Solver, solve
from bnet.inference.engine import Engine
from bnet.inference.options import Options
from bnet.model.evidence import Evidence
from bnet.model.queries import MaximumExpectedUtility
from bnet.notation import counted, listing, options_text, spell

MAX_CHANGES = 20
_LONGEST_RULE = 60
# A change is placed to within this share of a step of the sweep, and counts as a point if it is a few times that.
_PRECISION, _WIDEST_POINT = Fraction(1, 10**5), 4
_MARGIN = 5
_MOST_DECISIONS_NAMED = 3


class Choice(NamedTuple):
    """The best options of one decision, in each case of its `observations` that the best policy can reach."""

    observations: Sequence[str]
    options: Mapping[tuple[str, ...], str]

    @property
    def rule(self) -> str:
        """The choice in words, such as "yes" or "no if Seismic = diffuse, else yes"."""
        cases_of: dict[str, list[tuple[str, ...]]] = {}
        for case, option in self.options.items():
            cases_of.setdefault(option, []).append(case)
        *rarer, commonest = sorted(cases_of, key=lambda option: len(cases_of[option]))
        if not rarer:
            return commonest
        if sum(len(cases_of[option]) for option in rarer) <= _LONGEST_RULE:
            clauses = [f"{option} if {' or '.join(map(self.case_text, cases_of[option]))}" for option in rarer]
            if len(rule := ", ".join([*clauses, f"else {commonest}"])) <= _LONGEST_RULE:
                return rule
        return f"depends on {listing(compress(self.observations, self._varies), 4)}"

    def case_text(self, case: Sequence[str]) -> str:
        """Return the states of a case, but for those that all the cases share."""
        pairs = compress(zip(self.observations, case, strict=True), self._varies)
        return " and ".join(f"{name} = {state}" for name, state in pairs)

    @property
    def _varies(self) -> list[bool]:
        return [len(set(states)) > 1 for states in zip(*self.options, strict=True)]


Choices = Mapping[str, Choice]


class Change(NamedTuple):
    """A constant's values just before and just after some choices change, and the choices there."""

    low: Fraction
    high: Fraction
    before: Choices
    after: Choices

    def texts(self) -> list[str]:
        """Return a sentence for each decision whose choice is another after the change."""
        pairs = [(name, before, self.after[name]) for name, before in self.before.items() if name in self.after]
        return [text for pair in pairs if (text := _difference(*pair))]


def maximum_expected_utility(
    engine: Engine, solver: Solver, query: MaximumExpectedUtility, options: Options
) -> Fraction:
    """Return the answer to a query that a solver has run. It is solved again only if its floats have cancelled."""
    if options.exact or not solver.expected_utility.has_cancelled:
        return solver.expected_utility.value
    return answers.quantity(engine, query, options)


def best_choices(engine: Engine, evidence: Evidence) -> Choices:
    """Return the choice of each open decision. Options that tie are joined by "or"."""
    return choices_of(solve(engine, evidence, exact=False))


def choices_of(solver: Solver) -> Choices:
    """Return the same from a solver that has run."""
    policies, model = Policies(solver), solver.problem.model
    stages, choices = solver.stages, {}
    for stage, reached in zip(stages, policies.reached(stages), strict=True):
        states, options = [model.states(name) for name in stage.observations], model.states(stage.decision)
        cases = (tuple(names[at] for names, at in zip(states, case, strict=True)) for case in np.argwhere(reached))
        texts = (options_text(options, best) for best in stage.best_options[reached].tolist())
        choices[stage.decision] = Choice(stage.observations, dict(zip(cases, texts, strict=True)))
    return choices


def change_texts(
    constant: str, known: Sequence[tuple[Fraction, Choices]], choices_at: Callable[[Fraction], Choices | None]
) -> list[str]:
    """Return a sentence for each of the first changes between the values of a constant whose choices are known.

    `choices_at` gives None for a value that the model does not allow, such as a plate's size that is not whole.
    """
    ascending = sorted(dict(known).items())
    steps = [Change(low, high, before, after) for (low, before), (high, after) in pairwise(ascending)]
    precision = min((step.high - step.low for step in steps), default=1) * _PRECISION
    found = (change for step in steps for change in _bisected(step, precision, choices_at))
    texts = []
    for change in islice(_joined_at_ties(found, precision), MAX_CHANGES + 1):
        if change.high - change.low > _WIDEST_POINT * precision:
            place = f"between {spell(constant)} = {exact_text(change.low)} and {exact_text(change.high)}"
        else:
            # A margin keeps the last digit from claiming more than the bisection found.
            point = _shortest_decimal(change.low - _MARGIN * precision, change.high + _MARGIN * precision)
            place = f"at {spell(constant)} = {exact_text(point)}"
        by_decision = change.texts()
        named, others = by_decision[:_MOST_DECISIONS_NAMED], by_decision[_MOST_DECISIONS_NAMED:]
        more = [f"so does the choice for {counted(len(others), 'more decision')}"] if others else []
        texts.append(f"{place}, {'; '.join([*named, *more])}")
    if len(texts) > MAX_CHANGES:
        texts[-1] = "and there are more changes; sweep a shorter range"
    return texts or ["the best choices are the same at all these values"]


def _joined_at_ties(changes: Iterator[Change], precision: Fraction) -> Iterator[Change]:
    """Yield the changes, with one in place of the two on either side of a value at which options tie."""
    last = next(changes, None)
    for change in changes:
        assert last
        joined = last._replace(high=change.high, after=change.after)
        if joined.high - joined.low <= _WIDEST_POINT * precision and joined.texts():
            last = joined
        else:
            yield last
            last = change
    if last:
        yield last


def _bisected(step: Change, precision: Fraction, choices_at: Callable[[Fraction], Choices | None]) -> Iterator[Change]:
    if not step.texts():
        return
    middle = _shortest_decimal((2 * step.low + step.high) / 3, (step.low + 2 * step.high) / 3)
    choices = choices_at(middle) if step.high - step.low > precision else None
    if choices is None:
        yield step
        return
    yield from _bisected(step._replace(high=middle, after=choices), precision, choices_at)
    yield from _bisected(step._replace(low=middle, before=choices), precision, choices_at)


def _shortest_decimal(low: Fraction, high: Fraction) -> Fraction:
    """Return a number from one to another, both included, that has as few decimal places as any."""
    unit = Fraction(1)
    while (nearest := round((low + high) / 2 / unit) * unit) < low or nearest > high:
        unit /= 10
    return nearest


def _difference(decision: str, before: Choice, after: Choice) -> str:
    if before.rule != after.rule:
        return f"{decision} changes from '{before.rule}' to '{after.rule}'"
    if before.observations == after.observations:
        for case, option in before.options.items():
            if after.options.get(case, option) != option:
                return f"{decision} changes from '{option}' to '{after.options[case]}' if {before.case_text(case)}"
    return ""
