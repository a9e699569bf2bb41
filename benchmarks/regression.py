"""This checkout beside another, such as the last release: `python -m benchmarks.regression OTHER_CHECKOUT`.

Each version runs in a process of its own, on one thread. They take turns at each job, and the best time counts.
"""

import argparse
import contextlib
import functools
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

# The libraries read these when they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import numpy as np

from benchmarks import compact, exact, learning, loading, scale, speech, temporal
from benchmarks.engines import bnet_engine
from benchmarks.harness import geometric_mean, heading, row, timed

THIS_CHECKOUT = Path(__file__).resolve().parents[1]
FEWEST_ROUNDS, MOST_ROUNDS, SECONDS_FOR_A_JOB = 3, 30, 6


def jobs(folder):
    """Return, for each title, a function that prepares a job and returns the function to time."""
    path_of = {name: folder / f"{name}.bif.gz" for name in (*exact.NETWORKS, "link")}
    found = {}
    for name in exact.NETWORKS:
        found[f"All marginals, {name}"] = partial(_queries, path_of[name], False, "auto")
        found[f"One target, {name}"] = partial(_queries, path_of[name], True, "auto")
    for name in "alarm", "andes", "munin":
        found[f"One target without kernels, {name}"] = partial(_queries, path_of[name], True, "elimination")
    found["All marginals, link"] = partial(_method, path_of["link"], "marginals")
    found["A small query as text"] = _small_queries
    found["Noisy-OR of 1,000"] = partial(partial, compact.solve_noisy_or, 1000)
    found["Observed plate of 50,000"] = partial(partial, compact.solve_plate, 50_000)
    found["Polytree of 10,000"] = _polytree
    for name in loading.NETWORKS:
        found[f"Loading BIF, {name}"] = partial(_loading, path_of[name], as_bn=False)
        found[f"Loading .bn, {name}"] = partial(_loading, path_of[name], as_bn=True)
    found["Saving .bn, pathfinder"] = partial(_saving, path_of["pathfinder"])
    found["Pickling, munin"] = partial(_pickling, path_of["munin"])
    for name in "alarm", "andes":
        found[f"Forward sampling, {name}"] = partial(_method, path_of[name], "sample", 100_000)
        for method in "likelihood-weighting", "adaptive-importance", "gibbs":
            found[f"{method}, {name}"] = partial(_method, path_of[name], "marginals", method=method, samples=10_000)
    found["EM, alarm"] = partial(_on_rows, path_of["alarm"], 10_000, "fit", iterations=5, tolerance=0)
    found["Scoring, hepar2"] = partial(_on_rows, path_of["hepar2"], 100_000, "predict_proba", "Cirrhosis")
    for kind in "multinomial", "bernoulli":
        found[f"Naive Bayes, {kind}"] = partial(_naive_bayes, kind)
    for states, steps in (4, 500_000), (32, 50_000), (256, 5000):
        found[f"Smoothing, {states} states"] = partial(_hmm, states, steps, lambda hmm, x: hmm.smooth(x)["State"])
        found[f"Baum-Welch, {states} states"] = partial(_hmm, states, steps, lambda hmm, x: hmm.fit([x], iterations=1))
        found[f"Viterbi, {states} states"] = partial(_hmm, states, steps, lambda hmm, x: hmm.viterbi(x))
    found["Speech, training"] = partial(_speech, folder.parent / "speech", is_training=True)
    found["Speech, decoding"] = partial(_speech, folder.parent / "speech", is_training=False)
    found["A shell query, with start-up"] = _shell_query
    return found


