"""The text that a document is saved as: its own text, with the numbers that were learned written into it."""

from collections.abc import Iterable, Iterator

from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.logistic import LogisticRows
from bnet.cpds.real_logistic import LogisticCoefficients
from bnet.cpds.regression_texts import curve_text, filled_blanks, linear_text
from bnet.diagnostics import Source, Span
from bnet.language.about import with_current_records
from bnet.language.document import Document
from bnet.language.entries import choice_text, entry_texts
from bnet.language.formatter import formatted
from bnet.language.printer import body_text, has_room_for_names, joint_body_text, model_text
from bnet.language.tokens import end_of_separator
from bnet.model.dag import Family, Model
from bnet.model.state_diagrams import StateDiagram
from bnet.notation import decimal_text

# A place in the source, and the text that replaces it.
_Edit = tuple[Span, str]


def document_source(document: Document) -> str:
    """Return the text of a document in the standard layout."""
    text = unformatted_text(document)
    return formatted(Source("model", text)) if document.pieces else text


def unformatted_text(document: Document) -> str:
    """Return the document's own text if it has one, which keeps its fractions, compact forms and comments."""
    if not document.pieces:
        return with_current_records(model_text(document.model), document.model)
    edits = sorted(_merged(_edits(document.model)).items(), key=lambda edit: edit[0].start)
    parts = []
    for piece in document.pieces:
        copied_to = piece.start
        for span, text in edits:
            if span.source is piece.source and piece.start <= span.start and span.end <= piece.end:
                parts += [piece.source.text[copied_to : span.start], text]
                copied_to = span.end
        parts.append(piece.source.text[copied_to : piece.end])
    return with_current_records("".join(parts), document.model)


def _merged(edits: Iterable[_Edit]) -> dict[Span, str]:
    """Return one text for each place. The instances of a component edit it in the same way, and insertions add up."""
    texts: dict[Span, list[str]] = {}
    for span, text in edits:
        if span.start == span.end:
            texts.setdefault(span, ["\n"]).append("\n" + text)
        else:
            texts[span] = [text]
    return {span: "".join(parts) for span, parts in texts.items()}


def _edits(model: Model) -> Iterator[_Edit]:
    for template in model.templates.values():
        yield from _diagram_edits(template.diagram) if template.diagram else _edits(template.model)
    for name, family in model.families.items():
        edits = list(_family_edits(model, name))
        if family.heading and not all(_is_within_a_row(span, family) for span, _ in edits):
            edits = _written_out(model, name)
        yield from edits


def _is_within_a_row(span: Span, family: Family) -> bool:
    """Return whether a place is part of one of the statements that give a table row by row."""
    return any(row.source is span.source and row.start < span.start < row.end for row in family.places)


def _written_out(model: Model, name: str) -> list[_Edit]:
    """Return the edits that give a table one statement, in place of those that implied it."""
    family = model.families[name]
    first, *others = family.places
    table = family.heading + body_text(model, name, as_written=True)
    return [(first, table), *((_with_its_line(row), "") for row in others)]


def _with_its_line(statement: Span) -> Span:
    """Return a statement with the separator that ends it, unless a comment does."""
    return Span(statement.source, statement.start, end_of_separator(statement))


def _diagram_edits(diagram: StateDiagram) -> Iterator[_Edit]:
    for choice in diagram.choices():
        origin = choice.parameters.origin
        if origin.fitted and (entry := origin.entries[0]):
            yield entry, choice_text(choice, diagram.symbol)


def _family_edits(model: Model, name: str) -> Iterator[_Edit]:
    """Yield the new text of each row that was learned or, if the rows have no text of their own, of the whole table."""
    family, variable = model.families[name], model.declaration(name)
    for parameters in family.distribution.parameters:
        if isinstance(parameters, LogisticRows):
            for curve in parameters.curves:
                yield from curve.filled_blanks(decimal_text).items()
        if isinstance(parameters, LinearGaussian):
            for regression in parameters.regressions:
                yield from filled_blanks(parameters, regression, parameters.spellings).items()
        if isinstance(parameters, LogisticCoefficients) and not parameters.origin.unknown:
            for wording, coefficients in zip(parameters.wordings, parameters.coefficients, strict=True):
                if wording.blanks:
                    yield from wording.filled_blanks(coefficients, decimal_text).items()
        rows, entries = list(parameters.origin.fitted), parameters.origin.entries
        if rows and entries:
            if isinstance(parameters, LinearGaussian):
                texts = [linear_text(parameters, row, variable, parameters.spellings) for row in rows]
            elif isinstance(parameters, LogisticCoefficients):
                texts = [curve_text(parameters, row, parameters.spellings, {}) for row in rows]
            else:
                texts = entry_texts(parameters, rows, variable, named=has_room_for_names(parameters, variable))
            for row, text in zip(rows, texts, strict=True):
                if entry := entries[row]:
                    yield entry, text
        elif rows and family.body:
            yield (
                family.body,
                joint_body_text(model, name) if family.joint_with else body_text(model, name, as_written=True),
            )
