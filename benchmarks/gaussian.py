"""Exact inference in Gaussian networks: beside pgmpy, and as the network grows."""

import json
import random
import time

import numpy as np

import bnet
from benchmarks.harness import fastest, heading, isolated, row
from tests.continuous.networks import drawn, text_of

CASES = 50
SHAPES = {
    "Chain": lambda i: [i - 1],
    "Binary tree": lambda i: [(i - 1) // 2],
    "Star": lambda i: [0],
    "Chain of the second order": lambda i: [i - 2, i - 1][-i:],
}


def gaussian(folder):
    """Time all the posteriors of Gaussian networks, with new readings each time, and of very large ones."""
    heading("All posteriors", "Network", "Variables", "ms", "pgmpy's ms", "Ratio", "Largest difference in deviations")
    for name in "ecoli70", "magic-niab":
        _compare(name, json.loads((folder.parent / "continuous" / f"{name}.json").read_text())["nodes"])
    for size in 10, 200, 1000:
        _compare("Random, with 3 parents each", _random_network(size))
    _compare("Random, with one deviation of 1e4", _random_network(50, first_deviation=1e4))
    _compare("Random, with one variable of no variance", _random_network(50, last_deviation=0.0))

    heading("Growth", "Shape", "Seconds for 100,000", "Seconds for 10,000", "Ratio", "MB for 100,000", "MB for 10,000")
    for shape in SHAPES:
        small, large = (isolated(_all_posteriors, shape, size) for size in (10_000, 100_000))
        row(shape, large.result, small.result, large.result / small.result, large.megabytes, small.megabytes)


def _node(number, parents, coefficients, deviation):
    rows = [{"when": [], "intercept": 1.0, "coefficients": coefficients, "sd": deviation}]
    return {
        "name": f"X{number}",
        "discrete_parents": [],
        "continuous_parents": [f"X{p}" for p in parents],
        "rows": rows,
    }


def _random_network(size, first_deviation=1.0, last_deviation=1.0):
    rng, deviations = random.Random(size), [first_deviation, *[1.0] * (size - 2), last_deviation]
    parents = [rng.sample(range(number), min(number, 3)) for number in range(size)]
    return [_node(i, parents[i], [rng.uniform(-0.6, 0.6) for _ in parents[i]], deviations[i]) for i in range(size)]


def _compare(title, nodes):
    """Observe another fifth of the variables in each case, and read every mean and deviation."""
    import pandas as pd

    rng, names = random.Random(0), [node["name"] for node in nodes]
    samples = [drawn(nodes, rng) for _ in range(CASES if len(nodes) < 500 else 5)]
    cases = [{name: values[name] for name in rng.sample(names[:-1], len(names) // 5)} for values in samples]
    network = bnet.loads(text_of(nodes))
    peer, frames = network.to_pgmpy(), [pd.DataFrame([case]) for case in cases]

    def with_bnet():
        answers = (network.marginals(given=case, continuous=True) for case in cases)
        return [{name: (each.mean, each.sd) for name, each in answer.items()} for answer in answers]

    def with_pgmpy():
        answers = (peer.predict_probability(frame) for frame in frames)
        return [(order, means[0], np.sqrt(covariance.diagonal().clip(0))) for order, means, covariance in answers]

    ours, theirs = fastest(with_bnet, runs=3), fastest(with_pgmpy, runs=3)
    differences = [
        max(abs(own[name][0] - mean), abs(own[name][1] - deviation)) / (deviation or 1)
        for own, answer in zip(ours.result, theirs.result, strict=True)
        for name, mean, deviation in zip(*answer, strict=True)
    ]
    each = 1000 / len(cases)
    times = (ours.seconds * each, theirs.seconds * each, theirs.seconds / ours.seconds)
    row(title, len(nodes), *times, f"{max(differences):.0e}")


def _all_posteriors(shape, size):
    """Return the processor's time for every posterior, with each tenth variable observed, once the kernel is loaded."""
    parents = [SHAPES[shape](number) if number else [] for number in range(size)]
    nodes = [_node(number, own, [0.9 / max(len(own), 1)] * len(own), 1.0) for number, own in enumerate(parents)]
    network, readings = bnet.loads(text_of(nodes)), {f"X{number}": 3.0 for number in range(9, size, 10)}
    bnet.loads(text_of(nodes[:3000])).compile().marginals(continuous=True)
    start = time.process_time()
    network.marginals(given=readings, continuous=True)
    return time.process_time() - start
