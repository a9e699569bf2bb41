"""How bnet writes what textbooks, Python and R write in other ways. The messages for syntax errors end with these."""

# ruff: noqa: RUF001

import re
from typing import NamedTuple

_REMAINDER = "x - n * floor(x / n)"
_NORMAL = "normal(mean, deviation)"
_CHOICE = "if A then 0.9 else 0.1"
_LIST = "a list in square brackets, as in [0.2, 0.8]"
_ROWS = "P(B | A) { true -> 0.9; false -> 0.1 }"
DECIMAL_POINT = "decimals take a point, as in 0.5"
NEGATION = "write 'not', as in P(not A), or '~' or '¬'"

# By their names in lower case.
OTHER_FUNCTIONS = {
    **dict.fromkeys(["p", "pr", "prob", "probability", "ℙ"], "P(...) for a probability, as in P(A | B)"),
    **dict.fromkeys(["var", "variance"], "sd(X)^2"),
    **dict.fromkeys(["mean", "avg"], "E(X) for an expected value, or sum(X) / n"),
    **dict.fromkeys(["std", "stdev"], "sd(X)"),
    "median": "quantile(X, 0.5)",
    "ln": "log(x)",
    "pow": "x^y",
    "ceil": "-floor(-x)",
    "round": "floor(x + 1/2)",
    "mod": _REMAINDER,
    **dict.fromkeys(["sigmoid", "expit", "plogis"], "logistic(x)"),
    "bernoulli": "the probability alone, for a Boolean variable",
    **dict.fromkeys(["n", "norm", "dnorm", "rnorm", "gauss", "gaussian"], f"{_NORMAL}, not the variance"),
    **dict.fromkeys(["c", "array", "list", "categorical"], _LIST),
    **dict.fromkeys(["ifelse", "where"], _CHOICE),
    **dict.fromkeys(["range", "seq"], "a range with both its ends, as in {1..6}"),
}
# Names that other languages have built in.
OTHER_NAMES = {
    **dict.fromkeys(["NA", "None", "NaN", "NULL"], "write '?' for a number that is to be learned"),
    **dict.fromkeys(["True", "TRUE", "False", "FALSE"], "write A or not A, or name a state as in A = true"),
    **dict.fromkeys(["P", "Pr"], "a probability takes round brackets, as in P(A | B)"),
}
OTHER_CHARACTERS = {
    **dict.fromkeys("'‘’“”„", 'names go in plain double quotes, like "this"'),
    **dict.fromkeys("→⇒⟶", "write an arrow as '->'"),
    "←": "write an arrow as '->', from the parent to the child",
    "!": NEGATION,
    "∩": "write 'and' or '∧'",
    "∪": "write 'or' or '∨'",
    **dict.fromkeys("\\∣¦｜│", "write the bar as '|', as in P(A | B)"),
    **dict.fromkeys("⊥⫫⟂", "write independent(A, B | C)"),
    "∈": "write 'in', as in X in {1, 2}",
    "≈": "write '=' in a table, and '~' in an expect line",
    "∼": "write '~'",
    "≤": "write '<='",
    "≥": "write '>='",
    "≠": "write '!='",
    **dict.fromkeys("×·", "write '*'"),
    "÷": "write '/'",
    "−": "write a minus sign as '-'",
    **dict.fromkeys("⟨⟩", f"write {_LIST}"),
    **dict.fromkeys("（）", "write plain round brackets"),
}


class _Habit(NamedTuple):
    """The patterns of the text of a statement before an unexpected token and from it on, and the advice."""

    before: str
    after: str
    advice: str


_NAME = r"[^\W\d][\w.]*"
_START = r"^\s*"
# Within the round brackets of a heading or a query.
_IN_P = r"\bP\s*\([^()]*"
_IN_HEADING = _START + r"P\s*\([^()]*"
_AFTER_HEADING = _IN_HEADING + r"\)\s*"
_DECLARING = _START + r"(var|decision)\s[^{(]*"
_QUOTE_IT = "a name like this goes in double quotes"

