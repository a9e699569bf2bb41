"""The undirected edges and the strengths of a learned structure, in its file, its graph and its diagram."""

import gzip
import io
import pickle
import re
from dataclasses import replace
from pathlib import Path

import pytest

import bnet
from bnet.language.document import Document
from bnet.notation import spell

FROZEN = Path(__file__).parents[1] / "formats" / "frozen"
SAMPLE = (FROZEN / "version1_edge_comments.bn").read_text(encoding="utf-8")
MARKS = (
    {("Smoker", "Tar level")},
    {("Smoker", "Tar level"): 1, ("Tar level", "Cancer"): 0.9667, ("Gene", "Cancer"): 0.55},
)
OPEN = "# The data did not determine the direction of the edge between "
STRONG = "# Bootstrap samples that have an edge between "
CHAIN = f"""var A, B, C
P(A) = 0.5
{OPEN}A and B.
P(B | A) {{ * -> 0.5 }}
{OPEN}B and C.
P(C | B) {{ * -> 0.5 }}
"""


def marks(net):
    undirected = {(parent, child) for parent, child, is_open in net.graph.edges(data="undirected") if is_open}
    return undirected, {(parent, child): share for parent, child, share in net.graph.edges(data="strength") if share}


@pytest.fixture
def repl(run, monkeypatch):
    def repl(typed):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return run("repl")[2]

    return repl


def test_the_attributes_are_only_on_models_that_have_them():
    graph = bnet.loads(SAMPLE).graph
    assert graph.edges["Smoker", "Tar level"] == {"lag": 0, "undirected": True, "strength": 1}
    assert graph.edges["Gene", "Cancer"] == {"lag": 0, "undirected": False, "strength": 0.55}
    assert bnet.example("burglary").graph.edges["Burglary", "Alarm"] == {"lag": 0}


@pytest.mark.parametrize("name", ["network-with-text", "network-without-text"])
def test_a_frozen_pickle_keeps_them(name, tmp_path):
    net = pickle.loads(gzip.decompress((FROZEN / "pickles2_edges" / f"{name}.pickle.gz").read_bytes()))
    net.save(tmp_path / "m.bn")
    assert marks(net) == marks(pickle.loads(pickle.dumps(net))) == marks(bnet.load(tmp_path / "m.bn")) == MARKS


def test_they_survive_what_rewrites_a_model(run):
    Path("m.bn").write_text(SAMPLE)
    Path("windows.bn").write_bytes(SAMPLE.replace("\n", " \r\n").encode("utf-16"))
    Path("outer.bn").write_text('import "m.bn"; const c = 0.5; var Other; P(Other) = c')
    run("convert", "windows.bn", "again.bn")
    assert Path("again.bn").read_text() == SAMPLE
    run("fmt", "windows.bn")
    net = bnet.load("outer.bn")
    fitted = net.fit(net.sample(50, seed=1), alpha=1)
    for each in bnet.load("windows.bn"), net, fitted, net.with_constants(c=0.1), fitted.with_constants(c=0.1):
        each.save("saved.bn")
        assert marks(each) == marks(bnet.load("saved.bn")) == MARKS
        assert Path("saved.bn").read_text().count(OPEN) == 1


@pytest.mark.parametrize(
    "name",
    ['say "hi"', "# 1", "a -> b", "and", "x and y", "a: 5%. b", "Größe", "年齢", "b\\", "7", "a.b", "X[0]", OPEN],
)
def test_odd_names(name, tmp_path):
    one, other = spell(name), spell(name + "2")
    model = bnet.loads(f"var {one}, {other}; P({one}) = 0.5; P({other} | {one}) {{ * -> 0.5 }}")._document.model
    edge = name, name + "2"
    net = bnet.Network(Document(replace(model, undirected=frozenset([edge]), strengths={edge: 2 / 3})))
    net.save(tmp_path / "m.bn")
    assert marks(bnet.load(tmp_path / "m.bn")) == ({edge}, {edge: 0.6667})


@pytest.mark.parametrize("ending", ["B and A.", '"A"  and "B"', "A and B. Ask Ann.", "A and B \t"])
def test_a_comment_as_people_retype_it(ending):
    assert marks(bnet.loads(CHAIN.replace("A and B.", ending)))[0] == {("A", "B"), ("B", "C")}


def test_other_spaces_and_case():
    retyped = OPEN.lower().replace(" ", "\N{NO-BREAK SPACE} ")
    assert marks(bnet.loads(CHAIN.replace(OPEN, retyped)))[0] == {("A", "B"), ("B", "C")}


def test_a_string_is_no_comment():
    assert marks(bnet.loads(CHAIN.replace(f"{OPEN}B and C.", f'about C {{label: "{OPEN}B and C."}}')))[0] == {
        ("A", "B")
    }


