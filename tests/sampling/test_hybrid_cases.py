"""Whole cases of hybrid networks, against their distributions."""

import numpy as np
import pytest
from scipy import special, stats

import bnet

NETWORK = bnet.loads("""
    var Fault, Alarm, Dust, Wind
    var Level, Drift, Reading, Life, Square real
    var Pair real[2]
    var Hits {0..4}
    P(Dust) = 0.4; P(Wind) = 0.5
    P(Fault | Dust, Wind) = noisy_or(Dust: 0.5, Wind: 0.2)
    P(Level | Fault) { true -> normal(3, 2); false -> normal(0, 1) }
    P(Drift) = mixture(0.8: normal(0, 0.5), 0.2: normal(2, 1))
    P(Reading | Level, Drift) = normal(Level + Drift, 0.5)
    let Total = Level - 2 * Drift
    P(Alarm | Level) = logistic(Level - 1)
    P(Hits | Level) = binomial(4, logistic(Level))
    P(Life | Level) = exponential(exp(Level / 4))
    P(Square | Level) = normal(Level^2, 1)
    P(Pair | Level, Drift) = normal([Level, Drift], 1)
""")


def assert_follows(values, cdf):
    assert stats.kstest(values, cdf).pvalue > 1e-3


def test_each_kind_of_table_is_drawn_given_its_parents():
    cases = NETWORK.sample(20_000, seed=1).to_pandas()
    level = cases["Level"]
    assert_follows(level, NETWORK.query("Level").cdf)
    assert_follows(cases["Life"] * np.exp(level / 4), stats.expon.cdf)
    assert_follows(cases["Square"] - level**2, stats.norm.cdf)
    assert_follows(cases["Pair[1]"] - cases["Drift"], stats.norm.cdf)
    # A difference that nearly cancels may be moved to a shorter decimal, within the rounding of its terms.
    assert cases["Total"].to_numpy() == pytest.approx(level - 2 * cases["Drift"], rel=0, abs=1e-13)
    assert (cases["Alarm"] == "true").mean() == pytest.approx(special.expit(level - 1).mean(), abs=0.01)
    assert cases["Hits"].astype(int).mean() == pytest.approx(4 * special.expit(level).mean(), abs=0.03)


@pytest.mark.parametrize(
    "evidence",
    [
        "Reading = 14",
        "Total = 1.5, Dust",
        "Pair = [1, 3], Fault = likelihood(true: 9, false: 1)",
        "Reading = 2, Level > 1",
        "do(Drift = 1), Reading = 0",
        "Fault",
    ],
)
def test_cases_follow_the_exact_posterior(evidence):
    cases = NETWORK.sample(4000, given=evidence, seed=1).to_pandas()
    assert_follows(cases["Level"], NETWORK.query("Level", given=evidence).cdf)
    assert (cases["Wind"] == "true").mean() == pytest.approx(NETWORK.ask(f"P(Wind | {evidence})"), abs=0.03)
    assert cases["Total"].to_numpy() == pytest.approx(cases["Level"] - 2 * cases["Drift"])


def test_few_cases_of_many_configurations_follow_it_too():
    levels = [NETWORK.sample(10, given="Reading = 3", seed=seed)["Level"] for seed in range(60)]
    assert_follows(np.concatenate(levels), NETWORK.query("Level", given="Reading = 3").cdf)


def test_rejection_meets_what_is_not_linear_gaussian():
    grid = np.linspace(-8, 10, 20_000)
    density = (
        NETWORK.query("Level", given="Reading = 1").pdf(grid) * special.expit(grid - 1) * stats.norm.pdf(2, grid**2)
    )
    cases = NETWORK.sample(3000, given="Reading = 1, Alarm, Square = 2", seed=1)
    assert (len(cases), set(cases["Square"]), set(cases["Alarm"])) == (3000, {2}, {"true"})
    assert_follows(cases["Level"], lambda values: np.interp(values, grid, density.cumsum() / density.sum()))


@pytest.mark.parametrize(
    ("evidence", "error", "message"),
    [
        ("Life = 1", bnet.QueryError, "given the reading of 'Life'.*'adaptive-importance'"),
        ("Level > 30", bnet.TooLarge, "too unlikely for rejection sampling.*Level > 30"),
        ("Level > 1, Level < 0", bnet.ImpossibleEvidence, "cannot hold together"),
        ("Level = 1, Drift = 0, Total = 2", bnet.ImpossibleEvidence, "Total = 2"),
    ],
)
def test_evidence_that_cannot_be_met_is_refused_before_any_case(evidence, error, message):
    with pytest.raises(error, match=message):
        NETWORK.sample_batches(10, given=evidence)


@pytest.mark.parametrize("evidence", [None, "Alarm"])
@pytest.mark.parametrize("count", [0, 1, 40_000])
def test_batches_hold_the_same_cases_as_one_table(count, evidence):
    batches = list(NETWORK.sample_batches(count, given=evidence, seed=2))
    assert (
        np.concatenate([each["Life"] for each in batches]).tolist()
        == NETWORK.sample(count, given=evidence, seed=2)["Life"].tolist()
    )
    assert sum(map(len, batches)) == count


def test_a_long_chain_is_drawn_given_its_end():
    chain = bnet.loads("var X[1500] real; P(X[0]) = normal(0, 1); P(X[i] | X[i-1]) = normal(X[i-1], 1)")
    middle = chain.sample(300, given={"X[1499]": 600.0}, seed=1)["X[749]"]
    assert_follows(middle, stats.norm(300, 375**0.5).cdf)
