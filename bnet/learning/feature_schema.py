"""Infers, for naive Bayes, what kind of feature each column of a table is."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data import spelling
from bnet.data.cells import BadCell, NumberReader, distinct
from bnet.data.raw_tables import RawTable
from bnet.data.reading import require_column
from bnet.errors import DataError, warn
from bnet.learning import categories
from bnet.learning.categories import FEWEST_IN_AN_IDENTIFIER, IDENTIFIER_TITLE, MAX_NUMBERED_STATES
from bnet.learning.naive_bayes import BINNINGS, DEFAULT_BINS, Feature, bin_edges, plain_variable
from bnet.notation import counted, listing
from bnet.variables import Variable

MAX_STATES = 10_000
_MAX_SAMPLE_SIZE = 200_000
_AS_ASKED = "as asked"


class _Decision(NamedTuple):
    """The kind of feature that a column becomes. An empty kind leaves it out, for the `reason` given."""

    kind: str
    reason: str = ""


class _ColumnSummary:
    """What one pass over a column gathers, in bounded memory."""

    def __init__(self) -> None:
        # How often each text occurs, without missing values. Counting stops once there are over MAX_STATES texts.
        self.texts: Counter[str] = Counter()
        # Whether every cell so far is a number or missing.
        self.is_numeric = True
        # A systematic sample: about one in every `_stride` of the numbers.
        self.numbers = np.zeros(0)
        self._stride = 1
        self._reader = NumberReader()

    def add(self, cells: Any) -> None:
        """Take in the next chunk of the column."""
        if len(self.texts) <= MAX_STATES:
            self.texts.update(categories.text_counts(*distinct(cells)))
        if self.is_numeric:
            try:
                self.numbers = np.concatenate([self.numbers, self._reader.read(cells)[:: self._stride]])
            except BadCell:
                self.is_numeric = False
        if len(self.numbers) > _MAX_SAMPLE_SIZE:
            self.numbers = self.numbers[::2]
            self._stride *= 2

    @property
    def states(self) -> tuple[str, ...]:
        """Return the column's states, each under its most common spelling."""
        return categories.new_states([text for text, _ in self.texts.most_common()])

    def guess(self, name: str) -> _Decision:
        """Decide whether the column, whose title is `name`, is categorical, Gaussian or of no use."""
        cell_count = self.texts.total()
        if cell_count == 0:
            return _Decision("", "it is empty")
        state_count = len(self.states)
        all_differ = state_count == cell_count and cell_count >= FEWEST_IN_AN_IDENTIFIER

        if self.is_numeric:
            values = self.numbers[~np.isnan(self.numbers)]
            if (values % 1).any():
                return _Decision("gaussian")
            if all_differ and (IDENTIFIER_TITLE.search(name) or self._are_serial_numbers(values)):
                return _Decision("", "it looks like an identifier")
            return _Decision("categorical" if state_count <= MAX_NUMBERED_STATES else "gaussian")
        if categories.is_numeric_but_for_mistakes(self.texts, state_count):
            return _Decision("gaussian")  # Reading the column then reports the first mistake.
        most_states = max(20, min(cell_count, MAX_STATES) / 2)
        if all_differ or state_count > most_states:
            reason = f"it looks like an identifier, with {state_count:,} different values in {cell_count:,} cells"
            return _Decision("", reason)
        return _Decision("categorical")

    def may_be_an_identifier(self, name: str) -> bool:
        """Return whether the column would have been left out, were it not for a few values that repeat."""
        if not categories.is_like_an_identifier(self.texts):
            return False
        return (
            bool(IDENTIFIER_TITLE.search(name))
            if self.is_numeric
            else not categories.is_numeric_but_for_mistakes(self.texts, len(self.texts))
        )

    def _are_serial_numbers(self, values: Array) -> bool:
        """Return whether the sampled values increase, and cover more than half of the integers in their range."""
        if len(values) == 0:
            return False
        is_dense = np.ptp(values) < 2 * len(values) * self._stride
        return bool(is_dense and (np.diff(values) > 0).all())


@dataclass(frozen=True)
class FeatureSchema:
    """The class variable and the features that a table provides."""

    target: Variable
    features: list[Feature]
    # For each column, a description of how it is treated.
    treatments: dict[str, str]


