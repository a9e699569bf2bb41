"""Naive Bayes as a scikit-learn estimator. It needs the extra `sklearn`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, check_X_y, validate_data

from bnet import compat
from bnet.api.static import Network
from bnet.arrays import Array, for_numpy, without_duplicates
from bnet.data import spelling
from bnet.data.cells import NumberReader, distinct, is_numeric
from bnet.data.frames import arrow_array, titled_columns
from bnet.data.reading import Reader
from bnet.errors import warn
from bnet.inference.engine import Engine
from bnet.language.document import Document
from bnet.learning import categories
from bnet.learning.counting import complete_case_statistics
from bnet.learning.estimator_warnings import warn_of_doubtful_classes, warn_of_doubtful_features
from bnet.learning.naive_bayes import (
    BINNINGS,
    DEFAULT_BINS,
    KINDS,
    Feature,
    bin_edges,
    naive_model,
    naive_selection,
    plain_variable,
)
from bnet.learning.prediction import scores
from bnet.learning.statistics import Statistics
from bnet.notation import printable
from bnet.variables import Index, Variable

__all__ = ["NaiveBayes"]

# So many columns of an array, if all are counts or all Bernoulli, become one plate, as sparse input does.
_FEWEST_IN_A_PLATE = 100


class NaiveBayes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Naive Bayes over features of mixed kinds, any of which may be missing.

    After fitting, `classes_` has the classes, and `network_` is the classifier as a `bnet.Network`.

    Args:
        kinds: One of "categorical", "bernoulli", "multinomial", "gaussian" and "binned"; or a list with one for each
            column; or a mapping from some columns' names or positions to one. By default floats are Gaussian, sparse
            input is multinomial, and all else is categorical.
        alpha: The pseudo-count that is added to the features' counts.
        class_alpha: The pseudo-count that is added to the classes' counts.
        bins: The number of bins of a feature whose kind is "binned". The first call to fit sets their edges.
        binning: What the bins have equal: "frequency" or "width".

    Example:
        >>> from bnet.sklearn import NaiveBayes
        >>> classifier = NaiveBayes().fit([[1.0], [1.2], [3.0], [3.4]], ["small", "small", "large", "large"])
        >>> classifier.predict([[2.9]]).tolist()
        ['large']
    """

    def __init__(
        self,
        *,
        kinds: Any = None,
        alpha: float = 1.0,
        class_alpha: float = 0.0,
        bins: int = DEFAULT_BINS,
        binning: str = "frequency",
    ) -> None:
        self.kinds, self.alpha, self.class_alpha, self.bins, self.binning = kinds, alpha, class_alpha, bins, binning

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "NaiveBayes":
        """Learn from a table, forgetting any earlier one, and return this estimator.

        Args:
            X: The features, as an array, a sparse matrix or a data frame of rows by columns.
            y: The class of each row.
            sample_weight: The number of cases that each row stands for.

        Raises:
            ValueError: An option is wrong, or the data do not fit the kinds of the features.

        Example:
            >>> from bnet.sklearn import NaiveBayes
            >>> NaiveBayes().fit([["red"], ["yellow"]], ["apple", "lemon"]).classes_.tolist()
            ['apple', 'lemon']
        """
        return self._learn(X, y, None, sample_weight, is_first=True, is_whole=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> "NaiveBayes":
        """Add rows to those that have been learned from, and return this estimator. New categories may appear.

        Args:
            classes: All the classes. The first call must name them, unless its `y` has them all.
            X, y, sample_weight: As for `fit`.

        Raises:
            ValueError: A class is not among those of the first call. See also `fit`.

        Example:
            >>> from bnet.sklearn import NaiveBayes
            >>> classifier = NaiveBayes().partial_fit([["red"]], ["apple"], classes=["apple", "lemon"])
            >>> classifier.partial_fit([["yellow"]], ["lemon"]).predict([["yellow"]]).tolist()
            ['lemon']
        """
        is_first = not hasattr(self, "network_")
        if not (is_first or classes is None or np.array_equal(np.unique(classes), self.classes_)):
            raise ValueError(f"the classes are {self.classes_}, and cannot change")
        return self._learn(X, y, classes, sample_weight, is_first=is_first, is_whole=False)

    def predict_proba(self, X: Any) -> Array:
        """Return the posterior of the class for each row, as an array of rows by `classes_`.

        Args:
            X: The features, as for `fit`.

        Raises:
            ValueError: The estimator is not fitted, or the columns are not those that it was fitted on.
            ImpossibleEvidence: A row has probability 0 in every class.

        Example:
            >>> from bnet.sklearn import NaiveBayes
            >>> classifier = NaiveBayes().fit([["red"], ["yellow"]], ["apple", "lemon"])
            >>> classifier.predict_proba([["red"]]).round(3).tolist()
            [[0.667, 0.333]]
        """
        check_is_fitted(self)
        table, model = self._table(self._validated(X, reset=False)), self.network_._document.model
        return np.concatenate(list(scores(Engine(model), table, self._target.name)))

    def predict(self, X: Any) -> Array:
        """Return the most probable class for each row.

        Args:
            X: The features, as for `fit`.

        Raises:
            ValueError, ImpossibleEvidence: As for `predict_proba`.

        Example:
            >>> from bnet.sklearn import NaiveBayes
            >>> classifier = NaiveBayes().fit([["red"], ["yellow"]], ["apple", "lemon"])
            >>> classifier.predict([["red"]]).tolist()
            ['apple']
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __getstate__(self) -> dict[str, Any]:
        """Return the attributes, with the private ones that fitting sets as the arguments of `compat.restore`."""
        state = dict(super().__getstate__())
        private = {name: state.pop(name) for name in ("_target", "_features", "_statistics") if name in state}
        # A first fit that failed may have left some of them, which the next fit sets anew.
        if "network_" in state:
            state["_learned"] = compat.arguments_for("NaiveBayes statistics", private)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = dict(state)
        # In format 1, the private attributes are among the others.
        if "_learned" in attributes:
            attributes.update(compat.restore(*attributes.pop("_learned")))
        super().__setstate__(attributes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _learn(
        self, X: Any, y: Any, classes: Any, sample_weight: Any, *, is_first: bool, is_whole: bool
    ) -> "NaiveBayes":
        """Add the sufficient statistics of some rows to those so far, and make the network anew from them all.

        If the rows are the whole table, how seldom a value repeats among them says what kind of column it is in.
        """
        target_name = getattr(y, "name", None)
        X = self._validated(X, reset=is_first)
        # X may hold text and missing values, so a stand-in of its length is checked with y.
        _, y = check_X_y(np.zeros((X.shape[0], 1)), for_numpy(y), estimator=self)
        check_classification_targets(y)
        weights = _check_sample_weight(for_numpy(sample_weight), y, dtype=np.float64, ensure_non_negative=True)
        if is_first:
            self._features = self._first_features(X, weights)
            self.classes_ = np.unique(y if classes is None else classes)
            self._target = _target_variable(target_name, self.classes_, self._features)
            self._statistics = Statistics[int]()
            self._warn_of_idle_options()
        if not np.isin(y, self.classes_).all():
            raise ValueError(f"y has a class that is not among {self.classes_}; name them all in the first call")

        table = self._table(X)
        self._add_categories(table, weights, is_whole=is_whole)
        selection = naive_selection(self._target, self._features, self.alpha, self.class_alpha)
        class_positions = np.searchsorted(self.classes_, y)
        if is_whole:
            warn_of_doubtful_classes(self._target, class_positions)
        for records in Reader(table, selection.model, weights=weights, lenient=True):
            own_classes = class_positions[records.first : records.first + records.count]
            labelled = replace(records, columns={**records.columns, self._target.name: own_classes})
            self._statistics.absorb(complete_case_statistics(selection.model, selection.names, labelled).statistics)
        self.network_ = Network(Document(naive_model(selection, self._statistics, self.alpha)))
        return self

    def _validated(self, X: Any, *, reset: bool) -> Any:
        """Return X as an array or a sparse matrix. A frame is left as it is, so that each column keeps its type."""
        if _is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if isinstance(X, list) and np.asarray(X).dtype.kind == "U":
            # Otherwise the numbers beside the text would become text too.
            X = np.array(X, object)
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite="allow-nan")

    def _first_features(self, X: Any, weights: Array) -> list[Feature]:
        """Return a feature for each column, or one plate for all. Categorical ones have no states yet."""
        if self.binning not in BINNINGS or not (isinstance(self.bins, int | np.integer) and self.bins > 1):
            raise ValueError(f"binning is one of {BINNINGS}, and bins a whole number over 1")
        count, kinds = self.n_features_in_, self._stated_kinds()
        if plate_kind := _kind_of_plate(X, set(kinds)):
            plate = replace(plain_variable("X", plate_kind), index=Index(count))
            return [Feature(plate, plate_kind)]
        names = getattr(self, "feature_names_in_", [f"x{position}" for position in range(count)])
        return [
            self._feature(spelling.tidy(name), kind, cells, weights)
            for name, kind, cells in zip(names, kinds, _columns(X), strict=True)
        ]

    def _stated_kinds(self) -> list[str | None]:
        """Return the kind of each column, or None where it is left to the data."""
        kinds, count = self.kinds, self.n_features_in_
        if isinstance(kinds, Mapping):
            names = getattr(self, "feature_names_in_", range(count))
            if unknown := kinds.keys() - {*names, *range(count)}:
                raise ValueError(f"kinds names columns that X does not have: {unknown}")
            kinds = [kinds.get(name, kinds.get(position)) for position, name in enumerate(names)]
        stated = [kinds] if isinstance(kinds, str | None) else list(kinds)
        if len(stated) not in (1, count) or not set(stated) <= {None, *KINDS}:
            raise ValueError(f"kinds is one of {KINDS}, or has one for each column")
        return stated * count if len(stated) == 1 else stated

    def _feature(self, name: str, kind: str | None, cells: Any, weights: Array) -> Feature:
        if kind is None:
            kind = "gaussian" if pa.types.is_floating(cells.type) else "categorical"
        if kind == "categorical":
            return Feature(Variable.discrete(name, ()), kind)
        if kind == "binned":
            edges = bin_edges(NumberReader().read(cells), weights, self.bins, self.binning)
            return Feature(Variable.binned(name, edges), kind)
        return Feature(plain_variable(name, kind), kind)

    def _table(self, X: Any) -> dict[str, Any]:
        """Return X as a table with the features' names, in which any positive number is true for a Bernoulli one."""
        is_one_plate = self._features[0].variable.index is not None
        if is_one_plate:
            matrix = X if sparse.issparse(X) else sparse.csr_array(np.asarray(X, float))
            if matrix.data.min(initial=0) < 0 and without_duplicates(matrix).data.min(initial=0) < 0:
                raise ValueError("Negative values in data cannot be counts; give another kind of feature")
            return {"X": matrix}
        return {
            variable.name: pc.greater(cells, 0) if kind == "bernoulli" and is_numeric(cells) else cells
            for (variable, kind), cells in zip(self._features, _columns(X), strict=True)
        }

    def _add_categories(self, table: Mapping[str, Any], weights: Array, *, is_whole: bool) -> None:
        """Give the categorical features the states that are new. They go last, so the counts only need more columns."""
        stated_kinds = self._stated_kinds()
        merged, undeclared = {}, {}
        for position, (variable, kind) in enumerate(self._features):
            if kind != "categorical":
                continue
            texts, codes = distinct(table[variable.name])
            counts = categories.text_counts(texts, codes[weights > 0])
            new = categories.new_states(list(counts), variable.states)
            # A column with no value at all still needs a state.
            states = (variable.states + new) or ("?",)
            self._features[position] = Feature(variable.with_states(states), kind)
            merged[variable.name] = categories.merged_spellings(counts, states)
            is_declared = stated_kinds[position] is not None or pa.types.is_dictionary(table[variable.name].type)
            if new and not is_declared:
                undeclared[self._features[position].variable] = counts
            # The statistics of the class come first.
            key = position + 1
            if key in self._statistics:
                self._statistics[key] = np.pad(self._statistics[key], [(0, 0), (0, len(new))])
        categories.warn_of_merged_spellings(merged)
        warn_of_doubtful_features(undeclared, is_whole=is_whole)

    def _warn_of_idle_options(self) -> None:
        has_binning_options = (self.bins, self.binning) != (DEFAULT_BINS, BINNINGS[0])
        if has_binning_options and all(kind != "binned" for _, kind in self._features):
            warn('bins and binning had no effect, since no feature is binned; give kinds="binned", or one per column')


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _kind_of_plate(X: Any, kinds: set[str | None]) -> str | None:
    """Return the kind of all the columns if they are to become one plate, and else None."""
    if len(kinds) != 1:
        return None
    (kind,) = kinds
    if kind is None and sparse.issparse(X):
        return "multinomial"
    is_wide_array = not _is_frame(X) and X.shape[1] >= _FEWEST_IN_A_PLATE
    if kind in ("bernoulli", "multinomial") and (sparse.issparse(X) or is_wide_array):
        return kind
    return None


def _target_variable(given_name: object, classes: Array, features: Sequence[Feature]) -> Variable:
    """Return the class variable, under the name of y or else `Class`, with underscores if a feature has that name."""
    name = spelling.tidy(given_name) if isinstance(given_name, str) else ""
    name = name or "Class"
    taken = {feature.variable.name for feature in features}
    while name in taken:
        name += "_"
    return Variable.discrete(name, [printable(spelling.cell_text(each)) or '""' for each in classes.tolist()])


def _columns(X: Any) -> Sequence[Any]:
    """Return each column as an Arrow array."""
    if _is_frame(X):
        columns = [cells for _, cells in titled_columns(X)]
    else:
        columns = (X.toarray() if sparse.issparse(X) else X).T
    return [arrow_array(cells) for cells in columns]
