"""The front end, as an editor would use it: diagnostics, symbols and a partial model, and never an exception."""

from pathlib import Path

import pytest
from hypothesis import given, settings

import bnet
from bnet.diagnostics import MAX_ERRORS, Source
from bnet.files import bundled
from bnet.language.compiler import analyse
from tests.mutation import mutated
from tests.networks import rngs

HALF_WRITTEN = """const rate = 0.1
var Rain, Wet, Slip
P(Rain) = rate
P(Wet | Rain) { true -> 1.5; false -> 0.1 }
P(Slip | Wet) { * -> 0.2; true -> 0.3 }
var Late {yes,
component Pump() { var Fail; P(Fail) = 0.1 }
use Left = Pump
hmm Tide { var High; P(High[t]) = 0.5 }
"""
FROZEN = Path(__file__).parents[1] / "formats" / "frozen"
TEXTS = [
    path.read_text(encoding="utf-8")
    for path in (*sorted(FROZEN.glob("*.bn")), bundled("models") / "casino.bn", bundled("models") / "bigram.bn")
]


def test_a_half_written_text_gives_diagnostics_symbols_and_a_partial_model():
    diagnostics, symbols, document = analyse(Source("draft.bn", HALF_WRITTEN))
    assert [(each.span.line, each.severity, each.span.text) for each in diagnostics] == [
        (4, "error", "1.5"),
        (6, "error", "{"),
        (5, "warning", "true -> 0.3"),
    ]
    assert {symbol.name: (symbol.kind, symbol.span.line) for symbol in symbols} == {
        "rate": ("constant", 1),
        "Rain": ("variable", 2),
        "Wet": ("variable", 2),
        "Slip": ("variable", 2),
        "Pump": ("component", 7),
        "Left": ("instance", 8),
        "Left.Fail": ("variable", 7),
        "Tide": ("template", 9),
        "Tide.High": ("variable", 9),
    }
    assert sorted(document.model.graph.edges) == [("Rain", "Wet"), ("Wet", "Slip")]
    assert (document.model.unlearned, list(document.model.templates)) == (["Wet"], ["Tide"])


def test_imports_come_from_the_given_reader():
    def read_import(path):
        if path.name != "unsaved.bn":
            raise bnet.ModelError(f"{path.name} is not open")
        return Source(str(path), "var A; P(A) = 0.5")

    analysis = analyse(Source("main.bn", 'import "unsaved.bn"\nlet B = not A'), read_import)
    assert not list(analysis.diagnostics)
    assert [(symbol.name, symbol.span.source.name) for symbol in analysis.symbols] == [
        ("A", "unsaved.bn"),
        ("B", "main.bn"),
    ]

    analysis = analyse(Source("main.bn", 'import "gone.bn"\nvar C; P(C | A) { * -> 0.5 }'), read_import)
    assert [each.message for each in analysis.diagnostics] == ["gone.bn is not open"]
    assert list(analysis.document.model.variables) == ["C"]


def test_after_too_many_errors_the_variables_are_still_known():
    text = "\n".join(f"var V{number}; P(V{number}) = 2" for number in range(100))
    diagnostics, symbols, document = analyse(Source("draft.bn", text))
    assert len(list(diagnostics)) == MAX_ERRORS
    assert len(symbols) == len(document.model.variables) == 100


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
@settings(max_examples=80)
@given(rngs)
def test_damaged_text_is_analysed_without_raising_and_as_loading_judges_it(rng):
    text = mutated(rng.choice(TEXTS), rng)
    diagnostics, symbols, document = analyse(Source("<text>", text))
    errors = [each.message for each in diagnostics if each.severity == "error"]
    assert set(document.model.variables) <= {symbol.name for symbol in symbols}
    if errors:
        with pytest.raises(bnet.ModelError) as refusal:
            bnet.loads(text)
        assert str(refusal.value).count(": error: ") == len(errors)
    else:
        assert bnet.loads(text).variables == document.model.variables
