"""Models with continuous variables, and their results, come back whole from a pickle or a copy."""

import copy
import pickle
from fractions import Fraction

import numpy as np
import pytest

import bnet
from bnet import compat
from bnet.cpds.hybrid import HybridCPD
from bnet.diagnostics import SourceError
from bnet.language.printer import model_text
from tests.formats.pickle_answers import READINGS, saved_text
from tests.formats.test_pickles import named_in_bnet, pickled_again, types_within

MARKET = """
var Subsidy, Buys
var Harvest, Cost, Noise, Fee, Total real
var Place real[2]
var Price[3], Square[2] real
var Grade {a, b, c}
var Sold {0..4}
P(Subsidy) = 0.3
P(Harvest) = normal(5, 1)
P(Cost | Subsidy, Harvest) { true -> normal(10 - Harvest, 1); false -> normal(12 - 0.5 * Harvest, 1) }
P(Buys | Cost) = logistic(8 - Cost)
P(Grade | Cost) = {a: logistic(Cost) / 2, c: rest}
P(Noise | Cost) = mixture(0.9: normal(Cost^2, 1), 0.1: normal(0, sqrt(2) * abs(Cost)))
P(Fee | Subsidy) { true -> normal(0, 0); false -> exactly(3) }
P(Place | Cost, Harvest) = normal([Cost, 2 * Harvest], 1)
P(Price[i] | Cost, i) = normal(Cost * i, 1)
P(Square[i] | i, Cost) = normal(Cost^2 + i, 1)
P(Total | Price) = normal(sum(Price), 1)
P(Sold) = uniform
let Profit = Sold * Cost - (if Subsidy then 0 else Harvest)
let High = Cost > 6 and Subsidy
let Alarms = count(Cost > 1, Harvest < 2)
"""


FAMILIES = """
var Load, Gap, Wear, Life, Share, Size real
P(Load) = uniform(1, 2)
P(Gap) = exponential(2)
P(Wear) = gamma(2, 3)
P(Life | Load) = weibull(2, 10 / Load)
P(Share) = beta(2, 5)
P(Size) = lognormal(0, 0.5)
"""
REGRESSIONS = """
var Group {1, 2}
var X real
P(Group) = uniform
P(X) = lognormal(1, 0.5)
var Whole, Rows, Slope, Mean, Curve, Mixed real
P(Whole | Group, "X") = ?
P(Rows | Group, X) { 1 -> ?; 2 -> normal(3 * X, 1) }
P(Slope | Group, X) = normal(1 - ? * X + ? * Group, 2)
P(Mean | X) = normal(?, 1)
P(Curve | X) = normal(? + ? * log(X), ?)
P(Mixed | X) = mixture(?: normal(? * X, 1), ?: normal(20, ?))
var Sold, Liked
P(Sold | Group, X) = ?
P(Liked | Group, X) { 1 -> logistic(1 - ? * log(X)); 2 -> 0.5 }
var Place, Shift real[2]
P(Place | Group) { 1 -> normal([0, 0], [[2, 1], [1, 2]]); 2 -> normal([1, 1], [1, 2]) }
P(Shift | X) = normal([X, -X], [[1, 0.5], [0.5, 1]])
"""
TEMPLATES = {
    "kalman": """hmm Drift { var Level, Trend, Y real
        P(Level[0]) = normal(0, 3); P(Trend[0]) = normal(0, 1); P(Trend[t] | Trend[t-1]) = normal(Trend[t-1], 0.1)
        P(Level[t] | Level[t-1], Trend[t-1]) = normal(Level[t-1] + Trend[t-1], 1)
        P(Y[t] | Level[t]) = normal(Level[t], 2) }""",
    "autoregressive": """hmm Regimes { var Calm; var Y real
        P(Calm[0]) = 0.5; P(Calm[t] | Calm[t-1]) { true -> 0.9; false -> 0.2 }; P(Y[0]) = normal(0, 1)
        P(Y[t] | Calm[t], Y[t-1]) { true -> normal(0.9 * Y[t-1], 1); false -> normal(-Y[t-1], 3) } }""",
    "outside state": """var Worn; P(Worn) = 0.3
        hmm Machine { var Hot; var Y real
        P(Hot[0]) = 0.1; P(Hot[t] | Worn, Hot[t-1]) { true, * -> 0.6; *, true -> 0.5; *, * -> 0.1 }
        P(Y[t] | Hot[t]) { true -> normal(3, 1); false -> normal(0, 1) } }""",
    "outside real": """var Bias real; P(Bias) = normal(0, 2)
        hmm Sensor { var Level, Y real
        P(Level[0]) = normal(0, 1); P(Level[t] | Level[t-1]) = normal(Level[t-1] / 2, 1)
        P(Y[t] | Level[t], Bias) = normal(Level[t] + Bias, 1) }""",
    "covariances": """hmm Walk { var Far; var V real[2]; var Y real
        P(Far[0]) = 0.5; P(Far[t] | Far[t-1]) { true -> 0.9; false -> 0.2 }; P(Y[t] | Far[t]) = normal(Far[t], 1)
        P(V[t] | Far[t]) { true -> normal([3, 3], [[2, 1], [1, 2]]); false -> normal([0, 0], 1) } }""",
    "inputs": """hmm Heater { var On; var Level, Y real
        P(On[t]) = 0.5; P(Level[0]) = normal(0, 1)
        P(Level[t] | On[t-1], Level[t-1]) = normal(Level[t-1] + 2 * On[t-1], 1)
        P(Y[t] | Level[t]) = normal(Level[t], 1) }""",
}


