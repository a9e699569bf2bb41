"""Rows as statements, the signs of logic, states on their own, `graph`, and the hints for other spellings."""

# ruff: noqa: RUF001

import pickle
import random
import re
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest

import bnet
from bnet.diagnostics import Source
from bnet.language.formatter import formatted

BURGLARY = """
var Burglary, Earthquake, Alarm
P(Burglary) = 0.001
P(¬Earthquake) = 0.998
P(Alarm | Burglary, Earthquake) = 0.95
P(Alarm | Burglary, ~Earthquake) = 0.94
P(Alarm | ¬Burglary ∧ Earthquake) = 0.29
P(Alarm | not Burglary, not Earthquake) = 0.001
"""
WEATHER = "var Weather {sunny, cloudy, rainy}; var Wet\n"
WET = WEATHER + "P(sunny) = 0.5; P(rainy) = 0.2; P(Wet | rainy) = 0.9; P(Wet | ¬rainy) = 0.1\n"


def exactly(net, query):
    return net.ask(query, exact=True)


def errors(text):
    with pytest.raises(bnet.ModelError) as raised:
        bnet.loads(text)
    return re.findall(r": error: (.*)", str(raised.value))


def saved(net, tmp_path):
    net.save(tmp_path / "saved.bn")
    return (tmp_path / "saved.bn").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.random(200) < 0.4 for name in "ABC"})
    frame["X"] = rng.normal(size=200)
    frame["Y"] = 2 * frame.X + rng.normal(size=200)
    return frame


# Rows


def test_the_rows_of_the_textbook_are_the_bundled_table():
    net, bundled = bnet.loads(BURGLARY), bnet.example("burglary")
    assert exactly(net, "P(Burglary ∨ Earthquake)") == Fraction("0.002998")
    assert exactly(net, "P(Burglary | Alarm)") == exactly(bundled, "P(Burglary | Alarm)")


def spelt(name, states, state, rng):
    """Return one of the ways to write that a variable is in a state."""
    ways = [f"{name} = {state}", f"{name} in {{{state}}}"]
    if states[0] == "true":
        ways += [name] * 3 if state == "true" else [f"not {name}", f"~{name}", f"¬{name}"]
    else:
        ways += [state, f"~¬{state}"]
    if len(states) == 2:
        ways.append(f"{name} != {states[1 - states.index(state)]}")
    return rng.choice(ways)


def random_rows(rng):
    """Return the text of a random network in rows, and its CPTs."""
    domains, tables, lines = {}, {}, []
    for name in "ABCD":
        states = rng.choice([["true", "false"], *([f"{name.lower()}{k}" for k in range(size)] for size in (2, 3))])
        parents = [each for each in domains if rng.random() < 0.6]
        domains[name], tables[name] = states, (parents, {})
        lines.append(f"var {name} {{{', '.join(states)}}}")
        for case in product(*map(domains.get, parents)):
            counts = [rng.randint(1, 9) for _ in states]
            row = {state: Fraction(count, sum(counts)) for state, count in zip(states, counts, strict=True)}
            tables[name][1][case] = row
            if rng.random() < 0.3:
                statements = [(name, f"[{', '.join(map(str, row.values()))}]")]
            else:
                given = rng.sample(states, rng.choice([len(states) - 1, len(states)]))
                statements = [(spelt(name, states, state, rng), row[state]) for state in given]
            for child, value in statements:
                conditions = [spelt(each, domains[each], at, rng) for each, at in zip(parents, case, strict=True)]
                rng.shuffle(conditions)
                bar = " | " + rng.choice([", ", " and ", " ∧ "]).join(conditions) if parents else ""
                lines.append(f"P({child}{bar}) = {value}")
    rng.shuffle(lines)
    return "\n".join(lines), domains, tables


@pytest.mark.parametrize("seed", range(40))
def test_rows_in_any_spelling_and_order_give_the_product_of_their_numbers(seed):
    rng = random.Random(seed)
    text, domains, tables = random_rows(rng)
    nets = [bnet.loads(text), bnet.loads(formatted(Source("rows", text)))]
    for _ in range(5):
        states = {name: rng.choice(domain) for name, domain in domains.items()}
        expected = Fraction(1)
        for name, (parents, rows) in tables.items():
            expected *= rows[tuple(map(states.get, parents))][states[name]]
        event = " ∧ ".join(spelt(name, domains[name], state, rng) for name, state in states.items())
        assert [exactly(net, f"P({event})") for net in nets] == [expected, expected]


