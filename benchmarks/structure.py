"""Structure learning beside PyBNesian and pyAgrum, and its growth with the table."""

import json
import math
from functools import partial

import numpy as np

from benchmarks.harness import fastest, heading, isolated, row, timed

SAMPLED, REAL = ("alarm", "hepar2", "win95pts", "andes"), ("marks", "coronary")
SEEDS = range(10)
WIDE_COLUMNS, WIDE_ROWS = 500, 5000


def structure(folder):
    """Learn structures from the tables in FOLDER/../structure, and from long, wide and awkward ones."""
    tables = folder.parent / "structure"
    _hill_climbing(tables)
    _default_search(tables)
    _quality(tables)
    _long_tables(folder)
    _awkward_tables(folder)


def _frame(tables, name):
    import pandas as pd

    if name == "marks":
        return pd.read_csv(tables / "marks.csv", dtype=float)
    suffix = ".csv" if name in REAL else ".csv.gz"
    return pd.read_csv(tables / (name + suffix), dtype=str, keep_default_na=False)


def _as_categories(frame):
    """Return a frame of text as PyBNesian needs it."""
    import pandas as pd

    def categories(column):
        codes, values = column.factorize()
        return pd.Categorical.from_codes(codes, pd.Index(values, dtype=object))

    return pd.DataFrame({title: categories(column) for title, column in frame.items()})


def _with_pybnesian(frame):
    import pybnesian

    kinds = {dtype.kind for dtype in frame.dtypes}
    kind = pybnesian.GaussianNetworkType() if kinds == {"f"} else pybnesian.DiscreteBNType()
    network = pybnesian.hc(frame, bn_type=kind, score="bic", operators=["arcs"])
    network.fit(frame)
    return network


def _with_pyagrum(frame):
    import pyagrum

    learner = pyagrum.BNLearner(frame)
    learner.setNumberOfThreads(1)
    learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    learner.useNoPrior()
    return learner.learnDAG()


def _in_turn(ours, theirs, table, runs):
    """Return the least time of each of two learners. They take turns, so that a busy spell slows both."""
    return np.min([[timed(learn, table).seconds for learn in (ours, theirs)] for _ in range(runs)], axis=0).tolist()


def _hill_climbing(tables):
    import bnet

    climb = partial(bnet.learn, search="hill-climbing")
    heading("Hill climbing, in ms", "Table", "Cells", "bnet", "PyBNesian", "Times as fast")
    for name in SAMPLED + REAL:
        frame = _frame(tables, name)
        cases = [("numbers", frame, _with_pybnesian)]
        if name != "marks":
            cases = [("categories", _as_categories(frame), _with_pybnesian)]
            cases.append(("text", frame, lambda text: _with_pybnesian(_as_categories(text))))
        for cells, table, peer in cases:
            ours, theirs = _in_turn(climb, peer, table, runs=3 if name == "andes" else 15)
            row(name, cells, 1000 * ours, 1000 * theirs, theirs / ours)


def _default_search(tables):
    import bnet

    heading("The default search, in ms", "Table", "bnet", "pyAgrum's greedy search", "Times as long")
    for name in (*SAMPLED, "coronary"):
        frame = _frame(tables, name)
        ours, theirs = _in_turn(bnet.learn, _with_pyagrum, frame, runs=3)
        row(name, 1000 * ours, 1000 * theirs, ours / theirs)


def _quality(tables):
    import bnet

    titles = ["BIC", "Over the best peer", "Over a climb from the truth", "SHD", "Over ten seeds", "SHD of tabu search"]
    heading("The graphs of the default search", "Table", *titles)
    totals, total_of_tabu = np.zeros(len(SEEDS), int), 0
    for name in SAMPLED + REAL:
        frame, known = _frame(tables, name), json.loads((tables / f"{name}.json").read_text())
        nets = [bnet.learn(frame, seed=seed) for seed in SEEDS]
        score = nets[0].score(frame)
        lead = score - max(value for learner, value in known["bic"].items() if "true" not in learner)
        if name in REAL:
            row(name, f"{score:,.1f}", f"{round(lead, 1) + 0:+.1f}", "", "", "", "")
            continue
        distances = [_distance(net.graph.edges, known["edges"]) for net in nets]
        totals, total_of_tabu = totals + distances, total_of_tabu + known["shd"]["bnlearn_tabu"]
        over_climb = f"{1 - score / known['bic']['climb_from_true']:+.3%}"
        spread = f"{min(distances)} to {max(distances)}"
        row(name, f"{score:,.1f}", f"{lead:+.1f}", over_climb, distances[0], spread, known["shd"]["bnlearn_tabu"])
    row("Sum", "", "", "", totals[0], f"{totals.min()} to {totals.max()}", total_of_tabu)


