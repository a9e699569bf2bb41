"""Naive Bayes as an ordinary network: one class variable, and features that depend on it alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.learning.em import gathered, replacements
from bnet.learning.priors import Prior
from bnet.learning.selection import Selection
from bnet.learning.statistics import Statistics
from bnet.model.blocks import CPD, Parameters
from bnet.model.dag import Family, Model
from bnet.model.densities import DensityCPD, Poisson
from bnet.model.tables import Origin, UnknownCPD
from bnet.variables import Variable

KINDS = ("categorical", "bernoulli", "multinomial", "gaussian", "binned")
BINNINGS = ("frequency", "width")


class Feature(NamedTuple):
    variable: Variable
    kind: str


def naive_selection(target: Variable, features: Sequence[Feature], alpha: float, class_alpha: float) -> Selection:
    families = {target.name: Family((), UnknownCPD(()))}
    for variable, kind in features:
        sizes = (*([variable.index.size] if variable.index else []), len(target.states))
        table: CPD = UnknownCPD(sizes)
        if kind == "multinomial":
            cases = np.arange(np.prod(sizes))
            table = DensityCPD(sizes, cases, Poisson(np.ones(len(cases)), Origin(unknown=range(len(cases)))))
        families[variable.name] = Family((target.name,), table, index_axis=0 if variable.index else None)
    variables = {variable.name: variable for variable in (target, *(variable for variable, _ in features))}
    prior = Prior(dict.fromkeys(variables, alpha) | {target.name: class_alpha})
    return Selection(Model("", variables, families, {}), None, prior)


def naive_blocks(selection: Selection, statistics: Statistics[Parameters], alpha: float) -> list[Parameters]:
    """Counts become Poisson variables whose rates have the same sum in every class.

    Once all of them are observed, that gives exactly the posterior of multinomial naive Bayes.
    """
    parts, seen = selection.parts, gathered(selection.parts, statistics)
    classes = len(next(iter(selection.model.variables.values())).states)
    counted = {at: each for at, each in enumerate(seen) if isinstance(parts[at].template, Poisson)}
    blocks = [part.template if at in counted else part.m_step(seen[at]) for at, part in enumerate(parts)]
    if not counted:
        return blocks
    sums = {at: (each.counts[:, 0] * each.means[:, 0, 0]).reshape(-1, classes) for at, each in counted.items()}
    totals = sum(each.sum(axis=0) + alpha * len(each) for each in sums.values())
    length = sum(sums[at].sum() / max(each.counts[:classes].sum(), 1e-300) for at, each in counted.items()) or 1
    for at, each in sums.items():
        shares = np.divide(each + alpha, totals, out=np.zeros(each.shape), where=totals > 0)
        blocks[at] = Poisson(length * shares.ravel(), Origin(fitted=range(each.size)))
    return blocks


def naive_model(selection: Selection, statistics: Statistics[Parameters], alpha: float) -> Model:
    return selection.model.with_parameters(replacements(selection.parts, naive_blocks(selection, statistics, alpha)))


def bin_edges(numbers: Array, weights: Array, count: int, binning: str) -> list[float]:
    """Fewer than asked for where numbers repeat, but always one."""
    kept = ~np.isnan(numbers) & (weights > 0)
    values, places = np.unique(numbers[kept], return_inverse=True)
    if len(values) < 2:
        return [float(values[0]) if len(values) else 0.0]
    if binning == "width":
        edges = np.linspace(values[0], values[-1], count + 1)[1:-1]
    else:
        reach = np.bincount(places, weights[kept]).cumsum()
        below = np.searchsorted(reach, reach[-1] * np.arange(1, count) / count).clip(max=len(values) - 2)
        edges = (values[below] + values[below + 1]) / 2
    return sorted({float(f"{edge:.14g}") for edge in edges})
