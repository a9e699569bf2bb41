"""Running a sequence that may be for a chain or for a Kalman filter, since its first steps cannot tell which."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from bnet.data.records import Records
from bnet.errors import ImpossibleEvidence, QueryError, TooLarge

_Answer = TypeVar("_Answer")


class Scans(Protocol):
    """One method's answers to the questions of `HMM`. A sequence is `Records`, whole or in pieces."""

    # The most steps whose posteriors fit within the memory limit.
    most_steps: int

    def start(self) -> Any:
        """Return a forward pass that has seen no steps. It has a `log_likelihood`."""

    def filter(self, forward: Any, records: Records) -> Mapping[str, Any]:
        """Move a forward pass on by some steps, and return the posteriors at each."""

    def skim(self, forward: Any, sequence: Iterable[Records]) -> None:
        """Move a forward pass on, and keep only its last belief."""

    def predict(self, forward: Any, steps: int) -> Mapping[str, Any]:
        """Return the posteriors at the steps after those of a forward pass."""

    def smooth(self, records: Records) -> Mapping[str, Any]: ...

    def log_likelihood(self, sequence: Iterable[Records]) -> float: ...

    def forecast(self, records: Records, steps: int) -> Mapping[str, Any]: ...

    def stationary(self) -> Mapping[str, Any]: ...


@dataclass
class ForwardPasses:
    """Each method that has taken all the steps so far, with its forward pass."""

    running: list[tuple[Scans, Any]]

    @property
    def log_likelihood(self) -> float:
        return float(self.running[0][1].log_likelihood)

    def advance(self, move: Callable[[Scans, Any], _Answer]) -> _Answer:
        """Move them all, drop those that refuse, and return the first answer. If all refuse, none is dropped."""
        answers, refusals, running = [], [], []
        for scans, forward in self.running:
            try:
                answers.append(move(scans, forward))
                running.append((scans, forward))
            except (QueryError, TooLarge) as refusal:
                refusals.append(refusal)
        if not answers:
            raise refusals[0]
        self.running = running
        return answers[0]


class AlternativeScans:
    """The `Scans` of the first of some exact methods that answers. If none does, the first says why.

    A stream cannot be read again, so the methods take it side by side for as long as they can.
    """

    def __init__(self, methods: Sequence[Scans]) -> None:
        self._methods = methods
        self.most_steps = min(scans.most_steps for scans in methods)

    def start(self) -> ForwardPasses:
        return ForwardPasses([(scans, scans.start()) for scans in self._methods])

    def filter(self, forward: ForwardPasses, records: Records) -> Mapping[str, Any]:
        return forward.advance(lambda scans, own: scans.filter(own, records))

    def skim(self, forward: ForwardPasses, sequence: Iterable[Records]) -> None:
        for records in sequence:
            self._skim_piece(forward, records)

    def predict(self, forward: ForwardPasses, steps: int) -> Mapping[str, Any]:
        return forward.advance(lambda scans, own: scans.predict(own, steps))

    def smooth(self, records: Records) -> Mapping[str, Any]:
        return self._first_answer(lambda scans: scans.smooth(records))

    def log_likelihood(self, sequence: Iterable[Records]) -> float:
        if isinstance(sequence, Sequence):
            return self._first_answer(lambda scans: scans.log_likelihood(sequence))
        return skimmed_log_likelihood(self, sequence)

    def forecast(self, records: Records, steps: int) -> Mapping[str, Any]:
        return self._first_answer(lambda scans: scans.forecast(records, steps))

    def stationary(self) -> Mapping[str, Any]:
        return self._methods[0].stationary()

    def _first_answer(self, ask: Callable[[Scans], _Answer]) -> _Answer:
        """Ask each method in turn, until one answers."""
        refusals = []
        for scans in self._methods:
            try:
                return ask(scans)
            except QueryError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _skim_piece(self, forward: ForwardPasses, records: Records) -> None:
        forward.advance(lambda scans, own: scans.skim(own, [records]))


def skimmed_log_likelihood(scans: Scans, sequence: Iterable[Records]) -> float:
    """Return the log-likelihood from a new forward pass."""
    forward = scans.start()
    try:
        scans.skim(forward, sequence)
    except ImpossibleEvidence:
        return -math.inf
    return float(forward.log_likelihood)
