"""EM, scoring and naive Bayes beside their peers, and the memory of fitting a large file."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.engines import agrum_network
from benchmarks.harness import fastest, heading, isolated, row, timed

MISSING_FRACTION = 0.2
EM_ROWS = 10_000
SCORED_ROWS = 100_000
# pyAgrum scores rows one at a time, so it is given only the first few.
AGRUM_SCORED_ROWS = 1000
FILE_ROWS = 10_000_000
DOCUMENTS, VOCABULARY, WORDS_PER_DOCUMENT, CLASSES = 20_000, 50_000, 100, 4


def em(folder):
    """Time EM on alarm with a fifth of the values missing, beside pyAgrum."""
    path = folder / "alarm.bif.gz"
    net, frame = network_and_incomplete_data(path, EM_ROWS)
    heading(f"EM on {EM_ROWS:,} rows", "Engine", "Iterations", "ms for each", "Final log-likelihood", "Times faster")
    ours, our_iterations, our_seconds = _bnet_em(net, frame)
    theirs, their_iterations, their_seconds = _agrum_em(path, net, frame)
    our_ms = 1000 * our_seconds / our_iterations
    their_ms = 1000 * their_seconds / their_iterations
    row("bnet", our_iterations, our_ms, f"{ours.log_likelihood(frame).sum():,.1f}", their_ms / our_ms)
    row("pyAgrum", their_iterations, their_ms, f"{theirs.log_likelihood(frame).sum():,.1f}", "")


def scoring(folder):
    """Time `predict_proba` on rows with a fifth of the values missing, beside a loop in pyAgrum."""
    columns = "bnet, µs a row", "pyAgrum, µs a row", "Times faster", "Largest difference"
    heading(f"Scoring {SCORED_ROWS:,} rows", "Network", *columns)
    for name, target in ("alarm", "HYPOVOLEMIA"), ("hepar2", "Cirrhosis"), ("win95pts", "PrtDriver"):
        path = folder / f"{name}.bif.gz"
        net, frame = network_and_incomplete_data(path, SCORED_ROWS)
        ours = fastest(net.predict_proba, frame, target)
        theirs = _timed_agrum_scoring(path, frame[:AGRUM_SCORED_ROWS], target)
        our_microseconds = 1e6 * ours.seconds / SCORED_ROWS
        their_microseconds = 1e6 * theirs.seconds / AGRUM_SCORED_ROWS
        difference = abs(ours.result[:AGRUM_SCORED_ROWS] - theirs.result).max()
        row(name, our_microseconds, their_microseconds, their_microseconds / our_microseconds, f"{difference:.0e}")


def words(_folder):
    """Time sparse naive Bayes beside scikit-learn, and the loading of its saved file."""
    from sklearn.naive_bayes import BernoulliNB, MultinomialNB

    import bnet
    from bnet.sklearn import NaiveBayes

    counts, classes = random_documents()

    def fit_and_predict(classifier):
        return classifier.fit(counts, classes).predict_proba(counts)

    title = f"Naive Bayes: fit and predict {DOCUMENTS:,} documents of {VOCABULARY:,} features, in {CLASSES} classes"
    heading(title, "Kind", "bnet, ms", "scikit-learn, ms", "Ratio", "Largest difference", "Loading the file, s")
    for kind, peer in ("multinomial", MultinomialNB()), ("bernoulli", BernoulliNB()):
        classifier = NaiveBayes(kinds=kind)
        ours = fastest(fit_and_predict, classifier)
        theirs = fastest(fit_and_predict, peer)
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "words.bn")
            classifier.network_.save(path)
            loading_seconds = timed(bnet.load, path).seconds
        ratio = ours.seconds / theirs.seconds
        difference = abs(ours.result - theirs.result).max()
        row(kind, 1000 * ours.seconds, 1000 * theirs.seconds, ratio, f"{difference:.0e}", loading_seconds)


def streaming(folder):
    """Measure the time and memory of fitting alarm to ten million rows in a file."""
    model = folder / "alarm.bif.gz"
    heading(f"Fitting alarm to {FILE_ROWS:,} rows", "File", "Size, MB", "Seconds", "Memory, MB")
    with tempfile.TemporaryDirectory() as scratch:
        for path in Path(scratch, "rows.csv"), Path(scratch, "rows.parquet"):
            command = [sys.executable, "-m", "bnet", "sample", model, "-n", str(FILE_ROWS), "-o", path]
            subprocess.run(command, check=True)
            seconds, megabytes = isolated(_seconds_to_fit, model, path, FILE_ROWS)
            row(path.suffix, path.stat().st_size / 1e6, seconds, megabytes)


def network_and_incomplete_data(path, rows):
    """Return a network, and a pandas frame of samples from it with values missing completely at random."""
    import bnet

    net = bnet.load(path)
    frame = net.sample(rows, seed=1).to_pandas()
    is_missing = np.random.default_rng(1).random(frame.shape) < MISSING_FRACTION
    return net, frame.mask(is_missing)


def _bnet_em(net, frame):
    """Learn the CPTs of `net` afresh. Return the fitted network, the number of iterations and the seconds."""
    unfitted = _with_cpts(net, lambda name, parents: None)
    unfitted.fit(frame[:50], alpha=1, iterations=1)  # This loads the kernels.
    fitted, seconds = timed(unfitted.fit, frame)
    return fitted, len(fitted.report.log_likelihoods), seconds


def _agrum_em(path, net, frame):
    """Do as `_bnet_em` does, in pyAgrum. The result is a bnet network, so that one program scores both."""
    import pyagrum

    template = agrum_network(path)
    with tempfile.TemporaryDirectory() as scratch:
        data = f"{scratch}/rows.csv"
        frame.to_csv(data, index=False, na_rep="?")
        learner = pyagrum.BNLearner(data, template, ["?"])
        learner.setNumberOfThreads(1)
        learner.useEM(1e-4).useSmoothingPrior(1e-9)
        learned, seconds = timed(learner.learnParameters, template.dag())

    def learned_cpt(name, parents):
        # pyAgrum lists a table's variables fastest first.
        return learned.cpt(name).reorganize([name, *reversed(parents)]).toarray()

    return _with_cpts(net, learned_cpt), learner.EMnbrIterations(), seconds


def _with_cpts(net, cpt_of):
    """Return a network with the DAG of `net`, whose CPTs are `cpt_of(name, parents)`. None leaves one to be learned."""
    import networkx as nx

    import bnet

    builder, graph = bnet.Builder(), net.graph
    for name in nx.topological_sort(graph):
        parents = list(graph.predecessors(name))
        builder.add(name, cpt_of(name, parents), states=net.variables[name].states, parents=parents)
    return builder.build()


def _timed_agrum_scoring(path, frame, target):
    """Return the target's posterior for each row of the frame by pyAgrum's lazy propagation, and the time taken."""
    import pyagrum

    network = agrum_network(path)
    inference = pyagrum.LazyPropagation(network)
    inference.setTargets({network.idFromName(target)})
    evidence_of_rows = [values.dropna().to_dict() for _, values in frame.drop(columns=target).iterrows()]

    def score():
        posteriors = []
        for evidence in evidence_of_rows:
            inference.setEvidence(evidence)
            posteriors.append(inference.posterior(target).toarray())
        return posteriors

    return timed(score)


def random_documents():
    """Return a sparse matrix of word counts, of shape (DOCUMENTS, VOCABULARY), and the class of each document."""
    from scipy import sparse

    rng = np.random.default_rng(1)
    classes = rng.integers(CLASSES, size=DOCUMENTS)
    document_of_token = np.arange(DOCUMENTS).repeat(WORDS_PER_DOCUMENT)
    # Log-uniform ranks follow Zipf's law. Each class shifts them along the vocabulary by a different amount.
    ranks = (VOCABULARY ** rng.random(len(document_of_token))).astype(int)
    word_of_token = (ranks + classes[document_of_token]) % VOCABULARY
    ones = np.ones(len(word_of_token), int)
    return sparse.csr_array((ones, (document_of_token, word_of_token)), (DOCUMENTS, VOCABULARY)), classes


def _seconds_to_fit(model, data, rows):
    """Return the time to load a model and fit it to a file, all of whose rows must be read."""
    import bnet

    fitted, seconds = timed(lambda: bnet.load(model).fit(data, alpha=1))
    assert fitted.report.rows == rows
    return seconds
