"""Layout changes neither a model nor its errors, and the bulk terminals add nothing to the language."""

import gc
import re
import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings

import bnet
from bnet.diagnostics import Diagnostics
from bnet.language import distributions, numeric_rows, rows, tokens
from bnet.language.tokens import CLOSERS, OPENERS, opens_block, tokenize
from tests.mutation import mutated
from tests.networks import rngs

pytestmark = pytest.mark.filterwarnings("ignore::bnet.BnetWarning")

# Every table here can be decoded in bulk.
TEXT = """
index Words {a, "b, #c"}
var A {x, 1, "y -> z"}
var B
var C[Words]; var N real
P(A) = [0.25, 1/2, 0.2500000000000000001]
P(B | A) {
  1        -> 0.999999999999999999999
  x        -> [1e-5, .99999] worth 12
  "y -> z" -> 2/3
}
P(C[i] | i, B) {
  a,       true  -> 0.1
  a,       false -> 0
  "b, #c", true  -> 1
  "b, #c", false -> 3/7
}
P(N | B) {
  true  -> poisson(2.5)
  false -> poisson(0) worth 3
}
  var D {worth, P}; P(D | B) { true -> [1/3, 2/3]; false -> [0.1, 9E-1]}; var E
P(E | D) {P -> 1.
  worth -> 0.5; }
"""
SPACES = [" ", "\t", "   ", " \t", "\N{NO-BREAK SPACE}"]
NEWLINES = ["\n", "\r\n", "\n\n", ' # x -> [1, 0]; "}\n', "\n\t# 1/2, (\n"]


def laid_out(text, rng):
    """Return the same tokens with other spaces, line ends and comments between them."""
    parts, brackets = [], []
    for token in tokenize(text):
        if token in OPENERS:
            brackets.append(token)
        elif token in CLOSERS:
            brackets.pop()
        is_separator = token.type in ("NEWLINE", "SEMICOLON")
        parts.append(rng.choice([*NEWLINES, ";", " ;\n"]) if is_separator else token)
        is_in_list = bool(brackets) and not opens_block(brackets[-1])
        if is_in_list and token in (",", *OPENERS) and rng.random() < 0.3:
            parts.append(rng.choice(NEWLINES))
        parts.append(rng.choice(SPACES))
    return "".join(parts)


def tables(text):
    """Return, for each variable, its states, what each row is worth, and its parameters as fractions and floats."""
    model = bnet.loads(text)._document.model
    exact, floats = {}, []
    for name, family in model.families.items():
        cpd = family.distribution
        parameters = getattr(cpd, "rows", None)
        if parameters is None:
            exact[name] = type(cpd)
            continue
        values = parameters.fractions if hasattr(parameters, "fractions") else parameters.rates
        places = [(span.line, span.text) for span in parameters.origin.entries]
        exact[name] = family.parents, values[cpd.row_of].tolist(), str(parameters.origin.equivalent_sample_size), places
        floats += getattr(parameters, "floats", values).ravel().tolist()
    return model.variables, exact, floats


def without_places(loaded):
    variables, exact, floats = loaded
    return variables, {name: facts[:-1] for name, facts in exact.items()}, floats


def errors(text, monkeypatch):
    """Return each error's message with the tokens that it points at."""
    found = []
    with monkeypatch.context() as patch:
        record = Diagnostics.error

        def recording(self, span, message):
            found.append((re.sub(r"\s|#.*", "", span.text), message))
            record(self, span, message)

        patch.setattr(Diagnostics, "error", recording)
        with pytest.raises(bnet.ModelError):
            bnet.loads(text)
    return found


def outcome(text):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            variables, exact, floats = tables(text)
        except bnet.ModelError as error:
            return str(error), []
    return (variables, exact, [str(warning.message) for warning in caught]), floats


@settings(max_examples=25)
@given(rngs)
def test_every_layout_is_decoded_in_bulk_and_gives_the_same_model(rng):
    expected = without_places(tables(TEXT))
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(rows, "read_rows")
        patch.delattr(distributions, "read_rows")
        assert without_places(tables(laid_out(TEXT, rng))) == expected


def test_fractions_are_exact():
    net = bnet.loads(TEXT)
    assert net.ask("P(D = worth | B)", exact=True) == Fraction(1, 3)
    assert net.ask("P(not B | A = 1)", exact=True) == Fraction(1, 10**21)
    assert net.ask("P(not B | A = 1)") == pytest.approx(1e-21, rel=1e-12, abs=0)


