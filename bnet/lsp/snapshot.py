"""One version of a document with all that it imports, analysed."""

from bisect import bisect_right
from functools import cached_property
from pathlib import Path

from bnet.diagnostics import Diagnostics, Source, Span
from bnet.errors import ModelError
from bnet.language import syntax
from bnet.language.compiler import Stages, analyse
from bnet.language.imports import ImportReader
from bnet.lsp.recovery import recovered
from bnet.lsp.reused_syntax import ReusedSyntax
from bnet.lsp.reused_tables import ReusedTables


class Snapshot:
    """The spans of its statements lie in sources of their own, so positions must be taken from `Span.origin`.

    It reuses what it can of the `previous` snapshot, whose spans then mean nothing any more.
    """

    def __init__(self, source: Source, read_import: ImportReader, previous: "Snapshot | None" = None) -> None:
        self.source = source
        # The text of each file that was to be imported, or None if it could not be read.
        self.imports: dict[Path, Source | None] = {}
        self._parsed: dict[Source, list[syntax.Statement]] = {source: []}
        self._read_import = read_import
        self._syntax: ReusedSyntax = ReusedSyntax(previous._syntax if previous else None)
        self._tables: ReusedTables = ReusedTables(previous._tables if previous else None)
        stages = Stages(self._parse, self._tables.declare, self._tables.reader)
        self.diagnostics, self.symbols, self.document = analyse(source, self._import, stages=stages)

    @property
    def is_whole(self) -> bool:
        """Whether every file was read to its end, so that all the faults are known."""
        imports = [each for each in self.statements if isinstance(each, syntax.Import)]
        has_failed_import = any(each.path.span in self.diagnostics.errors for each in imports)
        has_broken_import = any(
            isinstance(each, syntax.Broken) and each.names[0] == "import" for each in self.statements
        )
        return not (self.diagnostics.is_full or has_failed_import or has_broken_import)

    @cached_property
    def statements_by_file(self) -> dict[Source, list[syntax.Statement]]:
        """The statements of each file, with what could be recovered from the broken ones."""
        return {source: recovered(statements, source.whole) for source, statements in self._parsed.items()}

    @cached_property
    def statements(self) -> list[syntax.Statement]:
        """Those of all the files."""
        return [statement for statements in self.statements_by_file.values() for statement in statements]

    def statement_before(self, offset: int, source: Source | None = None) -> syntax.Statement | None:
        """Return the last statement that begins at or before an offset in the document, or in an imported `source`."""
        statements = self.statements_by_file.get(source or self.source, [])
        count = bisect_right(statements, offset, key=lambda statement: statement.span.origin.start)
        return statements[count - 1] if count else None

    def place_in_document(self, span: Span) -> Span:
        """Return the origin of a span or, if that is in another file, the path in the import that leads there."""
        span = span.origin
        if span.source is self.source:
            return span
        for source, statements in self._parsed.items():
            folder = Path(source.name).parent
            for path in (each.path for each in statements if isinstance(each, syntax.Import)):
                if self.imports.get(folder / path.text.replace("\\", "/")) is span.source:
                    return self.place_in_document(path.span)
        return Span(self.source, 0, 0)

    def has_current_imports(self) -> bool:
        """Return whether each imported file still has the text that was read."""
        return all(_text(self._try_import(path)) == _text(source) for path, source in self.imports.items())

    def _try_import(self, path: Path) -> Source | None:
        try:
            return self._read_import(path)
        except (ModelError, OSError):
            return None

    def _import(self, path: Path) -> Source:
        self.imports[path] = None
        source = self.imports[path] = self._read_import(path)
        return source

    def _parse(self, source: Source, diagnostics: Diagnostics) -> list[syntax.Statement]:
        statements = self._parsed[source] = self._syntax.parse(source, diagnostics)
        return statements


def _text(source: Source | None) -> str | None:
    return None if source is None else source.text
