"""The table of commands, and the commands that the shell and the REPL share."""

import ast
import io
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

import bnet
from bnet.cli import console, table
from bnet.cli.arguments import ON_MODEL, words
from bnet.cli.completion import SessionCompleter
from bnet.cli.session import Session

SHARED = [
    ("marginals", "Burglary, Alarm"),
    ("why", "Burglary | MaryCalls"),
    ("next", "Burglary among Alarm, MaryCalls costs Alarm: 20"),
    ("plan", "P(Burglary)"),
    ("sensitivity", "P(Burglary)"),
    ("classify", "Alarm over Burglary | MaryCalls"),
]


@pytest.fixture
def run_json(run):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run_json(*arguments):
        status, output, messages = run(*arguments, "--json")
        assert (status, messages, output.count("\n")) == (0, "", 1)
        return json.loads(output, parse_constant=refuse)

    return run_json


def test_one_entry_gives_a_command_to_the_shell_the_repl_help_and_completion(run, monkeypatch):
    monkeypatch.setitem(table.COMMANDS, "parents", None)  # So that the entry is removed afterwards.

    @table.command("parents", "list the parents", shell=[*ON_MODEL, words("name", "X", "")], repl=table.Repl("X"))
    def parents(context, name):
        console.result(", ".join(context.network.graph.predecessors(name)))

    assert run("parents", "burglary", "Alarm") == (0, "Burglary, Earthquake\n", "")
    assert "list the parents" in run("--help")[1]
    monkeypatch.setattr("sys.stdin", io.StringIO("parents Alarm\nhelp parents"))
    assert run("repl", "burglary")[:2] == (0, "Burglary, Earthquake\nparents X: list the parents\n")
    completions = SessionCompleter(Session(10**9)).get_completions(Document("par"), CompleteEvent())
    assert [completion.text for completion in completions] == ["parents"]


def test_the_command_line_reads_nothing_private_and_builds_no_engine():
    for path in Path(bnet.cli.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.endswith("__"):
                assert ast.unparse(node.value) == "self", f"{path.name}:{node.lineno}"
            if isinstance(node, ast.ImportFrom):
                assert not {"Engine", "Diagram"} & {each.name for each in node.names}, path.name
                assert not node.module.startswith(("bnet.model", "bnet.analysis")), path.name


@pytest.mark.parametrize(("name", "text"), SHARED)
def test_the_shell_answers_as_the_repl_does(run, monkeypatch, name, text):
    seed = ["--seed", 1] if name == "classify" else []
    status, output, messages = run(name, "burglary", *text.split(), "--given", "JohnCalls", *seed)
    assert (status, messages) == (0, "")
    monkeypatch.setattr("sys.stdin", io.StringIO(f"method seed 1\nobserve JohnCalls\n{name} {text}"))
    assert run("repl", "burglary")[1] == f"method auto seed 1\ngiven JohnCalls\n{output}"


def test_marginals_as_json(run_json):
    answer = run_json("marginals", "leukemia", "--given", "Test = positive", "--exact")
    assert (answer["given"], list(answer["marginals"])) == (["Test = positive"], ["Ill", "Test"])
    assert answer["marginals"]["Ill"]["distribution"][0] == {
        "states": ["true"],
        "probability": 49 / 235,
        "log_probability": pytest.approx(math.log(49 / 235)),
        "exact": "49/235",
    }
    assert answer["marginals"]["Test"]["distribution"][1]["log_probability"] is None


def test_sampled_marginals_as_json(run_json):
    grade = run_json("marginals", "grade", "--method", "rejection", "--samples", 4000, "--seed", 1)["marginals"][
        "Grade"
    ]
    first = grade["distribution"][0]
    assert (grade["samples"], grade["trusted"]) == (4000, True)
    assert abs(first["probability"] - 0.2) < 4 * first["stderr"] < 0.04


def test_why_as_json(run_json):
    assert run_json("why", "leukemia", "Ill", "--given", "Test = positive") == {
        "query": "Ill",
        "given": ["Test = positive"],
        "summary": "P(Ill) is 0.008 before the findings, and 0.2085 with them",
        "ranking": [
            {
                "finding": "Test = positive",
                "shift": pytest.approx(49 / 235 - 0.008),
                "without": pytest.approx(0.008),
                "alone": pytest.approx(49 / 235),
                "path": "Test <- Ill",
            }
        ],
    }


def test_next_as_json_lists_every_candidate(run_json):
    Path("m.bn").write_text("var A, Copy[20]; P(A) = 0.5; P(Copy[i] | A) { true -> 1; false -> 0 }")
    ranking = run_json("next", "m.bn", "A costs Copy[0]: 2")["ranking"]
    assert len(ranking) == 20
    assert ranking[-1] == {"variable": "Copy[0]", "bits": pytest.approx(1), "cost": 2}


def test_sensitivity_as_json(run_json):
    Path("m.bn").write_text("var A\nP(A) = 0.25")
    (item,) = run_json("sensitivity", "m.bn", "P(not A)")["ranking"]
    assert item == {"parameter": "P(A)", "value": 0.25, "derivative": pytest.approx(-1), "file": "m.bn", "line": 2}


def test_plan_as_json(run_json):
    assert run_json("plan", "burglary", "P(Alarm)", "--method", "rejection", "--samples", 10) == {
        "query": "P(Alarm)",
        "given": [],
        "method": "rejection",
        "pruned": ["JohnCalls", "MaryCalls"],
        "order": ["Burglary", "Earthquake", "Alarm"],
        "work": 30,
        "memory": 2**21,
        "feasible": True,
    }


def test_work_beyond_the_range_of_floats_is_null(run_json):
    Path("m.bn").write_text("var X[1100]; P(X[0]) = 0.5; P(X[i] | X[i-1]) { true -> 0.7; false -> 0.3 }")
    plan = run_json("plan", "m.bn", "P(X[1099])", "--method", "enumeration")
    assert (plan["work"], plan["feasible"]) == (None, False)


def test_classify_as_json(run_json):
    answer = run_json("classify", "hypotheses", "Prediction over Hypothesis")
    assert list(answer) == ["query", "given", "map", "ml", "optimal", "gibbs"]
    assert answer["map"] == {"state": "no", "hypothesis": "h8", "probabilities": {"yes": 0, "no": 1}}
    assert answer["optimal"]["probabilities"] == pytest.approx({"yes": 0.7, "no": 0.3})


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["why", "burglary"], 2, "required: X"),
        (["why", "burglary", "Burglary"], 1, "nothing is observed"),
        (["why", "burglary", "Burglary", "--given", "Alrm"], 1, "did you mean 'Alarm'"),
        (["next", "burglary", "Burglary over Alarm"], 1, "does not belong to this command"),
        (["plan", "burglary", ""], 1, "name a query"),
        (["sensitivity", "grade", "P(Grade)"], 1, "name a state"),
        (["classify", "hypotheses", "Prediction"], 1, "name the variable of the hypotheses"),
        (["marginals", "umbrella"], 1, "no variables outside its templates"),
        (["marginals", "monty_hall", "--given", "Car = A", "--given", "Opens = A"], 1, "impossible"),
    ],
)
def test_mistakes(run, arguments, status, message):
    result = run(*arguments, "--json")
    assert result[:2] == (status, "")
    assert message in result[2]


