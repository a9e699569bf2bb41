"""What a fit says of the logistic curves in a model: their coefficients, and why the data may not settle those."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from bnet.arrays import Array
from bnet.cpds.logistic import Curve, LogisticRows
from bnet.cpds.logistic_regression import Estimate
from bnet.errors import warn
from bnet.model.dag import Model
from bnet.notation import listing

# A name in quotes, or white space and comments.
_NAME_OR_LAYOUT = re.compile(r'("(?:[^"\\]|\\.)*")|(?:\s|#.*)+')


def curve_notes(name: str, rows: LogisticRows, counts: Array, example: Callable[[Array], str]) -> Iterator[str]:
    """Yield each curve that was fitted to counts of shape (rows, 2), and then its faults, which are warnings too.

    `example` words a configuration of the parents that some rows serve.
    """
    for curve, own in rows.placed_curves():
        patterns = curve.wording.patterns
        subject = name if set(patterns) <= {"*"} else f"{name} in the row '{', '.join(patterns)}'"
        yield f"{subject} follows {on_one_line(curve.wording.text(curve.filled_blanks('{:.6g}'.format)))}"
        outcomes = rows.outcomes(counts[own])
        estimate = curve.estimate(outcomes)
        condition = example(own.start + estimate.separated) if len(estimate.separated) else ""
        for fault in _faults(f"the logistic of {subject}", curve, outcomes, estimate, condition):
            warn(fault)
            yield fault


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


def _faults(subject: str, curve: Curve, outcomes: Array, estimate: Estimate, condition: str) -> Iterator[str]:
    if not outcomes.any():
        yield f"{subject} has no cases in the data, so its coefficients are 0"
        return
    predictors = curve.predictors[outcomes.any(axis=1)]
    for position in estimate.aliased:
        term = on_one_line(curve.wording.blanks[position].term.text)
        cause = "constant" if np.ptp(predictors[:, position]) == 0 else "collinear with the others"
        yield f"{subject} has a term that is {cause} in the data, '{term}', so its coefficient is left at 0"
    if len(estimate.separated):
        cases = f"some cases (as for {condition})" if condition else "some cases"
        yield (
            f"{subject} has no maximum, since the data are separated: it can predict {cases} without fail, "
            "so the size of its coefficients is arbitrary; give 'alpha' or 'ess' for a moderate curve"
        )
    if not estimate.converged:
        yield f"Newton's method did not converge for {subject}; check the size of its known terms"


def on_one_line(text: str) -> str:
    """Return a part of a model's text without its comments and line breaks."""
    return _NAME_OR_LAYOUT.sub(lambda match: match[1] or " ", text)
