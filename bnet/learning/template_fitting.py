"""Fitting a template to sequences: the choice of tables before EM, and the new model and the report after it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.multivariate import CorrelatedMixture
from bnet.cpds.statistics import VARIANCE_FLOOR
from bnet.data.records import Records
from bnet.errors import QueryError
from bnet.learning.counting import states_in
from bnet.learning.em import EMOptions, EMRun
from bnet.learning.latent import latent_after_fit
from bnet.learning.outcome import Coverage, Fit, finish
from bnet.learning.priors import Prior
from bnet.learning.report import Report
from bnet.learning.selection import Selection
from bnet.learning.tied import TiedParameters
from bnet.model.dag import Model, Template
from bnet.model.outside import has_own_table
from bnet.model.state_diagrams import STATE, SYMBOL
from bnet.model.templates import find_template, full_names, latent_in, with_trained_template
from bnet.notation import listing

_STEPS_TRIED = 16
# It runs EM for some parameters of a template, on named sequences and within a memory limit. With the run it returns
# the steps as it has used them, which may be joined, and have the values that follow from the observed ones.
Trainer = Callable[
    [Template, Sequence[TiedParameters], Mapping[str, Records], EMOptions, int], tuple[EMRun, Sequence[Records]]
]


def fit_template(
    train: Trainer,
    model: Model,
    name: str,
    sequences: Mapping[str, Records],
    only: Sequence[str] | None,
    prior: Prior,
    update: bool,
    options: EMOptions,
    memory_limit: int,
) -> tuple[Model, Report]:
    """Return the model with its named template fitted to the sequences, and the report."""
    template = find_template(model, name)
    selection = _selection(model, template, only, prior, update)
    _require_data_for_logistics(selection, sequences)
    constants = _constant_numbers(selection, sequences)
    groups = [_with_constant_floor(group, constants, selection.model) for group in selection.groups]
    run, used = train(replace(template, model=selection.model), groups, sequences, options, memory_limit)

    steps = sum(records.count for records in used)
    seen = {each: sum(int(np.count_nonzero(records.present(each))) for records in used) for each in template.variables}
    coverage = Coverage(
        observed={variable for variable, count in seen.items() if count},
        incomplete=[variable for variable, count in seen.items() if count < steps],
        states_seen=lambda variable: set().union(*(states_in([variable], records) for records in used)),
    )
    fit = finish(selection, run, options, coverage)
    fit.notes.extend(_note_on_constants(variable, values) for variable, values in constants.items())
    if template.model.is_hybrid:
        fit.notes.extend(_notes_on_single_cases(selection, run))
    # A state diagram knows its parameters as they were before any were cleared.
    from_original = fit.new | {old: fit.new[cleared] for old, cleared in selection.cleared.items()}
    trained = with_trained_template(model, name, selection.model.with_parameters(fit.new), from_original)
    return replace(trained, latent=_latent(model, template, selection, coverage)), _report(seen, steps, run, fit)


def _selection(model: Model, template: Template, only: Sequence[str] | None, prior: Prior, update: bool) -> Selection:
    """Return the tables to learn, and refuse a choice that cannot be learned."""
    if template.diagram:
        _require_diagram_variables(only, prior)
    selection = Selection(template.model, only, prior, update=update, keeping_zeros=True)
    if shared := _shared_outside_tables(model, template, selection, only):
        own = [each for each in selection.names if template.model.declared_name(each) not in shared]
        selection = Selection(template.model, own, prior, update=update, keeping_zeros=True)
    if not selection.groups:
        raise QueryError("there is nothing to learn")
    if left_out := [each for each in template.unlearned if each not in selection.names]:
        raise QueryError(f"'{left_out[0]}' has a '?' too, so it must be learned as well")
    return selection


def _require_diagram_variables(only: Sequence[str] | None, prior: Prior) -> None:
    """Refuse a name such as `State[0]`, since a diagram's start cannot be learned apart from its other transitions."""
    names = list(only or ())
    if isinstance(prior.alpha, Mapping):
        names += prior.alpha
    if unknown := [name for name in names if name not in (STATE, SYMBOL)]:
        raise QueryError(f"a state diagram has the variables State and Symbol, and no '{unknown[0]}'")


