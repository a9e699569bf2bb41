"""Reading a file together with all that it imports."""

from collections.abc import Callable
from pathlib import Path

from bnet.diagnostics import Diagnostics, Source, Span
from bnet.errors import ModelError
from bnet.files import read_source
from bnet.language import syntax
from bnet.language.parser import parse_model
from bnet.language.scopes import MAX_DEPTH

# It returns the text at a path, or raises `ModelError` or `OSError`.
ImportReader = Callable[[Path], Source]
Parser = Callable[[Source, Diagnostics], list[syntax.Statement]]
_NEWLINE = Span(Source("", "\n"), 0, 1)


def read_from_disk(path: Path) -> Source:
    """Return the text of an imported file."""
    if not path.is_file():
        raise ModelError(f"there is no file {path}")
    return read_source(path)


class Imports:
    """The statements of a file and of all that it imports, each file once. It `is_complete` if all could be read."""

    def __init__(
        self, source: Source, diagnostics: Diagnostics, read_import: ImportReader, parse: Parser = parse_model
    ) -> None:
        self._diagnostics, self._read_import, self._parse = diagnostics, read_import, parse
        self._seen: set[Path] = set()
        # The files that are being read, each of which imports the next.
        self._trail: list[Path] = []
        self.is_complete = True
        self.statements: list[syntax.Statement] = []
        # The text of all the files as one, with each in the place of its first import.
        self.pieces = self._include(source)

    def _include(self, source: Source) -> list[Span]:
        """Add a file's statements, and return its text without its imports and, if it is imported, its name."""
        is_imported = bool(self._trail)
        path = Path(source.name)
        self._trail.append(path.resolve())
        self._seen.add(path.resolve())
        pieces: list[Span] = []
        copied_to = 0
        for statement in self._parse(source, self._diagnostics):
            is_left_out = isinstance(statement, syntax.Import) or (
                is_imported and isinstance(statement, syntax.Network)
            )
            if not is_left_out:
                self.statements.append(statement)
                continue
            span = statement.span if statement.span.source is source else statement.span.origin
            pieces.append(Span(source, copied_to, span.start))
            copied_to = span.end
            if isinstance(statement, syntax.Import):
                pieces += self._follow(statement.path, path.parent)
        self._trail.pop()
        return [*pieces, Span(source, copied_to, len(source.text))]

    def _follow(self, name: syntax.Name, folder: Path) -> list[Span]:
        path = folder / name.text.replace("\\", "/")
        try:
            self._require_importable(path)
            if path.resolve() in self._seen:
                return []
            source = self._read_import(path)
        except (ModelError, OSError) as error:
            self.is_complete = False
            self._diagnostics.error(name.span, str(error))
            return []
        return [*self._include(source), _NEWLINE]

    def _require_importable(self, path: Path) -> None:
        if path.suffix.lower() != ".bn":
            raise ModelError('only .bn files can be imported, as in: import "parts.bn"')
        if path.resolve() in self._trail:
            circle = [*self._trail[self._trail.index(path.resolve()) :], path]
            raise ModelError("this file imports itself: " + " -> ".join(each.name for each in circle))
        if len(self._trail) >= MAX_DEPTH:
            raise ModelError(f"imports are nested more than {MAX_DEPTH} deep")
