"""`undo`, `remove` and `edit` at the REPL, rows that are typed one by one, and `check --watch`."""

import io
import random
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import bnet
from bnet.api import editing
from bnet.cli.repl import execute
from bnet.cli.session import MAX_UNDO, Session
from bnet.errors import BnetError
from bnet.formats.registry import example_path

WET = "var Rain, Wet\nP(Rain) = 0.2\nP(Wet | Rain) { true -> 0.9; false -> 0.1 }\n"


@pytest.fixture
def repl(run, monkeypatch):
    """Run some entries, and return the values that the queries among them printed, and the messages."""

    def repl(*entries, model=None):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(entries)))
        _, output, messages = run("repl", *filter(None, [model]))
        return [line.rpartition(" = ")[2] for line in output.splitlines() if " = " in line], messages

    return repl


# Rows


def test_rows_are_typed_one_by_one_and_replace_those_for_the_same_case(repl):
    first = "var A, B, C; P(A) = 0.5; P(B) = 0.5", "P(C | A, B) = 1", "P(C | A, ~B) = 0", "P(C | ~A, B) = 0", "P(C)"
    answers, messages = repl(*first, "P(C | ~A, ~B) = 0", "P(C)", "P(~C | ¬B ∧ ¬A) = 0", "P(C)", "P(C) = 0.1", "P(C)")
    assert answers == ["0.25", "0.5", "0.1"]
    assert "error: the model still needs P(C | not A, not B)\n" in messages


@pytest.mark.parametrize("table", ["{ true -> 0.9; false -> 0.1 }", "{\n true -> 0.9 # a note\n * -> 0.1\n}"])
def test_a_typed_row_changes_a_table_in_braces(repl, table):
    rows = "P(Wet | ~Rain) = 0.5", "P(Wet)", "P(~Wet | Rain) = 1", "P(Wet)", "P(Wet | Rain) = 1; P(Wet | ~Rain) = 0"
    answers, _ = repl("var Rain, Wet; P(Rain) = 0.2", f"P(Wet | Rain) {table}", *rows, "P(Wet)")
    assert answers == ["0.58", "0.4", "0.2"]


BRACES = (
    "var A, B; var W {s, c, r}; P(A) = 0.5\n"
    "P(W | A) { true -> [0.5, 0.3, 0.2]; false -> [0.1, 0.1, 0.8] }; P(B | W) { s -> 0; c -> 0; r -> 1 }"
)
ROWS = "var A, B; var W {s, c, r}; P(A) = 0.5; P(W) = uniform; P(B | r) = 1; P(B | ~r) = 0"


@pytest.mark.parametrize(
    ("model", "entry", "query", "answer"),
    [
        (BRACES, "P(s | A) = 0.4; P(c | A) = 0.4", "P(s)", "0.25"),
        (BRACES, "P(B | W != r) = 0.5", "P(B)", "0.75"),
        (BRACES, "P(B | s) = 0.5; P(~B | s) = 0.5", "P(B)", "0.65"),
        (BRACES, "P(B | A) = 0.2; P(B | ~A) = 0", "P(B)", "0.1"),
        (BRACES, "var s; P(s) = 0.9", "P(W = s)", "0.3"),
        (ROWS, "P(B | s) = 0.2; P(B | c) = 0.3", "P(B)", "0.5"),
        (ROWS, "P(B | A) = 1; P(B | ~A) = 1\nP(B | A) = if A then 0.7 else 0.2", "P(B | ~A)", "0.2"),
        (ROWS, "remove P(B | ~r)\nP(B | s) = 0\nP(B | c) = 0.5", "P(B)", "0.5"),
    ],
)
def test_typed_rows_change_only_what_they_cover(repl, model, entry, query, answer):
    answers, messages = repl(model, entry, query)
    assert (answers, "error" in messages) == ([answer], False)


