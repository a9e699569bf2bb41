"""`noisy_or`, `noisy_max`, and `noisy_min`, whose states run from the strongest to "off"."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from bnet.diagnostics import SourceError, Span
from bnet.language import distributions, syntax
from bnet.language.conditions import EventReader
from bnet.language.context import Context, Mention
from bnet.model.events import InStates
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import CategoricalRows, TabularCPD
from bnet.variables import Variable


def read_noisy(noisy: syntax.Noisy, child: Variable, parents: Sequence[Mention], context: Context) -> NoisyMaxCPD:
    """A parent that is a whole plate has one link, which serves each of its members."""
    if not child.states or (noisy.kind == "noisy_or" and child.true_position is None):
        advice = "; use noisy_max" if child.states else ""
        raise SourceError(noisy.span, f"{noisy.kind} cannot give the states of '{child.name}'{advice}")
    true = child.true_position
    weakest_first = tuple(range(len(child.states))) if true is None else (1 - true, true)
    weakest_first = tuple(reversed(range(len(child.states)))) if noisy.kind == "noisy_min" else weakest_first
    idle = [Fraction(state == weakest_first[0]) for state in range(len(child.states))]

    pushes: dict[str | None, list[tuple[frozenset[int], syntax.Entry, Span]]] = {None: []}
    pushes.update({parent.text: [] for parent in parents})
    for cause, entry in noisy.causes:
        name, states = _cause(cause, context)
        if name not in pushes:
            raise SourceError(cause.span, f"'{name}' is not among the parents, after the bar")
        if any(states & earlier for earlier, _, _ in pushes[name]):
            raise SourceError(cause.span, "this cause is listed twice")
        pushes[name].append((states, entry, cause.span.through(entry.span)))
    if unused := [parent.text for parent in parents if not pushes[parent.text]]:
        raise SourceError(noisy.span, f"the parent '{unused[0]}' is not among the causes")

    def link(name: str | None, sizes: tuple[int, ...]) -> TabularCPD:
        """The last row is for the states in which the parent does nothing."""
        row_of = np.full(sizes or 1, len(pushes[name]))
        for number, (states, _, _) in enumerate(pushes[name]):
            row_of[list(states)] = number
        entries, spans = [entry for _, entry, _ in pushes[name]], [span for _, _, span in pushes[name]]
        block = distributions.read_block(entries, spans, child, context)
        assert isinstance(block, CategoricalRows)
        return TabularCPD(sizes, row_of, CategoricalRows(np.array([*block.written, idle], object), block.origin))

    links: list[TabularCPD] = []
    for parent in parents:
        links += [link(parent.text, (len(parent.variable.states),))] * len(parent.members())
    return NoisyMaxCPD(weakest_first, link(None, ()), tuple(links))


def _cause(cause: syntax.Condition | syntax.Keyword, context: Context) -> tuple[str | None, frozenset[int]]:
    """The parent and the states in which it acts. The leak has no parent, and always acts."""
    if isinstance(cause, syntax.Keyword):
        return None, frozenset({0})
    event = EventReader(context, whole_plates=True).event(cause)
    if not isinstance(event, InStates):
        raise SourceError(cause.span, "a cause is about one variable; name a combination with 'let'")
    return event.variable, event.states
