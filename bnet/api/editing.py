"""What the REPL needs to change a model's text, and what `check --watch` needs to follow its files. None is public."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bnet.api.static import Network
from bnet.diagnostics import Diagnostics, Source, Span
from bnet.errors import BnetError
from bnet.files import read_source, text_source
from bnet.formats.registry import format_of
from bnet.language.compiler import compile_source
from bnet.language.imports import Imports, read_from_disk
from bnet.language.saving import unformatted_text


def text_of(network: Network) -> str:
    """Return a model's `.bn` text, with its imports written out."""
    return unformatted_text(network._document)


def is_read_from(network: Network, path: Path) -> bool:
    """Return whether a model's text came from this file, and has had nothing typed or learned since."""
    pieces = network._document.pieces
    if not pieces or pieces[-1].source.pieces or pieces[-1].source.name != str(path):
        return False
    return text_of(network) == "".join(piece.text for piece in pieces)


def network_of_text(name: str, text: str, memory_limit: int) -> tuple[Network, Sequence[str]]:
    """Return the model of a text, in which variables may still lack tables, and its warnings."""
    document = compile_source(text_source(name, text), is_draft=True)
    return Network(document, memory_limit), document.warnings


def network_of_spans(spans: Sequence[Span], memory_limit: int) -> Network:
    """Return the model that a draft had when these were its `spans`."""
    return Network(compile_source(Source.joined("model", spans), is_draft=True), memory_limit)


def without(network: Network, request: str, memory_limit: int) -> tuple[Network | None, Sequence[str]]:
    """Return a model without some names, tables and arrows, or None if nothing is left, and the warnings."""
    from bnet.language import removal  # Only one command needs it.

    document, warnings = removal.without(network._document, request)
    return Network(document, memory_limit) if document else None, warnings


def missing_rows(network: Network) -> dict[str, Sequence[str]]:
    """Return the headings of the statements that each table of rows still lacks."""
    return dict(network._document.missing_rows)


def files_of(path: Path) -> list[Path]:
    """Return a model's file and those that it imports, even if it has errors or some of them are missing."""
    paths = [path]

    def read_import(imported: Path) -> Source:
        paths.append(imported)
        return read_from_disk(imported)

    if format_of(path) == "bn":
        with suppress(BnetError):
            Imports(read_source(path), Diagnostics(), read_import)
    return paths
