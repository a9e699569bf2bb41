"""The derivatives by named constants, against closed forms."""

import math
import pickle
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnet


def derivatives(text, query, **options):
    net = bnet.loads(text) if isinstance(text, str) else text
    ranking = net.sensitivity(query, **options)
    return {item.parameter: item.derivative for item in ranking if not item.parameter.startswith("P(")}


def close(expected, rel=1e-11):
    return pytest.approx(expected, rel=rel, abs=0)


def test_constants_are_ranked_among_the_entries_with_their_places():
    ranking = bnet.loads("var A, B\nconst p = 0.2\nP(A) = p\nP(B) = p\nconst idle = 3").sensitivity("P(A, B)")
    rows = [(item.parameter, item.value, round(item.derivative, 12), item.file, item.line) for item in ranking]
    assert rows == [("p", 0.2, 0.4, "<text>", 2), ("P(A)", 0.2, 0.2, "<text>", 3), ("P(B)", 0.2, 0.2, "<text>", 4)]


def test_through_other_constants_and_the_arguments_of_components():
    text = """
    const p = 0.3; const q = 1 - p; const r = q ^ 2
    component Part(wear) { const half = wear / 2; var Worn; P(Worn) = half }
    use Left = Part(r); use Right = Part(2 * p)
    """
    assert derivatives(text, "P(Left.Worn, Right.Worn)") == close(
        {
            "p": (0.49 - 2 * 0.7 * 0.3) / 2,
            "q": 0.7 * 0.3,
            "r": 0.15,
            "Left.half": 0.3,
            "Right.wear": 0.245 / 2,
            "Right.half": 0.245,
        }
    )


@pytest.mark.parametrize("p", ["0", "1e-200", "1e-9", "0.4", "1"])
def test_a_noisy_or_over_a_plate_from_edge_to_edge(p):
    text = f"const p = {p}; const n = 3; const s = 1/2; var C[n], E; P(C[i]) = p; P(E | C) = noisy_or(C: s)"
    p = float(p)
    expected = {"p": 1.5 * (1 - p / 2) ** 2, "s": 3 * p * (1 - p / 2) ** 2}
    assert derivatives(text, "P(E)") == close({name: value for name, value in expected.items() if value})


def test_tiny_and_nearly_certain_probabilities():
    text = "const p = 1e-100; var A, B; P(A) = p ^ 2; P(B) = 1 - p"
    assert derivatives(text, "P(A)") == close({"p": 2e-100})
    assert derivatives(text, "P(B or not A)") == close({"p": -3e-200})


@pytest.mark.parametrize("p", [0, 0.1])
def test_a_joint_table(p):
    text = f"const p = {p}; var A, B; P(A, B) {{ true, true -> p; true, false -> 0; false, true -> 0.5; *, * -> rest }}"
    assert derivatives(text, "P(A | B)") == close({"p": 0.5 / (p + 0.5) ** 2}, rel=1e-7)


@pytest.mark.parametrize(("centre", "scale"), [(0, 1), (0, 1e-9), (0, 1e9), (1e6, 1)])
def test_normal_densities(centre, scale):
    text = f"""
    const mean = {centre}; const sd = {2 * scale}; const prior = 0.5
    var A; var X[2] real; P(A) = prior
    P(X[i] | A) {{ true -> normal(mean, sd); false -> normal({centre + scale}, {scale}) }}
    """
    readings = [0.5, 3]
    odds = math.prod(math.exp((x - 1) ** 2 / 2 - x**2 / 8) / 2 for x in readings)
    slope = odds / (1 + odds) ** 2
    expected = {
        "mean": slope * sum(x / 4 for x in readings) / scale,
        "sd": slope * sum(x**2 / 8 - 1 / 2 for x in readings) / scale,
        "prior": slope * 4,
    }
    found = derivatives(text, "P(A)", given={"X": [centre + x * scale for x in readings]})
    assert found == close(expected, rel=1e-6)


def test_a_rate_of_zero_and_the_weight_of_a_mixture():
    text = "const r = 0; var A; var N real; P(A) = 0.5; P(N | A) { true -> poisson(r); false -> poisson(2) }"
    assert derivatives(text, "P(A | N = 1)") == close({"r": math.exp(2) / 2}, rel=1e-6)
    text = """const w = 0.25; var A; var X real; P(A) = 0.5
    P(X | A) { true -> mixture(w: normal(0, 1), rest: normal(100, 1)); false -> normal(0, 1) }"""
    assert derivatives(text, "P(A | X = 0)") == close({"w": 1 / 1.25**2}, rel=1e-6)


def test_templates_and_state_diagrams():
    text = "const stay = 0.9; hmm H { var X; P(X[0]) = 1; P(X[t] | X[t-1]) { true -> stay; false -> 0 } }"
    assert derivatives(text, "P(X[3])") == close({"stay": 3 * 0.81})
    text = "const stay = 0.9; hmm H { start -> a; a -> {a: stay, b: rest}; b -> b }"
    assert derivatives(text, "P(State[3] = a)") == close({"stay": 3 * 0.81})


def test_members_with_tables_of_their_own_and_rows_by_the_index():
    text = """const a = 0.2; const b = 0.3; const c = 0.5; var X[3]
    P(X[0]) = c; P(X[i] | i) { 1 -> a; * -> b }"""
    assert derivatives(text, "P(X[0], X[1], X[2])") == close({"a": 0.15, "b": 0.1, "c": 0.06})
    assert derivatives(text, "P(X[0], X[1] | do(X[0]))") == close({"a": 1})