@pytest.mark.parametrize(
    ("statements", "query", "expected"),
    [
        ("var D {0, 2}; var C; P(D) = uniform; P(C | D, A) = D / 4; P(C | D, ~A) = 0", "P(C)", 0.3 / 4),
        (
            "var X, Y real; P(X) = normal(1, 1); P(Y | A, X) = normal(2 * X, 1); P(Y | ~A, X) = normal(X, 1)",
            "E(Y)",
            1.3,
        ),
        (
            "index W {a, b}; var H[W]; P(H[i] | i = a, A) = 1; P(H[i] | i = b, A) = 0.5; P(H[i] | i, ~A) = 0",
            "P(H[b])",
            0.15,
        ),
        ("var N {1..4}; var C; P(N) = uniform; P(C | N in {1..3}) = 0.2; P(C | N = 4) = 1", "P(C)", 0.4),
        ("var S {a, b, c}; P(a | A) = 1; P(b | ~A) = 0.5; P(c | ~A) = rest", "P(S = c)", 0.35),
        ("component K(D) { var F; P(F | D) = 1; P(F | ~D) = 0.5 }\nuse L, R = K(A)", "P(L.F, R.F)", 0.475),
        (
            "hmm H { var R {wet, dry}; P(wet[0]) = 1; P(wet[t] | wet[t-1]) = 0.7; P(wet[t] | dry[t-1]) = 0.2 }",
            "P(wet[2])",
            0.55,
        ),
    ],
)
def test_rows_serve_every_kind_of_table(statements, query, expected):
    assert bnet.loads(f"var A; P(A) = 0.3\n{statements}").ask(query) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("P(Wet | rainy) = 0.9", "add P(Wet | Weather = sunny); P(Wet | Weather = cloudy)"),
        ("P(Wet | rainy) = 0.9; P(Wet | ~sunny) = 0.1; P(Wet | sunny) = 0", "both about the same case"),
        ("P(Wet | rainy) = 0.9; P(Wet | rainy) = 0.9; P(Wet | ~rainy) = 0", "given already"),
        ("P(Wet | rainy) = 0.9; P(~Wet | rainy) = 0.2; P(Wet | ~rainy) = 0", "sum to 1.1"),
        ("P(Wet | rainy) = 0.9; P(Wet) = 0.1", "name the same parents"),
        ("P(Wet | Weather) { * -> 0 }; P(Wet | rainy) = 0.9", "give all its rows in one way"),
        ("P(Wet | rainy, sunny) = 0.9", "'Weather' is listed twice"),
        ("P(Wet | ~Weather) = 0.9", "'Weather' is not Boolean"),
        ("P(Wet | Weather = rany) = 0.9", "did you mean 'rainy'"),
        ("var A; P(A) = 1; P(Wet | A) = if A then 1 else 0; P(Wet | ~A) = 1", "a formula in it makes a whole table"),
        ("P(~Wet) = ?", "write only Wet before the bar"),
        ("P(Wet | rainy) = 0.9; P(Wet | ~rainy) = ?", "names one state of each parent"),
        ("P(Wet | rainy or sunny) = 0.9", "a row names a state of each parent"),
        ("P(Wet | ~rainy) { * -> 0.9 }", "a whole table names its variables without states"),
        ("var C; P(Wet, ~C) = 0.9", "a joint table names its variables without states"),
    ],
)
def test_faulty_rows_get_one_error(rows, message):
    (error,) = errors(f"{WEATHER}P(Weather) = uniform; {rows}")
    assert message in error


def test_only_one_state_may_be_left_out():
    assert errors("var W {a, b, c}; P(a) = 0.5") == ["the table of 'W' is not complete; add P(W = b)"]
    assert "give one at a time" in errors("var W {a, b, c}; P(~a) = 0.5")[0]


