"""Evidence as Python programs give it. The rule for values is imported only when a plain name does not settle one."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Set, Sized
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from bnet.errors import QueryError
from bnet.language.document import Document
from bnet.model.dag import Model
from bnet.model.evidence import Evidence, Setting
from bnet.model.findings import ContinuousObservation, Finding, VirtualEvidence, in_state
from bnet.notation import listing
from bnet.pickling import Pickled
from bnet.variables import Variable

EvidenceLike = Mapping[str, Any] | str | None

# Of the texts that are gaps in a table, only this is one in evidence, where any other may be a misspelt state.
_GAP_TEXT = "?"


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
    interventions = {name: _setting(variable, value) for name, variable, value in _entries(model, do)}
    return Evidence(evidence.findings, evidence.events, {**evidence.interventions, **interventions})


def _setting(variable: Variable, value: Any) -> Setting:
    if variable.is_discrete:
        return state_position(variable, value)
    numbers = reading(variable, value)
    if numbers is None:
        raise QueryError(f"an intervention must give '{variable.name}' a value, and not {value!r}")
    return ContinuousObservation(numbers, is_vector=variable.dimensions > 0)


def read_findings(model: Model, values: Mapping[str, Any] | None) -> dict[str, Finding]:
    """Return a finding for each single variable that has a value other than a gap."""
    if values is None:
        return {}
    if type(values) is dict and (findings := _named_states(model, values)) is not None:
        return findings
    return {
        name: finding
        for name, variable, value in _entries(model, values)
        if (finding := _finding(variable, value)) is not None
    }


def _named_states(model: Model, values: dict[str, Any]) -> dict[str, Finding] | None:
    """Return the findings if each value names a state of a single variable, which is the commonest evidence."""
    findings: dict[str, Finding] = {}
    variables = model.variables
    for name, value in values.items():
        variable = variables.get(name)
        if variable is None or variable.index is not None or type(value) is not str:
            return None
        position = variable.positions.get(value)
        if position is None:
            return None
        findings[name] = in_state(position)
    return findings


def read_outcome(model: Model, outcome: Mapping[str, Any] | None) -> dict[str, Finding]:
    """Return the findings of an outcome. No text is a gap there, since a name that fits nothing would be certain."""
    findings = {}
    for name, variable, value in _entries(model, {} if outcome is None else outcome):
        if (finding := _finding(variable, value)) is not None:
            findings[name] = finding
        elif any(isinstance(part, str) for part in (value if is_listed(value) else [value])):
            raise QueryError(f"{value!r} is no value of '{name}'; to leave a variable out of an outcome, give None")
    return findings


def observed_state(variable: Variable, value: Any) -> int | None:
    """Return the position of the state that a value spells, or None if it is a gap."""
    # These are shortcuts through the rule, for the commonest values.
    if type(value) in (str, int) and (position := variable.positions.get(str(value))) is not None:
        return position
    if type(value) in (bool, np.bool_) and variable.true_position is not None:
        return variable.true_position if value else 1 - variable.true_position
    if type(value) in (float, int) and variable.edges and abs(value) < math.inf:
        return bisect_right(variable.edges, value)

    from bnet.data import values

    position = values.state_index(variable, value)
    if position == values.UNKNOWN_STATE:
        raise _no_such_state(variable, value)
    if position != values.MISSING:
        return position
    if _is_other_text(value):
        raise QueryError(f"for a missing value, give None; {_no_such_state(variable, value)}")
    return None


def _is_other_text(value: object) -> bool:
    """Return whether a value is a text, and not the one for a gap."""
    return isinstance(value, str) and value != _GAP_TEXT


def state_position(variable: Variable, value: object) -> int:
    """Return the position of the state that a value spells, where a gap will not do."""
    position = observed_state(variable, value)
    if position is None:
        raise _no_such_state(variable, value)
    return position


def _no_such_state(variable: Variable, value: object) -> QueryError:
    if not variable.is_discrete:
        return QueryError(f"'{variable.name}' is continuous")
    if isinstance(value, bool | np.bool_):
        return QueryError(variable.no_such_state(str(value).lower()))
    if isinstance(value, str | int | np.integer):
        return QueryError(variable.no_such_state(str(value)))
    states = listing(variable.states)
    return QueryError(f"{value!r} is not the name of a state of '{variable.name}'; its states are {states}")


def listed_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Return an argument that names one variable or several, as a tuple."""
    are_several = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(map(_text, names)) if are_several else (_text(names),)


def read_names(model: Model, targets: str | Iterable[str], *, allows_continuous: bool = False) -> tuple[str, ...]:
    """Return the names of one variable, or of several different ones."""
    names = listed_names(targets)
    for name in names:
        if not (model.states(name) or allows_continuous):
            raise QueryError(f"'{name}' is continuous, so it has no states; 'query' gives its density")
    if len(set(names)) < len(names):
        raise QueryError("a variable is listed twice")
    return names


def _entries(model: Model, values: Mapping[str, Any]) -> Iterator[tuple[str, Variable, Any]]:
    """Yield each single variable with its declaration and value. A list for a plate is spread over its members."""
    if not hasattr(values, "items"):
        raise QueryError("evidence maps variables to states, as in {'Rain': True}")
    for name, value in items_of(values):
        if name in model.template_variables:
            raise QueryError(f"'{name}' runs over time; name its steps, give the evidence as text, or use hmm()")
        variable = model.variables.get(name) or model.variable(_text(name))
        is_whole_plate = variable.index is not None and variable.name == name
        if not is_whole_plate or _is_gap(value):
            yield name, variable, value
            continue
        for position, item in enumerate(_series(variable, value)):
            if item is None:
                continue
            member = variable.member(position)
            if member in values and all(_finding(variable, each) is not None for each in (item, values[member])):
                raise QueryError(f"'{member}' is given twice")
            yield member, variable, item


