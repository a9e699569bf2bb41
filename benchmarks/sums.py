"""Counts, sums and chains of `xor`, whose full tables would be exponential. Their cost should be polynomial."""

import math
import time

from benchmarks.harness import heading, isolated, row

NAMED = "let Working = count(Up); let Voted = Working >= {k}"
DIRECT = "let Voted = count(Up) >= {k}"
VOTERS = {
    "P(Up) = 0.5": "P(Up[i]) = 0.5",
    "P(Up) = 0.01": "P(Up[i]) = 0.01",
    "P(Up) = 0.999": "P(Up[i]) = 0.999",
    "Unequal probabilities": "; ".join(f"P(Up[{i}]) = {i + 1}/1001" for i in range(1000)),
    "A common cause": "var Storm; P(Storm) = 0.1; P(Up[i] | Storm) { true -> 0.4; false -> 0.52 }",
}


def sums(_folder):
    """Time all the posteriors, as the first query of a new process. Times are of the processor, after loading."""
    heading("At least 500 of 1,000", "Inputs", "Seconds with the count named", "Seconds without", "MB")
    for title, tables in VOTERS.items():
        named, direct = (isolated(_first_marginals, voting(1000, tables, form)) for form in (NAMED, DIRECT))
        row(title, named.result, direct.result, max(named.megabytes, direct.megabytes))

    heading("Growth of sums", "Model", "Terms", "Seconds", "Seconds at a tenth", "Ratio", "MB")
    for title, text, size in ("Count", voting, 10_000), ("Sum of dice", dice, 1000), ("Chain of xor", parity, 20_000):
        small, large = (isolated(_first_marginals, text(each), "elimination") for each in (size // 10, size))
        row(title, f"{size:,}", large.result, small.result, large.result / small.result, large.megabytes)

    heading("At least half, beside pyAgrum", "pyAgrum's model", "Terms", "Seconds", "pyAgrum's seconds", "Ratio")
    for size, as_tree in (15, False), (100, True), (400, True):
        ours, theirs = isolated(_first_marginals, voting(size)), isolated(_agrum_marginals, size, as_tree)
        title = "A tree of sums" if as_tree else "One sum"
        row(title, size, ours.result, theirs and theirs.result, theirs and theirs.result / ours.result)


def voting(size, tables="P(Up[i]) = 0.5", form=NAMED):
    """Return a model in which at least half of the inputs must be true."""
    return f"var Up[{size}]; {tables}; {form.format(k=size // 2)}"


def dice(size):
    """Return a model in which some dice must add up to their mean or more."""
    return f"var Die[{size}] {{1..6}}; P(Die[i]) = uniform; let Sum = sum(Die); let Voted = Sum >= {size * 7 // 2}"


def parity(size):
    """Return a model in which an odd number of the inputs must be true."""
    return f"var Up[{size}]; P(Up[i]) = 0.001; let Voted = xor(Up)"


def _first_marginals(text, method="auto"):
    import bnet

    network = bnet.loads(text)
    start = time.process_time()
    network.marginals(given="Voted", method=method)
    return time.process_time() - start


def _agrum_marginals(size, as_tree):
    """Return the time for the same posteriors, with pyAgrum's own aggregator or with a tree of them."""
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    network = pyagrum.BayesNet()
    inputs = [network.add(pyagrum.RangeVariable(f"Up{i}", "", 0, 1)) for i in range(size)]
    for node in inputs:
        network.cpt(node).fillWith([0.5, 0.5])

    def add_sum(nodes):
        if len(nodes) == 1:
            return nodes[0]
        terms = [add_sum(nodes[: len(nodes) // 2]), add_sum(nodes[len(nodes) // 2 :])] if as_tree else nodes
        total = network.addSUM(pyagrum.RangeVariable(f"Sum{network.size()}", "", 0, len(nodes)))
        for term in terms:
            network.addArc(term, total)
        return total

    working = add_sum(inputs)
    start = time.process_time()
    inference = pyagrum.LazyPropagation(network)
    inference.addEvidence(working, [float(count >= size // 2) for count in range(size + 1)])
    inference.makeInference()
    posteriors = [inference.posterior(node)[1] for node in inputs]
    seconds = time.process_time() - start

    passes = [math.comb(size, count) for count in range(size // 2, size + 1)]
    expected = sum(count * ways for count, ways in enumerate(passes, size // 2)) / (size * sum(passes))
    assert math.isclose(posteriors[0], expected)
    return seconds
