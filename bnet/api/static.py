"""The public `Network`: what it is, and the networks that it gives rise to. `network_methods` has its other jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import networkx as nx

from bnet.api.dynamic import HMM
from bnet.api.evidence import listed_names, read_given
from bnet.api.network_methods.decisions import DecisionMethods
from bnet.api.network_methods.explanations import ExplanationMethods
from bnet.api.network_methods.outputs import OutputMethods
from bnet.api.network_methods.queries import QueryMethods
from bnet.api.network_methods.tables import TableMethods
from bnet.inference.limits import parse_memory
from bnet.kernels.loading import PATHS, SCANS
from bnet.learning.report import Report
from bnet.model.dag import require_variables
from bnet.model.views import network_graph
from bnet.render.text import summary
from bnet.variables import Variable

if TYPE_CHECKING:
    from bnet.analysis.sizes import ParameterCount

_LARGEST_IN_A_NOTEBOOK = 150


class Network(QueryMethods, DecisionMethods, ExplanationMethods, TableMethods, OutputMethods):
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

    __slots__ = ()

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
