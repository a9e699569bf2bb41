"""The state of a REPL: its model, its standing evidence and its settings."""

from bnet.api import front_end
from bnet.api.front_end import Evidence
from bnet.api.static import Network
from bnet.cli import console
from bnet.cli.context import Context
from bnet.errors import QueryError
from bnet.inference.options import AUTO
from bnet.notation import listing


class Session(Context):
    """The context of the REPL's commands, which they can change."""

    def __init__(self, memory_limit: int) -> None:
        super().__init__(memory_limit, AUTO)
        self.standing = Evidence()
        self.model_name: str | None = None
        # The model so far. While it is being typed, some variables may lack tables.
        self.draft: Network | None = None
        self.has_edits = False
        self.is_over = False
        self._warned_before: str | None = None

    @property
    def network(self) -> Network:
        if self.draft is None:
            raise QueryError("there is no model yet; try 'load burglary', or begin one with 'var Rain'")
        if unfinished := front_end.unfinished_variables(self.draft):
            raise QueryError(f"the model still needs a table for {listing(unfinished)}")
        return self.draft

    @property
    def evidence(self) -> Evidence:
        return self.standing

    def defines(self, name: str) -> bool:
        """Return whether the model has a variable or a constant of this name."""
        return self.draft is not None and front_end.defines(self.draft, name)

    def add(self, statements: str) -> None:
        """Add statements to the model. If they have a mistake, nothing changes."""
        network, warnings = front_end.add_statements(self.draft, statements, self.memory_limit)
        for warning in warnings:
            console.message(warning)
        self.adopt(network, is_edit=True)

    def adopt(self, network: Network, *, is_edit: bool = False) -> None:
        if self.draft is not None:
            self.standing, dropped = front_end.carry_over(self.standing, self.draft, network)
            for finding in dropped:
                console.message(f"warning: {finding} no longer fits the model, and is forgotten")
        self.draft = network
        self.has_edits = is_edit
        self._warned_before = None
        title = "model" if is_edit else self.model_name
        status = f"{title}: {front_end.summary(network)}"
        if unfinished := front_end.unfinished_variables(network):
            status += f"; needs a table for {listing(unfinished)}"
        console.message(status)

    def may_discard(self, command: str) -> bool:
        """Return whether a command that would lose typed statements may run. At a terminal it must be given twice."""
        if not (self.has_edits and console.is_interactive()) or self._warned_before == command:
            return True
        self._warned_before = command
        console.message(f"warning: the model has changes; 'save FILE' keeps them, and '{command}' again drops them")
        return False
