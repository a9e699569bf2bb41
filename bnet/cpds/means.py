"""The means and variances of the families that are not normal, in closed form."""

import math

import numpy as np

from bnet.arrays import Array
from bnet.cpds.beta import Beta
from bnet.cpds.lifetimes import Exponential, Gamma, LogNormal, Weibull
from bnet.cpds.parameters import Density, LearnableDensity
from bnet.cpds.uniform import Uniform


@np.errstate(over="ignore", invalid="ignore")
def means_and_variances(rows: Density) -> tuple[Array, Array] | None:
    """Return the mean and the variance of each row, as (rows,), or None if the family does not tell them."""
    match rows:
        case Uniform(lows=lows, highs=highs):
            return (lows + highs) / 2, (highs - lows) ** 2 / 12
        case Exponential(rates=rates):
            return 1 / rates, 1 / rates**2
        case Gamma(shapes=shapes, rates=rates):
            return shapes / rates, shapes / rates**2
        case Beta(a=a, b=b):
            return a / (a + b), a / (a + b) * b / (a + b) / (a + b + 1)
        case LogNormal(mus=mus, sigmas=sigmas):
            means = np.exp(mus + sigmas**2 / 2)
            return means, means**2 * np.expm1(sigmas**2)
        case Weibull(shapes=shapes, scales=scales):
            first, second = (np.vectorize(math.lgamma)(1 + power / shapes) for power in (1, 2))
            means = scales * np.exp(first)
            return means, means**2 * np.expm1(second - 2 * first).clip(0)
        case LearnableDensity() if type(rows).transformed is Density.transformed:
            return rows.to_moments()
    return None
