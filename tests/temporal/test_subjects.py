"""With `by`, each subject gets the answer that its own rows give alone."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bnet
from bnet.data import raw_tables

WEATHER, RIVER = bnet.example("umbrella").hmm(), bnet.example("river").hmm()


def visits(seed=0):
    """Return a long table that is sorted by day, so that its subjects take turns."""
    random = np.random.default_rng(seed)
    rows = [
        {"day": day, "patient": patient, "Umbrella": random.choice(["yes", "no", None]), "Flow": random.normal(900, 99)}
        for day in range(6)
        for patient, days in [(30, 6), (4, 1), (17, 4)]
        if day < days
    ]
    return pd.DataFrame(rows)


def alone(frame, column):
    return {patient: rows[[column]] for patient, rows in frame.groupby("patient", sort=False)}


@pytest.mark.parametrize("operation", ["filter", "smooth", "predict", "forecast"])
def test_posteriors_of_chains_and_kalman_filters(operation):
    frame = visits()
    rain, level = getattr(WEATHER, operation)(frame, by="patient"), getattr(RIVER, operation)(frame, by="patient")
    assert list(rain) == list(level) == [30, 4, 17]
    for patient, rows in alone(frame, "Umbrella").items():
        np.testing.assert_allclose(rain[patient]["Rain"], getattr(WEATHER, operation)(rows)["Rain"])
    for patient, rows in alone(frame, "Flow").items():
        expected = getattr(RIVER, operation)(rows)["Level"]
        np.testing.assert_allclose(level[patient]["Level"].mean, expected.mean)
        np.testing.assert_allclose(level[patient]["Level"].sd, expected.sd)


def test_paths():
    frame = visits()
    best, ranked = WEATHER.viterbi(frame, by="patient"), WEATHER.best_paths(frame, 3, by="patient")
    for patient, rows in alone(frame, "Umbrella").items():
        assert str(best[patient]) == str(WEATHER.viterbi(rows))
        assert str(ranked[patient]) == str(WEATHER.best_paths(rows, 3))


@pytest.mark.parametrize(
    "form", ["category", "index", "series", "polars", "arrow", "dict", "rows", "csv", "parquet", "xlsx"]
)
def test_every_kind_of_table(tmp_path, monkeypatch, form):
    monkeypatch.setattr(raw_tables, "_MAX_CHUNK_ROWS", 4)
    frame = visits()
    frame.to_csv(tmp_path / "t.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    tables = {
        "category": frame.astype({"patient": pd.CategoricalDtype([1, 4, 17, 30]), "day": "category"}),
        "index": frame.set_index(["day", "patient"]),
        "series": frame.set_index("patient")["Umbrella"],
        "polars": pl.from_pandas(frame),
        "arrow": pa.table(frame),
        "dict": frame.to_dict("list"),
        "rows": frame.to_dict("records"),
    }
    found = WEATHER.log_likelihood(tables.get(form, tmp_path / f"t.{form}"), by="Patient")
    key = str if form in ("csv", "xlsx") else int
    expected = {key(patient): WEATHER.log_likelihood(rows) for patient, rows in alone(frame, "Umbrella").items()}
    assert list(found) == list(expected)
    assert found == pytest.approx(expected)


def test_an_index_whose_values_all_differ_names_subjects_of_one_step():
    frame = pd.DataFrame({"Umbrella": [True, False]}, pd.Index(["a", "b"], name="sequence"))
    assert WEATHER.log_likelihood(frame, by="sequence") == pytest.approx({"a": np.log(0.55), "b": np.log(0.45)})


@pytest.mark.parametrize(("hmm", "column"), [(WEATHER, "Umbrella"), (RIVER, "Flow")])
def test_fitting_and_scoring_take_the_sequences_of_all_subjects(hmm, column):
    frame = visits()
    listed = list(alone(frame, column).values())
    fitted, expected = (
        hmm.fit(data, only=column, tolerance=1e-3, by=by) for data, by in [(frame, "patient"), (listed, None)]
    )
    assert fitted.report.log_likelihoods == pytest.approx(expected.report.log_likelihoods)
    assert hmm.score(frame, by="patient") == pytest.approx(hmm.score(listed))


@pytest.mark.parametrize("gap", ["", " ", "?", "NA"])
def test_a_gap_among_the_subjects_is_an_error_with_its_row(tmp_path, gap):
    (tmp_path / "t.csv").write_text(f"id,Umbrella\na,yes\n{gap},no\na,no\n")
    with pytest.raises(bnet.DataError, match=r"row 3, column 'id': .*belongs to no sequence"):
        WEATHER.smooth(tmp_path / "t.csv", by="id")
    with pytest.raises(bnet.DataError, match="row 1, column 'id'"):
        WEATHER.fit(pd.DataFrame({"id": [1, np.nan], "Umbrella": [True, True]}), by="id")


def test_subjects_that_are_spelt_almost_alike_bring_a_warning():
    with pytest.warns(bnet.BnetWarning, match="'Oslo' and 'OSLO' in the column 'town' are taken for different"):
        found = WEATHER.filter({"town": ["Oslo", " Oslo", "OSLO"], "Umbrella": [True] * 3}, by="town")
    assert {town: len(each["Rain"]) for town, each in found.items()} == {"Oslo": 2, "OSLO": 1}


def test_wrong_uses_are_explained():
    with pytest.raises(bnet.DataError, match="no column 'patent'; did you mean 'patient'"):
        WEATHER.filter(visits(), by="patent")
    with pytest.raises(bnet.QueryError, match="need a table"):
        WEATHER.filter("Umbrella = [true]", by="id")
    with pytest.raises(bnet.QueryError, match="one column"):
        WEATHER.filter(visits(), by=["patient", "day"])
    with pytest.raises(bnet.TooLarge):
        WEATHER.with_memory_limit(100_000).forecast(visits(), 3000, by="patient")


def test_an_impossible_sequence_is_named():
    hmm = bnet.HMM.from_arrays([1, 0], [[1, 0], [0, 1]], [[1, 0], [0, 1]])
    table = {"id": ["a", "b", "a", "b"], "Symbol": [0, 0, 0, 1]}
    with pytest.raises(bnet.ImpossibleEvidence, match=r"^id 'b': .*step 1 "):
        hmm.smooth(table, by="id")
    assert hmm.log_likelihood(table, by="id") == {"a": 0, "b": -np.inf}
    assert hmm.score(table, by="id") == -np.inf


def test_rows_that_are_out_of_order_within_a_subject_bring_a_warning():
    frame = visits().assign(date=lambda rows: pd.Timestamp("2024-01-01") + pd.to_timedelta(rows["day"], "D"))
    WEATHER.smooth(frame, by="patient")
    with pytest.warns(bnet.BnetWarning, match="each 'patient' .*'date' go back"):
        WEATHER.smooth(frame[::-1], by="patient")


def test_the_shell_gives_one_table_with_the_subjects_first(run):
    frame = visits()
    frame.to_csv("t.csv", index=False)

    def table(action, model, *options):
        assert run("hmm", action, model, "t.csv", "--by", "patient", "-o", "out.csv", *options) == (0, "", "")
        return pd.read_csv("out.csv")

    for action in "filter", "smooth":
        found, expected = table(action, "umbrella"), getattr(WEATHER, action)(frame, by="patient")
        assert list(found) == ["patient", "step", "P(Rain = true)", "P(Rain = false)"]
        assert found["patient"].tolist() == [30] * 6 + [4] + [17] * 4
        assert found["step"].tolist() == [*range(6), 0, *range(4)]
        np.testing.assert_allclose(found.iloc[:, 2:], np.vstack([each["Rain"] for each in expected.values()]))
    means = [each["Level"].mean for each in RIVER.forecast(frame, 2, by="patient").values()]
    for action in "predict", "forecast":
        np.testing.assert_allclose(table(action, "river", "-n", 2)["E(Level)"], np.concatenate(means))
    logs = WEATHER.log_likelihood(frame, by="patient")
    assert dict(table("likelihood", "umbrella").to_numpy()) == pytest.approx(logs)
    paths = table("viterbi", "umbrella", "--best", 3)
    assert list(paths) == ["patient", "path", "step", "Rain"]
    second = WEATHER.best_paths(frame, 3, by="patient")[17][1].positions["Rain"]
    assert paths.query("patient == 17 and path == 2")["Rain"].tolist() == (second == 0).tolist()

    fields = json.loads(run("hmm", "likelihood", "umbrella", "t.csv", "--by", "patient", "--json")[1])
    assert fields["subjects"]["17"] == {"log_likelihood": pytest.approx(logs[17])}
    assert "no picture" in run("hmm", "smooth", "umbrella", "t.csv", "--by", "patient", "-o", "out.svg")[2]


@pytest.mark.parametrize("command", [["fit"], ["hmm", "fit"]])
def test_the_shell_fits_by_subject(run, command):
    visits().to_csv("t.csv", index=False)
    assert (
        run(*command, "umbrella", "t.csv", "--by", "patient", "--only", "Umbrella", "--alpha", 1, "-o", "out.bn")[0]
        == 0
    )
    expected = WEATHER.fit(visits(), by="patient", only="Umbrella", alpha=1).to_arrays()["emission"]
    np.testing.assert_allclose(bnet.load("out.bn").hmm().to_arrays()["emission"], expected, rtol=1e-5)


def test_a_subject_column_named_like_a_result_is_not_lost(run, tmp_path):
    (tmp_path / "t.csv").write_text("path,Umbrella\na,yes\nb,no\n")
    run("hmm", "viterbi", "umbrella", "t.csv", "--by", "path", "--best", "2", "-o", "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert written.select("path", "path.1").rows() == [("a", 1), ("a", 2), ("b", 1), ("b", 2)]


def test_a_list_of_tables_is_refused_with_the_way_out():
    frame = pd.DataFrame({"id": [1], "Umbrella": [True]})
    with pytest.raises(bnet.QueryError, match="join the tables into one"):
        bnet.example("umbrella").hmm().fit([frame, frame], by="id")
