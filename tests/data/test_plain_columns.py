"""The short cuts for ordinary columns, which must read what Arrow and the general reader do."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnet
from bnet.data.buffers import codes_in_numpy, floats_in_numpy, numbers_in_arrow
from bnet.data.reading import Reader

NET = bnet.loads("""
    var A, D {low, high, NA}; var B; var C {0, 1, 2}; var E {0, 1}
    P(A) = uniform; P(B) = 0.5; P(C) = uniform; P(D) = uniform; P(E) = uniform
""")
TEXTS = ["low", "high", "NA", " HIGH", "true", "no", "0", "1", "2.0", "", "?", "other", None]
FORMS = {
    "lists": lambda columns: columns,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "texts": lambda columns: pd.DataFrame(columns, dtype="str"),
    "categories": lambda columns: pd.DataFrame(columns, dtype="str").astype("category"),
    "categories of objects": lambda columns: {
        name: pd.Categorical(cells, pd.Index(TEXTS[:-1], dtype=object)) for name, cells in columns.items()
    },
    "arrow": lambda columns: pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()}),
}


def read(table):
    reader = Reader(table, NET._document.model, lenient=True)
    (records,) = reader
    return {name: codes.tolist() for name, codes in records.columns.items()}, reader.notes


def read_generally(columns):
    """Dictionary arrays take none of the short cuts."""
    return read({name: pa.array(cells).dictionary_encode() for name, cells in columns.items()})


@pytest.mark.parametrize("form", FORMS)
@given(st.fixed_dictionaries(dict.fromkeys("ABCDE", st.lists(st.sampled_from(TEXTS), min_size=2, max_size=2))))
def test_texts_mean_the_same_in_every_form(form, columns):
    assert read(FORMS[form](columns)) == read_generally(columns)


@pytest.mark.parametrize("cells", [[True, None, False], [1, 0, None], [1.0, None, 0.0], [2, 1, 0]])
def test_truth_values_and_numbers_mean_what_their_texts_do(cells):
    columns = dict.fromkeys("BCE", cells)
    assert read(columns) == read_generally(columns)


@given(st.lists(st.none() | st.integers(-(2**54), 2**54) | st.floats(), min_size=1, max_size=20))
def test_numbers_become_what_arrow_makes_of_them(cells):
    for column in cells, np.array(cells, float)[::2]:
        if (ours := numbers_in_arrow(column)) is not None:
            assert ours.to_pylist() == pa.array(column, from_pandas=True).to_pylist()


@given(st.lists(st.none() | st.integers(0, 100), max_size=30), st.integers(0, 20))
def test_a_slice_with_nulls_comes_back_from_arrow(cells, first):
    codes, floats = pa.array(cells, pa.int16())[first:], pa.array(cells, pa.float64())[first:]
    assert codes_in_numpy(codes).tolist() == [-1 if cell is None else cell for cell in cells[first:]]
    np.testing.assert_array_equal(
        floats_in_numpy(floats), [math.nan if cell is None else cell for cell in cells[first:]]
    )
