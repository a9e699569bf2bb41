"""Finding whether the `expect` lines of a model hold."""

from fractions import Fraction
from typing import cast

from bnet.analysis.independence import judge
from bnet.diagnostics import SourceError
from bnet.errors import BnetError, ImpossibleEvidence
from bnet.expressions.arithmetic import Inexact, compare, is_inexact
from bnet.expressions.tree import Quantity
from bnet.inference import answers
from bnet.inference.engine import Engine
from bnet.inference.exactness import are_free_of_approximations, inexact_tables
from bnet.inference.limits import NotExact
from bnet.inference.options import AUTO, Options
from bnet.language.expectations import Expectation
from bnet.model.queries import Each, Independent, MapQuery, Posterior, variables_in
from bnet.notation import as_fractions, fraction_text, listing, number_text

# Floats are trusted to tell two numbers apart only if they differ by this share of their size.
_FLOAT_DOUBT = Fraction(1, 10**11)
# An answer that lies just on the edge of a tolerance passes, in spite of rounding.
_TOLERANCE_MARGIN = 1 + Fraction(1, 10**9)


def failure(expectation: Expectation, engine: Engine) -> str | None:
    """Return the message for an `expect` line that does not hold or cannot be checked, or None if it holds."""
    query = expectation.query
    try:
        if isinstance(query, Independent):
            reason = _failure_of_independence(expectation, query, engine)
        elif isinstance(query, MapQuery):
            reason = _failure_of_states(expectation, query, engine)
        else:
            reason = _failure_of_numbers(expectation, query, engine)
    except NotExact as error:
        return f"this cannot be checked exactly, since {error.reason}"
    except (ImpossibleEvidence, SourceError) as error:
        reason = str(error)
    except BnetError as error:
        return f"this cannot be checked: {error}"
    return f"this does not hold: {reason}" if reason else None


def _failure_of_independence(expectation: Expectation, query: Independent, engine: Engine) -> str | None:
    path, _ = judge(engine, query)
    if expectation.is_negated:
        return "they are independent" if path is None else None
    return None if path is None else f"this path is open: {path}"


def _failure_of_states(expectation: Expectation, query: MapQuery, engine: Engine) -> str | None:
    states = answers.likeliest(engine, query, AUTO).states
    if list(states.values()) == list(expectation.states):
        return None
    return "the answer is " + listing(engine.model.states(name)[state] for name, state in states.items())


def _failure_of_numbers(expectation: Expectation, query: Quantity | Posterior | Each, engine: Engine) -> str | None:
    relation = expectation.relation
    is_equality = relation == "="
    names = [name for each in (query, *expectation.numbers) for name in variables_in(each)]
    is_discrete = all(map(engine.model.states, engine.model.ancestry(names)))
    if is_equality and not is_discrete:
        return "an answer that rests on continuous variables is not an exact fraction, so compare it with '~'"
    pairs = _answered_and_expected(expectation, query, engine, Options(exact=is_equality))
    if relation not in ("=", "~") and is_discrete and any(_are_too_close_for_floats(*pair) for pair in pairs):
        pairs = _answered_and_expected(expectation, query, engine, Options(exact=True))
    if relation == "~":
        errors = [abs(answered - expected) for answered, expected in pairs]
        limits = [tolerance * _TOLERANCE_MARGIN for tolerance in expectation.tolerances]
        holds = all(error <= limit for error, limit in zip(errors, limits, strict=True))
    else:
        holds = all(compare(answered, "==" if is_equality else relation, expected) for answered, expected in pairs)
    if holds:
        return None
    answered = [answered for answered, _ in pairs]
    hint = "; it is not an exact fraction, so compare it with '~'" if is_equality and is_inexact(*answered) else ""
    return "the answer is " + listing(_text(each, with_fraction=is_equality) for each in answered) + hint


def _answered_and_expected(
    expectation: Expectation, query: Quantity | Posterior | Each, engine: Engine, options: Options
) -> list[tuple[Fraction, Fraction]]:
    expected = [answers.quantity(engine, number, options) for number in expectation.numbers]
    if isinstance(query, Posterior):
        answered = as_fractions(answers.posterior(engine, query, options).tolist())
    elif isinstance(query, Each):
        answered = [answers.quantity(engine, cast(Quantity, case), options) for _, case in query.cases]
    else:
        answered = [answers.quantity(engine, query, options)]
    names = [name for each in (query, *expectation.numbers) for name in variables_in(each)]
    has_approximations = options.exact and inexact_tables(engine.model, names)
    if has_approximations and not are_free_of_approximations([*answered, *expected], engine.model, names):
        answered = list(map(Inexact, answered))
    return list(zip(answered, expected, strict=True))


def _are_too_close_for_floats(answered: Fraction, expected: Fraction) -> bool:
    return abs(answered - expected) < _FLOAT_DOUBT * min(abs(answered), abs(1 - answered))


def _text(value: Fraction, *, with_fraction: bool) -> str:
    decimal = f"{float(value):.10g}" if 1e-300 < abs(value) < 1e300 and abs(value - 1) > 1e-4 else number_text(value)
    has_short_fraction = 1 < value.denominator < 10**20
    return f"{fraction_text(value)} = {decimal}" if with_fraction and has_short_fraction else decimal
