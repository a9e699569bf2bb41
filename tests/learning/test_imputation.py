"""Filling gaps, against enumeration and against a query for each row."""

import csv
import datetime
import decimal
import gzip
import pickle
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import bnet
from bnet.inference.rows import buckets
from tests.tables_with_gaps import CLINIC, observed_rows, random_case, with_gaps

PAIR = "var A, B; P(A) = 0.3; P(B | A) { true -> 0.9; false -> 0.2 }"


def quietly_imputed(net, table):
    with warnings.catch_warnings(action="ignore", category=bnet.BnetWarning):
        return net.impute(table)


@pytest.mark.parametrize("most_entries", [2**14, 3], ids=["buckets", "some queries"])
@pytest.mark.parametrize("seed", range(20))
def test_gaps_get_the_marginal_map(seed, most_entries, monkeypatch):
    monkeypatch.setattr(buckets, "_MOST_ENTRIES_IN_A_ROW", most_entries)
    spec, net, table = random_case(seed, rows=12)
    filled = quietly_imputed(net, table)
    assert list(filled) == list(table)
    for row, given in enumerate(observed_rows(table)):
        gaps = [name for name in table if name not in given]
        joint, states = spec.joint(gaps, given), tuple(filled[name][row] for name in gaps)
        assert all(filled[name][row] == state for name, state in given.items())
        if max(joint.values()) == 0:
            assert states == (None,) * len(gaps)
        else:
            assert joint[states] == max(joint.values())


def test_the_states_are_jointly_likeliest_and_a_latent_variable_is_summed_out():
    net = bnet.loads("var A, B; P(A) = 0.4; P(B | A) { true -> 1; false -> 0.5 }")
    assert net.impute({"A": [None], "B": [None]})["A"].tolist() == ["true"]
    assert net.impute({"A": [None]})["A"].tolist() == ["false"]


@pytest.mark.parametrize("name", ["pumping_station", "asia", "dice", "redundancy"])
def test_compact_tables_and_definitions(name):
    net = bnet.example(name)
    sample = net.sample(25, seed=1)
    table = with_gaps(sample, 0.3, seed=2)
    filled = net.impute(table)
    for row, given in enumerate(observed_rows(table)):
        if gaps := [name for name in table if name not in given and sample[name].dtype == object]:
            best = net.most_likely(gaps, given=given)
            found = net.probability({name: filled[name][row] for name in gaps}, given=given)
            assert found == pytest.approx(best.probability)


def test_a_small_memory_limit_takes_the_rows_in_pieces():
    net = bnet.example("asia")
    table = with_gaps(net.sample(300, seed=1), 0.4, seed=2)
    assert net.with_memory_limit(4000).impute(table).to_pandas().equals(net.impute(table).to_pandas())


@pytest.mark.parametrize("latent", [None, "Smokes", "Weight"])
def test_numbers_get_their_means_given_the_filled_states(latent):
    net = bnet.loads(CLINIC)
    table = with_gaps(net.sample(40, seed=1), 0.35, seed=2)
    table.pop(latent, None)
    filled = net.impute(table)
    for row, given in enumerate(observed_rows(table)):
        gaps = [name for name in table if name not in given]
        discrete = [name for name in gaps if net.variables[name].states]
        states = dict(net.most_likely(discrete, given=given).states) if discrete else {}
        means = {name: net.query(name, given=given | states).mean for name in gaps if name not in states}
        assert {name: filled[name][row] for name in table} == pytest.approx(given | states | means)


def test_vectors_and_definitions_of_numbers():
    net = bnet.loads(
        "var A; var V real[2]; var X real; P(A) = 0.3; P(X) = normal(1, 1); let Twice = 2 * X; let Big = X > 2\n"
        "P(V | A) { true -> normal([1, 2], [1, 1]); false -> normal([5, 6], [1, 1]) }"
    )
    gap = [None] * 3
    table = {
        "A": [True, None, None],
        "V[0]": gap,
        "V[1]": gap,
        "X": [3, None, None],
        "Twice": [None, 1, None],
        "Big": gap,
    }
    filled = net.impute(table)
    assert (filled["V[0]"].tolist(), filled["V[1]"].tolist()) == ([1, 5, 5], [2, 6, 6])
    assert filled["Big"].tolist() == ["true", "false", "false"]
    truncated = net.query("X", given="not Big").mean
    assert filled["X"] == pytest.approx([3, 0.5, truncated])
    assert filled["Twice"] == pytest.approx([6, 1, 2 * truncated])