def test_a_forgotten_row_of_a_regression_is_not_assumed_silently():
    with pytest.warns(bnet.BnetWarning, match="serves both states of A"):
        bnet.loads("var A; var X, Y real; P(A) = 0.3; P(X) = normal(0, 1); P(Y | A, X) = normal(X, 1)")


def test_constants_in_rows_can_be_set_and_have_derivatives():
    net = bnet.loads("const k = 0.2; var A, B; P(~A) = 2 * k; P(B | A) = k; P(~B | ~A) = 0.5")
    assert net.with_constants(k=0.1).ask("P(B)") == pytest.approx(0.8 * 0.1 + 0.2 * 0.5)
    derivatives = {each.parameter: each.derivative for each in net.sensitivity("P(B)")}
    assert derivatives["k"] == pytest.approx(2 - 4 * 0.2)


def test_sensitivity_names_a_row_for_several_states_by_them():
    assert "P(Wet | Weather != rainy)" in [each.parameter for each in bnet.loads(WET).sensitivity("P(rainy | Wet)")]


def test_a_learned_row_is_saved_in_its_place(table, tmp_path):
    net = bnet.loads("const k = 0.2\nvar A, B\nP(~A) = 0.3\nP(B | A) = k\nP(B | ~A) = ?  # to learn\n").fit(table)
    text = saved(net, tmp_path)
    assert re.search(r"P\(B \| A\) = k\nP\(B \| ~A\) = \d+/\d+ worth \d+  # to learn", text)
    assert bnet.loads(text).ask("P(B | ~A)") == pytest.approx(table.B[~table.A].mean())


def test_rows_that_are_learned_afresh_become_one_table(table, tmp_path):
    text = "var A, B\nP(~A) = 0.3\ncomponent K(D) {\n var C\n P(~C | D) = 0.2\n P(C | ~D) = 0.3 # note\n}\nuse L = K(A)"
    net = pickle.loads(pickle.dumps(bnet.loads(text + "\nP(B | A) = 1; P(B | ~A) = 0")))
    text = saved(net.fit(table.rename(columns={"C": "L.C"})), tmp_path)
    assert "# note" in text
    assert bnet.loads(text).ask("P(L.C, B | A)") == pytest.approx(table.C[table.A].mean() * table.B[table.A].mean())


# Signs and states


@pytest.mark.parametrize(
    ("signs", "words"),
    [
        ("P(¬Wet ∧ rainy ∨ sunny)", "P(not Wet and Weather = rainy or Weather = sunny)"),
        ("P(~(Wet ∨ cloudy) | ~rainy)", "P(not (Wet or Weather = cloudy) | Weather != rainy)"),
        ("P(rainy, Wet)", "P(Weather = rainy, Wet)"),
        ("P(Wet | do(rainy))", "P(Wet | do(Weather = rainy))"),
        ("E(if ~Wet then count(rainy, sunny) else 5)", "E(if not Wet then count(Weather != cloudy) else 5)"),
    ],
)
def test_signs_and_lone_states_mean_what_the_words_do(signs, words):
    net = bnet.loads(WET)
    assert exactly(net, signs) == exactly(net, words)


def test_a_state_stands_alone_in_a_model():
    text = "let Bad = rainy; var X, Y; P(X | Weather) = if sunny then 1 else 0; P(Y | Weather) = noisy_or(rainy: 0.5)"
    net = bnet.loads(WET + text)
    assert [net.ask(f"P({name})") for name in ("Bad", "X", "Y")] == pytest.approx([0.2, 0.5, 0.1])
    assert net.query("Wet", given="rainy")["true"] == pytest.approx(0.9)


def test_a_variable_or_a_constant_goes_before_a_state():
    net = bnet.loads("var W {Rain, dry, k}; var Rain; const k = 2; P(W) = uniform; P(Rain) = 0.9")
    assert net.ask("P(Rain)") == pytest.approx(0.9)
    assert net.ask("k * P(dry)") == pytest.approx(2 / 3)


def test_in_a_component_a_state_is_of_its_own_variable():
    net = bnet.loads("component K(p) { var M {fast, slow}; P(fast) = p }\nuse L = K(0.1)\nuse R = K(0.2)")
    assert net.ask("P(L.M = fast, R.M = fast)") == pytest.approx(0.02)
    with pytest.raises(bnet.QueryError, match=r"'fast' is a state of each of L\.M, R\.M"):
        net.ask("P(fast)")


