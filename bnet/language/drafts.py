"""A model that is typed a statement at a time, at a cost that does not grow with the statements before it.

New statements are compiled alone, with declarations of the names that they mention, and the result is merged into the
model. Where that cannot show that the whole model is sound, the whole text is compiled.
"""

from collections.abc import Mapping, Sequence

from bnet.diagnostics import Diagnostics, Source, SourceError, Span
from bnet.language import syntax
from bnet.language.about import has_record
from bnet.language.compiler import analyse, compile_source
from bnet.language.document import Document
from bnet.language.draft_contents import DraftContents, has_implied_parts, start_of
from bnet.language.editing import ModelText, Piece, typed_pieces
from bnet.language.nodes import unquoted
from bnet.language.replacing import is_for_one_child, new_names, superseding
from bnet.language.scopes import defined_names
from bnet.language.tokens import significant_tokens


class Draft:
    """A model to which statements can be added. Some of its variables may lack tables."""

    def __init__(self, document: Document | None) -> None:
        self._text = ModelText(document)
        # The warnings that the model had when it was read, and the places and messages of those given since.
        self._first_warnings = set(document.warnings if document else ())
        self._warned: set[tuple[str, int, str]] = set()
        self._document = document
        # It is None until the first statement is added.
        self._contents: DraftContents | None = None
        # Whether the last statements are sure to have left every variable its name and its states.
        self.keeps_names = False

    def add(self, statements: str) -> list[str]:
        """Add statements, and return the warnings that they cause. If they raise `ModelError`, nothing changes."""
        new: Sequence[Piece] = typed_pieces(statements)
        # If this is interrupted, the contents may be half merged, so the next statement makes them anew.
        contents, self._contents = self._contents, None
        document, replaced = None, self._text.replaced_by(new)
        diagnostics = self._merge(contents, new, replaced) if contents else None
        is_merged = diagnostics is not None
        if diagnostics is None:
            diagnostics = Diagnostics()
            if self._text.spans:
                with diagnostics.gathering():
                    new, replaced = self._superseding(new, contents or DraftContents(self.document))
            if not diagnostics.errors:
                diagnostics, _, document = analyse(self._text.source(new, replaced), is_draft=True)
        if diagnostics.errors:
            self._contents = contents
            diagnostics.raise_errors()
        if document:
            contents = DraftContents(document)
        assert contents
        self.keeps_names = is_merged and not contents.templates
        self._document = document
        if any(isinstance(piece.statement, syntax.Import) for piece in new):
            # The imported statements become part of the text, so that they can be replaced too.
            self._text = ModelText(document)
        else:
            self._text.add(new, replaced)
        self._contents = contents
        return self._new_warnings(diagnostics)

    @property
    def document(self) -> Document:
        """The model so far."""
        if self._document is None:
            source = self._text.source()
            if self._contents is None or self._contents.templates:
                # What a template learns is saved into its text, so it must be read from the very text that is saved.
                self._document = compile_source(source, is_draft=True)
            else:
                self._document = self._contents.document(source)
        return self._document

    @property
    def spans(self) -> Sequence[Span]:
        """The stretches of the whole text as it is now, which later statements leave as they are."""
        return self._text.spans

    @property
    def size(self) -> tuple[int, int]:
        """The number of single variables and the number of templates, once a statement has been added."""
        assert self._contents
        return self._contents.variable_count, len(self._contents.templates)

    @property
    def unfinished(self) -> Sequence[str]:
        """The variables that have no table yet, once a statement has been added."""
        assert self._contents
        return list(self._contents.unfinished)

    @property
    def missing_rows(self) -> Mapping[str, Sequence[str]]:
        """The headings of the statements that each table of rows still lacks, once a statement has been added."""
        assert self._contents
        return self._contents.missing_rows

    def _superseding(self, new: Sequence[Piece], contents: DraftContents) -> tuple[Sequence[Piece], list[Piece]]:
        """Return the pieces to add and those that must go, where only the states tell which rows are alike."""
        context = contents.context
        for name in new_names(new, context):
            if variable := contents.lone_states.get(name.text):
                problem = f"in this model, '{name.text}' stands alone for a state of {variable}"
                raise SourceError(name.span, f"{problem}; that would change its meaning, so choose another name")
        new, tables = superseding(self._text.pieces, new, context)
        others = self._text.replaced_by([piece for piece in new if not is_for_one_child(piece)])
        joint = [old for old in self._text.replaced_by(new) if not is_for_one_child(old)]
        return new, list({old.span: old for old in (*others, *joint, *tables)}.values())

    def _merge(self, contents: DraftContents, new: Sequence[Piece], replaced: Sequence[Piece]) -> Diagnostics | None:
        """Compile new statements alone, and merge them unless they have errors.

        Return None if only the whole text can tell whether they are sound, or what is wrong with them.
        """
        if any(_is_about_the_whole(piece.statement) or has_record(piece.span.text) for piece in new):
            return None
        # The order of the decisions, and the values of a utility, depend on statements that these need not mention.
        if contents.is_influence_diagram or contents.has_implied_parts:
            return None
        # A table that is replaced, or that comes late, may lack an edge that a comment is about.
        if contents.has_edge_comments and (replaced or contents.unfinished):
            return None
        if not all(isinstance(old.statement, syntax.Var | syntax.Let | syntax.Table) for old in replaced):
            return None
        redeclared = {name.text for old in replaced if old.statement for name in defined_names(old.statement)}
        spans = [piece.span for piece in new]
        definitions, mentioned = self._mentioned(spans)
        known = contents.names_under(mentioned) - redeclared
        if contents.has_approximations(known):
            return None
        declarations = Source("", contents.declarations_text(known)).whole
        source = Source.joined("model", [*spans, *definitions, declarations])
        diagnostics, _, part = analyse(source, is_draft=True)
        if diagnostics.errors:
            return diagnostics if all(_is_plainly_wrong(span, new) for span in diagnostics.errors) else None
        if has_implied_parts(part):
            return None
        is_merged = contents.merge(part, known, redeclared, {start_of(old.span) for old in replaced})
        return diagnostics if is_merged else None

    def _mentioned(self, spans: Sequence[Span]) -> tuple[list[Span], set[str]]:
        """Return the index sets, components and templates that some text may need, and every word of them all."""
        definitions: list[Span] = []
        words: set[str] = set()
        unread = [span.text for span in spans]
        while unread:
            for word in {unquoted(token) for token in significant_tokens(unread.pop())} - words:
                words.add(word)
                for kind in "name", "component", "hmm":
                    piece = self._text.defining((kind, word))
                    if piece and isinstance(piece.statement, syntax.IndexSet | syntax.Component | syntax.Hmm):
                        definitions += [piece.span, Source("", "\n").whole]
                        unread.append(piece.span.text)
        return definitions, words

    def _new_warnings(self, diagnostics: Diagnostics) -> list[str]:
        texts = []
        for warning in diagnostics:
            key = (*start_of(warning.span), warning.message)
            if key not in self._warned and warning.text not in self._first_warnings:
                texts.append(warning.text)
            self._warned.add(key)
        return texts


def _is_about_the_whole(statement: syntax.Statement | None) -> bool:
    if isinstance(statement, syntax.About):
        return statement.subject is None
    return isinstance(statement, syntax.Network | syntax.Import | syntax.Graph | syntax.RowStatement)


def _is_plainly_wrong(error: Span, new: Sequence[Piece]) -> bool:
    """Return whether an error lies in new statements, and would be the same with all the others around them.

    One at a name is not, since its message suggests the nearest of all names, and an `expect` line can be about more
    than it names.
    """
    if error.origin.source is not new[0].span.source:
        return False
    is_at_a_name = [token.type for token in significant_tokens(error.text)] in (["NAME"], ["STRING"])
    return not is_at_a_name and not any(isinstance(piece.statement, syntax.Expect) for piece in new)
