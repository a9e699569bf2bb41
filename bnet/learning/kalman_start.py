"""A rough guess at the hidden real variables of a sequence, from which EM takes its first numbers."""

from collections import deque

import numpy as np

from bnet.arrays import Array
from bnet.inference.kalman.structure import normal_rows
from bnet.inference.kalman.systems import StateSpaceModel

# A guess is taken to be off by this share of its variance. EM narrows a wide normal far sooner than the reverse.
_DOUBT = 0.1
_WINDOWS = (3, 9, 27, 5, 15, 45)


def guessed_numbers(
    model: StateSpaceModel, settings: Array, values: Array, rng: "np.random.Generator", *, alternates: bool
) -> tuple[Array, Array]:
    """Return the numbers of each step, as (steps, numbers), and the variance of each number's error.

    Gaps are interpolated. A hidden variable follows a moving average of one of its children, through their slope if
    that is known. Each has another window, and some noise, since EM would never part two that start alike.
    If it `alternates`, it follows the part of the child that changes sign at each step, as a negative slope makes it.
    """
    structure, steps = model.structure, np.arange(len(values))
    numbers, variances = np.zeros((len(values), model.number_count)), np.zeros(model.number_count)
    guessed = np.flatnonzero(~np.isnan(values).all(axis=0)).tolist()
    for position in guessed:
        is_known = ~np.isnan(values[:, position])
        numbers[:, position] = np.interp(steps, steps[is_known], values[is_known, position])
        variances[position] = _DOUBT * (1 - is_known.mean()) * values[is_known, position].var()

    children = deque(guessed)
    while children:
        child = children.popleft()
        for parent, intercept, slope in _links(model, settings, child):
            if parent not in guessed:
                series = (numbers[:, child] - intercept) / slope if slope else numbers[:, child]
                variances[parent] = _DOUBT * (series.var() or series[0] ** 2 or 1)
                noise = rng.normal(0, np.sqrt(_DOUBT * variances[parent]), len(steps))
                window = _WINDOWS[len(guessed) % len(_WINDOWS) - 1]
                if alternates:
                    signs, level = (-1) ** steps, series.mean()
                    # Only a known slope ties the parent to the child's level.
                    followed = signs * _moving_average(signs * (series - level), window) + (level if slope else 0)
                else:
                    followed = _moving_average(series, window)
                numbers[:, parent] = followed + noise
                guessed.append(parent)
                children.append(parent)
    variances[[position for position in range(structure.value_count) if position not in guessed]] = 1

    for (name, lag), position in model.positions.items():
        if lag:
            present = model.positions[name, 0]
            numbers[:, position], variances[position] = numbers[np.maximum(steps - lag, 0), present], variances[present]
    return numbers, variances


def _links(model: StateSpaceModel, settings: Array, child: int) -> list[tuple[int, float, float]]:
    """Return each real parent of a value in the last regime, with the intercept and its slope, or 0 for a `?`."""
    structure, setting = model.structure, settings[-1:]
    name = structure.name_of(child)
    family, dimension = structure.steps[setting[0, 0]][name], structure.values[name].index(child)
    rows = normal_rows(family.cpd, model.parent_states(family, setting), 1)
    parents = [model.positions[family.parents[axis][0], 0] for axis in family.cpd.continuous_axes]
    intercept, slopes = float(rows.intercepts[0, 0, dimension]), rows.coefficients[0, 0, dimension].tolist()
    return [(parent, intercept, slope) for parent, slope in zip(parents, slopes, strict=True)]


def _moving_average(series: Array, window: int) -> Array:
    return np.convolve(np.pad(series, window // 2, "edge"), np.full(window, 1 / window), "valid")
