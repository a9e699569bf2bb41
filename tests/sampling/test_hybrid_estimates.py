"""Estimates on hybrid networks, against closed forms, quadrature and exact Gaussian inference."""

import math
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bnet
from bnet.cli.replies import marginals_text
from bnet.inference.sampling.hybrid.posteriors import WeightedSample
from bnet.inference.sampling.hybrid.tallies import PowerSums

WEIGHTING, ADAPTIVE = "likelihood-weighting", "adaptive-importance"
METHODS = ["rejection", WEIGHTING, ADAPTIVE]
MARKET = bnet.loads("""
    var Subsidy, Buys
    var Harvest, Cost real
    P(Subsidy) = 0.3
    P(Harvest) = normal(5, 1)
    P(Cost | Subsidy, Harvest) { true -> normal(10 - Harvest, 1); false -> normal(12 - 0.5 * Harvest, 1) }
    P(Buys | Cost) = logistic(8 - Cost)
    let Profit = 3 * Cost - Harvest
    var Tags real[2]
    P(Tags | Cost, Harvest) = normal([Cost, 2 * Harvest], 2)
""")
PAIR = bnet.loads("var X, Y real; P(X) = normal(0, 1); P(Y | X) = normal(X, 1)")
GRID = np.linspace(-10, 25, 70_000)
# The joint density of the cost and of buying, with and without the subsidy.
SUBSIDISED = 0.3 * stats.norm.pdf(GRID, 5, math.sqrt(2)) * special.expit(8 - GRID)
BOUGHT = SUBSIDISED + 0.7 * stats.norm.pdf(GRID, 9.5, math.sqrt(1.25)) * special.expit(8 - GRID)
STEP = GRID[1] - GRID[0]


def assert_near(estimate, truth, largest_error=0.05):
    assert estimate.trusted
    assert abs(estimate - truth) <= 4 * estimate.stderr
    assert estimate.stderr < largest_error


def ask(network, query, method=WEIGHTING, **options):
    network = bnet.loads(network) if isinstance(network, str) else network
    return network.ask(query, method=method, **{"seed": 1, "samples": 20_000, **options})


@pytest.mark.parametrize("method", METHODS)
def test_a_discrete_child_of_a_continuous_variable_agrees_with_quadrature(method):
    mean = np.average(GRID, weights=BOUGHT)
    truths = {
        "P(Cost > 6 and Buys)": BOUGHT[GRID > 6].sum() * STEP,
        "P(Subsidy | Buys)": SUBSIDISED.sum() / BOUGHT.sum(),
        "E(Cost | Buys)": mean,
        "sd(Cost | Buys)": math.sqrt(np.average((GRID - mean) ** 2, weights=BOUGHT)),
        "quantile(Cost, 0.9 | Buys)": GRID[BOUGHT.cumsum().searchsorted(0.9 * BOUGHT.sum())],
        "E(exp(-Cost / 4) | Buys) * P(Buys)": BOUGHT @ np.exp(-GRID / 4) * STEP,
        "E(count(Cost > 6, Subsidy) | Buys)": (BOUGHT[GRID > 6].sum() + SUBSIDISED.sum()) / BOUGHT.sum(),
        "P(Buys | do(Cost = 7))": special.expit(1),
    }
    for query, truth in truths.items():
        assert_near(ask(MARKET, query, method), truth)
    assert ask(MARKET, "map(Subsidy | Buys)", method).states == {"Subsidy": "true"}
    assert_near(MARKET.probability({"Buys": True}, method=method, seed=1, samples=20_000), BOUGHT.sum() * STEP)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "query",
    [
        "E(Harvest | Cost = 6.5)",
        "P(Subsidy | Tags = [7, 10])",
        "sd(Profit | Harvest = 4, Subsidy = likelihood(true: 3, false: 1))",
        "E(Cost | Cost > 9, do(Subsidy = false))",
        "E(Harvest | Profit = 16)",
    ],
)
def test_every_kind_of_evidence_agrees_with_exact_inference(query, method):
    assert_near(ask(MARKET, query, method), MARKET.ask(query), 0.1)


