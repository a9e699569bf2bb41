"""Fitting a template with hidden real variables, with the same choice of tables and the same report as Baum-Welch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bnet.data.records import Records, concatenated
from bnet.errors import QueryError
from bnet.learning.baum_welch import _latent, _report, _shared_outside_tables
from bnet.learning.counting import states_in
from bnet.learning.em import EMOptions, EMRun
from bnet.learning.kalman import train_kalman
from bnet.learning.outcome import Coverage, finish
from bnet.learning.priors import Prior
from bnet.learning.report import Report
from bnet.learning.selection import Selection
from bnet.model.dag import Model
from bnet.model.templates import find_template, with_trained_template


def fit_kalman(
    model: Model,
    name: str,
    sequences: Mapping[str, Records],
    only: Sequence[str] | None,
    prior: Prior,
    update: bool,
    options: EMOptions,
    memory_limit: int,
) -> tuple[Model, Report]:
    """Return what `fit_template` does, for sequences that need a Kalman smoother."""
    template = find_template(model, name)
    selection = Selection(template.model, only, prior, update=update, keeping_zeros=True)
    if shared := _shared_outside_tables(model, template, selection, only):
        own = [each for each in selection.names if template.model.declared_name(each) not in shared]
        selection = Selection(template.model, own, prior, update=update, keeping_zeros=True)
    if not selection.groups:
        raise QueryError("there is nothing to learn")
    for each in template.unlearned:
        if each not in selection.names:
            raise QueryError(f"'{each}' has a '?' too, so it must be learned as well")

    run = train_kalman(replace(template, model=selection.model), selection.groups, sequences, options, memory_limit)
    steps = concatenated(list(sequences.values()))
    seen = {variable: int(steps.present(variable).sum()) for variable in template.variables}
    observed = {variable for variable, count in seen.items() if count}
    incomplete = [variable for variable, count in seen.items() if count < steps.count]
    coverage = Coverage(observed, incomplete, lambda variable: states_in([variable], steps))
    fit = finish(selection, run, options, coverage)
    fit.notes.extend(_notes_on_single_cases(selection, run))
    trained = with_trained_template(model, name, selection.model.with_parameters(fit.new), fit.new)
    return replace(trained, latent=_latent(model, template, selection, coverage)), _report(seen, steps.count, run, fit)


def _notes_on_single_cases(selection: Selection, run: EMRun) -> Iterator[str]:
    """Yield a note on each real table that is learned from one case, as that of a first step is from one sequence."""
    for group, seen in zip(selection.groups, run.seen, strict=True):
        if not group.original.is_discrete and group.original.sample_sizes(seen + group.prior).sum() == 1:
            yield (
                f"{group.name} is learned from one case, which says nothing of its deviation; give several sequences, "
                "or write '?' only in the other tables"
            )
