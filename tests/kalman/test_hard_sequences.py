"""Long gaps, long exact relations, and sequences whose first steps do not tell which method they need."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import bnet
from bnet.kernels import loading
from tests.kalman.test_filtering import LEVEL, assert_normals, template

PRICES = """
    var Market {calm, wild}; var Price real
    P(Market[0]) = [0.8, 0.2]; P(Market[t] | Market[t-1]) { calm -> [0.9, 0.1]; wild -> [0.3, 0.7] }
    P(Price[0]) = normal(10, 5)
    P(Price[t] | Market[t], Price[t-1]) { calm -> normal(1 + 0.9 * Price[t-1], 0.5); wild -> normal(Price[t-1], 3) }"""


def test_a_step_with_no_variance_gets_none_from_the_next(both_paths):
    hmm = template("var A, Y real; P(A[0]) = normal(2, 0); P(A[t]) = normal(-1, 5); P(Y[t] | A[t]) = normal(A[t], 1)")
    assert_normals(hmm.smooth({"Y": [1.0] * 3})["A"], [2, 12 / 13, 12 / 13], [0, *[(25 / 26) ** 0.5] * 2])


@given(st.integers(0, 2**32), st.booleans())
def test_the_steady_state_changes_nothing_across_runs_of_regimes_and_gaps(seed, has_state):
    rng = np.random.default_rng(seed)
    on, off, seen_on, seen_off = rng.choice([0, 0, 1, 5], 4).tolist()
    parent, past = (", A[t-1]", f"{rng.choice([0, 0.5])} * A[t-1]") if has_state else ("", "0")
    hmm = template(f"""
        var On; var A, Y real; P(On[t]) = 0.5; P(A[0]) = normal(2, {off})
        P(A[t] | On[t]{parent}) {{ true -> normal(9 + {past}, {on}); false -> normal({past}, {off}) }}
        P(Y[t] | A[t], On[t]) {{ true -> normal(A[t], {seen_on}); false -> normal(A[t], {seen_off}) }}""")
    drawn = hmm.sample(60, seed=seed)
    while_on = np.repeat(rng.random(6) < 0.5, 10)
    # Readings of another regime would contradict the exact rows.
    is_exact = not (seen_on and seen_off)
    sequence = {
        "On": list(drawn["On"]) if is_exact else while_on.tolist(),
        "Y": np.where(np.repeat(rng.random(4) < 0.3, 15), np.nan, drawn["Y"]),
    }
    for run in hmm.filter, hmm.smooth:
        loading.history.forced = False
        expected = run(sequence)
        loading.history.forced = True
        found = run(sequence)
        for name in "AY":
            assert_normals(found[name], expected[name].mean, expected[name].sd)


@pytest.mark.parametrize(("slope", "gap"), [(2, 50), (2, 100), (1.05, 800)])
def test_a_mean_that_has_lost_its_digits_is_refused(both_paths, slope, gap):
    growing = f"var X real; P(X[0]) = normal(1, 1); P(X[t] | X[t-1]) = normal({slope} * X[t-1], 1)"
    hmm = template(f"{growing}; var Y real; P(Y[t] | X[t]) = normal(X[t], 1)")
    assert hmm.filter({"Y": [1, *[None] * (gap // 4), 1]})["X"].mean[-1] == pytest.approx(1, abs=1e-3)
    for run in hmm.filter, hmm.smooth:
        with pytest.raises(bnet.QueryError, match=f"at step {gap + 1}, .* mean of 'X'"):
            run({"Y": [1, *[None] * gap, 1]})
    assert template(growing).filter({"X": [1, *[None] * gap, 1]})["X"].mean[-1] == 1
    with pytest.raises(bnet.QueryError, match=f"at step {gap}, .* mean of 'X'"):
        template(growing).smooth({"X": [1, *[None] * gap, 1]})


def test_rounding_in_a_long_total_is_no_contradiction(with_kernels):
    hmm = template("""
        var D, Total real; P(D[t]) = normal(0, 1)
        P(Total[0]) = exactly(0); P(Total[t] | Total[t-1], D[t]) = exactly(Total[t-1] + D[t])""")
    steps = np.array([0, *[0.1] * 90_000, *[-0.3] * 30_000])
    for last, total in (90_000, 9000), (120_000, 0):
        sequence = {"D": steps[: last + 1], "Total": np.append(np.full(last, np.nan), total)}
        assert hmm.log_likelihood(sequence) == pytest.approx(norm.logpdf(sequence["D"]).sum())
        sequence["Total"][-1] += 1e-4
        assert hmm.log_likelihood(sequence) == -math.inf


def test_rounding_in_a_long_seasonal_sum_is_no_contradiction(both_paths):
    hmm = template("""
        var S, Y real; P(S[0]) = normal(0, 9); P(S[1]) = normal(0, 9); P(S[2]) = normal(0, 9)
        P(S[t] | S[t-1], S[t-2], S[t-3]) = exactly(-S[t-1] - S[t-2] - S[t-3])
        P(Y[t] | S[t]) = exactly(100 + S[t])""")
    readings = np.tile([100.1, 107.7, 92.2, 100], 500)
    assert hmm.log_likelihood({"Y": readings}) == pytest.approx(norm.logpdf(readings[:3], 100, 9).sum())
    readings[-1] += 1e-6
    assert hmm.log_likelihood({"Y": readings}) == -math.inf


def test_a_tie_with_a_threshold_is_judged_as_in_a_network(both_paths):
    hmm = template("""
        var X, Y real; P(X[0]) = normal(1e4, 7e3); P(X[t] | X[t-1]) = normal(0.7 * X[t-1], 300)
        P(Y[t] | X[t]) = normal(1.3 * X[t], 70);
        let D[t] = Y[t] - X[t]; let Hi[t] = D[t] > 0.3; let Lo[t] = D[t] < 0.3""")
    sequence = {"X": [0.1, 1000.1, 0.1], "Y": [0.4, 1000.4, 0.5]}
    assert hmm.unroll(2).ask("P(Hi[0] or Hi[1] or Lo[1] | X = [0.1, 1000.1], Y = [0.4, 1000.4])") == 0
    for found in hmm.filter(sequence), hmm.smooth(sequence):
        assert (found["Hi"][:, 0].tolist(), found["Lo"][:, 0].tolist()) == ([0, 0, 1], [0, 0, 0])


def test_a_tie_in_an_exact_row_may_span_two_updates_of_a_tracker():
    tracker = template(f"""
        var X, D real; {LEVEL}; let Hi[t] = D[t] > 0.3
        P(D[0]) = exactly(0); P(D[t] | X[t], X[t-1]) = exactly(X[t] - X[t-1])""").track()
    beliefs = [tracker.update({"X": value}) for value in (1000.1, 1000.4, 1000.8, 1001.1)]
    assert [belief["Hi"][0] for belief in beliefs] == [0, 0, 1, 0]
    assert beliefs[1]["D"].mean == 0.3


@pytest.mark.parametrize(
    "table",
    [
        "P(Y[t] | X[t], On[t]) { true -> mixture(0.3: normal(0, 0), rest: normal(X[t], 1)); false -> normal(0, 1) }",
        "P(Y[t] | X[t], On[t]) { true -> poisson(3); false -> normal(X[t], 1) }",
    ],
)
def test_an_emission_with_atoms_beside_densities_is_refused(table):
    hmm = template(f"var On; var X, Y real; P(On[t]) = 0.5; {LEVEL}; {table}")
    with pytest.raises(bnet.QueryError, match="the table of 'Y' is"):
        hmm.smooth({"On": [True, False], "Y": [0, 1]})


@pytest.mark.parametrize("second", [{"Price": 11}, {"Market": "wild"}])
def test_a_tracker_keeps_both_methods_until_a_step_decides(second):
    hmm = template(PRICES)
    steps = [{"Market": "calm", "Price": 10}, second, {"Market": "calm", "Price": 12}]
    tracker = hmm.track()
    for step in steps:
        tracker.update(step)
        tracker = pickle.loads(pickle.dumps(tracker))
    evidence = {f"{name}[{at}]": value for at, step in enumerate(steps) for name, value in step.items()}
    assert tracker.log_likelihood == pytest.approx(hmm.unroll(3).log_probability(evidence))


def test_a_late_gap_in_a_stream_changes_the_method():
    hmm = template(PRICES)
    drawn = hmm.sample(20_000, seed=1)
    sequence = {"Market": [*drawn["Market"][:-1], None], "Price": drawn["Price"]}
    *_, last = hmm.filter_batches(sequence)
    np.testing.assert_allclose(last["Market"][-1], hmm.smooth(sequence)["Market"][-1])


def test_an_autoregressive_hmm_needs_no_reading():
    hmm = template(PRICES)
    assert hmm.forecast({"Price": [None]}, 2)["Price"].sd[1] == pytest.approx(hmm.unroll(3).query("Price[2]").sd)
    np.testing.assert_allclose(hmm.predict({"Market": ["calm"]}, 2)["Market"][:, 0], [0.9, 0.84])
    markets = {"Market": ["calm", None, "calm"]}
    assert hmm.log_likelihood(markets) == pytest.approx(math.log(0.8 * 0.84))
    assert hmm.viterbi(markets).states["Market"] == ["calm"] * 3


def test_an_unobserved_leaf_needs_no_known_parent():
    level = f"var X, Y real; {LEVEL}; P(Y[t] | X[t]) = normal(X[t], 1)"
    leaf = "var S; var Z real; P(S[t]) = 0.3; P(Z[t] | S[t]) { true -> normal(5, 1); false -> normal(0, 1) }"
    hmm, readings = template(f"{level}; {leaf}"), {"Y": [1, 2]}
    expected = template(level).smooth(readings)["X"]
    smoothed = hmm.smooth(readings)
    assert_normals(smoothed["X"], expected.mean, expected.sd)
    with pytest.raises(bnet.QueryError, match=r"'Z' is left out .* 'S', which is not known at step 0"):
        smoothed["Z"]
    assert list(hmm.forecast(readings)) == ["X", "Y", "S"]
    partly = hmm.log_likelihood({**readings, "S": [None, False], "Z": [None, 1]})
    assert partly == pytest.approx(template(level).log_likelihood(readings) + math.log(0.7) + norm.logpdf(1))
    with pytest.raises(bnet.QueryError, match="'S' is not known at step 1"):
        hmm.smooth({**readings, "Z": [None, 1]})


def test_a_real_variable_beside_a_chain_can_be_asked_for_by_name():
    assert_normals(template(PRICES).smooth({"Price": [10, 11]})["Price"], [10, 11], [0, 0])
    with pytest.raises(bnet.QueryError, match="'Price' is left out"):
        template(PRICES).smooth({"Price": [10, None]})["Price"]
    assert_normals(template("var A real; P(A[t]) = normal(-1, 5)").smooth({"A": [None, 1]})["A"], [-1, 1], [5, 0])

    hmm = bnet.HMM.from_arrays([1, 0], [[0.7, 0.3], [0, 1]], means=[0, 10], deviations=[1, 2])
    filtered, tracker = hmm.filter({"Symbol": [0.5, None]}), hmm.track()
    assert list(filtered) == ["State"]
    assert "Symbol" not in filtered
    first, median = np.ravel(filtered["Symbol"].quantile(0.5))
    assert (first, 0.7 * norm.cdf(median) + 0.3 * norm.cdf(median, 10, 2)) == pytest.approx((0.5, 0.5))
    tracker.update({"Symbol": 0.5})
    assert pickle.loads(pickle.dumps(tracker.update()["Symbol"])).quantile(0.5) == pytest.approx(median)
    with pytest.raises(TypeError, match=r"\.mean\[1\]"):
        filtered["Symbol"][1]
