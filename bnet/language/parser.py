"""Parsing text into the syntax tree. A syntax error costs one statement, and reading goes on after it."""

from itertools import takewhile
from typing import Any

from lark import Token, Tree, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from bnet.diagnostics import Diagnostics, Source, SourceError, Span
from bnet.language import syntax
from bnet.language.nodes import BUILDERS, unquoted
from bnet.language.syntax_errors import unexpected
from bnet.language.tokens import (
    BULK_TERMINALS,
    CLOSERS,
    FUNCTIONS,
    KEYWORDS,
    OPENERS,
    STATEMENT_WORDS,
    call_terminal,
    grammar,
    is_number,
    is_prefix_word,
    is_subscript,
    opens_block,
    span_of,
    split_bulk_token,
    starts_statement,
    tokenize,
)

MAX_NESTING = 100
_SEPARATORS = ("NEWLINE", "SEMICOLON")


def parse_model(source: Source, diagnostics: Diagnostics) -> list[syntax.Statement]:
    """Return the statements of a model. One with a syntax error is reported, and becomes a `Broken` node."""
    parser = _Parser(_whole(source), bulk=True)
    statements = []
    while parser.skip_separators():
        start = parser.position
        try:
            statements.append(parser.parse("statement"))
        except SourceError as error:
            diagnostics.error(error.span, str(error))
            statements.append(parser.recover(start))
    return statements


def parse_row(span: Span) -> syntax.Row:
    """Parse one row of a `NumericRows` node."""
    row: syntax.Row = _Parser(span).parse_all("row")
    return row


def parse_entry(span: Span) -> syntax.Entry:
    """Parse a distribution, with its `worth` if it has one."""
    # A model of rows as statements has thousands of these, and starting the parser costs more than all else.
    if is_number(span.text):
        return syntax.Number(span, span.text)
    entry: syntax.Entry = _Parser(span).parse_all("entry")
    return entry


def parse_query(source: Source) -> syntax.Expression:
    """Parse a query, such as `P(A | B) / P(A)`."""
    expression: syntax.Expression = _Parser(_whole(source)).parse_all("query")
    return expression


def parse_conditions(source: Source) -> list[syntax.Condition]:
    """Parse a list of variables or events, such as `A, B = high`."""
    conditions: list[syntax.Condition] = _Parser(_whole(source)).parse_all("conditions")
    return conditions


def parse_request(source: Source) -> syntax.Request:
    """Parse the arguments of a command, such as `A | B among C, D`."""
    request: syntax.Request = _Parser(_whole(source)).parse_all("request")
    return request


def parse_removal(source: Source) -> list[syntax.Removal]:
    """Parse a list of names, tables and arrows, such as `A, P(B), C -> D`."""
    items: list[syntax.Removal] = _Parser(_whole(source)).parse_all("removal")
    return items


def _whole(source: Source) -> Span:
    return Span(source, 0, len(source.text.rstrip()))


