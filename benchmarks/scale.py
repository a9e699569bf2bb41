"""How inference scales with cores, with memory and with the number of variables."""

import json
import random
import statistics
from functools import partial
from itertools import product

import numpy as np

from benchmarks.engines import ENGINES
from benchmarks.exact import NETWORKS, random_queries
from benchmarks.hard import named_evidence
from benchmarks.harness import fastest, heading, isolated, peak_megabytes, reset_peak_memory, row, timed
from benchmarks.learning import network_and_incomplete_data
from benchmarks.temporal import SYMBOLS, random_parameters

# The three networks whose marginals take the most multiplications.
LARGEST = ["munin1", "link", "barley"]
VARIABLE_COUNTS = [1000, 10_000, 100_000]
THREAD_ROUNDS = 7
# A plan's estimate is checked only on networks for which pyAgrum needs more memory than this.
LARGE_MEGABYTES = 200


def threads(folder, quick):
    """Time jobs of over half a second on one thread and on two."""
    heading("Two threads", "Job", "One thread, ms", "Two threads, ms", "Times faster")
    for title, make_job in thread_jobs(folder, quick).items():
        one, two = isolated(_seconds_on_one_thread_and_two, make_job, 1 if quick else THREAD_ROUNDS).result
        row(title, 1000 * one, 1000 * two, one / two)


def thread_jobs(folder, quick):
    """Return, by its title, a function that makes each job."""
    alarm, andes, hepar2 = (folder / f"{name}.bif.gz" for name in ("alarm", "andes", "hepar2"))
    jobs = {
        "`predict_proba`, 1,000,000 rows of hepar2": partial(_scoring_job, hepar2, 10**6),
        "`fit` by counting, 3,000,000 rows of hepar2": partial(_counting_job, hepar2, 3 * 10**6),
        "`sample`, 1,000,000 cases of andes": partial(_sampling_job, andes, 10**6),
        "Likelihood weighting, 1,000,000 samples of andes": partial(_sampler_job, andes, "likelihood-weighting", 10**6),
        "Gibbs sampling, 60,000 samples of alarm": partial(_sampler_job, alarm, "gibbs", 60_000),
        "Baum-Welch, 20,000 sequences of 50 steps, 8 states": partial(_baum_welch_job, 8, 20_000, 50),
        "Smoothing 3,000,000 steps, 32 states": partial(_scan_job, "smooth", 32, 3 * 10**6),
        "All marginals of BN_69": partial(_competition_job, folder.parent / "uai", "BN_69"),
    }
    if not quick:
        jobs |= {
            "One posterior in a grid of 24 by 24": partial(_grid_job, 24),
            "All marginals of munin1, a tenth of a second, 8 times": partial(
                _marginals_job, folder / "munin1.bif.gz", 8
            ),
            "`sample` with evidence, 5,000,000 cases of alarm": partial(_sampling_job, alarm, 5 * 10**6, "BP = LOW"),
            "Rejection, 3,000,000 samples of alarm": partial(_sampler_job, alarm, "rejection", 3 * 10**6),
            "Adaptive importance, 1,000,000 samples of andes": partial(
                _sampler_job, andes, "adaptive-importance", 10**6
            ),
            "Baum-Welch, one sequence of 1,000,000 steps, 8 states": partial(_baum_welch_job, 8, 1, 10**6),
            "Smoothing 15,000,000 steps, 4 states": partial(_scan_job, "smooth", 4, 15 * 10**6),
            "Smoothing 50,000 steps, 256 states": partial(_scan_job, "smooth", 256, 50_000),
            "Smoothing 2,000,000 readings, 16 normal states": partial(_gaussian_job, 16, 2 * 10**6),
            "`log_likelihood` of 7,000,000 steps, 32 states": partial(_scan_job, "log_likelihood", 32, 7 * 10**6),
            "Viterbi, which is serial, 2,000,000 steps, 32 states": partial(_scan_job, "viterbi", 32, 2 * 10**6),
        }
    return jobs | {"For comparison: 128 independent matrix products": _matrix_products_job}