@pytest.mark.parametrize("outcome", [{"Cost": 6.5}, {"Profit": 16.0, "Subsidy": True}])
def test_a_density_of_readings_agrees_with_exact_inference(outcome):
    estimate = MARKET.log_probability(outcome, given={"Harvest": 4.0}, method=WEIGHTING, seed=1, samples=20_000)
    assert_near(estimate, MARKET.log_probability(outcome, given={"Harvest": 4.0}))


@pytest.mark.parametrize(
    ("text", "query", "truth"),
    [
        ("P(X) = gamma(2, 1); P(Y | X) = poisson(X)", "E(X | Y = 30)", 16),
        ("P(X) = gamma(2, 1); P(Y | X) = exponential(X)", "E(X | Y = 0.5)", 2),
        ("P(X) = beta(2, 3); P(Y) = uniform(0, 1); var N {0..9}; P(N | X) = binomial(9, X)", "E(X | N = 8)", 10 / 14),
        ("P(X) = exponential(1); P(Y | X) = uniform(0, X)", "E(X | X > 30)", 31),
        ("P(X) = normal(0, 1); P(Y) = weibull(2, 1)", "E(X | X > 6)", stats.truncnorm.mean(6, np.inf)),
        ("P(X) = normal(0.5, 1); P(Y | X) = normal(X^2, 0.05)", "E(X | Y = 4)", 2 * math.tanh(1)),
        ("P(X) = normal(1e9, 1e-3); P(Y | X) = normal(X, 1e-3)", "sd(X | Y = 1e9)", 1e-3 / math.sqrt(2)),
    ],
)
def test_adaptive_importance_sampling_meets_closed_forms_under_rare_evidence(text, query, truth):
    assert_near(ask(f"var X, Y real; {text}", query, ADAPTIVE), truth)


@pytest.mark.parametrize("method", [ADAPTIVE, "gibbs"])
def test_the_mean_and_the_precision_of_many_readings_are_estimated(method):
    network = bnet.loads("""
        var Mean, Precision real; var Y[500] real
        P(Precision) = gamma(0.01, 0.01); P(Mean) = uniform(-50, 50)
        P(Y[i] | Mean, Precision) = normal(Mean, 1 / sqrt(Precision))
    """)
    readings = np.random.default_rng(1).normal(3, 2, 500)
    found = network.marginals(
        given={"Y": readings}, continuous=True, targets=["Mean", "Precision"], method=method, seed=1, samples=10_000
    )
    assert_near(found["Mean"].mean, readings.mean())
    assert_near(found["Precision"].mean, (0.01 + 499 / 2) / (0.01 + 500 * readings.var() / 2))


def test_gibbs_sampling_agrees_with_quadrature_and_closed_forms():
    assert_near(ask(MARKET, "P(Subsidy | Buys)", "gibbs", samples=5000), SUBSIDISED.sum() / BOUGHT.sum())
    query = "quantile(Harvest, 0.8 | Tags = [7, 16])"
    assert_near(ask(MARKET, query, "gibbs", samples=10_000), MARKET.ask(query))
    roots = "var X, Y real; P(X) = normal(0, 1); P(Y | X) = normal(sqrt(X), 1)"
    assert_near(ask(roots, "E(Y | Y < 100, X > 0)", "gibbs", samples=5000), stats.halfnorm.expect(math.sqrt))
    counts = "var N, Y real; P(N) = poisson(4); P(Y | N) = normal(N, 1)"
    weights = stats.poisson.pmf(np.arange(40), 4) * stats.norm.pdf(12, np.arange(40))
    assert_near(ask(counts, "E(N | Y = 12)", "gibbs", samples=10_000), np.average(np.arange(40), weights=weights))


def test_chains_are_doubted_where_floats_cannot_hold_the_likelihood():
    with pytest.warns(bnet.BnetWarning, match="floats lose"):
        ask(PAIR, "E(X | Y = 1e149)", "gibbs", samples=2000)


def test_chains_that_stay_in_separate_modes_are_doubted():
    with pytest.warns(bnet.BnetWarning, match="the chains disagree"):
        ask("var X, Y real; P(X) = normal(0, 1); P(Y | X) = normal(X^2, 1e-6)", "E(X | Y = 4)", "gibbs", samples=2000)


