"""Random DAGs, and their Markov equivalence classes by enumeration."""

import itertools

import networkx as nx


def random_dag(rng, size):
    """Return a DAG on shuffled integers. Most of its families are cliques, so that many edges are reversible."""
    order = rng.sample(range(size), size)
    dag = nx.DiGraph()
    dag.add_nodes_from(range(size))
    for position, child in enumerate(order[1:], 1):
        if rng.random() < 0.75:
            parent = rng.choice(order[:position])
            parents = [parent, *(other for other in dag.pred[parent] if rng.random() < 0.7)]
        else:
            parents = rng.sample(order[:position], rng.randint(0, min(position, 3)))
        dag.add_edges_from((parent, child) for parent in parents)
    return dag


def equivalent_dags(dag):
    """Return the edges of each DAG with the same skeleton and v-structures, by trying every order of the nodes."""
    skeleton, edges = dag.to_undirected(), list(dag.edges)
    orientations = {
        frozenset((a, b) if order.index(a) < order.index(b) else (b, a) for a, b in edges)
        for order in itertools.permutations(dag)
    }

    def v_structures(edges):
        pairs = itertools.permutations(edges, 2)
        return {(a, child, b) for (a, child), (b, other) in pairs if child == other and not skeleton.has_edge(a, b)}

    wanted = v_structures(edges)
    return [edges for edges in orientations if v_structures(edges) == wanted]