def regression_table():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(1, 5, 60), rng.normal(size=(6, 60))
    children = dict(zip(["Whole", "Rows", "Slope", "Mean", "Curve", "Mixed"], 2 * x + noise, strict=True))
    children["Mixed"][::3] += 15
    children |= {"Sold": x + noise[0] > 3, "Liked": x + 2 * noise[1] < 3}
    children |= {"Place": noise[2:4].cumsum(axis=0).T, "Shift": noise[4:].cumsum(axis=0).T}
    return {"Group": rng.integers(1, 3, 60), "X": x, **children}


def copies(value):
    """Return the value after each way of copying it, having checked that its pickle names no class of bnet."""
    _, _, payload = compat.reduce(value)[1]
    assert named_in_bnet(value) == {"bnet.compat.restore"}
    assert {each for each in types_within(payload) if each.__module__ not in ("builtins", "numpy")} <= {Fraction}
    return [pickled_again(value), pickle.loads(pickle.dumps(value, 0)), copy.copy(value), copy.deepcopy(value)]


def evaluated(model, name):
    """Return what the hybrid CPD of a variable gives for some fixed values of its parents."""
    cpd, rng = model.family(name).distribution, np.random.default_rng(0)
    parents = [rng.integers(size, size=6) if size else rng.normal(4, 3, 6) for size in cpd.sizes]
    return cpd.log_probabilities(parents, 6) if model.variable(name).is_discrete else cpd.sample(parents, 6, rng)


def test_every_hybrid_distribution_comes_back():
    network = bnet.loads(MARKET)
    model = network._document.model
    hybrid = [name for name in model.names if isinstance(model.family(name).distribution, HybridCPD)]
    assert len({type(model.family(name).distribution) for name in hybrid}) == 4
    for again in (each._document.model for each in copies(network)):
        assert again.is_hybrid
        assert model_text(again) == model_text(model)
        for name in hybrid:
            np.testing.assert_array_equal(evaluated(again, name), evaluated(model, name))


def test_a_formula_still_fails_at_its_place():
    network = bnet.loads("var X, Y real\nP(X) = normal(0, 1)\nP(Y | X) = normal(1 + log(X - 100), 1)")
    with pytest.raises(SourceError, match="has no logarithm") as caught:
        evaluated(pickled_again(network)._document.model, "Y")
    assert (caught.value.span.line, caught.value.span.text) == (3, "log(X - 100)")


def test_a_formula_of_an_unknown_family_is_refused():
    network = bnet.loads("var X, Y real; P(X) = normal(0, 1); P(Y | X) = poisson(exp(X))")
    with pytest.raises(bnet.BnetError, match="uses 'zipf', which this release of bnet does not have"):
        pickle.loads(pickle.dumps(network, 0).replace(b"Vpoisson\n", b"Vzipf\n"))


def test_the_refusal_of_an_exact_answer_comes_back_as_a_public_error():
    with pytest.raises(bnet.QueryError, match="there is no exact answer") as caught:
        bnet.loads(MARKET).query("Buys")
    for again in copies(caught.value):
        assert (type(again), str(again)) == (bnet.QueryError, str(caught.value))


def test_every_family_has_the_same_density():
    network = bnet.loads(FAMILIES)
    case = {"Load": 1.5, "Gap": 0.3, "Wear": 2, "Life": 4, "Share": 0.2, "Size": 1.1}
    for again in copies(network):
        assert again.log_probability(case) == network.log_probability(case)