def test_a_model_printed_without_its_text_keeps_its_fractions(tmp_path):
    net = bnet.loads("hmm W { var R; P(R[0]) = 1/3; P(R[t] | R[t-1]) { true -> [2/3, 1/3]; false -> 0.3 } }")
    net.hmm("W").unroll(2).save(tmp_path / "unrolled.bn")
    assert bnet.load(tmp_path / "unrolled.bn").ask("P(R[1])", exact=True) == Fraction(2, 9) + Fraction(1, 5)


@pytest.mark.parametrize(
    ("old", "new", "place", "message"),
    [
        ("[1/3, 2/3]", "[1/3, 1/3]", "[1/3,1/3]", "sum to 0.6666666667"),
        ("[1/3, 2/3]", "[1/3, 2/0]", "2/0", "zero"),
        ("[1/3, 2/3]", "[1/3, 1/3, 1/3]", "[1/3,1/3,1/3]", "has 3 numbers"),
        ("[0.1, 9E-1]", "[0.1, 0.9000011]", "[0.1,0.9000011]", "sum to 1.0000011"),
        ("[0.25, 1/2,", "[25, 1/2,", "25", "did you mean 25%"),
        ("3/7", "1.00000000000000001", "1.00000000000000001", "cannot be over 1"),
        ("3/7", "1e-400", "1e-400", "under the limit"),
        ("a,       false", "a, maybe", "maybe", "no state 'maybe'"),
        ("a,       false", "a", "a", "names 1 state"),
        ("poisson(2.5)", "poisson(2e15)", "2e15", "a rate lies"),
        ("poisson(2.5)", "poison(2.5)", "poison", "unknown function"),
        ("{x, 1,", "{x, 1, x,", "x", "listed twice"),
    ],
)
@settings(max_examples=5)
@given(rng=rngs)
def test_every_layout_gives_the_same_error_at_the_same_tokens(old, new, place, message, rng):
    text, patch = TEXT.replace(old, new), pytest.MonkeyPatch()
    ((found_place, found_message),) = expected = errors(text, patch)
    assert found_place == place
    assert message in found_message
    assert errors(laid_out(text, rng), patch) == expected


@pytest.mark.parametrize(
    "entry", [" [1.00000000000000001, 0]", "  [1.00000000000000001,\n0]", " {true: 1.00000000000000001}"]
)
def test_a_probability_that_rounds_to_one_is_accepted(entry):
    assert bnet.loads(f"var A; P(A) ={entry}").ask("P(A)", exact=True) == 1


def test_a_sum_at_the_edge_of_the_tolerance_is_judged_exactly():
    assert bnet.loads("var A; P(A) = [0.5, 0.500001]").ask("P(A)", exact=True) == Fraction(500000, 1000001)
    with pytest.raises(bnet.ModelError, match="not 1"):
        bnet.loads("var A; P(A) = [0.5, 0.50000100000000000000001]")


def test_only_the_rows_that_fail_the_screen_are_checked_exactly():
    checked = []
    probabilities = np.array([[0.5, 0.5], [0.5, 0.6], [1.5, -0.5], [0, 1], [np.nan, 1], [1 + 1e-8, 0]])
    numeric_rows.recheck_doubtful_rows(probabilities, checked.append)
    assert checked == [1, 2, 4, 5]


@settings(max_examples=40)
@given(rngs)
def test_bulk_terminals_agree_with_ordinary_tokens_on_damaged_text(rng):
    text = mutated(rng.choice([TEXT, laid_out(TEXT, rng)]), rng)
    # A bulk terminal takes any word(number), so an unknown word is reported later, with other errors in its wake.
    assume(set(re.findall(r"(\w+)\s*\(", text)) <= {"P", "poisson"})
    result, floats = outcome(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokens, "_bulk_candidate", lambda *context: None)
        expected, expected_floats = outcome(text)
    assert result == expected
    assert floats == pytest.approx(expected_floats, rel=1e-14, abs=0)


def test_text_that_only_looks_like_a_table_is_read_token_by_token():
    net = bnet.loads("var A {a, b}; P(A) = [1/4, 3/4]\nlet B = A in {a}\nexpect P(B) = 1/4")
    assert net.ask("P(B)") == 0.25
    with pytest.raises(bnet.ModelError, match=r"1:17: error: expected a statement.*not 'a'"):
        bnet.loads("component C() { a -> 0.5 }")


def test_loading_leaves_the_garbage_collector_on():
    with pytest.raises(bnet.ModelError):
        bnet.loads("var")
    assert gc.isenabled()
