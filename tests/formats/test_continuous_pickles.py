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


def copies(value):
    """Return the value after each way of copying it, having checked that its pickle names no class of bnet."""
    _, (_, _, payload) = compat.reduce(value)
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
