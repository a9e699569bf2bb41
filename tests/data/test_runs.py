import math

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bnet

MOOD = bnet.loads("hmm Mood { var Happy; P(Happy[0]) = 0.5; P(Happy[t] | Happy[t-1]) { * -> 0.5 } }").hmm()
COLUMNS = {"subject": [1, 1, 2, 2], "Happy": ["yes", "yes", "no", "no"]}
WARNING = "unused column 'subject' come in runs"


@pytest.mark.parametrize("operation", ["fit", "filter", "smooth", "viterbi", "log_likelihood"])
@pytest.mark.parametrize("form", ["pandas", "index", "category", "polars", "arrow", "csv", "parquet"])
def test_a_column_in_runs_is_named(tmp_path, operation, form):
    frame = pd.DataFrame(COLUMNS)
    frame.to_csv(tmp_path / "csv.csv", index=False)
    frame.to_parquet(tmp_path / "parquet.parquet")
    tables = {
        "pandas": frame,
        "index": frame.set_index("subject"),
        "category": frame.astype("category"),
        "polars": pl.DataFrame(COLUMNS).cast(pl.String),
        "arrow": pa.table(COLUMNS),
    }
    with pytest.warns(bnet.BnetWarning, match=f"{WARNING}.*with by= or --by"):
        getattr(MOOD, operation)(tables.get(form, tmp_path / f"{form}.{form}"))


