"""Adding statements to a model's text, as the REPL does."""

import re

from bnet.diagnostics import Diagnostics, Source, Span
from bnet.language import syntax
from bnet.language.parser import parse_model
from bnet.language.scopes import defined_names
from bnet.language.tokens import STATEMENT_WORDS, significant_tokens

_LEADING_SEPARATOR = re.compile(r"\A[^\S\n]*[;\n]")


def is_statement(text: str) -> bool:
    """Return whether typed text is part of a model and not a query. `P(...)` is if a table follows it."""
    words = [token.value for token in significant_tokens(text)]
    if not words:
        return False
    if words[:2] == ["P", "("] and ")" in words:
        after_heading = words[words.index(")") + 1 :]
        return bool(after_heading) and after_heading[0] in ("=", "{")
    return words[0] in STATEMENT_WORDS


def with_statements(text: str, addition: str) -> str:
    """Return the text with new statements at its end. An old one goes if they define again all that it defined."""
    diagnostics = Diagnostics()
    redefined = set()
    for new in parse_model(Source("statement", addition), diagnostics):
        redefined |= _subjects(new)
    diagnostics.raise_errors()
    # From the last to the first, so that a removal moves no span that is still to be used.
    for old in reversed(parse_model(Source("model", text), diagnostics)):
        subjects = _subjects(old)
        if subjects and subjects <= redefined:
            text = _without(text, old.span)
    parts = [part for part in (text.rstrip(), addition) if part]
    return "\n".join(parts) + "\n"


def _without(text: str, statement: Span) -> str:
    """Return the text without a statement and the separator that ends it."""
    return text[: statement.start] + _LEADING_SEPARATOR.sub("", text[statement.end :])


def _subjects(statement: syntax.Statement) -> set[tuple[str, ...]]:
    """Return a key for each thing that a statement defines. A key begins with the kind of the thing."""
    match statement:
        case syntax.Network():
            return {("network",)}
        case syntax.Component():
            return {("component", statement.name.text)}
        case syntax.Hmm():
            return {("hmm", statement.name.text)}
        case syntax.Table():
            return {_table_key(child) for child in statement.children}
        case _:
            return {("name", name.text) for name in defined_names(statement)}


def _table_key(child: syntax.Reference) -> tuple[str, ...]:
    subscript = child.subscript.text if child.subscript else ""
    return "table", child.name.text, subscript
