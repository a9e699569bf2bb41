"""Kernels are loaded only when the work repays it."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

import bnet
from bnet.kernels import loading
from bnet.kernels.loading import JUNCTION_TREE, KernelGroup


def output_of(program, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip()


def test_small_jobs_add_up_to_the_cost_of_loading():
    group = KernelGroup("scans", seconds_to_compile=10)
    assert [group.choose(0.2) for _ in range(4)] == [False, False, False, True]
    assert group.choose(0)
    assert group.seconds_to_load() == 0


def test_a_second_group_does_not_pay_for_importing_numba():
    first, second = KernelGroup("scans", seconds_to_compile=10), KernelGroup("paths", seconds_to_compile=10)
    assert not second.repays(0.3)
    assert first.choose(2)
    assert second.repays(0.3)
    assert not second.repays(0.01)


def test_compiling_takes_a_longer_job_to_repay(monkeypatch):
    monkeypatch.setattr(loading, "_is_cached", lambda module: module == "scans")
    group = KernelGroup("scans", "paths", seconds_to_compile=10)
    assert (group.repays(5), group.repays(5), group.repays(5), group.repays(12)) == (False, False, False, True)


def test_the_cache_is_found_without_numba(tmp_path):
    look = "import sys; from bnet.kernels.loading import SCANS; print(SCANS.repays(1.5), 'numba' in sys.modules)"
    fill = "import numpy as np, bnet.kernels.scans as s; s.sums_by_symbol(np.ones((1, 1)), np.zeros(1, int), 1)"
    assert output_of(look, tmp_path) == "False False"
    output_of(fill, tmp_path)
    assert output_of(look, tmp_path) == "True False"


def test_a_long_loop_of_small_queries_moves_to_the_kernels():
    net = bnet.example("asia")
    methods = []
    for _ in range(15):
        methods.append(net.plan("P(lung | dysp = yes)").method)
        for _ in range(100):
            net.query("lung", given={"dysp": "yes"})
    assert methods[:3] == ["elimination"] * 3
    assert methods[-1] == "junction-tree"


def test_a_small_network_takes_up_loaded_kernels_at_once():
    bnet.example("burglary").compile()
    net = bnet.example("asia")
    assert net.query("lung")["yes"] == pytest.approx(0.055)
    assert net._engine.compiled.is_ready


def test_a_large_network_is_not_flattened_for_one_small_query():
    JUNCTION_TREE.mark_loaded()
    net = bnet.loads("var X[5000]\nP(X[0]) = 0.25\nP(X[i] | X[i-1]) { true -> 0.9; false -> 0.1 }")
    assert net.query("X[1]")["true"] == pytest.approx(0.3)
    assert not net._engine.compiled.is_ready


SMALL_JOBS = """
import contextlib, io, sys, warnings
import bnet
from bnet.cli.main import main

warnings.simplefilter("ignore")
net, given = bnet.example("asia"), {"dysp": "yes"}
for _ in range(100):
    net.query("lung", given=given)
    net.marginals(given=given)
net.sample(10_000)
net.sample(1000, given=given)
for method in "rejection", "likelihood-weighting", "adaptive-importance", "gibbs":
    net.marginals(given=given, method=method, samples=5000)

hmm = bnet.example("umbrella").hmm()
sequence = {"Umbrella": hmm.sample(500, seed=1)["Umbrella"].tolist()}
for job in hmm.filter, hmm.smooth, hmm.viterbi, hmm.log_likelihood:
    job(sequence)
hmm.track().update({"Umbrella": True})
hmm.fit([sequence, sequence], iterations=10)
with contextlib.redirect_stdout(io.StringIO()):
    assert main(["sample", "asia", "-n", "100"]) == 0
print(sorted({"numba", "pyarrow", "pandas", "scipy"} & sys.modules.keys()))
"""


def test_small_jobs_on_a_new_machine_import_nothing_slow(tmp_path):
    assert output_of(SMALL_JOBS, tmp_path) == "[]"


def test_long_jobs_turn_to_their_kernels_at_once():
    hmm = bnet.example("umbrella").hmm()
    hmm.smooth({"Umbrella": [True] * 200_000})
    bnet.example("asia").query("lung", given="dysp = yes", method="gibbs", samples=200_000)
    assert {loading.SCANS, loading.GIBBS} <= loading.history.loaded
    assert not {loading.SCANS, loading.GIBBS} & loading.history.seconds_without.keys()


def test_every_job_on_a_compiled_network_uses_its_kernels():
    bnet.example("asia").compile().sample(1)
    assert loading.SAMPLING.is_loaded
    bnet.example("umbrella").compile().hmm().smooth({"Umbrella": [True]})
    assert loading.SCANS.is_loaded


def test_reading_a_csv_file_does_not_import_pandas(tmp_path):
    (tmp_path / "steps.csv").write_text("State,Symbol\ns0,0.5\n,\n?,2\n")
    hmm = "bnet.HMM.from_arrays([1], [[1]], means=[0], deviations=[1], states=['s0'])"
    job = f"round({hmm}.log_likelihood({str(tmp_path / 'steps.csv')!r}), 3)"
    assert output_of(f"import bnet, sys; print({job}, 'pandas' in sys.modules)", tmp_path) == "-3.963 False"


def test_the_clock_leaves_out_the_time_of_loading_once(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(loading, "time", SimpleNamespace(monotonic=lambda: now[0]))
    with loading.stopping_the_clock():
        now[0] += 1
        with loading.stopping_the_clock():
            now[0] += 2
        now[0] += 4
    now[0] += 8
    assert loading.clock() == 108


@pytest.mark.parametrize(("method", "group"), [("likelihood-weighting", loading.SAMPLING), ("gibbs", loading.GIBBS)])
def test_a_run_that_is_given_long_enough_starts_in_the_kernels(monkeypatch, method, group):
    monkeypatch.setattr("bnet.inference.sampling.runs.Run.summaries", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        bnet.example("asia").query("dysp", method=method, seconds=0.01)
    assert not group.is_loaded
    with pytest.raises(ZeroDivisionError):
        bnet.example("asia").query("dysp", method=method, seconds=60)
    assert group.is_loaded
