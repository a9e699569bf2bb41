"""The rows of a distribution as the language writes them, with nothing lost."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import cast

import numpy as np

from bnet.cpds.arguments import Argument, Call
from bnet.cpds.categorical import ROW_TOLERANCE, CategoricalRows
from bnet.cpds.logistic import LogisticRows
from bnet.cpds.parameters import Density, Parameters
from bnet.cpds.sparse import Choice
from bnet.expressions.arithmetic import exact_text
from bnet.language.numeric_rows import DecodedRows
from bnet.language.tokens import KEYWORDS, call_terminal
from bnet.model.state_diagrams import DiagramState
from bnet.notation import decimal_text, quoted, spell
from bnet.variables import Variable

# Beyond this, a float cannot hold a sum of counts with two decimals exactly.
_LARGEST_TOTAL_COUNT = 1e12
_LONGEST_MATRIX_ON_A_LINE = 50


def entry_texts(parameters: Parameters, rows: Sequence[int], variable: Variable, *, named: bool) -> list[str]:
    """Return what follows `->` or `=` for each of these rows. With `named`, probabilities have their states' names."""
    if isinstance(parameters, CategoricalRows):
        # The rows of a curve have no entries of their own.
        plain = parameters.plain if isinstance(parameters, LogisticRows) else parameters
        texts = [_categorical_text(numbers, variable, named) for numbers in _number_texts(plain, rows)]
    else:
        texts = [_call_text(cast(Density, parameters).to_arguments(row, variable), variable) for row in rows]
    return _with_sample_sizes(texts, parameters, rows)


def choice_text(choice: Choice, symbol: Variable) -> str:
    """Return what follows `->` or `emits` in a state diagram."""
    if not choice.outcomes:
        return entry_texts(choice.parameters, [0], symbol, named=True)[0]
    names = [diagram_state_text(outcome, "end") for outcome in choice.outcomes]
    if len(names) == 1:
        return names[0]
    (numbers,) = _number_texts(choice.probabilities, [0])
    pairs = ", ".join(f"{name}: {number}" for name, number in zip(names, numbers, strict=True))
    return _with_sample_sizes([f"{{{pairs}}}"], choice.parameters, [0])[0]


def diagram_state_text(state: DiagramState, boundary: str) -> str:
    """Return the name of a diagram's state, or for None the word `boundary`, which is `start` or `end`."""
    if state is None:
        return boundary
    is_keyword = (
        state in ("start", "end") or state in KEYWORDS or call_terminal(state) in ("DISTRIBUTION", "CAUSAL_MODEL")
    )
    return quoted(state) if is_keyword else spell(state)


def _with_sample_sizes(texts: list[str], parameters: Parameters, rows: Sequence[int]) -> list[str]:
    """Add `worth` to the text of each row that has an equivalent sample size."""
    if parameters.origin.equivalent_sample_size is None:
        return texts
    sizes = parameters.origin.equivalent_sample_size.tolist()
    result = []
    for text, row in zip(texts, rows, strict=True):
        is_stated = row < len(sizes) and sizes[row] >= 0
        result.append(f"{text} worth {decimal_text(sizes[row])}" if is_stated else text)
    return result


def _number_texts(parameters: CategoricalRows, rows: Sequence[int]) -> Iterator[list[str]]:
    """Yield the probabilities of each row: as they were written, or as quotients if they were learned from counts."""
    if isinstance(parameters, DecodedRows) and parameters.has_ratios:
        written = parameters.written_fractions(rows)
    else:
        written = parameters.written[list(rows)]
    if written.dtype == object:
        for fractions in written:
            total = sum(fractions)
            sums_to_one = abs(total - 1) <= ROW_TOLERANCE
            yield [exact_text(value) for value in (fractions if sums_to_one else fractions / total)]
        return
    totals = written.sum(axis=1)
    are_probabilities = (abs(totals - 1) < float(ROW_TOLERANCE) / 2) & (written.max(axis=1) <= 1)
    # Rounding a vast number would overflow.
    rounded = np.minimum(written, _LARGEST_TOTAL_COUNT).round(2)
    are_counts = (totals < _LARGEST_TOTAL_COUNT) & (written == rounded).all(axis=1)
    for position, row in enumerate(rows):
        if are_probabilities[position]:
            yield [decimal_text(value) for value in written[position].tolist()]
        elif are_counts[position]:
            total = float(totals[position].round(2))
            yield [_quotient_text(count, total) for count in written[position].tolist()]
        else:
            yield [decimal_text(value) for value in parameters.floats[row].tolist()]


def _quotient_text(count: float, total: float) -> str:
    if count == 0:
        return "0"
    if count >= total:
        return "1"
    return f"{decimal_text(count)}/{decimal_text(total)}"


def _categorical_text(numbers: Sequence[str], variable: Variable, named: bool) -> str:
    """Return a row as text. A Boolean variable gets one number, if the other follows from it exactly."""
    if variable.true_position is not None:
        has_fractions = any("/" in number for number in numbers)
        if has_fractions or sum(map(Decimal, numbers)) == 1:
            return numbers[variable.true_position]
    if not named:
        return f"[{', '.join(numbers)}]"
    pairs = zip(variable.states, numbers, strict=True)
    return "{" + ", ".join(f"{spell(state)}: {number}" for state, number in pairs if number != "0") + "}"


def _call_text(call: Call, variable: Variable) -> str:
    arguments = [_argument_text(argument, variable) for argument in call.arguments]
    is_mixture_of_vectors = variable.dimensions > 0 and isinstance(call.arguments[0], tuple)
    if is_mixture_of_vectors:
        return f"{call.keyword}(\n    " + ",\n    ".join(arguments) + ")"
    return f"{call.keyword}({', '.join(arguments)})"


def _argument_text(argument: Argument, variable: Variable) -> str:
    if isinstance(argument, tuple):
        weight, component = argument
        return f"{decimal_text(weight)}: {_call_text(component, variable)}"
    if isinstance(argument, list):
        items = [_argument_text(item, variable) for item in argument]
        is_long_matrix = isinstance(argument[0], list) and sum(map(len, items)) > _LONGEST_MATRIX_ON_A_LINE
        return "[\n    " + ",\n    ".join(items) + "]" if is_long_matrix else f"[{', '.join(items)}]"
    return decimal_text(argument)
