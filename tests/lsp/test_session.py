import asyncio
import random
import sys
from itertools import product

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from bnet.cli.main import main
from bnet.diagnostics import Source
from bnet.language.imports import read_from_disk
from bnet.lsp.background import Background, GaveUp
from bnet.lsp.snapshot import Snapshot
from tests.lsp.client import Editor, identifier
from tests.lsp.models import WEATHER


def grid(side):
    """Return a model whose last variable has a marginal that takes minutes in fractions."""
    generator, lines = random.Random(0), []
    for row, column in product(range(side), repeat=2):
        name = f"G{row}_{column}"
        parents = [f"G{r}_{c}" for r, c in [(row - 1, column), (row, column - 1)] if min(r, c) >= 0]
        cases = product(["true", "false"], repeat=len(parents))
        rows = "; ".join(f"{', '.join(case)} -> {generator.randrange(10**30)}/{10**30 + 57}" for case in cases)
        lines += [f"var {name}", f"P({name} | {', '.join(parents)}) {{ {rows} }}" if parents else f"P({name}) = 0.1"]
    return "\n".join(lines) + "\n"


SLOW = grid(12) + "expect P(G11_11) = 0.5\n"


def test_without_the_extra_it_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "bnet.lsp.server", raising=False)
    monkeypatch.setitem(sys.modules, "lsprotocol", None)
    assert main(["lsp"]) == 1
    output = capsys.readouterr()
    assert output.out == ""
    assert "lsprotocol is missing; install bnet with its extra 'lsp'" in output.err


def test_a_client_without_any_capability_gets_plain_text_and_plain_edits(tmp_path):
    path = tmp_path / "model.bn"
    with Editor(is_modern=False, arguments=()) as editor:
        editor.write(path, WEATHER)
        hover = editor.at("hover", types.HoverParams, path, "const ‸drizzle")
        assert (hover.contents.kind, hover.contents.value) == (types.MarkupKind.PlainText, "drizzle = 0.2")
        editor.rename(path, "var ‸Wet", "Damp")
        assert editor.texts[path] == WEATHER.replace("Wet", "Damp")
        assert editor.registrations == []
    assert (editor.exit_status, editor.log) == (0, "")


def test_a_request_about_a_closed_document_or_a_far_position_does_no_harm(editor, opened, tmp_path):
    path, far = opened(WEATHER), types.Position(0, 10**6)
    with pytest.raises(JsonRpcException, match="not open"):
        editor.request("textDocument/hover", types.HoverParams(identifier(tmp_path / "other.bn"), far))
    for position in far, types.Position(10**6, 0):
        assert editor.request("textDocument/hover", types.HoverParams(identifier(path), position)) is None


def test_a_hard_expectation_delays_nothing_and_ends_with_the_server(tmp_path):
    path = tmp_path / "grid.bn"
    with Editor() as editor:
        editor.write(path, "expect 1 = 2\n" + SLOW)
        assert len(editor.diagnostics(path, until=bool)) == 1
        # The second line is being checked now.
        assert "0.1" in editor.hover(path, "var ‸G0_0")
        editor.write(path, SLOW.replace("P(G11_11)", "P(G0_0)"))
        assert [each.message for each in editor.all_diagnostics(path)] == [
            "this does not hold: the answer is 1/10 = 0.1"
        ]
        editor.write(path, "expect 1 = 2\n" + SLOW)
        editor.diagnostics(path, until=bool)
        # This returns once no process has the server's standard error open.
        editor.leave()
    assert (editor.exit_status, editor.log) == (1, "")


def test_a_question_that_takes_too_long_is_given_up_and_the_next_is_answered():
    async def ask():
        background = Background(10**9, seconds=1.5)
        with pytest.raises(GaveUp, match=r"it takes over 1\.5 seconds"):
            await background.complaint(Snapshot(Source("grid.bn", SLOW), read_from_disk), 0)
        answer = await background.marginal(Snapshot(Source("small.bn", WEATHER), read_from_disk), "Wet")
        await background.stop()
        return answer

    assert "0.26" in asyncio.run(ask())


def test_the_memory_limit_holds_for_inference(tmp_path):
    path = tmp_path / "grid.bn"
    with Editor(arguments=["--memory-limit", "1kB"]) as editor:
        editor.write(path, grid(6) + "expect P(G5_5) = 0.5\n")
        assert "over the limit of 1 kB" in editor.all_diagnostics(path)[0].message