def main():
    """Print the time of each job in both checkouts, and their ratio."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.regression", description=__doc__)
    parser.add_argument("other", type=Path, help="the root of another checkout of bnet")
    parser.add_argument("--only", default="", help="run only the jobs with this in their titles")
    parser.add_argument("--networks", type=Path, default=THIS_CHECKOUT.parent / "shared" / "networks")
    arguments = parser.parse_args()
    folder, context = arguments.networks.resolve(), multiprocessing.get_context("spawn")
    heading("Beside another checkout, in ms", "Job", "Other", "This", "Ratio")
    ratios = []
    with contextlib.ExitStack() as stack:
        workers = []
        for checkout in arguments.other.resolve(), THIS_CHECKOUT:
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            workers.append(stack.enter_context(context.Pool(1, _start_worker, (checkout, scratch))))
        for title in jobs(folder):
            if arguments.only in title:
                other, this = _best_seconds(workers, folder, title)
                ratios.append(this / other)
                row(title, 1000 * other, 1000 * this, ratios[-1])
    row("Geometric mean", "", "", geometric_mean(ratios))


def _best_seconds(workers, folder, title):
    """Return the best time in each worker, of as many rounds as fit in the time for a job."""
    rounds = []
    while len(rounds) < FEWEST_ROUNDS or (len(rounds) < MOST_ROUNDS and np.sum(rounds) < SECONDS_FOR_A_JOB):
        rounds.append([worker.apply(_seconds, (folder, title)) for worker in workers])
    return np.min(rounds, axis=0).tolist()


def _start_worker(checkout, scratch):
    sys.path.insert(0, str(checkout))
    os.environ["PYTHONPATH"] = str(checkout)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.chdir(scratch)
    warnings.simplefilter("ignore")


def _seconds(folder, title):
    return timed(_prepared(folder, title)).seconds


@functools.lru_cache(1)
def _prepared(folder, title):
    return jobs(folder)[title]()


def _queries(path, one_target, method):
    posteriors, queries = bnet_engine(path, method), exact.random_queries(path, one_target)[:20]
    return lambda: [posteriors(targets, evidence) for targets, evidence in queries]


def _method(path, name, *arguments, **options):
    import bnet

    return partial(getattr(bnet.load(path).compile(), name), *arguments, **options)


def _small_queries():
    import bnet

    net = bnet.example("burglary").compile()
    return lambda: [net.ask("P(Burglary | JohnCalls, MaryCalls)") for _ in range(200)]


def _polytree():
    import bnet

    text = scale.model_text(scale.polytree(10_000))
    given = {f"X{variable}": True for variable in range(0, 10_000, 10)}
    return lambda: bnet.loads(text).compile().marginals(given=given)


def _loading(path, as_bn):
    import bnet

    if as_bn:
        bnet.load(path).save("model.bn")
        return partial(bnet.load, "model.bn")
    return partial(bnet.load, path)


def _saving(path):
    import bnet

    return partial(bnet.load(path).save, "model.bn")


def _pickling(path):
    import bnet

    net = bnet.load(path)
    return lambda: pickle.loads(pickle.dumps(net))


def _on_rows(path, rows, name, *arguments, **options):
    net, frame = learning.network_and_incomplete_data(path, rows)
    return partial(getattr(net, name), frame, *arguments, **options)


def _naive_bayes(kind):
    from bnet.sklearn import NaiveBayes

    counts, classes = learning.random_documents()
    return lambda: NaiveBayes(kinds=kind).fit(counts, classes).predict_proba(counts)


def _hmm(states, steps, task):
    import bnet

    hmm = bnet.HMM.from_arrays(*temporal.random_parameters(states))
    return partial(task, hmm, {"Symbol": np.random.default_rng(2).integers(temporal.SYMBOLS, size=steps)})


def _speech(folder, is_training):
    every_fifth = [speech.Recording.from_path(path) for path in sorted(folder.glob("*.wav"))][::5]
    if is_training:
        return partial(speech.train, every_fifth)
    speech.train(every_fifth)
    return partial(speech.score, speech.utterances_of(every_fifth))


def _shell_query():
    command = [sys.executable, "-m", "bnet", "query", "asia", "P(lung | dysp = yes)"]
    return partial(subprocess.run, command, check=True, capture_output=True)


if __name__ == "__main__":
    main()
