"""The texts that an editor has open, and the translation between their spans and the protocol's positions."""

from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

from lsprotocol import types
from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import Workspace

from bnet.diagnostics import Source, Span
from bnet.files import text_source
from bnet.language.imports import read_from_disk

_BYTE_ORDER_MARK = "\ufeff"


class Buffers:
    """A source has Unix line endings and no byte order mark, while an editor counts in the text as it is.

    pygls can convert positions too, but it ends a line at a form feed or at U+2028, which the protocol does not.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._count_units = workspace.position_codec.client_num_units
        # The name of each open document's source, and the open document for each resolved path.
        self._names: dict[str, str] = {}
        self._uri_by_path: dict[Path, str] = {}

    def open(self, uri: str) -> None:
        """Note that the editor has opened a document. One that is no file is known by its URI."""
        name = self._names[uri] = to_fs_path(uri) or uri
        self._uri_by_path[Path(name).resolve()] = uri

    def close(self, uri: str) -> None:
        """Note that the editor has closed a document."""
        self._names.pop(uri, None)
        self._uri_by_path = {Path(name).resolve(): other for other, name in self._names.items()}

    @property
    def paths(self) -> list[Path]:
        """The paths of the open documents."""
        return [Path(name) for name in self._names.values()]

    @property
    def folders(self) -> list[Path]:
        """The folders that the editor has open."""
        uris = [folder.uri for folder in self._workspace.folders.values()] or [self._workspace.root_uri or ""]
        return [Path(path) for path in map(to_fs_path, uris) if path]

    def source(self, uri: str) -> Source:
        """Return the text of an open document."""
        return text_source(self._names[uri], self._text(uri))

    def read(self, path: Path) -> Source:
        """Return a file as the editor has it, whether or not that is saved, or else as it is on disk."""
        uri = self._uri_by_path.get(path.resolve())
        return text_source(str(path), self._text(uri)) if uri else read_from_disk(path)

    def version(self, uri: str) -> int | None:
        """Return the editor's number for the present text of a document, or None if it is not open."""
        return self._workspace.get_text_document(uri).version if uri in self._names else None

    def uri(self, source: Source) -> str:
        """Return the URI by which the editor knows a file, or would."""
        path = Path(source.name).resolve()
        return self._uri_by_path.get(path) or from_fs_path(str(path)) or source.name

    def offset(self, source: Source, position: types.Position) -> int:
        """Return the offset of a position. One beyond the end of its line stands for that end."""
        if position.line >= len(source.line_starts):
            return len(source.text)
        start = source.line_starts[position.line]
        end = source.text.find("\n", start)
        line = source.text[start:] if end < 0 else source.text[start:end]
        units = position.character - self._units_before(source, position.line)
        return start + bisect_right(list(accumulate(map(self._count_units, line[: max(units, 0)]))), units)

    def range(self, span: Span) -> types.Range:
        """Return the range of a span's origin."""
        span = span.origin
        return types.Range(self._position(span.source, span.start), self._position(span.source, span.end))

    def location(self, span: Span) -> types.Location:
        """Return the file and the range of a span's origin."""
        return types.Location(self.uri(span.origin.source), self.range(span))

    def edit(self, span: Span, text: str) -> types.TextEdit:
        """Return the edit that replaces a span. The new text gets the line endings of the document."""
        if "\n" in text and "\r\n" in self._text_if_open(span.origin.source):
            text = text.replace("\n", "\r\n")
        return types.TextEdit(self.range(span), text)

    def _position(self, source: Source, offset: int) -> types.Position:
        line = bisect_right(source.line_starts, offset) - 1
        before = source.text[source.line_starts[line] : offset]
        units = len(before) if before.isascii() else self._count_units(before)
        return types.Position(line, self._units_before(source, line) + units)

    def _units_before(self, source: Source, line: int) -> int:
        """Return how many units the editor counts in a line before the source's first character."""
        has_mark = line == 0 and self._text_if_open(source).startswith(_BYTE_ORDER_MARK)
        return self._count_units(_BYTE_ORDER_MARK) if has_mark else 0

    def _text_if_open(self, source: Source) -> str:
        uri = self.uri(source)
        return self._text(uri) if uri in self._names else ""

    def _text(self, uri: str) -> str:
        return self._workspace.get_text_document(uri).source
