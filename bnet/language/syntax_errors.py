"""What to say about a token that the grammar does not allow."""

from lark import Token

from bnet.diagnostics import Source, SourceError
from bnet.errors import did_you_mean
from bnet.language.tokens import FUNCTIONS, KEYWORDS, grammar, span_of

_CLASSES = {"NAME": "a name", "NUMBER": "a number", "_END": "the end of the line", "$END": "the end of the line"}
# Whatever else may follow a complete number, name or event: listing them would hide what is missing.
_CONTINUATIONS = frozenset(["+", "-", "*", "/", "^", "%", "[", "and", "or", "in", "!=", "<=", ">="])
_STRAY_HINTS = {
    '"': "this quote is never closed",
    **dict.fromkeys("'‘’“”„", 'names go in plain double quotes, like "this"'),
    **dict.fromkeys("→⇒", "write an arrow as '->'"),
    **dict.fromkeys("&∧", "write 'and', or a comma"),
    **dict.fromkeys("!¬", "write 'not'"),
    "∨": "write 'or'",
    "−": "write a minus sign as '-'",
}


def unexpected(source: Source, token: Token, previous: Token | None, acceptable: set[str]) -> SourceError:
    span = span_of(source, token)
    if token.type == "STRAY":
        hint = _STRAY_HINTS.get(token, "a name that holds it goes in double quotes")
        return SourceError(span, hint if token == '"' else f"unexpected character '{token}'; {hint}")
    if token == "(" and previous and previous.type == "NAME":
        if previous in FUNCTIONS:
            return SourceError(span_of(source, previous), f"'{previous}' cannot be used here")
        return SourceError(
            span_of(source, previous), f"unknown function '{previous}'{did_you_mean(previous, FUNCTIONS)}"
        )
    literals = {terminal.pattern.value for terminal in grammar().terminals if terminal.name in acceptable}
    found = f"'{token}'" if token else "the end of the line"
    hint = _hint(token, previous) or did_you_mean(token, sorted(literals & KEYWORDS))
    return SourceError(span, f"expected {_wanted(acceptable, literals)}, not {found}{hint}")


def _wanted(acceptable: set[str], literals: set[str]) -> str:
    if "var" in literals:
        return "a statement, such as 'var A' or 'P(A) = 0.5'"
    if "uniform" in literals:
        return "a probability or a distribution"
    if "table" in literals:
        return "a number or a query"
    if "not" in literals:
        return "a variable or an event"
    if "NAME" in acceptable:
        return "a name"
    signs = sorted(text for text in literals - _CONTINUATIONS if len(text) <= 2 or text in KEYWORDS)
    options = [f"'{sign}'" for sign in signs] + [_CLASSES[name] for name in sorted(acceptable & _CLASSES.keys())]
    return " or ".join(filter(None, [", ".join(options[:-1]), *options[-1:]])) or "something else"


def _hint(token: Token, previous: Token | None) -> str:
    if previous is None:
        return ""
    touching = previous.end_pos == token.start_pos
    if previous.type == "NUMBER" and token == "," and touching:
        return "; decimals take a point, as in 0.5, and rows end at ';' or a new line"
    if previous.type in ("NAME", "NUMBER") and touching and (token.type in ("NAME", "NUMBER") or token in tuple("-+/")):
        return "; a name like this goes in double quotes"
    if token in ("<", ">", "<=", ">=", "+") and previous in ("{", ",", "="):
        return "; a name like this goes in double quotes"
    if token in ("<", ">", "<=", ">=") and previous.type == "NAME":
        return "; an event names states, with '=', '!=' or 'in {...}'"
    if token == "=" == previous:
        return "; write a single '='"
    return ""
