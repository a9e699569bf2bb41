"""Readings that lie so far from every mean that the differences between their log-densities are lost in floats."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import DensityCPD
from bnet.cpds.decimals import LOWEST_LOG, as_floats, long_decimals
from bnet.errors import TooLarge, warn
from bnet.model.dag import Model
from bnet.model.findings import ContinuousObservation, Findings, observed_states

# A logarithm beyond this size is rounded by 1e-10 or more, and so are the probabilities that come from it.
LARGEST_PRECISE_LOG = 1e6
# Many ordinary findings can add up to that too, but scaling keeps their digits.
_LARGEST_ORDINARY_LOG = 1000
# Beyond this size, rounding reaches the digits that are printed.
LARGEST_TRUSTED_LOG = 1e11


def has_lost_digits(log_probability: float, finding_count: int) -> bool:
    """Return whether the probability of some findings is so extreme that outliers must have spoilt the floats."""
    return LARGEST_PRECISE_LOG + finding_count * _LARGEST_ORDINARY_LOG < abs(log_probability) < math.inf


def warn_if_imprecise(relative_log_probability: float) -> None:
    """Warn if a method that works in floats alone got a probability that is extreme even with outliers rescaled."""
    if LARGEST_TRUSTED_LOG < abs(relative_log_probability) < math.inf:
        warn(
            "a value lies so far from the mean of every state that the rest of the evidence allows, "
            "that small differences between those states may be lost; an exact query with P(...) keeps them"
        )


def require_in_range(log_probabilities: Array) -> None:
    """Raise `TooLarge` if a reading is too far out for the logarithm of its density to be a float."""
    if np.any((log_probabilities <= LOWEST_LOG) & (log_probabilities > -np.inf)):
        raise TooLarge("a value is over 1e150 standard deviations from every mean that it can have")


def rescale_outliers(model: Model, findings: Findings) -> tuple[Model, Decimal]:
    """Divide the densities of each outlier by the largest that its observed parents allow. No posterior changes.

    Return that model, and the logarithm of all that the probability of the findings has been divided by.
    """
    families, log_scale, observed = {}, Decimal(0), observed_states(findings)
    for name, finding in findings.items():
        if not isinstance(finding, ContinuousObservation) or model.family(name).distribution.is_hybrid:
            continue
        family = model.family(name)
        cpd = family.learned(name).densities
        allowed = (*(observed.get(parent, slice(None)) for parent in family.parents), ...)
        if -math.inf < cpd.log_likelihoods(finding.array).reshape(cpd.sizes)[allowed].max() < -_LARGEST_ORDINARY_LOG:
            logs = cpd.precise_log_likelihoods(finding.array[0])
            largest = logs.reshape(cpd.sizes)[allowed].max()
            with long_decimals():
                rescaled = _Rescaled(cpd.sizes, cpd.row_of, cpd.rows, logs - largest)
                log_scale += largest
            families[name] = replace(family, distribution=rescaled)
    return model.with_families(families) if families else model, log_scale


@dataclass(frozen=True, eq=False)
class _Rescaled(DensityCPD):
    """A CPD for one reading alone, whose log-likelihood under each configuration is in `logs`, as a decimal."""

    logs: Array

    def log_likelihoods(self, values: Array) -> Array:
        return np.tile(as_floats(self.logs), (len(values), 1))

    def precise_log_likelihoods(self, value: Array) -> Array:
        return self.logs
