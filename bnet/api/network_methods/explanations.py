"""The methods of a network that explain an answer."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bnet.api import asking
from bnet.api.evidence import listed_names
from bnet.api.network_methods.base import Given, NetworkBase, listed_order
from bnet.errors import QueryError
from bnet.inference.options import AUTO, Options
from bnet.model.queries import Posterior, Probability, Query

if TYPE_CHECKING:
    from bnet.analysis.classification import Classification
    from bnet.analysis.influence import Influence
    from bnet.analysis.information import Suggestion
    from bnet.analysis.planning import Plan
    from bnet.analysis.sensitivity import Sensitivity
    from bnet.analysis.subjects import Subject

# The command line parses a target itself, and passes the query.
_Target = str | Query


class ExplanationMethods(NetworkBase):
    """Worked solutions, plans, and rankings of findings, observations and parameters."""

    __slots__ = ()

    def steps(
        self,
        query: str,
        *,
        given: Given = None,
        exact: bool = False,
        method: str = "auto",
        format: str = "text",
        order: Sequence[str] | None = None,
    ) -> str:
        """Return the worked solution of a query, by enumeration or variable elimination.

        Args:
            query: A query, as for `ask`.
            given: Evidence to add to the query's own, as for `ask`.
            format: `"text"`, `"markdown"` or `"latex"`.
            order: The variables to sum out, in turn. The working is then an elimination, with the sizes of its factors.
            exact, method: See `Network`. A sampler counts as `"auto"`.

        Raises:
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> solution = bnet.example("leukemia").steps("P(Ill | Test = positive)", exact=True)
            >>> solution.splitlines()[-1].strip()
            'P(Ill | Test = positive) = 49/235'
        """
        from bnet.api.worked_solutions import steps

        parsed = self._parse_query(query, given)
        return steps(self._engine, query, parsed, Options(method, exact), format, listed_order(order))

    def plan(
        self,
        query: str,
        *,
        given: Given = None,
        exact: bool = False,
        method: str = "auto",
        samples: int | None = None,
        table: Any = None,
        order: Sequence[str] | None = None,
    ) -> "Plan":
        """Return how a query would be answered, and at what cost. Only a decision diagram is built to find out.

        The plan has `method`, `pruned`, `order`, `work` in multiplications, `memory` in bytes, and `feasible`.

        Args:
            query: A query, as for `ask`.
            given: Evidence to add to the query's own, as for `ask`.
            samples: The number of samples, if the method is a sampler.
            table: Data, as for `fit`. The plan is then that of `predict_proba` for the query `P(target)`, or that of
                `log_likelihood` for an empty query. It says whether the rows share one circuit.
            order: The variables to sum out, in turn. The plan is then that of an elimination, and its `factor_sizes`
                are the entries of each new factor. They need no numbers, so any table may be a `?`.
            exact, method: See `Network`.

        Raises:
            QueryError: The query does not fit the model, or needs no inference, or a table comes with other options.
            DataError: The table cannot be read.

        Example:
            >>> bnet.example("burglary").plan("P(Burglary | JohnCalls)").pruned
            ('MaryCalls',)
        """
        from bnet.analysis.planning import plan

        options = Options(method, exact, samples)
        if table is None:
            return plan(self._engine, self._parse_query(query, given), options, listed_order(order))

        from bnet.analysis.table_plans import table_plan, target_of

        if order is not None:
            raise QueryError("the plan for a table takes no order")
        if options != AUTO or self._evidence(given):
            raise QueryError("the plan for a table takes no evidence or method, nor `exact` or `samples`")
        return table_plan(self._engine, table, target_of(self._parse_query(query, None)) if query else None)

    def why(
        self,
        target: _Target,
        *,
        given: Given = None,
        do: Mapping[str, Any] | None = None,
        exact: bool = False,
        method: str = "auto",
    ) -> Sequence["Influence"]:
        """Rank the observations by how far each moves the posterior of a target.

        Each item has the `finding`, its `shift` (the total variation distance between the posteriors with and
        without it), the probability `without` it and with it `alone`, and an active `path` to the target, or None.

        Args:
            target: The name of a variable, or an event such as `"Burglary or Earthquake"`.
            given, do, exact, method: See `Network`. A sampler counts as `"auto"`, and the results are floats.

        Raises:
            QueryError: Nothing is observed. See also `Network`.

        Example:
            >>> bnet.example("burglary").why("Burglary", given="JohnCalls, MaryCalls")[0].path
            'MaryCalls <- Alarm <- Burglary'
        """
        from bnet.analysis.influence import influences, require_no_open_cause

        query = self._query_about(target, given, do)
        require_no_open_cause(self._engine, query)
        subject = self._subject(query, drops_findings=True)
        return influences(subject, Options(method, exact).without_sampling())

    def next(
        self,
        target: _Target | None = None,
        *,
        given: Given = None,
        do: Mapping[str, Any] | None = None,
        among: Sequence[str] | None = None,
        costs: Mapping[str, float] | None = None,
        exact: bool = False,
        method: str = "auto",
    ) -> Sequence["Suggestion"]:
        """Rank the unobserved variables by their mutual information with a target, divided by their cost.

        Each item has the `variable`, its `bits` of information, and its `cost`. In a model with utilities and an open
        decision, it also has its `value` of information, and the ranking is by that value less the cost.

        Args:
            target: The name of a variable, or an event such as `"Burglary or Earthquake"`. In a model with utilities,
                it may be the decision that is to be informed, which by default is the first open one.
            among: The variables that could be observed. The default is all.
            costs: A mapping from variables to the cost of observing them. One that is left out costs 1 or, beside
                values of information, 0.
            given, do, exact, method: See `Network`. A sampler counts as `"auto"`, and the results are floats.

        Raises:
            QueryError: A cost is not positive. See also `Network`.

        Example:
            >>> bnet.example("burglary").next("Burglary", given="JohnCalls")[0].variable
            'Alarm'
        """
        from bnet.analysis.information import suggestions

        candidates = None if among is None else listed_names(among)
        options = Options(method, exact).without_sampling()
        prices = {} if costs is None else dict(costs)
        if target is None and not self._document.model.utilities:
            raise QueryError("name the variable or the event that you want to know more about")
        query = Posterior((), self._evidence(given, do)) if target is None else self._query_about(target, given, do)
        if self._document.model.utilities and isinstance(query, Posterior | Probability):
            from bnet.analysis.information_value import is_ranked_by_value, valuable_observations

            if is_ranked_by_value(self._engine, query):
                return valuable_observations(self._engine, query, candidates, prices, options)
        subject = self._subject(query, self._document.model.variables if candidates is None else candidates)
        return suggestions(subject, candidates, prices, options)

    def sensitivity(self, query: str, *, given: Given = None) -> Sequence["Sensitivity"]:
        """Rank the CPTs' entries and the constants by the size of a probability's derivative with respect to each.

        Each item has the `parameter`, its `value`, the `derivative`, and the `file` and `line` where it is written.

        Args:
            query: One probability, such as `"P(A = a | B)"`.
            given: Evidence to add to the query's own, as for `ask`.

        Raises:
            QueryError: The query is not one probability. See also `Network`.

        Example:
            >>> first = bnet.example("burglary").sensitivity("P(Burglary | JohnCalls)")[0]
            >>> first.parameter, round(first.derivative, 2)
            ('P(Burglary)', 16.03)
        """
        from bnet.analysis.influence import require_no_open_cause
        from bnet.analysis.sensitivity import sensitivities

        parsed, texts = self._parse_query(query, given), [query, given] if isinstance(given, str) else [query]
        require_no_open_cause(self._engine, parsed)
        return sensitivities(self._subject(parsed), self._document, parsed, texts)

    def classify(
        self,
        target: _Target,
        *,
        over: str,
        given: Given = None,
        do: Mapping[str, Any] | None = None,
        seed: int | None = None,
    ) -> "Classification":
        """Return what the MAP, maximum-likelihood, Bayes-optimal and Gibbs classifiers say about a variable.

        They are `map`, `ml`, `optimal` and `gibbs`, each with its `state`, `probabilities` and `hypothesis`.

        Args:
            target: The name of the variable to classify.
            over: The name of the variable whose states are the hypotheses.
            seed: A whole number that makes the Gibbs classifier's draw repeatable.
            given, do: See `Network`.

        Raises:
            QueryError: `target` and `over` are not two different discrete variables. See also `Network`.

        Example:
            >>> verdicts = bnet.example("hypotheses").classify("Prediction", over="Hypothesis")
            >>> verdicts.map.state, verdicts.optimal.state
            ('no', 'yes')
        """
        from bnet.analysis.classification import classify

        return classify(self._subject(self._query_about(target, given, do), [over]), over, seed)

    def _query_about(self, target: _Target, given: Given, do: Mapping[str, Any] | None) -> Query:
        """Return the query for a variable or an event. One that is parsed has its evidence in it already."""
        if not isinstance(target, str):
            return target
        if target in self._document.model.discrete:
            return Posterior((target,), self._evidence(given, do))
        return self._document.query(f"P({target})", self._evidence(given, do))

    def _subject(self, query: Query, beside: Iterable[str] = (), *, drops_findings: bool = False) -> "Subject":
        """Return what an explanation is about.

        The explanation may use the target's joint distribution with each variable `beside` it, and, if it
        `drops_findings`, its posterior without some of them.
        """
        from bnet.analysis.subjects import Subject

        model = self._document.model
        subject = Subject.of(self._engine, query, model.members(beside) if model.decisions else ())
        asking.check_query(self._engine, query, beside, drops_findings=drops_findings)
        return subject
