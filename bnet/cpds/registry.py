"""The kinds of distribution that the language can name, by their keywords."""

from typing import TypeVar

from bnet.cpds.causal import CausalCPD
from bnet.cpds.parameters import Density

# Those that stand in a row, as `normal(0, 1)` does.
ROW_KINDS: dict[str, type[Density]] = {}
# Those that stand for a whole table, as `noisy_or(A: 0.9)` does.
CAUSAL_KINDS: dict[str, type[CausalCPD]] = {}

_Kind = TypeVar("_Kind", bound=type[Density] | type[CausalCPD])


def register(kind: _Kind) -> _Kind:
    """Make a class known to the language by its keywords. Use this as a decorator."""
    if issubclass(kind, Density):
        ROW_KINDS.update(dict.fromkeys(kind.signatures, kind))
    else:
        CAUSAL_KINDS.update(dict.fromkeys(kind.keywords, kind))
    return kind
