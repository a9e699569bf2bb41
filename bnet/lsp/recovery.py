"""What an editor can still use of a statement with a syntax error."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

from lark import Token

from bnet.diagnostics import Diagnostics, Source, Span
from bnet.errors import ModelError
from bnet.language import syntax
from bnet.language.nodes import unquoted
from bnet.language.parser import parse_model
from bnet.language.tokens import is_word, span_of, tokenize


class BrokenComponent(syntax.Component):
    """A component that the compiler has not read, since one of its lines is broken or it is not closed."""


class BrokenHmm(syntax.Hmm):
    """The same for a template."""


# The statements that are not part of the model because of a syntax error.
Unread = syntax.Broken | BrokenComponent | BrokenHmm


def recovered(
    statements: Sequence[syntax.Statement], within: Span, *, in_block: bool = False
) -> list[syntax.Statement]:
    """Return the statements of a stretch of a file. Each broken one spans all its text, and a block has its lines."""
    result = list(statements)
    for number, statement in enumerate(statements):
        if isinstance(statement, syntax.Broken):
            end = statements[number + 1].span.origin.start if number + 1 < len(statements) else within.end
            # The names are its tokens before any bar. With this, the first always tells what kind of statement it is.
            names = statement.names or ["|"]
            broken = syntax.Broken(Span(within.source, statement.span.origin.start, end), names)
            result[number] = broken if in_block else _as_block(broken)
    return result


def tokens_in(span: Span) -> list[Token]:
    """Return the tokens of a span, without comments and newlines."""
    tokens = tokenize(span.source.text, span.start, span.end)
    return [token for token in tokens if token.type not in ("COMMENT", "NEWLINE")]


def names_among(tokens: Sequence[Token], source: Source) -> list[syntax.Name]:
    """Return the tokens that may be names."""
    words = [token for token in tokens if is_word(token) and token.type != "NUMBER"]
    return [syntax.Name(span_of(source, word), str(unquoted(word))) for word in words]


def heading_of(tokens: Sequence[Token], source: Source) -> tuple[list[syntax.Reference], list[syntax.Reference]]:
    """Return the children and the parents of the table or the utility that some tokens begin, or two empty lists."""
    closing = next((token for token in tokens if token == ")"), None)
    if closing is None:
        return [], []
    text = source.text[span_of(source, tokens[0]).start : span_of(source, closing).end]
    with suppress(ModelError):
        match parse_model(Source(source.name, text + " = ?"), Diagnostics()):
            case [syntax.Table() as table]:
                return table.children, table.parents
            case [syntax.Utility() as utility]:
                return [utility.target], utility.parents
            case [syntax.RowStatement() as row]:
                return [syntax.test_of(row.child)[0].reference], []
    return [], []


def _as_block(broken: syntax.Broken) -> syntax.Statement:
    """Return the component or template that a broken statement begins, or else the statement itself."""
    if broken.names[0] not in ("component", "hmm"):
        return broken
    source, tokens = broken.span.source, tokens_in(broken.span)
    if "{" not in tokens:
        return broken
    opening = tokens.index("{")  # type: ignore[arg-type]
    names = names_among(tokens[1:opening], source)
    if not names:
        return broken
    depths = accumulate({"{": 1, "}": -1}.get(token, 0) for token in tokens[opening:])
    is_closed = list(depths)[-1] == 0 and tokens[-1] == "}"
    end = span_of(source, tokens[-1]).start if is_closed else broken.span.end
    inside = Span(source, span_of(source, tokens[opening]).end, end)
    with suppress(ModelError):
        lines = recovered(parse_model(Source.joined(source.name, [inside]), Diagnostics()), inside, in_block=True)
        if tokens[0] == "hmm":
            return BrokenHmm(broken.span, names[0], list(lines))
        return BrokenComponent(broken.span, names[0], names[1:], lines)
    return broken
