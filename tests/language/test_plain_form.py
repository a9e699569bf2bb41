"""The shortcut for statements that programs write must mean just what the grammar does."""

import re

import pytest
from hypothesis import given

import bnet
from bnet.language import plain
from tests.mutation import mutated
from tests.networks import chances

TEXT = """
index Words {a, "b, c"}
var A {x, 1, "y z"}
var B
var C[Words]; var N real
P(A) = [0.25, 1/2, 0.2500000000000000001]
P(B | A) {
  1     -> 0.999999999999999999999
  x     -> [1e-5, 0.99999] worth 12
  "y z" -> 2/3
}
P(C[i] | i, B) {
  a,      true  -> 0.1
  a,      false -> 0
  "b, c", true  -> 1
  "b, c", false -> 3/7
}
P(N | B) {
  true  -> poisson(2.5)
  false -> poisson(0)
}
  var D; P(D | B) { true -> 0.25; false -> [0.1, 0.9]}; var E
P(E | D) {true -> 1
  false -> 0.5; }
"""


def meaning(text):
    try:
        net = bnet.loads(text)
        joint = net.ask(f"table({', '.join(map(net._document.model.spell, net._document.model.discrete))})", exact=True)
        return joint.to_dict(), pytest.approx(joint.array.astype(float), rel=1e-14), net.query(joint.variables).array
    except bnet.BnetError as error:
        return type(error), None, None


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
@given(chances)
def test_it_agrees_with_the_grammar_on_damaged_text(chance):
    for text in TEXT, *(mutated(TEXT, chance) for _ in range(3)):
        exact, rounded, floats = meaning(text)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(plain, "STATEMENT", re.compile("(?!)"))
            assert exact == meaning(text)[0]
        assert floats is None or floats == rounded


def test_it_is_taken():
    assert len(plain.STATEMENT.findall(TEXT)) == 11
