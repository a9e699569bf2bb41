"""Sampling of networks with continuous variables: beside pgmpy, as they grow, and under evidence that is hard."""

import warnings

import numpy as np

import bnet
from benchmarks.harness import fastest, heading, row, timed

CASES = 100_000
SWITCHING = """hmm Track {
    var Still; var X, Y real
    P(Still[0]) = 0.5; P(Still[t] | Still[t-1]) { true -> 0.9; false -> 0.1 }
    P(X[0]) = normal(0, 1)
    P(X[t] | X[t-1], Still[t]) { true -> normal(X[t-1], 0.3); false -> normal(X[t-1] + 1, 1) }
    P(Y[t] | X[t]) = normal(X[t], 0.5)
}"""
READINGS = np.random.default_rng(0).normal(0.4, 0.8, 1000).round(2)
QUERIES = {
    "A switching Kalman filter of 30 steps": (SWITCHING, f"E(X[29] | Y = {READINGS[:30].cumsum().round(2).tolist()})"),
    "A mean and a deviation, from 1,000 readings": (
        "var M, S real; var Y[1000] real; P(M) = normal(0, 100); P(S) = uniform(0, 50); P(Y[i] | M, S) = normal(M, S)",
        f"E(S | Y = {READINGS.tolist()})",
    ),
    "Two narrow modes": ("var X, Y real; P(X) = normal(0.5, 1); P(Y | X) = normal(X^2, 0.1)", "E(X | Y = 4)"),
    "A far tail of a sum of 12 exponentials": ("var X[12] real; P(X[i]) = exponential(1)", "E(X[0] | sum(X) > 36)"),
}


def hybrid_sampling(folder):
    """Time forward sampling of Gaussian chains, and compare the samplers on hard queries."""
    heading(f"Forward sampling of a chain, {CASES:,} cases", "Variables", "ms", "pgmpy's ms", "Times faster")
    for size in 10, 100:
        network = _chain(size)
        ours, theirs = (fastest(each, CASES, runs=3).seconds for each in (network.sample, network.to_pgmpy().simulate))
        row(size, 1000 * ours, 1000 * theirs, theirs / ours)

    heading("Forward sampling of a long chain, 100 cases", "Variables", "Seconds")
    for size in 10_000, 100_000:
        row(size, timed(_chain(size).sample, 100).seconds)

    heading("Hard evidence", "Query", "Method", "Seconds", "Effective samples", "Trusted")
    warnings.simplefilter("ignore", bnet.BnetWarning)
    for title, (text, query) in QUERIES.items():
        for method in "likelihood-weighting", "adaptive-importance", "gibbs":
            run = timed(_estimate, bnet.loads(text), query, method)
            row(title, method, run.seconds, *((run.result.ess, run.result.trusted) if run.result else (0, False)))


def _chain(size):
    return bnet.loads(f"var X[{size}] real; P(X[0]) = normal(0, 1); P(X[i] | X[i-1]) = normal(0.9 * X[i-1], 1)")


def _estimate(network, query, method):
    """Return the estimate, or None if no sample agrees with the evidence."""
    try:
        return network.ask(query, method=method, seed=1)
    except bnet.QueryError:
        return None