class _Parser:
    """Feeds tokens to Lark's LALR parser, deciding which newlines count and which words are keywords."""

    def __init__(self, span: Span, *, bulk: bool = False) -> None:
        self.source = span.source
        self.tokens = _without_comments(tokenize(span.source.text, span.start, span.end, bulk=bulk))
        self.tokens.append(Token("$END", "", span.end, end_pos=span.end))
        # The next token to read.
        self.position = 0
        self.open_brackets: list[Token] = []
        # Where the text of the rule that is being read begins.
        self._start = span.start
        self._arithmetic_brackets: set[int | None] = set()

    def skip_separators(self) -> bool:
        """Move past newlines and semicolons, and return whether any text is left."""
        while self.tokens[self.position].type in _SEPARATORS:
            self.position += 1
        return self.tokens[self.position].type != "$END"

    def parse_all(self, rule: str) -> Any:
        """Return the node of a rule that must cover all the text."""
        self.skip_separators()
        node = self.parse(rule)
        if self.skip_separators():
            raise SourceError(self._span(self.tokens[self.position]), "expected nothing more here")
        return node

    def parse(self, rule: str) -> Any:
        """Return the node of a rule, which ends at the first separator outside all brackets."""
        lalr = grammar().parse_interactive("", rule)
        self.open_brackets = []
        self._start = self.tokens[self.position].start_pos or 0
        previous = None
        while True:
            token = self._next_token(lalr, previous)
            if token.value == "(" and self._opens_arithmetic(lalr, previous):
                self._arithmetic_brackets.add(token.start_pos)
            try:
                tree = lalr.feed_token(token)
            except UnexpectedToken:
                if token.type not in BULK_TERMINALS:
                    raise self._syntax_error(lalr, token, previous) from None
                self.position -= 1
                self._split_next_token()
                continue
            if token.type == "$END":
                return self._node(tree)
            if token.value in OPENERS:
                self.open_brackets.append(token)
            elif token.value in CLOSERS:
                self.open_brackets.pop()
            if len(lalr.parser_state.state_stack) > MAX_NESTING:
                raise SourceError(self._span(token), "this is nested too deeply")
            previous = token

    def recover(self, start: int) -> syntax.Broken:
        """Skip the broken statement that begins at `start`, up to the next that is indented no further."""
        first = self._span(self.tokens[start])
        # The line of the error may itself begin a statement, if the one before it left a bracket open.
        last_read = self._span(self.tokens[max(start, self.position - 1)])
        earliest = max(first.start + 1, self.source.line_starts[last_read.line - 1])
        self.position, depth = start, 0
        while (token := self.tokens[self.position]).type != "$END":
            if token.type in BULK_TERMINALS:
                self._split_next_token()
                continue
            if self._span(token).start >= earliest and self._can_resume(depth, first.column):
                break
            if token in OPENERS:
                depth += 1
            elif token in CLOSERS:
                depth -= 1
            self.position += 1
        # The names after a bar are parents, which the statement cannot have been meant to define.
        before_bar = takewhile(lambda token: token != "|", self.tokens[start : self.position])
        return syntax.Broken(first, [unquoted(token) for token in before_bar])

    def _can_resume(self, depth: int, column: int) -> bool:
        """Return whether a new statement seems to begin here, after a broken one that began in `column`."""
        token, before = self.tokens[self.position], self.tokens[self.position - 1]
        if token.type in _SEPARATORS or token in CLOSERS:
            return False
        looks_like_statement = starts_statement(self.tokens, self.position)
        is_outside_brackets = depth <= 0
        if before.type == "NEWLINE":
            return self._span(token).column <= column and (looks_like_statement or is_outside_brackets)
        return before.type == "SEMICOLON" and looks_like_statement and is_outside_brackets

    def _next_token(self, lalr: InteractiveParser, previous: Token | None) -> Token:
        """Consume and return the next token that the grammar is to see."""
        if self.tokens[self.position].type in _SEPARATORS:
            terminator = self._read_separators(previous)
            if terminator is not None:
                return terminator
        token = self.tokens[self.position]
        if token.type == "$END":
            return token
        self.position += 1
        if self._is_before_arguments(token):
            terminal = call_terminal(token.value)
            if terminal and terminal in lalr.choices():
                return token.update(terminal)
        if token.value in KEYWORDS and not self._is_keyword_here(token, lalr):
            return token.update("NAME")
        return token

    def _is_before_arguments(self, word: Token) -> bool:
        """Return whether a bracket follows the word just consumed. `E[3]` is left to be the member of a plate."""
        following = self.tokens[self.position].value
        return following == "(" or (following == "[" and word == "E" and not is_subscript(self.tokens, self.position))

    def _is_keyword_here(self, word: Token, lalr: InteractiveParser) -> bool:
        """Return whether the word just consumed is a keyword. No word is reserved, so it may be a name."""
        following = self.tokens[self.position].value
        if word.value in FUNCTIONS and following != "(":
            return False
        if word.value in STATEMENT_WORDS and following in ("->", ",", "emits"):
            return False  # A state of a diagram.
        if word.value == "not" and following in (")", "+", "-", "*", "/", "^") and self._is_in_arithmetic():
            return False  # A constant.
        if word.value == "not" and following in (")", ",", "|", "[", "=", "!="):
            return False  # A variable.
        if word.value in ("if", "each") and not is_prefix_word(self.tokens, self.position - 1):
            return False
        return word.type in lalr.choices()

    def _is_in_arithmetic(self) -> bool:
        """Return whether the innermost open bracket is one around a number."""
        return bool(self.open_brackets) and self.open_brackets[-1].start_pos in self._arithmetic_brackets

    def _opens_arithmetic(self, lalr: InteractiveParser, previous: Token | None) -> bool:
        """Return whether the round bracket that comes next belongs to no function, and stands where no event can."""
        is_call = previous is not None and (previous in FUNCTIONS or previous.type in ("FUNCTION", "STATISTIC"))
        return not is_call and ("DO" not in lalr.choices() or self._is_in_arithmetic())

    def _read_separators(self, previous: Token | None) -> Token | None:
        """Move past a run of separators, and return the token that ends a statement or a line, if they do."""
        if self.open_brackets and not opens_block(self.open_brackets[-1]):
            # In a list, a newline is only space, and a semicolon is left for the grammar to refuse.
            while self.tokens[self.position].type == "NEWLINE":
                self.position += 1
            return None
        separator = self.tokens[self.position]
        has_more = self.skip_separators()
        upcoming = self.tokens[self.position]
        if opens_block(upcoming):
            return None
        if not self.open_brackets:
            return Token.new_borrow_pos("$END", "", separator)
        if has_more and upcoming != "}" and previous != "{":
            return Token.new_borrow_pos("_END", "", separator)
        return None

    def _split_next_token(self) -> None:
        """Replace the bulk token at `position` by the ordinary tokens that it stands for."""
        parts = split_bulk_token(self.source.text, self.tokens[self.position])
        self.tokens[self.position : self.position + 1] = _without_comments(parts)

    def _syntax_error(self, lalr: InteractiveParser, token: Token, previous: Token | None) -> SourceError:
        if self.open_brackets and self._is_left_open(token):
            opener = self.open_brackets[-1]
            return SourceError(self._span(opener), f"this '{opener}' is never closed")
        return unexpected(self.source, self._start, token, previous, lalr.accepts() - BULK_TERMINALS)

    def _is_left_open(self, token: Token) -> bool:
        """Return whether the text ends, or a statement begins, where the innermost bracket allows neither."""
        if token.type == "$END":
            return True
        opener = self.open_brackets[-1]
        line_start = self._line_start(self.position - 1)
        first_of_line = self._span(self.tokens[line_start])
        if token.type == "_END" or first_of_line.start <= self._span(opener).start:
            return False
        is_in_component = len(self.open_brackets) == 1 and opens_block(opener) and first_of_line.column != 1
        return starts_statement(self.tokens, line_start) and not is_in_component

    def _line_start(self, position: int) -> int:
        """Return the position of the first token on the line of the token at `position`."""
        while position > 0 and self.tokens[position - 1].type != "NEWLINE":
            position -= 1
        return position

    def _span(self, token: Token) -> Span:
        return span_of(self.source, token)

    def _node(self, tree: Any) -> Any:
        """Convert Lark's tree to the syntax tree, from the leaves up."""
        if not isinstance(tree, Tree):
            return tree
        rule = tree.data.partition("{")[0]  # `list{name}` is built as `list`.
        place = tree.meta
        return BUILDERS[rule](Span(self.source, place.start_pos, place.end_pos), *map(self._node, tree.children))


def _without_comments(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if token.type != "COMMENT"]
