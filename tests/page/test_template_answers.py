"""The page's numbers for sequences."""

import math

import pytest

import bnet
from tests.page.reader import fragment


def check_steps(reader, name, states, beliefs):
    shown = reader.probabilities
    for step, expected in enumerate(beliefs):
        assert [shown[f"{name}[{step}] = {state}"] for state in states] == pytest.approx(list(expected), abs=1e-9)


@pytest.mark.parametrize(
    ("model", "hidden", "seen", "sequence"),
    [
        ("umbrella", "Rain", "Umbrella", ["true", "true", "false", "?", "true"]),
        ("casino", "Die", "Roll", list("3151162464466442453113216311641521336251445436316")),
        ("meter", "Broken", "Volts", [12, 0, 0.2, 9]),
        ("phone", "State", "Symbol", ["c1", "c3", "c4", "c4", "c6"]),
    ],
)
def test_smoothing_and_filtering(reader, model, hidden, seen, sequence):
    net = bnet.example(model)
    hmm, columns = net.hmm(), {seen: sequence}
    reader.open(net).type(f"Sequence of {seen}", ", ".join(map(str, sequence)))
    assert reader.log_probability == pytest.approx(hmm.log_likelihood(columns), abs=1e-9)
    check_steps(reader, hidden, hmm.variables[hidden].states, hmm.smooth(columns)[hidden])
    reader.window.get_by_label("the steps up to it").check()
    reader.window.reload()
    check_steps(reader, hidden, hmm.variables[hidden].states, hmm.filter(columns)[hidden])
    assert reader.window.get_by_label(f"Sequence of {seen}").input_value().startswith(", ".join(map(str, sequence)))


def test_the_likeliest_explanation_is_the_viterbi_path(reader):
    net, rolls = bnet.example("casino"), list("1266666612")
    reader.open(net, "view:explanation").type("Sequence of Roll", " ".join(rolls))
    path = net.hmm().viterbi({"Roll": rolls})
    states, log_posterior = reader.explanation
    assert list(states.values()) == list(path.states["Die"])
    assert log_posterior + reader.log_probability == pytest.approx(path.log_probability, abs=1e-9)


def test_a_kalman_filter_with_its_forecast(reader):
    net = bnet.example("river")
    reader.open(net).type("Sequence of Flow", "[1120, 1160, ?, 963]")
    smoothed = net.hmm().smooth({"Flow": [1120, 1160, None, 963, None, None]})["Level"]
    for field, expected in ("mean", smoothed.mean), ("deviation", smoothed.sd):
        shown = reader.values("#sheet", field)
        assert [shown[f"Level[{step}]"] for step in range(6)] == pytest.approx(expected, rel=1e-9)


ENDING = """hmm V {
  start -> a; a -> {a: 0.5, b: 0.3, end: 0.2}; b -> {b: 0.1, end: 0.9}
  a emits {x: 0.7, y: 0.3}; b emits {x: 0.2, y: 0.8}
}"""


@pytest.mark.parametrize(
    ("typed", "given", "shown"),
    [
        ("x y", "Symbol = [x, y]", "x, y, end"),
        ("x, y, end", "Symbol = [x, y]", "x, y, end"),
        ("x, y, ?", "Symbol = [x, y, ?]", "x, y, ?, end"),
        ("x, y...", "Symbol[0] = x, Symbol[1] = y", "x, y, ..."),
    ],
)
def test_a_sequence_that_can_end(reader, typed, given, shown):
    net = bnet.loads(ENDING)
    reader.open(net).type("Sequence of Symbol", typed)
    reader.window.reload()
    for _ in "typed", "written":
        assert reader.probabilities["State[1] = a"] == pytest.approx(net.ask("P(State[1] = a)", given=given), abs=1e-9)
        assert math.exp(reader.log_probability) == pytest.approx(net.ask(f"P({given})"), abs=1e-9)
        assert reader.window.get_by_label("Sequence of Symbol").input_value() == shown
        reader.open(net, given=given)


def test_a_typed_sequence_can_be_an_intervention(reader):
    reader.open(bnet.example("umbrella")).type("Sequence of Rain", "?, ?, true")
    reader.window.get_by_label("Intervene").check()
    reader.type("Sequence of Rain", "?, false, true")
    assert reader.findings == ["Rain[2] = true", "do(Rain[1] = false)"]
    assert reader.probabilities["Rain[0] = true"] == pytest.approx(0.5)


