"""Training a naive Bayes classifier on a table file, for the command line. It is not public, and slow to import."""

from collections.abc import Mapping, Sequence

from bnet.api.static import Network
from bnet.arrays import Array
from bnet.data.raw_tables import open_raw_table
from bnet.language.document import Document
from bnet.learning.cross_validation import Training
from bnet.learning.feature_schema import infer_schema
from bnet.learning.naive_bayes import naive_selection
from bnet.learning.report import Report
from bnet.notation import counted


class NaiveBayesTraining:
    """A table's statistics, from which come a classifier and its accuracy in cross-validation.

    `columns` maps kinds of feature, and "ignore", to lists of columns. Each item is a column's name, or several names
    with commas between them. `treatments` says in words what became of each column.
    """

    def __init__(
        self,
        table: str,
        target: str,
        columns: Mapping[str, Sequence[str]],
        *,
        alpha: float,
        class_alpha: float,
        bins: int | None,
        binning: str,
        folds: int,
    ) -> None:
        raw_table = open_raw_table(table, [target])
        schema = infer_schema(raw_table, target, _kinds_by_column(columns, raw_table.header), bins, binning)
        selection = naive_selection(schema.target, schema.features, alpha, class_alpha)
        self.classes = schema.target.states
        self.treatments = schema.treatments
        self._training = Training(raw_table, selection, alpha, folds)

    def network(self) -> Network:
        """Return the classifier that all the rows give."""
        return Network(Document(self._training.model()))

    def report(self) -> Report:
        """Return the numbers of rows used, of missing values, and of rows without a class."""
        statistics = self._training.statistics
        missing = {name: statistics.rows - count for name, count in statistics.seen.items() if count < statistics.rows}
        notes = []
        if self._training.unlabelled:
            notes.append(f"left out {counted(self._training.unlabelled, 'row')} without a class")
        return Report(statistics.rows, missing, _notes=notes)

    def confusion_matrix(self, memory_limit: int) -> Array:
        """Return the counts of true by predicted classes, with a last column for rows that are found impossible."""
        return self._training.confusion(memory_limit)


def _kinds_by_column(columns: Mapping[str, Sequence[str]], header: Sequence[str]) -> dict[str, str]:
    """Return the kind of each column that is named. That of an ignored column is empty."""
    kinds = {}
    for kind, items in columns.items():
        for item in items:
            names = [item] if item in header else item.split(",")
            for name in names:
                kinds[name] = "" if kind == "ignore" else kind
    return kinds
