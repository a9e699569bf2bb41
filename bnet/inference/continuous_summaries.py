"""The exact expectation, standard deviation or quantile of a continuous quantity."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from bnet.cpds.real_definitions import definition_cpd, is_continuous
from bnet.diagnostics import SourceError, Span
from bnet.errors import TooLarge
from bnet.expressions.tree import Arithmetic, Constant, Quantity, RealValue
from bnet.inference import densities
from bnet.inference.engine import Engine
from bnet.inference.factor_graph import no_exact_answer
from bnet.inference.options import Options
from bnet.inference.rounding import Rounded
from bnet.model.dag import Model
from bnet.model.evidence import with_auxiliaries
from bnet.model.queries import Summary
from bnet.notation import ROUNDING_ERROR

_TWO = Constant(Fraction(2))


def summaries(engine: Engine, query: Summary, terms: Sequence[Quantity], options: Options) -> list[Rounded]:
    """Return the summary that the query asks for, of each of some continuous terms."""
    if options.exact:
        raise no_exact_answer("variable")
    model, groups = groups_for(engine.model, query, terms)
    engine, findings = engine.on(model).under(query.evidence)
    numbers = [_number(found, query) for found in densities.posteriors(engine, groups, findings, options)]
    return [Rounded(Fraction(number), abs(Fraction(number)) * ROUNDING_ERROR) for number in numbers]


def groups_for(model: Model, query: Summary, terms: Sequence[Quantity]) -> tuple[Model, list[tuple[str, ...]]]:
    """Return a model with a variable for each term or, for the expectation of a product, for its two factors."""
    factors = [_factors(term, query.span) if query.kind == "E" else (term,) for term in terms]
    distinct = dict.fromkeys(factor for own in factors for factor in own)
    formulas = [factor for factor in distinct if not isinstance(factor, RealValue)]
    sizes = [tuple(len(model.states(name)) for name in formula.variables) for formula in formulas]
    cpds = [definition_cpd(own, formula, query.span) for own, formula in zip(sizes, formulas, strict=True)]
    model, auxiliaries = with_auxiliaries(model, cpds)
    names = dict(zip(formulas, auxiliaries, strict=True))
    return model, [
        tuple(each.variable if isinstance(each, RealValue) else names[each] for each in own) for own in factors
    ]


def _factors(term: Quantity, span: Span) -> tuple[Quantity, ...]:
    """Return the two continuous factors of a product or a square, or else just the term."""
    if not isinstance(term, Arithmetic):
        return (term,)
    if term.operations == (("^", _TWO),):
        return term.first, term.first
    factors = [("*", term.first), *term.operations]
    continuous = [position for position, (_, factor) in enumerate(factors) if is_continuous(factor)]
    is_product = term.operations[0][0] in "*/" and all(factors[position][0] == "*" for position in continuous)
    if not is_product or len(continuous) != 2:
        return (term,)
    _, second = factors.pop(continuous[1])
    first = factors[0][1] if len(factors) == 1 else Arithmetic(factors[0][1], tuple(factors[1:]), span)
    return first, second


def _number(found: densities.Found, query: Summary) -> float:
    if isinstance(found, densities.Normal) and query.kind != "quantile":
        return found.mean if query.kind == "E" else found.deviation
    posterior = densities.as_posterior(found)
    if query.kind == "quantile":
        (number,) = posterior.quantile(np.array([float(query.level)])).tolist()
        if math.isinf(number):
            raise SourceError(query.span, "this quantile is infinite; take a level between 0 and 1")
    elif query.kind == "sd":
        number = math.sqrt(posterior.covariance[0, 0])
    elif len(posterior.mean) == 1:
        number = posterior.mean[0]
    else:
        number = posterior.covariance[0, 1] + math.prod(posterior.mean.tolist())
    if not math.isfinite(number):
        raise TooLarge("the answer is beyond the range of floats")
    return float(number)
