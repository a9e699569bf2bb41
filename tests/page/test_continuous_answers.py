"""The page's numbers for continuous variables."""

import math
import random

import pytest

import bnet
from tests.continuous.networks import PUBLISHED, drawn, published, random_nodes, text_of


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_networks(reader, shared, name):
    net, cases = published(shared, name)
    reader.open(net)
    for case in cases:
        reader.follow(case["given"])
        assert reader.log_probability == pytest.approx(case["log_density"], abs=1e-9)
        means, deviations, shown = (
            reader.values("#sheet", "mean"),
            reader.values("#sheet", "deviation"),
            reader.probabilities,
        )
        for target, expected in case["marginals"].items():
            if target in means:
                found = {"mean": means[target], "sd": deviations[target]}
            else:
                found = {state: shown[f"{target} = {state}"] for state in expected}
            assert found == pytest.approx(expected, abs=1e-9, rel=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_random_networks(reader, seed):
    rng = random.Random(seed)
    nodes = random_nodes(rng, certain=[0, 0.4][seed % 2], decades=[0, 0, 4][seed % 3])
    net = bnet.loads(text_of(nodes))
    reader.open(net)
    for turn in range(4):
        values = drawn(nodes, rng)
        given = {name: values[name] for name in rng.sample(list(values), rng.randint(1, 5))}
        do = dict([given.popitem()]) if turn == 3 else {}
        reader.follow(given, do)
        reader.check_against(net, given, do)


def test_typing_and_clearing_a_value(reader):
    net = bnet.example("sensors")
    reader.open(net).type("Value of Radar", " 940 ")
    reader.type("Value of Barometer", "1.09e3")
    reader.check_against(net, {"Radar": 940, "Barometer": 1090})
    reader.type("Value of Radar", "")
    reader.window.get_by_label("Intervene").check()
    reader.type("Value of Clearance", "−20")
    reader.check_against(net, {"Barometer": 1090}, {"Clearance": -20})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("9,5", "decimal point"), ("1,000", "thousands"), ("high", "not a number"), ("1e200", "limit"), ("1e9", "so far")],
)
def test_a_value_that_is_refused_changes_nothing(reader, text, complaint):
    net = bnet.example("sensors")
    reader.open(net).type("Value of Radar", text)
    assert complaint in reader.message
    assert reader.findings == []
    assert reader.window.get_by_label("Value of Radar").get_attribute("aria-invalid") == "true"


def test_a_vague_prior_and_precise_readings(reader):
    net = bnet.loads("var X, A, B real; P(X) = normal(0, 1e6); P(A | X) = normal(X, 1e-6); P(B | X) = normal(X, 1e-6)")
    reader.open(net).follow({"A": 1e-6, "B": 3e-6})
    assert reader.values("#sheet", "mean")["X"] == pytest.approx(2e-6, rel=1e-9)
    assert reader.values("#sheet", "deviation")["X"] == pytest.approx(1e-6 / math.sqrt(2), rel=1e-9)


def test_readings_that_contradict_a_definition(reader):
    net = bnet.loads("var A, B real; P(A) = normal(0, 3); P(B) = normal(1, 4); let Total = A + B")
    reader.open(net).follow({"A": 0.1, "B": 0.2, "Total": 0.3})
    reader.check_against(net, {"A": 0.1, "B": 0.2, "Total": 0.3})
    reader.type("Value of Total", "0.31")
    assert "impossible: A = 0.1, B = 0.2 and Total = 0.31 cannot hold together" in reader.message


@pytest.mark.parametrize("given", [{"Days": 0}, {"Days": 0, "Admitted": "true"}, {"Days": 2}, {}])
def test_a_value_with_a_probability_of_its_own(reader, given):
    net = bnet.loads(
        "var Admitted; var Days real; P(Admitted) = 0.25;"
        "P(Days | Admitted) { true -> normal(4, 2); false -> exactly(0) }"
    )
    reader.open(net).follow(given)
    reader.check_against(net, given)


