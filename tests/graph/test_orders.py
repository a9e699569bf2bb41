import itertools
import math

import networkx as nx
from hypothesis import given

from bnet.graph.orders import good_order
from tests.networks import rngs


@given(rngs)
def test_an_order_reports_the_cliques_that_plain_elimination_makes(rng):
    graph = nx.gnp_random_graph(14, 0.3, seed=rng.randrange(10**6))
    sizes, keep = [rng.randint(2, 4) for _ in graph], rng.sample(range(14), 2)
    order = good_order([*graph.edges, *([node] for node in graph)], sizes, keep, runs=100)
    work = 0
    for variable, neighbours in order.eliminated:
        assert neighbours == set(graph[variable])
        work += math.prod(sizes[each] for each in (variable, *neighbours))
        graph.add_edges_from(itertools.combinations(neighbours, 2))
        graph.remove_node(variable)
    assert (set(graph), order.work) == (set(keep), work)


@given(rngs)
def test_a_tree_is_eliminated_without_new_edges(rng):
    edges = [(node, rng.randrange(node)) for node in range(1, 50)]
    assert max(len(neighbours) for _, neighbours in good_order(edges, [3] * 50).eliminated) == 1
