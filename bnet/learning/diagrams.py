"""Learning the chance variables of an influence diagram."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bnet.cpds.base import TabularCPD
from bnet.errors import DataError, QueryError
from bnet.learning.report import Report
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Model
from bnet.variables import Role


def chance_part(diagram: Model, only: Sequence[str] | None) -> Model:
    """Return the network to fit: it has no utilities, and each decision is a root that data only condition on."""
    if not diagram.is_influence_diagram:
        return diagram
    for name in only or ():
        if not _is_chance(diagram, name):
            raise QueryError(f"cannot learn '{name}': it is a {diagram.declaration(name).role.value}")
    variables = [each for each in diagram.variables.values() if each.role is not Role.UTILITY]
    families = {name: each for name, each in diagram.families.items() if _is_chance(diagram, name)}
    for variable in variables:
        if variable.role is Role.DECISION:
            families[variable.name] = Family((), TabularCPD.uniform(len(variable.states)))
    network = ModelBuilder(diagram.name).add(variables, families).build(is_complete=False)
    return replace(network, latent=diagram.latent)


def idle_decisions(network: Model, value_counts: Mapping[str, int]) -> set[str]:
    """Return the decisions of a `chance_part` of which the data show no consequence, so that they need no column.

    `value_counts` has the number of values of each single variable, but for those that are observed throughout.
    """
    decisions = set(network.names_in_role(Role.DECISION))
    if not decisions:
        return decisions
    observed = (name for name in network.names if name not in decisions and value_counts.get(name) != 0)
    return decisions - network.ancestry(observed).keys()


def with_fitted(diagram: Model, fitted: Model, report: Report) -> Model:
    """Return the diagram with the CPDs of its fitted chance part, unless the report lists a decision as missing."""
    if not diagram.is_influence_diagram:
        return fitted
    for name in (*report.gaps, *report.hidden):
        if not _is_chance(diagram, name):
            raise DataError(f"every row must say what was decided for '{name}', since a decision has no probabilities")
    learned = {name: each.distribution for name, each in fitted.families.items() if _is_chance(diagram, name)}
    return replace(diagram.with_distributions(learned), latent=fitted.latent)


def _is_chance(diagram: Model, name: str) -> bool:
    return diagram.declaration(name).role is Role.CHANCE
