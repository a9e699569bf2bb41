"""The moral graph, its triangulation, the junction tree and the paths, read back from DOT and checked by networkx."""

import itertools
import math
import random
import re
from xml.etree import ElementTree

import networkx as nx
import pygraphviz
import pytest

import bnet
from bnet.cli.repl import execute
from bnet.cli.session import Session
from bnet.notation import quoted
from tests import networks

AWKWARD = ['say "hi"', "<b> & </b>", "back\\slash\\N", "]", "}; x -> y {", "a:b:n"]


def random_network(rng, most=12):
    """A model that has only a structure, declared in a random order."""
    names, lines = [f"V{number}" for number in range(rng.randint(2, most))], []
    for number, name in enumerate(names):
        parents = rng.sample(names[:number], rng.randint(0, min(number, 3)))
        heading = f"{name} | {', '.join(parents)}" if parents else name
        lines.append(f"var {name} {{0..{rng.randint(1, 3)}}}; P({heading}) = ?")
    rng.shuffle(lines)
    return bnet.loads("\n".join(lines))


@pytest.fixture
def drawn(tmp_path):
    def drawn(net, show, **options):
        net.draw(tmp_path / "out.dot", show=show, **options)
        return pygraphviz.AGraph(string=(tmp_path / "out.dot").read_text(encoding="utf-8"))

    return drawn


def markup(label):
    return ElementTree.fromstring(f"<label>{label.replace('<<', '<').replace('>>', '>')}</label>")


def lines(node):
    return list(markup(node.attr["label"]).itertext())


def caption(diagram):
    return " ".join(" ".join(markup(diagram.graph_attr["label"]).itertext()).split())


def edges(diagram, style=None):
    chosen = [edge for edge in diagram.edges() if style in (None, edge.attr["style"] or "")]
    return {frozenset(lines(end)[0] for end in edge) for edge in chosen}


def pairs(graph):
    return set(map(frozenset, graph.edges))


def filled_in(moral, order):
    remaining, filled = moral.copy(), moral.copy()
    for name in order:
        for graph in filled, remaining:
            graph.add_edges_from(list(itertools.combinations(remaining[name], 2)))
        remaining.remove_node(name)
    return filled


@pytest.mark.parametrize("seed", range(40))
def test_from_the_moral_graph_to_the_junction_tree(seed, drawn):
    rng = random.Random(seed)
    net = random_network(rng)
    dag, moral = net.graph, nx.moral_graph(net.graph)
    diagram = drawn(net, "moral")
    assert (edges(diagram, ""), edges(diagram, "dashed")) == (pairs(dag), pairs(moral) - pairs(dag))
    assert (len(diagram), diagram.number_of_edges()) == (len(moral), len(moral.edges))

    start = rng.sample(list(dag), rng.choice([0, 1, len(dag)]))
    diagram = drawn(net, "triangulated", order=start)
    order = [name for name, _ in sorted(map(lines, diagram), key=lambda label: int(label[1].removeprefix("step ")))]
    filled = filled_in(moral, order)
    assert order[: len(start)] == start
    assert (edges(diagram), edges(diagram, "dotted")) == (pairs(filled), pairs(filled) - pairs(moral))
    assert nx.is_chordal(filled)
    cliques = set(map(frozenset, nx.find_cliques(filled)))
    assert f"induced width {max(map(len, cliques)) - 1}." in caption(diagram)

    diagram = drawn(net, "junction-tree", order=start)
    members = {node: frozenset(re.findall(r"V\d+", " ".join(lines(node)))) for node in diagram}
    tree = nx.Graph(diagram.edges())
    tree.add_nodes_from(diagram)
    assert nx.is_forest(tree)
    assert sorted(sorted(members[node]) for node in diagram if node[0] == "n") == sorted(map(sorted, cliques))
    for node in diagram:
        assert lines(node)[-1] == f"{math.prod(len(net.variables[name].states) for name in members[node]):,} entries"
        if node[0] == "s":
            first, second = tree[node]
            assert members[node] == members[first] & members[second]
    for name in dag:
        assert nx.is_connected(tree.subgraph(node for node in tree if name in members[node]))


def rows_of(diagram):
    """Each listed path's status, its text, and the reasons."""
    rows = [row for row in markup(diagram.graph_attr["label"]).iter("tr") if len(row) == 3]
    return [[" ".join(cell.itertext()) for cell in row] for row in rows]


def blockers(dag, path, given):
    for before, name, after in zip(path, path[1:], path[2:], strict=False):
        inwards = dag.has_edge(before, name), dag.has_edge(after, name)
        if all(inwards) and not {name, *nx.descendants(dag, name)} & given:
            yield f"the collider {name} is not observed, nor is a descendant"
        elif not all(inwards) and name in given:
            yield f"{name} is observed, in a {'chain' if any(inwards) else 'fork'}"


