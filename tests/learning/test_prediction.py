import math
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given

import bnet
from tests.networks import random_spec, rngs


@pytest.mark.usefixtures("every_row_method")
@pytest.mark.parametrize("weights", [(0, 1, 2, 5), (1, 10**120, 10**280)])
@given(rng=rngs)
def test_each_row_equals_the_joint_table(weights, rng):
    spec = random_spec(rng, rng.randint(1, 5), weights=weights)
    net, target = bnet.loads(spec.text), rng.choice(list(spec.states))
    shares = {name: rng.choice([0, 0.5, 1, 1]) for name in spec.states}
    rows = [{v: rng.choice(spec.states[v]) for v in shares if rng.random() < shares[v]} for _ in range(6)]
    logs = [math.log(m.numerator) - math.log(m.denominator) if (m := spec.mass(row)) else -math.inf for row in rows]

    def table():
        return {name: [row.get(name) for row in rows] for name in spec.states}

    assert net.log_likelihood(table()) == pytest.approx(logs, abs=1e-9)
    others = [{name: state for name, state in row.items() if name != target} for row in rows]
    if all(map(spec.mass, others)):
        expected = np.array([spec.posterior([target], row) for row in others], float)
        np.testing.assert_allclose(net.predict_proba(table(), target), expected, atol=1e-12)
    else:
        with pytest.raises(bnet.ImpossibleEvidence, match="the table, row"):
            net.predict_proba(table(), target)


@pytest.mark.parametrize("name", ["alarm", "pigs", "link"])
def test_published_networks_with_gaps(shared, name):
    net, rng = bnet.load(shared / "networks" / f"{name}.bif.gz"), np.random.default_rng(1)
    frame = net.sample(9 if name == "link" else 150, seed=1).to_pandas()
    frame, target = frame.mask(rng.random(frame.shape) < 0.2), list(net.variables)[20]
    posteriors, logs = net.predict_proba(frame, target), net.log_likelihood(frame)
    for at in 0, len(frame) // 2, len(frame) - 1:
        row = frame.iloc[at].dropna()
        assert logs[at] == pytest.approx(net.log_probability(row.to_dict()), abs=1e-9)
        expected = net.query(target, given=row.drop(target, errors="ignore").to_dict())
        assert posteriors[at] == pytest.approx(expected.array, abs=1e-9)


@pytest.mark.usefixtures("every_row_method")
def test_two_thousand_findings_cancel_in_prediction_and_in_em():
    net = bnet.loads("var A, X[2000]; P(A) = 0.3; P(X[i] | A) { true -> 0.1; false -> 0.9 }")
    table = {"X": np.array([[True] * 1000 + [False] * 1000, [False] * 2000])}
    assert net.predict_proba(table, "A")[:, 0] == pytest.approx([0.3, 1])
    assert net.fit(table, only="A", iterations=1).ask("P(A)") == pytest.approx(0.65, abs=0.002)


def test_every_kind_of_table_gives_the_same(tmp_path):
    net = bnet.example("pumping_station")
    cases = net.sample(50, seed=1)
    cases.save(tmp_path / "c.parquet")
    cases.save(tmp_path / "c.tsv")
    frame, rows = cases.to_pandas(), [{name: cases[name][at] for name in cases if name != "Debris"} for at in (0, 49)]
    tables = [cases, dict(cases), frame.astype(object), cases.to_polars(), pa.table(cases), *tmp_path.iterdir()]
    expected = net.predict_proba(frame, "Debris")
    assert expected[[0, 49], 0] == pytest.approx([net.query("Debris", given=row)["true"] for row in rows])
    for table in [*tables, pl.read_csv(tmp_path / "c.tsv", separator="\t"), pd.read_csv(tmp_path / "c.tsv", sep="\t")]:
        np.testing.assert_allclose(net.predict_proba(table, "Debris"), expected, rtol=1e-12)
    assert net.predict(frame[:0], "Debris").shape == (0,)


def test_a_cluster_gives_what_one_process_does():
    import dask.dataframe
    from dask.distributed import Client, LocalCluster

    net = bnet.loads(
        random_spec(random.Random(1), 5, sizes=(2, 3), weights=(1, 2, 5)).text
        + "\nvar T real; P(T | V1) { * -> normal(1, 2) }"
    )
    whole = net.sample(600, seed=1).to_pandas().assign(w=np.arange(600) % 3)
    holed = whole.mask((np.random.default_rng(1).random(whole.shape) < 0.2) & (whole.columns != "w"))
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        for frame in whole, holed:
            spread = dask.dataframe.from_pandas(frame, npartitions=3)
            here, there = (net.fit(each, alpha=1, weights="w", iterations=4) for each in (frame, spread))
            assert (there.report.rows, there.report.gaps) == (here.report.rows, here.report.gaps)
            assert there.report.log_likelihoods == pytest.approx(here.report.log_likelihoods, rel=1e-12)
            np.testing.assert_allclose(there.predict_proba(spread, "V1"), here.predict_proba(frame, "V1"), rtol=1e-10)
        with pytest.raises(bnet.DataError, match="partition 1, row 0, column 'V0'"):
            net.fit(dask.dataframe.from_pandas(pd.DataFrame({"V0": ["s0", "oops"]}), npartitions=2))
