"""Making templates, and networks from them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bnet.cpds.base import CPD, Replacements, RowCPD
from bnet.cpds.sparse import SparseTransitionCPD, TiedEmissionCPD
from bnet.errors import QueryError, did_you_mean
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Model, Template
from bnet.model.outside import outside_distributions, with_outside_variables, with_single_outside_variables
from bnet.model.state_diagrams import INITIAL_STATE, STATE, SYMBOL, StateDiagram
from bnet.notation import listing
from bnet.variables import STEPS, Index, Variable

# A lag, and a step that has a table of its own, must be below this.
MAX_EARLY_STEPS = 32


def hidden_markov_model(name: str, variables: Mapping[str, Variable], cpds: Mapping[str, CPD]) -> Model:
    """Return the model of an HMM, from `State` and `Symbol` and the CPDs of `State[0]`, `State` and `Symbol`."""
    parents = {INITIAL_STATE: ((), ()), STATE: ((STATE,), (1,)), SYMBOL: ((STATE,), (0,))}
    families = {key: Family(parents[key][0], cpd, lags=parents[key][1]) for key, cpd in cpds.items()}
    plates = [replace(variable, index=STEPS) for variable in variables.values()]
    return ModelBuilder(name).add(plates, families).build(check_members=False)


def diagram_template(diagram: StateDiagram) -> Template:
    """Compile a state diagram to an HMM with sparse, tied CPDs.

    A sequence that has ended stays in one more state, and emits one more symbol.
    """
    flat, has_end = diagram.flat, diagram.has_end
    variables = diagram.variables
    if has_end:
        variables = {name: _with_end(variable) for name, variable in variables.items()}
    size = len(variables[STATE].states)

    transitions = list(dict.fromkeys(choice for each in diagram.nested for choice in each.transitions.values()))
    compiled = [choice.parameters for choice in transitions]
    transition_cpd = SparseTransitionCPD((size,), has_end, transitions, size, flat.paths, compiled)

    emissions = list(dict.fromkeys(choice for each in diagram.nested for choice in each.emissions.values()))
    rows = {choice: row for row, choice in enumerate(emissions)}
    row_of = np.array([rows[choice] for choice in flat.emissions], int)
    emission_cpd = TiedEmissionCPD((size,), has_end, emissions, row_of, diagram.symbol.positions)

    cpds = {STATE: transition_cpd, INITIAL_STATE: replace(transition_cpd, sizes=()), SYMBOL: emission_cpd}
    return Template(diagram.name, hidden_markov_model(diagram.name, variables, cpds), diagram)


def model_of_template(template: Template) -> Model:
    """Return a model that has this template and nothing else."""
    builder = ModelBuilder()
    builder.templates[template.name] = template
    return builder.build()


def with_trained_template(model: Model, name: str, trained: Model, new: Replacements) -> Model:
    """Return the model after one template has been trained, which gave it the model `trained` and the numbers `new`.

    Other diagrams may have that one's parts, or have it as a part, and so they change with it.
    """
    templates = dict(model.templates)
    if templates[name].diagram is None:
        written = templates[name].model
        own = {key: trained.families[key].distribution for key in written.families}
        templates[name] = Template(name, written.with_distributions(own))
        outside = outside_distributions(model, find_template(model, name), trained)
        return replace(model.with_distributions(outside), templates=templates)
    done: dict[StateDiagram, StateDiagram] = {}
    for key, template in model.templates.items():
        if template.diagram:
            templates[key] = diagram_template(template.diagram.with_parameters(new, done))
    return replace(model, templates=templates)


def find_template(model: Model, name: str | None) -> Template:
    """Return, as the scans take it, the named template or, without a name, the only one that no other uses."""
    if not model.templates:
        raise QueryError("this model has no hmm template")
    if name is not None:
        if name not in model.templates:
            hint = did_you_mean(str(name), model.templates) or f"; there are {listing(model.templates)}"
            raise QueryError(f"there is no template '{name}'{hint}")
        return with_outside_variables(model, model.templates[name])
    outermost = outermost_templates(model)
    if len(outermost) > 1:
        raise QueryError(f"name one of the templates: {listing(outermost)}")
    return with_outside_variables(model, model.templates[outermost[0]])


def outermost_templates(model: Model) -> list[str]:
    """Return the names of the templates that are no part of another."""
    diagrams = [template.diagram for template in model.templates.values() if template.diagram]
    parts = {part for diagram in diagrams for part in diagram.parts.values()}
    return [name for name, template in model.templates.items() if template.diagram not in parts]


def latent_in(model: Model, template: Template) -> frozenset[str]:
    """Return the model's latent variables that are in one template, under the names that they have there."""
    return frozenset(local for local, name in full_names(model, template).items() if name in model.latent)


def full_names(model: Model, template: Template) -> dict[str, str]:
    """Return the name that the whole model has for each variable of one template."""
    own = model.template_variables.items()
    return {**template.outside, **{each.local_name: name for name, each in own if each.template.name == template.name}}


def unrolled(template: Template, steps: int, latent: frozenset[str]) -> Model:
    """Return an ordinary network, with plates of so many steps, of which some are `latent`."""
    model = template.dense_model
    variables, all_families = with_single_outside_variables(template)
    families = {
        name: family
        for name, family in all_families.items()
        if name in template.outside or _first_step(model, name) < steps
    }
    if template.has_end:
        # A file cannot say that a state emits nothing, and the network must be one that a file can hold.
        emitted = families[SYMBOL].distribution.table
        families[SYMBOL] = replace(
            families[SYMBOL], distribution=RowCPD.of(emitted.sizes, emitted.row_of, emitted.rows)
        )
    declared = [replace(variable, index=Index(steps)) if variable.index else variable for variable in variables]
    return replace(ModelBuilder(template.name).add(declared, families).build(check_members=False), latent=latent)


def looks_back(model: Model, name: str, family: Family) -> bool:
    """Return whether the family of a plate, or of one member, depends only on its own step and on the few before.

    A parent that is no member of a plate with the same index is outside time, and is always allowed.
    """
    time = model.declaration(name).index
    in_time = [(parent, lag) for parent, lag in family.lagged_parents if model.declaration(parent).index == time]
    if name in model.declarations:
        is_lagged = all(lag is not None for _, lag in in_time)
        return is_lagged and family.index_axis is None and family.longest_lag < MAX_EARLY_STEPS
    step = model.locate(name)[1] or 0
    parent_steps = [model.locate(parent)[1] or 0 for parent, _ in in_time]
    return max(parent_steps, default=0) <= step < MAX_EARLY_STEPS


def _first_step(model: Model, name: str) -> int:
    """Return the first time step that the named family serves."""
    if name in model.variables:
        return model.families[name].longest_lag
    _, step = model.locate(name)
    return step or 0


def _with_end(variable: Variable) -> Variable:
    if not variable.is_discrete:
        return variable
    end = "(end)" if "end" in variable.positions else "end"
    return variable.with_states([*variable.states, end])
