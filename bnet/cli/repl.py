"""The loop of the REPL, at a terminal or on a pipe, and the dispatch of each entry."""

import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile

from bnet.api import front_end
from bnet.cli import console
from bnet.cli.session import Session
from bnet.cli.table import load_commands, repl_commands, run_in_repl
from bnet.errors import BnetError, ModelError, QueryError, did_you_mean
from bnet.expressions.functions import FUNCTION_NAMES
from bnet.language.editing import entries_in, is_query, is_statement, pasted_entries
from bnet.language.habits import advice_at
from bnet.language.tokens import QUERY_FUNCTIONS, STATEMENT_WORDS, STATISTICS, significant_tokens

_FIRST_WORDS_OF_QUERIES = (*QUERY_FUNCTIONS, *STATISTICS, *FUNCTION_NAMES, "if")
_ALIASES = {"exit": "quit", "?": "help"}
# The commands that leave the current model behind.
_LEAVING = ("load", "reload", "quit")
# Models had these names before there were such commands.
_NAMES_OR_COMMANDS = ("set", "sweep", "solve", "adjustment_sets", "markov_blanket", "page", "undo", "remove", "edit")
# What other tools call some of the commands.
_OTHER_COMMANDS = {
    **dict.fromkeys(["given", "evidence", "assume"], "observe"),
    **dict.fromkeys(["retract", "clear"], "forget"),
    **dict.fromkeys(["delete", "del", "rm", "drop"], "remove"),
    **dict.fromkeys(["ls", "list", "print"], "show"),
}


def run_repl(session: Session, model: str | None) -> bool:
    """Load the model, if any, and run entries until the input ends. Return False if one from a pipe failed."""
    succeeded = model is None or _attempt(run_in_repl, session, "load", model)
    is_terminal = console.is_interactive()
    if is_terminal:
        from bnet.cli.prompt import typed_entries  # It loads prompt_toolkit.

        console.message("Type a query such as P(A | B), or 'help'. Tab completes; Ctrl-D leaves.")
        entries = typed_entries(session)
    else:
        entries = entries_in(line.removeprefix("\ufeff") for line in sys.stdin)
    run = _execute_all if is_terminal else execute
    for entry in entries:
        if not _attempt(run, session, entry):
            succeeded = False
        if session.is_over:
            break
    return succeeded or is_terminal


def execute(session: Session, entry: str) -> None:
    """Run one entry, which is a command, a statement of the language, or a query."""
    entry = entry.strip()
    if not entry or (entry.startswith("#") and not significant_tokens(entry) and not is_statement(entry)):
        return
    with session.undoable(entry):
        _dispatch(session, entry)


def _dispatch(session: Session, entry: str) -> None:
    word = entry.split(maxsplit=1)[0]
    rest = entry.removeprefix(word).lstrip()
    name = _ALIASES.get(word, word)
    if _adds_to_the_model(entry):
        session.add(entry)
    elif name in repl_commands() and not _is_about_a_name(session, word, entry):
        run_in_repl(session, name, rest)
    elif f"hmm {word}" in load_commands() and not session.defines(word):
        run_in_repl(session, "hmm", entry)
    elif word.isidentifier() and not is_query(entry) and advice_at(entry, 0, 0):
        # It is a statement in another notation, such as `A -> B`, and the error shows bnet's.
        session.add(entry)
    elif word.isidentifier() and word not in _FIRST_WORDS_OF_QUERIES and not session.defines(word):
        raise QueryError(f"there is no command '{word}'{_hint_for_command(word)}")
    else:
        # Importing a module enters its commands in the table, so this must not come before `load_commands`.
        from bnet.cli.commands.queries import answer

        answer(session, entry)


def _hint_for_command(word: str) -> str:
    if word == "do":
        return "; an intervention is evidence, as in: observe do(A = a)"
    nearest = _OTHER_COMMANDS.get(word, word)
    return did_you_mean(nearest, [*repl_commands(), *STATEMENT_WORDS]) or "; type 'help' for a list"


def _is_about_a_name(session: Session, word: str, entry: str) -> bool:
    """Return whether an entry such as `set / 2` is a query, since the model has a constant that is also a command."""
    if word not in _NAMES_OR_COMMANDS or not is_query(entry):
        return False
    network = session.model_so_far
    return network is not None and word in front_end.constant_texts(network)


def _attempt(action: Callable[..., None], session: Session, *arguments: str) -> bool:
    """Run an action on the session. Report any failure, and return whether there was none."""
    try:
        action(session, *arguments)
    except BnetError as error:
        console.error(error)
    except MemoryError:
        console.message("error: the machine ran out of memory")
    except KeyboardInterrupt:
        console.message("interrupted")
    else:
        return True
    return False


def _adds_to_the_model(entry: str) -> bool:
    """Return whether an entry is a statement. The word `hmm` begins both a template and a command."""
    if entry.split(maxsplit=1)[:1] == ["hmm"]:
        return "{" in entry
    return is_statement(entry)


def _execute_all(session: Session, text: str) -> None:
    """Run what was entered at the prompt, which holds several entries if it was pasted. Ctrl-C drops the rest."""
    waiting = deque(pasted_entries(text))
    while waiting and not session.is_over:
        if _belongs_in_a_model(waiting[0]):
            statements = list(takewhile(_belongs_in_a_model, waiting))
            _add_all(session, [waiting.popleft() for _ in statements])
            continue
        entry = waiting.popleft()
        has_run = False
        with session.continuing_after_errors():
            execute(session, entry)
            has_run = True
        word = entry.split(maxsplit=1)[0]
        # The entries that follow were not meant for the model that is still here.
        has_stayed = _ALIASES.get(word, word) in _LEAVING and (session.has_edits or not has_run)
        if has_stayed and not session.is_over and any(map(significant_tokens, waiting)):
            console.message(f"warning: '{word}' was not done, so the rest of the paste is dropped")
            return


def _add_all(session: Session, entries: Sequence[str]) -> None:
    """Add statements together, so that they may come in any order. If that fails, each reports its own faults."""
    if len(entries) > 1 and any(map(_adds_to_the_model, entries)):
        statements = "".join(entries).strip()
        with suppress(ModelError), session.undoable(statements):
            session.add(statements)
            return
    for entry in entries:
        with session.continuing_after_errors():
            execute(session, entry)


def _belongs_in_a_model(entry: str) -> bool:
    """Return whether an entry is a statement, or is only comments and blank lines."""
    return _adds_to_the_model(entry) or not significant_tokens(entry)
