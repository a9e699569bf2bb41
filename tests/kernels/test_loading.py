"""Kernels are loaded only when the work repays it."""

import os
import subprocess
import sys

import pytest

import bnet
from bnet.kernels import loading
from bnet.kernels.loading import JUNCTION_TREE, KernelGroup


def output_of(program, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip()


def test_small_jobs_add_up_to_the_cost_of_loading():
    group = KernelGroup("scans", seconds_to_compile=10)
    assert [group.choose(0.3) for _ in range(4)] == [False, False, False, True]
    assert group.choose(0)
    assert group.seconds_to_load() == 0


def test_a_second_group_does_not_pay_for_importing_numba():
    first, second = KernelGroup("scans", seconds_to_compile=10), KernelGroup("paths", seconds_to_compile=10)
    assert not second.repays(0.5)
    assert first.choose(2)
    assert second.repays(0.5)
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
