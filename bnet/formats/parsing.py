"""Parses the formats that have a grammar in `grammars/`."""

import functools
import re

from lark import Token, Tree, UnexpectedInput, UnexpectedToken

from bnet.diagnostics import Source, Span, error_text
from bnet.errors import ModelError
from bnet.language.grammar import load_grammar

_grammar = functools.cache(load_grammar)


def parse(
    grammar: str, source: Source, text: str, format: str, hint: str = "a bracket or a ';' may be missing"
) -> Tree[Token]:
    """Parse `text`, which is the source with its comments blanked out, by the named grammar, or raise ModelError."""
    try:
        return _grammar(grammar).parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            start = len(text.rstrip())
            message = "the file ends in the middle of a block"
        else:
            start = error.pos_in_stream or 0
            message = f"this is not valid {format}; {hint}"
        raise ModelError(error_text(Span(source, start, start + 1), message)) from None


def without_comments(text: str, strings_or_comments: re.Pattern[str]) -> str:
    """Replace comments by spaces, so that every other character keeps its position.

    The pattern's first group matches a comment. It matches strings too, so that nothing in them starts a comment.
    """
    return strings_or_comments.sub(lambda match: " " * len(match[0]) if match[1] else match[0], text)
