"""Completion, formatting and quick fixes."""

import os
import random
from contextlib import suppress

import pytest

from bnet.diagnostics import Source, Span
from bnet.language.formatter import formatted
from bnet.language.imports import read_from_disk
from bnet.lsp.completion import suggestions
from bnet.lsp.fixes import fixes
from bnet.lsp.hover import describe
from bnet.lsp.occurrences import Occurrences
from bnet.lsp.rename import Refusal, definition_to_rename, renaming
from bnet.lsp.snapshot import Snapshot
from bnet.lsp.worker import Inference
from tests.lsp.models import BUNDLED, TRICKY, WEATHER

DECLARED = """\
const p = 0.5
index Words {free, "see you"}
var Sky {sun, "low cloud"}
var Wet, Has[Words]
var Heat real
"""
VARIABLES = ["Sky", "Wet", "Has", "Heat"]
SKY = ["sun", '"low cloud"']


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("P(‸", [*VARIABLES, *SKY]),
        ("P(Wet | S‸) = 0.5", [*VARIABLES, *SKY]),
        ("P(Wet | ~Has[free] ∧ ¬‸", [*VARIABLES, *SKY]),
        ("P(Wet | Sky = ‸", SKY),
        ("P(Wet | Sky in {sun, ‸", SKY),
        ("P(Wet | Has[‸", ["free", '"see you"']),
        ("P(Wet | Sky) {\n  ‸", [*SKY, "*"]),
        ("P(Has[i] | i, Heat, Sky) {\n  ‸\n}", ["free", '"see you"', "*"]),
        ("P(Has[i] | i, Heat, Sky) {\n  free, sun -> 1 # a, b\n  *, s‸\n}", [*SKY, "*"]),
        ("P(Sky | Wet) { true -> {sun: 0.1, ‸", SKY),
        ("P(Sky) = {sun: ‸", ["p", "rest"]),
        ("utility U(Sky, Wet) { sun, ‸", ["true", "false", "*"]),
        ("let Wet2 = ‸", [*VARIABLES, *SKY, "p"]),
        ("let Z = Wet and Sky != ‸", SKY),
        ("expect P(Wet | Sky = likelihood(sun: 1, ‸", SKY),
        ("graph Sky -> ‸", VARIABLES),
        ("var N‸", []),
        ("var New[‸", ["Words", "p"]),
        ("# P(‸", []),
        ("component C(x) { var A }\nuse c = ‸", ["C"]),
        ("component C(In) {\n  var Own {a, b}\n  P(Own | In) { * -> {‸\n", ["a", "b"]),
        ("component C(In) {\n  var Own\n  P(‸\n}\nuse c, d = C(Wet)", ["In", "Own", *VARIABLES, *SKY]),
        ("component C(In) {\n  var Own\n  P(Own | In) { ‸ }\n}\nuse c = C(Sky)", [*SKY, "*"]),
        ("hmm H {\n  var Die {fair, bent}\n  P(Die[t] | Die[t-1]) {\n    ‸", ["fair", "bent", "*"]),
        ("hmm H { var D {a, b}; P(D[t]) = uniform }\nexpect P(D[3] = ‸", ["a", "b"]),
    ],
)
def test_completion(editor, opened, typed, expected):
    path = opened(DECLARED + typed.replace("‸", ""))
    assert [item.label for item in editor.completions(path, len(DECLARED) + typed.index("‸"))] == expected


@pytest.mark.parametrize("typed", ["lo‸", '"lo‸', '"low c‸"'])
def test_a_completion_replaces_the_word_and_its_quotes(editor, opened, typed):
    path = opened(f"{DECLARED}expect P(Sky = {typed.replace('‸', '')}")
    _, item = editor.completions(path, f"Sky = {typed}")
    assert item.filter_text.startswith(typed.partition("‸")[0])
    assert editor.edited(path, [item.text_edit]).endswith('P(Sky = "low cloud"')


def test_a_long_list_of_completions_is_cut_to_those_that_match(editor, opened):
    path = opened("var N {1..50000}\nexpect P(N = 4999")
    assert [item.label for item in editor.completions(path, "= 4999‸")][:3] == ["4999", "14999", "24999"]


@pytest.mark.parametrize("text", [WEATHER, WEATHER.replace(" ", "   "), "\n\nvar  A\n\n\n\nP(A)=1", "var A\n\n", ""])
def test_formatting_is_that_of_the_fmt_command(editor, opened, text):
    assert editor.formatted(opened(text)) == formatted(Source("model.bn", text))


