"""What a page shows: the nodes and the timelines, each variable's description, and the evidence that it opens with."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

from bnet.cpds.base import TabularCPD
from bnet.model.dag import Model, Template
from bnet.model.findings import ContinuousObservation, Finding, StateObservation, VirtualEvidence
from bnet.model.templates import full_names
from bnet.notation import lagged_text, listing, multiline
from bnet.page.factors import as_json
from bnet.page.layout import laid_out, node_size
from bnet.page.parts import Part
from bnet.render import distributions
from bnet.variables import Role

# A table that is written as text, such as one of densities or of utilities, shows so many rows.
_MOST_ROWS = 200
_LONGEST_DEFINITION = 5000


def diagram_data(part: Part, positions: Mapping[str, int]) -> dict[str, Any]:
    """Return the diagram's size, its nodes in the order of declaration, and its edges."""
    model = part.model
    sizes = {name: node_size(part.title(name), model.variable(name)) for name in part.names}
    parents = {name: dict.fromkeys(model.family(name).parents) for name in part.names}
    edges = [(parent, name) for name in part.names for parent in parents[name] if parent in sizes]
    layout = laid_out(sizes, edges)
    nodes = [
        {
            "variable": positions[name],
            "box": [*layout.corners[name], size.width, size.height],
            "rows": size.rows,
            "nameWidth": size.name_width,
            "hiddenParents": [parent for parent in parents[name] if parent not in sizes],
            "description": _description(model, name),
        }
        for name, size in sizes.items()
    ]
    arrows = [
        {
            "parent": positions[parent],
            "child": positions[child],
            "spline": layout.splines[parent, child],
            "isUndirected": (parent, child) in model.undirected,
        }
        for parent, child in edges
    ]
    return {"width": layout.width, "height": layout.height, "nodes": nodes, "edges": arrows}


def timeline_data(part: Part, template: Template, steps: int, positions: Mapping[str, int]) -> dict[str, Any]:
    """Return a template's name, and each of its variables with its member at each step."""
    model, tracks = part.model, []
    for local_name, name in full_names(model, template).items():
        plate = model.declarations[name]
        # The first steps may have tables of their own, and the next has the table of all the later ones.
        early = [step for step in range(steps) if template.plates[local_name].member(step) in template.model.families]
        described = range(min(max(early, default=-1) + 2, steps))
        family = template.model.families.get(local_name)
        lagged_parents = () if family is None else family.lagged_parents
        parents = [parent if lag is None else lagged_text(parent, "t", lag) for parent, lag in lagged_parents]
        tracks.append(
            {
                "name": name,
                "dependsOn": listing(parents),
                "members": [positions[plate.member(step)] for step in range(steps)],
                "descriptions": [_description(model, plate.member(step)) for step in described],
                "canEnd": template.has_end,
            }
        )
    return {"name": template.name, "tracks": tracks}


def evidence_data(part: Part, positions: Mapping[str, int]) -> list[dict[str, Any]]:
    """Return the findings and the interventions. A decision that is imposed counts as an intervention."""
    model, evidence = part.model, part.evidence
    settings = evidence.settings
    found = []
    for name, finding in {**evidence.findings, **settings}.items():
        is_set = name in settings or model.variable(name).role is Role.DECISION
        found.append({"variable": positions[name], "finding": _finding(model, name, finding, is_set=is_set)})
    return found


def _finding(model: Model, name: str, finding: Finding, *, is_set: bool) -> dict[str, Any]:
    kind = "do" if is_set else "observation"
    match finding:
        case StateObservation():
            return {"kind": kind, "value": finding.state}
        case ContinuousObservation():
            return {"kind": kind, "value": finding.values[0]}
        case _:
            return {
                "kind": "likelihood",
                "logs": as_json(finding.log_weights),
                "text": _likelihood_text(finding, model.states(name)),
            }


def _likelihood_text(finding: VirtualEvidence, states: Sequence[str]) -> str:
    """Return a likelihood as a query writes it, or in words if it only rules some states out."""
    if set(finding.weights) != {0, 1}:
        return finding.text(states)
    excluded = [state for state, weight in zip(states, finding.weights, strict=True) if not weight]
    if len(excluded) == 1:
        return f"not {excluded[0]}"
    return "one of " + listing(compress(states, finding.weights))


def _description(model: Model, name: str) -> dict[str, Any]:
    """Return a variable's label and comment, and its table or definition. The script writes out a plain CPT itself."""
    variable, family = model.variable(name), model.family(name)
    if variable.role is Role.AUXILIARY:
        return {"comment": "This event is a part of the evidence that the page was written with."}
    description: dict[str, Any] = {"label": variable.about.label, "comment": multiline(variable.about.comment)}
    table = distributions.table_of(family)
    if table is None:
        definition = multiline(distributions.definition_text(model, name))
        is_long = len(definition) > _LONGEST_DEFINITION
        description["definition"] = definition[:_LONGEST_DEFINITION] + " ..." if is_long else definition
    elif not isinstance(table, TabularCPD):
        description["cells"] = distributions.table_cells(model, name, _MOST_ROWS)
        description["rowCount"] = table.configurations
    return description
