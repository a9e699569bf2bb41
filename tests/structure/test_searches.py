"""The searches, beside a search of all DAGs, networkx and published results."""

import json
import os
import subprocess
import sys
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnet
from bnet.graph.equivalence import undirected_edges
from bnet.structure.trees import best_arborescence
from tests.structure.oracle import best_score, family_score, graph_score, is_real, random_table, saved_text, with_gaps

EITHER = pd.DataFrame([(a, b, a or b) for a in (False, True) for b in (False, True)] * 25, columns=list("ABC"))
SEARCHES = [{"search": "auto"}, {"search": "hill-climbing"}, {"search": "tree"}, {"search": "tan", "target": "V0"}]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("sizes", "reals", "score"), [([2, 3, 2, 2, 3], 0, "bdeu"), ([2, 2, 3, 2, 2], 0, "aic"), ([2, 2], 3, "bic")]
)
def test_the_default_search_finds_the_best_of_all_graphs(seed, sizes, reals, score):
    frame = random_table(seed, sizes, reals)
    assert graph_score(frame, bnet.learn(frame, score=score).graph, score) == pytest.approx(best_score(frame, score))


@pytest.mark.parametrize("seed", range(4))
def test_the_default_search_finds_the_best_graph_that_the_constraints_allow(seed):
    frame = random_table(seed, [2, 3, 2, 2, 2])

    def allows(child, parents):
        is_against_tiers = child == "V2" and not {"V3", "V4"}.isdisjoint(parents)
        has_required = child != "V1" or "V0" in parents
        return has_required and not is_against_tiers and len(parents) <= 2 and (child != "V4" or "V1" not in parents)

    graph = bnet.learn(
        frame, require=[("V0", "V1")], forbid=[("V1", "V4")], tiers=["V2", ["V3", "V4"]], max_parents=2
    ).graph
    assert all(allows(child, list(graph.predecessors(child))) for child in graph)
    assert graph_score(frame, graph) == pytest.approx(best_score(frame, allows=allows))


@pytest.mark.parametrize("seed", range(3))
def test_hill_climbing_ends_where_no_step_gains(seed):
    frame = random_table(seed, [2, 3, 2], reals=3)
    graph = bnet.learn(frame, search="hill-climbing").graph
    reached = graph_score(frame, graph)
    for parent, child in permutations(frame, 2):
        changed = graph.copy()
        changed.remove_edges_from([(parent, child), (child, parent)])
        if not graph.has_edge(parent, child):
            changed.add_edge(parent, child)
        if nx.is_directed_acyclic_graph(changed) and (is_real(frame[child]) or not is_real(frame[parent])):
            assert graph_score(frame, changed) <= reached + 1e-6


def test_a_common_effect_is_found_and_a_forbidden_edge_never_comes_by_reversal():
    net = bnet.learn(EITHER)
    assert set(net.graph.edges) == {("A", "C"), ("B", "C")}
    assert net.score(EITHER) == pytest.approx(-152.445, abs=5e-4)
    for search in "auto", "hill-climbing", "tree":
        assert not bnet.learn(EITHER, search=search, forbid=[("A", "C")]).graph.has_edge("A", "C")


def test_parents_that_only_matter_together_are_found():
    a, b, *noise = np.random.default_rng(0).integers(2, size=(12, 500))
    graph = bnet.learn({"A": a, "B": b, "Parity": a ^ b} | {f"N{at}": each for at, each in enumerate(noise)}).graph
    assert graph.subgraph(["A", "B", "Parity"]).number_of_edges() == 2


def test_columns_that_always_agree_are_joined_and_an_unrelated_one_stays():
    frame = pd.DataFrame({"A": [0] * 50 + [1] * 50, "B": [0] * 50 + [1] * 50})
    assert bnet.learn(frame).score(frame) == pytest.approx(-76.222, abs=5e-4)
    net = bnet.learn(frame.assign(Z=[0, 1] * 50, K=7), kinds={"K": "categorical"})
    assert list(net.variables) == ["A", "B", "Z", "K"]
    assert list(net.graph.edges(data="undirected")) == [("A", "B", True)]
    assert net.ask("P(Z = 0)") == 0.5


