"""The handlers of the Language Server Protocol's messages."""

import asyncio
import gc
import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.capabilities import get_capability
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from bnet.diagnostics import Span
from bnet.errors import ModelError
from bnet.language.formatter import formatted
from bnet.language.nodes import unquoted
from bnet.language.tokens import grammar
from bnet.lsp import hover
from bnet.lsp.background import Background
from bnet.lsp.buffers import Buffers
from bnet.lsp.completion import suggestions
from bnet.lsp.documents import OpenDocument
from bnet.lsp.fixes import fixes
from bnet.lsp.importers import MAX_ENTRIES_SEARCHED, model_files, related_models
from bnet.lsp.meanings import Occurrence
from bnet.lsp.occurrences import Occurrences
from bnet.lsp.rename import Edit, Refusal, definition_to_rename, renaming
from bnet.notation import quoted

MAX_SUGGESTIONS = 2000
_SECONDS_AWAITING_MARGINAL = 3
_KINDS = {
    "variable": types.CompletionItemKind.Variable,
    "state": types.CompletionItemKind.EnumMember,
    "constant": types.CompletionItemKind.Constant,
    "component": types.CompletionItemKind.Class,
    "keyword": types.CompletionItemKind.Keyword,
}

_AtCursor = types.HoverParams | types.DefinitionParams | types.PrepareRenameParams | types.RenameParams


def serve(memory_limit: int) -> bool:
    """Serve one editor on the standard streams. Return whether it ended the session as the protocol asks."""
    server, output = _Server(memory_limit), sys.stdout.buffer
    # This is done while the editor starts, so that its first document need not wait.
    grammar()
    # A request that is refused is no fault of the server's, so its traceback stays out of the editor's log.
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_unexpected)
    gc.freeze()
    with redirect_stdout(sys.stderr):
        server.start_io(sys.stdin.buffer, output)
    return server.has_shut_down