@pytest.mark.parametrize(
    ("model", "entry", "message"),
    [
        (BRACES, "P(s | A) = 0.4", "type P(W = c | A) with it"),
        (BRACES, "P(B | A) = 0.4", "first type: remove P(B)"),
        (BRACES, "P(B | A, s) = 0.4; P(B | A, c) = 0.4", "first type: remove P(B)"),
        (BRACES, "remove P(B | A)", "no statement about 'B' has this heading"),
        (ROWS, "P(B | A) = 0.4", "first type: remove P(B)"),
        (ROWS, "P(B | s) = 0.4", "about the same case"),
        (ROWS, "var r", "'r' stands alone for a state of W"),
        (ROWS, "graph r -> B", "'r' stands alone for a state of W"),
        (f"{ROWS}; graph W -> B", "remove W -> B", "first remove P(B)"),
        (f"{ROWS}; var r; P(r) = 0.5", "remove r", "2 statements would be left without it"),
    ],
)
def test_what_would_lose_a_table_or_change_a_meaning_is_refused(repl, model, entry, message):
    (before, after), messages = repl(model, "P(B, W = s or A)", entry, "P(B, W = s or A)")
    assert before == after
    assert message in messages


def test_an_unfinished_model_shows_its_tables_and_forgets_a_state(run, repl, monkeypatch):
    assert repl(ROWS, "observe r", "forget r", "P(r)")[0][-1] == "0.3333"
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{ROWS}; var New\nshow A\nshow New"))
    _, output, messages = run("repl")
    assert output.split() == ["P(A)", "true", "false", "0.5", "0.5"]
    assert "still needs a table for New" in messages


def test_other_notations_get_a_hint(repl):
    _, messages = repl("A -> B", "given Alarm", "k = 3", "do Alarm", model="burglary")
    assert all(hint in messages for hint in ("graph A -> B", "did you mean 'observe'", "'const'", "observe do("))


# Undo

CHANGES = [
    "var Rain, Wet",
    "P(Rain) = 0.3",
    "P(Rain) = k",
    "const k = 0.1",
    "set k=0.7",
    "P(Wet | Rain) { true -> 0.9; false -> 0.1 }",
    "P(Wet | ~Rain) = 0.4",
    "P(Wet | Rain) = 0.8",
    "var Rain {light, heavy}",
    "observe Wet",
    "forget",
    "remove Wet",
    "remove P(Rain)",
    "exact on",
    "load burglary",
    "observe Alarm",
    "graph Rain -> Mud",
]


def described(session):
    network = session.model_so_far
    text = editing.text_of(network).strip() if network else None
    evidence = session.evidence.texts(network._document.model) if network else []
    return text, evidence, session.options, session.model_name, session.has_edits


@pytest.mark.parametrize("seed", range(10))
def test_undo_retraces_every_state(seed, capsys):
    rng = random.Random(seed)
    # Looking at a model brings it up to date, so the session that is undone is not looked at on the way.
    session, watched = Session(10**9), Session(10**9)
    states = []
    for entry in [WET, *rng.choices(CHANGES, k=20)]:
        before, depth = described(watched), len(watched._history)
        for each in session, watched:
            try:
                execute(each, entry)
            except BnetError:
                assert described(watched) == before
        if len(watched._history) > depth:
            states.append(before)
        else:
            assert described(watched) == before
    for state in reversed(states):
        execute(session, "undo")
        assert described(session) == state
    with pytest.raises(BnetError, match="nothing to undo"):
        execute(session, "undo")


def test_undo_passes_over_queries_and_mistakes_and_has_a_limit(repl):
    answers, messages = repl(
        "P(Burglary) = 0.5", "P(Burglary)", "P(Burglary) = 2", "undo", "P(Burglary)", model="burglary"
    )
    assert answers == ["0.5", "0.001"]
    assert "undid: P(Burglary) = 0.5\nburglary: 5 variables" in messages
    changes = [f"P(Rain) = {count} / 1000" for count in range(MAX_UNDO + 2)]
    assert repl(WET, *changes, *["undo"] * (MAX_UNDO + 5), "P(Rain)")[0] == ["0.001"]


def test_a_model_that_is_undone_past_a_save_is_unsaved(tmp_path, capsys):
    session = Session(10**9)
    for entry in "load burglary", "P(Burglary) = 0.5", f"save {tmp_path / 'model.bn'}", "undo":
        execute(session, entry)
    assert session.has_edits


