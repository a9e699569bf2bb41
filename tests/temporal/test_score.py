"""The scores of HMMs, against hmmlearn and against parameters that are counted by hand."""

import json
import math

import numpy as np
import pytest
from hmmlearn import hmm as hmmlearn

import bnet

LENGTHS = [30, 1, 19]


@pytest.mark.parametrize("states", [1, 2, 4])
@pytest.mark.parametrize("kind", ["symbols", "diag", "full", "mixture"])
def test_scores_are_those_of_hmmlearn_over_minus_two(kind, states):
    random = np.random.default_rng(states)
    start, transition = random.dirichlet(np.ones(states)), random.dirichlet(np.ones(states), states)
    data = random.normal(size=(sum(LENGTHS), 2))
    if kind == "symbols":
        peer, data = hmmlearn.CategoricalHMM(states, n_features=5), random.integers(5, size=(sum(LENGTHS), 1))
        peer.emissionprob_ = random.dirichlet(np.ones(5), states)
        arrays = {"emission": peer.emissionprob_}
    elif kind == "mixture":
        peer = hmmlearn.GMMHMM(states, n_mix=3)
        peer.means_, peer.covars_ = random.normal(size=(states, 3, 2)), random.uniform(1, 2, (states, 3, 2))
        peer.weights_ = random.dirichlet(np.ones(3), states)
        arrays = {"means": peer.means_, "deviations": np.sqrt(peer.covars_), "weights": peer.weights_}
    else:
        peer, variances = hmmlearn.GaussianHMM(states, kind), random.uniform(1, 2, (states, 2))
        covariances = variances[:, None] * np.eye(2) + 0.3
        peer.means_, peer.covars_ = random.normal(size=(states, 2)), variances if kind == "diag" else covariances
        spread = {"deviations": np.sqrt(variances)} if kind == "diag" else {"covariances": covariances}
        arrays = {"means": peer.means_, **spread}
    peer.startprob_, peer.transmat_ = start, transition

    hmm = bnet.HMM.from_arrays(start, transition, **arrays)
    sequences = [{"Symbol": part} for part in np.split(data, np.cumsum(LENGTHS)[:-1])]
    assert hmm.score(sequences, score="log-likelihood") == pytest.approx(peer.score(data, LENGTHS))
    # hmmlearn counts the two free weights of a mixture once, though each state has its own.
    uncounted = 2 * (states - 1) if kind == "mixture" else 0
    assert hmm.score(sequences) == pytest.approx(peer.bic(data, LENGTHS) / -2 - uncounted * math.log(len(data)) / 2)
    assert hmm.score(sequences, score="aic") == pytest.approx(peer.aic(data, LENGTHS) / -2 - uncounted)


OUTSIDE = """var Kind, Other; P(Kind) = 0.3; P(Other) = 0.5
hmm H { var A; P(A[0]) = 0.5; P(A[t] | Kind) { true -> 0.2; false -> 0.6 } }"""


@pytest.mark.parametrize(
    ("net", "sequence", "parameters"),
    [
        (bnet.example("umbrella"), {"Umbrella": [True, None, False]}, 1 + 2 + 2),
        (bnet.loads(OUTSIDE), {"A": [True, True, False]}, 1 + 1 + 2),
    ],
)
def test_the_penalty_counts_each_parameter_once(net, sequence, parameters):
    hmm = net.hmm()
    assert hmm.score(sequence) == pytest.approx(hmm.log_likelihood(sequence) - parameters * math.log(3) / 2)


def test_a_diagram_that_is_used_twice_counts_once():
    hmm = bnet.loads("""
        hmm Vowel { start -> held; held -> {held: 0.6, end: 0.4}; held emits {a: 0.9, o: 0.1} }
        hmm Mama { start -> m1; m1 -> v1; v1 -> {m2: 0.8, end: 0.2}; m2 -> v2; v2 -> end
                   m1, m2 emits m; use v1, v2 = Vowel }
    """).hmm("Mama")
    assert hmm.score({"Symbol": ["m", "a"]}, score="aic") == pytest.approx(math.log(0.9 * 0.4 * 0.2) - 3)


def test_what_cannot_be_scored_is_refused():
    hmm = bnet.example("umbrella").hmm()
    with pytest.raises(bnet.QueryError, match="not 'bdeu'"):
        hmm.score({"Umbrella": [True]}, score="bdeu")
    with pytest.raises(bnet.DataError, match="no steps"):
        hmm.score([])


def test_the_shell_scores_a_template(run, tmp_path):
    (tmp_path / "t.csv").write_text("id,Umbrella\na,yes\nb,no\n")
    status, output, _ = run("score", "umbrella", "t.csv", "--by", "id", "--json")
    fields = json.loads(output)
    assert (status, fields["parameters"], fields["rows"]) == (0, 5, 2)
    assert fields["bic"] == pytest.approx(math.log(0.55 * 0.45) - 5 * math.log(2) / 2)
    as_one = json.loads(run("score", "umbrella", "t.csv", "--json")[1])
    assert as_one["log_likelihood"] == pytest.approx(
        bnet.example("umbrella").hmm().log_likelihood("Umbrella = [true, false]")
    )
    assert "--target is for the rows of a network" in run("score", "umbrella", "t.csv", "--target", "Rain")[2]


def test_the_shell_scores_the_template_that_is_named(run, tmp_path):
    (tmp_path / "m.bn").write_text(
        "var Other; P(Other) = 0.5\nhmm A { var X; P(X[t]) = 0.2 }\nhmm B { var Y; P(Y[t]) = 0.7 }\n"
    )
    (tmp_path / "t.csv").write_text("X,Y\nyes,yes\n")
    for name, probability in ("A", 0.2), ("B", 0.7):
        fields = json.loads(run("score", "m.bn", "t.csv", "--name", name, "--json")[1])
        assert fields["log_likelihood"] == pytest.approx(math.log(probability))
