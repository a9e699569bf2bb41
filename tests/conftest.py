import os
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
