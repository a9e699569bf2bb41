"""Trains a naive Bayes classifier on a table, and measures it by cross-validation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bnet.arrays import Array
from bnet.data.raw_tables import RawTable
from bnet.data.reading import Reader
from bnet.data.records import Records
from bnet.errors import DataError
from bnet.inference.engine import Engine
from bnet.inference.rows.planner import evaluate
from bnet.learning.counting import CompleteCaseStatistics, complete_case_statistics
from bnet.learning.naive_bayes import naive_model
from bnet.learning.selection import Selection
from bnet.learning.statistics import Statistics
from bnet.model.dag import Model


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
                rows = _rows(records, fold_of == fold)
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
                held_out = _rows(records, fold_of == fold)
                feature_columns = {name: values for name, values in held_out.columns.items() if name != target}
                batches = evaluate(engines[fold], replace(held_out, columns=feature_columns), target=target)
                log_probabilities = np.concatenate([batch.logs for batch in batches])
                is_possible = log_probabilities.max(axis=1) > -np.inf
                predicted = np.where(is_possible, log_probabilities.argmax(axis=1), class_count)
                np.add.at(counts, (held_out.columns[target], predicted), 1)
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


def _rows(records: Records, chosen: Array) -> Records:
    """Return the rows that the Boolean array `chosen` marks."""
    return Records(int(chosen.sum()), {name: values[chosen] for name, values in records.columns.items()})
