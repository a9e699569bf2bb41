"""The most probable explanation beside toulbar2. Neither engine is timed while it reads the network."""

import json
import math
import random
import statistics
import tempfile
import warnings
from pathlib import Path

from benchmarks.exact import NETWORKS
from benchmarks.hard import named_evidence
from benchmarks.harness import geometric_mean, heading, isolated, row, timed

SECONDS, QUICK_SECONDS = 60, 2
QUERIES, QUICK_QUERIES = 10, 2
# This instance is too slow for a quick run, and toulbar2 does not solve it in a minute.
SLOWEST = "BN_70"
# toulbar2 rounds each cost to seven decimal places.
TOLERANCE = 1e-3


def likeliest(folder, quick):
    """Time the MPE beside toulbar2, on networks of the UAI competitions and with a tenth of a network observed."""
    seconds = QUICK_SECONDS if quick else SECONDS
    competition = []
    for path in sorted((folder.parent / "uai").glob("*.uai.gz")):
        name = path.name.removesuffix(".uai.gz")
        given = json.loads(path.with_name(f"{name}.json").read_text())["given"]
        if not (quick and name == SLOWEST):
            competition.append((name, path, [{int(variable): int(state) for variable, state in given.items()}]))
    _table("MPE on competition networks, in ms", competition, seconds)

    paths = {name: folder / f"{name}.bif.gz" for name in NETWORKS}
    count = QUICK_QUERIES if quick else QUERIES
    sampled = ((name, path, _sampled_evidence(path, count)) for name, path in paths.items())
    _table("MPE with a tenth of the variables observed, in ms", sampled, seconds)


def _table(title, instances, seconds):
    """Print the times for each name, path and list of evidence. Exit if the engines' optima differ."""
    heading(title, "Network", "bnet", "toulbar2", "Times faster", "bnet, MB")
    speedups = []
    for name, path, queries in instances:
        ours = isolated(_run_bnet, path, queries)
        theirs = isolated(_run_toulbar2, path, queries, seconds)
        our_ms, our_logs = ours.result if ours else (None, None)
        their_ms, their_logs = theirs.result if theirs else (None, None)
        if our_ms and their_ms:
            speedups.append(their_ms / our_ms)
            difference = max(abs(a - b) for a, b in zip(our_logs, their_logs, strict=True))
            if not difference < TOLERANCE:
                raise SystemExit(f"{name}: the log-probabilities differ by {difference}")
        row(name, our_ms, their_ms, speedups[-1] if our_ms and their_ms else "", ours and ours.megabytes)
    row("Geometric mean", "", "", geometric_mean(speedups), "")


def _sampled_evidence(path, count):
    """Return evidence on a tenth of the variables for each of some samples, with variables and states as numbers."""
    import bnet

    network, rng = bnet.load(path), random.Random(1)
    cases, variables = network.sample(count, seed=1), list(network.variables.items())
    queries = []
    for case in range(count):
        observed = rng.sample(list(enumerate(variables)), round(len(variables) / 10))
        queries.append({number: variable.states.index(cases[name][case]) for number, (name, variable) in observed})
    return queries


def _run_bnet(path, queries):
    """Return the mean milliseconds and each optimum's log-probability, or None twice if a query is refused."""
    import bnet

    network = bnet.load(path).compile()
    named = [named_evidence(network, query) for query in queries]
    try:
        network.most_likely(given=named[0])  # This loads the kernels.
        calls = [timed(lambda given: network.most_likely(given=given).states, given) for given in named]
    except bnet.TooLarge:
        return None, None
    logs = [network.log_probability(call.result | given) for call, given in zip(calls, named, strict=True)]
    return 1000 * statistics.mean(call.seconds for call in calls), logs


def _run_toulbar2(path, queries, seconds):
    """Return the mean milliseconds and each optimum's log-probability, or None twice if a query runs out of time."""
    import pytoulbar2

    import bnet

    warnings.filterwarnings("ignore", "UAI holds no names")
    calls = []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.uai"
        bnet.load(path).save(model)
        for query in queries:
            # toulbar2 looks for the evidence beside the model.
            pairs = " ".join(f"{variable} {state}" for variable, state in query.items())
            model.with_suffix(".uai.evid").write_text(f"{len(query)} {pairs}\n")
            problem = pytoulbar2.CFN(resolution=7, verbose=-1)
            problem.Read(str(model))
            calls.append(timed(lambda problem: problem.Solve(timeLimit=seconds), problem))
            if calls[-1].seconds > 0.95 * seconds:
                return None, None
    logs = [-call.result[1] if call.result else -math.inf for call in calls]
    return 1000 * statistics.mean(call.seconds for call in calls), logs