def items_of(values: Mapping[str, Any]) -> Iterable[tuple[Any, Any]]:
    """Return the names and values of a mapping, or of a frame's row."""
    if isinstance(values, Mapping):
        return values.items()

    from bnet.data.series import labelled_cells

    return labelled_cells(values)


def _is_gap(value: object) -> bool:
    if isinstance(value, list):
        return False

    from bnet.data.spelling import is_gap

    return is_gap(value)


def _series(plate: Variable, values: Any) -> list[Any]:
    """Return a value, or a gap, for each of the first members of a plate."""
    assert plate.index
    if isinstance(values, list) and len(values) <= plate.index.size:
        return values

    from bnet.data.positions import checked_positions
    from bnet.data.series import is_series
    from bnet.data.values import cells_of

    if not is_listed(values) or len(values) > plate.index.size:
        raise QueryError(f"'{plate.name}' is a plate; give a list of up to {plate.index.size:,} values, None for a gap")
    holds_positions = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iu"
    if holds_positions and plate.is_discrete:
        states = checked_positions(plate, values).tolist()
        return [plate.states[state] if state >= 0 else None for state in states]
    cells = cells_of(values)
    positions = _labelled_members(plate, values.index.tolist()) if is_series(values) else None
    if positions is None:
        return cells
    by_position = dict(zip(positions, cells, strict=True))
    return [by_position.get(position) for position in range(max(positions) + 1)]


def _labelled_members(plate: Variable, labels: list[Any]) -> list[int] | None:
    """Return the members that the labels of a Series name, as `free` and `Has[free]` do, or None if they name none."""
    from bnet.data.series import named_positions

    assert plate.index
    if any(isinstance(label, str) and label.startswith(f"{plate.name}[") for label in labels):
        return named_positions(labels, plate.members(), f"'{plate.name}'")
    # For a plate without names, other labels are those of a frame's rows.
    return named_positions(labels, plate.index.names, f"'{plate.name}'") if plate.index.names else None


def is_listed(values: object) -> bool:
    """Return whether a value has items in an order, as a list, an array and a series do."""
    is_scalar_array = getattr(values, "ndim", 1) == 0
    return isinstance(values, Sized) and not isinstance(values, str | Mapping | Set) and not is_scalar_array


def _finding(variable: Variable, value: Any) -> Finding | None:
    """Return what a value says about a variable, or None if it is a gap."""
    if not variable.is_discrete:
        numbers = reading(variable, value)
        return None if numbers is None else ContinuousObservation(numbers, is_vector=variable.dimensions > 0)
    if isinstance(value, Likelihood):
        return virtual_evidence(variable, value)
    state = observed_state(variable, value)
    return None if state is None else in_state(state)


def reading(variable: Variable, value: Any) -> tuple[float, ...] | None:
    """Return the numbers in one value of a continuous variable, or None if it is a gap."""
    if type(value) is float and math.isfinite(value) and not variable.dimensions:
        return (value,)

    from bnet.data.values import cells_of, is_missing_value, number_of

    if is_missing_value(value) and not _is_other_text(value):
        return None
    if isinstance(value, Likelihood):
        raise QueryError(f"'{variable.name}' is continuous, so it has no states to weigh")
    if variable.dimensions and not (is_listed(value) and len(value) == variable.dimensions):
        raise QueryError(f"a reading of '{variable.name}' is a list of {variable.dimensions} numbers")
    numbers = []
    for item in cells_of(value) if variable.dimensions else [value]:
        number = number_of(item)
        if number is None or (math.isnan(number) and _is_other_text(item)):
            raise QueryError(f"a reading of '{variable.name}' must be a finite number, not {item!r}")
        if not math.isnan(number):
            numbers.append(number)
    if 0 < len(numbers) < variable.dimensions:
        raise QueryError(f"a reading of '{variable.name}' lacks a part; a vector is whole, or a gap")
    return tuple(numbers) or None


def virtual_evidence(variable: Variable, likelihood: Likelihood) -> VirtualEvidence:
    """Return a likelihood as a weight for each state of a discrete variable."""
    stated = likelihood.weights
    if not isinstance(stated, Mapping):
        raise QueryError("a likelihood weighs states, as in Likelihood({'true': 0.8, 'false': 0.2})")
    weights = {state_position(variable, state): _weight(weight) for state, weight in stated.items()}
    if len(weights) < len(stated) or any(weight < 0 for weight in weights.values()):
        raise QueryError(f"a likelihood for '{variable.name}' names each state once, with a weight of 0 or more")
    return VirtualEvidence(tuple(weights.get(state, Fraction(0)) for state in range(len(variable.states))))


def _weight(value: object) -> Fraction:
    if isinstance(value, Fraction):
        return value
    if type(value) is int:
        return Fraction(value)  # It may be too large for a float.
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise QueryError(f"a likelihood must be a finite number, not {value!r}")
    return Fraction(repr(float(value)))


def _text(name: object) -> str:
    if not isinstance(name, str):
        raise QueryError(f"variables are named by strings, not {name!r}")
    return name
