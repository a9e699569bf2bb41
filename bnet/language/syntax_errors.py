"""The messages for a token that the grammar does not allow."""

from lark import Token

from bnet.diagnostics import Source, SourceError
from bnet.errors import did_you_mean
from bnet.language.habits import OTHER_CHARACTERS, OTHER_FUNCTIONS, advice_at
from bnet.language.tokens import KEYWORDS, call_terminal, function_names, grammar, span_of

_DESCRIPTIONS = {"NAME": "a name", "NUMBER": "a number", "_END": "the end of the line", "$END": "the end of the line"}
# Whatever else may follow a complete number, name or event: listing them would hide what is missing.
_CONTINUATIONS = {*"+-*/^%[∧∨", "and", "or", "xor", "in", "..", "!=", "==", "<=", ">="}


def unexpected(source: Source, start: int, token: Token, previous: Token | None, acceptable: set[str]) -> SourceError:
    """Return the error for a token of the statement at `start`, where one of the `acceptable` terminals could stand."""
    literals = {terminal.pattern.value for terminal in grammar().terminals if terminal.name in acceptable}
    if token.type == "STRAY":
        return SourceError(span_of(source, token), _stray_message(token, literals))
    for bar in token, previous:
        if bar is not None and source.text.startswith("||", bar.start_pos):
            return SourceError(span_of(source, bar), "unexpected '||'; write 'or'")
    is_declaration = "bins" in literals
    if token == "(" and previous is not None and previous.type == "NAME" and not is_declaration:
        return SourceError(span_of(source, previous), _call_message(previous))
    found = f"'{token}'" if token.value else "the end of the line"
    keywords = literals & KEYWORDS
    keywords.update(word for word in function_names() if call_terminal(word) in acceptable)
    hint = advice_at(source.text, start, token.start_pos or 0) or did_you_mean(token, sorted(keywords))
    return SourceError(span_of(source, token), f"expected {_expected(acceptable, literals)}, not {found}{hint}")


def _stray_message(character: str, literals: set[str]) -> str:
    if character == '"':
        return "this quote is never closed"
    hint = OTHER_CHARACTERS.get(character, "a name that holds it goes in double quotes")
    if character == "&":
        # Only what the grammar would take at this place is offered.
        joiners = [text for literal, text in [("and", "'and'"), (",", "a comma")] if literal in literals]
        hint = f"write {', or '.join(joiners)}" if joiners else hint
    return f"unexpected character '{character}'; {hint}"


def _call_message(function: str) -> str:
    _, _, name = function.rpartition(".")  # As in `math.exp`.
    if name.lower() in OTHER_FUNCTIONS and name not in function_names():
        return f"unknown function '{function}'; write {OTHER_FUNCTIONS[name.lower()]}"
    if call_terminal(function) == "DISTRIBUTION":
        return f"'{function}' cannot be used here; a distribution is a whole row, and each case has a row of its own"
    if function in function_names():
        return f"'{function}' cannot be used here"
    return f"unknown function '{function}'{did_you_mean(name, function_names())}"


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
