"""Comparisons as tests of states, such as `Sum >= 10`, and `Pain >= mild`, which goes by the states' names."""

from contextlib import suppress
from fractions import Fraction

import numpy as np

from bnet.diagnostics import SourceError, Span
from bnet.expressions.arithmetic import RELATIONS
from bnet.expressions.divorcing import decompose
from bnet.expressions.tree import Comparison, InStates, ValueOf
from bnet.expressions.value_tables import TRUTH_VALUES, TooManyValues
from bnet.notation import decimal_text, listing
from bnet.variables import Variable

_TRUE_FIRST, _FALSE_FIRST = (Fraction(1), Fraction(0)), (Fraction(0), Fraction(1))

# A variable's name in an expression, and its declaration.
_Named = tuple[str, Variable]


def numbers_of(variable: Variable) -> tuple[Fraction, ...]:
    """Return the number for each state, or nothing if the variable is not numeric. A Boolean counts as 0 or 1."""
    if variable.true_position is None:
        return variable.domain.numbers
    return _TRUE_FIRST if variable.true_position == 0 else _FALSE_FIRST


def as_states(comparison: Comparison, size: int) -> InStates | Comparison:
    """Return a comparison on one variable as a set of its states, for which every method has a shorter way.

    It stays as it is if it can fail, or never holds.
    """
    (name,) = comparison.variables
    with suppress(TooManyValues):
        decomposition = decompose(comparison, {name: size})
        if tuple(decomposition.values) == TRUTH_VALUES:
            truths = np.array(TRUTH_VALUES)[decomposition.run([np.arange(size)], size)]
            if truths.any():
                return InStates(name, frozenset(np.flatnonzero(truths).tolist()))
    return comparison


def with_state(subject: _Named, relation: str, state: int) -> InStates:
    """Compare a variable with one of its states, by their numbers or else by their declared order."""
    name, variable = subject
    ranks = numbers_of(variable) or range(len(variable.states))
    holds = RELATIONS[relation]
    return InStates(name, frozenset(position for position, rank in enumerate(ranks) if holds(rank, ranks[state])))


def with_edge(subject: _Named, relation: str, number: Fraction, span: Span) -> InStates:
    """Compare a variable whose states are bins with a number, which must not cut a bin in two."""
    _, variable = subject
    edges = [Fraction(decimal_text(edge)) for edge in variable.edges]
    if number not in edges or relation not in ("<", ">="):
        texts = listing(map(decimal_text, variable.edges))
        raise SourceError(span, f"'{variable.name}' has bins, so compare it by '<' or '>=' with an edge: {texts}")
    return with_state(subject, relation, edges.index(number) + 1)


def of_variables(left: _Named, relation: str, right: _Named, span: Span) -> Comparison:
    """Compare two variables with named states: by name for equality, and else by their common order."""
    (left_name, first), (right_name, second) = left, right
    is_equality = relation in ("==", "!=")
    if first.states != second.states and (not is_equality or first.positions.keys().isdisjoint(second.states)):
        needs = "a state in common" if is_equality else "the same states, in the same order"
        raise SourceError(span, f"'{first.name}' and '{second.name}' are not numeric, so comparing them needs {needs}")
    ranks = {state: Fraction(rank) for rank, state in enumerate(dict.fromkeys(first.states + second.states))}
    left_ranks, right_ranks = (tuple(ranks[state] for state in each.states) for each in (first, second))
    return Comparison(ValueOf(left_name, left_ranks), relation, ValueOf(right_name, right_ranks))
