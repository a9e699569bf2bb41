"""Anomalies and the reasons for predictions, against queries that leave one cell out."""

import csv
import io
import math
import re
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bnet
from tests.tables_with_gaps import CLINIC, observed_rows, random_case, with_gaps, without


def state_tail(posterior, state):
    return sum(each for each in posterior.values() if each <= posterior[state] * (1 + 1e-9))


@pytest.mark.parametrize("seed", range(20))
def test_the_blamed_cell_has_the_least_tail_probability(seed):
    spec, net, table = random_case(seed, count=5, rows=12)
    found = net.anomalies(table)
    for row, given in enumerate(observed_rows(table)):
        column, mass = found["column"][row], spec.mass(given)
        assert found["log_likelihood"][row] == pytest.approx(math.log(mass) if mass else -math.inf)
        if not given:
            assert column is None
        elif mass == 0:
            assert found["surprise"][row] == math.inf
            rests = {name: spec.mass(without(given, name)) for name in given}
            assert max(rests.values()) == 0 or rests[column] == max(rests.values())
        else:
            posteriors = {
                name: dict(zip(spec.states[name], spec.posterior([name], without(given, name)), strict=True))
                for name in given
            }
            tails = {name: float(state_tail(posteriors[name], given[name])) for name in given}
            assert found["p_value"][row] == pytest.approx(min(tails.values())) == tails[column]
            assert found["value"][row] == given[column]
            assert posteriors[column][found["expected"][row]] == max(posteriors[column].values())


def test_numbers_and_states_are_compared_by_their_tails():
    net = bnet.loads(CLINIC)
    table = with_gaps(net.sample(40, seed=1), 0.0, seed=2)
    table["Weight"][::3] = [None] * 14
    found = net.anomalies(table)
    for row, given in enumerate(observed_rows(table)):
        tails, means = {}, {}
        for name, value in given.items():
            posterior = net.query(name, given=without(given, name))
            if net.variables[name].states:
                tails[name] = state_tail(posterior, value)
            else:
                tails[name], means[name] = (
                    math.erfc(abs(value - posterior.mean) / posterior.sd / 2**0.5),
                    posterior.mean,
                )
        column = min(tails, key=tails.get)
        assert (found["column"][row], found["p_value"][row]) == (column, pytest.approx(tails[column]))
        if column in means:
            assert float(found["expected"][row]) == pytest.approx(means[column], abs=1e-3)


@pytest.mark.parametrize("share", [0, 0.15])
def test_planted_faults_are_the_worst_rows(share):
    net = bnet.loads(CLINIC)
    sample = net.sample(2000, seed=1)
    table = with_gaps(sample, share, seed=2)
    faults = {10: ("Height", 1.7), 500: ("Pulse", 170), 1500: ("Pressure", 30)}
    for row, (name, value) in faults.items():
        table[name][row] = value
    found = net.anomalies(table)
    assert set(np.argsort(-found["surprise"])[:3]) == set(faults)
    assert {row: (found["column"][row], float(found["value"][row])) for row in faults} == faults


def test_a_value_between_two_modes_is_blamed():
    net = bnet.loads(
        "var A; var X, Y real; P(A) = 0.5; P(Y) = normal(0, 1); P(X | A) { true -> normal(-9, 1); * -> normal(9, 1) }"
    )
    assert net.anomalies({"X": [0], "Y": [2.5]})["column"].tolist() == ["X"]


def test_gaps_add_their_entropy_whatever_the_units():
    def surprises(unit):
        net = bnet.loads(
            f"var X, Y, Z real; P(X) = normal(0, {unit}); P(Y | X) = normal(X, {unit / 10}); P(Z) = normal(0, 1)"
        )
        return net.anomalies({"X": [unit, unit, None, None], "Y": [1.1 * unit, None, None, None], "Z": [1, 1, 1, 6]})

    for unit in 1e-3, 1e3:
        found = surprises(unit)
        typical = math.log(math.tau * math.e) * 3 / 2 + math.log(unit) + math.log(unit / 10)
        assert found["surprise"] == pytest.approx([typical, typical, typical, typical + 17.5])
        assert found["surprise"][0] == -found["log_likelihood"][0]


def test_gaps_that_copy_one_another_count_once():
    net = bnet.loads("var A, B; P(A) = 0.5; P(B | A) { true -> 1; false -> 0 }")
    found = net.anomalies({"A": [True, None, None], "B": [True, True, None]})
    assert found["surprise"] == pytest.approx([math.log(2)] * 3)


def test_a_row_with_two_conflicts_has_a_cell_to_blame():
    net = bnet.loads(
        "var A, B, C, D, E; P(A) = 0.5; P(B | A) { true -> 1; false -> 0 }; P(C | B) { * -> 0.5 }\n"
        "P(D | C) { * -> 0.5 }; P(E | D) { true -> 1; false -> 0 }"
    )
    table = {"A": [1, None], "B": [0, None], "C": [None, None], "D": [1, None], "E": [0, 1]}
    assert net.anomalies(table)["p_value"][0] == 0


def test_a_dask_frame_gives_the_same_result():
    net = bnet.loads(CLINIC)
    frame = pd.DataFrame(with_gaps(net.sample(60, seed=1), 0.2, seed=2))
    whole, in_parts = net.anomalies(frame), net.anomalies(dd.from_pandas(frame, npartitions=3))
    assert all(in_parts[name].tolist() == pytest.approx(whole[name].tolist(), nan_ok=True) for name in whole)


def test_a_number_that_is_not_normal_counts_but_is_not_blamed():
    net = bnet.loads("var N real; var A; P(N) = poisson(2); P(A) = 0.5")
    with pytest.warns(bnet.BnetWarning, match="some cells of N cannot be blamed"):
        found = net.anomalies({"N": [2, 40], "A": [True, True]})
    assert found["surprise"][1] > 50 > found["surprise"][0]


