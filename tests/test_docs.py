"""The examples of the manual, run as a reader would run them: a page at a time, in an empty folder."""

import contextlib
import doctest
import io
import re
import runpy
import shlex
from pathlib import Path

import pytest

import bnet
from bnet.cli import console
from bnet.cli.main import main
from bnet.cli.repl_commands import COMMANDS, execute
from bnet.cli.session import Session
from bnet.inference.limits import DEFAULT_MEMORY_LIMIT

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:^`(?P<file>[\w.]+)`:\n\n)?^```(?P<kind>\w+)\n(?P<text>.*?)^```$", re.M | re.S)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def transcript(text, session):
    """What the terminal shows when the commands of a block are typed."""
    screen = io.StringIO()
    with contextlib.redirect_stdout(screen), contextlib.redirect_stderr(screen), console.showing_warnings():
        for prompt, command in re.findall(r"^(\$|bnet>) (.*)", text, re.M):
            print(prompt, command)
            if prompt == "bnet>":
                try:
                    execute(session, command)
                except bnet.BnetError as error:
                    console.error(error)
            elif command.startswith("cat "):
                print(Path(command.removeprefix("cat ")).read_text(encoding="utf-8"), end="")
            else:
                main(shlex.split(command)[1:])
    return screen.getvalue()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session, names, markdown = Session(DEFAULT_MEMORY_LIMIT), {}, page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", markdown):
        assert (page.parent / link).exists()
    for file, kind, text in BLOCK.findall(markdown):
        if file or kind == "bn":
            Path(file or "block.bn").write_text(text, encoding="utf-8")
        if kind == "bn":
            assert main(["check", file or "block.bn"]) == 0
        elif kind == "console":
            shown = transcript(text, session)
            assert doctest.OutputChecker().check_output(text, shown, FLAGS), shown
        elif kind == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(example, clear_globs=False).failed
            names = example.globs


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_a_script_prints_what_its_docstring_says(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    promised = runpy.run_path(str(script), run_name="__main__")["__doc__"].partition("It prints:")[2]
    assert capsys.readouterr().out.split() == promised.split()


@pytest.mark.parametrize("module", [bnet.api.builder, bnet.api.dynamic, bnet.api.static])
def test_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > failed == 0


def test_the_manual_lists_every_public_name_and_repl_command():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    methods = [name for name in (*vars(bnet.Network), *vars(bnet.HMM)) if not name.startswith("_")]
    for name in [*bnet.__all__, *methods, *COMMANDS]:
        assert re.search(rf"`(\w+\.)?{name}\b", manual), name
