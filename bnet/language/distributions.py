"""What stands after `=` or `->`: one distribution, checked and in exact fractions."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from bnet.diagnostics import SourceError, Span
from bnet.language import syntax
from bnet.language.context import Context, state_of
from bnet.model.blocks import Parameters
from bnet.model.densities import GaussianMixture, Poisson
from bnet.model.tables import ROW_TOLERANCE, SMALLEST_PROBABILITY, CategoricalRows, Origin
from bnet.notation import counted, listing, number_text, spell
from bnet.variables import Variable

MAX_RATE = 1e15
_ZERO, _ONE = Fraction(0), Fraction(1)
# The largest number whose nearest float is 1.
_ROUNDS_TO_ONE = 1 + Fraction(1, 2**53)


def read_block(
    entries: Sequence[syntax.Entry], spans: Sequence[Span], variable: Variable, context: Context
) -> Parameters:
    """A row for each entry. All their mistakes are raised together."""
    rows: list[Any] = []
    worth, unknown, mistakes = np.full(len(entries), np.nan), set(), []
    for number, entry in enumerate(entries):
        try:
            if isinstance(entry, syntax.Weighed):
                worth[number], entry = _worth(entry, context), entry.distribution
            if _is_unknown(entry):
                unknown.add(number)
                rows.append(_stand_in(entry, variable))
            else:
                rows.append((discrete if variable.states else _continuous)(entry, variable, context))
        except SourceError as mistake:
            mistakes.append(mistake)
    if mistakes:
        raise ExceptionGroup("faulty rows", mistakes)
    origin = Origin(spans, [entry.span for entry in entries], unknown, worth=None if np.isnan(worth).all() else worth)
    if variable.states:
        return CategoricalRows(np.array(rows, object), origin)
    normals = [row for row in rows if isinstance(row, GaussianMixture)]
    if 0 < len(normals) < len(rows):
        raise SourceError(spans[0], f"the rows of '{variable.name}' are all counts, as in poisson(?), or none is")
    return replace(GaussianMixture.stacked(normals), origin=origin) if normals else Poisson(np.array(rows), origin)


def _worth(entry: syntax.Weighed, context: Context) -> float:
    if _is_unknown(entry.distribution) or context.number(entry.worth) < 0:
        raise SourceError(entry.span, "'worth' takes a number of cases, 0 or more, after known probabilities")
    return context.real(entry.worth)


def _is_unknown(entry: syntax.Distribution) -> bool:
    marks = [isinstance(cell, syntax.Keyword) and cell.text == "?" for cell in _cells(entry) if not is_rest(cell)]
    if any(marks) and not all(marks):
        raise SourceError(
            entry.span, "a distribution is learned as a whole: write '?' for all its numbers, or for none"
        )
    return any(marks)


def _cells(entry: syntax.Distribution) -> list[syntax.Cell]:
    match entry:
        case syntax.Listed():
            return entry.cells
        case syntax.Named():
            return [cell for _, cell in entry.cells]
        case syntax.Normal():
            return [*_cells(entry.mean), *_cells(entry.deviation)]
        case syntax.Mixture():
            return [cell for weight, normal in entry.parts for cell in (weight, *_cells(normal))]
        case _:
            return [entry.rate if isinstance(entry, syntax.Poisson) else entry]


def _stand_in(entry: syntax.Distribution, variable: Variable) -> list[Fraction] | GaussianMixture | float:
    """What a row has until it is learned. States that it leaves out stay at 0."""
    if isinstance(entry, syntax.Normal | syntax.Mixture | syntax.Poisson) and variable.states:
        raise SourceError(entry.span, f"'{variable.name}' is discrete; for a density, declare it 'real'")
    if variable.states:
        states = range(len(variable.states))
        named = set(named_states(entry, variable) if isinstance(entry, syntax.Named) else states)
        return [Fraction(state in named, len(named)) for state in states]
    if isinstance(entry, syntax.Poisson):
        return 1.0
    return GaussianMixture.standard(
        1, len(entry.parts) if isinstance(entry, syntax.Mixture) else 1, variable.dimensions
    )


def discrete(entry: syntax.Distribution, variable: Variable, context: Context) -> list[Fraction]:
    states = variable.states
    match entry:
        case syntax.Keyword(text="uniform"):
            return [Fraction(1, len(states))] * len(states)
        case syntax.Listed():
            if len(entry.cells) != len(states):
                raise SourceError(
                    entry.span,
                    f"this list has {counted(len(entry.cells), 'number')}, "
                    f"but '{variable.name}' has {counted(len(states), 'state')}: {listing(states)}",
                )
            return shares(entry.cells, entry.span, context)
        case syntax.Named():
            positions = named_states(entry, variable)
            given = dict(zip(positions, shares([cell for _, cell in entry.cells], entry.span, context), strict=True))
            return [given.get(state, _ZERO) for state in range(len(states))]
        case syntax.Normal() | syntax.Mixture() | syntax.Poisson():
            raise SourceError(entry.span, f"'{variable.name}' is discrete; for a density, declare it 'real'")
        case _:
            value = probability(entry, context)
            if variable.true_position is None:
                example = f"{{{spell(states[0])}: {entry.span.text}, {spell(states[-1])}: rest}}"
                raise SourceError(entry.span, f"one number is for Boolean variables; name the states, as in {example}")
            _require_representable(1 - value, entry.span)
            return [1 - value, value] if variable.true_position else [value, 1 - value]


def _continuous(entry: syntax.Distribution, variable: Variable, context: Context) -> GaussianMixture | float:
    """A mixture, or the rate of a count."""
    if isinstance(entry, syntax.Poisson) and not variable.dimensions:
        (rate,) = _reals(entry.rate, variable, context)
        if not 0 <= rate <= MAX_RATE:
            raise SourceError(entry.rate.span, "a rate lies between 0 and 1e15")
        return rate
    if isinstance(entry, syntax.Normal):
        weights, parts = [Fraction(1)], [entry]
    elif isinstance(entry, syntax.Mixture):
        weights = shares([weight for weight, _ in entry.parts], entry.span, context)
        parts = [normal for _, normal in entry.parts]
    else:
        raise SourceError(entry.span, f"'{variable.name}' is continuous; give it normal(mean, deviation) or a mixture")
    deviations = [_reals(part.deviation, variable, context) for part in parts]
    for part, values in zip(parts, deviations, strict=True):
        if min(values) < 1e-150:
            raise SourceError(part.deviation.span, "a standard deviation must be positive, and at least 1e-150")
    means = [_reals(part.mean, variable, context) for part in parts]
    return GaussianMixture(
        np.array([weights]).astype(float) / float(sum(weights)), np.array([means]), np.array([deviations])
    )


def _reals(entry: syntax.Cell | syntax.Listed, variable: Variable, context: Context) -> list[float]:
    """A number for each dimension. A single one serves them all."""
    count = variable.dimensions or 1
    cells = entry.cells if isinstance(entry, syntax.Listed) else [entry] * count
    if len(cells) != count or any(isinstance(cell, syntax.Keyword) for cell in cells):
        raise SourceError(entry.span, f"'{variable.name}' needs {counted(count, 'number')} here")
    return [*map(context.real, cells)]  # type: ignore[arg-type]


def shares(cells: Sequence[syntax.Cell], span: Span, context: Context) -> list[Fraction]:
    """Probabilities that sum to 1, of which one may be `rest`."""
    rests = [cell for cell in cells if is_rest(cell)]
    if len(rests) > 1:
        raise SourceError(rests[1].span, "only one state can take the rest")
    # Without a `rest`, the row is divided by its sum, which absorbs an excess that is only rounding.
    limit = _ONE if rests else _ROUNDS_TO_ONE
    values = [None if is_rest(cell) else probability(cell, context, limit) for cell in cells]
    rest = remainder([value for value in values if value], span, has_rest=bool(rests))
    return [rest if value is None else value for value in values]


def remainder(values: Sequence[Fraction], span: Span, *, has_rest: bool) -> Fraction:
    total = _ZERO
    for value in values:
        total += value
        if total.denominator.bit_length() > 100_000:
            raise SourceError(span, "the sum of these fractions has too many digits")
    if has_rest and total > 1:
        raise SourceError(span, f"the others sum to {number_text(total)}, which leaves less than nothing for 'rest'")
    if has_rest:
        _require_representable(1 - total, span)
    elif abs(total - 1) > ROW_TOLERANCE:
        raise SourceError(span, f"these probabilities sum to {float(total):.10g}, not 1")
    return 1 - total


def probability(cell: syntax.Cell, context: Context, limit: Fraction = _ONE) -> Fraction:
    if isinstance(cell, syntax.Keyword):
        raise SourceError(cell.span, f"'{cell.text}' cannot stand here; write a number")
    value = context.number(cell)
    if value < 0:
        raise SourceError(cell.span, f"a probability cannot be negative, and this is {number_text(value)}")
    if value > limit:
        hint = f"; did you mean {cell.span.text}%?" if cell.span.text.isdecimal() and value <= 100 else ""
        raise SourceError(cell.span, f"a probability cannot be over 1, and this is {number_text(value)}{hint}")
    _require_representable(value, cell.span)
    return value


def named_states(entry: syntax.Named, variable: Variable) -> list[int]:
    positions: dict[int, syntax.Name] = {}
    for name, _ in entry.cells:
        if positions.setdefault(state_of(variable, name), name) is not name:
            raise SourceError(name.span, f"the state '{name.text}' is listed twice")
    return list(positions)


def is_rest(entry: syntax.Distribution) -> bool:
    return isinstance(entry, syntax.Keyword) and entry.text == "rest"


def _require_representable(value: Fraction, span: Span) -> None:
    if value and float(value) < SMALLEST_PROBABILITY:
        raise SourceError(span, f"a probability of {number_text(value)} is under the limit of {SMALLEST_PROBABILITY}")
