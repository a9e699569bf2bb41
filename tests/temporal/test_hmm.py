import io
import math
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bnet

pytestmark = pytest.mark.usefixtures("with_kernels")

DAYS = {"Umbrella": [True, True, False, True, True]}


def test_umbrella():
    weather = pickle.loads(pickle.dumps(bnet.example("umbrella").hmm("Weather")))
    assert weather.smooth(DAYS)["Rain"][:, 0] == pytest.approx(
        [0.867339, 0.820419, 0.307484, 0.820419, 0.867339], abs=1e-6
    )
    with pytest.warns(bnet.BnetWarning, match="holds positions"):
        assert weather.log_likelihood({"Umbrella": np.array([0, 0, 1, 0, 0])}) == pytest.approx(-3.372502, abs=1e-6)
    best = weather.viterbi(pd.DataFrame(DAYS))
    assert best.states["Rain"] == ["true", "true", "false", "true", "true"]
    assert best.log_probability == pytest.approx(-4.459028, abs=1e-6)
    assert weather.smooth("Umbrella = [true, ?, ?]")["Rain"][-1, 0] == pytest.approx(0.5 + 0.16 * (9 / 11 - 0.5))


def test_tomato():
    paths = bnet.example("tomato").hmm().best_paths({"Symbol": [None] * 6}, 10)
    assert [math.exp(path.log_probability) for path in paths] == pytest.approx([0.4, 0.4, 0.1, 0.1])
    assert [path.states["State"][1] for path in paths] == ["ah", "ah", "ow1", "ow1"]


def test_a_state_that_becomes_tiny_can_come_back():
    hmm = bnet.HMM.from_arrays([0.1, 0.9], np.eye(2), [[0.9, 0.1], [0.1, 0.9]])
    for half in 400, 100_000:
        seen = {"Symbol": np.repeat([0, 1], half)}
        np.testing.assert_allclose(hmm.smooth(seen)["State"], np.tile([0.1, 0.9], (2 * half, 1)), rtol=1e-6)
        assert hmm.filter(seen)["State"][-1] == pytest.approx([0.1, 0.9], rel=1e-6)
        assert hmm.log_likelihood(seen) == pytest.approx(half * math.log(0.09))


def test_an_impossible_sequence_names_its_step_and_leaves_a_tracker_as_it_was():
    hmm = bnet.example("tomato").hmm()
    for symbols, message in (["t", "ah", "t"], "step 2"), (["t", "ah"], "cannot reach 'end' after step 1"):
        assert hmm.log_likelihood({"Symbol": symbols}) == -math.inf
        for scan in hmm.viterbi, hmm.smooth, lambda seen: hmm.fit([seen]):
            with pytest.raises(bnet.ImpossibleEvidence, match=message):
                scan({"Symbol": symbols})
    tracker = hmm.track()
    tracker.update()
    with pytest.raises(bnet.ImpossibleEvidence, match="step 1"):
        tracker.update({"Symbol": "m"})
    assert tracker.update({"Symbol": "ah"})["State"].max() == 1
    assert tracker.log_likelihood == pytest.approx(math.log(0.8))


def test_a_beam_can_miss_the_best_path_but_never_loses_them_all():
    hmm = bnet.HMM.from_arrays([0.99, 0.01], np.eye(2), [[0.5, 0.5, 0], [0.01, 0.98, 0.01]])
    assert hmm.viterbi({"Symbol": [1] * 9}).states["State"][0] == "1"
    assert hmm.viterbi({"Symbol": [1] * 9}, beam=2).states["State"][0] == "0"
    assert hmm.viterbi({"Symbol": [1, 2]}, beam=2).states["State"] == ["1", "1"]


