"""The payloads in format 2 of the numbers in rows: the name of a family, its arrays, and what is to be learned."""

from collections.abc import Mapping
from typing import TypeVar

from bnet.compat.format2_expressions import too_new
from bnet.compat.format2_rows import (
    Payload,
    ReadPlace,
    WritePlace,
    read_curve,
    read_regression,
    read_wording,
    write_curve,
    write_regression,
    write_wording,
)
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.logistic import LogisticRows
from bnet.cpds.multivariate import CorrelatedMixture
from bnet.cpds.parameters import Origin, Parameters
from bnet.cpds.real_logistic import LogisticCoefficients
from bnet.cpds.registry import ROW_KINDS
from bnet.language.numeric_rows import DecodedRows

_Item = TypeVar("_Item")


def write_parameters(parameters: Parameters, place: WritePlace) -> Payload:
    """Return the payload of some parameters, without their origin."""
    match parameters:
        case LogisticRows():
            return {
                "family": "logistic",
                "arrays": parameters.plain.arrays,
                "curves": [write_curve(curve, place) for curve in parameters.curves],
                "true_position": parameters.true_position,
            }
        case LogisticCoefficients():
            return {
                "family": "logistic coefficients",
                "coefficients": parameters.coefficients,
                "is_intercept": parameters.is_intercept,
                "wordings": [write_wording(wording, place) for wording in parameters.wordings],
                "spellings": parameters.spellings,
            }
        case LinearGaussian():
            return {
                "family": "linear Gaussian",
                "arrays": parameters.arrays,
                "regressions": [write_regression(regression, place) for regression in parameters.regressions],
                "spellings": parameters.spellings,
            }
        case CorrelatedMixture():
            return {"family": "correlated normal", "arrays": parameters.arrays}
        case _:
            return {"family": parameters.family_name, "arrays": parameters.arrays}


def read_parameters(payload: Payload, origin: Origin, span: ReadPlace) -> Parameters:
    """Return the parameters that a payload describes."""
    match payload["family"]:
        case "categorical":
            kind = DecodedRows if "texts" in payload["arrays"] else CategoricalRows
            return kind(**payload["arrays"], origin=origin)
        case "logistic":
            curves = [read_curve(curve, span) for curve in payload["curves"]]
            return LogisticRows.of(CategoricalRows(**payload["arrays"]), curves, payload["true_position"], origin)
        case "logistic coefficients":
            wordings = tuple(read_wording(wording, span) for wording in payload["wordings"])
            coefficients, is_intercept = payload["coefficients"], payload["is_intercept"]
            return LogisticCoefficients(coefficients, is_intercept, wordings, payload["spellings"], origin=origin)
        case "linear Gaussian":
            regressions = tuple(read_regression(regression, span) for regression in payload["regressions"])
            spellings = payload["spellings"]
            return LinearGaussian(**payload["arrays"], regressions=regressions, spellings=spellings, origin=origin)
        case "correlated normal":
            return CorrelatedMixture(**payload["arrays"], origin=origin)
        case family:
            return registered(ROW_KINDS, family)(**payload["arrays"], origin=origin)


def registered(kinds: Mapping[str, _Item], keyword: str) -> _Item:
    """Return the kind of distribution that has this keyword, or raise BnetError."""
    if keyword not in kinds:
        raise too_new(keyword)
    return kinds[keyword]
