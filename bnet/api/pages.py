"""The result of `Network.page`, and the writing of its file."""

import html
import os
from collections.abc import Sequence
from pathlib import Path

from bnet.errors import BnetError
from bnet.files import write_text
from bnet.inference.engine import Engine
from bnet.model.evidence import Evidence
from bnet.notation import bytes_text
from bnet.page.document import page_html
from bnet.page.parts import part_of

_SUFFIXES = (".html", ".htm")


class Page:
    """An interactive page, which a notebook shows in a frame. `str` of it is the HTML document."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<Page of {bytes_text(len(self._text.encode()))}; show it in a notebook, or give page() a file's name>"

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles, script and address apart from the notebook's.
        return (
            f'<iframe title="An interactive Bayesian network" srcdoc="{html.escape(self._text)}" '
            'sandbox="allow-scripts allow-downloads" style="width: 100%; height: 640px; border: 1px solid #8888">'
            "</iframe>"
        )


def page(
    engine: Engine, path: str | os.PathLike[str] | None, evidence: Evidence, around: Sequence[str], radius: int
) -> Page | None:
    """Write the page to a file or, without one, return it."""
    file = None if path is None else Path(path)
    if file is not None and file.suffix.lower() not in _SUFFIXES:
        raise BnetError(f"cannot write a page to {file}; its name must end in .html")
    part = part_of(engine.model, evidence, around, radius)
    text = page_html(engine, evidence, part, "Bayesian network" if file is None else file.stem)
    if file is None:
        return Page(text)
    write_text(file, text)
    return None
