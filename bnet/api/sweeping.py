"""Answering a query under every combination of some constants' values."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from fractions import Fraction
from itertools import islice, product
from typing import TYPE_CHECKING, Any, cast

from bnet.api import asking
from bnet.api.cases import Case, Cases, require_few_cases
from bnet.api.evidence import read_given
from bnet.api.table import Table
from bnet.errors import BnetError, QueryError, TooLarge
from bnet.inference.engine import Engine
from bnet.inference.options import Options
from bnet.language.constants import Value, Variations, no_such_constant, read_value, values_text
from bnet.language.document import Document
from bnet.language.queries import MAX_CASES
from bnet.model.evidence import Evidence
from bnet.model.queries import MaximumExpectedUtility
from bnet.progress import progress, waiting

if TYPE_CHECKING:
    from bnet.analysis.choices import Choices


def sweep_table(
    document: Document, memory_limit: int, query: str, keywords: Mapping[str, Any], constants: Mapping[str, Any]
) -> Table:
    """Return the result of `Network.sweep`. Among the `keywords` of its options, a list is a constant's values."""
    listed = {name: value for name, value in keywords.items() if _is_series(value) and not hasattr(value, "items")}
    chosen = {name: value for name, value in keywords.items() if name not in listed}
    series = _read_series(document, {**listed, **constants})
    given, as_fraction = chosen.pop("given", None), chosen.pop("as_fraction", False)
    cases = sweep(document, memory_limit, query, series, lambda varied: read_given(varied, given), Options(**chosen))
    return cases.table(query, as_fraction=as_fraction)


def _is_series(value: object) -> bool:
    """Return whether an argument lists values in an order."""
    is_scalar_array = getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set) and not is_scalar_array


def _read_series(document: Document, constants: Mapping[str, Any]) -> dict[str, list[Value]]:
    """Return the values that the keywords of `Network.sweep` list."""
    if not constants:
        raise QueryError("name a constant and its values, as in sweep(query, hours=[100, 1000])")
    listed = {}
    for name, values in constants.items():
        if message := no_such_constant(document, name):
            raise QueryError(message)
        if not _is_series(values):
            raise QueryError(f"give '{name}' a list of values; with_constants gives it just one")
        listed[name] = list(islice(values, MAX_CASES + 1))
        if not listed[name]:
            raise QueryError(f"the list of values for '{name}' is empty")
    require_few_cases(math.prod(map(len, listed.values())))
    return {name: [read_value(name, value) for value in values] for name, values in listed.items()}


def sweep(
    document: Document,
    memory_limit: int,
    query: str,
    series: Mapping[str, Sequence[Value]],
    evidence_in: Callable[[Document], Evidence],
    options: Options,
    *,
    places_changes: bool = False,
) -> Cases:
    """Return the answers for every combination of the values, with the last constant changing fastest.

    The query and the evidence are read anew for each, since their constants, states and members may change too.
    A sweep of `meu` has the best choices too and, if it `places_changes` of one constant, where those change.
    """
    count = math.prod(map(len, series.values()))
    require_few_cases(count)
    variations = Variations(document)
    rows: list[Case] = []
    with progress("sweeping") as report:
        for done, combination in enumerate(product(*series.values())):
            report(f"{done:,} of {count:,}")
            values = dict(zip(series, combination, strict=True))
            varied = variations.with_constants(values)
            try:
                parsed, engine = varied.query(query, evidence_in(varied)), Engine(varied.model, memory_limit)
                cases = asking.cases(engine, parsed, options, repeats=count, with_choices=True)
            except (QueryError, TooLarge) as error:
                raise type(error)(f"{error}\nthis is with {values_text(values)}") from None
            rows += [case._replace(values=values) for case in cases.rows]
            require_few_cases(len(rows))
    if not (places_changes and len(series) == 1 and len(rows) == count > 1 and any(case.choices for case in rows)):
        return Cases(rows, options)

    from bnet.analysis.choices import best_choices, change_texts  # Few sweeps need it.

    (constant,) = series

    def choices_at(number: Fraction) -> "Choices | None":
        with suppress(BnetError):
            varied = variations.with_constants({constant: read_value(constant, number)})
            parsed = cast(MaximumExpectedUtility, varied.query(query, evidence_in(varied)))
            return best_choices(Engine(varied.model, memory_limit), parsed.evidence)
        return None

    known = [(case.values[constant].number, case.choices) for case in rows if case.choices]
    with waiting("finding where the best choices change"):
        return Cases(rows, options, change_texts(constant, known, choices_at))
