"""Boolean events over discrete variables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from bnet.arrays import Array


@dataclass(frozen=True)
class InStates:
    """The variable is in one of these states."""

    variable: str
    states: frozenset[int]


@dataclass(frozen=True)
class Not:
    operand: "Event"


@dataclass(frozen=True)
class And:
    operands: tuple["Event", ...]


@dataclass(frozen=True)
class Or:
    operands: tuple["Event", ...]


Event = InStates | Not | And | Or


def equals(variable: str, state: int) -> InStates:
    return InStates(variable, frozenset({state}))


def holds(event: Event, states: Mapping[str, int]) -> bool:
    match event:
        case InStates():
            return states[event.variable] in event.states
        case Not():
            return not holds(event.operand, states)
        case And():
            return all(holds(operand, states) for operand in event.operands)
        case Or():
            return any(holds(operand, states) for operand in event.operands)


def truths(event: Event, states: Mapping[str, Array]) -> Array:
    """`holds`, for arrays of states."""
    match event:
        case InStates():
            return np.isin(states[event.variable], list(event.states))
        case Not():
            return ~truths(event.operand, states)
        case And() | Or():
            connective = np.all if isinstance(event, And) else np.any
            return np.asarray(connective([truths(operand, states) for operand in event.operands], axis=0))


def variables_of(event: Event) -> tuple[str, ...]:
    match event:
        case InStates():
            return (event.variable,)
        case Not():
            return variables_of(event.operand)
        case And() | Or():
            return tuple(dict.fromkeys(name for operand in event.operands for name in variables_of(operand)))


def conjuncts(event: Event) -> Iterator[Event]:
    if isinstance(event, And):
        for operand in event.operands:
            yield from conjuncts(operand)
    else:
        yield event
