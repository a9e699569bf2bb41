"""The planner finds naive Bayes and HMMs in the graph, and their methods agree with the general ones."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings

import bnet
from bnet.inference.shapes import plan_chain, plan_star
from bnet.model.findings import ContinuousObservation
from tests.networks import Spec, random_row, rngs

STEPS = 300
CHAIN = f"""
var X[{STEPS}] {{a, b, c}}; var Y[{STEPS}]; var Z[{STEPS}] real
P(X[0]) = [0.2, 0.3, 0.5]
P(X[i] | X[i-1]) {{ a -> [0.8, 0.2, 0]; b -> [0.1, 0.6, 0.3]; c -> [0.3, 0.1, 0.6] }}
P(Y[i] | X[i]) {{ a -> 1; b -> 0.4; c -> 0 }}
P(Z[i] | X[i]) {{ a -> normal(0, 1); * -> normal(1, 2) }}
"""


def star(rng, leaves):
    spec = Spec({"C": ["c0", "c1", "c2"]}, {"C": []}, {"C": {(): random_row(rng, 3)}})
    for number in range(leaves):
        name = f"F{number}"
        spec.states[name], spec.parents[name] = ["s0", "s1"], ["C"]
        spec.rows[name] = {(state,): random_row(rng, 2, weights=(0, 1, 2, 3, 5, 7, 9)) for state in spec.states["C"]}
    return spec


@settings(max_examples=30)
@given(rngs)
def test_a_star_is_planned_as_naive_bayes_and_agrees_with_the_full_joint(rng):
    spec = star(rng, 8)
    network, given = bnet.loads(spec.text), {f"F{number}": rng.choice(["s0", "s1"]) for number in range(8)}
    assert network.plan("P(C)", given=given).method == "naive-bayes"
    joint = spec.joint(["C"], given)
    total = sum(joint.values())
    assert network.probability(given) == pytest.approx(float(total), rel=1e-12, abs=0)
    if total == 0:
        with pytest.raises(bnet.ImpossibleEvidence):
            network.query("C", given=given)
    else:
        expected = [float(weight / total) for weight in joint.values()]
        assert network.query("C", given=given).array == pytest.approx(expected, rel=1e-12, abs=0)


def test_naive_bayes_keeps_a_posterior_that_is_too_small_for_a_float():
    network = bnet.loads("var C; P(C) = 0.5; var F[2000]; P(F[i] | C) { true -> 1/4; false -> 1/2 }")
    given = {"F": [True] * 2000}
    assert network.plan("P(C)", given=given).method == "naive-bayes"
    assert network.ask("P(C)", given=given, as_fraction=True) * 2**2000 == pytest.approx(Fraction(1), rel=1e-9)


@pytest.mark.parametrize(
    ("extra", "query"),
    [
        ("var G; P(G | C, F[0]) { *, * -> 0.5 }", "P(C | G, {})"),
        ("", "P(F[9] | {})"),
        ("", "P(C | F[9] = likelihood(true: 2, false: 1), {})"),
    ],
)
def test_a_query_that_is_not_quite_a_star_goes_to_a_general_method(extra, query):
    network = bnet.loads("var C; P(C) = 0.5; var F[10]; P(F[i] | C) { true -> 1/4; false -> 1/2 }\n" + extra)
    text = query.format(", ".join(f"F[{number}]" for number in range(9)))
    assert network.plan(text).method == "elimination"
    assert network.ask(text) == pytest.approx(float(network.ask(text, method="enumeration", exact=True)))


def test_a_chain_of_plates_is_planned_as_forward_backward_and_agrees_with_elimination():
    network, rng = bnet.loads(CHAIN), np.random.default_rng(0)
    given = {"Y": [None if rng.random() < 0.2 else bool(rng.random() < 0.5) for _ in range(STEPS)], "Z[7]": 0.3}
    given["Y"][150] = None
    assert network.plan("P(X[150])", given=given).method == "forward-backward"
    for target in "X[150]", "Y[150]":
        expected = network.query(target, given=given, method="elimination").array
        assert network.query(target, given=given).array == pytest.approx(expected, rel=1e-9)
    assert network.log_probability(given) == pytest.approx(network.log_probability(given, method="elimination"))


def test_a_state_that_the_evidence_rules_out_in_a_chain_has_exactly_zero():
    network = bnet.loads(CHAIN)
    assert network.query("X[9]", given={"Y": [True] * STEPS})["c"] == 0
    with pytest.raises(bnet.ImpossibleEvidence, match=r"Y\[5\]"):
        network.query("X[9]", given={"Y": [True] * STEPS, "X[5]": "c"})


def test_a_long_query_about_a_template_is_planned_as_forward_backward():
    network, days = bnet.example("umbrella"), [True, True, False] * 100
    query = f"P(Rain[200] | Umbrella = [{', '.join(map(str, days)).lower()}])"
    assert network.plan(query).method == "forward-backward"
    assert network.ask(query) == pytest.approx(network.ask(query, method="elimination"), rel=1e-9)


def test_a_chain_with_a_parent_outside_it_goes_to_a_general_method():
    text = f"var K; P(K) = 0.5; var X[{STEPS}]; P(X[0]) = 0.5; P(X[i] | X[i-1], K) {{ true, true -> 1; *, * -> 0.5 }}"
    network, last = bnet.loads(text), f"X[{STEPS - 1}]"
    assert network.plan(f"P({last})").method != "forward-backward"
    assert math.isclose(network.ask(f"P({last})"), 0.75)


def test_a_star_or_a_chain_with_real_parents_is_not_planned_as_a_discrete_one():
    star = "var X, Y[10] real; P(X) = normal(0, 1); P(Y[i] | X) = normal(X, 1)"
    model = bnet.loads(star)._document.model
    findings = {f"Y[{step}]": ContinuousObservation((0.5,), False) for step in range(300)}
    assert plan_star(model, [], dict(list(findings.items())[:10]), marginals=False) is None
    chain = """hmm H {
      var S; var Y real
      P(S[0]) = 0.5; P(S[t] | S[t-1]) { true -> 0.9; false -> 0.2 }
      P(Y[0]) = normal(0, 1); P(Y[t] | S[t], Y[t-1]) { true -> normal(Y[t-1], 1); false -> normal(0, 1) }
    }"""
    assert plan_chain(bnet.loads(chain)._document.model, ["S[3]"], findings, False, 10**9) is None