@pytest.mark.parametrize("seed", range(80))
def test_paths_and_the_verdict(seed, drawn):
    rng = random.Random(seed)
    net = random_network(rng, most=9)
    dag = net.graph
    first, second, *others = rng.sample(list(dag), len(dag))
    given = set(others[: rng.randrange(4)])
    diagram = drawn(net, f"independent({first}, {second})", given=dict.fromkeys(sorted(given), "0"))
    is_separated = nx.is_d_separator(dag, first, second, given)
    assert ("are d-separated" in caption(diagram)) == is_separated

    every_path = set(map(tuple, nx.all_simple_paths(dag.to_undirected(), first, second)))
    listed, on_open, on_any = set(), set(), set()
    for status, text, reasons in rows_of(diagram):
        path = tuple(re.findall(r"V\d+", text))
        assert re.findall("[→←]", text) == ["→" if edge in dag.edges else "←" for edge in itertools.pairwise(path)]
        expected = list(blockers(dag, path, given))
        assert status == ("blocked" if expected else "open")
        assert all(reason in reasons for reason in expected[:3])
        for collider, descendant in re.findall(r"collider (\w+) has the observed descendant (\w+)", reasons):
            assert descendant in given & nx.descendants(dag, collider)
        listed.add(path)
        (on_any if expected else on_open).update(map(frozenset, itertools.pairwise(path)))
    assert listed <= every_path
    assert len(listed) == min(len(every_path), 12)
    assert ("Only the shortest" in caption(diagram)) == (len(every_path) > 12)
    assert bool(on_open) != is_separated
    assert {
        frozenset(lines(end)[0] for end in edge) for edge in diagram.edges() if edge.attr["penwidth"] == "3"
    } == on_open
    assert edges(diagram, "dashed") <= on_any - on_open


def test_an_open_path_is_listed_however_many_shorter_ones_are_blocked(drawn):
    net = bnet.loads(
        "var A, B, X, Y, Both[20]; P(A) = ?; P(X | A) = ?; P(Y | X) = ?; P(B | Y) = ?; P(Both[i] | A, B) = ?"
    )
    rows = rows_of(drawn(net, "independent(A, B)"))
    assert [status for status, _, _ in rows] == ["blocked"] * 11 + ["open"]
    assert rows[-1][1] == "A → X → Y → B"
    assert len(rows_of(drawn(bnet.loads(networks.grid(12)), "independent(G0_0, G11_11)"))) == 12


def test_a_variable_that_is_set_blocks_a_path(drawn):
    net = bnet.example("asia")
    assert net.ask("independent(lung, bronc | do(smoke = yes))")
    assert net.why("lung", given={"bronc": "yes"}, do={"smoke": "yes"})[0].path is None
    assert "smoke is set, in a fork" in caption(drawn(net, "independent(lung, bronc)", do={"smoke": "yes"}))
    cut = edges(drawn(net, "moral")) - edges(drawn(net, "moral", do={"either": "yes"}))
    assert cut == set(map(frozenset, itertools.combinations(["tub", "lung", "either"], 2)))


def test_paths_through_templates_joint_tables_events_and_decisions(drawn):
    umbrella = caption(drawn(bnet.example("umbrella"), "independent(Umbrella[0], Rain[2] | Rain[1])"))
    assert "Umbrella[0] ← Rain[0] → Rain[1] → Rain[2] Rain[1] is observed, in a chain" in umbrella
    assert "the numbers of a joint table link them" in caption(drawn(bnet.example("joint"), "independent(A, B)"))
    burglary = bnet.example("burglary")
    event = drawn(burglary, "independent(Burglary, Earthquake | Burglary or Earthquake)")
    assert "the collider (Burglary or Earthquake) is observed" in caption(event)
    soft = drawn(burglary, "independent(Burglary, JohnCalls | Alarm = likelihood(true: 2, false: 1))")
    assert rows_of(soft)[0][0] == "open"
    assert ["open", "Oil → Seismic → Drill"] in [
        row[:2] for row in rows_of(drawn(bnet.example("oil"), "independent(Oil, Drill)"))
    ]


def test_plates_are_unrolled_and_gates_stay_whole(drawn):
    net = bnet.loads("var X[3]; P(X[i]) = 0.5; let Any = X[0] or X[1] or X[2]; var Y real; P(Y | Any) = ?")
    assert edges(drawn(net, "moral"), "dashed") == set(
        map(frozenset, itertools.combinations(["X[0]", "X[1]", "X[2]"], 2))
    )
    assert sorted(map(lines, drawn(net, "junction-tree", order=["X"]))) == [
        ["Any", "2 entries"],
        ["Any, Y", "1 continuous, in 2 cases"],
        ["X[0], X[1], X[2], Any", "16 entries"],
    ]