def test_a_last_state_that_is_never_left_keeps_its_row_and_zeros_stay_zero():
    moves = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.25, 0, 0.75]])
    hmm = bnet.HMM.from_arrays([1, 0, 0], moves, np.eye(3))
    for alpha in 0, 1:
        fitted = hmm.fit([{"Symbol": [0, 0, 1, 2]}], alpha=alpha).to_arrays()["transition"]
        assert not fitted[moves == 0].any()
        assert fitted[2].tolist() == ([0.5, 0, 0.5] if alpha else [0.25, 0, 0.75])


def test_only_the_emissions(tmp_path):
    casino = bnet.example("casino").hmm()
    fitted = casino.fit([{"Roll": casino.sample(500, seed=1)["Roll"]}], only="Roll")
    old, new = casino.to_arrays(), fitted.to_arrays()
    assert [np.array_equal(old[name], new[name]) for name in ("start", "transition", "emission")] == [True, True, False]
    fitted.save(tmp_path / "c.bn")
    assert "fair   -> {fair: 0.95, loaded: 0.05}" in (tmp_path / "c.bn").read_text()


def test_unknown_tables_are_learned_from_few_labels_and_saved(tmp_path):
    truth = bnet.HMM.from_arrays([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], means=[0, 3], deviations=1, states="ab")
    runs = [truth.sample(200, seed=seed).to_pandas() for seed in range(20)]
    for run in runs:
        run.loc[run.index % 50 > 0, "State"], run.loc[run.index % 7 == 0, "Symbol"] = None, np.nan
    texts = (
        "hmm H { var State {a, b}; var Symbol real; P(State[0]) = ?;"
        "P(State[t] | State[t-1]) = ?; P(Symbol[t] | State[t]) = ? }",
        "hmm H { start -> {a: ?, b: ?}; a -> {a: ?, b: ?}; b -> {a: ?, b: ?};"
        "a emits normal(?, ?); b emits normal(?, ?) }",
    )
    for text in texts:
        with pytest.raises(bnet.QueryError, match="run fit"):
            bnet.loads(text).hmm().smooth(runs[0])
        bnet.loads(text).hmm().fit(runs).save(tmp_path / "h.bn")
        arrays = bnet.load(tmp_path / "h.bn").hmm().to_arrays()
        np.testing.assert_allclose(arrays["transition"], [[0.9, 0.1], [0.2, 0.8]], atol=0.03)
        np.testing.assert_allclose([arrays["means"].ravel(), arrays["deviations"].ravel()], [[0, 3], [1, 1]], atol=0.1)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_arrays_survive_a_file(tmp_path, kind):
    means = np.arange(36).reshape(2, 2, 9) / 7
    arrays = {
        "start": [1, 0],
        "transition": [[0.3, 0.7], [0, 1]],
        "means": means,
        "deviations": means + 1,
        "weights": [[0.5, 0.5], [0.1, 0.9]],
    }
    bnet.HMM.from_arrays(**arrays | {"transition": kind(arrays["transition"]), "states": ["end", "use"]}).save(
        tmp_path / "h.bn"
    )
    again = bnet.load(tmp_path / "h.bn").hmm().to_arrays()
    assert again["states"] == ("end", "use")
    assert all(np.array_equal(again[name], values) for name, values in arrays.items())


def test_gates_noisy_tables_and_readings_before_an_end():
    net = bnet.loads("""
        hmm Plant {
          var A, B, Alarm
          P(A[0]) = 0.5; P(A[t] | A[t-1]) = noisy_or(A[t-1]: 0.9, leak: 0.2); P(B[t]) = 0.3
          let Both[t] = A[t] and B[t]
          P(Alarm[t] | Both[t]) { true -> 0.9; false -> 0.1 }
        }
        hmm Burst { start -> on; on -> {on: 0.5, end: 0.5}; on emits normal(0, 1) }
    """)
    assert net.hmm("Plant").smooth("Alarm = [true, false]")["A"][0, 0] == pytest.approx(
        net.ask("P(A[0] | Alarm = [true, false])")
    )
    assert net.ask("P(State[1] = on | Symbol[1] = 0.3)") == 1
    assert net.hmm("Burst").log_likelihood({"Symbol": [0.0, 0.0]}) == pytest.approx(math.log(0.25 / math.tau))


