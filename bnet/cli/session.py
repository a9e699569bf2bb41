"""The state of a REPL: its model, its standing evidence and its settings."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bnet.api import editing, front_end
from bnet.api.front_end import Evidence, StandingEvidence
from bnet.api.static import Network
from bnet.cli import console
from bnet.cli.context import Context
from bnet.diagnostics import Span
from bnet.errors import QueryError
from bnet.inference.options import AUTO, Options
from bnet.language.patterns import headings_text
from bnet.notation import listing

if TYPE_CHECKING:
    from bnet.language.constants import Value
    from bnet.language.drafts import Draft

# The most entries that `undo` can take back.
MAX_UNDO = 100


class _State(NamedTuple):
    """All that `undo` restores."""

    # It is the same object for as long as the model is the same.
    version: object
    network: Network | None
    # The text of the draft, if that was newer than the network.
    spans: Sequence[Span] | None
    standing: StandingEvidence
    options: Options
    model_name: str | None
    constants_set: list[str]


class Session(Context):
    """The context of the REPL's commands, which they can change."""

    def __init__(self, memory_limit: int) -> None:
        super().__init__(memory_limit, AUTO)
        self.model_name: str | None = None
        self.is_over = False
        # The constants that have been set since the model was read.
        self.constants_set: list[str] = []
        # The standing evidence is about this network. It is brought up to date with the draft only when it is needed.
        self._network: Network | None = None
        # The model with the statements that have been typed, if any have.
        self._draft: Draft | None = None
        self._is_draft_newer = False
        self._warned_before: str | None = None
        # A token for the model as it is now, and those of the models that files are known to hold.
        self.version = object()
        self._stored_versions = {self.version}
        self._history: deque[tuple[str, _State]] = deque(maxlen=MAX_UNDO)
        # The state before the entry that is running, unless that is `undo` itself.
        self._before_entry: _State | None = None
        # What `edit` left with errors: the user's own file, and a copy with the version that it was made from.
        self.faulty_file: Path | None = None
        self.faulty_copy: tuple[object, Path] | None = None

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
            raise QueryError(f"the model still needs {_lack(unfinished, editing.missing_rows(network))}")
        return network

    @property
    def evidence(self) -> Evidence:
        return self.standing.evidence

    @property
    def has_edits(self) -> bool:
        """Whether the model has changes that are in no file."""
        return self.version not in self._stored_versions and (self._is_draft_newer or self._network is not None)

    def mark_saved(self) -> None:
        """Note that a file now holds the model, and may no longer hold an earlier one."""
        self._stored_versions = {self.version}

    @contextmanager
    def undoable(self, entry: str) -> Iterator[None]:
        """Remember the state before an entry, if the entry changes it."""
        self._before_entry = self._state()
        try:
            yield
        finally:
            if (before := self._before_entry) and self._differs_from(before):
                self._history.append((entry, before))

    def undo(self) -> None:
        """Take back the last entry that changed the model, the evidence or the settings."""
        if not self._history:
            raise QueryError("there is nothing to undo")
        entry, state = self._history[-1]
        is_other_model = state.version is not self.version
        network = editing.network_of_spans(state.spans, self.memory_limit) if state.spans else None
        self._history.pop()
        self._before_entry = None
        self.version, self._network, self.standing = state.version, state.network, state.standing
        self.options, self.model_name, self.constants_set = state.options, state.model_name, state.constants_set
        self._draft, self._is_draft_newer = None, False
        if network:
            self._move_to(network)
        first_line, *others = entry.strip().splitlines()
        console.message(f"undid: {first_line} ..." if others else f"undid: {first_line}")
        if is_other_model:
            self._report_network()

    def network_with_tables_of(self, names: str) -> Network:
        network = self.model_so_far
        if network is None:
            return self.network
        declared = {name.partition("[")[0] for name in front_end.read_names(network, names)}
        return network if declared.isdisjoint(front_end.unfinished_variables(network)) else self.network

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
        self._is_draft_newer, self.version = True, object()
        if self.evidence and not draft.keeps_names:
            self._catch_up()
        self._report(front_end.draft_summary(draft), draft.unfinished, draft.missing_rows)

    def adopt(self, network: Network | None, *, is_edit: bool = False) -> None:
        self._move_to(network)
        self._draft, self.version = None, object()
        if not is_edit:
            self._stored_versions.add(self.version)
        self._report_network()

    def set_constants(self, values: Mapping[str, "Value"]) -> None:
        """Give constants other values. If those make the model invalid, nothing changes."""
        self._move_to(front_end.with_constants(self.network, values))
        had_edits = self.has_edits
        self._draft, self.version = None, object()
        if not had_edits:
            self._stored_versions.add(self.version)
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

    def _state(self) -> _State:
        spans = self._draft.spans if self._draft and self._is_draft_newer else None
        settings = self.standing, self.options, self.model_name, self.constants_set
        return _State(self.version, self._network, spans, *settings)

    def _differs_from(self, state: _State) -> bool:
        is_same_model = state.version is self.version
        return not (is_same_model and state.options == self.options and state.standing.is_typed_as(self.standing))

    def _move_to(self, network: Network | None) -> None:
        """Make a network the current one, with the standing evidence that still fits."""
        if network is None:
            self.standing = StandingEvidence()
        elif self._network is not None:
            self.standing, dropped = front_end.carry_over(self.standing, self._network, network)
            for finding in dropped:
                console.message(f"warning: {finding} no longer fits the model, and is forgotten")
        self._network = network
        self._is_draft_newer = False

    def _report_network(self) -> None:
        if (network := self._network) is None:
            console.message("model: empty")
        else:
            unfinished = front_end.unfinished_variables(network)
            self._report(front_end.summary(network), unfinished, editing.missing_rows(network))

    def _report(self, summary: str, unfinished: Sequence[str], missing_rows: Mapping[str, Sequence[str]]) -> None:
        self._warned_before = None
        title = self.model_name if self.model_name and not self.has_edits else "model"
        needs = f"; needs {_lack(unfinished, missing_rows)}" if unfinished else ""
        console.message(f"{title}: {summary}{needs}")


def _lack(unfinished: Sequence[str], missing_rows: Mapping[str, Sequence[str]]) -> str:
    """Return the tables and the rows that a model still needs."""
    begun = {name.partition("[")[0] for name in missing_rows}
    without_table = [name for name in unfinished if name not in begun]
    parts = [f"a table for {listing(without_table)}"] if without_table else []
    if missing_rows:
        parts.append(headings_text([heading for headings in missing_rows.values() for heading in headings]))
    return "; and ".join(parts)
