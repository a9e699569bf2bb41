"""`with_constants` and `sweep`, against closed forms and against models that are written with the other value."""

import itertools
import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import bnet

COINS = """
const p = 1/2   # the chance of heads
const q = (1 - p)
const n = 3
var Heads[n], Any
P(Heads[i]) = 1 - q
P(Any | Heads) = noisy_or(Heads: 1)
"""
PUMPS = """
component Pump(wear) {
  const dirt = (1/10)
  const both = wear * dirt
  var Worn, Dirty, Dead
  P(Worn) = wear; P(Dirty) = dirt; P(Dead) = both
}
component Station() { use Inner = Pump(1/7) }
use Left, Right = Pump((1/5))
use North, South = Station()
"""


def exactly(net, query):
    return net.ask(query, exact=True)


def test_dependent_constants_and_plate_sizes_follow():
    net = bnet.loads(COINS)
    changed = net.with_constants(p=0.1, n=5)
    assert exactly(changed, "P(Any)") == 1 - Fraction(9, 10) ** 5
    assert exactly(changed.with_constants(q="1/4"), "P(Any)") == 1 - Fraction(1, 4) ** 5
    assert exactly(net, "P(Any)") == exactly(net.with_constants(), "P(Any)") == Fraction(7, 8)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (1, "1"),
        (0.1, "1/10"),
        (1e-30, "1e-30"),
        (-0.0, "0"),
        (Fraction(1, 3), "1/3"),
        (Decimal("2.5E-3"), "1/400"),
        (np.float32(0.1), "1/10"),
        (np.float64(0.3), "3/10"),
        (np.uint8(1), "1"),
        (" 2% ", "1/50"),
        ("(1 - 1/3) ^ 2", "4/9"),
    ],
)
def test_values(value, expected):
    assert exactly(bnet.loads(COINS).with_constants(p=value), "P(Heads[0])") == Fraction(expected)


@pytest.mark.parametrize(
    "value",
    [
        *[True, np.True_, math.nan, math.inf, Decimal("NaN"), Decimal("1e999999"), None, [0.5], 1j, b"1"],
        *["", "nan", "1/0", "0.5; var X", "0.5\nvar X", "0.5 # more", "0,5", "1)", "q", "P(Any)", "?", "\x1b[2J"],
    ],
)
def test_bad_values_are_refused(value):
    with pytest.raises(bnet.QueryError, match="'p'") as raised:
        bnet.loads(COINS).with_constants(p=value)
    assert "\x1b" not in str(raised.value)


def test_unknown_names():
    with pytest.raises(bnet.QueryError, match=r"no constant 'Left.waer'; did you mean 'Left.wear'\?"):
        bnet.loads(PUMPS).with_constants(**{"Left.waer": 0})
    with pytest.raises(bnet.QueryError, match="'Any' is a variable"):
        bnet.loads(COINS).with_constants(Any=1)
    with pytest.raises(bnet.QueryError, match="this model has none"):
        bnet.example("burglary").with_constants(p=1)


def test_an_invalid_model_names_the_place_and_the_value_to_blame():
    with pytest.raises(bnet.ModelError, match=r"(?s)<text>:6:15: error: a probability cannot be over 1.*with p = 2$"):
        bnet.loads(COINS).with_constants(n=4, p=2)


@pytest.mark.parametrize("name", ["self", "query", "given", "exact", "method", "seed", "seconds", "values", "a b"])
def test_a_constant_may_have_any_name(name):
    net = bnet.loads(f'const "{name}" = 0.5; var A; P(A) = "{name}"')
    assert net.with_constants(**{name: 0.25}).ask("P(A)") == 0.25
    table = net.sweep("P(A)", **{name: [0.25, 0.75]})
    assert table[name].tolist() == table["P(A)"].tolist() == [0.25, 0.75]


@pytest.mark.parametrize("name", ["Left.wear", "Right.wear", "Left.dirt"])
def test_a_constant_of_one_instance_leaves_the_others(name, tmp_path):
    net = bnet.loads(PUMPS)
    net.with_constants(**{name: "1/3"}).save(tmp_path / "pumps.bn")
    changed = bnet.load(tmp_path / "pumps.bn")
    assert list(changed.variables) == list(net.variables)
    for instance in "Left", "Right", "North.Inner", "South.Inner":
        values = {"wear": Fraction(1, 7 if "." in instance else 5), "dirt": Fraction(1, 10)}
        wear, dirt = (Fraction(1, 3) if f"{instance}.{key}" == name else value for key, value in values.items())
        found = [exactly(changed, f"P({instance}.{variable})") for variable in ("Worn", "Dirty", "Dead")]
        assert found == [wear, dirt, wear * dirt]


