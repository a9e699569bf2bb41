"""States that stand alone, as `rainy` does in `P(rainy | Wet)`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from bnet.diagnostics import Span
from bnet.variables import Integer, Variable, number_named


class StateOwners:
    """The variables that have each state. Numbers, `true` and `false` never stand alone, and have none."""

    def __init__(self, variables: Mapping[str, Variable], uses: dict[Span, str] | None = None) -> None:
        self._variables = variables
        # Each place where a state was found to stand alone, with the name of its variable.
        self.uses = {} if uses is None else uses

    def of(self, state: str) -> Sequence[str]:
        """Return the names of the variables that have a state."""
        return self._owners.get(state, ()) if number_named(state) is None else ()

    @property
    def states(self) -> Iterable[str]:
        """All the states that may stand alone."""
        return (state for state in self._owners if self.of(state))

    @cached_property
    def _owners(self) -> dict[str, list[str]]:
        owners: dict[str, list[str]] = {}
        for name, variable in self._variables.items():
            if not isinstance(variable.domain, Integer) and variable.true_position is None:
                for state in variable.states:
                    owners.setdefault(state, []).append(name)
        return owners
