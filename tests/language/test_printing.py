import json
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pygments.lexers import get_lexer_for_filename
from pygments.token import Error, Keyword

import bnet
from bnet.diagnostics import Source
from bnet.files import bundled
from bnet.formats.registry import example_names, example_path
from bnet.language.formatter import formatted
from bnet.language.tokens import FUNCTIONS, KEYWORDS, tokenize
from tests.networks import awkward_names, built, cases, renaming, rngs

FROZEN = Path(__file__).parents[1] / "formats" / "frozen" / "version1.bn"
MODELS = [FROZEN, *map(example_path, example_names())]


def fmt(text):
    return formatted(Source("model", text))


def meaning(text):
    return [token.rstrip() for token in tokenize(text) if token.type != "NEWLINE"]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
@settings(max_examples=5)
@given(rng=rngs)
def test_formatting_undoes_spacing_keeps_every_token_and_is_idempotent(path, rng):
    text = path.read_text(encoding="utf-8")
    spaced = "".join(token + " " * rng.randint(1, 3) for token in tokenize(text))
    assert fmt(spaced) == fmt(text) == fmt(fmt(text))
    assert meaning(fmt(text)) == meaning(text)


def test_the_fmt_command(run):
    Path("m.bn").write_text("var A,B#two\n\n\nP( A )=1 / 3\nP(B|A){\ntrue->1-1e-3\n   *  ->0}")
    assert run("fmt", "--check", "m.bn")[0] == 1
    assert run("fmt", "m.bn")[0] == run("fmt", "--check", "m.bn", *example_names())[0] == 0
    expected = "var A, B  #two\n\nP(A) = 1/3\nP(B | A) {\n  true -> 1 - 1e-3\n  *    -> 0 }\n"
    assert Path("m.bn").read_text() == expected


def test_saving_keeps_compact_forms_and_fractions(run):
    bnet.load(FROZEN).save("copy.bn")
    assert meaning(Path("copy.bn").read_text(encoding="utf-8")) == meaning(FROZEN.read_text(encoding="utf-8"))
    assert run("check", "copy.bn")[0] == 0


@given(case=cases(), names=st.lists(awkward_names, min_size=10, max_size=10, unique=True))
def test_built_printed_and_parsed_is_the_same_model(tmp_path_factory, case, names):
    spec = case[0]
    new = renaming(names)
    path = tmp_path_factory.mktemp("saved") / "model.bn"
    built(spec, names).save(path)
    net = bnet.load(path)
    assert net.name == names[0]
    assert {name: each.states for name, each in net.variables.items()} == {
        new(name): tuple(map(new, states)) for name, states in spec.states.items()
    }
    expected = [float(value) for value in spec.posterior(list(spec.states))]
    assert net.query(list(net.variables), method="enumeration").array.ravel().tolist() == expected


def test_the_builder_takes_mappings_arrays_and_wildcards():
    builder = bnet.Builder().add("Sky", {"clear": Fraction(2, 3), "grey": Fraction(1, 3)})
    builder.add("Rain", np.array([[0.1, 0.9], [0.7, 0.3]]), parents=["Sky"])
    builder.add("Wet", {(..., True): 1, (..., ...): 0.5}, parents=["Sky", "Rain"])
    assert builder.build().ask("P(Wet)", exact=True) == Fraction(13, 20)
    with pytest.raises(bnet.ModelError, match="add 'Sun' before"):
        builder.add("Warm", {True: 1, False: 0}, parents=["Sun"])
    with pytest.raises(bnet.ModelError, match=r"sum to 0\.9"):
        builder.add("Wind", [0.5, 0.4]).build()


def test_pygments_finds_the_lexer():
    tokens = list(get_lexer_for_filename("model.bn").get_tokens(FROZEN.read_text(encoding="utf-8")))
    assert (Keyword, "component") in tokens
    assert Error not in dict(tokens)


def test_the_editor_grammar_knows_every_keyword():
    patterns = json.loads((bundled("grammars") / "bn.tmLanguage.json").read_text())["patterns"]
    for word in KEYWORDS:
        text = word + "(" if word in FUNCTIONS else word
        first = next(pattern for pattern in patterns if re.match(pattern["match"], text))
        assert first["name"].startswith(("keyword", "support"))