@pytest.mark.parametrize(("query", "label"), [("P(Cost | Buys)", "sd of Cost"), ("E(Cost | Harvest = 4)", "exact")])
def test_the_convergence_of_numbers_is_plotted(query, label, tmp_path):
    assert MARKET.plot_convergence(query, tmp_path / "run.svg", samples=2000, seed=1).samples == 2000
    assert f">{label}<" in (tmp_path / "run.svg").read_text(encoding="utf-8")


def test_a_switching_kalman_filter_is_estimated():
    network = bnet.loads("""hmm Track {
        var Still; var X, Y real
        P(Still[0]) = 0.5; P(Still[t] | Still[t-1]) { true -> 0.9; false -> 0.1 }
        P(X[0]) = normal(0, 1)
        P(X[t] | X[t-1], Still[t]) { true -> normal(X[t-1], 0.3); false -> normal(X[t-1] + 1, 1) }
        P(Y[t] | X[t]) = normal(X[t], 0.5)
    }""")
    for target in "E(X[9]", "P(Still[4]":
        query = f"{target} | Y = [0.5, 0.8, 1.7, 2.2, 2.2, 2.9, 4.3, 5.4, 5.3, 4.7])"
        assert_near(ask(network, query, ADAPTIVE), network.ask(query), 0.01)


@pytest.mark.parametrize("method", [WEIGHTING, ADAPTIVE])
@pytest.mark.parametrize("query", ["E(X | Y = 2)", "sd(X | X > 1)", "quantile(X, 0.95 | Y = 2)"])
@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
def test_the_errors_cover_the_truth_and_are_not_far_too_large(query, method):
    estimates = [ask(PAIR, query, method, seed=seed, samples=2000) for seed in range(60)]
    scores = np.array([(each - PAIR.ask(query)) / each.stderr for each in estimates])
    assert np.mean(abs(scores) < 1.96) >= 0.88
    assert np.mean([each.trusted for each in estimates]) >= 0.9
    assert scores.std() > 0.6


@pytest.mark.parametrize(
    ("text", "query", "doubt"),
    [
        ("P(X) = normal(0, 1)", "E(1 / X)", "a few extreme samples of 1 / X"),
        ("P(X) = uniform(0, 1)", "sd(X^(-1/2))", "tails may be too heavy"),
        ("P(X) = normal(0, 1)", "quantile(X, 0.99999)", "too few samples lie beyond"),
        ("P(X) = normal(0, 1); var Y real; P(Y | X) = normal(X, 1)", "E(X | Y = 1e140)", "floats lose"),
        ("P(X) = normal(0, 1)", "E(max(X, 9))", "had the same value"),
        ("P(X) = normal(0, 1); var Y real; P(Y | X) = normal(X, 1)", "E(X | Y = 9)", "are worth only"),
        # No sample has the fault, so all weigh about the same.
        ("var F; P(F) = 1e-7; P(X | F) { true -> normal(9, 1); false -> normal(0, 1e-3) }; var Y real; "
         "P(Y | X) = normal(X, 1)", "P(F | Y = 9)", "are worth only"),
    ],
)  # fmt: skip
def test_an_error_that_cannot_be_believed_is_doubted(text, query, doubt):
    with pytest.warns(bnet.BnetWarning, match=doubt):
        assert not ask(f"var X real; {text}", query).trusted


def test_a_few_samples_of_a_continuous_variable_are_doubted():
    with pytest.warns(bnet.BnetWarning, match="so few samples"):
        assert ask(PAIR, "E(X)", samples=1).stderr > 0


def test_a_proposal_that_loses_a_mode_is_not_trusted():
    network = bnet.loads("var X, Y real; P(X) = normal(0.5, 1); P(Y | X) = normal(X^2, 0.001)")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bnet.BnetWarning)
        estimates = [ask(network, "E(X | Y = 4)", ADAPTIVE, seed=seed, samples=50_000) for seed in range(4)]
    assert all(abs(each - 2 * math.tanh(1)) < 4 * each.stderr or not each.trusted for each in estimates)


