"""d-separation, with an active trail as the witness when it fails."""

from collections import deque
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from bnet.errors import QueryError
from bnet.model.dag import Model
from bnet.model.decisions import with_recall
from bnet.model.findings import Findings, is_observed
from bnet.model.queries import Independent


class _Arrival(NamedTuple):
    """A variable on a trail, and whether the trail came to it from one of its parents."""

    name: str
    from_parent: bool


class Trail(NamedTuple):
    """A trail as text, such as `A -> B <- C`. A step within a joint table, which has no arrows, is written `--`."""

    text: str
    crosses_joint_table: bool
    variables: tuple[str, ...]


def graph_under(model: Model, query: Independent) -> tuple[Model, Findings]:
    """Return the model whose arrows decide a query, and the findings on it. What `do` sets is as good as observed."""
    model, findings = query.evidence.apply(with_recall(model))
    for name in query.targets:
        if is_observed(findings.get(name)):
            raise QueryError(f"'{name}' is both asked about and given")
    settings = {name: value for name, value in query.evidence.settings.items() if name not in query.targets}
    return model, {**findings, **settings}


def open_path(model: Model, query: Independent) -> Trail | None:
    """Return a shortest active trail between the two variables, or None if they are d-separated."""
    model, findings = graph_under(model, query)
    return ActiveTrails(model, query.first, findings, [query.second]).to(query.second)


class ActiveTrails:
    """The shortest active trail from one variable to each of the `ends`, by a breadth-first Bayes ball.

    `nx.is_d_separator` would say whether there is a trail, but not which.
    """

    def __init__(self, model: Model, start: str, findings: Findings, ends: list[str]) -> None:
        self._model = model
        self._families = model.ancestry([start, *ends, *findings])
        self._graph = model.ancestral_graph([start, *ends, *findings])
        # Virtual evidence opens colliders like any finding, but blocks nothing.
        self._blocking = {name for name, finding in findings.items() if finding.is_observation}
        self._findings = findings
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

    def to(self, end: str) -> Trail | None:
        """Return the trail from the start to a variable, or None if there is none."""
        return self._trail(self._arrivals(end)[::-1], towards_start=False)

    def back_from(self, finding: str) -> Trail | None:
        """Return a trail from one of the findings to the start that is active given only the other findings."""
        arrivals = self._arrivals(finding)
        colliders = [
            before.name for after, before in pairwise(arrivals) if before.from_parent and not after.from_parent
        ]
        if any(self._openers[collider] == {finding} for collider in colliders):
            others = {name: each for name, each in self._findings.items() if name != finding}
            start = arrivals[-1].name
            return ActiveTrails(self._model, finding, others, [start]).to(start)
        return self._trail(arrivals, towards_start=True)

    @cached_property
    def _openers(self) -> dict[str, set[str]]:
        """For each variable, up to two of the findings that are on it or on its descendants."""
        openers: dict[str, set[str]] = {}
        # The graph lists parents first.
        for name in reversed(list(self._graph)):
            found = {opener for child in self._graph.successors(name) for opener in openers[child]}
            if name in self._findings:
                found.add(name)
            openers[name] = set(islice(found, 2))
        return openers

    def _arrivals(self, end: str) -> list[_Arrival]:
        """Return the shortest trail to a variable, from its end back to the start, or nothing if there is none."""
        arrivals = []
        arrival = self._first_arrival.get(end)
        while arrival:
            arrivals.append(arrival)
            arrival = self._before[arrival]
        return arrivals

    def _trail(self, arrivals: list[_Arrival], *, towards_start: bool) -> Trail | None:
        if not arrivals:
            return None
        links, words = [], [trail_word(self._model, arrivals[0].name)]
        for left, right in pairwise(arrivals):
            points_right = not left.from_parent if towards_start else right.from_parent
            if right.name in self._families[left.name].joint_with:
                links.append("--")
            else:
                links.append("->" if points_right else "<-")
            words += [links[-1], trail_word(self._model, right.name)]
        return Trail(" ".join(words), "--" in links, tuple(arrival.name for arrival in arrivals))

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


def trail_word(model: Model, name: str) -> str:
    """Return a variable as a trail names it: in brackets, if it is an event or has a space."""
    label = model.label(name)
    return f"({label})" if " " in label or model.is_auxiliary(name) else label
