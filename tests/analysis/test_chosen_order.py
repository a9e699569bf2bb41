"""Elimination in an order that the user chooses, against sums over the joint and a plain elimination on sets."""

import itertools
import json
import math
import pickle
import random
import re
from fractions import Fraction

import pytest

import bnet
from bnet.cli.clauses import split_clauses
from bnet.cli.repl import execute
from bnet.cli.session import Session
from tests import networks

BURGLARY = "P(Burglary | JohnCalls, MaryCalls)"
# The graph of Koller and Friedman's extended student example.
STUDENT = """
var G {a, b, c}
graph C -> D -> G -> L -> J -> H; graph I -> G, S; graph S -> J; graph G -> H
"""
FEVER = "var A, B, C, F; P(A) = 1/3; P(B) = 1/5; P(C) = 1/7; P(F | A, B, C) = noisy_or(A: 1/3, B: 0.5, C: 0.9)"


def factors_in(solution):
    """Each new factor of a working: its variables, and its first rows."""
    found = []
    for scope, table in re.findall(r"^  f\d+\((.*?)\) = Σ.*\n    .*\n((?:    .*\n)+)", solution, re.M):
        rows = [row.split() for row in table.splitlines() if "more" not in row]
        found.append((scope.split(", ") if scope else [], {tuple(row[:-1]): Fraction(row[-1]) for row in rows}))
    return found


def eliminated(spec, order, evidence):
    """Each new factor by its definition: a sum, over all that it has absorbed, of a product of the CPTs' entries."""
    factors = [({*spec.parents[name], name} - evidence.keys(), {name}, set()) for name in spec.states]
    for variable in order:
        scopes, tables, summed = zip(*(each for each in factors if variable in each[0]), strict=True)
        new = (set().union(*scopes) - {variable}, set().union(*tables), {variable}.union(*summed))
        factors = [*(each for each in factors if variable not in each[0]), new]
        yield new


def value_of(spec, tables, summed, fixed):
    total = 0
    for states in itertools.product(*(spec.states[name] for name in summed)):
        case = fixed | dict(zip(summed, states, strict=True))
        rows = {name: spec.rows[name][tuple(case[parent] for parent in spec.parents[name])] for name in tables}
        total += math.prod(row[spec.states[name].index(case[name])] for name, row in rows.items())
    return total


@pytest.mark.parametrize("seed", range(40))
def test_each_factor_is_the_sum_that_defines_it(seed):
    rng = random.Random(seed)
    spec = networks.random_spec(rng, 7, weights=(1, 2, 3, 5))
    net = networks.built(spec, [*spec.states, "s0", "s1", "s2"])
    target, *order = rng.sample(list(spec.states), 7)
    evidence = {name: rng.choice(spec.states[name]) for name in [order.pop() for _ in range(rng.randrange(3))]}
    query = f"P({target}{networks.bar(evidence)})"
    expected = list(eliminated(spec, order, evidence))

    sizes = [math.prod(len(spec.states[name]) for name in scope) for scope, _, _ in expected]
    plan = net.plan(query, order=order)
    assert (plan.order, plan.factor_sizes) == (tuple(order), tuple(sizes))
    for exact in True, False:
        shown = factors_in(net.steps(query, order=order, exact=exact))
        for (names, rows), (scope, tables, summed) in zip(shown, expected, strict=True):
            assert set(names) == scope
            assert rows
            for states, value in rows.items():
                right = value_of(spec, tables, list(summed), evidence | dict(zip(names, states, strict=True)))
                assert value == (right if exact else pytest.approx(right, rel=1e-3))