def test_a_run_stops_at_a_precision_or_a_time_and_repeats_with_its_seed(monkeypatch):
    for query in "E(X | Y = 1)", "quantile(X, 0.9 | Y = 1)", "P(X > 0 | Y = 1)":
        assert 0.002 < ask(PAIR, query, samples=None, precision=0.004).stderr <= 0.004
    assert ask(PAIR, "E(X)", samples=None, seconds=0.01).samples > 0
    first = ask(MARKET, "sd(Cost | Buys)", ADAPTIVE)
    monkeypatch.setattr("bnet.kernels.threads.thread_count", lambda: 1)
    assert ask(MARKET, "sd(Cost | Buys)", ADAPTIVE) == first


STUCK = bnet.loads("""
    var Stuck; var X, Y real
    P(Stuck) = 0.1; P(X) = gamma(2, 1)
    P(Y | Stuck, X) { true -> mixture(0.5: normal(0, 0), 0.5: normal(1, 1)); false -> normal(log(X), 1) }
    let Square = X^2
""")


def test_a_value_with_a_probability_outweighs_any_density():
    assert ask(STUCK, "P(Stuck | Y = 0)") == 1
    assert_near(STUCK.probability({"Y": 0.0}, method=WEIGHTING, seed=1), 0.05)
    assert STUCK.probability({"Stuck": False}, given={"Y": 0.0}, method=WEIGHTING, seed=1, samples=5000) == 0
    assert_near(ask(STUCK, "E(X | Y = 0, do(Stuck = false))"), ask(STUCK, "E(X | Y = 1e-9, not Stuck)"))
    assert ask(STUCK, "E(X | X = 2, Square = 4)") == 2


@pytest.mark.parametrize(
    ("query", "method", "message"),
    [
        ("E(X | Square = 4)", WEIGHTING, "reading of 'Square', which has no variance"),
        ("E(X | Square = 4)", "gibbs", "cannot move past the reading of 'Square'"),
        ("E(X | Y > -1)", "gibbs", "cannot move past 'Y'.*use the method 'adaptive-importance'"),
        ("E(X | X > 1e4)", WEIGHTING, "none of 20,000 samples agreed"),
        ("E(log(X - 1))", WEIGHTING, r"query:1:3: error: -\S+ has no logarithm"),
        ("E(log(X - 1) | Y = 1)", ADAPTIVE, "has no logarithm"),
        ("E(exp(exp(X)))", WEIGHTING, r"a sample of 'exp\(exp\(X\)\)' is over the limit"),
    ],
)
def test_what_cannot_be_sampled_is_refused(query, method, message):
    with pytest.raises(bnet.QueryError, match=message):
        ask(STUCK, query, method)


@pytest.mark.parametrize("method", METHODS)
def test_a_formula_does_not_fail_for_cases_that_are_ruled_out(method):
    network = bnet.loads("var X, Y real; P(X) = normal(0, 1); P(Y | X) = normal(sqrt(X), 1)")
    root_mean = stats.halfnorm.expect(math.sqrt)
    assert_near(ask(network, "E(Y | Y < 100, X > 0)", method), root_mean)
    assert_near(ask(network, "E(if X > 0 then sqrt(X) else 0)", method), root_mean / 2)
    with pytest.raises(bnet.QueryError, match=r"1:\d+: error: -\S+ has no square root"):
        ask(network, "E(Y | X > -1)", method)


def test_a_formula_may_fail_where_only_a_proposal_reaches():
    network = bnet.loads("var X, Y real; P(X) = normal(10, 1); P(Y | X) = normal(0, X)")
    truth = np.average(
        GRID[GRID > 1], weights=stats.norm.pdf(GRID[GRID > 1], 10) * stats.norm.pdf(25, 0, GRID[GRID > 1])
    )
    for method in WEIGHTING, ADAPTIVE:
        assert_near(ask(network, "E(X | Y = 25)", method), truth)
    with pytest.raises(bnet.QueryError, match="rejection sampling cannot take the reading of 'Y'"):
        ask(network, "E(X | Y = 25)", "rejection")


