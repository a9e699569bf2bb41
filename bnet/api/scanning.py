"""The results of running an HMM over a sequence."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from bnet.api.evidence import items_of
from bnet.api.sequences import whole_sequence
from bnet.arrays import Array
from bnet.data.records import Records
from bnet.errors import QueryError, did_you_mean
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.forward_backward import Filter, of_variable
from bnet.inference.temporal.soft_evidence import WeightedEmissions
from bnet.model.dag import Template
from bnet.notation import columns, listing
from bnet.pickling import Pickled

_Value = TypeVar("_Value")


class _NoSuchVariable(QueryError, KeyError):
    """A `KeyError` too, so that `in` and `get` work as for any mapping."""

    __str__ = Exception.__str__


class ByVariable(Mapping[str, _Value]):
    """A mapping whose values are made when they are first asked for, since a long sequence makes them large."""

    def __init__(self, names: list[str], make: Callable[[str], _Value]) -> None:
        self._names = names
        self._make = make
        self._made: dict[str, _Value] = {}

    def __getitem__(self, name: str) -> _Value:
        if name not in self._names:
            hint = did_you_mean(str(name), self._names) or f"; it has {listing(self._names)}"
            raise _NoSuchVariable(f"the result has no variable '{name}'{hint}")
        if name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)


def beliefs_by_variable(chain: Chain, beliefs: Array, records: Records) -> Mapping[str, Array]:
    """Return each discrete variable's posteriors, as steps by states, from an array of steps by joint hidden states."""
    names = [name for name, variable in chain.state_space.variables.items() if variable.states]
    return ByVariable(names, lambda name: _posteriors(chain, name, beliefs, records.columns.get(name)))


def _posteriors(chain: Chain, name: str, beliefs: Array, evidence: Array | None) -> Array:
    """Return one variable's posteriors. Its `evidence` is a state for each step, or log-weights, or None."""
    if evidence is None or evidence.ndim == 1:
        return of_variable(chain, name, beliefs, evidence)
    from_chain = of_variable(chain, name, beliefs, None)
    if name in chain.state_space.hidden:
        return from_chain
    weighted = WeightedEmissions(chain.emissions[name], evidence).posteriors(beliefs)
    return np.where(np.isnan(evidence), from_chain, weighted)


def at_one_step(beliefs: Mapping[str, Array]) -> Mapping[str, Array]:
    """Return posteriors that span a single step, without their axis of steps."""
    return ByVariable(list(beliefs), lambda name: beliefs[name][0])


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
    """An online filter, as `HMM.track` returns it: the forward algorithm, one step at a time.

    Example:
        >>> tracker = bnet.example("umbrella").hmm().track()
        >>> for seen in True, None, False:
        ...     belief = tracker.update({"Umbrella": seen})
        >>> belief["Rain"].round(3).tolist()
        [0.133, 0.867]
    """

    def __init__(self, template: Template, chain: Chain) -> None:
        self._template, self._filter = template, Filter(chain)

    @property
    def log_likelihood(self) -> float:
        """The natural logarithm of the probability of the observations so far.

        Example:
            >>> tracker = bnet.example("umbrella").hmm().track()
            >>> belief = tracker.update({"Umbrella": True})
            >>> round(tracker.log_likelihood, 4)
            -0.5978
        """
        return self._filter.log_likelihood

    def update(self, observation: Mapping[str, Any] | None = None) -> Mapping[str, Array]:
        """Take one more step, and return the posterior of each discrete variable there, as an array over its states.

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
        return at_one_step(beliefs_by_variable(self._filter.chain, self._filter.beliefs(records), records))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take the attributes in a pickle of format 1."""
        from bnet.compat.format1 import upgraded_tracker

        vars(self).update(vars(upgraded_tracker(state)))
