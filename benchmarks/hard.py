"""The probability of the evidence, and all marginals, on networks that are hard for exact inference."""

import json

from benchmarks.harness import heading, isolated, row, timed
from benchmarks.sampling import largest_error, reference_cases


def hard(folder, quick):
    """Time all marginals of link, munin1 and networks of the UAI competitions."""
    isolated(_fill_cache, folder / "munin1.bif.gz")
    heading("The hardest networks of the repository", "Network", "Slowest case, s", "MB", "Largest error")
    for name in ("link",) if quick else ("link", "munin1"):
        run = isolated(_slowest_case, folder / f"{name}.bif.gz", reference_cases(folder, name))
        seconds, error = run.result
        row(name, seconds, run.megabytes, f"{error:.0e}")

    columns = "P(evidence), s", "All marginals, s", "MB", "Error of log P(evidence)"
    heading("Competition networks", "Network", *columns)
    for path in sorted((folder.parent / "uai").glob("*.uai.gz")):
        name = path.name.removesuffix(".uai.gz")
        reference = json.loads(path.with_name(f"{name}.json").read_text())
        run = isolated(_competition_sums, path, reference["given"])
        evidence, marginal_seconds = run.result
        expected = reference["log_probability"]
        error = "no reference" if expected is None else f"{abs(evidence.result - expected):.0e}"
        row(name, evidence.seconds, marginal_seconds, run.megabytes, error)


def named_evidence(net, numbered):
    """Return evidence that is given by the numbers of variables and states, by their names."""
    variables = list(net.variables.values())
    pairs = [(variables[int(number)], int(state)) for number, state in numbered.items()]
    return {variable.name: variable.states[state] for variable, state in pairs}


def _fill_cache(path):
    """Compile the kernels that hard queries use, if they are not yet on disk."""
    import bnet

    bnet.load(path).with_memory_limit("50 MB").compile().marginals()


def _slowest_case(path, cases):
    """Return the longest time and the largest error of all marginals over the reference cases."""
    import bnet

    net = bnet.load(path)
    calls = [timed(lambda case: largest_error(net.marginals(given=case["given"]), case), case) for case in cases]
    return max(call.seconds for call in calls), max(call.result for call in calls)


def _competition_sums(path, numbered_evidence):
    """Return the timed log-probability of the evidence, and the seconds for all marginals."""
    import bnet

    net = bnet.load(path).compile()
    given = named_evidence(net, numbered_evidence)
    return timed(net.log_probability, given), timed(lambda: net.marginals(given=given)).seconds
