"""Runs that miss a rare cause of large values, or a narrow peak of a reading, against closed forms."""

import math

import pytest

import bnet

WEIGHTING, ADAPTIVE = "likelihood-weighting", "adaptive-importance"
FIRE = """
    var Fire; var Loss real; P(Fire) = 1e-7
    P(Loss | Fire) { true -> lognormal(20, 0.5); false -> lognormal(4, 0.5) }
"""
ALARM = FIRE + "var Alarm; P(Alarm | Fire) { true -> 0.5; false -> 0.1 }"
BOTH = "var A, B; var L real; P(A) = 1e-4; P(B) = 1e-3; P(L) = normal(0, 1)"
SENSOR = """
    var Faulty; var X, Y real; P(Faulty) = 0.01; P(X) = normal(0, 100)
    P(Y | X, Faulty) { true -> normal(0, 100); false -> normal(X, 1e-7) }
"""


def mean_loss(chance):
    return math.exp(0.125) * (chance * math.exp(20) + (1 - chance) * math.exp(4))


def ask(text, query, method, seed=1):
    return bnet.loads(text).ask(query, method=method, seed=seed, samples=20_000)


RARE_CAUSES = [
    (FIRE, "E(Loss)", "Fire", mean_loss(1e-7)),
    (ALARM, "E(Loss | Alarm)", "Fire", mean_loss(5e-7)),
    ("var L real; P(L) = mixture(0.9999999: normal(5, 1), 0.0000001: normal(1e8, 1))", "E(L)", "L", 15),
    ("var T real; P(T) = normal(0, 1)", "E(if T > 5 then 1e8 else T)", "T", 28.67),
    (BOTH, "E(L + (if A and B then 1e8 else 0))", "A", 10),
]


@pytest.mark.parametrize("method", ["rejection", WEIGHTING, "gibbs"])
@pytest.mark.parametrize(("text", "query", "cause", "truth"), RARE_CAUSES)
def test_a_missed_cause_of_large_values_is_named_and_widens_the_error(text, query, cause, truth, method):
    with pytest.warns(bnet.BnetWarning, match=f"rare values of {cause} would move"):
        estimate = ask(text, query, method)
    assert abs(estimate - truth) < 3 * estimate.stderr < 10 * truth


@pytest.mark.parametrize(("text", "query", "cause", "truth"), RARE_CAUSES)
def test_adaptive_importance_sampling_favours_such_a_cause(text, query, cause, truth):
    estimate = bnet.loads(text).ask(query, method=ADAPTIVE, seed=1, samples=500_000)
    assert estimate.trusted
    assert abs(estimate - truth) < 4 * estimate.stderr < 10 * truth


def test_a_rare_cause_is_found_in_an_exact_posterior_and_for_a_deviation():
    text = FIRE + "var X, Y real; P(X | Fire) { true -> normal(1, 1); false -> normal(0, 1) }; P(Y) = normal(0, 1)"
    with pytest.warns(bnet.BnetWarning, match="rare values of Fire"):
        estimate = ask(text + "; let Sum = X + Y", "E(Loss | Sum = 0.5)", WEIGHTING)
    assert estimate.stderr == pytest.approx(mean_loss(1e-7) - estimate, rel=0.2)
    with pytest.warns(bnet.BnetWarning, match="rare values of Fire"):
        assert ask(FIRE.replace("20", "13"), "sd(Loss)", WEIGHTING).stderr > 50


@pytest.mark.parametrize("method", ["rejection", WEIGHTING, ADAPTIVE, "gibbs"])
def test_rare_but_harmless_states_raise_no_doubt(method):
    for query in "E(Loss | Alarm)", "sd(Loss)":
        assert ask(ALARM.replace("20", "6"), query, method).trusted
    assert ask(FIRE, "quantile(Loss, 0.9)", method).trusted
    assert ask(SENSOR.replace("0.01", "0.9999999"), "E(X | Y = 30)", WEIGHTING).trusted


@pytest.mark.parametrize("deviation", ["1e-7", "0.001", "0.1"])
def test_a_poor_proposal_gives_way_to_the_exact_posterior(deviation):
    for seed in range(4):
        estimate = ask(SENSOR.replace("1e-7", deviation), "P(Faulty | Y = 30)", ADAPTIVE, seed)
        assert estimate.trusted
        assert abs(estimate - 0.01) < 4 * estimate.stderr < 0.005


@pytest.mark.parametrize(
    ("text", "method"),
    [
        (SENSOR, WEIGHTING),
        (SENSOR, "gibbs"),
        (SENSOR.replace("normal(X,", "normal(X^3 / 1e4,"), ADAPTIVE),
        (
            "var X, Y real; P(X) = uniform(0, 90); P(Y | X) = mixture(0.1: normal(0, 50), 0.9: normal(X, 1e-7))",
            ADAPTIVE,
        ),
    ],
)
def test_a_peak_that_the_samples_pass_by_is_doubted(text, method):
    with pytest.warns(bnet.BnetWarning, match="a row of Y is so narrow"):
        ask(text, "E(X | Y = 30)", method)


def test_an_outlier_that_other_readings_explain_raises_no_doubt():
    text = """
        var Wild[5]; var X real; var Y[5] real; P(Wild[i]) = 0.05; P(X) = normal(0, 30)
        P(Y[i] | X, Wild[i]) { true -> normal(X, 50); false -> normal(X, 1) }
    """
    assert ask(text, "E(X | Y = [1, 2, 1.5, 40, 0.5])", ADAPTIVE).trusted
