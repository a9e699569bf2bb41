"""d-separation, with an open path as the witness when it fails."""

from collections import deque

from bnet.errors import QueryError
from bnet.model.dag import Model
from bnet.model.evidence import Findings, is_observed
from bnet.model.queries import Independent

# A variable, and whether the path came to it from one of its parents.
_Arrival = tuple[str, bool]


def open_path(model: Model, query: Independent) -> str | None:
    model, findings = query.evidence.apply(model)
    for name in query.first, query.second:
        if is_observed(findings.get(name)):
            raise QueryError(f"'{name}' is both asked about and given")
    return ActiveTrails(model, query.first, findings, [query.second]).to(query.second)


class ActiveTrails:
    """The shortest open path from one variable to each that it can reach, given some findings."""

    def __init__(self, model: Model, start: str, findings: Findings, ends: list[str]) -> None:
        self._families = model.ancestry([start, *ends, *findings])
        self._children: dict[str, list[str]] = {name: [] for name in self._families}
        for name, family in self._families.items():
            for parent in family.parents:
                self._children[parent].append(name)
        # A likelihood opens colliders like any finding, but blocks nothing.
        self._blocking = {name for name, finding in findings.items() if not isinstance(finding, tuple)}
        self._informed = model.ancestry(findings).keys()
        self._before: dict[_Arrival, _Arrival | None] = {(start, False): None}
        self._first_arrival: dict[str, _Arrival] = {}
        waiting = deque(self._before)
        while waiting:
            arrival = waiting.popleft()
            self._first_arrival.setdefault(arrival[0], arrival)
            for following in self._onward(*arrival):
                if following not in self._before:
                    self._before[following] = arrival
                    waiting.append(following)

    def to(self, end: str) -> str | None:
        arrival, words = self._first_arrival.get(end), []
        while arrival:
            name, from_parent = arrival
            words += [f"({name.rstrip()})" if " " in name else name, "->" if from_parent else "<-"]
            arrival = self._before[arrival]
        return " ".join(reversed(words[:-1])) or None

    def _onward(self, name: str, from_parent: bool) -> list[_Arrival]:
        is_open = name not in self._blocking
        goes_up = name in self._informed if from_parent else is_open
        parents = [(parent, False) for parent in self._families[name].parents] if goes_up else []
        return parents + ([(child, True) for child in self._children[name]] if is_open else [])