def test_each_template_is_explained_as_far_as_its_own_evidence(reader):
    net = bnet.loads(
        """hmm A {
          var R, U; P(R[0]) = 0.5; P(R[t] | R[t-1]) { true -> 0.5; false -> 0.01 }
          P(U[t] | R[t]) { true -> 0.6; false -> 0.4 }
        }
        hmm B { var S; P(S[0]) = 0.5; P(S[t] | S[t-1]) { true -> 0.7; false -> 0.3 } }"""
    )
    reader.open(net, fragment({"U[0]": "true", "S[2]": "true"}, None, "view:explanation"))
    assert reader.explanation[0] == {"R[0]": "true", "S[0]": "true", "S[1]": "true"}


@pytest.mark.parametrize("text", ["T,t,F", "True; true; FALSE;", "[yes, yes, no]", "1\t1\t0", '"true"  true false'])
def test_ways_to_type_a_sequence(reader, text):
    reader.open(bnet.example("umbrella")).type("Sequence of Umbrella", text)
    assert reader.findings == ["Umbrella[0] = true", "Umbrella[1] = true", "Umbrella[2] = false"]


def test_sequences_that_are_refused(reader):
    reader.open(bnet.example("river"))
    for text, complaint in [("1,120, 1,160", "thousands"), ("1,5 2,5", "decimal point"), ("1 " * 51, "room for 50")]:
        reader.type("Sequence of Flow", text)
        assert complaint in reader.message
    reader.type("Sequence of Flow", "1,120")
    assert "one number or several" in reader.message
    assert reader.findings == []


OUTSIDE = """
var Season {summer, winter}
P(Season) = [0.4, 0.6]
hmm Weather {
  var Rain, Umbrella
  P(Rain[0]) = 0.5
  P(Rain[t] | Rain[t-1], Season) { true, winter -> 0.8; true, summer -> 0.5; false, * -> 0.2 }
  P(Umbrella[t] | Rain[t]) { true -> 0.9; false -> 0.2 }
}
"""


def test_a_parent_outside_the_template_and_an_event_about_late_steps(reader):
    net, event = bnet.loads(OUTSIDE), "Rain[5] or Rain[6]"
    reader.open(net, given=event).click("Umbrella[1] = true")
    expected = net.ask("P(Season = winter | Umbrella[1])", given=event)
    assert reader.probabilities["Season = winter"] == pytest.approx(expected, abs=1e-9)
    reader.window.get_by_label("the steps up to it").check()
    assert reader.probabilities["Rain[4] = true"] == pytest.approx(net.ask("P(Rain[4] | Umbrella[1])"), abs=1e-9)


def test_an_autoregression_with_regimes_gets_fewer_steps(reader):
    net = bnet.loads(
        """hmm Market {
          var Calm; var Price real
          P(Calm[0]) = 0.5; P(Calm[t] | Calm[t-1]) { true -> 0.9; false -> 0.3 }
          P(Price[0]) = normal(0, 1)
          P(Price[t] | Calm[t], Price[t-1]) { true -> normal(0.9 * Price[t-1], 1); false -> normal(0, 4) }
        }"""
    )
    prices = [0.3, 0.5, 6, -4]
    reader.open(net, fragment({f"Price[{step}]": price for step, price in enumerate(prices)}))
    check_steps(reader, "Calm", ["true", "false"], net.hmm().smooth({"Price": prices})["Calm"])
    reader.type("Sequence of Price", "1 " * 11)
    assert "room for 10 steps" in reader.message


def test_the_timeline_reaches_a_late_target(reader):
    net = bnet.example("umbrella")
    reader.open(net, "view:target=Rain[20]")
    assert reader.probabilities["Rain[20] = true"] == pytest.approx(net.ask("P(Rain[20])"), abs=1e-9)
    assert {"Umbrella[20]", "Rain[19]", "Rain[21]"} <= reader.values("#suggestions").keys()


def test_a_template_that_depends_on_a_decision(reader):
    net = bnet.loads(
        """decision Treat
        utility Cost(Treat) { true -> -1; false -> 0 }
        hmm Course { var Ill; P(Ill[t] | Treat) { true -> 0.1; false -> 0.5 } }"""
    )
    assert reader.open(net).probabilities["Ill[1] = true"] == pytest.approx(0.5)
    reader.click("Treat = true")
    assert reader.probabilities["Ill[1] = true"] == pytest.approx(0.1)
