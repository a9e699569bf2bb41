"""From text to the syntax tree. A syntax error costs one statement, and reading goes on after it."""

from typing import Any

from lark import Token, Tree, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from bnet.diagnostics import Diagnostics, Source, SourceError, Span
from bnet.language import plain, syntax
from bnet.language.nodes import BUILDERS, unquoted
from bnet.language.syntax_errors import unexpected
from bnet.language.tokens import (
    CLOSERS,
    FUNCTIONS,
    KEYWORDS,
    OPENERS,
    STATEMENT_WORDS,
    grammar,
    opens_block,
    span_of,
    starts_statement,
    tokenize,
)

MAX_NESTING = 100
_SEPARATORS = ("NEWLINE", "SEMICOLON")


def parse_model(source: Source, diagnostics: Diagnostics) -> list[syntax.Statement]:
    reader, statements = _Reader(source, shortcuts=True), []
    while reader.skip_separators():
        start = reader.position
        try:
            statements.append(reader.read("statement"))
        except SourceError as error:
            diagnostics.error(error.span, str(error))
            statements.append(reader.recover(start))
    return statements


def parse_in_full(table: syntax.Table) -> syntax.Table:
    """A table in the plain form, read again by the grammar."""
    parsed: syntax.Table = _Reader(table.span.source, table.span).read_all("statement")
    return parsed


def parse_query(source: Source) -> syntax.Expression:
    expression: syntax.Expression = _Reader(source).read_all("query")
    return expression


def parse_conditions(source: Source) -> list[syntax.Condition]:
    conditions: list[syntax.Condition] = _Reader(source).read_all("conditions")
    return conditions


def parse_request(source: Source) -> syntax.Request:
    request: syntax.Request = _Reader(source).read_all("request")
    return request


class _Reader:
    def __init__(self, source: Source, part: Span | None = None, *, shortcuts: bool = False) -> None:
        self.source = source
        start, end = (part.start, part.end) if part else (0, len(source.text.rstrip()))
        tokens = tokenize(source.text, start, end, shortcuts=shortcuts)
        self.tokens = [token for token in tokens if token.type != "COMMENT"]
        self.tokens.append(Token("$END", "", end, end_pos=end))
        self.position = 0
        # The brackets that are open, and whether each begins a block.
        self.open: list[tuple[Token, bool]] = []

    def skip_separators(self) -> bool:
        """Move to the next token that matters, and say whether there is one."""
        while self.tokens[self.position].type in _SEPARATORS:
            self.position += 1
        return self.tokens[self.position].type != "$END"

    def read_all(self, rule: str) -> Any:
        self.skip_separators()
        node = self.read(rule)
        if self.skip_separators():
            raise SourceError(span_of(self.source, self.tokens[self.position]), "expected nothing more here")
        return node

    def read(self, rule: str) -> Any:
        if self.tokens[self.position].type == "PLAIN":
            self.position += 1
            return plain.statement(span_of(self.source, self.tokens[self.position - 1]))
        parser, previous = grammar().parse_interactive("", rule), None
        self.open = []
        while True:
            token = self._next(parser, previous)
            try:
                tree = parser.feed_token(token)
            except UnexpectedToken:
                raise self._mistake(parser, token, previous) from None
            if token.type == "$END":
                return self._node(tree)
            if token in OPENERS:
                self.open.append((token, opens_block(token)))
            elif token in CLOSERS:
                self.open.pop()
            if len(parser.parser_state.state_stack) > MAX_NESTING:
                raise SourceError(span_of(self.source, token), "this is nested too deeply")
            previous = token

    def recover(self, start: int) -> syntax.Broken:
        """Skip to a statement that is indented no further than the broken one."""
        first, failed = self.tokens[start], self.position
        self.position, depth = start, 0
        resume = max(start + 1, self._line_start(failed - 1))
        while (token := self.tokens[self.position]).type != "$END":
            if self.position >= resume and token.type not in _SEPARATORS and token not in CLOSERS:
                before, is_plain = (self.tokens[self.position - 1], starts_statement(self.tokens, self.position))
                is_outer = before.type == "NEWLINE" and (token.column or 0) <= (first.column or 0)
                if (is_outer and (is_plain or depth <= 0)) or (before == ";" and is_plain and depth <= 0):
                    break
            depth += (token in OPENERS) - (token in CLOSERS)
            self.position += 1
        tokens = self.tokens[start : self.position]
        names = [unquoted(token) for token in tokens[: tokens.index("|") if "|" in tokens else None]]  # type: ignore[arg-type]
        return syntax.Broken(span_of(self.source, first), names)

    def _next(self, parser: InteractiveParser, previous: Token | None) -> Token:
        token = self.tokens[self.position]
        if token.type in _SEPARATORS:
            more = self.skip_separators() if self._separates() else self._skip_newlines()
            upcoming = self.tokens[self.position]
            if self._separates() and not opens_block(upcoming):
                if not self.open:
                    return Token.new_borrow_pos("$END", "", token)
                if more and upcoming != "}" and previous != "{":
                    return Token.new_borrow_pos("_END", "", token)
            token = upcoming
        if token.type == "$END":
            return token
        self.position += 1
        if token in KEYWORDS:
            is_uncalled = token in FUNCTIONS and self.tokens[self.position] != "("
            is_state = token in STATEMENT_WORDS and self.tokens[self.position] in ("->", ",", "emits")
            if is_uncalled or is_state or token.type not in parser.choices():
                return token.update("NAME")
        return token

    def _separates(self) -> bool:
        return not self.open or self.open[-1][1]

    def _skip_newlines(self) -> bool:
        while self.tokens[self.position].type == "NEWLINE":
            self.position += 1
        return True

    def _line_start(self, position: int) -> int:
        while position > 0 and self.tokens[position - 1].type != "NEWLINE":
            position -= 1
        return position

    def _mistake(self, parser: InteractiveParser, token: Token, previous: Token | None) -> SourceError:
        if self.open:
            opener, line_start = self.open[-1][0], self._line_start(self.position - 1)
            is_later = (opener.start_pos or 0) < (self.tokens[line_start].start_pos or 0)
            if token.type == "$END" or (is_later and token.type != "_END" and self._left_open(line_start)):
                return SourceError(span_of(self.source, opener), f"this '{opener}' is never closed")
        return unexpected(self.source, token, previous, _acceptable(parser))

    def _left_open(self, line_start: int) -> bool:
        """Whether a statement has begun where the innermost bracket allows none."""
        in_component = len(self.open) == 1 and self.open[0][1] and self.tokens[line_start].column != 1
        return starts_statement(self.tokens, line_start) and not in_component

    def _node(self, tree: Any) -> Any:
        if not isinstance(tree, Tree):
            return tree
        span = Span(self.source, tree.meta.start_pos, tree.meta.end_pos)
        return BUILDERS[tree.data.partition("{")[0]](span, *map(self._node, tree.children))


def _acceptable(parser: InteractiveParser) -> set[str]:
    """Lark's own `accepts` copies the whole tree read so far, once for each terminal."""
    state = parser.parser_state
    table, accepted = state.parse_conf.states, set()
    for terminal in [symbol for symbol in parser.choices() if symbol.isupper()]:
        stack = list(state.state_stack)
        while terminal in table[stack[-1]] and (step := table[stack[-1]][terminal])[0].name == "Reduce":
            del stack[len(stack) - len(step[1].expansion) :]
            stack.append(table[stack[-1]][step[1].origin.name][1])
        if terminal in table[stack[-1]] or (terminal, stack[-1]) == ("$END", state.parse_conf.end_state):
            accepted.add(terminal)
    return accepted
