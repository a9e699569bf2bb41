"""d-separation, with an active trail as the witness when it fails."""

from collections import deque
from typing import NamedTuple

from bnet.errors import QueryError
from bnet.model.dag import Model
from bnet.model.findings import Findings, is_observed
from bnet.model.queries import Independent


class _Arrival(NamedTuple):
    """A variable on a trail, and whether the trail came to it from one of its parents."""

    name: str
    from_parent: bool


def open_path(model: Model, query: Independent) -> str | None:
    """Return a shortest active trail between the two variables, or None if they are d-separated."""
    model, findings = query.evidence.apply(model)
    for name in query.first, query.second:
        if is_observed(findings.get(name)):
            raise QueryError(f"'{name}' is both asked about and given")
    return ActiveTrails(model, query.first, findings, [query.second]).to(query.second)


class ActiveTrails:
    """The shortest active trail from one variable to each of the `ends`, by a breadth-first Bayes ball.

    `nx.is_d_separator` would say whether there is a trail, but not which.
    """

    def __init__(self, model: Model, start: str, findings: Findings, ends: list[str]) -> None:
        self._model = model
        self._graph = model.ancestral_graph([start, *ends, *findings])
        # Virtual evidence opens colliders like any finding, but blocks nothing.
        self._blocking = {name for name, finding in findings.items() if finding.is_observation}
        self._open_colliders = model.ancestry(findings).keys()
        self._before: dict[_Arrival, _Arrival | None] = {_Arrival(start, from_parent=False): None}
        self._first_arrival: dict[str, _Arrival] = {}
        waiting = deque(self._before)
        while waiting:
            arrival = waiting.popleft()
            self._first_arrival.setdefault(arrival.name, arrival)
            for following in self._onward(arrival):
                if following not in self._before:
                    self._before[following] = arrival
                    waiting.append(following)

    def to(self, end: str) -> str | None:
        """Return the trail to a variable as text, such as `A -> B <- C`, or None if there is none."""
        backwards = []
        arrival = self._first_arrival.get(end)
        while arrival:
            backwards.append(self._word(arrival.name))
            backwards.append("->" if arrival.from_parent else "<-")
            arrival = self._before[arrival]
        if not backwards:
            return None
        # No edge leads to the start.
        return " ".join(reversed(backwards[:-1]))

    def _onward(self, arrival: _Arrival) -> list[_Arrival]:
        name = arrival.name
        passes = name not in self._blocking
        reaches_parents = name in self._open_colliders if arrival.from_parent else passes
        onward = []
        if reaches_parents:
            onward += [_Arrival(parent, from_parent=False) for parent in self._graph.predecessors(name)]
        if passes:
            onward += [_Arrival(child, from_parent=True) for child in self._graph.successors(name)]
        return onward

    def _word(self, name: str) -> str:
        label = self._model.label(name)
        return f"({label})" if " " in label or self._model.is_auxiliary(name) else label
