import io
from dataclasses import replace
from pathlib import Path

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from bnet.cli import prompt, session
from bnet.cli.completion import SessionCompleter
from bnet.cli.repl import execute
from bnet.cli.table import load_commands, repl_commands
from bnet.errors import BnetError


@pytest.fixture
def repl(run, monkeypatch):
    def repl(model, *lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
        return run("repl", *filter(None, [model]))

    return repl


def test_standing_evidence(repl):
    status, output, _ = repl(
        "burglary",
        "observe JohnCalls, not MaryCalls",
        "observe MaryCalls",
        "P(Burglary)",
        "forget JohnCalls",
        "forget",
        "P(Burglary)",
    )
    assert (status, output.splitlines()[2:]) == (
        0,
        [
            "P(Burglary) = 0.2842",
            "given JohnCalls, MaryCalls",
            "given MaryCalls",
            "nothing is observed",
            "P(Burglary) = 0.001",
        ],
    )


def test_mistakes_do_not_end_it_or_change_anything(repl):
    status, output, messages = repl(
        "monty_hall",
        "observe Car = A",
        "observe Opens = A",
        "obsrve",
        "P(Pick",
        "load absent.bn",
        "method x",
        "P(Opens = B)",
        "quit",
        "show",
    )
    assert (status, output) == (1, "given Car = A\nP(Opens = B) = 0.5\ngiven Car = A\n")
    for message in ("cannot hold together: Car = A, Opens = A", "did you mean 'observe'", "never closed", "absent.bn"):
        assert message in messages


def test_ctrl_c_stops_only_the_command(repl, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    commands = load_commands()
    monkeypatch.setitem(commands, "marginals", replace(commands["marginals"], function=interrupted))
    assert repl("burglary", "marginals", "P(Burglary)")[1:] == (
        "P(Burglary) = 0.001\n",
        "burglary: 5 variables\ninterrupted\n",
    )


def test_show_marginals_and_help(repl):
    output = repl("leukemia", "show", "show Test", "exact", "marginals Ill", "help", "help observe")[1]
    assert "Test       positive, negative   Ill" in output
    assert "Ill    positive  negative\ntrue   0.98      0.02" in output
    assert "false  124/125 (0.992)  ███████████████████████▊" in output
    assert all(f"\n  {name}" in output for name in repl_commands())


def test_reload_keeps_evidence_by_name_and_the_old_model_after_an_error(run, capsys):
    model, current = Path("m.bn"), session.Session(10**9)
    model.write_text("var A, B {x, y}; P(A) = uniform; P(B) = uniform")
    execute(current, "load m.bn")
    execute(current, "observe A = x, B = y")
    model.write_text("var A {y, x}; P(A) = uniform")
    execute(current, "reload")
    model.write_text("var A")
    with pytest.raises(BnetError):
        execute(current, "reload")
    execute(current, "P(A = x)")
    output, messages = capsys.readouterr()
    assert output.endswith("P(A = x) = 1\ngiven A = x\n")
    assert "B = y no longer fits" in messages


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("obs", ["observe"]),
        ("P(we", ["Weather", '"Wet grass"']),
        ('P(Weather | "Wet g', ['"Wet grass"']),
        ("observe Weather = ", ["sunny", '"light rain"']),
        ("P(Weather in {sunny, l", ['"light rain"']),
        ('P("Wet grass" != t', ["true"]),
        ("method e", ["enumeration", "elimination"]),
        ("load m", ["m.bn", "meter", "monty_hall"]),
    ],
)
def test_completion(run, typed, offered):
    Path("m.bn").write_text(
        'var Weather {sunny, "light rain"}; var "Wet grass"; P(Weather) = uniform; P("Wet grass") = 0.5'
    )
    current = session.Session(10**9)
    execute(current, "load m.bn")
    completions = SessionCompleter(current).get_completions(Document(typed), CompleteEvent())
    assert [completion.display_text for completion in completions] == offered


def test_the_prompt_has_history_survives_ctrl_c_and_continues_open_blocks(monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_state_path", lambda *_, **__: tmp_path)
    with create_pipe_input() as keys, create_app_session(input=keys, output=DummyOutput()):
        keys.send_text("oops\x03P(A)\rP(B | A) {\r* -> 1 }\r\x04")
        assert list(prompt.typed_entries(session.Session(10**9))) == ["P(A)", "P(B | A) {\n* -> 1 }"]
    assert "+P(A)" in (tmp_path / "history").read_text()


def test_a_model_can_be_typed_changed_and_saved(repl, run):
    status, output, messages = repl(
        None,
        "var Rain, Wet",
        "P(Rain) = 1/5",
        "P(Wet)",
        "P(Wet | Rain) {",
        "  true -> 0.9",
        "  false -> 0.1 }",
        "P(Rain) = 2",
        "P(Rain) = 1/2  # replaces the first",
        "P(Rain | Wet)",
        "expect P(Wet) = 1/2",
        "save wet.bn",
    )
    assert (status, output) == (1, "P(Rain | Wet) = 0.9\n")
    assert "still needs a table for Wet" in messages
    assert "1/5" not in Path("wet.bn").read_text()
    assert run("check", "wet.bn")[1] == "wet.bn: ok: 2 variables, 1 of 1 expectation met\n"
