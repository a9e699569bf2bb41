"""The continuous uniform distribution."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.arguments import Arguments
from bnet.cpds.registry import register
from bnet.cpds.scalar import ScalarDensity


@register
@dataclass(frozen=True, eq=False)
class Uniform(ScalarDensity):
    """An interval in each row. It cannot be learned, since moments do not tell the least and the largest value."""

    lows: Array
    highs: Array

    signatures = {"uniform": ["a", "b"]}  # noqa: RUF012

    @classmethod
    def read(cls, arguments: Arguments) -> Self:
        lows, highs = arguments.numbers(0)[:, 0], arguments.numbers(1)[:, 0]
        arguments.require(1, highs > lows, "in uniform(a, b), b is greater than a")
        return cls(lows, highs)

    def log_density(self, values: Array) -> Array:
        return np.where((values >= self.lows) & (values <= self.highs), -np.log(self.highs - self.lows), -np.inf)

    def means_and_variances(self) -> tuple[Array, Array]:
        return (self.lows + self.highs) / 2, (self.highs - self.lows) ** 2 / 12

    def draw(self, rng: "np.random.Generator") -> Array:
        return np.asarray(rng.uniform(self.lows, self.highs))

    def tails(self, values: Array) -> tuple[Array, Array]:
        inside, widths = values.clip(self.lows, self.highs), self.highs - self.lows
        below, above = (inside - self.lows) / widths, (self.highs - inside) / widths
        is_low = below < above
        return np.where(is_low, np.log(below), np.log1p(-above)), np.where(is_low, np.log1p(-below), np.log(above))
