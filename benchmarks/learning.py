"""Naive Bayes beside scikit-learn, and the memory of fitting a large file."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import fastest, heading, isolated, row, timed

MISSING_FRACTION = 0.2
SCORED_ROWS = 100_000
FILE_ROWS = 10_000_000
DOCUMENTS, VOCABULARY, WORDS_PER_DOCUMENT, CLASSES = 20_000, 50_000, 100, 4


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
