"""The command that checks models."""

from bnet.api import front_end
from bnet.api.static import Network
from bnet.cli import console
from bnet.cli.arguments import MEMORY_LIMIT, MODEL_HELP, SET, Argument
from bnet.cli.context import Context
from bnet.cli.session import Session
from bnet.cli.table import Repl, command
from bnet.errors import QueryError
from bnet.notation import counted


def _check_in_repl(session: Session, _: str) -> None:
    if not _run_expectations(session.model_name or "model", session.network):
        raise QueryError("not every expectation is met")


@command(
    "check",
    "report errors and warnings, and run the expect lines",
    shell=[MEMORY_LIMIT, SET, Argument("models", nargs="+", metavar="MODEL", help=MODEL_HELP)],
    repl=Repl(summary="run the model's expect lines", run=_check_in_repl),
)
def check(context: Context, models: list[str]) -> None:
    """Report the errors and warnings of models, and run their `expect` lines."""
    for name in models:
        with context.continuing_after_errors():
            if not _run_expectations(name, context.open(name)):
                context.has_failed = True


def _run_expectations(name: str, network: Network) -> bool:
    """Print how a model's `expect` lines fare, and return whether they all hold."""
    total, errors = front_end.run_expectations(network)
    for error in errors:
        console.message(error)
    status = "failed" if errors else "ok"
    tally = f"{total - len(errors)} of {counted(total, 'expectation')} met" if total else "no expectations"
    console.result(f"{name}: {status}: {front_end.summary(network)}, {tally}")
    return not errors
