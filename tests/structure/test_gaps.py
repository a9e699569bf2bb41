"""Structural EM, the bootstrap, stopping early, and Dask."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest

import bnet
from bnet.structure import draws, scores
from tests.structure.oracle import random_table, saved_text, with_gaps

MIXED = bnet.loads("""
    var A, B, C
    var X, Y, Z real
    P(A) = 0.3; P(B) = 0.6
    P(C | A, B) { true, true -> 0.9; true, false -> 0.6; false, true -> 0.4; false, false -> 0.1 }
    P(X | C) { true -> normal(3, 1); false -> normal(0, 2) }
    P(Y) = normal(100, 10)
    P(Z | X, Y) = normal(2 * X - 0.3 * Y, 2)
""")


def mixed_cases(rows):
    return MIXED.sample(rows, seed=1).to_pandas()


def test_gaps_leave_the_graph_and_give_the_numbers_of_exact_em():
    frame = with_gaps(mixed_cases(3000), 0.25)
    net = bnet.learn(frame)
    assert set(net.graph.edges) == set(MIXED.graph.edges)
    exact = net.fit(frame, ess=1)
    assert net.report.gaps == exact.report.gaps
    assert net.report.rows == exact.report.rows
    # The sampling error of the 21 parameters would cost about 10.
    assert net.log_likelihood(frame).sum() == pytest.approx(exact.log_likelihood(frame).sum(), abs=0.3)


def test_gaps_that_depend_on_another_column_do_not_bias_the_numbers():
    frame = mixed_cases(6000)
    is_hidden = (frame["X"] > 1.5) & (np.random.default_rng(0).random(6000) < 0.8)
    incomplete = frame.assign(C=frame["C"].mask(is_hidden))
    assert (incomplete["C"].dropna() == "true").mean() < 0.25
    assert bnet.learn(incomplete).ask("P(C)") == pytest.approx(MIXED.ask("P(C)"), abs=0.02)


def test_a_table_with_no_complete_row_is_learned():
    frame = mixed_cases(3000)
    one_gap_in_each_row = np.arange(3000)[:, None] % 6 == np.arange(6)
    net = bnet.learn(frame.mask(one_gap_in_each_row))
    assert net.report.rows == 3000
    assert set(net.graph.edges) == set(MIXED.graph.edges)


def test_rows_with_nothing_in_them_are_counted():
    report = bnet.learn({"A": ["x", None, "y", "x", None], "B": ["u", None, "v", None, "?"]}).report
    assert (report.rows, report.gaps) == (3, {"B": 1})
    assert "left out 2 rows with nothing" in str(report)


def test_the_draws_are_uniform_and_normal():
    from scipy import stats

    numbers = np.arange(20_000) * 64
    assert stats.kstest(draws.uniforms(1, numbers), "uniform").pvalue > 0.01
    assert stats.kstest(draws.normals(2, numbers), "norm").pvalue > 0.01


def test_the_bootstrap_tells_a_sure_edge_from_a_marginal_one():
    # A and B agree in 60 of 100 rows, so their edge gains 2.01 in log-likelihood, and AIC charges 1.
    frame = pd.DataFrame({"A": [0] * 50 + [1] * 50, "B": [0] * 30 + [1] * 20 + [1] * 30 + [0] * 20})
    frame = frame.assign(C=[0, 1] * 50, D=["x", "y"] * 50)
    across = [(first, second) for first in "AB" for second in "CD"]
    net = bnet.learn(frame, score="aic", forbid=across + [pair[::-1] for pair in across], bootstrap=200)
    graph = net.graph.to_undirected()
    assert graph.edges["C", "D"]["strength"] == 1
    rng, joined = np.random.default_rng(0), []
    for counts in rng.multinomial(100, [0.3, 0.2, 0.2, 0.3], 4000).reshape(-1, 2, 2):
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / 100
        joined.append((counts * np.log(counts / expected)).sum() > 1)
    assert graph.edges["A", "B"]["strength"] == pytest.approx(np.mean(joined), abs=0.1)


def test_what_the_user_knows_directs_edges_and_the_kinds_of_the_columns_do_not():
    frame = mixed_cases(2000)[["C", "X", "Z"]]
    net = bnet.learn(frame)
    assert all(is_undirected for *_, is_undirected in net.graph.edges(data="undirected"))
    with pytest.warns(bnet.BnetWarning, match="did not determine"):
        net.ask("E(X | do(C))")
    directed = bnet.learn(frame, tiers=["C", "X"])
    assert list(directed.graph.edges) == [("C", "X"), ("X", "Z")]
    assert directed.ask("E(Z | do(X = 1))") == pytest.approx(-28, abs=0.3)


def test_a_dependence_that_the_tiers_leave_no_edge_for_is_named():
    frame = mixed_cases(500)[["C", "X"]]
    with pytest.warns(bnet.BnetWarning, match="may call for X -> C"):
        assert not bnet.learn(frame, tiers=["X", "C"]).graph.edges
    assert list(bnet.learn(frame, tiers=["X", "C"], kinds={"X": "binned"}).graph.edges) == [("X", "C")]


def stop_at(monkeypatch, moment, error):
    """Make the search's look at the clock with this number raise an error, or find that much time has passed."""
    looks = itertools.count()

    def clock():
        if next(looks) < moment:
            return 0
        if error:
            raise error
        return 1e12

    monkeypatch.setattr(scores, "clock", clock)


