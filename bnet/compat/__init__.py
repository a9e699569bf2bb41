"""Pickles that every later release can read.

A pickle is a call of `restore(version, kind, payload)`, and names nothing else of bnet. `format2` has the kinds and
their payloads. Version 1 had no such call, but named internal classes: `addresses` and `format1` read it.

The formats are imported when they are first needed, so that `import bnet` does not wait for them.
"""

from typing import Any

from bnet.errors import BnetError

VERSION = 2


def restore(version: int, kind: str, payload: Any) -> Any:
    """Return the object that a payload describes. Stored pickles call this, so its address can never change."""
    from bnet.compat.format2 import KINDS

    if version != VERSION:
        raise BnetError(
            f"this pickle has format {version}, but this release of bnet reads formats up to {VERSION}; upgrade bnet"
        )
    if kind not in KINDS:
        raise BnetError(f"this pickle holds a '{kind}', which this release of bnet does not have; upgrade bnet")
    return KINDS[kind].read(payload)


def arguments_for(kind: str, value: object) -> tuple[int, str, Any]:
    """Return the arguments with which `restore` makes a value of this kind again."""
    from bnet.compat.format2 import KINDS

    return VERSION, kind, KINDS[kind].write(value)


def reduce(value: object) -> tuple[Any, ...] | None:
    """Return the call that restores a value, as `__reduce__` would, or None if its class is not one of the kinds."""
    from bnet.compat.format2 import KINDS

    kind = type(value).__name__
    if isinstance(value, BnetError):
        # An error of an internal class is stored as the public error that it is a case of.
        kind = next(base.__name__ for base in type(value).__mro__ if base.__name__ in KINDS)
    if kind not in KINDS or not type(value).__module__.startswith("bnet."):
        return None
    call = (restore, arguments_for(kind, value))
    if isinstance(value, BaseException) and vars(value):
        # Callers attach notes and attributes of their own to an error.
        return (*call, vars(value))
    return call
