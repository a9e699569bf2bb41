"""The time from a new process to a first answer."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.exact import NETWORKS, random_queries
from benchmarks.harness import geometric_mean, heading, row, timed, unzipped

BNET = Path(sys.executable).with_name("bnet")
# Programs that load the BIF file at `path`, and print the posterior of `target` for the evidence in `given`.
PROGRAMS = {
    "bnet": "import bnet; print(bnet.load({path!r}).query({target!r}, given={given!r}))",
    "pyAgrum": """
import pyagrum
inference = pyagrum.LazyPropagation(pyagrum.loadBN({path!r}))
inference.setNumberOfThreads(1)
inference.setTargets({{{target!r}}})
inference.setEvidence({given!r})
print(inference.posterior({target!r}))
""",
    "pgmpy": """
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader
print(VariableElimination(BIFReader({path!r}).get_model()).query([{target!r}], {given!r}))
""",
}


def startup(folder):
    """Time the command line on a small model, beside importing the libraries."""
    with unzipped(folder / "asia.bif.gz") as asia:
        commands = {
            "Import numpy, networkx and lark": [sys.executable, "-c", "import numpy, networkx, lark"],
            "`bnet query` on asia.bn": [BNET, "query", "asia", "P(lung | dysp = yes)"],
            "`bnet query` on asia.bif": [BNET, "query", asia, "P(lung | dysp = yes)"],
        }
        medians = _median_seconds(commands.values(), runs=9)
    import_seconds = medians[0]
    heading("Start-up", "Command", "Seconds", "Times the imports")
    for name, seconds in zip(commands, medians, strict=True):
        row(name, seconds, seconds / import_seconds)


def first(folder):
    """Time a new process from a BIF file to one posterior, beside pyAgrum and pgmpy."""
    time_columns = [f"{library}, s" for library in PROGRAMS]
    heading("From file to first answer", "Network", *time_columns, "Times pyAgrum", "Times pgmpy")
    over_agrum, over_pgmpy = [], []
    for name in NETWORKS:
        targets, given = random_queries(folder / f"{name}.bif.gz", one_target=True)[0]
        with unzipped(folder / f"{name}.bif.gz") as path:
            programs = [program.format(path=path, target=targets[0], given=given) for program in PROGRAMS.values()]
            commands = [[sys.executable, "-c", program] for program in programs]
            ours, agrum, pgmpy = _median_seconds(commands, runs=3)
        over_agrum.append(agrum / ours)
        over_pgmpy.append(pgmpy / ours)
        row(name, ours, agrum, pgmpy, over_agrum[-1], over_pgmpy[-1])
    row("Geometric mean", "", "", "", geometric_mean(over_agrum), geometric_mean(over_pgmpy))


def compiling(_folder):
    """Time the very first run of each kind of job, in which its kernels compile."""
    heading("The very first run", "Job on a small model", "First run, s", "Later runs, s")
    jobs = {
        "A query": 'example("asia").query("lung")',
        "A query after `compile()`": 'example("asia").compile().query("lung")',
        "`sample`": 'example("asia").sample(10)',
        "`predict_proba`": 'example("asia").predict_proba({"dysp": ["yes"]}, "lung")',
        "Smoothing an HMM": 'example("umbrella").hmm().smooth({"Umbrella": [True]})',
    }
    for title, job in jobs.items():
        command = [sys.executable, "-c", f"import bnet; bnet.{job}"]
        with tempfile.TemporaryDirectory() as cache:
            with_empty_cache = _seconds(command, NUMBA_CACHE_DIR=cache)
            with_filled_cache = _seconds(command, NUMBA_CACHE_DIR=cache)
        row(title, with_empty_cache, with_filled_cache)


def _median_seconds(commands, runs):
    """Return the median time of each command. The commands take turns, so that noise affects them alike."""
    rounds = [[_seconds(command) for command in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _seconds(command, **variables):
    """Return the time that a command takes, with these extra environment variables."""
    environment = os.environ | variables
    # An installed package has its bytecode cached.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return timed(lambda: subprocess.run(command, check=True, capture_output=True, env=environment)).seconds