def infer_schema(
    raw_table: RawTable, target: str, kinds: Mapping[str, str], bins: int | None, binning: str
) -> FeatureSchema:
    """Read the table once, and return its schema.

    `kinds` overrides the guess for some columns, and an empty kind leaves one out. With `bins`, the columns that
    would be guessed to be Gaussian are binned.
    """
    target_position = require_column(raw_table, target)
    stated_kinds = {require_column(raw_table, title): kind for title, kind in kinds.items()}
    columns = [_ColumnSummary() for _ in raw_table.header]
    not_numbers = [position for position, kind in stated_kinds.items() if kind in ("", "categorical")]
    for _, arrays in raw_table.chunks(range(len(columns)), verbatim=[target_position, *not_numbers]):
        for position, cells in enumerate(arrays):
            try:
                columns[position].add(cells)
            except BadCell:
                stated_kinds.setdefault(position, "")

    features = []
    treatments = {}
    doubtful, merged = [], {}
    for position, column in enumerate(columns):
        if position == target_position:
            continue
        name = spelling.tidy(raw_table.header[position])
        if not name:
            if column.texts:
                treatments[f"column {position + 1}"] = "left out: it has no name"
            continue
        if name in treatments:
            raise DataError(f"{raw_table.name} has two columns called '{name}'")
        if position in stated_kinds:
            kind, reason = stated_kinds[position], _AS_ASKED
        else:
            kind, reason = column.guess(name)
            if kind == "gaussian" and bins:
                kind = "binned"
            if kind and column.may_be_an_identifier(name):
                doubtful.append(f"'{name}'")
        if kind:
            feature = Feature(_variable(name, kind, column, bins or DEFAULT_BINS, binning), kind)
            features.append(feature)
            treatments[name] = _treatment(feature)
            if kind == "categorical":
                merged[name] = categories.merged_spellings(column.texts, feature.variable.states)
        else:
            treatments[name] = f"left out: {reason}"

    target_variable = _categorical_variable(spelling.tidy(raw_table.header[target_position]), columns[target_position])
    if stated_kinds.get(target_position) != "categorical":
        _check_classes(target_variable, columns[target_position])
    merged[target_variable.name] = categories.merged_spellings(columns[target_position].texts, target_variable.states)
    categories.warn_of_merged_spellings(merged)
    if doubtful:
        warn(
            f"most values of {listing(doubtful)} occur only once, as in an identifier; leave such a column out with "
            "--ignore, or keep it with --categorical"
        )
    _check_features(raw_table, features, treatments)
    if (bins or binning != BINNINGS[0]) and all(feature.kind != "binned" for feature in features):
        option = "--bins" if bins else "--binning"
        warn(f"{option} had no effect, since no column is binned; name the columns to bin with --binned")
    return FeatureSchema(target_variable, features, treatments)


def _check_features(raw_table: RawTable, features: Sequence[Feature], treatments: Mapping[str, str]) -> None:
    """Raise DataError if there is no feature or, if that is all that was asked for, warn."""
    if features:
        return
    message = f"no feature is left in {raw_table.name}"
    guesses = [
        f"'{name}' is {treatment}" for name, treatment in treatments.items() if not treatment.endswith(_AS_ASKED)
    ]
    if guesses:
        raise DataError(f"{message}; {listing(guesses, 5)}; to keep a column, give its kind, as with --categorical")
    warn(f"{message}, so the classifier knows only how frequent the classes are")


def _check_classes(target: Variable, column: _ColumnSummary) -> None:
    """Raise DataError if the target's values are plainly no classes, and warn if they may be none."""
    subject = f"the target '{target.name}' has {len(target.states):,} different values"
    way_out = "to take them as classes, name the target with --categorical"
    if len(target.states) > max(20, column.texts.total() / 2):
        raise DataError(f"{subject}; it must hold classes; {way_out}")
    if categories.are_measurements(column.texts):
        advice = f"cut them into a few ranges, or choose another target; {way_out}"
        # Whole numbers may be ratings or codes, however seldom they repeat in a small table.
        has_fractions = (column.numbers % 1 > 0).any()
        if has_fractions and categories.mostly_differ(column.texts):
            raise DataError(f"{subject}, which are measurements, not classes; {advice}")
        warn(f"{subject}, which look like measurements, not classes; if they are, {advice}")
    elif categories.is_like_an_identifier(column.texts):
        warn(
            f"{subject}, and most rows are a class of their own; if it is an identifier, choose another target; "
            f"{way_out}"
        )


def _variable(name: str, kind: str, column: _ColumnSummary, bins: int, binning: str) -> Variable:
    """Return the variable for a feature of this kind."""
    if kind == "categorical":
        return _categorical_variable(name, column)
    if kind == "binned":
        return Variable.binned(name, bin_edges(column.numbers, np.ones(len(column.numbers)), bins, binning))
    return plain_variable(name, kind)


def _categorical_variable(name: str, column: _ColumnSummary) -> Variable:
    if not 0 < len(column.texts) <= MAX_STATES:
        raise DataError(f"the column '{name}' must have between 1 and {MAX_STATES:,} different values")
    return Variable.discrete(name, column.states)


def _treatment(feature: Feature) -> str:
    """Describe a feature by its kind and, if it has them, its states."""
    states = feature.variable.states
    if feature.kind not in ("categorical", "binned"):
        return feature.kind
    return f"{feature.kind}, {counted(len(states), 'state')}: {listing(states, 6)}"