def _shared_outside_tables(
    model: Model, template: Template, selection: Selection, only: Sequence[str] | None
) -> set[str]:
    """Return the chosen outside variables whose tables serve others too, and refuse any that has to be learned."""
    shared = set()
    for local, name in template.outside.items():
        table = f"{local}[0]"
        if table in selection.names and not has_own_table(model, name):
            if only is not None or table in template.unlearned:
                raise QueryError(f"the table of '{name}' serves other variables too; fit it with the network first")
            shared.add(local)
    return shared


def _require_data_for_logistics(selection: Selection, sequences: Mapping[str, Records]) -> None:
    """Refuse to learn a discrete child of real parents if neither it nor any descendant is ever observed."""
    model = selection.model
    for group in selection.groups:
        if group.original.is_discrete and model.families[group.name].distribution.is_hybrid:
            name = model.declared_name(group.name)
            informative = {name, *nx.descendants(model.graph, name)}
            if not any(records.present(each).any() for records in sequences.values() for each in informative):
                raise QueryError(f"cannot learn '{name}': the data have no value of it, or of what depends on it")


def _constant_numbers(selection: Selection, sequences: Mapping[str, Records]) -> dict[str, Array]:
    """Return each vector with a full covariance in which some numbers never vary, with NaN for those that do."""
    full = (group.name for group in selection.groups if isinstance(group.original, CorrelatedMixture))
    constants = {}
    for name in dict.fromkeys(map(selection.model.declared_name, full)):
        parts = [records.columns[name] for records in sequences.values() if records.count and name in records.columns]
        # A few steps show that most vectors vary, and spare a pass over all.
        if not parts or (np.ptp(parts[0][:_STEPS_TRIED], axis=0) > 0).all():
            continue
        values = np.concatenate(parts)
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        if (lowest == highest).any():
            constants[name] = np.where(lowest == highest, lowest, np.nan)
    return constants


def _with_constant_floor(group: TiedParameters, constants: Mapping[str, Array], model: Model) -> TiedParameters:
    """Give the constant numbers a variance in proportion to their squares: the same in all of a variable's normals."""
    values = constants.get(model.declared_name(group.name))
    if values is None or not isinstance(group.original, GaussianMixture):
        return group
    return replace(group, constant_floor=VARIANCE_FLOOR * np.nan_to_num(values) ** 2)


def _note_on_constants(name: str, values: Array) -> str:
    texts = (f"dimension {each} of {name} is always {values[each]:g}" for each in np.flatnonzero(~np.isnan(values)))
    return f"{listing(texts)}; a constant tells no states apart, and its deviation is only the variance floor"


def _latent(model: Model, template: Template, selection: Selection, coverage: Coverage) -> frozenset[str]:
    """Return the latent variables of the whole model, which may know those of the template by longer names."""
    names = full_names(model, template)
    own = latent_after_fit(selection, latent_in(model, template), template.plates.keys() - coverage.observed)
    return model.latent.difference(names.values()).union(names[name] for name in own)


def _report(seen: Mapping[str, int], steps: int, run: EMRun, fit: Fit) -> Report:
    missing = {name: steps - count for name, count in seen.items() if 0 < count < steps}
    latent = [name for name, count in seen.items() if count == 0]
    return Report(steps, missing, latent, fit.unseen, run.history, run.converged, fit.notes, "step")


def _notes_on_single_cases(selection: Selection, run: EMRun) -> Iterator[str]:
    """Yield a note on each real table that is learned from one case, as that of a first step is from one sequence."""
    for group, seen in zip(selection.groups, run.seen, strict=True):
        if not group.original.is_discrete and math.isclose(group.original.sample_sizes(seen + group.prior).sum(), 1):
            yield (
                f"{group.name} is learned from one case, which says nothing of its deviation; give several sequences, "
                "or write '?' only in the other tables"
            )