def test_a_regression_is_learned_alike_before_and_after():
    draft, table = bnet.loads(REGRESSIONS), regression_table()
    fitted = draft.fit(table, seed=0)
    assert "?" not in saved_text(fitted)
    assert saved_text(pickled_again(draft).fit(table, seed=0)) == saved_text(fitted)
    for again in copies(fitted):
        assert saved_text(again) == saved_text(fitted)
        assert model_text(again._document.model) == model_text(fitted._document.model)
        assert again.report == fitted.report
        np.testing.assert_array_equal(again.log_likelihood(table), fitted.log_likelihood(table))
    half = {name: column[:30] for name, column in table.items()}
    assert saved_text(pickled_again(fitted).fit(half, seed=0)) == saved_text(fitted.fit(half, seed=0))


@pytest.mark.parametrize(
    "ask",
    [
        lambda network: network.query("Harvest"),
        lambda network: network.query("Cost", given={"Subsidy": True}),
        lambda network: network.query("Cost"),
        lambda network: network.query("Fee"),
        lambda network: network.ask("P(Harvest | Harvest > 6)"),
        lambda network: network.ask("P(Cost | do(Harvest = 2.5))"),
        lambda network: network.query("Place"),
        lambda network: network.query(["Cost", "Harvest"]),
        lambda network: network.query("Cost", given={"Buys": True}, method="likelihood-weighting", samples=2000),
        lambda network: network.query(["Noise", "Cost"], method="likelihood-weighting", samples=2000),
    ],
)
def test_a_density_comes_back(ask):
    density = ask(bnet.loads(MARKET))
    for again in copies(density):
        assert (type(again), again.variables, repr(again)) == (bnet.Density, density.variables, repr(density))
        assert (again.samples, again.ess, repr(again.mean)) == (density.samples, density.ess, repr(density.mean))
        np.testing.assert_array_equal(again.sd, density.sd)
        np.testing.assert_array_equal(again.covariance, density.covariance)
        if np.ndim(density.mean) == 0:
            assert (again.quantile(0.3), again.pdf(7)) == (density.quantile(0.3), density.pdf(7))


def readings_for(hmm):
    return {name: values for name, values in READINGS.items() if name in hmm.variables}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_and_its_results_come_back(name):
    hmm = bnet.loads(TEMPLATES[name]).hmm()
    readings = readings_for(hmm)
    smoothed, forecast = hmm.smooth(readings), hmm.forecast(readings, steps=1)["Y"]
    for again in copies(hmm):
        assert repr(dict(again.smooth(readings))) == repr(dict(smoothed))
        assert again.log_likelihood(readings) == hmm.log_likelihood(readings)
    assert repr(pickled_again(smoothed)) == repr(dict(smoothed))
    for again in copies(forecast):
        assert (again.mean, again.sd, again.quantile(0.9)) == (forecast.mean, forecast.sd, forecast.quantile(0.9))


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_is_learned_alike_before_and_after(name):
    hmm = bnet.loads(TEMPLATES[name]).hmm()
    sequence, options = readings_for(hmm), {"restarts": 1, "iterations": 3}
    fitted = hmm.fit(sequence, **options)
    assert saved_text(pickled_again(hmm).fit(sequence, **options)) == saved_text(fitted) != saved_text(hmm)
    for again in copies(fitted):
        assert (saved_text(again), again.report) == (saved_text(fitted), fitted.report)
        assert again.log_likelihood(sequence) == fitted.log_likelihood(sequence)
    unrolled = fitted.unroll(3)
    assert saved_text(pickled_again(unrolled)) == saved_text(unrolled)


@pytest.mark.parametrize("seen", [0, 1, 3])
@pytest.mark.parametrize("name", TEMPLATES)
def test_each_copy_of_a_tracker_goes_on_by_itself(name, seen):
    hmm = bnet.loads(TEMPLATES[name]).hmm()
    readings = readings_for(hmm)
    steps = [dict(zip(readings, values, strict=True)) for values in zip(*readings.values(), strict=True)]
    tracker = hmm.track()
    for step in steps[:seen]:
        tracker.update(step)
    beliefs = set()
    for each in [*copies(tracker), tracker]:
        beliefs.add(repr([pickled_again(each.update(step)) for step in steps[seen:]]))
        assert each.log_likelihood == pytest.approx(hmm.log_likelihood(readings), rel=1e-12)
    assert len(beliefs) == 1
