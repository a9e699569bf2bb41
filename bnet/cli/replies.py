"""A reply as text for people, or as JSON for programs."""

import json
import math
import sys
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from bnet.api.asking import Reply
from bnet.api.results import Assignment, Distribution, Estimate, Independence, as_float, outcomes
from bnet.model.evidence import Evidence
from bnet.notation import columns, fraction_text, logarithm
from bnet.render.text import answer_text, outcome_cells


def reply_text(query: str, reply: Reply, exact: bool) -> str:
    query = " ".join(query.splitlines()).strip()
    if isinstance(reply, Fraction):
        return f"{query} = {answer_text(reply, exact)}"
    if isinstance(reply, Estimate):
        return "\n  ".join([f"{query} = {answer_text(Fraction(reply), False, reply.stderr)}", *reply._footer()])
    return "\n  ".join([query, *str(reply).split("\n")])


def marginals_text(marginals: Mapping[str, Distribution], given: Evidence, exact: bool) -> str:
    rows = []
    for name, distribution in marginals.items():
        cells = outcome_cells(outcomes(distribution), exact)
        title = f"{name} (observed)" if name in given.findings else name
        rows += [[title if number == 0 else "", *row] for number, row in enumerate(cells)]
    return "\n".join([*columns(rows), *distribution._footer()])


def reply_json(query: str, reply: Reply, exact: bool) -> str:
    fields: dict[str, Any]
    match reply:
        case Distribution():
            rows = [
                {"states": list(states), **_number("probability", value, exact)}
                | ({"stderr": stderr} if reply.samples else {})
                for states, value, stderr in outcomes(reply)
            ]
            fields = {"variables": reply.variables, "distribution": rows}
        case Assignment():
            fields = {"states": reply.states, **_number("probability", reply._value, exact)}
        case Independence():
            fields = {"independent": bool(reply), "path": reply.path}
        case _:
            fields = _number("value", Fraction(reply), exact)
    if not isinstance(reply, Fraction | Independence) and reply.samples:
        fields |= {} if isinstance(reply, Distribution) else {"stderr": reply.stderr}
        rhat = reply.rhat and min(reply.rhat, sys.float_info.max)
        fields |= {"samples": reply.samples, "ess": reply.ess, "rhat": rhat, "trusted": reply.trusted}
    return json.dumps({"query": query, **fields}, allow_nan=False)


def _number(key: str, value: Fraction, exact: bool) -> dict[str, Any]:
    """The logarithm tells what a float cannot: a tiny number, or the distance from 1."""
    rounded = as_float(value)
    fields = {key: rounded if math.isfinite(rounded) else None, f"log_{key}": logarithm(value) if value > 0 else None}
    return {**fields, "exact": fraction_text(value)} if exact else fields
