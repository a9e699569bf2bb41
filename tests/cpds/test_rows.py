"""The one check of rows of probabilities, and the agreement of each compact CPD with its full table."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import bnet
from bnet.cpds.categorical import Fault, check_rows


def test_each_fault_is_found_and_the_gravest_comes_first():
    rows = np.array([[0.5, 0.5], [0.5, 0.6], [1e-305, 1], [0, 0], [1.5, -0.5], [np.nan, 1]])
    gravest = {}
    for invalid in check_rows(rows):
        gravest.setdefault(invalid.row, invalid.fault)
    assert list(gravest.items()) == [
        (4, Fault.NEGATIVE_OR_NOT_FINITE),
        (5, Fault.NEGATIVE_OR_NOT_FINITE),
        (3, Fault.ALL_ZEROS),
        (2, Fault.TOO_SMALL),
        (1, Fault.WRONG_SUM),
    ]


def test_the_tolerance_is_the_callers_and_is_exact_for_fractions():
    thirds = np.array([[0.33, 0.33, 0.33]])
    assert [invalid.total for invalid in check_rows(thirds)] == [pytest.approx(0.99)]
    assert not list(check_rows(thirds, 0.0101))
    edge = 1 + Fraction(1, 10**6)
    assert not list(check_rows(np.array([[edge / 2, edge / 2]])))
    assert list(check_rows(np.array([[edge / 2, edge / 2 + Fraction(1, 10**30)]])))


@pytest.mark.parametrize(
    "statement",
    [
        "var X; P(X | A, B) = noisy_or(A: 0.3, B = b: 0.6, B = c: 1/3, leak: 0.01)",
        "var X {x, y, z}; P(X | A, B) = noisy_max(not A: [0.2, 0.3, 0.5], B != a: [0.1, 0.9, 0])",
        "var X {x, y, z}; P(X | A, B) = noisy_min(A: [0.2, 0.3, 0.5], B = c: [0.1, 0.9, 0], leak: [0.1, 0, 0.9])",
        "let X = not (A and B = b) and (B != c or A)",
    ],
)
def test_the_table_of_a_compact_cpd_has_the_rows_of_its_definition(statement):
    network = bnet.loads(f"var A; P(A) = 0.5; var B {{a, b, c}}; P(B) = uniform; {statement}")
    cpd = network._document.model.families["X"].distribution
    exact = [cpd.exact_row(states) for states in product(*map(range, cpd.sizes))]
    assert len(exact) == 6
    assert cpd.cpt.rows.floats[cpd.cpt.row_of] == pytest.approx(np.array(exact, float), rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("domain", "entry", "message"),
    [
        ("real", "normal(1)", r"normal takes 2 arguments: normal\(mean, deviation\)"),
        ("real", "normal(mean: 0, sd: 1)", "normal takes 2 arguments"),
        ("real", "normal(poisson(1), 1)", "normal takes 2 arguments"),
        ("real", "mixture(normal(0, 1))", "expected a weight and a normal"),
        ("real", "mixture(1: poisson(2))", "expected a weight and a normal"),
        ("real[2]", "poisson(2)", "'X' is a vector, and poisson is not"),
    ],
)
def test_arguments_that_do_not_fit_a_signature_are_refused(domain, entry, message):
    with pytest.raises(bnet.ModelError, match=message):
        bnet.loads(f"var X {domain}; P(X) = {entry}")
