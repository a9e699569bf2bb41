"""What the REPL and the language server both need in order to complete half-typed text."""

import re

from bnet.language.nodes import unquoted
from bnet.language.tokens import QUERY_FUNCTIONS, STATEMENT_WORDS, STATISTICS
from bnet.notation import listing
from bnet.variables import Variable

# Each with a description.
QUERY_WORDS = [(f"{name}(", "query") for name in (*QUERY_FUNCTIONS, *STATISTICS)]
FIRST_WORDS = [(word, "statement") for word in STATEMENT_WORDS]

_NAME = r'(?:"(?:[^"\\]|\\.)*"|[\w.]+)'
# Matches `A = `, `A != `, `A = [x, ` and `A in {x, `, and captures the variable.
_BEFORE_A_STATE = re.compile(rf"({_NAME})(?:\[[^\]]*\])?\s*(?:(?<![<>=])!?=\s*(?:\[[^\]]*)?|\sin\s*\{{[^}}]*)$")
# Only so much of a long line is searched for that.
_CHARACTERS_SEARCHED = 300


def word_at_end(line: str) -> str:
    """Return the name being typed, which may be in a quote that is still open."""
    words = list(re.finditer(r'"(?:[^"\\]|\\.)*"?|[\w.]+', line))
    return words[-1][0] if words and words[-1].end() == len(line) else ""


def variable_before_state(before: str) -> str | None:
    """Return the name of the variable whose state is to follow a text, if one is."""
    match = _BEFORE_A_STATE.search(before[-_CHARACTERS_SEARCHED:])
    return unquoted(match[1]) if match else None


def states_in_brief(variable: Variable) -> str:
    """Return what is shown beside a variable's name."""
    return listing(variable.states, 4) or "real"
