"""Long events, and the hints for what is not one."""

from fractions import Fraction

import pytest
from hypothesis import assume, given

import bnet
from tests.networks import rngs


@given(rng=rngs)
def test_many_tests_of_one_variable_mean_what_each_does(rng):
    states = [f"s{state}" for state in range(30)]
    net = bnet.loads(f"var X {{{', '.join(states)}}}; var B; P(X) = uniform; P(B) = 0.5")
    excluded, listed = rng.sample(states, 12), rng.sample(states, 20)
    tests = [*(f"X != {state}" for state in excluded), f"X in {{{', '.join(listed)}}}", "B"]
    rng.shuffle(tests)
    left = set(listed) - set(excluded)
    assume(left)
    assert net.ask(f"P({' and '.join(tests)})", exact=True) == Fraction(len(left), 60)
    assert net.ask(f"P(X = {min(left)} | {', '.join(tests)})", exact=True) == Fraction(1, len(left))
    opposites = [test.replace("!=", "=") if "!=" in test else f"not {test}" for test in tests]
    assert net.ask(f"P({' or '.join(opposites)})", exact=True) == 1 - Fraction(len(left), 60)


@pytest.mark.parametrize(
    ("statement", "hint"),
    [
        ("let C = A && B", "write 'and'$"),
        ("let C = A || B", "write 'or'$"),
        ("var C; P(C | A & B) = 0.5", "write 'and', or a comma$"),
    ],
)
def test_a_hint_offers_only_what_is_allowed_there(statement, hint):
    with pytest.raises(bnet.ModelError, match=f"(?m){hint}"):
        bnet.loads(f"var A, B; P(A) = 0.5; P(B) = 0.5; {statement}")
