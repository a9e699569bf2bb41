"""The scores of a table and cross-validation, against closed forms and an independent scorer."""

import gzip
import json
import math
import pickle
from collections import Counter
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bnet
from bnet.learning.cross_validation import cross_validate
from tests.tables_with_gaps import CLINIC, observed_rows, random_case, with_gaps

GATE = "var A, B, C; P(A) = ?; P(B) = ?; P(C | A, B) = ?"
ROWS = {"A": [0, 0, 1, 1] * 25, "B": [0, 1, 0, 1] * 25, "C": [0, 1, 1, 1] * 25}
BIC = 100 * math.log(1 / 4) - 6 * math.log(100) / 2
PAIR = "var A, B; P(A) = 0.3; P(B | A) { true -> 0.9; false -> 0.2 }"


@pytest.mark.parametrize("prior", [None, {}, {"ess": 1}, {"ess": 7.3}, {"alpha": 1}])
def test_bic_is_at_the_maximum_likelihood_estimate(prior, tmp_path):
    net = bnet.loads(GATE) if prior is None else bnet.loads(GATE).fit(ROWS, **prior)
    net.save(tmp_path / "saved.bn")
    for each in net, bnet.load(tmp_path / "saved.bn"):
        assert each.score(ROWS) == pytest.approx(BIC, abs=1e-9)
        assert each.score(ROWS, score="aic") == pytest.approx(100 * math.log(1 / 4) - 6, abs=1e-9)
    assert round(BIC, 3) == -152.445


def test_the_prior_is_recognised_in_rounded_numbers():
    counts = np.arange(12) ** 2
    shares = ((counts + 1 / 12) / (counts.sum() + 1)).round(6)
    shares[-1] += 1 - shares.sum()
    net = bnet.loads(f"var A {{0..11}}; P(A) = {shares.round(6).tolist()} worth {counts.sum() + 1}")
    maximum = counts[1:] @ np.log(counts[1:] / counts.sum())
    assert net.score({"A": np.arange(12).repeat(counts)}, score="aic") == pytest.approx(maximum - 11, abs=1e-9)


def test_other_rows_and_the_log_likelihood_are_scored_with_the_prior():
    net = bnet.loads(GATE).fit(ROWS, ess=1)
    assert net.score(ROWS, score="log-likelihood") == pytest.approx(net.log_likelihood(ROWS).sum())
    others = {name: cells[:7] for name, cells in ROWS.items()}
    assert net.score(others, score="aic") == pytest.approx(net.log_likelihood(others).sum() - 6)
    with pytest.raises(bnet.QueryError, match="run fit"):
        bnet.loads(GATE).score(ROWS, score="log-likelihood")


@pytest.mark.parametrize("seed", range(8))
def test_gaps_are_summed_out(seed):
    spec, net, table = random_case(seed, rows=6)
    rows = [row for row in observed_rows(table) if row]
    total = sum(math.log(mass) if (mass := spec.mass(row)) else -math.inf for row in rows)
    parameters = sum(len(spec.rows[name]) * (len(states) - 1) for name, states in spec.states.items())
    assert net.score(table) == pytest.approx(total - parameters * math.log(len(rows)) / 2)


@pytest.mark.parametrize("name", ["alarm", "coronary", "marks"])
def test_bic_agrees_with_an_independent_scorer(shared, name):
    facts = json.loads((shared / "structure" / f"{name}.json").read_text())
    (path,) = (shared / "structure").glob(f"{name}.csv*")
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    lines = []
    for column in frame:
        states = "real" if name == "marks" else "{" + ", ".join(f'"{each}"' for each in set(frame[column])) + "}"
        parents = ", ".join(f'"{parent}"' for parent, child in facts["edges"] if child == column)
        lines += [f'var "{column}" {states}', f'P("{column}"{" | " + parents if parents else ""}) = ?']
    graph = bnet.loads("\n".join(lines))
    expected = facts["bic"]["true" if name == "alarm" else "bnlearn_hc"]
    assert graph.score(frame) == pytest.approx(expected, rel=1e-9)
    assert graph.fit(frame, ess=1).score(frame) == pytest.approx(expected, rel=1e-9)


