"""The payloads in format 2 of the posteriors of continuous variables: the name of a form, and then its arrays."""

from typing import Any

from bnet.errors import BnetError
from bnet.inference.hybrid.posteriors import ContinuousPosterior, NormalMixture, TruncatedMixture
from bnet.inference.sampling.hybrid.posteriors import SampledPosterior, WeightedSample


def write_posterior(posterior: ContinuousPosterior) -> tuple[Any, ...]:
    """Return the payload of a posterior."""
    match posterior:
        case NormalMixture():
            return "normals", posterior.weights, posterior.means, posterior.covariances
        case TruncatedMixture():
            bounds = (posterior.lows, posterior.highs)
            return "truncated normals", posterior.weights, posterior.means, posterior.deviations, *bounds
        case SampledPosterior():
            points = posterior.points
            moments = (posterior.mean, posterior.deviations)
            return "samples", points.log_scale, points.values, points.weights, points.squares, *moments
        case _:
            raise TypeError(f"cannot pickle a {type(posterior).__name__}")


def read_posterior(payload: tuple[Any, ...]) -> ContinuousPosterior:
    """Return the posterior that a payload describes."""
    match payload:
        case "normals", weights, means, covariances:
            return NormalMixture(weights, means, covariances)
        case "truncated normals", weights, means, deviations, lows, highs:
            return TruncatedMixture(weights, means, deviations, lows, highs)
        case "samples", log_scale, values, weights, squares, mean, deviations:
            return SampledPosterior(WeightedSample(log_scale, values, weights, squares), mean, deviations)
        case _:
            raise BnetError(
                f"this pickle holds a density of '{payload[0]}', which this release of bnet does not have; upgrade bnet"
            )