def test_a_constant_may_be_called_like_a_new_command(repl):
    constants = "const undo = 1; const remove = 2; const edit = 3"
    assert repl(WET, constants, "undo", "remove * 2", "edit - 1", "remove edit", "undo + remove")[0] == list("1423")
    assert repl("var undo, edit; P(undo) = 0.5", "remove edit", "P(undo) = 0.25", "undo", "P(undo)")[0] == ["0.5"]


# Remove


@pytest.mark.parametrize(
    ("text", "removed", "left"),
    [
        (WET, "Wet", "var Rain\nP(Rain) = 0.2"),
        ("var A, B\nP(A) = 0  # goes\nP(B) = 1  # stays\n", "A", "var B\n\nP(B) = 1  # stays"),
        (WET, "P(Wet | Rain)", "var Rain, Wet\nP(Rain) = 0.2"),
        ('var A, X[2], B {a, b}\nP(X[0]) = uniform\nabout X {label: "x"}\n', "X", "var A, B {a, b}"),
        ("var A, X[2]\nP(X[0]) = 0; P(X[1]) = 1\n", "P(X[1]), A", "var X[2]\nP(X[0]) = 0;"),
        ("var A; var W {a, b}\nP(a | A) = 1\nP(a | ~A) = 0\n", "W", "var A;"),
        ("var A, B\nP(A, B) = uniform\nconst k = 1\n", "A, B", "const k = 1"),
        ("var A\nconst k = 1\nlet B = A\nexpect P(B) = k\n", "k, B", "var A"),
        ("component K() { var F }\nuse L, R = K()\nP(L.F) = 0\n", "L", "component K() { var F }\nuse R = K()"),
        ("var A\nhmm H { start -> a; a -> end }\n", "H", "var A"),
        ("graph A, B -> C -> D\n", "C", "graph A\ngraph B\ngraph D"),
        ("graph A, B -> C -> D\n", "B -> C", "graph A -> C\ngraph C -> D\ngraph B"),
    ],
)
def test_remove(text, removed, left):
    network, _ = editing.network_of_text("model", text, 10**9)
    rest, _ = editing.without(network, removed, 10**9)
    assert editing.text_of(rest).strip() == left


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (
            "Burglary",
            "1 statement would be left without it; change or remove first:\n    P(Al",
        ),
        ("MaryCall", "did you mean 'MaryCalls'"),
        ("MaryCalls, Nothing", "the model has no 'Nothing'"),
        ("Alarm -> JohnCalls", "type the child's table again"),
        ("", "name a variable"),
    ],
)
def test_a_refused_removal_changes_nothing(repl, request_, message):
    answers, messages = repl(f"remove {request_}", "P(Burglary | JohnCalls, MaryCalls)", model="burglary")
    assert answers == ["0.2842"]
    assert message in messages


def test_what_depends_on_a_removed_variable_is_reported(repl, tmp_path):
    bnet.example("burglary").save(tmp_path / "model.bif")
    for model in "burglary", tmp_path / "model.bif":
        answers, messages = repl("observe JohnCalls, MaryCalls", "remove MaryCalls", "P(Burglary)", model=model)
        assert answers == ["0.01628"]
        assert "MaryCalls no longer fits" in messages
        assert ("this is removed too: expect P(Burglary | John" in messages) == (model == "burglary")


def test_the_last_variable_can_be_removed(repl):
    answers, messages = repl(WET, "remove Rain, Wet", "var Rain {a, b}; P(a) = 0.5", "P(b)")
    assert answers == ["0.5"]
    assert "model: empty" in messages


