"""The clauses that can end a line, such as `order E, A`. A variable may have the name of one."""

import re
from collections.abc import Sequence

from bnet.api import front_end
from bnet.cli.arguments import Argument
from bnet.cli.context import Context
from bnet.errors import QueryError
from bnet.language.tokens import CLOSERS, INFIX_WORDS, OPENERS

ORDER = Argument("--order", metavar="VARIABLES", help='sum out in this order, such as "E, A", and size each factor')

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\w[\w.]*|#.*|\S')


def split_clauses(text: str, keywords: Sequence[str]) -> tuple[str, dict[str, str]]:
    """Return the text before the first clause, and the text of each clause by its keyword.

    A word is a keyword only outside brackets, quotes and comments, and only where no name could stand.
    """
    tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith("#")]
    found: list[re.Match[str]] = []
    depth, needs_name = 0, False
    for position, token in enumerate(tokens):
        word = token[0]
        # At the start of the line, `order * 2` is a query about a constant.
        starts_a_query = position == 0 and len(tokens) > 1 and not _is_operand(tokens[1][0])
        if word in keywords and depth == 0 and not needs_name and not starts_a_query:
            found.append(token)
            needs_name = True
            continue
        if word in OPENERS:
            depth += 1
        elif word in CLOSERS:
            depth -= 1
        is_operator = word in (*INFIX_WORDS, "not", "if") and not (needs_name and found)
        needs_name = is_operator or not (_is_operand(word) or word in CLOSERS or word == "%")

    ends = [*(token.start() for token in found), len(text)]
    clauses: dict[str, str] = {}
    for token, end in zip(found, ends[1:], strict=True):
        if token[0] in clauses:
            raise QueryError(f"'{token[0]}' is given twice")
        clauses[token[0]] = text[token.end() : end].strip()
    return text[: ends[0]].strip(), clauses


def read_order(context: Context, order: str | None) -> list[str] | None:
    """Return the variables in the text of an order, or None if no order was given."""
    if order is None:
        return None
    return front_end.read_names(context.network, order) if order.strip() else []


def query_and_order(context: Context, text: str, option: str | None = None) -> tuple[str, list[str] | None]:
    """Return a query, and the order that follows it or that the `option` gives."""
    if text == "order" and front_end.defines(context.network, text):
        return text, read_order(context, option)
    query, clauses = split_clauses(text, ["order"])
    if clauses and option is not None:
        raise QueryError("'order' is given twice")
    return query, read_order(context, clauses.get("order", option))


def _is_operand(token: str) -> bool:
    return re.match(r'\w|".', token) is not None
