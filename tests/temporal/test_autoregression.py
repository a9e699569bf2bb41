"""Tables with observed real parents, against sums over every path of states."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats
from scipy.stats import norm

import bnet
from bnet.api.sequences import whole_sequence
from bnet.inference.temporal.forecasting import forecast

START, MOVES = np.array([0.6, 0.4]), np.array([[0.8, 0.2], [0.3, 0.7]])
CHAIN = """
  var State {calm, wild}
  var Y real
  P(State[0]) = [0.6, 0.4]
"""
PLAIN_MOVES = "P(State[t] | State[t-1]) { calm -> [0.8, 0.2]; wild -> [0.3, 0.7] }\n"
FIRST = "P(Y[0] | State[0]) { calm -> normal(0, 1); wild -> normal(1, 2) }\n"
SECOND_ORDER = """
  P(Y[1] | Y[0]) = normal(Y[0], 3)
  P(Y[t] | State[t], Y[t-1], Y[t-2]) {
    calm -> normal(0.9 * Y[t-1] - 0.2 * Y[t-2], 1)
    wild -> normal(2 - 0.5 * Y[t-1], 2)
  }
"""
READINGS = [0.3, 1.2, -0.4, 2.5, 0.1, 0.7]


def template(*lines):
    return bnet.loads("hmm H {" + "\n".join([CHAIN, *lines]) + "\n}").hmm()


def second_order(states, y, t):
    """Return the mean and the deviation of a reading."""
    if t < 2:
        return (y[0], 3) if t else [(0, 1), (1, 2)][states[0]]
    return [(0.9 * y[t - 1] - 0.2 * y[t - 2], 1), (2 - 0.5 * y[t - 1], 2)][states[t]]


def nonlinear(states, y, t):
    if t == 0:
        return [(0, 1), (1, 2)][states[0]]
    return [(math.exp(-abs(y[t - 1])), 1), (0, math.sqrt(1 + y[t - 1] ** 2))][states[t - 1]]


def plain_move(states, y, t):
    return MOVES[states[t - 1], states[t]]


def driven_move(states, y, t):
    calm = 1 / (1 + math.exp(y[t - 1] - 1)) if states[t - 1] == 0 else 0.3
    return [calm, 1 - calm][states[t]]


CASES = {
    "second order": ([PLAIN_MOVES, FIRST, SECOND_ORDER], second_order, plain_move),
    "nonlinear, by the state before": (
        [
            PLAIN_MOVES,
            FIRST,
            "P(Y[t] | State[t-1], Y[t-1]) {calm -> normal(exp(-abs(Y[t-1])), 1); wild -> normal(0, sqrt(1+Y[t-1]^2))}",
        ],
        nonlinear,
        plain_move,
    ),
    "through a let": (
        [
            PLAIN_MOVES,
            FIRST,
            "P(Y[1] | Y[0]) = normal(Y[0], 3); let Trend[t] = 0.9 * Y[t] - 0.2 * Y[t-1]; P(Trend[0]) = normal(0, 1)",
            "P(Y[t] | State[t], Y[t-1], Trend[t-1]) { calm -> normal(Trend[t-1], 1); wild -> normal(2-Y[t-1]/2, 2) }",
        ],
        second_order,
        plain_move,
    ),
    "transitions that depend on a reading": (
        [
            "P(State[t] | State[t-1], Y[t-1]) { calm -> [logistic(1 - Y[t-1]), rest]; wild -> [0.3, 0.7] }",
            FIRST,
            SECOND_ORDER,
        ],
        second_order,
        driven_move,
    ),
}


def joint(y, normal, move=plain_move, steps=None):
    """Return the density of some readings together with each path, with an axis for each step."""
    steps = steps or len(y)
    densities = np.empty((2,) * steps)
    for states in itertools.product(range(2), repeat=steps):
        moves = [move(states, y, t) for t in range(1, steps)]
        readings = [norm.pdf(y[t], *normal(states, y, t)) for t in range(len(y))]
        densities[states] = START[states[0]] * math.prod(moves) * math.prod(readings)
    return densities


def marginal(densities, step):
    sums = np.moveaxis(densities, step, 0).reshape(2, -1).sum(axis=1)
    return sums / sums.sum()


@pytest.mark.parametrize("case", CASES)
def test_every_scan_agrees_with_the_sum_over_paths(case):
    lines, normal, move = CASES[case]
    hmm, sequence, densities = template(*lines), {"Y": READINGS}, joint(READINGS, normal, move)
    filtered = [marginal(joint(READINGS[: step + 1], normal, move), step) for step in range(6)]
    assert hmm.log_likelihood(sequence) == pytest.approx(math.log(densities.sum()))
    assert np.allclose(hmm.smooth(sequence)["State"], [marginal(densities, step) for step in range(6)])
    assert np.allclose(hmm.filter(sequence)["State"], filtered)
    tracker = hmm.track()
    assert np.allclose([tracker.update({"Y": reading})["State"] for reading in READINGS], filtered)
    path = hmm.viterbi(sequence)
    assert tuple(path.positions["State"]) == np.unravel_index(densities.argmax(), densities.shape)
    assert path.log_probability == pytest.approx(math.log(densities.max()))


def test_a_long_sequence_is_the_same_in_pieces_and_in_halves():
    hmm = template(PLAIN_MOVES, FIRST, SECOND_ORDER)
    sequence = {"Y": np.random.default_rng(0).normal(size=160_000)}
    whole = hmm.filter(sequence)["State"]
    assert np.allclose(np.concatenate([batch["State"] for batch in hmm.filter_batches(sequence)]), whole)
    assert np.allclose(hmm.smooth(sequence)["State"][-1], whole[-1])
    y = sequence["Y"]
    likelihoods = np.column_stack(
        [norm.pdf(y[2:], 0.9 * y[1:-1] - 0.2 * y[:-2], 1), norm.pdf(y[2:], 2 - 0.5 * y[1:-1], 2)]
    )
    later = np.log((whole[1:-1] @ MOVES * likelihoods).sum(axis=1)).sum()
    assert hmm.log_likelihood(sequence) == pytest.approx(math.log(joint(y[:2], second_order).sum()) + later, rel=1e-12)


def test_gaps_at_the_end_are_summed_out_and_others_are_refused():
    hmm = template(PLAIN_MOVES, FIRST, SECOND_ORDER)
    densities = joint(READINGS[:3], second_order, steps=5)
    smoothed = hmm.smooth({"Y": [*READINGS[:3], None, None]})["State"]
    assert np.allclose(smoothed, [marginal(densities, step) for step in range(5)])
    with pytest.raises(bnet.QueryError, match=r"'Y' has no value at step 2, and 'Y' at step 3 .* switching Kalman"):
        hmm.smooth({"Y": [1, 2, None, 3]})


def test_a_reading_too_far_out_for_floats_gives_a_warning():
    hmm = template(PLAIN_MOVES, FIRST, "P(Y[t] | State[t], Y[t-1]) { calm -> normal(Y[t-1], 1); wild -> normal(3, 1) }")
    with pytest.warns(bnet.BnetWarning):
        hmm.filter({"Y": [1, 1e17]})


def test_smoothing_agrees_with_statsmodels():
    peers = pytest.importorskip("statsmodels.tsa.regime_switching.markov_regression")
    y = np.random.default_rng(0).normal(size=200).cumsum()
    peer = peers.MarkovRegression(y[1:], 2, exog=y[:-1], switching_variance=True)
    expected = peer.smooth([0.8, 0.3, 0, 2, 0.9, -0.5, 1, 4], return_raw=False)
    rows = "calm -> normal(0.9 * Y[t-1], 1); wild -> normal(2 - 0.5 * Y[t-1], 2)"
    hmm = template(PLAIN_MOVES, "P(Y[0]) = normal(0, 1)", f"P(Y[t] | State[t], Y[t-1]) {{ {rows} }}")
    assert np.allclose(hmm.smooth({"Y": y})["State"][1:], expected.smoothed_marginal_probabilities)
    assert hmm.log_likelihood({"Y": y}) == pytest.approx(expected.llf + norm.logpdf(y[0]))


def test_a_tracker_stays_as_it_was_after_a_refusal():
    hmm = template(PLAIN_MOVES, FIRST, "P(Y[t] | State[t], Y[t-1]) { * -> normal(sqrt(Y[t-1]), 1) }; var Z real",
                   "P(Z[t] | Y[t]) = normal(Y[t], 1)")  # fmt: skip
    tracker = hmm.track()
    tracker.update({"Y": 4})
    with pytest.raises(bnet.QueryError, match="'Y' has no value at step 1, and 'Z' at step 1"):
        tracker.update({"Z": 1})
    tracker.update({"Y": -1})
    assert tracker.log_likelihood == pytest.approx(hmm.log_likelihood({"Y": [4, -1]}))
    with pytest.raises(bnet.QueryError, match="sqrt"):
        tracker.update({"Y": 1})


def forecast_of(hmm, sequence, steps):
    return forecast(hmm._chain, whole_sequence(hmm._template, sequence), steps)


def path_normals(y, steps):
    """Return the weight of each path to a step after some readings, and the mean and deviation there."""
    densities, normals = joint(y, second_order, steps=steps), []
    for states in itertools.product(range(2), repeat=steps):
        # Each reading as its mean, and then its coefficient on the noise of each step.
        forms = [np.eye(steps + 1)[0] * reading for reading in y]
        for t in range(len(y), steps):
            offset, deviation = second_order(states, [0] * steps, t)
            form = np.zeros(steps + 1) + second_order(states, forms, t)[0] - offset
            form[0] += offset
            form[t + 1] = deviation
            forms.append(form)
        normals.append((densities[states] / densities.sum(), forms[-1][0], np.linalg.norm(forms[-1][1:])))
    return np.transpose(normals)


@pytest.mark.parametrize(("known", "gaps"), [(3, 0), (0, 0), (1, 2)])
@pytest.mark.parametrize("most_components", [4, 10_000])
def test_a_forecast_has_the_exact_moments_and_mixtures(monkeypatch, known, gaps, most_components):
    monkeypatch.setattr("bnet.inference.temporal.path_mixtures._MOST_COMPONENTS", most_components)
    hmm = template(PLAIN_MOVES, FIRST, SECOND_ORDER)
    ahead = forecast_of(hmm, {"Y": READINGS[:known] + [None] * gaps}, 4)["Y"]
    for step in range(4):
        weights, means, deviations = path_normals(READINGS[:known], known + gaps + step + 1)
        mean = weights @ means
        assert ahead.means[step, 0] == pytest.approx(mean)
        assert ahead.deviations[step, 0] ** 2 == pytest.approx(weights @ (deviations**2 + (means - mean) ** 2))
        mixture = ahead.mixture(step)
        assert mixture or most_components == 4
        if mixture:
            below = mixture.weights @ norm.cdf(0.5, mixture.means[:, 0], mixture.deviations[:, 0])
            assert below == pytest.approx(weights @ norm.cdf(0.5, means, deviations))


def test_a_nonlinear_table_is_forecast_one_step_ahead_and_no_further():
    hmm = template(*CASES["nonlinear, by the state before"][0])
    calm = hmm.filter({"Y": READINGS})["State"][-1, 0]
    assert forecast_of(hmm, {"Y": READINGS}, 1)["Y"].means[0, 0] == pytest.approx(calm * math.exp(-0.7))
    with pytest.raises(bnet.QueryError, match="'Y' has no exact forecast"):
        forecast_of(hmm, {"Y": READINGS}, 2)


@pytest.mark.parametrize(
    ("rows", "means", "variances"),
    [
        ("calm -> normal(1e9, 1); wild -> mixture(0.5: normal(1e9, 1), 0.5: normal(1e9 + 4, 1))", [0, 2], [1, 5]),
        ("calm -> poisson(2); wild -> poisson(7)", [2, 7], [2, 7]),
    ],
)
def test_emissions_are_forecast_from_the_states(rows, means, variances):
    ahead = forecast_of(template(PLAIN_MOVES, f"P(Y[t] | State[t]) {{ {rows} }}"), {"State": ["wild"]}, 2)
    beliefs = np.array([MOVES[1], MOVES[1] @ MOVES])
    assert np.allclose(ahead["State"], beliefs)
    assert np.allclose(ahead["Y"].means[:, 0] % 1e9, beliefs @ means)
    second_moments = beliefs @ (np.square(means) + variances)
    assert np.allclose(ahead["Y"].deviations[:, 0] ** 2, second_moments - (beliefs @ means) ** 2)


@pytest.mark.parametrize(
    ("row", "peer"),
    [
        ("uniform(1, 4)", stats.uniform(1, 3)),
        ("exponential(2)", stats.expon(scale=0.5)),
        ("gamma(3, 2)", stats.gamma(3, scale=0.5)),
        ("beta(2, 5)", stats.beta(2, 5)),
        ("lognormal(1, 0.5)", stats.lognorm(0.5, scale=math.e)),
        ("weibull(1.5, 3)", stats.weibull_min(1.5, scale=3)),
    ],
)
def test_other_families_are_forecast_by_their_moments(row, peer):
    ahead = forecast_of(template(PLAIN_MOVES, f"P(Y[t] | State[t]) {{ * -> {row} }}"), {}, 1)["Y"]
    assert (ahead.means.item(), ahead.deviations.item()) == pytest.approx((peer.mean(), peer.std()))
    assert ahead.mixture(0) is None


def test_an_iteration_of_baum_welch_is_least_squares_weighted_by_the_posteriors():
    hmm = template(PLAIN_MOVES, FIRST, SECOND_ORDER)
    sequences = [{"Y": each} for each in np.random.default_rng(0).normal(size=(3, 40)).cumsum(axis=1)]
    fitted = hmm.fit(sequences, only="Y", iterations=1)
    beliefs = np.vstack([hmm.smooth(each)["State"][2:] for each in sequences])
    cases = np.vstack([np.column_stack([np.ones(38), y[1:-1], y[:-2], y[2:]]) for y in (s["Y"] for s in sequences)])
    for state, roots in zip(["calm", "wild"], np.sqrt(beliefs.T), strict=True):
        solution, (squares,), *_ = np.linalg.lstsq(roots[:, None] * cases[:, :3], roots * cases[:, 3], rcond=None)
        density = fitted.unroll(3).query("Y[2]", given={"State[2]": state, "Y[1]": 2, "Y[0]": 3})
        assert (density.mean, density.sd**2) == pytest.approx((solution @ [1, 2, 3], squares / (roots**2).sum()))


@pytest.mark.parametrize("table", [" = ?", "{ calm -> normal(? * Y[t-1], ?); wild -> normal(? + ? * abs(Y[t-1]), ?) }"])
def test_unknown_regressions_are_learned_and_saved(table, tmp_path):
    truth = template(
        PLAIN_MOVES, FIRST, "P(Y[t] | State[t], Y[t-1]) {calm -> normal(0.9 * Y[t-1], 0.2); wild -> normal(2, 2)}"
    )
    sequence = {"Y": truth.sample(500, seed=0)["Y"]}
    fitted = template(PLAIN_MOVES, FIRST, "P(Y[t] | State[t], Y[t-1])" + table).fit(sequence, tolerance=1e-6)
    fitted.save(tmp_path / "fitted.bn")
    found = bnet.load(tmp_path / "fitted.bn").hmm().log_likelihood(sequence)
    assert found == pytest.approx(fitted.log_likelihood(sequence))
    assert 0 < found - truth.log_likelihood(sequence) < 10


def logistic_scores(probability, predictor, trues, falses):
    """Return the gradient of a weighted logistic regression's log-likelihood, which is 0 at its maximum."""
    curve = np.array([probability(value) for value in predictor.tolist()])
    residuals = trues * (1 - curve) - falses * curve
    return [residuals.sum(), residuals @ predictor]


