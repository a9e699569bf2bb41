"""`--set`, `--sweep` and `each` in the shell and the REPL."""

import io
import json
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from bnet.cli.completion import SessionCompleter
from bnet.cli.ranges import round_steps
from bnet.cli.repl import execute
from bnet.cli.session import Session

MODEL = """const p = 1/2
const n = 2
const "a rate" = 1 - p
var Up[n]
var Mode {_on, "$x^$", off}
P(Up[i]) = p
P(Mode) = [1/2, 1/2, 0]
let Any = any(Up)
expect P(Any) = 3/4
"""


@pytest.fixture(autouse=True)
def model(run):
    Path("m.bn").write_text(MODEL)


@pytest.fixture
def repl(run, monkeypatch):
    def repl(*lines, options=()):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
        return run("repl", "m", *options)

    return repl


def cells(output):
    return [[cell.strip() for cell in line.strip().split("  ") if cell] for line in output.splitlines()]


def test_set_works_on_every_command_that_opens_a_model(run, repl):
    options = ["--set", "p=10%", "--set", "n = 1", "--set", "a rate=-1"]
    assert run("query", "m", "P(Any)", '"a rate"', *options)[1] == 'P(Any) = 0.1\n"a rate" = -1\n'
    assert "0.9" in run("marginals", "m", "Any", *options)[1]
    assert "the answer is 1/10" in run("check", "m", *options)[2]
    assert repl("P(Any)", options=options)[1] == "P(Any) = 0.1\n"
    assert (
        run("convert", "m", "new.bn", *options)[0] == run("draw", "m", "-o", "m.dot", "--show", "tables", *options)[0]
    )
    assert Path("new.bn").read_text().startswith('const p = 10%\nconst n = 1\nconst "a rate" = -1\n')
    assert "0.9" in Path("m.dot").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "rate=1"], "--set:1:1: error: there is no constant 'rate'; did you mean 'a rate'?"),
        (["--set", "p"], "as in --set hours=5000"),
        (["--set", "p="], "--set:1:3: error: a value is a number"),
        (["--set", "p=1; var X"], "--set:1:3: error: a value is a number"),
        (["--set", "p=2"], "the model is not valid with p = 2"),
        (["--sweep", "q=0..1"], "--sweep:1:1: error: there is no constant 'q'"),
        (["--sweep", "p=0.."], "--sweep:1:6: error: a value is a number"),
        (["--sweep", "p=0...5"], "a range is FROM..TO"),
        (["--sweep", "n=1,000"], "a comma separates two values"),
        (["--sweep", "p=0,1", "--sweep", "p=1"], "swept twice"),
        (["--sweep", "p=0..1", "--steps"], "--steps works through one case"),
        (["--sweep", "p=0..1", "--plot", "p.jpg"], "must end in .svg"),
        (["--sweep", "p=0..1", "--sweep", "n=1..25", "--sweep", "a rate=1..25"], "over 10,000 cases"),
    ],
)
def test_mistakes(run, options, message):
    status, output, messages = run("query", "m", "P(Any)", *options)
    assert (status, output) == (1, "")
    assert message in messages


@pytest.mark.parametrize(
    ("sweep", "values"),
    [
        ("p=0..1", " ".join(f"{number / 20:g}" for number in range(21))),
        ("n=1..3", "1 2 3"),
        ("n=7..1", "7 6 5 4 3 2 1"),
        ("n=2..2", "2"),
        ("a rate=100..5000", " ".join(map(str, [100, *range(200, 5001, 200)]))),
        ("a rate=-3..3", "-3 -2 -1 0 1 2 3"),
        ("p=1e-5..2%", "1e-5 2e-5 5e-5 0.0001 0.0002 0.0005 0.001 0.002 0.005 0.01 2%"),
        ("p=1/3, max(0, 1)", "1/3 max(0, 1)"),
    ],
)
def test_the_values_of_a_sweep(run, sweep, values):
    _, *rows = cells(run("query", "m", "P(Any)", "--sweep", sweep)[1])
    assert " ".join(value for value, _ in rows) == values


@given(st.lists(st.fractions(), min_size=2, max_size=2, unique=True), st.sampled_from([-400, -6, 0, 0, 3, 400]))
def test_steps_are_few_and_run_from_end_to_end(ends, power):
    first, last = (end * Fraction(10) ** power for end in ends)
    values = [first, *map(Fraction, round_steps(first, last, lambda _: True)), last]
    assert 5 <= len(values) <= 30
    assert all((after > before) == (last > first) and after != before for before, after in pairwise(values))


def test_numbers_print_as_single_answers_do(run):
    output = run("query", "m", "P(Up[0] | Any)", "--sweep", "p=0,1/2", "--exact")[1]
    assert cells(output) == [["p", "P(Up[0] | Any)"], ["0", "impossible"], ["1/2", "2/3 (0.6667)"]]
    output = run("query", "m", "P(Any)", "P(not Any)", "--set", "n=2000", "--sweep", "p=0.5")[1]
    assert [row[1] for row in cells(output)[1::2]] == ["1 - 8.71e-603", "8.71e-603"]
    output = run("query", "m", "P(Any | each Mode)", "--method", "rejection", "--samples", "400", "--seed", "1")[1]
    assert ["±" in line for line in output.splitlines()] == [False, True, True, False, False]
    assert output.endswith("off   impossible\nby rejection: 400 samples for each case\n")


