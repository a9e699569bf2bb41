import random

import pytest
from lsprotocol import types

from bnet.diagnostics import Source
from bnet.language.compiler import analyse
from bnet.language.imports import read_from_disk
from bnet.lsp.snapshot import Snapshot
from bnet.lsp.worker import Inference
from tests.lsp.client import Editor, uri
from tests.lsp.models import BUNDLED, TRICKY, WEATHER

FAILING = "expect 1 = 2\n"


def shown(editor, path, diagnostics):
    return [(editor.marked(path, each.range), each.message) for each in diagnostics]


def test_errors_come_and_go_while_typing(editor, opened):
    path = opened("var Rain, Wet\nP(Rain) = 20\nP(Wet | Rian) { true -> 0.9 }")
    assert shown(editor, path, editor.diagnostics(path)) == [
        ("20", "a probability cannot be over 1, and this is 20; did you mean 20%?"),
        ("Rian", "there is no variable 'Rian'; did you mean 'Rain'?"),
    ]
    editor.write(path, "var Rain, Wet\nP(Rain) = 20%\nP(Wet | Rain) { * -> 0.9; true -> 1 }")
    (warning,) = editor.diagnostics(path)
    assert (warning.severity, editor.marked(path, warning.range)) == (types.DiagnosticSeverity.Warning, "true -> 1")
    editor.close(path)
    assert editor.diagnostics(path, until=lambda found: not found) == []


def test_a_failed_expectation_has_the_answer(editor, opened):
    path = opened(WEATHER + "expect P(Wet) = 0.26\nexpect P(rainy | Slip) ~ 0.5\n")
    assert shown(editor, path, editor.all_diagnostics(path)) == [
        ("expect P(rainy | Slip) ~ 0.5", f"this does not hold: the answer is {0.18 / 0.26:.10g}")
    ]


@pytest.mark.parametrize(
    ("addition", "failing"),
    [
        ("var New\nP(New | Slip) { true ->", ["P(Weather = sunny)", "P(Wet)"]),
        ("P(Wet) = 0.5", ["P(Weather = sunny)"]),
        ("const drizzle = 0.5", []),
    ],
)
def test_only_expectations_that_no_error_bears_on_are_checked(editor, opened, addition, failing):
    path = opened(f"{WEATHER}expect P(Weather = sunny) = 0\nexpect P(Wet) = 0\n{addition}\n{FAILING}")
    found = editor.all_diagnostics(path)
    lines = [text for text, message in shown(editor, path, found) if message.startswith("this does not hold")]
    assert [line for line in lines if "P(" in line] == [f"expect {query} = 0" for query in failing]


def test_no_expectation_is_checked_while_an_import_fails():
    for first_line, complaint in ("", "this does not hold: the answer is 1"), ('import "absent.bn"', ""):
        snapshot = Snapshot(Source("model.bn", f"{first_line}\n{WEATHER}{FAILING}"), read_from_disk)
        assert Inference(snapshot, 10**8).complaint(0) == complaint


def test_an_unsaved_import_is_followed_and_its_errors_stand_at_the_import(editor, opened, tmp_path):
    (tmp_path / "inner.bn").write_text("const p = 0.5\n")
    (tmp_path / "outer.bn").write_text('import "inner.bn"\n')
    path = opened('var A\nimport "outer.bn"\nP(A) = p\n')
    assert editor.diagnostics(path) == []
    inner = opened("\nconst p = q\n", "inner.bn")
    (error,) = editor.diagnostics(path, until=bool)
    assert editor.marked(path, error.range) == '"outer.bn"'
    assert error.message.startswith("inner.bn:2: there is no constant 'q'")
    place = error.related_information[0].location
    assert (place.uri, editor.marked(inner, place.range)) == (uri(inner), "q")
    editor.close(inner)
    editor.diagnostics(path, until=lambda found: not found)

    inner.write_text("const p = 2\n")
    assert [each.method for each in editor.registrations] == ["workspace/didChangeWatchedFiles"]
    event = types.FileEvent(uri(inner), types.FileChangeType.Changed)
    editor.notify("workspace/didChangeWatchedFiles", types.DidChangeWatchedFilesParams([event]))
    assert "over 1" in editor.diagnostics(path, until=bool)[0].message


