"""Ranges, numeric `let`, formulas in cells, counts and expectations, against closed forms."""

import math
import pickle
import re
import statistics
from fractions import Fraction

import numpy as np
import pytest
from pygments.token import Error, Keyword, Name, Number, Operator
from scipy import stats

import bnet
from bnet.diagnostics import Source
from bnet.language.formatter import formatted
from bnet.language.highlighting import BnLexer
from tests.networks import EXACT_METHODS, SAMPLERS

F = Fraction
DICE = "var Red, Blue {1..6}; P(Red) = uniform; P(Blue) = uniform\n"
TRIAL = """
var Dose {0, 10, 20}; var Cured; var Relapses {0..8}
P(Dose) = uniform
P(Cured | Dose) = logistic(-2 + 0.2 * Dose)
P(Relapses | Cured) { true -> binomial(8, 0.1); false -> binomial(8, 0.4) }
"""


def exactly(model, query):
    return bnet.loads(model).ask(query, exact=True)


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("1..3", "1 2 3"),
        ("-2 .. 1", "-2 -1 0 1"),
        ("0, 5..7, 10", "0 5 6 7 10"),
        ("-n..n", "-2 -1 0 1 2"),
        ("n..2 * n + 1,", "2 3 4 5"),
        ("4..4", "4"),
    ],
)
def test_a_range_stands_for_its_numbers(states, expected):
    net = bnet.loads(f"const n = 2; var X {{{states}}}; P(X) = uniform")
    assert net.variables["X"].states == tuple(expected.split())


def test_ranges_serve_as_patterns_and_in_events():
    model = DICE + "var Win; P(Win | Red, Blue) { 1..2, 5..6 -> 1; 6, 1..3 -> 1/2; *, * -> 0 }"
    assert exactly(model, "P(Win)") == F(4, 36) + F(3, 72)
    assert exactly(model, "P(Red in {1, 4..6})") == F(2, 3)


@pytest.mark.parametrize(
    ("definition", "states"),
    [
        ("Red - Red", "0"),
        ("max(Red, Blue) - min(Red, Blue)", "0 1 2 3 4 5"),
        ("floor(Red / 4) / 3 - 1/2", "-0.5 -1/6"),
        ("Red > 3", "true false"),
        ("if Red > 3 then Blue = 1 else false", "true false"),
        ("(Red > 3) + (Blue > 3)", "0 1 2"),
        ("7", "7"),
    ],
)
def test_the_states_of_a_let(definition, states):
    assert bnet.loads(f"{DICE}let X = {definition}").variables["X"].states == tuple(states.split())


def test_a_let_may_come_before_those_that_it_uses():
    model = "let C = B; let B = A * 2; let A = Red + 1; let Z = Y; let Y = C > 12\n" + DICE
    assert exactly(model, "E(C)") == 9
    assert exactly(model, "P(Z)") == F(1, 6)


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("Red + Blue = 7", F(1, 6)),
        ("Red != Blue", F(5, 6)),
        ("Red != n", F(5, 6)),
        ("Red = 3.0", F(1, 6)),
        ("2 < Red <= 4", F(1, 3)),
        ("Red > 6", 0),
        ("n = 3", 1),
        ("Pain >= mild", F(7, 10)),
        ("mild > Pain", F(3, 10)),
        ("Pain == Ache", F(1, 3)),
        ("Pain > Ache", F(5, 30) + F(4, 30)),
        ("Age >= 65", F(1, 3)),
        ("Age < 65", F(2, 3)),
        ("Coin > Flag", F(1, 4) * F(4, 5)),
        ("Coin == false", F(3, 4)),
        ("Blue > 1 and Red / (Blue - 1) > 1", F(15, 36)),
        ("Blue = 1 or Red / (Blue - 1) > 1", F(21, 36)),
        ("Red / (Blue - 1) > 1 | Blue > 1", F(1, 2)),
        ("Red / (Blue - 1) > 1 | do(Blue = 3)", F(2, 3)),
        ("sqrt(Red)^2 == Red", 1),
        ("floor(log(exp(Red))) == Red", 1),
    ],
)
@pytest.mark.parametrize("method", ["enumeration", "elimination"])
def test_comparisons(event, expected, method):
    net = bnet.loads(
        DICE + "const n = 3; var Pain, Ache {none, mild, severe}; P(Pain) = [0.3, 0.5, 0.2]; P(Ache) = uniform\n"
        "var Age bins(18, 65); P(Age) = uniform; var Coin; P(Coin) = 1/4; var Flag {false, true}; P(Flag) = 1/5"
    )
    assert net.ask(f"P({event})", exact=True, method=method) == expected


