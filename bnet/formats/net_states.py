"""Finds the states of a node in Hugin's NET language: labelled, Boolean, numbered or interval."""

import math
from collections.abc import Sequence
from itertools import pairwise

from bnet.diagnostics import SourceError, Span
from bnet.formats.name_lists import on_one_line
from bnet.notation import counted, decimal_text
from bnet.variables import Domain, binned_domain, discrete_domain


def domain_of(labels: Sequence[str], subtype: str, values: Sequence[str], span: Span) -> Domain:
    """Return the domain of a node with these `states`, `subtype` and `state_values`, which are at `span`.

    A state keeps its label. One that has none is called by its truth value, its interval, its value, or its position.
    """
    labels = [on_one_line(label) for label in labels]
    if labels and all(labels):
        return discrete_domain(labels)
    if subtype == "boolean" and len(labels) in (0, 2):
        names = ["false", "true"]
    elif not values:
        names = [str(position) for position in range(len(labels))]
    elif subtype == "interval" or (not subtype and labels and len(values) == len(labels) + 1):
        bounds = _bounds(values, span)
        names = [interval_name(low, high) for low, high in pairwise(bounds)]
        if not any(labels) and len(labels) in (0, len(names)) and are_bins(bounds):
            return binned_domain(bounds[1:-1])
    else:
        names = list(values)
    if labels and len(labels) != len(names):
        expected = len(labels) + 1 if subtype == "interval" else len(labels)
        raise SourceError(span, f"expected {counted(expected, 'value')} here, not {len(values):,}")
    return discrete_domain([label or name for label, name in zip(labels or names, names, strict=True)])


def _bounds(values: Sequence[str], span: Span) -> list[float]:
    """Return the bounds of an interval node's states, of which the outer two may be infinite."""
    try:
        bounds = [float(value) for value in values]
    except ValueError:
        raise SourceError(span, "the bounds of intervals must be numbers, -infinity or infinity") from None
    are_in_order = all(low <= high for low, high in pairwise(bounds))
    if not (are_in_order and all(map(math.isfinite, bounds[1:-1]))):
        raise SourceError(span, "the bounds of intervals must increase, and only the outer two can be infinite")
    return bounds


def are_bins(bounds: Sequence[float]) -> bool:
    """Return whether `bins` can stand for these intervals: there are several, and none is a single point."""
    return len(bounds) > 2 and len(set(bounds)) == len(bounds)


def interval_name(low: float, high: float) -> str:
    """Return the name of a state that is an interval, or a single point."""
    return decimal_text(low) if low == high else f"{decimal_text(low)}..{decimal_text(high)}"
