"""Normals with full covariances, against SciPy and hmmlearn."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import bnet

MATRIX = [[1, 0.5], [0.5, 2]]
DIAGRAM = """
hmm H {
  var Symbol real[2]
  start -> {a: 0.5, b: 0.3, c: 0.2}
  a -> {a: 0.8, b: 0.2}
  b -> {b: 0.7, c: 0.3}
  c -> {c: 0.6, a: 0.4}
  a emits normal([0, 0], [[1, 0.5], [0.5, 2]])
  b emits normal([4, 0], [1, 2])
  c emits mixture(0.5: normal([0, 6], [[1, 0], [0, 1]]), 0.5: normal([6, 6], 1))
}
"""


def random_arrays(seed, states=3, dimensions=3):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(states, dimensions, 2 * dimensions))
    return {
        "start": rng.dirichlet(np.ones(states)),
        "transition": rng.dirichlet(np.full(states, 3), states),
        "means": 2 * rng.normal(size=(states, dimensions)),
        "covariances": roots @ roots.swapaxes(1, 2),
    }


def readings_of(hmm, steps):
    drawn = hmm.sample(steps, seed=1)
    return np.column_stack([drawn[name] for name in drawn if name != "State"])


def through_a_file(model, folder):
    model.save(folder / "saved.bn")
    return bnet.load(folder / "saved.bn")


@given(st.integers(0, 1000), st.integers(2, 6), st.sampled_from([0, 1e9]))
def test_the_density_is_scipys_whatever_the_scales_and_however_far_apart_the_means(seed, dimensions, distance):
    arrays = random_arrays(seed, 2, dimensions)
    arrays["means"][1] += distance
    value = np.random.default_rng(seed).normal(size=dimensions)
    logs = [
        multivariate_normal.logpdf(value, *each) for each in zip(arrays["means"], arrays["covariances"], strict=True)
    ]
    scales = np.geomspace(1e-6, 1e6, dimensions)
    arrays["means"] *= scales
    arrays["covariances"] *= np.outer(scales, scales)
    found = bnet.HMM.from_arrays(**arrays).log_likelihood({"Symbol": [value * scales]})
    assert found == pytest.approx(np.logaddexp.reduce(logs + np.log(arrays["start"])), rel=1e-10)


@pytest.mark.usefixtures("both_paths")
def test_smoothing_and_baum_welch_agree_with_hmmlearn():
    peers = pytest.importorskip("hmmlearn.hmm")
    arrays = random_arrays(0)
    hmm = bnet.HMM.from_arrays(**arrays)
    readings = readings_of(hmm, 1001)
    peer = peers.GaussianHMM(3, "full", covars_prior=0, n_iter=3, tol=0, init_params="")
    peer.startprob_, peer.transmat_, peer.means_, peer.covars_ = arrays.values()
    assert np.allclose(hmm.smooth({"Symbol": readings})["State"], peer.predict_proba(readings))
    fitted = hmm.fit([{"Symbol": readings[:400]}, {"Symbol": readings[400:]}], iterations=3).to_arrays()
    peer.fit(readings, [400, 601])
    assert np.allclose(fitted["covariances"][:, 0], peer.covars_)
    assert np.allclose(fitted["means"][:, 0], peer.means_)


def test_the_kernels_take_gaps_outliers_and_shared_rows_as_numpy_does(use_kernels):
    text = DIAGRAM.replace("mixture(0.5: normal([0, 6], [[1, 0], [0, 1]]), 0.5: normal([6, 6], 1))", "normal(6, 1)")
    hmm = bnet.loads(text.replace("  b emits normal([4, 0], [1, 2])\n", "").replace("a emits", "a, b emits")).hmm()
    readings = readings_of(hmm, 1500)
    readings[[0, 40, 1499]], readings[7], readings[900] = np.nan, [60, -80], [1e17, 1e17]
    found = []
    for is_compiled in True, False:
        use_kernels(is_compiled)
        found.append(hmm.filter({"Symbol": readings})["State"])
    assert np.allclose(*found, rtol=1e-9, atol=0)


def test_samples_have_the_covariance():
    hmm = bnet.HMM.from_arrays([1], [[1]], means=[[3, -1]], covariances=[MATRIX])
    assert np.allclose(np.cov(readings_of(hmm, 40_000).T), MATRIX, atol=0.05)


def test_arrays_files_and_pickles_lose_nothing(tmp_path):
    hmm = bnet.HMM.from_arrays(**random_arrays(1, dimensions=9))
    arrays = hmm.to_arrays()
    for copy in bnet.HMM.from_arrays(**arrays), pickle.loads(pickle.dumps(hmm)), through_a_file(hmm, tmp_path).hmm():
        assert np.array_equal(copy.to_arrays()["covariances"], arrays["covariances"])


def test_training_a_diagram_keeps_each_normal_full_or_diagonal(tmp_path):
    hmm = bnet.loads(DIAGRAM).hmm()
    sequence = {"Symbol": readings_of(hmm, 3000)}
    fitted = hmm.fit(sequence, iterations=5)
    saved = through_a_file(fitted, tmp_path).hmm()
    covariances = saved.to_arrays()["covariances"]
    assert (covariances[..., 0, 1] != 0).tolist() == [[True, False], [False, False], [True, False]]
    assert np.allclose(covariances[0, 0], MATRIX, atol=0.2)
    assert saved.log_likelihood(sequence) == pytest.approx(fitted.log_likelihood(sequence), rel=1e-13)


def test_a_network_learns_a_full_covariance_and_is_asked_with_it(tmp_path):
    values = np.random.default_rng(0).multivariate_normal([1, 2], MATRIX, 50)
    text = "var C; var X real[2]; P(C) = 0.5; P(X | C) { true -> normal(?, [[?]]); false -> normal(0, 1) }"
    net = through_a_file(bnet.loads(text).fit({"C": [True] * 50, "X[0]": values[:, 0], "X[1]": values[:, 1]}), tmp_path)
    if_true = multivariate_normal.pdf([1, 1], values.mean(axis=0), np.cov(values.T, bias=True))
    expected = if_true / (if_true + multivariate_normal.pdf([1, 1], [0, 0]))
    assert net.ask("P(C | X = [1, 1])") == pytest.approx(expected)


def test_an_update_adds_to_what_a_row_is_worth():
    readings = np.random.default_rng(0).multivariate_normal([1, 2], MATRIX, 40)
    hmm = bnet.HMM.from_arrays([1], [[1]], means=[[0, 0]], covariances=[np.eye(2)])
    updated = hmm.fit({"Symbol": readings[:25]}).fit({"Symbol": readings[25:]}, update=True)
    assert np.allclose(updated.to_arrays()["covariances"], np.cov(readings.T, bias=True))


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("third", [lambda x: x[:, 0] - 3 * x[:, 1], lambda x: np.full(len(x), 0.1)])
def test_baum_welch_survives_a_collinear_or_constant_column(third, tmp_path):
    readings = readings_of(bnet.HMM.from_arrays(**random_arrays(2, 2, 2)), 1100)
    sequence = {"Symbol": np.column_stack([readings, third(readings)])}
    fitted = bnet.HMM.from_arrays(**random_arrays(3, 2, 3)).fit(sequence, iterations=30)
    assert "the variance floor has raised the deviation of Symbol" in str(fitted.report)
    assert np.diff(fitted.report.log_likelihoods[1:]).min() > -1e-3
    assert np.isfinite(through_a_file(fitted, tmp_path).hmm().log_likelihood(sequence))


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("constant", [1e-12, -0.1, 1e30])
@pytest.mark.parametrize("second", ["[[1, 0], [0, 1]]", "[1, 1]"])
def test_a_constant_column_is_named_and_has_one_deviation_of_its_own_scale(constant, second):
    text = "hmm H { var Symbol real[2]; start -> {a: 0.5, b: 0.5}; a -> {a: 0.5, b: 0.5}; b -> {a: 0.5, b: 0.5}\n"
    text += f"a emits normal([-1, {constant}], [[1, 0], [0, 1]]); b emits normal([1, {constant}], {second}) }}"
    readings = np.column_stack([np.random.default_rng(0).normal(size=1100), np.full(1100, constant)])
    readings[0] = np.nan
    fitted = bnet.loads(text).hmm().fit({"Symbol": readings}, iterations=3)
    assert f"dimension 1 of Symbol is always {constant:g}" in str(fitted.report)
    assert fitted.to_arrays()["covariances"][:, 0, 1, 1] / constant**2 / 1e-9 == pytest.approx([1, 1])


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("start", [1e-100, 1e-240, 1e-290])
def test_a_start_that_is_all_but_impossible_counts_when_the_reading_calls_for_it(start):
    hmm = bnet.HMM.from_arrays([1, start], np.full((2, 2), 0.5), means=[[0], [40]], covariances=np.ones((2, 1, 1)))
    for reading in 0, 25, 34, 40:
        log_odds = np.log(start) + 40 * reading - 800
        second = hmm.smooth({"Symbol": [[reading], [1]]})["State"][0, 1]
        assert second == pytest.approx(np.exp(-np.logaddexp(0, -log_odds)), rel=1e-9, abs=1e-100)


def test_an_outlier_goes_to_the_normal_that_is_wider_in_its_direction():
    matrices = [[[1, 0.5], [0.5, 1]], [[1, -0.5], [-0.5, 1]]]
    hmm = bnet.HMM.from_arrays([0.5, 0.5], np.full((2, 2), 0.5), means=np.zeros((2, 2)), covariances=matrices)
    assert hmm.filter({"Symbol": [[1e17, 1e17], [1e17, -1e17]]})["State"].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("normal(0, [[1, 0.5], [0.4, 1]])", "must be symmetric, but this has 0.5 across the diagonal from 0.4"),
        ("normal(0, [[1, 1], [1, 1]])", "must be positive definite"),
        ("normal(0, [[0, 0], [0, 1]])", "variances on the diagonal"),
        ("normal(0, [[1, 0], [0]])", "has 2 rows of 2 numbers"),
        ("normal([[1, 0], [0, 1]], 1)", "only the second argument"),
        ("normal(0, [[?]])", "learned as a whole"),
    ],
)
def test_a_matrix_that_is_no_covariance_is_refused_at_its_place(row, message):
    with pytest.raises(bnet.ModelError, match=rf":2:\d+: .*{message}"):
        bnet.loads(f"var X real[2]\nP(X) = {row}")


@pytest.mark.parametrize(
    ("spreads", "message"),
    [
        ({"covariances": MATRIX}, r"the shape \(2, 2, 2\)"),
        ({"covariances": [MATRIX, [[1, 2], [2, 1]]]}, r"covariances\[1\]: .* positive definite"),
        ({"covariances": [MATRIX, MATRIX], "deviations": 1}, "not both"),
    ],
)
def test_arrays_that_are_no_covariances_are_refused(spreads, message):
    with pytest.raises(bnet.ModelError, match=message):
        bnet.HMM.from_arrays([0.5, 0.5], np.eye(2), means=np.zeros((2, 2)), **spreads)


def test_a_vector_with_a_real_parent_can_have_a_full_covariance(tmp_path):
    hmm = bnet.loads("""hmm H {
      var Level real; var Seen real[2]
      P(Level[0]) = normal(0, 2); P(Level[t] | Level[t-1]) = normal(Level[t-1], 1)
      P(Seen[t] | Level[t]) = normal([Level[t], 2 * Level[t]], [[1, 0.5], [0.5, 2]])
    }""").hmm()
    loadings, sequence = np.array([1, 2]), {"Seen": [[1, 3]]}
    total = 4 * np.outer(loadings, loadings) + MATRIX
    mean = 4 * loadings @ np.linalg.solve(total, [1, 3])
    assert hmm.log_likelihood(sequence) == pytest.approx(multivariate_normal.logpdf([1, 3], [0, 0], total))
    assert hmm.smooth(sequence)["Level"].mean[0] == pytest.approx(mean)
    net = pickle.loads(pickle.dumps(through_a_file(hmm.unroll(1), tmp_path)))
    assert net.query("Level[0]", given={"Seen[0]": [1, 3]}).mean == pytest.approx(mean)


@pytest.mark.parametrize("states", [2, 3, 4, 5, 9])
@pytest.mark.parametrize("is_full", [True, False])
def test_the_kernels_for_each_number_of_states_agree_with_numpy(use_kernels, states, is_full):
    arrays = random_arrays(states, states, 2)
    if not is_full:
        arrays["deviations"] = np.sqrt(arrays.pop("covariances").diagonal(axis1=1, axis2=2))
    hmm = bnet.HMM.from_arrays(**arrays)
    readings = readings_of(hmm, 1100)
    readings[5], readings[[300, 301]] = np.nan, [[60, -80], [-70, 5]]
    found = []
    for is_compiled in True, False:
        use_kernels(is_compiled)
        fitted = hmm.fit({"Symbol": readings}, iterations=1).to_arrays()
        spreads = fitted["covariances" if is_full else "deviations"]
        found.append([hmm.smooth({"Symbol": readings})["State"], fitted["transition"], fitted["means"], spreads])
    for compiled, plain in zip(*found, strict=True):
        assert np.allclose(compiled, plain, rtol=1e-9, atol=1e-280)


def test_the_exponentials_of_the_kernels_have_all_their_digits():
    from bnet.kernels.emission_scans import scale_rows

    raw = np.column_stack([np.zeros(10_001), np.append(np.linspace(0, -700, 10_000), -np.inf)])
    logs, peaks, values = np.empty_like(raw), np.empty(len(raw)), np.empty_like(raw)
    scale_rows(raw, -1e300, -690.0, logs, peaks, values)
    assert np.allclose(values[:-1], np.exp(raw[:-1].clip(-690)), rtol=1e-15, atol=0)
    assert values[-1].tolist() == [1, 0]


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("distance", [0, 2, 1e9])
def test_a_covariance_keeps_its_digits_however_far_the_mean_has_to_move(distance):
    readings = np.random.default_rng(0).multivariate_normal([1, 2], MATRIX, 3000)
    hmm = bnet.HMM.from_arrays([1], [[1]], means=[[1 + distance, 2]], covariances=[np.diag([1 + distance**2, 1])])
    fitted = hmm.fit({"Symbol": readings}, iterations=1).to_arrays()
    assert np.allclose(fitted["covariances"], np.cov(readings.T, bias=True), rtol=1e-12, atol=0)
