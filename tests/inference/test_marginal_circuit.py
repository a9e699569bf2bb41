"""All the marginals of a small compiled network, which come from one circuit."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

import bnet
from tests.networks import cases, grid


@given(case=cases(sizes=(1, 2, 3, 4), weights=(0, 0, 1, 2, 7)))
def test_the_circuit_gives_the_exact_marginals(case):
    spec, _, evidence = case
    evidence = {name: value for name, value in evidence.items() if isinstance(value, str)}
    net = bnet.loads(spec.text).compile()
    assert (net._engine.compiled.circuit.marginals(evidence) is None) == (spec.mass(evidence) == 0)
    if spec.mass(evidence) == 0:
        with pytest.raises(bnet.ImpossibleEvidence):
            net.marginals(given=evidence)
        return
    marginals = net.marginals(given=evidence)
    assert list(marginals) == list(net.variables)
    for name, marginal in marginals.items():
        np.testing.assert_allclose(marginal.array, np.array(spec.posterior([name], evidence), float), rtol=1e-12)


def test_plates_and_compact_forms_have_their_marginals():
    net = bnet.loads("""
        var Cause, Other, Effect, Seen[3]
        P(Cause) = 0.3; P(Other) = 0.6
        P(Effect | Cause, Other) = noisy_or(Cause: 0.9, Other: 0.5)
        P(Seen[i] | Effect) { true -> 0.8; false -> 0.1 }
    """)
    evidence = {"Seen[0]": "true", "Seen[2]": "false"}
    expected = net.marginals(given=evidence, exact=True, method="enumeration")
    assert net.compile()._engine.compiled.circuit.marginals(evidence) is not None
    for name, marginal in net.marginals(given=evidence).items():
        assert marginal["true"] == pytest.approx(float(expected[name]["true"]), rel=1e-12)


def test_other_evidence_and_options_go_to_the_engine():
    net, given = bnet.example("burglary").compile(), {"Alarm": "true"}
    assert net.marginals(given=given, do={"Burglary": True})["Burglary"]["true"] == 1
    assert isinstance(net.marginals(given=given, exact=True)["Burglary"]["true"], Fraction)
    assert list(net.marginals(given=given, targets="Burglary")) == ["Burglary"]
    assert net.marginals(given={}, method="rejection", samples=100_000, seed=1)["Burglary"].samples == 100_000
    assert net.marginals(given={"Alarm": None})["Burglary"]["true"] == pytest.approx(0.001)
    with pytest.raises(bnet.QueryError, match="ture"):
        net.marginals(given={"Alarm": "ture"})
    with pytest.raises(bnet.QueryError):
        net.marginals(given={"Alarm": ["true"]})


def test_a_network_that_might_underflow_or_is_dense_gets_no_circuit():
    net = bnet.loads("var A, Seen[4]; P(A) = 0.5; P(Seen[i] | A) { true -> 1e-100; false -> 2e-100 }").compile()
    evidence = {f"Seen[{member}]": "true" for member in range(4)}
    assert net.marginals(given=evidence)["A"]["true"] == pytest.approx(1 / 17)
    assert bnet.loads(grid(12)).compile()._engine.compiled.circuit is None
