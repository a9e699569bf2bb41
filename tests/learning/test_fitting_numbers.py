"""Fitting models that have numeric `let` statements, formulas and count distributions."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import bnet

MODEL = """var A, B {0..2}
var Hits {0..3}
var Win, Late
let Sum = A + B
let Half = Sum / 2
P(A) = %s
P(B) = uniform
P(Hits | A) { 0 -> %s; * -> binomial(3, A / 3) }
P(Late | Half) = logistic(Half - 1)
P(Win | Sum) %s
"""
KNOWN = MODEL % ("[0.2, 0.3, 0.5]", "binomial(3, 0.2)", "= (Sum + 1) / 6")


def columns(names, rows=1500):
    rng = np.random.default_rng(0)
    a, b = rng.integers(3, size=(2, rows))
    table = {"A": a, "B": b, "Sum": a + b, "Half": (a + b) / 2, "Hits": rng.binomial(3, (a + 1) / 4)}
    table |= {"Win": rng.random(rows) < (a + b + 1) / 6, "Late": rng.random(rows) < 0.5}
    return {name: table[name] for name in names.split()}


def assert_survives_saving(net, data, tmp_path):
    for each in net, pickle.loads(pickle.dumps(net)):
        each.save(tmp_path / "saved.bn")
        assert bnet.load(tmp_path / "saved.bn").log_likelihood(data) == pytest.approx(net.log_likelihood(data))


@pytest.mark.parametrize("names", ["A B Hits Win Late", "A B Sum Half Hits Win Late", "Sum Win", "Half Hits Win"])
@pytest.mark.parametrize("table", ["= ?", "{ 0..1 -> (Sum + 1) / 6; 2 -> ?; * -> logistic(? * Sum) }"])
def test_a_numeric_let_as_a_parent_and_as_a_column(names, table, tmp_path):
    data, whole = columns(names), columns("Sum Win")
    fitted = bnet.loads(MODEL % ("uniform", "?" if "Hits" in names else "uniform", table)).fit(data)
    assert fitted.ask("P(Win | Sum = 2)") == pytest.approx(whole["Win"][whole["Sum"] == 2].mean())
    assert fitted.ask("P(Hits = 3 | A = 1)", exact=True) == Fraction(1, 27)
    assert_survives_saving(fitted, data, tmp_path)


def test_formulas_are_learned_afresh_as_plain_tables(tmp_path):
    data = columns("A B Hits Win Late")
    fitted = bnet.loads(KNOWN).fit(data)
    late = data["Late"][data["A"] + data["B"] == 1]
    assert fitted.ask("P(Late | Half = 0.5)", exact=True) == Fraction(int(late.sum()), len(late))
    assert fitted.ask("P(Hits = 0 | A = 2)") == pytest.approx((data["Hits"][data["A"] == 2] == 0).mean())
    assert_survives_saving(fitted, data, tmp_path)


def test_a_binomial_with_a_worth_is_updated(tmp_path):
    data = {"A": [0], "Hits": [3]}
    fitted = bnet.loads(KNOWN.replace("0.2)", "0.5) worth 8")).fit(data, update=True)
    assert fitted.ask("P(Hits = 3 | A = 0)") == pytest.approx(2 / 9)
    assert_survives_saving(fitted, data, tmp_path)


def test_a_formula_in_a_whole_plate_is_learned_afresh(tmp_path):
    data = {"Y": [1, 0], "Up[0]": [1, 0], "Up[1]": [1, 1]}
    net = bnet.loads("var Y, Up[2]; P(Up[i]) = 0.5; P(Y | Up) = (count(Up) + 1) / 4")
    assert_survives_saving(net.fit(data, alpha=1), data, tmp_path)


def test_a_formula_in_many_parents_stays_while_they_are_learned(tmp_path):
    net = bnet.loads("var Y, Up[13]; P(Up[i]) = ?; P(Y | Up) = (count(Up) + 1) / 15")
    rng = np.random.default_rng(0)
    data = {name: rng.random(30) < 0.5 for name in ["Y", *(f"Up[{i}]" for i in range(13))]}
    data["Up[0]"] = [None, *data["Up[0]"][1:].tolist()]
    assert_survives_saving(net.fit(data, alpha=1), data, tmp_path)


@pytest.mark.parametrize("gap", [True, None])
def test_instances_keep_their_own_fixed_rows(gap, tmp_path):
    net = bnet.loads("""
        component Part(wear) {
          var Used, Broken; var Noise real
          P(Used) = 0.5
          P(Broken | Used) { true -> ?; false -> wear }
          P(Noise | Used) { true -> ?; false -> normal(wear, 1) }
        }
        use L = Part(0.1); use R = Part(0.7)
    """)
    data = {"L.Used": [True, True, gap], "L.Broken": [1, 0, 0], "L.Noise": [1, 2, 3.5]}
    data |= {"R.Used": [True, True, False], "R.Broken": [1, 1, 0], "R.Noise": [1, 5, 3.5]}
    fitted = net.fit(data)
    assert fitted.ask("P(R.Broken | not R.Used)", exact=True) == Fraction(7, 10)
    assert fitted.ask("P(R.Broken | R.Used)") == pytest.approx(fitted.ask("P(L.Broken | L.Used)"))
    assert_survives_saving(fitted, data, tmp_path)
