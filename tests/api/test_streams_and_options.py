"""The streaming methods, and evidence that is given beside a query's text."""

from fractions import Fraction

import numpy as np
import pytest

import bnet


def test_given_adds_to_the_evidence_of_a_query_whose_own_wins():
    net = bnet.example("burglary")
    given = {"JohnCalls": True, "MaryCalls": False}
    short, whole = "P(Burglary | MaryCalls)", "P(Burglary | JohnCalls, MaryCalls)"
    assert net.ask(short, given=given, exact=True) == net.ask(whole, exact=True)
    assert net.plan(short, given=given) == net.plan(whole)
    assert net.sensitivity(short, given=given) == net.sensitivity(whole)
    assert net.steps(short, given=given).endswith("= 0.2842")


def test_as_fraction_keeps_what_a_float_would_round_to_one():
    net = bnet.example("clairvoyant")
    assert net.ask("P(ESP | Called)") == 1
    assert float(1 - net.ask("P(ESP | Called)", as_fraction=True)) == pytest.approx(8.77e-19, rel=1e-3, abs=0)


def test_exact_marginals_of_some_variables():
    marginals = bnet.example("leukemia").marginals(targets="Ill", given="Test = positive", exact=True)
    assert {name: each["true"] for name, each in marginals.items()} == {"Ill": Fraction(49, 235)}


@pytest.mark.parametrize(("name", "column"), [("burglary", "JohnCalls"), ("casino", "Roll")])
def test_batches_of_samples_make_up_the_sample_and_need_no_memory(name, column):
    net = bnet.example(name)
    model = net if net.variables else net.hmm()
    batches = list(model.with_memory_limit("100 kB").sample_batches(200_000, seed=1))
    assert len(batches) > 1
    assert np.array_equal(np.concatenate([batch[column] for batch in batches]), model.sample(200_000, seed=1)[column])


def test_batches_of_the_filter_carry_the_belief_on():
    casino = bnet.example("casino").hmm()
    rolls = {"Roll": np.random.default_rng(1).integers(6, size=40_000)}
    batches = [batch["Die"] for batch in casino.with_memory_limit(1000).filter_batches(rolls)]
    assert len(batches) > 1
    np.testing.assert_allclose(np.concatenate(batches), casino.filter(rolls)["Die"], rtol=1e-12)
