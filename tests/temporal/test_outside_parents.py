"""Templates with parents outside them, against queries on the whole model and against their unrolled networks."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import bnet
from bnet.api import front_end

OUTSIDE = """
var Smoker
var Patient {a, b}
P(Smoker) = 0.3
P(Patient | Smoker) { true -> [0.2, 0.8]; false -> [0.7, 0.3] }
"""
TEMPLATE = """
hmm Course {
  var State {well, ill}
  var Symptom
  P(State[0] | Patient) { a -> [0.9, 0.1]; b -> [0.5, 0.5] }
  P(State[t] | State[t-1], Patient) { well, a -> [0.9, 0.1]; well, b -> [0.7, 0.3]; ill, * -> [0.4, 0.6] }
  P(Symptom[t] | State[t], Smoker) { well, false -> 0.1; well, true -> 0.3; ill, * -> 0.8 }
}
"""
NET = bnet.loads(OUTSIDE + TEMPLATE)
DOSED = """
var Dose real
P(Dose) = normal(5, 2)
hmm H {
  var On
  var Y real
  P(On[0]) = 0.5
  P(On[t] | On[t-1]) { true -> 0.9; false -> 0.2 }
  P(Y[t] | On[t], Dose) { true -> normal(Dose, 1); false -> normal(0, 1) }
}
"""


@given(st.lists(st.sampled_from([True, False, None]), min_size=1, max_size=5), st.sampled_from([None, "a", "b"]))
def test_the_scans_agree_with_the_whole_model_and_with_the_unrolled_one(symptoms, patient):
    hmm, last = NET.hmm(), len(symptoms) - 1
    evidence = {"Patient": patient, **{f"Symptom[{step}]": seen for step, seen in enumerate(symptoms)}}
    sequence = {"Symptom": symptoms, "Patient": patient}
    smoothed = hmm.smooth(sequence)
    for net in NET, hmm.unroll(last + 1):
        assert smoothed["Smoker"][last, 0] == pytest.approx(net.query("Smoker", given=evidence)["true"])
        assert smoothed["State"][0, 0] == pytest.approx(net.query("State[0]", given=evidence)["well"])
        assert hmm.log_likelihood(sequence) == pytest.approx(net.log_probability(evidence))
    assert np.allclose(hmm.filter(sequence)["Patient"][last], smoothed["Patient"][0])


def test_an_outside_variable_is_one_value_a_constant_column_or_text(tmp_path):
    hmm = NET.hmm()
    (tmp_path / "days.csv").write_text("Patient,Symptom\nb,true\nb,false\n")
    expected = NET.ask("P(Patient = b, Symptom = [true, false])")
    for sequence in {"Patient": "b", "Symptom": [1, 0]}, "Patient = b, Symptom = [true, false]", tmp_path / "days.csv":
        assert math.exp(hmm.log_likelihood(sequence)) == pytest.approx(expected)
    with pytest.raises(bnet.DataError, match=r"'Patient' .* another value at step 2"):
        hmm.smooth({"Patient": ["a", None, "b"]})
    for no_steps in {"Patient": "a"}, "Patient = a":
        with pytest.raises(bnet.QueryError, match="'Patient' is given, but no step is"):
            hmm.predict(no_steps)


def test_a_likelihood_of_an_outside_variable_counts_once():
    sequence = {"Patient": bnet.Likelihood({"a": 0.9, "b": 0.1}), "Symptom": [True, True]}
    expected = NET.ask("P(Patient = a | Patient = likelihood(a: 0.9, b: 0.1), Symptom = [true, true])")
    assert NET.hmm().smooth(sequence)["Patient"][0, 0] == pytest.approx(expected)


def test_interventions_independence_and_the_best_path_see_one_variable():
    assert NET.ask("P(State[0] = ill | do(Patient = a))") == pytest.approx(0.1)
    assert NET.ask("independent(Smoker, State[2] | Patient)")
    assert not NET.ask("independent(State[0], State[2] | State[1])")
    path, best = NET.hmm().viterbi("Symptom = [true, true]"), NET.ask("mpe(| Symptom = [true, true])")
    assert path.states["Patient"] == [best.states["Patient"]] * 2
    assert path.states["State"] == [best.states["State[0]"], best.states["State[1]"]]
    assert len(set(NET.hmm().sample(200, seed=0)["Patient"])) == 1


def test_a_long_query_agrees_with_the_scan():
    symptoms = list(NET.hmm().sample(400, seed=3)["Symptom"])
    found = NET.ask(f"P(State[3] = well | Symptom = [{', '.join(symptoms)}])")
    assert found == pytest.approx(NET.hmm().smooth({"Symptom": symptoms})["State"][3, 0])


def test_the_graphs_and_the_diagram_have_one_node_for_it(tmp_path):
    edges = {("Smoker", "Patient"), ("Patient", "State[t]"), ("State[t-1]", "State[t]"), ("Smoker", "Symptom[t]")}
    assert set(NET.graph.edges) == set(NET.hmm().graph.edges) == {*edges, ("State[t]", "Symptom[t]")}
    NET.hmm().draw(tmp_path / "slices.dot")
    assert (tmp_path / "slices.dot").read_text().count("Patient") == 1


def test_each_sequence_counts_once_for_an_outside_table(tmp_path):
    sequences = [{"Patient": patient, "Smoker": False, "Symptom": [True] * 5} for patient in "aaab"]
    unknown = OUTSIDE.replace("false -> [0.7, 0.3]", "false -> ?")
    fitted = bnet.loads(unknown + TEMPLATE).hmm().fit(sequences)
    fitted.save(tmp_path / "fitted.bn")
    assert bnet.load(tmp_path / "fitted.bn").ask("P(Patient = a | not Smoker)") == pytest.approx(0.75)
    assert pickle.loads(pickle.dumps(fitted)).smooth({"Smoker": False, "Symptom": [None]})["Patient"][
        0, 0
    ] == pytest.approx(0.75)


def test_a_hidden_outside_variable_is_learned_from_its_posteriors():
    sequences = ["Symptom = [true, true, false]", "Symptom = [false]", "Symptom = [false, true]"]
    fitted = NET.hmm().fit(sequences, iterations=1).unroll(1)
    expected = np.mean([NET.ask(f"P(Patient = a, Smoker | {each})") for each in sequences])
    assert fitted.ask("P(Patient = a, Smoker)") == pytest.approx(expected)


def test_a_table_that_serves_other_variables_too_is_left_alone():
    text = "var Gene[3]; P(Gene[i]) = 0.2; hmm H { var X; P(X[t] | Gene[1]) { true -> 0.9; false -> 0.3 } }"
    net = bnet.loads(text)
    assert net.hmm().smooth({"X": [True]})["Gene[1]"][0, 0] == pytest.approx(net.ask("P(Gene[1] | X[0])"))
    sequences = [{"Gene[1]": gene, "X": [True, False]} for gene in (True, False)]
    assert net.hmm().fit(sequences).smooth({"X": [True]})["Gene[1]"][0].tolist() == pytest.approx([0.2, 0.8])
    with pytest.raises(bnet.QueryError, match="serves other variables too"):
        net.hmm().fit(sequences, only="Gene[1]")


def test_a_template_may_share_a_name_with_an_ancestor():
    net = bnet.loads(OUTSIDE.replace("Smoker", "Symptom") + TEMPLATE.replace("], Smoker)", "], Patient)").replace(
        "well, false", "well, a").replace("well, true", "well, b"))  # fmt: skip
    expected = net.ask("P(Symptom | Course.Symptom = [true, true])")
    assert net.hmm().smooth({"Symptom": [True, True]})["Symptom (outside)"][0, 0] == pytest.approx(expected)


def test_a_real_outside_parent_that_is_given_counts_once_and_is_remembered():
    hmm = bnet.loads(DOSED).hmm()
    first = 0.5 * norm.pdf(3, [4, 0])
    second = first @ [[0.9, 0.1], [0.2, 0.8]] * norm.pdf(1, [4, 0])
    assert hmm.log_likelihood({"Dose": 4, "Y": [3, 1]}) == pytest.approx(math.log(norm.pdf(4, 5, 2) * second.sum()))
    tracker = hmm.track()
    tracker.update({"Dose": 4, "Y": 3})
    assert np.allclose(tracker.update({"Y": 1})["On"], second / second.sum())
    on = second @ [0.9, 0.2] / second.sum()
    assert hmm.forecast("Dose = 4, Y = [3, 1]", steps=1)["Y"].mean[0] == pytest.approx(4 * on)
    with pytest.raises(bnet.QueryError, match="switching Kalman filter"):
        hmm.smooth({"Y": [3, 1]})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("P(X[t]) = 0.5; P(Smoker) = 0.5", "declared outside this template, so its table goes there"),
        ("P(X[t] | Smoker[t]) { * -> 0.5 }", "'Smoker' is not a plate"),
        ("P(X[t] | Row[t]) { * -> 0.5 }", "'Row' is outside this template; name one member"),
        ("P(X[t] | Smokr) { * -> 0.5 }", "did you mean 'Smoker'"),
    ],
)
def test_a_misused_outside_variable_is_refused(line, message):
    with pytest.raises(bnet.ModelError, match=message):
        bnet.loads(f"{OUTSIDE}\nvar Row[32]; P(Row[i]) = 0.5\nhmm H {{ var X; {line} }}")


def test_a_worked_solution_has_no_trellis_since_the_state_does_not_screen_off_the_past():
    query = "P(State[1] = ill | Symptom = [true, true, false])"
    solution = NET.steps(query)
    assert "trellis" not in solution
    assert f"= {NET.ask(query):.4g}" in solution.splitlines()[-1]
    assert "trellis" not in NET.steps("P(Symptom = [true, true, false])")


def test_showing_a_variable_prints_its_block_without_the_outside_declarations():
    shown = front_end.definition(NET, "State")
    assert [line.split()[1] for line in shown.splitlines() if line.startswith("  var")] == ["State", "Symptom"]
    query = "P(Smoker | Symptom = [true, true])"
    assert bnet.loads(OUTSIDE + shown).ask(query) == pytest.approx(NET.ask(query))


@pytest.mark.parametrize(
    ("declarations", "decision", "parent"),
    [
        ("decision Treat knowing Frail", "Treat", "Treat"),
        ("decision Treat[2] knowing Frail, Treat[i-1]", "Treat[1]", "Treat[1]"),
        ("decision Treat knowing Frail; let Treated = Treat", "Treat", "Treated"),
    ],
)
def test_a_template_may_depend_on_a_decision(tmp_path, declarations, decision, parent):
    bnet.loads(
        f"""var Frail; P(Frail) = 0.3
        {declarations}
        utility Gain({decision}, Frail) {{ true, true -> 5; true, false -> -1; false, * -> 0 }}
        hmm Course {{
          var Ill
          P(Ill[0]) = 0.5
          P(Ill[t] | Ill[t-1], {parent}) {{ true, true -> 0.4; true, false -> 0.9; false, * -> 0.1 }}
        }}"""
    ).save(tmp_path / "saved.bn")
    net = bnet.load(tmp_path / "saved.bn")
    treated, untreated = 0.5 * 0.4 + 0.5 * 0.1, 0.5 * 0.9 + 0.5 * 0.1
    assert net.ask("meu()") == pytest.approx(0.3 * 5)
    assert net.ask(f"P(Ill[1] | {decision})") == pytest.approx(treated)
    assert net.ask("P(Ill[1])") == pytest.approx(0.3 * treated + 0.7 * untreated)
    with pytest.raises(bnet.QueryError, match=r"'Course' depends on the decision 'Treat.*ordinary query"):
        net.hmm()
