"""Parses Netica's DNET format into the fields of a network and of its nodes, with those that they inherit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from lark import Token, Tree

from bnet.diagnostics import Source, SourceError, Span
from bnet.errors import did_you_mean
from bnet.formats.parsing import parse, without_comments
from bnet.language.syntax import Name
from bnet.language.tokens import span_of

MAX_DEPTH = 100
# Inheritance lets a short file stand for a vast one, so the text that it repeats is limited.
MAX_INHERITED_CHARACTERS = 10_000_000
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*+|/\*.*?(?:\*/|\Z))", re.DOTALL)
_STRING_OR_BRACE = re.compile(rf"{_STRING}|[{{}}]", re.DOTALL)
_STRING_OR_WORD = re.compile(rf'{_STRING}|[^\s",()]++', re.DOTALL)
_ENTRY = re.compile(rf'((?:{_STRING}|[^",]++)*+),', re.DOTALL)
# A backslash at the end of a line continues the string after the next line's indentation.
_ESCAPE = re.compile(r"\\(?:[ \t]*+\n[ \t]*+|(.))")
_ESCAPED = {None: "", "n": "\n", "r": "", "t": "\t", '"': '"', "'": "'", "\\": "\\"}
_SEPARATORS = str.maketrans("(),", "   ")


class Field(NamedTuple):
    """The value of a `name = value;` without its comments, and its place."""

    value: str
    span: Span

    @property
    def text(self) -> str:
        """The value as one word or string."""
        return _text_of(self.value)

    @property
    def entries(self) -> list[str]:
        """The words or strings of a flat list. One that is left out, as in `(, "b")`, keeps its place as ""."""
        inside = self.value.removeprefix("(").removesuffix(")")
        return [_text_of(entry) for entry in _ENTRY.findall(inside + ",")] if inside.strip() else []

    @property
    def words(self) -> list[str]:
        """The entries of a table, however they are nested."""
        if '"' in self.value:
            return [_text_of(word) for word in _STRING_OR_WORD.findall(self.value)]
        return self.value.translate(_SEPARATORS).split()


@dataclass(frozen=True)
class Block:
    """A network or a node. Its `fields` include the `center` of its first drawing."""

    name: Name
    fields: Mapping[str, Field]

    def text_of(self, field: str) -> str:
        """Return the text of a field, or an empty string."""
        return self.fields[field].text if field in self.fields else ""

    def entries_of(self, field: str) -> list[str]:
        """Return the entries of a list, which are none if it is absent."""
        return self.fields[field].entries if field in self.fields else []


def parse_network(source: Source) -> tuple[Block, list[Block]]:
    """Return the one network of a text and its nodes, or raise SourceError or ModelError."""
    text = without_comments(source.text, _STRING_OR_COMMENT)
    _require_shallow(source, text)
    reader = _BlockReader(source)
    networks = reader.blocks_in(parse("dne", source, text, "DNET"), ("bnet",))
    if not networks:
        raise SourceError(Span(source, 0, 0), "a DNET file holds a block that begins with 'bnet'")
    if len(networks) > 1:
        second = networks[1][0].name
        raise SourceError(second.span, f"'{second.text}' is a second network; save each in a file of its own")
    network, tree = networks[0]
    # A `param` is the stub that stands for the parent of a disconnected link.
    return network, [node for node, _ in reader.blocks_in(tree, ("node", "param"))]


def _require_shallow(source: Source, text: str) -> None:
    depth = 0
    for match in _STRING_OR_BRACE.finditer(text):
        if match[0] == "{":
            depth += 1
        elif match[0] == "}":
            depth -= 1
        if depth > MAX_DEPTH:
            raise SourceError(Span(source, *match.span()), f"blocks are nested more than {MAX_DEPTH} deep")


class _BlockReader:
    """Reads blocks in the order of the file, and keeps the classes that they define for those that follow."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._classes: dict[str, Block] = {}
        self._inherited_characters = 0

    def blocks_in(self, tree: Any, kinds: tuple[str, ...]) -> list[tuple[Block, Any]]:
        """Return the blocks of some kinds that stand directly in a tree, each with its own tree."""
        blocks = []
        for child in _subtrees(tree, "block"):
            words = _heading(child)
            if words[0] == "define" and len(words) == 3:
                self._classes[str(words[-1])] = self._block(child)
            elif words[0] in kinds and len(words) == 2:
                blocks.append((self._block(child), child))
            elif len(words) > 2 or words[0] in ("node", "bnet"):
                # To skip it would lose a node in silence.
                raise SourceError(span_of(self._source, words[0]), f"expected '{kinds[0]}', a name and '{{' here")
        return blocks

    def _block(self, tree: Any) -> Block:
        name = self._name(_heading(tree)[-1])
        fields = self._fields(tree)
        for drawing in _subtrees(tree, "block"):
            if _heading(drawing)[0] == "visual" and (center := self._fields(drawing).get("center")):
                fields.setdefault("center", center)
        inherited: dict[str, Field] = {}
        for classes in _subtrees(tree, "classes"):
            for token in classes.children:
                for key, field in self._class(self._name(token)).fields.items():
                    if key not in fields and inherited.setdefault(key, field).value != field.value:
                        raise SourceError(name.span, f"'{name.text}' inherits two values of '{key}'; give it its own")
        return Block(name, inherited | fields)

    def _class(self, name: Name) -> Block:
        if name.text not in self._classes:
            raise SourceError(name.span, f"'{name.text}' is not defined above{did_you_mean(name.text, self._classes)}")
        block = self._classes[name.text]
        self._inherited_characters += sum(len(key) + len(field.value) for key, field in block.fields.items())
        if self._inherited_characters > MAX_INHERITED_CHARACTERS:
            raise SourceError(name.span, f"the nodes inherit over {MAX_INHERITED_CHARACTERS:,} characters in all")
        return block

    def _fields(self, tree: Any) -> dict[str, Field]:
        fields = {}
        for field in _subtrees(tree, "field"):
            key, value = field.children
            if value is not None:
                text = value.rstrip()
                fields[str(key)] = Field(text, Span(self._source, value.start_pos, value.start_pos + len(text)))
        return fields

    def _name(self, token: Token) -> Name:
        return Name(span_of(self._source, token), str(token))


def _subtrees(tree: Any, rule: str) -> list[Any]:
    return [child for child in tree.children if isinstance(child, Tree) and child.data == rule]


def _heading(block: Any) -> list[Token]:
    return [child for child in block.children if isinstance(child, Token)]


def _text_of(value: str) -> str:
    """Return a bare word as it is, and strings joined, without their quotes and escapes."""
    if '"' not in value:
        return value.strip()
    body = "".join(string[1:-1] for string in re.findall(_STRING, value, re.DOTALL))
    return _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[0]), body)