@pytest.mark.parametrize(
    "subjects", [["ann"] * 400 + ["bob"] * 400, [*"a", None, None, *"b", None], [n // 2 for n in range(3000)]], ids=len
)
def test_runs_may_be_long_or_many_or_named_only_once(tmp_path, monkeypatch, subjects):
    monkeypatch.setattr("bnet.data.text_blocks._BLOCK_BYTES", 1024)
    pd.DataFrame({"subject": subjects, "Happy": "yes"}).to_csv(tmp_path / "t.csv", index=False)
    with pytest.warns(bnet.BnetWarning, match=WARNING):
        MOOD.log_likelihood(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "cells",
    [
        [*"aaaaaa"],
        [*"abcdef"],
        [*"abccde"],
        [*"aabbaa"],
        [None, None, None, "storm", None, None],
        [[1]] * 3 + [[2]] * 3,
    ],
    ids=str,
)
def test_other_unused_columns_are_no_cause_for_a_warning(cells):
    report = MOOD.fit(pd.DataFrame({"note": cells, "Happy": [True, False] * 3})).report
    assert report.rows == 6
    assert "columns not used: note" in str(report)


@pytest.mark.parametrize("index", [None, "sequence"])
def test_the_column_sequence_separates_them_and_ends_the_warning(index):
    frame = pd.DataFrame({**COLUMNS, "sequence": COLUMNS["subject"]})
    fitted = MOOD.fit(frame.set_index(index) if index else frame)
    assert fitted.log_likelihood({"Happy": [True, True]}) == pytest.approx(math.log(0.5 * 1))


def test_an_index_that_numbers_the_steps_separates_nothing():
    frame = pd.DataFrame({"Happy": COLUMNS["Happy"]}).rename_axis("sequence")
    with pytest.warns(bnet.BnetWarning, match="the index 'sequence' differs in every row.*reset_index"):
        assert MOOD.fit(frame).log_likelihood({"Happy": [True, True]}) == pytest.approx(math.log(1 * 0.5))


def test_the_index_of_a_series_separates_sequences():
    series = pd.DataFrame(COLUMNS).rename(columns={"subject": "sequence"}).set_index("sequence")["Happy"]
    assert MOOD.fit(series).log_likelihood({"Happy": [True, True]}) == pytest.approx(math.log(0.5 * 1))
    with pytest.raises(bnet.DataError, match="several sequences"):
        MOOD.smooth(series)
    with pytest.warns(bnet.BnetWarning, match="the Series for 'Happy' is read as one sequence"):
        MOOD.fit({"Happy": series})


def test_the_outer_level_of_an_index_needs_no_name():
    part = pd.DataFrame({"Happy": [True, False]})
    joined = pd.concat([part, part], keys=["a", "b"])
    for table in joined, joined["Happy"]:
        with pytest.warns(bnet.BnetWarning, match="'index level 0' come in runs"):
            MOOD.fit(table)


DAYS = pd.date_range("2023-12-30", periods=6)


@pytest.fixture(params=["frame", "index", "polars", "csv"])
def table_with(request, tmp_path, monkeypatch):
    def table(columns):
        frame = pd.DataFrame(columns).assign(Happy=True)
        if request.param == "csv":
            monkeypatch.setattr("bnet.data.text_blocks._BLOCK_BYTES", 32)
            frame.to_csv(tmp_path / "t.csv", index=False)
            return tmp_path / "t.csv"
        if request.param == "index":
            return frame.set_index(list(columns))
        return pl.from_pandas(frame) if request.param == "polars" else frame

    return table


@pytest.mark.parametrize(
    ("columns", "sign"),
    [
        ({"subject": [1, 2, 1, 2]}, "'subject' take turns"),
        ({"Patient ID": [*range(1500)] * 2}, "'Patient ID' take turns"),
        ({"date": DAYS[:3].repeat(2), "town": [*"ababab"]}, "'date' come in runs"),
        ({"subject": [*"AABB"], "sequence": [1, 1, 1, 1]}, "each 'sequence' .* 'subject' come in runs"),
        ({"group": [*"AAAABBBB"], "sequence": [1, 1, 2, 2, 2, 2, 3, 3]}, "'group' come in runs"),
        ({"user": [*"ABAB"], "sequence": [1, 1, 1, 1]}, "'user' take turns"),
        ({"subject": [*"AAABBB"], "date": DAYS}, "'subject' come in runs"),
        ({"t": [0, 1, 0, 1]}, "'t' go back"),
        ({"Time": [0.1, 0.5, 0.7, 0.2, 0.4, 0.9]}, "'Time' go back"),
        ({"date": DAYS[[0, 1, 2, 1, 2, 3]]}, "'date' go back"),
        ({"timestamp": DAYS[::-1].tz_localize("UTC")}, "'timestamp' go back"),
        ({"year": [2000, 2001] * 2, "town": [*"aabb"]}, "'town' come in runs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_shapes_of_several_sequences_are_named(table_with, columns, sign):
    with pytest.warns(bnet.BnetWarning, match=sign):
        MOOD.fit(table_with(columns))


@pytest.mark.parametrize(
    "columns",
    [
        {"year": [2023, 2023, 2024, 2024]},
        {"Month": ["Jan", "Jan", "Feb", "Feb"], "fiscal_year": [1, 1, 2, 2]},
        {"weekday": [*"MTWMTW"], "hour": [0, 12] * 3, "weather_id": [1, 2] * 3},
        {"when": DAYS, "regime": [*"aaabbb"]},
        {"year": [2023, 2023, 2024, 2024], "month": [11, 12, 1, 2], "regime": [*"aabb"]},
        {"date": DAYS[:3].repeat(2), "time": ["08:00", "20:00"] * 3},
        {"day": [1, 1, 2, 2], "time": [8, 20, 8, 20]},
        {"id": [4, 2, 9, 1], "born": DAYS[[3, 1, 2, 0]]},
        {"time": [0.4, 0.7, 0.5, 0.9, 0.3, 0.6]},
        {"t": [0, 1, 1, 2, None, 3, 4]},
        {"timestamp": pd.date_range("2024-10-27", periods=12, freq="20min", tz="CET").tz_localize(None)},
        {"sequence": [1, 1, 2, 2, 3, 3], "subject": [*"AAAABB"], "t": [0, 1] * 3},
        {"sequence": [1, 1, 2, 2, 3, 3], "subject": [*"AABBAA"]},
    ],
    ids=",".join,
)
def test_sound_tables_have_no_warning(table_with, columns):
    assert MOOD.fit(table_with(columns)).report.rows == len(pd.DataFrame(columns))


def test_an_index_of_dates_tells_the_time():
    frame = pd.DataFrame({"regime": [*"aaabbb"], "Happy": True}, DAYS)
    assert "columns not used: regime" in str(MOOD.fit(frame).report)
    with pytest.warns(bnet.BnetWarning, match="go back"):
        MOOD.fit(pd.concat([frame, frame])["Happy"])
