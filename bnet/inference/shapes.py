"""Shapes of a query's graph that have an algorithm of their own: the star of naive Bayes, and the chain of an HMM.

They are found in the graph, so a model that was written by hand gains as much as one from `NaiveBayes` or `hmm`.
"""

from collections.abc import Sequence
from typing import Protocol

import networkx as nx

from bnet.arrays import Array
from bnet.inference.exact.naive_bayes import NaiveBayesQuery
from bnet.inference.semirings import EvidenceProbability
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Model, Template
from bnet.model.findings import Findings
from bnet.model.templates import looks_back

# With fewer, elimination takes no longer.
_FEWEST_LEAVES, _FEWEST_STEPS = 8, 200


class FloatMethod(Protocol):
    """A planned method that works in floats. `work` counts its multiplications, and `memory` its bytes."""

    @property
    def method(self) -> str:
        """Its name, as a plan shows it."""

    @property
    def work(self) -> int: ...

    @property
    def memory(self) -> int: ...

    def summed_out(self) -> list[str]:
        """Return the labels of the variables that it sums out, in order."""

    def answer(self) -> tuple[list[Array], EvidenceProbability]:
        """Return the posteriors and the probability of the findings, or raise `Underflow`."""


def plan_star(model: Model, targets: Sequence[str], findings: Findings, *, marginals: bool) -> FloatMethod | None:
    """Plan naive Bayes, if all the findings observe children of one root, and nothing else is asked about."""
    if len(findings) < _FEWEST_LEAVES or len(targets) > 1:
        return None
    parents = model.family(next(iter(findings))).parents
    if len(parents) != 1 or list(targets) not in ([], [parents[0]]) or model.family(parents[0]).parents:
        return None
    if not model.variable(parents[0]).is_discrete:
        return None
    leaves = {}
    for name, finding in findings.items():
        family = leaves[name] = model.family(name)
        if family.parents != parents or not finding.is_observation or family.distribution.is_hybrid:
            return None
    return NaiveBayesQuery(model, parents[0], leaves, findings, targets, marginals)


def plan_chain(
    model: Model, targets: Sequence[str], findings: Findings, marginals: bool, memory_limit: int
) -> FloatMethod | None:
    """Plan forward-backward, if the query is about many steps of plates that form a dynamic Bayesian network."""
    is_joint = len(targets) > 1 and not marginals
    if is_joint or model.overridden or not model.graph.graph["plates"]:
        return None
    if not all(finding.is_observation for finding in findings.values()):
        return None
    if not all(model.variable(name).is_discrete for name in targets):
        return None
    places: dict[str, tuple[str, int]] = {}
    for name in (*targets, *findings):
        plate, step = model.locate(name)
        if step is None:
            return None
        places[name] = (plate.name, step)
    steps = max((step for _, step in places.values()), default=0) + 1
    if steps < _FEWEST_STEPS:
        return None
    plates = {plate for plate, _ in places.values()}
    for plate_name in list(plates):
        plates |= nx.ancestors(model.graph, plate_name)
    if (template := _as_template(model, plates)) is None:
        return None

    from bnet.inference.temporal.queries import plan_forward_backward

    return plan_forward_backward(template, places, steps, targets, findings, marginals, memory_limit)


def _as_template(model: Model, plates: set[str]) -> Template | None:
    """Return these declarations as a template, if they are plates over one time that hang together as a chain."""
    variables = [variable for name, variable in model.declarations.items() if name in plates]
    graph = model.graph.subgraph(plates)
    has_lags = any(lag > 0 for _, _, edge in graph.edges(data=True) for lag in edge["lags"])
    if len({variable.index for variable in variables}) > 1 or not has_lags or not nx.is_weakly_connected(graph):
        return None
    families = _families_of(model, plates)
    if not plates.issubset(families) or any(family.distribution.is_unlearned for family in families.values()):
        return None
    if any(family.distribution.is_hybrid for family in families.values()):
        return None
    if not all(looks_back(model, name, family) for name, family in families.items()):
        return None
    return Template(model.name, ModelBuilder(model.name).add(variables, families).build(check_members=False))


def _families_of(model: Model, plates: set[str]) -> dict[str, Family]:
    """Return the families of these connected plates and of their members, by the names that queries use."""
    timed = model.template_variables.get(min(plates))
    if timed is None:
        families = dict(model.families)
    else:
        own, outside = timed.template.dense_model.families, timed.template.outside_parents
        families = {timed.prefix + name: family.with_prefix(timed.prefix, outside) for name, family in own.items()}
    return {name: family for name, family in families.items() if model.declared_name(name) in plates}
