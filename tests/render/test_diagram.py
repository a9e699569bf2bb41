import subprocess
import sys
from itertools import pairwise
from xml.etree import ElementTree

import pygraphviz
import pytest

import bnet
from bnet.notation import quoted

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = [
    "two words",
    'say "hi"',
    "<b>",
    "a & b",
    "&amp;",
    "back\\slash\\",
    "\\N",
    "[red]",
    "]",
    "café",
    "}; x -> y {",
    "a:b:n",
    "node",
    "start",
]


def drawn(net, tmp_path, **options):
    net.draw(tmp_path / "out.svg", **options)
    return ElementTree.parse(tmp_path / "out.svg").getroot()


def texts(svg):
    return [element.text for element in svg.iter(f"{SVG}text")]


def parsed(model, tmp_path, **options):
    model.draw(tmp_path / "out.dot", **options)
    return pygraphviz.AGraph(string=(tmp_path / "out.dot").read_text(encoding="utf-8"))


def title(node):
    """The bold text of a node's label, or all of a plain label."""
    label = node.attr["label"].replace("<<", "<").replace(">>", ">")
    return ElementTree.fromstring(label).findtext(".//b") if label.startswith("<") else label


def edge_attribute(graph, attribute):
    return {(title(edge[0]), title(edge[1])): edge.attr.get(attribute) or "" for edge in graph.edges()}


