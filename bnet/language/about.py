"""`about` statements: labels, comments and positions."""

import re
from dataclasses import replace
from typing import Any

from bnet.diagnostics import Diagnostics, SourceError
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.declarations import Declarations
from bnet.notation import decimal_text, multiline, quoted
from bnet.variables import About


def read_about(declarations: Declarations, diagnostics: Diagnostics) -> About:
    """The variables get theirs, and the network's is returned."""
    network = About()
    for statement, scope in declarations.each(syntax.About):
        with diagnostics.gathering():
            context, subject = declarations.context(scope), statement.subject
            facts = {key.text: _fact(key, value, context) for key, value in statement.facts}
            if subject is None:
                network = replace(network, **facts)
                continue
            variable = context.declared(syntax.Reference(subject.span, subject))
            declarations.variables[variable.name] = replace(variable, about=replace(variable.about, **facts))
    return network


def about_lines(subject: str, about: About) -> list[str]:
    texts = {"label": about.label, "comment": about.comment}
    facts = [f"{key}: " + quoted(text).replace("\n", "\\n") for key, text in texts.items() if text]
    facts += [f"position: [{', '.join(map(decimal_text, about.position))}]"] if about.position else []
    return [f"about {subject}{' ' * bool(subject)}{{{', '.join(facts)}}}"] * bool(facts)


def _fact(key: syntax.Name, value: str | syntax.Listed, context: Context) -> Any:
    if key.text in ("label", "comment") and isinstance(value, str):
        return multiline(re.sub(r'\\(["\\n])', lambda match: match[1].replace("n", "\n"), value[1:-1]))
    cells = (
        [cell for cell in value.cells if not isinstance(cell, syntax.Keyword)]
        if isinstance(value, syntax.Listed)
        else []
    )
    if key.text != "position" or len(cells) != 2:
        raise SourceError(key.span, 'the facts are label: "text", comment: "text" and position: [x, y]')
    return tuple(map(context.real, cells))
