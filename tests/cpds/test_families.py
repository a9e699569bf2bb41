"""The uniform, log-normal, exponential, gamma, beta and Weibull families, against SciPy's."""

import math
import pickle

import numpy as np
import pytest
from scipy import special, stats

import bnet
from bnet.cpds import special as own
from bnet.cpds.poisson import Poisson

FAMILIES = {
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "lognormal(0.5, 1.2)": stats.lognorm(1.2, scale=math.exp(0.5)),
    "exponential(2.5)": stats.expon(scale=0.4),
    "gamma(3, 2)": stats.gamma(3, scale=0.5),
    "gamma(0.2, 1e-6)": stats.gamma(0.2, scale=1e6),
    "gamma(30000, 7)": stats.gamma(30000, scale=1 / 7),
    "beta(2, 5)": stats.beta(2, 5),
    "beta(0.3, 0.8)": stats.beta(0.3, 0.8),
    "beta(20000, 900)": stats.beta(20000, 900),
    "weibull(1.5, 4)": stats.weibull_min(1.5, scale=4),
    "weibull(0.6, 4)": stats.weibull_min(0.6, scale=4),
}
LEVELS = np.array([1e-12, 1e-4, 0.1, 0.45, 0.5, 0.8, 0.999, 1 - 1e-9])
FIRST = np.array([0])


def rows_of(network, name="X"):
    return network._document.model.family(name).distribution.rows


def root(call):
    return bnet.loads(f"var X real; P(X) = {call}")


@pytest.mark.parametrize(("call", "peer"), FAMILIES.items())
def test_densities_tails_and_samples_are_those_of_scipy(call, peer):
    rows, values = rows_of(root(call)), np.array([-2, *peer.ppf(LEVELS)])
    assert rows.log_prob(values[:, None], FIRST)[:, 0] == pytest.approx(peer.logpdf(values), rel=1e-9)
    of_each = rows.take(FIRST.repeat(len(values))).log_density_of_each(values[:, None])
    assert of_each == pytest.approx(peer.logpdf(values), rel=1e-9)
    below, above = rows.log_tails(values, FIRST)
    assert np.exp(below[:, 0]) == pytest.approx(peer.cdf(values), rel=1e-6, abs=0)
    assert np.exp(above[:, 0]) == pytest.approx(peer.sf(values), rel=1e-6, abs=0)
    assert np.hstack(rows.log_tails(np.array([-np.inf, np.inf]), FIRST)).tolist() == [[-np.inf, 0], [0, -np.inf]]
    assert stats.kstest(root(call).sample(5000, seed=1)["X"], peer.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("call", "value", "side", "expected"),
    [
        ("exponential(2)", 1e4, 1, -2e4),
        ("exponential(1e-150)", 1e-200, 0, -350 * math.log(10)),
        ("gamma(2, 1)", 5000, 1, math.log(5001) - 5000),
        ("gamma(2, 1)", 1e-200, 0, -400 * math.log(10) - math.log(2)),
        ("beta(400, 1)", 0.001, 0, 400 * math.log(0.001)),
        ("beta(1, 400)", 0.875, 1, 400 * math.log(0.125)),
        ("weibull(3, 1)", 100, 1, -1e6),
        ("lognormal(0, 0.01)", math.e, 1, special.log_ndtr(-100)),
    ],
)
def test_tails_keep_their_digits_past_the_range_of_floats(call, value, side, expected):
    assert rows_of(root(call)).log_tails(np.array([value]), FIRST)[side].item() == pytest.approx(expected, rel=1e-12)


def test_the_special_functions_are_those_of_scipy():
    numbers = np.geomspace(1e-8, 1e15, 200)
    assert own.log_factorial(numbers) == pytest.approx(special.gammaln(numbers + 1), rel=1e-14, abs=2e-14)
    assert own.digamma(numbers) == pytest.approx(special.digamma(numbers), rel=1e-13)
    assert own.trigamma(numbers) == pytest.approx(special.polygamma(1, numbers), rel=1e-13, abs=0)
    counts, rates = np.array([0, 0, 3, 3, 20_000, -1.0]), np.array([0, 2, 0, 2.5, 20_100, 1])
    assert Poisson(rates).log_density_of_each(counts[:, None]) == pytest.approx(stats.poisson.logpmf(counts, rates))


@pytest.mark.parametrize(
    "call", ["uniform(0, {})", "lognormal({}, 1)", "gamma({}, 2)", "beta(2, {})", "weibull({}, 1)"]
)
def test_a_reading_is_exact_evidence_and_the_model_is_stored(call, tmp_path):
    first, second = call.format(1), call.format(3)
    network = bnet.loads(f"var A; var X real; P(A) = 0.3; P(X | A) {{ true -> {first}; false -> {second} }}")
    odds = 0.3 * root(first).probability({"X": 0.4}) / (0.7 * root(second).probability({"X": 0.4}))
    network.save(tmp_path / "model.bn")
    for each in network, pickle.loads(pickle.dumps(network)), bnet.load(tmp_path / "model.bn"):
        assert each.ask("P(A | X = 0.4)") == pytest.approx(odds / (1 + odds))
    with pytest.raises(bnet.ImpossibleEvidence):
        network.ask("P(A | X = -1)")


