"""The tokens of the language, and the layout rules that say where a statement ends."""

import functools
import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from lark import Lark, Token

from bnet.cpds.counts import COUNT_DISTRIBUTIONS
from bnet.cpds.registry import CAUSAL_KINDS, ROW_KINDS
from bnet.diagnostics import Source, Span
from bnet.expressions.functions import FUNCTION_NAMES
from bnet.language.grammar import load_grammar

STATEMENT_WORDS = (
    *("network", "import", "const", "index", "var", "let", "component", "use", "expect", "hmm", "about"),
    *("decision", "utility", "graph"),
)
QUERY_FUNCTIONS = ("P", "table", "map", "mpe", "ml", "independent", "meu")
FUNCTIONS = (*QUERY_FUNCTIONS, "do", "likelihood", "bins")
STATISTICS = ("E", "sd", "quantile")
# The words that stand between two parts of a statement or a query.
INFIX_WORDS = ("and", "or", "xor", "in", "then", "else", "emits", "worth", "over", "among", "costs")
OTHER_WORDS = (*INFIX_WORDS, "not", "if", "each", "real", "uniform", "rest", "leak", "knowing")
# The words of the grammar itself. Those of the distributions are in their registry.
KEYWORDS = frozenset(STATEMENT_WORDS + FUNCTIONS + OTHER_WORDS)
OPENERS, CLOSERS = frozenset("([{"), frozenset(")]}")
# Each of these stands for a whole list or table body. See the end of grammars/bn.lark.
BULK_TERMINALS = frozenset(["NAMES", "NUMBERS", "NUMERIC_ENTRY", "NUMERIC_ROWS"])

_FURTHEST_THEN = 200
_SEPARATOR = re.compile(r"[^\S\n]*[;\n]")
_COMMENT_TO_LINE_END = re.compile(r"[^\S\n]*#.*")


class BlockOpener(Token):
    """The brace that opens a table, component or template. Newlines count inside it, but not inside a list."""


def call_terminal(word: str) -> str | None:
    """Return the terminal for the name of a distribution, a function or a statistic, or None for any other word."""
    if word in ROW_KINDS or word in COUNT_DISTRIBUTIONS:
        return "DISTRIBUTION"
    if word in FUNCTION_NAMES:
        return "FUNCTION"
    if word in STATISTICS:
        return "STATISTIC"
    if word in CAUSAL_KINDS:
        return "CAUSAL_MODEL"
    return None


def function_names() -> list[str]:
    """Return every keyword that a bracket follows."""
    return [*FUNCTIONS, *STATISTICS, *FUNCTION_NAMES, *ROW_KINDS, *COUNT_DISTRIBUTIONS, *CAUSAL_KINDS]


@functools.cache
def grammar() -> Lark:
    """Return the LALR parser of the language."""
    rules = ["statement", "row", "entry", "query", "conditions", "request", "removal", "trivia"]
    return load_grammar("bn", start=rules, lexer="basic", propagate_positions=True)


@functools.cache
def _literal_types() -> dict[str, str]:
    """Return the token type of each keyword and sign, by its text."""
    return {each.pattern.value: each.name for each in grammar().terminals if each.pattern.type == "str"}


@functools.cache
def _token_pattern() -> re.Pattern[str]:
    """Return a pattern that skips spaces and matches one ordinary token, in a group named for its kind."""
    kinds = {name: _regexp(name) for name in ("NAME", "NUMBER", "STRING", "COMMENT")}
    signs = [text for text in _literal_types() if not text.isidentifier()]
    kinds["SIGN"] = "|".join(re.escape(sign) for sign in sorted(signs, key=len, reverse=True))
    kinds["STRAY"] = r"\S"
    alternatives = "|".join(f"(?P<{kind}>{regexp})" for kind, regexp in kinds.items())
    return re.compile(rf"[^\S\n]*+(?:{alternatives})")


@functools.cache
def _pattern_of(terminal: str) -> re.Pattern[str]:
    return re.compile(_regexp(terminal))


def _regexp(terminal: str) -> str:
    return grammar().get_terminal(terminal).pattern.to_regexp()


