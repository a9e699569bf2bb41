"""Which linear system each step has. That depends on how early the step is, and on its inputs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.errors import QueryError
from bnet.inference.kalman.structure import UNROLL_INSTEAD, Structure
from bnet.inference.rows.gaps import pattern_keys


class UnknownInput(Exception):
    """A real variable depends on an input that is not certain, at some step."""

    def __init__(self, name: str, step: int, is_constant: bool, is_real: bool) -> None:
        super().__init__(name, step, is_constant, is_real)
        self.name, self.step, self.is_constant, self.is_real = name, step, is_constant, is_real

    def in_sequence(self) -> QueryError:
        """Return the public error for a step of the observed sequence."""
        if self.is_real:
            return QueryError(
                f"'{self.name}' has no value at step {self.step:,}, and a table is linear only if it is known; "
                f"observe '{self.name}' at every step, or {UNROLL_INSTEAD}"
            )
        if self.is_constant:
            return QueryError(
                f"a hidden real variable depends on '{self.name}', which is not known at step {self.step:,}, so it "
                f"would take a Kalman filter for each state; give '{self.name}', or ask about the steps with P(...)"
            )
        return QueryError(
            f"'{self.name}' is not known at step {self.step:,}, and a real variable that is not always observed "
            "depends on it. That is a switching Kalman filter, whose exact answer is a mixture that grows "
            f"exponentially with the steps; observe '{self.name}' at every step, or {UNROLL_INSTEAD}"
        )

    def in_future(self) -> QueryError:
        """Return the public error for a step after the sequence."""
        if self.is_constant:
            return self.in_sequence()
        values = "values" if self.is_real else "states"
        return QueryError(
            f"a forecast depends on '{self.name}' at step {self.step:,}, which is not known; add the coming steps to "
            f"the sequence, with the {values} of '{self.name}' and gaps for the rest, and filter that"
        )


class Regimes(NamedTuple):
    """The distinct settings of some steps.

    Attributes:
        settings: (regimes, 1 + inputs) The position in `Structure.steps`, and then the state or value of each input.
            They are floats if there are regressors.
        of_step: (steps,) The regime of each step.
    """

    settings: Array
    of_step: Array

    @classmethod
    def of_settings(cls, structure: Structure, settings: Array) -> "Regimes":
        """Find them from the setting of each step."""
        if not structure.inputs:
            return cls(np.arange(len(structure.steps))[:, None], np.ascontiguousarray(settings[:, 0]))
        if structure.regressors or not len(settings):
            return cls(settings, np.arange(len(settings)))
        keys = pattern_keys(settings.T, len(settings))
        _, examples, of_step = np.unique(keys, return_index=True, return_inverse=True)
        return cls(settings[examples], of_step)


def step_settings(
    structure: Structure, first: int, records: Records, states: Mapping[str, Array]
) -> tuple[Array, dict[str, str]]:
    """Return the setting of some steps from the step `first`, and the message for each leaf that lacks an input.

    `states` has each input's state or -1, or its value or NaN, at those steps and at as many before as its lags need.
    If anything but an unobserved leaf lacks one, this raises `UnknownInput`.
    """
    count = records.count
    settings = np.zeros((count, 1 + len(structure.inputs)), float if structure.regressors else np.int64)
    positions = settings[:, 0] = np.minimum(np.arange(first, first + count), len(structure.steps) - 1)
    if not structure.inputs:
        return settings, {}
    used = [set(structure.parents_of_reals(step)) for step in range(len(structure.steps))]
    for column, (name, lag) in enumerate(structure.inputs, 1):
        is_used = np.array([(name, lag) in parents for parents in used])[positions]
        end = len(states[name]) - lag
        settings[:, column] = np.where(is_used, states[name][end - count : end], 0)
    is_real = np.array([name in structure.regressors for name, _ in structure.inputs])
    is_unknown = np.where(is_real, np.isnan(settings[:, 1:]), settings[:, 1:] < 0)
    left_out = {}
    for column, (name, lag) in enumerate(structure.inputs):
        if name in structure.leaves_under and is_unknown[:, column].any():
            step, leaves = first + int(is_unknown[:, column].argmax()) - lag, structure.leaves_under[name]
            for leaf in sorted(leaves):
                left_out[leaf] = (
                    f"'{leaf}' is left out of a Kalman filter, since it depends on '{name}', which is not known at "
                    f"step {step:,}; ask about that step with P(...)"
                )
            # Any state will do for a step whose leaves are dropped.
            settings[is_unknown[:, column], 1 + column] = 0
            is_unknown[:, column] &= np.any([records.present(leaf) for leaf in leaves], axis=0)
    if is_unknown.any():
        step, column = np.argwhere(is_unknown)[0].tolist()
        name, lag = structure.inputs[column]
        raise UnknownInput(name, first + step - lag, name in structure.template.outside, name in structure.regressors)
    return settings, left_out