def test_a_gap_without_an_exact_posterior_does_not_stop_the_other_rows():
    net = bnet.loads("var B; var X real; P(X) = normal(0, 1); P(B | X) = logistic(2 * X)")
    with pytest.warns(bnet.BnetWarning, match="some cells of X, B cannot be blamed"):
        found = net.anomalies({"B": [None, False], "X": [None, 3]})
    assert (found["column"][1], found["p_value"][1]) == ("B", pytest.approx(1 / (1 + math.exp(6))))


@pytest.fixture
def games(run):
    lines = [
        "Games",
        "",
        "Pick,Opens,Car,note",
        "A,B,C,",
        "",
        'A,=cmd\x1b[0m,C,"two\nlines"',
        "A,B,B,",
        "A,B,,",
        "B,A,B,",
    ]
    Path("games.csv").write_text("\n".join(lines))


def test_the_command_writes_every_row_and_keeps_text_as_text(run, games):
    status, output, messages = run("anomalies", "monty_hall", "games.csv")
    rows = list(csv.DictReader(io.StringIO(output)))
    assert (status, messages) == (0, "")
    assert [row["row"] for row in rows] == ["4", "7", "8", "9", "10"]
    assert [row["surprise"] == "inf" for row in rows] == [False, True, True, False, False]
    assert (rows[1]["column"], rows[1]["value"], rows[1]["expected"]) == ("Opens", "'=cmd\x1b[0m", "B")


def test_a_terminal_shows_the_worst_rows(run, games, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    _, output, _ = run("anomalies", "monty_hall", "games.csv")
    assert [line.split()[0] for line in output.splitlines()[:4]] == ["row", "7", "8", "10"]
    assert "\x1b" not in output
    assert output.endswith("2 impossible or with an unknown state\n")


def test_a_table_without_rows():
    assert len(bnet.example("monty_hall").anomalies({"Pick": []})) == 0


def reasons(run, net, table, target, count):
    net.save("m.bn")
    pd.DataFrame({"id": range(len(table[target])), **table}).to_csv("t.csv", index=False)
    status, output, messages = run("predict", "m.bn", "t.csv", "--target", target, "--why", count)
    assert (status, messages) == (0, "")
    for row in csv.DictReader(io.StringIO(output)):
        texts = filter(None, (row[f"reason {rank + 1}"] for rank in range(count)))
        matches = (re.fullmatch(r"(\w+) = (\S+) \(([-+].*)\)", text) for text in texts)
        yield row[target], {match[1]: float(match[3]) for match in matches}


@pytest.mark.parametrize(("model", "target"), [("asia", "smoke"), ("monty_hall", "Car"), (CLINIC, "Smokes")])
def test_reasons_agree_with_why(run, model, target):
    net = bnet.loads(model) if model is CLINIC else bnet.example(model)
    table = with_gaps(net.sample(20, seed=1), 0.25, seed=2)
    for (state, shifts), row in zip(reasons(run, net, table, target, 2), observed_rows(table), strict=True):
        given = without(row, target)
        influences = net.why(f"{target} = {state}", given=given) if given else []
        strongest = [each.shift for each in influences if each.shift > 1e-10][:2]
        assert [abs(shift) for shift in shifts.values()] == pytest.approx(strongest, rel=0.05)
        for name, shift in shifts.items():
            moved = net.query(target, given=given)[state] - net.query(target, given=without(given, name))[state]
            assert shift == pytest.approx(moved, rel=0.05)


def test_reasons_for_a_number_are_shifts_of_its_mean(run):
    net = bnet.loads(CLINIC)
    table = with_gaps(net.sample(15, seed=1), 0.25, seed=2)
    for (mean, shifts), row in zip(reasons(run, net, table, "Weight", 6), observed_rows(table), strict=True):
        given = without(row, "Weight")
        moved = {name: float(mean) - net.query("Weight", given=without(given, name)).mean for name in given}
        expected = {name: moved[name] for name in sorted(moved, key=lambda name: -abs(moved[name]))}
        assert list(shifts) == [name for name, shift in expected.items() if abs(shift) > 1e-9]
        assert shifts == pytest.approx({name: expected[name] for name in shifts}, rel=0.05)


def test_why_needs_a_target(run, games):
    status, _, messages = run("predict", "monty_hall", "games.csv", "--log-likelihood", "--why")
    assert status == 1
    assert "--why explains the prediction of a --target" in messages


def test_a_gaussian_chain_with_scattered_gaps():
    lines = [f"var X{step} real; P(X{step} | X{step - 1}) = normal(500 + 0.7 * X{step - 1}, 1)" for step in range(1, 7)]
    net = bnet.loads("\n".join(["var X0 real; P(X0) = normal(1000, 2)", *lines]))
    table = with_gaps(net.sample(30, seed=1), 0.35, seed=2)
    found = net.anomalies(table)
    for row, given in enumerate(observed_rows(table)):
        posteriors = {name: net.query(name, given=without(given, name)) for name in given}
        scores = {name: abs(given[name] - each.mean) / each.sd for name, each in posteriors.items()}
        assert found["p_value"][row] == pytest.approx(math.erfc(max(scores.values()) / 2**0.5))


def test_the_result_does_not_replace_its_table(run, tmp_path):
    (tmp_path / "t.csv").write_text("Grade\nA\n")
    status, _, messages = run("anomalies", "grade", "t.csv", "-o", "./t.csv")
    assert (status, (tmp_path / "t.csv").read_text()) == (1, "Grade\nA\n")
    assert "would replace the table" in messages