def tokenize(text: str, start: int = 0, end: int | None = None, *, bulk: bool = False) -> list[Token]:
    """Return every token, comments and newlines too. A character that fits no other token is a STRAY.

    With `bulk`, a list or a table body that matches one of the bulk terminals is a single token.

    The terminals are the grammar's, but the loop is not Lark's. Its basic lexer cannot turn the bulk terminals
    off, as the formatter needs, and takes 40% longer for each token. Its contextual lexer compiles a pattern for
    each parser state, which slows every start, and cannot look ahead to recover from an error.
    """
    if end is None:
        end = len(text)
    pattern, literal_types = _token_pattern(), _literal_types()
    tokens: list[Token] = []
    # The last two tokens, apart from newlines and comments.
    second_last, last = "", ""
    position = start
    while match := pattern.match(text, position, end):
        kind = match.lastgroup
        assert kind
        value = match[kind]
        first, position = match.span(kind)
        token_type = literal_types.get(value, kind)
        is_block = value == "{" and (last == ")" or second_last == "hmm")

        terminal = _bulk_candidate(value, last, second_last) if bulk else None
        if terminal and (whole := _pattern_of(terminal).match(text, first, end)):
            token_type, value, position = terminal, whole[0], whole.end()

        token = BlockOpener(token_type, value, first) if is_block else Token(token_type, value, first)
        token.end_pos = position
        tokens.append(token)
        if value != "\n" and kind != "COMMENT":
            second_last, last = last, value
    return tokens


def _bulk_candidate(value: str, last: str, second_last: str) -> str | None:
    """Return the bulk terminal that could begin with the token `value`, given the two tokens before it."""
    if last == "=" and second_last == ")":
        return "NUMERIC_ENTRY"
    if value == "[":
        return "NUMBERS"
    if value == "{" and last == ")":
        return "NUMERIC_ROWS"
    if value == "{" and second_last != "hmm":
        return "NAMES"
    return None


def split_bulk_token(text: str, token: Token) -> list[Token]:
    """Return the ordinary tokens that a bulk token stands for."""
    first, *others = tokenize(text, token.start_pos or 0, token.end_pos)
    if opens_block(token):
        first = BlockOpener.new_borrow_pos(first.type, first.value, first)
    return [first, *others]


def significant_tokens(text: str) -> list[Token]:
    """Return the tokens of a text without its comments and newlines."""
    return [token for token in tokenize(text) if token.type not in ("COMMENT", "NEWLINE")]


def span_of(source: Source, token: Token) -> Span:
    """Return the place of a token."""
    return Span(source, token.start_pos or 0, token.end_pos or 0)


def end_of_line(statement: Span) -> int:
    """Return the position after a statement, and after the comment that follows it on its line, if one does."""
    comment = _COMMENT_TO_LINE_END.match(statement.source.text, statement.end)
    return comment.end() if comment else statement.end


def end_of_separator(statement: Span) -> int:
    """Return the position after the newline or semicolon that follows a statement at once, or else its end."""
    separator = _SEPARATOR.match(statement.source.text, statement.end)
    return separator.end() if separator else statement.end


def opens_block(token: Token) -> bool:
    """Return whether a token is the brace of a table, a component or a template."""
    return isinstance(token, BlockOpener)


def is_number(text: str) -> bool:
    """Return whether a text is one NUMBER token."""
    return _pattern_of("NUMBER").fullmatch(text) is not None


def is_word(token: Token) -> bool:
    """Return whether a token is a name, a number or a keyword."""
    return token.type in ("NAME", "NUMBER", "STRING") or token.isidentifier()


def is_prefix_word(tokens: Sequence[Token], position: int) -> bool:
    """Return whether an `if` or an `each` is a keyword. It is if what follows it could not follow a name."""
    following = tokens[min(position + 1, len(tokens) - 1)]
    if following in ("-", "~"):
        # `if - 1` and `expect if ~ 1` are about a constant, unless a `then` follows a whole condition.
        rest = takewhile(lambda token: token.type != "SEMICOLON", tokens[position + 1 : position + _FURTHEST_THEN])
        return any(word == "then" and ends_operand(before) for before, word in pairwise(rest))
    if following in INFIX_WORDS:
        return following == "xor" and tokens[position + 2 : position + 3] == ["("] and tokens[position] == "if"
    return following in ("(", "¬") or (position + 1 < len(tokens) and is_word(following))


def ends_operand(token: Token | None) -> bool:
    """Return whether a minus sign after this token would subtract."""
    if token is None or token in INFIX_WORDS or token in ("not", "if", "expect"):
        return False
    return is_word(token) or token in (")", "]", "%", "?")


def is_subscript(tokens: Sequence[Token], position: int) -> bool:
    """Return whether the square bracket at this position holds only a label or a lag, as in `[3]` or `[t-1]`."""
    inside = [token for token in tokens[position + 1 : position + 12] if token.type != "NEWLINE"]
    shape = "".join("0" if token.type == "NUMBER" else "a" if is_word(token) else token for token in inside)
    return re.match(r"(a|-?0)(-0)?\]", shape) is not None


def starts_statement(tokens: Sequence[Token], position: int) -> bool:
    """Guess from two tokens whether a statement begins here, which is enough to resume after a syntax error."""
    first = tokens[position]
    second = tokens[min(position + 1, len(tokens) - 1)]
    if first == "P":
        return str(second) == "("
    return first in STATEMENT_WORDS and second not in ("->", ",", ":")
