"""Whatever a network can learn, a template can, and it learns the same as its unrolled network."""

import numpy as np
import pytest

import bnet

STEPS, SEQUENCES = 6, 150
PLANT = """
hmm Plant {{
  var Storm, Down, Alarm
  var Load {{off, low, high}}
  var Calls real
  P(Storm[t]) = {0}
  P(Down[0]) = {1}
  P(Down[t] | Down[t-1], Storm[t]) = noisy_or(Down[t-1]: {2}, Storm[t]: {3}, leak: {4})
  let Both[t] = Down[t] and Storm[t]
  P(Alarm[t] | Down[t], Both[t]) = noisy_or(Down[t]: {5}, Both[t]: {6})
  P(Load[t] | Down[t], Storm[t]) = noisy_max(Down[t]: {7}, Storm[t]: {8})
  P(Calls[t] | Down[t]) {{ true -> poisson({9}); false -> poisson({10}) }}
}}
"""
TRUTH = PLANT.format(0.3, 0.2, 0.7, 0.5, 0.05, 0.6, 0.8, "[0.2, 0.5, 0.3]", "[0.6, 0.3, 0.1]", 4, 1)


def test_baum_welch_takes_the_steps_that_em_takes_on_the_unrolled_network():
    template = bnet.loads(TRUTH).hmm()
    network = template.unroll(STEPS)
    frame = network.sample(SEQUENCES, seed=1).to_pandas()
    observed = ["Storm", "Alarm", "Load", "Calls"]
    columns = {name: [f"{name}[{step}]" for step in range(STEPS)] for name in observed}
    sequences = [{name: list(row[columns[name]]) for name in observed} for _, row in frame.iterrows()]
    table = frame[[column for names in columns.values() for column in names]]

    # With `worth`, both start from the written numbers, and so must take the same steps.
    start = bnet.loads(PLANT.format(*(f"{each} worth 1" for each in (*[0.4] * 7, *["uniform"] * 2)), 3, 2)).hmm()
    options = {"update": True, "iterations": 5, "tolerance": 0}
    trained, fitted = start.fit(sequences, **options), start.unroll(STEPS).fit(table, **options)
    assert trained.report.log_likelihoods == pytest.approx(fitted.report.log_likelihoods, rel=1e-10)
    assert np.all(np.diff(trained.report.log_likelihoods) > 0)
    assert trained.unroll(STEPS).log_likelihood(table) == pytest.approx(fitted.log_likelihood(table), rel=1e-9)


def test_the_strengths_of_noisy_tables_are_recovered_and_saved_in_their_places(tmp_path):
    frame = bnet.loads(TRUTH).hmm().sample(30_000, seed=2).to_pandas()
    unknown = PLANT.format("?", 0.2, *"????????", "?")
    bnet.loads(unknown).hmm().fit(frame, restarts=1, tolerance=1e-7).save(tmp_path / "plant.bn")
    saved = (tmp_path / "plant.bn").read_text(encoding="utf-8")
    assert (saved.count("noisy_"), saved.count("?")) == (3, 0)
    learned = bnet.load(tmp_path / "plant.bn")
    assert learned.ask("P(Down[1] | not Down[0], not Storm[1])") == pytest.approx(0.05, abs=0.01)
    assert learned.ask("P(Down[1] | Down[0], not Storm[1])") == pytest.approx(1 - 0.3 * 0.95, abs=0.02)
    assert learned.ask("P(Alarm[1] | Down[1], Storm[1])") == pytest.approx(1 - 0.4 * 0.2, abs=0.02)
    assert learned.ask("P(Load[1] | Down[1], not Storm[1])").array == pytest.approx([0.2, 0.5, 0.3], abs=0.02)


def test_a_noisy_table_without_a_question_mark_is_learned_afresh_in_its_form(tmp_path):
    frame = bnet.loads(TRUTH).hmm().sample(30_000, seed=3).to_pandas()
    wrong = bnet.loads(TRUTH.replace("Down[t]: 0.6", "Down[t]: 0.1")).hmm()
    wrong.fit(frame, only="Alarm").save(tmp_path / "plant.bn")
    assert (tmp_path / "plant.bn").read_text(encoding="utf-8").count("noisy_or") == 2
    assert bnet.load(tmp_path / "plant.bn").ask("P(Alarm[1] | Down[1], not Storm[1])") == pytest.approx(0.6, abs=0.03)