def memory(folder):
    """Measure peak memory beside pyAgrum's, and beside the plan's estimate."""
    heading("Peak memory", "Network", "bnet, MB", "pyAgrum, MB", "Ratio", "One query: plan, MB", "Measured, MB")
    for name in [*NETWORKS, "munin1", "link"]:
        path = folder / f"{name}.bif.gz"
        queries = random_queries(path, one_target=False)[:3]
        all_variables, _ = queries[0]
        queries.append((all_variables, {}))

        ours = isolated(_run_queries, "bnet", path, queries, seconds=100).megabytes
        peers = [isolated(_run_queries, peer, path, queries, seconds=100) for peer in ("Lazy", "Shafer-Shenoy")]
        theirs = min((peer.megabytes for peer in peers if peer is not None), default=None)
        ratio = "" if theirs is None else ours / theirs
        planned = measured = ""
        if theirs is None or theirs > LARGE_MEGABYTES:
            planned, measured = isolated(_planned_and_measured_megabytes, path).result
        row(name, ours, theirs, ratio, planned, measured)


def linear(_folder):
    """Time the way from text to all marginals, on chains and polytrees of growing size."""
    time_columns = [f"{count:,} variables, s" for count in VARIABLE_COUNTS]
    heading("Long models", "Shape", *time_columns, "Growth to 10,000", "Growth to 100,000")
    for title, shape in ("Chain", _chain), ("Polytree", polytree):
        small, middle, large = (isolated(_seconds_to_marginals, shape, count).result for count in VARIABLE_COUNTS)
        row(title, small, middle, large, middle / small, large / middle)


def bandwidth(folder):
    """Time the kernels on the largest networks, beside the time that their memory traffic alone would take."""
    source = np.ones(2**26)
    copy_seconds = fastest(np.copyto, np.empty_like(source), source).seconds
    bytes_per_second = 2 * source.nbytes / copy_seconds
    columns = "Multiplications, millions", "Read and written, MB", "Kernels, ms", "At that rate, ms", "Ratio"
    heading(f"The kernels beside copying, at {bytes_per_second / 1e9:.1f} GB/s", "Network", *columns)
    for name in LARGEST:
        products, traffic, seconds = isolated(_kernel_traffic, folder / f"{name}.bif.gz").result
        traffic_seconds = traffic / bytes_per_second
        row(name, products / 1e6, traffic / 1e6, 1000 * seconds, 1000 * traffic_seconds, seconds / traffic_seconds)


def _seconds_on_one_thread_and_two(make_job, rounds):
    """Return the median times of the job that `make_job` returns. The counts take turns, to even out noise."""
    import numba

    job = make_job()
    job()  # This loads the kernels.
    seconds = {1: [], 2: []}
    for _ in range(rounds):
        for thread_count, times in seconds.items():
            numba.config.NUMBA_NUM_THREADS = thread_count
            times.append(timed(job).seconds)
    return statistics.median(seconds[1]), statistics.median(seconds[2])


def _compiled_network(path):
    import bnet

    return bnet.load(path).compile()


def _scoring_job(path, rows):
    net, frame = network_and_incomplete_data(path, rows)
    return partial(net.compile().predict_proba, frame, "Cirrhosis")


def _counting_job(path, rows):
    net = _compiled_network(path)
    return partial(net.fit, net.sample(rows, seed=1).to_pandas(), alpha=1)


def _sampling_job(path, count, given=None):
    return partial(_compiled_network(path).sample, count, given=given, seed=1)


def _sampler_job(path, method, samples):
    """Return a job that estimates all marginals, given the states of three leaves."""
    net = _compiled_network(path)
    case = net.sample(1, seed=1)
    leaves = [name for name, child_count in net.graph.out_degree if child_count == 0]
    given = {leaf: case[leaf][0] for leaf in leaves[-3:]}
    return partial(net.marginals, given=given, method=method, samples=samples, seed=1)


def _marginals_job(path, times):
    net = _compiled_network(path)
    return lambda: [net.marginals() for _ in range(times)]


def _competition_job(folder, name):
    net = _compiled_network(folder / f"{name}.uai.gz")
    given = named_evidence(net, json.loads((folder / f"{name}.json").read_text())["given"])
    return partial(net.marginals, given=given)


def _grid_job(side):
    """Return a job that asks for the last variable of a grid, in which each has parents above and to the left."""
    import bnet

    def parents(variable):
        above = [variable - side] if variable >= side else []
        return [*above, variable - 1] if variable % side > 0 else above

    net = bnet.loads(model_text([parents(variable) for variable in range(side * side)])).compile()
    return partial(net.query, f"X{side * side - 1}")


def _hmm_and_symbols(states, shape):
    import bnet

    return bnet.HMM.from_arrays(*random_parameters(states)), np.random.default_rng(2).integers(SYMBOLS, size=shape)


def _baum_welch_job(states, count, steps):
    hmm, sequences = _hmm_and_symbols(states, (count, steps))
    return partial(hmm.fit, [{"Symbol": symbols} for symbols in sequences], iterations=20, tolerance=0)