def test_the_student_network_has_the_factors_of_the_textbook_without_any_numbers():
    net = bnet.loads(STUDENT)
    good, bad = net.plan("P(J)", order=list("CDIHGSL")), net.plan("P(J)", order=list("GISLHCD"))
    scopes = [set(scope.split(", ")) for scope in re.findall(r"  f\d\((.*?)\)", str(good))]
    assert scopes == [set(scope) for scope in ["D", "GI", "GS", "GJ", "JLS", "JL", "J"]]
    assert (good.factor_sizes, bad.factor_sizes) == ((2, 6, 6, 6, 8, 4, 2), (32, 32, 16, 8, 4, 2, 2))
    assert "of size 32. The products have 224 entries in all." in str(bad)
    assert "That costs less: its largest new factor is of size 8" in str(bad)
    assert "Nothing asked or observed depends on H, which could be pruned." in str(good)
    assert pickle.loads(pickle.dumps(bad)) == bad

    own = net.plan("P(J)")
    assert (own.pruned, sorted(own.order), max(own.factor_sizes)) == (("H",), sorted("CDIGSL"), 6)
    with pytest.raises(bnet.QueryError, match="has a '\\?'"):
        net.steps("P(J)", order=own.order)


def test_the_order_that_is_called_bnets_is_the_one_that_it_plans():
    net, query = bnet.example("asia"), "P(dysp = yes | xray = yes)"
    own = net.plan(query, method="elimination").order
    assert "This is the order that bnet's min-fill heuristic finds." in str(net.plan(query, order=own))


def test_a_compact_table_is_one_factor_and_stays_exact():
    solution = bnet.loads(FEVER).steps("P(A | F)", order=["C", "B"], exact=True)
    assert "#" not in solution
    spared = (1 - Fraction(1, 5) / 2) * (1 - Fraction(9, 70))
    assert factors_in(solution)[-1] == (["A"], {("true",): 1 - spared * Fraction(2, 3), ("false",): 1 - spared})
    total = bnet.loads("var D[3] {1..6}; P(D[i]) = uniform; let Sum = sum(D)")
    assert total.plan("P(Sum)", order=["D"]).factor_sizes == (36 * 16, 6 * 16, 16)


@pytest.mark.parametrize(
    ("query", "order", "last"),
    [
        ("P(Alarm | do(Burglary), JohnCalls)", ["Earthquake"], 0.94002),
        ("P(Burglary | Alarm = likelihood(true: 1, false: 0))", ["Earthquake", "Alarm"], 0.94002),
        ("P(Burglary | JohnCalls or MaryCalls)", ["Earthquake", "JohnCalls", "MaryCalls", "Alarm"], 0.9154),
        ("P(Burglary and Alarm)", ["Earthquake"], 0.94002),
    ],
)
def test_every_kind_of_evidence(query, order, last):
    net = bnet.example("burglary")
    solution = net.steps(query, order=order)
    assert next(iter(factors_in(solution)[-1][1].values())) == pytest.approx(last, rel=1e-3)
    assert solution.splitlines()[-1] == net.steps(query).splitlines()[-1]
    assert "event 1" not in solution


def test_templates_readings_and_decisions():
    umbrella = bnet.example("umbrella").plan("P(Rain[3] | Umbrella[3])", order=["Rain"])
    assert umbrella.order == ("Rain[0]", "Rain[1]", "Rain[2]")
    text = "var A, B; var X real; P(A) = 0.5; P(B | A) { true -> 0.5; false -> 0 }"
    net = bnet.loads(text + "; P(X | B) { true -> normal(0, 1); false -> normal(100, 1) }")
    ((_, rows),) = factors_in(net.steps("P(A | X = 0)", order=["B"]).replace("  0\n", "  0.0\n"))
    assert rows[("true",)] == pytest.approx(0.5 / math.sqrt(2 * math.pi), rel=1e-3)
    for query, order in ("P(A)", ["B", "X"]), ("P(X > 1)", ["A", "B"]), ("P(X)", ["A", "B"]):
        with pytest.raises(bnet.QueryError, match="continuous variable 'X'"):
            net.plan(query, order=order)
    oil = bnet.example("oil").steps("P(Drill)", order=["Oil", "Seismic", "Test"], exact=True)
    assert factors_in(oil)[-1][1][("yes",)] == bnet.example("oil").ask("P(Drill = yes)", exact=True)
    assert bnet.example("oil").plan("P(Seismic | Test = yes)", order=["Oil"]).factor_sizes == (4,)