def test_an_infinite_density_gives_the_limit_of_the_posterior():
    network = bnet.loads("var A; var X real; P(A) = 0.3; P(X | A) { true -> gamma(0.5, 1); false -> gamma(1, 1) }")
    assert network.ask("P(A | X = 0)") == pytest.approx(1)


@pytest.mark.parametrize(
    ("unknown", "call", "peer_fit"),
    [
        ("exponential(?)", "exponential(3)", lambda x: [1 / x.mean()]),
        ("gamma(?, ?)", "gamma(0.4, 1e5)", lambda x: [a := stats.gamma.fit(x, floc=0)[0], a / x.mean()]),
        ("gamma(?, ?)", "gamma(900, 3)", lambda x: [a := stats.gamma.fit(x, floc=0)[0], a / x.mean()]),
        ("gamma(?, ?)", "gamma(1e13, 3)", lambda x: [x.mean() ** 2 / x.var(), x.mean() / x.var()]),
        ("beta(?, ?)", "beta(0.2, 0.5)", lambda x: stats.beta.fit(x, floc=0, fscale=1)[:2]),
        ("beta(?, ?)", "beta(3, 8000)", lambda x: stats.beta.fit(x, floc=0, fscale=1)[:2]),
        ("beta(?, ?)", "beta(1e12, 1e12)", lambda x: [1 / (8 * x.var())] * 2),
    ],
)
def test_the_fit_is_that_of_maximum_likelihood(unknown, call, peer_fit):
    values = np.array(root(call).sample(400, seed=2)["X"])
    fitted = rows_of(root(unknown).fit({"X": values}))
    assert np.hstack(list(fitted.arrays.values())) == pytest.approx(peer_fit(values), rel=1e-5)


@pytest.mark.parametrize(
    ("family", "first", "second"),
    [("gamma", "2, 4", "9, 2"), ("beta", "2, 9", "7, 2"), ("lognormal", "0, 0.3", "1, 0.3"), ("exponential", 1e6, 1e7)],
)
def test_em_finds_a_mixture_and_an_update_goes_on_from_it(family, first, second):
    text = f"var A; var X real; P(A) = 0.5; P(X | A) {{{{ true -> {family}({{}}); false -> {family}({{}}) }}}}"
    truth, blanks = bnet.loads(text.format(first, second)), "?" if family == "exponential" else "?, ?"
    cases = truth.sample(600, seed=1).to_pandas()
    fitted = bnet.loads(text.format(blanks, blanks)).fit(cases[["X"]])
    assert fitted.log_likelihood(cases[["X"]]).sum() > truth.log_likelihood(cases[["X"]]).sum()
    in_parts = bnet.loads(text.format(blanks, blanks)).fit(cases[:300]).fit(cases[300:], update=True)
    at_once = bnet.loads(text.format(blanks, blanks)).fit(cases)
    assert in_parts.log_likelihood(cases) == pytest.approx(at_once.log_likelihood(cases))


@pytest.mark.parametrize(
    ("call", "values", "message"),
    [
        ("gamma(?, ?)", [1.0, 0.0], r"0 is not positive\nthis is for line 1: P\(X\)"),
        ("exponential(?)", [5.0, -1.0], "-1 is negative"),
        ("beta(?, ?)", [0.5, 1.0], "1 is not strictly between 0 and 1"),
        ("lognormal(?, ?)", [2.0, 2.0], "at least two that differ"),
        ("weibull(1, 2)", [1.0, 2.0], "cannot learn 'X': weibull cannot be fitted"),
    ],
)
def test_what_cannot_be_fitted_is_refused(call, values, message):
    with pytest.raises(bnet.BnetError, match=message):
        root(call).fit({"X": values})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("uniform(2, 2)", "b is greater than a"),
        ("uniform(2)", r"uniform takes 2 arguments: uniform\(a, b\)"),
        ("uniform(?, ?)", "uniform cannot be learned"),
        ("weibull(?, ?)", "weibull cannot be learned"),
        ("exponential(0)", "the rate of exponential is positive"),
        ("gamma(-1, 1)", "the shape of gamma is positive"),
        ("lognormal(0, 0)", "the sigma of lognormal is positive"),
        ("beta(1)", r"beta\(a, b\)"),
    ],
)
def test_faulty_arguments_are_refused(call, message):
    with pytest.raises(bnet.ModelError, match=message):
        root(call)


def test_the_names_of_the_families_are_not_reserved():
    network = bnet.loads("""
        const beta = 0.25
        component weibull(p) { var Up; P(Up) = p }
        use pump = weibull(beta)
        var gamma {exponential, lognormal, uniform}; P(gamma) = uniform
        var exponential real
        P(exponential | gamma) { exponential -> gamma(1, beta); lognormal -> gamma(1, beta); uniform -> gamma(1, 1) }
    """)
    assert network.ask("P(gamma = uniform | exponential = 0)") == pytest.approx(2 / 3)
    assert network.ask("P(pump.Up)") == 0.25
