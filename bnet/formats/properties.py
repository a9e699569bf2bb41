"""Labels, comments and positions, to and from the properties in which other formats hold them as text."""

import re
from collections.abc import Mapping, Sequence

from bnet.notation import decimal_text, multiline
from bnet.variables import About

_COORDINATE = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]+)?(?:e-?[0-9]{1,2})?")


def about_from(properties: Mapping[str, str]) -> About:
    """Return the label, comment and position that are among the properties."""
    label = multiline(properties.get("label", "")).strip()
    comment = multiline(properties.get("comment", "")).strip()
    coordinates = _COORDINATE.findall(properties.get("position", ""))
    position = (float(coordinates[0]), float(coordinates[1])) if len(coordinates) == 2 else None
    return About(label, comment, position)


def properties_of(about: About) -> dict[str, str]:
    """Return the label, comment and position as text, leaving out those that are empty."""
    properties = {}
    if about.label:
        properties["label"] = about.label
    if about.comment:
        properties["comment"] = about.comment
    if about.position:
        properties["position"] = f"({', '.join(map(decimal_text, about.position))})"
    return properties


def properties_from(texts: Sequence[str]) -> dict[str, str]:
    """Parse properties such as `position = (1, 2)`, which BIF and XMLBIF hold as free text."""
    properties = {}
    for text in texts:
        parts = re.split(r"\s*=\s*|\s+", _unquoted(text.strip()), maxsplit=1)
        if len(parts) == 2:
            key, value = parts
            properties[key.lower()] = _unquoted(value)
    properties.setdefault("label", properties.get("description", ""))
    return properties


def _unquoted(text: str) -> str:
    return text[1:-1] if text.startswith('"') and text.endswith('"') else text
