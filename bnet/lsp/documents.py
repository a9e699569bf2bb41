"""An open document: its latest analysis, and the diagnostics that are published for it."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from lsprotocol import types

from bnet.collector import without_garbage_collection
from bnet.diagnostics import MAX_ERRORS, Span
from bnet.lsp.background import Background, GaveUp
from bnet.lsp.buffers import Buffers
from bnet.lsp.occurrences import Occurrences
from bnet.lsp.snapshot import Snapshot

# The edits that arrive within this time, or during an analysis, are analysed together.
_SECONDS_GATHERING_EDITS = 0.005
# The `expect` lines wait for a pause in the typing.
_SECONDS_BEFORE_INFERENCE = 0.25
_SECONDS_GATHERING_FAILURES = 0.1
_MOST_LINES_GIVEN_UP = 3
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class OpenDocument:
    """The errors of the text are published at once, and those of its `expect` lines as the `checker` finds them."""

    def __init__(
        self, uri: str, buffers: Buffers, checker: Background, publish: Callable[[types.PublishDiagnosticsParams], None]
    ) -> None:
        self._uri, self._buffers, self._checker, self._send = uri, buffers, checker, publish
        self._snapshot: Snapshot | None = None
        self._previous: Snapshot | None = None
        self._occurrences: Occurrences | None = None
        self._diagnosing: asyncio.Task[None] | None = None
        self._publishing: asyncio.TimerHandle | None = None
        self._diagnostics: list[types.Diagnostic] = []
        # The marginals that have been asked for since the last edit.
        self._marginals: dict[str, asyncio.Task[str]] = {}

    @property
    def snapshot(self) -> Snapshot:
        """The analysis of the present text. It is valid only until the caller next awaits."""
        if self._snapshot is None:
            source = self._buffers.source(self._uri)
            self._snapshot = self._previous = Snapshot(source, self._buffers.read, self._previous)
        return self._snapshot

    @property
    def occurrences(self) -> Occurrences:
        """The names in that snapshot."""
        if self._occurrences is None:
            self._occurrences = Occurrences(self.snapshot)
        return self._occurrences

    def update(self) -> None:
        """Drop all that is known or under way, and publish new diagnostics soon."""
        self.stop()
        self._diagnosing = asyncio.create_task(self._diagnose())

    def update_if_imports_changed(self) -> None:
        """Do so if a file that it imports has changed, in the editor or on disk."""
        if self._snapshot and not self._snapshot.has_current_imports():
            self.update()

    def stop(self) -> None:
        """Drop all that is known or under way."""
        for pending in (self._diagnosing, self._publishing, *self._marginals.values()):
            if pending:
                pending.cancel()
        self._snapshot = self._occurrences = self._diagnosing = self._publishing = None
        self._marginals = {}

    def marginal(self, name: str, background: Background) -> asyncio.Task[str]:
        """Return the task that finds a variable's marginal as text. An edit cancels it, and so does another such."""
        if name not in self._marginals:
            for other in [other for other, task in self._marginals.items() if not task.done()]:
                self._marginals.pop(other).cancel()
            self._marginals[name] = asyncio.create_task(_marginal(background, self.snapshot, name))
        return self._marginals[name]

    async def _diagnose(self) -> None:
        await asyncio.sleep(_SECONDS_GATHERING_EDITS)
        # The collector's pass over the new nodes can wait until the editor has its diagnostics.
        with without_garbage_collection():
            snapshot = self.snapshot
            self._diagnostics = [
                self._diagnostic(span, _SEVERITIES[kind], text) for span, kind, text in snapshot.diagnostics
            ]
            if snapshot.diagnostics.is_full:
                self._remark(Span(snapshot.source, 0, 0), f"stopped after {MAX_ERRORS} errors")
            self._publish()
        if snapshot.document.expectations:
            await asyncio.sleep(_SECONDS_BEFORE_INFERENCE)
            await self._check_expectations(snapshot)
            self._publish()

    async def _check_expectations(self, snapshot: Snapshot) -> None:
        given_up = 0
        for number, expectation in enumerate(snapshot.document.expectations):
            known = len(self._diagnostics)
            try:
                if given_up >= _MOST_LINES_GIVEN_UP:
                    raise GaveUp(f"{given_up} earlier lines could not be checked")
                if complaint := await self._checker.complaint(snapshot, number):
                    self._diagnostics.append(self._diagnostic(expectation.span, _SEVERITIES["error"], complaint))
            except GaveUp as reason:
                given_up = min(given_up + 1, _MOST_LINES_GIVEN_UP)
                self._remark(expectation.span, f"this is not checked here, since {reason}; run bnet check")
            if len(self._diagnostics) > known and self._publishing is None:
                self._publishing = asyncio.get_running_loop().call_later(_SECONDS_GATHERING_FAILURES, self._publish)

    def _remark(self, span: Span, message: str) -> None:
        self._diagnostics.append(self._diagnostic(span, types.DiagnosticSeverity.Information, message))

    def _diagnostic(self, span: Span, severity: types.DiagnosticSeverity, message: str) -> types.Diagnostic:
        """Return a diagnostic at its place or, if that is in an imported file, at the import."""
        source, related = self.snapshot.source, None
        if span.origin.source is not source:
            related = [types.DiagnosticRelatedInformation(self._buffers.location(span), message)]
            message = f"{span.place}: {message}"
        if len((folder := Path(source.name).parent).parts) > 1:
            message = message.replace(f"{folder}{os.sep}", "")
        place = self._buffers.range(self.snapshot.place_in_document(span))
        return types.Diagnostic(place, message, severity, source="bnet", related_information=related)

    def _publish(self) -> None:
        if self._publishing:
            self._publishing.cancel()
        self._publishing = None
        in_order = sorted(self._diagnostics, key=lambda diagnostic: diagnostic.range.start)
        self._send(types.PublishDiagnosticsParams(self._uri, in_order, self._buffers.version(self._uri)))


async def _marginal(background: Background, snapshot: Snapshot, name: str) -> str:
    try:
        return await background.marginal(snapshot, name)
    except GaveUp as reason:
        return f"no marginal here, since {reason}"
