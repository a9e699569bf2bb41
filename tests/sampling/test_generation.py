import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import bnet
from tests.networks import cases, pairs_of_events

pytestmark = pytest.mark.usefixtures("with_kernels")


@given(case=cases())
def test_cases_follow_the_posterior(case):
    spec, targets, evidence = case
    do = {name: spec.states[name][-1] for name in targets[1:2]}
    net, count = bnet.loads(spec.text), 4000
    if not spec.mass(evidence, do):
        with pytest.raises(bnet.ImpossibleEvidence):
            net.sample(1, given=evidence, do=do)
        return
    table = net.sample(count, given=evidence, do=do, seed=1)
    seen = Counter(zip(*(table[name] for name in spec.states), strict=True))
    for states, weight in spec.joint(list(spec.states), evidence, do).items():
        expected = count * weight / spec.mass(evidence, do) if weight else 0
        assert abs(seen[states] - expected) <= 5 * expected**0.5 + 2 * bool(weight)


def test_many_states_and_mixtures():
    states = ", ".join(map(str, range(200)))
    net = bnet.loads(
        f"var D {{{states}}}; P(D) = {{0: 0.2, 77: 0.3, 198: 0.5}}; var T real\n"
        "P(T | D) { 77 -> mixture(0.25: normal(-4, 1), rest: normal(4, 1)); * -> normal(100, 3) }"
    )
    groups = net.sample(40_000, seed=1).to_pandas().groupby("D", observed=True)["T"]
    assert (groups.size() / 40_000).to_dict() == pytest.approx({"0": 0.2, "77": 0.3, "198": 0.5}, abs=0.01)
    assert groups.mean().tolist() == pytest.approx([100, 2, 100], abs=0.15)
    assert groups.std().tolist() == pytest.approx([3, 13**0.5, 3], abs=0.1)


def test_posterior_cases_of_a_pedigree(shared):
    net = bnet.load(shared / "networks" / "pigs.bif.gz")
    one = net.sample(1, seed=1)
    evidence = {name: one[name][0] for name in list(one)[::5]}
    table = net.sample(4000, given=evidence, seed=2)
    for name, marginal in net.marginals(given=evidence).items():
        assert [np.mean(table[name] == state) for state in marginal] == pytest.approx(marginal.array, abs=0.04)


def test_files_and_frames_hold_the_same_cases(run):
    Path("m.bn").write_text('var "=A" {"=1+1", "a,\\"b\\"", -1}; P("=A") = uniform; var T real; P(T) = normal(0, 1)')
    table = bnet.load("m.bn").sample(40_000, seed=1)
    for name in "s.csv", "s.parquet":
        assert run("sample", "m.bn", "-n", "40,000", "--seed", 1, "-o", name) == (0, "", "")
    assert pd.read_parquet("s.parquet").to_dict("list") == table.to_polars().to_dict(as_series=False)
    header, *rows = csv.reader(Path("s.csv").read_text().splitlines())
    assert header == ["'=A", "T"]
    assert {state for state, _ in rows} == {"'=1+1", 'a,"b"', "-1"}
    assert [(state.lstrip("'"), float(value)) for state, value in rows] == list(zip(*dict(table).values(), strict=True))
    assert run("sample", "m.bn", "-n", 0)[1] == "'=A,T\n"


def test_too_many_cases_for_memory():
    with pytest.raises(bnet.TooLarge):
        bnet.example("burglary").sample(10**12)


def test_likely_evidence_on_a_hard_tree_is_sampled_by_rejection():
    extra = """
        var Power, Alarm, Siren
        P(Power) = 1e-9
        P(Alarm | Top) { true -> 0.9; false -> 0.05 }
        P(Siren | Top) { true -> 0.5; false -> 0 }
    """
    net, count = pairs_of_events(45, extra), 4000
    table = net.sample(count, given={"Alarm": True, "Power": True}, seed=1).to_pandas() == "true"
    top = 1 - 0.99**45 - 45 * 0.01 * 0.99**44
    expected = 0.9 * top / (0.9 * top + 0.05 * (1 - top))
    assert table["Alarm"].all()
    assert table["Power"].all()
    assert table["Top"].equals(table[[f"e{number}" for number in range(45)]].sum(axis=1) >= 2)
    assert [table["Top"].mean(), table["Siren"].mean()] == pytest.approx([expected, expected / 2], abs=0.03)


def test_unlikely_evidence_on_a_hard_tree_is_refused():
    net = pairs_of_events(45, "let Rare = count(e0, e1, e2, e3) >= 3")
    with pytest.raises(bnet.TooLarge, match="too unlikely for rejection sampling"):
        net.sample(3, given={"Top": True, "Rare": True})
