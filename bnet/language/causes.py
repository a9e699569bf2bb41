"""Tables that are written as a list of causes, such as `noisy_or(Flu: 0.8, leak: 0.01)`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, cast

import numpy as np

from bnet.cpds.base import TabularCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.causal import CausalCPD
from bnet.cpds.registry import CAUSAL_KINDS
from bnet.diagnostics import SourceError, Span
from bnet.expressions.tree import InStates
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.distributions import read_parameters
from bnet.language.formulas import ExpressionReader
from bnet.language.names import Mention
from bnet.variables import Variable

# The leak stands where the name of a parent would. It has one state, in which it acts.
_LEAK = None


class _Cause(NamedTuple):
    """The states in which a parent acts, the distribution of its effect then, and the place of both."""

    states: frozenset[int]
    entry: syntax.Entry
    span: Span


def read_causal(table: syntax.Causal, child: Variable, parents: Sequence[Mention], context: Context) -> CausalCPD:
    """Return the CPD of a list of causes. A parent that is a whole plate has one link, which serves each member."""
    kind = CAUSAL_KINDS[table.keyword]
    try:
        neutral_state = kind.neutral_state(table.keyword, child)
    except ValueError as error:
        raise SourceError(table.span, str(error)) from None
    no_effect = [Fraction(0)] * len(child.states)
    no_effect[neutral_state] = Fraction(1)
    causes = _causes_by_parent(table, parents, context)

    def link(own: Sequence[_Cause], sizes: tuple[int, ...]) -> TabularCPD:
        """Return the CPT of one parent's effect. Its last row is for the states in which the parent does nothing."""
        row_of = np.full(sizes or 1, len(own))
        for row, cause in enumerate(own):
            row_of[list(cause.states)] = row
        entries, spans = [cause.entry for cause in own], [cause.span for cause in own]
        effects = cast(CategoricalRows, read_parameters(entries, spans, child, context))
        rows = CategoricalRows(np.array([*effects.written, no_effect], object), origin=effects.origin)
        return TabularCPD(sizes, row_of, rows)

    links: list[TabularCPD] = []
    for parent in parents:
        shared_link = link(causes[parent.text], (len(parent.variable.states),))
        links += [shared_link] * len(parent.members())
    return kind.from_causes(table.keyword, child, link(causes[_LEAK], ()), links)


def _causes_by_parent(
    table: syntax.Causal, parents: Sequence[Mention], context: Context
) -> dict[str | None, list[_Cause]]:
    causes: dict[str | None, list[_Cause]] = {_LEAK: []}
    causes.update({parent.text: [] for parent in parents})
    for condition, entry in table.causes:
        name, states = _parent_and_states(condition, context)
        if name not in causes:
            raise SourceError(condition.span, f"'{name}' is not among the parents, after the bar")
        if any(states & earlier.states for earlier in causes[name]):
            raise SourceError(condition.span, "this cause is listed twice")
        causes[name].append(_Cause(states, entry, condition.span.through(entry.span)))
    if unused := [parent.text for parent in parents if not causes[parent.text]]:
        raise SourceError(table.span, f"the parent '{unused[0]}' is not among the causes")
    return causes


def _parent_and_states(
    condition: syntax.Condition | syntax.Keyword, context: Context
) -> tuple[str | None, frozenset[int]]:
    if isinstance(condition, syntax.Keyword):
        return _LEAK, frozenset({0})
    event = ExpressionReader(context, whole_plates=True).event(condition)
    if not isinstance(event, InStates):
        raise SourceError(condition.span, "a cause is about one variable; name a combination with 'let'")
    return event.variable, event.states