@pytest.mark.parametrize("query", ["P(true)", "P(N > rainy)", "E(rainy)", "P(3)", "E(if Wet then rainy else sunny)"])
def test_a_state_is_never_taken_for_a_number(query):
    with pytest.raises(bnet.QueryError):
        bnet.loads(WET + "var N {1, 3}; P(N) = uniform").ask(query)


def test_no_word_has_become_reserved():
    text = (
        "var not, graph, and, in; P(not) = 0.3; P(graph | not) { * -> 0.2 }; P(and | in, not, graph) { *, *, * -> 1 }"
    )
    net = bnet.loads(text + "\nP(in) = 1; const if = 0.5; expect if ~ 0.5\nhmm H { start -> graph; graph -> graph }")
    assert net.ask("P(graph)") == pytest.approx(0.2)


def test_layout():
    text = "graph A,B->C->D\ngraph Long -> E;graph E->F\nP(~ A|¬ B∧C)=0.2\nexpect P(~(A)∨B)~0.5\nlet X=~ A and~B\n"
    assert formatted(Source("", text)) == (
        "graph A, B -> C -> D\ngraph Long -> E; graph E -> F\nP(~A | ¬B ∧ C) = 0.2\n"
        "expect P(~(A) ∨ B) ~ 0.5\nlet X = ~A and ~B\n"
    )


# Graphs


def test_a_graph_alone_answers_questions_of_structure():
    net = bnet.loads("graph Smoking -> Tar -> Cancer; graph Gene -> Smoking, Cancer; graph Alone")
    assert list(net.variables) == ["Smoking", "Tar", "Cancer", "Gene", "Alone"]
    assert set(net.graph.edges) == {("Smoking", "Tar"), ("Tar", "Cancer"), ("Gene", "Smoking"), ("Gene", "Cancer")}
    assert not net.ask("independent(Smoking, Cancer | Tar)")
    assert net.adjustment_sets("Smoking", "Cancer") == [frozenset({"Gene"})]
    with pytest.raises(bnet.QueryError, match="run fit"):
        net.ask("P(Tar)")


def test_a_graph_learns_as_tables_of_question_marks_do(table, tmp_path):
    declared = "var X, Y real\n"
    graph = bnet.loads(declared + "graph A, X -> Y  # a note\ngraph X -> C; graph A -> B")
    tables = bnet.loads(declared + "var A, B, C; P(A) = ?; P(X) = ?; P(Y | A, X) = ?; P(C | X) = ?; P(B | A) = ?")
    fitted = pickle.loads(pickle.dumps(graph)).fit(table)
    expected = tables.fit(table).log_likelihood(table)
    for net in fitted, bnet.loads(saved(fitted, tmp_path)):
        assert net.log_likelihood(table) == pytest.approx(expected)


def test_tables_can_be_added_to_a_graph_one_by_one():
    net = bnet.loads("var S {a, b}; graph S -> T -> U; P(a) = 0.25; P(T | a) = 1; P(T | b) = 0")
    assert net.ask("P(T)") == pytest.approx(0.25)
    with pytest.warns(bnet.BnetWarning, match="no arrow to 'B' from C"):
        bnet.loads("graph A -> B; graph C; P(B | A, C) = ?")


@pytest.mark.parametrize(
    "text", ["graph Smoking -> Cancer; graph smoking -> Tar", "var W {a, b}; graph W -> X; graph a -> Y"]
)
def test_a_likely_slip_in_a_graph_is_not_declared_silently(text):
    with pytest.warns(bnet.BnetWarning, match="this makes a new variable"):
        bnet.loads(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graph A -> B -> A", "cycle: A -> B -> A"),
        ("graph A -> B; P(B) = 0.3", "lacks that parent"),
        ("var A[2]; P(A[i]) = 0; graph A -> B", "'A' is a plate"),
        ("const k = 1; graph A -> k", "'k' is a constant"),
        ("component K() { graph A -> B }\nuse L = K()", "outside any component"),
        ("component K() { var F; P(F) = 0 }\nuse L = K(); graph L.G -> B", "there is no variable 'L.G'"),
        ("graph {0} -> {0}".format(", ".join(f"V{k}" for k in range(1001))), "1,000,000 arrows"),
    ],
    ids=lambda text: text[:30],
)
def test_faulty_graphs(text, message):
    assert message in errors(text)[0]


