"""The public class of the posterior of continuous variables."""

import math
import os
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bnet.api.results import Estimate, MaybeEstimated, footer
from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference.sampling.quality import Trace
from bnet.notation import columns, listing, part_names
from bnet.render.text import answer_text

if TYPE_CHECKING:
    from bnet.inference.hybrid.posteriors import ContinuousPosterior


class Density(MaybeEstimated):
    """The posterior of a continuous variable, or the joint posterior of several. `variables` has their names.

    It prints as a histogram, and shows its curve in a notebook.

    Example:
        >>> net = bnet.loads("var X, Y real; P(X) = normal(1, 2); P(Y | X) = normal(3 * X, 8)")
        >>> density = net.query("Y")
        >>> density.variables, density.mean, density.sd
        (('Y',), 3.0, 10.0)
    """

    __slots__ = ("_labels", "_mean", "_sd", "_stored", "_trace", "variables")

    def __init__(
        self,
        variables: tuple[str, ...],
        mean: Any,
        sd: Any,
        posterior: "ContinuousPosterior | None" = None,
        labels: tuple[str, ...] = (),
        trace: Trace | None = None,
    ) -> None:
        """Hold a normal of one number, or else a `posterior`. This is not public: `density_of` makes the second."""
        self.variables, self._mean, self._sd = variables, mean, sd
        self._stored, self._labels, self._trace = posterior, labels, trace

    @property
    def mean(self) -> Any:
        """The mean: a float, an `Estimate` from a sampler, or an array for several variables or a vector.

        Example:
            >>> bnet.loads("var X real; P(X) = normal(5, 2)").query("X").mean
            5.0
        """
        return self._mean.copy() if self._labels else self._mean

    @property
    def sd(self) -> Any:
        """The standard deviation, in the same form as `mean`.

        Example:
            >>> bnet.loads("var X real; P(X) = normal(5, 2)").query("X").sd
            2.0
        """
        return self._sd.copy() if self._labels else self._sd

    @property
    def covariance(self) -> Array:
        """A new array of the covariances, with a row and a column for each variable or each part of a vector.

        Example:
            >>> net = bnet.loads("var X, Y real; P(X) = normal(0, 1); P(Y | X) = normal(X, 1)")
            >>> net.query(["X", "Y"]).covariance.round(6).tolist()
            [[1.0, 1.0], [1.0, 2.0]]
        """
        return posterior_of(self).covariance.copy()

    def pdf(self, x: Any) -> Any:
        """Return the density at a value, or an array of the densities at several.

        It is infinite at a value that has a probability of its own.

        Args:
            x: A number or an array. For a joint posterior, its last axis has a number for each variable.

        Raises:
            QueryError: `x` is not made of numbers, or the variables have no joint density.

        Example:
            >>> round(bnet.loads("var X real; P(X) = normal(0, 1)").query("X").pdf(0), 4)
            0.3989
        """
        values = _numbers(x, "x")
        if not self._labels:
            values = values[..., None]
        elif values.shape[-1:] != (len(self._labels),):
            raise QueryError(f"a value here has a number for each of {listing(self._labels)}")
        return _shaped(posterior_of(self).pdf(values.reshape(-1, values.shape[-1])), values.shape[:-1])

    def cdf(self, x: Any) -> Any:
        """Return the probability that the variable is at most a value, or an array of those for several.

        Args:
            x: A number or an array.

        Raises:
            QueryError: `x` is not made of numbers, or this is a joint posterior.

        Example:
            >>> round(bnet.loads("var X real; P(X) = normal(0, 1)").query("X").cdf(1.96), 3)
            0.975
        """
        return self._of_one_number(posterior_of(self).cdf, _numbers(x, "x"))

    def quantile(self, q: Any) -> Any:
        """Return the least value that is reached with a probability, or an array of those for several.

        Args:
            q: A probability or an array.

        Raises:
            QueryError: `q` is not between 0 and 1, or this is a joint posterior.

        Example:
            >>> round(bnet.loads("var X real; P(X) = normal(0, 1)").query("X").quantile(0.975), 2)
            1.96
        """
        levels = _numbers(q, "q")
        if ((levels < 0) | (levels > 1)).any():
            raise QueryError("the level of a quantile lies between 0 and 1, as 0.9 does")
        return self._of_one_number(posterior_of(self).quantile, levels)

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Write a chart of the density, with its mean and its central 90%.

        Args:
            path: The .svg, .png or .pdf file to write.

        Raises:
            BnetError: The file cannot be written.

        Example:
            >>> bnet.loads("var X real; P(X) = normal(0, 1)").query("X").plot("x.svg")
        """
        plot_density(self, Path(path), f"The posterior of {listing(self.variables)}")

    def __repr__(self) -> str:
        from bnet.render import densities

        posterior = posterior_of(self)
        if self._labels:
            lines = columns(densities.joint_rows(self._labels, posterior))
        else:
            lines = densities.summary_lines(posterior, moment_texts(self))
            lines += densities.histogram_lines(self.variables[0], posterior)
        return "\n".join([*lines, *footer(self)])

    def _repr_html_(self) -> str:
        from bnet.render import densities

        posterior = posterior_of(self)
        if self._labels:
            return densities.html_table(densities.joint_rows(self._labels, posterior)) + "".join(footer(self))
        lines = densities.summary_lines(posterior, moment_texts(self))
        return densities.html_curve(self.variables[0], posterior, [*lines, *footer(self)])

    def _of_one_number(self, function: Callable[[Array], Array], arguments: Array) -> Any:
        if self._labels:
            raise QueryError(f"this is the joint posterior of {listing(self._labels)}; ask for one number alone")
        return _shaped(function(arguments.ravel()), arguments.shape)


def density_of(
    variables: Sequence[str], dimensions: Sequence[int], posterior: "ContinuousPosterior", trace: Trace | None = None
) -> Density:
    """Return a posterior as a result. A variable has 0 `dimensions` unless it is a vector.

    A sampler's trace has a column for each mean, and then one for each deviation.
    """
    names = tuple(variables)
    if list(dimensions) != [0]:
        labels = [label for name, size in zip(names, dimensions, strict=True) for label in part_names(name, size)]
        return Density(names, posterior.mean, np.sqrt(posterior.covariance.diagonal()), posterior, tuple(labels), trace)
    if trace is None:
        return Density(names, float(posterior.mean[0]), math.sqrt(posterior.covariance[0, 0]), posterior)
    mean, deviation = (trace._replace(values=trace.values[:, [at]], stderr=trace.stderr[:, [at]]) for at in (0, 1))
    return Density(names, Estimate(mean), Estimate(deviation), posterior, trace=trace)


def posterior_of(density: Density) -> "ContinuousPosterior":
    """Return the distribution behind a result."""
    from bnet.inference.hybrid.posteriors import NormalMixture

    return density._stored or NormalMixture.of_normal(density._mean, density._sd)


def parts_of(density: Density) -> list[Density]:
    """Return the posterior of each number in a result."""
    if not density._labels:
        return [density]
    posterior, trace, count = posterior_of(density), density._trace, len(density._labels)
    parts = []
    for position, label in enumerate(density._labels):
        own = [position, count + position]
        own_trace = trace._replace(values=trace.values[:, own], stderr=trace.stderr[:, own]) if trace else None
        parts.append(density_of([label], [0], posterior.marginal(position), own_trace))
    return parts


def moment_texts(density: Density) -> tuple[str, str]:
    """Return the mean and the deviation of one number as text, with their standard errors if they have any."""
    from bnet.render import densities

    if not density.samples:
        return densities.moment_texts(posterior_of(density))
    mean, deviation = (answer_text(Fraction(each), False, each.stderr) for each in (density.mean, density.sd))
    return mean, deviation


def summary_texts(parts: Sequence[Density]) -> list[str]:
    """Return a line for the posterior of each of some numbers."""
    from bnet.render import densities

    texts = []
    for part, central in zip(parts, densities.range_texts(list(map(posterior_of, parts))), strict=True):
        mean, deviation = moment_texts(part)
        texts.append(f"mean {mean}, sd {deviation}, {central}" if part.sd else mean)
    return texts


def all_quantiles(parts: Sequence[Density], levels: Sequence[float]) -> list[list[float]]:
    """Return the same quantiles of each of some numbers, far sooner than one at a time."""
    from bnet.inference.hybrid.posteriors import quantiles_of

    return list(quantiles_of(list(map(posterior_of, parts)), levels).tolist())


def plot_density(density: Density, path: Path, title: str) -> None:
    """Write the chart of a result under a title."""
    from bnet.render import densities

    heading = "\n".join([title, *footer(density)])
    densities.plot(path, heading, density._labels or density.variables, posterior_of(density))


def _numbers(argument: Any, name: str) -> Array:
    try:
        numbers = np.asarray(argument, float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(math.nan)
    if np.isnan(numbers).any():
        raise QueryError(f"{name} must be a number, or an array of numbers")
    return numbers


def _shaped(results: Array, shape: tuple[int, ...]) -> Any:
    return results.reshape(shape) if shape else float(results[0])
