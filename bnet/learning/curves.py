"""What a fit says of the logistic curves in a model: their coefficients, and why the data may not settle those."""

import math
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.cpds.logistic import Curve, LogisticRows, Wording
from bnet.cpds.logistic_regression import Estimate
from bnet.cpds.real_logistic import Cases, LogisticCoefficients
from bnet.cpds.regression_texts import curve_text
from bnet.errors import warn
from bnet.model.dag import Model
from bnet.notation import listing

# A name in quotes, or white space and comments.
_NAME_OR_LAYOUT = re.compile(r'("(?:[^"\\]|\\.)*")|(?:\s|#.*)+')


def rounding_within(sizes: Array, units: Array | float) -> Callable[[float], str]:
    """Return a format with from 6 to 15 digits, so that it moves sums of these sizes by under 5% of their units."""
    largest = float((sizes / np.maximum(units, 1e-15 * sizes + 1e-300)).max(initial=1))
    digits = min(max(6, math.ceil(math.log10(largest)) + 2), 15)
    return lambda number: f"{number:.{digits}g}"


def _rounding(curve: Curve) -> Callable[[float], str]:
    """Return a format for a fitted curve's coefficients, which keeps its log-odds to about three decimals."""
    assert curve.coefficients is not None
    return rounding_within(abs(curve.predictors) @ abs(curve.coefficients), 0.01)


def curve_notes(name: str, rows: LogisticRows, counts: Array, example: Callable[[Array], str]) -> Iterator[str]:
    """Yield each curve that was fitted to counts of shape (rows, 2), and then its faults, which are warnings too.

    `example` words a configuration of the parents that some rows serve.
    """
    for curve, own in rows.placed_curves():
        subject = subject_in_row(name, curve.wording)
        yield f"{subject} follows {on_one_line(curve.wording.text(curve.filled_blanks(_rounding(curve))))}"
        outcomes = rows.outcomes(counts[own])
        estimate = curve.estimate(outcomes)
        condition = example(own.start + estimate.separated) if len(estimate.separated) else ""
        terms = [blank.term.text for blank in curve.wording.blanks]
        advice = "give 'alpha' or 'ess' for a moderate curve"
        for fault in _faults(f"the logistic of {subject}", curve, terms, outcomes, estimate, condition, advice):
            warn(fault)
            yield fault


def real_curve_notes(
    name: str, rows: LogisticCoefficients, cases: Cases, subject_of: Callable[[int], str]
) -> Iterator[str]:
    """Yield the same for curves of continuous parents. `subject_of` words a row that is written as just `?`."""
    for row, wording in enumerate(rows.wordings):
        subject = subject_in_row(name, wording) if wording.blanks else subject_of(row)
        curve, outcomes = rows.curve(row, cases)
        yield f"{subject} follows {on_one_line(curve_text(rows, row, rows.spellings, {}, _rounding(curve)))}"
        terms = [blank.term.text for blank in wording.blanks] or ["1", *rows.spellings]
        advice = "it needs more cases, or fewer terms"
        for fault in _faults(
            f"the logistic of {subject}", curve, terms, outcomes, curve.estimate(outcomes), "", advice
        ):
            warn(fault)
            yield fault


def subject_in_row(name: str, wording: Wording) -> str:
    """Return what a note calls a variable in a row that is written with these patterns."""
    return name if set(wording.patterns) <= {"*"} else f"{name} in the row '{', '.join(wording.patterns)}'"


def notes_on_kept_curves(model: Model) -> Iterator[str]:
    """Yield a note, which is a warning too, if a model that is to be updated has curves that were fitted before."""
    names = [
        name
        for name, family in model.families.items()
        for each in family.distribution.parameters
        if isinstance(each, LogisticRows) and not each.origin.unknown
    ]
    if names:
        note = f"the logistic of {listing(names)} is not updated, since its coefficients have no 'worth'"
        warn(f"{note}; fit the model with its '?' to all the data")
        yield note


def _faults(
    subject: str, curve: Curve, terms: Sequence[str], outcomes: Array, estimate: Estimate, condition: str, advice: str
) -> Iterator[str]:
    if not outcomes.any():
        yield f"{subject} has no cases in the data, so its coefficients are 0"
        return
    predictors = curve.predictors[outcomes.any(axis=1)]
    for position in estimate.aliased:
        term = on_one_line(terms[position])
        cause = "constant" if np.ptp(predictors[:, position]) == 0 else "collinear with the others"
        yield f"{subject} has a term that is {cause} in the data, '{term}', so its coefficient is left at 0"
    if len(estimate.separated):
        cases = f"some cases (as for {condition})" if condition else "some cases"
        yield (
            f"{subject} has no maximum, since the data are separated: it can predict {cases} without fail, "
            f"so the size of its coefficients is arbitrary; {advice}"
        )
    if not estimate.converged:
        yield f"Newton's method did not converge for {subject}; check the size of its known terms"


def on_one_line(text: str) -> str:
    """Return a part of a model's text without its comments and line breaks."""
    return _NAME_OR_LAYOUT.sub(lambda match: match[1] or " ", text)