# The first that fits is used.
_HABITS = [
    # The start of a statement.
    _Habit(_START, r"(?i:p|pr|prob)\s*[(\[{]", "write P(...), with a capital and round brackets"),
    _Habit("", r"//|/\*", "a comment starts with '#'"),
    _Habit(r"/", r"/", "a comment starts with '#'"),
    _Habit(_START, r"%|--", "a comment starts with '#'"),
    _Habit(_START, rf"{_NAME}\s*(,\s*{_NAME}\s*)*->", "arrows follow the word 'graph', as in: graph A -> B"),
    _Habit(_START, r"(digraph|dag)\b", "write arrows as in: graph A -> B -> C"),
    _Habit(_START, rf"{_NAME}\s*(\|[^~]*)?~", "write a distribution as in: P(X) = normal(0, 1)"),
    _Habit(
        _START, rf"{_NAME}\s*(=|<-|:=)", "name a number with 'const', or a variable with 'let', as in: let C = A or B"
    ),
    _Habit(_START, r"assert\b", "write 'expect', as in: expect P(A) = 0.5"),
    # Declarations and graphs.
    _Habit(_START + r"graph\b.*", r"<-|-|[{\[]", "write arrows from parent to child, as in: graph A -> B -> C"),
    _Habit(_START + r"var\s.*\}\s*", ",", "variables with other states need another 'var'"),
    _Habit(
        _DECLARING, r"(?i:bool|boolean|binary)\b", "a variable without a list of states is Boolean, as in: var Rain"
    ),
    _Habit(_DECLARING, r"(?i:float|double|numeric|continuous)\b", "write 'real', as in: var Height real"),
    _Habit(_DECLARING, r"bins\b", "the edges go in round brackets, as in: var Age bins(18, 65)"),
    _Habit(_DECLARING, r"[=:(]|in\b|<-", "states go in braces after the name, as in: var Weather {sunny, rainy}"),
    _Habit(_DECLARING + r"\[[^\]]*", ",", "states go in braces after the name, as in: var Weather {sunny, rainy}"),
    _Habit(r"(\{|\bin)\s*-?\d+\s*", r":\s*-?\d+\s*[})]|-\d", "write a range with two dots, as in {1..6}"),
    # Headings and queries.
    _Habit(r"\b(P|Pr)\s*(\[[^\]]*)?", r"[{|,=]", "a probability takes round brackets, as in P(A | B)"),
    _Habit(r"\bP\s*\([^()|]*", r";|given\b|if\b", "write P(A, B) for both together, and P(A | B) for A given B"),
    _Habit(_IN_P, r"[;|]", "after the bar, join the conditions with commas, as in P(A | B, C)"),
    _Habit(_IN_HEADING, r"(or\b|∨|[<>]).*\)\s*=", "a row names a state of each parent, as in P(A | B, not C, D = d)"),
    _Habit(r"[(|,]\s*", r"\+\s*[^\W\d]", "write A for +a, and not A for -a"),
    _Habit(_IN_HEADING + r"-\s*", _NAME, NEGATION),
    _Habit(r"\b(NOT|Not)\s+", r"\w", NEGATION),
    _Habit(r"\bin\s*", r"[\[(]|range\b|\d", "the states go in braces, as in X in {a, b} or X in {1..6}"),
    _Habit("", r"%in%", "write 'in', with the states in braces, as in X in {a, b}"),
    _Habit(_IN_P, r"is\b|:", "name a state with '=', as in P(Weather = rainy)"),
    _Habit(r"\bdo\s+", r"\w", "write do(A = a)"),
    _Habit("", r"_\|+_", "write independent(A, B | C)"),
    _Habit(r"[\d)]\s*", r"(x\s*)?P\s*\(", "write '*' for a product"),
    # Tables.
    _Habit(_AFTER_HEADING, r"<-|:|~", "write '=', as in: P(A) = 0.5"),
    _Habit(_AFTER_HEADING + r"=\s*\{[^:]*", r"->|,[^:]*->", f"rows follow the heading without '=', as in {_ROWS}"),
    _Habit(_AFTER_HEADING + r"=\s*\[\s*", r"\[", f"each row names its parents' states, as in {_ROWS}"),
    _Habit(_AFTER_HEADING + r"\{.*\w\s*", r":|=", f"a row has an arrow, as in {_ROWS}"),
    _Habit(r"=\s*\{[^}]*", r"=", "a state takes a colon, as in {sunny: 0.7, rainy: 0.3}"),
    _Habit(r"(=|->)\s*", r"<\s*[\d.]+\s*,", f"write {_LIST}"),
    _Habit(r"(=\s*\(?|->\s*\()\s*\d*\.\d+", r",\s*\d*\.\d", f"write {_LIST}"),
    _Habit(r"\[[^\]]*\d\s+", r"[\d.]", "the numbers of a list have commas between them"),
    _Habit(r"\[[^\]]*\d,\d+\s*", ";", f"{DECIMAL_POINT}, and a list has commas"),
    _Habit(r"\w\(.*\w\s*", r"=(?!=)[^|]*\)\s*$", f"arguments have no names, as in {_NORMAL}"),
    _Habit(r"(=|->).*[\w)]\s*", r"if\b.*\belse\b|\?.*:", f"write a choice as in: {_CHOICE}"),
    # Signs and names.
    _Habit(r"\*", r"\*", "write '^'"),
    _Habit("<", ">", "write '!='"),
    _Habit("=", ">", "write '>='"),
    _Habit("=", "<", "write '<='"),
    _Habit(r"(?<![\w.])[\d.]+", ",", f"{DECIMAL_POINT}, and rows end at ';' or a new line"),
    _Habit(r"\w", r"[\w/+]|-(?!>)", _QUOTE_IT),
    _Habit(r"[{,=]\s*", r"[<>+]", _QUOTE_IT),
    _Habit("", r"%|mod\b", f"for a remainder, write {_REMAINDER}"),
    _Habit(r"\w\s+", r"not\b", "'not' goes before the whole event, as in not X in {1, 2}"),
    _Habit(r"\bif\s*", "", "inside a longer expression, 'if ... then ... else ...' goes in brackets"),
    _Habit("", "==", "write a single '='"),
    _Habit(r"=\s*", "=", "write a single '='"),
]
# Only so much of a statement is searched on either side of the token.
_CHARACTERS_SEARCHED = 200


def advice_at(text: str, statement_start: int, position: int) -> str:
    """Return the end of a message about the unexpected token at a position of a text, or an empty string."""
    before = " ".join(text[max(statement_start, position - _CHARACTERS_SEARCHED) : position].split("\n"))
    after, _, _ = text[position : position + _CHARACTERS_SEARCHED].partition("\n")
    for habit in _HABITS:
        if re.match(habit.after, after) and re.search(rf"(?:{habit.before})\Z", before):
            return f"; {habit.advice}"
    return ""


def event_advice(number: str) -> str:
    """Return the end of a message about arithmetic that may be meant as an event, or an empty string."""
    if re.fullmatch(rf"-\s*{_NAME}|{_NAME}\^[cC]", number):
        return f"; for the opposite of an event, {NEGATION}"
    if re.fullmatch(rf"{_NAME}\s*/\s*{_NAME}", number):
        return "; for a condition, write a bar, as in P(A | B)"
    return ""
