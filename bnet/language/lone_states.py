"""States that stand alone, as `rainy` does in `P(rainy | Wet)`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from bnet.diagnostics import Span
from bnet.language.scopes import Scope
from bnet.variables import Integer, Variable, number_named

_OUTERMOST = Scope()


class StateOwners:
    """The variables that have each state. Numbers, `true` and `false` never stand alone, and have none."""

    def __init__(self, variables: Mapping[str, Variable], uses: dict[Span, str] | None = None) -> None:
        self._variables = variables
        # Each place where a state was found to stand alone, with the name of its variable.
        self.uses = {} if uses is None else uses

    def of(self, state: str, scope: Scope = _OUTERMOST) -> Sequence[str]:
        """Return the variables that have a state, as a scope calls them. Its own and its arguments hide all others."""
        everywhere = self._owners.get(("", state), [])
        if not everywhere or number_named(state) is not None:
            return []
        if not scope.prefix:
            return everywhere
        nearest = [name.removeprefix(scope.prefix) for name in self._owners.get((scope.prefix, state), [])]
        for parameter, argument in scope.arguments.items():
            variable = self._variables.get(argument.name.text)
            if variable and state in variable.positions:
                nearest.append(parameter)
        return nearest or everywhere

    @property
    def states(self) -> Iterable[str]:
        """All the states that may stand alone."""
        return (state for prefix, state in self._owners if not prefix and number_named(state) is None)

    @cached_property
    def _owners(self) -> dict[tuple[str, str], list[str]]:
        """The variables by a state and by the prefix of each instance that they lie in, or by an empty prefix."""
        owners: dict[tuple[str, str], list[str]] = {}
        for name, variable in self._variables.items():
            if isinstance(variable.domain, Integer) or variable.true_position is not None:
                continue
            for prefix in ["", *(name[: dot.end()] for dot in re.finditer(r"\.", name))]:
                for state in variable.states:
                    owners.setdefault((prefix, state), []).append(name)
        return owners
