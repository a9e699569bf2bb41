"""Decoding in bulk the tables that hold only states and literal numbers, without a node for each number.

The grammar has accepted the text, so the patterns here only cut it up. No message is worded here either: a row
or a table that may be faulty is parsed into ordinary nodes and read like any other.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Context as DecimalContext
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, read_only
from bnet.cpds.base import RowCPD
from bnet.cpds.categorical import ROW_TOLERANCE, CategoricalRows, check_rows
from bnet.cpds.parameters import Origin, Parameters
from bnet.cpds.registry import ROW_KINDS
from bnet.diagnostics import MAX_ERRORS, Matches, SourceError
from bnet.language import distributions, syntax
from bnet.language.context import Context
from bnet.language.parser import parse_entry, parse_row
from bnet.variables import Variable

_ROW = re.compile(
    r"""
    (?: [\s;{]++ | \#.*+ )*+
    (?P<row>
        (?: (?P<states> (?: [^"\[(-]++ | "[^"]*+" )++ ) -> \s*+ )?
        (?P<entry>
            (?P<function> [^\W\d]\w*+ )?+ \s*+
            (?P<bracket> [\[(] )?+
            (?P<numbers> (?(bracket) (?: [^\])\#]++ | \#.*+ )++ | [0-9.eE+-]++ (?: \s*+/\s*+ [0-9.eE+-]++ )?+ ) )
            [\])]?+
            (?: [^\S\n]*+ worth \s++ (?P<worth> [0-9.eE+-]++ ) )?+
        )
    )
    (?: [\s;]++ | \#.*+ )*+
    """,
    re.VERBOSE,
)
# A state, without its quotes if it has any.
_STATE = re.compile(r'[\s,]*+"?((?<=")[^"]++|[^\s,"]++)"?')
_COMMENT = re.compile("#.*")

# Enough digits to subtract any two numbers of a bulk terminal exactly.
_EXACT = DecimalContext(prec=300)
# A sum of floats that is this close to 1 is surely within the tolerance when it is taken exactly.
_SAFE_TOLERANCE = 0.9 * float(ROW_TOLERANCE)


def decode_table(table: syntax.Table, child: Variable, parents: Sequence[Variable], context: Context) -> RowCPD | None:
    """Return the CPD of a table with a bulk body, and raise the faults of its probabilities.

    Return None unless the table has one row, of the right form, for each configuration of the parents.
    """
    assert isinstance(table.body, syntax.NumericRows | syntax.NumericEntry)
    body = table.body.span
    found = _ROW.findall(body.source.text, body.start, body.end)
    sizes = tuple(len(parent.states) for parent in parents)
    if len(found) != math.prod(sizes) or child.dimensions:
        return None
    _, states, _, functions, brackets, numbers, worths = zip(*found, strict=True)
    row_of = _row_of(states, parents)
    if row_of is None:
        return None
    if "#" in body.text:
        numbers = tuple(_COMMENT.sub("", text) for text in numbers)
    origin = Origin(
        spans=Matches(body, _ROW, _ROW.groupindex["row"]),
        entries=Matches(body, _ROW, _ROW.groupindex["entry"]),
        equivalent_sample_size=np.array([float(text or "nan") for text in worths]) if any(worths) else None,
    )

    if any(functions):
        density = _density(functions, numbers, child, origin)
        return None if density is None else RowCPD.of(sizes, row_of, density)
    rows = _categorical_rows(brackets, numbers, child, origin)
    if rows is None:
        return None

    def check_exactly(row: int) -> None:
        span = origin.entries[row]
        assert span
        distributions.read_parameters([parse_entry(span)], [span], child, context)

    recheck_doubtful_rows(rows.written, check_exactly)
    return RowCPD.of(sizes, row_of, rows)


def with_ordinary_body(table: syntax.Table) -> syntax.Table:
    """Return the table with a node for each row and number, in place of a bulk body."""
    if isinstance(table.body, syntax.NumericEntry):
        return replace(table, body=parse_entry(table.body.span))
    if isinstance(table.body, syntax.NumericRows):
        spans = Matches(table.body.span, _ROW, _ROW.groupindex["row"])
        return replace(table, body=[parse_row(span) for span in spans])
    return table


def recheck_doubtful_rows(probabilities: Array, check_exactly: Callable[[int], None]) -> None:
    """Raise the faults of all rows of a (rows, states) array of floats that are not distributions.

    Floats can only pass the rows that are clearly sound. Each other row's number goes to `check_exactly`, which has
    the last word, and raises a `SourceError` or a group of them.
    """
    doubtful = {invalid.row for invalid in check_rows(probabilities, _SAFE_TOLERANCE)}
    is_over_one = probabilities > 1
    if is_over_one.any():
        doubtful.update(np.flatnonzero(is_over_one.any(axis=1)).tolist())
    faults: list[Exception] = []
    for row in sorted(doubtful):
        try:
            check_exactly(row)
        except* SourceError as group:
            faults.extend(group.exceptions)
        if len(faults) >= MAX_ERRORS:
            break
    if faults:
        raise ExceptionGroup("faulty rows", faults)


def _row_of(states: Sequence[str], parents: Sequence[Variable]) -> Array | None:
    """Return the row for each configuration of the parents, or None if one has no row."""
    rows = {tuple(_STATE.findall(text)): row for row, text in enumerate(states)}
    configurations = product(*(parent.states for parent in parents))
    try:
        return np.array([rows[configuration] for configuration in configurations])
    except KeyError:
        return None


def _density(functions: Sequence[str], numbers: Sequence[str], child: Variable, origin: Origin) -> Parameters | None:
    """Return the parameters of rows such as `poisson(2.5)`, or None if they need a closer look."""
    keyword = functions[0]
    if child.is_discrete or set(functions) != {keyword} or keyword not in ROW_KINDS:
        return None
    kind, values = ROW_KINDS[keyword], _floats(numbers, 1)
    if values is None or len(kind.signatures[keyword] or ()) != 1:
        return None
    arguments = _DecodedArgument(keyword, values)
    with suppress(_InvalidArgument):
        return kind.from_arguments(arguments, child).with_origin(origin)
    return None


class _InvalidArgument(Exception):
    """A kind of distribution has refused a number in one of the rows."""


class _DecodedArgument(NamedTuple):
    """The `Arguments` of many rows that each have one number. `values` has the shape (rows, 1)."""

    keyword: str
    values: Array
    is_unknown: bool = False

    def numbers(self, position: int) -> Array:
        return self.values

    def require(self, position: int, is_valid: Array, message: str) -> None:
        if not is_valid.all():
            raise _InvalidArgument

    def components(self) -> "Sequence[_DecodedArgument]":
        return ()

    def weights(self) -> Sequence[Fraction]:
        return ()


def _categorical_rows(
    brackets: Sequence[str], numbers: Sequence[str], child: Variable, origin: Origin
) -> CategoricalRows | None:
    """Return the unchecked rows, or None unless each gives a probability for every state."""
    if not all(brackets):
        if child.true_position is None:
            return None
        numbers = [
            text if bracket else _with_complement(text, child.true_position)
            for bracket, text in zip(brackets, numbers, strict=True)
        ]
    values = _floats(numbers, len(child.states))
    return None if values is None else DecodedRows(values, numbers, origin=origin)


def _with_complement(probability: str, true_position: int) -> str:
    """Return the list for a Boolean variable that is true with this probability, without rounding."""
    numerator, _, denominator = probability.partition("/")
    complement = str(_EXACT.subtract(Decimal(denominator or 1), Decimal(numerator)))
    if denominator:
        complement += f"/{denominator}"
    return f"{probability},{complement}" if true_position == 0 else f"{complement},{probability}"


def _floats(rows: Sequence[str], width: int) -> Array | None:
    """Return a (rows, width) array, or None if a row has another length or divides by zero."""
    if any(row.count(",") != width - 1 for row in rows):
        return None
    joined = ",".join(rows)
    cells = joined.split(",")
    try:
        values = np.array([_ratio(cell) for cell in cells] if "/" in joined else cells, float)
    except (ValueError, ZeroDivisionError):
        return None
    return values.reshape(len(rows), width)


def _ratio(text: str) -> float:
    numerator, _, denominator = text.partition("/")
    return float(numerator) / float(denominator or 1)


def _exact_ratio(text: str) -> Fraction:
    numerator, _, denominator = text.partition("/")
    return Fraction(numerator) / Fraction(denominator or 1)


@dataclass(frozen=True, eq=False)
class DecodedRows(CategoricalRows):
    """Rows of floats, with the text that gives their exact values if those are ever wanted."""

    # For each row, its numbers with commas between them.
    texts: Sequence[str] = ()

    @property
    def has_ratios(self) -> bool:
        """Whether a number is written like 1/3, which no decimal can stand for."""
        return any("/" in text for text in self.texts)

    def written_fractions(self, rows: Iterable[int]) -> Array:
        """Return a (rows, states) array of the exact numbers, before they are divided by their sums."""
        return np.array([[_exact_ratio(cell) for cell in self.texts[row].split(",")] for row in rows], object)

    @cached_property
    def fractions(self) -> Array:
        values = self.written_fractions(range(len(self)))
        return read_only(values / values.sum(axis=1, keepdims=True))
