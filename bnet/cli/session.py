"""The state of a REPL: its model, its standing evidence and its settings."""

from bnet.cli import console
from bnet.diagnostics import Source
from bnet.errors import BnetError, QueryError
from bnet.inference.engine import Engine
from bnet.inference.options import AUTO
from bnet.language.document import Document, compile_source
from bnet.language.editing import with_statements
from bnet.language.printer import unformatted_text
from bnet.model.evidence import Evidence
from bnet.notation import listing
from bnet.render.text import summary


class Session:
    def __init__(self, memory_limit: int) -> None:
        self.memory_limit = memory_limit
        self.options = AUTO
        self.standing = Evidence()
        self.last_query = ""
        self.model_name: str | None = None
        # The model so far. While it is being typed, some variables may lack tables.
        self.draft: Document | None = None
        self.has_edits = False
        self.is_over = False
        self._engine: Engine | None = None
        self._warned_before: str | None = None

    @property
    def document(self) -> Document:
        if self.draft is None:
            raise QueryError("there is no model yet; try 'load burglary', or begin one with 'var Rain'")
        if self.draft.unfinished:
            raise QueryError(f"the model still needs a table for {listing(self.draft.unfinished)}")
        return self.draft

    @property
    def engine(self) -> Engine:
        if self._engine is None or self._engine.model is not self.document.model:
            self._engine = Engine(self.document.model, self.memory_limit)
        return self._engine

    def defines(self, name: str) -> bool:
        return self.draft is not None and (name in self.draft.model.variables or name in self.draft.constants)

    def add(self, statements: str) -> None:
        """Statements with a mistake change nothing."""
        before = self.draft
        text = unformatted_text(before) if before else ""
        document = compile_source(Source("model", with_statements(text, statements)), is_draft=True)
        for warning in document.warnings[len(before.warnings) if before and before.pieces else 0 :]:
            console.message(warning)
        self.adopt(document, is_edit=True)

    def adopt(self, document: Document, *, is_edit: bool = False) -> None:
        """Evidence is read again by name, since the states may have changed."""
        findings = self.standing.texts(self.draft.model) if self.draft else []
        self.draft, self.standing, self.has_edits, self._warned_before = document, Evidence(), is_edit, None
        for finding in findings:
            try:
                self.standing = document.given(finding).overriding(self.standing)
            except BnetError:
                console.message(f"warning: {finding} no longer fits the model, and is forgotten")
        needs = f"; needs a table for {listing(document.unfinished)}" if document.unfinished else ""
        console.message(f"{'model' if is_edit else self.model_name}: {summary(document.model)}{needs}")

    def may_discard(self, command: str) -> bool:
        """At a terminal, a command that would lose typed statements has to be given twice."""
        if not (self.has_edits and console.is_interactive()) or self._warned_before == command:
            return True
        self._warned_before = command
        console.message(f"warning: the model has changes; 'save FILE' keeps them, and '{command}' again drops them")
        return False

    def given_line(self) -> str:
        return f"given {listing(self.standing.texts(self.document.model), 20)}" if self.standing else ""

    def report(self, answer: str) -> None:
        """Standing evidence is named with every answer, so that it cannot be overlooked."""
        console.result("\n".join(filter(None, [answer, self.given_line()])))
