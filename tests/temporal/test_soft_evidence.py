import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnet
from bnet import Likelihood

pytestmark = pytest.mark.usefixtures("both_paths")

WEATHER = bnet.example("umbrella").hmm()
GLIMPSE = Likelihood({"true": 0.8, "false": 0.2})
SKY = bnet.loads("""
hmm Sky {
  var Rain, Wind; var Coat {none, light, heavy}
  P(Rain[0]) = 0.4; P(Wind[0]) = 0.3
  P(Rain[t] | Rain[t-1]) { true -> 0.7; false -> 0.2 }
  P(Wind[t] | Wind[t-1], Rain[t]) { true, * -> 0.6; false, true -> 0.5; false, false -> 0.1 }
  P(Coat[t] | Rain[t], Wind[t]) {
    true, true -> [0, 0.3, 0.7]; true, false -> [0.2, 0.5, 0.3]; false, * -> [0.9, 0.1, 0]
  }
}
""").hmm()


def steps_of(states):
    weights = st.dictionaries(st.sampled_from(states), st.sampled_from([0.1, 0.5, 1, 3]), min_size=2)
    return st.lists(st.none() | weights.map(Likelihood) | st.sampled_from(states), min_size=3, max_size=3)


def test_one_uncertain_step():
    assert WEATHER.filter({"Umbrella": [GLIMPSE]})["Rain"][0, 0] == pytest.approx(37 / 53)
    assert WEATHER.track().update({"Umbrella": GLIMPSE})["Rain"][0] == pytest.approx(37 / 53)


@settings(max_examples=25)
@given(steps_of(["none", "light", "heavy"]), steps_of([True, False]))
def test_every_scan_agrees_with_the_unrolled_network(coats, winds):
    seen, net = {"Coat": coats, "Wind": winds}, SKY.unroll(4)
    smoothed, filtered, ahead, tracker = SKY.smooth(seen), SKY.filter(seen), SKY.predict(seen), SKY.track()
    whole = net.marginals(given=seen)
    for step in range(3):
        so_far = net.marginals(given={name: values[: step + 1] for name, values in seen.items()})
        tracked = tracker.update({"Coat": coats[step], "Wind": winds[step]})
        for name in SKY.variables:
            assert smoothed[name][step] == pytest.approx(whole[f"{name}[{step}]"].array)
            assert filtered[name][step] == pytest.approx(so_far[f"{name}[{step}]"].array)
            assert tracked[name] == pytest.approx(filtered[name][step])
    assert ahead["Coat"][0] == pytest.approx(whole["Coat[3]"].array)
    assert SKY.log_likelihood(seen) == pytest.approx(net.log_probability(seen))
    assert tracker.log_likelihood == pytest.approx(net.log_probability(seen))
    best = net.most_likely([f"{name}[{step}]" for name in ("Rain", "Wind") for step in range(3)], given=seen)
    assert SKY.viterbi(seen).log_probability == pytest.approx(best.log_probability + net.log_probability(seen))


def test_weights_may_lie_further_apart_than_floats_reach():
    hmm = bnet.HMM.from_arrays([1, 0], np.eye(2), np.eye(2))
    seen = {"Symbol": [Likelihood({0: Fraction(1, 10**400), 1: 1e300})]}
    assert hmm.log_likelihood(seen) == pytest.approx(-400 * math.log(10))
    assert hmm.smooth(seen)["Symbol"].tolist() == [[1, 0]]


def test_a_long_sequence_is_the_same_in_batches():
    seen = {"Umbrella": [True, GLIMPSE, None, False] * 4200}
    batches = [batch["Umbrella"] for batch in WEATHER.filter_batches(seen)]
    assert len(batches) > 1
    assert np.allclose(np.concatenate(batches), WEATHER.filter(seen)["Umbrella"])


def test_a_state_diagram_with_an_end():
    model = bnet.loads("hmm V { start -> v; v -> {v: 0.6, end: 0.4}; v emits {a: 0.9, o: 0.1} }")
    seen = {"Symbol": ["a", Likelihood({"a": 0.5, "o": 2})]}
    assert model.hmm().log_likelihood(seen) == pytest.approx(math.log(0.9 * 0.6 * 0.65 * 0.4))


def test_a_trellis_is_drawn(tmp_path):
    WEATHER.draw(tmp_path / "t.svg", given={"Umbrella": [True, GLIMPSE]}, show="trellis")
    assert "best path" in (tmp_path / "t.svg").read_text()


def test_likelihoods_that_will_not_do():
    with pytest.raises(bnet.ImpossibleEvidence, match="step 1"):
        WEATHER.filter({"Umbrella": [True, Likelihood({True: 0})]})
    with pytest.raises(bnet.QueryError, match="or a Likelihood"):
        WEATHER.filter({"Umbrella": [{"true": 0.8}]})
    with pytest.raises(bnet.QueryError, match="no states to weigh"):
        bnet.HMM.from_arrays([1], [[1]], means=[0], deviations=1).filter({"Symbol": [0.5, GLIMPSE]})


@pytest.mark.filterwarnings("ignore:EM")
def test_an_iteration_of_training_takes_the_expected_counts_of_the_unrolled_network():
    runs = [
        {"Umbrella": [GLIMPSE, False, GLIMPSE], "Rain": [None, Likelihood({True: 1, False: 3}), None]},
        {"Umbrella": [True, False, True]},
    ]
    net = WEATHER.unroll(3)
    emitted = sum(net.query([f"Rain[{t}]", f"Umbrella[{t}]"], given=run).array for run in runs for t in range(3))
    moved = sum(net.query([f"Rain[{t}]", f"Rain[{t + 1}]"], given=run).array for run in runs for t in range(2))
    arrays = WEATHER.fit(runs, iterations=1).to_arrays()
    assert arrays["emission"] == pytest.approx(emitted / emitted.sum(axis=1, keepdims=True))
    assert arrays["transition"] == pytest.approx(moved / moved.sum(axis=1, keepdims=True))


def test_training_maximises_the_likelihood_of_uncertain_steps():
    hmm = bnet.HMM.from_arrays([1], [[1]], [[0.5, 0.5]])
    # p * (1 - p) * (3 p + (1 - p)) is largest where 6 p**2 - 2 p - 1 = 0.
    fitted = hmm.fit({"Symbol": [0, 1, Likelihood({0: 3, 1: 1}), None]}, tolerance=1e-14)
    assert fitted.to_arrays()["emission"][0, 0] == pytest.approx((1 + math.sqrt(7)) / 6)


def test_an_uncertain_step_as_text(run):
    text = "Umbrella = [?, false], Umbrella[0] = likelihood(true: 0.8, false: 0.2)"
    assert WEATHER.smooth(text)["Rain"] == pytest.approx(WEATHER.smooth({"Umbrella": [GLIMPSE, False]})["Rain"])
    status, output, _ = run("hmm", "filter", "umbrella", text)
    assert (status, output.splitlines()[1].split()) == (0, ["0", "0.6981", "0.3019"])
