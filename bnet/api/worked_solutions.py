"""The worked solution of a query, for `Network.steps`."""

from collections.abc import Sequence
from dataclasses import replace

from bnet.analysis.steps import worked_solution
from bnet.api import asking
from bnet.errors import warn
from bnet.inference.engine import Engine
from bnet.inference.exactness import inexact_tables
from bnet.inference.options import Options
from bnet.language.document import as_query_errors
from bnet.model.queries import Query, variables_in
from bnet.notation import listing
from bnet.render.documents import document_text


def steps(engine: Engine, text: str, query: Query, options: Options, format: str, order: Sequence[str] | None) -> str:
    """Return the worked solution of a query, which was typed as `text`, in one of the document formats."""
    asking.check_query(engine, query)
    # An order can bring in variables that the answer does not need.
    ordered = [name for name in order or () if name not in engine.model.template_variables]
    names = [*variables_in(query), *engine.model.members(ordered)]
    if options.exact and (tables := inexact_tables(engine.model, names)):
        warn(f"this working is in decimals: the probabilities of {listing(tables)} are not exact fractions")
        options = replace(options, exact=False)
    blocks = worked_solution(engine, query, options, order)
    with as_query_errors():
        return document_text(text.strip(), blocks, format, options.exact)
