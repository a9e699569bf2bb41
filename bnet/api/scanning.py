"""Running an HMM over a sequence: the choice of method, the Viterbi path, and the online filter."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain as chained
from typing import TYPE_CHECKING, Any

import numpy as np

from bnet.api.alternative_scans import AlternativeScans, Scans
from bnet.api.by_variable import ByVariable, _NoSuchVariable, at_one_step  # noqa: F401 (Old pickles name it here.)
from bnet.api.chain_scans import ChainScans
from bnet.api.evidence import items_of
from bnet.api.sequences import whole_sequence
from bnet.arrays import Array
from bnet.data.records import Records
from bnet.errors import QueryError, TooLarge
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.hybrid_tables import with_past
from bnet.inference.temporal.unrolling import state_space_of
from bnet.model.dag import Template, not_learned
from bnet.notation import columns, listing
from bnet.pickling import Pickled

if TYPE_CHECKING:
    from bnet.api.kalman_scans import KalmanScans
    from bnet.api.real_steps import RealSteps
    from bnet.inference.kalman.structure import Structure
    from bnet.language.document import Document


class Methods:
    """The methods that can run one template. Each is set up when it is first chosen."""

    def __init__(self, template: Template, memory_limit: int) -> None:
        self.template, self._memory_limit = template, memory_limit
        self._kalman_by_regressors: dict[tuple[str, ...], KalmanScans] = {}

    def needs_kalman(self, records: Records, *, prefers_chain: bool = False) -> bool:
        """Return whether a sequence that begins with these steps is for a Kalman filter in the first place.

        A chain needs the real parents to be observed, and a Kalman filter needs the discrete parents of real variables
        to be known. If both are, only a Kalman filter gives the real variables, and only a chain can look ahead.
        """
        if not self.template.model.is_hybrid:
            return False
        structure = self.structure
        if structure.never_observed(records):
            return True
        if not structure.is_exact(records):
            has_states = any(variable.is_discrete for variable in self.template.variables.values())
            return not has_states and (records.count == 0 or structure.has_gaps(records))
        if not structure.inputs:
            return True
        are_observed = records.count > 0 and all(records.present(name).all() for name, _ in structure.inputs)
        if not structure.has_gaps(records):
            return are_observed and not prefers_chain
        return are_observed or (not self.template.unlearned and self.kalman().knows_inputs(records))

    def for_steps(self, records: Records, *, prefers_chain: bool = False) -> Scans:
        """Return the method for a sequence that begins with these steps."""
        if not self.template.model.is_hybrid:
            return self.discrete
        structure, needs_kalman = self.structure, self.needs_kalman(records, prefers_chain=prefers_chain)
        methods: list[Scans] = [self._kalman_for(records) if needs_kalman else self.discrete]
        # A Kalman filter can be stopped only by these, and a chain needs something that it can infer or observe.
        may_stop = structure.inputs or structure.obstacles
        with suppress(QueryError, TooLarge):
            if not needs_kalman:
                methods.append(self._kalman_for(records))
            elif may_stop and (structure.discrete or not structure.never_observed(records)):
                methods.append(self.discrete)
        return AlternativeScans(methods) if len(methods) > 1 else methods[0]

    def for_pieces(
        self, sequence: Iterable[Records], *, prefers_chain: bool = False
    ) -> tuple[Scans, Iterable[Records]]:
        """Return the method for a sequence in pieces, and the pieces, of which this may have read the first."""
        if not self.template.model.is_hybrid:
            return self.discrete, sequence
        pieces = iter(sequence)
        first = next(pieces)
        whole = sequence if isinstance(sequence, Sequence) else chained([first], pieces)
        return self.for_steps(first, prefers_chain=prefers_chain), whole

    def require_path_of_states(self, records: Records) -> None:
        """Refuse to decode a sequence that leaves real variables hidden."""
        if not self.needs_kalman(records, prefers_chain=True):
            return
        if self.structure.discrete:
            with suppress(QueryError):
                with_past(self.discrete.chain.state_space, records)
                return
        self._kalman_for(records).smooth(records)  # If there is no exact answer at all, this says why.
        raise QueryError(
            f"the hidden variables of '{self.template.name}' are real, so they have no path of states; their likeliest "
            "path is the mean that smooth gives"
        )

    def history(self, sequence: Iterable[Records]) -> Iterator[dict[str, "RealSteps"]]:
        """Yield the real variables of each piece: as filtered or, beside a chain, as read, with NaN for a gap."""
        from bnet.api.real_steps import RealSteps

        scans, pieces = self.for_pieces(sequence)
        forward, variables = scans.start(), self.template.variables
        for records in pieces:
            filtered = {} if isinstance(scans, ChainScans) else scans.filter(forward, records)
            reals = {name: each for name, each in filtered.items() if not variables[name].states}
            for name, values in records.columns.items():
                if not variables[name].states and name not in reals:
                    readings = values if variables[name].dimensions else values[:, 0]
                    reals[name] = RealSteps(readings, np.zeros_like(readings))
            yield reals

    def of_interest(self, posteriors: Mapping[str, Any]) -> list[str]:
        """Return the variables of a result that a chart or a table shows: all but what is emitted or always given."""
        variables, graph = self.template.variables, self.template.model.graph
        reals = [name for name in posteriors if not variables[name].is_discrete]
        names = [name for name in posteriors if name in reals or graph.out_degree(name)]
        if not reals:
            return names or list(posteriors)
        structure = self.structure
        # While a real variable is hidden, its discrete parents have to be known at every step.
        is_hidden = any(posteriors[name].sd.any() for name in reals if name in structure.real_parents)
        inputs = {name for name, _ in structure.inputs if is_hidden and name in structure.discrete}
        given = inputs.difference(structure.leaves_under)
        return [name for name in posteriors if (name in names and name not in given) or name in structure.thresholds]

    def require_learned(self) -> None:
        if unlearned := self.template.unlearned:
            raise not_learned(unlearned[0])

    @cached_property
    def discrete(self) -> ChainScans:
        self.require_learned()
        return ChainScans(Chain(state_space_of(self.template)), self._memory_limit)

    def kalman(self, regressors: tuple[str, ...] = ()) -> "KalmanScans":
        """Return the Kalman filter that takes the values of these real variables as known."""
        from bnet.api.kalman_scans import KalmanScans
        from bnet.inference.kalman.structure import Structure

        if regressors not in self._kalman_by_regressors:
            self.require_learned()
            structure = Structure(self.template, regressors) if regressors else self.structure
            self._kalman_by_regressors[regressors] = KalmanScans(structure, self._memory_limit)
        return self._kalman_by_regressors[regressors]

    @cached_property
    def structure(self) -> "Structure":
        from bnet.inference.kalman.structure import Structure

        return Structure(self.template)

    def _kalman_for(self, records: Records) -> "KalmanScans":
        from bnet.inference.kalman.regressors import regressors_for

        self.require_learned()
        return self.kalman(regressors_for(self.structure, records))


@dataclass(frozen=True, repr=False)
class StatePath(Pickled):
    """A path of the hidden variables, as `HMM.viterbi` returns it.

    `states` maps each hidden variable to its state at each step, and `positions` to an array of those states' numbers.
    `log_probability` is that of the path and the observations together.

    Example:
        >>> path = bnet.example("umbrella").hmm().viterbi("Umbrella = [true, false]")
        >>> path.states["Rain"], path.positions["Rain"].tolist()
        (['true', 'false'], [0, 1])
    """

    states: Mapping[str, list[str]]
    positions: Mapping[str, Array]
    log_probability: float

    @classmethod
    def through(cls, chain: Chain, path: Array, log_probability: float) -> "StatePath":
        """Split an array of joint hidden states into a path for each variable. This is not public."""
        hidden, variables = chain.state_space.hidden, chain.state_space.variables
        positions = ByVariable(list(hidden), lambda name: hidden[name][path])

        def state_names(name: str) -> list[str]:
            names: list[str] = np.array(variables[name].states, object)[positions[name]].tolist()
            return names

        return cls(ByVariable(list(hidden), state_names), positions, log_probability)

    def __repr__(self) -> str:
        lines = columns([[name, listing(states, 40)] for name, states in self.states.items()])
        return "\n".join([*lines, f"with a joint log-probability of {self.log_probability:.7g}"])


class Tracker(Pickled):
    """An online filter, as `HMM.track` returns it: the forward algorithm or a Kalman filter, one step at a time.

    Example:
        >>> tracker = bnet.example("umbrella").hmm().track()
        >>> for seen in True, None, False:
        ...     belief = tracker.update({"Umbrella": seen})
        >>> belief["Rain"].round(3).tolist()
        [0.133, 0.867]
    """

    def __init__(self, methods: Methods, document: "Document") -> None:
        methods.require_learned()
        self._methods, self._template, self._document = methods, methods.template, document
        # The method for a hybrid template depends on what its first step observes.
        self._scans: Scans | None = None if self._template.model.is_hybrid else methods.discrete
        self._filter: Any = self._scans.start() if self._scans else None

    @property
    def log_likelihood(self) -> float:
        """The natural logarithm of the probability of the observations so far.

        Example:
            >>> tracker = bnet.example("umbrella").hmm().track()
            >>> belief = tracker.update({"Umbrella": True})
            >>> round(tracker.log_likelihood, 4)
            -0.5978
        """
        return float(self._filter.log_likelihood) if self._filter else 0.0

    def update(self, observation: Mapping[str, Any] | None = None) -> Mapping[str, Any]:
        """Take one more step, and return the posteriors there, as `HMM.filter` does but without the axis of steps.

        Args:
            observation: A mapping from variables to their values at this step, such as a frame's row. A value may be
                a gap or a `Likelihood`. The default is to observe nothing.

        Raises:
            QueryError: A variable or state is unknown.
            ImpossibleEvidence: The observation has probability 0. The tracker then stays as it was.

        Example:
            >>> tracker = bnet.example("umbrella").hmm().track()
            >>> tracker.update({"Umbrella": True})["Rain"].round(3).tolist()
            [0.818, 0.182]
        """
        if observation is None:
            observation = {}
        if not hasattr(observation, "items"):
            example = list(self._template.variables)[-1]
            raise QueryError(f"an observation maps variables to their values, as in {{'{example}': ...}}")
        step = whole_sequence(self._template, {name: [value] for name, value in items_of(observation)})
        records = Records(1, step.columns)
        scans = self._scans or self._methods.for_steps(records)
        forward = self._filter or scans.start()
        posteriors = scans.filter(forward, records)
        self._scans, self._filter = scans, forward
        return at_one_step(posteriors)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take the attributes in a pickle of format 1."""
        from bnet.compat.format1 import upgraded_tracker

        vars(self).update(vars(upgraded_tracker(state)))
