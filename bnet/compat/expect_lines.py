"""The `expect` lines of an unpickled model, which a pickle holds only as part of the model's text."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from bnet.diagnostics import Span
from bnet.language.constants import Files
from bnet.language.expectations import Expectation


class ExpectLines(Sequence[Expectation]):
    """The expectations in the pieces of a document's text. They are seldom needed, so they are read only then."""

    def __init__(self, pieces: Sequence[Span]) -> None:
        self._pieces = pieces

    @cached_property
    def _expectations(self) -> Sequence[Expectation]:
        if not self._pieces:
            return ()
        return Files.of(self._pieces).analysis().document.expectations

    def __len__(self) -> int:
        return len(self._expectations)

    def __getitem__(self, position: Any) -> Any:
        return self._expectations[position]
