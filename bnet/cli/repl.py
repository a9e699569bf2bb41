"""The loop of the REPL, at a terminal or on a pipe, and the dispatch of each entry."""

import sys
from collections.abc import Iterator

from bnet.cli import console
from bnet.cli.commands.queries import answer
from bnet.cli.session import Session
from bnet.cli.table import load_commands, repl_commands, run_in_repl
from bnet.errors import BnetError, QueryError, did_you_mean
from bnet.language.editing import is_statement
from bnet.language.tokens import QUERY_FUNCTIONS, STATEMENT_WORDS, is_incomplete

_ALIASES = {"exit": "quit", "?": "help"}


def run_repl(session: Session, model: str | None) -> bool:
    """Load the model, if any, and run entries until the input ends. Return False if one from a pipe failed."""
    succeeded = model is None or _attempt(session, model, command="load")
    is_terminal = console.is_interactive()
    if is_terminal:
        from bnet.cli.prompt import typed_entries  # It loads prompt_toolkit.

        console.message("Type a query such as P(A | B), or 'help'. Tab completes; Ctrl-D leaves.")
        entries = typed_entries(session)
    else:
        entries = _piped_entries()
    for entry in entries:
        if not _attempt(session, entry):
            succeeded = False
        if session.is_over:
            break
    return succeeded or is_terminal


def execute(session: Session, entry: str) -> None:
    """Run one entry, which is a command, a statement of the language, or a query."""
    entry = entry.strip()
    if not entry or (entry.startswith("#") and "\n" not in entry):
        return
    word = entry.split(maxsplit=1)[0]
    rest = entry.removeprefix(word).lstrip()
    name = _ALIASES.get(word, word)
    if word == "hmm" and "{" in entry:
        session.add(entry)
    elif name in repl_commands():
        run_in_repl(session, name, rest)
    elif f"hmm {word}" in load_commands() and not session.defines(word):
        run_in_repl(session, "hmm", entry)
    elif is_statement(entry):
        session.add(entry)
    elif word.isidentifier() and word not in QUERY_FUNCTIONS and not session.defines(word):
        hint = did_you_mean(word, [*repl_commands(), *STATEMENT_WORDS]) or "; type 'help' for a list"
        raise QueryError(f"there is no command '{word}'{hint}")
    else:
        answer(session, entry)


def _attempt(session: Session, text: str, command: str | None = None) -> bool:
    """Run an entry, or a command on some text. Report any failure, and return whether there was none."""
    try:
        if command:
            run_in_repl(session, command, text)
        else:
            execute(session, text)
    except BnetError as error:
        console.error(error)
    except MemoryError:
        console.message("error: the machine ran out of memory")
    except KeyboardInterrupt:
        console.message("interrupted")
    else:
        return True
    return False


def _piped_entries() -> Iterator[str]:
    """Yield the entries on standard input. One goes on over several lines while a bracket is open."""
    entry = ""
    for line in sys.stdin:
        # Only a closing bracket can end an entry that has gone on, so other lines need no look.
        may_end = not entry or any(closer in line for closer in ")]}")
        entry += line.removeprefix("\ufeff")
        if may_end and not is_incomplete(entry):
            yield entry
            entry = ""
    yield entry
