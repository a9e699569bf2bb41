"""What becomes of each column, bad input, and the command."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bnet
from tests.structure.oracle import random_table, saved_text

ROWS = 400
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"Smokes": RNG.choice(["yes", "no"], ROWS), "Age": RNG.normal(50, 9, ROWS).round(1)})
DAYS = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(5, size=ROWS), "D"))
COLUMNS = [
    ("n", np.arange(ROWS) + 1, "left out: it numbers the rows"),
    ("respondent", RNG.permutation(ROWS), "left out: it numbers the rows"),
    ("card", 10**15 + RNG.permutation(ROWS), "left out: it numbers the rows"),
    ("patientId", RNG.integers(10**6, size=ROWS // 4).repeat(4), "left out: it looks like an identifier"),
    ("Code", [f"x{number}" for number in range(ROWS)], "left out: it has too many different values"),
    ("Comment", [f"it was day {number} then" for number in range(ROWS)], "left out: it looks like free text"),
    ("When", DAYS, "left out: it holds dates"),
    *(
        ("When", DAYS.dt.strftime(spelling), "left out: it holds dates")
        for spelling in [
            "%d/%m/%Y",
            "%d%b%Y",
            "%Y%m%d",
            "%Y/%m/%d %I:%M:%S %p EST",
            "%Y年%m月%d日",
            "%d.%m.%y",
            "%b %d, %Y",
            "%d %B %Y",
            "%Y-%m-%dT%H:%M:%SZ",
            "%m/%d/%Y %I:%M %p",
        ]
    ),
    ("Site", ["North", "North "] * (ROWS // 2), "left out: it is constant"),
    ("Born", [f"{day % 28 + 1}.{day % 12 + 1}.{1900 + day % 99}" for day in range(ROWS)], "left out: it holds dates"),
    ("Zip code", RNG.integers(10_000, 10_025, ROWS), "left out: it looks like an identifier"),
    ("Pay", [f"${pay:,.2f}" for pay in RNG.uniform(1e3, 1e5, ROWS)], "left out: it holds numbers with a unit"),
    ("Mass", [f"{mass} kg" for mass in RNG.integers(50, 90, ROWS)], "left out: it holds numbers with a unit"),
    ("Place", ["North"] * (ROWS - 1) + ["NORTH"], "left out: it is constant"),
    ("Rate", [2.5, None] * (ROWS // 2), "left out: it is constant"),
    ("Nothing", [None] * ROWS, "left out: it is empty"),
    ("Smokes.1", BASE["Smokes"], "left out: it is a duplicate of 'Smokes'"),
    ("Copy of Smokes", BASE["Smokes"], "left out: it is a duplicate of 'Smokes'"),
    ("Years", BASE["Age"], "left out: it is a duplicate of 'Age'"),
    ("Coughs", BASE["Smokes"], "categorical, 2 states: no, yes; the same as 'Smokes'"),
    ("Flag", RNG.random(ROWS) < 0.5, "categorical, 2 states"),
    ("Rating", RNG.choice([1, 2, 3, 4, 5, np.nan], ROWS), "categorical, 5 states: 1, 2, 3, 4, 5"),
    ("Dose", RNG.choice([0, 0.5, 2.5], ROWS), "categorical, 3 states: 0, 0.5, 2.5"),
    ("Month", RNG.integers(1, 13, ROWS), "categorical, 12 states"),
    ("Children", RNG.choice(["0", "1", "2", "3+"], ROWS), "categorical, 4 states"),
    ("Range", RNG.choice(["1-5", "6-10", "11-15"], ROWS), "categorical, 3 states"),
    ("Answer", RNG.choice(["yes", "no", "n/a "], ROWS), "categorical, 2 states: no, yes; read as gaps: 'n/a"),
    ("Pulse", RNG.integers(60, 80, ROWS), "gaussian"),
    ("Income", RNG.integers(10**4, 10**6, ROWS), "gaussian"),
]


@pytest.mark.parametrize("is_file", [False, True], ids=["frame", "file"])
@pytest.mark.parametrize(("title", "cells", "treatment"), COLUMNS, ids=[title for title, *_ in COLUMNS])
def test_the_treatment_of_a_column(title, cells, treatment, is_file, tmp_path):
    table = BASE.assign(**{title: cells})
    if is_file:
        table.to_csv(tmp_path / "table.csv", index=False)
    with warnings.catch_warnings(record=True, action="always") as caught:
        net = bnet.learn(tmp_path / "table.csv" if is_file else table, search="hill-climbing")
    assert re.search(f"^{re.escape(title)} +{re.escape(treatment)}", str(net.report), re.M)
    is_left_out = treatment.startswith("left out")
    assert (title not in net.variables) == is_left_out
    assert [title in str(each.message) for each in caught] == ([True] if is_left_out else [])
    assert net.report.rows == ROWS


def test_a_kind_overrules_the_guess():
    table = BASE.assign(Zip=RNG.integers(10_000, 10_050, ROWS), Rating=RNG.integers(5, size=ROWS).astype(str))
    variables = bnet.learn(table, kinds={"zip": "categorical", "Rating": "gaussian", "Age": "binned"}).variables
    assert [len(variables[name].states) for name in ("Zip", "Rating", "Age")] == [50, 0, 5]


def test_declared_categories_are_states_whatever_they_spell():
    table = BASE.assign(Region=pd.Categorical(["NA", "EU"] * 200), Code=pd.Categorical(np.arange(ROWS) % 50 * 7))
    net = bnet.learn(table)
    assert net.variables["Region"].states == ("EU", "NA")
    assert len(net.variables["Code"].states) == 50
    assert not net.report.gaps


def test_a_second_column_of_the_same_name_is_left_out():
    with pytest.warns(bnet.BnetWarning, match="an earlier column has the same name"):
        assert list(bnet.learn(pd.concat([BASE, BASE["Smokes"]], axis=1)).variables) == ["Smokes", "Age"]


def test_odd_titles_and_states_survive_saving(tmp_path):
    titles = ['say "hi"', "a -> b", "X[0]", "# no", "two\nlines", "real", "7", "größe", "rest"]
    frame = random_table(1, [2] * 4, reals=5).set_axis(titles, axis=1).replace({"s0": 'a "b" # c', "s1": "*"})
    net = bnet.learn(frame, search="tree", bootstrap=2)
    loaded = bnet.loads(saved_text(net, tmp_path))
    assert len(loaded.variables) == len(titles)
    assert dict(loaded.graph.edges) == dict(net.graph.edges)
    assert loaded.log_likelihood(frame) == pytest.approx(net.log_likelihood(frame))


def test_every_form_of_a_table_gives_the_same_file(tmp_path):
    frame = random_table(2, [2, 3, 3], reals=2).round(2)
    frame.to_csv(tmp_path / "plain.csv", index=False)
    german = "Erhebung 2024\n\n" + frame.to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "german.csv").write_text(german, encoding="utf-16", newline="\r\n")
    frame.to_excel(tmp_path / "book.xlsx", index=False, startrow=2, startcol=1)
    frame.to_parquet(tmp_path / "table.parquet")
    forms = [
        frame.astype(str),
        frame.astype(object),
        frame.to_dict("list"),
        frame.to_dict("records"),
        pl.from_pandas(frame),
    ]
    forms += [tmp_path / name for name in ("plain.csv", "german.csv", "book.xlsx", "table.parquet")]
    expected = saved_text(bnet.learn(frame), tmp_path)
    for table in forms:
        assert saved_text(bnet.learn(table), tmp_path) == expected


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"A": ["x"], "B": [1]}, "has 1 row; learning a structure needs at least 2"),
        ({"A": [], "B": []}, "has 0 rows"),
        ({"A": ["x", "x"], "B": [None, None]}, "'A' is left out: it is constant"),
        ({"A": [*range(0, 500, 7), "unknown"]}, "row 72, column 'A': 'unknown' is not a number; correct"),
        ({"A": [*map(str, RNG.random(9000)), "lost"]}, "row 9,000, column 'A': 'lost' is not a number"),
        ({"A": [1.5, np.inf, 2.5]}, "row 1, column 'A': inf is over the limit"),
    ],
)
def test_a_table_that_cannot_be_learned_from(table, message):
    with pytest.raises(bnet.DataError, match=message):
        bnet.learn(table)


def test_too_many_columns_are_refused():
    with pytest.raises(bnet.TooLarge, match="2,001 columns"):
        bnet.learn({f"V{number}": [0, 1] for number in range(2001)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": [("A", "B")], "forbid": [("a", "b")]}, "A -> B is both required and forbidden"),
        ({"require": [("A", "B"), ("B", "C"), ("C", "A")]}, "form a cycle"),
        ({"require": [("C", "B"), ("B", "A")], "tiers": ["A", "C"]}, "C -> B -> A is required, but the tiers"),
        ({"require": [("A", "A")]}, "its own parent"),
        ({"require": [("B", "A")], "tiers": ["A", "B"]}, "the tiers put 'A' first"),
        ({"require": [("A", "C"), ("B", "C")], "max_parents": 1}, "required to have 2 parents, but the limit is 1"),
        ({"require": [("A", "C"), ("B", "C")], "search": "tree"}, "more parents than a tree allows"),
        ({"require": [("B", "A")], "search": "tan", "target": "A"}, "required to have a parent"),
        ({"require": [("X", "A")]}, "give 'X' the kind 'binned'"),
        ({"require": [("A", "B")], "ignore": "B"}, "'B' is needed, but is left out"),
        ({"require": ("A", "B")}, "a list of pairs"),
        ({"forbid": "A -> B"}, "a list of pairs"),
        ({"forbid": [("A", "Bee")]}, "has no column 'Bee'"),
        ({"tiers": [["A", "B"], ["A"]]}, "'A' is in two tiers"),
        ({"ignore": ["A"], "kinds": {"A": "binned"}}, "both ignored and given a kind"),
        ({"kinds": {"A": "real"}}, "categorical, gaussian, binned"),
        ({"search": "hillclimbing"}, "did you mean 'hill-climbing'"),
        ({"search": "tan"}, "needs a target"),
        ({"search": "tan", "target": "X"}, "the target 'X' is gaussian"),
        ({"target": "A"}, "a target is for the search 'tan'"),
        ({"score": "k2"}, "not 'k2'"),
        ({"score": "bdeu"}, "these are gaussian: X"),
        ({"max_parents": -1}, "whole number"),
        ({"bootstrap": 0.5}, "whole number"),
        ({"seconds": 0}, "positive number"),
        ({"ess": -1}, "0 or more"),
        ({"ess": 1e306, "score": "bdeu"}, "between 1e-6 and 1e6"),
    ],
)
def test_options_that_are_wrong_or_contradict_each_other(options, message):
    table = {name: RNG.integers(2, size=50) for name in "ABC"} | {"X": RNG.normal(size=50)}
    with pytest.raises(bnet.QueryError, match=message):
        bnet.learn(table, **options)


def test_the_shell_takes_the_options_of_python(run, tmp_path):
    frame = random_table(3, [2, 3, 2, 2, 3]).assign(**{"Weight, kg": BASE["Age"], "Age": BASE["Age"][::-1].to_numpy()})
    frame.to_csv("cases.csv", index=False)
    status, output, _ = run(
        *("learn", "cases.csv", "-o", "model.bn", "--search", "hill-climbing", "--score", "aic", "--max-parents", 2),
        *("--require", "V0 -> V1 -> V2, Age->V3", "--forbid", "V3 -> V4", "--tiers", "Age, V0; V4", "--binned", "Age"),
        *("--ignore", '"Weight, kg"', "--ess", 2, "--bootstrap", 3, "--seed", 5),
    )
    constraints = {"require": [("V0", "V1"), ("V1", "V2"), ("Age", "V3")], "forbid": [("V3", "V4")], "max_parents": 2}
    columns = {"tiers": [["Age", "V0"], ["V4"]], "kinds": {"Age": "binned"}, "ignore": "Weight, kg"}
    net = bnet.learn(frame, search="hill-climbing", score="aic", ess=2, bootstrap=3, seed=5, **constraints, **columns)
    assert (status, output) == (0, f"{net.report}\n")
    assert Path("model.bn").read_text(encoding="utf-8") == saved_text(net, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--require", "Smokes,Age"], "takes edges in quotes"),
        (["--tiers", "Smokes, Age"], "two or more tiers"),
        (["--folds", 401, "--target", "Smokes"], "400 rows are too few"),
        (["--folds", 3], "needs a --target"),
        (["--folds", 3, "--target", "Smoke"], "did you mean 'Smokes'"),
    ],
)
def test_the_shell_writes_nothing_after_an_error(arguments, message, run):
    BASE.to_csv("cases.csv", index=False)
    status, _, messages = run("learn", "cases.csv", "-o", "model.bn", *arguments)
    assert status == 1
    assert message in messages
    assert not Path("model.bn").exists()


def test_cross_validation_learns_the_graph_without_the_rows_that_it_predicts(run):
    # Among so many columns of noise, some predict the target in all 60 rows, but not in new ones.
    noise = np.random.default_rng(0).integers(2, size=(60, 300))
    pd.DataFrame(noise).add_prefix("V").to_csv("noise.csv", index=False)
    options = ["--target", "V0", "--folds", 5]
    _, honest, _ = run("learn", "noise.csv", "-o", "m.bn", "--search", "hill-climbing", "--max-parents", 2, *options)
    _, flattering, _ = run("score", "m.bn", "noise.csv", *options)
    accuracies = [float(re.search(r"accuracy +([\d.]+)%", output)[1]) for output in (honest, flattering)]
    assert accuracies[0] < 65 < 75 < accuracies[1]


def test_opposite_columns_are_no_duplicates():
    net = bnet.learn({"arm": ["drug", "placebo"] * 50, "arm2": ["placebo", "drug"] * 50})
    assert net.graph.size() == 1
    assert "the same" not in str(net.report)


def test_declared_categories_keep_their_order():
    levels = pd.Categorical(RNG.choice(["low", "mid", "high"], ROWS), ["low", "mid", "unused", "high"], ordered=True)
    for table in (
        BASE.assign(Level=levels),
        pl.from_pandas(BASE.assign(Level=levels)).cast({"Level": pl.Enum(levels.categories)}),
    ):
        assert bnet.learn(table).variables["Level"].states == ("low", "mid", "high")


def test_edges_into_a_column_with_a_long_tail_come_with_a_warning():
    rng = np.random.default_rng(0)
    table = {f"Q{number}": rng.choice(list("abcde"), 2000) for number in range(8)}
    with pytest.warns(bnet.BnetWarning, match="Income are far from normal"):
        bnet.learn(table | {"Income": rng.lognormal(10, 1, 2000)})


def test_a_file_that_cannot_be_written_is_refused_before_the_search(run, monkeypatch):
    BASE.to_csv("cases.csv", index=False)
    monkeypatch.setattr("bnet.structure.learning.Learning.run", lambda self: pytest.fail("the search has run"))
    assert "no folder" in run("learn", "cases.csv", "-o", "nowhere/model.bn")[2]
    assert "gaussian" in run("learn", "cases.csv", "-o", "model.bif")[2]
