"""What stands after `=` or `->` in a table: one distribution for each row, read into parameters."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.counts import COUNT_DISTRIBUTIONS
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.parameters import Origin, Parameters
from bnet.cpds.registry import ROW_KINDS
from bnet.diagnostics import MAX_ERRORS, SourceError, Span
from bnet.expressions.arithmetic import is_inexact
from bnet.language import syntax
from bnet.language.coefficients import require_no_coefficients
from bnet.language.context import Context
from bnet.language.covariances import matrices_in, require_matrices_in_place, with_matrices, without_matrices
from bnet.language.habits import DECIMAL_POINT
from bnet.language.probabilities import categorical_row, is_rest, named_states, shares
from bnet.notation import counted, listing, number_text
from bnet.variables import Variable

_NEGLIGIBLE_TAIL = Fraction(1, 10**9)
_NOT_NUMBERS = syntax.Parametric | syntax.Share


class WrittenRow(NamedTuple):
    """An entry with the place of its whole line.

    For an entry with formulas, `cells` has their values, and `circumstances` words the parents' states that give those.
    """

    entry: syntax.Entry
    span: Span
    cells: Mapping[syntax.Cell, Fraction] = {}
    circumstances: Callable[[], str] = str


def read_parameters(
    entries: Sequence[syntax.Entry], spans: Sequence[Span], variable: Variable, context: Context
) -> Parameters:
    """Return a row for each entry, whose whole line is at the matching span."""
    return read_rows([WrittenRow(*pair) for pair in zip(entries, spans, strict=True)], variable, context)


def read_rows(rows: Sequence[WrittenRow], variable: Variable, outer: Context) -> Parameters:
    """Return the parameters of some rows. All their faults are raised together."""
    probabilities: list[list[Fraction]] = []
    densities: list[Parameters] = []
    sample_sizes, unknown = np.full(len(rows), np.nan), set()
    faults: dict[syntax.Entry, SourceError] = {}
    for row, written in enumerate(rows):
        entry = written.entry
        if entry in faults or len(faults) == MAX_ERRORS:
            continue
        context = replace(outer, cells=written.cells) if written.cells else outer
        try:
            # The cells of a row with formulas were checked once for all its values.
            if not written.cells:
                for cell in cells_of(entry):
                    require_no_coefficients(cell)
            if isinstance(entry, syntax.Weighed):
                sample_sizes[row] = _sample_size(entry, context)
                entry = entry.distribution
            if _is_unknown(entry):
                unknown.add(row)
            if variable.is_discrete:
                probabilities.append(_probabilities(entry, variable, context, is_unknown=row in unknown))
            else:
                densities.append(_density(entry, variable, context, is_unknown=row in unknown))
        except SourceError as fault:
            message, semicolon, hint = str(fault).partition(";")
            faults[written.entry] = SourceError(fault.span, message + written.circumstances() + semicolon + hint)
    if faults:
        raise ExceptionGroup("faulty rows", list(faults.values()))

    stated_sizes = None if np.isnan(sample_sizes).all() else sample_sizes
    # The rows of a formula share its text, so none can be written back into it.
    entries = [None if row.cells else row.entry.span for row in rows]
    inexact = {row for row, numbers in enumerate(probabilities) if is_inexact(*numbers)}
    origin = Origin([row.span for row in rows], entries, unknown, equivalent_sample_size=stated_sizes, inexact=inexact)
    for row in inexact:
        probabilities[row] = list(map(Fraction, probabilities[row]))
    if variable.is_discrete:
        return CategoricalRows(np.array(probabilities, object).reshape(-1, len(variable.states)), origin=origin)
    families = list(dict.fromkeys(density.family_name for density in densities))
    if len(families) > 1:
        message = f"the rows of '{variable.name}' must be of one family, but there is {families[0]} and {families[1]}"
        raise SourceError(rows[0].span, message)
    return densities[0].stack(densities).with_origin(origin)


def _sample_size(entry: syntax.Weighed, context: Context) -> float:
    if _is_unknown(entry.distribution) or context.number(entry.worth) < 0:
        raise SourceError(entry.span, "'worth' takes a number of cases, 0 or more, after known probabilities")
    return context.real(entry.worth)


def _is_unknown(entry: syntax.Distribution) -> bool:
    """Return whether the numbers of a distribution are written as `?`."""
    marks = [isinstance(cell, syntax.Keyword) and cell.text == "?" for cell in cells_of(entry) if not is_rest(cell)]
    if any(marks) and not all(marks):
        message = "a distribution is learned as a whole: write '?' for all its numbers, or for none"
        raise SourceError(entry.span, message)
    return any(marks)


def cells_of(node: syntax.Entry | syntax.Share) -> list[syntax.Cell]:
    """Return the numbers of a distribution as they are written. A matrix has them only as part of its distribution."""
    match node:
        case syntax.Weighed():
            return cells_of(node.distribution)
        case syntax.Listed():
            return node.cells
        case syntax.Named():
            return [cell for _, cell in node.cells]
        case syntax.Parametric():
            parts = (each.rows if isinstance(each, syntax.Matrix) else [each] for each in node.arguments)
            return [cell for part in parts for each in part for cell in cells_of(each)]
        case syntax.Share():
            return [node.weight, *cells_of(node.component)]
        case _:
            return [node]


def _probabilities(
    entry: syntax.Distribution, variable: Variable, context: Context, *, is_unknown: bool
) -> list[Fraction]:
    """Return the row of a discrete variable. Until it is learned, it is uniform over the states that it names."""
    if isinstance(entry, syntax.Parametric):
        return _count_probabilities(entry, variable, context, is_unknown=is_unknown)
    if not is_unknown:
        return categorical_row(entry, variable, context)
    states = range(len(variable.states))
    named = set(named_states(entry, variable)) if isinstance(entry, syntax.Named) else set(states)
    return [Fraction(1, len(named)) if state in named else Fraction(0) for state in states]


def _count_probabilities(
    call: syntax.Parametric, variable: Variable, context: Context, *, is_unknown: bool
) -> list[Fraction]:
    """Return the row that a distribution over whole numbers gives to the declared states."""
    require_count_distribution(call, variable, is_unknown=is_unknown)
    distribution, numbers = COUNT_DISTRIBUTIONS[call.keyword], variable.domain.numbers
    arguments = [context.number(cell) for cell in cells_of(call)]
    try:
        row = distribution.probabilities(
            list(map(int, numbers)) if distribution.is_over_counts else numbers, *arguments
        )
    except ValueError as error:
        raise SourceError(call.span, str(error)) from None
    outside = -math.fsum([-1, *row])
    if outside > min(distribution.tolerance, _NEGLIGIBLE_TAIL):
        message = f"a probability of {number_text(outside)} falls outside the states of '{variable.name}'"
        if outside > distribution.tolerance:
            raise SourceError(call.span, f"{message}; declare more states")
        if context.warn:
            context.warn(call.span, f"{message}, and is shared among them; declare more states to keep it apart")
    return row


def require_count_distribution(call: syntax.Parametric, variable: Variable, *, is_unknown: bool = False) -> None:
    """Refuse a named distribution for a discrete variable, unless it suits its states and has the right arguments."""
    numbers = variable.domain.numbers
    if call.keyword not in COUNT_DISTRIBUTIONS or (call.keyword in ROW_KINDS and not numbers):
        raise SourceError(call.span, f"'{variable.name}' is discrete; for a density, declare it 'real'")
    distribution = COUNT_DISTRIBUTIONS[call.keyword]
    has_fractions = distribution.is_over_counts and any(number.denominator != 1 for number in numbers)
    if not numbers or has_fractions or len(set(numbers)) < len(numbers):
        kind = "whole numbers" if distribution.is_over_counts else "numbers"
        message = f"{call.keyword} is over {kind}, but the states of '{variable.name}' are"
        raise SourceError(call.span, f"{message} {listing(variable.states)}")
    if is_unknown:
        raise SourceError(call.span, f"{call.keyword} cannot be learned over declared states; write '?' for the row")
    _require_arguments(call, distribution.arguments)
    require_matrices_in_place(call, variable)
    if len(cells_of(call)) != len(call.arguments):
        raise SourceError(call.span, f"the arguments of {call.keyword} are single numbers")


def _density(entry: syntax.Distribution, variable: Variable, context: Context, *, is_unknown: bool) -> Parameters:
    """Return the row of a continuous variable. A bare `?` stands for a normal distribution."""
    if is_unknown and not isinstance(entry, syntax.Parametric):
        return GaussianMixture.standard(1, 1, variable.dimensions)
    call = require_density(entry, variable)
    if call.keyword == "exactly":
        raise SourceError(call.span, "what a state of a diagram emits must vary; give it normal(mean, deviation)")
    if matrices_in(call):
        arguments = _WrittenArguments(without_matrices(call), variable, context, is_unknown)
        row = GaussianMixture.from_arguments(arguments, variable)
        return with_matrices(row, call, variable, context, is_unknown=is_unknown)
    return ROW_KINDS[call.keyword].from_arguments(_WrittenArguments(call, variable, context, is_unknown), variable)


def require_density(entry: syntax.Distribution, variable: Variable) -> syntax.Parametric:
    """Return the row of a continuous variable, if it names a distribution that suits it, with the right arguments."""
    if not isinstance(entry, syntax.Parametric):
        raise SourceError(entry.span, f"'{variable.name}' is continuous; give it normal(mean, deviation) or a mixture")
    require_matrices_in_place(entry, variable)
    if entry.keyword == "exactly":
        _require_arguments(entry, ["value"])
        return entry
    if entry.keyword not in ROW_KINDS:
        advice = f"declare them in place of 'real', as in: var {variable.name} {{0..20}}"
        raise SourceError(entry.span, f"{entry.keyword} is over states that are whole numbers; {advice}")
    if variable.dimensions and not ROW_KINDS[entry.keyword].allows_vectors:
        advice = "give it normal(mean, deviation) or a mixture"
        raise SourceError(entry.span, f"'{variable.name}' is a vector, and {entry.keyword} is not; {advice}")
    _require_signature(entry)
    return entry


def _require_signature(call: syntax.Parametric) -> None:
    """Refuse arguments that are not those which the keyword's kind of distribution declares."""
    signatures = ROW_KINDS[call.keyword].signatures
    names = signatures[call.keyword]
    if names is not None:
        _require_arguments(call, names)
        return
    components = [keyword for keyword in signatures if signatures[keyword] is not None]
    for argument in call.arguments:
        component = argument.component if isinstance(argument, syntax.Share) else None
        if not (isinstance(component, syntax.Parametric) and component.keyword in components):
            usage = f"{call.keyword}(0.9: {components[0]}(...), ...)"
            is_single_value = isinstance(component, syntax.Parametric) and component.keyword == "exactly"
            hint = "; for a single value, write normal(value, 0)" if is_single_value else ""
            raise SourceError(argument.span, f"expected a weight and a {components[0]} here, as in {usage}{hint}")
        _require_signature(component)


