"""Cross-validation: of any way to train a network, and of a naive Bayes classifier from one pass over its table."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.data.categoricals import Categorical
from bnet.data.columns import number_names
from bnet.data.raw_tables import RawTable, open_raw_table
from bnet.data.reading import Reader
from bnet.data.records import Records, concatenated
from bnet.errors import DataError, QueryError, warn
from bnet.inference.engine import Engine
from bnet.inference.options import require_whole
from bnet.learning.cases import open_cases
from bnet.learning.counting import CompleteCaseStatistics, complete_case_statistics
from bnet.learning.em import EMOptions
from bnet.learning.fitting import fit_network
from bnet.learning.naive_bayes import naive_model
from bnet.learning.prediction import continuous_scores, log_scores, open_for_scoring
from bnet.learning.priors import Prior
from bnet.learning.selection import Selection
from bnet.learning.statistics import Statistics
from bnet.learning.validation_results import CrossValidatedAccuracy, CrossValidatedError, CrossValidation
from bnet.model.dag import Model
from bnet.notation import counted, listing
from bnet.progress import progress
from bnet.variables import Variable

# It returns the model that it learns from some rows. Their columns are named after the variables, and hold the names of
# states or numbers.
Train = Callable[[RawTable], Model]


def cross_validate(engine: Engine, table: Any, target: str, train: Train, *, folds: int, seed: int) -> CrossValidation:
    """Return how well the models that `train` makes from all folds but one predict a target in that one.

    The engine's model only says how the table is read, so it may have `?`. A trained model needs the target, but may
    lack other variables or states. The rows are shuffled, and those of each class are dealt evenly to the folds.
    """
    require_whole("folds", folds, least=2)
    require_whole("seed", seed)
    model, variable = engine.model, engine.model.variable(target)
    if variable.dimensions:
        raise QueryError(f"'{target}' is a vector, and cross-validation is for one state or one number")
    source = open_cases(table, model)
    name = source.reader.raw_table.name
    if target in source.reader.absent:
        raise DataError(f"{name} has no column for the target '{target}'")
    batches = list(source.map(_with_columns_only))
    for note in source.notes:
        warn(note)
    records = concatenated(batches) if batches else Records(0, {})
    labelled = np.flatnonzero(records.present(target))
    if len(labelled) < folds:
        raise DataError(
            f"{name} has {counted(len(labelled), 'row')} with a value of '{target}', too few for {folds:,} folds"
        )
    truths = records.columns[target][labelled].ravel()
    fold_of = _dealt_folds(truths if variable.is_discrete else np.zeros(len(truths)), folds, seed)

    predictions = np.empty((len(labelled), len(variable.states) or 1))
    with progress("cross-validating") as report:
        for fold in range(folds):
            report(f"fold {fold + 1} of {folds}")
            is_held_out = fold_of == fold
            training, held_out = (
                _part(source.reader.raw_table, model, records, labelled[mask]) for mask in (~is_held_out, is_held_out)
            )
            predictions[is_held_out] = _predictions(
                Engine(train(training), engine.memory_limit), held_out, target, variable
            )
    left_out = records.count - len(labelled)
    if variable.is_discrete:
        return _accuracy(target, variable.states, truths, predictions, folds, left_out)
    errors, spreads = predictions[:, 0] - truths, truths - truths.mean()
    measures = [measure for each in (errors, spreads) for measure in (np.sqrt(np.mean(each**2)), np.mean(abs(each)))]
    return CrossValidatedError(target, folds, len(truths), left_out, *map(float, measures))


def refitting(engine: Engine, ess: float) -> Train:
    """Return the step that fits a model's tables as `fit` does, with a BDeu prior. It warns of formulas that stay."""
    selection = Selection(engine.model, None, Prior(ess=ess))
    if formulas := [name for name in selection.kept if engine.model.families[name].distribution.definition is None]:
        warn(
            f"the formulas of {listing(formulas)} are not refitted; "
            "if their numbers came from these rows, write '?' for them, or the result is optimistic"
        )
    return lambda rows: fit_network(selection, rows, None, EMOptions(), engine, warns_of_unseen=False)[0]


def _with_columns_only(records: Records) -> Records:
    if records.matrices:
        raise DataError("cross-validation takes a column for each variable, and no sparse matrix")
    return records


def _dealt_folds(classes: Array, folds: int, seed: int) -> Array:
    """Return the fold of each row. The rows are shuffled, put in order of their classes, and dealt in turn."""
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    fold_of = np.empty(len(classes), int)
    fold_of[shuffled[classes[shuffled].argsort(kind="stable")]] = np.arange(len(classes)) % folds
    return fold_of


def _part(whole: RawTable, model: Model, records: Records, rows: Array) -> RawTable:
    """Return some rows as a table of their own, whose messages give each row the number that it has in the whole."""
    columns: dict[str, Any] = {}
    for name, values in records.take(rows).columns.items():
        variable = model.variable(name)
        if variable.is_discrete:
            columns[name] = Categorical(variable.states, values)
        else:
            columns |= dict(zip(number_names(name, variable), values.T.copy(), strict=True))
    table = open_raw_table(columns, list(columns), whole.name)
    return replace(table, row_number=lambda row: whole.row_number(int(rows[row])))


