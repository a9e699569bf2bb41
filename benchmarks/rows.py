"""Scoring the rows of a table, and EM, beside pyAgrum and beside a loop of bnet's own queries."""

import random
import tempfile

import numpy as np

from benchmarks.engines import agrum_network
from benchmarks.exact import NETWORKS, TOLERANCE
from benchmarks.harness import fastest, geometric_mean, heading, isolated, row, timed
from benchmarks.learning import SCORED_ROWS, network_and_incomplete_data

HARD_NETWORKS = ["link", "munin1"]
# The loops are given only the first rows.
LOOPED_ROWS = 200
# The share of the cells that are missing, the share of the columns that are absent, and the number of rows.
AWKWARD_CASES = {
    "1 row": (0.2, 0, 1),
    "10 rows": (0.2, 0, 10),
    "None missing": (0, 0, 200),
    "5% missing": (0.05, 0, 200),
    "50% missing": (0.5, 0, 200),
    "90% missing": (0.9, 0, 200),
    "50% latent": (0, 0.5, 200),
    "90% latent": (0, 0.9, 200),
}
EM_ITERATIONS = 3
AGRUM_EM_ROWS = 50


def scoring(folder, quick):
    """Time `predict_proba` and `log_likelihood` on rows with missing values, beside loops in pyAgrum and in bnet."""
    row_counts = [200, 1000, 10_000 if quick else SCORED_ROWS]
    heading(
        "Scoring rows with a fifth of the cells missing",
        "Network",
        "pyAgrum, µs a row",
        *(f"Times faster, {count:,} rows" for count in row_counts),
        f"Times faster, {row_counts[1]:,} rows of text",
        "Times a loop over query",
        "log_likelihood, times a loop",
        "Largest difference",
    )
    lines = []
    for name in NETWORKS:
        agrum_seconds, speedups, difference = _score(folder / f"{name}.bif.gz", row_counts, quick)
        if not difference < TOLERANCE:
            raise SystemExit(f"{name}: the answers differ by {difference}")
        lines.append(speedups)
        row(name, 1e6 * agrum_seconds, *speedups, f"{difference:.0e}")
    row("Geometric mean", "", *map(geometric_mean, zip(*lines, strict=True)), "")

    heading("Awkward tables: times faster than a loop over query on the frame's rows", "Network", *AWKWARD_CASES)
    for name in ["barley", *HARD_NETWORKS] if quick else NETWORKS + HARD_NETWORKS:
        row(name, *_awkward_speedups(folder / f"{name}.bif.gz"))


