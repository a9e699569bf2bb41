import math
import random
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given

import bnet
from tests.networks import EXACT_METHODS, bar, cases, random_spec


def close_to(expected):
    return pytest.approx([float(value) for value in expected], rel=1e-11, abs=0)


@pytest.mark.parametrize("method", EXACT_METHODS)
@given(case=cases())
def test_posteriors_equal_the_joint_table(method, case):
    spec, targets, evidence = case
    net, mass = bnet.loads(spec.text), spec.mass(evidence)
    assert net.probability(evidence, method=method) == pytest.approx(float(mass), rel=1e-11, abs=0)
    if mass == 0:
        for ask in (lambda **options: net.query(targets, **options)), net.marginals, net.most_likely:
            with pytest.raises(bnet.ImpossibleEvidence):
                ask(given=evidence, method=method)
        return
    assert net.query(targets, given=evidence, method=method).array.ravel() == close_to(
        spec.posterior(targets, evidence)
    )
    for name, marginal in net.marginals(given=evidence, method=method).items():
        assert marginal.array == close_to(spec.posterior([name], evidence))


@pytest.mark.parametrize("method", EXACT_METHODS)
@pytest.mark.parametrize("everything", [False, True])
@given(case=cases())
def test_the_likeliest_states_have_the_largest_posterior(method, everything, case):
    spec, targets, evidence = case
    assume(spec.mass(evidence))
    best = bnet.loads(spec.text).most_likely(None if everything else targets, given=evidence, method=method)
    unobserved = {name for name in spec.states if not isinstance(evidence.get(name), str)}
    assert set(best.states) == (unobserved if everything else set(targets))
    joint = spec.joint(list(best.states), evidence)
    assert joint[tuple(best.states.values())] == max(joint.values())
    assert best.log_probability == pytest.approx(math.log(max(joint.values()) / spec.mass(evidence)), abs=1e-11)


@pytest.mark.parametrize("method", ["enumeration", "elimination"])
@given(case=cases(likelihoods=False))
def test_exact_fractions(method, case):
    spec, targets, evidence = case
    assume(spec.mass(evidence))
    query = f"table({', '.join(targets)}{bar(evidence)})"
    values = list(bnet.loads(spec.text).ask(query, exact=True, method=method).values())
    assert values == spec.posterior(targets, evidence)
    assert all(isinstance(value, Fraction) for value in values)


@pytest.mark.parametrize("method", EXACT_METHODS[2:])
@given(case=cases(weights=(0, 1, 10**40, 10**150, 10**290)))
def test_numbers_near_the_end_of_floats(method, case):
    spec, targets, evidence = case
    mass = spec.mass(evidence)
    assume(mass)
    net = bnet.loads(spec.text)
    expected = math.log(mass.numerator) - math.log(mass.denominator)
    assert net.log_probability(evidence, method=method) == pytest.approx(expected, abs=1e-9)
    marginals = net.marginals(given=evidence, method=method)
    for name in targets:
        posterior = [float(value) for value in spec.posterior([name], evidence)]
        assert marginals[name].array == pytest.approx(posterior, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("seed", range(8))
def test_large_tables_agree_between_matrix_products_and_the_kernel(seed):
    rng = random.Random(seed)
    spec = random_spec(rng, 30, sizes=(2, 3, 5, 7), weights=(0, 1, 2, 3, 4, 5, 6))
    net = bnet.loads(spec.text)
    evidence = {name: bnet.Likelihood({s: rng.random() for s in spec.states[name]}) for name in list(spec.states)[-8:]}
    eliminated, propagated = (net.marginals(given=evidence, method=method) for method in EXACT_METHODS[2:])
    for name in spec.states:
        np.testing.assert_allclose(eliminated[name].array, propagated[name].array, rtol=1e-10)
        np.testing.assert_allclose(net.query(name, given=evidence).array, propagated[name].array, rtol=1e-10)


@given(case=cases())
def test_impossible_evidence_names_a_minimal_conflict(case):
    spec, targets, evidence = case
    assume(spec.mass(evidence) == 0)
    with pytest.raises(bnet.ImpossibleEvidence) as raised:
        bnet.loads(spec.text).query(targets, given=evidence)
    named = {name: finding for name, finding in evidence.items() if f"{name} = " in str(raised.value)}
    assert spec.mass(named) == 0
    for dropped in named:
        assert spec.mass({name: finding for name, finding in named.items() if name != dropped}) > 0