def test_the_range_of_many_dice_has_no_negative_state():
    net = bnet.loads("var Die[10] {1..6}; P(Die[i]) = uniform; let Spread = max(Die) - min(Die)")
    spread = net.ask("table(Spread)", exact=True)
    assert list(spread) == list("012345")
    assert (spread[0], spread[5]) == (F(6, 6**10), F(6**10 - 2 * 5**10 + 4**10, 6**10))


def test_a_guard_on_a_count_is_seen_among_many_variables():
    model = "var On[60]; P(On[i]) = 1/2; let Share = if count(On) > 0 then 1 / count(On) else 0"
    assert exactly(model, "E(Share)") == sum(F(math.comb(60, k), k * 2**60) for k in range(1, 61))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("P(count(Up) >= 30)", sum(math.comb(60, k) * F(1, 3) ** k * F(2, 3) ** (60 - k) for k in range(30, 61))),
        ("P(any(Up))", 1 - F(2, 3) ** 60),
        ("P(all(not Up))", F(2, 3) ** 60),
        ("P(xor(Up))", (1 - F(1, 3) ** 60) / 2),
        ("P(max(Die) <= 5)", F(5, 6) ** 60),
        ("P(min(Die) = 2)", F(5, 6) ** 60 - F(4, 6) ** 60),
        ("P(sum(Die) = 61)", F(60, 6**60)),
        ("E(count(Up and Die = 6))", F(60, 18)),
        ("E(sum(Up * Die) / 60)", F(7, 6)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_functions_over_a_plate_build_no_exponential_table(query, expected):
    assert exactly("var Up[60]; var Die[60] {1..6}; P(Up[i]) = 1/3; P(Die[i]) = uniform", query) == expected


def test_an_expectation_needs_no_distribution_of_the_whole_sum():
    terms = " + ".join(f"{2**k} * Bit[{k}]" for k in range(40))
    assert exactly("var Bit[40]; P(Bit[i]) = 1/2", f"E({terms})") == F(2**40 - 1, 2)


def test_a_cell_over_a_large_plate():
    net = bnet.loads("var Up[60], Fails; P(Up[i]) = 1/2; P(Fails | Up) = (count(Up) / 60)^2")
    assert net.ask("P(Fails)", exact=True) == F(30**2 + 15, 3600)


def test_the_index_of_a_plate_is_a_number_in_a_cell():
    different = math.prod(F(365 - i, 365) for i in range(23))
    assert bnet.example("birthday").ask("P(Shared)", exact=True) == 1 - different


def test_a_formula_serves_only_the_cases_that_its_row_matches():
    model = "var N {0..2}; var A; P(N) = uniform; P(A | N) { 0 -> 0; * -> 1 / N }"
    assert exactly(model, "P(A)") == F(1, 2)


def test_lists_and_densities_take_formulas():
    net = bnet.loads(
        DICE
        + "var X {a, b, c}; P(X | Red) = {a: Red / 12, c: 1/2, b: rest}; var T real; P(T | Red) = normal(2 * Red, 1)"
    )
    assert net.ask("P(X = b | Red = 2)", exact=True) == F(1, 3)
    densities = stats.norm.pdf(5.3, 2 * np.arange(1, 7))
    assert net.ask("P(Red | T = 5.3)").array == pytest.approx(densities / densities.sum())


@pytest.mark.parametrize(
    ("states", "entry", "reference"),
    [
        (range(9), "binomial(8, 0.4)", stats.binom(8, 0.4)),
        (range(-1, 6), "binomial(3, 1)", stats.binom(3, 1)),
        (range(41), "binomial(100000, 1e-5)", stats.binom(100_000, 1e-5)),
        (range(31), "poisson(2.5)", stats.poisson(2.5)),
        (range(3), "poisson(0)", stats.poisson(0)),
        (range(1, 61), "geometric(1/2)", stats.geom(0.5)),
        (range(61), "geometric(1/2)", stats.geom(0.5, loc=-1)),
        (range(4), "exactly(2)", stats.randint(2, 3)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_distributions_over_whole_numbers(states, entry, reference):
    net = bnet.loads(f"var N {{{states[0]}..{states[-1]}}}; P(N) = {entry}")
    assert net.query("N").array == pytest.approx(reference.pmf(states), rel=1e-9, abs=0)


def test_a_binomial_is_exact_and_keeps_its_far_tail():
    assert exactly("var N {0..8}; P(N) = binomial(8, 0.4)", "P(N = 3)") == 56 * F(2, 5) ** 3 * F(3, 5) ** 5
    net = bnet.loads("var N {0..400}; P(N) = binomial(400, 0.01)")
    assert net.log_probability({"N": 400}) == pytest.approx(400 * math.log(0.01))


def test_small_distances_from_one_survive_functions():
    net = bnet.loads("var A, B, C; P(A) = exp(-1e-30); P(B) = logistic(500); P(C) = (1 - 1e-9)^1e6")
    assert net.ask("P(not A)") == pytest.approx(1e-30, rel=1e-12, abs=0)
    assert net.ask("P(not B)") == pytest.approx(math.exp(-500), rel=1e-12, abs=0)
    assert net.ask("P(not C)") == pytest.approx(-math.expm1(1e6 * math.log1p(-1e-9)), rel=1e-12)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("P(Cured | Dose = 10)", F(1, 2)),
        ("E(Relapses | Cured)", F(4, 5)),
        ("E(Dose)", 10),
        ("sd(Dose | Dose > 0)", 5),
        ("sqrt(9/4) + 8^(2/3) + exp(0) + log(1) + logistic(0)", 7),
    ],
)
def test_a_rational_answer_stays_exact(query, expected):
    answer = exactly(TRIAL, query)
    assert (type(answer), answer) == (Fraction, expected)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("P(Cured | Dose = 0)", 1 / (1 + math.exp(2))),
        ("sd(Dose)", statistics.pstdev([0, 10, 20])),
        ("E(sqrt(Dose))", (math.sqrt(10) + math.sqrt(20)) / 3),
        ("E(Root)", (math.sqrt(10) + math.sqrt(20)) / 3),
        ("log(P(Dose = 0))", -math.log(3)),
        ("root", math.sqrt(2)),
    ],
)
@pytest.mark.parametrize("restore", [lambda net: net, lambda net: pickle.loads(pickle.dumps(net))], ids=["", "pickled"])
def test_an_irrational_answer_is_a_float_with_a_warning(query, expected, restore):
    net = restore(bnet.loads(TRIAL + "const root = 2^0.5; let Root = sqrt(Dose)"))
    with pytest.warns(bnet.BnetWarning, match="not exact"):
        answer = net.ask(query, exact=True)
    assert type(answer) is float
    assert answer == pytest.approx(expected, rel=1e-14)


