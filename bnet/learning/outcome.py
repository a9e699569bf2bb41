"""The outcome of a fit: its parameters, and notes and warnings about what it could not settle."""

from collections.abc import Callable, Iterator, Sequence, Set
from functools import partial
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.base import RowCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.logistic import LogisticRows
from bnet.cpds.parameters import Parameters
from bnet.cpds.real_logistic import LogisticCoefficients
from bnet.cpds.sparse import TiedEmissionCPD
from bnet.errors import warn
from bnet.learning.curves import curve_notes, notes_on_kept_curves, real_curve_notes
from bnet.learning.em import EMOptions, EMRun, first_fall, replacements
from bnet.learning.regressions import RegressionNotes, notes_on_selection
from bnet.learning.selection import Selection
from bnet.learning.symmetries import Symmetries
from bnet.learning.tied import TiedParameters, stated_sample_sizes
from bnet.model.dag import Model
from bnet.model.state_diagrams import STATE
from bnet.model.texts import membership_text
from bnet.notation import counted, lagged_text, listing, spell
from bnet.variables import STEPS

_MOST_LISTED, _MOST_EQUATIONS = 5, 30


class Fit(NamedTuple):
    """The fitted parameters, how many rows of each table the data never reached, and notes for the report."""

    new: dict[Parameters, Parameters]
    unseen: dict[str, int]
    notes: list[str]


class Coverage(NamedTuple):
    """The declarations that have any value in the data, and those that lack any."""

    observed: Set[str]
    incomplete: Sequence[str]
    # It returns the positions of the states of a declaration that occur. That may take a pass over the data.
    states_seen: Callable[[str], Set[int]]


def finish(
    selection: Selection, run: EMRun, options: EMOptions, coverage: Coverage, *, warns_of_unseen: bool = True
) -> Fit:
    """Return the outcome of a run, and warn of what it could not settle."""
    model, groups = selection.model, selection.groups
    if (fall := first_fall(run.history)) is not None:
        warn(
            f"EM's log-likelihood fell from {run.history[fall - 1]:,.3f} to {run.history[fall]:,.3f} in iteration "
            f"{fall + 1:,}, so the fit may not be a maximum; try 'restarts', or other numbers to start from"
        )
    elif not run.converged and options.iterations is None:
        warn(f"EM was still improving after {len(run.history):,} iterations; allow more")
    unseen, notes = _unseen_rows(model, groups, run, warns=warns_of_unseen)
    notes += _curve_notes(model, groups, run)
    notes += _regression_notes(model, groups, run)
    notes += notes_on_selection(selection)
    if selection.is_update:
        notes += notes_on_kept_curves(model)
    notes += _collapse_notes(model, groups, run)
    if not np.any(options.variance_floor):
        notes += _floor_notes(model, groups, run)
    # If random starts did no better, it is the data that do not tell the states apart.
    if run.history and (run.restarts == 1 or run.passed_over):
        notes += _symmetry_notes(model, Symmetries(model, groups, run), coverage)
    return Fit(replacements(groups, run.fitted, exact=True), unseen, notes)


def _unseen_rows(
    model: Model, groups: Sequence[TiedParameters], run: EMRun, *, warns: bool
) -> tuple[dict[str, int], list[str]]:
    """Return how many rows of each table had no cases, and notes. Warn of those that had no prior either."""
    unseen: dict[str, int] = {}
    guessed: list[str] = []
    kept: list[str] = []
    for group, new in zip(groups, run.fitted, strict=True):
        prior_sizes = new.sample_sizes(group.prior)
        is_unseen = group.rows & ~new.is_on_curve & (stated_sample_sizes(new) <= prior_sizes * (1 + 1e-12))
        if not is_unseen.any():
            continue
        unseen[group.name] = unseen.get(group.name, 0) + int(is_unseen.sum())
        keeps_its_numbers = group.previous is group.original
        is_guessed = is_unseen & (prior_sizes == 0) & (not keeps_its_numbers)
        for descriptions, mask in (guessed, is_guessed), (kept, is_unseen & ~is_guessed):
            if mask.any():
                is_in_template = model.declaration(group.name).index == STEPS
                example = "" if is_in_template else _condition(model, group, np.flatnonzero(mask))
                descriptions.append(f"{mask.sum():,} of {group.name}" + (f" (as for {example})" if example else ""))
    notes = []
    subject = "rows for combinations that never occur"
    if guessed:
        notes.append(f"{subject} are uniform, or for a density that of all the data: {listing(guessed, _MOST_LISTED)}")
        if warns:
            warn(notes[0])
    if kept:
        notes.append(f"{subject} keep their prior, or their numbers: {listing(kept, _MOST_LISTED)}")
    return unseen, notes


def _curve_notes(model: Model, groups: Sequence[TiedParameters], run: EMRun) -> Iterator[str]:
    """Yield the coefficients of each logistic that was learned, and warn of those that the data do not settle."""
    for group, seen, fitted in zip(groups, run.seen, run.fitted, strict=True):
        if isinstance(fitted, LogisticRows) and group.original.origin.unknown:
            yield from curve_notes(group.name, fitted, seen + group.prior, partial(_condition, model, group))
        elif isinstance(fitted, LogisticCoefficients):
            yield from real_curve_notes(group.name, fitted, seen, partial(_row_text, model, group))