def test_around_draws_a_part_of_the_whole_graph(drawn):
    net = bnet.example("asia")
    assert {lines(node)[0] for node in drawn(net, "moral", around="tub")} == {"asia", "tub", "lung", "either"}
    assert list(map(lines, drawn(net, "junction-tree", around="asia", radius=0))) == [
        ["asia, tub", "4 entries", "1 link not shown"]
    ]
    paths = drawn(net, "independent(asia, lung)", around="xray", radius=0)
    assert "xray" in {lines(node)[0] for node in paths}


@pytest.mark.parametrize("view", ["moral", "triangulated", "junction-tree", "paths"])
def test_names_stay_text(view, tmp_path):
    *causes, effect = map(quoted, AWKWARD)
    lines = [f"var {name}; P({name}) = ?" for name in causes]
    net = bnet.loads("\n".join([*lines, f"var {effect}; P({effect} | {', '.join(causes)}) = ?"]))
    show = f"independent({causes[1]}, {causes[2]} | {effect})" if view == "paths" else view
    net.draw(tmp_path / "out.svg", show=show)
    shown = " ".join(
        text.text for text in ElementTree.parse(tmp_path / "out.svg").iter("{http://www.w3.org/2000/svg}text")
    )
    assert [name for name in AWKWARD if name not in shown] == []


@pytest.mark.parametrize(
    ("model", "show", "order", "message"),
    [
        ("burglary", "morale", None, "did you mean 'moral'"),
        ("burglary", "P(Alarm)", None, r"or independent\(A, B \| C\), but not"),
        ("burglary", "moral", ["Alarm"], "an order is for the views"),
        ("burglary", "triangulated", ["Alarm", "Alarm"], "twice"),
        ("burglary", "junction-tree", ["Alarms"], "did you mean 'Alarm'"),
        ("oil", "moral", None, "decisions or utilities"),
        ("umbrella", "junction-tree", None, "unroll"),
    ],
)
def test_refusals(model, show, order, message, drawn):
    with pytest.raises(bnet.QueryError, match=message):
        drawn(bnet.example(model), show, order=order)


def test_large_graphs_are_refused_before_they_are_built(drawn):
    for size, message in (3000, "2,000 variables"), (300, "20,000 edges"):
        with pytest.raises(bnet.TooLarge, match=message):
            drawn(bnet.loads(f"var C[{size}], E; P(C[i]) = 0.1; P(E | C) = noisy_or(C: 0.3)"), "junction-tree")


@pytest.mark.parametrize(
    ("typed", "options", "keywords"),
    [
        ("around moral", ["--around", "moral"], {"around": ["moral"]}),
        ("moral around order", ["--show", "moral", "--around", "order"], {"show": "moral", "around": ["order"]}),
        (
            "junction-tree order around, order around moral",
            ["--show", "junction-tree", "--order", "around, order", "--around", "moral"],
            {"show": "junction-tree", "order": ["around", "order"], "around": ["moral"]},
        ),
        (
            "independent(order, moral | around)",
            ["--show", "independent(order, moral | around)"],
            {"show": "independent(order, moral | around)"},
        ),
    ],
)
def test_the_shell_and_the_repl_draw_what_python_does(typed, options, keywords, run, tmp_path):
    model = tmp_path / "names.bn"
    model.write_text("var order, around, moral; P(order) = ?; P(around | order) = ?; P(moral | around) = ?")
    bnet.load(model).draw("python.dot", **keywords)
    assert run("draw", model, "-o", "shell.dot", *options)[0] == 0
    session = Session(10**9)
    execute(session, "load names.bn")
    execute(session, f"draw in order of v1.2.dot {typed}")
    assert len({(tmp_path / name).read_bytes() for name in ["python.dot", "shell.dot", "in order of v1.2.dot"]}) == 1


def test_steps_list_the_paths_too():
    solution = bnet.example("burglary").steps("independent(JohnCalls, MaryCalls | Alarm)")
    assert "JohnCalls <- Alarm -> MaryCalls  blocked  Alarm is observed, in a fork" in solution


def test_standing_evidence_needs_no_numbers(run, tmp_path):
    session = Session(10**9)
    for entry in "graph A -> B -> C", "observe B", "draw paths.dot independent(A, C)":
        execute(session, entry)
    assert "A and C are d-separated given B" in (tmp_path / "paths.dot").read_text(encoding="utf-8")


def test_the_repl_passes_a_view_on_to_a_template(run, tmp_path):
    session = Session(10**9)
    for entry in "load bigram", "draw a.dot slices", "draw b.dot structure", "draw c.dot --show slices", "draw d.dot":
        execute(session, entry)
    bnet.example("bigram").hmm().draw("slices.dot", show="slices")
    assert {(tmp_path / f"{name}.dot").read_bytes() for name in "abc"} == {(tmp_path / "slices.dot").read_bytes()}
