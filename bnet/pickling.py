"""The hook through which public objects are pickled."""

from typing import Any, SupportsIndex


class Pickled:
    """A base for the classes that users can hold, whose pickles must outlive any change to their modules and fields.

    `bnet/compat/format2.py` says what is stored for each. A subclass that it does not list, such as a user's own, is
    pickled in Python's default way.
    """

    __slots__ = ()

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        from bnet import compat

        return compat.reduce(self) or super().__reduce_ex__(protocol)
