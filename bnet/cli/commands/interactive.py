"""The command that opens the REPL."""

from bnet.cli.arguments import MEMORY_LIMIT, MODEL_HELP, SET, Argument
from bnet.cli.commands.models import load
from bnet.cli.context import Context
from bnet.cli.repl import run_repl
from bnet.cli.session import Session
from bnet.cli.table import command
from bnet.errors import QueryError


@command(
    "repl",
    "question a model at a prompt, or from a pipe",
    shell=[MEMORY_LIMIT, SET, Argument("model", nargs="?", metavar="MODEL", help=MODEL_HELP)],
)
def repl(context: Context, model: str | None) -> None:
    """Read and run lines from a prompt or a pipe."""
    session = Session(context.memory_limit)
    if context.assignments:
        if model is None:
            raise QueryError("--set needs a model")
        # A mistake here ends the command, since the entries on a pipe would get answers for the wrong values.
        load(session, model)
        session.set_constants(context.values_to_set(session.network))
        model = None
    context.has_failed = not run_repl(session, model)
