"""Questions, with every name checked against a model."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from bnet.diagnostics import Span
from bnet.model.events import Event
from bnet.model.evidence import Evidence


@dataclass(frozen=True)
class Probability:
    event: Event
    evidence: Evidence


@dataclass(frozen=True)
class Posterior:
    targets: tuple[str, ...]
    evidence: Evidence


@dataclass(frozen=True)
class MapQuery:
    """`map` and `mpe` maximise the posterior of the targets; `ml` maximises the likelihood."""

    kind: Literal["map", "mpe", "ml"]
    targets: tuple[str, ...]
    evidence: Evidence


@dataclass(frozen=True)
class Independent:
    first: str
    second: str
    evidence: Evidence


@dataclass(frozen=True)
class Formula:
    """`first`, then each operator applied with its operand, from left to right."""

    first: "Quantity"
    operations: tuple[tuple[str, "Quantity"], ...]
    span: Span


Quantity = Fraction | Probability | Formula
Query = Quantity | Posterior | MapQuery | Independent
