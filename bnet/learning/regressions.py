"""What a fit says of the regressions in a model: their equations, and why the data may not settle those."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.regression import Estimates, Estimator, Regression
from bnet.cpds.regression_texts import filled_blanks, linear_text
from bnet.cpds.root_moments import RootMoments
from bnet.errors import DataError, warn
from bnet.learning.curves import on_one_line, rounding_within, subject_in_row
from bnet.learning.selection import Selection
from bnet.learning.tied import Collapse, TiedParameters
from bnet.notation import counted, listing
from bnet.variables import LARGEST_REAL, Variable

_MOST_EQUATIONS, _MOST_FAULTS = 12, 5
_SHORT = "{:.6g}".format


class RegressionNotes:
    """The notes on one table. `subject` words one of its rows, and `parents` spells its continuous parents."""

    def __init__(
        self, group: TiedParameters, child: Variable, parents: Sequence[str], subject: Callable[[int], str]
    ) -> None:
        self._group, self._child, self._parents, self._row_text = group, child, parents, subject

    def require_in_range(self, fitted: LinearGaussian) -> None:
        """Refuse numbers that no model can hold."""
        if not all((abs(each) <= LARGEST_REAL).all() for each in (fitted.intercepts, fitted.coefficients)):
            raise DataError(
                f"the regression of {self._group.name} on {listing(self._parents)} has a coefficient over the limit of "
                "1e150; give those columns other units"
            )

    def equations(self, fitted: LinearGaussian, seen: RootMoments) -> Iterator[str]:
        """Yield what each learned row has become, with its number of cases."""
        sizes, name = fitted.sample_sizes(seen), self._group.name
        free = np.flatnonzero(self._group.rows & ~fitted.is_on_curve).tolist()
        for row in free[:_MOST_EQUATIONS]:
            text = linear_text(fitted, row, self._child, self._parents, _SHORT, _rounding(fitted, seen, [row]))
            yield f"{self._row_text(row)} follows {text}, from {_cases(sizes[row])}"
        if len(free) > _MOST_EQUATIONS:
            yield f"{name} has {counted(len(free) - _MOST_EQUATIONS, 'more row')}"
        for regression in _learned_regressions(self._group, fitted):
            blanks = filled_blanks(fitted, regression, self._parents, _SHORT, _rounding(fitted, seen, regression.rows))
            text = on_one_line(regression.wording.text(blanks))
            yield f"{self._subject(regression)} follows {text}, from {_cases(sizes[regression.rows].sum())}"

    def faults(self, seen: RootMoments) -> list[str]:
        """Return the first few things that the statistics leave open, and warn of them."""
        faults = [
            fault
            for estimates, regression in _estimates(self._group, seen)
            for position in np.flatnonzero(estimates.is_doubtful).tolist()
            for fault in self._faults(estimates, position, regression, seen)
        ]
        if len(faults) > _MOST_FAULTS:
            faults[_MOST_FAULTS:] = [
                f"the fit of {self._group.name} has {len(faults) - _MOST_FAULTS:,} more such faults"
            ]
        for fault in faults:
            warn(fault)
        return faults

    def _faults(
        self, estimates: Estimates, position: int, regression: Regression | None, seen: RootMoments
    ) -> Iterator[str]:
        row, component = int(estimates.rows[position]), int(estimates.components[position])
        subject = self._subject(regression) if regression else self._row_text(row)
        normal = regression.normals[component] if regression else None
        if self._group.original.has_latent_components:
            subject = f"part {component + 1} of the mixture of {subject}"
        terms = ["1", *self._parents]
        if normal and not normal.whole_mean:
            terms = [on_one_line(blank.term.text) for blank in normal.blanks]
        cases = estimates.problems.counts[position]
        if cases == 0:
            yield f"{subject} has no cases in the data, so a '?' is 0 in its mean and 1 as its deviation"
            return

        # A row of a table with basis functions has columns for those that it does not use.
        aliased = np.flatnonzero(estimates.solutions.is_aliased[position, : len(terms)]).tolist()
        if cases >= len(terms):
            for column in aliased:
                cause = "constant" if estimates.problems.is_constant[position, column] else "collinear with the others"
                fault = f"{subject} has a term that is {cause} in the data, '{terms[column]}'"
                yield f"{fault}, so its coefficient is left at 0"
        elif aliased:
            names = listing(f"'{terms[column]}'" for column in aliased)
            yield f"{subject} has {_cases(cases)} for {len(terms)} coefficients, which leaves 0 for {names}"
        if not estimates.is_exact[position] or (normal and not normal.deviation):
            return

        dimension = int((estimates.solutions.variances[position] <= estimates.floors[position]).argmax())
        deviation = np.sqrt(estimates.variances[position, dimension])
        if self._child.dimensions:
            subject = f"dimension {dimension} of {subject}"
        own = seen[regression.rows if regression else [row]][:, [component]]
        child = own.pooled().moments_of_last(max(self._child.dimensions, 1))
        if cases > 1 and child.variance_floor[dimension] == 0:
            yield (
                f"{subject} is constant in the data, at {child.means[0, 0, dimension]:g}, "
                f"so no deviation can be learned, and {deviation:.3g} stands in for one"
            )
            return
        by = f" by {listing(self._parents)}" if self._parents else ""
        advice = "give it more cases" if cases < len(terms) + 1 else "if that is no accident, define it with 'let'"
        yield (
            f"{subject} is fitted{by} with no residual that can be told from rounding, "
            f"so its deviation of {deviation:.3g} is only the variance floor; {advice}"
        )

    def _subject(self, regression: Regression) -> str:
        return subject_in_row(self._group.name, regression.wording)


def regression_collapses(group: TiedParameters, seen: RootMoments) -> list[Collapse]:
    """Return the normals with a learned deviation to which these statistics leave no residual."""
    collapses = []
    for estimates, regression in _estimates(group, seen):
        for position in np.flatnonzero(estimates.is_exact).tolist():
            row, component = int(estimates.rows[position]), int(estimates.components[position])
            if regression is None or regression.normals[component].deviation:
                value, cases = float(seen.means[row, component, -1]), float(estimates.problems.counts[position])
                collapses.append(Collapse(row, component, 0, value, cases))
    return collapses


def notes_on_selection(selection: Selection) -> Iterator[str]:
    """Yield notes on the tables with continuous parents that the options of a fit have not reached."""
    families = selection.model.families
    if selection.without_prior:
        yield f"'alpha' and 'ess' do not act on the regression of {listing(selection.without_prior, _MOST_FAULTS)}"
    if not selection.is_update:
        if selection.kept:
            yield f"left as they are, since they are formulas: {listing(selection.kept, _MOST_EQUATIONS)}"
    elif regressions := [name for name in selection.kept if families[name].distribution.parameters]:
        note = f"the regression of {listing(regressions, _MOST_FAULTS)} is not updated, since it has no 'worth'"
        warn(f"{note}; fit the model with its '?' to all the data")
        yield note


def _learned_regressions(group: TiedParameters, rows: LinearGaussian) -> list[Regression]:
    return [regression for regression in rows.regressions if group.rows[regression.rows[0]]]


def _estimates(group: TiedParameters, seen: RootMoments) -> Iterator[tuple[Estimates, Regression | None]]:
    """Yield the fits of the whole rows that have cases, and then those of each row that is known in part."""
    rows = group.original
    assert isinstance(rows, LinearGaussian)
    estimator = Estimator(seen, rows.intercepts.shape[2])
    yield estimator.free((group.rows & ~rows.is_on_curve)[:, None] & (seen.counts > 0)), None
    for regression in _learned_regressions(group, rows):
        for estimates in estimator.partly_known(regression, rows.covariances[..., 0, 0]):
            yield estimates, regression


def _rounding(fitted: LinearGaussian, seen: RootMoments, rows: Array | list[int]) -> Callable[[float], str]:
    """Return a format for the coefficients of some rows, which moves their means by far less than a deviation."""
    moments = seen[rows].moments_of_last(seen.means.shape[2])
    parent_sizes = (abs(moments.means) + np.sqrt(moments.variances))[..., None, : fitted.parent_count]
    term_sizes = abs(fitted.intercepts[rows]) + (abs(fitted.coefficients[rows]) * parent_sizes).sum(axis=3)
    return rounding_within(term_sizes, fitted.deviations[rows])


def _cases(count: float) -> str:
    return counted(round(count), "case") if count >= 100 or abs(count - round(count)) < 1e-6 else f"{count:.3g} cases"
