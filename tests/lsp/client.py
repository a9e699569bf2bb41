"""An editor in miniature: pygls' client, which talks to `bnet lsp` over its standard streams."""

import asyncio
import re
import sys
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
PATIENCE = 60


class Editor:
    """It counts positions by encoding each line, and so shares no code with the server. Documents go by their paths."""

    def __init__(self, folder=None, *, encoding="utf-16", is_modern=True, arguments=("--stdio",)):
        self.texts, self.versions, self.published, self.messages, self.registrations = {}, {}, {}, [], []
        self.faults, self.exit_status = [], None
        self._codec, self._unit = CODECS[encoding]
        self._runner = asyncio.Runner()
        self._news = asyncio.Event()
        self.client = client = LanguageClient("tests", "1")
        client.report_server_error = lambda error, source: self.faults.append(error)
        client.server_exit = self._note_exit
        client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._receive(params))
        client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: self.messages.append(params.message))
        client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda params: self.registrations.extend(params.registrations))
        self.run(client.start_io(sys.executable, "-m", "bnet", "lsp", *arguments))
        self._log = self._runner.get_loop().create_task(client._server.stderr.read())
        root = folder.as_uri() if folder else None
        answer = self.request("initialize", types.InitializeParams(capabilities(encoding, is_modern), root_uri=root))
        self.capabilities = answer.capabilities
        self.notify("initialized", types.InitializedParams())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.exit_status is None:
            self.request("shutdown", None)
            self.leave()
        self._runner.close()
        assert not self.faults

    def leave(self):
        """Tell the server to exit, and keep what it wrote to standard error, which its workers hold open too."""
        self.notify("exit", None)
        self.run(self.client.stop())
        self.log = self.run(self._log).decode()

    def run(self, awaitable):
        return self._runner.run(asyncio.wait_for(awaitable, PATIENCE))

    def request(self, method, params):
        async def send():
            return await self.client.protocol.send_request_async(method, params)

        return self.run(send())

    def notify(self, method, params):
        async def send():
            self.client.protocol.notify(method, params)

        self.run(send())

    # Documents.

    def write(self, path, text):
        """Open a document with this text, or replace the text of one that is open. Nothing is saved."""
        self.texts[path], self.versions[path] = text, self.versions.get(path, 0) + 1
        self.published.pop(path, None)
        if self.versions[path] == 1:
            item = types.TextDocumentItem(uri(path), "bnet", 1, text)
            self.notify("textDocument/didOpen", types.DidOpenTextDocumentParams(item))
        else:
            document = types.VersionedTextDocumentIdentifier(self.versions[path], uri(path))
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.notify("textDocument/didChange", types.DidChangeTextDocumentParams(document, [change]))

    def close(self, path):
        del self.texts[path], self.versions[path]
        self.notify("textDocument/didClose", types.DidCloseTextDocumentParams(identifier(path)))

    def text(self, path):
        return self.texts[path] if path in self.texts else path.read_bytes().decode("utf-8-sig")

    def diagnostics(self, path, until=lambda diagnostics: True):
        """Wait for diagnostics of a document's present text that meet a condition."""

        async def wait():
            while path not in self.published or not until(self.published[path]):
                self._news.clear()
                await self._news.wait()
            return self.published[path]

        return self.run(wait())

    def all_diagnostics(self, path):
        """Wait for the diagnostics of a document whose last line is an `expect` that fails."""
        last = len(lines_of(self.texts[path].rstrip())) - 1
        return self.diagnostics(path, lambda found: any(each.range.start.line == last for each in found))

    def apply(self, edit):
        """Make a workspace edit, which opens each document that it changes."""
        changes = dict(edit.changes or {})
        for change in edit.document_changes or ():
            assert change.text_document.version == self.versions.get(path_of(change.text_document.uri))
            changes[change.text_document.uri] = change.edits
        for address, edits in changes.items():
            self.write(path_of(address), self.edited(path_of(address), edits))

    def edited(self, path, edits):
        text = self.text(path)
        for start, end, new in sorted(((*self.offsets(path, e.range), e.new_text) for e in edits), reverse=True):
            text = text[:start] + new + text[end:]
        return text

    # Positions. A cursor is an offset, or a stretch of the text with `‸` in it.

    def position(self, path, cursor):
        text = self.text(path)
        offset = cursor if isinstance(cursor, int) else text.index(cursor.replace("‸", "")) + cursor.index("‸")
        *earlier, line = re.split(r"\r\n|\r|\n", text[:offset])
        return types.Position(len(earlier), len(line.encode(self._codec)) // self._unit)

    def offsets(self, path, place):
        lines = [*lines_of(self.text(path)), ""]

        def offset(position):
            before = lines[position.line].encode(self._codec)[: position.character * self._unit]
            return sum(map(len, lines[: position.line])) + len(before.decode(self._codec))

        return offset(place.start), offset(place.end)

    def marked(self, path, place):
        start, end = self.offsets(path, place)
        return self.text(path)[start:end]

    # Requests.

    def at(self, method, kind, path, cursor, **more):
        params = kind(text_document=identifier(path), position=self.position(path, cursor), **more)
        return self.request(f"textDocument/{method}", params)

    def completions(self, path, cursor):
        return self.at("completion", types.CompletionParams, path, cursor).items

    def hover(self, path, cursor):
        """Return the text of the hover, and look again if it says to."""
        while (hover := self.at("hover", types.HoverParams, path, cursor)) and "look again" in hover.contents.value:
            pass
        return hover and hover.contents.value

    def definitions(self, path, cursor):
        """Return the file, the line and the text of each definition."""
        places = [(path_of(e.uri), e.range) for e in self.at("definition", types.DefinitionParams, path, cursor)]
        return [(file, place.start.line + 1, self.marked(file, place)) for file, place in places]

    def rename(self, path, cursor, name):
        self.apply(self.at("rename", types.RenameParams, path, cursor, new_name=name))

    def formatted(self, path):
        params = types.DocumentFormattingParams(identifier(path), types.FormattingOptions(2, True))
        return self.edited(path, self.request("textDocument/formatting", params))

    def fixes(self, path, cursor):
        position = self.position(path, cursor)
        params = types.CodeActionParams(identifier(path), types.Range(position, position), types.CodeActionContext([]))
        return {action.title: action.edit for action in self.request("textDocument/codeAction", params)}

    def _receive(self, params):
        path = path_of(params.uri)
        if params.version == self.versions.get(path):
            self.published[path] = list(params.diagnostics)
            self._news.set()

    async def _note_exit(self, server):
        self.exit_status = server.returncode


def capabilities(encoding, is_modern):
    if not is_modern:
        return types.ClientCapabilities()
    return types.ClientCapabilities(
        general=types.GeneralClientCapabilities(position_encodings=[encoding]),
        workspace=types.WorkspaceClientCapabilities(
            workspace_edit=types.WorkspaceEditClientCapabilities(document_changes=True),
            did_change_watched_files=types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True),
        ),
        text_document=types.TextDocumentClientCapabilities(
            hover=types.HoverClientCapabilities(content_format=[types.MarkupKind.Markdown]),
            rename=types.RenameClientCapabilities(prepare_support=True),
        ),
    )


def lines_of(text):
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def uri(path):
    return path if isinstance(path, str) else path.as_uri()


def path_of(address):
    return Path(to_fs_path(address)) if address.startswith("file:") else address


def identifier(path):
    return types.TextDocumentIdentifier(uri(path))
