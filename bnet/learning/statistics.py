"""The sufficient statistics of all the parameters that are being learned."""

from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

from bnet.cpds.parameters import Parameters
from bnet.cpds.statistics import Statistic
from bnet.model.dag import Model

_Key = TypeVar("_Key", bound=Hashable)


class Statistics(dict[_Key, Statistic], Generic[_Key]):
    """Statistics by their parameters or by the positions of those, with the weighted log-likelihood of the data."""

    log_likelihood = 0.0

    def add(self, key: _Key, statistic: Statistic) -> None:
        self[key] = self[key] + statistic if key in self else statistic

    def absorb(self, other: "Statistics[_Key]") -> None:
        """Add the statistics of more data to these."""
        self.log_likelihood += other.log_likelihood
        for key, statistic in other.items():
            self.add(key, statistic)


def all_parameters(model: Model) -> list[Parameters]:
    """Return the parameters of every family. A position in this list means the same in another process."""
    return [each for family in model.families.values() for each in family.distribution.parameters]


def by_parameters(statistics: Statistics[int], parameters: Sequence[Parameters]) -> Statistics[Parameters]:
    """Return the same statistics, by the parameters at their positions in `all_parameters`."""
    named = Statistics({parameters[position]: statistic for position, statistic in statistics.items()})
    named.log_likelihood = statistics.log_likelihood
    return named