def test_no_other_kind_of_answer_only_looks_exact():
    net = bnet.loads(TRIAL)
    with pytest.warns(bnet.BnetWarning, match="the probabilities of Cured are irrational"):
        texts = [
            repr(net.ask("table(Dose | Cured)", exact=True)),
            repr(net.ask("map(Dose | Cured)", exact=True)),
            repr(net.marginals(given="Cured", exact=True)),
        ]
    with pytest.warns(bnet.BnetWarning, match="in decimals"):
        texts.append(net.steps("P(Cured | Dose = 0)", exact=True).replace("P(e | h) / P(e)", ""))
    assert not any("/" in text for text in texts)


def test_expect_compares_irrational_numbers(run, tmp_path):
    (tmp_path / "model.bn").write_text(
        TRIAL + "expect P(Cured | Dose = 0) = 1 / (1 + exp(2))\nexpect P(Cured | each Dose) ~ [0.119, 0.5, 0.881]\n"
        "expect P(Cured | Dose = 0) = 0.11920292202211755"
    )
    status, output, messages = run("check", "model.bn")
    assert (status, "2 of 3" in output) == (1, True)
    assert "model.bn:8:1" in messages
    assert "compare it with '~'" in messages


@pytest.mark.parametrize("method", [*EXACT_METHODS, *SAMPLERS])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("P(Red > Blue | Sum >= 10)", 1 / 3),
        ("E(Best | Sum > 9)", 35 / 6),
        ("E(Red * Blue)", 49 / 4),
        ("sd(Red - Blue)", math.sqrt(35 / 6)),
        ("quantile(Sum, 0.9)", 10),
        ("log(P(Double) * E(Red))", math.log(3.5 / 6)),
    ],
)
def test_every_method_answers(method, query, expected):
    options = {"samples": 20_000, "seed": 1} if method in SAMPLERS else {}
    answer = bnet.example("dice").ask(query, method=method, **options)
    error = answer.stderr if method in SAMPLERS else 0
    assert error < 0.2
    assert abs(answer - expected) <= 4 * error + 1e-12


