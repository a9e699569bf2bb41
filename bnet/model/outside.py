"""The parents that a template has outside it. For the scans, they become plates that are constant in time.

Such a plate has the variable's own table at step 0, and at each later step copies the step before.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnet.cpds.base import CPD, ParameterUse, TabularCPD
from bnet.cpds.categorical import IdentityRows
from bnet.cpds.real_definitions import RealDefinitionCPD
from bnet.diagnostics import Source
from bnet.errors import QueryError
from bnet.expressions.tree import RealValue
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Model, Template
from bnet.variables import STEPS, Variable


@dataclass(frozen=True, eq=False)
class _CopyCPD(TabularCPD):
    """The child is in the state of its one parent, and there is nothing to learn."""

    keeps_form_in_learning = True

    @property
    def parameter_uses(self) -> Sequence[ParameterUse]:
        return (ParameterUse(self.rows, 0, self.row_of),)


def with_outside_variables(model: Model, template: Template) -> Template:
    """Return one of a model's templates as the scans take it, with its outside parents and all their ancestors."""
    if not template.outside_parents:
        return template
    ancestry = model.ancestry(template.outside_parents)
    if decisions := [name for name in model.decisions if name in ancestry]:
        raise QueryError(
            f"'{template.name}' depends on the decision '{decisions[0]}', so it cannot be used apart from its network; "
            "ask about its steps in an ordinary query"
        )
    # An ancestor may have the name of one of the template's own variables.
    local = {name: f"{name} (outside)" if name in template.plates else name for name in ancestry}
    plates, families = [], {}
    for name, family in ancestry.items():
        plate = replace(model.variable(name), name=local[name], index=STEPS)
        parents = tuple(f"{local[parent]}[0]" for parent in family.parents)
        plates.append(plate)
        families[plate.member(0)] = Family(parents, family.distribution, family.span)
        families[plate.name] = Family((plate.name,), _copy_of(plate), lags=(1,))
    for name, family in template.model.families.items():
        families[name] = _with_parents_in_time(template, name, family)
    builder = ModelBuilder(template.name).add([*plates, *template.plates.values()], families)
    return Template(template.name, builder.build(check_members=False), outside={local[name]: name for name in local})


def with_single_outside_variables(template: Template) -> tuple[list[Variable], dict[str, Family]]:
    """Return the declarations and families of a template, with one variable for each plate that is constant in time."""
    model, outside = template.dense_model, template.outside
    variables = [template.variables[name] if name in outside else plate for name, plate in template.plates.items()]
    families = {}
    for name, family in model.families.items():
        if name in outside:
            continue
        parents, lags = [], []
        for parent, lag in family.lagged_parents:
            plate = model.declared_name(parent)
            parents.append(plate if plate in outside else parent)
            lags.append(None if plate in outside else lag)
        plate, has_lags = model.declared_name(name), any(lag is not None for lag in lags)
        single = replace(family, parents=tuple(parents), lags=tuple(lags) if has_lags else ())
        families[plate if plate in outside else name] = single
    return variables, families


def outside_distributions(model: Model, template: Template, trained: Model) -> Mapping[str, CPD]:
    """Return the outside tables that training has changed, by their names in the whole model."""
    return {
        name: trained.families[f"{local}[0]"].distribution
        for local, name in template.outside.items()
        if has_own_table(model, name)
    }


def has_own_table(model: Model, name: str) -> bool:
    """Return whether a variable's table is its own, and not part of a joint table or shared with other variables."""
    family = model.families.get(name)
    return family is not None and family.tie is None and not family.joint_with


def _copy_of(plate: Variable) -> CPD:
    if not plate.is_discrete:
        return RealDefinitionCPD((0,), RealValue(plate.name), Source("", plate.name).whole)
    size = len(plate.states)
    return _CopyCPD((size,), np.arange(size), IdentityRows.of_size(size))


def _with_parents_in_time(template: Template, name: str, family: Family) -> Family:
    """Return the family of a plate or of one step, with each outside parent taken at the child's own step."""
    outside = template.outside_parents
    if name in template.plates:
        return replace(family, lags=tuple(lag or 0 for _, lag in family.lagged_parents))
    _, step = template.model.locate(name)
    return replace(family, parents=tuple(f"{each}[{step}]" if each in outside else each for each in family.parents))
