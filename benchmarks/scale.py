"""How exact inference grows with cores, with memory and with the number of variables."""

import random
import statistics
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.engines import ENGINES
from benchmarks.exact import NETWORKS, random_questions
from benchmarks.harness import fastest, heading, isolated, peak_megabytes, row, timed
from benchmarks.learning import SCORED_ROWS, holed

# The three whose marginals take the most multiplications.
LARGEST = ["munin1", "link", "barley"]
SIZES = [1000, 10_000, 100_000]
ROUNDS = 7


def threads(folder):
    """batches, sampling and the largest networks, on one thread and on two"""
    heading("Two threads", "Job", "One thread, ms", "Two threads, ms", "Times faster")
    jobs = {
        f"`predict_proba`, {SCORED_ROWS:,} rows of hepar2": (_scoring, "hepar2"),
        "`sample`, 500,000 cases of andes": (_sampling, "andes"),
        "Likelihood weighting, 500,000 samples of andes": (_weighting, "andes"),
        **{f"All marginals of {name}, without evidence": (_marginals, name) for name in LARGEST},
        "For comparison: 16 independent matrix products": (_independent, ""),
    }
    for title, (job, name) in jobs.items():
        one, two = isolated(_on_one_thread_and_two, job, folder / f"{name}.bif.gz")[0]
        row(title, 1000 * one, 1000 * two, one / two)


def memory(folder):
    """peak memory beside pyAgrum's, and beside the plan's estimate"""
    columns = "bnet, MB", "pyAgrum, MB", "Ratio", "One query: plan, MB", "Measured, MB"
    heading("Peak memory", "Network", *columns)
    for name in [*NETWORKS, "munin1", "link"]:
        path = folder / f"{name}.bif.gz"
        questions = random_questions(path, one_target=False)[:3]
        questions.append((questions[0][0], {}))
        engines = "bnet", "Lazy", "Shafer-Shenoy"
        ours, *peers = (isolated(_ask, engine, path, questions, seconds=100) for engine in engines)
        theirs = min((peak for _, peak in filter(None, peers)), default=None)
        estimate = isolated(_planned_and_taken, path)[0] if theirs is None or theirs > 200 else ("", "")
        row(name, ours[1], theirs, ours[1] / theirs if theirs else "", *estimate)


def linear(_):
    """from text to all marginals, on chains and polytrees of growing size"""
    heading(
        "Long models", "Shape", *(f"{size:,} variables, s" for size in SIZES), "Growth to 10,000", "Growth to 100,000"
    )
    for title, parents_of in ("Chain", _chain), ("Polytree", _polytree):
        small, middle, large = (isolated(_text_to_marginals, parents_of, size)[0] for size in SIZES)
        row(title, small, middle, large, middle / small, large / middle)


def bandwidth(folder):
    """the kernels' time on the largest networks, beside the time that memory alone would take"""
    source = np.ones(2**26)
    rate = 2 * source.nbytes / fastest(np.copyto, np.empty_like(source), source)[1]
    columns = "Multiplications, millions", "Read and written, MB", "Kernels, ms", "At that rate, ms", "Ratio"
    heading(f"The kernels beside copying, at {rate / 1e9:.1f} GB/s", "Network", *columns)
    for name in LARGEST:
        work, moved, seconds = isolated(_traffic, folder / f"{name}.bif.gz")[0]
        row(name, work / 1e6, moved / 1e6, 1000 * seconds, 1000 * moved / rate, seconds * rate / moved)


def _on_one_thread_and_two(job, path):
    import numba

    def seconds(threads):
        numba.config.NUMBA_NUM_THREADS = threads
        return fastest(run, runs=3)[1]

    run = job(path)
    return np.median([[seconds(1), seconds(2)] for _ in range(ROUNDS)], axis=0)


def _load(path):
    import bnet

    return bnet.load(path).compile()


def _scoring(path):
    net, frame = holed(path, SCORED_ROWS)
    return partial(net.predict_proba, frame, "Cirrhosis")


def _sampling(path):
    return partial(_load(path).sample, 500_000)


def _weighting(path):
    return partial(_load(path).marginals, method="likelihood-weighting", samples=500_000)


def _marginals(path):
    return _load(path).marginals


def _independent(_):
    from bnet.kernels.threads import in_threads

    return lambda: [*in_threads(lambda matrix: (matrix @ matrix).sum(), [np.ones((500, 500))] * 16)]


def _ask(engine, path, questions):
    posteriors = ENGINES[engine](path)
    for question in questions:
        posteriors(*question)


def _planned_and_taken(path):
    """A likelihood on every leaf leaves nothing to prune."""
    net = _load(path)
    leaves = [net.variables[name] for name, children in net.graph.out_degree if not children]
    weights = [", ".join(f'"{state}": {n + 1}' for n, state in enumerate(leaf.states)) for leaf in leaves]
    given = ", ".join(f'"{leaf.name}" = likelihood({each})' for leaf, each in zip(leaves, weights, strict=True))
    query = f'table("{next(iter(net.variables))}" | {given})'
    planned = net.plan(query).memory
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts anew.
    before = peak_megabytes()
    net.ask(query)
    return planned / 1e6, peak_megabytes() - before


def _chain(size):
    return [[number - 1] if number else [] for number in range(size)]


def _polytree(size):
    """Each variable is joined to a random earlier one, as its child or, if that has room, as its parent."""
    chance, parents = random.Random(1), [[] for _ in range(size)]
    for new in range(1, size):
        old = chance.randrange(new)
        child, parent = (old, new) if len(parents[old]) < 2 and chance.random() < 0.5 else (new, old)
        parents[child].append(parent)
    return parents


def _text_to_marginals(parents_of, size):
    import bnet

    chance, lines = random.Random(1), [f"var X{number}" for number in range(size)]
    for number, parents in enumerate(parents_of(size)):
        cases = [["true", "false"], ["true, true", "true, false", "false, true", "false, false"]][len(parents) == 2]
        rows = "; ".join(f"{case} -> 0.{chance.randrange(10, 90)}" for case in cases)
        heading = ", ".join(f"X{parent}" for parent in parents)
        lines.append(f"P(X{number} | {heading}) {{ {rows} }}" if parents else f"P(X{number}) = 0.3")
    text, given = "\n".join(lines), {f"X{number}": True for number in range(0, size, 10)}
    bnet.example("asia").compile()
    # The same total at each size: the best of many short runs would dodge noise and collections that a long one cannot.
    runs = [timed(lambda: len(bnet.loads(text).compile().marginals(given=given))) for _ in range(max(SIZES) // size)]
    return statistics.mean(seconds for _, seconds in runs)


def _traffic(path):
    """Each step reads its two operands and writes its result."""
    from bnet.kernels.scheduling import ENTRIES, LEFT, RIGHT

    engine = _load(path)._engine
    propagation = engine.compiled.plan(engine.model, engine.model.discrete_names, {}, marginals=True)
    tables = propagation.plan.schedule.tables
    steps = tables[len(propagation.plan.given) + 1 :]
    entries = steps[:, ENTRIES].sum() + tables[steps[:, [LEFT, RIGHT]], ENTRIES].sum()
    return propagation.work, 8 * int(entries), fastest(propagation.answer)[1]
