"""The command that opens the REPL."""

from bnet.cli.arguments import MEMORY_LIMIT, MODEL_HELP, Argument
from bnet.cli.context import Context
from bnet.cli.repl import run_repl
from bnet.cli.session import Session
from bnet.cli.table import command


@command(
    "repl",
    "question a model at a prompt, or from a pipe",
    shell=[MEMORY_LIMIT, Argument("model", nargs="?", metavar="MODEL", help=MODEL_HELP)],
)
def repl(context: Context, model: str | None) -> None:
    """Read and run lines from a prompt or a pipe."""
    context.has_failed = not run_repl(Session(context.memory_limit), model)
