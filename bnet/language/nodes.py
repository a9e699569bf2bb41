"""How each rule of the grammar becomes a node of the syntax tree."""

import re
from collections.abc import Callable
from typing import Any

from bnet.diagnostics import SourceError, Span
from bnet.language import syntax
from bnet.notation import CONTROL_CHARACTER


def unquoted(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if text.startswith('"') else text


def _name(span: Span, token: str) -> syntax.Name:
    text = "-" + token if span.text.startswith("-") else unquoted(token)
    if not text or CONTROL_CHARACTER.search(text):
        raise SourceError(span, "a name cannot hold control characters" if text else "a name cannot be empty")
    return syntax.Name(span, str(text))


def _reference(span: Span, name: syntax.Name, subscript: tuple[syntax.Name, str | None] | None) -> syntax.Reference:
    return syntax.Reference(span, name, *subscript or ())


def _operations(span: Span, first: syntax.Expression, *rest: Any) -> syntax.Operations:
    return syntax.Operations(span, first, [(sign.text, term) for sign, term in zip(rest[::2], rest[1::2], strict=True)])


def _comparison(span: Span, reference: syntax.Reference, sign: syntax.Keyword, state: syntax.Name) -> syntax.Condition:
    return _signed(sign, syntax.Test(span, reference, [state]))


def _numbers(span: Span, _: str) -> syntax.Listed:
    matches = re.compile(r"[^\[\], ]+").finditer(span.source.text, span.start, span.end)
    return syntax.Listed(span, [syntax.Number(Span(span.source, *match.span()), match[0]) for match in matches])


def _signed(sign: syntax.Keyword, condition: syntax.Condition) -> syntax.Condition:
    return condition if sign.text == "=" else syntax.Negated(condition.span, condition)


_KEYWORD_RULES = "not any gap rest leak uniform percent caret additive multiplicative equality relation"

# Each takes the span of the rule's text, and then its parts.
BUILDERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_KEYWORD_RULES.split(), lambda span, _: syntax.Keyword(span)),
    **dict.fromkeys(["function", "noisy_kind"], lambda span, word: str(word)),
    **dict.fromkeys(["list", "items", "lines"], lambda span, *items: list(items)),
    **dict.fromkeys(["declared", "weight", "share", "cause", "subscript", "price", "fact"], lambda span, *pair: pair),
    **dict.fromkeys(["sum", "product", "power"], _operations),
    **dict.fromkeys(["name", "word"], _name),
    **dict.fromkeys(["reference", "symbol"], _reference),
    "network": syntax.Network,
    "import_": syntax.Import,
    "const": syntax.Const,
    "index": syntax.IndexSet,
    "var": syntax.Var,
    "let": syntax.Let,
    "table": lambda span, children, parents, body: syntax.Table(span, children, parents or [], body),
    "row": syntax.Row,
    "component": lambda span, name, parameters, body: syntax.Component(span, name, parameters or [], body),
    "use": lambda span, instances, name, arguments=None: syntax.Use(span, instances, name, arguments or []),
    "expect": lambda span, negated, *rest: syntax.Expect(span, bool(negated), *rest),
    "about": syntax.About,
    "hmm": syntax.Hmm,
    "move": syntax.Move,
    "emission": syntax.Emission,
    "listed": syntax.Listed,
    "numbers": _numbers,
    "named": syntax.Named,
    "normal": syntax.Normal,
    "poisson": syntax.Poisson,
    "weighed": syntax.Weighed,
    "real": syntax.Real,
    "bins": syntax.Bins,
    "mixture": syntax.Mixture,
    "noisy": syntax.Noisy,
    "negative": lambda span, operand: syntax.Operations(span, syntax.Number(span, "0"), [("-", operand)]),
    "number": lambda span, digits, percent: syntax.Number(span, str(digits), bool(percent)),
    "call": lambda span, function, targets, given: syntax.Call(span, function, targets or [], given or []),
    "request": lambda span, targets, over, given, among, costs: syntax.Request(
        span, syntax.Call(span, "P", targets, given or []), over, among, costs or []
    ),
    "event": lambda span, *operands: syntax.Disjunction(span, list(operands)),
    "conjunction": lambda span, *operands: syntax.Conjunction(span, list(operands)),
    "negated": syntax.Negated,
    "bare": lambda span, reference: syntax.Test(span, reference, []),
    "comparison": _comparison,
    "membership": syntax.Test,
    "series": lambda span, reference, sign, items: _signed(sign, syntax.Series(span, reference, items)),
    "likelihood": lambda span, reference, sign, weights: _signed(
        sign, syntax.Likelihood(span, reference, syntax.Named(span, weights))
    ),
    "intervention": syntax.Intervention,
}
