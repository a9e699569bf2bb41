"""From the CPDs of a template to the matrices of a linear Gaussian state-space model."""

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import Replacements
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.inference.kalman.structure import NotNormal, Structure, normal_rows
from bnet.inference.limits import require_memory
from bnet.inference.temporal.state_space import Lagged, StepFamily
from bnet.kernels.linear_systems import Systems

# A coefficient is 0 if it is no more than this share of the terms that cancel in it.
_CANCELLED = 1e-15


class StateSpaceModel:
    """The numbers of each step as linear functions of the state before it and of independent noises.

    After the values, a step's numbers have the `carried` parts of the state before it: those that the next state
    keeps or, `with_whole_past`, all of them. EM needs those, for the covariances between steps.
    """

    def __init__(self, structure: Structure, memory_limit: int, *, with_whole_past: bool = False) -> None:
        self.structure, self.memory_limit = structure, memory_limit
        self._in_state = {lagged: position for position, lagged in enumerate(structure.state)}
        self.carried = [each for each in structure.state if with_whole_past or (each[0], each[1] + 1) in self._in_state]
        # The position among the numbers of each scalar, at each lag.
        self.positions = {(name, 0): positions.start for name, positions in structure.values.items()}
        for position, (name, lag) in enumerate(self.carried, structure.value_count):
            self.positions[name, lag + 1] = position
        self.number_count = structure.value_count + len(self.carried)
        self._latest: tuple[bytes, Systems] | None = None

    def systems(self, settings: Array) -> Systems:
        """Return the system of each regime. The latest are remembered, since a tracker asks at every step."""
        key, latest = settings.tobytes(), self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, self.systems_with(settings, {})
        return latest[1]

    def systems_with(self, settings: Array, new: Replacements) -> Systems:
        """Return the same, with some parameters replaced."""
        structure, regimes = self.structure, len(settings)
        size, value_count = len(structure.state), structure.value_count
        # A filter's own arrays take about as much as eight more regimes.
        needed = 8 * (2 * regimes + 8) * (1 + size + value_count) * (size + self.number_count)
        require_memory(needed, self.memory_limit, is_exact=False)
        # Each number's intercept, and then its coefficients for the state and for the noises.
        forms = np.zeros((regimes, self.number_count, 1 + size + value_count))
        orders = np.zeros((regimes, value_count), np.int64)
        for name, lag in self.carried:
            forms[:, self.positions[name, lag + 1], 1 + self._in_state[name, lag]] = 1
        for step in np.unique(settings[:, 0]).astype(int).tolist():
            chosen = np.flatnonzero(settings[:, 0] == step)
            names = [name for name in structure.steps[step] if name in structure.values]
            orders[chosen] = [position for name in names for position in structure.values[name]]
            of_step = forms[chosen]
            for name in names:
                family = structure.steps[step][name]
                self._fill(of_step, name, family, self._rows(name, family, settings[chosen], new))
            forms[chosen] = of_step
        by_term = forms.swapaxes(1, 2)
        parts = by_term[:, 0], by_term[:, 1 : 1 + size], by_term[:, 1 + size :]
        intercepts, transitions, noises = (part.copy() for part in parts)
        kept = np.array([self.positions[lagged] for lagged in structure.state], np.int64)
        own_noises = noises.diagonal(axis1=1, axis2=2)
        least_noise = float(own_noises.min(initial=np.inf, where=own_noises > 0))
        return Systems(intercepts, transitions, noises, orders, kept, least_noise)

    def name_of(self, number: int) -> Lagged:
        """Return the variable that has this position among a step's numbers, with its lag."""
        if number < self.structure.value_count:
            return self.structure.name_of(number), 0
        return next(lagged for lagged, position in self.positions.items() if position == number)

    def parent_states(self, family: StepFamily, settings: Array) -> list[Array | None]:
        """Return the state or value of each parent in each of some regimes, and None for one that is no input."""
        inputs = self.structure.inputs
        return [
            settings[:, 1 + inputs.index(parent)].astype(np.int64 if size else float) if parent in inputs else None
            for size, parent in zip(family.cpd.sizes, family.parents, strict=True)
        ]

    def _rows(self, name: str, family: StepFamily, settings: Array, new: Replacements) -> LinearGaussian:
        try:
            return normal_rows(family.cpd.with_parameters(new), self.parent_states(family, settings), len(settings))
        except NotNormal as fault:
            raise self.structure.refusal(f"the table of '{name}' {fault}") from None

    def _fill(self, forms: Array, name: str, family: StepFamily, rows: LinearGaussian) -> None:
        """Write one variable's forms, given those of its parents in the same step."""
        positions = self.structure.values[name]
        own = forms[:, positions.start : positions.stop]
        parents = [self._form_of(forms, parent) for parent in family.parents if parent not in self.structure.inputs]
        if parents:
            coefficients, of_parents = rows.coefficients[:, 0], np.stack(parents, axis=1)
            with np.errstate(over="ignore", invalid="ignore"):
                own[:] = coefficients @ of_parents
                own[abs(own) < _CANCELLED * (abs(coefficients) @ abs(of_parents))] = 0
        own[:, :, 0] += rows.intercepts[:, 0]
        first_noise = 1 + len(self.structure.state) + positions.start
        own[:, :, first_noise : first_noise + len(positions)] = noise_roots(rows)

    def _form_of(self, forms: Array, parent: Lagged) -> Array:
        name, lag = parent
        if lag == 0:
            return forms[:, self.positions[parent]]
        form = np.zeros_like(forms[:, 0])
        form[:, 1 + self._in_state[name, lag - 1]] = 1
        return form


def noise_roots(rows: LinearGaussian) -> Array:
    """Return the lower Cholesky factor of each row's covariance matrix, as (rows, dimensions, dimensions)."""
    if rows.intercepts.shape[2] == 1:
        return np.asarray(np.sqrt(rows.covariances[:, 0]))
    transforms, variances = (each[:, 0] for each in rows.decorrelation)
    return np.asarray(np.tril(np.linalg.inv(transforms)) * np.sqrt(variances)[:, None])
