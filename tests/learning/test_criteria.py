"""The count of free parameters, against counts made by hand."""

import math

import numpy as np
import pytest

import bnet
from bnet.learning.criteria import free_parameters, penalised, require_score


def count(network):
    return free_parameters(network._document.model)


REALS = "var S; var X, Y real; P(S) = 0.5; P(X) = normal(0, 1); "


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("var A {a, b, c}; var B; P(A) = [1, 0, 0]; P(B | A) { a -> 0; b -> 0; c -> 1 }", 2 + 3),
        ("var A {a, b, c}; var B; P(A) = ?; P(B | A) = ?", 2 + 3),
        ("var A {a, b, c}; var B; P(A) = ?; P(B | A) { a -> ?; * -> ? }", 2 + 2),
        ("var A, B; P(A) = 0.5; P(B) = 0.5; let C = A or B", 2),
        ("var A, B, C; P(A) = 0.5; P(B) = 0.5; P(C | A, B) = noisy_or(A: 0.8, B: 0.9)", 2 + 2),
        ("var A, B, C; P(A) = 0.5; P(B) = 0.5; P(C | A, B) = noisy_or(A: 0.8, B: 0.9, leak: 0.1)", 2 + 3),
        ("var A, T[10]; P(A) = 0.5; P(T[i] | A) = ?", 1 + 2),
        ("var D {0, 10, 20, 30}; var C; P(D) = ?; P(C | D) = logistic(? + ? * D)", 3 + 2),
        (REALS + "P(Y | S, X) = ?", 3 + 2 * 3),
        (REALS + "P(Y | X) = normal(1 + 2 * X, 3)", 3 + 3),
        (REALS + "P(Y | X) = normal(X, ?)", 3 + 1),
        (REALS + "P(Y | S, X) = normal(? + ? * X + ? * S, ?)", 3 + 4),
        (REALS + "P(Y | X) = exactly(2 * X)", 3),
        (REALS + "P(Y) = mixture(?: normal(?, ?), ?: normal(?, ?))", 3 + 5),
        (REALS + "P(Y | S) { * -> poisson(?) }", 3 + 1),
        ("var X real; var B; P(X) = ?; P(B | X) = ?", 2 + 2),
        ("var X real; var B; P(X) = ?; P(B | X) = logistic(-1.5 + 0.3 * X)", 2 + 2),
    ],
)
def test_free_parameters_of_networks(text, expected):
    assert count(bnet.loads(text)) == expected


@pytest.mark.parametrize("suffix", ["bn", "bif"])
def test_equal_rows_count_apart_in_a_saved_file(tmp_path, suffix):
    network = bnet.loads("var A, B; P(A) = ?; P(B | A) = ?").fit({"A": [0, 0, 1, 1], "B": [0, 1, 0, 1]})
    network.save(tmp_path / f"saved.{suffix}")
    assert count(bnet.load(tmp_path / f"saved.{suffix}")) == count(network) == 3


def test_the_instances_of_a_component_count_once():
    text = "component Lamp(Power) { var Lit; P(Lit | Power) = ? }\nvar Mains; P(Mains) = ?\n"
    assert count(bnet.loads(text + "use Hall, Porch = Lamp(Mains)")) == 1 + 2


@pytest.mark.parametrize(
    ("emissions", "expected"),
    [
        ({"emission": np.full((3, 4), 0.25)}, 3 * 3),
        ({"means": np.zeros((3, 2)), "deviations": np.ones((3, 2))}, 3 * 4),
        ({"means": np.zeros((3, 2)), "covariances": np.tile([[2, 1], [1, 2]], (3, 1, 1))}, 3 * 5),
    ],
)
def test_free_parameters_of_templates(emissions, expected):
    hmm = bnet.HMM.from_arrays(np.full(3, 1 / 3), np.full((3, 3), 1 / 3), **emissions)
    assert free_parameters(hmm._template.model) == 2 + 3 * 2 + expected


def test_penalties():
    assert penalised("bic", -10, 4, 100) == pytest.approx(-10 - 2 * math.log(100))
    assert (penalised("aic", -10, 4, 100), penalised("log-likelihood", -10, 4, 100)) == (-14, -10)
    with pytest.raises(bnet.QueryError, match="'bic', 'aic', 'log-likelihood' or 'bdeu', not 'BIC'"):
        require_score("BIC")
