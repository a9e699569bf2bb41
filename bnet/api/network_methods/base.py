"""What all the methods of a network share: its state, and the reading of their common arguments."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

from bnet.api.evidence import EvidenceLike, listed_names, read_given
from bnet.errors import QueryError
from bnet.inference.engine import Engine
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT
from bnet.language.document import Document
from bnet.learning.report import Report
from bnet.model.evidence import Evidence
from bnet.model.queries import Query
from bnet.pickling import Pickled

# The command line parses evidence itself, through `bnet.api.front_end`, and passes the result.
Given = EvidenceLike | Evidence


class NetworkBase(Pickled):
    """A document, the engine for its model, and the report of the learning that made it."""

    __slots__ = ("_document", "_engine", "_report")

    def __init__(
        self,
        document: Document,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
        report: Report | None = None,
    ) -> None:
        """Wrap a document. This is not public."""
        self._document = document
        self._engine = Engine(document.model, memory_limit)
        self._report = report

    def _evidence(self, given: Given, do: Mapping[str, Any] | None = None) -> Evidence:
        if isinstance(given, Evidence):
            return given
        return read_given(self._document, given, do)

    def _parse_query(self, query: str, given: Given) -> Query:
        return self._document.query(query, None if given is None else self._evidence(given))


def one_name(name: str) -> str:
    """Return an argument that must name a single variable."""
    names = listed_names(name)
    if len(names) != 1:
        raise QueryError(f"name one variable here, and not {len(names)}")
    return names[0]


def listed_order(order: Sequence[str] | None) -> tuple[str, ...] | None:
    """Return the names in an elimination order, if one was given."""
    if isinstance(order, Set):
        raise QueryError("a set has no order; give a list")
    return None if order is None else listed_names(order)
