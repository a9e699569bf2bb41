"""The scores of families and of their neighbours, beside their definitions."""

import math

import numpy as np
import pandas as pd
import pytest

import bnet
from bnet.structure.cases import Cases, Families
from bnet.structure.constraints import Constraints
from bnet.structure.encoding import encode
from bnet.structure.scores import Scorer
from tests.structure.oracle import family_score, is_real, random_table


def check_neighbours(frame, score, most_parents, seed):
    table = encode(frame, {}, [])
    schema, rng = table.schema, np.random.default_rng(seed)
    scorer = Scorer(Cases(table.batches, schema.sizes, len(schema.scales)), Constraints(schema), score, 2.5, math.inf)
    names = [variable.name for variable in schema.variables]
    compared = 0
    for child, name in enumerate(names):
        candidates = [other for other in names if other != name and (is_real(frame[name]) or not is_real(frame[other]))]
        parents = set(rng.permutation(candidates)[:most_parents].tolist())
        (scores,) = scorer.neighbours(Families(np.array([child]), np.isin(names, list(parents))[None]))
        units = len(frame) * math.log(frame[name].std(ddof=0)) if is_real(frame[name]) else 0
        for other, found in zip(names, scores, strict=True):
            if other != name and other not in candidates:
                assert found == -math.inf
            elif found > -math.inf:
                expected = family_score(frame, name, sorted((parents ^ {other}) - {name}), score, ess=2.5)
                assert found - units == pytest.approx(expected, abs=1e-6)
                compared += 1
    return compared


@pytest.mark.parametrize("score", ["bic", "aic", "bdeu"])
@pytest.mark.parametrize("most_parents", [0, 1, 3])
def test_discrete_neighbours(score, most_parents):
    assert check_neighbours(random_table(1, [2, 3, 2, 4, 3]), score, most_parents, seed=2) == 25


@pytest.mark.parametrize("most_parents", [0, 1, 2, 4])
def test_mixed_neighbours(most_parents):
    assert check_neighbours(random_table(3, [2, 3], reals=4, rows=1500), "bic", most_parents, most_parents) == 28


def test_variables_with_too_many_states_for_indicators():
    assert check_neighbours(random_table(4, [2, 40, 3, 31, 70], rows=3000), "bic", 1, seed=0) >= 18


def test_counts_beyond_one_batch_and_beyond_the_table_of_logarithms():
    assert check_neighbours(random_table(5, [2, 2], reals=2, rows=150_000), "bic", 1, seed=0) == 12


def test_a_configuration_with_few_cases_gets_the_regression_of_all():
    rng = np.random.default_rng(0)
    group = np.repeat(["low", "high", "rare", "equal"], [200, 200, 2, 8])
    values = np.select([group == "high", group == "equal"], [rng.normal(10, 1, 410), 3.25], rng.normal(0, 1, 410))
    net = bnet.learn({"Group": group, "Value": values})
    for state, rows in ("high", values[group == "high"]), ("rare", values), ("equal", values):
        density = net.query("Value", given={"Group": state})
        assert (density.mean, density.sd) == pytest.approx((rows.mean(), rows.std()), abs=1e-5)


def test_regressions_are_those_of_least_squares_at_far_scales():
    rng = np.random.default_rng(1)
    stamp, tiny = 1.7e9 + 1e3 * rng.normal(size=500), 1e-9 * rng.normal(size=500)
    y = 3 + 2e-3 * (stamp - 1.7e9) + 4e9 * tiny + rng.normal(size=500)
    net = bnet.learn({"Stamp": stamp, "Tiny": tiny, "Y": y}, require=[("Stamp", "Y"), ("Tiny", "Y")])
    design = np.column_stack([np.ones(500), stamp - 1.7e9, tiny * 1e9])
    expected = design @ np.linalg.lstsq(design, y)[0]
    assert net.predict({"Stamp": stamp, "Tiny": tiny}, "Y") == pytest.approx(expected, abs=1e-4)


def test_a_total_beside_its_parts_warns_of_the_floor():
    a, b, c = np.random.default_rng(2).normal(size=(3, 300))
    with pytest.warns(bnet.BnetWarning, match="give the value exactly"):
        net = bnet.learn({"A": a, "B": b, "C": c, "Total": a + b})
    assert net.graph.degree["C"] == 0
    assert net.query("Total", given={"A": 1, "B": 2}).mean == pytest.approx(3, abs=1e-4)


@pytest.mark.parametrize("ess", [0, 1, 7.5])
def test_the_tables_are_those_of_fit_and_the_report_has_the_score(ess, tmp_path):
    frame = random_table(6, [2, 3, 4, 3], reals=2, rows=2000)
    net = bnet.learn(frame, ess=ess)
    assert net.log_likelihood(frame) == pytest.approx(net.fit(frame, ess=ess).log_likelihood(frame), abs=1e-3)
    expected = sum(family_score(frame, name, list(net.graph.predecessors(name))) for name in frame)
    assert f"BIC {expected:,.3f}" in str(net.report)
    net.save(tmp_path / "learned.bn")
    loaded = bnet.load(tmp_path / "learned.bn")
    assert loaded.score(frame) == pytest.approx(expected, abs=1e-4)
    assert loaded.log_likelihood(frame) == pytest.approx(net.log_likelihood(frame), abs=1e-12)


def test_no_new_row_is_impossible_unless_there_is_no_prior():
    frame = pd.DataFrame({"A": ["x", "y"] * 50_000, "B": ["u", "v"] * 50_000})
    unseen = {"A": ["x"], "B": ["v"]}
    assert np.exp(bnet.learn(frame).log_likelihood(unseen)) == pytest.approx(0.25 / 100_001, rel=0.02)
    assert bnet.learn(frame, ess=0).log_likelihood(unseen) == -np.inf


def test_two_numbers_give_their_normal():
    density = bnet.learn({"X": [0, 4]}).query("X")
    assert (density.mean, density.sd) == (2, 2)