class _Server(LanguageServer):
    """All but inference runs in the event loop. The whole text comes with each edit, so none can be misapplied."""

    def __init__(self, memory_limit: int) -> None:
        super().__init__("bnet", version("bnet-engine"), types.TextDocumentSyncKind.Full)
        self.has_shut_down = False
        self._documents: dict[str, OpenDocument] = {}
        # A marginal has a process of its own, so that it does not wait for a hard `expect` line.
        self._checker, self._marginals = Background(memory_limit), Background(memory_limit)
        self._lifetime: asyncio.Task[None] | None = None
        quick_fixes = types.CodeActionOptions([types.CodeActionKind.QuickFix])
        handlers: list[tuple[str, Callable[..., Any], Any]] = [
            (types.INITIALIZE, self._initialise, None),
            (types.INITIALIZED, self._watch_files, None),
            (types.SHUTDOWN, self._shut_down, None),
            (types.TEXT_DOCUMENT_DID_OPEN, self._open, None),
            (types.TEXT_DOCUMENT_DID_CHANGE, self._change, None),
            (types.TEXT_DOCUMENT_DID_CLOSE, self._close, None),
            (types.TEXT_DOCUMENT_DID_SAVE, self._follow_imports, None),
            (types.WORKSPACE_DID_CHANGE_WATCHED_FILES, self._follow_imports, None),
            (types.TEXT_DOCUMENT_COMPLETION, self._complete, types.CompletionOptions(["("])),
            (types.TEXT_DOCUMENT_HOVER, self._hover, None),
            (types.TEXT_DOCUMENT_DEFINITION, self._definition, None),
            (types.TEXT_DOCUMENT_PREPARE_RENAME, self._prepare_rename, None),
            (types.TEXT_DOCUMENT_RENAME, self._rename, None),
            (types.TEXT_DOCUMENT_FORMATTING, self._format, None),
            (types.TEXT_DOCUMENT_CODE_ACTION, self._quick_fixes, quick_fixes),
        ]
        for method, handler, options in handlers:
            # pygls sets attributes on a handler, which a bound method does not allow.
            self.feature(method, options)(partial(handler))

    # The session and its documents.

    def _initialise(self, params: types.InitializeParams) -> None:
        self._buffers = Buffers(self.workspace)
        self._lifetime = asyncio.create_task(self._stop_processes_at_exit())

    async def _stop_processes_at_exit(self) -> None:
        """Wait until the event loop cancels all its tasks, as it does however the session ends."""
        try:
            await asyncio.Future()
        finally:
            await self._checker.stop()
            await self._marginals.stop()

    def _watch_files(self, params: types.InitializedParams) -> None:
        if self._can("workspace.did_change_watched_files.dynamic_registration"):
            options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher("**/*.bn")])
            watching = types.Registration("models", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self.client_register_capability(types.RegistrationParams([watching]))

    def _shut_down(self, params: None) -> None:
        self.has_shut_down = True
        for document in self._documents.values():
            document.stop()

    def _open(self, params: types.DidOpenTextDocumentParams) -> None:
        uri = params.text_document.uri
        self._buffers.open(uri)
        if uri not in self._documents:
            publish = self.text_document_publish_diagnostics
            self._documents[uri] = OpenDocument(uri, self._buffers, self._checker, publish)
        self._change(params)

    def _change(self, params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
        self._documents[params.text_document.uri].update()
        self._follow_imports(params)

    def _close(self, params: types.DidCloseTextDocumentParams) -> None:
        uri = params.text_document.uri
        self._buffers.close(uri)
        if document := self._documents.pop(uri, None):
            document.stop()
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        self._follow_imports(params)

    def _follow_imports(self, params: object) -> None:
        for document in self._documents.values():
            document.update_if_imports_changed()

    # Requests.

    def _complete(self, params: types.CompletionParams) -> types.CompletionList:
        document = self._document(params.text_document)
        offset = self._buffers.offset(document.snapshot.source, params.position)
        typed, found = suggestions(document.snapshot, document.occurrences.namespaces, offset)
        is_incomplete = len(found) > MAX_SUGGESTIONS
        if is_incomplete:
            found = [each for each in found if typed.text.strip('"').lower() in each.text.lower()][:MAX_SUGGESTIONS]
        place, is_quoted = self._buffers.range(typed), typed.text.startswith('"')
        items = [
            types.CompletionItem(
                text,
                kind=_KINDS[kind],
                detail=detail,
                sort_text=f"{number:04}",
                filter_text=quoted(unquoted(text)) if is_quoted else unquoted(text),
                text_edit=types.TextEdit(place, text),
            )
            for number, (text, kind, detail) in enumerate(found)
        ]
        return types.CompletionList(is_incomplete, items)

    async def _hover(self, params: types.HoverParams) -> types.Hover | None:
        self._follow_imports(params)
        occurrence = next((each for each in self._meanings(params) if each.definition), None)
        if occurrence is None:
            return None
        document, place = self._document(params.text_document), self._buffers.range(occurrence.span)
        paragraphs, variable = hover.describe(occurrence, document.occurrences)
        if variable:
            marginal = document.marginal(variable, self._marginals)
            await asyncio.wait([marginal], timeout=_SECONDS_AWAITING_MARGINAL)
            if marginal.cancelled():
                return None  # The text has changed, or the cursor has moved on.
            paragraphs.append(
                marginal.result() if marginal.done() else "the marginal is not ready yet; look again soon"
            )
        text = hover.as_text(paragraphs)
        if types.MarkupKind.Markdown in (self._can("text_document.hover.content_format") or ()):
            return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, hover.as_markdown(text)), place)
        return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text), place)

    def _definition(self, params: types.DefinitionParams) -> list[types.Location]:
        spans = dict.fromkeys(each.definition.span for each in self._meanings(params) if each.definition)
        return [self._buffers.location(span) for span in spans]

    def _prepare_rename(self, params: types.PrepareRenameParams) -> types.PrepareRenamePlaceholder:
        meanings = self._meanings(params)
        try:
            definition = definition_to_rename(meanings)
        except Refusal as refusal:
            raise _failure(str(refusal)) from None
        return types.PrepareRenamePlaceholder(self._buffers.range(meanings[0].span), definition.name)

    def _rename(self, params: types.RenameParams) -> types.WorkspaceEdit:
        self._follow_imports(params)
        try:
            definition = definition_to_rename(self._meanings(params))
            models = self._related_models(self._document(params.text_document).occurrences)
            return self._workspace_edit(renaming(definition, params.new_name, models, self._buffers.read))
        except Refusal as refusal:
            raise _failure(str(refusal)) from None

    def _format(self, params: types.DocumentFormattingParams) -> list[types.TextEdit]:
        """Replace only the lines from the first to the last that change, which keeps the cursor in its place."""
        source = self._document(params.text_document).snapshot.source
        try:
            old, new = source.text, formatted(source)
        except ModelError:
            return []  # The syntax errors are among the diagnostics.
        if old == new:
            return []
        start = old.rfind("\n", 0, _common_length(old, new)) + 1
        same_end = _common_length(old[start:][::-1], new[start:][::-1])
        return [self._buffers.edit(Span(source, start, len(old) - same_end), new[start : len(new) - same_end])]

    def _quick_fixes(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        document = self._document(params.text_document)
        snapshot = document.snapshot
        if not snapshot.diagnostics.errors:
            return []
        start, end = (self._buffers.offset(snapshot.source, each) for each in (params.range.start, params.range.end))
        found = fixes(snapshot, document.occurrences.namespaces, Span(snapshot.source, start, end))
        return [
            types.CodeAction(title, types.CodeActionKind.QuickFix, edit=self._workspace_edit([Edit(span, text)]))
            for title, span, text in dict.fromkeys(found)
        ]

    # What they share.

    def _can(self, capability: str) -> Any:
        return get_capability(self.client_capabilities, capability)

    def _document(self, identifier: types.TextDocumentIdentifier) -> OpenDocument:
        if identifier.uri not in self._documents:
            raise _failure("this document is not open")
        return self._documents[identifier.uri]

    def _meanings(self, params: _AtCursor) -> list[Occurrence]:
        document = self._document(params.text_document)
        return document.occurrences.at(self._buffers.offset(document.snapshot.source, params.position))

    def _related_models(self, model: Occurrences) -> list[Occurrences]:
        """Return a model, and each other one nearby that may share a file with it."""
        files = [Path(source.name) for source in model.snapshot.statements_by_file]
        folders = [file.parent for file in files if file.is_absolute()]
        paths, is_complete = model_files([*folders, *self._buffers.folders])
        if not is_complete:
            message = f"only the nearest {MAX_ENTRIES_SEARCHED:,} files were searched for models that import this one"
            self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))
        return related_models(model, [*paths, *self._buffers.paths], self._buffers.read)

    def _workspace_edit(self, edits: list[Edit]) -> types.WorkspaceEdit:
        """Return edits with the versions that they were made for, if the editor can check those."""
        changes: dict[str, list[types.TextEdit]] = {}
        for source, of_source in groupby(edits, key=lambda edit: edit.span.source):
            changes.setdefault(self._buffers.uri(source), []).extend(self._buffers.edit(*edit) for edit in of_source)
        if not self._can("workspace.workspace_edit.document_changes"):
            return types.WorkspaceEdit(changes)
        versioned = [
            types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, self._buffers.version(uri)), each)
            for uri, each in changes.items()
        ]
        return types.WorkspaceEdit(document_changes=versioned)


def _common_length(one: str, other: str) -> int:
    """Return the number of characters with which both texts begin."""
    differences = (position for position, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _is_unexpected(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


def _failure(reason: str) -> JsonRpcException:
    """Return the error by which a request fails, whose reason the editor shows."""
    return JsonRpcException(reason, types.LSPErrorCodes.RequestFailed.value)
