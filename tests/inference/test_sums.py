"""Large counts, sums and products, against closed forms. Their full tables would not fit in the memory allowed."""

import math
from fractions import Fraction

import numpy as np
import pytest

import bnet
from tests.networks import SAMPLERS

NAMED = "let Working = count(Up); let Voted = Working >= {k}"
DIRECT = "let Voted = count(Up) >= {k}"
STORM = "var Storm; P(Storm) = 1/10; P(Up[i] | Storm) { true -> 2/5; false -> 1/2 }"


def voting(n, tables, form=NAMED):
    return bnet.loads(f"var Up[{n}]; {tables}; {form.format(k=n // 2)}").with_memory_limit("100MB")


def at_least(k, n, p):
    up, down = p.numerator, p.denominator - p.numerator
    return Fraction(
        sum(math.comb(n, each) * up**each * down ** (n - each) for each in range(k, n + 1)), p.denominator**n
    )


@pytest.mark.parametrize(
    ("form", "p"), [(NAMED, Fraction(1, 2)), (NAMED, Fraction(1, 100)), (DIRECT, Fraction(1, 100))]
)
def test_at_least_500_of_1000(form, p):
    net, voted = voting(1000, f"P(Up[i]) = {p}", form), at_least(500, 1000, p)
    marginals, expected = net.marginals(given="Voted"), p * at_least(499, 999, p) / voted
    assert np.allclose([marginals[f"Up[{i}]"]["true"] for i in range(1000)], float(expected), rtol=1e-10, atol=0)
    log_voted = math.log(voted.numerator) - math.log(voted.denominator)
    assert math.isclose(net.log_probability({"Voted": True}), log_voted, rel_tol=1e-12)


def test_fractions():
    p = Fraction(1, 3)
    marginals = voting(200, f"P(Up[i]) = {p}").marginals(given="Voted", exact=True)
    assert marginals["Up[7]"]["true"] == p * at_least(99, 199, p) / at_least(100, 200, p)


def test_a_common_cause_by_every_method(both_paths):
    net = voting(400, STORM)
    stormy, calm = at_least(200, 400, Fraction(2, 5)), at_least(200, 400, Fraction(1, 2))
    expected = float(stormy / (stormy + 9 * calm))
    for method in "auto", "elimination", "junction-tree":
        assert math.isclose(net.ask("P(Storm | Voted)", method=method), expected)
    assert math.isclose(net.predict_proba({"Voted": [True, None]}, "Storm")[0, 0], expected)
    assert net.plan("P(Storm | Voted)").work < 500_000
    best = net.most_likely(given={"Voted": True}).states
    assert best["Storm"] == "false"
    assert int(best["Working"]) == sum(best[f"Up[{i}]"] == "true" for i in range(400)) >= 200


@pytest.mark.parametrize("method", SAMPLERS)
def test_samplers(method):
    p = Fraction(12, 25)
    exactly_half = 1 - at_least(201, 400, p) / at_least(200, 400, p)
    estimate = voting(400, f"P(Up[i]) = {p}").ask("P(Working = 200 | Voted)", method=method, samples=3000, seed=1)
    assert abs(estimate - exactly_half) < 4 * estimate.stderr < 0.1


def test_samples_given_evidence_beyond_the_range_of_floats():
    table = voting(400, "P(Up[i]) = 1e-9").sample(50, given="Voted", seed=1).to_pandas().astype(str)
    assert set(table["Working"]) == {"200"}
    assert set((table.filter(like="Up") == "true").sum(axis=1)) == {200}


def test_counts_of_the_same_inputs_share_their_partial_sums():
    net, half = voting(400, "P(Up[i]) = 1/2; let Working = count(Up); let Again = count(Up)", DIRECT), Fraction(1, 2)
    expected = at_least(220, 400, half) / at_least(200, 400, half)
    for query in "P(Working >= 220 | Voted)", "P(Again >= 220 | Working >= 200)":
        assert math.isclose(net.ask(query), expected)
        assert net.plan(query).work < 1_000_000
    assert math.isclose(net.ask("E(Again | do(Working = 3))"), 200)
    assert math.isclose(net.ask("E(Again | Working = 3)"), 3)


def test_learning_from_counts_alone():
    net = voting(300, "P(Up[i]) = ?")
    assert math.isclose(net.fit({"Working": [30, 60, 90]}, restarts=1).ask("P(Up[0])"), 0.2)


def test_a_product_of_many_states():
    net = bnet.loads("var A, B {1..300}; P(A) = uniform; P(B) = uniform; let Area = A * B").with_memory_limit("30MB")
    partners = np.minimum(5000 // np.arange(1, 301), 300)
    assert np.allclose(net.marginals(given="Area <= 5000")["A"].array, partners / partners.sum())


def test_steps_name_each_function_where_it_is_applied():
    net = bnet.loads("var A, B {1..40}; P(A) = uniform; P(B) = uniform; let Sum = A + B")
    assert "f1(Sum) = Σ over A, B of P(A) × P(B) × P(Sum | A, B)" in net.steps("P(Sum = 3)", method="elimination")
