"""The forward and backward passes over the real variables of a sequence, in runs that Ctrl-C can come between."""

import math
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.linear_gaussian import AGREEMENT
from bnet.errors import BnetError, ImpossibleEvidence, QueryError
from bnet.inference.kalman.structure import Structure
from bnet.inference.kalman.systems import StateSpaceModel
from bnet.inference.limits import require_memory
from bnet.kernels.linear_systems import CANCELLED, FINISHED, Belief, Marginals, Systems, Tape, largest_matrix
from bnet.kernels.loading import KALMAN
from bnet.notation import listing

_ENTRIES_IN_A_RUN = 2**21
# What a pass in NumPy takes for a step, for each reflection, and for each entry that a reflection changes.
_SECONDS_PER_STEP = 4e-5
_SECONDS_PER_REFLECTION = 1.2e-5
_SECONDS_PER_ENTRY = 2e-9
_NO_COVARIANCES = np.zeros((0, 0, 0))


class Fault(Exception):
    """A pass cannot go beyond a step. `message` says why, given the step's number in its sequence."""

    def __init__(self, kind: type[BnetError], step: int, message: Callable[[int], str]) -> None:
        super().__init__(kind, step)
        self.kind, self.step, self.message = kind, step, message

    def error(self, first: int = 0) -> BnetError:
        """Return the public error, for a pass that began at the step `first` of its sequence."""
        return self.kind(self.message(first + self.step))


class Passes(NamedTuple):
    """Some steps, with the regime of each and its real observations, as (steps, values)."""

    model: StateSpaceModel
    systems: Systems
    regimes: Array
    values: Array

    def filter(self, belief: Belief, *, every_step: bool) -> tuple[Marginals, float]:
        """Return the marginals at every step or only at the last, and the log-likelihood. `belief` moves on."""
        kernels = KALMAN.functions(seconds_in_numpy(self.model.structure, len(self.regimes)))
        marginals = self._empty_marginals(len(self.regimes) if every_step else min(len(self.regimes), 1))
        no_tape = Tape.empty(0, len(belief.mean), 0)
        log_likelihood = 0.0
        for run in self._runs():
            part = _part(marginals, run) if every_step else marginals
            log_likelihood += self._forwards(kernels, run, belief, part, no_tape)
        self._require_finite(marginals)
        return marginals, log_likelihood

    def smooth(self, covariances: Array = _NO_COVARIANCES) -> tuple[Marginals, float]:
        """Return the smoothed marginals and the log-likelihood, and add each step's covariance to its regime's.

        Tapes are kept while there is memory to spare. The others are made again, from the belief at their start.
        """
        steps, size = len(self.regimes), len(self.systems.kept)
        needed = 8 * steps * (2 * self.systems.intercepts.shape[1] + self.values.shape[1] + 1)
        require_memory(needed, self.model.memory_limit, is_exact=False)
        spare = (self.model.memory_limit - needed) // 2
        kernels = KALMAN.functions(2 * seconds_in_numpy(self.model.structure, len(self.regimes)))
        marginals, belief, log_likelihood = self._empty_marginals(steps), Belief.certain(size), 0.0
        done: list[tuple[slice, Belief, Tape | None]] = []
        for run in self._runs():
            start = belief.copy()
            tape, gained = self._taped(kernels, run, belief, marginals)
            log_likelihood += gained
            spare -= sum(each.nbytes for each in tape)
            done.append((run, start, tape if spare >= 0 else None))

        sources = Belief.standard(size)
        while done:
            run, start, kept_tape = done.pop()
            tape = kept_tape or self._taped(kernels, run, start, marginals)[0]
            arrays = self.systems, self.regimes[run], self.values[run]
            outcome, step, number = kernels.backwards(*arrays, tape, sources, _part(marginals, run), covariances)
            self._require_finished(outcome, run.start + step, number)
        self._require_finite(marginals)
        return marginals, log_likelihood

    def _runs(self) -> Iterator[slice]:
        steps, length = len(self.regimes), max(1, _ENTRIES_IN_A_RUN // largest_matrix(self.systems))
        return (slice(first, min(first + length, steps)) for first in range(0, steps, length))

    def _empty_marginals(self, steps: int) -> Marginals:
        shape = steps, self.systems.intercepts.shape[1]
        return Marginals(np.empty(shape), np.empty(shape))

    def _taped(self, kernels: ModuleType, run: slice, belief: Belief, marginals: Marginals) -> tuple[Tape, float]:
        steps, largest = run.stop - run.start, largest_matrix(self.systems)
        tape = Tape.empty(steps, len(belief.mean), steps * largest)
        log_likelihood = self._forwards(kernels, run, belief, _part(marginals, run), tape)
        # A steady state needs little of it.
        tape.entries.resize(tape.places[-1] + largest, refcheck=False)
        return tape, log_likelihood

    def _forwards(self, kernels: ModuleType, run: slice, belief: Belief, marginals: Marginals, tape: Tape) -> float:
        arrays = self.regimes[run], self.values[run]
        outcome, step, number, log_likelihood = kernels.forwards(
            self.systems, *arrays, AGREEMENT, belief, marginals, tape
        )
        if not math.isfinite(log_likelihood):
            raise self._overflow(np.flatnonzero(~np.isnan(arrays[1]).all(axis=0)).tolist())
        self._require_finished(outcome, run.start + step, number)
        return float(log_likelihood)

    def _require_finished(self, outcome: int, step: int, number: int) -> None:
        if outcome == FINISHED:
            return
        structure, (name, lag) = self.model.structure, self.model.name_of(number)
        if outcome == CANCELLED:
            raise Fault(QueryError, step, lambda at: _cancellation(name, at - lag))
        seen = np.flatnonzero(~np.isnan(self.values[: step + 1]).all(axis=0)).tolist()
        related = structure.related(name, map(structure.name_of, seen))
        raise Fault(ImpossibleEvidence, step, lambda at: _contradiction(name, at, related))

    def _require_finite(self, marginals: Marginals) -> None:
        if all(math.isfinite(each.min(initial=0)) and math.isfinite(each.max(initial=0)) for each in marginals):
            return
        is_finite = np.isfinite(marginals.means) & np.isfinite(marginals.deviations)
        first_faulty = is_finite[is_finite.all(axis=1).argmin()]
        raise self._overflow(np.flatnonzero(~first_faulty[: self.values.shape[1]]).tolist())

    def _overflow(self, positions: list[int]) -> QueryError:
        names = listing(dict.fromkeys(map(self.model.structure.name_of, positions)))
        return QueryError(f"the mean, the variance or the error of {names} grows beyond the range of floats")


def seconds_in_numpy(structure: Structure, steps: int) -> float:
    """Return about how long one pass over so many steps takes without the kernels."""
    reflections = len(structure.state) + structure.value_count
    per_reflection = _SECONDS_PER_REFLECTION + _SECONDS_PER_ENTRY * 2 * reflections**2
    return steps * (_SECONDS_PER_STEP + reflections * per_reflection)


def _part(marginals: Marginals, steps: slice) -> Marginals:
    return Marginals(marginals.means[steps], marginals.deviations[steps])


def _contradiction(name: str, step: int, related: list[str]) -> str:
    given = f", given {listing(related)}" if related else ""
    return (
        f"the sequence is impossible: at step {step:,}, '{name}' has no variance{given}, "
        "and its value is another than the one observed"
    )


def _cancellation(name: str, step: int) -> str:
    return (
        f"at step {step:,}, the readings make the mean of '{name}' over 1e10 times smaller than was predicted, so "
        "rounding has taken its digits; if it grew during a long gap, split the sequence there"
    )
