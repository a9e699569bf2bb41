"""The messages for a token that the grammar does not allow."""

from lark import Token

from bnet.diagnostics import Source, SourceError
from bnet.errors import did_you_mean
from bnet.language.tokens import KEYWORDS, call_terminal, function_names, grammar, span_of

_DESCRIPTIONS = {"NAME": "a name", "NUMBER": "a number", "_END": "the end of the line", "$END": "the end of the line"}
# Whatever else may follow a complete number, name or event: listing them would hide what is missing.
_CONTINUATIONS = frozenset(["+", "-", "*", "/", "^", "%", "[", "and", "or", "xor", "in", "..", "!=", "==", "<=", ">="])
_INEQUALITIES = ("<", ">", "<=", ">=")
_OTHER_FUNCTIONS = {
    **dict.fromkeys(["var", "variance"], "sd(X)^2"),
    **dict.fromkeys(["mean", "avg"], "E(X) for an expected value, or sum(X) / n"),
    **dict.fromkeys(["std", "stdev"], "sd(X)"),
    "median": "quantile(X, 0.5)",
    "ln": "log(x)",
    "ceil": "-floor(-x)",
    "round": "floor(x + 1/2)",
    "mod": "x - n * floor(x / n)",
    "sigmoid": "logistic(x)",
    "bernoulli": "the probability alone, for a Boolean variable",
}
_MISSPELT_SIGNS = {"**": "^", "<>": "!=", "=>": ">=", "=<": "<="}
_STRAY_HINTS = {
    **dict.fromkeys("'‘’“”„", 'names go in plain double quotes, like "this"'),
    **dict.fromkeys("→⇒", "write an arrow as '->'"),
    **dict.fromkeys("!¬", "write 'not'"),
    "∨": "write 'or'",
    "≤": "write '<='",
    "≥": "write '>='",
    "≠": "write '!='",
    **dict.fromkeys("×·", "write '*'"),
    "−": "write a minus sign as '-'",
}


def unexpected(source: Source, token: Token, previous: Token | None, acceptable: set[str]) -> SourceError:
    """Return the error for `token`, where the parser could have taken one of the `acceptable` terminals."""
    literals = {terminal.pattern.value for terminal in grammar().terminals if terminal.name in acceptable}
    if token.type == "STRAY":
        return SourceError(span_of(source, token), _stray_message(token, literals))
    for bar in token, previous:
        if bar is not None and source.text.startswith("||", bar.start_pos):
            return SourceError(span_of(source, bar), "unexpected '||'; write 'or'")
    if token == "(" and previous is not None and previous.type == "NAME":
        return SourceError(span_of(source, previous), _call_message(previous))
    found = f"'{token}'" if token.value else "the end of the line"
    keywords = literals & KEYWORDS
    keywords.update(word for word in function_names() if call_terminal(word) in acceptable)
    hint = _hint(token, previous) or did_you_mean(token, sorted(keywords))
    return SourceError(span_of(source, token), f"expected {_expected(acceptable, literals)}, not {found}{hint}")


def _stray_message(character: str, literals: set[str]) -> str:
    if character == '"':
        return "this quote is never closed"
    hint = _STRAY_HINTS.get(character, "a name that holds it goes in double quotes")
    if character in "&∧":
        # Only what the grammar would take at this place is offered.
        joiners = [text for literal, text in [("and", "'and'"), (",", "a comma")] if literal in literals]
        hint = f"write {', or '.join(joiners)}" if joiners else hint
    return f"unexpected character '{character}'; {hint}"


def _call_message(function: str) -> str:
    if function.lower() in _OTHER_FUNCTIONS:
        return f"unknown function '{function}'; write {_OTHER_FUNCTIONS[function.lower()]}"
    if call_terminal(function) == "DISTRIBUTION":
        return f"'{function}' cannot be used here; a distribution is a whole row, and each case has a row of its own"
    if function in function_names():
        return f"'{function}' cannot be used here"
    return f"unknown function '{function}'{did_you_mean(function, function_names())}"


def _expected(acceptable: set[str], literals: set[str]) -> str:
    """Describe the acceptable terminals, whose texts are `literals`. One keyword betrays each larger construct."""
    if "var" in literals:
        return "a statement, such as 'var A' or 'P(A) = 0.5'"
    if "uniform" in literals:
        return "a probability or a distribution"
    if "do" in literals:
        return "a variable or an event"
    if "table" in literals:
        return "a number or a query"
    if "NAME" in acceptable:
        return "a name"
    # Any longer text that is not a keyword is a terminal's regular expression.
    continuations = _CONTINUATIONS | {"<", ">", "="} if "==" in literals else _CONTINUATIONS
    signs_and_keywords = sorted(text for text in literals - continuations if len(text) <= 2 or text in KEYWORDS)
    options = [f"'{text}'" for text in signs_and_keywords]
    options += [_DESCRIPTIONS[terminal] for terminal in sorted(acceptable & _DESCRIPTIONS.keys())]
    if not options:
        return "something else"
    if len(options) == 1:
        return options[0]
    return f"{', '.join(options[:-1])} or {options[-1]}"


def _hint(token: Token, previous: Token | None) -> str:
    """Return advice on a common mistake that these two tokens suggest, or an empty string."""
    if previous is None:
        return ""
    are_touching = previous.end_pos == token.start_pos
    if are_touching and previous + token in _MISSPELT_SIGNS:
        return f"; write '{_MISSPELT_SIGNS[previous + token]}'"
    if are_touching and previous.type == "NUMBER" and token == ",":
        return "; decimals take a point, as in 0.5, and rows end at ';' or a new line"
    could_continue_name = token.type in ("NAME", "NUMBER") or token in ("-", "+", "/")
    if are_touching and previous.type in ("NAME", "NUMBER") and could_continue_name:
        return "; a name like this goes in double quotes"
    if previous in ("{", ",", "=") and token in (*_INEQUALITIES, "+"):
        return "; a name like this goes in double quotes"
    if token in ("%", "mod"):
        return f"; for a remainder, write {_OTHER_FUNCTIONS['mod']}"
    if token == "not" and previous.type == "NAME":
        return "; 'not' goes before the whole event, as in not X in {1, 2}"
    if previous == "if":
        return "; inside a longer expression, 'if ... then ... else ...' goes in brackets"
    if token == "==" or (previous == "=" and token == "="):
        return "; write a single '='"
    return ""