def test_a_quantile_on_the_edge_of_a_state():
    net = bnet.loads("var X {1..10}; P(X) = uniform")
    assert [net.ask(f"quantile(X, {k / 10})") for k in range(11)] == [1, *range(1, 11)]
    assert net.ask("quantile(X, 0.3 + 1e-20)") == 4


def test_an_expectation_may_be_undefined_where_the_evidence_is_not():
    net = bnet.example("dice")
    assert net.ask("E(6 / (Red - 1) | Red > 4)", exact=True) == F(27, 20)
    with pytest.raises(bnet.QueryError, match=r"query:1:3: error: .* probability 0\.1667: division by zero"):
        net.ask("E(6 / (Red - 1))")


def test_the_steps_of_a_deviation():
    steps = bnet.example("dice").steps("sd(Best | Sum > 9)", exact=True)
    assert "adds up to the expected value, 35/6." in steps
    assert "adds up to the variance, 5/36," in steps
    assert steps.endswith("sd(Best | Sum >= 10) = 0.3727")


def test_components_take_numeric_variables():
    model = DICE + "component Bet(Die, odds) { var Won; P(Won | Die) = Die / 10; let Gain = Won * odds - 1 }\n"
    model += "use A = Bet(Red, 2); use B = Bet(Blue, 3); let Total = A.Gain + B.Gain"
    assert exactly(model, "E(Total)") == F(35, 100) * 5 - 2


def test_a_template_with_a_running_total_agrees_with_its_unrolled_network():
    hmm = bnet.loads("""
        hmm Shop {
          var Arrives, Alarm; var Queue {0..3}
          P(Arrives[t]) = 0.6
          P(Queue[0]) = exactly(0)
          P(Queue[t] | Queue[t-1], Arrives[t]) = exactly(max(0, min(3, Queue[t-1] + 2 * Arrives[t] - 1)))
          let Load[t] = 2 * Queue[t] + Arrives[t]
          P(Alarm[t] | Load[t]) = (Load[t] + 1) / 10
        }""").hmm()
    assert hmm.unroll(3).ask("P(Queue[2] = 2)", exact=True) == F(9, 25)
    alarms = [False, True, True, True]
    expected = hmm.unroll(4).ask("table(Load[2] | Alarm = [false, true, true, true])", method="enumeration").array
    assert np.asarray(hmm.smooth({"Alarm": alarms})["Load"][2]) == pytest.approx(expected)


@pytest.mark.parametrize("extension", ["bn", "bif", "xmlbif", "net", "xdsl", "uai"])
@pytest.mark.filterwarnings("ignore:.* cannot hold", "ignore:UAI holds no names")
def test_saving_keeps_every_probability(tmp_path, extension):
    net = bnet.loads(DICE + TRIAL + "let Gap = (Red - Blue) / 3; let Odd = count(Cured, Gap > 0) = 1 xor Relapses > 2")
    net.save(tmp_path / f"model.{extension}")
    saved = bnet.load(tmp_path / f"model.{extension}").marginals()
    for position, (name, before) in enumerate(net.marginals().items()):
        after = list(saved.values())[position] if extension == "uai" else saved[name]
        assert after.array == pytest.approx(before.array)


