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

_PRELUDE = """
import bnet
net, target, given = bnet.load({alarm!r}), "LVFAILURE", {{"BP": "LOW", "CVP": "HIGH"}}
"""
_HMM = 'hmm = bnet.example("umbrella").hmm(); steps = {"Umbrella": ([True] * 7 + [False] * 3) * 100}\n'
_SMALL_JOBS = {
    "One query on alarm": "net.query(target, given=given)",
    "200 queries": "for _ in range(200): net.query(target, given=given)",
    "All marginals, 200 times": "for _ in range(200): net.marginals(given=given)",
    "`sample`, 10,000 cases": "net.sample(10_000)",
    "`sample` with evidence": "net.sample(10_000, given=given)",
    "Likelihood weighting, 100,000 samples": 'net.query(target, given=given, method="likelihood-weighting")',
    "Adaptive importance, 100,000 samples": 'net.query(target, given=given, method="adaptive-importance")',
    "Gibbs sampling, 2,000 samples": 'net.query(target, given=given, method="gibbs", samples=2000)',
    "`predict_proba`, 100 rows": 'net.predict_proba({"BP": ["LOW", "HIGH"] * 50}, target)',
    "`most_likely`": "net.most_likely(given=given)",
    "Smoothing 1,000 steps": _HMM + "hmm.smooth(steps)",
    "Viterbi, 1,000 steps": _HMM + "hmm.viterbi(steps)",
    "Tracking 1,000 steps": _HMM
    + 'track = hmm.track()\nfor each in steps["Umbrella"]: track.update({"Umbrella": each})',
    "Sampling 1,000 steps": _HMM + "hmm.sample(1000)",
    "Baum-Welch, 20 iterations on 1,000 steps": _HMM + "hmm.fit([steps], iterations=20)",
}
_JOBS_WITH_KERNELS = {
    "`sample`": "net.sample(10)",
    "Gibbs sampling": _SMALL_JOBS["Gibbs sampling, 2,000 samples"],
    "`predict_proba`": _SMALL_JOBS["`predict_proba`, 100 rows"],
    "`most_likely`": _SMALL_JOBS["`most_likely`"],
    "Smoothing, Viterbi and Baum-Welch": _HMM
    + "hmm.smooth(steps); hmm.viterbi(steps); hmm.fit([steps] * 2, iterations=1)",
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


def compiling(folder, quick):
    """Time small jobs on a new machine beside one query, and the compilation of each group of kernels."""
    with unzipped(folder / "alarm.bif.gz") as alarm:
        prelude = _PRELUDE.format(alarm=str(alarm))
        commands = [[sys.executable, "-c", prelude + job] for job in _SMALL_JOBS.values()]
        medians = _median_seconds(commands, runs=1 if quick else 7, timer=_seconds_with_empty_cache)
        heading("Small jobs with an empty cache", "A whole process", "Seconds", "Times one query")
        for title, seconds in zip(_SMALL_JOBS, medians, strict=True):
            row(title, seconds, seconds / medians[0])

        heading("Compiling", "A whole process that uses the kernels", "First run, s", "Later runs, s")
        forcing = "from bnet.kernels import loading; loading.history.forced = True\n"
        jobs = {"`compile()` and a query": "net.compile().query(target)"}
        if not quick:
            jobs |= {title: forcing + job for title, job in _JOBS_WITH_KERNELS.items()}
        for title, job in jobs.items():
            command = [sys.executable, "-c", prelude + job]
            with tempfile.TemporaryDirectory() as cache:
                row(title, _seconds(command, NUMBA_CACHE_DIR=cache), _seconds(command, NUMBA_CACHE_DIR=cache))


def _seconds_with_empty_cache(command):
    with tempfile.TemporaryDirectory() as cache:
        return _seconds(command, NUMBA_CACHE_DIR=cache)


def _median_seconds(commands, runs, timer=None):
    """Return the median time of each command. The commands take turns, so that noise affects them alike."""
    rounds = [[(timer or _seconds)(command) for command in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _seconds(command, **variables):
    """Return the time that a command takes, with these extra environment variables."""
    environment = os.environ | variables
    # An installed package has its bytecode cached.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return timed(lambda: subprocess.run(command, check=True, capture_output=True, env=environment)).seconds
