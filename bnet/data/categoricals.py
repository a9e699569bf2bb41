"""Columns of states in memory, coded without Arrow, whose conversions take longer than a short column is worth."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bnet.arrays import Array
from bnet.data import spelling

# A code is one signed byte.
_MOST_STATES = 127
_MISSING_AS_BYTE = 255
_CACHED_DOMAINS = 4096

# The batches of one frame share the types of its columns. Those are slow to hash, so they are known by identity.
_known_types: dict[int, tuple[Any, tuple[str, ...]]] = {}


@dataclass(slots=True)
class Categorical:
    """A column as the index of each cell's text, or -1 if it is missing."""

    texts: tuple[str, ...]
    codes: Array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> "Categorical":
        return Categorical(self.texts, self.codes[rows])

    def to_arrow(self) -> Any:
        """Return the same cells as an Arrow array."""
        indices = pa.array(self.codes, mask=self.codes < 0)
        return pa.DictionaryArray.from_arrays(indices, pa.array(self.texts, pa.string()), safe=False)


def as_categorical(cells: Any, states: tuple[str, ...]) -> Categorical | None:
    """Return a column that is expected to hold these states as a `Categorical`, or None if only Arrow can read it."""
    if isinstance(cells, Categorical):
        return cells
    is_of_pandas = type(cells).__name__ == "Categorical"  # The test must not import pandas.
    if is_of_pandas:
        texts = _category_texts(cells.dtype, states)
        # The public `codes` makes a view, which takes as long as all the rest.
        return None if texts is None else Categorical(texts, cells._codes if hasattr(cells, "_codes") else cells.codes)
    holds_objects = type(cells) is list or (type(cells) is np.ndarray and cells.dtype.kind in "OU")
    if not holds_objects or len(states) > _MOST_STATES:
        return None
    try:
        codes = bytearray(map(_byte_of_cell(states).__getitem__, cells if type(cells) is list else cells.tolist()))
    except (KeyError, TypeError):
        return None
    return Categorical(states, np.frombuffer(codes, np.int8))


def _category_texts(dtype: Any, states: tuple[str, ...]) -> tuple[str, ...] | None:
    """Return the categories of a pandas type, if they are all texts. If they equal `states`, it is that tuple."""
    if known := _known_types.get(id(dtype)):
        return known[1]
    categories = dtype.categories
    if type(categories.array).__name__ == "ArrowStringArray":
        texts = tuple(categories.array.__arrow_array__().to_numpy().tolist())
    elif categories.dtype.kind == "O" and all(isinstance(text, str) and text.isprintable() for text in categories):
        texts = tuple(categories)
    else:
        return None
    texts = states if texts == states else texts
    if len(_known_types) >= _CACHED_DOMAINS:
        _known_types.clear()
    if len(texts) <= _MOST_STATES:
        _known_types[id(dtype)] = dtype, texts
    return texts


@functools.lru_cache(_CACHED_DOMAINS)
def _byte_of_cell(states: tuple[str, ...]) -> dict[object, int]:
    """Return the code of each state's exact name, of truth values and of gaps. A NaN is found only by its identity."""
    codes: dict[object, int] = {state: index for index, state in enumerate(states)}
    names = spelling.Names(states)
    for truth in (False, True) if len(states) == 2 else ():
        # As a key, a truth value stands for the number that it equals too.
        index = names.find(spelling.cell_text(truth))
        if index is not None and index == names.find(str(int(truth))):
            codes[truth] = index
    return codes | dict.fromkeys([None, "", np.nan, math.nan], _MISSING_AS_BYTE)
