"""The standard layout. It moves no token to another line, so every comment stays with its subject."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from lark import Token

from bnet.diagnostics import Diagnostics, Source
from bnet.language.parser import parse_model
from bnet.language.tokens import CLOSERS, OPENERS, opens_block, tokenize
from bnet.notation import columns

_INDENT = "  "
_BEFORE_A_SPACED_BRACKET = ("and", "or", "not", "expect", "emits")


@dataclass
class _Line:
    depth: int
    # A row of a table has a cell for each pattern and one for the rest. Any other line has one cell.
    cells: list[str]
    comment: str


def formatted(source: Source) -> str:
    diagnostics = Diagnostics()
    parse_model(source, diagnostics)
    diagnostics.raise_errors()
    lines = list(_lines(tokenize(source.text)))
    for (_, cells), group in groupby(lines, lambda line: (line.depth, len(line.cells))):
        if cells > 1:
            rows = list(group)
            for line, text in zip(rows, columns([row.cells for row in rows], gap=" "), strict=True):
                line.cells = [text]
    texts: list[str] = []
    for has_both, group in groupby(lines, lambda line: bool(line.cells and line.comment)):
        parts = [[_INDENT * line.depth + "".join(line.cells), line.comment] for line in group]
        texts += columns(parts) if has_both else ["".join(part).rstrip() for part in parts]
    kept = [text for text, before in zip(texts, ["", *texts], strict=False) if text or before]
    return "\n".join(kept).strip("\n") + "\n" if kept else ""


def _lines(tokens: Sequence[Token]) -> Iterator[_Line]:
    # For each open bracket: whether it begins a block, and the indentation of the line that it is on.
    brackets: list[tuple[bool, int]] = []
    # Those of the blocks that are templates. A diagram's line has one cell for all its sources.
    templates: set[int] = set()
    line, previous, is_tight = _Line(0, [], ""), None, False
    is_row = False
    for position, token in enumerate(tokens):
        if token.type == "NEWLINE":
            yield line
            line = _Line(brackets[-1][1] + 1 if brackets else 0, [], "")
            continue
        if token.type == "COMMENT":
            line.comment = token.rstrip()
            continue
        closed = brackets.pop() if token in CLOSERS else None
        if not line.cells:
            line.cells, line.depth = [str(token)], closed[1] if closed else line.depth
            is_row = _starts_row(tokens, position)
        elif is_row and ((previous == "," and len(brackets) not in templates) or token == "->"):
            line.cells.append(str(token))
            is_row = token != "->"
        else:
            assert previous
            is_tight = is_tight or _binds_to_previous(tokens, position, previous, bool(closed and closed[0]))
            line.cells[-1] += token if is_tight else " " + token
        if token in OPENERS:
            brackets.append((opens_block(token), line.depth))
            (templates.add if opens_block(token) and previous != ")" else templates.discard)(len(brackets))
        is_tight = _binds_to_next(tokens, position, previous, is_tight)
        previous = token
    yield line


def _starts_row(tokens: Sequence[Token], position: int) -> bool:
    while position < len(tokens) and (_is_word(tokens[position]) or tokens[position] in (",", "*", "-")):
        position += 1
    return position < len(tokens) and tokens[position] == "->"


def _binds_to_previous(tokens: Sequence[Token], position: int, previous: Token, closes_block: bool) -> bool:
    token = tokens[position]
    if token in ("(", "["):
        return _is_word(previous) and previous not in _BEFORE_A_SPACED_BRACKET
    if token == "/":
        return previous.type == "NUMBER" == tokens[position + 1].type
    if token == "-":
        is_lag = [each.type for each in tokens[position + 1 : position + 3]] == ["NUMBER", "RSQB"]
        return is_lag and previous.type == "NAME" and tokens[position - 2] == "["
    return token in (",", ";", ":", "%", "^") or (token in CLOSERS and not closes_block)


def _binds_to_next(tokens: Sequence[Token], position: int, previous: Token | None, is_tight: bool) -> bool:
    token = tokens[position]
    if token == "-":
        follows_operand = previous is not None and (_is_word(previous) or previous in (")", "]", "%"))
        return is_tight or not follows_operand or previous in _BEFORE_A_SPACED_BRACKET or _starts_row(tokens, position)
    return token == "^" or (token == "/" and is_tight) or (token in OPENERS and not opens_block(token))


def _is_word(token: Token) -> bool:
    return token.type in ("NAME", "NUMBER", "STRING") or token.isidentifier()