def _predictions(engine: Engine, rows: RawTable, target: str, variable: Variable) -> Array:
    """Return the means as (rows, 1), or log-posteriors up to a constant as (rows, the states of `variable`)."""
    if not variable.is_discrete:
        return np.concatenate([batch[..., 0] for batch in continuous_scores(engine, rows, target)])
    source = open_for_scoring(engine, rows, target)
    logs = np.concatenate(list(source.map(functools.partial(log_scores, engine, target))))
    for note in source.notes:
        warn(note)
    # A class that the trained model lacks reads the last column.
    positions = engine.model.variable(target).positions
    padded = np.column_stack([logs, np.full(len(logs), -np.inf)])
    return padded[:, [positions.get(state, -1) for state in variable.states]]


def _accuracy(
    target: str, classes: Sequence[str], truths: Array, logs: Array, folds: int, left_out: int
) -> CrossValidatedAccuracy:
    confusion = _confusion(truths, logs)
    totals = np.logaddexp.reduce(logs, axis=1)
    log_posteriors = logs[np.arange(len(truths)), truths] - np.where(totals > -np.inf, totals, 0)
    accuracy, baseline = np.trace(confusion) / len(truths), confusion.sum(axis=1).max() / len(truths)
    log_loss = abs(float(log_posteriors.mean()))
    return CrossValidatedAccuracy(
        target, folds, len(truths), left_out, float(accuracy), float(baseline), log_loss, tuple(classes), confusion
    )


def _confusion(truths: Array, logs: Array) -> Array:
    """Return the counts of true by predicted classes, from log-posteriors. A last column counts impossible rows."""
    class_count = logs.shape[1]
    counts = np.zeros((class_count, class_count + 1), int)
    np.add.at(counts, (truths, np.where(logs.max(axis=1) > -np.inf, logs.argmax(axis=1), class_count)), 1)
    return counts


class Training:
    """The sufficient statistics of a table, kept apart for each fold of a stratified cross-validation.

    Attributes:
        statistics: The statistics of all the folds together.
        unlabelled: The number of rows that have a feature but no class, and so are left out.
    """

    def __init__(self, raw_table: RawTable, selection: Selection, alpha: float, folds: int) -> None:
        self._selection = selection
        self._alpha = alpha
        self._folds = [CompleteCaseStatistics() for _ in range(folds)]
        self._target = next(iter(selection.model.variables.values()))
        self._reader = Reader(raw_table, selection.model)
        self.unlabelled = 0
        for records, fold_of in self._batches_with_folds():
            has_any_value = np.logical_or.reduce([records.present(name) for name in records.columns])
            self.unlabelled += int(np.count_nonzero(has_any_value & (fold_of < 0)))
            for fold, fold_statistics in enumerate(self._folds):
                rows = records.take(np.flatnonzero(fold_of == fold))
                fold_statistics.absorb(complete_case_statistics(selection.model, set(selection.names), rows))
        self.statistics = CompleteCaseStatistics()
        for fold_statistics in self._folds:
            self.statistics.absorb(fold_statistics)
        if self.statistics.rows < folds:
            raise DataError(f"{raw_table.name} has {self.statistics.rows} rows with a class, too few for {folds} folds")

    def model(self, without: int | None = None) -> Model:
        """Return the classifier that is fitted to all the folds, or to all but the one numbered `without`."""
        statistics = Statistics[int]()
        for fold, fold_statistics in enumerate(self._folds):
            if fold != without:
                statistics.absorb(fold_statistics.statistics)
        return naive_model(self._selection, statistics, self._alpha)

    def confusion(self, memory_limit: int) -> Array:
        """Return the confusion matrix of the held-out rows, with shape (true classes, predicted classes + 1).

        The last column counts the rows that have probability 0 under their fold's model.
        """
        target = self._target.name
        class_count = len(self._target.states)
        engines = [Engine(self.model(without=fold), memory_limit) for fold in range(len(self._folds))]
        counts = np.zeros((class_count, class_count + 1), int)
        for records, fold_of in self._batches_with_folds():
            for fold in np.unique(fold_of[fold_of >= 0]):
                held_out = records.take(np.flatnonzero(fold_of == fold))
                feature_columns = {name: values for name, values in held_out.columns.items() if name != target}
                logs = log_scores(engines[fold], target, replace(held_out, columns=feature_columns))
                counts += _confusion(held_out.columns[target], logs)
        return counts

    def _batches_with_folds(self) -> Iterator[tuple[Records, Array]]:
        """Yield each batch with the fold of each row, or -1 if it has no class. A class's rows take folds in turn."""
        # Each class starts at a different fold, so that rare classes do not all fall in the first.
        next_fold = np.arange(len(self._target.states))
        for records in self._reader:
            classes = records.columns[self._target.name]
            fold_of = np.full(records.count, -1)
            for state in np.unique(classes[classes >= 0]):
                rows = np.flatnonzero(classes == state)
                fold_of[rows] = (next_fold[state] + np.arange(len(rows))) % len(self._folds)
                next_fold[state] += len(rows)
            yield records, fold_of