def test_a_tie_is_broken_alike_under_every_hash_seed():
    program = "import bnet; print(bnet.learn({name: [0, 1] * 50 for name in 'QWERT'}).graph.edges)"
    outputs = {
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("options", SEARCHES, ids=lambda options: options["search"])
@pytest.mark.parametrize("share", [0, 0.1])
def test_neither_threads_nor_the_order_of_the_columns_change_the_network(options, share, monkeypatch, tmp_path):
    frame = (
        with_gaps(random_table(7, [3] * 30, reals=4), share).rename(columns={"V0": "Other"}).assign(V0=list("ab") * 200)
    )
    monkeypatch.setattr("bnet.kernels.threads.thread_count", lambda: 1)
    first = saved_text(bnet.learn(frame, **options), tmp_path)
    monkeypatch.setattr("bnet.kernels.threads.thread_count", lambda: 3)
    second = saved_text(bnet.learn(frame.iloc[:, ::-1], **options), tmp_path)
    assert sorted(first.splitlines()) == sorted(second.splitlines())


@given(st.integers(0, 10**6), st.sampled_from(SEARCHES), st.sampled_from([0, 0.1]))
def test_every_search_keeps_to_random_constraints(seed, options, share):
    rng = np.random.default_rng(seed)
    frame = with_gaps(random_table(seed, [2, 3] * 5, rows=200), share)
    order = ["V0", *rng.permutation(frame.columns.drop("V0")).tolist()]
    require = [(order[1], order[4]), (order[4], order[7])]
    forbid = [pair for pair in permutations(order, 2) if rng.random() < 0.3 and pair not in require]
    graph = bnet.learn(
        frame, require=require, forbid=forbid, tiers=[order[:3], order[5:]], max_parents=2, **options
    ).graph
    assert set(require) <= set(graph.edges)
    assert set(forbid).isdisjoint(graph.edges)
    assert not any(parent in order[5:] and child in order[:3] for parent, child in graph.edges)
    assert max(degree for _, degree in graph.in_degree) <= 2


@given(st.integers(0, 10**6), st.integers(1, 9))
def test_the_arborescence_is_as_heavy_as_that_of_networkx(seed, count):
    rng = np.random.default_rng(seed)
    weights = np.where(rng.random((count, count + 1)) < 0.3, -np.inf, rng.integers(9, size=(count, count + 1)))
    weights[:, count] = rng.integers(3, size=count)
    np.fill_diagonal(weights, -np.inf)
    graph = nx.DiGraph()
    graph.add_weighted_edges_from((p, c, weights[c, p]) for c, p in np.argwhere(weights > -np.inf).tolist())
    parents = best_arborescence(weights)
    assert nx.is_arborescence(nx.DiGraph(zip(parents, range(count), strict=True)))
    assert weights[range(count), parents].sum() == nx.maximum_spanning_arborescence(graph).size("weight")


@pytest.mark.parametrize(
    ("sizes", "reals", "target"), [([2, 3, 4] * 2, 0, None), ([], 6, None), ([2, 3, 4] * 2, 0, "V0")]
)
def test_trees_have_the_most_mutual_information(sizes, reals, target):
    frame, given = random_table(8, sizes, reals), [target] if target else []
    information = nx.Graph()
    for a, b in combinations(frame.columns.drop(given), 2):
        gain = family_score(frame, a, [*given, b], "none") - family_score(frame, a, given, "none")
        information.add_edge(a, b, weight=gain)
    graph = bnet.learn(frame, search="tan" if target else "tree", target=target).graph
    expected = [*nx.maximum_spanning_tree(information).edges, *((each, name) for each in given for name in information)]
    assert set(map(frozenset, graph.edges)) == set(map(frozenset, expected))
    assert all(graph.in_degree[each] == 0 for each in given)
    assert max(degree for _, degree in graph.in_degree) == 1 + len(given)


def structural_hamming_distance(first, second):
    def pattern(edges):
        undirected = undirected_edges(nx.DiGraph(edges))
        return {frozenset(edge): None if edge in undirected else edge for edge in edges}

    a, b = pattern(first), pattern(second)
    return sum(a.get(pair, "absent") != b.get(pair, "absent") for pair in a.keys() | b.keys())


def test_published_networks_are_found_better_than_by_the_peers(shared):
    distance = distance_of_tabu = 0
    for name in "alarm", "hepar2", "win95pts", "andes":
        frame = pd.read_csv(shared / "structure" / f"{name}.csv.gz", dtype=str, keep_default_na=False)
        known = json.loads((shared / "structure" / f"{name}.json").read_text())
        net = bnet.learn(frame)
        assert len(net.variables) == frame.shape[1]
        score = graph_score(frame, net.graph)
        assert score >= max(value for learner, value in known["bic"].items() if "true" not in learner)
        assert score >= 1.001 * known["bic"]["climb_from_true"]
        distance += structural_hamming_distance(list(net.graph.edges), list(map(tuple, known["edges"])))
        distance_of_tabu += known["shd"]["bnlearn_tabu"]
    assert distance <= distance_of_tabu / 2


@pytest.mark.parametrize("name", ["marks", "coronary"])
def test_real_tables_score_no_less_than_with_bnlearn(name, shared):
    path = shared / "structure" / f"{name}.csv"
    assert bnet.learn(path).score(path) >= json.loads(path.with_suffix(".json").read_text())["bic"]["bnlearn_hc"] - 1e-6


@pytest.mark.filterwarnings("ignore:the parents of")
@pytest.mark.parametrize("seed", range(5))
def test_the_search_ends_on_columns_that_are_computed_and_rounded(seed):
    rng = np.random.default_rng(seed)
    parts = rng.normal(1000, 50, (500, 4))
    frame = pd.DataFrame(np.column_stack([parts, parts @ rng.normal(size=(4, 6))])).round(2)
    assert bnet.learn(frame, seconds=60).report.converged


def test_a_short_and_wide_table_gets_few_parents_and_a_warning():
    with pytest.warns(bnet.BnetWarning, match="many edges are due to chance"):
        graph = bnet.learn(pd.DataFrame(np.random.default_rng(0).normal(size=(30, 60)))).graph
    assert max(degree for _, degree in graph.in_degree) == 3


@pytest.mark.parametrize("options", [{"search": "tree"}, {"score": "bdeu"}])
def test_columns_with_many_states_that_decide_each_other_are_joined(options):
    codes = np.random.default_rng(0).integers(50, size=500)
    assert bnet.learn({name: [f"{name}{code}" for code in codes] for name in "abc"}, **options).graph.size() == 2


def test_a_dense_gaussian_network_is_matched_where_hill_climbing_falls_far_short():
    rng = np.random.default_rng(0)
    names = [f"V{number}" for number in rng.permutation(25)]
    columns, true = {}, nx.DiGraph()
    for position, name in enumerate(names):
        parents = rng.permutation(names[:position])[:4].tolist()
        true.add_edges_from((parent, name) for parent in parents)
        terms = (rng.choice([-0.7, 0.7]) * columns[parent] / columns[parent].std() for parent in parents)
        columns[name] = rng.normal(size=3000) + sum(terms)
    frame = pd.DataFrame(columns)
    assert bnet.learn(frame, search="hill-climbing").score(frame) < graph_score(frame, true) - 100
    assert bnet.learn(frame).score(frame) >= graph_score(frame, true) - 1e-3
