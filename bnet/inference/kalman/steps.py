"""A template as the families of its early steps, and of the step that all later ones repeat."""

from collections.abc import Collection

from bnet.inference.temporal.state_space import StepFamily
from bnet.inference.temporal.unrolling import families_at
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Template


def step_families(template: Template) -> list[dict[str, StepFamily]]:
    """Return the family of each variable at each early step, parents first. The last step serves all later ones."""
    model = template.model
    own_steps = [model.locate(name)[1] or 0 for name in model.families if name not in model.variables]
    return [families_at(template, step) for step in range(max(own_steps, default=-1) + 2)]


def part_of(template: Template, names: Collection[str]) -> Template:
    """Return the template of some variables, which must include all their parents."""
    model = template.model
    plates = [plate for name, plate in model.variables.items() if name in names]
    families = {name: family for name, family in model.families.items() if model.declared_name(name) in names}
    return Template(template.name, ModelBuilder(model.name).add(plates, families).build(check_members=False))