@pytest.mark.parametrize(
    ("name", "start"), [("a.svg", b"<?xml"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph")]
)
def test_formats(tmp_path, monkeypatch, capfd, name, start):
    monkeypatch.setenv("PATH", "")
    bnet.example("burglary").draw(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert capfd.readouterr() == ("", "")


def test_views(tmp_path):
    net = bnet.example("burglary")
    assert sorted(texts(drawn(net, tmp_path))) == sorted(net.variables)
    assert {"0.95", "0.29", "0.71"} <= set(texts(drawn(net, tmp_path, show="tables")))
    shown = texts(drawn(net, tmp_path, given={"JohnCalls": True, "MaryCalls": True}))
    assert ("0.2842" in shown, shown.count("observed: true")) == (True, 2)


def test_numbers_stand_clear_of_the_bars(tmp_path):
    svg = drawn(bnet.example("clairvoyant"), tmp_path, given="Called", around="ESP", radius=0)
    bars = [shape for shape in svg.iter(f"{SVG}polygon") if shape.get("fill") in ("#0072b2", "#e6e6e6")]
    right = max(float(point.split(",")[0]) for bar in bars for point in bar.get("points").split())
    numbers = [text for text in svg.iter(f"{SVG}text") if "e-19" in text.text]
    assert [text.text for text in numbers] == ["1 - 8.77e-19", "8.77e-19"]
    assert all(float(text.get("x")) > right and text.get("text-anchor") == "start" for text in numbers)


def test_a_neighbourhood_says_what_is_cut(tmp_path):
    shown = texts(drawn(bnet.example("burglary"), tmp_path, around=["JohnCalls"]))
    assert sorted(shown) == ["3 links not shown", "Alarm", "JohnCalls"]


@pytest.mark.parametrize("show", ["tables", "posteriors"])
def test_names_stay_text(tmp_path, show):
    net = bnet.loads("\n".join(f"var {name} {{{name}, no}}; P({name}) = uniform" for name in map(quoted, AWKWARD)))
    shown = texts(drawn(net, tmp_path, show=show, given={"<b>": "<b>"}))
    assert [shown.count(name) for name in AWKWARD] == [2] * len(AWKWARD)


def test_plates_components_and_gates_show_as_such(tmp_path):
    net = bnet.loads("""
        component Bank() { var Cell[12], Flat; P(Cell[i]) = 0.1; P(Flat | Cell) = noisy_or(Cell: 0.5) }
        use Main, Spare = Bank()
        let Dark = Main.Flat and Spare.Flat""")
    assert {"Main: Bank", "Cell[i]", "12 ×", "noisy-OR", "AND gate"} <= set(texts(drawn(net, tmp_path)))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.jpg", {}, "must end in"),
        ("no/a.svg", {}, "cannot write"),
        ("a.svg", {"show": "table"}, "did you mean 'tables'"),
    ],
)
def test_mistakes_write_nothing(tmp_path, name, options, message):
    with pytest.raises(bnet.BnetError, match=message):
        bnet.example("burglary").draw(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_edges_are_those_of_the_dag_and_an_intervention_cuts_some(tmp_path):
    net = bnet.example("burglary")
    styles = edge_attribute(parsed(net, tmp_path, do={"Alarm": True}), "style")
    assert styles == {(parent, child): "dashed" if child == "Alarm" else "" for parent, child in net.graph.edges}


def test_edges_join_variables_whatever_their_names(tmp_path):
    first, *others = map(quoted, AWKWARD)
    children = [f"var {name}; P({name} | {first}) {{ * -> 0.5 }}" for name in others]
    net = bnet.loads("\n".join([f"var {first}; P({first}) = 0.5", *children]))
    graph = parsed(net, tmp_path)
    assert sorted(degree for _, degree in graph.out_degree_iter()) == [0] * len(others) + [len(others)]
    assert sorted(texts(drawn(net, tmp_path))) == sorted(AWKWARD)


def test_a_plate_lies_inside_its_instance_and_shows_its_lag(tmp_path):
    net = bnet.loads("""
        component Belt() { var Link[5], Motor; P(Motor) = 0.5; P(Link[0]) = 0.5; P(Link[i] | Link[i-1]) { * -> 0.1 } }
        use Main = Belt()""")
    graph = parsed(net, tmp_path)
    (instance,) = graph.subgraphs()
    (plate,) = instance.subgraphs()
    assert sorted(title(node) for node in instance) == ["Link[i]", "Motor"]
    assert [title(node) for node in plate] == ["Link[i]"]
    assert edge_attribute(graph, "label") == {("Link[i]", "Link[i]"): " i-1"}


def test_slices_have_a_column_for_each_step(tmp_path):
    graph = parsed(bnet.example("umbrella").hmm(), tmp_path, show="slices")
    columns = sorted(sorted(title(node) for node in column) for column in graph.subgraphs())
    assert columns == [[f"Rain[{step}]", f"Umbrella[{step}]"] for step in range(3)]
    assert {column.graph_attr["rank"] for column in graph.subgraphs()} == {"same"}
    visible = {edge for edge, style in edge_attribute(graph, "style").items() if style != "invis"}
    emissions = {(f"Rain[{step}]", f"Umbrella[{step}]") for step in range(3)}
    assert visible == {("Rain[0]", "Rain[1]"), ("Rain[1]", "Rain[2]"), *emissions}


def test_a_state_diagram_labels_its_transitions(tmp_path):
    assert edge_attribute(parsed(bnet.example("phone").hmm(), tmp_path), "label") == {
        ("start", "onset"): "",
        ("onset", "onset"): "0.3",
        ("onset", "middle"): "0.7",
        ("middle", "middle"): "0.9",
        ("middle", "ending"): "0.1",
        ("ending", "ending"): "0.4",
        ("ending", "end"): "0.6",
    }


def test_states_stay_text_in_a_state_diagram(tmp_path):
    path = ["start", *map(quoted, AWKWARD), "end"]
    arrows = "\n".join(f"{source} -> {target}" for source, target in pairwise(path))
    shown = texts(drawn(bnet.loads(f"hmm Odd {{\n{arrows}\n}}").hmm(), tmp_path))
    assert sorted(shown) == sorted(["start", *AWKWARD, "end"])


def test_only_drawing_imports_graphviz(tmp_path):
    script = """
import sys, bnet, bnet.cli.main
net = bnet.example("burglary")
net.ask("P(Alarm)")
print("graphviz" in sys.modules)
net.draw(sys.argv[1])
print("graphviz" in sys.modules)
"""
    command = [sys.executable, "-c", script, tmp_path / "out.dot"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == ["False", "True"]


def test_a_neighbourhood_of_a_template_variable_is_refused(tmp_path):
    net = bnet.loads("var Z; P(Z) = 0.5\nhmm Coin { var Toss; P(Toss[t]) = 0.5 }")
    with pytest.raises(bnet.QueryError, match="'Toss' belongs to a template"):
        net.draw(tmp_path / "out.svg", around="Toss")


@pytest.mark.parametrize(
    ("definition", "kind"),
    [
        ("G = A or (B or C)", "OR gate"),
        ("G = A and B = true", "AND gate"),
        ("G = X[0] or X[1] or X[2]", "OR gate"),
        ("G[i] = X[i] and A", "AND gate"),
        ("G = (A and B) or (A and C) or (B and C)", "gate"),
        ("G = A and (B or C)", "gate"),
        ("G = A and not B", "gate"),
        ("G = not (A or B)", "gate"),
        ("G = A or Level = high", "gate"),
        ("G = X[0] or X[1]", "gate"),
        ("G = any(X, A)", "OR gate"),
        ("G = all(X)", "AND gate"),
        ("G = A xor B xor C", "XOR"),
        ("G = A xor B xor A", "gate"),
        ("G = count(X, A, B) >= 3", "3 of 5"),
        ("G = 1 < A + B + C", "2 of 3"),
        ("G = count(X) = 1", "exactly 1 of 3"),
        ("G = count(X) < 3", "at most 2 of 3"),
        ("G = count(X) != 1", "gate"),
        ("G = count(A, A, B) >= 2", "gate"),
        ("G = count(A, not B) >= 1", "gate"),
        ("N = count(X); let G = N >= 2", "2 of 3"),
        ("N = count(X, not A); let G = N >= 2", "gate"),
        ("N = count(X)", "count"),
        ("M = A + B; let N = M + C", "sum"),
        ("N = max(A, B)", "max"),
        ("N = A - B", "formula"),
    ],
)
def test_a_gate_is_named_only_for_that_function_of_its_inputs(tmp_path, definition, kind):
    inputs = "var A, B, C, X[3]; var Level {low, high}; P(A) = 0.1; P(B) = 0.1; P(C) = 0.1; P(X[i]) = 0.1"
    bnet.loads(f"{inputs}; P(Level) = uniform; let {definition}").draw(tmp_path / "out.dot")
    assert f">{kind}</font>" in (tmp_path / "out.dot").read_text(encoding="utf-8")


def test_a_diagram_names_the_templates_that_it_leaves_out(tmp_path):
    net = bnet.loads("var Z; P(Z) = 0.5\nhmm Coin { var Toss; P(Toss[t]) = 0.5 }")
    assert "Templates not shown: Coin (see hmm draw)" in texts(drawn(net, tmp_path))


@pytest.mark.parametrize(("keyword", "kind"), [("noisy_max", "noisy-MAX"), ("noisy_min", "noisy-MIN")])
@pytest.mark.parametrize("states", ["low, high", "low, middle, high"])
def test_a_noisy_table_is_named_as_it_was_written(tmp_path, keyword, kind, states):
    net = bnet.loads(f"var A; var Y {{{states}}}; P(A) = 0.5; P(Y | A) = {keyword}(A: {{low: 0.5, high: 0.5}})")
    net.draw(tmp_path / "out.dot")
    assert f">{kind}</font>" in (tmp_path / "out.dot").read_text(encoding="utf-8")


@pytest.mark.parametrize(("radius", "nodes"), [(1.5, 2), (2.0, 3), (float("inf"), 8), (10**30, 8)])
def test_a_radius_may_be_any_number(tmp_path, radius, nodes):
    bnet.example("asia").draw(tmp_path / "part.dot", around="asia", radius=radius)
    assert (tmp_path / "part.dot").read_text().count("<b>") == nodes
