"""The exact inference engines of bnet, pyAgrum and pgmpy behind one interface.

Each takes the path of a gzipped BIF file, and returns a function `posteriors(targets, evidence)`. That takes a list of
names and a dictionary of observed states, and returns each target's marginal posterior as an array.
"""

import functools

from benchmarks.harness import unzipped


def bnet_engine(path, method="auto"):
    """Return the `posteriors` function of a compiled bnet network."""
    import bnet

    network = bnet.load(path).compile()

    def posteriors(targets, evidence):
        if len(targets) == 1:
            return [network.query(targets[0], given=evidence, method=method).array]
        marginals = network.marginals(given=evidence, method=method)
        return [marginals[name].array for name in targets]

    return posteriors


def agrum_network(path):
    """Return a gzipped BIF file as a pyAgrum network, and set pyAgrum to one thread."""
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    with unzipped(path) as plain:
        return pyagrum.loadBN(plain)


def agrum_engine(kind, path):
    """Return the `posteriors` function of the pyAgrum inference class that `kind` names."""
    import pyagrum

    network = agrum_network(path)
    inference = getattr(pyagrum, kind)(network)
    inference.setNumberOfThreads(1)

    def posteriors(targets, evidence):
        if len(targets) == 1:
            inference.setTargets(set(targets))
        inference.setEvidence(evidence)
        inference.makeInference()
        return [inference.posterior(name).toarray() for name in targets]

    return posteriors


def pgmpy_engine(path):
    """Return the `posteriors` function of pgmpy's variable elimination."""
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    with unzipped(path) as plain:
        inference = VariableElimination(BIFReader(plain).get_model())

    def posteriors(targets, evidence):
        return [inference.query([name], evidence, show_progress=False).values for name in targets]

    return posteriors


ENGINES = {
    "bnet": bnet_engine,
    "Lazy": functools.partial(agrum_engine, "LazyPropagation"),
    "Shafer-Shenoy": functools.partial(agrum_engine, "ShaferShenoyInference"),
    "pgmpy": pgmpy_engine,
    "bnet without kernels": functools.partial(bnet_engine, method="elimination"),
}
