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
from bnet.model.densities import Vector
from bnet.model.evidence import Evidence, Finding
from bnet.variables import Variable

EvidenceLike = Mapping[str, Any] | str | None


@dataclass(frozen=True)
class Likelihood:
    """Uncertain evidence: how probable what was seen is under each state. States left out get 0."""

    weights: Mapping[Any, float | Fraction]


def read_given(document: Document, given: EvidenceLike, do: Mapping[str, Any] | None = None) -> Evidence:
    model = document.model
    evidence = document.given(given) if isinstance(given, str) else Evidence(read_findings(model, given))
    if do is None:
        return evidence
    interventions = {name: state_position(variable, value) for name, variable, value in _entries(model, do)}
    return Evidence(evidence.findings, evidence.events, {**evidence.interventions, **interventions})


def read_findings(model: Model, values: Mapping[str, Any] | None) -> dict[str, Finding]:
    if values is None:
        return {}
    return {name: _finding(variable, value) for name, variable, value in _entries(model, values)}


def state_position(variable: Variable, value: object) -> int:
    """A state is its name, or a `bool` or `int` that spells it. It is never a position."""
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
        raise QueryError(variable.no_such_state(name) if variable.states else f"'{variable.name}' is continuous")
    return position


def read_names(model: Model, targets: str | Iterable[str]) -> tuple[str, ...]:
    """One discrete variable's name, or several different ones."""
    names = tuple(targets) if isinstance(targets, Iterable) and not isinstance(targets, str) else (targets,)
    for name in names:
        if not model.states(_text(name)):
            raise QueryError(f"'{name}' is continuous: it can only be observed")
    if len(set(names)) < len(names):
        raise QueryError("a variable is listed twice")
    return names


def _entries(model: Model, values: Mapping[str, Any]) -> Iterator[tuple[str, Variable, Any]]:
    """Each single variable with its value: a sequence for a plate is spread over its members."""
    if not hasattr(values, "items"):
        raise QueryError("evidence maps variables to states, as in {'Rain': True}")
    for name, value in values.items():
        if name in model.timed:
            raise QueryError(f"'{name}' runs over time; name its steps, give the evidence as text, or use hmm()")
        variable = model.variables.get(name) or model.variable(_text(name))
        if variable.index is None or variable.name != name:
            yield name, variable, value
            continue
        for position, item in enumerate(_series(variable, value)):
            if item is not None:
                if variable.member(position) in values:
                    raise QueryError(f"'{variable.member(position)}' is given twice")
                yield variable.member(position), variable, item


def _series(plate: Variable, values: Any) -> list[Any]:
    assert plate.index
    is_listed = isinstance(values, Sized) and not isinstance(values, str | Mapping | set)
    if not is_listed or len(values) > plate.index.size:
        raise QueryError(f"'{plate.name}' is a plate; give a list of up to {plate.index.size:,} values, None for a gap")
    if not (isinstance(values, np.ndarray) and values.dtype.kind in "iu" and plate.states):
        return list(values)
    if ((values < -1) | (values >= len(plate.states))).any():
        raise QueryError(
            f"an integer array for '{plate.name}' holds positions from 0 to {len(plate.states) - 1}, or -1"
        )
    return [plate.states[position] if position >= 0 else None for position in values.tolist()]


def _finding(variable: Variable, value: Any) -> Finding:
    if variable.dimensions:
        if np.shape(value) != (variable.dimensions,):
            raise QueryError(f"a reading of '{variable.name}' is a list of {variable.dimensions} numbers")
        return Vector(tuple(float(_number(item, f"a reading of '{variable.name}'")) for item in np.array(value)))
    if not variable.states:
        return float(_number(value, f"a reading of '{variable.name}'"))
    if not isinstance(value, Likelihood):
        return state_position(variable, value)
    if not isinstance(value.weights, Mapping):
        raise QueryError("a likelihood weighs states, as in Likelihood({'true': 0.8, 'false': 0.2})")
    weights = {
        state_position(variable, state): _number(weight, "a likelihood") for state, weight in value.weights.items()
    }
    if len(weights) < len(value.weights) or any(weight < 0 for weight in weights.values()):
        raise QueryError(f"a likelihood for '{variable.name}' names each state once, with a weight of 0 or more")
    return tuple(weights.get(state, Fraction(0)) for state in range(len(variable.states)))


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
