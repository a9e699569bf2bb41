"""The tokens of the language, and the layout rules that say where a statement ends."""

import functools
import re
from collections.abc import Sequence

from lark import Lark, Token

from bnet.diagnostics import Source, Span
from bnet.language import plain
from bnet.language.grammar import load_grammar

STATEMENT_WORDS = ("network", "import", "const", "index", "var", "let", "component", "use", "expect", "hmm", "about")
QUERY_FUNCTIONS = ("P", "table", "map", "mpe", "ml", "independent")
FUNCTIONS = (
    *QUERY_FUNCTIONS,
    "do",
    "likelihood",
    "normal",
    "mixture",
    "poisson",
    "bins",
    "noisy_or",
    "noisy_max",
    "noisy_min",
)
OTHER_WORDS = ("and", "or", "not", "in", "real", "uniform", "rest", "leak", "emits", "worth", "over", "among", "costs")
KEYWORDS = frozenset(STATEMENT_WORDS + FUNCTIONS + OTHER_WORDS)
OPENERS, CLOSERS = frozenset("([{"), frozenset(")]}")


_NUMBERS = re.compile(r"\[(?:-?[0-9]++(?:\.[0-9]++)?(?:e-?[0-9]++)?(?:, |(?=\]))){8,}+\]")


class BlockOpener(Token):
    """Newlines count inside the braces of a table, component or template, but not inside those of a list."""


@functools.cache
def grammar() -> Lark:
    return load_grammar(
        "bn", start=["statement", "query", "conditions", "request", "trivia"], lexer="basic", propagate_positions=True
    )


@functools.cache
def _lexicon() -> tuple[re.Pattern[str], dict[str, str]]:
    """The grammar's terminals as one pattern, and the types of those that are fixed text."""
    terminals = {terminal.name: terminal.pattern for terminal in grammar().terminals}
    fixed = {pattern.value: name for name, pattern in terminals.items() if pattern.type == "str"}
    signs = sorted((text for text in fixed if not text.isidentifier()), key=len, reverse=True)
    patterns = {name: terminals[name].to_regexp() for name in ("NAME", "NUMBER", "STRING", "COMMENT")}
    patterns |= {"SIGN": "|".join(map(re.escape, signs)), "STRAY": r"\S"}
    return re.compile(r"[^\S\n]*+(?:" + "|".join(f"(?P<{n}>{p})" for n, p in patterns.items()) + ")"), fixed


def tokenize(text: str, start: int = 0, end: int | None = None, *, shortcuts: bool = False) -> list[Token]:
    """Every token, comments and newlines too. A character that fits no other is a STRAY.

    With `shortcuts`, a whole statement in the plain form is a single PLAIN token.
    """
    (pattern, fixed), end = _lexicon(), len(text) if end is None else end
    tokens: list[Token] = []
    position, line_start, depth, recent = start, start, 0, ("", "")
    while True:
        is_outermost = shortcuts and (position == line_start or recent[1] == ";") and depth <= 0
        match = (is_outermost and plain.STATEMENT.match(text, position, end)) or pattern.match(text, position, end)
        if not match:
            return tokens
        kind = match.lastgroup or ""
        value, (first, position) = match[kind], match.span(kind)
        if (
            value == "["
            and shortcuts
            and recent[1] in ("->", "(", ",")
            and (numbers := _NUMBERS.match(text, first, end))
        ):
            kind, value, position = "NUMBERS", numbers[0], numbers.end()
        is_block = value == "{" and (recent[1] == ")" or recent[0] == "hmm")
        column = first - line_start + 1
        tokens.append(
            (BlockOpener if is_block else Token)(fixed.get(value, kind), value, first, column=column, end_pos=position)
        )
        recent = recent if value == "\n" or kind == "COMMENT" else (recent[1], value)
        if kind == "SIGN":
            line_start = position if value == "\n" else line_start
            depth += (value in OPENERS) - (value in CLOSERS)


def span_of(source: Source, token: Token) -> Span:
    return Span(source, token.start_pos or 0, token.end_pos or 0)


def opens_block(token: Token) -> bool:
    return isinstance(token, BlockOpener)


def starts_statement(tokens: Sequence[Token], position: int) -> bool:
    """A guess from two tokens, good enough to find the way again after a syntax error."""
    first, second = tokens[position], tokens[min(position + 1, len(tokens) - 1)]
    if first.type == "PLAIN":
        return True
    return second == "(" if first == "P" else first in STATEMENT_WORDS and second not in ("->", ",", ":")


def is_incomplete(text: str) -> bool:
    """Whether typed text plainly goes on. A forgotten ')' is a mistake, and leaves the next line alone."""
    tokens = [token for token in tokenize(text) if token.type not in ("COMMENT", "NEWLINE")]
    blocks: list[bool] = []
    for token in tokens:
        if token in OPENERS:
            blocks.append(opens_block(token))
        elif token in CLOSERS and blocks:
            blocks.pop()
    return any(blocks) or (bool(blocks) and tokens[-1] in (",", "|", *OPENERS))
