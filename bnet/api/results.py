"""The public classes of the results of queries."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from bnet.api.evidence import state_position
from bnet.arrays import Array
from bnet.errors import QueryError, TooLarge
from bnet.inference.answers import DeferredPosterior
from bnet.inference.sampling.quality import Trace
from bnet.model.dag import Model
from bnet.model.queries import MapQuery
from bnet.notation import as_float, as_fractions, columns, counted, logarithm
from bnet.pickling import Pickled
from bnet.render import text
from bnet.variables import Variable

# The measure of a stored assignment whose posterior probability was over the limits, so that it cannot be read.
_JOINT = "joint probability"


class _NoSuchOutcome(QueryError, KeyError):
    """A `KeyError` too, so that `in` and `get` work as for any mapping."""

    __str__ = Exception.__str__


class MaybeEstimated(Pickled):
    """The diagnostics of a result that may come from a sampler."""

    __slots__ = ()
    _trace: Trace | None

    @property
    def samples(self) -> int | None:
        """The number of samples that were drawn, or None for an exact answer.

        Example:
            >>> bnet.example("grade").query("Grade", method="rejection", samples=1000).samples
            1000
        """
        return self._trace.quality.samples if self._trace else None

    @property
    def ess(self) -> float | None:
        """The effective sample size, or None for an exact answer.

        It is the number of independent samples of the posterior that would do as well.

        Example:
            >>> round(bnet.example("grade").query("Grade", method="rejection", samples=1000).ess)
            1000
        """
        return self._trace.quality.ess if self._trace else None

    @property
    def rhat(self) -> float | None:
        """For Gibbs sampling, the R-hat statistic of how far the chains disagree, which should be near 1. Else None.

        Example:
            >>> bnet.example("grade").query("Grade", method="gibbs", seed=1).rhat < 1.05
            True
        """
        return self._trace.quality.rhat if self._trace else None

    @property
    def trusted(self) -> bool:
        """Whether the sampler's diagnostics raise no doubt. An exact answer is always trusted.

        Example:
            >>> bnet.example("grade").query("Grade").trusted
            True
        """
        return not (self._trace and self._trace.quality.doubts)


def footer(result: MaybeEstimated) -> list[str]:
    """Return the lines that say how a sampler made an estimate. An exact answer has none."""
    return [str(result._trace.quality)] if result._trace else []


class Estimate(float, MaybeEstimated):
    """A float that a sampler has estimated, with its standard error and the sampler's diagnostics.

    Example:
        >>> estimate = bnet.example("grade").ask("P(Grade = A)", method="rejection", samples=1000, seed=1)
        >>> round(estimate, 1), estimate.samples
        (0.2, 1000)
    """

    _trace: Trace

    def __new__(cls, trace: Trace) -> "Estimate":
        estimate = super().__new__(cls, trace.value)
        estimate._trace = trace
        return estimate

    @property
    def stderr(self) -> float:
        """The standard error.

        Example:
            >>> estimate = bnet.example("grade").ask("P(Grade = A)", method="rejection", samples=1000, seed=1)
            >>> round(estimate.stderr, 2)
            0.01
        """
        return self._trace.error


class Distribution(Mapping[Any, Any], MaybeEstimated):
    """A read-only mapping from states to probabilities. `variables` has the names of the variables.

    The key of a joint distribution is a tuple, with a state for each variable. A `bool` or `int` may stand for the
    state that it spells.

    Raises:
        QueryError: A key is not a state. The error is a `KeyError` too.

    Example:
        >>> joint = bnet.example("leukemia").query(["Ill", "Test"])
        >>> joint.variables, round(joint[True, "positive"], 5)
        (('Ill', 'Test'), 0.00784)
    """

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
        self.variables = variables
        self._declarations = declarations
        self._values = values
        self._exact = exact

    @property
    def array(self) -> Array:
        """A new array of the probabilities, with an axis for each variable and the states in declared order.

        Example:
            >>> bnet.example("leukemia").query(["Ill", "Test"]).array.round(3).tolist()
            [[0.008, 0.0], [0.03, 0.962]]
        """
        values = self._values.astype(object if self._exact else float)
        return values if len(self.variables) == 1 else values.reshape(self._shape)

    @property
    def stderr(self) -> Array:
        """The standard errors, laid out as `array` is. Those of an exact answer are 0.

        Example:
            >>> bnet.example("leukemia").query("Ill").stderr.tolist()
            [0.0, 0.0]
        """
        errors = self._trace.stderr[-1].copy() if self._trace else np.zeros(len(self))
        return errors.reshape(self._shape)

    def to_dict(self) -> dict[Any, Any]:
        """Return the probabilities as a plain dictionary.

        Example:
            >>> bnet.example("leukemia").ask("table(Ill)", exact=True).to_dict()
            {'true': Fraction(1, 125), 'false': Fraction(124, 125)}
        """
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
        return "\n".join([text.bars(self.variables, outcomes(self), self._exact), *footer(self)])

    def _repr_html_(self) -> str:
        return text.html_bars(self.variables, outcomes(self), self._exact) + "".join(footer(self))

    @property
    def _shape(self) -> list[int]:
        return [len(variable.states) for variable in self._declarations]

    def _position(self, key: Any) -> int:
        """Return the index of a state, or of a tuple of states, in the flat array of probabilities."""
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
    """Return each combination of states with its probability, even one too small or too near 1 for a float."""
    states = product(*(variable.states for variable in distribution._declarations))
    errors = distribution.stderr.ravel().tolist()
    return [*map(text.Outcome, states, as_fractions(distribution._values.tolist()), errors)]


@dataclass(frozen=True, repr=False, eq=False)
class Assignment(MaybeEstimated):
    """The jointly most probable states of some variables. `states` maps each variable to its state.

    Their probability is computed when it is first read, since that can take far longer than finding them. Where it
    would take more than a few seconds, the printed form gives their joint probability with the evidence instead.

    Example:
        >>> bnet.example("grade").most_likely()
        Grade = B
        with probability 0.4
    """

    states: dict[str, str]
    _value: Fraction | DeferredPosterior
    _exact: bool = False
    _measure: str = "probability"
    _trace: Trace | None = None

    @property
    def stderr(self) -> float:
        """The standard error of `probability`, which is 0 for an exact answer.

        Example:
            >>> bnet.example("grade").most_likely().stderr
            0.0
        """
        return self._trace.error if self._trace else 0.0

    @property
    def probability(self) -> float | Fraction:
        """The posterior probability of the states or, from the query `ml(...)`, their likelihood.

        Raises:
            TooLarge: The probability of the evidence is over the limits, though the states were not.

        Example:
            >>> bnet.example("grade").ask("map(Grade)", exact=True).probability
            Fraction(2, 5)
        """
        value = unrounded_probability(self)
        return value if self._exact else as_float(value)

    @property
    def log_probability(self) -> float:
        """The natural logarithm of `probability`, which is right even where that is too small for a float.

        Example:
            >>> round(bnet.example("grade").most_likely().log_probability, 3)
            -0.916
        """
        return logarithm(unrounded_probability(self))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Assignment):
            return NotImplemented
        return self is other or (
            self.states == other.states and vars(with_probability(self)) == vars(with_probability(other))
        )

    def __repr__(self) -> str:
        lines = columns([[name, "=", state] for name, state in self.states.items()], gap=" ")
        number, is_joint = quick_probability(self)
        value = text.answer_text(number, self._exact, self.stderr)
        if is_joint:
            lines.append(f"with joint probability {value}, together with the evidence")
            lines.append("The posterior probability was not computed, as the evidence is too costly to sum over.")
        else:
            lines.append(f"with {self._measure} {value}")
        return "\n".join([*lines, *footer(self)])


def is_in_fractions(result: Distribution | Assignment) -> bool:
    """Return whether a result is in exact fractions. One with irrational numbers is not, even if that was asked."""
    return result._exact


def unrounded_probability(assignment: Assignment) -> Fraction:
    """Return an assignment's probability, even one too small or too near 1 for a float."""
    if assignment._measure == _JOINT:
        raise TooLarge("the probability of the evidence was over the limits when these states were stored")
    return assignment._value if isinstance(assignment._value, Fraction) else assignment._value.value