@pytest.mark.parametrize("method", ["steps", "plan"])
@pytest.mark.parametrize(
    ("query", "order", "message"),
    [
        (BURGLARY, ["Alarm"], "leaves out Earthquake"),
        (BURGLARY, [], "leaves out Earthquake, Alarm"),
        (BURGLARY, ["Alarm", "Burglary"], "'Burglary' is asked about"),
        (BURGLARY, ["JohnCalls"], "'JohnCalls' is observed"),
        (BURGLARY, ["Alarm", "Earthquake", "Alarm"], "names 'Alarm' twice"),
        (BURGLARY, ["Alarms"], "did you mean 'Alarm'"),
        (BURGLARY, {"Alarm", "Earthquake"}, "a set has no order"),
        ("P(Alarm | do(Burglary))", ["Burglary"], "'Burglary' is set"),
        ("P(Burglary)", ["JohnCalls"], "leaves out Earthquake, Alarm"),
        ("mpe(JohnCalls)", ["Alarm"], "for one probability or distribution"),
    ],
)
def test_a_faulty_order_is_explained(method, query, order, message):
    with pytest.raises(bnet.QueryError, match=message):
        getattr(bnet.example("burglary"), method)(query, order=order)


def test_factors_that_are_too_large_are_sized_but_not_made():
    net = bnet.loads("var C[600], E; P(C[i]) = 0.1; P(E | C) = noisy_or(C: 0.3)")
    given = ", ".join(f"C[{number}]" for number in range(60, 600))
    plan = net.plan(f"P(E | {given})", order=["C"])
    assert (plan.factor_sizes[0], plan.feasible) == (2**60, False)
    with pytest.raises(bnet.TooLarge, match="plan gives the sizes"):
        net.steps(f"P(E | {given})", order=["C"])
    with pytest.raises(bnet.TooLarge, match="601 variables"):
        net.plan("P(E)", order=["C"])


@pytest.mark.parametrize(
    ("text", "head", "clauses"),
    [
        ("P(order | order) order order, A", "P(order | order)", {"order": "order, A"}),
        ('P("a) order b")  order "order", B[1]', 'P("a) order b")', {"order": '"order", B[1]'}),
        ("P(A) # in this order too", "P(A) # in this order too", {}),
        ("order A", "", {"order": "A"}),
        ("order * P(A) / order", "order * P(A) / order", {}),
        ("if order > 1 then order else order", "if order > 1 then order else order", {}),
        ("moral order around, over around order", "moral", {"order": "around, over", "around": "order"}),
        ("around in order x.order", "", {"around": "in", "order": "x.order"}),
    ],
)
def test_a_keyword_counts_only_where_no_name_could_stand(text, head, clauses):
    assert split_clauses(text, ["order", "around"]) == (head, clauses)


def test_the_shell_and_the_repl_give_what_python_does(run, capsys):
    net, order = bnet.example("burglary"), ["Alarm", "Earthquake"]
    solution, plan = net.steps(BURGLARY, order=order) + "\n", f"{net.plan(BURGLARY, order=order)}\n"
    assert run("query", "burglary", BURGLARY, "--steps", "--order", "Alarm, Earthquake")[:2] == (0, solution)
    assert run("plan", "burglary", BURGLARY, "--order", "Alarm, Earthquake")[:2] == (0, plan)
    _, output, _ = run("plan", "burglary", BURGLARY, "order", "Alarm,", "Earthquake", "--json")
    assert json.loads(output)["factor_sizes"] == [4, 2]
    assert "--order is for --steps" in run("query", "burglary", BURGLARY, "--order", "Alarm")[2]

    session = Session(10**9)
    execute(session, "load burglary")
    execute(session, BURGLARY)
    capsys.readouterr()
    execute(session, "steps order Alarm, Earthquake")
    execute(session, f"plan {BURGLARY} order Alarm, Earthquake")
    assert capsys.readouterr().out == solution + plan