def test_a_density_is_estimated_and_stored():
    density = MARKET.query("Cost", given="Buys", method=WEIGHTING, seed=1)
    assert_near(density.mean, np.average(GRID, weights=BOUGHT))
    places = np.array([4.0, 5, 7, 8.5, 10])
    levels = np.interp(places, GRID, BOUGHT.cumsum() / BOUGHT.sum())
    assert density.cdf(places) == pytest.approx(levels, abs=0.01)
    assert density.quantile(levels) == pytest.approx(places, abs=0.06)
    assert density.pdf(places) == pytest.approx(np.interp(places, GRID, BOUGHT / BOUGHT.sum() / STEP), rel=0.08)
    assert density.pdf(GRID[::20]).sum() * 20 * STEP == pytest.approx(1, abs=0.01)
    assert "by likelihood-weighting" in repr(density)
    assert repr(pickle.loads(pickle.dumps(density))) == repr(density)


def test_a_density_keeps_its_edges_and_its_atoms():
    network = bnet.loads("var X real; P(X) = exponential(1); let Capped = min(X, 1)")
    marginals = network.marginals(continuous=True, method=WEIGHTING, seed=1)
    assert marginals["X"].pdf([-0.01, 0.02, 1]) == pytest.approx([0, 0.98, math.exp(-1)], rel=0.1)
    assert marginals["Capped"].pdf([0.5, 1, 1.1]) == pytest.approx([math.exp(-0.5), math.inf, 0], rel=0.1)
    assert marginals["Capped"].quantile(0.7) == 1


def test_joint_densities_and_vectors_agree_with_exact_inference():
    exact, estimate = (
        MARKET.query(["Harvest", "Tags"], given="Cost = 6", method=m, seed=1) for m in ("auto", WEIGHTING)
    )
    assert estimate.mean == pytest.approx(exact.mean, abs=0.05)
    assert estimate.covariance == pytest.approx(exact.covariance, abs=0.15)
    assert estimate.pdf(exact.mean) == pytest.approx(exact.pdf(exact.mean), rel=0.25)


def test_only_the_marginal_with_heavy_tails_is_doubted():
    network = bnet.loads("var X real; P(X) = normal(0, 1); let Inverse = 1 / X; let High = X > 1")
    with pytest.warns(bnet.BnetWarning, match="samples of Inverse"):
        marginals = network.marginals(continuous=True, method=WEIGHTING, seed=1, samples=20_000)
    assert {name: each.trusted for name, each in marginals.items()} == {"X": True, "Inverse": False, "High": True}


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(1, 199), st.sampled_from([0, 1e9]), st.sampled_from([1e-3, 1, 1e100]))
def test_sums_of_powers_do_not_depend_on_how_the_samples_are_split(seed, cut, offset, scale):
    rng = np.random.default_rng(seed)
    values, logs = offset + scale * rng.normal(size=(1, 200)), rng.normal(-2000, 2, 200)
    merged = PowerSums.of(values[:, :cut], logs[:cut]).plus(PowerSums.of(values[:, cut:], logs[cut:]))
    weights = np.exp(logs + 2000)
    mean = np.average(values[0] - offset, weights=weights)
    deviation = math.sqrt(np.average((values[0] - offset - mean) ** 2, weights=weights))
    assert merged.means[0] - offset == pytest.approx(mean, abs=1e-3 * scale)
    assert merged.standard_deviation(1, 0).values[0] == pytest.approx(deviation, rel=1e-3)
    assert merged.mean(1, 0).errors == pytest.approx(PowerSums.of(values, logs).mean(1, 0).errors, rel=1e-2)


def test_a_weighted_sample_stays_small_and_keeps_its_quantiles():
    rng = np.random.default_rng(1)
    values, logs = rng.normal(size=(1, 600_000)), rng.normal(size=600_000)
    kept = WeightedSample.of(values[:, :30_000], logs[:30_000])
    for first in range(30_000, 600_000, 30_000):
        kept = kept.plus(WeightedSample.of(values[:, first : first + 30_000], logs[first : first + 30_000]))
    assert len(kept.weights) <= 2 * WeightedSample.capacity(1)
    for level in 1e-4, 0.5, 0.99:
        value, error, _ = WeightedSample.of(values, logs).in_order().quantile_with_error(level, 1, 0)
        assert kept.in_order().quantile_with_error(level, 1, 0)[:2] == pytest.approx((value, error), abs=error / 5)


