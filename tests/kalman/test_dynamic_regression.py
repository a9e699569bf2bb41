"""Templates that are linear given their observed real inputs, against their unrolled networks."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnet

DRIFT = """
var Beta, X, Y real
P(Beta[0]) = normal(1, 2)
P(Beta[t] | Beta[t-1]) = normal(0.9 * Beta[t-1], 0.5)
"""
PRODUCT = "P(X[t]) = normal(0, 3); P(Y[t] | Beta[t], X[t]) = normal(Beta[t] * X[t], 1)"
TABLES = [
    PRODUCT,
    "P(X[t] | Beta[t]) = normal(Beta[t], 3); P(Y[t] | X[t], Beta[t]) = normal(X[t]^2 + Beta[t], exp(X[t] / 4))",
    """P(X[0]) = normal(0, 3); P(X[t] | X[t-1]) = normal(X[t-1], 2); P(Y[0]) = normal(0, 1)
    P(Y[t] | Beta[t-1], X[t-1], Y[t-1]) = normal(Beta[t-1] * X[t-1] + 0.5 * Y[t-1], 1)""",
    """var On; P(On[0]) = 1; P(On[t] | On[t-1]) { true -> 0; false -> 1 }; P(X[t]) = normal(0, 3)
    P(Y[t] | X[t], On[t], Beta[t]) { true -> normal(Beta[t] * X[t], 1); false -> normal(Beta[t] - X[t], 2) }""",
]


def template(tables):
    return bnet.loads(f"hmm H {{ {DRIFT}\n{tables} }}").hmm()


def evidence(sequence, end):
    return {
        f"{name}[{step}]": value
        for name, values in sequence.items()
        for step, value in enumerate(values[:end])
        if value is not None
    }


NUMBERS = st.integers(-12, 12).map(lambda quarters: quarters / 4)


@settings(max_examples=25)
@given(st.sampled_from(TABLES), st.lists(st.tuples(NUMBERS, st.none() | NUMBERS), min_size=2, max_size=4))
def test_the_scans_agree_with_the_unrolled_network(tables, steps):
    hmm, sequence = template(tables), dict(zip("XY", map(list, zip(*steps, strict=True)), strict=True))
    net, everything = hmm.unroll(len(steps)), evidence(sequence, len(steps))
    filtered, smoothed, tracker = hmm.filter(sequence), hmm.smooth(sequence), hmm.track()
    for step, (x, y) in enumerate(steps):
        tracked = tracker.update({"X": x, "Y": y})["Beta"]
        assert (tracked.mean, tracked.sd) == pytest.approx((filtered["Beta"].mean[step], filtered["Beta"].sd[step]))
        for found, known in (filtered, evidence(sequence, step + 1)), (smoothed, everything):
            for name in ["Beta", "Y"] if y is None else ["Beta"]:
                expected = net.query(f"{name}[{step}]", given=known)
                assert (found[name].mean[step], found[name].sd[step]) == pytest.approx((expected.mean, expected.sd))
    assert hmm.log_likelihood(sequence) == pytest.approx(net.log_probability(everything))
    assert tracker.log_likelihood == pytest.approx(net.log_probability(everything))


def test_constant_coefficients_are_least_squares_even_in_batches(both_paths):
    hmm = bnet.loads("""var A, B real; P(A) = normal(0, 1e6); P(B) = normal(0, 1e6)
    hmm H {
      var U, V, Y real
      P(U[t]) = normal(0, 1); P(V[t]) = normal(0, 1)
      P(Y[t] | A, B, U[t], V[t]) = normal(A * U[t] + B * V[t], 1)
    }""").hmm()
    u, v, noise = np.random.default_rng(0).normal(size=(3, 200))
    sequence = {"U": u, "V": v, "Y": 2 * u - v + noise}
    expected = np.linalg.lstsq(np.column_stack([u, v]), sequence["Y"])[0]
    smoothed, (*_, last) = hmm.smooth(sequence), hmm.filter_batches(sequence)
    assert [smoothed[name].mean[0] for name in "AB"] == pytest.approx(expected)
    assert [last[name].mean[-1] for name in "AB"] == pytest.approx(expected)


def test_a_constant_is_given_once_and_serves_a_forecast():
    text = """hmm H {{ var X, Y real; P(X[0]) = normal(0, 1); P(Y[t] | X[t]) = normal(X[t], 1)
    P(X[t] | X[t-1]{}) = normal({} * X[t-1], 1) }}"""
    open_rate = bnet.loads("var Rate real; P(Rate) = normal(0, 1)\n" + text.format(", Rate", "Rate")).hmm()
    found = open_rate.forecast({"Rate": -0.8, "Y": [1, 2]}, steps=3)["Y"]
    expected = bnet.loads(text.format("", -0.8)).hmm().forecast({"Y": [1, 2]}, steps=3)["Y"]
    assert np.allclose([found.mean, found.sd], [expected.mean, expected.sd])


def test_a_tracker_survives_pickling_and_a_refused_step():
    hmm = template(TABLES[2])
    tracker = hmm.track()
    tracker.update({"X": -2, "Y": 1})
    tracker = pickle.loads(pickle.dumps(tracker))
    found = tracker.update({"X": 3, "Y": 2})["Beta"]
    assert found.mean == pytest.approx(hmm.filter({"X": [-2, 3], "Y": [1, 2]})["Beta"].mean[1])
    tracker = template(PRODUCT).track()
    tracker.update({"X": 1, "Y": 1})
    with pytest.raises(bnet.QueryError, match="'X' has no value at step 1"):
        tracker.update({"Y": 2})
    tracker.update({"X": 2, "Y": 2})
    assert tracker.log_likelihood == pytest.approx(template(PRODUCT).log_likelihood({"X": [1, 2], "Y": [1, 2]}))


def test_what_cannot_be_done_says_why():
    hmm, sequence = template(PRODUCT), {"X": [1, 2], "Y": [1, 2]}
    with pytest.raises(bnet.QueryError, match="'X' has no value at step 1"):
        hmm.smooth({"X": [1, None], "Y": [1, 2]})
    with pytest.raises(bnet.QueryError, match="'Y' is not a normal with a mean that is linear"):
        hmm.smooth({"Y": [1, 2]})
    with pytest.raises(bnet.QueryError, match=r"a forecast depends on 'X' at step 2.*the values of 'X'"):
        hmm.forecast(sequence)
    with pytest.raises(bnet.QueryError, match="cannot be fitted, since it is linear only given X"):
        hmm.fit(sequence)
    with pytest.raises(bnet.QueryError, match="-1 has no logarithm"):
        template(PRODUCT.replace("* X[t]", "* log(X[t])")).smooth({"X": [1, -1], "Y": [1, 2]})
