"""HMMs beside hmmlearn's scaling mode, and how their cost grows."""

import logging
import tracemalloc

import numpy as np

from benchmarks.harness import fastest, geometric_mean, heading, isolated, row

SYMBOLS = 32
TASKS = ["Smoothing", "Baum-Welch", "Viterbi"]
BANDED_STEPS, BANDED_SUCCESSORS = 1000, 3
# States, dimensions and steps.
GAUSSIAN_SIZES = [(2, 2, 200_000), (4, 3, 100_000), (3, 20, 50_000), (8, 10, 50_000), (32, 4, 20_000), (16, 39, 10_000)]
SHORT_GAUSSIAN_SIZES = [(2, 2, 100), (4, 3, 1000), (2, 2, 10_000), (4, 3, 10_000), (8, 5, 10_000)]


def hmms(_folder):
    """Time smoothing, one Baum-Welch iteration and Viterbi, beside hmmlearn."""
    _load_kernels()
    columns = []
    for task in TASKS:
        columns += [task, "hmmlearn", "Times faster"]
    heading("HMMs, in ms", "States", "Steps", *columns)
    speedups = {task: [] for task in TASKS}
    for states, steps in (4, 500_000), (32, 50_000), (256, 5000):
        cells = []
        for task, (ours, theirs) in _compare_with_hmmlearn(states, steps).items():
            speedups[task].append(theirs / ours)
            cells += [1000 * ours, 1000 * theirs, theirs / ours]
        row(states, f"{steps:,}", *cells)
    means = []
    for task in TASKS:
        means += ["", "", geometric_mean(speedups[task])]
    row("Geometric mean", "", *means)


def covariances(_folder):
    """Time smoothing and Baum-Welch with full covariances, beside hmmlearn."""
    _load_kernels()
    tasks = TASKS[:2]
    columns = [title for task in tasks for title in (task, "hmmlearn", "Times faster")]
    heading("HMMs with full covariances, in ms", "States", "Dimensions", "Steps", *columns)
    speedups = {task: [] for task in tasks}
    for states, dimensions, steps in GAUSSIAN_SIZES:
        cells = []
        for task, (ours, theirs) in _compare_with_gaussian_hmm(states, dimensions, steps).items():
            speedups[task].append(theirs / ours)
            cells += [1000 * ours, 1000 * theirs, theirs / ours]
        row(states, dimensions, f"{steps:,}", *cells)
    row("Geometric mean", "", "", *(cell for task in tasks for cell in ("", "", geometric_mean(speedups[task]))))

    heading("Short sequences with full covariances, in ms", "States", "Dimensions", "Steps", *columns)
    for states, dimensions, steps in SHORT_GAUSSIAN_SIZES:
        cells = []
        for ours, theirs in _compare_with_gaussian_hmm(states, dimensions, steps, iterations=10).values():
            cells += [1000 * ours, 1000 * theirs, theirs / ours]
        row(states, dimensions, f"{steps:,}", *cells)


def lengths(_folder):
    """Measure an HMM's time and memory against the length of the sequence and the number of transitions."""
    heading("Long sequences, 4 states", "Task", "1e6 steps, s", "1e7 steps, s", "Ratio", "1e6, MB", "1e7, MB")
    for method in "log_likelihood", "smooth", "viterbi":
        short_seconds, short_megabytes = isolated(_measure_long_sequence, method, 10**6).result
        long_seconds, long_megabytes = isolated(_measure_long_sequence, method, 10**7).result
        row(f"`{method}`", short_seconds, long_seconds, long_seconds / short_seconds, short_megabytes, long_megabytes)
    _load_kernels()
    heading("Smoothing 1,000 steps with three moves from each state", "States", "ms", "ns for a move and step")
    for states in 200, 2000, 20_000:
        seconds = _seconds_to_smooth_banded(states)
        row(f"{states:,}", 1000 * seconds, 1e9 * seconds / (BANDED_STEPS * BANDED_SUCCESSORS * states))


def random_parameters(states):
    """Return the initial distribution, the transition matrix and the emission matrix of a dense HMM."""
    rng = np.random.default_rng(1)
    start = rng.dirichlet(np.ones(states))
    transition = rng.dirichlet(np.ones(states), states)
    emission = rng.dirichlet(np.ones(SYMBOLS), states)
    return start, transition, emission


def _load_kernels():
    """Make this process use the kernels for HMMs, as it would after a second of such work."""
    import bnet

    bnet.example("umbrella").compile().hmm()