def quick_probability(assignment: Assignment) -> tuple[Fraction, bool]:
    """Return the number to show for an assignment, and whether it is the joint probability, as the other is costly."""
    value = assignment._value
    if isinstance(value, Fraction):
        return value, assignment._measure == _JOINT
    with suppress(TooLarge):
        if value.is_quick:
            return value.value, False
    return value.joint, True


def with_probability(assignment: Assignment) -> Assignment:
    """Return an assignment with its probability computed or, if that is over the limits, with the joint one."""
    value = assignment._value
    if isinstance(value, Fraction):
        return assignment
    try:
        return replace(assignment, _value=value.value)
    except TooLarge:
        return replace(assignment, _value=value.joint, _measure=_JOINT)


def named_assignment(
    model: Model,
    query: MapQuery,
    states: Mapping[str, int],
    value: Fraction | DeferredPosterior,
    *,
    exact: bool = False,
    trace: Trace | None = None,
) -> Assignment:
    """Return the result of a MAP query, given the position of each variable's state."""
    # A look-up for every target would take longer than a compiled MPE, so only the steps of templates get one.
    listed, look_up = model.discrete, model.variable
    names = {name: (listed.get(name) or look_up(name)).states[state] for name, state in states.items()}
    return Assignment(names, value, exact, "likelihood" if query.kind == "ml" else "probability", trace)


@dataclass(frozen=True, repr=False)
class Independence(Pickled):
    """The result of a d-separation test, which is true if the DAG makes two variables independent.

    If it does not, `path` is an active path between them. Where that crosses a joint table, the numbers decide.

    Example:
        >>> result = bnet.example("burglary").ask("independent(Burglary, Earthquake | Alarm)")
        >>> bool(result), result.path
        (False, 'Burglary -> Alarm <- Earthquake')
    """

    path: str | None
    _reason: str = ""

    def __bool__(self) -> bool:
        return self.path is None

    def __repr__(self) -> str:
        if self._reason:
            return self._reason
        return f"not independent: the path {self.path} is open" if self.path else "independent: every path is blocked"
