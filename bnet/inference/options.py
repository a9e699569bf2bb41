"""Holds and checks the options of a query: its method, and when a sampler stops."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import TypedDict

from bnet.errors import QueryError, did_you_mean
from bnet.notation import listing

EXACT_METHODS = ("auto", "enumeration", "elimination", "junction-tree", "decision-diagram")
DEFAULT_SAMPLES = {
    "rejection": 100_000,
    "likelihood-weighting": 100_000,
    "gibbs": 20_000,
    "adaptive-importance": 100_000,
}
SAMPLERS = tuple(DEFAULT_SAMPLES)
METHODS = EXACT_METHODS + SAMPLERS


class Sampling(TypedDict, total=False):
    """A sampler stops at the first of `samples`, `precision` (a standard error) and `seconds`."""

    samples: int | None
    precision: float | None
    seconds: float | None
    seed: int | None


@dataclass(frozen=True)
class Options:
    """The options say how to answer a query. `exact` asks for fractions, and the rest are as in `Sampling`."""

    method: str = "auto"
    exact: bool = False
    samples: int | None = None
    precision: float | None = None
    seconds: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            hint = did_you_mean(str(self.method), METHODS) or f"; the methods are {listing(METHODS)}"
            raise QueryError(f"there is no method '{self.method}'{hint}")
        if self.exact and self.method not in ("auto", "enumeration", "elimination"):
            raise QueryError(f"'{self.method}' works in floats; exact fractions need another method")
        require_positive_or_none("precision", self.precision)
        require_positive_or_none("seconds", self.seconds)
        if self.samples is not None:
            require_whole("samples", self.samples, least=1)
        if self.seed is not None:
            require_whole("seed", self.seed)

    @property
    def is_sampling(self) -> bool:
        return self.method in SAMPLERS

    def without_sampling(self) -> "Options":
        """Return these options, or the defaults if they name a sampler, since an explanation is never sampled."""
        return AUTO if self.is_sampling else self


def parse_count(text: str) -> int:
    """Read a whole number as people type it: `100000`, `100,000`, `100_000` or `1e5`."""
    if not re.fullmatch(r"[0-9]{1,18}(?:[,_][0-9]{3}){0,5}|[0-9]{1,3}[eE]1?[0-9]", text):
        raise QueryError(f"'{text}' is not a whole number, such as 5000 or 1e6")
    return int(Decimal(text.replace(",", "")))


def require_positive_or_none(name: str, value: float | None) -> None:
    """Raise a QueryError, which mentions `name`, unless the value is None or a positive number."""
    if value is not None and not (isinstance(value, Real) and 0 < value < math.inf):
        raise QueryError(f"{name} must be a positive number, not {value!r}")


def require_whole(name: str, value: object, *, least: int = 0) -> None:
    """Raise a QueryError, which mentions `name`, unless the value is an integer of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise QueryError(f"{name} must be a whole number, {least} or more, not {value!r}")


AUTO = Options()