def _compare_with_hmmlearn(states, steps):
    """Return the seconds of bnet and of hmmlearn for each task, having checked that their answers agree."""
    from hmmlearn.hmm import CategoricalHMM

    import bnet

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)

    def new_peer():
        model = CategoricalHMM(states, n_iter=1, init_params="", implementation="scaling")
        model.startprob_, model.transmat_, model.emissionprob_ = random_parameters(states)
        return model

    hmm = bnet.HMM.from_arrays(*random_parameters(states))
    symbols = np.random.default_rng(2).integers(SYMBOLS, size=(steps, 1))
    sequence = {"Symbol": symbols}
    our_jobs = {
        "Smoothing": lambda: hmm.smooth(sequence)["State"],
        "Baum-Welch": lambda: hmm.fit([sequence], iterations=1).to_arrays()["transition"],
        "Viterbi": lambda: hmm.viterbi(sequence).log_probability,
    }
    their_jobs = {
        "Smoothing": lambda: new_peer().predict_proba(symbols),
        "Baum-Welch": lambda: new_peer().fit(symbols).transmat_,
        "Viterbi": lambda: new_peer().decode(symbols)[0],
    }
    seconds = {}
    for task in TASKS:
        ours = fastest(our_jobs[task])
        theirs = fastest(their_jobs[task], runs=3)
        np.testing.assert_allclose(ours.result, theirs.result, rtol=1e-8)
        seconds[task] = ours.seconds, theirs.seconds
    return seconds


def _compare_with_gaussian_hmm(states, dimensions, steps, iterations=1):
    """Return the same for smoothing and Baum-Welch, on a sequence from an HMM with full covariances."""
    from hmmlearn.hmm import GaussianHMM

    import bnet

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    start, transition, _ = random_parameters(states)
    rng = np.random.default_rng(3)
    means, roots = rng.normal(size=(states, dimensions)), rng.normal(size=(states, dimensions, 2 * dimensions))
    matrices = roots @ roots.swapaxes(1, 2) / dimensions

    def new_peer():
        model = GaussianHMM(
            states, "full", covars_prior=0, n_iter=iterations, tol=-np.inf, init_params="", implementation="scaling"
        )
        model.startprob_, model.transmat_, model.means_, model.covars_ = start, transition, means, matrices
        return model

    hmm = bnet.HMM.from_arrays(start, transition, means=means, covariances=matrices)
    drawn = hmm.sample(steps, seed=2)
    readings = np.column_stack([drawn[name] for name in drawn if name != "State"])
    sequence, peer = {"Symbol": readings}, new_peer()
    jobs = {
        "Smoothing": (lambda: hmm.smooth(sequence)["State"], lambda: peer.predict_proba(readings)),
        "Baum-Welch": (
            lambda: hmm.fit([sequence], iterations=iterations, tolerance=0).to_arrays()["covariances"][:, 0],
            lambda: new_peer().fit(readings).covars_,
        ),
    }
    seconds = {}
    for task, (our_job, their_job) in jobs.items():
        ours, theirs = fastest(our_job), fastest(their_job, runs=3)
        np.testing.assert_allclose(ours.result, theirs.result, rtol=1e-8, atol=1e-10)
        seconds[task] = ours.seconds, theirs.seconds
    return seconds


def _measure_long_sequence(method, steps):
    """Return the seconds that a method of `HMM` takes, and the most megabytes that the call itself allocates."""
    import bnet

    hmm = bnet.HMM.from_arrays(*random_parameters(4))
    run = getattr(hmm, method)
    sequence = {"Symbol": np.random.default_rng(2).integers(SYMBOLS, size=steps)}
    seconds = fastest(run, sequence, runs=4).seconds
    tracemalloc.start()
    run(sequence)
    _, peak_bytes = tracemalloc.get_traced_memory()
    return seconds, peak_bytes / 1e6


def _seconds_to_smooth_banded(states):
    """Return the time of smoothing in a ring of states, each of which leads to itself and to the next few."""
    from scipy import sparse

    import bnet

    sources = np.arange(states).repeat(BANDED_SUCCESSORS)
    targets = (sources + np.tile(np.arange(BANDED_SUCCESSORS), states)) % states
    probabilities = np.full(len(sources), 1 / BANDED_SUCCESSORS)
    transition = sparse.csr_array((probabilities, (sources, targets)))
    rng = np.random.default_rng(1)
    emission = rng.dirichlet(np.full(SYMBOLS, 5), states)
    hmm = bnet.HMM.from_arrays(np.full(states, 1 / states), transition, emission)
    sequence = {"Symbol": rng.integers(SYMBOLS, size=BANDED_STEPS)}
    return fastest(hmm.smooth, sequence, runs=3).seconds
