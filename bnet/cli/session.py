"""The state of a REPL: its model, its standing evidence and its settings."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from bnet.api import front_end
from bnet.api.front_end import Evidence
from bnet.api.static import Network
from bnet.cli import console
from bnet.cli.context import Context
from bnet.errors import QueryError
from bnet.inference.options import AUTO
from bnet.notation import listing

if TYPE_CHECKING:
    from bnet.language.constants import Value
    from bnet.language.drafts import Draft


class Session(Context):
    """The context of the REPL's commands, which they can change."""

    def __init__(self, memory_limit: int) -> None:
        super().__init__(memory_limit, AUTO)
        self.model_name: str | None = None
        self.has_edits = False
        self.is_over = False
        # The constants that have been set since the model was read.
        self.constants_set: list[str] = []
        # The standing evidence is about this network. It is brought up to date with the draft only when it is needed.
        self._network: Network | None = None
        # The model with the statements that have been typed, if any have.
        self._draft: Draft | None = None
        self._is_draft_newer = False
        self._warned_before: str | None = None

    @property
    def model_so_far(self) -> Network | None:
        """The model, if there is one. While it is being typed, some variables may lack tables."""
        self._catch_up()
        return self._network

    @property
    def network(self) -> Network:
        network = self.model_so_far
        if network is None:
            raise QueryError("there is no model yet; try 'load burglary', or begin one with 'var Rain'")
        if unfinished := front_end.unfinished_variables(network):
            raise QueryError(f"the model still needs a table for {listing(unfinished)}")
        return network

    @property
    def evidence(self) -> Evidence:
        return self.standing.evidence

    def defines(self, name: str) -> bool:
        """Return whether the model has a variable or a constant of this name."""
        network = self.model_so_far
        return network is not None and front_end.defines(network, name)

    def add(self, statements: str) -> None:
        """Add statements to the model. If they have a mistake, nothing changes."""
        draft = self._draft or front_end.draft_of(self._network)
        self._draft = draft
        for warning in draft.add(statements):
            console.message(warning)
        self._is_draft_newer = True
        if self.evidence and not draft.keeps_names:
            self._catch_up()
        self._report_change(front_end.draft_summary(draft), draft.unfinished, is_edit=True)

    def adopt(self, network: Network, *, is_edit: bool = False) -> None:
        self._move_to(network)
        self._draft = None
        self._report_change(front_end.summary(network), front_end.unfinished_variables(network), is_edit=is_edit)

    def set_constants(self, values: Mapping[str, "Value"]) -> None:
        """Give constants other values. If those make the model invalid, nothing changes."""
        self._move_to(front_end.with_constants(self.network, values))
        self._draft = None
        self.constants_set = list(dict.fromkeys([*self.constants_set, *values]))

    def may_discard(self, command: str) -> bool:
        """Return whether a command that would lose typed statements may run. At a terminal it must be given twice."""
        if not (self.has_edits and console.is_interactive()) or self._warned_before == command:
            return True
        self._warned_before = command
        console.message(f"warning: the model has changes; 'save FILE' keeps them, and '{command}' again drops them")
        return False

    def _catch_up(self) -> None:
        if self._draft and self._is_draft_newer:
            self._move_to(front_end.network_of_draft(self._draft, self.memory_limit))

    def _move_to(self, network: Network) -> None:
        """Make a network the current one, with the standing evidence that still fits."""
        if self._network is not None:
            self.standing, dropped = front_end.carry_over(self.standing, self._network, network)
            for finding in dropped:
                console.message(f"warning: {finding} no longer fits the model, and is forgotten")
        self._network = network
        self._is_draft_newer = False

    def _report_change(self, summary: str, unfinished: Sequence[str], *, is_edit: bool) -> None:
        self.has_edits = is_edit
        self._warned_before = None
        title = "model" if is_edit else self.model_name
        needs = f"; needs a table for {listing(unfinished)}" if unfinished else ""
        console.message(f"{title}: {summary}{needs}")
