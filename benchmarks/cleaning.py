"""Filling the gaps of a table and finding its anomalies, beside loops over the rows in pyAgrum."""

import json
import statistics
from contextlib import suppress

import numpy as np

import bnet
from benchmarks.engines import agrum_network
from benchmarks.harness import fastest, heading, row, timed
from tests.continuous.networks import text_of

# A network, its number of rows, the share of the cells that are missing, and the share of the columns that are absent.
DISCRETE_CASES = [
    ("alarm", 100_000, 0, 0),
    ("alarm", 100_000, 0.15, 0),
    ("alarm", 100_000, 0.9, 0),
    ("alarm", 100_000, 0.15, 0.3),
    ("alarm", 10, 0.15, 0),
    ("hepar2", 20_000, 0.15, 0),
    ("win95pts", 20_000, 0.15, 0),
    ("andes", 10_000, 0.15, 0),
]
CONTINUOUS_CASES = [("healthcare", 100_000, 0.15), ("ecoli70", 20_000, 0), ("ecoli70", 20_000, 0.15)]
# pyAgrum is given only the first rows.
IMPUTED_ROWS, EXAMINED_ROWS = 100, 10


def cleaning(folder):
    """Time `impute` and `anomalies`, beside an MPE for each row and a posterior for each cell in pyAgrum."""
    of_each_job = [title for job in ("impute", "anomalies") for title in (f"{job}, µs a row", "Times faster")]
    heading("Imputation and anomalies", "Network", "Rows", "Missing", "Absent", *of_each_job)
    for name, rows, missing, absent in DISCRETE_CASES:
        path = folder / f"{name}.bif.gz"
        net, peer = bnet.load(path), agrum_network(path)
        frame = _with_gaps(net, rows, missing, absent)
        imputed, found = fastest(net.impute, frame, runs=2), fastest(net.anomalies, frame, runs=2)
        to_impute, to_examine = imputed.seconds / rows, found.seconds / rows
        evidence = [cells.dropna().to_dict() for _, cells in frame[:IMPUTED_ROWS].iterrows()]
        # An MPE maximises over the absent variables too, which is another job.
        is_comparable = missing > 0 and absent == 0
        impute_ratio = _agrum_imputation(net, peer, evidence, imputed.result) / to_impute if is_comparable else ""
        examine_ratio = _agrum_anomalies(peer, evidence[:EXAMINED_ROWS], found.result) / to_examine
        shares = f"{missing:.0%}", f"{absent:.0%}"
        row(name, f"{rows:,}", *shares, 1e6 * to_impute, impute_ratio, 1e6 * to_examine, examine_ratio)
    for name, rows, missing in CONTINUOUS_CASES:
        net = bnet.loads(text_of(json.loads((folder.parent / "continuous" / f"{name}.json").read_text())["nodes"]))
        frame = _with_gaps(net, rows, missing, 0)
        to_impute, to_examine = (fastest(job, frame, runs=2).seconds / rows for job in (net.impute, net.anomalies))
        row(name, f"{rows:,}", f"{missing:.0%}", "0%", 1e6 * to_impute, "", 1e6 * to_examine, "")


def _with_gaps(net, rows, missing, absent):
    frame, rng = net.sample(rows, seed=1).to_pandas(), np.random.default_rng(1)
    frame = frame.loc[:, rng.random(frame.shape[1]) >= absent]
    return frame.mask(rng.random(frame.shape) < missing)


def _agrum_imputation(net, peer, evidence, imputed):
    """Return pyAgrum's seconds for the MPE of a row that it answers, after checking that none is likelier than ours."""
    import pyagrum

    inference = pyagrum.LazyPropagation(peer)
    inference.setNumberOfThreads(1)

    def explain(given):
        inference.setEvidence(given)
        best = inference.mpe()
        return {name: peer.variable(name).label(best[name]) for name in net.variables if name not in given} | given

    answers = {}
    for position, given in enumerate(evidence):
        # On some rows, pyAgrum 3.3.1 fails with "Empty tensor".
        with suppress(pyagrum.FatalError):
            answers[position] = timed(explain, given)
    ours = net.log_likelihood(imputed.to_pandas().iloc[list(answers)])
    if (net.log_likelihood([answer.result for answer in answers.values()]) > ours + 1e-6).any():
        raise SystemExit("pyAgrum has found likelier states")
    return statistics.mean(answer.seconds for answer in answers.values())


def _agrum_anomalies(peer, evidence, found):
    """Return pyAgrum's seconds for the posteriors of a row's cells, after checking the least p-value of each row."""
    import pyagrum

    inference = pyagrum.LazyPropagation(peer)
    inference.setNumberOfThreads(1)

    def p_value(name, state):
        inference.eraseEvidence(name)
        inference.setTargets({peer.idFromName(name)})
        posterior = inference.posterior(name).toarray()
        inference.addEvidence(name, state)
        return posterior[posterior <= posterior[peer.variable(name).index(state)] * (1 + 1e-9)].sum()

    def least_p_value(given):
        inference.setEvidence(given)
        return min((p_value(name, state) for name, state in given.items()), default=np.nan)

    theirs = timed(lambda: [least_p_value(given) for given in evidence])
    if not np.allclose(theirs.result, found["p_value"][: len(evidence)], atol=1e-5, equal_nan=True):
        raise SystemExit("the p-values differ from pyAgrum's")
    return theirs.seconds / len(evidence)
