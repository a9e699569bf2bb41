"""`about` statements, which give labels, comments and positions: reading them, and writing them."""

import re
from dataclasses import replace
from typing import Any

from bnet.diagnostics import Diagnostics, SourceError
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.declarations import Declarations
from bnet.notation import decimal_text, multiline, quoted
from bnet.variables import About

_ESCAPES = {'\\"': '"', "\\\\": "\\", "\\n": "\n"}


def read_about(declarations: Declarations, diagnostics: Diagnostics) -> About:
    """Give each declared variable the facts about it, and return those about the network."""
    network = About()
    for statement, scope in declarations.each(syntax.About):
        with diagnostics.gathering():
            context, subject = declarations.context(scope), statement.subject
            facts = {key.text: _fact(key, value, context) for key, value in statement.facts}
            if subject is None:
                network = replace(network, **facts)
            else:
                variable = context.declared(syntax.Reference(subject.span, subject))
                declarations.variables[variable.name] = replace(variable, about=replace(variable.about, **facts))
    return network


def about_lines(subject: str, about: About) -> list[str]:
    """Return the statement about a variable or, with no subject, the network. There is none if there are no facts."""
    texts = {"label": about.label, "comment": about.comment}
    facts = [f"{key}: " + quoted(text).replace("\n", "\\n") for key, text in texts.items() if text]
    if about.position:
        facts.append(f"position: [{', '.join(map(decimal_text, about.position))}]")
    if not facts:
        return []
    heading = f"about {subject}" if subject else "about"
    return [f"{heading} {{{', '.join(facts)}}}"]


def _fact(key: syntax.Name, value: str | syntax.Listed, context: Context) -> Any:
    if key.text in ("label", "comment") and isinstance(value, str):
        inside_quotes = value[1:-1]
        return multiline(re.sub(r'\\["\\n]', lambda escape: _ESCAPES[escape[0]], inside_quotes))
    if key.text == "position" and isinstance(value, syntax.Listed):
        coordinates = [cell for cell in value.cells if not isinstance(cell, syntax.Keyword)]
        if len(coordinates) == 2:
            return tuple(map(context.real, coordinates))
    raise SourceError(key.span, 'the facts are label: "text", comment: "text" and position: [x, y]')
