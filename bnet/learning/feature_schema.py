"""What kind of feature each column of a table is."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnet.data import spelling
from bnet.data.cells import BadCell, NumberReader, distinct
from bnet.data.raw_tables import RawTable
from bnet.data.reading import require_column
from bnet.errors import DataError
from bnet.learning.naive_bayes import Feature, bin_edges
from bnet.notation import counted, listing
from bnet.variables import BOOLEAN, Variable

MAX_STATES = 10_000
_MOST_NUMBERED_STATES = 10
_MOST_KEPT_NUMBERS = 200_000


class _Column:
    """The spellings of a column, as far as they are few, and an even sample of its numbers."""

    def __init__(self) -> None:
        self.texts: Counter[str] = Counter()
        self.numbers, self._stride, self._reader = np.zeros(0), 1, NumberReader()
        self.is_numeric = True

    def add(self, cells: Any) -> None:
        if len(self.texts) <= MAX_STATES:
            texts, places = distinct(cells)
            for text, count in zip(texts, np.bincount(places % len(texts), minlength=len(texts)).tolist(), strict=True):
                if count and not spelling.is_gap(text):
                    self.texts[text] += count
        if self.is_numeric:
            try:
                self.numbers = np.concatenate([self.numbers, self._reader.read(cells)[:: self._stride]])
            except BadCell:
                self.is_numeric = False
        if len(self.numbers) > _MOST_KEPT_NUMBERS:
            self.numbers, self._stride = self.numbers[::2], self._stride * 2

    @property
    def states(self) -> tuple[str, ...]:
        return spelling.state_names(text for text, _ in self.texts.most_common())

    def kind(self, name: str) -> tuple[str, str]:
        """With the reason, for one that is left out."""
        cells, states = self.texts.total(), self.states
        if not cells:
            return "", "it is empty"
        numbers = sum(count for text, count in self.texts.items() if spelling.digits(text))
        # A few words among many different numbers are mistakes, which reading will point at.
        words = [text for text in self.texts if not spelling.digits(text)]
        is_measured = len(states) > _MOST_NUMBERED_STATES or any(
            re.search("[0-9][.,][0-9]", text) for text in self.texts
        )
        if self.is_numeric or (is_measured and numbers > (0.5 if len(words) < 3 else 0.95) * cells):
            values = self.numbers[~np.isnan(self.numbers)]
            is_whole = self.is_numeric and not (values % 1).any()
            is_serial = is_whole and len(values) and np.ptp(values) < 2 * len(values) * self._stride
            is_named = re.search(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$", name)
            if is_whole and len(states) == cells > 4 and (is_named or (is_serial and (np.diff(values) > 0).all())):
                return "", "it looks like an identifier"
            return "categorical" if is_whole and len(states) <= _MOST_NUMBERED_STATES else "gaussian", ""
        if len(states) == cells > 4 or len(states) > max(20, min(cells / 2, MAX_STATES / 2)):
            return "", f"it looks like an identifier, with {len(states):,} different values in {cells:,} cells"
        return "categorical", ""


@dataclass(frozen=True)
class FeatureSchema:
    target: Variable
    features: list[Feature]
    # For each column, how it is treated.
    treatments: dict[str, str]


def survey(sheet: RawTable, target: str, kinds: Mapping[str, str], bins: int | None, binning: str) -> FeatureSchema:
    """`kinds` overrides the guess for some columns; an empty kind leaves one out. With `bins`, numbers are binned."""
    target_at = require_column(sheet, target)
    stated = {require_column(sheet, title): kind for title, kind in kinds.items()}
    columns = {position: _Column() for position in range(len(sheet.header))}
    for _, arrays in sheet.chunks(list(columns)):
        for (position, column), cells in zip(columns.items(), arrays, strict=True):
            try:
                column.add(cells)
            except BadCell:
                stated.setdefault(position, "")
    features, treatments = [], {}
    for position, column in columns.items():
        name = spelling.tidy(sheet.header[position])
        if position == target_at or not (name or column.texts):
            continue
        kind, reason = (stated[position], "as asked") if position in stated else column.kind(name)
        kind, reason = (kind, reason) if name else ("", "it has no name")
        kind = "binned" if kind == "gaussian" and bins and position not in stated else kind
        if name in treatments and name:
            raise DataError(f"{sheet.name} has two columns called '{name}'")
        if kind:
            features.append(Feature(_variable(name, kind, column, bins or 5, binning), kind))
        treatments[name or f"column {position + 1}"] = _treatment(features[-1]) if kind else f"left out: {reason}"
    classes = _variable(spelling.tidy(sheet.header[target_at]), "categorical", columns[target_at], 0, "")
    if len(classes.states) > max(20, columns[target_at].texts.total() / 2):
        raise DataError(
            f"the target '{classes.name}' has {len(classes.states):,} different values; it must hold classes"
        )
    return FeatureSchema(classes, features, treatments)


def _variable(name: str, kind: str, column: _Column, bins: int, binning: str) -> Variable:
    if kind == "binned":
        return Variable.binned(name, bin_edges(column.numbers, np.ones(len(column.numbers)), bins, binning))
    if kind != "categorical":
        return Variable(name, BOOLEAN if kind == "bernoulli" else ())
    if not 0 < len(column.texts) <= MAX_STATES:
        raise DataError(f"the column '{name}' must have between 1 and {MAX_STATES:,} different values")
    return Variable(name, column.states)


def _treatment(feature: Feature) -> str:
    states = feature.variable.states
    if feature.kind not in ("categorical", "binned"):
        return feature.kind
    return f"{feature.kind}, {counted(len(states), 'state')}: {listing(states, 6)}"
