import gzip

import numpy as np
import pandas as pd
import pytest

import bnet
from bnet.sklearn import NaiveBayes

NET = bnet.loads(
    'var Town {"Köln", "=1+1", None}; var "Is wet"; var Depth real; P(Town) = ?; P("Is wet") = ?; P(Depth) = ?'
)
CLEAN = "Town,Is wet,Depth\nKöln,true,1.5\n=1+1,false,1234.25\nNone,,-2\nKöln,true,\n"


def fitted(tmp_path, content, name="t.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    net = NET.fit(tmp_path / name)
    return net.report.rows, net.query(["Town", "Is wet"]).to_dict(), net.log_probability({"Depth": 3.0})


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234").encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(",", " | ").encode("utf-8-sig"),
        "Rain, by town\n\nTown\n" + CLEAN.replace("\n", "\n\n") + ",,\n  \n",
        "sep=,\n" + CLEAN.upper().replace("IS WET", " is_wet ").replace("TRUE", "Yes").replace(",,", ",N/A,"),
        CLEAN.replace("\n", ",extra\n").replace("1234.25", '"1,234.25"').replace("=1+1", "'=1+1"),
        CLEAN.replace("\n", ",\n").replace("Depth,", "Depth"),
        CLEAN.replace("1.5", '"1,5"').replace("1234.25", '"1 234,25"').replace("-2", "−2").replace("\n", "\r"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, content):
    assert fitted(tmp_path, content) == fitted(tmp_path, gzip.compress(CLEAN.encode()), "clean.csv.gz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\n\n" + CLEAN.replace("None", "\nKoln"),
            r"t\.csv, row 7, column 'Town': .* 'Koln'; did you mean 'Köln'",
        ),
        (CLEAN.replace("-2", "deep"), "row 4, column 'Depth': 'deep' is not a number"),
        (CLEAN.replace("-2", "inf"), "row 4, column 'Depth'"),
        (CLEAN.replace("-2", '"2,5"'), "row 4, column 'Depth': '2,5' is not a number with '.' for decimals"),
        ('Depth\n"1,234"\n7\n', "row 2, column 'Depth': '1,234' could have a decimal comma or thousands"),
        (CLEAN.replace("1.5", "1,5"), "row 2: it has 4 cells, not 3"),
        (CLEAN.replace("Depth", "town ").replace("Town", "TOWN"), "2 columns for 'Town'"),
        ("a,b\n1,2\n", "no column of .* is named after a variable; it has a, b"),
        ("Town\n", "no rows to learn from"),
        ("", "is empty"),
        (b"PK\x03\x04", "save the sheet as CSV"),
    ],
)
def test_what_cannot_be_placed_is_named(tmp_path, content, message):
    with pytest.raises(bnet.DataError, match=message):
        fitted(tmp_path, content)


def test_a_misspelt_header_is_not_taken_for_a_hidden_variable_silently(tmp_path):
    with pytest.warns(bnet.BnetWarning) as caught:
        fitted(tmp_path, CLEAN.replace("Depth", "Dpeth"))
    assert "should it be called 'Depth'?" in str(caught[0].message)


def test_chunks_change_nothing(tmp_path, monkeypatch):
    content = CLEAN + CLEAN.partition("\n")[2] * 50
    rows, joint, density = fitted(tmp_path, content)
    monkeypatch.setattr("bnet.data.delimited._BLOCK_BYTES", 64)
    assert fitted(tmp_path, content) == (rows, joint, pytest.approx(density))
    with pytest.raises(bnet.DataError, match="row 206"):
        fitted(tmp_path, content + "Bonn,,\n")


@pytest.mark.parametrize(
    ("encoding", "state"), [("utf-8", "ö€😀"), ("utf-8-sig", "öö"), ("utf-16", "ö😀"), ("cp1252", "ö€")]
)
def test_the_encoding_is_found_wherever_the_head_of_a_long_file_ends(tmp_path, monkeypatch, encoding, state):
    net = bnet.loads(f'var A {{"{state}", x}}; P(A) = [0.25, 0.75]')
    (tmp_path / "t.csv").write_text("A\n" + f"{state}\n" * 50, encoding=encoding)
    for head_bytes in range(64, 84, 2 if encoding == "utf-16" else 1):
        monkeypatch.setattr("bnet.data.delimited._HEAD_BYTES", head_bytes)
        assert np.exp(net.log_likelihood(tmp_path / "t.csv")) == pytest.approx([0.25] * 50)


def test_a_row_of_totals_is_left_out_with_a_warning(tmp_path):
    with pytest.warns(bnet.BnetWarning, match="row of totals"):
        assert fitted(tmp_path, CLEAN + "Total,,1233.75\n") == fitted(tmp_path, CLEAN)


@pytest.mark.parametrize("categories", [["b", "a", "unused"], [True, False], [2.5, 1], [*range(126)], [*range(300)]])
def test_pandas_categories_read_as_their_values_do(categories):
    states = [str(each).lower() for each in reversed(categories)]
    shares = np.arange(1, len(states) + 1) / sum(range(len(states) + 1))
    net = bnet.Builder().add("A", shares, states=states).build()
    cells = pd.Categorical.from_codes([1, -1, 0, -1, len(categories) - 1], categories)
    expected = np.log([shares[-2], 1, shares[-1], 1, shares[0]])
    for table in {"A": cells}, pd.DataFrame({"A": cells}):
        assert net.log_likelihood(table) == pytest.approx(expected)


@pytest.mark.parametrize("state", ["_", "__", "_ _"])
def test_an_empty_cell_is_missing_and_no_loose_spelling_of_a_state(state):
    net = bnet.loads(f'var A {{"{state}", x}}; P(A) = [0.25, 0.75]')
    assert net.log_likelihood({"A": ["", " ", None, state]}) == pytest.approx(np.log([1, 1, 1, 0.25]))


def test_pandas_categories_with_missing_values_give_the_same_features_as_their_values():
    frame = pd.DataFrame({"Kind": ["x", "y", None, "x"], "Size": [1, None, 2, 1], "Empty": None, "Class": [*"aabb"]})
    plain, coded = (
        NaiveBayes().fit(each.drop(columns="Class"), each["Class"]) for each in (frame, frame.astype("category"))
    )
    assert coded.network_.variables["Kind"].states == plain.network_.variables["Kind"].states == ("x", "y")
    assert coded.network_.variables["Size"].states == ("1", "2")


@pytest.mark.parametrize("blank", ["", "  ", "\t"])
def test_a_blank_line_in_one_column_is_no_row_but_might_have_meant_a_missing_value(tmp_path, blank):
    (tmp_path / "t.csv").write_text(f'Burglary\ntrue\n{blank}\n?\n""\nfalse\n{blank}\n')
    with pytest.warns(bnet.BnetWarning, match="if they stand for gaps"):
        logs = bnet.example("burglary").log_likelihood(tmp_path / "t.csv")
    assert np.exp(logs) == pytest.approx([0.001, 1, 1, 0.999])
