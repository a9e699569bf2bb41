"""The page's numbers for discrete networks, beside reference answers, the full joint and Python's."""

import json
import math
import random

import pytest

import bnet
from tests.networks import chain, random_spec
from tests.page.reader import fragment


@pytest.mark.parametrize("name", ["alarm", "andes", "child", "hepar2", "pathfinder", "water", "win95pts"])
def test_published_networks(reader, shared, name):
    net = bnet.load(shared / "networks" / f"{name}.bif.gz")
    reader.open(net)
    for case in json.loads((shared / "networks" / f"{name}.answers.json").read_text()):
        given = case["given"]
        reader.follow(given, None, "view:explanation")
        reader.check_against(net, given)
        shown = reader.probabilities
        for target, expected in case["marginals"].items():
            assert {state: shown[f"{target} = {state}"] for state in expected} == pytest.approx(expected, abs=1e-9)
        states, log_posterior = reader.explanation
        assert net.log_probability(states, given=given) == pytest.approx(log_posterior, abs=1e-9)
        best = net.most_likely(given=given).states
        assert net.log_probability(best, given=given) == pytest.approx(log_posterior, abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_agree_with_the_full_joint(reader, seed):
    rng = random.Random(seed)
    spec = random_spec(rng, rng.randint(3, 7))
    reader.open(bnet.loads(spec.text))
    for _ in range(5):
        chosen = {name: rng.choice(spec.states[name]) for name in rng.sample(list(spec.states), rng.randint(0, 3))}
        do = {name: state for name, state in chosen.items() if rng.random() < 0.4}
        given = {name: state for name, state in chosen.items() if name not in do}
        before = reader.probabilities
        reader.follow(given, do, "view:explanation")
        mass = spec.mass(given, do)
        if mass == 0:
            assert "impossible" in reader.message
            assert reader.probabilities == before
            continue
        expected = {
            f"{name} = {state}": float(share)
            for name, states in spec.states.items()
            for state, share in zip(states, spec.posterior([name], given, do), strict=True)
        }
        assert reader.probabilities == pytest.approx(expected, abs=1e-12)
        assert reader.log_probability == pytest.approx(math.log(mass), abs=1e-12)
        if len(chosen) < len(spec.states):
            states, log_posterior = reader.explanation
            best = max(weight for _, weight in spec.worlds(given, do))
            assert spec.mass(given | states, do) == best
            assert log_posterior == pytest.approx(math.log(best / mass), abs=1e-12)


COMPACT = """
var A, B, C {0..12}
var Cause[6], Effect
var Pain {none, mild, severe}
P(A) = binomial(12, 0.31); P(B) = binomial(12, 0.57); P(C) = binomial(12, 0.83)
let Pair = A + B
let Triple = A + B + C
let Copy = Pair
P(Cause[i] | i) = 0.11 + i / 9
P(Effect | Cause[0], Cause[1], Cause[2], Cause[3], Cause[4], Cause[5]) = noisy_or(
  Cause[0]: 0.7, Cause[1]: 0.45, Cause[2]: 0.2, Cause[3]: 0.13, Cause[4]: 0.29, Cause[5]: 0.37, leak: 0.03
)
P(Pain | Effect, Cause[3]) { true, * -> [0.1, 0.3, 0.6]; *, true -> [0.35, 0.45, 0.2]; *, * -> [0.9, 0.1, 0] }
let Many = count(Cause) >= 2
"""


@pytest.mark.parametrize(
    ("given", "do"),
    [
        ({"Triple": "20", "Effect": "true"}, {}),
        ({"Many": "true", "Pain": "mild"}, {"Pair": "3"}),
        ({"Pain": "severe", "Pair": "9"}, {"Effect": "false", "Copy": "1"}),
    ],
)
def test_definitions_and_noisy_or(reader, given, do):
    net = bnet.loads(COMPACT)
    reader.open(net, fragment(given, do, "view:explanation")).check_against(net, given, do)
    states, log_posterior = reader.explanation
    best = net.most_likely(given=given, do=do)
    assert states == best.states
    assert math.exp(log_posterior) == pytest.approx(best.probability, rel=1e-9)


@pytest.mark.parametrize("name", ["birthday", "clairvoyant", "joint", "pumping_station", "redundancy"])
def test_bundled_models(reader, name):
    net = bnet.example(name)
    reader.open(net).check_against(net)


def test_evidence_that_is_far_too_improbable_for_floats(reader):
    net = bnet.loads(
        "var Class, X[300], Y[300]; P(Class) = 0.3;"
        "P(X[i] | Class) { true -> 1e-9; false -> 0.2 }; P(Y[i] | Class) { true -> 0.2; false -> 1e-9 }"
    )
    reader.open(net, given={"X": [True] * 300, "Y": [True] * 300})
    assert reader.probabilities["Class = true"] == pytest.approx(0.3, abs=1e-9)
    assert reader.log_probability == pytest.approx(300 * math.log(2e-10), rel=1e-12)
    assert reader.text("#evidence-probability") == "2.037e-2910"


def test_a_probability_that_is_too_small_for_floats_is_not_impossible(reader):
    net = bnet.loads(
        "var A, B, C; P(A, B) { true, true -> 1e-300; *, * -> 1/3 }; P(C | A, B) { true, true -> 1e-300; *, * -> 0 }"
    )
    reader.open(net).click("C = true")
    reader.check_against(net, {"C": True})


def test_the_evidence_that_it_was_written_with(reader):
    net = bnet.example("pumping_station")
    given = "Weather != dry, Complaints or Puddle, Duty.Noisy = likelihood(true: 3, false: 1), do(FuelLow)"
    shown = reader.open(net, given=given).probabilities
    for name in "NoFlow", "Duty.Worn", "GeneratorDead", "Debris":
        assert shown[f"{name} = true"] == pytest.approx(net.ask(f"P({name})", given=given), abs=1e-9)
    reader.click("TankLow = true")
    before = reader.probabilities
    reader.window.reload()
    assert reader.probabilities == before
    assert len(reader.findings) == 5
    assert {"Weather = not dry", "(Complaints or Puddle) = true"} < set(reader.findings)


def test_a_part_has_the_answers_of_the_whole(reader, shared):
    net = bnet.load(shared / "networks" / "alarm.bif.gz")
    given = {"BP": "LOW"}
    reader.open(net, given=given, around="HR").click("HRSAT = LOW")
    given["HRSAT"] = "LOW"
    names = ["HR", "CATECHOL", "CO", "HRBP", "HREKG", "HRSAT", "BP"]
    reader.check_against(net, given, names=names)
    reader.window.get_by_text("Likeliest explanation").click()
    best = net.most_likely(names[:5], given=given)
    reader.window.wait_for_selector(".assignment")
    assert reader.explanation == (best.states, pytest.approx(math.log(best.probability), abs=1e-9))


def test_a_part_of_a_long_chain(reader):
    net = bnet.loads(chain(3000))
    reader.open(net, around="X2999").click("X2999 = true")
    reader.check_against(net, {"X2999": True}, names=["X2998", "X2999"])


@pytest.mark.parametrize(("target", "do"), [("HYPOVOLEMIA", {}), ("INTUBATION", {"VENTTUBE": "LOW"})])
def test_why_and_next(reader, shared, target, do):
    net = bnet.load(shared / "networks" / "alarm.bif.gz")
    given = {"BP": "LOW", "CVP": "HIGH", "SAO2": "LOW", "PRESS": "HIGH"}
    reader.open(net, fragment(given, do)).window.get_by_label("Target").select_option(target)
    influences = net.why(target, given=given, do=do)
    for field, attribute in ("value", "shift"), ("without", "without"), ("alone", "alone"):
        expected = {variable_of(each.finding): getattr(each, attribute) for each in influences}
        assert reader.values("#influences", field) == pytest.approx(expected, abs=1e-9)
    expected = {each.variable: each.bits for each in net.next(target, given=given, do=do)[:10]}
    assert reader.values("#suggestions") == pytest.approx(expected, abs=1e-9)
    assert list(reader.values("#suggestions"))[:3] == list(expected)[:3]


def variable_of(finding):
    return finding.partition(" = ")[0]
