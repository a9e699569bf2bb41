"""The public `Network`. So that a query starts quickly, each other method imports what it needs when it is called."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Unpack

import networkx as nx
import numpy as np

from bnet.api import asking, estimating
from bnet.api.cases import Cases
from bnet.api.density import Density
from bnet.api.dynamic import HMM
from bnet.api.evidence import EvidenceLike, listed_names, read_given, read_names, read_outcome
from bnet.api.results import Assignment
from bnet.api.table import Table
from bnet.arrays import Array
from bnet.errors import QueryError, did_you_mean
from bnet.expressions.arithmetic import is_inexact
from bnet.formats import registry
from bnet.inference.engine import Engine
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT, parse_memory
from bnet.inference.options import AUTO, Options, Sampling
from bnet.kernels.loading import PATHS, SCANS
from bnet.language.document import Document
from bnet.learning.report import Report
from bnet.model.dag import require_variables
from bnet.model.evidence import Evidence
from bnet.model.queries import MapQuery, Posterior, Probability, Query
from bnet.model.views import network_graph
from bnet.notation import Measured, as_float, listing
from bnet.pickling import Pickled
from bnet.render.text import summary
from bnet.variables import Variable

if TYPE_CHECKING:
    from bnet.analysis.classification import Classification
    from bnet.analysis.influence import Influence
    from bnet.analysis.information import Suggestion
    from bnet.analysis.planning import Plan
    from bnet.analysis.sensitivity import Sensitivity
    from bnet.analysis.sizes import ParameterCount
    from bnet.analysis.subjects import Subject
    from bnet.api.pages import Page
    from bnet.api.solutions import Solution
    from bnet.learning.validation_results import CrossValidation

# The command line parses evidence and targets itself, through `bnet.api.front_end`, and passes the result.
_Given = EvidenceLike | Evidence
_Target = str | Query
_Series = Iterable[Any]

_LARGEST_IN_A_NOTEBOOK = 150


class Network(Pickled):
    """A Bayesian network: immutable, picklable, and safe to query from several threads.

    A network comes from `bnet.load`, `bnet.loads`, `bnet.example` or a `bnet.Builder`.

    Many methods share these arguments:
        given: The evidence. It maps variables to what was observed, or is text such as `"Alarm, Weather != sunny"`.
            A value means what it does in a table, so a frame's row will do, and None or NaN observes nothing.
        do: Interventions, which map variables to the states or values that they are forced into. A gap is an error.
        method: The inference algorithm. The exact ones are `"auto"`, `"enumeration"`, `"elimination"`,
            `"junction-tree"` and `"decision-diagram"`. The samplers are `"rejection"`, `"likelihood-weighting"`,
            `"adaptive-importance"` and `"gibbs"`.
        exact: Whether to compute in fractions rather than floats.
        **sampling: A sampler stops at the first of `samples`, `precision` (a standard error) and `seconds`. A `seed`
            makes its run repeatable.

    In a model with decisions, a decision in the evidence is imposed, and every answer assumes the best policy for the
    others, given that evidence.

    Every method that runs inference can raise these errors:
        QueryError: A variable, state or option is unknown, or a CPT that is needed has not been learned, or
            only a sampler can answer, because a table that matters is not linear Gaussian.
        ImpossibleEvidence: The evidence has probability 0.
        TooLarge: The answer needs more memory or work than is allowed.

    Example:
        >>> import bnet
        >>> net = bnet.example("burglary")
        >>> round(net.query("Burglary", given={"JohnCalls": True, "MaryCalls": True})["true"], 4)
        0.2842
    """

    __slots__ = ("_document", "_engine", "_report")

    def __init__(
        self,
        document: Document,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
        report: Report | None = None,
    ) -> None:
        """Wrap a document. This is not public."""
        self._document = document
        self._engine = Engine(document.model, memory_limit)
        self._report = report

    @property
    def name(self) -> str:
        """The name that the model gives itself, or an empty string.

        Example:
            >>> bnet.example("grade").name
            'Grade'
        """
        return self._document.model.name

    @property
    def variables(self) -> Mapping[str, Variable]:
        """The variables in the order of declaration, each with its `name`, `states` and `about`.

        Example:
            >>> bnet.example("leukemia").variables["Test"].states
            ('positive', 'negative')
        """
        return MappingProxyType(self._document.model.variables)

    @property
    def graph(self) -> "nx.DiGraph[str]":
        """A new copy of the DAG, with an edge from each parent to its child, and one node for a plate.

        The variables of a template have the nodes that `HMM.graph` gives them, such as `Rain[t]` and `Rain[t-1]`.
        The edges of a learned structure may have the attributes `undirected` and `strength`.

        Example:
            >>> sorted(bnet.example("burglary").graph.predecessors("Alarm"))
            ['Burglary', 'Earthquake']
        """
        return network_graph(self._document.model)

    @property
    def report(self) -> Report | None:
        """The rows used, the missing values and the course of EM if `fit` or `learn` made this network, and else None.

        Example:
            >>> bnet.example("grade").fit({"Grade": ["A", "B", "B"]}).report.rows
            3
        """
        return self._report

    def count_parameters(self) -> "ParameterCount":
        """Return the number of `free` parameters, as BIC counts them, and the number that a full `joint` table has.

        `joint` is None if a variable is continuous or the model has a template, since no table then holds it.

        Example:
            >>> bnet.example("burglary").count_parameters()
            10 free parameters, against 31 in a full joint table
        """
        from bnet.analysis.sizes import count_parameters

        return count_parameters(self._document.model)

    def query(
        self,
        targets: str | Sequence[str],
        *,
        given: _Given = None,
        do: Mapping[str, Any] | None = None,
        method: str = "auto",
        **sampling: Unpack[Sampling],
    ) -> Any:
        """Return the posterior of a variable, or the joint posterior of several: a `Distribution` or a `Density`.

        Args:
            targets: The name of a variable, or a list of names that are all discrete or all continuous.
            given, do, method, **sampling: See `Network`.

        Raises:
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> posterior = bnet.example("leukemia").query("Ill", given={"Test": "positive"})
            >>> round(posterior["true"], 4)
            0.2085
        """
        names = read_names(self._document.model, targets, allows_continuous=True)
        if not names:
            raise QueryError("name at least one variable")
        query = Posterior(names, self._evidence(given, do))
        return asking.distribution(self._engine, query, _options(self.query, method, False, sampling))

    def marginals(
        self,
        *,
        targets: str | Sequence[str] | None = None,
        given: _Given = None,
        do: Mapping[str, Any] | None = None,
        exact: bool = False,
        method: str = "auto",
        continuous: bool = False,
        **sampling: Unpack[Sampling],
    ) -> Mapping[str, Any]:
        """Return the posterior of each variable by its name. This is faster than a `query` for each.

        Args:
            targets: The names of some variables. The default is all the discrete ones.
            continuous: Whether the default has the continuous variables too, each of which gets a `Density`.
            given, do, exact, method, **sampling: See `Network`.

        Raises:
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> marginals = bnet.example("burglary").marginals(given="JohnCalls")
            >>> round(marginals["Alarm"]["true"], 4)
            0.0434
        """
        model = self._document.model
        has_options = targets is not None or do is not None or exact or method != "auto" or sampling
        # The way through the engine would take about as long as a small junction tree does.
        if type(given) is dict and not has_options:
            if not continuous and (posteriors := self._engine.compiled.quick_marginals(given)):
                return asking.distributions(model, model.discrete_names, posteriors)
            if continuous and (joint := self._engine.compiled.joint_normal) and (moments := joint.marginals(given)):
                return dict(zip(model.names, map(Density, zip(model.names), *moments), strict=True))
        if targets is None:
            names = model.names if continuous else model.discrete_names
        else:
            names = read_names(model, targets, allows_continuous=True)
        options = _options(self.marginals, method, exact, sampling)
        return asking.marginals(self._engine, names, self._evidence(given, do), options)

    def probability(
        self,
        outcome: Mapping[str, Any],
        *,
        given: _Given = None,
        do: Mapping[str, Any] | None = None,
        method: str = "auto",
        **sampling: Unpack[Sampling],
    ) -> float:
        """Return the probability of an outcome, or its density if some of its variables are continuous.

        Args:
            outcome: A mapping from variables to their values.
            given, do, method, **sampling: See `Network`.

        Raises:
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> round(bnet.example("leukemia").probability({"Test": "positive"}), 4)
            0.0376
        """
        evidence = self._evidence(given, do)
        findings = read_outcome(self._document.model, outcome)
        options = _options(self.probability, method, False, sampling)
        return asking.probability(self._engine, evidence, findings, options, log=False)

    def log_probability(
        self,
        outcome: Mapping[str, Any],
        *,
        given: _Given = None,
        do: Mapping[str, Any] | None = None,
        method: str = "auto",
        **sampling: Unpack[Sampling],
    ) -> float:
        """Return the natural logarithm of `probability`, which is right even where that is too small for a float.

        Args:
            outcome: A mapping from variables to their values.
            given, do, method, **sampling: See `Network`.

        Raises:
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> round(bnet.example("burglary").log_probability({"Burglary": True}), 4)
            -6.9078
        """
        evidence = self._evidence(given, do)
        findings = read_outcome(self._document.model, outcome)
        options = _options(self.log_probability, method, False, sampling)
        return asking.probability(self._engine, evidence, findings, options, log=True)

    def most_likely(
        self,
        targets: str | Sequence[str] | None = None,
        *,
        given: _Given = None,
        do: Mapping[str, Any] | None = None,
        method: str = "auto",
        **sampling: Unpack[Sampling],
    ) -> Assignment:
        """Return the jointly most probable states of some variables: the MAP assignment.

        Args:
            targets: The names of some discrete variables. The default is all that are unobserved, which gives the
                most probable explanation (MPE).
            given, do, method, **sampling: See `Network`.

        Raises:
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> bnet.example("monty_hall").most_likely("Car", given="Pick = A, Opens = B").states
            {'Car': 'C'}
        """
        model, evidence = self._document.model, self._evidence(given, do)
        names = evidence.unobserved(model.discrete_names) if targets is None else read_names(model, targets)
        options = _options(self.most_likely, method, False, sampling)
        return asking.assignment(self._engine, MapQuery("map", names, evidence), options)

    def ask(
        self,
        query: str,
        *,
        given: _Given = None,
        exact: bool = False,
        as_fraction: bool = False,
        method: str = "auto",
        **sampling: Unpack[Sampling],
    ) -> Any:
        """Answer a query in textbook notation, with a number or a result.

        The result is a `Distribution`, a `Density`, an `Assignment` or an `Independence`.
        A number is a float, or with `exact` a `Fraction`, or from a sampler an `Estimate`. An irrational number is a
        float even with `exact`, and comes with a warning. A query with `each` gives a `Table`, as `sweep` does.

        Args:
            query: Text such as `"P(A | B = b)"`, `"map(A, B | C)"` or `"independent(A, B | C)"`.
            given: Evidence to add to the query's own. Where both observe a variable, the query's value is used.
            as_fraction: Whether to return a number that was computed in floats as a `Fraction`. It is no more
                precise, but it can hold what would round to 0 or 1, such as 1e-600 or 1 - 1e-19.
            exact, method, **sampling: See `Network`.

        Raises:
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> bnet.example("leukemia").ask("P(Ill | Test = positive)", exact=True)
            Fraction(49, 235)
        """
        options = _options(self.ask, method, exact, sampling)
        reply = asking.reply(self._engine, self._parse_query(query, given), options)
        if isinstance(reply, Cases):
            return reply.table(query, as_fraction=as_fraction)
        if isinstance(reply, Fraction) and not as_fraction and (not exact or is_inexact(reply)):
            return as_float(reply)
        return Fraction(reply) if isinstance(reply, Measured) else reply

    def solve(self, *, given: _Given = None, do: Mapping[str, Any] | None = None, exact: bool = False) -> "Solution":
        """Return the best way to make the decisions: its `expected_utility`, `policy` and `distribution`.

        `policy` maps each open decision to a table of its best option, and of the expected utility of every option,
        in each case that can occur. `distribution` is that of the total utility.

        Args:
            given: Evidence that is known from the start. A decision in it is imposed.
            do, exact: See `Network`.

        Raises:
            QueryError: There are no utilities, or the evidence is about a consequence of an open decision.
            ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> solution = bnet.example("oil").solve()
            >>> solution.expected_utility, solution.policy["Test"]["best"].tolist()
            (22.5, ['yes'])
        """
        from bnet.api.deciding import solution

        return solution(self._engine, self._evidence(given, do), exact=exact)

    def value_of_information(
        self,
        variables: str | Sequence[str],
        *,
        before: str | None = None,
        given: _Given = None,
        do: Mapping[str, Any] | None = None,
        exact: bool = False,
    ) -> Any:
        """Return how much the maximum expected utility rises if a variable is observed before a decision.

        Args:
            variables: The name of a chance variable, or a list of those that would be observed together.
            before: The name of an open decision. The default is the first.
            given, do, exact: As for `solve`.

        Raises:
            QueryError: A variable is a consequence of the decision that it would inform. See also `solve`.

        Example:
            >>> bnet.example("oil").value_of_information("Oil", before="Drill")
            32.5
        """
        from bnet.api.deciding import value_of_information

        names = self._document.model.members(listed_names(variables))
        decision = None if before is None else _one_name(before)
        return value_of_information(self._engine, self._evidence(given, do), names, decision, exact=exact)

    def adjustment_sets(
        self, treatment: str, outcome: str, *, hidden: str | Sequence[str] = ()
    ) -> list[frozenset[str]]:
        """Return the minimal sets of variables that meet the back-door criterion, the smallest first.

        An empty set means that nothing needs adjusting for, and an empty list that no set will do.

        Args:
            treatment, outcome: The names of the supposed cause and of its effect.
            hidden: Variables that cannot be measured. So are any that the model was fitted without.

        Raises:
            QueryError: A variable is unknown, or the treatment is in a joint table.
            TooLarge: There are over 10,000 sets.

        Example:
            >>> bnet.example("asia").adjustment_sets("bronc", "dysp", hidden=["smoke"])
            [frozenset({'either'}), frozenset({'lung'})]
        """
        from bnet.analysis.causal import BackDoor

        back_door = BackDoor(self._document.model, _one_name(treatment), _one_name(outcome), listed_names(hidden))
        return list(map(frozenset, back_door.minimal_sets()))

    def markov_blanket(self, variable: str) -> frozenset[str]:
        """Return a variable's parents, its children and their other parents. Given these, no others tell about it.

        Args:
            variable: The name of a single variable.

        Raises:
            QueryError: The variable is unknown, or is in a template or a parent of one.

        Example:
            >>> sorted(bnet.example("burglary").markov_blanket("Burglary"))
            ['Alarm', 'Earthquake']
        """
        from bnet.analysis.causal import markov_blanket

        return frozenset().union(*markov_blanket(self._document.model, _one_name(variable)).values())

    def sweep(
        self,
        query: str,
        /,
        *,
        given: _Given | _Series = None,
        exact: bool | _Series = False,
        as_fraction: bool | _Series = False,
        method: str | _Series = "auto",
        samples: int | _Series | None = None,
        precision: float | _Series | None = None,
        seconds: float | _Series | None = None,
        seed: int | _Series | None = None,
        **constants: _Series,
    ) -> Table:
        """Return a table of a query's answer under each value of a constant, or each combination for several.

        The constants' columns come first and the answer's last. An answer whose evidence is impossible is NaN.

        Args:
            query: A query, as for `ask`.
            given, exact, as_fraction, method, samples, precision, seconds, seed: As for `ask`. No option is ever a
                list, so a list under one of these names is for the constant of that name.
            **constants: A list of values for each constant, as `with_constants` takes them.

        Raises:
            ModelError: A value makes the model invalid.
            QueryError, TooLarge: A constant is unknown, or there are over 10,000 cases. See also `Network`.

        Example:
            >>> net = bnet.loads("const p = 0.5; var A, B; P(A) = p; P(B) = p")
            >>> net.sweep("P(A or B)", p=[0.1, 0.5])
            p    P(A or B)
            0.1  0.19
            0.5  0.75
        """
        from bnet.api.sweeping import sweep_table

        options = {"given": given, "exact": exact, "as_fraction": as_fraction, "method": method}
        sampling = {"samples": samples, "precision": precision, "seconds": seconds, "seed": seed}
        return sweep_table(self._document, self._engine.memory_limit, query, options | sampling, constants)

    def sample(
        self, count: int, *, given: _Given = None, do: Mapping[str, Any] | None = None, seed: int | None = None
    ) -> Table:
        """Return independent cases, drawn exactly from the network or, with evidence, from its posterior.

        Args:
            count: The number of cases.
            seed: A whole number that makes the cases repeatable.
            given, do: See `Network`.

        Raises:
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> cases = bnet.example("monty_hall").sample(3, given="Pick = A, Car = C", seed=1)
            >>> cases["Opens"].tolist()
            ['B', 'B', 'B']
        """
        return asking.sample(self._engine, self._evidence(given, do), count, seed)

    def sample_batches(
        self, count: int, *, given: _Given = None, do: Mapping[str, Any] | None = None, seed: int | None = None
    ) -> Iterator[Table]:
        """Return the cases of `sample` as a stream of one or more tables, in memory that does not grow with `count`.

        Args:
            count: The number of cases in all the tables together.
            seed: A whole number that makes the cases repeatable.
            given, do: See `Network`.

        Raises:
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> sum(len(batch) for batch in bnet.example("burglary").sample_batches(100_000))
            100000
        """
        return asking.sample_batches(self._engine, self._evidence(given, do), count, seed)

    def plot_convergence(
        self,
        query: str,
        path: str | os.PathLike[str],
        *,
        given: _Given = None,
        method: str = "likelihood-weighting",
        **sampling: Unpack[Sampling],
    ) -> Any:
        """Return a sampler's answer to a query, and plot the estimate and its interval against the number of samples.

        Args:
            query: One probability, posterior, `E`, `sd` or `quantile`, such as `"P(A | B)"`.
            path: The .svg, .png or .pdf file to write.
            given: Evidence to add to the query's own, as for `ask`.
            method, **sampling: See `Network`.

        Raises:
            QueryError: The method is not a sampler, or the query is of another kind. See also `Network`.

        Example:
            >>> bnet.example("grade").plot_convergence("P(Grade = A)", "run.svg", samples=5000, seed=1).samples
            5000
        """
        evidence = self._evidence(given)
        parsed = self._parse_query(query, evidence)
        options = _options(self.plot_convergence, method, False, sampling)
        asking.check_query(self._engine, parsed)
        return estimating.plot_convergence(self._engine, query, parsed, evidence, options, Path(path))

    def steps(
        self,
        query: str,
        *,
        given: _Given = None,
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
        from bnet.api.explaining import steps

        parsed = self._parse_query(query, given)
        return steps(self._engine, query, parsed, Options(method, exact), format, _order(order))

    def plan(
        self,
        query: str,
        *,
        given: _Given = None,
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
            return plan(self._engine, self._parse_query(query, given), options, _order(order))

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
        given: _Given = None,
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
        given: _Given = None,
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
        subject = self._subject(query, self.variables if candidates is None else candidates)
        return suggestions(subject, candidates, prices, options)

    def sensitivity(self, query: str, *, given: _Given = None) -> Sequence["Sensitivity"]:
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
        given: _Given = None,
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

    def fit(
        self,
        table: Any,
        *,
        alpha: Any = 0,
        ess: float = 0,
        estimate: str = "mean",
        weights: Any = None,
        only: str | Sequence[str] | None = None,
        update: bool = False,
        restarts: int | None = None,
        iterations: int | None = None,
        tolerance: float = 1e-9,
        seed: int | None = 0,
    ) -> "Network":
        """Return a new network whose CPTs are learned from data: those with a `?` or, if there are none, all.

        Complete data are counted. Missing values, latent variables, mixtures and noisy-OR are learned by
        expectation-maximisation (EM).

        Args:
            table: A .csv, .tsv or .parquet file, a data frame, or a mapping from variables to columns.
            alpha: The pseudo-count that is added to every count: 0 is maximum likelihood, and 1 is Laplace
                smoothing. It may map variables to a number, or to one for each state.
            ess: The equivalent sample size of a BDeu prior.
            estimate: `"mean"` for the mean of the parameters' posterior, or `"map"` for its mode.
            weights: A column's name or an array, with the number of cases that each row stands for.
            only: The variables whose CPTs to learn. The others stay as they are.
            update: Whether to add the data to the counts that each row is `worth` already.
            restarts: The number of runs of EM. The default is 5 if the start is random, and else 1.
            iterations: The most iterations in one run of EM. The default is 1,000.
            tolerance: The relative gain in log-likelihood under which EM stops.
            seed: The seed of EM's random starts.

        Raises:
            DataError: The table cannot be read, or does not fit the model.
            QueryError: An option is wrong.
            TooLarge: EM needs more memory than is allowed.

        Example:
            >>> fitted = bnet.example("grade").fit({"Grade": ["A", "B", "B", "C"]})
            >>> fitted.ask("P(Grade = B)")
            0.5
        """
        from bnet.learning.diagrams import chance_part, with_fitted
        from bnet.learning.em import EMOptions
        from bnet.learning.fitting import fit_network
        from bnet.learning.priors import Prior
        from bnet.learning.selection import Selection

        model = require_variables(self._document.model)
        memory_limit = self._engine.memory_limit
        names = None if only is None else listed_names(only)
        selection = Selection(chance_part(model, names), names, Prior(alpha, ess, estimate), update=update)
        em_options = EMOptions(restarts, iterations, tolerance, seed)
        fitted, report = fit_network(selection, table, weights, em_options, self._engine)
        fitted = with_fitted(model, fitted, report)
        return Network(replace(self._document, model=fitted, warnings=()), memory_limit, report)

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

    def hmm(self, name: str | None = None) -> HMM:
        """Return one of the model's `hmm` templates, to run over sequences.

        Args:
            name: The template's name. It can be left out if only one template is not part of another.

        Raises:
            QueryError: There is no such template, or there are several and none is named.

        Example:
            >>> bnet.example("umbrella").hmm()
            <HMM Weather over Rain, Umbrella>
        """
        if self._engine.compiled.always_uses_kernels:
            SCANS.mark_loaded()
            PATHS.mark_loaded()
        return HMM(self._document, name, self._engine.memory_limit)

    def compile(self) -> "Network":
        """Prepare the compiled junction tree code at once, as repeated queries would, and return this network.

        From then on, every job on this network uses its kernels, however small it is. Those of other jobs, such as
        `most_likely` and `predict_proba`, are compiled when they are first used on a machine.

        Example:
            >>> net = bnet.example("burglary")
            >>> net.compile() is net
            True
        """
        self._engine.compiled.compile()
        return self

    def with_memory_limit(self, limit: int | str) -> "Network":
        """Return the same network with another limit on the memory for one query.

        Args:
            limit: A number of bytes, or text such as `"8 GB"`.

        Raises:
            QueryError: The limit is not an amount of memory.

        Example:
            >>> bnet.example("burglary").with_memory_limit(10).plan("P(Alarm)").feasible
            False
        """
        return Network(self._document, parse_memory(limit), self._report)

    def with_constants(self, /, **values: Any) -> "Network":
        """Return the network with other values for some constants, and with all that depends on them changed too.

        Args:
            **values: A number for each constant, or text such as `"1/3"`. A float stands for its shortest decimal.

        Raises:
            QueryError: A constant is unknown, or a value is not a number.
            ModelError: A value makes the model invalid.

        Example:
            >>> net = bnet.loads("const error = 1%; var Wrong; P(Wrong) = error")
            >>> net.with_constants(error="1/3").ask("P(Wrong)", exact=True)
            Fraction(1, 3)
        """
        from bnet.language.constants import read_value, with_constants

        read = {name: read_value(name, value) for name, value in values.items()}
        return Network(with_constants(self._document, read), self._engine.memory_limit)

    def draw(
        self,
        path: str | os.PathLike[str],
        *,
        given: _Given = None,
        do: Mapping[str, Any] | None = None,
        show: str | None = None,
        around: str | Sequence[str] = (),
        radius: int = 1,
        order: Sequence[str] | None = None,
    ) -> None:
        """Write a diagram of the network.

        Args:
            path: The .svg, .png, .pdf or .dot file to write.
            show: `"structure"`, `"tables"` or `"posteriors"` or, with decisions, `"policy"` or `"tree"`. The default
                is posteriors with evidence, and else the structure. `"moral"`, `"triangulated"` and `"junction-tree"`
                are the stages of a junction tree, and a query such as `"independent(A, B | C)"` shows its paths.
            around: Variables, to draw only the part near them.
            radius: How many edges count as near.
            order: For a triangulation or a junction tree, the variables to eliminate first. Min-fill orders the rest.
            given, do: See `Network`.

        Raises:
            BnetError: The file cannot be written.
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> bnet.example("burglary").draw("burglary.svg", given="JohnCalls")
        """
        from bnet.api.drawing import draw

        if show is None and given is not None:
            show = "posteriors"
        evidence, centres, first = self._evidence(given, do), listed_names(around), _order(order) or ()
        draw(self._document, self._engine, Path(path), evidence, show, around=centres, radius=radius, order=first)

    def page(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        given: _Given = None,
        do: Mapping[str, Any] | None = None,
        around: str | Sequence[str] = (),
        radius: int = 1,
    ) -> "Page | None":
        """Write one HTML file in which a reader clicks on states and sees every posterior change, without Python.

        Args:
            path: The .html file to write. Without one, the page is returned, and a notebook shows it.
            given, do: The evidence that the page opens with. See `Network`.
            around, radius: As for `draw`. The answers still take the rest of the model into account.

        Raises:
            BnetError: The file cannot be written.
            QueryError: The page could not give exact answers for some variable. See also `Network`.
            TooLarge: A click would take too long, or there are too many variables to show.

        Example:
            >>> bnet.example("burglary").page("burglary.html", given="JohnCalls")
        """
        from bnet.api.pages import page

        return page(self._engine, path, self._evidence(given, do), listed_names(around), radius)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that needs no other.

        Args:
            path: A file that ends in .bn, .bif, .xmlbif, .net, .xdsl or .uai, with or without .gz.

        Raises:
            BnetError: The file cannot be written, or its format cannot hold this model.

        Example:
            >>> bnet.example("burglary").save("burglary.bif")
            >>> len(bnet.load("burglary.bif").variables)
            5
        """
        registry.write_document(Path(path), self._document)

    def to_pgmpy(self) -> Any:
        """Return the network as a `DiscreteBayesianNetwork` of pgmpy, or as a `LinearGaussianBayesianNetwork`.

        Raises:
            BnetError: The variables are neither all discrete nor all linear Gaussian, or the CPTs are too large.

        Example:
            >>> list(bnet.example("leukemia").to_pgmpy().edges)
            [('Ill', 'Test')]
        """
        from bnet.formats import peers

        return peers.to_pgmpy(self._document.model)

    def to_pyagrum(self) -> Any:
        """Return the network as a `BayesNet` or an `InfluenceDiagram` of pyAgrum, with full CPTs.

        Raises:
            BnetError: The model cannot be written as discrete CPTs.

        Example:
            >>> bnet.example("burglary").to_pyagrum().size()
            5
        """
        from bnet.formats import peers

        return peers.to_pyagrum(self._document.model)

    def _evidence(self, given: _Given, do: Mapping[str, Any] | None = None) -> Evidence:
        if isinstance(given, Evidence):
            return given
        return read_given(self._document, given, do)

    def _parse_query(self, query: str, given: _Given) -> Query:
        return self._document.query(query, None if given is None else self._evidence(given))

    def _query_about(self, target: _Target, given: _Given, do: Mapping[str, Any] | None) -> Query:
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

    def _scores(self, table: Any, target: str | None) -> Iterator[Array]:
        from bnet.learning.prediction import scores

        return scores(self._engine, table, target)

    def __repr__(self) -> str:
        title = f"Network {self.name}" if self.name else "Network"
        return f"<{title} with {summary(self._document.model)}>"

    def _repr_svg_(self) -> str | None:
        from bnet.render.diagram import Diagram
        from bnet.render.images import image

        if not self.variables:
            last_template = list(self._document.model.templates)[-1]
            return self.hmm(last_template)._repr_svg_()
        if len(self.variables) > _LARGEST_IN_A_NOTEBOOK:
            return None
        return image(Diagram(self._engine, read_given(self._document, None)).dot(), "svg").decode()


