"""The table of commands, from which the shell's parser and the REPL's dispatch, help and completion are derived.

A command is one function with the decorator `command`, in a module of `bnet.cli.commands`:

    @command("parents", "list a variable's parents", shell=[*ON_MODEL, words("name", "X", "a name")], repl=Repl("X"))
    def parents(context: Context, name: str) -> None:
        console.result(", ".join(context.network.graph.predecessors(name)))

The shell passes its arguments by keyword, and the REPL passes the rest of the line. A failure is a `BnetError`.
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from bnet.cli.arguments import Argument, OneOf
from bnet.cli.session import Session

_Function = TypeVar("_Function", bound=Callable[..., None])


@dataclass(frozen=True)
class Repl:
    """How a command is typed at the REPL."""

    # What follows the command's name, as help shows it.
    usage: str = ""
    # The paragraph that `help COMMAND` adds.
    details: str = ""
    # Replaces the command's summary, where that fits only the shell.
    summary: str = ""
    # What Tab offers after the name: a kind of thing, or a tuple of words.
    completes: Literal["variables", "queries", "constants", "files", "models", "commands"] | tuple[str, ...] = (
        "variables"
    )
    # For a line with a syntax of its own, the function that reads it and is called in place of the command's.
    run: Callable[[Session, str], None] | None = None


@dataclass(frozen=True)
class Command:
    """A row of the table. A name with a space, such as "hmm filter", is that of a subcommand."""

    name: str
    summary: str
    function: Callable[..., None] | None
    shell: Sequence[Argument | OneOf] | None
    repl: Repl | None


COMMANDS: dict[str, Command] = {}
# The modules of `bnet.cli.commands`. Importing one enters its commands in the table, and help lists them in this order.
_TOPICS = (
    "models",
    "checking",
    "editing",
    "settings",
    "constants",
    "queries",
    "explanations",
    "decisions",
    "interactive",
    "files",
    "learning",
    "structure",
    "scoring",
    "hmm",
    "speech",
    "help",
)


def load_commands(until: str | None = None) -> dict[str, Command]:
    """Fill the table and return it. To start sooner, stop once it has the command that is named by `until`."""
    for topic in _TOPICS:
        if until in COMMANDS:
            break
        importlib.import_module(f"bnet.cli.commands.{topic}")
    return COMMANDS


def command(
    name: str, summary: str, *, shell: Sequence[Argument | OneOf] | None = None, repl: Repl | None = None
) -> Callable[[_Function], _Function]:
    """Return a decorator that enters a function in the table, for the shell, for the REPL, or for both."""

    def enter(function: _Function) -> _Function:
        COMMANDS[name] = Command(name, summary, function, shell, repl)
        return function

    return enter


def group(name: str, summary: str, *, repl: Repl | None = None) -> None:
    """Enter a command that has subcommands, and no function of its own."""
    COMMANDS[name] = Command(name, summary, None, (), repl)


def repl_commands() -> dict[str, Repl]:
    """Return the REPL's commands by name."""
    return {name: each.repl for name, each in load_commands().items() if each.repl}


def repl_help(name: str) -> tuple[str, str]:
    """Return the usage and the summary of a command of the REPL."""
    repl = repl_commands()[name]
    return f"{name} {repl.usage}".strip(), repl.summary or COMMANDS[name].summary


def run_in_repl(session: Session, name: str, text: str) -> None:
    """Run a command of the REPL on the text that follows its name."""
    function = repl_commands()[name].run or COMMANDS[name].function
    assert function is not None
    function(session, text)