def test_a_document_that_is_no_file(editor):
    editor.write("untitled:Untitled-1", "var Rain\nP(Rain) = 0.2\n" + FAILING)
    assert len(editor.all_diagnostics("untitled:Untitled-1")) == 1
    editor.rename("untitled:Untitled-1", "var ‸Rain", "Snow")
    assert editor.texts == {"untitled:Untitled-1": "var Snow\nP(Snow) = 0.2\n" + FAILING}


def test_a_flood_of_errors_says_that_it_was_cut(editor, opened):
    found = editor.diagnostics(opened("var )\n" * 500))
    assert [each.message for each in found if each.severity != 1] == ["stopped after 50 errors"]
    assert len(found) == 51


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8", "utf-32"])
def test_positions_with_astral_characters_a_byte_order_mark_and_any_line_ending(encoding, tmp_path):
    lines = ['\ufeffvar "🌧é", 𠮷; P("🌧é") = 20', "# \u2028 \x0c \x85", 'P(𠮷|"🌧é") {', "  true -> 0.5", "}", ""]
    with Editor(encoding=encoding) as editor:
        assert editor.capabilities.position_encoding == encoding
        for number, ending in enumerate(["\n", "\r\n", "\r"]):
            path, text = tmp_path / f"é {number}#.bn", ending.join(lines)
            editor.write(path, text)
            assert [marked for marked, _ in shown(editor, path, editor.diagnostics(path))] == ["20", '𠮷|"🌧é"']
            assert editor.definitions(path, 'P(𠮷|"🌧‸é")') == [(path, 1, '"🌧é"')]
            assert editor.definitions(path, "P(‸𠮷") == [(path, 1, "𠮷")]
            editor.rename(path, '; P("‸🌧é")', "Rain")
            assert editor.texts[path] == text.replace('"🌧é"', "Rain")
            if ending != "\r":
                editor.apply(editor.fixes(path, "P(‸𠮷")["Add 1 missing row"])
                assert editor.texts[path].endswith(f"0.5{ending}  false -> ?{ending}}}{ending}")
                assert editor.formatted(path).startswith("\ufeffvar Rain")
                assert f"{ending}P(𠮷 | Rain) {{{ending}  true  -> 0.5{ending}" in editor.formatted(path)


def described(analysis):
    """Return the diagnostics at their places, and the numbers of every table."""
    places = sorted((each.span.origin.start, each.span.origin.end, each.message) for each in analysis.diagnostics)
    tables = {
        name: (
            family.parents,
            [each.floats.tolist() for each in family.distribution.parameters if hasattr(each, "floats")],
        )
        for name, family in analysis.document.model.families.items()
    }
    return places, tables, len(analysis.document.expectations)


@pytest.mark.parametrize("name", [*TRICKY, "dice", "meter"])
def test_an_analysis_that_reuses_the_last_equals_a_fresh_one(name):
    original, generator, snapshot = (TRICKY | BUNDLED)[name], random.Random(name), None
    lines = original.splitlines(keepends=True)
    scraps = [*lines, *'{}()\n"#;[,19', "component C() {\n", "var clear\n", "var X {old, cloud}\n", "hmm H {\n"]
    text = original
    for step in range(40):
        text = original if step % 4 == 0 else text
        at = generator.randrange(len(text))
        digits = [position for position, character in enumerate(text) if character.isdigit()]
        digit, line_start = generator.choice(digits), text.rfind("\n", 0, at) + 1
        text = generator.choice(
            [
                text[:at] + text[at + generator.choice([1, 1, 30]) :],
                text[:at] + generator.choice(scraps) + text[at:],
                text[:line_start] + generator.choice(scraps) + text[line_start:],
                text[:digit] + generator.choice("123") + text[digit + 1 :],
            ]
        )
        snapshot = Snapshot(Source("model.bn", text), read_from_disk, snapshot)
        assert described(snapshot) == described(analyse(Source("model.bn", text))), text


def test_two_statements_that_fail_at_one_place_have_one_error():
    text = "hmm S{r->t\nhmm \nhmm \nexpect \nexpect "
    assert described(Snapshot(Source("a", text), read_from_disk)) == described(analyse(Source("a", text)))


def test_an_edit_reads_again_only_the_tables_that_it_bears_on():
    def cpds(snapshot):
        return {name: family.distribution for name, family in snapshot.document.model.families.items()}

    before = Snapshot(Source("model.bn", WEATHER), read_from_disk)
    after = Snapshot(Source("model.bn", "var New\n" + WEATHER.replace("20%", "30%")), read_from_disk, before)
    assert [name for name, cpd in cpds(after).items() if cpd is not cpds(before)[name]] == ["Weather"]