def test_deleting_one_comment_may_settle_other_edges():
    assert marks(bnet.loads(CHAIN.replace(f"{OPEN}A and B.", "")))[0] == set()
    assert marks(bnet.loads(CHAIN.replace(f"{OPEN}B and C.", "")))[0] == {("A", "B")}


def test_a_reversed_edge_keeps_its_mark_even_in_a_new_v_structure():
    text = CHAIN.replace("P(B | A) { *", "P(B | A, C) { *, *").replace("P(C | B) { * -> 0.5 }", "P(C) = 0.5")
    assert marks(bnet.loads(text))[0] == {("A", "B"), ("C", "B")}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{OPEN}A and C.", "m.bn:7:64: warning: there is no edge between A and C; correct this comment, or delete it"),
        (f"{STRONG}A and A: 5%.", "m.bn:7:47: warning: there is no edge between A and A"),
        (f"{OPEN}A and D.", "m.bn:7:70: warning: there is no variable D"),
        (f"{OPEN}A, B.", "m.bn:7:3: warning: expected a sentence such as"),
        (f"{STRONG}A and B: 0.5.", "m.bn:7:3: warning: expected a sentence such as"),
        (f"{STRONG}A and B: 150%.", "m.bn:7:56: warning: a strength is at most 100%"),
        (f"{STRONG}A and B: 0%.\n{STRONG}B and A: 5%.", "m.bn:8:3: warning: an earlier comment gives this edge"),
        (f"{OPEN}A and M.\nvar M[2]; P(M[i] | A) {{ * -> 0.5 }}", "m.bn:7:70: warning: such a comment cannot be about"),
    ],
)
def test_a_faulty_comment_is_a_warning_at_its_place(line, message, run):
    Path("m.bn").write_text(CHAIN + line)
    assert message in run("query", "m.bn", "P(A)")[2]
    with pytest.warns(bnet.BnetWarning):
        assert marks(bnet.load("m.bn")) == ({("A", "B"), ("B", "C")}, {})


def test_a_faulty_model_reports_only_its_own_fault():
    with pytest.raises(bnet.ModelError, match="cycle"):
        bnet.loads(CHAIN.replace("P(A) = 0.5", "P(A | C) { * -> 0.5 }"))


def test_editing_in_the_repl(repl):
    Path("m.bn").write_text(CHAIN.replace("}\n#", "}  #"))
    said = repl(
        "load m.bn\nvar D\nP(D | C) { * -> 0.5 }\nP(B | A) { * -> 0.1 }\nP(A | do(B))\nsave added.bn\n"
        "P(B) = 0.5\nsave cut.bn\nP(A | B) { * -> 0.5 }\nsave reversed.bn\n"
    )
    assert said.count("warning") == 2
    assert "the effect of do(B) depends on" in said
    assert "m.bn:3:64: warning: there is no edge between A and B" in said
    assert marks(bnet.load("added.bn"))[0] == {("A", "B"), ("B", "C")}
    assert "A and B" not in Path("cut.bn").read_text()
    assert marks(bnet.load("cut.bn"))[0] == {("B", "C")}
    assert marks(bnet.load("reversed.bn"))[0] == {("B", "A"), ("B", "C")}


def test_a_file_that_is_typed_into_the_repl(repl):
    assert "warning" not in repl(SAMPLE + "save m.bn\n")
    assert marks(bnet.load("m.bn")) == MARKS


@pytest.mark.parametrize("extension", ["bif", "xmlbif", "net", "xdsl", "uai"])
def test_other_formats_say_what_they_lose(extension, run):
    Path("m.bn").write_text(CHAIN + f"{STRONG}A and B: 5%.")
    said = run("convert", "m.bn", f"m.{extension}")[2]
    assert "cannot record which edges have a direction that the data did not determine, or how strong" in said


@pytest.mark.parametrize("show", ["structure", "tables", "posteriors"])
def test_the_diagram(show, tmp_path):
    bnet.loads(SAMPLE).draw(tmp_path / "d.dot", show=show)
    dot = (tmp_path / "d.dot").read_text()
    edges = dict(re.findall(r"(n\d -> n\d) (.*)", dot))
    assert [edge for edge, look in edges.items() if "dir=none" in look] == ["n0 -> n1"]
    widths = {edge: float(re.search(r"penwidth=([\d.]+)", look)[1]) for edge, look in edges.items()}
    assert widths["n2 -> n3"] < widths["n1 -> n3"] < widths["n0 -> n1"]
    assert 'label=" 55%"' in edges["n2 -> n3"]
    assert "no arrowhead" in dot


def test_the_legend_explains_only_what_is_drawn(tmp_path):
    bnet.loads(SAMPLE).draw(tmp_path / "d.dot", around="Gene")
    dot = (tmp_path / "d.dot").read_text()
    assert "Width of a line" in dot
    assert "no arrowhead" not in dot


def test_a_notebook_shows_them():
    svg = bnet.loads(SAMPLE)._repr_svg_()
    assert "no arrowhead" in svg
    assert "96.67% of the bootstrap samples have this edge." in svg