def test_constants_that_one_line_must_define_are_set_together_or_not_at_all():
    net, names = bnet.loads(PUMPS), ["North.Inner.wear", "South.Inner.wear"]
    with pytest.raises(bnet.QueryError, match=r"apart from South.Inner.wear, since <text>:8"):
        net.with_constants(**{names[0]: 0.5})
    assert net.with_constants(**dict.fromkeys(names, 0.5)).ask("P(South.Inner.Worn)") == 0.5


def test_it_needs_no_files_and_is_saved_and_pickled(tmp_path):
    (tmp_path / "parts").mkdir()
    files = {
        tmp_path / "parts" / "rates.bn": "const stay = (0.5 +\n 0.2)\nconst start = 1 - stay\n",
        tmp_path / "main.bn": 'import "parts/rates.bn"\nvar A\nP(A) = start\n'
        "hmm H { var X; P(X[0]) = 1; P(X[t] | X[t-1]) { true -> stay; false -> 0 } }\nexpect P(A) = start\n",
    }
    for path, text in files.items():
        path.write_text(text)
    net = pickle.loads(pickle.dumps(bnet.load(tmp_path / "main.bn")))
    for path in files:
        path.unlink()
    changed = net.with_constants(stay=0.9)
    changed.save(tmp_path / "saved.bn")
    for each in changed, bnet.load(tmp_path / "saved.bn"), pickle.loads(pickle.dumps(changed)):
        assert (exactly(each, "P(A)"), exactly(each, "P(X[2])")) == (Fraction(1, 10), Fraction(81, 100))
        assert exactly(each.with_constants(stay=0.5), "P(X[2])") == Fraction(1, 4)
    with pytest.raises(bnet.ModelError, match=r"main.bn:3:8"):
        changed.with_constants(start=2)


def test_an_expect_line_does_not_hold_a_plate_to_its_size(tmp_path):
    net = bnet.loads(COINS + "expect P(Heads[2]) = p; expect P(Heads[0]) = p")
    assert net.sweep("P(Any)", n=[1, 2])["P(Any)"].tolist() == [0.5, 0.75]
    with pytest.warns(bnet.BnetWarning, match="the expect line at <text>:8 is dropped"):
        net.with_constants(n=1).save(tmp_path / "one.bn")
    assert (tmp_path / "one.bn").read_text().count("expect") == 1
    assert bnet.load(tmp_path / "one.bn").ask("P(Any)") == 0.5


def test_learned_numbers_and_the_memory_limit_are_kept():
    net = bnet.loads("const p = 0.5; var A, B; P(A) = p; P(B | A) { true -> ?; false -> p / 2 }")
    fitted = net.fit({"A": [True] * 3, "B": [True, False, False]})
    changed = fitted.with_constants(p=0.2)
    assert [exactly(changed, f"P(B | {a})") for a in ("A", "not A")] == [Fraction(1, 3), Fraction(1, 10)]
    assert not fitted.with_memory_limit(10).with_constants(p=0.2).plan("P(B)").feasible


def test_a_sweep_gives_every_combination():
    table = bnet.loads(COINS).sweep("P(Any)", p=np.array([0.1, 0.5]), n=range(1, 4))
    cases = list(itertools.product([0.1, 0.5], [1, 2, 3]))
    assert list(table) == ["p", "n", "P(Any)"]
    assert list(zip(table["p"], table["n"], strict=True)) == cases
    assert table["P(Any)"] == pytest.approx([1 - (1 - p) ** n for p, n in cases])


def test_a_sweep_reads_its_query_and_evidence_for_each_value():
    table = bnet.loads(COINS).sweep("P(Heads[0]) / p", given={"Any": True}, p=[0, "1/3"], exact=True)
    impossible, possible = table["P(Heads[0]) / p"]
    assert math.isnan(impossible)
    assert possible == Fraction(27, 19)