def test_fitting_counts_through_a_numeric_let():
    net = bnet.loads(
        "var A, B {0..199}; P(A) = uniform; P(B) = uniform; let S = A + B; var C; P(C | S) { 300 -> ?; * -> 0.5 }"
    )
    fitted = net.fit({"A": [150, 199, 101, 1], "B": [150, 101, 199, 1], "C": [True, True, False, False]})
    assert fitted.ask("P(C | S = 300)") == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "word",
    [
        "E",
        "sd",
        "quantile",
        "count",
        "sum",
        "exp",
        "log",
        "xor",
        "each",
        "if",
        "then",
        "else",
        "binomial",
        "exactly",
        "max",
    ],
)
def test_no_new_word_is_reserved(word):
    as_variable = bnet.loads(f"var {word}, B; P({word}) = 0.2; P(B | {word}) {{ true -> 1; * -> 0.5 }}")
    as_plate = bnet.loads(f"var {word}[2]; P({word}[i]) = 0.2; let G = {word}[0] or not {word}[1]")
    as_state = bnet.loads(f"var X {{{word}, other}}; P(X) = {{{word}: 0.2, other: rest}}")
    as_constant = bnet.loads(f"const {word} = 0.7; var A; P(A) = {word} - 0.5; expect P(A) = {word} -0.5")
    as_component = bnet.loads(f"component {word}(p) {{ var A; P(A) = p }}; use I = {word}(0.2)")
    assert as_variable.ask(f"P({word} and B | {word} or B, B or {word} = true)") == pytest.approx(1 / 3)
    assert as_plate.ask(f"P({word}[0] | G)") == pytest.approx(0.2 / 0.84)
    assert as_state.ask(f"P(X = {word})") == as_constant.ask("P(A)") == as_component.ask("P(I.A)") == 0.2


def test_the_keywords_can_name_the_variables_between_them():
    net = bnet.loads("var if, then, else, xor; P(if) = 1/2; P(then) = 1/3; P(else) = 1/5; P(xor) = 1/7")
    assert net.ask("E(if if then then else else)", exact=True) == F(1, 6) + F(1, 10)
    assert net.ask("P(xor xor xor(xor, if))", exact=True) == F(1, 2)


def test_a_plate_called_e_keeps_its_members():
    net = bnet.loads(DICE + "var E[2]; P(E[i]) = 1/4")
    assert [net.ask(query) for query in ("P(E[1])", "E[Red]", "E[Red-1]", "E[E[0] + E[1]]")] == [0.25, 3.5, 2.5, 0.5]


def test_the_layout_of_numbers():
    typed = (
        "var X{ -1 .. n,7 }\nlet Y=if(X>=0)then -X else -count(A,not B)\nlet Z=A xor(B or xor(A,B))\n"
        "P(C|X){\n-1 .. 0->exp(-X^2)\n*->0\n}\nexpect E[X|each A]~[1,-2]\n"
    )
    assert formatted(Source("model", typed)).splitlines() == [
        "var X {-1..n, 7}",
        "let Y = if (X >= 0) then -X else -count(A, not B)",
        "let Z = A xor (B or xor(A, B))",
        "P(C | X) {",
        "  -1..0 -> exp(-X^2)",
        "  *     -> 0",
        "}",
        "expect E[X | each A] ~ [1, -2]",
    ]


def test_highlighting():
    text = "var X {1..n, n..6}; let Y = if X >= 2 xor A then exp(1.5) else 0"
    kinds = {word: kind for kind, word in BnLexer().get_tokens(text)}
    assert Error not in kinds.values()
    assert [kinds[word] for word in ("1", "..", "n", "6", ">=", "exp")] == [
        Number,
        Operator,
        Name,
        Number,
        Operator,
        Name.Builtin,
    ]
    assert {kinds[word] for word in ("if", "then", "else", "xor")} == {Keyword}


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("let X = " + " + ".join(f"{2**k} * Up[{k}]" for k in range(40)), "the limit is 100,000"),
        ("var A, B {1..10000}; let X = A + B", "over the limit of 30,000,000"),
        ("var A, B {1..2000}; let X = A / B", "over the limit of 1,000,000"),
        ("var X {0..1e9}", "over the limit of 100,000"),
        ("let X = 10^10^(5 + Up[0])", "more than 10,000 digits"),
    ],
    ids=lambda value: value[:24],
)
def test_limits(statement, message):
    with pytest.raises(bnet.ModelError, match=f"<text>:2:.*{message}"):
        bnet.loads("var Up[40]; P(Up[i]) = 0.5\n" + statement)


