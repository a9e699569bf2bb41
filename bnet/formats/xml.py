"""XML as a tree that knows its places. Nothing outside the file is ever read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn
from xml.parsers import expat

from bnet.diagnostics import Source, SourceError, Span, diagnostic
from bnet.errors import ModelError
from bnet.language.syntax import Name

MAX_DEPTH = 100
MAX_ENTITY_CHARACTERS = 1_000_000
_DECLARATION = re.compile(r"\s*<\?xml[^>]*>", re.IGNORECASE)


@dataclass
class Element:
    """Its tag and the names of its attributes are in lower case, without any namespace."""

    tag: str
    attributes: dict[str, str]
    span: Span
    children: list["Element"] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.texts).strip()

    @property
    def name(self) -> Name:
        """Its text, as a name: a line break in it is a space."""
        return Name(self.span, re.sub(r"\s*[\n\t]\s*", " ", self.text))

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def one(self, tag: str) -> "Element":
        found = self.all(tag)
        if len(found) != 1:
            raise SourceError(self.span, f"this needs one <{tag}>, and has {len(found)}")
        return found[0]

    def text_of(self, tag: str) -> str:
        return next((child.text for child in self.all(tag)), "")

    def named(self, attribute: str) -> Name:
        return Name(self.span, self.attributes.get(attribute, ""))

    def descendants(self, *tags: str) -> Iterator["Element"]:
        for child in self.children:
            yield from [child] if child.tag in tags else child.descendants(*tags)


def parse_xml(source: Source) -> Element:
    # The declaration goes: the text is decoded already, and JavaBayes writes one that is not XML.
    declaration = _DECLARATION.match(source.text)
    text = re.sub(r"[^\n]", " ", declaration[0]) + source.text[declaration.end() :] if declaration else source.text
    parser, document, expanded = expat.ParserCreate(), Element("", {}, Span(source, 0, 0)), [0]
    path = [document]

    def here(length: int = 1) -> Span:
        start = (
            source.line_starts[min(parser.CurrentLineNumber, len(source.line_starts)) - 1] + parser.CurrentColumnNumber
        )
        return Span(source, start, start + length)

    def fail(message: str) -> NoReturn:
        raise ModelError(diagnostic(here(), "error", message)) from None

    def begin(tag: str, attributes: dict[str, str]) -> None:
        if len(path) > MAX_DEPTH:
            fail(f"elements are nested more than {MAX_DEPTH} deep")
        element = Element(_local(tag), {_local(key): value for key, value in attributes.items()}, here(len(tag) + 1))
        path[-1].children.append(element)
        path.append(element)

    def declare(name: str, is_parameter: bool, value: str | None, *_: Any) -> None:
        expanded[0] += len(value or "") * text.count(f"&{name};") + MAX_ENTITY_CHARACTERS // 100
        if value is None or is_parameter or "&" in value or expanded[0] > MAX_ENTITY_CHARACTERS:
            fail("an entity must be a short, plain text: not another file, and not made of other entities")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = begin, lambda _: path.pop()
    parser.CharacterDataHandler, parser.EntityDeclHandler = lambda data: path[-1].texts.append(data), declare
    parser.SkippedEntityHandler = lambda name, _: fail(f"the entity '{name}' is not defined in this file")
    try:
        parser.Parse(text.encode(errors="replace"), True)
    except expat.ExpatError as error:
        is_cut = len(path) > 1 and not text[here().start :].count(">")
        fail("the file ends too early" if is_cut else f"this is not valid XML: {expat.ErrorString(error.code)}")
    return document.children[0]


def escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


def _local(name: str) -> str:
    return name.rpartition(":")[2].lower()