def test_the_stationary_distribution():
    assert bnet.example("casino").hmm().stationary()["Roll"][5] == pytest.approx(2 / 3 / 6 + 1 / 3 / 2)
    rare = bnet.HMM.from_arrays([1, 0, 0], [[0, 1, 0], [0, 1, 1e-20], [0, 3e-20, 1]], np.ones((3, 1)))
    assert rare.stationary()["State"] == pytest.approx([0, 0.75, 0.25])
    with pytest.raises(bnet.QueryError, match="2 separate parts"):
        bnet.HMM.from_arrays([0.5, 0.5], np.eye(2), np.eye(2)).stationary()


def test_a_long_sample_follows_the_chain_and_its_likelihood_needs_no_memory():
    casino = bnet.example("casino").hmm()
    frame = casino.sample(1_000_000, seed=1).to_pandas()
    dice, rolls = frame["Die"].cat.codes.to_numpy(), {"Roll": frame["Roll"].cat.codes.to_numpy()}
    assert dice[1:][dice[:-1] == 0].mean() == pytest.approx(0.05, abs=0.002)
    casino.log_likelihood({"Roll": [1]})
    tracemalloc.start()
    per_step = casino.log_likelihood(rolls) / 1e6
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert -math.log(6) < per_step < -1.7
    assert peak < 3e6


@pytest.mark.parametrize(
    ("sequence", "message"),
    [
        ({"Umbrela": [True]}, "did you mean 'Umbrella'"),
        ({"Umbrella": [True], "Rain": []}, "differ in length"),
        ({"Umbrella": np.array([2])}, "positions from 0 to 1"),
        ({"Umbrella": ["maybe"]}, "no state 'maybe'"),
        ([True], "maps variables to their steps"),
        ("Rain[0] or Rain[1]", "ask with P"),
    ],
)
def test_bad_sequences(sequence, message):
    with pytest.raises(bnet.QueryError, match=message):
        bnet.example("umbrella").hmm().smooth(sequence)


def test_the_shell_and_the_repl(run, monkeypatch):
    Path("days.csv").write_text("sequence;umbrella\nmon;yes\nmon;yes\nmon;?\ntue;no\n")
    Path("one.csv").write_text("Umbrella\nyes\nyes\n")
    assert "takes one" in run("hmm", "smooth", "umbrella", "days.csv")[2]
    assert run("hmm", "filter", "umbrella", "one.csv", "-o", "out.csv")[0] == 0
    assert pd.read_csv("out.csv")["P(Rain = true)"].tolist() == pytest.approx([9 / 11, 0.8833570])
    assert run("fit", "umbrella", "days.csv", "--alpha", 1, "-o", "f.bn")[1].startswith(
        "4 steps used\ngaps: 1 in Umbrella"
    )
    assert run("sample", "tomato", "-n", 99)[1].count("\n") == 7
    for model, view, sequence, word in [
        ("phone", "states", [], "emits c1 0.5, c2 0.2, c3 0.3"),
        ("meter", "slices", [], "Volts[2]"),
        ("casino", "states", [], "loaded"),
        ("casino", "trellis", ["Roll = [6, ?, 1]"], "best path"),
        ("bigram", "posteriors", ["Symbol = [a, ?]"], "sleeps"),
    ]:
        assert run("hmm", "draw", model, *sequence, "--show", view, "-o", "p.svg") == (0, "", "")
        assert word in Path("p.svg").read_text()
    typed = "hmm C {\nstart -> a\na -> {a: ?, end: ?}\n}\n"
    typed += "fit Symbol = [a, a, a, a]\nP(Symbol = [a])\nsmooth --oops\nviterbi Symbol = [a]"
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    status, output, _ = run("repl")
    assert (status, output.splitlines()[-3:]) == (
        1,
        ["P(Symbol = [a]) = 0.25", "State  a", "with a joint log-probability of -1.386294"],
    )
