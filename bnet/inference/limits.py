"""The limits of exact answers: the memory and work that they may take, and the tables that rule them out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction

from bnet.errors import QueryError, TooLarge
from bnet.notation import BYTE_UNITS, bytes_text, number_text

DEFAULT_MEMORY_LIMIT = 2_000_000_000
MAX_WORK = 10**12
MAX_EXACT_WORK = 10**8
# A search for the likeliest states gives up after this many operations, which take two or three minutes.
MAX_SEARCH_WORK = 10**11
# This is compared with the planner's estimate, and not with a clock.
MAX_CONDITIONING_SECONDS = 120

_SAMPLE_FOR_MEMORY = ", or estimate the answer with the method 'likelihood-weighting'"
SAMPLE_INSTEAD = "; estimate it with the method 'likelihood-weighting'"


class NotExact(QueryError):
    """Something is in the way of an exact answer. `reason` says what.

    It is the table of the variable `name` or else, for thresholds, something that concerns only these `targets`.
    """

    def __init__(self, reason: str, name: str = "", *, targets: Sequence[str] = ()) -> None:
        self.refusal = f"there is no exact answer, since {reason}"
        super().__init__(self.refusal + SAMPLE_INSTEAD)
        self.reason, self.name, self.targets = reason, name, targets


def parse_memory(limit: int | str) -> int:
    """Return a number of bytes, from a number or from text such as `500MB`, `1.5 G` or `2 GiB`."""
    match = re.fullmatch(r"\s*([0-9]{1,20}(?:\.[0-9]+)?)\s*(?:([kmgtp])(i?))?b?\s*", str(limit).lower())
    if not match or float(match[1]) == 0:
        raise QueryError(f"'{limit}' is not an amount of memory, such as 500MB or 8GB")
    amount, prefix, binary_mark = match.groups()
    initials = [unit[0].lower() for unit in BYTE_UNITS]
    power = initials.index(prefix or "b")
    base = 1024 if binary_mark else 1000
    return int(Fraction(amount) * base**power)


def require_memory(needed: int, limit: int, *, is_exact: bool = True) -> None:
    """Raise TooLarge if more than `limit` bytes are needed. If `is_exact`, the message suggests sampling instead."""
    if needed > limit:
        subject = "an exact answer" if is_exact else "this"
        remedy = _SAMPLE_FOR_MEMORY if is_exact else ""
        raise TooLarge(
            f"{subject} needs {bytes_text(needed)} of memory, "
            f"over the limit of {bytes_text(limit)}; raise the limit{remedy}"
        )


def require_work(needed: int, *, exact: bool, precise: bool = False) -> None:
    """Raise TooLarge if too many multiplications are needed. Fewer are allowed in fractions or long decimals."""
    if exact:
        limit, remedy = MAX_EXACT_WORK, "; ask without exact fractions"
    elif precise:
        limit, remedy = MAX_EXACT_WORK, "; leave out the values that lie thousands of deviations from their means"
    else:
        limit, remedy = MAX_WORK, SAMPLE_INSTEAD
    if needed > limit:
        raise TooLarge(
            f"an exact answer needs {number_text(Fraction(needed))} multiplications, "
            f"over the limit of {number_text(limit)}{remedy}"
        )


@contextmanager
def without_samplers() -> Iterator[None]:
    """Leave the advice to sample out of a block's refusals, for a job that no sampler can do."""
    try:
        yield
    except NotExact as error:
        raise QueryError(error.refusal) from None
    except TooLarge as error:
        raise TooLarge(str(error).removesuffix(_SAMPLE_FOR_MEMORY).removesuffix(SAMPLE_INSTEAD)) from None