def test_learned_rows_no_longer_depend_on_a_constant():
    net = bnet.loads("var A, B\nP(A) = p\nP(B | A) {\ntrue -> p\nfalse -> 0 }\nconst p = 0.5")
    fitted = net.fit({"A": [True, True, True, True, False], "B": [True, False, False, False, False]}, only="B")
    for each in fitted, pickle.loads(pickle.dumps(fitted)):
        assert derivatives(each, "P(B)") == close({"p": 0.25})
        assert [item.line for item in each.sensitivity("P(B)") if item.parameter == "p"] == [6]


def test_constants_without_a_derivative_or_without_effect_are_left_out():
    text = """const n = 2; const m = n / 2; const root = 0; const top = 0.5; const flat = 0; const far = 0.3
    var A[2 * m], B, C, D, E; P(A[i]) = 1 / n; P(B) = root ^ 0.5; P(C) = top * (1 - top); P(D) = flat ^ 3; P(E) = far"""
    assert derivatives(text, "P(A[0] or B or C or D | E)") == {}
    assert derivatives("const w = 0.5; var A; P(A) = w", "P(A | A = likelihood(true: w, false: 1))") == {}


def test_hundreds_of_constants():
    count = 300
    strengths = [(number + 1) / 1e5 for number in range(count)]
    lines = [f"const s{number} = {value}; var C{number}; P(C{number}) = p" for number, value in enumerate(strengths)]
    parents, causes = (", ".join(form.format(number) for number in range(count)) for form in ("C{0}", "C{0}: s{0}"))
    found = derivatives("\n".join([*lines, f"const p = 0.5; var E; P(E | {parents}) = noisy_or({causes})"]), "P(E)")
    none = math.prod(1 - strength / 2 for strength in strengths)
    expected = {f"s{number}": none / (2 - strength) for number, strength in enumerate(strengths)}
    assert found == close({**expected, "p": sum(none * strength / (1 - strength / 2) for strength in strengths)})


CELLS = st.sampled_from(["a", "b", "c", "1 - a", "a * b", "c / (1 + a)", "b ^ 2", "0.3"])


@settings(max_examples=20)
@given(cells=st.lists(CELLS, min_size=6, max_size=6), query=st.sampled_from(["A | C", "B or C", "C | do(B)", "B | C"]))
def test_derivatives_equal_the_differences_of_exact_answers(cells, query):
    text = """const a = 1/5; const b = 2/3; const c = a + b / 2; var A, B, C
    P(A) = {}; P(B | A) {{ true -> {}; false -> {} }}; P(C | A, B) = noisy_or(A: {}, B: {}, leak: {} / 2)"""
    net, step = bnet.loads(text.format(*cells)), Fraction(1, 10**30)
    found = derivatives(net, f"P({query})")
    for name, value in ("a", Fraction(1, 5)), ("b", Fraction(2, 3)), ("c", Fraction(8, 15)):
        before, after = (
            each.ask(f"P({query})", exact=True) for each in (net, net.with_constants(**{name: value + step}))
        )
        assert found.get(name, 0) == pytest.approx(float((after - before) / step), abs=1e-11)


@pytest.mark.parametrize("rate", [0, 1e-120, 2e-4])
def test_a_failure_rate_and_a_mission_time(rate):
    text = f"""const rate = {rate}; const hours = 1000; const k = 1; var Up[5]
    P(Up[i]) = exp(-rate * hours); let Voted = count(Up) >= k; let Unused = count(Up) * hours"""
    assert derivatives(text, "P(Up[0])")["rate"] == close(-1000 * math.exp(-1000 * rate))
    slope = 5 * math.expm1(-1000 * rate) ** 4 * math.exp(-1000 * rate)
    expected = {"rate": slope * 1000, "hours": slope * rate} if slope else {}
    assert derivatives(text, "P(not Voted)") == close(expected)


@pytest.mark.parametrize("p", [0, 0.3, 1])
def test_distributions_over_counts(p):
    text = f"""const p = {p}; const n = 8; const mean = 2; const k = 1; var N {{0..8}}; var M {{0..40}}
    P(N) = binomial(n, p); P(M) = poisson(mean)"""
    slope = 8 * (1 - p) ** 7 - 56 * p * (1 - p) ** 6
    assert derivatives(text, "P(N = 1)") == close({"p": slope} if slope else {})
    assert derivatives(text, "P(M >= k)") == close({"mean": math.exp(-2)})


@pytest.mark.parametrize(("a", "b"), [(-2, 0.2), (0, 0), (1e-200, 0)])
def test_a_logistic_whose_rows_may_coincide(a, b):
    text = f"""const a = {a}; const b = {b}; var Dose {{0, 10, 20}}; var Cured
    P(Dose) = uniform; P(Cured | Dose) = logistic(a + b * Dose)"""
    slopes = {dose: 1 / (2 + 2 * math.cosh(a + b * dose)) / 3 for dose in (0, 10, 20)}
    expected = {"a": sum(slopes.values()), "b": sum(dose * slope for dose, slope in slopes.items())}
    assert derivatives(text, "P(Cured)") == close(expected)


def test_a_formula_in_many_parents():
    text = """const b = 1; const extra = 1; var X[14], Y, Z; P(X[i]) = 0.5; P(Y) = 0.5
    P(Z | X, Y) = (b * count(X) + extra * Y) / 100"""
    assert derivatives(text, "P(Z)") == close({"b": 0.07, "extra": 0.005}, rel=1e-7)


def test_corners_and_jumps_have_no_derivative():
    text = """const corner = 0.5; const smooth = 0.4; const limit = 1; var N {0..2}; var A, B; P(N) = uniform
    P(A) = min(corner, 0.5) * min(smooth, 0.5); P(B | N) = if N >= limit then limit / 2 else 0.1"""
    assert derivatives(text, "P(A, B)") == close({"smooth": 0.5 * 1.1 / 3})
