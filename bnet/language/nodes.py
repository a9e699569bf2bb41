"""How each rule of the grammar becomes a node of the syntax tree.

A builder takes the span of the rule's text, and then the rule's parts. An optional part that is absent is None.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, cast

from bnet.diagnostics import SourceError, Span
from bnet.language import syntax
from bnet.notation import CONTROL_CHARACTER

# In a NAMES or NUMBERS token: a comment, or an item of the list.
_COMMENT_OR_ITEM = re.compile(r'#.*|(?P<item>"[^"]*"|[^\s,#{}\[\]]+)')


def unquoted(text: str) -> str:
    """Return a name without its quotes and escapes, if it has any."""
    if not text.startswith('"'):
        return text
    return re.sub(r'\\(["\\])', r"\1", text[1:-1])


# Parts of statements


def _keyword(span: Span, token: str) -> syntax.Keyword:
    return syntax.Keyword(span)


def _text(span: Span, token: str) -> str:
    return str(token)


def _list(span: Span, *items: Any) -> list[Any]:
    return list(items)


def _tuple(span: Span, *parts: Any) -> tuple[Any, ...]:
    return parts


def _name(span: Span, token: str) -> syntax.Name:
    is_negative_number = span.text.startswith("-")
    text = "-" + token if is_negative_number else unquoted(token)
    if not text:
        raise SourceError(span, "a name cannot be empty")
    if CONTROL_CHARACTER.search(text):
        raise SourceError(span, "a name cannot hold control characters")
    return syntax.Name(span, str(text))


def _reference(span: Span, name: syntax.Name, subscript: tuple[syntax.Name, str | None] | None) -> syntax.Reference:
    if subscript is None:
        return syntax.Reference(span, name)
    return syntax.Reference(span, name, *subscript)


# Bulk terminals


def _items(span: Span) -> list[tuple[Span, str]]:
    """Return the place and the text of each item in a NAMES or NUMBERS token."""
    matches = _COMMENT_OR_ITEM.finditer(span.source.text, span.start, span.end)
    return [(Span(span.source, *match.span()), item) for match in matches if (item := match["item"])]


def _names(span: Span, token: str) -> list[syntax.Name]:
    return [syntax.Name(place, text.strip('"')) for place, text in _items(span)]


def _numbers(span: Span, token: str) -> syntax.Listed:
    return syntax.Listed(span, [syntax.Number(place, digits) for place, digits in _items(span)])


# Numbers and queries


def _number(span: Span, digits: str, percent: syntax.Keyword | None) -> syntax.Number:
    return syntax.Number(span, str(digits), is_percentage=percent is not None)


def _negative(span: Span, operand: syntax.Expression) -> syntax.Operations:
    return syntax.Operations(span, syntax.Number(span, "0"), [("-", operand)])


def _operations(span: Span, first: syntax.Expression, *rest: Any) -> syntax.Operations:
    operators, operands = rest[::2], rest[1::2]
    steps = [(operator.text, operand) for operator, operand in zip(operators, operands, strict=True)]
    return syntax.Operations(span, first, steps)


def _call(
    span: Span, function: str, targets: list[syntax.Condition] | None, given: list[syntax.Condition] | None
) -> syntax.Call:
    return syntax.Call(span, function, targets or [], given or [])


def _request(
    span: Span,
    targets: list[syntax.Condition],
    over: list[syntax.Condition] | None,
    given: list[syntax.Condition] | None,
    among: list[syntax.Condition] | None,
    costs: list[tuple[syntax.Reference, syntax.Expression]] | None,
) -> syntax.Request:
    return syntax.Request(span, _call(span, "P", targets, given), over, among, costs or [])


# Events


def _conditions(span: Span, events: Sequence[syntax.Expression]) -> list[syntax.Condition]:
    return [syntax.as_condition(event) for event in events]


def _equation(span: Span, left: syntax.Expression, sign: syntax.Keyword, right: syntax.Expression) -> syntax.Condition:
    """Return the test of a state if both sides can be names, and else a comparison of numbers."""
    reference, state = syntax.reference_spelt_by(left), syntax.name_spelt_by(right)
    if reference is None or state is None:
        return syntax.Comparison(span, left, "==" if sign.text == "=" else "!=", right)
    return _negated_if_unequal(sign, syntax.Test(span, reference, [state]))


def _comparison(span: Span, *parts: Any) -> syntax.Condition:
    """Return `A < B and B < C` for `A < B < C`."""
    sides, signs = pairwise(parts[::2]), parts[1::2]
    links: list[syntax.Condition] = [
        syntax.Comparison(span, left, sign.text, right) for (left, right), sign in zip(sides, signs, strict=True)
    ]
    return links[0] if len(links) == 1 else syntax.Conjunction(span, links)


def _series(
    span: Span, plate: syntax.Expression, sign: syntax.Keyword, observations: list[syntax.Name | syntax.Keyword]
) -> syntax.Condition:
    return _negated_if_unequal(sign, syntax.Series(span, _variable(plate), observations))


def _likelihood(
    span: Span, variable: syntax.Expression, sign: syntax.Keyword, weights: list[tuple[syntax.Name, syntax.Cell]]
) -> syntax.Condition:
    return _negated_if_unequal(sign, syntax.Likelihood(span, _variable(variable), syntax.Named(span, weights)))


def _variable(node: syntax.Expression) -> syntax.Reference:
    reference = syntax.reference_spelt_by(node)
    if reference is None:
        raise SourceError(node.span, "expected the name of a variable here; 'let' can give an expression a name")
    return reference


def _negated_if_unequal(sign: syntax.Keyword, condition: syntax.Condition) -> syntax.Condition:
    return condition if sign.text == "=" else syntax.Unequal(condition.span, condition)


def _range(span: Span, low: syntax.Name | syntax.Operations, high: syntax.Expression) -> syntax.Range:
    """Return a range, whose first bound the grammar has read as the name of a state."""
    return syntax.Range(span, syntax.expression_spelt_by(low) if isinstance(low, syntax.Name) else low, high)


# Statements


def _table(span: Span, children: list[Any], parents: list[Any] | None, body: Any) -> syntax.Table | syntax.RowStatement:
    """Return a table or, if the heading names a state, one row."""
    parents = parents or []
    with_states = [each for each in (*children, *parents) if not isinstance(each, syntax.Reference)]
    if not with_states:
        return syntax.Table(span, children, parents, body)
    if len(children) > 1:
        advice = "write it as in P(A, B) { true, true -> 0.3; true, false -> 0.1; ... }"
        raise SourceError(with_states[0].span, f"a joint table names its variables without states; {advice}")
    if not isinstance(body, syntax.Entry | syntax.NumericEntry):
        advice = "a heading with states is that of one row, as in P(A | not B) = 0.2"
        raise SourceError(with_states[0].span, f"a whole table names its variables without states; {advice}")
    child, *conditions = map(syntax.as_condition, (*children, *parents))
    return syntax.RowStatement(span, cast(syntax.Literal, child), cast(list[syntax.Literal], conditions), body)


_KEYWORD_RULES = "not any gap rest leak uniform percent caret additive multiplicative equality comparator relation"

BUILDERS: dict[str, Callable[..., Any]] = {
    # Parts of statements
    **dict.fromkeys(_KEYWORD_RULES.split(), _keyword),
    "function": _text,
    **dict.fromkeys(["list", "items", "lines", "literals"], _list),
    **dict.fromkeys(["declared", "weight", "subscript", "price", "fact"], _tuple),
    **dict.fromkeys(["name", "word", "numeral"], _name),
    **dict.fromkeys(["reference", "symbol"], _reference),
    # Bulk terminals
    "names": _names,
    "numbers": _numbers,
    "numeric_entry": lambda span, token: syntax.NumericEntry(span),
    "numeric_rows": lambda span, token: syntax.NumericRows(span),
    # Statements
    "network": syntax.Network,
    "import_": syntax.Import,
    "const": syntax.Const,
    "index": syntax.IndexSet,
    "var": syntax.Var,
    "range": _range,
    "negative_name": lambda span, name: _negative(span, syntax.Reference(name.span, name)),
    "real": syntax.Real,
    "bins": syntax.Bins,
    "let": syntax.Let,
    "table": _table,
    "graph": lambda span, *lists: syntax.Graph(span, list(lists)),
    "decision": lambda span, declared, options, known: syntax.Decision(span, [declared], options, known or []),
    "utility": lambda span, target, parents, body: syntax.Utility(span, target, parents or [], body),
    "row": syntax.Row,
    "component": lambda span, name, parameters, body: syntax.Component(span, name, parameters or [], body),
    "use": lambda span, instances, name, arguments=None: syntax.Use(span, instances, name, arguments or []),
    "expect": lambda span, negation, *rest: syntax.Expect(span, negation is not None, *rest),
    "about": syntax.About,
    "hmm": syntax.Hmm,
    "move": syntax.Move,
    "emission": syntax.Emission,
    # Distributions
    "listed": syntax.Listed,
    "matrix": lambda span, rows: syntax.Matrix(span, [], rows),
    "named": syntax.Named,
    "parametric": lambda span, keyword, arguments: syntax.Parametric(span, str(keyword), arguments),
    "share": syntax.Share,
    "causal": lambda span, keyword, causes: syntax.Causal(span, str(keyword), causes),
    "cause": lambda span, event, effect: (syntax.as_condition(event), effect),
    "weighed": syntax.Weighed,
    # Numbers and queries
    **dict.fromkeys(["sum", "product", "power"], _operations),
    "negative": _negative,
    "number": _number,
    "conditional": lambda span, event, *branches: syntax.Conditional(span, syntax.as_condition(event), *branches),
    "function_call": lambda span, function, arguments: syntax.FunctionCall(span, str(function), arguments),
    "call": _call,
    "statistic": lambda span, function, arguments, given: syntax.Statistic(span, str(function), arguments, given or []),
    "request": _request,
    "removal": lambda span, items: items,
    # Only the heading matters, so any number will do.
    "heading": lambda span, children, parents: _table(span, children, parents, syntax.Number(span, "0")),
    "path": lambda span, *names: syntax.Graph(span, [[name] for name in names]),
    # Events
    "conditions": _conditions,
    "event": lambda span, *operands: syntax.Disjunction(span, _conditions(span, operands)),
    "parity": lambda span, *operands: syntax.Parity(span, _conditions(span, operands)),
    "conjunction": lambda span, *operands: syntax.Conjunction(span, _conditions(span, operands)),
    "negated": lambda span, operand: syntax.Negated(span, syntax.as_condition(operand)),
    "equation": _equation,
    "state_test": lambda span, name, sign, state: _negated_if_unequal(sign, syntax.Test(span, name, [state])),
    "comparison": _comparison,
    "membership": lambda span, variable, states: syntax.Test(span, _variable(variable), states),
    "each": syntax.Each,
    "series": _series,
    "likelihood": _likelihood,
    "intervention": syntax.Intervention,
}
