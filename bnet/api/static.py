"""The public `Network`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from bnet.analysis.classification import Classification, classify
from bnet.analysis.influence import Influence, influences
from bnet.analysis.information import Suggestion, suggestions
from bnet.analysis.planning import Plan, plan
from bnet.analysis.sensitivity import Sensitivity, sensitivities
from bnet.analysis.subjects import Subject
from bnet.api import asking, estimating
from bnet.api.dynamic import HMM
from bnet.api.evidence import EvidenceLike, read_findings, read_given, read_names
from bnet.api.results import Assignment, Distribution, as_float
from bnet.api.table import Table
from bnet.arrays import Array
from bnet.errors import QueryError, warn
from bnet.files import text_source
from bnet.formats import peers, registry
from bnet.inference.engine import Engine
from bnet.inference.exact.compiled import CompiledModel
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT, parse_memory
from bnet.inference.options import AUTO, Options, Sampling
from bnet.language.document import Document
from bnet.learning.em import EMOptions
from bnet.learning.priors import Prior
from bnet.learning.report import Report
from bnet.learning.selection import Selection
from bnet.model.dag import require_variables
from bnet.model.queries import MapQuery, Posterior
from bnet.render.diagram import Diagram
from bnet.render.images import image, write_image
from bnet.render.text import summary
from bnet.variables import Variable

if TYPE_CHECKING:
    import networkx as nx

_LARGEST_IN_A_NOTEBOOK = 150


class Network:
    """A Bayesian network: immutable, picklable, and safe to query from several threads.

    `given` maps variables to what was observed, or is text such as `"Alarm, Weather != sunny"`.
    `do` maps variables to the states that they are forced into.

    >>> import bnet
    >>> net = bnet.example("burglary")
    >>> round(net.query("Burglary", given={"JohnCalls": True, "MaryCalls": True})["true"], 4)
    0.2842
    """

    __slots__ = ("_document", "_engine", "_report")

    def __init__(
        self, document: Document, memory_limit: int = DEFAULT_MEMORY_LIMIT, report: Report | None = None
    ) -> None:
        """Not public: a network comes from `load`, `loads`, `example` or a `Builder`."""
        compiled = CompiledModel(document.model, memory_limit, expects_loops=True)
        self._document, self._engine, self._report = document, Engine(document.model, memory_limit, compiled), report

    @property
    def name(self) -> str:
        return self._document.model.name

    @property
    def variables(self) -> Mapping[str, Variable]:
        """The variables in the order of declaration, each with its `name` and `states`."""
        return MappingProxyType(self._document.model.variables)

    @property
    def graph(self) -> "nx.DiGraph[str]":
        """A new copy of the graph, with an edge from each parent to its child."""
        return self._document.model.graph()

    @property
    def report(self) -> Report | None:
        """For a network that `fit` returned: the rows used, the gaps, and how EM went."""
        return self._report

    def query(
        self,
        targets: str | Sequence[str],
        *,
        given: EvidenceLike = None,
        do: Mapping[str, Any] | None = None,
        method: str = "auto",
        **sampling: Unpack[Sampling],
    ) -> Distribution:
        """The posterior of a variable, or the joint posterior of several."""
        names = read_names(self._document.model, targets)
        if not names:
            raise QueryError("name at least one variable")
        return asking.distribution(
            self._engine, Posterior(names, read_given(self._document, given, do)), Options(method, False, **sampling)
        )

    def marginals(
        self,
        *,
        given: EvidenceLike = None,
        do: Mapping[str, Any] | None = None,
        method: str = "auto",
        **sampling: Unpack[Sampling],
    ) -> Mapping[str, Distribution]:
        """The posterior of every discrete variable."""
        names = self._document.model.discrete_names
        return asking.marginals(
            self._engine, names, read_given(self._document, given, do), Options(method, False, **sampling)
        )

    def probability(
        self,
        outcome: Mapping[str, Any],
        *,
        given: EvidenceLike = None,
        do: Mapping[str, Any] | None = None,
        method: str = "auto",
        **sampling: Unpack[Sampling],
    ) -> float:
        """The probability of an outcome, or its density if it has continuous readings."""
        evidence, findings = read_given(self._document, given, do), read_findings(self._document.model, outcome)
        options = Options(method, False, **sampling)
        return asking.probability(self._engine, evidence, findings, options, log=False)

    def log_probability(
        self,
        outcome: Mapping[str, Any],
        *,
        given: EvidenceLike = None,
        do: Mapping[str, Any] | None = None,
        method: str = "auto",
        **sampling: Unpack[Sampling],
    ) -> float:
        """The natural logarithm of `probability`, right even where that is too small for a float."""
        evidence, findings = read_given(self._document, given, do), read_findings(self._document.model, outcome)
        options = Options(method, False, **sampling)
        return asking.probability(self._engine, evidence, findings, options, log=True)

    def most_likely(
        self,
        targets: str | Sequence[str] | None = None,
        *,
        given: EvidenceLike = None,
        do: Mapping[str, Any] | None = None,
        method: str = "auto",
        **sampling: Unpack[Sampling],
    ) -> Assignment:
        """The jointly likeliest states of the targets or, without any, of all unobserved variables."""
        model, evidence = self._document.model, read_given(self._document, given, do)
        names = evidence.unobserved(model.discrete_names) if targets is None else read_names(model, targets)
        return asking.assignment(self._engine, MapQuery("map", names, evidence), Options(method, False, **sampling))

    def ask(self, query: str, *, exact: bool = False, method: str = "auto", **sampling: Unpack[Sampling]) -> Any:
        """Answer a query in the language's notation. A number is a float, or with `exact` a `Fraction`."""
        reply = asking.reply(self._engine, self._document.question(query), Options(method, exact, **sampling))
        return as_float(reply) if isinstance(reply, Fraction) and not exact else reply

    def sample(
        self, count: int, *, given: EvidenceLike = None, do: Mapping[str, Any] | None = None, seed: int | None = None
    ) -> Table:
        """Independent cases, drawn exactly from the network or from its posterior."""
        return asking.sample(self._engine, read_given(self._document, given, do), count, seed)

    def plot_convergence(
        self,
        query: str,
        path: str | os.PathLike[str],
        *,
        method: str = "likelihood-weighting",
        **sampling: Unpack[Sampling],
    ) -> Any:
        """Answer a query by sampling, and plot the estimate and its interval against the samples."""
        question, options = self._document.question(query), Options(method, False, **sampling)
        return estimating.plot_convergence(self._engine, query, question, options, Path(path))

    def steps(self, query: str, *, exact: bool = False, method: str = "auto", format: str = "text") -> str:
        """The worked solution of a query, as `text`, `markdown` or `latex`."""
        return asking.steps(self._engine, query, self._document.question(query), Options(method, exact), format)

    def plan(self, query: str, *, exact: bool = False, method: str = "auto") -> Plan:
        """How a query would be answered, and at what cost, without answering it."""
        return plan(self._engine, self._document.question(query), Options(method, exact))

    def why(
        self, target: str, *, given: EvidenceLike = None, do: Mapping[str, Any] | None = None
    ) -> Sequence[Influence]:
        """The findings, ranked by how far each moves a variable or an event."""
        return influences(self._subject(target, given, do), AUTO)

    def next(
        self,
        target: str,
        *,
        given: EvidenceLike = None,
        do: Mapping[str, Any] | None = None,
        among: Sequence[str] | None = None,
        costs: Mapping[str, float] | None = None,
    ) -> Sequence[Suggestion]:
        """The unobserved variables, ranked by what each would tell about the target for its cost."""
        candidates = [among] if isinstance(among, str) else among
        return suggestions(self._subject(target, given, do), candidates, costs or {}, AUTO)

    def sensitivity(self, query: str) -> Sequence[Sensitivity]:
        """The model's numbers, ranked by the size of a probability's derivative by each."""
        return sensitivities(Subject.of(self._engine, self._document.question(query)))

    def classify(
        self,
        target: str,
        *,
        over: str,
        given: EvidenceLike = None,
        do: Mapping[str, Any] | None = None,
        seed: int | None = None,
    ) -> Classification:
        """What the MAP, maximum-likelihood, Bayes-optimal and Gibbs classifiers say, with `over` as the hypothesis."""
        return classify(self._subject(target, given, do), over, seed)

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
        """A new network, with the `?` tables learned from a table of data or, if there are none, all tables."""
        from bnet.learning.fitting import fit_network  # It loads Arrow.

        require_variables(self._document.model)
        names, limit = [only] if isinstance(only, str) else only, self._engine.memory_limit
        selection = Selection(self._document.model, names, Prior(alpha, ess, estimate), update=update)
        model, report = fit_network(selection, table, weights, EMOptions(restarts, iterations, tolerance, seed), limit)
        return Network(replace(self._document, model=model, warnings=()), limit, report)

    def predict_proba(self, table: Any, target: str) -> Array:
        """The target's posterior for each row, by states. Any cell may be missing; the target's own are ignored."""
        return self._scores(table, read_names(self._document.model, [target])[0])

    def predict(self, table: Any, target: str) -> Array:
        """The target's likeliest state for each row."""
        likeliest = self.predict_proba(table, target).argmax(axis=1)
        return np.asarray(np.array(self._document.model.states(target), object)[likeliest])

    def log_likelihood(self, table: Any) -> Array:
        """The natural logarithm of the probability of each row."""
        return self._scores(table, None)[:, 0]

    def hmm(self, name: str | None = None) -> HMM:
        """One of the model's templates. The name can be left out if only one is not part of another."""
        return HMM(self._document, name, self._engine.memory_limit)

    def compile(self) -> "Network":
        """Prepare the fast path now, as repeated queries would by themselves. Returns this network."""
        self._engine.compiled.build()
        return self

    def with_memory_limit(self, limit: int | str) -> "Network":
        """The same network with another limit for one query, in bytes or as text such as `"8 GB"`."""
        return Network(self._document, parse_memory(limit), self._report)

    def draw(
        self,
        path: str | os.PathLike[str],
        *,
        given: EvidenceLike = None,
        do: Mapping[str, Any] | None = None,
        show: str | None = None,
        around: str | Sequence[str] = (),
        radius: int = 1,
    ) -> None:
        """Write a diagram that shows `structure`, `tables` or, as it does with evidence, `posteriors`."""
        centres = [around] if isinstance(around, str) else list(around)
        if show is None and given is not None:
            show = "posteriors"
        diagram = Diagram(self._engine, read_given(self._document, given, do), show, centres, radius)
        write_image(Path(path), diagram.dot())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that needs no other, in the format that its extension names."""
        registry.write_document(Path(path), self._document)

    def to_pgmpy(self) -> Any:
        """As a `DiscreteBayesianNetwork`, with full tables."""
        return peers.to_pgmpy(self._document.model)

    def to_pyagrum(self) -> Any:
        """As a `BayesNet`, with full tables."""
        return peers.to_pyagrum(self._document.model)

    def _scores(self, table: Any, target: str | None) -> Array:
        from bnet.learning.prediction import scores  # It loads Arrow and the kernels.

        return np.concatenate(list(scores(self._document.model, table, target, self._engine.memory_limit)))

    def _subject(self, target: str, given: EvidenceLike, do: Mapping[str, Any] | None) -> Subject:
        evidence = read_given(self._document, given, do)
        if target in self._document.model.discrete:
            return Subject.of(self._engine, Posterior((target,), evidence))
        return Subject.of(self._engine, self._document.question(f"P({target})", evidence))

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self._document, self._engine.memory_limit, self._report)

    def __repr__(self) -> str:
        return f"<Network {self.name + ' ' if self.name else ''}with {summary(self._document.model)}>"

    def _repr_svg_(self) -> str | None:
        if not self.variables:
            return self.hmm(list(self._document.model.templates)[-1])._repr_svg_()
        if len(self.variables) > _LARGEST_IN_A_NOTEBOOK:
            return None
        return image(Diagram(self._engine, read_given(self._document, None)).dot(), "svg").decode()


def load(path: str | os.PathLike[str]) -> Network:
    """Read a model from a file, whose extension tells the format."""
    return _warned(registry.read_file(Path(path)))


def loads(text: str, format: str = "bn") -> Network:
    """Read a model from text."""
    return _warned(registry.read_text(text_source("<text>", text), format))


def from_pgmpy(model: Any) -> Network:
    """From a `DiscreteBayesianNetwork`. Its names and states become strings."""
    return _warned(peers.from_pgmpy(model))


def from_pyagrum(model: Any) -> Network:
    """From a `BayesNet`."""
    return _warned(peers.from_pyagrum(model))


def example(name: str) -> Network:
    """One of the models that come with bnet, such as `"burglary"`."""
    return load(registry.example_path(name))


def _warned(document: Document) -> Network:
    for message in document.warnings:
        warn(message)
    return Network(document)