def _distance(edges, true_edges):
    """Return the structural Hamming distance: the number of pairs on which the two graphs' CPDAGs differ."""
    import networkx as nx

    from bnet.graph.equivalence import undirected_edges

    def pattern(graph):
        undirected = undirected_edges(graph)
        return {frozenset(edge): "undirected" if edge in undirected else edge for edge in graph.edges}

    ours, true = (pattern(nx.DiGraph(list(map(tuple, each)))) for each in (edges, true_edges))
    return sum(ours.get(pair) != true.get(pair) for pair in ours.keys() | true.keys())


def _long_tables(folder):
    import bnet

    alarm = bnet.load(folder / "alarm.bif.gz")
    heading(
        "Long tables from alarm", "Rows", "Hill climbing, s", "Default search, s", "Seconds per million rows", "SHD"
    )
    for rows in 10_000, 100_000, 1_000_000:
        frame = alarm.sample(rows, seed=1).to_pandas()
        climbing = fastest(partial(bnet.learn, search="hill-climbing"), frame, runs=2).seconds
        net, seconds = fastest(bnet.learn, frame, runs=2)
        row(f"{rows:,}", climbing, seconds, seconds / rows * 1e6, _distance(net.graph.edges, alarm.graph.edges))


def _awkward_tables(folder):
    heading(
        "Wide and awkward tables of 5,000 rows",
        "Table",
        "True edges",
        "Default search, s",
        "MB",
        "SHD",
        "SHD of hill climbing",
    )
    cases = {
        "500 discrete columns": partial(_random_table, WIDE_COLUMNS, 0),
        "500 continuous columns": partial(_random_table, 0, WIDE_COLUMNS),
        "250 of each kind": partial(_random_table, WIDE_COLUMNS // 2, WIDE_COLUMNS // 2),
        "50 continuous columns, with up to 11 parents": partial(_random_table, 0, 50, most_parents=11),
        "barley, with up to 67 states": partial(_sample, folder / "barley.bif.gz", 0),
        "alarm, with a tenth missing": partial(_sample, folder / "alarm.bif.gz", 0.1),
        "alarm, with three tenths missing": partial(_sample, folder / "alarm.bif.gz", 0.3),
        "alarm, with half missing": partial(_sample, folder / "alarm.bif.gz", 0.5),
    }
    for name, make in cases.items():
        (edges, seconds, *distances), megabytes = isolated(_learned, make)
        row(name, edges, seconds, megabytes, *distances)


def _learned(make):
    import bnet

    frame, edges = make()
    climbed = bnet.learn(frame, search="hill-climbing")
    net, seconds = timed(bnet.learn, frame)
    return len(edges), seconds, _distance(net.graph.edges, edges), _distance(climbed.graph.edges, edges)


def _sample(path, missing_share):
    import bnet

    net = bnet.load(path)
    frame = net.sample(WIDE_ROWS, seed=1).to_pandas()
    return frame.mask(np.random.default_rng(1).random(frame.shape) < missing_share), list(net.graph.edges)


def _random_table(discrete_count, continuous_count, most_parents=3, states=3):
    """Return rows of a random conditional linear Gaussian network, and its edges."""
    import pandas as pd

    rng = np.random.default_rng(1)
    names = [f"V{number}" for number in rng.permutation(discrete_count + continuous_count)]
    columns, edges = {}, []
    for position, name in enumerate(names):
        parents = rng.permutation(position)[: rng.integers(most_parents + 1)]
        edges += [(names[parent], name) for parent in parents]
        codes = [columns[names[parent]] for parent in parents if parent < discrete_count]
        shape = [states] * len(codes)
        configurations = np.ravel_multi_index(codes, shape) if codes else np.zeros(WIDE_ROWS, int)
        if position < discrete_count:
            cumulative = rng.dirichlet([0.5] * states, math.prod(shape)).cumsum(axis=1)[configurations, :-1]
            columns[name] = (cumulative < rng.random((WIDE_ROWS, 1))).sum(axis=1)
            continue
        columns[name] = rng.normal(size=math.prod(shape))[configurations] + rng.normal(size=WIDE_ROWS)
        for values in (columns[names[parent]] for parent in parents if parent >= discrete_count):
            columns[name] += rng.choice([-1, 1]) * rng.uniform(0.4, 1) * values / values.std()
    return pd.DataFrame(columns), edges
