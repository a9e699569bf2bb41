"""The standard layout. It moves no token to another line, so every comment stays with its subject."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from lark import Token

from bnet.diagnostics import Diagnostics, Source
from bnet.language.parser import parse_model
from bnet.language.tokens import (
    CLOSERS,
    OPENERS,
    ends_operand,
    is_prefix_word,
    is_word,
    opens_block,
    starts_statement,
    tokenize,
)
from bnet.notation import columns

_INDENT = "  "
# These words take a space before a bracket, and make a minus sign after them unary.
_OPERATOR_WORDS = ("and", "or", "not", "expect", "emits")
# These are operators only after an operand. Elsewhere they are names, or `xor` is a function.
_INFIX_WORDS = ("xor", "then", "else")


@dataclass
class _Line:
    """One line of output, before its columns are aligned with those of its neighbours."""

    depth: int
    # A row of a table has a cell for each pattern and one for the rest. Any other line has one cell, or none.
    cells: list[str] = field(default_factory=list)
    comment: str = ""


class _Bracket(NamedTuple):
    """An opening bracket that has not been closed yet."""

    is_block: bool
    is_template: bool
    # The indentation of the line that it is on.
    depth: int


def formatted(source: Source) -> str:
    """Return a model's text in the standard layout. Raise a `ModelError` if it has syntax errors."""
    diagnostics = Diagnostics()
    parse_model(source, diagnostics)
    diagnostics.raise_errors()
    lines = list(_lines(tokenize(source.text)))
    _align_rows(lines)
    texts = _without_repeated_blanks(_with_aligned_comments(lines))
    if not texts:
        return ""
    return "\n".join(texts).strip("\n") + "\n"


def _align_rows(lines: Sequence[_Line]) -> None:
    """Join the cells of each row into one, padded to line up with the rows of the same shape around it."""
    for (_, cell_count), group in groupby(lines, lambda line: (line.depth, len(line.cells))):
        if cell_count > 1:
            rows = list(group)
            for row, text in zip(rows, columns([row.cells for row in rows], gap=" "), strict=True):
                row.cells = [text]


def _with_aligned_comments(lines: Sequence[_Line]) -> list[str]:
    """Return the text of each line. The comments after the code of consecutive lines start in one column."""
    texts: list[str] = []
    for has_code_and_comment, group in groupby(lines, lambda line: bool(line.cells and line.comment)):
        pairs = [[_INDENT * line.depth + "".join(line.cells), line.comment] for line in group]
        if has_code_and_comment:
            texts += columns(pairs)
        else:
            texts += [(code + comment).rstrip() for code, comment in pairs]
    return texts


def _without_repeated_blanks(texts: Sequence[str]) -> list[str]:
    """Drop the blank lines at the start, and those that follow another."""
    kept: list[str] = []
    for text in texts:
        if text or (kept and kept[-1]):
            kept.append(text)
    return kept


def _lines(tokens: Sequence[Token]) -> Iterator[_Line]:
    """Yield each line with its indentation, and with its tokens spaced and gathered into cells."""
    brackets: list[_Bracket] = []
    line = _Line(0)
    previous = None
    # Whether the next token follows without a space, and whether it is before the arrow of a row.
    is_tight = is_in_patterns = False
    for position, token in enumerate(tokens):
        if token.type == "NEWLINE":
            yield line
            line = _Line(brackets[-1].depth + 1 if brackets else 0)
            continue
        if token.type == "COMMENT":
            line.comment = token.rstrip()
            continue
        closed = brackets.pop() if token in CLOSERS else None

        if not line.cells:
            line.cells = [str(token)]
            if closed:
                line.depth = closed.depth
            is_in_patterns = _starts_row(tokens, position)
        elif is_in_patterns and _starts_cell(token, previous, brackets):
            line.cells.append(str(token))
            is_in_patterns = token != "->"
        else:
            assert previous
            closes_block = closed is not None and closed.is_block
            is_tight = is_tight or _binds_to_previous(tokens, position, previous, closes_block)
            line.cells[-1] += token if is_tight else " " + token

        if token in OPENERS:
            is_block = opens_block(token)
            brackets.append(_Bracket(is_block, is_template=is_block and previous != ")", depth=line.depth))
        is_tight = _binds_to_next(tokens, position, is_tight)
        previous = token
    yield line


def _starts_row(tokens: Sequence[Token], position: int) -> bool:
    """Return whether only patterns stand between this token and an arrow."""
    if tokens[position] == "graph" and starts_statement(tokens, position):
        return False
    while position < len(tokens) and (is_word(tokens[position]) or tokens[position] in (",", "*", "-", "..")):
        position += 1
    return position < len(tokens) and tokens[position] == "->"


def _starts_cell(token: Token, previous: Token | None, brackets: Sequence[_Bracket]) -> bool:
    """Return whether a token of a row begins a column. All the sources of a diagram's line share one."""
    is_in_template = bool(brackets) and brackets[-1].is_template
    return token == "->" or (previous == "," and not is_in_template)


def _binds_to_previous(tokens: Sequence[Token], position: int, previous: Token, closes_block: bool) -> bool:
    """Return whether a token takes no space before it."""
    token = tokens[position]
    if token in ("(", "["):
        return is_word(previous) and not _is_operator(tokens, _position_before(tokens, position))
    if token == "/":
        return previous.type == "NUMBER" and tokens[position + 1].type == "NUMBER"
    if token == "-":
        # Only a lag does, as in `[t-1]`.
        following = [each.type for each in tokens[position + 1 : position + 3]]
        return following == ["NUMBER", "RSQB"] and previous.type == "NAME" and tokens[position - 2] == "["
    if token in CLOSERS:
        return not closes_block
    return token in (",", ";", ":", "%", "^", "..")


def _binds_to_next(tokens: Sequence[Token], position: int, is_tight: bool) -> bool:
    """Return whether a token takes no space after it. `is_tight` says that it took none before it."""
    token = tokens[position]
    if token == "-":
        return (
            is_tight or not _ends_operand(tokens, _position_before(tokens, position)) or _starts_row(tokens, position)
        )
    if token == "/":
        return is_tight
    if token in OPENERS:
        return not opens_block(token)
    if token == "~":
        # After a number it compares, as in `expect P(A) ~ 0.5`.
        return not _ends_operand(tokens, _position_before(tokens, position))
    return str(token) in ("^", "..", "¬")


def _position_before(tokens: Sequence[Token], position: int) -> int:
    """Return the position of the last token before this one that is no comment or newline, or -1."""
    position -= 1
    while position >= 0 and tokens[position].type in ("COMMENT", "NEWLINE"):
        position -= 1
    return position


def _ends_operand(tokens: Sequence[Token], position: int) -> bool:
    if position < 0 or _is_operator(tokens, position):
        return False
    return is_word(tokens[position]) or tokens[position] in (")", "]", "%", "?")


def _is_operator(tokens: Sequence[Token], position: int) -> bool:
    """Return whether a word is an operator here."""
    word = tokens[position]
    if word in _INFIX_WORDS:
        return ends_operand(tokens[_position_before(tokens, position)])
    return word in _OPERATOR_WORDS or (word == "if" and is_prefix_word(tokens, position))
