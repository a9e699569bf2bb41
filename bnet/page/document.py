"""The whole page: its data, its style sheet and its script in one HTML document."""

import html
import json
import re
from pathlib import Path
from string import Template
from typing import Any

from bnet.errors import QueryError, TooLarge, warn
from bnet.inference.engine import Engine
from bnet.inference.limits import NotExact, without_samplers
from bnet.inference.options import AUTO
from bnet.model.evidence import Evidence
from bnet.notation import multiline, printable
from bnet.page import views
from bnet.page.limits import MAX_STEPS
from bnet.page.network import PlannedNetwork
from bnet.page.parts import Part

_BROWSER = Path(__file__).with_name("browser")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
# Templates are unrolled for the first of these numbers of steps at which they can be filtered, or else for the last.
_STEPS = (50, 20, 10)


def page_html(engine: Engine, evidence: Evidence, part: Part, default_title: str) -> str:
    """Return the page for a part of the engine's model, which opens with the evidence."""
    model = engine.model
    try:
        network = _planned(part)
    except NotExact as error:
        raise _refusal(error, part) from None
    inference = network.as_data()
    if not network.can_filter:
        warn("this page will have no filtering, which would be too slow; all its other answers are there")
    with without_samplers():
        engine_under, findings = engine.under(evidence, targets=())
        engine_under.posterior((), findings, AUTO)  # Refuses impossible evidence.
    title = printable(model.about.label or model.name or default_title)
    data = {
        **inference,
        "title": title,
        "comment": multiline(model.about.comment),
        "isPart": not part.is_whole,
        "hasUncertainCauses": bool(model.latent or model.undirected),
        "diagram": views.diagram_data(part, network.positions),
        "timelines": [views.timeline_data(part, each, network.steps, network.positions) for each in part.templates],
        "evidence": views.evidence_data(part, network.positions),
    }
    fields = {"title": html.escape(title), "style": _source("page.css"), "script": _script(), "data": _json(data)}
    return Template(_source("page.html")).substitute(fields)


def _planned(part: Part) -> PlannedNetwork:
    """Return the plan, with as many steps of the templates as stay quick, and at least those of the evidence."""
    if not part.templates:
        return PlannedNetwork(part, 0)
    needed = part.steps_of_evidence
    if needed > MAX_STEPS:
        raise TooLarge(f"a page can show {MAX_STEPS} steps of a template, and the evidence runs for {needed:,}")
    *longer, fewest = dict.fromkeys(max(steps, needed) for steps in _STEPS)
    for steps in longer:
        try:
            network = PlannedNetwork(part, steps)
        except TooLarge:
            continue
        if network.can_filter:
            return network
    return PlannedNetwork(part, fewest)


def _refusal(error: NotExact, part: Part) -> QueryError:
    """Return the error for a variable that the script cannot treat exactly, with advice if a part can do without it."""
    model = part.model
    in_every_part = model.ancestry([*model.decisions, *model.utilities, *part.evidence.names])
    can_be_left_out = error.name not in in_every_part and error.name in model.names
    advice = "; take a part that does not depend on this variable (--around)" if can_be_left_out else ""
    return QueryError(f"a page gives only exact answers, and {error.reason}{advice}")


def _script() -> str:
    """Return `main.js` and all that it imports as one module, each file after those that it imports."""
    texts: dict[str, str] = {}

    def add(name: str) -> None:
        source = _source(name)
        for imported in _IMPORT.findall(source):
            if imported not in texts:
                add(imported)
        texts[name] = _IMPORT.sub("", source)

    add("main.js")
    return "\n".join(texts.values())


def _source(name: str) -> str:
    return (_BROWSER / name).read_text(encoding="utf-8")


def _json(data: Any) -> str:
    """Return JSON that is safe inside a script element, where only a `<` can begin markup."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