def test_a_text_with_a_syntax_error_is_not_formatted(editor, opened):
    assert editor.formatted(opened("var  A\nP(A")) == "var  A\nP(A"


ROOTS = 'var A, C\nvar B {x, "y z"}\nP(A) = 0.5\nP(B) = uniform\n'


@pytest.mark.parametrize(
    ("before", "title", "after"),
    [
        ("P(C | A) { true -> 0.5 }", "Add 1 missing row", "P(C | A) { true -> 0.5; false -> ? }"),
        (
            "P(C | A, B) {\n\ttrue, x -> 50%  # note\n}",
            "Add 3 missing rows",
            'P(C | A, B) {\n\ttrue, x -> 50%  # note\n\ttrue,  "y z" -> ?\n\tfalse, x     -> ?\n\tfalse, "y z" -> ?\n}',
        ),
        (
            "P(C | A, B) {\n  true, * -> 0.5 }",
            "Add one row for all other cases",
            "P(C | A, B) {\n  true, * -> 0.5\n  *, * -> ? }",
        ),
        ("P(C | A) {\n}", "Add 2 missing rows", "P(C | A) {\n  true  -> ?\n  false -> ?\n}"),
        ("P(C | B)  # note\nvar D; P(D) = 1", "Add 2 missing rows", None),
        (
            "P(C | A, x) = 0.5\nP(C | ~A, x) = 0.1  # note",
            "Add 2 missing rows",
            'P(C | A, x) = 0.5\nP(C | ~A, x) = 0.1  # note\nP(C | A, B = "y z") = ?\nP(C | not A, B = "y z") = ?',
        ),
        (
            "component K(In) {\n  var D\n  P(D | In) = 0.5\n}\nuse k, l = K(A); P(C) = 1",
            "Add 1 missing row",
            "component K(In) {\n  var D\n  P(D | In) = 0.5\n  P(D | not In) = ?\n}\nuse k, l = K(A); P(C) = 1",
        ),
        ("hmm H { var D; P(D[0]) = 1; P(D[t] | D[t-1]) = 0.5 }; P(C) = 1", "Add 1 missing row", None),
        ("hmm H { var D; P(D[0]) = 1; P(D[t] | D[t-1]) { true -> 1 } }; P(C) = 1", "Add 1 missing row", None),
        ("var D[3]; P(D[i] | i, A) { 0, * -> 1 }; P(C) = 1", "Add 4 missing rows", None),
        (
            "var R, S real; P(R) = normal(0, 1); P(C) = 1\nP(S | R, A) { true -> normal(R, 1) }",
            "Add 1 missing row",
            None,
        ),
    ],
)
def test_a_quick_fix_writes_the_missing_rows(editor, opened, before, title, after):
    path = opened(ROOTS + before)
    (error,) = editor.diagnostics(path)
    cursor, _ = editor.offsets(path, error.range)
    editor.apply(editor.fixes(path, cursor)[title])
    assert after is None or editor.texts[path] == ROOTS + after
    assert editor.diagnostics(path) == []
    assert editor.fixes(path, cursor) == {}


def test_a_huge_table_is_offered_only_one_row_for_all(editor, opened):
    path = opened("var A, B {1..100}; var C; P(A) = uniform; P(B) = uniform\nP(C | A, B) { 1, 1 -> 1 }")
    assert list(editor.fixes(path, "P(‸C")) == ["Add one row for all other cases"]
    assert editor.fixes(path, 0) == {}


@pytest.mark.parametrize("name", [*BUNDLED, *TRICKY])
def test_a_prefix_of_a_model_can_be_worked_on(name):
    text, generator, snapshot = (BUNDLED | TRICKY)[name], random.Random(name), None
    # The thorough profile tries them all.
    count = len(text) if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 25
    for end in sorted(generator.sample(range(1, len(text) + 1), count)):
        snapshot = Snapshot(Source("model.bn", text[:end]), read_from_disk, snapshot)
        occurrences = Occurrences(snapshot)
        for offset in end, generator.randint(0, end):
            typed, _ = suggestions(snapshot, occurrences.namespaces, offset)
            assert typed.start <= offset <= typed.end
            list(fixes(snapshot, occurrences.namespaces, Span(snapshot.source, offset, offset)))
            meanings = occurrences.at(offset)
            if meanings and meanings[0].definition:
                paragraphs, variable = describe(meanings[0], occurrences)
                assert paragraphs
                if generator.random() < 0.1:
                    assert variable is None or Inference(snapshot, 10**8).marginal(variable)
                    with suppress(Refusal):
                        assert renaming(definition_to_rename(meanings), "Fresh", [occurrences], read_from_disk)