def test_explanations_and_many_small_queries_import_nothing_slow():
    commands = [[name, "burglary", text, "--given", "JohnCalls"] for name, text in SHARED]
    commands.append(["query", "burglary", *["P(Alarm)"] * 40])
    script = f"import sys, bnet.cli.main as cli; assert not any(map(cli.main, {commands})); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "pyarrow", "matplotlib", "scipy", "soundfile", "rich", "prompt_toolkit"} & set(modules)


def test_the_words_of_a_text_may_stand_on_both_sides_of_an_option(run):
    expected = run("next", "burglary", "Burglary", "among", "Alarm", "--given", "JohnCalls")
    assert expected[0] == 0
    assert run("next", "burglary", "Burglary", "--given", "JohnCalls", "among", "Alarm") == expected
    assert run("marginals", "burglary", "--json", "Alarm") == run("marginals", "burglary", "Alarm", "--json")
    status, _, messages = run("marginals", "burglary", "Alarm", "--jsn")
    assert (status, "unrecognized arguments: --jsn" in messages) == (2, True)


def test_an_explanation_takes_its_target_with_or_without_p(run):
    expected = run("why", "burglary", "Burglary | JohnCalls")
    assert expected[0] == 0
    assert run("why", "burglary", "P(Burglary | JohnCalls)") == expected


def test_next_names_a_compound_event_by_its_text(run_json):
    summary = run_json("next", "burglary", "Burglary or Earthquake")["summary"]
    assert summary.startswith("Burglary or Earthquake has 0.02945 bits")


def test_the_steps_of_a_template_have_marginals(run_json):
    marginals = run_json("marginals", "umbrella", "Rain[0], Rain[1]", "--given", "Umbrella[0]")["marginals"]
    rain = [marginal["distribution"][0]["probability"] for marginal in marginals.values()]
    assert rain == pytest.approx([9 / 11, 9 / 11 * 0.7 + 2 / 11 * 0.3])
