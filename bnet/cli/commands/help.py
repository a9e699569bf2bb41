"""The commands that explain and leave the REPL."""

from bnet.cli import console
from bnet.cli.session import Session
from bnet.cli.table import Repl, command, repl_commands, repl_help
from bnet.errors import QueryError, did_you_mean
from bnet.notation import columns

_QUERY_EXAMPLES = [
    ("P(A | B = b, not C)", "a probability, or a distribution if A is not Boolean"),
    ("P(A or B | do(C)) / P(A)", "events, interventions and arithmetic"),
    ("E(X + Y | X > 2), sd(X), quantile(X, 0.9)", "expected values and spread"),
    ("P(A | each B)", "the answer under each state of B"),
    ("table(A, B | C)", "a joint distribution"),
    ("map(A, B | C), mpe(C), ml(A | C)", "the likeliest states"),
    ("independent(A, B | C)", "d-separation"),
    ("meu(), meu(Test = no)", "the maximum expected utility"),
    ("var A; P(A) = 0.5", "any statement of a model adds to it, or replaces an earlier one"),
    ("P(B | not A) = 0.2", "one row of a table"),
    ("graph A -> B -> C", "a structure without numbers"),
]


@command("help", "list the commands, or explain one", repl=Repl("[COMMAND]", completes="commands"))
def show_help(_: Session, name: str) -> None:
    """List the commands of the REPL, or explain one."""
    commands = repl_commands()
    if not name:
        console.result(_overview())
        return
    if name not in commands:
        raise QueryError(f"there is no command '{name}'{did_you_mean(name, commands)}")
    usage, summary = repl_help(name)
    console.result(f"{usage}: {summary}\n\n{commands[name].details}".rstrip())


def _overview() -> str:
    """Return examples of queries and a line for each command, with the columns of both lists aligned."""
    rows = [*_QUERY_EXAMPLES, *map(repl_help, repl_commands())]
    lines = [f"  {line}" for line in columns(rows, gap="   ")]
    lines.insert(len(_QUERY_EXAMPLES), "Commands")
    return "\n".join(["Queries and statements", *lines])


@command("quit", "leave, as Ctrl-D does", repl=Repl())
def leave(session: Session, _: str) -> None:
    """End the session."""
    session.is_over = session.may_discard("quit")