COUNT_OR_ZERO = """
    var G; var X, N real; P(G) = 0.5; P(X) = normal(0, 0.1)
    P(N | G, X) { true -> poisson(exp(X)); false -> exactly(0) }
"""
COUNT_OR_DENSITY = COUNT_OR_ZERO.replace("exactly(0)", "normal(1.5, 0.3)") + "var Y real; P(Y | N) = normal(N, 1)"


@pytest.mark.parametrize("method", [*METHODS, "gibbs"])
def test_a_count_weighs_as_much_as_any_other_atom(method):
    of_zero = stats.norm.expect(lambda x: math.exp(-math.exp(x / 10)), lb=-9, ub=9)
    assert_near(ask(COUNT_OR_ZERO, "P(G | N = 0)", method, samples=10_000), of_zero / (1 + of_zero))
    assert ask(COUNT_OR_DENSITY, "P(G | N = 2)", method, samples=10_000) == 1


def test_a_count_has_no_likelihood_between_whole_numbers():
    assert ask(COUNT_OR_DENSITY, "P(G | N = 1.5)") == 0
    assert_near(ask(COUNT_OR_DENSITY, "E(X | N = 2, not G)"), 0)


def test_chains_refuse_a_variable_that_is_a_count_only_in_some_rows():
    with pytest.raises(bnet.QueryError, match="cannot move past 'N', which is a count in some rows"):
        ask(COUNT_OR_DENSITY, "P(1.2 < N < 1.8 | Y = 1.5)", "gibbs")
    assert_near(ask(COUNT_OR_DENSITY, "P(1.2 < N < 1.8 | Y = 1.5)", ADAPTIVE), 0.429)


@pytest.mark.parametrize("method", [*METHODS, "gibbs"])
def test_rows_of_different_families_are_sampled(method):
    network = bnet.loads("""
        var G; var X real; P(G) = 0.25
        P(X | G) { true -> gamma(3, 1); false -> uniform(0, 4) }
    """)
    of_gamma = stats.gamma.pdf(2, 3)
    assert_near(ask(network, "E(X)", method, samples=5000), 2.25)
    assert_near(ask(network, "P(G | X = 2)", method, samples=5000), of_gamma / (of_gamma + 0.75))


def test_a_proposal_widens_until_it_meets_very_rare_evidence():
    network = bnet.loads("var A, B real; P(A) = exponential(1); P(B) = exponential(2); let L = min(A, B)")
    assert_near(ask(network, "E(A | L > 10)", ADAPTIVE), 11)
    with pytest.raises(bnet.QueryError, match="take more samples if its probability may be over 1e-9, or use"):
        ask(network, "E(A | L > 10)")
    with pytest.raises(bnet.QueryError, match=r"its probability is 6\.2\d*e-16; use the method 'adaptive-importance'"):
        ask(PAIR, "E(Y | X > 8)")
    with pytest.raises(bnet.QueryError, match="its density is"):
        ask(PAIR, "E(X | Y = 9)", "rejection")


def test_marginals_say_which_run_served_which_variables():
    network = bnet.loads("""
        var G; var N, W real; P(G) = 0.3
        P(N | G) { true -> poisson(3); false -> poisson(1) }; P(W | G) { true -> normal(3, 1); false -> normal(1, 1) }
    """)
    options = {"given": "N = 2", "method": "gibbs", "seed": 1, "samples": 10_000}
    found = network.marginals(continuous=True, **options)
    assert found["G"]["true"] == network.marginals(**options)["G"]["true"]
    assert (found["N"].mean, found["N"].samples) == (2, None)
    assert [line.split(":")[0] for line in marginals_text(found, ["N"]).splitlines()[-2:]] == [
        "G by gibbs",
        "W by gibbs",
    ]
    assert marginals_text({name: found[name] for name in "GN"}, ["N"]).splitlines()[-1].startswith("by gibbs")