def test_a_table_of_fractions_prints_pickles_and_saves(tmp_path):
    table = pickle.loads(pickle.dumps(bnet.loads(COINS).sweep("P(Any)", n=[1, 2], exact=True)))
    assert repr(table).split() == ["n", "P(Any)", "1", "1/2", "2", "3/4"]
    table.save(tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == "n,P(Any)\n1.0,0.5\n2.0,0.75\n"
    assert table.to_pandas()["P(Any)"].tolist() == [0.5, 0.75]


def test_a_sweep_of_a_distribution_or_of_the_likeliest_states():
    net = bnet.loads("const p = 0.5; var C {a, b, c}; P(C) = [p, p / 2, rest]")
    table = net.sweep("P(C)", p=[0.2, 0.6])
    assert list(table) == ["p", "P(C = a)", "P(C = b)", "P(C = c)"]
    assert table["P(C = c)"] == pytest.approx([0.7, 0.1])
    best = net.sweep("map(C)", p=[0.2, 0.6])
    assert (best["C"].tolist(), best["map(C)"]) == (["c", "a"], pytest.approx([0.7, 0.6]))


def test_a_sampled_sweep_has_standard_errors():
    table = bnet.loads(COINS).sweep("P(Heads[0])", p=[0.1, 0.5], method="rejection", samples=2500, seed=1)
    assert list(table) == ["p", "stderr of P(Heads[0])", "P(Heads[0])"]
    assert table["stderr of P(Heads[0])"] == pytest.approx([0.006, 0.01], rel=0.2)
    assert table["P(Heads[0])"] == pytest.approx([0.1, 0.5], abs=0.04)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({}, bnet.QueryError, "name a constant"),
        ({"p": []}, bnet.QueryError, "is empty"),
        ({"p": 0.5}, bnet.QueryError, "a list of values"),
        ({"p": "0.5"}, bnet.QueryError, "a list of values"),
        ({"pp": [0.5]}, bnet.QueryError, "did you mean 'p'"),
        ({"p": [0.5], "exact": [1, 2]}, bnet.QueryError, "no constant 'exact'"),
        ({"p": [0.5, 2]}, bnet.ModelError, "with p = 2"),
        ({"n": [3, 1]}, bnet.QueryError, "with n = 1"),
        ({"n": itertools.count(1)}, bnet.TooLarge, "10,000"),
        ({"n": range(1, 200), "p": [0.5] * 200}, bnet.TooLarge, "10,000"),
    ],
)
def test_bad_sweeps(keywords, error, message):
    with pytest.raises(error, match=message):
        bnet.loads(COINS).sweep("P(Heads[2])", **keywords)


def test_the_outcomes_of_a_count_may_change_in_a_sweep():
    table = bnet.loads(COINS + "let K = count(Heads)").sweep("P(K)", n=[1, 2], exact=True)
    assert list(table) == ["n", "P(K = 0)", "P(K = 1)", "P(K = 2)"]
    assert table["P(K = 2)"].tolist() == [0, Fraction(1, 4)]


def test_an_irrational_value_stays_irrational():
    net = bnet.loads(COINS)
    with pytest.warns(bnet.BnetWarning, match="not exact"):
        answer = exactly(net.with_constants(p="exp(-1)"), "P(Heads[0])")
    assert (type(answer), answer) == (float, pytest.approx(math.exp(-1)))
    with pytest.warns(bnet.BnetWarning, match="not exact"):
        table = net.sweep("P(Heads[0])", p=["sqrt(1/4)", "sqrt(1/2)"], exact=True)
    assert list(map(type, table["P(Heads[0])"])) == [Fraction, float]


DOSES = """const base = 1/10; var Dose {0, 10, 20}; var Old, Cured
P(Dose) = [1/2, 1/2, 0]; P(Old) = 1/2; P(Cured | Dose, Old) = base + Dose / 50 + Old / 5"""


def test_each_sets_the_cases_side_by_side_and_an_impossible_one_spoils_none():
    net = bnet.loads(DOSES)
    table = net.ask("P(Cured | each Dose)")
    assert list(table) == ["Dose", "P(Cured | each Dose)"]
    assert table["Dose"].tolist() == ["0", "10", "20"]
    assert table["P(Cured | each Dose)"] == pytest.approx([0.2, 0.4, math.nan], nan_ok=True)
    *keys, answers = exactly(net, "P(Cured | do(each Dose), each Old)").to_polars().iter_columns()
    expected = [0.1 + int(dose) / 50 + (old == "true") / 5 for dose, old in zip(*keys, strict=True)]
    assert (len(answers), answers.to_list()) == (6, pytest.approx(expected))


def test_each_inside_a_sweep():
    table = bnet.loads(DOSES).sweep("E(Cured | each Old)", base=[0, 0.4])
    assert list(table) == ["base", "Old", "E(Cured | each Old)"]
    assert table["E(Cured | each Old)"] == pytest.approx([0.3, 0.1, 0.7, 0.5])
    with pytest.raises(bnet.TooLarge, match="10,000"):
        bnet.loads(DOSES).sweep("P(Cured | each Old)", base=[0] * 6000)
