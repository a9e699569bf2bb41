"""EM over a Kalman smoother, against the maximum likelihood that statsmodels and SciPy find."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize

import bnet

NILE = sm.datasets.nile.load_pandas().data["volume"].to_numpy()
RIVER = """hmm River {{
  var Level, Flow real
  P(Level[0]) = normal(1000, 300)
  P(Level[t] | Level[t-1]) = {}
  P(Flow[t] | Level[t]) = {}
}}"""
LOCAL_LEVEL = RIVER.format("normal(Level[t-1], ?)", "normal(Level[t], ?)")

pytestmark = pytest.mark.usefixtures("with_kernels")


@pytest.mark.parametrize("gaps", [[], [0, 17, 18, 19, 60, 99]])
def test_the_nile_reaches_the_maximum_of_statsmodels(tmp_path, gaps):
    flows = NILE.copy()
    flows[gaps] = np.nan
    peer = sm.tsa.UnobservedComponents(flows, "llevel")
    peer.ssm.initialize_known(np.array([1000.0]), np.array([[9e4]]))
    peer.loglikelihood_burn = 0
    expected = peer.fit(method="nm", maxiter=2000, xtol=1e-6, ftol=1e-10, disp=False)

    fitted = bnet.loads(LOCAL_LEVEL).hmm().fit({"Flow": flows})
    assert fitted.report.converged
    assert np.diff(fitted.report.log_likelihoods).min() > -1e-9
    fitted.save(tmp_path / "fitted.bn")
    saved = bnet.load(tmp_path / "fitted.bn").hmm()
    assert saved.log_likelihood({"Flow": flows}) == pytest.approx(expected.llf, abs=1e-6)
    assert saved.forecast({"Level": [0]})["Level"].sd[0] ** 2 == pytest.approx(expected.params[1], rel=1e-3)


def test_several_sequences_reach_the_maximum_of_a_direct_search():
    sequences = [{"Flow": part} for part in np.split(NILE, [1, 30, 70])]

    def cost(hundreds):
        mean, slope, drift, noise = (100 * abs(hundreds)).tolist()
        level = f"normal({mean} + {slope / 100} * (Level[t-1] - {mean}), {drift})"
        return -sum(map(bnet.loads(RIVER.format(level, f"normal(Level[t], {noise})")).hmm().log_likelihood, sequences))

    expected = minimize(cost, [9, 0.8, 0.5, 1], method="Nelder-Mead", tol=1e-4)
    fitted = bnet.loads(RIVER.format("?", "normal(Level[t], ?)")).hmm().fit(sequences)
    assert sum(map(fitted.log_likelihood, sequences)) == pytest.approx(-expected.fun, abs=1e-4)


def test_the_units_of_a_sensor_do_not_matter():
    tiny = bnet.loads(RIVER.format("normal(Level[t-1], ?)", "normal(Level[t] / 1e12, ?)")).hmm()
    found, expected = tiny.fit({"Flow": NILE / 1e12}), bnet.loads(LOCAL_LEVEL).hmm().fit({"Flow": NILE})
    levels = found.smooth({"Flow": NILE / 1e12})["Level"].mean
    np.testing.assert_allclose(levels, expected.smooth({"Flow": NILE})["Level"].mean, rtol=1e-4)


def test_known_inputs_get_their_own_rows_and_their_own_table():
    text = "hmm H {{ var Y real; var On; P(On[t]) = {}; P(Y[0]) = normal(0, 1); P(Y[t] | Y[t-1], On[t]) {} }}"
    truth = bnet.loads(
        text.format(0.3, "{ true -> normal(2 + Y[t-1] / 2, 1); false -> normal(0.9 * Y[t-1], 0.3) }")
    ).hmm()
    drawn = truth.sample(4000, seed=1)
    sequence = {"Y": np.where(np.arange(4000) % 5, drawn["Y"], np.nan), "On": list(drawn["On"])}
    fitted = bnet.loads(text.format("?", "= ?")).hmm().fit(sequence)
    assert 0 < fitted.log_likelihood(sequence) - truth.log_likelihood(sequence) < 12
    assert fitted.report.log_likelihoods[-1] == pytest.approx(fitted.log_likelihood(sequence))
    assert fitted.predict({"Y": [0]})["On"][0, 0] == pytest.approx(np.mean(drawn["On"] == "true"))


def test_a_bias_outside_the_template_is_learned_from_many_sequences():
    text = "var Bias real; P(Bias) = {}\nhmm H {{ var Y real; P(Y[t] | Bias) = normal(Bias, {}) }}"
    rng = np.random.default_rng(0)
    readings = rng.normal(rng.normal(5, 2, (40, 1)), 0.5, (40, 6))
    fitted = bnet.loads(text.format("?", "?")).hmm().fit([{"Y": each} for each in readings])
    # These are the estimates of a one-way analysis of variance with random effects.
    within = readings.var(axis=1, ddof=1).mean()
    prior = fitted.forecast({})["Bias"]
    assert (prior.mean[0], prior.sd[0] ** 2) == pytest.approx(
        (readings.mean(), readings.mean(axis=1).var() - within / 6), rel=1e-4
    )


def test_a_constant_column_is_named():
    with pytest.warns(bnet.BnetWarning) as caught:
        fitted = bnet.loads(LOCAL_LEVEL).hmm().fit({"Flow": [5.0] * 20})
    assert "'Flow' is always 5" in str(caught[0].message)
    assert fitted.forecast({"Flow": [5.0]})["Flow"].mean[0] == pytest.approx(5)


def test_a_table_that_no_reading_reaches_is_named():
    with pytest.warns(bnet.BnetWarning, match="the data say nothing of Flow"):
        bnet.loads(LOCAL_LEVEL).hmm().fit({"Level": NILE})


def test_a_table_that_keeps_its_form_is_learned_as_baum_welch_learns_it(tmp_path):
    discrete = "var A, B; P(A[t]) = 0.5; P(B[t] | A[t]) = noisy_or(A[t]: 0.6, leak: 0.1)"
    real = "var X, Y real; P(X[0]) = normal(0, 1); P(X[t] | X[t-1]) = normal(0.5 * X[t-1], 1)"
    both = bnet.loads(f"hmm H {{ {discrete}; {real}; P(Y[t] | X[t]) = normal(X[t], 1) }}").hmm()
    steps = {"A": [True] * 4 + [False] * 4, "B": [True, True, True, False, True, False, False, False]}
    both.fit({**steps, "Y": np.arange(8.0)}, only=["B", "Y"]).save(tmp_path / "fitted.bn")
    assert "noisy_or" in (tmp_path / "fitted.bn").read_text()
    found = bnet.load(tmp_path / "fitted.bn").hmm().smooth({"A": [True, False]})["B"]
    alone = bnet.loads(f"hmm H {{ {discrete} }}").hmm().fit(steps, only="B")
    assert np.allclose(found, alone.smooth({"A": [True, False]})["B"], atol=1e-3)
    assert found[:, 0] == pytest.approx([0.75, 0.25], abs=1e-3)


def test_a_negative_slope_is_found_without_restarts():
    text = "hmm M {{ var X, Y real; P(X[0]) = normal(0, 10); P(X[t] | X[t-1]) = {}; P(Y[t] | X[t]) = {} }}"
    truth = bnet.loads(text.format("normal(2 - 0.7 * X[t-1], 1)", "normal(X[t], 0.5)")).hmm()
    sequence = {"Y": truth.sample(1000, seed=2)["Y"]}
    fitted = bnet.loads(text.format("normal(? * X[t-1], 1)", "normal(? + ? * X[t], ?)")).hmm().fit(sequence)
    assert fitted.log_likelihood(sequence) > truth.log_likelihood(sequence)


@pytest.mark.parametrize(
    ("readings", "warning"), [(NILE, "readings of 'Flow', 'Copy' repeat"), (np.full(50, 5.0), "'Copy' is always 5")]
)
def test_a_likelihood_without_a_bound_names_its_columns_and_never_falls(readings, warning):
    hmm = bnet.loads(LOCAL_LEVEL[:-1] + "var Copy real; P(Copy[t] | Level[t]) = normal(Level[t], ?) }").hmm()
    sequence = {"Flow": readings, "Copy": readings}
    with pytest.warns(bnet.BnetWarning) as caught:
        fitted = hmm.fit(sequence)
    assert any(warning in str(each.message) for each in caught)
    assert fitted.report.converged
    assert fitted.log_likelihood(sequence) == pytest.approx(max(fitted.report.log_likelihoods))


def test_a_gap_is_no_case_in_the_report():
    fitted = bnet.loads(LOCAL_LEVEL).hmm().fit({"Flow": np.where(np.arange(100) % 5, NILE, np.nan)})
    assert str(fitted.report).endswith("from 80 cases")
