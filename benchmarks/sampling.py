"""Sampling beside pyAgrum's."""

import json
import statistics

import numpy as np

from benchmarks.engines import agrum_network
from benchmarks.harness import geometric_mean, heading, isolated, row, timed

NETWORKS = ["alarm", "hepar2", "win95pts", "andes"]
FORWARD_SAMPLES, WEIGHTED_SAMPLES = 100_000, 10_000
# Positions among a network's reference cases.
ORDINARY_CASE, UNLIKELY_CASE = 1, 2


def sampling(folder):
    """Time forward sampling and likelihood weighting, beside pyAgrum."""
    title = f"Forward sampling, {FORWARD_SAMPLES:,} samples; likelihood weighting, {WEIGHTED_SAMPLES:,}"
    peer_columns = "pyAgrum, ms", "Times faster"
    without_kernels = "Forward, first call, ms", "Weighting, first call, ms"
    columns = "Forward, ms", *peer_columns, "Weighting, ms", *peer_columns, *without_kernels, "Largest error"
    heading(title, "Network", *columns)
    forward_speedups, weighting_speedups = [], []
    for name in NETWORKS:
        path, case = folder / f"{name}.bif.gz", reference_cases(folder, name)[ORDINARY_CASE]
        first_calls, our_forward, our_weighting, error = isolated(_time_bnet, path, case).result
        their_forward, their_weighting = isolated(_time_agrum, path, case).result
        forward_speedups.append(their_forward / our_forward)
        weighting_speedups.append(their_weighting / our_weighting)
        forward_cells = 1000 * our_forward, 1000 * their_forward, forward_speedups[-1]
        weighting_cells = 1000 * our_weighting, 1000 * their_weighting, weighting_speedups[-1]
        row(name, *forward_cells, *weighting_cells, *(1000 * each for each in first_calls), f"{error:.4f}")
    forward_mean, weighting_mean = geometric_mean(forward_speedups), geometric_mean(weighting_speedups)
    row("Geometric mean", "", "", forward_mean, "", "", weighting_mean, "", "", "")


def adaptive(folder):
    """Compare the errors of adaptive importance sampling and likelihood weighting on unlikely evidence."""
    import bnet

    net = bnet.load(folder / "andes.bif.gz").compile()
    given = reference_cases(folder, "andes")[UNLIKELY_CASE]["given"]
    exact = _concatenated(net.marginals(given=given))

    def rms_error(method, seconds):
        runs = [net.marginals(given=given, method=method, seconds=seconds, seed=seed) for seed in range(5)]
        return np.sqrt(np.mean([(_concatenated(run) - exact) ** 2 for run in runs]))

    heading("Unlikely evidence on andes", "Seconds", "Weighting, RMS error", "Adaptive, RMS error", "Ratio")
    net.marginals(given=given, method="adaptive-importance", samples=1000)  # This loads the kernels.
    for seconds in 0.25, 1.0:
        weighting_error = rms_error("likelihood-weighting", seconds)
        adaptive_error = rms_error("adaptive-importance", seconds)
        row(seconds, weighting_error, adaptive_error, adaptive_error / weighting_error)


def reference_cases(folder, name):
    """Return a network's reference cases. Each has the evidence as "given", and the exact "marginals"."""
    return json.loads((folder / f"{name}.answers.json").read_text())


def _concatenated(marginals):
    return np.concatenate([marginal.array for marginal in marginals.values()])


def largest_error(marginals, case):
    """Return the largest absolute difference between the marginals and those of a reference case."""
    errors = []
    for name, expected in case["marginals"].items():
        errors += [abs(marginals[name][state] - probability) for state, probability in expected.items()]
    return max(errors)


def _time_bnet(path, case):
    """Return the seconds of the first calls, the medians of each sampler once compiled, and the largest error."""
    import bnet

    net = bnet.load(path)

    def weighting():
        return net.marginals(given=case["given"], method="likelihood-weighting", samples=WEIGHTED_SAMPLES)

    first_calls = timed(net.sample, FORWARD_SAMPLES).seconds, timed(weighting).seconds
    net.compile()
    forward_seconds = statistics.median(timed(net.sample, FORWARD_SAMPLES).seconds for _ in range(5))
    weighting_seconds = statistics.median(timed(weighting).seconds for _ in range(5))
    return first_calls, forward_seconds, weighting_seconds, largest_error(weighting(), case)


def _time_agrum(path, case):
    """Return the seconds of pyAgrum's forward sampling and of its likelihood weighting."""
    import pyagrum

    network = agrum_network(path)
    inference = pyagrum.WeightedSampling(network)
    inference.setEvidence(case["given"])
    inference.setEpsilon(0)
    inference.setMinEpsilonRate(0)
    inference.setMaxTime(1e6)
    inference.setMaxIter(WEIGHTED_SAMPLES)
    forward_seconds = timed(pyagrum.BNDatabaseGenerator(network).drawSamples, FORWARD_SAMPLES).seconds
    weighting_seconds = timed(inference.makeInference).seconds
    # It may still stop early, and is then charged for the whole count at the same rate.
    return forward_seconds, weighting_seconds * WEIGHTED_SAMPLES / inference.nbrIterations()