def test_json(run):
    output = run("query", "m", "P(Any | each Mode)", "--sweep", "n=1,2", "--json", "--exact")[1]
    found = [(case["constants"], case["each"], case.get("exact")) for case in json.loads(output)["cases"]]
    assert found[2:4] == [({"n": 1}, {"Mode": "off"}, None), ({"n": 2}, {"Mode": "_on"}, "3/4")]
    first, *_, last = json.loads(run("query", "m", "table(Any | each Mode)", "--json")[1])["cases"]
    assert (first["distribution"][0]["probability"], last) == (0.75, {"each": {"Mode": "off"}, "impossible": True})


@pytest.mark.parametrize("query", ["P(Any)", "table(Any)", "map(Any)", "P(Any | each Mode)"])
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_an_irrational_answer_is_no_fraction(run, query, form):
    status, output, messages = run("query", "m", query, "--set", "p=exp(-1)", "--exact", *form)
    assert (status, messages.count("not exact")) == (0, 1)
    assert "0.600" in output
    assert "/" not in output
    assert "exact" not in output


def test_a_plot_has_a_curve_for_each_state_and_names_stay_text(run):
    assert run("query", "m", "P(Any | each Mode)", "--sweep", "p=1e-6..1", "--plot", "p.svg")[0] == 0
    texts = {text.text for text in ElementTree.parse("p.svg").iter("{http://www.w3.org/2000/svg}text")}
    assert {"P(Any | each Mode)", "p", "Mode = _on", "Mode = $x^$", "0.001"} <= texts


def test_set_in_the_repl(repl):
    status, output, messages = repl(
        "set p = 1 / 4, n=1", "set p=3", "P(Any)", "var B; P(B) = p", "P(B)", "set", "reload"
    )
    assert cells(output.replace("=", "  ")) == [
        *[["p", "0.25"], ["n", "1"], ['"a rate"', "0.75"]],
        *[["P(Any)", "0.25"], ["P(B)", "0.25"]],
        *[["p", "0.25"], ["n", "1"], ['"a rate"', "0.75"]],
    ]
    assert status == 1
    assert "m.bn:6:12: error" in messages
    assert "replace those that were set for p, n" in messages


@pytest.mark.parametrize("line", ["P(Up[0] | Mode = _on) n=1, 2", "n = 1..2 P(Up[0])", "n=1,2", "n=1,2 plot 'a b.svg'"])
def test_a_sweep_in_the_repl_takes_the_standing_evidence(repl, line):
    status, output, _ = repl("observe Any", "P(Up[0])", f"sweep {line}")
    assert (status, cells(output)[-3:]) == (0, [["1", "1"], ["2", "0.6667"], ["given Any"]])
    assert Path("a b.svg").exists() == ("plot" in line)


def test_standing_evidence_is_never_dropped_from_a_sweep_and_each_overrides_it(repl):
    assert "Up[1] does not fit the model\nthis is with n = 1" in repl("observe Up[1]", "sweep P(Any) n=1,2")[2]
    assert "given" not in repl("observe Any", "P(Up[0] | each Any)")[1].partition("\n")[2]


def test_names_that_are_now_commands_keep_their_meaning(repl):
    lines = ["const set = 3; var sweep; P(sweep) = 1 / set", "set", "set * P(sweep = true)", "set set=4", "P(sweep)"]
    assert repl(*lines)[1] == "set = 3\nset * P(sweep = true) = 1\nset = 4\nP(sweep) = 0.25\n"


def test_completion():
    session = Session(10**9)
    execute(session, "load m")

    def offered(line):
        return [each.text for each in SessionCompleter(session).get_completions(Document(line), CompleteEvent())]

    assert offered("set ") == ["p=", "n=", '"a rate"=']
    assert (offered("sweep P(An"), offered("sweep P(Any) n"), offered("swe")) == (["Any"], ["n="], ["sweep"])


def test_standing_evidence_follows_a_constant_that_it_names(repl):
    lines = ["const k = 5; var Die {1..6}; P(Die) = uniform", "observe Die >= k", "set k=3", "E(Die)"]
    assert "E(Die) = 4.5" in repl(*lines)[1]


def test_numbers_can_be_typed_a_statement_at_a_time(repl):
    lines = ["var A, B {1..2}", "P(A) = uniform", "P(B) = uniform", "let S = A + B", "const r = sqrt(2)"]
    lines += ["let T = S * r", "let U = T * r", "P(U == 6)", "var A, B {1..3}", "if r > 1 then E(S) else 0"]
    assert repl(*lines)[1] == "P(U == 6) = 0.5\nif r > 1 then E(S) else 0 = 4\n"
