"""Evidence as Python programs give it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from bnet.errors import QueryError
from bnet.language.document import Document
from bnet.model.dag import Model
from bnet.model.evidence import Evidence
from bnet.model.findings import ContinuousObservation, Finding, VirtualEvidence, in_state
from bnet.pickling import Pickled
from bnet.variables import Variable

EvidenceLike = Mapping[str, Any] | str | None


@dataclass(frozen=True)
class Likelihood(Pickled):
    """Virtual evidence: how probable something that was seen is under each state of a variable.

    Args:
        weights: A number, 0 or more, for each state. Only their ratios matter, and a state that is left out gets 0.

    Example:
        >>> heard = bnet.Likelihood({True: 0.8, False: 0.2})
        >>> round(bnet.example("burglary").ask("P(Alarm)", given={"JohnCalls": heard}), 4)
        0.008
    """

    weights: Mapping[Any, float | Fraction]


def read_given(document: Document, given: EvidenceLike, do: Mapping[str, Any] | None = None) -> Evidence:
    """Return the evidence that the arguments `given` and `do` of a query state."""
    model = document.model
    evidence = document.evidence(given) if isinstance(given, str) else Evidence(read_findings(model, given))
    if do is None:
        return evidence
    interventions = {name: state_position(variable, value) for name, variable, value in _entries(model, do)}
    return Evidence(evidence.findings, evidence.events, {**evidence.interventions, **interventions})


def read_findings(model: Model, values: Mapping[str, Any] | None) -> dict[str, Finding]:
    """Return a finding for each single variable that has a value."""
    if values is None:
        return {}
    return {name: _finding(variable, value) for name, variable, value in _entries(model, values)}


def state_position(variable: Variable, value: object) -> int:
    """Return the position of a state that is given by its name, or by a `bool` or a number that spells the name."""
    if isinstance(value, str):
        name = value
    elif isinstance(value, bool | np.bool_):
        spellings = [state for state in variable.states if state.lower() == str(value).lower()]
        name = spellings[0] if len(spellings) == 1 else str(value).lower()
    elif isinstance(value, int | np.integer) or (variable.edges and isinstance(value, Real)):
        name = str(value)
    else:
        raise QueryError(f"{value!r} is not the name of a state of '{variable.name}'")
    position = variable.position(name)
    if position is None:
        raise QueryError(variable.no_such_state(name) if variable.is_discrete else f"'{variable.name}' is continuous")
    return position


def read_names(model: Model, targets: str | Iterable[str]) -> tuple[str, ...]:
    """Return the names of one discrete variable, or of several different ones."""
    are_several = isinstance(targets, Iterable) and not isinstance(targets, str)
    names = tuple(map(_text, targets)) if are_several else (_text(targets),)
    for name in names:
        if not model.states(name):
            raise QueryError(f"'{name}' is continuous: it can only be observed")
    if len(set(names)) < len(names):
        raise QueryError("a variable is listed twice")
    return names


def _entries(model: Model, values: Mapping[str, Any]) -> Iterator[tuple[str, Variable, Any]]:
    """Yield each single variable with its declaration and value. A list for a plate is spread over its members."""
    if not hasattr(values, "items"):
        raise QueryError("evidence maps variables to states, as in {'Rain': True}")
    for name, value in values.items():
        if name in model.template_variables:
            raise QueryError(f"'{name}' runs over time; name its steps, give the evidence as text, or use hmm()")
        variable = model.variables.get(name) or model.variable(_text(name))
        is_whole_plate = variable.index is not None and variable.name == name
        if not is_whole_plate:
            yield name, variable, value
            continue
        for position, item in enumerate(_series(variable, value)):
            if item is None:
                continue
            member = variable.member(position)
            if member in values:
                raise QueryError(f"'{member}' is given twice")
            yield member, variable, item


def _series(plate: Variable, values: Any) -> list[Any]:
    """Return a value, or None, for each of the first members of a plate."""
    assert plate.index
    is_listed = isinstance(values, Sized) and not isinstance(values, str | Mapping | set)
    if not is_listed or len(values) > plate.index.size:
        raise QueryError(f"'{plate.name}' is a plate; give a list of up to {plate.index.size:,} values, None for a gap")
    holds_positions = isinstance(values, np.ndarray) and values.dtype.kind in "iu" and plate.is_discrete
    if not holds_positions:
        return list(values)
    if ((values < -1) | (values >= len(plate.states))).any():
        last = len(plate.states) - 1
        raise QueryError(f"an integer array for '{plate.name}' holds positions from 0 to {last}, or -1")
    return [plate.states[position] if position >= 0 else None for position in values.tolist()]


def _finding(variable: Variable, value: Any) -> Finding:
    if not variable.is_discrete:
        return _observation(variable, value)
    if isinstance(value, Likelihood):
        return _virtual_evidence(variable, value)
    return in_state(state_position(variable, value))


def _observation(variable: Variable, value: Any) -> ContinuousObservation:
    role = f"a reading of '{variable.name}'"
    if not variable.dimensions:
        return ContinuousObservation((float(_number(value, role)),))
    if np.shape(value) != (variable.dimensions,):
        raise QueryError(f"{role} is a list of {variable.dimensions} numbers")
    return ContinuousObservation(tuple(float(_number(item, role)) for item in np.array(value)), is_vector=True)


def _virtual_evidence(variable: Variable, likelihood: Likelihood) -> VirtualEvidence:
    stated = likelihood.weights
    if not isinstance(stated, Mapping):
        raise QueryError("a likelihood weighs states, as in Likelihood({'true': 0.8, 'false': 0.2})")
    weights = {state_position(variable, state): _number(weight, "a likelihood") for state, weight in stated.items()}
    if len(weights) < len(stated) or any(weight < 0 for weight in weights.values()):
        raise QueryError(f"a likelihood for '{variable.name}' names each state once, with a weight of 0 or more")
    return VirtualEvidence(tuple(weights.get(state, Fraction(0)) for state in range(len(variable.states))))


def _number(value: object, role: str) -> Fraction:
    if isinstance(value, Fraction):
        return value
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise QueryError(f"{role} must be a finite number, not {value!r}")
    return Fraction(repr(float(value)))


def _text(name: object) -> str:
    if not isinstance(name, str):
        raise QueryError(f"variables are named by strings, not {name!r}")
    return name
