"""A scan calls its kernels for short runs of steps, so that Ctrl-C is heard between them."""

import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

import bnet
from bnet.kernels import threads

pytestmark = pytest.mark.usefixtures("both_paths")


def results(hmm, sequence):
    fitted = hmm.fit(sequence, iterations=1).to_arrays()
    path = hmm.viterbi(sequence)
    beliefs = [hmm.filter(sequence)["State"], hmm.smooth(sequence)["State"]]
    return [hmm.log_likelihood(sequence), path.log_probability, path.positions["State"], *beliefs, fitted["transition"]]


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
@pytest.mark.parametrize("rarest", [0.1, 1e-100], ids=["scaled", "in logarithms"])
@pytest.mark.parametrize("work", [1, 100])
def test_short_runs_give_the_results_of_one_long_run(monkeypatch, rarest, work):
    transitions = [[0.7, 0.3 - rarest, rarest], [0.2, 0.5, 0.3], [0.3, 0.3, 0.4]]
    hmm = bnet.HMM.from_arrays([0.2, 0.3, 0.5], transitions, [[0.9, 0.1], [0.4, 0.6], [0.15, 0.85]])
    sequence = {"Symbol": np.random.default_rng(0).integers(2, size=50)}
    expected = results(hmm, sequence)
    monkeypatch.setattr(threads, "_WORK_IN_A_CALL", work)
    for result, wanted in zip(results(hmm, sequence), expected, strict=True):
        assert result == pytest.approx(wanted, rel=1e-10)


def test_an_impossible_step_is_named_from_a_later_run(monkeypatch):
    monkeypatch.setattr(threads, "_WORK_IN_A_CALL", 30)
    hmm = bnet.HMM.from_arrays([1, 0], np.eye(2), np.eye(2))
    for scan in hmm.smooth, hmm.viterbi:
        with pytest.raises(bnet.ImpossibleEvidence, match="step 17 "):
            scan({"Symbol": np.array([0] * 17 + [1] * 9)})


def test_an_interrupted_pool_stops_its_jobs_between_runs(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    has_begun, stopped = threading.Event(), []

    def job(is_endless):
        if not is_endless:
            has_begun.wait()
            raise KeyboardInterrupt
        try:
            for _ in threads.short_runs(10**8, work_in_a_step=2**40):
                has_begun.set()
        except CancelledError:
            stopped.append(True)

    with pytest.raises(KeyboardInterrupt):
        list(threads.in_threads(job, [False, True]))
    assert stopped == [True]
