"""What may be typed at a place. The statement there is seldom whole, so this goes by the tokens before the cursor."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from lark import Token

from bnet.cpds.counts import COUNT_DISTRIBUTIONS
from bnet.cpds.registry import CAUSAL_KINDS, ROW_KINDS
from bnet.diagnostics import Source, SourceError, Span
from bnet.language import syntax
from bnet.language.completion import FIRST_WORDS, QUERY_WORDS, states_in_brief, variable_before_state, word_at_end
from bnet.language.constants import constant_text
from bnet.language.nodes import unquoted
from bnet.language.tokens import CLOSERS, OPENERS, is_word, opens_block, span_of, tokenize
from bnet.lsp.meanings import Column, columns_of, under_heading, variable_named
from bnet.lsp.namespaces import Namespaces, Site
from bnet.lsp.recovery import heading_of
from bnet.lsp.snapshot import Snapshot
from bnet.notation import printable, spell
from bnet.variables import Variable

_DECLARING_WORDS = ("var", "decision", "const", "index", "let", "utility", "use")
_DISTRIBUTIONS = [
    *("uniform", "rest"),
    *(f"{keyword}(" for keyword in dict.fromkeys([*ROW_KINDS, *COUNT_DISTRIBUTIONS, *CAUSAL_KINDS])),
]


class Suggestion(NamedTuple):
    """A text to insert, with a few words about it."""

    text: str
    kind: Literal["variable", "state", "constant", "component", "keyword"]
    detail: str = ""


def suggestions(snapshot: Snapshot, namespaces: Namespaces, offset: int) -> tuple[Span, list[Suggestion]]:
    """Return the word that is being typed at an offset in the document, and all that could stand in its place."""
    source = snapshot.source
    line = source.text[source.text.rfind("\n", 0, offset) + 1 : offset]
    word = word_at_end(line)
    # Many editors close a quote as soon as it is opened.
    is_in_quotes = word.startswith('"') and not word[1:].endswith('"') and source.text.startswith('"', offset)
    typed = Span(source, offset - len(word), offset + 1 if is_in_quotes else offset)
    if any(token.type == "COMMENT" for token in tokenize(line.removesuffix(word))):
        return typed, []
    block, start = _enclosing(snapshot, typed.start)
    cursor = _Cursor(Span(source, start, typed.start), namespaces, namespaces.sites(block)[0])
    return typed, list(cursor.suggestions())


def _enclosing(snapshot: Snapshot, offset: int) -> tuple[syntax.Statement | None, int]:
    """Return the component or template around an offset, if any, and the start of the last statement before it."""
    statement = snapshot.statement_before(offset)
    if statement is None:
        return None, offset
    span = statement.span.origin
    if not isinstance(statement, syntax.Component | syntax.Hmm):
        return None, span.start
    opening = span.source.text.find("{", span.start)
    is_after = offset >= span.start + len(span.text.rstrip()) and span.text.count("{") <= span.text.count("}")
    if is_after or offset <= opening:
        return None, span.start
    starts = [line.span.origin.start for line in statement.body]
    return statement, max([opening + 1, *(start for start in starts if start <= offset)])


class _Cursor:
    """The tokens of a statement up to the word that is being typed."""

    def __init__(self, before: Span, namespaces: Namespaces, site: Site) -> None:
        self._source: Source = before.source
        self._end, self._namespaces, self._site = before.end, namespaces, site
        self._tokens: list[Token] = []
        # The position among the tokens of each bracket that is open, and of the start of a table's last row.
        self._open: list[int] = []
        self._row_start = 0
        for token in tokenize(before.source.text, before.start, before.end):
            self._read(token)

    def suggestions(self) -> Iterator[Suggestion]:
        tokens = self._tokens
        if not tokens:
            yield from _keywords([("P(", "table"), *FIRST_WORDS])
        elif tokens[0] in ("network", "import", "component", "hmm") or (tokens[0] == "about" and self._open):
            return
        elif tokens[0] in ("graph", "about"):
            yield from self._variables()
        elif tokens[0] == "expect":
            self._site = self._namespaces.in_query(self._site)
            yield from self._in_expression() if self._open else [*_keywords(QUERY_WORDS), *self._constants()]
        elif tokens[0] in _DECLARING_WORDS:
            yield from self._in_declaration()
        elif tokens[0] == "P":
            yield from self._in_table()
        else:
            yield from (Suggestion(spell(state), "state") for state in self._site.namespace.diagram_states)

    def _read(self, token: Token) -> None:
        if token.type in ("NEWLINE", "SEMICOLON"):
            if not self._open:
                self._tokens = []
            elif opens_block(self._tokens[self._open[-1]]):
                self._row_start = len(self._tokens)
            return
        if token.type == "COMMENT":
            return
        if token in OPENERS:
            self._open.append(len(self._tokens))
        elif token in CLOSERS and self._open:
            self._open.pop()
        self._tokens.append(token)
        if opens_block(token):
            self._row_start = len(self._tokens)

    def _in_declaration(self) -> Iterator[Suggestion]:
        first, last = self._tokens[0], self._tokens[-1]
        if first == "use" and last == "=":
            blocks = self._namespaces.templates if self._site.namespace.template else self._namespaces.components
            yield from (Suggestion(spell(name), "component") for name in blocks)
        elif first in ("var", "decision") and last == "[" and "knowing" not in self._tokens:
            indices = self._namespaces.outer.declarations.indices
            yield from (Suggestion(spell(name), "constant", "index") for name in self._visible(indices))
            yield from self._constants()
        elif first == "const" and "=" in self._tokens:
            yield from self._constants()
        elif first == "utility" and self._open and opens_block(self._tokens[self._open[0]]):
            yield from self._in_table()
        elif first in ("use", "utility", "let", "decision") and not {"=", "(", "knowing"}.isdisjoint(self._tokens):
            yield from self._in_expression()

    def _in_table(self) -> Iterator[Suggestion]:
        tokens = self._tokens
        if self._open[:1] == [1] or len(tokens) == 1:
            yield from self._in_expression(has_numbers=False)
            return
        children, parents = heading_of(tokens, self._source)
        if children:
            self._site = under_heading(children[0], self._site)
        row = tokens[self._row_start :]
        if self._open and opens_block(tokens[self._open[-1]]) and "->" not in row:
            with suppress(SourceError, IndexError):
                columns = columns_of(children if len(children) > 1 else parents, self._site)
                yield from _states(columns[row.count(",")])  # type: ignore[arg-type]
                yield Suggestion("*", "keyword", "any state")
        elif self._open and tokens[self._open[-1] - 1] in ("=", "->") and tokens[self._open[-1]] == "{":
            if tokens[-1] not in ("{", ","):
                yield from (*self._constants(), Suggestion("rest", "keyword"))
            elif children:
                yield from _states(variable_named(children[0], self._site))
        else:
            yield from self._in_expression()
            if tokens[-1] in ("=", "->"):
                yield from (Suggestion(word, "keyword", "distribution") for word in _DISTRIBUTIONS)

    def _in_expression(self, *, has_numbers: bool = True) -> Iterator[Suggestion]:
        tokens = self._tokens
        if tokens[-1] == "[" and is_word(tokens[-2]) and (plate := self._find(unquoted(tokens[-2]))) and plate.index:
            yield from (Suggestion(spell(label), "state", printable(plate.name)) for label in plate.index.names)
        elif (variable := self._variable_before_state()) and variable.is_discrete:
            yield from _states(variable)
        else:
            yield from self._variables()
            yield from self._lone_states()
            if has_numbers:
                yield from self._constants()

    def _variable_before_state(self) -> Variable | None:
        tokens, start, end = self._tokens, span_of(self._source, self._tokens[0]).start, self._end
        if tokens[0] in ("let", "utility", "use") and "=" in tokens:
            # The first `=` defines a name, and tests none.
            start = span_of(self._source, next(token for token in tokens if token == "=")).end
        if self._open and tokens[self._open[-1] - 1] == "likelihood" and tokens[-1] in ("(", ","):
            end = span_of(self._source, tokens[self._open[-1] - 1]).start
        name = variable_before_state(self._source.text[start:end])
        return None if name is None else self._find(name)

    def _find(self, name: str) -> Variable | None:
        span = Span(self._source, self._end, self._end)
        return self._site.context.find(syntax.Reference(span, syntax.Name(span, name)))

    def _variables(self) -> Iterator[Suggestion]:
        context = self._site.context
        for name in [*context.scope.arguments, *self._visible(context.variables)]:
            variable = self._find(name)
            yield Suggestion(spell(name), "variable", states_in_brief(variable) if variable else "parameter")

    def _lone_states(self) -> Iterator[Suggestion]:
        context = self._site.context
        for name in self._visible(context.variables):
            variable = self._find(name)
            if variable and not variable.domain.numbers:
                alone = [state for state in variable.states if len(context.state_owners.of(state, context.scope)) == 1]
                yield from (Suggestion(spell(state), "state", name) for state in alone if not self._find(state))

    def _constants(self) -> Iterator[Suggestion]:
        constants, prefix = self._site.context.constants, self._site.context.scope.prefix
        for name in self._visible(constants):
            value = constants.get(prefix + name, constants.get(name))
            yield Suggestion(spell(name), "constant", "" if value is None else constant_text(value))

    def _visible(self, names: Collection[str]) -> list[str]:
        """Return names as this place writes them. In a component, those of other instances are left out."""
        scope, instances = self._site.context.scope, self._namespaces.outer.declarations.expansion.instances
        own = [name.removeprefix(scope.prefix) for name in names if name.startswith(scope.prefix)]
        others = [name for name in names if name.partition(".")[0] not in instances] if scope.prefix else []
        return [
            name for name in dict.fromkeys([*own, *others]) if name == printable(name) and name not in scope.arguments
        ]


def _states(column: Column) -> Iterator[Suggestion]:
    if isinstance(column, Variable):
        name = printable(column.name.rpartition(".")[2])
        yield from (Suggestion(spell(state), "state", name) for state in column.states)
    elif column:
        yield from (Suggestion(spell(label), "state") for label in column.names)


def _keywords(words: Sequence[tuple[str, str]]) -> list[Suggestion]:
    return [Suggestion(word, "keyword", detail) for word, detail in words]
