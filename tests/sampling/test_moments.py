"""A sampler's mean and standard deviation, whose errors must cover the truth."""

import math

import numpy as np
import pytest

import bnet
from bnet.inference.options import Options
from bnet.inference.sampling.runs import Run
from bnet.inference.sampling.seeds import Seeds
from bnet.model.findings import in_states
from tests.networks import SAMPLERS

# A and B agree so often that Gibbs samples are correlated, but not so often that they are drawn as one block.
NETWORK = bnet.loads("""
var A, B {low, mid, high}
var C
P(A) = [0.5, 0.3, 0.2]
P(B | A) { low -> [0.92, 0.04, 0.04]; mid -> [0.04, 0.92, 0.04]; high -> [0.04, 0.04, 0.92] }
P(C | B) { low -> 0.1; mid -> 0.3; high -> 0.9 }
""")
VALUES = np.array([-2.0, 1.0, 10.0])
JOINT = np.array([0.5, 0.3, 0.2]) * ((0.04 + 0.88 * np.eye(3)) @ [0.1, 0.3, 0.9])
MEAN = JOINT @ VALUES / JOINT.sum()
DEVIATION = math.sqrt(JOINT @ (VALUES - MEAN) ** 2 / JOINT.sum())


def run(method, seed, **options):
    return Run(NETWORK._engine, ["A"], in_states({"C": 0}), Options(method, **options), Seeds(seed))


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize(("moment", "truth"), [(Run.expectation, MEAN), (Run.standard_deviation, DEVIATION)])
def test_errors_are_neither_too_small_nor_too_large(method, moment, truth):
    traces = [moment(run(method, seed, samples=2000), "A", VALUES) for seed in range(20)]
    scores = np.array([(trace.value - truth) / trace.error for trace in traces])
    assert 0.5 < math.sqrt((scores**2).mean()) < 1.4


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize("moment", [Run.expectation, Run.standard_deviation])
def test_precision_applies_to_the_error_of_the_moment(method, moment):
    trace = moment(run(method, 0, precision=50), "A", 1000 * VALUES)
    assert 5 < trace.error <= 50
    assert not trace.quality.doubts


def test_an_observed_or_constant_value_has_no_error():
    trace = run("rejection", 0, samples=500).expectation("C", np.array([7.0, 9.0]))
    assert (trace.value, trace.error) == (7, 0)
    for moment, expected in (Run.expectation, 0.1), (Run.standard_deviation, 0):
        trace = moment(run("likelihood-weighting", 0, samples=500), "A", np.full(3, 0.1))
        assert (trace.value, trace.error) == (expected, 0)


def test_the_error_allows_for_a_prize_that_no_sample_won():
    lottery = bnet.loads("var Wins; P(Wins) = 1e-6")
    options, prizes = Options("rejection", samples=1000), np.array([1e200, 0])
    for moment, truth in (Run.expectation, 1e194), (Run.standard_deviation, 1e197):
        trace = moment(Run(lottery._engine, ["Wins"], {}, options, Seeds(0)), "Wins", prizes)
        assert trace.value == 0
        assert truth < 2 * trace.error < math.inf


@pytest.mark.parametrize("method", SAMPLERS)
def test_queries(method):
    dice = bnet.loads("var Red, Blue {1..6}; P(Red) = uniform; P(Blue) = uniform")

    def ask(query):
        return dice.ask(query, method=method, samples=4000, seed=1)

    for query, truth in [
        ("E(Red * Blue | Red == Blue)", 91 / 6),
        ("sd(Red + Blue)", math.sqrt(35 / 6)),
        ("E(1 / (Red - 1) | Red > 4)", 9 / 40),
    ]:
        estimate = ask(query)
        assert abs(estimate - truth) < 4 * estimate.stderr < truth / 4
    assert (ask("E(Red | Red = 3)"), ask("sd(Red | do(Red = 3))"), ask("E(2)"), ask("sd(2)")) == (3, 0, 2, 0)
    for query in "E(1 / (Red - 1))", "sd(1 / (Red - 1) | Red = 1)":
        with pytest.raises(bnet.QueryError, match="zero"):
            ask(query)
