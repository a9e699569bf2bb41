import random
import re
from fractions import Fraction

import numpy as np
import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from bnet.analysis.expectations import failure
from bnet.diagnostics import Source
from bnet.inference import answers
from bnet.inference.engine import Engine
from bnet.inference.options import AUTO
from bnet.language.compiler import compile_source
from bnet.language.imports import read_from_disk
from bnet.language.nodes import unquoted
from bnet.language.tokens import significant_tokens
from bnet.lsp import importers
from bnet.lsp.occurrences import Occurrences
from bnet.lsp.rename import Refusal, definition_to_rename, renaming
from bnet.lsp.snapshot import Snapshot
from bnet.model.evidence import Evidence
from bnet.model.queries import Posterior
from tests.lsp.client import Editor
from tests.lsp.models import BUNDLED, TRICKY, WEATHER


def changed_lines(old, new):
    return [after.strip() for before, after in zip(old.split("\n"), new.split("\n"), strict=True) if before != after]


@pytest.mark.parametrize(
    ("model", "cursor", "name", "lines"),
    [
        (
            "states",
            "P(Rain | Sky = ‸Rain)",
            "wet day",
            [
                'var Sky {clear, "wet day", "low cloud", level}',
                'P(Sky) = {clear: 1/level, "wet day": 0.2, "low cloud": 0.1, level: rest}',
                'P(Rain | Sky) { "wet day" -> 0.9; "low cloud" -> 0.4; * -> 0.05 }',
                '"wet day"        -> [0.6, 0.3, 0.1]',
                'let Cheerful = Mood >= mid and Sky != "wet day" and Dice != level or clear == Sky',
                'expect P(Rain | Sky = "wet day") = 0.9',
                'expect map(Sky, Mood | Rain) = ["wet day", low]',
            ],
        ),
        (
            "states",
            'Rain, "‸Wet grass"',
            "Lawn",
            [
                "var Rain, Lawn",
                'P(Lawn | Rain, Sky) = noisy_or(Rain: 0.8, Sky in {"low cloud", level}: 0.2, leak: 0.01)',
                "# Bootstrap samples that have an edge between Lawn and Rain: 87.5%.",
            ],
        ),
        (
            "components",
            "Pump(Dirt, ‸wear)",
            "rest",
            [
                'component Pump(Dirt, "rest") {',
                'P("is old") = "rest"',
                "expect P(Guard.Worry | Right.Light.Colour = green) > Left.rest",
            ],
        ),
        (
            "components",
            "use ‸Left",
            '"No 1"',
            [
                'use "No 1", Right = Pump(Dirt, 5 * wear)',
                'use Guard = Watch("No 1")',
                'let Both = "No 1.Fail" and "Right.is old" and Fail',
                'about "No 1.Fail" {comment: "Fail"}',
                '# The data did not determine the direction of the edge between Dirt and "No 1.Fail".',
                'expect P(Guard.Worry | Right.Light.Colour = green) > "No 1.wear"',
            ],
        ),
        (
            "plates",
            'meeting, "‸see you"',
            "if",
            [
                'index Words {free, meeting, "if"}',
                'P(Has[w] | w, Spam) { free, true -> 0.6; "if", * -> 0.3; *, * -> 0.05 }',
                "# Has[if] was never observed in the data that this model was fitted to.",
            ],
        ),
        ("templates", "hmm ‸Days", "D", ["hmm D {", "expect P(D.Sky[1] = sun | Heat = [19, stay]) < 0.5"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_new_name_goes_where_the_old_one_means_the_same(editor, opened, model, cursor, name, lines):
    path = opened(TRICKY[model])
    editor.rename(path, cursor, name)
    assert changed_lines(TRICKY[model], editor.texts[path]) == lines


@pytest.mark.parametrize(
    ("text", "cursor", "name", "reason"),
    [
        (WEATHER, "var ‸Wet", "Slip", "'Slip' is already declared"),
        (WEATHER, "var ‸Wet", "drizzle", "'drizzle' is already declared"),
        (WEATHER, "{‸sunny", "rainy", "listed twice"),
        (WEATHER, "{‸sunny", "True", "Boolean"),
        (WEATHER, "{‸sunny", "1", "a number"),
        (WEATHER, "var ‸Wet", " ", "empty"),
        (WEATHER, "var ‸Wet", "a\nb", "control characters"),
        (WEATHER, "var ‸Wet", "a.b", "part of an instance"),
        (WEATHER, "‸const", "a", "no name here"),
        (WEATHER + "expect P(rainy) = 0.2", "Wet, ‸Slip", "rainy", "change what 'rainy' means at model.bn:11"),
        (WEATHER + "let Z = Wet and", "var ‸Wet", "Damp", "model.bn:11 has 'Wet' and a syntax error"),
        (WEATHER + "var Z; P(Z | Wether) { sunny -> 1 }", "{‸sunny", "dry", "not clear what 'sunny' means"),
        (WEATHER + 'import "absent.bn"', "var ‸Wet", "Damp", "an import that fails"),
        (WEATHER + "expect P(Nobody) = 1", "‸Nobody", "Damp", "not defined"),
        ("graph A -> B; graph C -> D", "‸C", "A", "change what 'A' means"),
        (TRICKY["components"], "Lamp(Cause, ‸sees)", "wear", "change what 'wear' means at model.bn:5"),
        ("var A {a, b}; var B {a, c}; let S = A == B", "A {‸a", "x", "compared by the names of their states"),
        ("var A {a, b}; var B {a, c}; let S = A != B", "a, ‸b", "c", "compared by the names of their states"),
        (TRICKY["plates"], "{‸free", "w", "that would"),
        (TRICKY["templates"], "-> ‸onset", "x", "the state of a diagram"),
        (TRICKY["templates"], "Sound.‸State", "x", "every diagram has"),
        (
            "component C(V) { let D = V = a }; var A {a, b}; var B {a, c}; use x = C(A); use y = C(B)",
            "var A {‸a",
            "z",
            "that would",
        ),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_an_unsafe_rename_is_refused_with_its_reason(editor, opened, text, cursor, name, reason):
    path = opened(text)
    with pytest.raises(JsonRpcException, match=re.escape(reason)):
        editor.rename(path, cursor, name)


def test_a_fault_elsewhere_does_not_prevent_a_rename(editor, opened):
    rest = "var New, Other\nP(New | Wet) { true -> 2 }\nlet Z = Slip and"
    path = opened(WEATHER + rest)
    prepared = editor.at("prepareRename", types.PrepareRenameParams, path, "var We‸t,")
    assert (prepared.placeholder, editor.marked(path, prepared.range)) == ("Wet", "Wet")
    editor.rename(path, "var We‸t,", "Damp")
    assert editor.texts[path] == (WEATHER + rest).replace("Wet", "Damp")


def test_a_rename_reaches_imports_and_importers_saved_or_not(tmp_path):
    (tmp_path / "parts").mkdir()
    pump, main, closed, unrelated = (tmp_path / name for name in ("parts/pump.bn", "main.bn", "top.bn", "other.bn"))
    pump.write_text("component Pump() { var Old }")
    closed.write_bytes('\ufeffimport "main.bn"\r\n# 🌧\r\nexpect P(L.Fail) = 0.1\r\n'.encode())
    unrelated.write_text("# This does not import main.bn.\nvar Fail; P(Fail) = 1")
    with Editor(tmp_path) as editor:
        editor.write(pump, "\ncomponent Pump() { var Fail; P(Fail) = 0.1 }")
        editor.write(main, 'import "parts/pump.bn"\nuse L = Pump()\nlet Fail = L.Fail')
        editor.rename(pump, "var ‸Fail", "Stop")
        assert editor.texts == {
            pump: "\ncomponent Pump() { var Stop; P(Stop) = 0.1 }",
            main: 'import "parts/pump.bn"\nuse L = Pump()\nlet Fail = L.Stop',
            closed: 'import "main.bn"\r\n# 🌧\r\nexpect P(L.Stop) = 0.1\r\n',
        }


def test_a_rename_that_would_break_another_model_of_the_same_import_is_refused(editor, opened, tmp_path):
    (tmp_path / "shared.bn").write_text("var A; P(A) = p")
    (tmp_path / "sister.bn").write_text('import "shared.bn"; const p = 0.2')
    path = opened('import "shared.bn"; const p = 0.1')
    with pytest.raises(JsonRpcException, match=r"an error at shared\.bn:1: there is no constant 'q'"):
        editor.rename(path, "const ‸p", "q")


def test_a_model_whose_import_is_broken_is_not_passed_over(editor, opened, tmp_path):
    (tmp_path / "other.bn").write_text('import "model.bn\nvar B; P(B) = k')
    with pytest.raises(JsonRpcException, match=r"other\.bn has too many errors, or an import that fails"):
        editor.rename(opened("const k = 0.1"), "const ‸k", "q")


def test_a_model_that_shares_only_another_edited_file_is_checked_too(editor, opened, tmp_path):
    (tmp_path / "shared.bn").write_text("var A; P(A) = p")
    (tmp_path / "main.bn").write_text('import "model.bn"; import "shared.bn"')
    (tmp_path / "cousin.bn").write_text('import "shared.bn"; const p = 0.2')
    (tmp_path / "loop.bn").symlink_to("loop.bn")
    with pytest.raises(JsonRpcException, match="there is no constant 'q'"):
        editor.rename(opened("const p = 0.1"), "const ‸p", "q")


def test_the_search_for_importers_is_bounded(tmp_path, monkeypatch):
    for name in "near.bn", "deep/far.bn", ".hidden/secret.bn":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert importers.model_files([tmp_path]) == ([tmp_path / "near.bn", tmp_path / "deep" / "far.bn"], True)
    monkeypatch.setattr(importers, "MAX_ENTRIES_SEARCHED", 3)
    assert importers.model_files([tmp_path]) == ([tmp_path / "near.bn"], False)


def numbers_of(text):
    """Return all that a model says apart from its names: marginals, edges, records, and how each `expect` fares."""
    document = compile_source(Source("model.bn", text))
    model, engine = document.model, Engine(document.model)
    names = [variable.member(0) if variable.index else name for name, variable in model.declarations.items()]
    marginals = [answers.posterior(engine, Posterior((n,), Evidence()), AUTO) for n in names if model.states(n)]
    number = {name: position for position, name in enumerate(model.declarations)}
    edges = [sorted((number[a], number[b]) for a, b in each) for each in (model.graph.edges, model.undirected)]
    records = len(model.latent), list(model.strengths.values()), [each.about for each in model.variables.values()]
    verdicts = [re.findall(r"\b0\.[0-9]{1,6}|^$", failure(each, engine) or "") for each in document.expectations]
    constants = sorted(map(Fraction, document.constants.values()))
    return np.concatenate(marginals).round(10).tolist(), edges, records, verdicts, constants, len(document.warnings)


@pytest.mark.parametrize("model", [*TRICKY, "casino", "monty_hall"])
def test_a_renamed_model_gives_the_same_answers(model):
    """Each definition gets a fresh name, which must be accepted, and names that are likely to clash."""
    text, generator = (TRICKY | BUNDLED)[model], random.Random(model)
    expected = numbers_of(text)
    occurrences = Occurrences(Snapshot(Source("model.bn", text), read_from_disk))
    words = [token for token in significant_tokens(text) if token.type in ("NAME", "STRING")]
    hostile = [*sorted({unquoted(word) for word in words}), "i", "t", "E", "not", "uniform", "true", "count", 'a"\\']
    definitions = {each.definition: [each] for word in words for each in occurrences.at(word.start_pos + 1)}
    definitions.pop(None, None)
    assert definitions
    for definition, meanings in definitions.items():
        for name in ["Fresh name", *generator.sample(hostile, 2)]:
            try:
                edits = renaming(definition_to_rename(meanings), name, [occurrences], read_from_disk)
            except Refusal:
                assert name != "Fresh name" or definition.fixed_because or definition.name[0].isdigit()
                continue
            renamed = text
            for span, new in reversed(edits):
                renamed = renamed[: span.start] + new + renamed[span.end :]
            assert numbers_of(renamed) == expected, (definition.name, name)
