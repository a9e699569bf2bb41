"""What can be known about one variable: its state, its value, or a likelihood for each of its states."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

import numpy as np

from bnet.arrays import Array
from bnet.notation import listing, logarithm


@dataclass(frozen=True, slots=True)
class StateObservation:
    """A discrete variable is in the state at this position."""

    state: int

    is_observation: ClassVar[bool] = True


@dataclass(frozen=True, slots=True)
class ContinuousObservation:
    """A continuous variable has this value, which has one number unless the variable is a vector."""

    values: tuple[float, ...]
    is_vector: bool = False

    is_observation: ClassVar[bool] = True

    @property
    def array(self) -> Array:
        """The value as one case, with the shape (1, dimensions)."""
        return np.array([self.values])

    @property
    def text(self) -> str:
        """The value as a query writes it."""
        return f"[{listing(map(repr, self.values))}]" if self.is_vector else repr(self.values[0])


@dataclass(frozen=True, slots=True)
class VirtualEvidence:
    """How probable something that was seen is under each state of a discrete variable, which stays uncertain."""

    weights: tuple[Fraction, ...]

    is_observation: ClassVar[bool] = False

    @property
    def log_weights(self) -> Array:
        return np.array([logarithm(weight) for weight in self.weights])


Finding = StateObservation | ContinuousObservation | VirtualEvidence
Findings = Mapping[str, Finding]


@functools.lru_cache(4096)
def in_state(state: int) -> StateObservation:
    """Return the observation of a state. It is shared, since making one would slow a loop of small queries."""
    return StateObservation(int(state))


def in_states(states: Mapping[str, int]) -> dict[str, Finding]:
    """Return the observations that some variables are in these states."""
    return {name: in_state(state) for name, state in states.items()}


def observed_states(findings: Findings) -> dict[str, int]:
    """Return the state of each discrete variable that is observed."""
    return {name: finding.state for name, finding in findings.items() if isinstance(finding, StateObservation)}


def is_observed(finding: Finding | None) -> bool:
    """Return whether there is a finding that settles its variable, as virtual evidence does not."""
    return finding is not None and finding.is_observation
