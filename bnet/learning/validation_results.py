"""What a cross-validation found, and how it is printed."""

from collections.abc import Sequence
from dataclasses import dataclass

from bnet.arrays import Array
from bnet.notation import columns, counted, number_text
from bnet.pickling import Pickled


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidatedAccuracy(Pickled):
    """How well the held-out `rows` of a discrete target were predicted. `left_out` counts those without a target.

    `baseline` is the accuracy of always naming the commonest class, and `log_loss` the mean of -ln P(true class).
    `confusion` has the shape (true classes, predicted classes + 1), and its last column counts impossible rows.
    """

    target: str
    folds: int
    rows: int
    left_out: int
    accuracy: float
    baseline: float
    log_loss: float
    classes: Sequence[str]
    confusion: Array

    def __repr__(self) -> str:
        commonest = self.classes[int(self.confusion.sum(axis=1).argmax())]
        measures = [
            ["accuracy", f"{self.accuracy:.2%}", f"(always '{commonest}': {self.baseline:.2%})"],
            ["log loss", f"{self.log_loss:.4g}"],
        ]
        heading = _heading(self.target, self.folds, self.rows, self.left_out)
        return "\n".join([heading, *columns(measures), confusion_text(self.confusion, self.classes)])


@dataclass(frozen=True, repr=False)
class CrossValidatedError(Pickled):
    """How far the predicted means of a real target lay from its held-out `rows`. `left_out` counts those without it.

    The baselines are the errors of always predicting the mean of all the rows.
    """

    target: str
    folds: int
    rows: int
    left_out: int
    rmse: float
    mae: float
    baseline_rmse: float
    baseline_mae: float

    def __repr__(self) -> str:
        measures = [
            ["RMSE", number_text(self.rmse), f"(always the mean: {number_text(self.baseline_rmse)})"],
            ["MAE", number_text(self.mae), f"(always the mean: {number_text(self.baseline_mae)})"],
        ]
        return "\n".join([_heading(self.target, self.folds, self.rows, self.left_out), *columns(measures)])


CrossValidation = CrossValidatedAccuracy | CrossValidatedError


def _heading(target: str, folds: int, rows: int, left_out: int) -> str:
    heading = f"{folds}-fold cross-validation of {target} on {counted(rows, 'row')}"
    return f"{heading}; left out {counted(left_out, 'row')} without it" if left_out else heading


def confusion_text(counts: Array, classes: Sequence[str]) -> str:
    """Return a confusion matrix as a table. Its last column, of impossible rows, is shown only if it has any."""
    predicted = list(classes)
    if counts[:, -1].any():
        predicted.append("impossible")
    rows = [["true \\ predicted", *predicted]]
    for name, row in zip(classes, counts[:, : len(predicted)], strict=True):
        rows.append([name, *(f"{count:,}" for count in row)])
    return "\n".join(columns(rows))
