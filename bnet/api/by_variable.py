"""The mapping in which an HMM returns a result for each of its variables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from textwrap import indent
from typing import Any, TypeVar

import numpy as np

from bnet.errors import QueryError, did_you_mean
from bnet.notation import listing

_Value = TypeVar("_Value")


class _NoSuchVariable(QueryError, KeyError):
    """A `KeyError` too, so that `in` and `get` work as for any mapping."""

    __str__ = Exception.__str__


class ByVariable(Mapping[str, _Value]):
    """A mapping whose values are made when they are first asked for, since a long sequence makes them large."""

    def __init__(
        self,
        names: list[str],
        make: Callable[[str], _Value],
        left_out: Mapping[str, str] | None = None,
        available: Sequence[str] | None = None,
    ) -> None:
        """Hold the keys, and the message for each variable that is `left_out`. Those `available` may be more."""
        self._names, self._left_out, self._available = names, left_out or {}, available or names
        self._make = make
        self._made: dict[str, _Value] = {}

    def __getitem__(self, name: str) -> _Value:
        if name not in self._available:
            if isinstance(name, str) and name in self._left_out:
                raise _NoSuchVariable(self._left_out[name])
            hint = did_you_mean(str(name), self._available) or f"; it has {listing(self._available) or 'none'}"
            raise _NoSuchVariable(f"the result has no variable '{name}'{hint}")
        if name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        if all(isinstance(value, np.ndarray | list) for value in self.values()):
            return repr(dict(self))
        texts = {name: repr(value) for name, value in self.items()}
        return "\n".join(
            f"{name}\n{indent(text, '  ')}" if "\n" in text else f"{name}: {text}" for name, text in texts.items()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)


def reasons_left_out(posteriors: Mapping[str, Any]) -> list[str]:
    """Return a message for each variable of a template that its posteriors lack."""
    return list(posteriors._left_out.values()) if isinstance(posteriors, ByVariable) else []


def at_one_step(posteriors: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return posteriors that span a single step, without their axis of steps."""
    assert isinstance(posteriors, ByVariable)

    def at_first(name: str) -> Any:
        steps = posteriors[name]
        if isinstance(steps, np.ndarray):
            return steps[0]

        from bnet.api.real_steps import at_first_step

        return at_first_step(steps)

    return ByVariable(list(posteriors), at_first, posteriors._left_out, posteriors._available)
