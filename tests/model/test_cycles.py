import random

import networkx as nx

from bnet.diagnostics import Source
from bnet.language.compiler import analyse
from bnet.model.dag import Model


def test_a_cycle_among_members_is_found_just_when_the_unrolled_graph_has_one():
    generator, verdicts = random.Random(0), []
    for _ in range(200):
        lines, unrolled = ["var A[3], B[3]"], nx.DiGraph()
        for plate in "AB":
            other, lag = generator.choice("AB"), generator.choice([0, 1, 1, 1])
            lines.append(f"P({plate}[i] | {other}[i-{lag}]) {{ * -> 0.5 }}")
            own_tables = {0, generator.randrange(3)}
            for position in range(3):
                parent = f"{other}[{position - lag}]"
                if position in own_tables:
                    parent = generator.choice([None, None, f"{generator.choice('AB')}[{generator.randrange(3)}]"])
                    lines.append(f"P({plate}[{position}]" + (f" | {parent}) {{ * -> 0.5 }}" if parent else ") = 0.5"))
                if parent:
                    unrolled.add_edge(parent, f"{plate}[{position}]")
        errors = analyse(Source("model.bn", "\n".join(lines))).diagnostics.errors.values()
        verdicts.append(nx.is_directed_acyclic_graph(unrolled))
        assert [error.startswith("the model has a cycle") for error in errors] == ([] if verdicts[-1] else [True])
    assert 40 < sum(verdicts) < 160


def test_a_plate_that_only_looks_back_is_not_unrolled(monkeypatch):
    monkeypatch.delattr(Model, "ancestry")
    text = "var X[1000000]; P(X[0]) = 0.5; P(X[1] | X[0]) { * -> 1 }; P(X[i] | X[i-2]) { * -> 0.5 }"
    assert not analyse(Source("model.bn", text)).diagnostics.errors
