"""The public exceptions and warning, and the hints that their messages share."""

import difflib
import sys
import traceback
import warnings
from collections.abc import Iterable
from itertools import islice

from bnet.pickling import Pickled


class BnetError(Pickled, Exception):
    """The base of every error that bnet raises."""


class ModelError(BnetError):
    """A model cannot be read, or is not a valid network."""


class QueryError(BnetError, ValueError):
    """A query does not fit the model."""


class DataError(BnetError, ValueError):
    """A table of data cannot be read or written."""


class ImpossibleEvidence(BnetError):
    """The evidence has probability 0."""


class TooLarge(BnetError):
    """The answer needs more memory or work than is allowed."""


class BnetWarning(Pickled, UserWarning):
    """Something is allowed, but probably not what was meant."""


def warn(message: str) -> None:
    """Issue a BnetWarning that points at the nearest calling line outside bnet."""
    stacklevel = 1
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        if not module.startswith(("bnet.", "contextlib")):
            break
        stacklevel += 1
    warnings.warn(message, BnetWarning, stacklevel=stacklevel)


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """Return the end of a message that suggests the nearest candidate, or an empty string if none is near."""
    by_lowercase = {candidate.lower(): candidate for candidate in islice(candidates, 5000)}
    nearest = difflib.get_close_matches(word.lower()[:100], by_lowercase, n=1, cutoff=0.65)
    return f"; did you mean '{by_lowercase[nearest[0]]}'?" if nearest else ""
