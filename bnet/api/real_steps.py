"""The posteriors of a real variable over the steps of a sequence."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference.hybrid.normals import mixture_quantiles
from bnet.notation import columns, counted, measured_text
from bnet.pickling import Pickled
from bnet.render.bands import BAND_LEVELS, Summary

_STEPS_AT_EACH_END = 5
_DIMENSIONS_SHOWN = 4

# The weights of some normals, and their means and deviations as (components, dimensions).
_Mixture = tuple[Array, Array, Array]


class RealSteps(Pickled):
    """The posterior of a real variable at each step, as `HMM.filter`, `smooth` and `forecast` return it.

    `mean` and `sd` are arrays over the steps, with one more axis for a vector. For the single step of a tracker or of
    `stationary`, they have no axis of steps. Where the variable is observed, `mean` is its value and `sd` is 0.

    Example:
        >>> level = bnet.example("river").hmm().smooth({"Flow": [1120, 1160]})["Level"]
        >>> level.mean.round(1).tolist(), level.sd.round(1).tolist()
        ([1127.9, 1130.7], [85.3, 85.9])
    """

    def __init__(
        self, mean: Any, sd: Any, mixture: Callable[[int], _Mixture | None] | None = None, *, has_steps: bool = True
    ) -> None:
        """Hold normals, or else the `mixture` at each step where that is known. This is not public."""
        self.mean, self.sd, self._mixture, self._has_steps = mean, sd, mixture, has_steps

    def quantile(self, q: Any) -> Any:
        """Return the value that the variable stays below with a probability, in the shape of `mean`.

        Args:
            q: A probability, or an array of them, whose axes then come first in the result.

        Raises:
            QueryError: `q` is not between 0 and 1, or only the mean and the deviation are known exactly.

        Example:
            >>> flow = bnet.example("river").hmm().forecast({"Flow": [1120, 1160]}, steps=2)["Flow"]
            >>> flow.quantile(0.95).round().tolist()
            [1385.0, 1393.0]
        """
        try:
            levels = np.asarray(q, float)
        except (TypeError, ValueError, OverflowError):
            levels = np.array(np.nan)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise QueryError("the level of a quantile lies between 0 and 1, as 0.9 does")
        quantiles = self._quantiles(levels.ravel())
        if np.isnan(quantiles).any():
            step = int(np.isnan(quantiles).any(axis=(0, 2)).argmax())
            raise QueryError(
                f"the quantiles are not known {counted(step + 1, 'step')} ahead, where the variable is no mixture of a "
                "few normals; use its mean and sd, which are exact, or sample the unrolled template"
            )
        quantiles = quantiles.reshape(levels.shape + np.shape(self.mean))
        return quantiles if quantiles.ndim else float(quantiles)

    def _quantiles(self, levels: Array) -> Array:
        """Return the quantiles as (levels, steps, dimensions), with NaN where they are not known."""
        means, deviations = np.reshape(self.mean, (-1, 1)), np.reshape(self.sd, (-1, 1))
        shape = (len(self.mean), math.prod(self.mean.shape[1:])) if self._has_steps else (1, len(means))
        quantiles = np.full((len(levels), *shape), np.nan)
        if self._mixture is None:
            for position, level in enumerate(levels.tolist()):
                quantiles[position].flat = mixture_quantiles(np.ones_like(means), means, deviations, level)
            return quantiles
        # Mixtures with as many components are solved together.
        by_size: dict[int, dict[int, _Mixture]] = {}
        for step, mixture in enumerate(self._listed_mixtures() or ()):
            if mixture is not None:
                by_size.setdefault(len(mixture[0]), {})[step] = mixture
        for size, mixtures in by_size.items():
            weights, means, deviations = map(np.array, zip(*mixtures.values(), strict=True))
            arrays = (np.broadcast_to(each, means.shape) for each in (weights[..., None], means, deviations))
            weights, means, deviations = (each.swapaxes(1, 2).reshape(-1, size) for each in arrays)
            for position, level in enumerate(levels.tolist()):
                found = mixture_quantiles(weights, means, deviations, level)
                quantiles[position, list(mixtures)] = found.reshape(len(mixtures), -1)
        return quantiles

    def _listed_mixtures(self) -> list[_Mixture | None] | None:
        if self._mixture is None:
            return None
        steps = range(len(self.mean) if self._has_steps else 1)
        return [each and (each[0], each[1], each[2]) for each in map(self._mixture, steps)]

    def __getitem__(self, step: object) -> NoReturn:
        raise TypeError(
            "a real variable's result has no items; index its arrays, as in .mean[1], .sd[1] or .quantile(0.9)[1]"
        )

    # Otherwise `__getitem__` would make it look like a sequence.
    __iter__ = None

    def __repr__(self) -> str:
        if not self._has_steps:
            return ", ".join(_cells(np.ravel(self.mean), np.ravel(self.sd), "mean {}, sd {}".format))
        count = len(self.mean)
        if not count:
            return "no steps"
        is_long = count > 2 * _STEPS_AT_EACH_END + 1
        steps = [*range(_STEPS_AT_EACH_END), *range(count - _STEPS_AT_EACH_END, count)] if is_long else range(count)
        rows = [["", "mean ± sd"]]
        for step in steps:
            rows.append([str(step), *_cells(np.ravel(self.mean[step]), np.ravel(self.sd[step]), "{} ± {}".format)])
        if is_long:
            rows.insert(1 + _STEPS_AT_EACH_END, ["..."])
        width = max(map(len, rows))
        return "\n".join(columns([row + [""] * (width - len(row)) for row in rows]))


def known_quantiles(steps: RealSteps, levels: Sequence[float]) -> Array:
    """Return what `quantile` does, with NaN in place of a refusal."""
    return steps._quantiles(np.array(levels)).reshape(len(levels), *np.shape(steps.mean))


def unknown_steps(steps: RealSteps) -> list[int]:
    """Return the positions of the steps whose quantiles are not known."""
    return [step for step, mixture in enumerate(steps._listed_mixtures() or ()) if mixture is None]


def at_first_step(steps: RealSteps) -> RealSteps:
    """Return the posterior at the first step, with floats for a variable that is not a vector."""
    mean, sd = (each[0] if each.ndim > 1 else float(each[0]) for each in (steps.mean, steps.sd))
    return RealSteps(mean, sd, steps._mixture, has_steps=False)


def for_chart(posteriors: Mapping[str, Any], names: Iterable[str]) -> dict[str, Array | Summary]:
    """Return the posteriors of some variables as a chart takes them."""
    chosen = {name: posteriors[name] for name in names}
    return {
        name: Summary(each.mean, each.sd, known_quantiles(each, BAND_LEVELS)) if isinstance(each, RealSteps) else each
        for name, each in chosen.items()
    }


def latest_steps(batches: Iterable[Mapping[str, RealSteps]], count: int) -> dict[str, RealSteps]:
    """Return some normal posteriors at the last steps of their batches, if they have a step."""
    latest: dict[str, RealSteps] = {}
    for posteriors in batches:
        for name, new in posteriors.items():
            parts = [latest[name], new] if name in latest else [new]
            means, deviations = zip(*((part.mean, part.sd) for part in parts), strict=True)
            latest[name] = RealSteps(np.concatenate(means)[-count:], np.concatenate(deviations)[-count:])
    return {name: steps for name, steps in latest.items() if len(steps.mean)}


def _cells(means: Array, deviations: Array, text: Callable[[str, str], str]) -> list[str]:
    shown = zip(means[:_DIMENSIONS_SHOWN].tolist(), deviations.tolist(), strict=False)
    cells = [text(measured_text(mean, sd), measured_text(sd, sd)) for mean, sd in shown]
    return [*cells, "..."] if len(means) > _DIMENSIONS_SHOWN else cells
