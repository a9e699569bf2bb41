"""The methods of a network that answer queries and draw samples."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, Unpack

from bnet.api import asking, estimating
from bnet.api.cases import Cases
from bnet.api.density import Density
from bnet.api.evidence import read_names, read_outcome
from bnet.api.network_methods.base import Given, NetworkBase
from bnet.api.results import Assignment
from bnet.api.table import Table
from bnet.errors import QueryError, did_you_mean
from bnet.expressions.arithmetic import is_inexact
from bnet.inference.options import AUTO, Options, Sampling
from bnet.model.queries import MapQuery, Posterior
from bnet.notation import Measured, as_float, listing

_Series = Iterable[Any]


class QueryMethods(NetworkBase):
    """Probabilities, distributions, likeliest states and samples, under evidence and interventions."""

    __slots__ = ()

    def query(
        self,
        targets: str | Sequence[str],
        *,
        given: Given = None,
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
        given: Given = None,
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
        given: Given = None,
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
        given: Given = None,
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
        given: Given = None,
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
        given: Given = None,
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

    def sweep(
        self,
        query: str,
        /,
        *,
        given: Given | _Series = None,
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
        self, count: int, *, given: Given = None, do: Mapping[str, Any] | None = None, seed: int | None = None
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
        self, count: int, *, given: Given = None, do: Mapping[str, Any] | None = None, seed: int | None = None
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
        given: Given = None,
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
