"""Reading single statements of a model again with other values of its constants, which is far quicker than all."""

import copy
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple, cast

from bnet.diagnostics import Diagnostics, SourceError, Span
from bnet.errors import ModelError
from bnet.language import syntax
from bnet.language.constants import Files
from bnet.language.declarations import Declarations
from bnet.language.document import Document
from bnet.language.families import Families
from bnet.language.scopes import Expansion, Scope
from bnet.language.templates import Templates
from bnet.model.dag import Model


class Mention(NamedTuple):
    """A constant, and a place that names it."""

    constant: str
    span: Span


class Rereader:
    """The statements of a document. Each is read with the constants that are given changed, and no others."""

    def __init__(self, document: Document) -> None:
        self.model = document.model
        diagnostics = Diagnostics()
        self.declarations = Declarations(Expansion(Files.of(document.pieces).statements(), diagnostics), diagnostics)
        self._states = {state for variable in self.model.declarations.values() for state in variable.states}

    def mentions(self, node: syntax.Node, scope: Scope) -> list[Mention]:
        """Return the constants in a piece of syntax. A name where a state can stand may be one too."""
        nodes = list(syntax.walk(node))
        references = [each for each in nodes if isinstance(each, syntax.Reference)]
        taken = {reference.name for reference in references}
        names = [each for each in nodes if isinstance(each, syntax.Name) and each not in taken]
        references += [syntax.Reference(name.span, name) for name in names if name.text not in self._states]
        mentions = [Mention(scope.resolve(each).name.text, each.span) for each in references if not each.subscript]
        return [mention for mention in mentions if mention.constant in self.declarations.constants]

    def number(self, const: syntax.Const, scope: Scope, values: Mapping[str, Fraction]) -> Fraction | None:
        """Return the value of a constant's definition, or None if it has none."""
        try:
            return self._with(values).context(scope).number(const.value)
        except SourceError:
            return None

    def model_with(
        self, statements: Sequence[tuple[syntax.Statement, Scope]], values: Mapping[str, Fraction]
    ) -> Model | None:
        """Return the model with some tables or else all its templates read again, or None if they are not valid."""
        declarations, diagnostics = self._with(values), Diagnostics()
        declarations.expansion = copy.copy(declarations.expansion)
        declarations.expansion.statements = list(statements)
        try:
            if isinstance(statements[0][0], syntax.Hmm):
                model = replace(self.model, templates=Templates(declarations, diagnostics).templates)
            else:
                families = Families(declarations, diagnostics).families
                model = replace(self.model, families=ChainMap(families, cast(Any, self.model.families)))
        except ModelError:
            return None
        return None if diagnostics.errors else model

    def _with(self, values: Mapping[str, Fraction]) -> Declarations:
        declarations = copy.copy(self.declarations)
        declarations.constants = cast(Any, ChainMap(dict(values), self.declarations.constants))
        return declarations