# Hints

HABITS_IN_QUERIES = {
    "P(A | B)": [
        "Pr(A)",
        "p(A)",
        "prob(A | B)",
        "P[A]",
        "Pr[A | B]",
        "P(A; B)",
        "P(A given B)",
        "P(A / B)",
        "P(A ∣ B)",
    ],
    "'and'": ["P(A & B)", "P(A && B)", "P(A ∩ B)", "P(A AND B)"],
    "not A": ["P(!A)", "P(-A)", "P(A^c)", "P(NOT A)", "P(+A)", "P(A == True)"],
    "P(A | B, C)": ["P(A | B; N = 1)", "P(A | B | N = 1)"],
    "0.5": ["P(A) * 0,5", "P(N > 0,5)"],
    "X in {a, b}": ["P(N in [1, 2])", "P(N %in% c(1, 2))", "P(N in range(2))"],
    "independent(A, B | C)": ["A ⊥ B", "A _||_ B"],
    "'*'": ["P(A)P(B)", "2P(A)"],
}
HABITS_IN_MODELS = {
    "P(...)": ["Pr(C) = 0.5", "p(C) = 0.5", "P[C] = 0.5"],
    "as in 0.5": ["P(C) = 0,5", "P(C) = [0,5, 0,5]", "P(C) = [0,5; 0,5]", "P(C) = {true: 0,5, false: 0,5}"],
    "'='": ["P(C) <- 0.5", "P(C) := 0.5", "P(C) == 0.5", "P(C) ~ 0.5"],
    "[0.2, 0.8]": ["P(C) = c(0.5, 0.5)", "P(C) = (0.5, 0.5)", "P(C) = <0.5, 0.5>", "P(C) = np.array([0.5, 0.5])"],
    "if A then": ["P(C | A) = 0.9 if A else 0.1", "P(C | A) = ifelse(A, 0.9, 0.1)"],
    "{ true -> 0.9;": ["P(C | A) = {true -> 1; false -> 0}", "P(C | A) {true: 1}", "P(C | A) = [[1, 0], [0, 1]]"],
    "not A": ["P(C | !A) = 0.5", "P(C | -A) = 0.5"],
    "'?'": ["P(C) = NA", "P(C) = None"],
    "normal(": ["C ~ normal(0, 1)", "P(C) = N(0, 1)", "P(C) = dnorm(0, 1)", "P(C) = normal(mean=0, sd=1)"],
    "var Weather {": ["var D = {a, b}", "var D: {a, b}", "var D [a, b]", "var D (a, b)"],
    "bins(18, 65)": ["var D bins [1, 2]"],
    "{1..6}": ["var D {1:6}"],
    "let C =": ["D = A and B", "D <- A"],
    "graph A -> B": ["A -> C", "graph C <- A", "graph A --> C", "digraph { A -> C }"],
    "'#'": ["// a note", "/* a note */"],
}
SMALL = "var A, B; var N {0..3}; P(A) = 0.5; P(B) = 0.5; P(N) = uniform\n"


def pairs(habits):
    return [(habit, hint) for hint, spellings in habits.items() for habit in spellings]


@pytest.mark.parametrize(("query", "hint"), pairs(HABITS_IN_QUERIES))
def test_a_query_in_another_notation_is_shown_bnets(query, hint):
    with pytest.raises(bnet.QueryError) as raised:
        bnet.loads(SMALL).ask(query)
    _, _, advice = str(raised.value).splitlines()[0].replace("';'", "").partition("; ")
    assert hint in advice


@pytest.mark.parametrize(("statement", "hint"), pairs(HABITS_IN_MODELS))
def test_a_statement_in_another_notation_is_shown_bnets(statement, hint):
    advice = [error.replace("';'", "").partition("; ")[2] for error in errors(f"{SMALL}var C\n{statement}")]
    assert hint in advice[-1]
