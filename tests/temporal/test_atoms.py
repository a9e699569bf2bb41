"""Emissions that give some values a probability and others a density, against sums over every path of states."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import bnet

START, MOVES = [0.5, 0.5], [[0.8, 0.2], [0.3, 0.7]]
MIXTURES = "dry -> mixture(0.9: normal(0, 0), 0.1: normal(2, 1)); wet -> mixture(0.2: normal(0, 0), 0.8: normal(5, 2))"
RAINFALL = "dry -> exactly(0); wet -> normal(5, 2)"
READINGS = [0, 0, 3, 0, 2.5, 1]
COUNTS = [0, 0, 3, 0, 2, 1]


def dry_at_zero(density):
    return lambda x: [0, density(x)] if x else [1, 0]


# The rows, a sequence, the likelihoods that count at a reading, and each state's mean and variance.
CASES = {
    "mixtures": (
        MIXTURES,
        READINGS,
        lambda x: [0.1 * stats.norm.pdf(x, 2, 1), 0.8 * stats.norm.pdf(x, 5, 2)] if x else [0.9, 0.2],
        [(0.2, 0.46), (4, 7.2)],
    ),
    "normal": (RAINFALL, READINGS, dry_at_zero(stats.norm(5, 2).pdf), [(0, 0), (5, 4)]),
    "gamma": (
        "dry -> exactly(0); wet -> gamma(0.7, 1)",
        READINGS,
        dry_at_zero(stats.gamma(0.7).pdf),
        [(0, 0), (0.7, 0.7)],
    ),
    "zero-inflated": (
        "dry -> exactly(0); wet -> poisson(2)",
        COUNTS,
        lambda x: [x == 0, stats.poisson.pmf(x, 2)],
        [(0, 0), (2, 2)],
    ),
    "counts and a density": (
        "dry -> poisson(1); wet -> normal(3, 1)",
        READINGS,
        lambda x: [0, stats.norm.pdf(x, 3)] if x % 1 else [stats.poisson.pmf(x, 1), 0],
        [(1, 1), (3, 1)],
    ),
    "two densities": (
        "dry -> exponential(2); wet -> uniform(0, 4)",
        READINGS,
        lambda x: [2 * math.exp(-2 * x), 0.25],
        [(0.5, 0.25), (2, 4 / 3)],
    ),
}


def network(rows, start=START, moves=MOVES, more=""):
    return bnet.loads(
        f"hmm W {{ var S {{dry, wet}}; var R real; P(S[0]) = {start}; {more}\n"
        f"P(S[t] | S[t-1]) {{ dry -> {moves[0]}; wet -> {moves[1]} }}; P(R[t] | S[t]) {{ {rows} }} }}"
    )


def joint(likelihoods):
    """Return the likelihood of some readings together with each path, with an axis for each step."""
    weights = np.empty((2,) * len(likelihoods))
    for path in np.ndindex(weights.shape):
        moves = math.prod(MOVES[source][target] for source, target in itertools.pairwise(path))
        weights[path] = START[path[0]] * moves * math.prod(map(list.__getitem__, likelihoods, path))
    return weights


def marginal(weights, step):
    return np.moveaxis(weights, step, 0).reshape(2, -1).sum(axis=1) / weights.sum()


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("case", CASES)
def test_every_scan_agrees_with_the_sum_over_paths(case):
    rows, readings, likelihood, moments = CASES[case]
    net, sequence, likelihoods = network(rows), {"R": readings}, list(map(likelihood, readings))
    hmm, weights = net.hmm(), joint(likelihoods)
    smoothed = np.array([marginal(weights, step) for step in range(6)])
    assert np.allclose(hmm.smooth(sequence)["S"], smoothed, atol=0)
    assert np.allclose([net.ask(f"P(S[{step}] = dry | R = {readings})") for step in range(6)], smoothed[:, 0])
    filtered, tracker = [marginal(joint(likelihoods[: step + 1]), step) for step in range(6)], hmm.track()
    assert np.allclose(hmm.filter(sequence)["S"], filtered, atol=0)
    assert np.allclose([tracker.update({"R": reading})["S"] for reading in readings], filtered, atol=0)
    assert hmm.log_likelihood(sequence) == pytest.approx(math.log(weights.sum()))
    paths = hmm.best_paths(sequence, 64)
    assert np.allclose([path.log_probability for path in paths], np.log(np.sort(weights[weights > 0])[::-1]))

    beliefs, (means, variances) = np.array([filtered[-1] @ MOVES, filtered[-1] @ MOVES @ MOVES]), np.transpose(moments)
    ahead = hmm.forecast(sequence, 2)["R"]
    assert np.allclose(ahead.mean, beliefs @ means)
    assert np.allclose(ahead.sd**2, beliefs @ (variances + means**2) - ahead.mean**2)
    drawn = hmm.sample(4000, seed=0)
    values, is_wet = np.array(drawn["R"]), np.array(drawn["S"]) == "wet"
    assert [values[~is_wet].mean(), values[is_wet].mean()] == pytest.approx(means, abs=0.2)

    pairs = sum(np.moveaxis(weights, (step, step + 1), (0, 1)).reshape(2, 2, -1).sum(axis=2) for step in range(5))
    fitted = hmm.fit(sequence, only="S", iterations=1).unroll(2)
    assert fitted.ask("P(S[1] = dry | S[0] = dry)") == pytest.approx(pairs[0, 0] / pairs[0].sum())


def test_a_state_that_other_evidence_rules_out_outweighs_nothing():
    hmm = network(RAINFALL, more="var U; P(U[t] | S[t]) { dry -> 0; wet -> 0.5 }").hmm()
    assert hmm.log_likelihood({"R": [0], "U": [True]}) == pytest.approx(math.log(0.25 * stats.norm.pdf(0, 5, 2)))


def test_the_atoms_of_several_variables_add_up_even_beside_an_outlier():
    tables = "P(Q[t] | S[t]) { dry -> normal(0, 1); wet -> exactly(0) }; P(Z[t] | S[t]) { dry -> normal(0, 1); wet -> "
    hmm = network(RAINFALL, more=f"var Q, Z real; {tables} normal(1e4, 1) }}").hmm()
    odds = stats.norm.pdf(0) / stats.norm.pdf(0, 5, 2)
    assert hmm.filter({"R": [0], "Q": [0]})["S"][0, 0] == pytest.approx(odds / (1 + odds))
    assert hmm.filter({"R": [0], "Z": [1e4]})["S"].tolist() == [[1, 0]]


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("scan", ["filter", "smooth", "log_likelihood", "viterbi", "forecast", "fit"])
def test_a_sequence_that_needs_a_density_beside_an_atom_is_refused(scan):
    staying_dry, starting_wet = network(RAINFALL, moves=[[1, 0], [0.3, 0.7]]), network(RAINFALL, start=[0, 1])
    for net in staying_dry, starting_wet:
        with pytest.raises(bnet.QueryError, match=r"a scan cannot weigh this sequence: .* 'R'"):
            getattr(net.hmm(), scan)({"R": [0, 0, 3]})


def test_an_impossible_sequence_is_still_impossible():
    hmm = network("dry -> exactly(0); wet -> uniform(0, 4)", moves=[[1, 0], [0, 1]]).hmm()
    assert hmm.log_likelihood({"R": [0, 5]}) == -math.inf
    assert hmm.log_likelihood({"R": [0, 3], "S": ["dry", None]}) == -math.inf


def test_a_beam_that_loses_the_atoms_is_dropped():
    hmm = network("dry -> mixture(0.5: normal(0, 0), 0.5: normal(0, 1)); wet -> normal(5, 2)", moves=[[1, 0], [0, 1]])
    assert hmm.hmm().viterbi({"R": [5, 0]}, beam=1).states["S"] == ["dry", "dry"]


@pytest.mark.parametrize("dry", ["exactly(0)", "mixture(0.5: normal(0, 0), 0.5: normal(-50, 1))"])
def test_a_normal_is_learned_beside_an_atom(dry):
    values = np.array(network(RAINFALL).hmm().sample(300, seed=0)["R"])
    fitted = network(f"dry -> {dry}; wet -> normal(?, ?)").hmm().fit({"R": values})
    wet = fitted.unroll(1).query("R[0]", given={"S[0]": "wet"})
    assert (wet.mean, wet.sd) == pytest.approx((values[values != 0].mean(), values[values != 0].std()))