# Edit


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Set an editor that makes one replacement each time that it is run, and return the paths that it has opened."""
    script, log = tmp_path / "my editor.py", tmp_path / "opened"
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.delenv("VISUAL", raising=False)

    def editor(*replacements, status=0):
        log.write_text("")
        script.write_text(
            "import pathlib, sys\n"
            f"path, log = pathlib.Path(sys.argv[1]), pathlib.Path({str(log)!r})\n"
            f"old, new = {replacements!r}[len(log.read_text().splitlines())]\n"
            "path.write_text(path.read_text().replace(old, new))\n"
            "log.write_text(f'{log.read_text()}{path}\\n')\n"
            f"sys.exit({status})"
        )
        monkeypatch.setenv("EDITOR", shlex.join([sys.executable, str(script)]))
        return lambda: list(map(Path, log.read_text().splitlines()))

    return editor


def test_edit_opens_the_models_own_file_even_if_it_is_faulty(repl, editor, tmp_path):
    path = tmp_path / "wet.bn"
    path.write_text(WET.replace("0.2", "20"))
    opened = editor(("20", "20%"), ("20%", "30%"))
    assert repl("edit", "observe Wet", "edit", "P(Rain)", "undo", "P(Rain)", model=path)[0] == ["0.7941", "0.6923"]
    assert opened() == [path, path]


@pytest.mark.parametrize("change", ["P(Wet | Rain) = 1", "set k=1", "P(Wet | Rain) = 1\nsave other.bn"])
def test_edit_opens_a_copy_of_a_changed_model(repl, editor, tmp_path, monkeypatch, change):
    monkeypatch.chdir(tmp_path)
    text = "const k = 0.9\n" + WET.replace("0.9", "k")
    Path("wet.bn").write_text(text)
    opened = editor(("0.2", "0.5"))
    assert repl(change, "edit", "P(Wet)", model="wet.bn")[0][-1] == "0.55"
    assert Path("wet.bn").read_text() == text
    assert not opened()[0].exists()


def test_edit_never_opens_a_bundled_model(repl, editor):
    opened = editor(("", ""))
    assert "nothing was changed" in repl("edit", model="burglary")[1]
    assert opened() != [example_path("burglary")]


def test_a_faulty_edit_is_kept_for_the_next(repl, editor):
    editor(("P(Rain) = 0.2", "P(Rain) = 50 # mine"), ("50 # mine", "50%"))
    answers, messages = repl(WET, "edit", "P(Rain)", "edit", "P(Rain)")
    assert answers == ["0.2", "0.5"]
    assert "edited model:2:11: error: a probability cannot be over 1" in messages


def test_a_faulty_edit_of_the_models_file_is_not_overwritten_at_once(repl, editor, tmp_path):
    path = tmp_path / "wet.bn"
    path.write_text(WET)
    editor(("0.2", "20"))
    assert "'save' again overwrites it" in repl("edit", f"save {path}", model=path)[1]
    assert "20" in path.read_text()


def test_an_editor_that_fails_changes_nothing(repl, editor, monkeypatch):
    editor(("0.2", "0.5"), status=1)
    assert repl(WET, "edit", "P(Rain)")[0] == ["0.2"]
    monkeypatch.setenv("VISUAL", "no-such-editor")
    assert "cannot run the editor 'no-such-editor'" in repl(WET, "edit")[1]


# Watch


@pytest.mark.skipif(sys.platform == "win32", reason="it sends the signal of Ctrl-C")
def test_watch_checks_and_draws_after_each_save(tmp_path):
    model, part, picture = tmp_path / "model.bn", tmp_path / "part.bn", tmp_path / "model.dot"
    model.write_text(WET)
    command = [sys.executable, "-m", "bnet", "check", "--watch", model, "--draw", picture]

    def next_report():
        lines = []
        for line in process.stdout:
            if "waiting for the next save" in line:
                break
            lines.append(line)
        return "".join(lines)

    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(120)  # A save that it misses then fails the test, and does not hang it.

    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, preexec_fn=hear_ctrl_c
    ) as process:
        try:
            assert "ok: 2 variables" in next_report()
            model.write_text(WET + 'import "part.bn"')
            assert "there is no file" in next_report()
            assert "Mud" not in picture.read_text()
            part.write_text("let Mud = Wet\nexpect P(Mud) = 0")
            assert "failed: 3 variables, 0 of 1" in next_report()
            assert "Mud" in picture.read_text()
            (tmp_path / "new").write_text("let Mud = Wet")
            (tmp_path / "new").replace(part)
            assert "ok: 3 variables" in next_report()
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def test_options_of_check_that_need_a_picture(run):
    assert "name its file with --draw" in run("check", "burglary", "--show", "tables")[2]
    assert "takes one model" in run("check", "burglary", "asia", "-o", "both.svg")[2]
