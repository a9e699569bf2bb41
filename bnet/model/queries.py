"""Queries, with every name checked against a model."""

from dataclasses import dataclass
from typing import Literal

from bnet.expressions.tree import Event, Quantity
from bnet.model.evidence import Evidence


@dataclass(frozen=True)
class Probability(Quantity):
    """P(event | evidence). It is a leaf of the expression tree, whose value comes from inference."""

    event: Event
    evidence: Evidence


@dataclass(frozen=True)
class Posterior:
    """The joint distribution of the targets, given the evidence."""

    targets: tuple[str, ...]
    evidence: Evidence


@dataclass(frozen=True)
class MapQuery:
    """The likeliest states: `map` and `mpe` maximise the targets' posterior, and `ml` the likelihood."""

    kind: Literal["map", "mpe", "ml"]
    targets: tuple[str, ...]
    evidence: Evidence


@dataclass(frozen=True)
class Independent:
    """Whether the evidence d-separates two variables."""

    first: str
    second: str
    evidence: Evidence


Query = Quantity | Posterior | MapQuery | Independent


def probabilities_in(quantity: Quantity) -> list[Probability]:
    """Return each probability in a formula, from left to right."""
    return [leaf for leaf in quantity.leaves() if isinstance(leaf, Probability)]
