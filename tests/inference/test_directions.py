"""The warning for a `do` that depends on an undirected edge, against every equivalent DAG with refitted tables."""

import random
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import bnet
from tests.equivalent_dags import equivalent_dags, random_dag

DO = {"Y": True}


def comment(one, other):
    return f"# The data did not determine the direction of the edge between {one} and {other}."


def text_of(edges, marked, nodes=()):
    dag = nx.DiGraph(edges)
    dag.add_nodes_from(nodes)
    lines = [comment(*edge) for edge in marked]
    for name, parents in dag.pred.items():
        rows = f"{{ {', '.join(['true'] * len(parents))} -> 0.8; {', '.join('*' * len(parents))} -> 0.3 }}"
        lines += [f"var {name}", f"P({name} | {', '.join(parents)}) {rows}" if parents else f"P({name}) = 0.4"]
    return "\n".join(lines) + "\n"


def sketched(sketch):
    """In a sketch, `A-B` is an edge from A to B that is marked as undirected, and `A>B` is one that is not."""
    return text_of([word[::2] for word in map(tuple, sketch.split())], [w[::2] for w in sketch.split() if "-" in w])


def messages(action, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        action(*arguments, **options)
    return [str(each.message) for each in caught]


def summed_to(table, axes):
    return table.sum(axis=tuple(set(range(table.ndim)) - set(axes)), keepdims=True)


def random_joint(dag, rng):
    joint = np.ones([2] * len(dag))
    for child, parents in dag.pred.items():
        table = rng.uniform(0.05, 1, [2 if node in (child, *parents) else 1 for node in range(len(dag))])
        joint = joint * table / table.sum(axis=child, keepdims=True)
    return joint


def effect(joint, edges, targets, intervened, given, weighed):
    """P(targets | do(intervened), given, a likelihood on each of `weighed`), in a DAG that is fitted to the joint."""
    table = np.ones_like(joint)
    for child in set(range(joint.ndim)) - set(intervened):
        parents = [parent for parent, other in edges if other == child]
        table = table * summed_to(joint, [child, *parents]) / summed_to(joint, parents)
    for axis in weighed:
        table = table * np.array([1, 3]).reshape([2 if each == axis else 1 for each in range(joint.ndim)])
    return summed_to(table, [*targets, *intervened, *given]) / summed_to(table, [*intervened, *given])


@pytest.mark.parametrize("seed", range(4))
def test_it_warns_when_equivalent_dags_disagree(seed):
    rng, tally = random.Random(seed), {"silent": 0, "warned": 0}
    for _ in range(40):
        size = rng.randint(3, 6)
        dag = random_dag(rng, size)
        members = equivalent_dags(dag)
        # The user has deleted some comments, which may settle other edges.
        marked = {edge for edge in sorted(set(dag.edges) - frozenset.intersection(*members)) if rng.random() < 0.8}
        members = [edges for edges in members if set(dag.edges) - marked <= edges]
        named = nx.relabel_nodes(dag, "V{}".format)
        net = bnet.loads(text_of(named.edges, [(f"V{a}", f"V{b}") for a, b in marked], named))
        joint = random_joint(dag, np.random.default_rng(seed))
        for _ in range(12):
            nodes = iter(rng.sample(range(size), size))
            counts = 1 + (rng.random() < 0.3), 1 + (rng.random() < 0.3), rng.choice([0, 0, 1, 2]), rng.random() < 0.1
            targets, intervened, given, weighed = ([n for _, n in zip(range(c), nodes, strict=False)] for c in counts)
            answers = [effect(joint, edges, targets, intervened, given, weighed) for edges in members]
            differ = np.ptp(answers, axis=0).max() > 1e-12
            conditions = [f"do(V{node})" for node in intervened] + [f"V{node}" for node in given]
            conditions += [f"V{node} = likelihood(true: 1, false: 3)" for node in weighed]
            query = f"table({', '.join(f'V{node}' for node in targets)} | {', '.join(conditions)})"
            has_warned = bool(messages(net.ask, query))
            if differ or not (given or weighed):
                assert has_warned == differ, (dag.edges, marked, query)
            tally["warned" if has_warned else "silent"] += 1
    assert min(tally.values()) > 80


@pytest.mark.parametrize(
    ("sketch", "query", "named"),
    [
        ("X-Y", "P(Y | do(X))", "edge X -> Y"),
        ("X-Y", "P(X | do(Y))", "edge X -> Y"),
        ("X-Y", "P(Y | X)", None),
        ("X-Y", "P(X | do(X))", None),
        ("W-X X>Y Z>Y", "P(Y | do(X))", None),
        ("W-X X>Y Z>Y", "P(Y | do(W))", "edge W -> X"),
        ("W-X X>Y Z>Y", "P(Y | do(W), do(X))", None),
        ("W-X X>Y Z>Y", "P(Y | do(X), W)", None),
        ("W-X X-Y", "P(W and Y | do(X))", "edges W -> X, X -> Y"),
        ("W-X X-Y", "P(Y | do(W), X)", None),
        ("W>X X-Y", "P(Y | do(X))", None),
        ("W-X X>Y", "P(W | do(X))", "edge W -> X"),
        ("W-X W>Y X>Y", "P(Y | do(X))", "edge W -> X"),
        # The path X - W - Y is not possibly causal, since Y -> X.
        ("Y-W W-X Y>X", "P(Y | do(X))", None),
        # The first edge does not bear on Y, but it does on what the finding says about Y.
        ("X-W W>Z Y>Z", "P(Y | do(X))", None),
        ("X-W W>Z Y>Z", "P(Y | do(X), Z)", "edge X -> W"),
        ("W-X X-Y W-Y", "independent(W, Y | do(X))", "edges W -> X, X -> Y"),
        # Reversing an arrow by hand, or adding one, has made a v-structure that the data did not show.
        ("W-X Y-X", "P(X | do(Y))", "edge Y -> X"),
        ("W-X Y-X", "P(W | do(Y))", "edge Y -> X"),
        ("W-X Z>X", "P(X | do(W))", "edge W -> X"),
    ],
)
def test_small_graphs(sketch, query, named):
    said = messages(bnet.loads(sketched(sketch)).ask, query)
    assert [text.split("direction of the ")[1].split(", which")[0] for text in said] == ([named] if named else [])


PATHS = {
    "query": lambda net: net.query("X", do=DO),
    "sampled": lambda net: net.query("X", do=DO, method="gibbs", samples=4000, seed=1),
    "exact": lambda net: net.ask("P(X | do(Y))", exact=True),
    "arithmetic": lambda net: net.ask("P(X | do(Y)) - P(X)"),
    "each": lambda net: net.ask("P(X | do(Y), each Z)"),
    "map": lambda net: net.ask("map(X | do(Y))"),
    "probability": lambda net: net.probability({"X": True}, do=DO),
    "marginals": lambda net: net.marginals(do=DO),
    "sample": lambda net: net.sample(3, do=DO),
    "why": lambda net: net.why("X", given="Z", do=DO),
    "next": lambda net: net.next("X", do=DO),
    "sensitivity": lambda net: net.sensitivity("P(X | do(Y))"),
    "steps": lambda net: net.steps("P(X | do(Y))"),
    "draw": lambda net: net.draw("d.dot", do=DO),
    "sweep": lambda net: net.sweep("P(X | do(Y))", c=[0.1, 0.2]),
    "density": lambda net: net.query("Real", do=DO),
    "expectation": lambda net: net.ask("E(Real | do(Y))"),
    "threshold": lambda net: net.ask("P(Real > 0 | do(Y))"),
    "plate": lambda net: net.ask("P(Many[1] | do(Y))"),
}
REST = """const c = 0.5; var Z; P(Z) = c; var Real real
P(Real | X) { true -> normal(1, 1); * -> normal(0, 1) }
var Many[2]; P(Many[i] | X) { * -> 0.5 }
"""


@pytest.mark.parametrize("path", PATHS)
def test_every_way_to_ask_warns(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (said,) = set(messages(PATHS[path], bnet.loads(sketched("X-Y") + REST)))
    assert said.startswith("the effect of do(Y) depends on the direction of the edge X -> Y, which the data did not")
    assert "tiers= or require=" in said
    assert not messages(PATHS[path], bnet.loads(sketched("X>Y") + REST))


def test_setting_a_real_variable():
    text = "var A real; var B real; P(A) = normal(0, 1); P(B | A) = normal(2 * A, 1)\n"
    net = bnet.loads(text + comment("A", "B"))
    assert len(messages(net.ask, "E(A | do(B = 1))")) == 1


def test_answers_that_also_use_the_prior_warn_although_the_posterior_is_settled():
    net = bnet.loads(sketched("W-X X-Y"))
    assert not messages(net.ask, "map(Y | do(W), X)")
    assert len(messages(net.ask, "ml(Y | do(W), X)")) == 1
    assert len(messages(net.why, "Y", given="X", do={"W": True})) == 1


def test_the_shell_warns_until_the_comment_is_deleted(run):
    Path("m.bn").write_text(sketched("X-Y"))
    status, _, said = run("query", "m.bn", "P(X | do(Y))")
    assert (status, said.count("warning: the effect of do(Y) depends on")) == (0, 1)
    Path("m.bn").write_text(sketched("X>Y"))
    assert run("query", "m.bn", "P(X | do(Y))")[::2] == (0, "")
