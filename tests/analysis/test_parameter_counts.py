import gzip
import math
import pickle
from pathlib import Path

import pytest

import bnet

ROOTS = "var A, B, C; P(A) = 0.1; P(B) = 0.2; P(C) = 0.3"
LAMP = "component Lamp(Power) { var On; P(On | Power) { true -> 0.9; false -> 0 } }"


@pytest.mark.parametrize(
    ("text", "free", "joint"),
    [
        (f"{ROOTS}; var F; P(F | A, B, C) = noisy_or(A: 0.5, B: 0.6, C: 0.7)", 3 + 3, 15),
        (f"{ROOTS}; var F; P(F | A, B, C) = noisy_or(A: 0.5, B: 0.6, C: 0.7, leak: 0.1)", 3 + 4, 15),
        (f"{ROOTS}; let Any = A or B or C", 3, 15),
        (f"{ROOTS}; var F {{x, y, z}}; P(F | A, B, C) = ?", 3 + 8 * 2, 23),
        (f"{ROOTS}; var F; P(F | A, B) {{ true, * -> 0.5; false, true -> 0.1; false, false -> 0.2 }}", 3 + 3, 15),
        ("var Coin, Toss[10]; P(Coin) = 0.5; P(Toss[i] | Coin) = ?", 1 + 2, 2**11 - 1),
        ("var A, B; P(A, B) { true, true -> 0.1; true, false -> 0.2; false, true -> 0.3; false, false -> 0.4 }", 3, 3),
        (f"{LAMP}; var Mains; P(Mains) = 0.9; use Hall = Lamp(Mains); use Porch = Lamp(Mains)", 1 + 2, 7),
        ("decision D {x, y, z}; var A; P(A | D) = ?; utility U(A) { true -> 1; false -> 0 }", 3, 3),
        ("var A; var X, Y real; P(A) = 0.5; P(X | A) = ?; P(Y | X) = ?", 1 + 2 * 2 + 3, None),
        ("var Z; P(Z) = 0.5; hmm H { var S; P(S[0]) = 0.5; P(S[t] | S[t-1], Z) = ? }", 1 + 1 + 4, None),
    ],
)
def test_counts(text, free, joint):
    count = bnet.loads(text).count_parameters()
    assert (count.free, count.joint) == (free, joint)
    assert pickle.loads(pickle.dumps(count)) == count
    assert ("there is no full joint table, since" if joint is None else f"against {joint:,} in") in str(count)


def test_it_is_the_count_by_which_bic_penalises():
    net = bnet.example("asia")
    table = net.sample(100, seed=1)
    penalty = net.score(table, score="log-likelihood") - net.score(table, score="bic")
    assert penalty == pytest.approx(net.count_parameters().free * math.log(100) / 2)


def test_an_astronomical_joint_is_readable():
    count = bnet.loads("var Toss[100000]; P(Toss[i]) = 0.5").count_parameters()
    assert count.joint == 2**100_000 - 1
    assert str(count) == "1 free parameter, against 9.99e30102 in a full joint table"


def test_show_in_the_shell(run):
    assert run("show", "burglary")[1].endswith("\n10 free parameters, against 31 in a full joint table\n")
    assert run("show", "burglary", "JohnCalls")[1].startswith("P(JohnCalls | Alarm)")


def test_frozen_pickles_of_a_count_and_of_a_plan_in_order():
    folder = Path(__file__).parents[1] / "formats" / "frozen" / "pickles2_teaching"
    count, plan = (
        pickle.loads(gzip.decompress((folder / f"{name}.pickle.gz").read_bytes())) for name in ("count", "plan")
    )
    assert (count.free, count.joint) == (14, 44)
    assert (plan.order, plan.factor_sizes) == (("Alarm", "Earthquake"), (4, 2))
    assert "f1(Burglary, Earthquake)" in str(plan)
