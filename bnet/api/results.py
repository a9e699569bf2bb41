"""What questions return."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from bnet.api.evidence import state_position
from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference.sampling.quality import Trace
from bnet.model.dag import Model
from bnet.model.queries import MapQuery
from bnet.notation import as_fractions, columns, counted, logarithm
from bnet.render import text
from bnet.variables import Variable


class _NoSuchOutcome(QueryError, KeyError):
    __str__ = Exception.__str__


class _MaybeEstimated:
    """An exact answer has None for each of these, and is trusted."""

    __slots__ = ()
    _trace: Trace | None

    @property
    def samples(self) -> int | None:
        return self._trace.quality.samples if self._trace else None

    @property
    def ess(self) -> float | None:
        """The effective sample size: how many independent samples of the posterior would do as well."""
        return self._trace.quality.ess if self._trace else None

    @property
    def rhat(self) -> float | None:
        """For Gibbs sampling, how far the chains disagree. It should be near 1."""
        return self._trace.quality.rhat if self._trace else None

    @property
    def trusted(self) -> bool:
        return not (self._trace and self._trace.quality.doubts)

    def _footer(self) -> list[str]:
        return [str(self._trace.quality)] if self._trace else []


class Estimate(float, _MaybeEstimated):
    """A number that a sampler has estimated."""

    _trace: Trace

    def __new__(cls, trace: Trace) -> "Estimate":
        estimate = super().__new__(cls, trace.value)
        estimate._trace = trace
        return estimate

    def __getnewargs__(self) -> tuple[Any]:
        return (self._trace,)

    @property
    def stderr(self) -> float:
        return self._trace.error


class Distribution(Mapping[Any, Any], _MaybeEstimated):
    """Probabilities by state: `d["true"]`, or `d["a", "b"]` for several variables."""

    __slots__ = ("_declarations", "_exact", "_trace", "_values", "variables")

    def __init__(
        self,
        variables: tuple[str, ...],
        declarations: tuple[Variable, ...],
        values: Array,
        exact: bool = False,
        trace: Trace | None = None,
    ) -> None:
        self._trace = trace
        self.variables, self._declarations, self._values, self._exact = variables, declarations, values, exact

    @property
    def array(self) -> Array:
        """A new array, with an axis for each variable and the states in declared order."""
        values = self._values.astype(object if self._exact else float)
        return values if len(self.variables) == 1 else values.reshape(self._shape)

    @property
    def stderr(self) -> Array:
        """The standard errors, laid out as `array` is. Those of an exact answer are 0."""
        return (self._trace.stderr[-1].copy() if self._trace else np.zeros(len(self))).reshape(self._shape)

    def to_dict(self) -> dict[Any, Any]:
        return dict(zip(self, self.array.ravel().tolist(), strict=True))

    def __getitem__(self, key: Any) -> Any:
        value = self._values[self._position(key)]
        return value if self._exact else float(value)

    def __iter__(self) -> Iterator[Any]:
        states = [variable.states for variable in self._declarations]
        return iter(states[0]) if len(states) == 1 else product(*states)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return "\n".join([text.bars(self.variables, outcomes(self), self._exact), *self._footer()])

    def _repr_html_(self) -> str:
        return text.html_bars(self.variables, outcomes(self), self._exact) + "".join(self._footer())

    @property
    def _shape(self) -> list[int]:
        return [len(variable.states) for variable in self._declarations]

    def _position(self, key: Any) -> int:
        states = key if isinstance(key, tuple) else (key,)
        if len(states) != len(self.variables):
            raise _NoSuchOutcome(f"give {counted(len(self.variables), 'state')}, for {', '.join(self.variables)}")
        position = 0
        for variable, state in zip(self._declarations, states, strict=True):
            try:
                position = position * len(variable.states) + state_position(variable, state)
            except QueryError as error:
                raise _NoSuchOutcome(str(error)) from None
        return position


def outcomes(distribution: Distribution) -> list[text.Outcome]:
    """Each combination of states with its probability, even one too small or too near 1 for a float."""
    states = product(*(variable.states for variable in distribution._declarations))
    errors = distribution.stderr.ravel().tolist()
    return [*map(text.Outcome, states, as_fractions(distribution._values.tolist()), errors)]


@dataclass(frozen=True, repr=False)
class Assignment(_MaybeEstimated):
    """The likeliest states, with their posterior probability or, from `ml`, their likelihood."""

    states: dict[str, str]
    _value: Fraction
    _exact: bool = False
    _measure: str = "probability"
    _trace: Trace | None = None

    @property
    def stderr(self) -> float:
        return self._trace.error if self._trace else 0.0

    @property
    def probability(self) -> float | Fraction:
        return self._value if self._exact else as_float(self._value)

    @property
    def log_probability(self) -> float:
        return logarithm(self._value)

    def __repr__(self) -> str:
        lines = columns([[name, "=", state] for name, state in self.states.items()], gap=" ")
        value = text.answer_text(self._value, self._exact, self.stderr)
        return "\n".join([*lines, f"with {self._measure} {value}", *self._footer()])


def named_assignment(
    model: Model,
    question: MapQuery,
    states: Mapping[str, int],
    value: Fraction,
    *,
    exact: bool = False,
    trace: Trace | None = None,
) -> Assignment:
    names = {name: model.states(name)[state] for name, state in states.items()}
    return Assignment(names, value, exact, "likelihood" if question.kind == "ml" else "probability", trace)


@dataclass(frozen=True, repr=False)
class Independence:
    """True if the graph makes two variables independent. If not, `path` is an open path between them."""

    path: str | None

    def __bool__(self) -> bool:
        return self.path is None

    def __repr__(self) -> str:
        return f"not independent: the path {self.path} is open" if self.path else "independent: every path is blocked"


def as_float(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf
