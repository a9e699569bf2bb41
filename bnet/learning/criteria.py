"""The scores by which models are compared, and the count of free parameters by which they penalise a model.

A higher score is better: BIC and AIC are on the scale of the log-likelihood, and not of the deviance.
"""

import math
from collections.abc import Sequence

from bnet.cpds.parameters import Parameters
from bnet.errors import QueryError
from bnet.model.dag import Model

BIC, AIC, LOG_LIKELIHOOD, BDEU = "bic", "aic", "log-likelihood", "bdeu"
# The scores that follow from a log-likelihood. BDeu needs the counts of a complete, discrete table instead.
LIKELIHOOD_SCORES = (BIC, AIC, LOG_LIKELIHOOD)
SCORES = (*LIKELIHOOD_SCORES, BDEU)
SCORE_TITLES = {BIC: "BIC", AIC: "AIC", LOG_LIKELIHOOD: "log-likelihood", BDEU: "BDeu"}


def require_score(score: str, choices: Sequence[str] = SCORES) -> None:
    """Refuse the name of a score that is not among the choices."""
    if score not in choices:
        *others, last = map(repr, choices)
        raise QueryError(f"the score is {', '.join(others)} or {last}, not {score!r}")


def penalised(score: str, log_likelihood: float, parameters: int, cases: float) -> float:
    """Return one of the `LIKELIHOOD_SCORES` of a model with so many free parameters, on so many cases."""
    return log_likelihood - penalty_for_each_parameter(score, cases) * parameters


def penalty_for_each_parameter(score: str, cases: float) -> float:
    """Return what one of the `LIKELIHOOD_SCORES` charges for a free parameter."""
    return {BIC: math.log(cases) / 2, AIC: 1.0, LOG_LIKELIHOOD: 0.0}[score]


def free_parameters(model: Model) -> int:
    """Return the number of free parameters of a network, or of a template's model. Tied ones count once."""
    total = 0
    counted_ties: set[str] = set()
    # Several families can hold the very same parameters, as those of a state diagram do.
    counted: set[Parameters] = set()
    for name, family in model.families.items():
        if family.tie in counted_ties:
            continue
        if family.tie is not None:
            counted_ties.add(family.tie)
        cpd = family.distribution
        if not cpd.parameters:
            total += cpd.implied_parameter_count(model.declaration(name))
        for use in cpd.parameter_uses:
            if use.free_rows and use.parameters not in counted:
                counted.add(use.parameters)
                total += use.parameters.free_count(use.free_rows)
    return total
