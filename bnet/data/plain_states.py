"""Reading many columns of states at once, in the ordinary case that every cell names a state or is missing.

A call into Arrow or pandas takes as long as reading a thousand cells, so short columns are joined and read as one.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bnet.arrays import Array
from bnet.data.categoricals import Categorical
from bnet.data.cells import code_type, distinct
from bnet.data.values import MISSING, UNKNOWN_STATE, state_index
from bnet.kernels.threads import in_threads
from bnet.variables import Variable

# Fewer cells than this are read sooner than a thread is started.
CELLS_FOR_THREADS = 2**19
_CELLS_IN_A_BLOCK = 2**16
# This bounds the table of all pairs of a column and a text.
_COLUMNS_IN_A_BLOCK = 64
_PLAIN_TYPES = {pa.string(), pa.large_string(), pa.string_view(), pa.bool_(), pa.int8(), pa.int64(), pa.float64()}
_PLAIN_TYPE_IDS = {each.id for each in _PLAIN_TYPES}


def read_plain_states(variables: Mapping[str, Variable], columns: Mapping[str, Any], count: int) -> dict[str, Array]:
    """Return what `StateReader` would for those columns, of `count` cells, that are of a plain type and have no fault.

    The mappings are by title. A column is a `Categorical`, an Arrow array or a sparse matrix. No variable has bins.
    """
    indices = {}
    by_type = defaultdict(list)
    for title, variable in variables.items():
        cells = columns[title]
        if isinstance(cells, Categorical):
            if (of_column := _of_categorical(variable, cells)) is not None:
                indices[title] = of_column
        elif isinstance(cells, pa.Array) and (type_id := cells.type.id) in _PLAIN_TYPE_IDS:
            by_type[type_id].append(title)

    def read_block(titles: Sequence[str]) -> list[tuple[str, Array]]:
        return list(_of_block(titles, [variables[title] for title in titles], [columns[title] for title in titles]))

    width = min(max(1, _CELLS_IN_A_BLOCK // count), _COLUMNS_IN_A_BLOCK)
    blocks = [titles[first : first + width] for titles in by_type.values() for first in range(0, len(titles), width)]
    is_large = count * len(variables) >= CELLS_FOR_THREADS
    for block in in_threads(read_block, blocks) if is_large else map(read_block, blocks):
        indices.update(block)
    return indices


def _of_categorical(variable: Variable, cells: Categorical) -> Array | None:
    """Return the index of each cell's state, or None if some category names no state."""
    states = variable.states
    if cells.texts is states or cells.texts == states:
        return cells.codes.copy()
    of_texts = []
    for text in cells.texts:
        of_texts.append(_index(variable, text))
        if of_texts[-1] == UNKNOWN_STATE:
            return None
    return np.array([*of_texts, MISSING], code_type(len(states))).take(cells.codes)


def _of_block(
    titles: Sequence[str], variables: Sequence[Variable], columns: Sequence[Any]
) -> Iterator[tuple[str, Array]]:
    """Yield the title and the states' indices of each of some columns of one type and length, unless it has a fault."""
    texts, codes = distinct(pa.concat_arrays(columns) if len(columns) > 1 else columns[0])
    if len(columns) == 1:
        if (indices := _of_categorical(variables[0], Categorical(tuple(texts[:-1]), codes))) is not None:
            yield titles[0], indices.astype(code_type(len(variables[0].states)), copy=False)
        return

    # Each column has a stretch of the table, which begins with the code -1.
    pairs = codes.reshape(len(columns), -1) + (np.arange(len(columns)) * len(texts) + 1)[:, None]
    table = np.zeros(len(columns) * len(texts), code_type(max(len(variable.states) for variable in variables)))
    table[pairs] = 1
    seen = table.nonzero()[0]
    column_numbers, text_numbers = np.divmod(seen, len(texts))
    table[seen] = [
        _index(variables[column], texts[text - 1])
        for column, text in zip(column_numbers.tolist(), text_numbers.tolist(), strict=True)
    ]
    faulty = set(column_numbers[table[seen] == UNKNOWN_STATE].tolist())
    for column, indices in enumerate(table.take(pairs)):
        if column not in faulty:
            yield titles[column], indices


def _index(variable: Variable, text: str) -> int:
    """Return `state_index`, sooner for the empty text and for an exact name."""
    index = variable.positions.get(text) if text else MISSING
    return state_index(variable, text) if index is None else index
