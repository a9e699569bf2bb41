"""Taking a sequence from both ends, and many sequences in one call, against one plain pass over each."""

import numpy as np
import pytest
from hypothesis import given, settings

import bnet
from bnet.inference.temporal import chain, forward_backward
from bnet.learning import baum_welch
from tests.networks import rngs

pytestmark = pytest.mark.filterwarnings("ignore::bnet.BnetWarning")


def random_rows(rng, rows, size, weights):
    """Return probabilities in proportion to a choice of the weights, with at least one that is positive in a row."""
    table = np.array([[rng.choice(weights) for _ in range(size)] for _ in range(rows)], float)
    table[np.arange(rows), [rng.randrange(size) for _ in range(rows)]] += 1
    return table / table.sum(axis=1, keepdims=True)


def random_hmm(rng, weights):
    size = rng.choice([1, 2, 3, 9])
    start, transition = random_rows(rng, 1, size, weights)[0], random_rows(rng, size, size, weights)
    return bnet.HMM.from_arrays(start, transition, random_rows(rng, size, 3, weights))


def results(hmm, sequences):
    """Return all that the passes give, as one vector, or else the message that a sequence is impossible."""
    likelihoods = [hmm.log_likelihood(each) for each in sequences]
    try:
        beliefs = [hmm.smooth(each)["State"] for each in sequences]
        fitted = hmm.fit(sequences, iterations=1, alpha=1e-3)
    except bnet.ImpossibleEvidence as error:
        return f"{error}, {np.isinf(likelihoods)}"
    arrays = [each.toarray() if hasattr(each, "toarray") else each for each in fitted.to_arrays().values()]
    numbers = [each for each in arrays if isinstance(each, np.ndarray)]
    return np.concatenate([likelihoods, fitted.report.log_likelihoods, *beliefs, *numbers], axis=None).tolist()


def about(expected):
    return expected if isinstance(expected, str) else pytest.approx(expected, rel=1e-9, abs=1e-12)


def halve_everything(patch):
    patch.setattr(forward_backward, "_LEAST_WORK_TO_HALVE", 0)
    patch.setattr(forward_backward, "_FEWEST_STEPS_TO_HALVE", 2)
    patch.setattr(forward_backward, "_MOST_WORK_TO_SHARE", 0)


WEIGHTS = [(1, 2, 5), (0, 0, 0, 0, 0, 0, 1), (0, 1, 1e-70), (0, 1, 1e-200)]


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("weights", WEIGHTS, ids=["dense", "sparse", "underflowing", "in logarithms"])
@settings(max_examples=30)
@given(rng=rngs)
def test_halves_equal_the_whole(weights, rng):
    hmm = random_hmm(rng, weights)
    sequences = [{"Symbol": np.array(rng.choices([-1, 0, 1, 2], k=rng.randrange(2, 14)))} for _ in range(2)]
    expected = results(hmm, sequences)
    with pytest.MonkeyPatch.context() as patch:
        halve_everything(patch)
        assert results(hmm, sequences) == about(expected)


@pytest.mark.parametrize("weights", WEIGHTS[:3], ids=["dense", "sparse", "underflowing"])
@settings(max_examples=30)
@given(rng=rngs)
def test_many_sequences_in_one_call_equal_each_in_numpy(use_kernels, weights, rng):
    hmm = random_hmm(rng, weights)
    sequences = [{"Symbol": np.array(rng.choices([-1, -1, 0, 1], k=length), int)} for length in (9, 0, 1, 12, 5)]
    use_kernels(False)
    expected = results(hmm, sequences)
    use_kernels(True)
    assert results(hmm, sequences) == about(expected)


@pytest.mark.usefixtures("both_paths")
def test_halves_of_a_sequence_that_must_end(monkeypatch):
    hmm = bnet.example("tomato").hmm()
    sequences = [{"Symbol": hmm.sample(100, seed=seed)["Symbol"].tolist()} for seed in range(3)]

    def job():
        beliefs = [hmm.smooth(each)["State"] for each in sequences]
        history = hmm.fit(sequences, iterations=3).report.log_likelihoods
        return np.concatenate([[hmm.log_likelihood(each) for each in sequences], history, *beliefs], axis=None)

    expected = job()
    halve_everything(monkeypatch)
    assert job() == pytest.approx(expected, rel=1e-9)


@pytest.mark.usefixtures("with_kernels")
def test_pieces_and_threads_do_not_change_the_results(monkeypatch):
    hmm = bnet.HMM.from_arrays([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], means=[0, 3], deviations=[1, 2])
    readings = np.random.default_rng(0).normal(1, 2, 300)
    readings[100:200], readings[250] = np.nan, 1e4
    sequences = [{"Symbol": readings}]
    expected = results(hmm, sequences)

    halve_everything(monkeypatch)
    monkeypatch.setattr(chain, "_FEWEST_STEPS_IN_A_PIECE", 1)
    monkeypatch.setattr(baum_welch, "_NUMBERS_IN_A_BATCH", 40)
    for module in chain, forward_backward:
        monkeypatch.setattr(module, "NUMBERS_IN_A_PIECE", 40)
    by_threads = []
    for threads in 1, 3:
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        by_threads.append(results(hmm, sequences))
    assert by_threads[0] == by_threads[1] == pytest.approx(expected, rel=1e-9)
