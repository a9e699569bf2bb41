import copyreg
import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from bnet.cli.main import main
from bnet.kernels import loading

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=2000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_terminal_summary(terminalreporter):
    """Give each reason for skipping once, where `-rs` would give it for every test."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.items():
        terminalreporter.write_line(f"{reason} ({count} of the tests)")


@pytest.fixture(scope="session")
def shared():
    """Other people's networks and files, kept beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no ../shared")
    return folder


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    """Start each test as if no kernels were loaded and all were cached, so that its path depends on no other test."""
    monkeypatch.setattr(loading, "history", loading.History())
    monkeypatch.setattr(loading, "_is_cached", lambda module: True)


@pytest.fixture(autouse=True)
def own_pickling_of_errors(monkeypatch):
    """Undo what Dask does once a test has imported it: it has every exception pickled with its traceback."""
    for kind in [each for each in copyreg.dispatch_table if each.__module__.startswith("bnet.")]:
        monkeypatch.delitem(copyreg.dispatch_table, kind)


@pytest.fixture
def use_kernels(new_process):
    """Return a function that makes all later jobs of the test use their kernels (True) or go without (False)."""
    return lambda forced: setattr(loading.history, "forced", forced)


@pytest.fixture
def with_kernels(use_kernels):
    """Make every job use its kernels, however small it is."""
    use_kernels(True)


@pytest.fixture(params=[True, False], ids=["kernels", "numpy"])
def both_paths(request, use_kernels):
    """Run the test twice: with the kernels, and without them."""
    use_kernels(request.param)


@pytest.fixture(params=["circuit", "circuit in numpy", "separate", "separate but small", "queries"])
def every_row_method(request, monkeypatch):
    """Run the test once for each method of evaluating the rows of a table, whatever the planner would choose."""
    from bnet.inference.rows import planner, queries, separate, shared

    def choose(task, is_running):
        if request.param.startswith("circuit"):
            method = shared.SharedPlan(task)
            method.is_compiled = request.param == "circuit"
            return method
        return queries.RowQueries(task) if request.param == "queries" else separate.SeparatePlans(task)

    monkeypatch.setattr(planner, "choose", choose)
    if request.param == "separate but small":
        # The kernel then passes many rows on.
        monkeypatch.setattr(separate, "_MOST_PRODUCTS", 8)
    return request.param


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run the command line in an empty folder, and return its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
