"""Parses XML into a tree of elements with source spans. Nothing outside the file is ever read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn
from xml.parsers import expat

from bnet.diagnostics import Source, SourceError, Span, error_text
from bnet.errors import ModelError
from bnet.formats.name_lists import on_one_line
from bnet.language.syntax import Name

MAX_DEPTH = 100
MAX_ENTITY_CHARACTERS = 1_000_000
_DECLARATION = re.compile(r"\s*<\?xml[^>]*>", re.IGNORECASE)


@dataclass
class Element:
    """An XML element. Its tag and the names of its attributes are in lower case, without any namespace."""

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
        """Return the text as a name, in which a line break counts as a space."""
        return Name(self.span, on_one_line(self.text))

    def all(self, *tags: str) -> list["Element"]:
        """Return the children that have one of the tags."""
        return [child for child in self.children if child.tag in tags]

    def one(self, tag: str) -> "Element":
        """Return the only child with this tag, or raise SourceError."""
        found = self.all(tag)
        if len(found) != 1:
            raise SourceError(self.span, f"this needs one <{tag}>, and has {len(found)}")
        return found[0]

    def text_of(self, tag: str) -> str:
        """Return the text of the first child with this tag, or an empty string."""
        return next((child.text for child in self.all(tag)), "")

    def named(self, attribute: str) -> Name:
        """Return the value of an attribute as a name, which is empty if the attribute is absent."""
        return Name(self.span, self.attributes.get(attribute, ""))

    def descendants(self, *tags: str) -> Iterator["Element"]:
        """Yield the outermost elements below this one that have one of the tags."""
        for child in self.children:
            if child.tag in tags:
                yield child
            else:
                yield from child.descendants(*tags)


def parse_xml(source: Source) -> Element:
    """Return the root element, or raise ModelError."""
    return _TreeBuilder(source).parse()


class _TreeBuilder:
    """Builds elements from expat's events, and limits their depth and the expansion of entities."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = _without_declaration(source.text)
        # The elements that have begun and not ended, under a nameless one that receives the root.
        self._open = [Element("", {}, Span(source, 0, 0))]
        self._entity_characters = 0
        self._parser = expat.ParserCreate()

    def parse(self) -> Element:
        parser = self._parser
        parser.buffer_text = True
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = lambda _: self._open.pop()
        parser.CharacterDataHandler = lambda data: self._open[-1].texts.append(data)
        parser.EntityDeclHandler = self._declare_entity
        parser.SkippedEntityHandler = lambda name, _: self._fail(f"the entity '{name}' is not defined in this file")
        try:
            parser.Parse(self._text.encode(errors="replace"), True)
        except expat.ExpatError as error:
            is_inside_root = len(self._open) > 1
            if is_inside_root and ">" not in self._text[self._here().start :]:
                self._fail("the file ends too early")
            self._fail(f"this is not valid XML: {expat.ErrorString(error.code)}")
        return self._open[0].children[0]

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MAX_DEPTH:
            self._fail(f"elements are nested more than {MAX_DEPTH} deep")
        attributes = {_local_name(key): value for key, value in attributes.items()}
        element = Element(_local_name(tag), attributes, self._here(len(tag) + 1))
        self._open[-1].children.append(element)
        self._open.append(element)

    def _declare_entity(self, name: str, is_parameter: bool, value: str | None, *_: Any) -> None:
        """Refuse an entity that is external or nested, or that would expand to too much text."""
        # Each entity also costs a fixed amount, since counting its uses scans the whole text.
        uses = self._text.count(f"&{name};")
        self._entity_characters += len(value or "") * uses + MAX_ENTITY_CHARACTERS // 100
        if value is None or is_parameter or "&" in value or self._entity_characters > MAX_ENTITY_CHARACTERS:
            self._fail("an entity must be a short, plain text: not another file, and not made of other entities")

    def _here(self, length: int = 1) -> Span:
        """Return a span that starts at the parser's position."""
        line_starts = self._source.line_starts
        line = min(self._parser.CurrentLineNumber, len(line_starts))
        start = line_starts[line - 1] + self._parser.CurrentColumnNumber
        return Span(self._source, start, start + length)

    def _fail(self, message: str) -> NoReturn:
        raise ModelError(error_text(self._here(), message)) from None


def _without_declaration(text: str) -> str:
    """Blank out `<?xml ...?>`: the text is decoded already, and JavaBayes writes a declaration that is not XML."""
    declaration = _DECLARATION.match(text)
    if not declaration:
        return text
    return re.sub(r"[^\n]", " ", declaration[0]) + text[declaration.end() :]


def escaped(text: str) -> str:
    """Return the text made safe for an element's content or a double-quoted attribute."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


def _local_name(name: str) -> str:
    """Return the name in lower case, without its namespace prefix."""
    return name.rpartition(":")[2].lower()
