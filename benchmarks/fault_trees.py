"""Industrial fault trees of the Aralia set: the top event's probability, and the posteriors that it gives."""

import csv
import gc

from benchmarks.harness import geometric_mean, heading, isolated, row, timed

TOP = {"Top": True}
PEER_SECONDS = 60


def trees(folder):
    """Time the top event of each Aralia fault tree and the posteriors given it, beside pyAgrum."""
    folder = folder.parent / "fault_trees"
    with (folder / "answers.tsv").open() as file:
        references = [each for each in csv.DictReader(file, delimiter="\t") if each["probability"]]
    isolated(_fill_cache, folder / "edf9203.bn.gz")
    times = "P(Top), s", "Basic events, s", "All marginals, s"
    heading("Fault trees", "Tree", "Events", "Gates", "Method", *times, "MB", "Error", "pyAgrum, s", "Times faster")
    ratios = []
    for reference in references:
        path, expected = folder / f"{reference['name']}.bn.gz", float(reference["probability"])
        run = isolated(_with_bnet, path)
        method, top, *marginal_seconds = run.result
        peer = isolated(_with_agrum, path, seconds=PEER_SECONDS)
        if peer:
            assert abs(peer.result.result / expected - 1) < 1e-9
        peer_seconds = peer.result.seconds if peer else None
        ratios.append(peer_seconds / top.seconds if peer else None)
        sizes, error = (reference["basic_events"], reference["gates"]), abs(top.result / expected - 1)
        ours = method, top.seconds, *marginal_seconds, run.megabytes, f"{error:.0e}" if error else "0"
        row(reference["name"], *sizes, *ours, peer_seconds, ratios[-1] or "")
    row("Geometric mean", *[""] * 9, geometric_mean(ratios))


def _fill_cache(path):
    """Compile the kernels of both methods, if they are not yet on disk."""
    import bnet

    bnet.load(path).compile().ask("P(Top)")


def _with_bnet(path):
    """Return the method of P(Top), its timed answer, and the seconds for the basic events and for all marginals."""
    import bnet

    # The kernels are read from the disk, and each call has paid its one-off costs, before the clock starts.
    bnet.load(path.with_name("das9601.bn.gz")).ask("P(Top)", method="decision-diagram")
    _timed_queries(bnet.load(path.with_name("chinese.bn.gz")))
    net = bnet.load(path)
    top, of_basic_events, of_all = _timed_queries(net)
    return net.plan("P(Top)").method, top, of_basic_events.seconds, of_all.seconds


def _timed_queries(net):
    """Compile a tree, and time P(Top), the posteriors of the basic events, and all marginals."""
    model = net.compile()._engine.model
    basic_events = [name for name in net.variables if not model.family(name).parents]
    gc.collect()  # Otherwise the garbage of the imports is collected within some call.
    top = timed(net.ask, "P(Top)")
    of_basic_events = timed(lambda: net.marginals(targets=basic_events, given=TOP))
    return top, of_basic_events, timed(lambda: net.marginals(given=TOP))


def _with_agrum(path):
    """Return pyAgrum's timed P(Top), on the same tables of at most two parents that bnet makes of the gates."""
    import pyagrum

    import bnet
    from bnet.inference.factor_graph import FactorGraph

    factor_graph = FactorGraph(bnet.load(path)._engine.model, ["Top"], {})
    pyagrum.setNumberOfThreads(1)
    network = pyagrum.BayesNet()
    for variable, (table, parents) in enumerate(zip(factor_graph.tables, factor_graph.parents, strict=True)):
        network.add(pyagrum.LabelizedVariable(f"v{variable}", "", table.size))
        # In pyAgrum, the parent that is added first changes fastest.
        for parent in reversed(parents):
            network.addArc(parent, variable)
        network.cpt(variable).fillWith(table.floats.ravel().tolist())

    def top_probability(top):
        inference = pyagrum.LazyPropagation(network)
        inference.setTargets({top})
        return inference.posterior(top)[0]

    return timed(top_probability, factor_graph.numbers["Top"])
