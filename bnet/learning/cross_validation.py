"""Training a naive Bayes classifier on a table, and measuring it by cross-validation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bnet.arrays import Array
from bnet.data.raw_tables import RawTable
from bnet.data.reading import Reader
from bnet.data.records import Records
from bnet.errors import DataError
from bnet.inference.exact.batch import evaluate
from bnet.learning.counting import CompleteCaseStatistics, all_blocks, complete_case_statistics
from bnet.learning.naive_bayes import naive_model
from bnet.learning.selection import Selection
from bnet.learning.statistics import Statistics
from bnet.model.dag import Model


class Training:
    """A row without a class is left out. The rows of each class are dealt to the folds in turn."""

    def __init__(self, sheet: RawTable, selection: Selection, alpha: float, folds: int) -> None:
        self._selection, self._alpha, self._folds = selection, alpha, [CompleteCaseStatistics() for _ in range(folds)]
        self._target = next(iter(selection.model.variables.values()))
        self._reader = Reader(sheet, selection.model)
        self.unlabelled, self.census = 0, CompleteCaseStatistics()
        for records, fold_of in self._dealt():
            features = np.logical_or.reduce([*map(records.present, records.columns)])
            self.unlabelled += int(np.count_nonzero(features & (fold_of < 0)))
            for fold, census in enumerate(self._folds):
                census.absorb(
                    complete_case_statistics(selection.model, set(selection.names), _rows(records, fold_of == fold))
                )
        for census in self._folds:
            self.census.absorb(census)
        if self.census.rows < folds:
            raise DataError(f"{sheet.name} has {self.census.rows} rows with a class, too few for {folds} folds")

    def model(self, without: int | None = None) -> Model:
        blocks, statistics = all_blocks(self._selection.model), Statistics[object]()
        for fold, census in enumerate(self._folds):
            for number, statistic in census.statistics.items() if fold != without else ():
                statistics.add(blocks[number], statistic)
        return naive_model(self._selection, statistics, self._alpha)  # type: ignore[arg-type]

    def confusion(self, memory_limit: int) -> Array:
        """True classes by predicted ones. A last column counts the rows that a fold's model finds impossible."""
        size, name = len(self._target.states), self._target.name
        models, counts = [*map(self.model, range(len(self._folds)))], np.zeros((size, size + 1), int)
        for records, fold_of in self._dealt():
            for fold in np.unique(fold_of[fold_of >= 0]):
                held = _rows(records, fold_of == fold)
                features = replace(held, columns={key: each for key, each in held.columns.items() if key != name})
                logs = np.concatenate(
                    [each.logs for each in evaluate(models[fold], features, memory_limit, target=name)]
                )
                np.add.at(
                    counts, (held.columns[name], np.where(logs.max(axis=1) > -np.inf, logs.argmax(axis=1), size)), 1
                )
        return counts

    def _dealt(self) -> Iterator[tuple[Records, Array]]:
        dealt = np.arange(len(self._target.states))
        for records in self._reader:
            classes, fold_of = records.columns[self._target.name], np.full(records.count, -1)
            for state in np.unique(classes[classes >= 0]):
                rows = np.flatnonzero(classes == state)
                fold_of[rows] = (dealt[state] + np.arange(len(rows))) % len(self._folds)
                dealt[state] += len(rows)
            yield records, fold_of


def _rows(records: Records, chosen: Array) -> Records:
    return Records(int(chosen.sum()), {name: values[chosen] for name, values in records.columns.items()})
