"""What a file says about its variables: `about` statements, and the comments that record what data left open."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from bnet.diagnostics import Diagnostics, Source, SourceError, Span
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.declarations import Declarations
from bnet.language.edge_comments import edge_ends, has_edge_comment, with_edge_marks, without_stale_edge_comments
from bnet.model.dag import Model
from bnet.notation import decimal_text, multiline, quoted, spell
from bnet.variables import About

_ESCAPES = {'\\"': '"', "\\\\": "\\", "\\n": "\n"}
# Stored files have these words, so they can never change.
_NEVER_OBSERVED = " was never observed in the data that this model was fitted to."
_LATENT_COMMENT = re.compile(rf"^[ \t]*# (.+){re.escape(_NEVER_OBSERVED)}[ \t\r]*$\n?", re.MULTILINE)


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


def has_record(text: str) -> bool:
    """Return whether a text may have a comment that is part of its model, about a latent variable or an edge."""
    return _has_latent_comment(text) or has_edge_comment(text)


def with_records(model: Model, pieces: Sequence[Span], diagnostics: Diagnostics) -> Model:
    """Return the model with all that the comments in its files record."""
    return with_edge_marks(_with_latent_variables(model, pieces, diagnostics), pieces, diagnostics)


def names_in_records(source: Source) -> Iterator[Span]:
    """Yield the place of each variable, or member of a plate, that those comments name."""
    yield from edge_ends(source)
    if _has_latent_comment(source.text):
        yield from (Span(source, *match.span(1)) for match in _LATENT_COMMENT.finditer(source.text))


def with_current_records(text: str, model: Model) -> str:
    """Return a model's text with those comments brought up to date."""
    return _with_latent_comments(without_stale_edge_comments(text, model), model)


def _has_latent_comment(text: str) -> bool:
    """Return whether a text may have a comment that marks a latent variable."""
    return _NEVER_OBSERVED in text


def _with_latent_variables(model: Model, pieces: Sequence[Span], diagnostics: Diagnostics) -> Model:
    """Return the model with the latent variables that the comments in its files name."""
    sources = [source for source in dict.fromkeys(piece.source for piece in pieces) if _has_latent_comment(source.text)]
    if not sources:
        return model
    marked = [Span(source, *match.span(1)) for source in sources for match in _LATENT_COMMENT.finditer(source.text)]
    names = {spell(name): name for name in model.declarations}
    if any(span.text not in names for span in marked):
        names.update({model.spell(member): member for member in model.names})
    latent = set()
    for span in marked:
        if span.text in names:
            latent.add(names[span.text])
        else:
            diagnostics.warn(span, f"there is no variable {span.text}; correct this comment, or delete it")
    return replace(model, latent=frozenset(latent))


def _with_latent_comments(text: str, model: Model) -> str:
    """Return a model's text with a comment at its end for each latent variable, in place of any earlier ones."""
    if _has_latent_comment(text):
        text = _LATENT_COMMENT.sub("", text)
    if not model.latent:
        return text
    names = [spell(name) for name in model.declarations if name in model.latent]
    if members := model.latent - model.declarations.keys():
        names += [model.spell(name) for name in model.names if name in members]
    return text.rstrip() + "\n\n" + "".join(f"# {name}{_NEVER_OBSERVED}\n" for name in names)


def _fact(key: syntax.Name, value: str | syntax.Listed, context: Context) -> Any:
    if key.text in ("label", "comment") and isinstance(value, str):
        inside_quotes = value[1:-1]
        return multiline(re.sub(r'\\["\\n]', lambda escape: _ESCAPES[escape[0]], inside_quotes))
    if key.text == "position" and isinstance(value, syntax.Listed):
        coordinates = [cell for cell in value.cells if not isinstance(cell, syntax.Keyword)]
        if len(coordinates) == 2:
            return tuple(map(context.real, coordinates))
    raise SourceError(key.span, 'the facts are label: "text", comment: "text" and position: [x, y]')
