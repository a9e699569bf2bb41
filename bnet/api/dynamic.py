"""The public `HMM`. Its methods import the kernels when they are first called."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from bnet.api.arrays import arrays_of, template_from
from bnet.api.sequences import many_sequences, one_sequence, whole_sequence
from bnet.api.table import Table
from bnet.arrays import Array
from bnet.data.columns import joined
from bnet.data.records import Records
from bnet.errors import DataError, QueryError, did_you_mean
from bnet.formats import registry
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT, parse_memory, require_memory
from bnet.inference.options import require_whole
from bnet.language.declarations import MAX_VARIABLES
from bnet.language.document import Document
from bnet.learning.em import EMOptions
from bnet.learning.priors import Prior
from bnet.learning.report import Report
from bnet.model.dag import Model
from bnet.model.state_diagrams import StateDiagram
from bnet.model.templates import Template, unrolled
from bnet.notation import listing
from bnet.render.images import image, write_image
from bnet.render.templates import TEMPLATE_VIEWS, plot_beliefs, plot_trellis, template_dot
from bnet.variables import Variable

if TYPE_CHECKING:
    from bnet.api.scanning import StatePath, Tracker
    from bnet.api.static import Network
    from bnet.inference.temporal.chain import Chain


class HMM:
    """A template, run over sequences: immutable, picklable, and safe to use from several threads.

    A sequence maps variables to lists with None for a gap, or to arrays. It may also be a table, or text.

    >>> import bnet
    >>> weather = bnet.example("umbrella").hmm()
    >>> weather.smooth({"Umbrella": [True, None, False]})["Rain"][:, 0].round(3).tolist()
    [0.778, 0.469, 0.133]
    """

    def __init__(self, document: Document, name: str | None, memory_limit: int, report: Report | None = None) -> None:
        """Not public: an HMM comes from `Network.hmm` or from `from_arrays`."""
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
        weights: Any = None,
        states: Sequence[str] | None = None,
        symbols: Sequence[str] | None = None,
    ) -> "HMM":
        """With the variables `State` and `Symbol`, whose states are called 0, 1 and so on unless they are named.

        `transition` may be a SciPy sparse matrix. Normal emissions have `means` and `deviations` by states and any
        dimensions; a mixture also has `weights` by states and parts, and that axis of parts in the other two.
        """
        template = template_from(start, transition, emission, (means, deviations, weights), states, symbols)
        return cls(Document(Model("", {}, {}, {}, {template.name: template})), None, DEFAULT_MEMORY_LIMIT)

    def to_arrays(self) -> dict[str, Any]:
        """The arguments of `from_arrays`, for a template that is so simple."""
        return arrays_of(self._template)

    @property
    def name(self) -> str:
        return self._template.name

    @property
    def variables(self) -> Mapping[str, Variable]:
        """Those of one step."""
        return MappingProxyType(self._template.variables)

    @property
    def report(self) -> Report | None:
        """For an HMM that `fit` returned: the steps used, the gaps, and how training went."""
        return self._report

    def filter(self, sequence: Any) -> Mapping[str, Array]:
        """For each discrete variable, steps by states: its belief given the observations up to each step."""
        from bnet.api.scanning import beliefs_by_variable
        from bnet.inference.temporal.forward_backward import Filter

        records = whole_sequence(self._template, sequence)
        require_memory(8 * records.count * self._chain.size, self._memory_limit, is_exact=False)
        return beliefs_by_variable(self._chain, Filter(self._chain).beliefs(records), records)

    def track(self) -> "Tracker":
        """A filter that takes one observation at a time, in constant memory."""
        from bnet.api.scanning import Tracker

        return Tracker(self._template, self._chain)

    def predict(self, sequence: Any, steps: int = 1) -> Mapping[str, Array]:
        """The beliefs at the steps that follow the sequence, given that it goes on so long."""
        from bnet.api.scanning import beliefs_by_variable
        from bnet.inference.temporal.forward_backward import Filter

        require_whole("steps", steps, least=1)
        require_memory(8 * steps * self._chain.size, self._memory_limit, is_exact=False)
        scan, future = Filter(self._chain), Records(steps, {})
        scan.skim(one_sequence(self._template, sequence))
        return beliefs_by_variable(self._chain, scan.beliefs(future), future)

    def smooth(self, sequence: Any) -> Mapping[str, Array]:
        """As `filter`, but given the whole sequence."""
        from bnet.api.scanning import beliefs_by_variable

        records = whole_sequence(self._template, sequence)
        return beliefs_by_variable(self._chain, self._smoothed(records), records)

    def log_likelihood(self, sequence: Any) -> float:
        """The natural logarithm of the probability of a whole sequence, which may be `-inf`."""
        from bnet.inference.temporal.forward_backward import log_likelihood

        return log_likelihood(self._chain, one_sequence(self._template, sequence))

    def viterbi(self, sequence: Any, *, beam: float | None = None) -> "StatePath":
        """The likeliest path. A `beam` drops those that fall so far behind in log-probability, and may miss it."""
        return self.best_paths(sequence, 1, beam=beam)[0]

    def best_paths(self, sequence: Any, count: int, *, beam: float | None = None) -> list["StatePath"]:
        """The likeliest paths, best first. There are fewer than `count` if no more are possible."""
        from bnet.api.scanning import StatePath

        found = self._decoded(whole_sequence(self._template, sequence), count, beam)
        return [StatePath.through(self._chain, *each) for each in found]

    def stationary(self) -> Mapping[str, Array]:
        """For each discrete variable, the share of the time that it spends in each state in the long run."""
        from bnet.api.scanning import at_one_step, beliefs_by_variable
        from bnet.inference.temporal.long_run import stationary

        return at_one_step(beliefs_by_variable(self._chain, stationary(self._chain)[None], Records(1, {})))

    def sample(self, steps: int, *, seed: int | None = None) -> Table:
        """One sequence of so many steps, or fewer if it reaches an end."""
        from bnet.inference.temporal.long_run import random_sequence

        batches = random_sequence(self._chain, steps, seed)
        row = sum(2 if each.states else 16 * (each.dimensions or 1) for each in self.variables.values())
        require_memory(steps * row, self._memory_limit, is_exact=False)
        return Table([*map(joined, zip(*batches, strict=True))])

    def unroll(self, steps: int) -> "Network":
        """An ordinary network, with a plate of so many steps for each variable."""
        from bnet.api.static import Network

        require_whole("steps", steps, least=1)
        if steps * len(self.variables) > MAX_VARIABLES:
            raise QueryError(f"a network can have {MAX_VARIABLES:,} variables, with the members of its plates")
        return Network(Document(unrolled(self._template, steps)), self._memory_limit)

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
    ) -> "HMM":
        """A new HMM, trained by Baum-Welch on a list of sequences, or on a table with a column `sequence`."""
        from bnet.learning.baum_welch import fit_template

        course, names = many_sequences(self._template, sequences), [only] if isinstance(only, str) else only
        if not any(records.count and records.columns for records in course.values()):
            raise DataError("there are no steps to learn from")
        settings = Prior(alpha, ess, estimate), update, EMOptions(restarts, iterations, tolerance, seed)
        fitted, new, report = fit_template(self._template, course, names, *settings, self._memory_limit)
        # Other diagrams may have this one's parts, or have it as a part.
        done: dict[StateDiagram, StateDiagram] = {}
        templates = {
            name: each.with_parameters(new, done)
            if isinstance(each, StateDiagram)
            else fitted
            if name == self.name
            else each
            for name, each in self._document.model.templates.items()
        }
        document = replace(self._document, model=replace(self._document.model, templates=templates), warnings=())
        return HMM(document, self.name, self._memory_limit, report)

    def with_memory_limit(self, limit: int | str) -> "HMM":
        return HMM(self._document, self.name, parse_memory(limit), self._report)

    def draw(self, path: str | os.PathLike[str], *, given: Any = None, show: str | None = None) -> None:
        """Write the `states` or the `slices` or, `given` a sequence, its `posteriors` or its `trellis`."""
        view = show or (None if given is None else "posteriors")
        if view not in (None, *TEMPLATE_VIEWS):
            raise QueryError(f"a template can show {listing(TEMPLATE_VIEWS)}, but not '{view}'")
        if (view in ("posteriors", "trellis")) == (given is None):
            raise QueryError("posteriors and a trellis need a sequence, and the other views take none")
        if given is None:
            write_image(Path(path), template_dot(self._template, view))
        elif view == "posteriors":
            plot_beliefs(Path(path), "smoothed", self.variables, self.smooth(given), self._chain.state_space.hidden)
        else:
            records = whole_sequence(self._template, given)
            plot_trellis(
                Path(path), self._chain, records, self._smoothed(records), self._decoded(records, 1, None)[0][0]
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model that this template belongs to, as a `.bn` file."""
        registry.write_document(Path(path), self._document)

    @cached_property
    def _chain(self) -> "Chain":
        from bnet.inference.temporal.chain import Chain, state_space_of

        for name in self._template.unlearned:
            raise QueryError(f"the table of '{name}' has a '?'; run fit to learn it from data")
        return Chain(state_space_of(self._template))

    def _smoothed(self, records: Records) -> Array:
        from bnet.inference.temporal.forward_backward import Smoother, whole_likelihoods

        likelihoods = whole_likelihoods(self._chain, records, self._memory_limit)
        Smoother(self._chain).smooth(likelihoods, beliefs := np.empty((records.count, self._chain.size)))
        return beliefs

    def _decoded(self, records: Records, count: int, beam: float | None) -> list[tuple[Array, float]]:
        from bnet.inference.temporal.forward_backward import whole_likelihoods
        from bnet.inference.temporal.viterbi import best_paths

        require_whole("the number of paths", count, least=1)
        require_memory(
            count * (4 * records.count + 200 * min(count, records.count + 1)), self._memory_limit, is_exact=False
        )
        if beam is not None and not (isinstance(beam, Real) and 0 < beam <= math.inf):
            raise QueryError(f"a beam is a positive number, not {beam!r}")
        return list(best_paths(self._chain, whole_likelihoods(self._chain, records, self._memory_limit), count, beam))

    def __reduce__(self) -> tuple[Any, ...]:
        return HMM, (self._document, self.name, self._memory_limit, self._report)

    def __repr__(self) -> str:
        return f"<HMM {self.name} over {listing(self.variables)}>"

    def _repr_svg_(self) -> str | None:
        is_small = sum(len(variable.states) for variable in self.variables.values()) < 150
        return image(template_dot(self._template, None), "svg").decode() if is_small else None


def find_template(model: Model, name: str | None) -> Template:
    """Without a name, the only one that no other uses."""
    if not model.templates:
        raise QueryError("this model has no hmm template")
    used = {part for each in model.templates.values() if isinstance(each, StateDiagram) for part in each.parts.values()}
    outermost = [title for title, each in model.templates.items() if each not in used]
    if name is None and len(outermost) > 1:
        raise QueryError(f"name one of the templates: {listing(outermost)}")
    if name is not None and name not in model.templates:
        hint = did_you_mean(str(name), model.templates) or f"; there are {listing(model.templates)}"
        raise QueryError(f"there is no template '{name}'{hint}")
    return model.templates[outermost[0] if name is None else name]