def test_mixtures_and_formulas_in_discrete_parents(reader):
    net = bnet.loads(
        "var Dose {0, 10, 20}; var Faulty; var Level, Reading real; P(Dose) = uniform; P(Faulty) = 0.2;"
        "P(Level | Dose) = mixture(0.7: normal(Dose / 2, 1), rest: normal(-3, 1 + Dose / 10));"
        "P(Reading | Faulty, Level) { true -> mixture(0.5: normal(0, 1), rest: normal(Level, 5));"
        "false -> normal(2 * Level + 1, 0.5) }"
    )
    reader.open(net).follow({"Reading": 1.7}, None, "view:explanation")
    reader.check_against(net, {"Reading": 1.7})
    best = net.most_likely(given={"Reading": 1.7})
    assert reader.explanation == (best.states, pytest.approx(math.log(best.probability), abs=1e-9))


@pytest.mark.parametrize(
    ("first", "second", "mean", "values"),
    [
        ("exponential(2)", "exponential(0.25)", 2.25, [0, 1.5]),
        ("gamma(3, 2)", "gamma(0.5, 1)", 1, [0.7, 0]),
        ("weibull(1, 2)", "weibull(0.5, 3)", 4, [2.2]),
        ("lognormal(0, 1)", "lognormal(0.5, 2)", (math.exp(0.5) + math.exp(2.5)) / 2, [3]),
        ("beta(2, 6)", "beta(0.5, 0.5)", 0.375, [0.2, 1]),
        ("uniform(0, 2)", "uniform(1, 5)", 2, [1.5, 4]),
        ("poisson(3)", "poisson(40)", 21.5, [0, 14]),
    ],
)
def test_leaves_of_other_families(reader, first, second, mean, values):
    net = bnet.loads(f"var A; var X real; P(A) = 0.5; P(X | A) {{ true -> {first}; false -> {second} }}")
    assert reader.open(net).values("#sheet", "mean")["X"] == pytest.approx(mean)
    for value in values:
        reader.type("Value of X", str(value))
        assert reader.probabilities["A = true"] == pytest.approx(net.query("A", given={"X": value})["true"], abs=1e-9)
        assert reader.log_probability == pytest.approx(net.log_probability({"X": value}), abs=1e-9)
    reader.type("Value of X", "-1")
    assert "impossible" in reader.message


def test_the_information_in_a_continuous_variable(reader):
    net = bnet.example("sensors")
    reader.open(net).follow({"Barometer": 1000, "Satellite": 930}, None, "view:target=Iced")
    expected = {each.variable: each.bits for each in net.next("Iced", given={"Barometer": 1000, "Satellite": 930})}
    # Python sums over narrow intervals, which loses a little.
    assert reader.values("#suggestions") == pytest.approx(expected, rel=1e-4)


def test_an_outlier_that_no_state_affects_costs_no_digits(reader):
    net = bnet.loads(
        "var A; var X, Y real; P(A) = 0.3; P(X) = normal(0, 1);"
        "P(Y | A) { true -> normal(0, 1); false -> normal(1e-8, 1) }"
    )
    reader.open(net).follow({"X": 1e20}, None, "view:explanation")
    assert reader.explanation == ({"A": "false"}, pytest.approx(math.log(0.7), abs=1e-12))
    reader.type("Value of Y", "1e8")
    assert "so far" in reader.message


def test_a_posterior_that_is_too_small_for_floats_is_not_shown_as_impossible(reader):
    net = bnet.loads("var A; var Y real; P(A) = 0.3; P(Y | A) { true -> normal(0, 1); false -> normal(40, 1) }")
    reader.open(net, given={"Y": 0})
    assert reader.window.locator(".percent").all_inner_texts() == ["≈100.0%", "≈0.0%"]
    assert "<1e-250" in reader.state("A = false").inner_text()
