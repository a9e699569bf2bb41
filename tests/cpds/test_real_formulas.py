"""Rows over declared states whose arguments are formulas in continuous parents."""

import numpy as np
import pytest
from scipy import special, stats

import bnet
from bnet.diagnostics import SourceError

X = np.array([-2, 0, 0.7, 1.5])


def log_probabilities(states, row, values=X):
    network = bnet.loads(f"var X real; P(X) = normal(0, 1); var N {{{states}}}; P(N | X) = {row}")
    return network._document.model.family("N").distribution.log_probabilities([values], len(values))


@pytest.mark.parametrize(
    ("first", "last", "row", "peer"),
    [
        (0, 10, "binomial(8, logistic(X))", stats.binom(8, special.expit(X[:, None]))),
        (-1, 4, "binomial(floor(X + 2), (X + 2) / 3.5)", stats.binom(np.floor(X + 2)[:, None], (X[:, None] + 2) / 3.5)),
        (0, 40, "poisson(exp(X))", stats.poisson(np.exp(X[:, None]))),
        (1, 300, "geometric(logistic(X))", stats.geom(special.expit(X[:, None]))),
        (0, 300, "geometric(logistic(X))", stats.geom(special.expit(X[:, None]), loc=-1)),
        (-2, 1, "exactly(floor(X))", stats.randint(np.floor(X[:, None]), np.floor(X[:, None]) + 1)),
    ],
)
def test_they_are_those_of_scipy(first, last, row, peer):
    expected = peer.logpmf(np.arange(first, last + 1))
    assert log_probabilities(f"{first}..{last}", row) == pytest.approx(expected, abs=1e-11)


def test_large_odds_keep_the_rare_outcome_possible():
    logs = log_probabilities("0..2", "binomial(2, logistic(X))", np.array([900.0]))
    assert logs[0] == pytest.approx([-1800, np.log(2) - 900, 0])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("poisson(exp(X))", "a probability of 0.2939 can fall outside the states of 'N'; declare more states"),
        ("exactly(X)", "a probability of 1 can fall outside"),
        ("poisson(X)", "between 0 and 1e15, but this can be -2"),
        ("binomial(abs(X), 0.5)", "a whole number from 0 to 1e15, but this can be 0.7"),
        ("geometric(abs(X))", "between 0 and 1, but this can be 1.5"),
    ],
)
def test_faults_are_errors(row, message):
    with pytest.raises(SourceError, match=message):
        log_probabilities("0..5", row)
