"""Writing a page, and what is refused then. None of this needs a browser."""

import json
import re

import pytest

import bnet
from bnet.cli.repl import execute
from bnet.cli.session import Session
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT
from tests.networks import grid

REAL = "var X real; P(X) = normal(0, 1); "


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', str(page))[1])


def shown_names(page):
    data = data_of(page)
    return [data["variables"][node["variable"]]["name"] for node in data["diagram"]["nodes"]]


def test_the_shell_the_repl_and_python_write_the_same_page(run, tmp_path):
    assert run("page", "asia", "-o", "shell.html", "--given", "xray = yes", "--around", "either") == (0, "", "")
    session = Session(DEFAULT_MEMORY_LIMIT)
    for entry in "load asia", "observe xray = yes", "page repl.html around either":
        execute(session, entry)
    page = bnet.example("asia").page(given={"xray": "yes"}, around="either")
    assert {(tmp_path / name).read_text(encoding="utf-8") for name in ("shell.html", "repl.html")} == {str(page)}
    assert shown_names(page) == ["tub", "lung", "either", "xray", "dysp"]


def test_a_model_may_have_the_name_page(run, tmp_path, capsys):
    session = Session(DEFAULT_MEMORY_LIMIT)
    for entry in "const page = 0.25", "var A; P(A) = page", "page * 2", "page a.html":
        execute(session, entry)
    assert "0.5" in capsys.readouterr().out
    assert (tmp_path / "a.html").exists()


def test_the_page_for_alarm_is_small_and_refers_to_nothing(shared):
    text = str(bnet.load(shared / "networks" / "alarm.bif.gz").page())
    assert len(text.encode()) < 300_000
    assert set(re.findall(r"\w+://[^\s\"']*", text)) == {"http://www.w3.org/2000/svg"}
    assert str(shared) not in text


def test_nodes_do_not_overlap_and_edges_join_them(shared):
    diagram = data_of(bnet.load(shared / "networks" / "hepar2.bif.gz").page())["diagram"]
    boxes = {node["variable"]: node["box"] for node in diagram["nodes"]}

    def distance(box, x, y, width=0, height=0):
        left, top, own_width, own_height = box
        return max(left - x - width, x - left - own_width, top - y - height, y - top - own_height)

    assert all(distance(box, *other) > 0 for box in boxes.values() for other in boxes.values() if box is not other)
    assert len(diagram["edges"]) == 123
    for edge in diagram["edges"]:
        assert abs(distance(boxes[edge["parent"]], *edge["spline"][:2])) <= 2
        assert 0 <= distance(boxes[edge["child"]], *edge["spline"][-2:]) <= 13


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (REAL + "var Buys; P(Buys | X) = logistic(X)", "'Buys' is discrete, but depends on the continuous 'X'"),
        (REAL + "let Hot = X > 3", "'Hot' is discrete, but depends on the continuous 'X'"),
        (REAL + "var Y real; P(Y | X) = normal(X^2, 1)", "'Y' is not linear Gaussian"),
        ("var X, Y real; P(X) = gamma(2, 1); P(Y | X) = normal(X, 1)", "'X' is gamma, and not normal"),
        ("var X real; P(X) = gamma(1e9, 1)", "too large"),
        ("var X real[2]; P(X) = normal([0, 0], [1, 1])", "'X', which is a vector"),
        (REAL + "decision D {a, b} knowing X; utility U(D) { a -> 1; b -> 2 }", "'D' knows the continuous 'X'$"),
        (
            REAL + "decision Sell; utility U = 10 * (X > 1) * Sell",
            "'U' is discrete, but depends on the continuous 'X'$",
        ),
        ("decision D {a, b}", "no utilities"),
        ("var A; P(A) = ?", "run fit"),
        ("hmm H { start -> a; a -> {a: 0.5, end: 0.5}; a emits normal(0, 1) }", "once its sequence has ended"),
    ],
)
def test_what_would_not_be_exact_is_refused(tmp_path, text, reason):
    with pytest.raises(bnet.QueryError, match=reason):
        bnet.loads(text).page(tmp_path / "page.html")
    assert list(tmp_path.iterdir()) == []


def test_a_part_can_leave_out_what_is_not_exact():
    net = bnet.loads(REAL + "var Y real; var Buys; P(Y | X) = normal(X, 1); P(Buys | Y) = logistic(Y)")
    assert shown_names(net.page(around="X")) == ["X", "Y"]


SENSORS = """
var X, Y[30] real; var Bad[30]
P(X) = normal(0, 1); P(Bad[i]) = 0.1
P(Y[i] | Bad[i], X) { true -> normal(0, 9); false -> normal(X, 1) }
"""


@pytest.mark.parametrize(
    ("text", "centre"),
    [(grid(25), "G1_1"), ("var A[5000]; P(A[i]) = 0.5", "A[3]"), (SENSORS, "Y[0]")],
    ids=["grid", "plate", "mixture"],
)
def test_a_model_that_is_too_large_is_refused_with_advice_that_works(text, centre):
    net = bnet.loads(text)
    with pytest.raises(bnet.TooLarge, match=r"over the limit of [\d,]+; take the part around some variables"):
        net.page()
    assert centre in shown_names(net.page(around=centre))


def test_a_page_goes_without_an_explanation_that_is_too_large():
    causes = [f"C{number}" for number in range(40)]
    lines = [f"var {cause}; P({cause}) = 0.1" for cause in causes]
    lines.append(f"var E; P(E | {', '.join(causes)}) = noisy_or({', '.join(f'{cause}: 0.5' for cause in causes)})")
    with pytest.warns(bnet.BnetWarning, match="no likeliest explanation"):
        assert data_of(bnet.loads("\n".join(lines)).page())["explanationPlan"] is None


def test_a_page_goes_without_filtering_that_is_too_slow():
    with pytest.warns(bnet.BnetWarning, match="no filtering"):
        assert data_of(bnet.example("river").page(given="Flow[150] = 900"))["canFilter"] is False


def test_utilities_count_among_the_numbers_in_the_file():
    text = "var A, B, C {1..150}; P(A) = uniform; P(B) = uniform; P(C) = uniform;"
    with pytest.raises(bnet.TooLarge, match="numbers in its tables"):
        bnet.loads(text + "utility U(A, B, C) { 1, 1, 1 -> 5; *, *, * -> 1/3 }").page()


def test_no_bucket_takes_in_a_message_from_each_of_many_leaves():
    data = data_of(bnet.loads("var A, X[200]; P(A) = 0.5; P(X[i] | A) { true -> 0.1; false -> 0.6 }").page())
    assert max(len(bucket["children"]) for bucket in data["marginalPlan"]) == 1


def test_faulty_arguments(tmp_path):
    net = bnet.example("monty_hall")
    with pytest.raises(bnet.ImpossibleEvidence):
        net.page(given="Pick = A, Opens = A")
    with pytest.raises(bnet.BnetError, match=r"must end in \.html"):
        net.page(tmp_path / "monty.bn")
    with pytest.raises(bnet.QueryError, match="did you mean 'Car'"):
        net.page(around="Cars")
    with pytest.raises(bnet.QueryError, match="consequence of the open decision"):
        bnet.example("oil").page(given="Seismic = open")
    with pytest.raises(
        bnet.QueryError, match="only a value as evidence on a continuous variable, and not 'Height > 900'"
    ):
        bnet.example("sensors").page(given="Height > 900")
    with pytest.raises(bnet.TooLarge, match="200 steps"):
        bnet.example("umbrella").page(given="Umbrella[900]")
