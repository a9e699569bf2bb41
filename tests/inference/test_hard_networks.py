import numpy as np
import pytest
from hypothesis import assume, given

import bnet
from tests.networks import cases, grid


@pytest.mark.parametrize("method", ["elimination", "junction-tree"])
@given(case=cases(sizes=(2, 3, 4), weights=(0, 0, 0, 1, 2)))
def test_states_that_zeros_rule_out_change_no_answer(method, case):
    spec, targets, evidence = case
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bnet.inference.engine._FEWEST_FOR_PRUNING_STATES", 0)
        net = bnet.loads(spec.text)
        assert net.probability(evidence, method=method) == pytest.approx(float(spec.mass(evidence)), abs=1e-14)
        assume(spec.mass(evidence))
        posterior = net.query(targets, given=evidence, method=method).array.ravel()
        assert posterior == pytest.approx(np.array(spec.posterior(targets, evidence), float), abs=1e-13)
        joint = spec.joint(targets, evidence)
        assert joint[tuple(net.most_likely(targets, given=evidence).states.values())] == max(joint.values())


def test_zeros_make_a_hopeless_network_easy():
    net = bnet.loads(grid(40).replace("0.9", "1").replace("0.8", "1"))
    assert net.ask("P(G39_39 | G0_0)") == 1


@pytest.mark.parametrize("kilobytes", [120, 160])
def test_conditioning_gives_the_same_answers_in_less_memory(kilobytes):
    net, evidence = bnet.loads(grid(11).replace("0.9", "1")), "G10_10, not G9_10, G10_5 or G5_10"
    tight, query = net.with_memory_limit(f"{kilobytes} kB"), f"table(G4_5, G5_5, G6_6 | {evidence})"
    assert "cases of" in tight.plan(query).method
    assert tight.plan(query).memory <= kilobytes * 1000 < net.plan(query).memory
    np.testing.assert_allclose(tight.ask(query).array, net.ask(query).array, rtol=1e-10)
    for small, large in zip(*(each.marginals(given=evidence).values() for each in (tight, net)), strict=True):
        np.testing.assert_allclose(small.array, large.array, rtol=1e-10)
