"""The public `HMM`. So that bnet starts quickly, its methods import what they need when they are called."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar, overload

import networkx as nx

from bnet.api.arrays import GaussianArrays, arrays_of, template_from
from bnet.api.evidence import listed_names
from bnet.api.sequences import (
    many_sequences,
    one_sequence,
    sequences_by,
    subject_title,
    weighted_variables,
    whole_sequence,
)
from bnet.api.table import Table
from bnet.arrays import Array
from bnet.data.columns import Column, joined
from bnet.data.records import Records, concatenated
from bnet.diagnostics import as_query_errors
from bnet.errors import DataError, ImpossibleEvidence, QueryError, TooLarge
from bnet.formats import registry
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT, parse_memory, require_memory
from bnet.inference.options import require_whole
from bnet.language.declarations import MAX_VARIABLES
from bnet.language.document import Document
from bnet.learning.report import Report
from bnet.model.templates import find_template, latent_in, model_of_template, unrolled
from bnet.model.views import template_graph
from bnet.notation import listing
from bnet.pickling import Pickled
from bnet.variables import Variable

if TYPE_CHECKING:
    from bnet.api.scanning import Methods, StatePath, Tracker
    from bnet.api.static import Network
    from bnet.inference.temporal.chain import Chain
    from bnet.learning.scoring import TableScores

_Result = TypeVar("_Result")

_STEPS_IN_A_BATCH = 2**14
_MOST_STATES_IN_A_NOTEBOOK = 150


class HMM(Pickled):
    """A hidden Markov model, Kalman filter or dynamic Bayesian network: immutable, picklable, and thread-safe.

    An HMM comes from `Network.hmm` or from `HMM.from_arrays`.

    Many methods share these arguments:
        sequence: The observations. It maps variables to lists, with None for a missing value, or to arrays: of floats
            with NaN, or of positions of states with -1. A list may hold a `Likelihood` for an uncertain step. It may
            also be a table with a row for each step, or text such as `"Umbrella = [true, ?, false]"`.
        by: The column of a table that names each row's subject. Each subject's rows, in their order, are one sequence,
            and the method returns a dict from each subject to its result.

    Every method that takes a sequence can raise these errors:
        QueryError: A variable or state is unknown, a CPT has not been learned, or no exact method applies.
        DataError: The table cannot be read, or holds several sequences and `by` is not given.
        ImpossibleEvidence: The sequence has probability 0.
        TooLarge: The answer needs more memory than is allowed.

    Example:
        >>> import bnet
        >>> weather = bnet.example("umbrella").hmm()
        >>> weather.smooth({"Umbrella": [True, None, False]})["Rain"][:, 0].round(3).tolist()
        [0.778, 0.469, 0.133]
    """

    def __init__(self, document: Document, name: str | None, memory_limit: int, report: Report | None = None) -> None:
        """Wrap one template of a document. This is not public."""
        self._document, self._memory_limit, self._report = document, memory_limit, report
        self._template = find_template(document.model, name)

    @classmethod
    def from_arrays(
        cls,
        start: Any,
        transition: Any,
        emission: Any = None,
        *,
        means: Any = None,
        deviations: Any = None,
        covariances: Any = None,
        weights: Any = None,
        states: Sequence[str] | None = None,
        symbols: Sequence[str] | None = None,
    ) -> "HMM":
        """Make an HMM with the hidden variable `State` and the observed variable `Symbol`.

        Args:
            start: The initial distribution, with a number for each state.
            transition: The transition matrix, of states by next states. It may be a SciPy sparse matrix.
            emission: For discrete observations, the emission matrix, of states by symbols.
            means, deviations: For Gaussian observations, arrays of states by any dimensions.
            covariances: In place of `deviations`, an array of states by dimensions by dimensions.
            weights: For a Gaussian mixture, an array of states by components. The other arrays of the normals
                then have that axis of components too.
            states, symbols: The names of the states and of the symbols. The default is 0, 1 and so on. A pandas Series
                or data frame is read by its labels.

        Raises:
            ModelError: The shapes disagree, a row is not a distribution, or a covariance is not positive definite.

        Example:
            >>> hmm = bnet.HMM.from_arrays([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.3, 0.7]])
            >>> hmm.viterbi({"Symbol": [1, 1]}).states["State"]
            ['1', '1']
        """
        template = template_from(
            start, transition, emission, GaussianArrays(means, deviations, weights, covariances), states, symbols
        )
        return cls(Document(model_of_template(template)), None, DEFAULT_MEMORY_LIMIT)

    def to_arrays(self) -> dict[str, Any]:
        """Return the arguments of `from_arrays` that would make this HMM, by their names.

        Raises:
            QueryError: The template is more than one hidden variable with its emissions.

        Example:
            >>> bnet.example("umbrella").hmm().to_arrays()["transition"].tolist()
            [[0.7, 0.3], [0.3, 0.7]]
        """
        return arrays_of(self._template)

    @property
    def name(self) -> str:
        """The name of the template.

        Example:
            >>> bnet.example("umbrella").hmm().name
            'Weather'
        """
        return self._template.name

    @property
    def variables(self) -> Mapping[str, Variable]:
        """The variables of one time step, each with its `name`, `states` and `about`.

        Example:
            >>> bnet.example("casino").hmm().variables["Die"].states
            ('fair', 'loaded')
        """
        return MappingProxyType(self._template.variables)

    @property
    def graph(self) -> "nx.DiGraph[str]":
        """A new copy of the DAG of one time step, with a node such as `X[t]` for each variable and `X[t-1]` for a lag.

        A node has the attributes `variable`, `lag` and `states`, and an edge has its parent's `lag`.

        Example:
            >>> sorted(bnet.example("umbrella").hmm().graph.edges)
            [('Rain[t-1]', 'Rain[t]'), ('Rain[t]', 'Umbrella[t]')]
        """
        return template_graph(self._template)

    @property
    def report(self) -> Report | None:
        """The steps used, the missing values and the course of training if `fit` returned this HMM, and else None.

        Example:
            >>> weather = bnet.example("umbrella").hmm()
            >>> weather.fit({"Rain": [True, False], "Umbrella": [True, False]}, alpha=1).report.rows
            2
        """
        return self._report

    def filter(self, sequence: Any, *, by: str | None = None) -> Mapping[Any, Any]:
        """Return the posterior at each step given the observations up to that step, by a forward pass.

        The result maps each discrete variable to an array of steps by states, and each real variable to an object
        with the arrays `mean` and `sd` and the method `quantile`. Only a Kalman filter lists those among the keys.

        Args:
            sequence, by: See `HMM`.

        Raises:
            QueryError, DataError, ImpossibleEvidence, TooLarge: See `HMM`.

        Example:
            >>> weather = bnet.example("umbrella").hmm()
            >>> weather.filter({"Umbrella": [True, True]})["Rain"].round(3).tolist()
            [[0.818, 0.182], [0.883, 0.117]]
        """

        def filtered(records: Records) -> Mapping[str, Any]:
            scans = self._methods.for_steps(records)
            return scans.filter(scans.start(), records)

        return self._run(filtered, sequence, by)

    def filter_batches(self, sequence: Any) -> Iterator[Mapping[str, Any]]:
        """Return the posteriors of `filter` as a stream of runs of steps, in memory that does not grow with a table.

        Args:
            sequence: See `HMM`.

        Raises:
            QueryError, DataError, ImpossibleEvidence, TooLarge: See `HMM`. They may arise while the stream is read.

        Example:
            >>> weather = bnet.example("umbrella").hmm()
            >>> sum(len(batch["Rain"]) for batch in weather.filter_batches({"Umbrella": [True] * 50_000}))
            50000
        """
        scans, chunks = self._methods.for_pieces(one_sequence(self._template, sequence))
        forward, length = scans.start(), min(_STEPS_IN_A_BATCH, max(scans.most_steps, 1))
        return (scans.filter(forward, batch) for chunk in chunks for batch in chunk.pieces(length))

    def track(self) -> "Tracker":
        """Return an online filter, which takes one observation at a time in constant memory.

        It has the method `update` and the property `log_likelihood`.

        Raises:
            QueryError: A CPT has not been learned.

        Example:
            >>> tracker = bnet.example("umbrella").hmm().track()
            >>> tracker.update({"Umbrella": True})["Rain"].round(3).tolist()
            [0.818, 0.182]
        """
        from bnet.api.scanning import Tracker

        return Tracker(self._methods, self._document)

    def predict(self, sequence: Any, steps: int = 1, *, by: str | None = None) -> Mapping[Any, Any]:
        """Return the posterior at each of the steps after a sequence, given that the sequence goes on so long.

        The result is like that of `filter`.

        Args:
            sequence, by: See `HMM`.
            steps: How many steps to look ahead.

        Raises:
            QueryError, DataError, ImpossibleEvidence, TooLarge: See `HMM`.

        Example:
            >>> weather = bnet.example("umbrella").hmm()
            >>> weather.predict({"Umbrella": [True]}, steps=2)["Rain"].round(3).tolist()
            [[0.627, 0.373], [0.551, 0.449]]
        """
        require_whole("steps", steps, least=1)

        def predicted(whole: Iterable[Records]) -> Mapping[str, Any]:
            scans, pieces = self._methods.for_pieces(whole, prefers_chain=True)
            forward = scans.start()
            scans.skim(forward, pieces)
            return scans.predict(forward, steps)

        if by is None:
            return predicted(one_sequence(self._template, sequence))
        return self._by_subject(lambda records: predicted([records]), sequence, by, rows_each=steps)

    def forecast(self, sequence: Any, steps: int = 1, *, by: str | None = None) -> Mapping[Any, Any]:
        """Return the posterior of every variable, emitted ones included, at each of the steps after a sequence.

        The result maps each discrete variable to an array of steps by states, and each real one to an object with the
        arrays `mean` and `sd` and the method `quantile`.

        Args:
            sequence, by: See `HMM`.
            steps: How many steps to look ahead.

        Raises:
            QueryError, DataError, ImpossibleEvidence, TooLarge: See `HMM`.

        Example:
            >>> flow = bnet.example("river").hmm().forecast({"Flow": [1120, 1160]}, steps=2)["Flow"]
            >>> flow.mean.round(1).tolist(), flow.sd.round(1).tolist()
            ([1130.7, 1130.7], [154.8, 159.4])
        """
        require_whole("steps", steps, least=1)

        def forecast(records: Records) -> Mapping[str, Any]:
            return self._methods.for_steps(records, prefers_chain=True).forecast(records, steps)

        return self._run(forecast, sequence, by, rows_each=steps)

    def smooth(self, sequence: Any, *, by: str | None = None) -> Mapping[Any, Any]:
        """Return the posterior at each step given the whole sequence, by forward-backward or a Kalman smoother.

        The result is like that of `filter`.

        Args:
            sequence, by: See `HMM`.

        Raises:
            QueryError, DataError, ImpossibleEvidence, TooLarge: See `HMM`.

        Example:
            >>> weather = bnet.example("umbrella").hmm()
            >>> weather.smooth({"Umbrella": [True, True]})["Rain"].round(3).tolist()
            [[0.883, 0.117], [0.883, 0.117]]
        """
        return self._run(lambda records: self._methods.for_steps(records).smooth(records), sequence, by)

    @overload
    def log_likelihood(self, sequence: Any, *, by: None = None) -> float: ...
    @overload
    def log_likelihood(self, sequence: Any, *, by: str) -> dict[Any, float]: ...
    def log_likelihood(self, sequence: Any, *, by: str | None = None) -> float | dict[Any, float]:
        """Return the natural logarithm of the probability or density of a sequence, or `-inf` if it is impossible.

        Args:
            sequence, by: See `HMM`.

        Raises:
            QueryError, DataError, TooLarge: See `HMM`.

        Example:
            >>> round(bnet.example("umbrella").hmm().log_likelihood("Umbrella = [true]"), 4)
            -0.5978
        """
        if by is None:
            return self._log_likelihood(one_sequence(self._template, sequence))
        return self._by_subject(lambda records: self._log_likelihood([records]), sequence, by, rows_each=0)

    def score(self, sequences: Any, *, score: str = "bic", by: str | None = None) -> float:
        """Return how well the HMM, with its own numbers, explains some sequences for its size. Higher is better.

        Args:
            sequences, by: As for `fit`.
            score: `"bic"` is the log-likelihood minus (ln N)/2 for each free parameter, where N is the number of steps
                in all the sequences. `"aic"` takes 1 for each, and `"log-likelihood"` takes nothing.

        Raises:
            QueryError, DataError, TooLarge: See `HMM`.

        Example:
            >>> round(bnet.example("umbrella").hmm().score("Umbrella = [true]", score="aic"), 4)
            -5.5978
        """
        return self._scores(sequences, [score], by).scores[score]

    @overload
    def viterbi(self, sequence: Any, *, beam: float | None = None, by: None = None) -> "StatePath": ...
    @overload
    def viterbi(self, sequence: Any, *, beam: float | None = None, by: str) -> dict[Any, "StatePath"]: ...
    def viterbi(self, sequence: Any, *, beam: float | None = None, by: str | None = None) -> Any:
        """Return the most probable path of the hidden variables, with its `states`, `positions` and `log_probability`.

        Args:
            sequence, by: See `HMM`.
            beam: Drop the paths that fall so far behind the best in log-probability. This may miss the best path.

        Raises:
            QueryError, DataError, ImpossibleEvidence, TooLarge: See `HMM`.

        Example:
            >>> bnet.example("umbrella").hmm().viterbi("Umbrella = [true, true, false]").states["Rain"]
            ['true', 'true', 'false']
        """
        return self._run(lambda records: self._state_paths(records, 1, beam)[0], sequence, by)

    @overload
    def best_paths(
        self, sequence: Any, count: int, *, beam: float | None = None, by: None = None
    ) -> list["StatePath"]: ...
    @overload
    def best_paths(
        self, sequence: Any, count: int, *, beam: float | None = None, by: str
    ) -> dict[Any, list["StatePath"]]: ...
    def best_paths(self, sequence: Any, count: int, *, beam: float | None = None, by: str | None = None) -> Any:
        """Return the most probable paths, best first, each as `viterbi` returns one.

        Args:
            count: The number of paths. There are fewer if no more are possible.
            sequence, beam, by: As for `viterbi`.

        Raises:
            QueryError, DataError, ImpossibleEvidence, TooLarge: See `HMM`.

        Example:
            >>> paths = bnet.example("umbrella").hmm().best_paths("Umbrella = [true, false]", 2)
            >>> [path.states["Rain"] for path in paths]
            [['true', 'false'], ['false', 'false']]
        """
        return self._run(lambda records: self._state_paths(records, count, beam), sequence, by)

    def stationary(self) -> Mapping[str, Any]:
        """Return each variable's stationary distribution: the share of the time in each state in the long run.

        With a Kalman filter, each real variable has its `mean` and `sd` in the long run.

        Raises:
            QueryError: The template has an end, or not just one stationary distribution.
            TooLarge: The hidden variables have too many joint states.

        Example:
            >>> bnet.example("casino").hmm().stationary()["Die"].round(3).tolist()
            [0.667, 0.333]
        """
        return self._methods.for_steps(Records(0, {})).stationary()

    def sample(self, steps: int, *, seed: int | None = None) -> Table:
        """Return one random sequence, as a table with a row for each step.

        Args:
            steps: The length of the sequence. It is shorter if it reaches the template's end.
            seed: A whole number that makes the sequence repeatable.

        Raises:
            QueryError: A CPT has not been learned, or an argument is not a whole number.
            TooLarge: The table needs more memory than is allowed.

        Example:
            >>> rolls = bnet.example("casino").hmm().sample(100, seed=1)
            >>> len(rolls), list(rolls)
            (100, ['Die', 'Roll'])
        """
        batches = self._random_sequence(steps, seed)
        # Each value is held twice while the batches are joined.
        bytes_per_step = sum(2 if each.states else 16 * (each.dimensions or 1) for each in self.variables.values())
        require_memory(steps * bytes_per_step, self._memory_limit, is_exact=False)
        return Table([joined(parts) for parts in zip(*batches, strict=True)])

    def sample_batches(self, steps: int, *, seed: int | None = None) -> Iterator[Table]:
        """Return the sequence of `sample` as a stream of one or more tables, in memory that does not grow with it.

        Args:
            steps, seed: As for `sample`.

        Raises:
            QueryError: As for `sample`.

        Example:
            >>> sum(len(batch) for batch in bnet.example("casino").hmm().sample_batches(100_000))
            100000
        """
        return map(Table, self._random_sequence(steps, seed))

    def unroll(self, steps: int) -> "Network":
        """Return the first time steps as an ordinary network, in which each variable is a plate.

        Args:
            steps: The number of time steps.

        Raises:
            QueryError: `steps` is not a positive whole number, or the network would have too many variables.

        Example:
            >>> net = bnet.example("umbrella").hmm().unroll(2)
            >>> round(net.ask("P(Rain[1] | Umbrella[0], Umbrella[1])"), 3)
            0.883
        """
        from bnet.api.static import Network

        require_whole("steps", steps, least=1)
        if steps * len(self.variables) > MAX_VARIABLES:
            raise QueryError(f"a network can have {MAX_VARIABLES:,} variables, with the members of its plates")
        latent = latent_in(self._document.model, self._template)
        return Network(Document(unrolled(self._template, steps, latent)), self._memory_limit)

    def fit(
        self,
        sequences: Any,
        *,
        alpha: Any = 0,
        ess: float = 0,
        estimate: str = "mean",
        only: str | Sequence[str] | None = None,
        update: bool = False,
        restarts: int | None = None,
        iterations: int | None = None,
        tolerance: float = 1e-9,
        seed: int | None = 0,
        by: str | None = None,
    ) -> "HMM":
        """Return a new HMM whose CPTs are learned by EM (Baum-Welch): those with a `?` or, if there are none, all.

        Args:
            sequences: One sequence, a list of them, or a table whose column `sequence` tells them apart.
            by: The column of a table that names each row's subject, whose rows are then one sequence.
            only: The CPTs to learn, such as `"Umbrella"` or `"Rain[0]"`. The others stay as they are.
            alpha, ess, estimate, update, restarts, iterations, tolerance, seed: As for `Network.fit`.

        Raises:
            QueryError, DataError, ImpossibleEvidence, TooLarge: See `HMM`.

        Example:
            >>> days = {"Rain": [True, True], "Umbrella": [True, False]}
            >>> fitted = bnet.example("umbrella").hmm().fit(days, only="Umbrella", alpha=1)
            >>> fitted.to_arrays()["emission"][0].tolist()
            [0.5, 0.5]
        """
        from bnet.learning.baum_welch import train_template
        from bnet.learning.em import EMOptions
        from bnet.learning.priors import Prior
        from bnet.learning.template_fitting import fit_template

        data, unused = many_sequences(self._template, sequences, by)
        names = None if only is None else listed_names(only)
        if not any(records.count and records.columns for records in data.values()):
            raise DataError("there are no steps to learn from")
        prior, options = Prior(alpha, ess, estimate), EMOptions(restarts, iterations, tolerance, seed)
        train = train_template
        if self._template.model.is_hybrid and self._methods.needs_kalman(
            concatenated([*data.values()]), prefers_chain=True
        ):
            from bnet.learning.kalman import train_kalman as train
        model, report = fit_template(
            train, self._document.model, self.name, data, names, prior, update, options, self._memory_limit
        )
        if unused:
            report = replace(report, _notes=[*report._notes, f"columns not used: {listing(unused)}"])
        return HMM(replace(self._document, model=model, warnings=()), self.name, self._memory_limit, report)

    def with_memory_limit(self, limit: int | str) -> "HMM":
        """Return the same HMM with another limit on the memory for one answer.

        Args:
            limit: A number of bytes, or text such as `"8 GB"`.

        Raises:
            QueryError: The limit is not an amount of memory.

        Example:
            >>> bnet.example("umbrella").hmm().with_memory_limit("8 GB")
            <HMM Weather over Rain, Umbrella>
        """
        return HMM(self._document, self.name, parse_memory(limit), self._report)

    def draw(self, path: str | os.PathLike[str], *, given: Any = None, show: str | None = None) -> None:
        """Write a diagram of the template, or a chart of what it infers from a sequence.

        Args:
            path: The .svg, .png or .pdf file to write, or for a diagram a .dot file.
            given: A sequence. See `HMM`.
            show: Without a sequence, `"states"` or `"slices"`; the default is the way that the template is written.
                With one, `"posteriors"`, which is the default, or `"trellis"`.

        Raises:
            QueryError: The view is unknown, or does not go with `given`. See also `HMM`.
            BnetError: The file cannot be written.

        Example:
            >>> bnet.example("casino").hmm().draw("casino.svg", show="states")
        """
        from bnet.api.real_steps import for_chart
        from bnet.inference.temporal.soft_evidence import certain_states
        from bnet.render.images import write_image
        from bnet.render.sequences import plot_beliefs, plot_trellis
        from bnet.render.templates import TEMPLATE_VIEWS, template_dot

        view = show or None
        if view is None and given is not None:
            view = "posteriors"
        if view not in (None, *TEMPLATE_VIEWS):
            raise QueryError(f"a template can show {listing(TEMPLATE_VIEWS)}, but not '{view}'")
        needs_sequence = view in ("posteriors", "trellis")
        has_sequence = given is not None
        if needs_sequence != has_sequence:
            raise QueryError("posteriors and a trellis need a sequence, and the other views take none")
        if given is None:
            write_image(Path(path), template_dot(self._template, view))
        elif view == "posteriors":
            smoothed = self.smooth(given)
            plot_beliefs(
                Path(path), "smoothed", self.variables, for_chart(smoothed, self._methods.of_interest(smoothed))
            )
        else:
            records = whole_sequence(self._template, given)
            best_path, _ = self._decoded(records, 1, None)[0]
            beliefs = self._methods.discrete.smoothed(records)
            weighted = weighted_variables(self.variables, records)
            certain = {name: certain_states(records.columns[name]) for name in weighted}
            labelled = replace(records, columns={**records.columns, **certain})
            plot_trellis(Path(path), self._chain, labelled, beliefs, best_path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model that this template belongs to.

        Args:
            path: A .bn file.

        Raises:
            BnetError: The file cannot be written, or its format cannot hold a template.

        Example:
            >>> bnet.example("casino").hmm().save("casino.bn")
            >>> bnet.load("casino.bn").hmm().name
            'Casino'
        """
        registry.write_document(Path(path), self._document)

    @cached_property
    def _methods(self) -> "Methods":
        from bnet.api.scanning import Methods

        return Methods(self._template, self._memory_limit)

    @property
    def _chain(self) -> "Chain":
        return self._methods.discrete.chain

    def _run(
        self, operation: Callable[[Records], _Result], sequence: Any, by: str | None, rows_each: int | None = None
    ) -> _Result | dict[Any, _Result]:
        """Return an operation's result for a whole sequence or, with `by`, for that of each subject."""
        if by is None:
            return operation(whole_sequence(self._template, sequence))
        return self._by_subject(operation, sequence, by, rows_each)

    def _by_subject(
        self, operation: Callable[[Records], _Result], table: Any, by: str, rows_each: int | None
    ) -> dict[Any, _Result]:
        """Return the result for each subject. One has `rows_each` rows of posteriors, or else one for each step."""
        self._methods.require_learned()
        sequences, _ = sequences_by(self._template, table, by)
        rows = sum(records.count if rows_each is None else rows_each for records in sequences.values())
        # The posteriors of an emitted variable are made only when they are asked for.
        parents = [each for name, each in self.variables.items() if self._template.model.graph.out_degree(name)]
        numbers = sum(len(each.states) or 2 * max(each.dimensions, 1) for each in parents)
        require_memory(8 * rows * numbers, self._memory_limit, is_exact=False)
        results = {}
        for subject, records in sequences.items():
            try:
                results[subject] = operation(records)
            except (QueryError, ImpossibleEvidence, TooLarge) as error:
                error.args = (f"{subject_title(by, subject)}: {error}",)
                raise
        return results

    def _log_likelihood(self, sequence: Iterable[Records]) -> float:
        scans, pieces = self._methods.for_pieces(sequence)
        return scans.log_likelihood(pieces)

    def _scores(self, sequences: Any, names: Sequence[str], by: str | None) -> "TableScores":
        """Return the named scores of some sequences, with the numbers of steps and of parameters."""
        from bnet.learning.criteria import LIKELIHOOD_SCORES, free_parameters, penalised, require_score
        from bnet.learning.scoring import TableScores

        for name in names:
            require_score(name, LIKELIHOOD_SCORES)
        data, unused = many_sequences(self._template, sequences, by)
        steps = sum(records.count for records in data.values())
        if steps == 0:
            raise DataError("there are no steps to score")
        logs = {title: self._log_likelihood([records]) for title, records in data.items()}
        total, parameters = math.fsum(logs.values()), free_parameters(self._template.model)
        scores = {name: penalised(name, total, parameters, steps) for name in names}
        impossible = listing(title for title, value in logs.items() if value == -math.inf)
        return TableScores(scores, parameters, steps, empty_rows=0, unused_columns=unused, impossible_rows=impossible)

    def _state_paths(self, records: Records, count: int, beam: float | None) -> list["StatePath"]:
        from bnet.api.scanning import StatePath

        return [StatePath.through(self._chain, *each) for each in self._decoded(records, count, beam)]

    def _random_sequence(self, steps: int, seed: int | None) -> Iterator[list[Column]]:
        if not self._template.model.is_hybrid:
            from bnet.inference.sampling.sequences import random_sequence

            return random_sequence(self._chain, steps, seed)

        from bnet.inference.kalman.simulation import hybrid_sequence

        self._methods.require_learned()
        return _with_query_errors(hybrid_sequence(self._template, steps, seed))

    def _decoded(self, records: Records, count: int, beam: float | None) -> list[tuple[Array, float]]:
        """Return the best paths, each as an array of joint hidden states with its log-probability."""
        from bnet.inference.temporal.forward_backward import whole_likelihoods
        from bnet.inference.temporal.viterbi import best_paths

        self._methods.require_path_of_states(records)
        require_whole("the number of paths", count, least=1)
        bytes_per_path = 4 * records.count + 200 * min(count, records.count + 1)
        require_memory(count * bytes_per_path, self._memory_limit, is_exact=False)
        if beam is not None and not (isinstance(beam, Real) and 0 < beam <= math.inf):
            raise QueryError(f"a beam is a positive number, not {beam!r}")
        likelihoods = whole_likelihoods(self._chain, records, self._memory_limit)
        return list(best_paths(self._chain, likelihoods, count, beam))

    def __repr__(self) -> str:
        return f"<HMM {self.name} over {listing(self.variables)}>"

    def _repr_svg_(self) -> str | None:
        from bnet.render.images import image
        from bnet.render.templates import template_dot

        if sum(len(variable.states) for variable in self.variables.values()) >= _MOST_STATES_IN_A_NOTEBOOK:
            return None
        return image(template_dot(self._template, None), "svg").decode()


def _with_query_errors(batches: Iterator[list[Column]]) -> Iterator[list[Column]]:
    with as_query_errors():
        yield from batches