def _regression_notes(model: Model, groups: Sequence[TiedParameters], run: EMRun) -> Iterator[str]:
    """Yield the equations of the first regressions that were learned, and warn of any that the data do not settle."""
    equations: list[str] = []
    faults: list[str] = []
    for group, seen, fitted in zip(groups, run.seen, run.fitted, strict=True):
        if isinstance(fitted, LinearGaussian):
            parents = fitted.spellings or _continuous_parents(model, group.name)
            notes = RegressionNotes(group, model.declaration(group.name), parents, partial(_row_text, model, group))
            notes.require_in_range(fitted)
            equations += notes.equations(fitted, seen) if len(equations) <= _MOST_EQUATIONS else []
            faults += notes.faults(seen)
    yield from equations[:_MOST_EQUATIONS]
    if len(equations) > _MOST_EQUATIONS:
        yield "the other regressions are in the model's text"
    yield from faults


def _continuous_parents(model: Model, name: str) -> list[str]:
    letter = "t" if model.declaration(name).index == STEPS else "i"
    return [
        model.spell(parent) if lag is None else lagged_text(spell(parent), letter, lag)
        for parent, lag in model.families[name].lagged_parents
        if not model.declaration(parent).is_discrete
    ]


def _collapse_notes(model: Model, groups: Sequence[TiedParameters], run: EMRun) -> Iterator[str]:
    """Yield notes on the normals that have no width. Warn if that is EM's doing, and not that of complete data."""
    if run.passed_over:
        yield f"passed over {counted(run.passed_over, 'run')} of EM in which a normal collapsed onto one value"
    # A regression has notes of its own.
    collapses = [each for each in run.collapses if not isinstance(groups[each[0]].original, LinearGaussian)]
    if not collapses:
        return
    texts = []
    for position, (row, component, dimension, value, cases) in collapses[:_MOST_LISTED]:
        group = groups[position]
        subject = _row_text(model, group, row)
        if model.declaration(group.name).dimensions:
            subject = f"dimension {dimension} of {subject}"
        if group.original.has_latent_components:
            subject = f"part {component + 1} of the mixture of {subject}"
        texts.append(f"{subject} has shrunk onto {'one reading' if cases < 1.5 else 'a repeated value'}, {value:g}")
    if len(collapses) > _MOST_LISTED:
        texts.append(f"so have {len(collapses) - _MOST_LISTED:,} more")
    note = "a normal has collapsed: " + "; ".join(texts)
    if run.history:
        warn(
            f"{note}. Its deviation is only the variance floor, so it all but rules out any other value; use fewer "
            "states or parts, leave out outliers, try more 'restarts', or give its row a 'worth' and use 'update'"
        )
    yield note


def _floor_notes(model: Model, groups: Sequence[TiedParameters], run: EMRun) -> Iterator[str]:
    """Yield a note on the normals that the variance floor has made wider than their data."""
    texts = [
        f"{_row_text(model, group, row)} from {own:.3g} to {kept:.3g}"
        for group, seen, fitted in zip(groups, run.seen, run.fitted, strict=True)
        for row, own, kept in group.widened(seen, fitted)
    ]
    if texts:
        yield f"the variance floor has raised the deviation of {listing(texts, _MOST_LISTED)}"


def _symmetry_notes(model: Model, symmetries: Symmetries, coverage: Coverage) -> Iterator[str]:
    """Warn of the states and components that stayed alike, and yield that as a note."""
    texts = []
    for name, states in symmetries.alike_states(*coverage):
        names = model.declaration(name).states
        texts.append(f"the states {listing(spell(names[state]) for state in states)} of {name}")
    for group, row, components in symmetries.alike_components():
        numbers = listing(str(component + 1) for component in components)
        texts.append(f"parts {numbers} of the mixture of {_row_text(model, group, row)}")
    if texts:
        note = f"EM is stuck: {listing(texts, _MOST_LISTED)} started alike and stayed alike"
        warn(f"{note}; start them from different numbers, or at random with restarts=5 (--restarts 5 in the shell)")
        yield note


def _row_text(model: Model, group: TiedParameters, row: int) -> str:
    condition = _condition(model, group, np.array([row]))
    return f"{group.name} given {condition}" if condition else group.name


def _condition(model: Model, group: TiedParameters, rows: Array) -> str:
    """Return the first configuration that these rows serve, in words, or nothing if the parents cannot say it."""
    family = model.families[group.name]
    cpd = family.distribution
    if isinstance(cpd, TiedEmissionCPD):
        states = np.flatnonzero(cpd.row_of == cpd.parameters.index(group.original))
        return f"{STATE} = {spell(model.variables[STATE].states[states[0]])}" if len(states) else ""
    if not (isinstance(cpd, RowCPD) or cpd.is_hybrid):
        return ""
    first = int(np.isin(cpd.parameter_uses[0].row_of, rows).argmax())
    configuration = configuration_at(first, [size or 1 for size in cpd.sizes])
    texts = []
    index = model.declaration(group.name).index
    if family.index_axis is not None and index:
        texts.append(f"i = {index.label(configuration.pop(family.index_axis))}")
    for (parent, lag), state in zip(family.lagged_parents, configuration, strict=True):
        if not model.declaration(parent).is_discrete:
            continue
        written = model.spell(parent) if lag is None else spell(parent)
        text = membership_text(model.declaration(parent), written, frozenset([state]))
        texts.append(f"{text} {counted(lag, 'step')} before" if lag else text)
    return listing(texts)