@pytest.mark.parametrize(("error", "cause"), [(KeyboardInterrupt, "Ctrl-C"), (None, "the limit of 1000 s")])
@pytest.mark.parametrize("share", [0, 0.1])
def test_a_search_that_is_stopped_at_any_moment_gives_a_network(error, cause, share, monkeypatch):
    frame = random_table(2, [2, 3] * 4, reals=2)
    likelihoods = []
    for moment in 0, 3, 12, 40, 90:
        stop_at(monkeypatch, moment, error)
        with pytest.warns(bnet.BnetWarning, match=f"{cause} stopped"):
            net = bnet.learn(with_gaps(frame, share), require=[("V0", "V1")], seconds=1000, bootstrap=50)
        assert net.graph.has_edge("V0", "V1")
        assert not net.report.converged
        likelihoods.append(net.log_likelihood(frame).sum())
    assert likelihoods[0] < likelihoods[1] < likelihoods[-1]


def test_the_shell_saves_the_network_after_ctrl_c(run, monkeypatch):
    random_table(2, [2, 3] * 4).to_csv("cases.csv", index=False)
    # The first look at the clock is for the graph without edges, and each later one for a step.
    stop_at(monkeypatch, 4, KeyboardInterrupt)
    status, _, messages = run("learn", "cases.csv", "-o", "model.bn")
    assert status == 130
    assert "best network so far" in messages
    assert bnet.load("model.bn").graph.number_of_edges() == 3


@pytest.fixture(scope="module")
def cluster():
    from dask.distributed import Client

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        yield client


@pytest.mark.parametrize(
    ("reals", "share", "options"),
    [(0, 0, {"bootstrap": 2}), (2, 0, {"kinds": {"Level": "binned"}}), (1, 0.1, {"search": "tree"})],
)
def test_a_dask_frame_gives_the_same_file_without_being_gathered(cluster, reals, share, options, monkeypatch, tmp_path):
    import dask.dataframe as dd

    frame = with_gaps(random_table(9, [2, 3, 3, 4], reals, rows=900), share)
    # Each partition then lacks some states.
    frame = frame.assign(Level=np.sqrt(np.arange(900) % 97), id=np.arange(900)).sort_values("V0", ignore_index=True)
    with pytest.warns(bnet.BnetWarning, match="left out 1 column"):
        in_memory = bnet.learn(frame, **options)
    partitions = dd.concat([dd.from_pandas(frame, npartitions=3), dd.from_pandas(frame[:0], npartitions=1)])
    monkeypatch.setattr(type(partitions), "compute", lambda self: pytest.fail("the frame was gathered"))
    with pytest.warns(bnet.BnetWarning, match="left out 1 column"):
        on_cluster = bnet.learn(partitions, **options)
    assert saved_text(on_cluster, tmp_path) == saved_text(in_memory, tmp_path)
    assert str(on_cluster.report) == str(in_memory.report)


@pytest.mark.parametrize("edge", [("X", "Y"), ("Y", "X")])
def test_the_numbers_settle_although_three_quarters_of_a_column_are_missing(edge):
    rng = np.random.default_rng(0)
    x = rng.normal(size=10_000)
    y = np.where(x > -0.7, np.nan, x + rng.normal(0, 0.5, 10_000))
    with warnings.catch_warnings(record=True, action="always") as caught:
        net = bnet.learn({"X": x, "Y": y}, require=[edge])
    assert net.report.converged == (not caught)
    slope, intercept = np.polyfit(x[x <= -0.7], y[x <= -0.7], 1)
    assert net.query("Y", given={"X": 1}).mean == pytest.approx(intercept + slope, abs=1e-5 if edge[0] == "X" else 0.1)


def test_gaps_invent_no_edges():
    tables = (pd.DataFrame(np.random.default_rng(seed).normal(size=(1000, 10))) for seed in range(4))
    assert sum(bnet.learn(with_gaps(table, 0.3, 9)).graph.number_of_edges() for table in tables) <= 3
