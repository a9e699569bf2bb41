"""The rows of a distribution as the language writes them, with nothing lost."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from bnet.language.numeric_rows import DecodedRows
from bnet.language.tokens import KEYWORDS
from bnet.model.blocks import Parameters
from bnet.model.densities import GaussianMixture, Poisson
from bnet.model.state_diagrams import Choice, DiagramState
from bnet.model.tables import ROW_TOLERANCE, CategoricalRows
from bnet.notation import decimal_text, fraction_text, quoted, spell
from bnet.variables import Variable


def entry_texts(block: Parameters, rows: Sequence[int], variable: Variable, *, named: bool) -> list[str]:
    if isinstance(block, CategoricalRows):
        texts = [_discrete(numbers, variable, named) for numbers in _number_texts(block, rows)]
    elif isinstance(block, Poisson):
        texts = [f"poisson({decimal_text(rate)})" for rate in block.rates[list(rows)].tolist()]
    else:
        texts = [_mixture(block, row, variable) for row in rows]
    return _with_worth(texts, block, rows)


def choice_text(choice: Choice, symbol: Variable) -> str:
    """What follows `->` or `emissions` in a diagram."""
    if not isinstance(choice.block, CategoricalRows):
        return entry_texts(choice.block, [0], symbol, named=True)[0]
    names, (numbers,) = [state_text(outcome, "end") for outcome in choice.outcomes], _number_texts(choice.block, [0])
    pairs = ", ".join(f"{name}: {number}" for name, number in zip(names, numbers, strict=True))
    return names[0] if len(names) == 1 else _with_worth([f"{{{pairs}}}"], choice.block, [0])[0]


def state_text(state: DiagramState, silent: str) -> str:
    return silent if state is None else quoted(state) if state in ("start", "end", *KEYWORDS) else spell(state)


def _with_worth(texts: list[str], block: Parameters, rows: Sequence[int]) -> list[str]:
    if block.origin.worth is None:
        return texts
    stated = dict(enumerate(block.origin.worth.tolist()))
    worths = [stated.get(row, np.nan) for row in rows]
    return [
        f"{text} worth {decimal_text(worth)}" if worth >= 0 else text for text, worth in zip(texts, worths, strict=True)
    ]


def exact_text(value: Fraction) -> str:
    """A decimal if there is a short one."""
    return decimal_text(float(value)) if Fraction(repr(float(value))) == value else fraction_text(value)


def _number_texts(block: CategoricalRows, rows: Sequence[int]) -> Iterable[list[str]]:
    if isinstance(block, DecodedRows) and block.has_ratios:
        written = block.written_fractions(rows)
    else:
        written = block.written[list(rows)]
    if written.dtype == object:
        return ([*map(exact_text, row if abs(sum(row) - 1) <= ROW_TOLERANCE else row / sum(row))] for row in written)
    totals = written.sum(axis=1)
    are_shares = (abs(totals - 1) < float(ROW_TOLERANCE) / 2) & (written.max(axis=1) <= 1)
    are_counts = ~are_shares & (written == written.round(2)).all(axis=1) & (totals < 1e12)
    values = np.where((are_shares | are_counts)[:, None], written, block.floats[list(rows)]).tolist()
    return (
        [_quotient(count, total) for count in row] if is_counts else [*map(decimal_text, row)]
        for row, total, is_counts in zip(values, totals.round(2).tolist(), are_counts.tolist(), strict=True)
    )


def _quotient(count: float, total: float) -> str:
    return f"{decimal_text(count)}/{decimal_text(total)}" if 0 < count < total else str(int(count > 0))


def _discrete(numbers: Sequence[str], variable: Variable, named: bool) -> str:
    """A Boolean variable gets one number, if the other follows from it exactly."""
    if variable.true_position is not None and ("/" in "".join(numbers) or sum(map(Decimal, numbers)) == 1):
        return numbers[variable.true_position]
    if not named:
        return f"[{', '.join(numbers)}]"
    pairs = (
        f"{spell(state)}: {number}" for state, number in zip(variable.states, numbers, strict=True) if number != "0"
    )
    return f"{{{', '.join(pairs)}}}"


def _mixture(block: GaussianMixture, row: int, variable: Variable) -> str:
    def numbers(values: Sequence[float]) -> str:
        return f"[{', '.join(map(decimal_text, values))}]" if variable.dimensions else decimal_text(values[0])

    parts = zip(block.weights[row].tolist(), block.means[row].tolist(), block.deviations[row].tolist(), strict=True)
    normals = [
        (weight, f"normal({numbers(mean)}, {numbers(deviation)})") for weight, mean, deviation in parts if weight
    ]
    if len(normals) == 1:
        return normals[0][1]
    gap = "\n    " if variable.dimensions else ""
    return (
        f"mixture({gap}"
        + f",{gap or ' '}".join(f"{decimal_text(weight)}: {normal}" for weight, normal in normals)
        + ")"
    )
