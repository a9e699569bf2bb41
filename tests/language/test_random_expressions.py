"""Random expressions, each written both as `.bn` text and as a Python function of fractions, against brute force."""

import itertools
import math
import operator
import pickle
import re
from collections import defaultdict
from fractions import Fraction

import pytest
from hypothesis import given, settings

import bnet
from bnet.diagnostics import Source
from bnet.expressions import reachability, value_tables
from bnet.language import rows
from bnet.language.formatter import formatted
from bnet.language.printer import model_text
from tests.networks import EXACT_METHODS, rngs

F = Fraction
HEAD = """
const k = 3/2
var A, U[3]; var X {-1..1}; var Y {0, 0.5, 4}; var L {low, mid, high}
P(A) = 1/3; P(U[i] | A) { true -> 1/5; false -> 1/2 }
P(X | A) { true -> [1/2, 1/3, 1/6]; false -> uniform }; P(Y) = [1/7, 2/7, 4/7]; P(L) = [0.2, 0.3, 0.5]
"""
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}
RELATIONS["!="] = operator.ne


def all_worlds():
    truths = [True, False]
    for a, *up, x, y, level in itertools.product(truths, truths, truths, truths, range(3), range(3), range(3)):
        weight = F(1, 3) if a else F(2, 3)
        for is_up in up:
            weight *= (F(1, 5) if is_up else F(4, 5)) if a else F(1, 2)
        weight *= [F(1, 2), F(1, 3), F(1, 6)][x] if a else F(1, 3)
        weight *= [F(1, 7), F(2, 7), F(4, 7)][y] * [F(2, 10), F(3, 10), F(5, 10)][level]
        yield {"A": a, "U": up, "X": F(x - 1), "Y": [F(0), F(1, 2), F(4)][y], "L": level}, weight


WORLDS = list(all_worlds())
NUMBERS = [
    ("X", lambda w: w["X"]),
    ("Y", lambda w: w["Y"]),
    ("A", lambda w: F(w["A"])),
    ("U[1]", lambda w: F(w["U"][1])),
    ("2", lambda w: F(2)),
    ("k", lambda w: F(3, 2)),
    ("count(U)", lambda w: F(sum(w["U"]))),
    ("count(not U, A)", lambda w: F(3 - sum(w["U"]) + w["A"])),
    ("sum(U * Y)", lambda w: sum(w["U"]) * w["Y"]),
    ("max(U)", lambda w: F(max(w["U"]))),
]
EVENTS = [
    ("A", lambda w: w["A"]),
    ("U[0]", lambda w: w["U"][0]),
    ("X = -1", lambda w: w["X"] == -1),
    ("X != Y", lambda w: w["X"] != w["Y"]),
    ("X in {0..1}", lambda w: w["X"] >= 0),
    ("L >= mid", lambda w: w["L"] >= 1),
    ("high > L", lambda w: w["L"] < 2),
    ("any(U)", lambda w: any(w["U"])),
    ("all(U, A)", lambda w: all(w["U"]) and w["A"]),
    ("xor(U)", lambda w: sum(w["U"]) % 2 == 1),
]


def number(rng, depth):
    if depth == 0:
        return rng.choice(NUMBERS)
    (a, f), (b, g), (c, h) = (number(rng, rng.randrange(depth)) for _ in range(3))
    test, holds = event(rng, depth - 1)
    sign, other = rng.choice("++--**/"), rng.choice("+-")
    return rng.choice(
        [
            (f"({a} {sign} {b})", lambda w: ARITHMETIC[sign](f(w), g(w))),
            (f"({a} {other} {b} {other} {c})", lambda w: ARITHMETIC[other](ARITHMETIC[other](f(w), g(w)), h(w))),
            (f"({a} {other} {b} * {c})", lambda w: ARITHMETIC[other](f(w), g(w) * h(w))),
            (f"(-{a}^2)", lambda w: -(f(w) ** 2)),
            (f"abs({a})", lambda w: abs(f(w))),
            (f"floor({a})", lambda w: F(math.floor(f(w)))),
            (f"min({a}, {b})", lambda w: min(f(w), g(w))),
            (f"max({a}, {b}, {c})", lambda w: max(f(w), g(w), h(w))),
            (f"(0 + (if {test} then {a} else {b}))", lambda w: f(w) if holds(w) else g(w)),
            (f"(if {b} == 0 then 0 else {a} / {b})", lambda w: F(0) if g(w) == 0 else f(w) / g(w)),
        ]
    )


def event(rng, depth):
    if depth == 0:
        return rng.choice(EVENTS)
    (a, f), (b, g), (c, h) = (event(rng, rng.randrange(depth)) for _ in range(3))
    (x, left), (y, right) = (number(rng, depth - 1) for _ in range(2))
    relation = rng.choice(list(RELATIONS))
    comparison = (f"({x} + 0 {relation} {y})", lambda w: RELATIONS[relation](left(w), right(w)))
    return rng.choice(
        [
            comparison,
            comparison,
            (f"(not {a})", lambda w: not f(w)),
            (f"({a} or {b} xor {c})", lambda w: f(w) or g(w) != h(w)),
            (f"({a} xor {b} and {c})", lambda w: f(w) != (g(w) and h(w))),
            (f"(if {a} then {b} else {c})", lambda w: g(w) if f(w) else h(w)),
            (f"(count({a}, {b}, {c}) >= 2)", lambda w: [f(w), g(w), h(w)].count(True) >= 2),
        ]
    )


