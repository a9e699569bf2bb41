"""The undirected edges of a maximal PDAG, against the enumeration of equivalent DAGs and against pgmpy."""

import itertools
import random

import networkx as nx
import pytest

from bnet.graph.equivalence import undirected_edges
from tests.equivalent_dags import equivalent_dags, random_dag


@pytest.mark.parametrize("seed", range(6))
def test_an_edge_is_undirected_if_and_only_if_an_equivalent_dag_reverses_it(seed):
    rng = random.Random(seed)
    for _ in range(150):
        dag = random_dag(rng, rng.randint(2, 6))
        members = equivalent_dags(dag)
        for count in (0, 1, 1, 2, 2, 3):
            known = set(rng.sample(list(dag.edges), min(count, len(dag.edges))))
            allowed = [edges for edges in members if known <= edges]
            assert undirected_edges(dag, known) == set(dag.edges) - frozenset.intersection(*allowed)


@pytest.mark.parametrize("known", list(itertools.permutations([("first", "middle"), ("middle", "last")])))
def test_meeks_fourth_rule(known):
    dag = nx.DiGraph([*known, ("side", "first"), ("side", "middle"), ("side", "last")])
    assert undirected_edges(dag, known) == {("side", "first"), ("side", "middle")}


def test_larger_graphs_agree_with_pgmpy():
    base = pytest.importorskip("pgmpy.base")
    rng = random.Random(0)
    for _ in range(20):
        dag = random_dag(rng, 25)
        theirs = base.DAG(dag.edges).to_pdag().undirected_edges
        assert set(map(frozenset, undirected_edges(dag))) == set(map(frozenset, theirs))


def test_nodes_need_no_order_and_a_known_pair_need_not_be_an_edge():
    dag = nx.DiGraph([(1, "a"), ("a", (2, 3))])
    assert undirected_edges(dag, [("a", 1), (1, "elsewhere")]) == set(dag.edges)
    assert undirected_edges(nx.DiGraph()) == set()


def test_one_known_edge_orients_a_long_chain_and_a_large_star():
    dag = nx.path_graph(5000, nx.DiGraph)
    dag.add_edges_from((4999, leaf) for leaf in range(5000, 10000))
    assert undirected_edges(dag, [(2, 3)]) == {(0, 1), (1, 2)}
