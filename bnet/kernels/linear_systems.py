"""The layouts of a linear Gaussian state-space model, and of what a square-root Kalman filter keeps.

The *numbers* of a step are the values of its real variables, which can be observed, followed by some of the state
before it. The state after the step is a selection of its numbers.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array

# What is left of a deviation is only rounding if it is no more than this share of the terms that it came from.
ROUNDING = 2e-14
# A sum of squares below this has underflowed, and counts as 0.
SMALLEST_VARIANCE = 1e-305
# A step may add this share of a mean to its rounding error.
ROUNDING_PER_STEP = 1e-15
# A mean that an update shrinks by more than this factor, beside its deviation, keeps fewer than six digits.
MOST_CANCELLATION = 1e10
# How a pass ends: after all its steps, at a value that breaks an exact relation, or at a mean that has lost its digits.
FINISHED, CONTRADICTED, CANCELLED = range(3)


class Systems(NamedTuple):
    """In each regime, `numbers = intercepts + state @ transitions + standard normals @ noises`.

    Attributes:
        intercepts: (regimes, numbers)
        transitions: (regimes, state, numbers)
        noises: (regimes, values, numbers) The diagonal has the noise that each value adds to that of its parents.
        orders: (regimes, values) The values, with parents first.
        kept: (state,) The numbers that make up the next state.
        least_noise: The least deviation above 0 that any value adds. No mean needs more digits than that has.
    """

    intercepts: Array
    transitions: Array
    noises: Array
    orders: Array
    kept: Array
    least_noise: float


class Belief(NamedTuple):
    """The state is `mean + sources @ root`, where the *sources* are independent standard normals.

    Attributes:
        mean: (state,)
        root: (state, state) A square root of the covariance matrix, which may be singular.
        scales: (state,) The size of the deviations from which each column of `root` has its rounding errors.
        sums: (state,) The sum of each mean's sizes since it was last observed, with which its rounding error grows.
    """

    mean: Array
    root: Array
    scales: Array
    sums: Array

    @classmethod
    def certain(cls, size: int) -> "Belief":
        """Return the belief that the state is 0, which serves before the first step."""
        return cls(np.zeros(size), np.zeros((size, size)), np.zeros(size), np.zeros(size))

    @classmethod
    def standard(cls, size: int) -> "Belief":
        """Return independent standard normals."""
        return cls(np.zeros(size), np.eye(size), np.ones(size), np.zeros(size))

    def copy(self) -> "Belief":
        return Belief(*(each.copy() for each in self))


class Marginals(NamedTuple):
    """The mean and the deviation of each number, as (steps, numbers). With a single row, it has the last step's."""

    means: Array
    deviations: Array


class Tape(NamedTuple):
    """What the forward pass leaves for the backward pass.

    Each step has a matrix, whose columns are the sources before the step and then its numbers that are not observed.
    Its rows are their loadings on the sources after the step, and then on normals that nothing later depends on.

    Attributes:
        entries: The matrices, flat and end to end. Steps in a steady state share one.
        places: (steps,) Where each step's matrix begins.
        heights: (steps,) Its number of rows.
        shifts: (steps, state) The mean of the sources before each step, given the observations up to that step.
    """

    entries: Array
    places: Array
    heights: Array
    shifts: Array

    @classmethod
    def empty(cls, steps: int, state: int, entries: int) -> "Tape":
        """Return room for so many steps and entries. With no entries, nothing is recorded."""
        return cls(np.empty(entries), np.empty(steps, np.int64), np.empty(steps, np.int64), np.empty((steps, state)))


def largest_matrix(systems: Systems) -> int:
    """Return a bound on the entries that one step takes on a tape, with a margin for the width of a vector register."""
    _, state, numbers = systems.transitions.shape
    return int((state + systems.orders.shape[1]) * (state + numbers) + 8)