def _scan_job(method, states, steps):
    hmm, symbols = _hmm_and_symbols(states, steps)
    return partial(getattr(hmm, method), {"Symbol": symbols})


def _gaussian_job(states, steps):
    import bnet

    start, transition, _ = random_parameters(states)
    hmm = bnet.HMM.from_arrays(start, transition, means=np.linspace(-2, 2, states), deviations=np.ones(states))
    return partial(hmm.smooth, {"Symbol": np.random.default_rng(2).normal(size=steps)})


def _matrix_products_job():
    """Return a job with no serial part, which shows the most that a second core can give."""
    from bnet.kernels.threads import in_threads

    def job():
        matrices = [np.ones((500, 500))] * 128
        return list(in_threads(lambda matrix: (matrix @ matrix).sum(), matrices))

    return job


def _run_queries(engine, path, queries):
    posteriors = ENGINES[engine](path)
    for targets, evidence in queries:
        posteriors(targets, evidence)


def _planned_and_measured_megabytes(path):
    """Return the memory that a query's plan predicts, and by how much answering the query raises the peak."""
    net = _compiled_network(path)
    # Soft evidence on every leaf leaves nothing to prune.
    leaves = [name for name, child_count in net.graph.out_degree if child_count == 0]
    evidence = []
    for leaf in leaves:
        weights = ", ".join(f'"{state}": {weight}' for weight, state in enumerate(net.variables[leaf].states, 1))
        evidence.append(f'"{leaf}" = likelihood({weights})')
    target = next(iter(net.variables))
    query = f'table("{target}" | {", ".join(evidence)})'

    planned = net.plan(query).memory / 1e6
    reset_peak_memory()
    before = peak_megabytes()
    net.ask(query)
    return planned, peak_megabytes() - before


def _chain(count):
    """Return the parents of each variable of a chain."""
    return [[variable - 1] if variable > 0 else [] for variable in range(count)]


def polytree(count):
    """Return the parents of each variable of a random polytree, in which none has more than two."""
    rng = random.Random(1)
    parents = [[] for _ in range(count)]
    for new in range(1, count):
        old = rng.randrange(new)
        if len(parents[old]) < 2 and rng.random() < 0.5:
            parents[old].append(new)
        else:
            parents[new].append(old)
    return parents


def model_text(parents_of):
    """Return the `.bn` text of a network of Boolean variables that have these parents, and random CPTs."""
    rng = random.Random(1)
    lines = [f"var X{variable}" for variable in range(len(parents_of))]
    for variable, parents in enumerate(parents_of):
        if parents:
            names = ", ".join(f"X{parent}" for parent in parents)
            configurations = product(["true", "false"], repeat=len(parents))
            rows = "; ".join(f"{', '.join(states)} -> 0.{rng.randrange(10, 90)}" for states in configurations)
            lines.append(f"P(X{variable} | {names}) {{ {rows} }}")
        else:
            lines.append(f"P(X{variable}) = 0.3")
    return "\n".join(lines)


def _seconds_to_marginals(shape, count):
    """Return the mean time to load and compile a model, and to find its marginals with a tenth of it observed."""
    import bnet

    text = model_text(shape(count))
    given = {f"X{variable}": True for variable in range(0, count, 10)}

    def solve():
        bnet.loads(text).compile().marginals(given=given)

    bnet.example("asia").compile()  # This loads the kernels.
    # Every size gets the same total of variables. The best of many short runs would dodge the noise and the garbage
    # collections that one long run cannot.
    runs = max(VARIABLE_COUNTS) // count
    return statistics.mean(timed(solve).seconds for _ in range(runs))


def _kernel_traffic(path):
    """Return the multiplications, the bytes read and written, and the seconds of the kernel that finds all marginals.

    Each step counts as reading its two operands and writing its result once. No public method shows the steps, so they
    are taken from the engine's plan.
    """
    from bnet.kernels.tables import ENTRIES, LEFT, RIGHT

    engine = _compiled_network(path)._engine
    plan = engine.compiled.plan(engine.model, engine.model.discrete_names, {}, marginals=True)
    entries = 0
    for tree in getattr(plan, "trees", [plan]):
        tables = tree.plan.schedule.tables
        steps = tables[len(tree.plan.inputs) + 1 :]
        read = tables[steps[:, LEFT], ENTRIES].sum() + tables[steps[:, RIGHT], ENTRIES].sum()
        entries += read + steps[:, ENTRIES].sum()
    return plan.work, 8 * int(entries), fastest(plan.answer).seconds
