"""Adding statements to a model's text, as the REPL does."""

import re

from bnet.diagnostics import Diagnostics, Source
from bnet.language import syntax
from bnet.language.parser import parse_model
from bnet.language.scopes import defined_names
from bnet.language.tokens import STATEMENT_WORDS, tokenize


def is_statement(text: str) -> bool:
    """Whether typed text is part of a model and not a query: `P(...)` is if a table follows it."""
    tokens = [token for token in tokenize(text) if token.type not in ("COMMENT", "NEWLINE")]
    if tokens[:2] == ["P", "("] and ")" in tokens:
        after = tokens[tokens.index(")") + 1 :]  # type: ignore[arg-type]
        return after[:1] in (["="], ["{"])
    return bool(tokens) and tokens[0] in STATEMENT_WORDS


def with_statements(text: str, addition: str) -> str:
    """The new statements go at the end. An old one goes if they define again all that it defined."""
    diagnostics = Diagnostics()
    redefined = {
        subject for new in parse_model(Source("statement", addition), diagnostics) for subject in _subjects(new)
    }
    diagnostics.raise_errors()
    for old in reversed(parse_model(Source("model", text), diagnostics)):
        if _subjects(old) and _subjects(old) <= redefined:
            text = text[: old.span.start] + re.sub(r"\A[^\S\n]*[;\n]", "", text[old.span.end :])
    return "\n".join(filter(None, [text.rstrip(), addition])) + "\n"


def _subjects(statement: syntax.Statement) -> set[tuple[str, ...]]:
    match statement:
        case syntax.Network():
            return {("network",)}
        case syntax.Component() | syntax.Hmm():
            return {(type(statement).__name__, statement.name.text)}
        case syntax.Table():
            return {
                ("table", each.name.text, each.subscript.text if each.subscript else "") for each in statement.children
            }
        case _:
            return {("name", name.text) for name in defined_names(statement)}
