import numpy as np
import pytest
from hypothesis import given

import bnet
from bnet.expressions.affine import floats
from bnet.expressions.evaluation import value_at
from bnet.language.printer import model_text
from tests.networks import rngs

START = """var A; var G {a, b, c}; var X, Y real; var V real[2]
P(A) = 0.5; P(G) = uniform; P(X) = normal(0, 1); P(Y) = normal(0, 1); P(V) = normal(0, 1)
"""


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("var Z real; P(Z | A, X) { true, * -> normal(X, 1); false, * -> normal(X, 2) }", "no pattern for it"),
        ("var Z real; P(Z | A, X) { true -> normal(X, 1) }", "no row for A = false"),
        ("var Z real; P(Z | X) = normal(Y, 1)", "'Y' is not among the parents"),
        ("var Z real; P(Z | X) = normal(X, -1)", "a standard deviation is 0, or else positive"),
        ("var Z real; P(Z | X) = normal(X / 0, 1)", "division by zero"),
        ("var Z real; P(Z | X) = normal(X)", "normal takes 2 arguments"),
        ("var Z real; P(Z | X) = X + 1", "give it normal"),
        ("var Z real; P(Z | X) = normal(1e200 * X, 1)", "over the limit of 1e150"),
        ("var Z real; P(Z | X) = normal(X^2, -1)", "a standard deviation is 0, or else positive"),
        ("var Z real; P(Z | V) = normal(V, 1)", "'V' is a vector"),
        ("var Z real; P(Z) = mixture(0.5: exactly(0), rest: normal(1, 1))", r"write normal\(value, 0\)"),
        ("let Z = V + 1", "'V' is a vector"),
        ("let Z = X and A", "'X' is continuous, so it has no states"),
        ("let Z = 1 / count(X > 0)", "this may fail"),
        ("var Z; P(Z | X) = noisy_or(X: 0.5)", "'X' is continuous"),
        ("var Z {a, b, c}; P(Z | X) = logistic(X)", "one number is for Boolean variables"),
        ("var Z {a, b, c}; P(Z | X) = [logistic(X), rest]", "this list has 2 numbers"),
        ("var Z; P(Z | X) = normal(X, 1)", "'Z' is discrete"),
        ("var Z; P(Z | X) = 1.5", "cannot be over 1"),
    ],
)
def test_a_faulty_table_gets_a_located_error(statement, message):
    with pytest.raises(bnet.ModelError, match=f"<text>:3:[0-9]+: error: .*{message}"):
        bnet.loads(START + statement)


@pytest.mark.parametrize(
    "statement",
    [
        "var Z real; P(Z | G, X) { a -> normal(-2.5 * X - 1, 1); * -> mixture(1/3: normal(X, 1), rest: normal(2, 3)) }",
        "var Z real; P(Z | X, A) = normal(if A then X else 1 - X, 1 + A)",
        "var Z real; P(Z | X, G) { a -> normal(exp(-X^2), abs(X) + 1); * -> exactly(X / 3) }",
        "var Z real; P(Z | Y, X) = gamma(2, exp(X) + Y^2)",
        "var Z {a, b, c}; P(Z | X) = {c: logistic(X) / 2, a: rest}",
        "let Z = count(X > 0, abs(Y) <= 1, A)",
        "let Z = max(X, Y) * (G = b) - X",
    ],
)
def test_a_model_is_printed_with_nothing_lost(statement):
    net = bnet.loads(START + statement)
    printed = bnet.loads(model_text(net._document.model))
    first, second = (each.sample(200, seed=1)["Z"].tolist() for each in (net, printed))
    assert first == second
    assert len(set(first)) > 1


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["K", "L", "2", "0.5", "(K > L)"])
    a, b, c = (random_expression(rng, depth - 1) for _ in range(3))
    forms = [f"{a} + {b} - {c}", f"{a} * {b}", f"{a} / (1 + {b}^2)", f"-{a}", f"min({a}, {b})", f"sum({a}, {b}, {c})"]
    forms += [f"sqrt(abs({a}))", f"logistic({a})", f"if K > 0 and log(K) < 0.5 or L == 1 then {a} else {b}"]
    return f"({rng.choice(forms)})"


@given(rngs)
def test_floats_agree_with_fractions(rng):
    document = bnet.loads("var K, L {-2..2}; P(K) = uniform; P(L) = uniform")._document
    quantity = document.query(f"E({random_expression(rng, 2)})").quantity
    first, second = np.divmod(np.arange(25), 5)
    expected = [float(value_at(quantity, {"K": one, "L": other})) for one, other in zip(first, second, strict=True)]
    assert floats(quantity, {"K": first, "L": second}, 25) == pytest.approx(expected)