def test_a_logistic_of_a_reading_is_learned():
    rng = np.random.default_rng(0)
    readings = rng.normal(size=40)
    outcomes = rng.random(40) < 1 / (1 + np.exp(-2 * readings))
    text = "hmm W { var B; var R real; P(R[t]) = normal(0, 1); P(B[t] | R[t]) = logistic(? + ? * R[t]) }"
    fitted = bnet.loads(text).hmm().fit({"R": readings, "B": outcomes.tolist()}).unroll(1)
    scores = logistic_scores(lambda value: fitted.ask(f"P(B[0] | R[0] = {value})"), readings, outcomes, ~outcomes)
    assert scores == pytest.approx([0, 0], abs=1e-6)
    with pytest.raises(bnet.QueryError, match="cannot learn 'B': the data have no value of it"):
        bnet.loads(text).hmm().fit({"R": readings})


@pytest.mark.parametrize(
    "table", ["P(S[t] | R[t-1]) = ?", "P(S[t] | S[t-1], R[t-1]) { * -> logistic(? + ? * R[t-1]) }"]
)
def test_logistic_transitions_are_learned_with_the_beliefs_as_weights(table, tmp_path):
    text = "hmm W { var S; var R real; P(S[0]) = 0.5; P(R[t] | S[t]) { true -> normal(1, 1); false -> normal(-1, 1) }\n"
    readings = np.array(bnet.loads(text + "P(S[t] | R[t-1]) = logistic(R[t-1]) }").hmm().sample(60, seed=0)["R"])
    bnet.loads(text + table + " }").hmm().fit({"R": readings}, restarts=1, tolerance=1e-14).save(tmp_path / "fitted.bn")
    fitted = bnet.load(tmp_path / "fitted.bn").hmm()
    trues, falses = fitted.smooth({"R": readings})["S"][1:].T
    scores = logistic_scores(lambda value: fitted.predict({"R": [value]})["S"][0, 0], readings[:-1], trues, falses)
    assert scores == pytest.approx([0, 0], abs=1e-4)