def test_exact_relations_fill_gaps_or_make_a_row_impossible():
    net = bnet.loads(
        "var A; var X, Y real; P(A) = 0.5; P(X | A) { true -> exactly(0); false -> normal(5, 1) }\n"
        "P(Y | X) = exactly(2 * X)"
    )
    with pytest.warns(bnet.BnetWarning, match="kept 1 impossible row unfilled: the table, row 2"):
        filled = net.impute({"A": [None] * 3, "X": [0, None, 1], "Y": [None, 8, 5]})
    assert filled["A"].tolist() == ["true", "false", None]
    assert [*filled["X"], *filled["Y"]] == pytest.approx([0, 4, 1, 0, 8, 5])


def test_a_number_without_an_exact_mean_stays_a_gap():
    net = bnet.loads("var N, X real; P(N) = poisson(2); P(X) = normal(4, 1)")
    with pytest.warns(bnet.BnetWarning, match="left some gaps unfilled.*'N' is poisson"):
        filled = net.impute({"N": [None, 3], "X": [None, 1]})
    assert np.array_equal(filled["N"], [np.nan, 3], equal_nan=True)
    assert filled["X"].tolist() == [4, 1]


def test_the_command_loses_nothing(run):
    Path("m.bn").write_text(PAIR + "; var Age bins(18, 65); P(Age | A) { true -> [1, 0, 0]; false -> [0, 1, 0] }")
    lines = [
        "Survey of 2024",
        "id;a;note;B;Age;note",
        "007;yes;=1+1;;3,5;-1e-05",
        '008;;"two\nlines";no;;NA',
        "009;maybe;'=2;?;40;",
        "010;yes;;;40;x",
        "011;no;;yes;20;",
    ]
    Path("t.csv").write_text("\n".join(lines))
    status, output, messages = run("impute", "m.bn", "t.csv", "-o", "out.csv")
    assert (status, output) == (0, "filled 4 cells in a table of 5 rows\n  a    1\n  B    2\n  Age  1\n")
    assert "kept 1 cell with an unknown state, which told nothing (1 in A); the first is in t.csv, row 6" in messages
    assert "kept 1 impossible row unfilled: t.csv, row 7" in messages
    with open("out.csv", newline="") as file:
        assert list(csv.reader(file)) == [
            ["id", "a", "note", "B", "Age", "note.1"],
            ["007", "yes", "'=1+1", "yes", "3,5", "-1e-05"],
            ["008", "no", "two\nlines", "no", "18..65", "NA"],
            ["009", "maybe", "'=2", "no", "40", ""],
            ["010", "yes", "", "", "40", "x"],
            ["011", "no", "", "yes", "20", ""],
        ]


def test_spare_separators_go_and_a_second_run_changes_nothing(run):
    Path("m.bn").write_text(PAIR)
    Path("t.csv").write_text(",A,=note,,\nr1,,=x,,\nr2,true,,,\n")
    for source, copy in ("t.csv", "once.csv"), ("once.csv", "twice.csv"):
        run("impute", "m.bn", source, "-o", copy)
        assert Path(copy).read_text() == ",A,'=note\nr1,false,'=x\nr2,true,\n"


def test_a_wrong_output_is_refused_before_the_table_is_read(run):
    status, _, messages = run("impute", "asia", "absent.csv", "-o", "out.txt")
    assert status == 1
    assert "cannot write a table to out.txt" in messages


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "id": [2**60 + 1, 2, 3, 4],
            "A": [True, None, None, False],
            "when": pd.to_datetime(["2024-01-01 10:30", None, "2024-03-01 00:00", "2024-04-01 00:00"]),
            "B": [None, 1.0, 0.0, None],
            "visits": pd.array([1, None, 3, 4], "Int64"),
            "name": ["a", None, "c", "d"],
            "share": [0.1, np.nan, 0.3, 0.4],
        }
    )


