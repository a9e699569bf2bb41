"""The methods of a network that run over the rows of a table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bnet.api.evidence import read_names
from bnet.api.network_methods.base import NetworkBase
from bnet.api.table import Table
from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.model.dag import require_variables

if TYPE_CHECKING:
    from bnet.learning.validation_results import CrossValidation


class TableMethods(NetworkBase):
    """Predictions, scores, imputation and anomalies for a table of data."""

    __slots__ = ()

    def predict_proba(self, table: Any, target: str) -> Array:
        """Return the posterior of a variable given each row of a table, as an array of rows by states.

        Args:
            table: The data, as for `fit`. Any value may be missing, and the target's own column is ignored.
            target: The name of a discrete variable.

        Raises:
            DataError: The table cannot be read.
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> bnet.example("leukemia").predict_proba({"Test": ["positive", None]}, "Ill").round(3).tolist()
            [[0.209, 0.791], [0.008, 0.992]]
        """
        return np.concatenate(list(self.predict_proba_batches(table, target)))

    def predict_proba_batches(self, table: Any, target: str) -> Iterator[Array]:
        """Return the rows of `predict_proba` as a stream of one or more arrays, for a table too large for memory.

        Args:
            table, target: As for `predict_proba`.

        Raises:
            DataError, QueryError, ImpossibleEvidence, TooLarge: As for `predict_proba`, while the stream is read.

        Example:
            >>> batches = bnet.example("leukemia").predict_proba_batches({"Test": ["positive", "negative"]}, "Ill")
            >>> sum(len(batch) for batch in batches)
            2
        """
        (name,) = read_names(self._document.model, [target], allows_continuous=True)
        if not self._document.model.states(name):
            raise QueryError(f"'{name}' is continuous, so it has no states; 'predict' gives its means")
        return self._scores(table, name)

    def predict(self, table: Any, target: str) -> Array:
        """Return the most probable state of a variable given each row of a table, as an array of names.

        For a continuous variable, return its posterior means. Those of a vector have a column for each dimension.

        Args:
            table: As for `predict_proba`.
            target: The name of a variable.

        Raises:
            DataError, QueryError, ImpossibleEvidence, TooLarge: As for `predict_proba`.

        Example:
            >>> bnet.example("monty_hall").predict({"Pick": ["A", "A"], "Opens": ["B", "C"]}, "Car").tolist()
            ['C', 'B']
        """
        from bnet.learning.prediction import continuous_scores

        (name,) = read_names(self._document.model, [target], allows_continuous=True)
        variable = self._document.model.variable(name)
        if not variable.is_discrete:
            means = np.concatenate([batch[..., 0] for batch in continuous_scores(self._engine, table, name)])
            return means if variable.dimensions else means[:, 0]
        positions = self.predict_proba(table, target).argmax(axis=1)
        states = np.array(self._document.model.states(target), object)
        return np.asarray(states[positions])

    def log_likelihood(self, table: Any) -> Array:
        """Return the natural logarithm of the probability of each row of a table, which is `-inf` if it is impossible.

        Args:
            table: The data, as for `fit`. Missing values are summed out, and a continuous value counts by its density.

        Raises:
            DataError: The table cannot be read.
            QueryError, TooLarge: See `Network`.

        Example:
            >>> bnet.example("grade").log_likelihood({"Grade": ["A", "B"]}).round(3).tolist()
            [-1.609, -0.916]
        """
        return np.concatenate(list(self.log_likelihood_batches(table)))

    def log_likelihood_batches(self, table: Any) -> Iterator[Array]:
        """Return the values of `log_likelihood` as a stream of one or more arrays, for a table too large for memory.

        Args:
            table: As for `log_likelihood`.

        Raises:
            DataError, QueryError, TooLarge: As for `log_likelihood`, while the stream is read.

        Example:
            >>> batches = bnet.example("grade").log_likelihood_batches({"Grade": ["A", "B"]})
            >>> print(f"{sum(batch.sum() for batch in batches):.3f}")
            -2.526
        """
        return (batch[:, 0] for batch in self._scores(table, None))

    def score(self, table: Any, *, score: str = "bic", ess: float = 1) -> float:
        """Return a score of how well the network fits a table. Higher is better.

        BIC and AIC are defined at the maximum-likelihood estimate. For them, CPTs that are still `?` are first fitted
        to the table, and a CPT that was fitted to this very table with a prior is scored without that prior.

        Args:
            table: The data, as for `fit`. Missing values are summed out, and an unknown state is an error.
            score: `"bic"` is the log-likelihood minus (ln N)/2 for each free parameter, and `"aic"` is it minus the
                number of those. `"log-likelihood"` has no penalty. `"bdeu"` scores only the graph, on complete rows.
            ess: The equivalent sample size of the prior of `"bdeu"`.

        Raises:
            DataError: The table cannot be read, has an unknown state, or has gaps although the score is BDeu.
            QueryError, TooLarge: See `Network`.

        Example:
            >>> round(bnet.example("grade").score({"Grade": ["A", "B"]}, score="log-likelihood"), 3)
            -2.526
        """
        from bnet.learning.scoring import table_scores

        result = table_scores(self._engine, table, [score], ess)
        return result.scores[score]

    def cross_validate(
        self, table: Any, target: str, *, folds: int = 5, ess: float = 1, seed: int = 0
    ) -> "CrossValidation":
        """Return how well the network predicts a variable in rows that it was not fitted to.

        For each fold, the CPTs are learned from the other folds, as by `fit`. The result has `rows` and `left_out`, the
        number of rows without the target. For a discrete target it also has `accuracy`, `baseline`, `log_loss`,
        `classes` and `confusion`. For a continuous one it has `rmse`, `mae`, `baseline_rmse` and `baseline_mae`.

        Args:
            table: The data, as for `fit`.
            target: The name of the variable to predict.
            folds: The number of parts into which the rows are shuffled. Each class is spread evenly over them.
            ess: The equivalent sample size of the BDeu prior in each fit.
            seed: The seed of the shuffling.

        Raises:
            DataError: The table cannot be read, or has fewer rows with the target than there are folds.
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> cases = {"Ill": [True, False] * 10, "Test": ["positive", "negative"] * 10}
            >>> result = bnet.example("leukemia").cross_validate(cases, "Ill")
            >>> result.accuracy, result.baseline
            (1.0, 0.5)
        """
        from bnet.learning.cross_validation import cross_validate, refitting

        (name,) = read_names(require_variables(self._document.model), [target], allows_continuous=True)
        return cross_validate(self._engine, table, name, refitting(self._engine, ess), folds=folds, seed=seed)

    def impute(self, table: Any) -> Table:
        """Return a table with its gaps filled, and with all its other cells, rows and columns as they are.

        Each row gets the jointly likeliest states of its discrete gaps, and then the posterior mean of each missing
        number given those states. An impossible row or an unknown state is kept as it is, with a warning.

        Args:
            table: The data, as for `fit`. A variable that has no column is summed out, and gets none.

        Raises:
            DataError: The table cannot be read.
            QueryError, TooLarge: See `Network`.

        Example:
            >>> filled = bnet.example("monty_hall").impute({"Pick": ["A"], "Opens": ["B"], "Car": [None]})
            >>> filled["Car"].tolist()
            ['C']
        """
        from bnet.learning.imputation import impute

        return Table(impute(self._engine, table).columns)

    def anomalies(self, table: Any) -> Table:
        """Return, for each row of a table in order, how surprising it is and which cell is most to blame.

        `row` is the row's number in its file. `surprise` is minus its `log_likelihood`, plus the surprise that its gaps
        are expected to hold, and is infinite for an impossible row or an unknown state. `column`, `value` and
        `expected` describe the cell that has the lowest `p_value` given the rest of the row.

        Args:
            table: The data, as for `fit`.

        Raises:
            DataError: The table cannot be read.
            QueryError, TooLarge: See `Network`.

        Example:
            >>> found = bnet.example("monty_hall").anomalies({"Pick": ["A"], "Opens": ["D"]})
            >>> found["surprise"].tolist(), found["column"].tolist()
            ([inf], ['Opens'])
        """
        from bnet.learning.anomalies import anomalies

        return Table(anomalies(self._engine, table))

    def _scores(self, table: Any, target: str | None) -> Iterator[Array]:
        from bnet.learning.prediction import scores

        return scores(self._engine, table, target)
