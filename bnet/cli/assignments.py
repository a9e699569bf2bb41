"""Constants and their values as they are typed: `hours=5000` for `set`, and `hours=100..5000` for `sweep`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bnet.api import front_end
from bnet.api.static import Network
from bnet.cli.ranges import round_steps
from bnet.diagnostics import SourceError, Span
from bnet.files import text_source
from bnet.language.constants import Value, read_value, written_value
from bnet.language.document import as_query_errors
from bnet.language.nodes import unquoted
from bnet.language.tokens import CLOSERS, OPENERS, tokenize

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_OPTION = re.compile(rf'\s*+({_QUOTED}|[^="\s]++(?:\s++[^="\s]++)*+)\s*+=\s*+(.*)', re.DOTALL)
# A name and its `=`. The name begins where a word does, so that a long word is not tried again from each letter.
_HEAD = re.compile(r'("_*+"|(?<![^\s,="<>!])[^\s,="<>!]++)\s*+=(?!=)\s*')
# A value goes on over a space only where a sign joins its parts.
_VALUES = re.compile(r"(?:[^\s]|(?<=[-+*/^,.])\s+|\s+(?=[+*/^,%]|\.\.|-\s))*")


class Assignment(NamedTuple):
    """The places of a name, and of what follows its `=`."""

    name: Span
    value: Span


def from_options(option: str, texts: Sequence[str]) -> list[Assignment]:
    """Return the assignment in each use of a shell's option. A name with spaces needs no quotes there."""
    assignments = []
    for text in texts:
        source = text_source(option, text)
        match = _OPTION.fullmatch(source.text.rstrip())
        with as_query_errors():
            if not match:
                example = "hours=100..5000" if option == "--sweep" else "hours=5000"
                raise SourceError(source.whole, f"write a constant, '=' and a value, as in {option} {example}")
        assignments.append(Assignment(Span(source, *match.span(1)), Span(source, *match.span(2))))
    return assignments


def from_line(command: str, line: str) -> tuple[list[Assignment], str]:
    """Return the assignments that follow a command of the REPL, and the text around them, such as a query."""
    source = text_source(command, line)
    masked = _masked(source.text)
    assignments, others, position = [], [], 0
    while match := _HEAD.search(masked, position):
        following = _HEAD.search(masked, match.end())
        values = _VALUES.match(masked, match.end(), following.start() if following else len(masked))
        assert values
        end = match.end() + len(values[0].rstrip(", \t\n"))
        others.append(source.text[position : match.start()])
        assignments.append(Assignment(Span(source, *match.span(1)), Span(source, match.end(), end)))
        position = values.end()
    return assignments, " ".join(filter(None, (text.strip() for text in [*others, source.text[position:]])))


def _masked(text: str) -> str:
    """Return the text with underscores for whatever is inside brackets or quotes."""
    characters, depth, opened_at = list(text), 0, 0
    for token in tokenize(text):
        start, end = token.start_pos or 0, token.end_pos or 0
        if token.type == "STRING":
            characters[start + 1 : end - 1] = "_" * (end - start - 2)
        elif token in OPENERS:
            depth += 1
            opened_at = end if depth == 1 else opened_at
        elif token in CLOSERS and depth:
            depth -= 1
            if depth == 0:
                characters[opened_at:start] = "_" * (start - opened_at)
    return "".join(characters)


def read_values(network: Network, assignments: Sequence[Assignment]) -> dict[str, Value]:
    """Return the value of each constant. A later one replaces an earlier."""
    with as_query_errors():
        return {_constant(network, name): written_value(value) for name, value in assignments}


def read_series(network: Network, assignments: Sequence[Assignment]) -> dict[str, list[Value]]:
    """Return the values of each constant, from a range such as `1..10` or a list such as `1,2,5`."""
    series: dict[str, list[Value]] = {}
    with as_query_errors():
        for written, values in assignments:
            name = _constant(network, written)
            if name in series:
                raise SourceError(written, f"'{name}' is swept twice")
            series[name] = _range(network, name, values) if ".." in values.text else _list(values)
    return series


def _constant(network: Network, span: Span) -> str:
    name = unquoted(span.text)
    if message := front_end.no_such_constant(network, name):
        raise SourceError(span, message)
    return name


def _list(span: Span) -> list[Value]:
    items = list(_parts(span, ","))
    for item in items[1:]:
        if re.fullmatch("0[0-9]+", item.text):
            raise SourceError(item, "a comma separates two values; write a number without any, as in 5000 or 0.05")
    return list(map(written_value, items))


def _range(network: Network, name: str, span: Span) -> list[Value]:
    ends = list(_parts(span, ".."))
    if len(ends) != 2 or "..." in span.text:
        raise SourceError(span, "a range is FROM..TO, as in 100..5000; to choose the steps, list them, as in 1,2,5")
    first, last = map(written_value, ends)
    if first.number == last.number:
        return [first]
    is_count = front_end.is_whole_constant(network, name) and abs(first.number - last.number) > 1
    between = round_steps(
        first.number, last.number, lambda step: not is_count and front_end.allows(network, name, step)
    )
    return [first, *(read_value(name, number) for number in between), last]


def _parts(span: Span, separator: str) -> Iterator[Span]:
    """Yield the stretches between the separators that are outside all brackets."""
    start = span.start
    for part in _masked(span.text).split(separator):
        yield Span(span.source, start, start + len(part))
        start += len(part) + len(separator)
