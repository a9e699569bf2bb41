"""Where elimination is too large, `sensitivity` gets its gradients from the engine's other methods."""

import pytest
from hypothesis import given

import bnet
from bnet.analysis import gradients
from tests.networks import cases, pairs_of_events


def derivatives(net, query, **options):
    return {item.parameter: item.derivative for item in net.sensitivity(query, **options)}


@given(case=cases())
def test_queries_agree_with_the_backward_pass(case):
    spec, (target, *_), evidence = case
    net, query = bnet.loads(spec.text), f'P({target} = "{spec.states[target][0]}")'
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gradients, "_SECONDS_PER_QUERY", -1)
        patch.setattr(net._engine.compiled, "has_gates", True)
        if not spec.mass(evidence):
            with pytest.raises(bnet.ImpossibleEvidence):
                net.sensitivity(query, given=evidence)
            return
        found = derivatives(net, query, given=evidence)
    expected = derivatives(net, query, given=evidence)
    for parameter in {*found, *expected}:
        assert found.get(parameter, 0) == pytest.approx(expected.get(parameter, 0), rel=1e-9, abs=1e-11)


@pytest.mark.usefixtures("with_kernels")
def test_the_birnbaum_importances_of_a_hard_tree():
    extra = """
        const rate = 0.25
        var Power, Spare, Alarm
        P(Power) = 2 * rate; P(Spare) = 0
        let Down = Top and Power and not Spare
        P(Alarm | Down) { true -> 0.9; false -> 0.2 }
    """
    found = derivatives(pairs_of_events(45, extra), "P(Alarm)")
    top = 1 - 0.99**45 - 45 * 0.01 * 0.99**44
    # An event is critical when exactly one of the others has occurred.
    expected = {f"P(e{number})": 0.7 * 0.5 * 44 * 0.01 * 0.99**43 for number in range(45)}
    expected |= {"P(Power)": 0.7 * top, "rate": 1.4 * top, "P(Spare)": -0.7 * 0.5 * top}
    expected |= {"P(Alarm | Down)": 0.5 * top, "P(Alarm | not Down)": 1 - 0.5 * top}
    assert found == pytest.approx(expected, rel=1e-10)


@pytest.mark.usefixtures("with_kernels")
def test_a_refusal_advises_no_sampler():
    net = pairs_of_events(45, "var Alarm; P(Alarm | Top, e0) = noisy_or(Top: 0.9, e0: 0.1)")
    for refused, query in (net, "P(Alarm)"), (net.with_memory_limit("1 MB"), "P(Top)"):
        with pytest.raises(bnet.TooLarge, match=r"; raise the limit$"):
            refused.sensitivity(query)