def test_bdeu_is_the_product_of_each_rows_prediction():
    net = bnet.example("asia")
    sample = net.sample(40, seed=1)
    seen, total = Counter(), 0
    for row in range(len(sample)):
        for name, variable in net.variables.items():
            parents = list(net.graph.predecessors(name))
            prior = 2.5 / math.prod(len(net.variables[parent].states) for parent in parents)
            case = (name, *(sample[parent][row] for parent in parents))
            total += math.log((seen[case, sample[name][row]] + prior / len(variable.states)) / (seen[case] + prior))
            seen.update([case, (case, sample[name][row])])
    assert net.score(sample, score="bdeu", ess=2.5) == pytest.approx(total)


@pytest.mark.parametrize("score", ["bic", "bdeu"])
def test_a_dask_frame_has_the_same_score(score):
    frame, net = pd.DataFrame(ROWS), bnet.loads(GATE).fit(ROWS, ess=1)
    assert net.score(dd.from_pandas(frame, npartitions=3), score=score) == pytest.approx(net.score(frame, score=score))


@pytest.mark.parametrize(
    ("text", "table", "options", "message"),
    [
        (PAIR, {"A": ["true", "maybe"]}, {}, "row 1, column 'A': 'A' has no state 'maybe'"),
        (PAIR, {"A": [None]}, {}, "no rows to score"),
        (PAIR, {"A": [1]}, {"score": "mdl"}, "the score is 'bic', 'aic'"),
        (PAIR, {"A": [1]}, {"score": "bdeu"}, "the table has none of B"),
        (PAIR, {"A": [1, 1], "B": [0, None]}, {"score": "bdeu"}, "has gaps: 1 in B"),
        (PAIR, {"A": [1], "B": [0]}, {"score": "bdeu", "ess": 0}, "above 0"),
        (CLINIC, {"Ill": [1]}, {"score": "bdeu"}, "real variables: Height"),
    ],
)
def test_what_cannot_be_scored_is_refused(text, table, options, message):
    with pytest.raises(bnet.BnetError, match=message):
        bnet.loads(text).score(table, **options)


def test_the_command(run):
    bnet.loads(GATE).fit(ROWS, ess=1).save("gate.bn")
    pd.DataFrame({**ROWS, "id": range(100)}).to_csv("t.csv", index=False)
    _, output, _ = run("score", "gate.bn", "t.csv")
    assert output.splitlines() == [
        "log-likelihood     -139.126",
        "without the prior  -138.629",
        "parameters         6",
        "rows               100",
        "BIC                -152.445",
        "AIC                -144.629",
        "columns not used: id",
    ]
    fields = json.loads(run("score", "gate.bn", "t.csv", "--score", "bic", "--json")[1])
    assert (fields["bic"], fields["parameters"], fields["rows"]) == (pytest.approx(BIC), 6, 100)
    assert json.loads(run("score", "gate.bn", "t.csv", "--target", "C", "--json")[1])["confusion"] == [
        [75, 0, 0],
        [0, 25, 0],
    ]
    assert "--folds needs a --target" in run("score", "gate.bn", "t.csv", "--folds", 3)[2]


def test_the_command_names_the_impossible_rows(run):
    Path("t.csv").write_text("Pick,Opens\nA,B\nA,A\n\nB,B\n")
    status, output, messages = run("score", "monty_hall", "t.csv", "--json")
    assert (status, json.loads(output)["bic"]) == (0, None)
    assert json.loads(output)["never_observed"] == ["Car"]
    assert "2 impossible rows: t.csv, rows 3, 5" in messages


def test_leave_one_out_accuracy_by_hand():
    table = {"A": [1, 1, 1, 0, 0, 0, 0, None], "B": [1, 1, 0, 0, 0, 0, 1, 1]}
    pairs = list(zip(table["A"], table["B"], strict=True))[:-1]
    posteriors = np.array(
        [(pairs.count((a, b)) - 1 + 1 / 4) / (table["B"][:-1].count(b) - 1 + 1 / 2) for a, b in pairs]
    )
    result = pickle.loads(pickle.dumps(bnet.loads(PAIR).cross_validate(table, "A", folds=7)))
    assert (result.rows, result.left_out, result.baseline) == (7, 1, 4 / 7)
    assert result.log_loss == pytest.approx(-np.log(posteriors).mean())
    assert result.confusion[1].tolist() == [1, 3, 0]
    assert "left out 1 row without it" in repr(result)


