"""Random sequences of hybrid templates."""

import numpy as np
import pytest

import bnet
from bnet.inference.kalman import simulation
from tests.kalman.oracle import random_linear


@pytest.mark.parametrize("seed", range(6))
def test_each_row_of_a_linear_template_has_its_residuals(both_paths, monkeypatch, seed):
    monkeypatch.setattr(simulation, "_MOST_STEPS_IN_A_BATCH", 7)
    linear, steps = random_linear(np.random.default_rng(seed), share_exact=0.3), 20
    hmm = bnet.loads(linear.text()).hmm()
    standardised = []
    for drawn in (hmm.sample(steps, seed=each) for each in range(15)):
        for name, rows in linear.rows.items():
            for step in range(steps):
                row = rows[min(step, len(rows) - 1)]
                terms = [float(slope) * drawn[parent][step - lag] for (parent, lag), slope in row.coefficients.items()]
                residual = drawn[name][step] - float(row.intercept) - sum(terms)
                if row.deviation:
                    standardised.append(residual / float(row.deviation))
                else:
                    assert residual == pytest.approx(0, abs=1e-12 * (1 + sum(map(abs, terms))))
    assert (np.mean(standardised), np.std(standardised)) == pytest.approx((0, 1), abs=0.15)


def test_a_switching_template_follows_each_of_its_regimes():
    drawn = bnet.loads("""hmm H {
        var Wild; var X real
        P(Wild[0]) = 0; P(Wild[t] | Wild[t-1]) { true -> 0.6; false -> 0.1 }
        P(X[0]) = exactly(7)
        P(X[t] | X[t-1], Wild[t]) {
          true  -> mixture(0.25: normal(X[t-1] + 100, 1), rest: normal(X[t-1], 1))
          false -> normal(X[t-1] / 2, 0.1)
        }}""").hmm().sample(100_000, seed=1)  # fmt: skip
    is_wild, before, after = drawn["Wild"][1:] == "true", drawn["X"][:-1], drawn["X"][1:]
    assert before[0] == 7
    assert is_wild.mean() == pytest.approx(0.2, abs=0.01)
    assert (after - before / 2)[~is_wild].std() == pytest.approx(0.1, rel=0.02)
    assert ((after - before)[is_wild] > 50).mean() == pytest.approx(0.25, abs=0.02)


def test_feedback_through_a_threshold_is_drawn_step_by_step():
    drawn = bnet.loads("""hmm H {
        var X real; var Seen
        let Cold[t] = X[t] < 0
        P(X[0]) = uniform(0, 1)
        P(X[t] | X[t-1], Cold[t-1]) { true -> exactly(X[t-1] + 2); false -> exactly(X[t-1] - 0.75) }
        P(Seen[t] | Cold[t]) { true -> 1; false -> 0 }}""").hmm().sample(50, seed=1)  # fmt: skip
    values = drawn["X"]
    np.testing.assert_allclose(np.diff(values), np.where(values[:-1] < 0, 2, -0.75))
    assert ((drawn["Seen"] == "true") == (values < 0)).all()


def test_a_formula_that_fails_is_a_query_error():
    hmm = bnet.loads("hmm H { var X, Y real; P(X[t]) = normal(0, 1); P(Y[t] | X[t]) = normal(log(X[t]), 1) }").hmm()
    with pytest.raises(bnet.QueryError, match="log"):
        hmm.sample(100, seed=1)
    assert len(hmm.sample(0)) == 0