def test_an_unrolled_template_is_saved_without_its_constants(tmp_path):
    hmm = bnet.loads("""
        const k = 2; const gain = -1/3
        hmm Walk {
          var X {0..3}; P(X[t]) = [0.1, 0.2, 0.3, 0.4]
          let High[t] = X[t] >= k
          let Step[t] = gain * (X[t] - X[t-1]); P(Step[0]) = {0: 1}
        }""").hmm()
    hmm.unroll(3).save(tmp_path / "walk.bn")
    saved = bnet.load(tmp_path / "walk.bn")
    assert saved.ask("E(Step[2] | High[2], X[1] = 0)", exact=True) == F(-1, 3) * F(18, 7)


def test_the_plan_of_an_expected_value_and_of_each():
    net = bnet.example("dice")
    assert net.plan("E(Red + Blue)").pruned == ("Sum", "Best", "Double")
    assert net.plan("sd(Best | each Double)").pruned == ("Sum",)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("E(sum(max(Claim - 2, 0)))", 3),
        ("E(sum(Up * min(Claim, 1)))", F(5, 4)),
        ("P(all(any(Up, Claim > 2)))", F(27, 64)),
        ("E(max(count(Up, Coin), 3))", F(49, 16)),
        ("E(count(Claim == max(Claim)))", 3 * sum(F(k, 6) ** 2 for k in range(1, 7)) / 6),
        ("P(Claim[0] in {4..20})", F(1, 3)),
        ("P(exp(log(Claim[0] + 2)) - Claim[0] - 2 == 0)", 1),
    ],
)
def test_functions_inside_functions(query, expected):
    model = "var Claim[3] {0..5}; var Up[3], Coin; P(Claim[i]) = uniform; P(Up[i]) = 1/2; P(Coin) = 1/2"
    assert exactly(model, query) == expected


def test_a_tail_that_is_cut_off_is_never_silent():
    with pytest.warns(bnet.BnetWarning, match="a probability of 5e-7 falls outside"):
        bnet.loads("var K {0..1}; P(K) = poisson(0.001)")
    with pytest.warns(bnet.BnetWarning, match="not exact"):
        assert exactly("var K {1..30}; P(K) = geometric(1/2)", "P(K = 1)") == pytest.approx(0.5)


def test_a_number_in_python_or_in_data_finds_the_state_with_its_value():
    net = bnet.loads(DICE + "let Mean = (Red - Blue) / 3")
    for value in -5 / 3, F(-5, 3), "−5/3":
        assert net.query("Blue", given={"Mean": value})[6] == 1
    assert np.exp(net.log_likelihood({"Mean": np.array([1, -3, 4]) / 3})) == pytest.approx(np.array([5, 3, 2]) / 36)


def test_a_sampled_quantile_beyond_the_samples_is_not_trusted():
    net = bnet.loads("var F[3]; P(F[i]) = 1e-4")
    with pytest.warns(bnet.BnetWarning, match="too few samples lie beyond"):
        assert not net.ask("quantile(count(F), 1 - 1e-8)", method="rejection", seed=1).trusted


def test_sensitivity_names_the_rows_of_a_formula_and_always_prints_the_constants():
    net = bnet.loads("var A {0..2}; var B, C; P(A) = uniform; P(B) = 0.3; P(C | A, B) = (A + B) / 4")
    assert "P(C | A = 0, B), as for 1 more" in [item.parameter for item in net.sensitivity("P(C)")]
    net = bnet.loads("const r = 2; var X {0..25}; var Y; P(X) = poisson(r); P(Y | X) = 1 - 0.7^X")
    assert "\n  r " in repr(net.sensitivity("P(Y)"))


