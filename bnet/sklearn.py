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

from bnet.api.static import Network
from bnet.arrays import Array
from bnet.data import spelling
from bnet.data.cells import NumberReader, distinct, is_numeric
from bnet.data.raw_tables import arrow_array
from bnet.data.reading import Reader
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT
from bnet.language.document import Document
from bnet.learning.counting import all_blocks, complete_case_statistics
from bnet.learning.naive_bayes import BINNINGS, KINDS, Feature, bin_edges, naive_model, naive_selection
from bnet.learning.prediction import scores
from bnet.learning.statistics import Statistics
from bnet.notation import printable
from bnet.variables import BOOLEAN, Index, Variable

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
        bins: The number of bins of a binned feature. The first call to fit sets their edges.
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
        bins: int = 5,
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
        return self._learn(X, y, None, sample_weight, is_first=True)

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
        return self._learn(X, y, classes, sample_weight, is_first=is_first)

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
        return np.concatenate(list(scores(model, table, self._target.name, DEFAULT_MEMORY_LIMIT)))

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, *, is_first: bool) -> "NaiveBayes":
        title, X = getattr(y, "name", None), self._validated(X, reset=is_first)
        y = check_X_y(np.zeros((X.shape[0], 1)), y, estimator=self)[1]
        check_classification_targets(y)
        weights = _check_sample_weight(sample_weight, y, dtype=np.float64, ensure_non_negative=True)
        if is_first:
            self._begin(X, np.unique(y if classes is None else classes), title, weights)
        if not np.isin(y, self.classes_).all():
            raise ValueError(f"y has a class that is not among {self.classes_}; name them all in the first call")
        table = self._table(X)
        self._add_categories(table, weights)
        selection = naive_selection(self._target, self._features, self.alpha, self.class_alpha)
        positions = np.searchsorted(self.classes_, y)
        for records in Reader(table, selection.model, weights=weights, lenient=True):
            columns = {**records.columns, self._target.name: positions[records.first : records.first + records.count]}
            self._statistics.absorb(
                complete_case_statistics(selection.model, selection.names, replace(records, columns=columns)).statistics
            )
        blocks = all_blocks(selection.model)
        statistics = Statistics({blocks[number]: each for number, each in self._statistics.items()})
        self.network_ = Network(Document(naive_model(selection, statistics, self.alpha)))
        return self

    def _validated(self, X: Any, *, reset: bool) -> Any:
        """A frame is left as it is, so that each column keeps its type."""
        if hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = np.array(X, object) if isinstance(X, list) and np.asarray(X).dtype.kind == "U" else X
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite="allow-nan")

    def _begin(self, X: Any, classes: Array, title: object, weights: Array) -> None:
        if self.binning not in BINNINGS or not (isinstance(self.bins, int | np.integer) and self.bins > 1):
            raise ValueError(f"binning is one of {BINNINGS}, and bins a whole number over 1")
        count, kinds = self.n_features_in_, self._stated_kinds()
        is_plate = (
            set(kinds) in ({"bernoulli"}, {"multinomial"}) and count >= _FEWEST_IN_A_PLATE and not hasattr(X, "columns")
        )
        if (is_plate or sparse.issparse(X)) and set(kinds) in ({None}, {"bernoulli"}, {"multinomial"}):
            kind = kinds[0] or "multinomial"
            self._features = [Feature(Variable("X", BOOLEAN if kind == "bernoulli" else (), Index(count)), kind)]
        else:
            names = [*map(spelling.tidy, getattr(self, "feature_names_in_", [f"x{at}" for at in range(count)]))]
            self._features = [*map(self._feature, names, kinds * (count // len(kinds)), _columns(X), [weights] * count)]
        name, taken = spelling.tidy(title) if isinstance(title, str) else "", {each.name for each, _ in self._features}
        while not name or name in taken:
            name = name + "_" if name else "Class"
        self.classes_, self._statistics = classes, Statistics[int]()
        self._target = Variable(name, tuple(printable(spelling.cell_text(each)) or '""' for each in classes.tolist()))

    def _stated_kinds(self) -> list[str | None]:
        """For each column, or one for all."""
        kinds, count = self.kinds, self.n_features_in_
        if isinstance(kinds, Mapping):
            names = getattr(self, "feature_names_in_", range(count))
            if unknown := kinds.keys() - {*names, *range(count)}:
                raise ValueError(f"kinds names columns that X does not have: {unknown}")
            kinds = [kinds.get(name, kinds.get(at)) for at, name in enumerate(names)]
        stated = [kinds] if isinstance(kinds, str | None) else list(kinds)
        if len(stated) not in (1, count) or not set(stated) <= {None, *KINDS}:
            raise ValueError(f"kinds is one of {KINDS}, or has one for each column")
        return stated

    def _feature(self, name: str, kind: str | None, cells: Any, weights: Array) -> Feature:
        kind = kind or ("gaussian" if pa.types.is_floating(cells.type) else "categorical")
        if kind == "binned":
            return Feature(
                Variable.binned(name, bin_edges(NumberReader().read(cells), weights, self.bins, self.binning)), kind
            )
        return Feature(Variable(name, BOOLEAN if kind == "bernoulli" else ()), kind)

    def _table(self, X: Any) -> dict[str, Any]:
        if self._features[0].variable.index:
            matrix = X if sparse.issparse(X) else sparse.csr_array(np.asarray(X, float))
            if matrix.data.min(initial=0) < 0:
                raise ValueError("Negative values in data cannot be counts; give another kind of feature")
            return {"X": matrix}
        return {
            variable.name: pc.greater(cells, 0) if kind == "bernoulli" and is_numeric(cells) else cells
            for (variable, kind), cells in zip(self._features, _columns(X), strict=True)
        }

    def _add_categories(self, table: Mapping[str, Any], weights: Array) -> None:
        """New ones go last, so that the counts so far only need more columns."""
        for at, (variable, kind) in enumerate(self._features):
            if kind != "categorical":
                continue
            texts, places = distinct(table[variable.name])
            seen = [texts[place] for place in np.unique(places[weights > 0]) if not spelling.is_gap(texts[place])]
            known = spelling.Names(variable.states)
            new = spelling.state_names(text for text in seen if known.find(text) is None)
            states = variable.states + new or ("?",)
            self._features[at] = Feature(replace(variable, states=states), kind)
            if at + 1 in self._statistics:
                self._statistics[at + 1] = np.pad(self._statistics[at + 1], [(0, 0), (0, len(new))])


def _columns(X: Any) -> Sequence[Any]:
    if hasattr(X, "columns"):
        return (
            [arrow_array(cells) for _, cells in X.items()]
            if hasattr(X, "iloc")
            else [*map(arrow_array, pa.table(X).columns)]
        )
    return [*map(arrow_array, (X.toarray() if sparse.issparse(X) else X).T)]
