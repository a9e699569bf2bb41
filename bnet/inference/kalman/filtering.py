"""The Kalman filter and smoother of a template.

No discrete variable depends on a real one here, and those that a real one depends on must be certain. So the two kinds
are independent given the observations, and the discrete ones have a chain of their own.
"""

import copy
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.inference.kalman.definitions import settle_definitions
from bnet.inference.kalman.passes import Fault, Passes, seconds_in_numpy
from bnet.inference.kalman.regimes import Regimes, UnknownInput, step_settings
from bnet.inference.kalman.structure import Structure
from bnet.inference.kalman.systems import StateSpaceModel
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.forward_backward import Filter, of_variable
from bnet.inference.temporal.soft_evidence import certain_states
from bnet.kernels.linear_systems import Belief, Marginals
from bnet.kernels.loading import KALMAN


class Inputs:
    """Follows the discrete variables and the regressors through a sequence. A copy moves on by itself.

    Attributes:
        forward: The filter of the discrete variables, if there are any.
        recent: Each input's state or -1, or its value or NaN, at as many of the latest steps as its lags need.
        left_out: The message for each unobserved leaf whose input was not known, in the latest piece.
    """

    def __init__(self, structure: Structure, chain: Chain | None) -> None:
        self.structure, self.steps = structure, 0
        self.forward = Filter(chain) if chain else None
        self.left_out: dict[str, str] = {}
        longest = max((lag for _, lag in structure.inputs), default=0)
        self.recent = {
            name: np.full(longest, np.nan if name in structure.regressors else -1) for name, _ in structure.inputs
        }

    def advance(self, records: Records) -> tuple[Array, Array]:
        """Take in more steps. Return their settings, and the chain's belief at each, as (steps, its states)."""
        self.structure.require_exact(records)
        beliefs, states = np.zeros((records.count, 0)), {}
        if self.forward:
            self.forward = copy.copy(self.forward)
            beliefs = self.forward.beliefs(discrete_records(self.structure, records))
        for name, before in self.recent.items():
            if name in self.structure.regressors:
                states[name] = _values(self.structure, name, before, records)
            elif self.forward:
                states[name] = np.append(before, _certain(self.forward.chain, name, beliefs, records))
        settings, self.left_out = step_settings(self.structure, self.steps, records, states)
        self.recent = {name: values[records.count :].copy() for name, values in states.items()}
        self.steps += records.count
        return settings, beliefs


class Posteriors(NamedTuple):
    """The marginals of the real numbers, the filtered beliefs of the discrete variables, and `Inputs.left_out`."""

    marginals: Marginals
    beliefs: Array
    left_out: dict[str, str]


class KalmanFilter:
    """The forward pass, in memory that does not grow with the sequence. A piece that is refused changes nothing."""

    def __init__(self, model: StateSpaceModel, chain: Chain | None) -> None:
        self.model, self.inputs = model, Inputs(model.structure, chain)
        self.belief = Belief.certain(len(model.structure.state))
        # That of the real observations, given the discrete ones.
        self.log_density = 0.0

    @property
    def log_likelihood(self) -> float:
        return self.log_density + (self.inputs.forward.log_likelihood if self.inputs.forward else 0)

    def expect(self, steps: int) -> None:
        """Say that so many steps will come in pieces, so that the kernels are loaded at once if they repay it."""
        KALMAN.expect(seconds_in_numpy(self.model.structure, steps))

    def advance(self, records: Records, *, every_step: bool = True, is_future: bool = False) -> Posteriors:
        """Take in more steps, and return the posteriors at every one, or the marginals only at the last."""
        inputs, belief = copy.copy(self.inputs), self.belief.copy()
        try:
            settings, beliefs = inputs.advance(records)
            passes = _passes(self.model, settings, records)
            marginals, gained = passes.filter(belief, every_step=every_step)
        except UnknownInput as unknown:
            raise (unknown.in_future() if is_future else unknown.in_sequence()) from None
        except Fault as fault:
            raise fault.error(self.inputs.steps) from None
        if every_step:
            settle_definitions(passes, settings, self.belief, marginals)
        self.inputs, self.belief = inputs, belief
        self.log_density += gained
        return Posteriors(marginals, beliefs, inputs.left_out)


def smoothed(model: StateSpaceModel, chain: Chain | None, records: Records) -> Posteriors:
    """Return the marginals of the real numbers at each step, given the whole sequence."""
    inputs = Inputs(model.structure, chain)
    try:
        settings, beliefs = inputs.advance(records)
        passes = _passes(model, settings, records)
        marginals, _ = passes.smooth()
    except UnknownInput as unknown:
        raise unknown.in_sequence() from None
    except Fault as fault:
        raise fault.error() from None
    settle_definitions(passes, settings, Belief.certain(len(model.structure.state)), marginals)
    return Posteriors(marginals, beliefs, inputs.left_out)


def discrete_records(structure: Structure, records: Records) -> Records:
    """Return the part of a sequence that observes discrete variables."""
    return Records(records.count, {name: each for name, each in records.columns.items() if name in structure.discrete})


def _passes(model: StateSpaceModel, settings: Array, records: Records) -> Passes:
    regimes = Regimes.of_settings(model.structure, settings)
    return Passes(model, model.systems(regimes.settings), regimes.of_step, model.structure.values_of(records))


def _values(structure: Structure, name: str, before: Array, records: Records) -> Array:
    """Return a regressor's earlier values and then those of some steps. One that is constant needs giving only once."""
    values = np.append(before, records.columns.get(name, np.full(records.count, np.nan)))
    is_gap = np.isnan(values)
    if name in structure.template.outside and not is_gap.all():
        first = is_gap.argmin()
        values[first:] = np.where(is_gap[first:], values[first], values[first:])
    return values


def _certain(chain: Chain, name: str, beliefs: Array, records: Records) -> Array:
    """Return a variable's state at each step where it is observed or follows from what is, and else -1."""
    observed = records.columns.get(name, np.full(records.count, -1))
    states = observed.astype(np.int64) if observed.ndim == 1 else certain_states(observed).astype(np.int64)
    if len(gaps := np.flatnonzero(states < 0)):
        posteriors = of_variable(chain, name, beliefs[gaps], None)
        states[gaps] = np.where(np.count_nonzero(posteriors, axis=1) == 1, posteriors.argmax(axis=1), -1)
    return states