def test_leave_one_out_errors_are_those_of_least_squares():
    rng = np.random.default_rng(0)
    x = rng.normal(size=12)
    y = 2 * x + rng.normal(size=12)
    design = np.column_stack([np.ones(12), x])
    hat = design @ np.linalg.pinv(design)
    errors = (y - hat @ y) / (1 - hat.diagonal())
    result = bnet.loads("var X, Y real; P(X) = ?; P(Y | X) = ?").cross_validate({"X": x, "Y": y}, "Y", folds=12)
    assert (result.rmse, result.mae) == pytest.approx((np.sqrt(np.mean(errors**2)), abs(errors).mean()))
    assert (result.baseline_rmse, result.baseline_mae) == pytest.approx((y.std(), abs(y - y.mean()).mean()))


def test_sorted_or_periodic_rows_do_not_bias_the_result():
    net = bnet.loads("var A {a, b, c, d, e}; var B {a, b, c, d, e}; P(A) = ?; P(B | A) = ?")
    for cells in sorted("abcde" * 10), list("abcde" * 10):
        assert net.cross_validate({"A": cells, "B": cells}, "A").accuracy == 1


def test_the_tables_are_refitted_so_that_noise_predicts_nothing():
    rng = np.random.default_rng(0)
    table = {"Id": list(range(200)), "B": (rng.random(200) < 0.5).tolist()}
    fitted = bnet.loads("var Id {0..199}; var B; P(Id) = ?; P(B | Id) = ?").fit(table)
    assert fitted.cross_validate(table, "B").log_loss == pytest.approx(math.log(2))


def test_gaps_seeds_and_dask_frames():
    net = bnet.loads(CLINIC)
    frame = pd.DataFrame(with_gaps(net.sample(200, seed=1), 0.05, seed=2))
    result = net.cross_validate(frame, "Sex", folds=2)
    assert result.accuracy > result.baseline + 0.1
    assert net.cross_validate(dd.from_pandas(frame, npartitions=2), "Sex", folds=2).log_loss == result.log_loss
    assert net.cross_validate(frame, "Sex", folds=2, seed=1).log_loss != result.log_loss


def test_a_trained_model_may_have_other_states():
    trained = bnet.loads("var A {c, a}; var B; P(A) = [0.2, 0.8]; P(B) = 0.5")._document.model
    reader = bnet.loads("var A {a, b, c}; var B; P(A) = ?; P(B) = ?")._engine
    result = cross_validate(reader, {"A": list("aabc"), "B": [1] * 4}, "A", lambda rows: trained, folds=2, seed=0)
    assert (result.confusion[:, 0].tolist(), result.log_loss) == ([2, 1, 1], math.inf)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"B": [1] * 9}, {}, "no column for the target 'A'"),
        ({"A": [1, 0, None]}, {}, "2 rows with a value of 'A', too few for 5 folds"),
        ({"A": [1, 0]}, {"folds": 1}, "folds must be a whole number, 2 or more"),
        ({"A": [1, 7]}, {"folds": 2}, "no state '7'"),
    ],
)
def test_what_cannot_be_cross_validated_is_refused(table, options, message):
    with pytest.raises(bnet.BnetError, match=message):
        bnet.loads(PAIR).cross_validate(table, "A", **options)


def test_stored_results_still_load():
    path = Path(__file__).parents[1] / "formats" / "frozen" / "pickles2_scoring" / "results.pickle.gz"
    error, accuracy, table = pickle.loads(gzip.decompress(path.read_bytes()))
    assert (error.target, error.rows, error.left_out, error.rmse, error.baseline_mae) == ("X", 4, 1, 2, 1.5)
    assert (accuracy.accuracy, accuracy.classes, accuracy.confusion.trace()) == (1, ("true", "false"), 4)
    assert (table["note"].tolist(), str(table["day"][1])) == (["x", None], "2024-02-29")


@pytest.mark.parametrize(("option", "message"), [("--ess", "--ess is for --score bdeu"), ("--seed", "--seed needs")])
def test_an_option_that_would_do_nothing_is_refused(run, option, message):
    Path("t.csv").write_text("Grade\nA\n")
    status, _, messages = run("score", "grade", "t.csv", option, "4")
    assert status == 1
    assert message in messages