def _one_name(name: str) -> str:
    names = listed_names(name)
    if len(names) != 1:
        raise QueryError(f"name one variable here, and not {len(names)}")
    return names[0]


def _order(order: Sequence[str] | None) -> tuple[str, ...] | None:
    if isinstance(order, Set):
        raise QueryError("a set has no order; give a list")
    return None if order is None else listed_names(order)


def _options(caller: Callable[..., Any], method: str, exact: bool, sampling: Sampling) -> Options:
    """Return the options of a query, or raise TypeError if the calling method was given a keyword that it lacks."""
    if method == AUTO.method and exact is False and not sampling:
        return AUTO
    unknown = [name for name in sampling if name not in Sampling.__annotations__]
    if not unknown:
        return Options(method, exact, **sampling)
    parameters = inspect.signature(caller).parameters.values()
    known = [*(each.name for each in parameters if each.kind is each.KEYWORD_ONLY), *Sampling.__annotations__]
    hints = {
        "do": "; write an intervention after the bar of the query, as in P(A | do(B = b))",
        "evidence": "; evidence goes in 'given'",
    }
    hint = hints.get(unknown[0]) or did_you_mean(unknown[0], known)
    raise TypeError(f"{caller.__name__}() has no option '{unknown[0]}'; its options are {listing(known, 20)}{hint}")