@pytest.mark.parametrize("kind", ["pandas", "dask", "parquet"])
def test_other_columns_keep_their_values(frame, kind, tmp_path):
    frame.to_parquet(tmp_path / "t.parquet")
    table = {"pandas": frame, "dask": dd.from_pandas(frame, npartitions=2), "parquet": tmp_path / "t.parquet"}[kind]
    filled = pickle.loads(pickle.dumps(bnet.loads(PAIR).impute(table)))
    assert [state.lower() for state in filled["A"]] == ["true", "true", "false", "false"]
    assert filled["B"].tolist() == ["1", "1", "0", "0"]
    assert filled["name"].tolist() == ["a", None, "c", "d"]
    result = filled.to_pandas()
    assert list(result) == list(frame)
    assert result[["id", "when", "share"]].equals(frame[["id", "when", "share"]])
    assert result["visits"].astype("Int64").equals(frame["visits"])
    assert "1152921504606846977" in repr(filled)


def test_dates_and_gaps_in_a_csv_file(tmp_path):
    table = {"A": [True, None], "day": [datetime.date(2024, 2, 29), None], "x": [None, 0.5], "tags": [[1, 2], None]}
    bnet.loads(PAIR).impute(table).save(tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == 'A,day,x,tags\ntrue,2024-02-29,,"[1, 2]"\nfalse,,0.5,\n'


def test_a_gap_in_the_only_column_is_no_empty_line(tmp_path):
    quietly_imputed(bnet.loads("var N real; P(N) = poisson(2)"), {"N": [None, 3]}).save(tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "N\n?\n3.0\n"


def test_a_table_without_rows():
    filled = bnet.loads(PAIR).impute({"id": [], "A": []})
    assert (list(filled), len(filled)) == (["id", "A"], 0)


def typed_frame():
    return pd.DataFrame(
        {
            "A": [True, None, False],
            "id": pd.array([2**60 + 1, None, 3], "Int64"),
            "when": pd.to_datetime(["2024-01-01", None, "2024-07-01"]).tz_localize("Europe/Oslo"),
            "wait": pd.to_timedelta([1, 2, None], unit="D"),
            "paid": [True, None, False],
            "price": [decimal.Decimal("1.10"), None, decimal.Decimal("2.00")],
            "note": ["'=1", None, ""],
        }
    )


def test_other_columns_keep_their_types():
    net, frame = bnet.loads(PAIR), typed_frame()
    filled = net.impute(frame)
    for table in filled, pickle.loads(pickle.dumps(filled)), net.impute(filled):
        pd.testing.assert_frame_equal(table.to_pandas().drop(columns="A"), frame.drop(columns="A"))


def test_a_parquet_file_keeps_its_other_columns(tmp_path):
    typed_frame().assign(tags=[[1, 2], None, []]).to_parquet(tmp_path / "t.parquet")
    bnet.loads(PAIR).impute(tmp_path / "t.parquet").save(tmp_path / "out.parquet")
    before, after = (pq.read_table(tmp_path / name).drop_columns("A") for name in ("t.parquet", "out.parquet"))
    assert after.equals(before)


def test_categories_keep_their_values():
    frame = pd.DataFrame({"A": [True, None], "n": pd.Categorical([5, None]), "bin": pd.cut([1, 9], [0, 2, 10])})
    filled = bnet.loads(PAIR).impute(frame).to_polars()
    assert (filled["n"].to_list(), filled["bin"].to_list()) == ([5, None], ["(0, 2]", "(2, 10]"])


def test_an_empty_cell_of_a_text_file_is_a_gap(tmp_path):
    (tmp_path / "t.csv").write_text("A,note\nyes,\n,NA\n")
    assert bnet.loads(PAIR).impute(tmp_path / "t.csv").to_polars()["note"].to_list() == [None, "NA"]


def test_a_stored_table_keeps_its_types():
    with gzip.open(Path(__file__).parents[1] / "formats/frozen/pickles2_typed_table/table.pickle.gz") as file:
        stored = pickle.load(file).to_polars()
    assert stored.rows() == [("true", 2**60 + 1, True), ("false", None, None)]


def test_in_a_table_of_answers_nan_is_no_gap_and_states_are_guarded(tmp_path):
    net = bnet.loads('const p = 0.5; var A; var B {"-5%", b}; P(A) = p; P(B) = [1, 0]')
    answers = net.sweep("P(B = b | A)", p=[0, 1])
    answers.save(tmp_path / "answers.csv")
    assert (tmp_path / "answers.csv").read_text().splitlines()[1].endswith(",nan")
    assert answers.to_polars().to_series(-1).is_nan().to_list() == [True, False]
    net.sample(1, given="A").save(tmp_path / "cases.csv")
    assert (tmp_path / "cases.csv").read_text() == "A,B\ntrue,'-5%\n"
