"""The page's numbers for influence diagrams."""

import math
import random

import pytest

import bnet
from tests.decisions.oracle import ancestors, random_diagram, rolled_back, text_of, worlds

pytestmark = pytest.mark.filterwarnings("ignore:several options")


def expected_utility(reader):
    return float(reader.data("#expected-utility")[0]["value"])


def option_utility(reader, option):
    return float(reader.state(option).get_attribute("data-utility"))


def test_the_oil_wildcatter(reader):
    net = bnet.example("oil")
    reader.open(net).check_against(net)
    assert reader.text("#expected-utility") == "22.5"
    assert reader.state("Test = no").inner_text().split() == ["no", "0.0%", "20"]
    assert reader.values("#information-values") == {"Oil": pytest.approx(net.value_of_information("Oil"))}
    assert "best policy for Test and Drill" in reader.text("#policy-note")
    reader.press("About Drill")
    rows = {frozenset(row.split()) for row in reader.window.locator(".cpt tbody tr").all_inner_texts()}
    assert rows == {frozenset(row.split()) for row in ("yes closed 24.0%", "yes open 35.0%", "yes diffuse no 41.0%")}

    reader.click("Seismic = closed")
    assert "Seismic is a consequence of Test" in reader.message
    reader.click("Test = yes", "Seismic = diffuse")
    reader.check_against(net, "Test = yes, Seismic = diffuse")
    assert option_utility(reader, "Drill = yes") == pytest.approx(
        net.ask("meu(Test = yes, Seismic = diffuse, Drill = yes)")
    )
    assert "ruled out" in reader.state("Test = no").get_attribute("aria-label")
    reader.click("Test = yes")
    assert reader.findings == ["Test = yes", "Seismic = diffuse"]


@pytest.mark.parametrize("seed", range(14))
def test_random_diagrams_agree_with_the_whole_tree(reader, seed):
    rng, nodes = random.Random(seed), random_diagram(seed)
    net = bnet.loads(text_of(nodes))
    reader.open(net)
    decisions = [node for node in nodes if node.kind == "decision"]
    for turn in range(3):
        given = {node.name: rng.randrange(node.size) for node in decisions if rng.random() < 0.25 * turn}
        open_names = {node.name for node in decisions} - given.keys()
        observable = [
            node
            for node in nodes
            if node.kind == "chance" and open_names.isdisjoint(ancestors(nodes, [node.name], given))
        ]
        given |= {node.name: rng.randrange(node.size) for node in observable if rng.random() < 0.2 * turn}
        named = {name: f"s{state}" for name, state in given.items()}
        reader.follow(named)
        if not worlds(nodes, given):
            assert "impossible" in reader.message
            continue
        best = rolled_back(nodes, given)
        assert expected_utility(reader) == pytest.approx(best, abs=1e-9)
        reader.check_against(net, ", ".join(f"{name} = {state}" for name, state in named.items()) or None)
        for node in decisions:
            for option in range(node.size):
                imposed = given | {node.name: option}
                expected = rolled_back(nodes, imposed) if worlds(nodes, imposed) else math.nan
                assert option_utility(reader, f"{node.name} = s{option}") == pytest.approx(
                    expected, abs=1e-9, nan_ok=True
                )
        if open_names:
            values = {each.variable: each.value for each in net.next(given=named) if each.value}
            assert reader.values("#information-values") == pytest.approx(values, abs=1e-9)


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
def test_published_diagrams(reader, shared):
    answers = sorted((shared / "decisions").glob("*.json"))
    assert answers
    for answer in answers:
        net = bnet.load(answer.with_suffix(""))
        assert expected_utility(reader.open(net)) == pytest.approx(net.solve().expected_utility, rel=1e-9)


FORMULAS = """
var Demand {0..60}
var Price, Quote real
decision Stock {10, 25, 40}
P(Demand) = binomial(60, 0.4)
P(Price) = normal(5, 2)
P(Quote | Price) = normal(Price, 1)
let Sold = min(Demand, Stock)
let Margin = 1.5 * Sold - 0.5 * Demand
utility Income = Sold * Price
utility Rest = Margin - 3 * Stock
"""


@pytest.mark.parametrize(("given", "do"), [({}, {}), ({"Quote": 2.5}, {}), ({"Demand": 30}, {"Margin": 0, "Price": 9})])
def test_utilities_that_are_formulas(reader, given, do):
    net = bnet.loads(FORMULAS)
    reader.open(net).follow(given, do)
    assert reader.message == ""
    assert expected_utility(reader) == pytest.approx(net.solve(given=given, do=do).expected_utility, rel=1e-9)
    imposed = net.solve(given={**given, "Stock": 40}, do=do)
    assert option_utility(reader, "Stock = 40") == pytest.approx(imposed.expected_utility, rel=1e-9)


def test_a_tie_is_pointed_out_and_a_tiny_risk_is_no_tie(reader):
    text = (
        "var Rare; P(Rare) = 1e-20; decision D {a, b}; utility U(Rare, D) { true, * -> -1e15; *, a -> 1; *, b -> %s }"
    )
    assert "equally good" in reader.open(bnet.loads(text % "1")).text("#policy-note")
    assert "equally good" not in reader.open(bnet.loads(text % "1.0001")).text("#policy-note")
    assert reader.probabilities["D = b"] == 1


def test_close_utilities_can_be_told_apart(reader):
    reader.open(
        bnet.loads("decision D {a, b, c, d}; utility U(D) { a -> 1000.2; b -> 1000.4; c -> 0.003; d -> 0.003 }")
    )
    assert reader.window.locator(".option-utility").all_inner_texts() == ["1000.2", "1000.4", "0.003", "0.003"]


def test_only_what_can_be_observed_is_suggested(reader):
    reader.open(bnet.example("oil"), "view:target=Oil")
    assert reader.values("#suggestions") == {}
    assert "Seismic can be ranked once an option is chosen" in reader.text("#suggestions")
    reader.click("Test = yes")
    assert reader.values("#suggestions").keys() == {"Seismic"}
