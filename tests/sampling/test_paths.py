"""A seed gives the same samples with the kernels and without them."""

import numpy as np
import pytest
from hypothesis import given, settings

import bnet
from bnet.kernels import loading
from bnet.kernels.numpy_gibbs import MemoisedSweep
from tests.networks import SAMPLERS, cases, grid

pytestmark = pytest.mark.filterwarnings("ignore::bnet.BnetWarning")


def on_both_paths(use_kernels, job):
    """Return a job's result, or its error, with the kernels and without."""
    results = []
    for forced in True, False:
        use_kernels(forced)
        try:
            results.append(job())
        except bnet.BnetError as error:
            results.append(str(error))
    return results


def cells(table):
    return {name: table[name].tolist() for name in table}


def estimates(marginals):
    return [probability for distribution in marginals.values() for probability in distribution.values()]


@pytest.mark.parametrize("name", ["asia", "meter", "monty_hall"])
def test_cases(use_kernels, name):
    compiled, plain = on_both_paths(use_kernels, lambda: cells(bnet.example(name).sample(500, seed=1)))
    assert compiled == plain


@pytest.mark.parametrize("states", [2, 3, 12, 13, 50])
def test_sequences_over_few_and_many_symbols(use_kernels, states):
    rng = np.random.default_rng(states)
    emission = rng.random((3, states)) * (rng.random((3, states)) < 0.7) + np.eye(3, states) + np.eye(1, states)
    emission /= emission.sum(axis=1, keepdims=True)
    hmm = bnet.HMM.from_arrays([0.2, 0.3, 0.5], rng.dirichlet(np.ones(3), 3), emission)
    compiled, plain = on_both_paths(use_kernels, lambda: cells(hmm.sample(500, seed=1)))
    assert compiled == plain


@pytest.mark.parametrize("method", SAMPLERS)
@settings(max_examples=25)
@given(case=cases())
def test_estimates_on_random_networks(use_kernels, method, case):
    spec, _, evidence = case
    net = bnet.loads(spec.text)

    def job():
        return estimates(net.marginals(given=evidence, method=method, samples=400, seed=3))

    compiled, plain = on_both_paths(use_kernels, job)
    assert compiled == (plain if isinstance(plain, str) else pytest.approx(plain, rel=1e-9))


def test_a_run_that_moves_to_the_kernels_midway(monkeypatch, use_kernels):
    net = bnet.loads(grid(9))

    def job():
        return estimates(net.marginals(given="G8_8", method="gibbs", samples=2000, seconds=1000, seed=3))

    monkeypatch.setattr(MemoisedSweep, "seconds", lambda _, sweeps: sweeps / 1000)
    moved = job()
    assert loading.GIBBS.is_loaded
    assert loading.history.seconds_without[loading.GIBBS] > 0
    use_kernels(True)
    assert moved == pytest.approx(job(), rel=1e-9)
