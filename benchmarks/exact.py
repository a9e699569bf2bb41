"""Exact inference beside pyAgrum and pgmpy, with fresh evidence on a random tenth of the variables in each query."""

import random
import statistics
from typing import NamedTuple

import numpy as np

from benchmarks.engines import ENGINES, agrum_network
from benchmarks.harness import geometric_mean, heading, isolated, row, timed

NETWORKS = ["alarm", "hepar2", "win95pts", "water", "andes", "pathfinder", "pigs", "barley", "diabetes", "munin"]
WARM_UP_QUERIES, TIMED_QUERIES, QUICK_QUERIES = 5, 60, 10
# pyAgrum reads a BIF file's numbers in single precision.
TOLERANCE = 1e-5


class Comparison(NamedTuple):
    """The mean time of a query in bnet and in each peer (None if it gave up), and how far their answers differ."""

    bnet_ms: float
    peer_ms: dict[str, float | None]
    bnet_megabytes: float
    largest_difference: float

    def speedup(self, peer):
        """Return how many times faster bnet is than a peer, or None if that gave up."""
        milliseconds = self.peer_ms[peer]
        return None if milliseconds is None else milliseconds / self.bnet_ms


def marginals(folder, quick):
    """Time all marginals, beside pyAgrum's two exact engines."""
    peers = ["Lazy", "Shafer-Shenoy"]
    heading("All marginals, in ms", "Network", "bnet", *peers, "Times faster", "bnet, MB", "Largest difference")
    speedups = []
    for name in NETWORKS:
        result = _compare(
            folder / f"{name}.bif.gz", peers, one_target=False, count=QUICK_QUERIES if quick else TIMED_QUERIES
        )
        speedup = min(result.speedup(peer) for peer in peers if result.peer_ms[peer] is not None)
        speedups.append(speedup)
        difference = f"{result.largest_difference:.0e}"
        row(name, result.bnet_ms, *result.peer_ms.values(), speedup, result.bnet_megabytes, difference)
    row("Geometric mean", "", "", "", geometric_mean(speedups), "", "")


def cold(folder, quick):
    """Time all marginals with the engines taking turns in one process, so that each finds the caches cold."""
    engines = ["bnet", "Lazy", "Shafer-Shenoy"]
    count = QUICK_QUERIES if quick else TIMED_QUERIES
    heading("All marginals with cold caches, in ms", "Network", *engines, "Times faster")
    speedups = []
    for name in NETWORKS:
        path = folder / f"{name}.bif.gz"
        queries = random_queries(path, one_target=False)[: WARM_UP_QUERIES + count]
        ours, *theirs = isolated(_take_turns, engines, path, queries).result
        speedups.append(min(theirs) / ours)
        row(name, ours, *theirs, speedups[-1])
    row("Geometric mean", "", "", "", geometric_mean(speedups))


def target(folder):
    """Time the posterior of one target, beside pyAgrum and pgmpy."""
    peers = ["Lazy", "pgmpy", "bnet without kernels"]
    heading("One target, in ms", "Network", "bnet", *peers, "Times pyAgrum", "Times pgmpy", "Largest difference")
    over_agrum, over_pgmpy = [], []
    for name in NETWORKS:
        result = _compare(folder / f"{name}.bif.gz", peers, one_target=True)
        over_agrum.append(result.speedup("Lazy"))
        over_pgmpy.append(result.speedup("pgmpy"))
        difference = f"{result.largest_difference:.0e}"
        row(name, result.bnet_ms, *result.peer_ms.values(), over_agrum[-1], over_pgmpy[-1], difference)
    row("Geometric mean", "", "", "", "", geometric_mean(over_agrum), geometric_mean(over_pgmpy), "")


def random_queries(path, one_target):
    """Return pairs of targets and evidence. The evidence comes from a sample of the network, so it is possible."""
    import pyagrum

    network = agrum_network(path)
    pyagrum.initRandom(1)
    generator = pyagrum.BNDatabaseGenerator(network)
    generator.drawSamples(WARM_UP_QUERIES + TIMED_QUERIES)
    names = sorted(network.names())
    rng = random.Random(1)
    queries = []
    for sample in generator.to_pandas().to_dict("records"):
        target, *observed = rng.sample(names, 1 + round(len(names) / 10))
        targets = [target] if one_target else names
        queries.append((targets, {name: sample[name] for name in observed}))
    return queries


def _compare(path, peers, one_target, count=TIMED_QUERIES):
    """Put the same queries to bnet and to each peer, in a process of its own. Exit if their answers disagree."""
    queries = random_queries(path, one_target)[: WARM_UP_QUERIES + count]
    ours = isolated(_run_queries, "bnet", path, queries)
    our_answers, our_ms = ours.result
    peer_ms, differences = {}, []
    for peer in peers:
        theirs = isolated(_run_queries, peer, path, queries)
        if theirs is None:
            peer_ms[peer] = None
        else:
            their_answers, peer_ms[peer] = theirs.result
            differences.append(abs(their_answers - our_answers).max())
    difference = np.max(differences)
    if np.isnan(difference) or difference >= TOLERANCE:
        raise SystemExit(f"{path.name}: the answers differ by {difference}")
    return Comparison(our_ms, peer_ms, ours.megabytes, difference)


def _take_turns(engines, path, queries):
    """Put each query to one engine after another, and return each engine's mean milliseconds for a query."""
    functions = [ENGINES[engine](path) for engine in engines]
    seconds = [
        [timed(posteriors, targets, evidence).seconds for posteriors in functions] for targets, evidence in queries
    ]
    return (1000 * np.mean(seconds[WARM_UP_QUERIES:], axis=0)).tolist()


def _run_queries(engine, path, queries):
    """Return an engine's answers to the timed queries as one flat array, and its mean milliseconds for a query."""
    posteriors = ENGINES[engine](path)
    calls = [timed(posteriors, targets, evidence) for targets, evidence in queries]
    timed_calls = calls[WARM_UP_QUERIES:]
    answers = np.concatenate([posterior for call in timed_calls for posterior in call.result])
    return answers, 1000 * statistics.mean(call.seconds for call in timed_calls)