def _require_arguments(call: syntax.Parametric, names: Sequence[str]) -> None:
    if len(call.arguments) != len(names) or any(isinstance(each, _NOT_NUMBERS) for each in call.arguments):
        usage = f"{call.keyword}({', '.join(names)})"
        may_have_decimal_comma = len(call.arguments) > len(names) and re.search("[0-9],[0-9]", call.span.text)
        hint = f"; {DECIMAL_POINT}" if may_have_decimal_comma else ""
        raise SourceError(call.span, f"{call.keyword} takes {counted(len(names), 'argument')}: {usage}{hint}")


class _WrittenArguments(NamedTuple):
    """The `Arguments` of one row, whose form has been checked against its signature."""

    call: syntax.Parametric
    variable: Variable
    context: Context
    is_unknown: bool

    @property
    def keyword(self) -> str:
        return self.call.keyword

    def numbers(self, position: int) -> Array:
        """Return an argument with a number for each dimension. A single number serves them all."""
        argument, count = self.call.arguments[position], max(self.variable.dimensions, 1)
        cells = argument.cells if isinstance(argument, syntax.Listed) else [argument] * count
        expressions = [
            cell for cell in cells if not isinstance(cell, syntax.Keyword | syntax.Parametric | syntax.Share)
        ]
        if not len(expressions) == len(cells) == count:
            raise SourceError(argument.span, f"'{self.variable.name}' needs {counted(count, 'number')} here")
        return np.array([[self.context.real(expression) for expression in expressions]])

    def require(self, position: int, is_valid: Array, message: str) -> None:
        if not is_valid.all():
            raise SourceError(self.call.arguments[position].span, message)

    def components(self) -> "Sequence[_WrittenArguments]":
        calls = [share.component for share in self._shares if isinstance(share.component, syntax.Parametric)]
        return [self._replace(call=call) for call in calls]

    def weights(self) -> Sequence[Fraction]:
        return shares([share.weight for share in self._shares], self.call.span, self.context)

    @property
    def _shares(self) -> list[syntax.Share]:
        return [argument for argument in self.call.arguments if isinstance(argument, syntax.Share)]