def em(folder, quick):
    """Time an iteration of EM with a fifth of the values missing, beside pyAgrum and a loop over `marginals`."""
    row_count = 2000 if quick else 10_000
    columns = "bnet, µs a row", "pyAgrum, µs a row", "Times faster", "Times a loop over marginals"
    heading(f"An iteration of EM on {row_count:,} rows", "Network", *columns, "50% missing, µs", "20% latent, µs")
    over_agrum, over_loop = [], []
    for name in NETWORKS[:4] if quick else NETWORKS:
        path = folder / f"{name}.bif.gz"
        net, frame = network_and_incomplete_data(path, row_count)
        ours = _seconds_of_em(net.compile(), frame)
        agrum = isolated(_seconds_of_agrum_em, path, frame[:AGRUM_EM_ROWS], seconds=10 if quick else 60)
        theirs = None if agrum is None else agrum.result
        rows = _evidence(frame[:LOOPED_ROWS])
        loop = fastest(_marginals, net, rows, runs=2).seconds / len(rows)
        over_agrum.append(None if theirs is None else theirs / ours)
        over_loop.append(loop / ours)
        awkward = [1e6 * _seconds_of_em(net, _table(net, *shares, row_count // 5)) for shares in ((0.5, 0), (0, 0.2))]
        row(name, 1e6 * ours, None if theirs is None else 1e6 * theirs, over_agrum[-1], over_loop[-1], *awkward)
    row("Geometric mean", "", "", geometric_mean(over_agrum), geometric_mean(over_loop), "", "")


def _score(path, row_counts, quick):
    """Return pyAgrum's seconds for a row, bnet's speedups in the order of the table, and the largest difference."""
    net, frame = network_and_incomplete_data(path, max(row_counts))
    target = _target(net.compile())
    frame = frame.drop(columns=target)
    rows = _evidence(frame[: LOOPED_ROWS // 4 if quick else LOOPED_ROWS])
    theirs = _timed_agrum_scoring(path, rows, target)
    agrum_seconds = theirs.seconds / len(rows)

    tables = [*(frame[:count] for count in row_counts), frame[: row_counts[1]].astype("str")]
    ours = [fastest(net.predict_proba, table, target, runs=5) for table in tables]
    seconds = [each.seconds / len(each.result) for each in ours]
    query_seconds = fastest(_posteriors, net, rows, target, runs=2).seconds / len(rows)
    log_seconds = fastest(net.log_likelihood, tables[1], runs=3).seconds / len(tables[1])
    log_loop_seconds = fastest(lambda: [net.log_probability(each) for each in rows], runs=2).seconds / len(rows)

    speedups = [*(agrum_seconds / each for each in seconds), query_seconds / seconds[1], log_loop_seconds / log_seconds]
    return agrum_seconds, speedups, max(abs(each.result[: len(rows)] - theirs.result).max() for each in ours)


def _awkward_speedups(path):
    """Yield how many times faster `predict_proba` is in each awkward case. Both sides start from the frame."""
    import bnet

    net = bnet.load(path).compile()
    target = _target(net)
    for case in AWKWARD_CASES.values():
        frame = _table(net, *case).drop(columns=target, errors="ignore")
        ours = fastest(net.predict_proba, frame, target, runs=3)
        loop = fastest(lambda table: _posteriors(net, _evidence(table), target), frame, runs=3)
        if not np.allclose(ours.result, loop.result, rtol=0, atol=1e-9):
            raise SystemExit(f"{path.name}: the rows' posteriors differ from those of queries")
        yield loop.seconds / ours.seconds


def _target(net):
    return random.Random(1).choice(sorted(net.variables))


def _table(net, missing_share, latent_share, row_count):
    """Return a frame of samples that lacks some columns, and some cells of the others."""
    rng = np.random.default_rng(1)
    frame = net.sample(row_count, seed=1).to_pandas()
    kept = rng.permutation(frame.columns)[: round(frame.shape[1] * (1 - latent_share))]
    return frame[kept].mask(rng.random((row_count, len(kept))) < missing_share)


def _evidence(frame):
    """Return a dictionary of each row's observed states."""
    names = frame.columns.tolist()
    rows = frame.to_numpy(object).tolist()
    return [{name: cell for name, cell in zip(names, cells, strict=True) if isinstance(cell, str)} for cells in rows]


def _posteriors(net, rows, target):
    return np.array([net.query(target, given=evidence).array for evidence in rows])


def _marginals(net, rows):
    for evidence in rows:
        net.marginals(given=evidence)


def _timed_agrum_scoring(path, rows, target):
    """Return the target's posterior for each row by pyAgrum's lazy propagation, and the time taken."""
    import pyagrum

    network = agrum_network(path)
    inference = pyagrum.LazyPropagation(network)
    inference.setNumberOfThreads(1)
    inference.setTargets({network.idFromName(target)})

    def score():
        posteriors = []
        for evidence in rows:
            inference.setEvidence(evidence)
            posteriors.append(inference.posterior(target).toarray())
        return posteriors

    return timed(score)


def _seconds_of_em(net, frame):
    """Return the seconds that one more iteration of EM takes for each row."""

    def fit(iterations):
        return net.fit(frame, alpha=1, iterations=iterations, restarts=1, tolerance=0)

    short = fastest(fit, 1, runs=2).seconds
    return (timed(fit, 1 + EM_ITERATIONS).seconds - short) / EM_ITERATIONS / len(frame)


def _seconds_of_agrum_em(path, frame):
    """Return the seconds that an iteration of pyAgrum's EM takes for each row."""
    import pyagrum

    template = agrum_network(path)
    with tempfile.TemporaryDirectory() as scratch:
        data = f"{scratch}/rows.csv"
        frame.to_csv(data, index=False, na_rep="?")
        learner = pyagrum.BNLearner(data, template, ["?"])
        learner.setNumberOfThreads(1)
        learner.useEM(1e-9).useSmoothingPrior(1)
        learner.EMsetMaxIter(EM_ITERATIONS)
        seconds = timed(learner.learnParameters, template.dag()).seconds
    return seconds / learner.EMnbrIterations() / len(frame)