def distribution(function, condition=lambda world: True):
    """Return the probability of each value in ascending order, or None if one divides by zero."""
    weights = defaultdict(Fraction)
    try:
        for world, weight in WORLDS:
            if condition(world):
                weights[function(world)] += weight
    except ZeroDivisionError:
        return None
    return {value: weights[value] / sum(weights.values()) for value in sorted(weights)}


def defined(make, rng, depth):
    while distribution((pair := make(rng, depth))[1]) is None:
        pass
    return pair


def fails_where_it_says(error, function):
    """Check that the function divides by zero in every world that has the states which the message names."""
    named = re.search(r"division by zero(?:, where (.*))?", str(error))[1] or "X in {-1..1}"
    net = bnet.loads(HEAD)
    weight = 0
    for world, probability in WORLDS:
        try:
            function(world)
        except ZeroDivisionError:
            weight += probability
    return 0 < net.ask(f"P({named})", exact=True) <= weight


@settings(max_examples=150)
@given(rngs)
def test_a_let_has_the_values_that_occur_with_their_probabilities(rng):
    text, function = number(rng, 3)
    source, expected = f"{HEAD}let Z = 0 + {text}", distribution(function)
    if expected is None:
        with pytest.raises(bnet.ModelError, match="division by zero") as raised:
            bnet.loads(source)
        assert fails_where_it_says(raised.value, function)
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(value_tables, "_FEWEST_PAIRS_FOR_NUMPY", rng.choice([1, 64]))
        net = bnet.loads(rng.choice([source, formatted(Source("model", source))]))
    net = rng.choice([net, pickle.loads(pickle.dumps(net))])
    assert [Fraction(state) for state in net.variables["Z"].states] == list(expected)
    for method in "enumeration", "elimination":
        assert list(net.ask("table(Z)", exact=True, method=method).values()) == list(expected.values())


@given(rngs)
def test_a_large_expression_may_keep_impossible_values_but_has_the_right_probabilities(rng):
    text, function = defined(number, rng, 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reachability, "_MOST_ROWS", 30)
        try:
            net = bnet.loads(f"{HEAD}let Z = 0 + {text}")
        except bnet.ModelError as error:
            assert "may fail" in str(error)  # noqa: PT017
            return
    answer = net.ask("table(Z)", exact=True)
    assert {Fraction(state): value for state, value in answer.items() if value} == distribution(function)


@given(rngs)
def test_events_on_both_sides_of_the_bar(rng):
    (subject, holds), (evidence, is_given) = defined(event, rng, 3), defined(event, rng, 2)
    net = bnet.loads(f"{HEAD}let Z = {subject}")
    expected = distribution(holds, is_given)
    if not expected:
        with pytest.raises(bnet.ImpossibleEvidence):
            net.ask(f"P({subject} | {evidence})")
        return
    for query in f"P({subject} | {evidence})", f"P(Z | {evidence})":
        assert net.ask(query, exact=True) == expected.get(True, 0)
        assert net.ask(query, method=rng.choice(EXACT_METHODS)) == pytest.approx(expected.get(True, 0), abs=1e-14)


@given(rngs)
def test_expectations_deviations_and_quantiles(rng):
    (text, function), (evidence, is_given) = defined(number, rng, 3), defined(event, rng, 1)
    expected = distribution(function, is_given)
    if not expected:
        return
    net, method = bnet.loads(HEAD), rng.choice(EXACT_METHODS)
    mean = sum(value * probability for value, probability in expected.items())
    variance = sum((value - mean) ** 2 * probability for value, probability in expected.items())
    assert net.ask(f"E({text} | {evidence})", exact=True) == mean
    assert net.ask(f"E[{text} | {evidence}]", method=method) == pytest.approx(mean, abs=1e-12)
    assert net.ask(f"sd({text} | {evidence})", method=method) == pytest.approx(math.sqrt(variance), abs=1e-12)
    cumulative = list(itertools.accumulate(expected.values()))
    level = rng.choice([0, F(1, 2), F(9, 10), rng.choice(cumulative)])
    quantile = next(value for value, total in zip(expected, cumulative, strict=True) if total >= level)
    assert net.ask(f"quantile({text}, {level} | {evidence})", method=method) == float(quantile)


@given(rngs)
def test_a_cell_is_worked_out_for_each_state_of_the_parents(rng):
    text, function = defined(number, rng, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "_MOST_CONFIGURATIONS_LISTED", rng.choice([1, 4096]))
        net = bnet.loads(f"{HEAD}var Z; P(Z | L, U, Y, X, A) = 1 / (1 + abs({text}) + 0 * A)")
    net = rng.choice([net, pickle.loads(pickle.dumps(net))])
    expected = sum(value * p for value, p in distribution(lambda w: 1 / (1 + abs(function(w)))).items())
    for method in "enumeration", "elimination":
        assert net.ask("P(Z)", exact=True, method=method) == expected


@given(rngs)
def test_an_expression_is_printed_with_its_meaning(rng):
    text, _ = defined(rng.choice([number, event]), rng, 3)
    net = bnet.loads(f"{HEAD}let Z = {text}")
    printed = bnet.loads(model_text(net._document.model))
    query = "table(Z, X, A, L)"
    assert printed.ask(query, exact=True).to_dict() == net.ask(query, exact=True).to_dict()
