"""Running a template whose hidden variables are discrete, as a chain of their joint states."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bnet.api.by_variable import ByVariable, at_one_step
from bnet.arrays import Array
from bnet.data.records import Records
from bnet.inference.limits import require_memory
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.forward_backward import Filter, Smoother, log_likelihood, of_variable, whole_likelihoods
from bnet.inference.temporal.soft_evidence import WeightedEmissions
from bnet.inference.temporal.stationary import stationary

if TYPE_CHECKING:
    from bnet.api.real_steps import RealSteps


class ChainScans:
    """The `Scans` of forward-backward."""

    def __init__(self, chain: Chain, memory_limit: int) -> None:
        self.chain, self._memory_limit = chain, memory_limit
        self.most_steps = memory_limit // (8 * chain.size)

    def start(self) -> Filter:
        return Filter(self.chain)

    def filter(self, forward: Filter, records: Records) -> Mapping[str, Any]:
        require_memory(8 * records.count * self.chain.size, self._memory_limit, is_exact=False)
        return beliefs_by_variable(self.chain, forward.beliefs(records), records)

    def smooth(self, records: Records) -> Mapping[str, Any]:
        return beliefs_by_variable(self.chain, self.smoothed(records), records)

    def smoothed(self, records: Records) -> Array:
        """Return the smoothed posteriors, as an array of steps by joint hidden states."""
        likelihoods = whole_likelihoods(self.chain, records, self._memory_limit)
        beliefs = np.empty((records.count, self.chain.size))
        Smoother(self.chain).smooth(likelihoods, beliefs)
        return beliefs

    def log_likelihood(self, sequence: Iterable[Records]) -> float:
        return log_likelihood(self.chain, sequence)

    def skim(self, forward: Filter, sequence: Iterable[Records]) -> None:
        forward.skim(sequence)

    def predict(self, forward: Filter, steps: int) -> Mapping[str, Any]:
        return self.filter(forward, Records(steps, {}))

    def forecast(self, records: Records, steps: int) -> Mapping[str, Any]:
        from bnet.api.real_steps import RealSteps
        from bnet.inference.temporal.forecasting import RealForecast, forecast

        variables = self.chain.state_space.variables
        numbers = self.chain.size + sum(len(each.states) or 4 * max(each.dimensions, 1) for each in variables.values())
        require_memory(8 * steps * numbers, self._memory_limit, is_exact=False)
        forecasts = forecast(self.chain, records, steps)

        def posteriors(name: str) -> Any:
            found = forecasts[name]
            if not isinstance(found, RealForecast):
                return found
            columns = slice(None) if variables[name].dimensions else 0
            return RealSteps(found.means[:, columns], found.deviations[:, columns], found.mixture)

        return ByVariable(list(forecasts), posteriors)

    def stationary(self) -> Mapping[str, Any]:
        return at_one_step(beliefs_by_variable(self.chain, stationary(self.chain)[None], Records(1, {})))


def beliefs_by_variable(chain: Chain, beliefs: Array, records: Records) -> Mapping[str, Any]:
    """Return each variable's posteriors from an array of steps by joint hidden states.

    A discrete one has an array of steps by states. The real ones are not listed, but can be asked for by name.
    """
    variables = chain.state_space.variables
    left_out = {
        name: f"'{name}' is left out, since beside hidden states only forecast gives it where it is unobserved"
        for name, variable in variables.items()
        if not (variable.states or name in chain.emissions or records.present(name).all())
    }

    def posteriors(name: str) -> Any:
        if variables[name].states:
            return _posteriors(chain, name, beliefs, records.columns.get(name))
        return _real_posteriors(chain, name, beliefs, records)

    names = [name for name, variable in variables.items() if variable.states]
    return ByVariable(names, posteriors, left_out, [name for name in variables if name not in left_out])


def _real_posteriors(chain: Chain, name: str, beliefs: Array, records: Records) -> "RealSteps":
    """Return a real variable's readings, and in each gap the mixture that the chain's states emit."""
    from bnet.api.real_steps import RealSteps
    from bnet.inference.temporal.forecasting import Normals, emitted_mixtures

    dimensions = chain.state_space.variables[name].dimensions
    columns = slice(None) if dimensions else 0
    means, deviations = np.zeros((2, records.count, max(dimensions, 1)))
    means[:] = records.columns.get(name, np.nan)
    is_gap = np.isnan(means[:, 0])
    if not is_gap.any():
        return RealSteps(means[:, columns], deviations[:, columns])
    in_gaps, gaps_so_far = emitted_mixtures(name, chain.emissions[name].densities, beliefs[is_gap]), is_gap.cumsum()
    means[is_gap], deviations[is_gap] = in_gaps.means, in_gaps.deviations

    def mixture(step: int) -> Normals | None:
        if is_gap[step]:
            return in_gaps.mixture(gaps_so_far[step] - 1)
        return Normals(np.ones(1), means[step, None], deviations[step, None])

    return RealSteps(means[:, columns], deviations[:, columns], mixture)


def _posteriors(chain: Chain, name: str, beliefs: Array, evidence: Array | None) -> Array:
    """Return one variable's posteriors. Its `evidence` is a state for each step, or log-weights, or None."""
    if evidence is None or evidence.ndim == 1:
        return of_variable(chain, name, beliefs, evidence)
    from_chain = of_variable(chain, name, beliefs, None)
    if name in chain.state_space.hidden:
        return from_chain
    weighted = WeightedEmissions(chain.emissions[name], evidence).posteriors(beliefs)
    return np.where(np.isnan(evidence), from_chain, weighted)
