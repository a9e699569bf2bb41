"""What each finding contributes to the weight of a sample."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.base import ParentValues
from bnet.cpds.decimals import LOWEST_LOG
from bnet.cpds.hybrid import HybridCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.real_definitions import RealDefinitionCPD
from bnet.cpds.real_formulas import RealFormulaCPD, covariances, normals
from bnet.diagnostics import SourceError
from bnet.errors import QueryError
from bnet.expressions.affine import NotLinear, in_cases
from bnet.inference.sampling.hybrid.conditionals import Conditional, NonlinearNormal, Normal, log_standard_normal


class NoVariance(Exception):
    """No sample would hit the reading of the variable that is its argument."""

    def refusal(self) -> QueryError:
        """Return the public error."""
        return QueryError(
            f"a sampler cannot take this reading of '{self}', which has no variance given its parents and is not "
            "linear Gaussian in them; give it some noise, or bound it with '<' and '>'"
        )


class Likelihood(NamedTuple):
    """`logs(parents, count)` has its logarithm in each case. None is over `log_bound`, which may be infinite."""

    logs: Callable[[Sequence[Array], int], Array]
    log_bound: float
    # Whether it is that of a reading, and yet a probability.
    is_of_atom: bool = False


def tabulated(logs: Array, sizes: Sequence[int], known: Sequence[float | None]) -> Likelihood:
    """Return the likelihood that has a logarithm for each configuration of the parents, of which some are known."""
    chosen_axes = [axis for axis, size in enumerate(sizes) if size > 1]
    table = logs.reshape([sizes[axis] for axis in chosen_axes])
    allowed = table[*(slice(None) if (state := known[axis]) is None else int(state) for axis in chosen_axes), ...]

    def of_cases(parents: Sequence[Array], count: int) -> Array:
        return np.broadcast_to(table[tuple(parents[axis] for axis in chosen_axes)], count)

    return Likelihood(of_cases, float(allowed.max()))


def of_reading(name: str, cpd: HybridCPD, form: Conditional, value: Array, known: Sequence[float | None]) -> Likelihood:
    """Return the likelihood of a value, of shape (dimensions,), given the CPD's `form` and the parents that are known.

    Where the CPD can give that very value a probability, any density counts for nothing beside it. A value that fixes
    a function of unknown continuous parents raises `NoVariance`, since no sample would ever agree with it.
    """
    if isinstance(cpd, RealDefinitionCPD):
        if any(known[axis] is None for axis in cpd.continuous_axes):
            raise NoVariance(name)
        return _of_atom(cpd, value)

    try:
        exact_parts = list(_parts_without_variance(cpd, *_configurations(cpd, known)))
    except NotLinear:
        raise NoVariance(name) from None
    if any(part.coefficients.any() or part.covariances.any() for part in exact_parts):
        raise NoVariance(name)
    hits_a_part = any(_has_atom(*part.log_likelihood_of_each(value[None])) for part in exact_parts)
    if hits_a_part or _is_a_possible_count(cpd, value, known):
        return _of_atom(cpd, value)

    def of_any(parents: Sequence[Array], count: int) -> Array:
        logs, atoms = _log_likelihood(cpd, value, parents, count)
        if _has_atom(logs, atoms):
            raise NoVariance(name).refusal()
        return logs

    def of_normal(parents: Sequence[Array], count: int) -> Array:
        assert isinstance(form, Normal | NonlinearNormal)
        means, deviations = form.moments(parents, count)
        if not np.all(deviations):
            return of_any(parents, count)
        logs = log_standard_normal((value[0] - means) / deviations) - np.log(deviations)
        return np.broadcast_to(np.maximum(logs, LOWEST_LOG), count)

    return Likelihood(of_normal if isinstance(form, Normal | NonlinearNormal) else of_any, _log_peak(cpd, value, known))


def of_many_readings(
    name: str, cpd: HybridCPD, form: Conditional, values: Array, known: Sequence[float | None]
) -> Likelihood | None:
    """Return the likelihood of several numbers that share a normal, from their mean and deviation, if they do."""
    if not isinstance(form, Normal | NonlinearNormal) or all(known[axis] is not None for axis in cpd.continuous_axes):
        return None
    try:
        if any(_parts_without_variance(cpd, *_configurations(cpd, known))):
            return None
    except NotLinear:
        return None
    mean, deviation = values.mean(), values.std()

    def of_cases(parents: Sequence[Array], count: int) -> Array:
        means, deviations = form.moments(parents, count)
        if not np.all(deviations):
            raise NoVariance(name).refusal()
        mean_logs = log_standard_normal(np.hypot(mean - means, deviation) / deviations) - np.log(deviations)
        return np.broadcast_to(np.maximum(len(values) * mean_logs, LOWEST_LOG), count)

    return Likelihood(of_cases, len(values) * _log_peak(cpd, values[:1], known))


def _of_atom(cpd: HybridCPD, value: Array) -> Likelihood:
    """Return the likelihood of a value that has a probability of its own in some cases."""

    def of_cases(parents: Sequence[Array], count: int) -> Array:
        logs, atoms = _log_likelihood(cpd, value, parents, count)
        return np.where(atoms > 0, logs, -np.inf)

    return Likelihood(of_cases, 0, is_of_atom=True)


def _log_likelihood(cpd: HybridCPD, value: Array, parents: ParentValues, count: int) -> tuple[Array, Array]:
    return cpd.log_likelihood(parents, np.broadcast_to(value, (count, len(value))))


def _has_atom(logs: Array, atoms: Array) -> bool:
    return bool(((atoms > 0) & (logs > -np.inf)).any())


def _is_a_possible_count(cpd: HybridCPD, value: Array, known: Sequence[float | None]) -> bool:
    """Return whether the value is a count, in a table with densities whose known parents allow a row over counts."""
    if not (isinstance(cpd, RealFormulaCPD) and cpd.mixes_counts and value[0] >= 0 and value[0] % 1 == 0):
        return False
    return any(row.is_over_counts for row, _, _ in cpd.plain_rows(*_configurations(cpd, known)))


def _configurations(cpd: HybridCPD, known: Sequence[float | None]) -> tuple[ParentValues, int]:
    """Return the parents in a case for each configuration that agrees with those that are known, and that count."""
    free_sizes = [size for size, value in zip(cpd.sizes, known, strict=True) if size and value is None]
    count = math.prod(free_sizes)
    states = iter(configuration_at(np.arange(count), free_sizes))
    parents: list[Array | None] = []
    for size, value in zip(cpd.sizes, known, strict=True):
        if value is not None:
            parents.append(np.full(count, value))
        else:
            parents.append(next(states) if size else None)
    return parents, count


def _parts_without_variance(cpd: HybridCPD, parents: ParentValues, count: int) -> Iterator[LinearGaussian]:
    """Yield the components that lack variance, as plain normals. Raise `NotLinear` if the mean of one is not linear."""
    if not isinstance(cpd, RealFormulaCPD):
        rows = cpd.linear(parents, count)
        is_exact = (rows.weights > 0) & ~rows.deviations.all(axis=2)
        if is_exact.any():
            yield LinearGaussian(*(array[is_exact][:, None] for array in rows.arrays.values()))
        return
    unknown = [name for name, values in zip(cpd.names, parents, strict=True) if values is None]
    for row, values, served in cpd.plain_rows(parents, count):
        cases = np.zeros(0, int)
        # A row that fails may serve only cases that never occur.
        with suppress(NotLinear, SourceError):
            cases = np.flatnonzero(~covariances(row, values, served).diagonal(axis1=1, axis2=2).all(axis=1))
        if len(cases):
            with suppress(SourceError):
                yield normals(row, in_cases(values, list(values), cases), len(cases), unknown)


def _log_peak(cpd: HybridCPD, value: Array, known: Sequence[float | None]) -> float:
    """Return a bound on the log-density of a value, which is infinite unless the rows are normals of known widths."""
    parents, count = _configurations(cpd, known)
    try:
        if all(each is not None for each in parents):
            return float(_log_likelihood(cpd, value, parents, count)[0].max())
        if isinstance(cpd, RealFormulaCPD):
            matrices = np.concatenate([covariances(*each) for each in cpd.plain_rows(parents, count)])
        else:
            matrices = cpd.linear(parents, count).covariances
    except (NotLinear, SourceError):
        return math.inf
    log_determinants = np.linalg.slogdet(math.tau * matrices).logabsdet
    return float(-log_determinants.min(initial=math.inf, where=log_determinants > -math.inf) / 2)