def test_steps_name_the_values_of_partial_counts():
    steps = bnet.example("redundancy").steps("E(count(Up) | Up[0])", method="elimination")
    assert "P(count(Up) | Up[0], Up[1]" in steps
    assert not re.search(r"^ +#\d", steps, re.MULTILINE)


def test_a_template_has_no_table_for_each_step():
    with pytest.raises(bnet.ModelError, match="1:16: error: all the steps of a template share their table"):
        bnet.loads("hmm W { var F; P(F[t] | t) = 1 - exp(-t / 100) }")


@pytest.mark.parametrize(
    ("statements", "query", "expected"),
    [
        ("let A = count(Red != B); let B = Blue + 1", "E(A)", F(31, 36)),
        ("const a = if b != c then 1 else 2; const b = 1; const c = d; const d = 1", "a", 2),
        ("const b = 1; var W; P(W | Red) = if b != Red then 0 else 1", "P(W)", F(1, 6)),
        ("", "P(1 != Red)", F(5, 6)),
        (
            "let Odds = sum(if Up[0] then log(7/3) else log(3/7), if Up[1] then log(7/3) else log(3/7))",
            "P(Odds == 0)",
            F(1, 2),
        ),
        ("let N = count(Up) + count(not Up); var W; P(W | N) = N / 40", "P(W)", 1),
        ("var W; P(W | Up) = (0.9 * count(Up) + 0.2 * count(not Up)) / 40", "P(W)", F(55, 100)),
        ("let R = if any(Up) then 1 / count(Up) else 0", "P(R = 1)", F(40, 2**40)),
        ("var N {0..2}; P(N) = binomial(sqrt(2)^2, 1/2)", "P(N = 1)", F(1, 2)),
    ],
)
def test_parts_of_an_expression_that_depend_on_each_other(statements, query, expected):
    assert exactly(f"{DICE}var Up[40]; P(Up[i]) = 1/2\n{statements}", query) == expected


@pytest.mark.parametrize(
    ("cell", "query"),
    [
        ("exp(-30000)", "P(A)"),
        ("sqrt(0.25 + 1e-70)", "P(A)"),
        ("1/2", "floor(exp(200))"),
        ("1/2", "E(if A then 1 else sqrt(1 + 1e-200))"),
    ],
)
def test_an_approximation_that_happens_to_be_short_is_not_taken_for_exact(cell, query):
    with pytest.warns(bnet.BnetWarning, match="not exact"):
        assert type(exactly(f"var A; P(A) = {cell}", query)) is float


def test_long_sums_of_floats_keep_their_digits():
    net = bnet.loads("var X {1..500}; P(X) = uniform")
    assert net.ask("E(1 / X)") == pytest.approx(math.fsum(1 / x for x in range(1, 501)) / 500, rel=1e-13)
    assert net.ask("sd(X + 1e20)") == pytest.approx(math.sqrt((500**2 - 1) / 12), rel=1e-13)
    assert net.ask("E(2 * X - 501)") == 0


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("var N {0..30}; P(N) = binomial(1e400, 0.5)", "from 0 to 1e15"),
        ("var N bins(0, 10); P(N) = uniform; let A = N < 1e400", "with an edge: 0, 10"),
        ("var G, lo {lo, hi}; P(G) = uniform; P(lo) = uniform; let A = G > lo", "both a state and a variable"),
    ],
)
def test_more_faults(statements, message):
    with pytest.raises(bnet.ModelError, match=message):
        bnet.loads(statements)


def test_a_constant_called_not_keeps_its_meaning_in_brackets():
    net = bnet.loads(DICE + "const not = 0.75; var A; P(A) = ((not - 0.5) * (not))")
    assert net.ask("P(A)") == 0.1875
    assert net.ask("P((not -Red < -3))", exact=True) == F(1, 2)


def test_an_index_can_be_a_range():
    model = "const last = 2026; index Years {2024..last}; var Fails[Years]; P(Fails[i] | i) = (i - 2023) / 10"
    assert exactly(model, "P(Fails[2025], count(Fails) = 1)") == F(9, 10) * F(2, 10) * F(7, 10)
