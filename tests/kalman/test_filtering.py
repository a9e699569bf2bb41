"""Kalman filters against the dense joint Gaussian of their steps, against statsmodels, and on hard numbers."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal, norm
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

import bnet
from bnet.inference.kalman import passes
from bnet.kernels import loading
from tests.kalman.oracle import random_linear

LEVEL = "P(X[0]) = normal(0, 2); P(X[t] | X[t-1]) = normal(X[t-1], 1)"


def template(text, outside=""):
    return bnet.loads(f"{outside}\nhmm T {{\n{text}\n}}").hmm()


def assert_normals(found, means, deviations, **tolerances):
    np.testing.assert_allclose(found.mean, means, **(tolerances or {"atol": 1e-9}))
    np.testing.assert_allclose(found.sd, deviations, **(tolerances or {"atol": 1e-9}))


@given(st.integers(0, 2**32), st.sampled_from([0, 0.3, 0.7]))
def test_random_templates_agree_with_their_dense_joint_gaussian(seed, share_exact):
    rng, steps = np.random.default_rng(seed), 5
    linear, share_seen = random_linear(rng, share_exact), rng.random()
    exact = {
        name: [value if rng.random() < share_seen else None for value in values]
        for name, values in linear.draw(steps, rng).items()
    }
    sequence = {name: [None if value is None else float(value) for value in values] for name, values in exact.items()}
    filtered, smoothed, log_likelihood = linear.posteriors(exact, steps + 2)
    hmm = bnet.loads(linear.text()).hmm()
    for loading.history.forced in True, False:
        for found, expected, covered in [
            (hmm.filter(sequence), filtered, range(steps)),
            (hmm.smooth(sequence), smoothed, range(steps)),
            (hmm.forecast(sequence, 2), smoothed, range(steps, steps + 2)),
        ]:
            for name in linear.rows:
                assert_normals(found[name], *zip(*(expected[name, step] for step in covered), strict=True), atol=1e-7)
        # Where readings determine each other, the density depends on which of them are taken as free.
        if not share_exact:
            assert hmm.log_likelihood(sequence) == pytest.approx(log_likelihood)


@pytest.mark.parametrize("share_missing", [0, 0.02, 0.4])
@pytest.mark.parametrize("states", [1, 3, 14])
def test_long_sequences_agree_with_statsmodels(with_kernels, states, share_missing):
    rng, sensors = np.random.default_rng(states), 2
    transition, design = 0.9 * np.linalg.qr(rng.normal(size=(states, states)))[0], rng.normal(size=(sensors, states))
    lines = [f"var X{each} real; P(X{each}[0]) = normal(1, 2)" for each in range(states)] + ["var Y0, Y1 real"]
    for letter, matrix, step in ("X", transition, "t-1"), ("Y", design, "t"):
        parents = [f"X{each}[{step}]" for each in range(states)]
        for row, weights in enumerate(matrix.tolist()):
            mean = " + ".join(f"({weight}) * {parent}" for weight, parent in zip(weights, parents, strict=True))
            lines.append(f"P({letter}{row}[t] | {', '.join(parents)}) = normal({mean}, 1)")
    readings = rng.normal(size=(1500, sensors))
    readings[rng.random(readings.shape) < share_missing] = np.nan
    peer = KalmanSmoother(sensors, states, tolerance=0)
    peer.bind(readings)
    peer["transition"], peer["selection"], peer["state_cov"] = transition, np.eye(states), np.eye(states)
    peer["design"], peer["obs_cov"] = design, np.eye(sensors)
    peer.initialize_known(np.ones(states), 4 * np.eye(states))
    expected = peer.smooth()

    hmm, sequence = template("\n".join(lines)), {"Y0": readings[:, 0], "Y1": readings[:, 1]}
    filtered, smoothed = hmm.filter(sequence), hmm.smooth(sequence)
    for at in range(states):
        assert_normals(filtered[f"X{at}"], expected.filtered_state[at], expected.filtered_state_cov[at, at] ** 0.5)
        assert_normals(smoothed[f"X{at}"], expected.smoothed_state[at], expected.smoothed_state_cov[at, at] ** 0.5)
    assert hmm.log_likelihood(sequence) == pytest.approx(expected.llf, rel=1e-12)


def test_a_gap_in_one_sensor_does_not_drop_the_step(both_paths):
    hmm = template(
        "var X, A, B real; P(X[t]) = normal(0, 1); P(A[t]|X[t]) = normal(X[t], 1); P(B[t]|X[t]) = normal(X[t], 1)"
    )
    assert_normals(hmm.filter({"A": [2], "B": [None]})["X"], [1], [0.5**0.5])
    assert hmm.log_likelihood({"A": [2], "B": [None]}) == pytest.approx(-2.265512, abs=1e-6)


@pytest.mark.parametrize("prior", ["1e8", "1e100"])
def test_a_vague_prior_does_not_swamp_a_precise_sensor(both_paths, prior):
    hmm = template(f"""
        var X, Y real
        P(X[0]) = normal(0, {prior}); P(X[t] | X[t-1]) = exactly(X[t-1])
        P(Y[t] | X[t]) = normal(X[t], 0.01)""")
    assert_normals(hmm.filter({"Y": [1, 3]})["X"], [1, 2], [0.01, 5e-5**0.5], rtol=1e-12)
    assert_normals(hmm.smooth({"Y": [None, 1, 3]})["X"], [2] * 3, [5e-5**0.5] * 3, rtol=1e-12)


def test_a_vague_trend_is_the_least_squares_line(both_paths):
    hmm = template("""
        var X, Slope, Y real
        P(X[0]) = normal(0, 1e8); P(X[t] | X[t-1], Slope[t-1]) = exactly(X[t-1] + Slope[t-1])
        P(Slope[0]) = normal(0, 1e8); P(Slope[t] | Slope[t-1]) = exactly(Slope[t-1])
        P(Y[t] | X[t]) = normal(X[t], 0.01)""")
    readings, design = np.array([1, 3, 4.5, 7.25]), np.vander(np.arange(4.0), 2)
    hat = design @ np.linalg.pinv(design)
    assert_normals(hmm.smooth({"Y": readings})["X"], hat @ readings, 0.01 * hat.diagonal() ** 0.5, rtol=1e-9)


def test_scales_far_apart_change_only_the_units(both_paths):
    def scaled(unit):
        return template(f"""
            var X, Z, Y real; {LEVEL}
            P(Z[0]) = normal(0, {unit}); P(Z[t] | Z[t-1], X[t]) = normal(Z[t-1] / 2 + {unit} * X[t], {unit})
            P(Y[t] | X[t], Z[t]) = normal((X[t] + Z[t] / {unit}) / {unit}, 1 / {unit})""")

    readings = np.array([1, np.nan, 3, -2])
    plain, wide = scaled("1").smooth({"Y": readings}), scaled("1e12").smooth({"Y": readings / 1e12})
    assert_normals(wide["X"], plain["X"].mean, plain["X"].sd, rtol=1e-12)
    assert_normals(wide["Z"], 1e12 * plain["Z"].mean, 1e12 * plain["Z"].sd, rtol=1e-12)


def test_an_exact_relation_may_be_repeated_but_not_contradicted(both_paths):
    hmm = template("""
        var A, B, Y real
        P(A[0]) = normal(0, 1e4); P(A[t] | A[t-1]) = exactly(A[t-1])
        P(B[0]) = normal(0, 3e4); P(B[t] | B[t-1]) = exactly(B[t-1])
        let Sum[t] = 0.3 * A[t] + 0.7 * B[t]
        P(Y[t] | A[t]) = normal(A[t], 0.01)""")
    once, again = ({"Sum": [1, None, last], "Y": [None, 2, None]} for last in (None, 1))
    assert hmm.log_likelihood(again) == pytest.approx(hmm.log_likelihood(once))
    assert_normals(hmm.smooth(again)["B"], [0.4 / 0.7] * 3, [0.03 / 7] * 3)
    contradicted = {"Sum": [1, None, 1.1], "Y": [None, 2, None]}
    assert hmm.log_likelihood(contradicted) == -math.inf
    with pytest.raises(bnet.ImpossibleEvidence, match="at step 2, 'Sum' has no variance"):
        hmm.smooth(contradicted)


def test_an_explosive_variable_is_named(both_paths):
    hmm = template("var X real; P(X[0]) = normal(1, 1); P(X[t] | X[t-1]) = normal(1000 * X[t-1], 1)")
    for run in lambda: hmm.forecast({}, 200), lambda: hmm.smooth({"X": [None] * 200}), lambda: hmm.sample(200):
        with pytest.raises(bnet.QueryError, match=r"X'? grows? beyond"):
            run()
    with pytest.raises(bnet.QueryError, match="X grows beyond"):
        hmm.log_likelihood({"X": [*[None] * 200, 1.0]})


def test_a_vector_sensor_is_as_its_parts(both_paths):
    vector = template(f"var X real; var V real[2]; {LEVEL}; P(V[t] | X[t]) = normal([X[t], 1 - 2 * X[t]], [1, 3])")
    parts = template(
        f"var X, A, B real; {LEVEL}; P(A[t]|X[t]) = normal(X[t], 1); P(B[t]|X[t]) = normal(1 - 2 * X[t], 3)"
    )
    found, expected = vector.smooth({"V": [[1, 2], None, [0, 4]]}), parts.smooth({"A": [1, None, 0], "B": [2, None, 4]})
    assert_normals(found["X"], expected["X"].mean, expected["X"].sd)
    assert_normals(
        found["V"], *(np.c_[getattr(expected["A"], each), getattr(expected["B"], each)] for each in ("mean", "sd"))
    )


def test_an_unknown_bias_outside_the_template_is_estimated(both_paths):
    hmm = template(
        f"var X, Y real; {LEVEL}; P(Y[t] | X[t], Bias) = normal(X[t] + Bias, 0.5)",
        "var Bias real; P(Bias) = normal(1, 3)",
    )
    readings, steps = np.array([2, 4, 3.5]), np.arange(3)
    covariance = 4 + np.minimum.outer(steps, steps) + 9 + 0.25 * np.eye(3)
    gains = np.linalg.solve(covariance, np.full(3, 9))
    assert_normals(
        hmm.smooth({"Y": readings})["Bias"], [1 + gains @ (readings - 1)] * 3, [(9 - 9 * gains.sum()) ** 0.5] * 3
    )
    assert hmm.log_likelihood({"Y": readings}) == pytest.approx(
        multivariate_normal(np.ones(3), covariance).logpdf(readings)
    )
    assert hmm.filter({"Y": readings, "Bias": 2})["X"].mean[0] == pytest.approx(0)
    tracker = hmm.track()
    tracker.update({"Y": 2})
    resumed = pickle.loads(pickle.dumps(tracker))
    assert resumed.update({"Y": 4})["Bias"].mean == pytest.approx(hmm.filter({"Y": readings})["Bias"].mean[1])


HEATED = """
    var On; var X, Y real
    P(On[0]) = 0.5; P(On[t] | On[t-1]) { true -> 0.9; false -> 0.2 }
    P(X[0]) = normal(0, 2)
    P(X[t] | X[t-1], On[t-1]) { true -> normal(X[t-1] + 3, 2); false -> normal(X[t-1] / 2, 1) }
    P(Y[t] | X[t], On[t]) { true -> normal(X[t], 1); false -> normal(X[t], 0.5) }"""
HEATED_STEPS = {"On": [True, False, False, True], "Y": [0.5, 4, None, 1]}


def test_known_inputs_agree_with_the_unrolled_network():
    hmm = template(HEATED)
    net, smoothed = hmm.unroll(4), hmm.smooth(HEATED_STEPS)
    evidence = {
        f"{name}[{at}]": value
        for name, values in HEATED_STEPS.items()
        for at, value in enumerate(values)
        if value is not None
    }
    expected = [net.query(f"X[{step}]", given=evidence) for step in range(4)]
    assert_normals(smoothed["X"], [each.mean for each in expected], [each.sd for each in expected])
    assert smoothed["On"][:, 0].tolist() == [1, 0, 0, 1]
    assert hmm.log_likelihood(HEATED_STEPS) == pytest.approx(net.log_probability(evidence))
    with pytest.raises(bnet.QueryError, match=r"a forecast depends on 'On' at step 4.*filter that"):
        hmm.forecast(HEATED_STEPS)


def test_an_input_that_follows_from_the_model_needs_no_column():
    hmm = template("""
        var Odd; var X real; P(Odd[0]) = 0; P(Odd[t] | Odd[t-1]) { true -> 0; false -> 1 }
        P(X[0]) = normal(0, 1)
        P(X[t] | X[t-1], Odd[t]) { true -> normal(X[t-1] + 5, 1); false -> normal(X[t-1], 1) }""")
    assert_normals(hmm.forecast({"X": [1, None]}, 2)["X"], [6, 11], [2**0.5, 3**0.5])


def test_a_tracker_filters_step_by_step_and_survives_pickling_and_refusals(both_paths):
    hmm = template(HEATED)
    tracker, filtered = pickle.loads(pickle.dumps(hmm.track())), hmm.filter(HEATED_STEPS)
    for step, (on, reading) in enumerate(zip(*HEATED_STEPS.values(), strict=True)):
        with pytest.raises(bnet.QueryError, match=f"'On' is not known at step {step}"):
            tracker.update({"Y": 1})
        belief = tracker.update({"On": on, "Y": reading})["X"]
        assert (belief.mean, belief.sd) == pytest.approx((filtered["X"].mean[step], filtered["X"].sd[step]))
        tracker = pickle.loads(pickle.dumps(tracker))
    assert tracker.log_likelihood == pytest.approx(hmm.log_likelihood(HEATED_STEPS))


def test_batches_and_a_tight_memory_limit_change_nothing(with_kernels, monkeypatch):
    hmm = template(HEATED)
    drawn = hmm.sample(20_000, seed=1)
    sequence = {"On": list(drawn["On"]), "Y": drawn["Y"]}
    filtered, smoothed = hmm.filter(sequence)["X"], hmm.smooth(sequence)["X"]
    batches = [batch["X"].mean for batch in hmm.filter_batches(sequence)]
    assert len(batches) > 1
    np.testing.assert_allclose(np.concatenate(batches), filtered.mean, atol=1e-9)
    monkeypatch.setattr(passes, "_ENTRIES_IN_A_RUN", 5000)
    assert_normals(hmm.with_memory_limit("2 MB").smooth(sequence)["X"], smoothed.mean, smoothed.sd)
    with pytest.raises(bnet.TooLarge):
        hmm.with_memory_limit("100 kB").smooth(sequence)


@pytest.mark.parametrize(
    ("lines", "reading", "reason"),
    [
        ("var Y real; P(Y[t] | X[t]) = normal(X[t]^2, 1)", 1, "'Y' is not a normal with a mean that is linear"),
        ("var Y real; P(Y[t] | X[t]) = normal(0, exp(X[t]))", 1, "'Y' is not a normal"),
        ("var Y real; P(Y[t] | X[t]) = mixture(0.5: normal(X[t], 1), rest: normal(0, 9))", 1, "'Y' is a mixture"),
        ("var Y; P(Y[t] | X[t]) = logistic(X[t])", True, "the discrete 'Y' depends on the real 'X'"),
        (
            "var S; var Y real; P(S[t]) = 0.5; P(Y[t]|X[t], S[t]) {true -> normal(X[t], 1); false -> normal(0, 1)}",
            1,
            "switching",
        ),
    ],
)
def test_what_has_no_exact_filter_is_refused_with_the_reason_but_can_be_sampled(lines, reading, reason):
    hmm = template(f"var X real; {LEVEL}; {lines}")
    for run in hmm.filter, hmm.smooth, hmm.log_likelihood, hmm.forecast, hmm.viterbi, hmm.fit:
        with pytest.raises(bnet.QueryError, match=f"{reason}.*unroll.*sampler"):
            run({"Y": [reading] * 2})
    assert len(hmm.sample(5)) == 5


def test_a_threshold_has_a_posterior_and_another_unobserved_leaf_says_why_not():
    hmm = template(f"var X real; {LEVEL}; let High[t] = 2 * X[t] > 3 or X[t] <= -4; let Square[t] = X[t]^2")
    smoothed = hmm.smooth({"X": [1, None, None, 2]})
    level = norm(smoothed["X"].mean[1:3], smoothed["X"].sd[1:3])
    np.testing.assert_allclose(smoothed["High"][:, 0], [0, *(level.sf(1.5) + level.cdf(-4)), 1], rtol=1e-9)
    assert list(smoothed) == ["X", "High"]
    with pytest.raises(bnet.QueryError, match="'Square' has no exact posterior"):
        smoothed["Square"]


def test_the_stationary_distribution_of_an_autoregression_follows_yule_and_walker():
    hmm = template("""
        var X real; P(X[0]) = normal(0, 1); P(X[1]) = normal(0, 1)
        P(X[t] | X[t-1], X[t-2]) = normal(2 + 1.2 * X[t-1] - 0.4 * X[t-2], 3)""")
    assert_normals(hmm.stationary()["X"], 10, (9 * 1.4 / (0.6 * (1.4**2 - 1.2**2))) ** 0.5)
    with pytest.raises(bnet.QueryError, match=r"no stationary distribution.*Level"):
        bnet.example("river").hmm().stationary()


def test_a_real_state_has_no_viterbi_path():
    with pytest.raises(bnet.QueryError, match="the mean that smooth gives"):
        bnet.example("river").hmm().viterbi({"Flow": [1000]})


def test_a_result_has_quantiles_prints_and_pickles():
    flow = bnet.example("river").hmm().forecast({"Flow": [1120, 1160]}, 20)["Flow"]
    np.testing.assert_allclose(flow.quantile([0.1, 0.7]), norm(flow.mean, flow.sd).ppf([[0.1], [0.7]]))
    assert repr(flow).splitlines()[1].split() == ["0", "1130.7", "±", "154.8"]
    assert repr(pickle.loads(pickle.dumps(flow))) == repr(flow)
    with pytest.raises(bnet.QueryError, match="between 0 and 1"):
        flow.quantile(90)
    assert bnet.example("river").hmm().smooth({})["Level"].quantile(0.5).shape == (0,)


def test_the_forecast_of_a_discrete_hmm_is_a_mixture():
    hmm = bnet.HMM.from_arrays([1, 0], [[0.7, 0.3], [0, 1]], means=[0, 10], deviations=[1, 2])
    ahead = pickle.loads(pickle.dumps(hmm.forecast({"Symbol": [0.0]}, 2)))
    shares = np.array([0.7, 0.49])
    np.testing.assert_allclose(ahead["State"][:, 0], shares)
    np.testing.assert_allclose(np.ravel(ahead["Symbol"].mean), 10 * (1 - shares))
    medians = np.ravel(ahead["Symbol"].quantile(0.5))
    np.testing.assert_allclose(shares * norm.cdf(medians) + (1 - shares) * norm.cdf(medians, 10, 2), 0.5)


def test_correlated_sensors_agree_with_a_dense_gaussian(both_paths):
    hmm = template(f"var X real; var V real[2]; {LEVEL}; P(V[t] | X[t]) = normal([X[t], 2 * X[t]], 1)")
    hmm._template.model.families["V"].distribution.rows.covariances[0, 0] = [[1, 0.9], [0.9, 2]]
    readings, steps = np.array([[1, 2], [0, -3], [4, 1.5]]), np.arange(3)
    prior, design = 4 + np.minimum.outer(steps, steps), np.kron(np.eye(3), [[1], [2]])
    covariance = design @ prior @ design.T + np.kron(np.eye(3), [[1, 0.9], [0.9, 2]])
    gains = np.linalg.solve(covariance, design @ prior).T
    deviations = (prior - gains @ design @ prior).diagonal() ** 0.5
    assert_normals(hmm.smooth({"V": readings})["X"], gains @ readings.ravel(), deviations)
    assert hmm.log_likelihood({"V": readings}) == pytest.approx(
        multivariate_normal(cov=covariance).logpdf(readings.ravel())
    )
