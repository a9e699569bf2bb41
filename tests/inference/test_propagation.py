"""The kernels on tables large enough for blocks, matrix products and threads, against NumPy's einsum."""

import os
import random
import signal
import stat
import subprocess
import sys
import threading
from concurrent.futures import Future
from pathlib import Path
from shutil import copytree, ignore_patterns
from traceback import walk_stack

import numpy as np
import pytest

import bnet
from tests.networks import grid


class Dense:
    def __init__(self, seed, sizes, count=9):
        rng, numbers, builder = random.Random(seed), np.random.default_rng(seed), bnet.Builder()
        self.sizes, self.operands = [rng.choice(sizes) for _ in range(count)], []
        for child, size in enumerate(self.sizes):
            parents = rng.sample(range(child), min(child, rng.randint(1, 3)))
            while np.prod([self.sizes[parent] for parent in parents]) * size > 30_000:
                parents.pop()
            table = numbers.random([*(self.sizes[parent] for parent in parents), size])
            table *= (numbers.random(table.shape) < 0.8) & (numbers.random(size) < 0.9)
            table[..., 0] += 0.01
            table /= table.sum(axis=-1, keepdims=True)
            builder.add(f"V{child}", table, states=[*map(str, range(size))], parents=[f"V{each}" for each in parents])
            self.operands += [table, [*parents, child]]
        self.net = builder.build().compile()
        weights = numbers.random(self.sizes[-1])
        self.given = {f"V{count - 1}": bnet.Likelihood(dict(enumerate(weights))), f"V{count - 2}": 0}
        self.operands += [weights, [count - 1], np.eye(self.sizes[-2])[0], [count - 2]]

    def posterior(self, *targets):
        joint = np.einsum(*self.operands, list(targets), optimize=("greedy", 10**8))
        return joint / joint.sum()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("sizes", [(2, 3, 9, 17), (5, 8, 12), (1, 3, 70), (2, 4, 300)])
@pytest.mark.parametrize("seed", range(3))
def test_large_tables_agree_with_einsum(monkeypatch, seed, sizes, threads):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
    monkeypatch.setattr("bnet.inference.exact.junction_tree._PRODUCTS_PER_THREAD", 1)
    dense = Dense(seed, sizes)
    assert dense.net.plan("table(V0 | V7 = 0)").method == "junction-tree"
    for number, marginal in enumerate(dense.net.marginals(given=dense.given).values()):
        np.testing.assert_allclose(marginal.array, dense.posterior(number), rtol=1e-11)
    joint = dense.net.query(["V5", "V1"], given=dense.given)
    np.testing.assert_allclose(joint.array, dense.posterior(5, 1), rtol=1e-11)


def test_threads_change_no_digit(monkeypatch):
    net, answers = bnet.loads(grid(14)).compile(), []
    for threads in 1, 2, 5:
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        answers.append([each["true"] for each in net.marginals(given={"G13_13": True}).values()])
    assert net.plan("P(G0_0 | G13_13)").work > 2_000_000
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize(
    "query",
    [
        "P(Burglary | do(Alarm), JohnCalls)",
        "P(Burglary or Earthquake | JohnCalls or MaryCalls)",
        "P(Burglary | Alarm = likelihood(true: 3, false: 1), not MaryCalls)",
    ],
)
def test_a_compiled_network_answers_questions_that_change_it(query):
    net = bnet.example("burglary").compile()
    assert net.plan(query).method == "junction-tree"
    assert net.ask(query) == pytest.approx(float(net.ask(query, exact=True, method="enumeration")), rel=1e-12)


def test_one_heavy_question_goes_to_the_kernels_and_a_light_one_does_not():
    net = bnet.loads(grid(21))
    assert (net.plan("P(G1_1)").method, net.plan("P(G20_20)").method) == ("elimination", "junction-tree")


def test_ctrl_c_stops_a_long_run_and_its_threads(request):
    # A process that was started in the background ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    net, before = bnet.loads(grid(21)).compile(), set(threading.enumerate())

    def interrupt():
        main = threading.main_thread().ident
        # Until the caller waits for the result, a thread may be half started, and cannot be joined.
        while all(frame.f_code is not Future.result.__code__ for frame, _ in walk_stack(sys._current_frames()[main])):
            pass
        signal.pthread_kill(main, signal.SIGINT)

    def ask():
        threading.Thread(target=interrupt, daemon=True).start()
        net.query("G20_20")

    with pytest.raises(KeyboardInterrupt):
        ask()
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()
    assert net.query("G0_1")["true"] == pytest.approx(0.5)


def test_a_read_only_install_compiles_and_says_so_at_a_terminal(tmp_path):
    root = Path(bnet.__file__).parents[1]
    for folder in "bnet", "grammars", "models":
        copytree(root / folder, tmp_path / folder, ignore=ignore_patterns("__pycache__"))
    # Files in the places of the cache folders stop even the superuser.
    for blocked in tmp_path / "bnet/kernels/__pycache__", tmp_path / "home":
        blocked.touch(stat.S_IRUSR)
    terminal, messages = os.openpty()
    program = "import bnet.kernels.loading as k, bnet; k.SAMPLING.mark_loaded(); "
    program += "print(bnet.__file__, len(bnet.example('burglary').sample(7)))"
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env={"HOME": str(tmp_path / "home")}, stderr=messages, text=True
    )
    assert output.split() == [str(tmp_path / "bnet/__init__.py"), "7"]
    assert os.read(terminal, 1000).decode().count("Compiling bnet's kernels") == 1


def test_ctrl_c_during_a_kernel_that_returns_arrays_is_only_an_exception():
    program = """
import bnet, signal
from tests.networks import grid
net = bnet.loads(grid(9)).compile()
signal.signal(signal.SIGALRM, signal.default_int_handler)
for attempt in range(300):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        while True:
            net.query("G8_8")
    except KeyboardInterrupt:
        pass
"""
    subprocess.run([sys.executable, "-c", program], cwd=Path(bnet.__file__).parents[1], check=True)
