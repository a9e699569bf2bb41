"""The commands that open the REPL and the language server."""

from bnet.cli.arguments import MEMORY_LIMIT, MODEL_HELP, SET, Argument, flag
from bnet.cli.commands.models import load
from bnet.cli.context import Context
from bnet.cli.repl import run_repl
from bnet.cli.session import Session
from bnet.cli.table import command
from bnet.errors import BnetError, QueryError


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


@command(
    "lsp",
    "run the language server, for an editor",
    shell=[MEMORY_LIMIT, flag("--stdio", "use the standard streams, as it does anyway; some editors add this")],
)
def lsp(context: Context, stdio: bool) -> None:
    """Speak the Language Server Protocol on the standard streams."""
    try:
        from bnet.lsp.server import serve
    except ModuleNotFoundError as error:
        remedy = "install bnet with its extra 'lsp': pip install '.[lsp]'"
        raise BnetError(f"{error.name} is missing; {remedy}") from None
    context.has_failed = not serve(context.memory_limit)
