"""The variables that a table's columns have become."""

from dataclasses import dataclass

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.structure.cases import Batch
from bnet.structure.columns import MARGIN, Treatment
from bnet.variables import Variable


@dataclass(frozen=True)
class Schema:
    """The variables of a table.

    They are numbered as `Batch` needs, and otherwise by name, so that the order of the columns changes nothing.
    """

    table_name: str
    # The title of each column, and what became of it.
    titles: list[str]
    treatments: list[Treatment]
    variables: list[Variable]
    # The number of states of each discrete variable.
    sizes: Array
    # The centre and the scale by which each continuous variable is standardised.
    centres: Array
    scales: Array

    @property
    def in_table_order(self) -> list[Variable]:
        """The variables in the order of their columns."""
        return [treatment.variable for treatment in self.treatments if treatment.variable]

    @property
    def described_columns(self) -> list[tuple[str, Treatment]]:
        """The title and the treatment of each column but the margins of a sheet, which have neither name nor cells."""
        return [(title, each) for title, each in zip(self.titles, self.treatments, strict=True) if each != MARGIN]

    def change_of_units(self, cases: float) -> float:
        """Return what turns the log-likelihood of so many standardised cases into that in the units of the table."""
        return -cases * float(np.log(self.scales).sum())

    def batches(self, records: Records, first: int = 0) -> list[Batch]:
        """Encode the rows that have any value, not yet standardised. Their partition starts at row `first`."""
        codes = np.empty((len(self.sizes), records.count), np.int16)
        reals = np.ones((records.count, 1 + len(self.scales)))
        for position, variable in enumerate(self.variables):
            if position < len(codes):
                codes[position] = records.columns[variable.name]
            else:
                reals[:, 1 + position - len(codes)] = records.columns[variable.name][:, 0]
        batch = Batch(codes, reals, first + records.first + np.arange(records.count), self.sizes)
        is_empty = np.asarray(batch.gaps.all(axis=0))
        return (batch.take(~is_empty) if is_empty.any() else batch).split()
