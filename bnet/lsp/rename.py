"""Renaming. The new texts are analysed before any edit is offered, and every name must still mean what it did."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from bnet.diagnostics import Source, Span
from bnet.errors import BnetError
from bnet.language import syntax
from bnet.language.imports import ImportReader
from bnet.language.nodes import unquoted
from bnet.language.tokens import KEYWORDS, significant_tokens
from bnet.lsp.meanings import Occurrence
from bnet.lsp.namespaces import Definition
from bnet.lsp.occurrences import Occurrences
from bnet.lsp.snapshot import Snapshot
from bnet.notation import CONTROL_CHARACTER, quoted, spell
from bnet.variables import number_named

# A file's resolved path, and an offset in its text. Unlike a span, it is the same in every snapshot.
_Place = tuple[Path, int]


class Refusal(BnetError):
    """A name cannot be changed safely. The message says why."""


class Edit(NamedTuple):
    """A stretch of a file, and the text that is to replace it."""

    span: Span
    text: str


def definition_to_rename(meanings: Sequence[Occurrence]) -> Definition:
    """Return the one definition that the name under the cursor has, or refuse."""
    if not meanings:
        raise Refusal("there is no name here that can be renamed")
    name, definitions = meanings[0].text, {each.definition for each in meanings}
    if len(definitions) > 1:
        raise Refusal(f"'{name}' means something else in each instance of this component")
    (definition,) = definitions
    if definition is None:
        raise Refusal(f"'{name}' is not defined, so it cannot be renamed")
    if number_named(name) is not None:
        raise Refusal(f"'{name}' cannot be renamed, since it is also a number")
    if definition.fixed_because:
        raise Refusal(f"'{name}' cannot be renamed, since {definition.fixed_because}")
    return definition


def renaming(definition: Definition, typed: str, models: Iterable[Occurrences], read: ImportReader) -> list[Edit]:
    """Return the edits that give a definition a new name in all these models, or refuse. `read` gives any file."""
    new_name = _new_name(definition, typed)
    if new_name == definition.name:
        return []
    renamer = _Renamer(definition, new_name)
    found = {model: model.of(definition.name, new_name) for model in models}
    for occurrences in found.values():
        renamer.add(occurrences)
    for model, occurrences in found.items():
        # An import that fails may be one of the edited files.
        if renamer.touches(model.snapshot) or (occurrences and not model.snapshot.is_whole):
            renamer.require_certain(model, occurrences)
            renamer.require_same_meanings(model.snapshot, occurrences, read)
    return renamer.edits


def _new_name(definition: Definition, typed: str) -> str:
    """Return the name that was typed, with or without quotes."""
    typed = typed.strip()
    is_in_quotes = [token.type for token in significant_tokens(typed)] == ["STRING"] and typed.endswith('"')
    name = unquoted(typed) if is_in_quotes else typed
    if not name or CONTROL_CHARACTER.search(name):
        raise Refusal("a name cannot be empty, or hold control characters")
    if number_named(name) is not None:
        raise Refusal(f"'{name}' would be read as a number")
    if definition.kind in ("state", "label"):
        if name.lower() in ("true", "false"):
            raise Refusal("'true' and 'false' are what makes a variable Boolean, which changes what its queries mean")
    elif "." in name or "[" in name:
        raise Refusal("a '.' or a '[' would make this the name of a part of an instance or a plate")
    return name


class _Renamer:
    """Collects the edits, and checks them against each model."""

    def __init__(self, definition: Definition, new_name: str) -> None:
        self._resolved = cache(lambda name: Path(name).resolve())
        self._definition, self._old, self._new = definition, definition.name, new_name
        # For each file, the edits by their offsets.
        self._edits: dict[Path, dict[int, Edit]] = {}

    @property
    def edits(self) -> list[Edit]:
        return [edits[start] for edits in self._edits.values() for start in sorted(edits)]

    def add(self, occurrences: Iterable[Occurrence]) -> None:
        """Add an edit for each of these that means the definition."""
        for occurrence in occurrences:
            if self._is_renamed(occurrence.definition):
                span = occurrence.within.span.origin
                path, start = self._place(span)
                self._edits.setdefault(path, {})[start] = Edit(span, self._respelt(occurrence))

    def touches(self, snapshot: Snapshot) -> bool:
        """Return whether any file of a model is edited."""
        return any(self._resolved(source.name) in self._edits for source in snapshot.statements_by_file)

    def require_certain(self, model: Occurrences, occurrences: Sequence[Occurrence]) -> None:
        """Refuse if a fault may hide an occurrence, or if the name of a state matters beyond its own variable."""
        if not model.snapshot.is_whole:
            name = Path(model.snapshot.source.name).name
            raise Refusal(f"{name} has too many errors, or an import that fails; mend that first")
        for each in occurrences:
            if each.is_guess:
                raise Refusal(
                    f"the statement at {_line(each.span)} has '{each.text}' and a syntax error; mend it first"
                )
        for first, second, site in model.compared:
            renamed = [self._is_renamed(model.namespaces.state(each, self._old, site)) for each in (first, second)]
            other = second if renamed[0] else first
            if any(renamed) and not all(renamed) and {self._old, self._new} & set(other.states):
                raise Refusal(f"'{first.name}' and '{second.name}' are compared by the names of their states")
        # A file of components is a model with gaps. What it leaves undefined, a model that imports it may define.
        has_definition = any(self._is_renamed(each.definition) for each in occurrences)
        for each in occurrences:
            if has_definition and each.definition is None and each.text == self._old and not self._is_edited(each):
                raise Refusal(f"it is not clear what '{self._old}' means at {_line(each.span)}")

    def require_same_meanings(self, snapshot: Snapshot, before: Sequence[Occurrence], read: ImportReader) -> None:
        """Refuse unless the edited model has no new error or warning, and each name has the definition that it had."""
        renamed = Snapshot(self._edited(snapshot.source), lambda path: self._edited(read(path)))
        shifted = _Shifter(self._edits)
        for fault, earlier, now in [
            ("an error", snapshot.diagnostics.errors, renamed.diagnostics.errors),
            ("a warning", snapshot.diagnostics.warnings, renamed.diagnostics.warnings),
        ]:
            known = {shifted(self._place(span.origin)) for span in earlier}
            # They are in the order in which they were found, so a clash comes before what follows from it.
            for span, message in now.items():
                if self._place(span.origin) not in known:
                    reason = message.partition(", at ")[0].partition(";")[0]
                    raise Refusal(f"that would make {fault} at {_line(span)}: {reason}")

        after = Occurrences(renamed).of(self._old, self._new)
        expected = {(shifted(use), to and shifted(to)): each for use, to, each in map(self._link, before)}
        actual = {(use, to): each for use, to, each in map(self._link, after)}
        for link, occurrence in (actual | expected).items():
            if link not in expected or link not in actual:
                raise Refusal(f"that would change what '{occurrence.text}' means at {_line(occurrence.span)}")

    def _link(self, occurrence: Occurrence) -> tuple[_Place, _Place | None, Occurrence]:
        definition = occurrence.definition
        return self._place(occurrence.within.span.origin), definition and self._place(definition.span), occurrence

    def _is_renamed(self, definition: Definition | None) -> bool:
        if definition is None or definition.name != self._old:
            return False
        return self._place(definition.span) == self._place(self._definition.span)

    def _is_edited(self, occurrence: Occurrence) -> bool:
        path, start = self._place(occurrence.within.span.origin)
        return start in self._edits.get(path, {})

    def _respelt(self, occurrence: Occurrence) -> str:
        name = occurrence.within
        text = name.text[: occurrence.start] + self._new + name.text[occurrence.end :]
        if isinstance(name, syntax.Label):
            return spell(text)  # A comment must spell a name as bnet does.
        has_chosen_quotes = name.is_quoted and spell(name.text) == name.text
        return quoted(text) if has_chosen_quotes or text in KEYWORDS else spell(text)

    def _edited(self, source: Source) -> Source:
        pieces, copied_to = [], 0
        for start, edit in sorted(self._edits.get(self._resolved(source.name), {}).items()):
            pieces += [source.text[copied_to:start], edit.text]
            copied_to = edit.span.end
        return Source(source.name, "".join(pieces) + source.text[copied_to:])

    def _place(self, span: Span) -> _Place:
        return self._resolved(span.source.name), span.start


class _Shifter:
    """Gives the place that a character has after some edits."""

    def __init__(self, edits: Mapping[Path, Mapping[int, Edit]]) -> None:
        self._starts = {path: sorted(each) for path, each in edits.items()}
        self._growth = {}
        for path, starts in self._starts.items():
            growths = (len(edits[path][start].text) - len(edits[path][start].span.text) for start in starts)
            self._growth[path] = list(accumulate(growths, initial=0))

    def __call__(self, place: _Place) -> _Place:
        path, offset = place
        if path not in self._starts:
            return place
        return path, offset + self._growth[path][bisect_left(self._starts[path], offset)]


def _line(span: Span) -> str:
    return f"{Path(span.origin.source.name).name}:{span.origin.line}"
