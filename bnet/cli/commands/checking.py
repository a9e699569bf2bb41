"""The command that checks models."""

import time

from bnet.api import editing, front_end
from bnet.api.static import Network
from bnet.cli import console
from bnet.cli.arguments import MEMORY_LIMIT, MODEL_HELP, SET, Argument, flag, given
from bnet.cli.context import Context, Invocation
from bnet.cli.opening import model_path
from bnet.cli.session import Session
from bnet.cli.table import Repl, command
from bnet.cli.watching import saves
from bnet.errors import QueryError
from bnet.notation import counted


def _check_in_repl(session: Session, _: str) -> None:
    if not _run_expectations(session.model_name or "model", session.network):
        raise QueryError("not every expectation is met")


@command(
    "check",
    "report errors and warnings, and run the expect lines",
    shell=[
        MEMORY_LIMIT,
        SET,
        Argument("models", nargs="+", metavar="MODEL", help=MODEL_HELP),
        flag("--watch", "check again whenever a model or a file that it imports is saved, until Ctrl-C"),
        Argument("-o", "--draw", dest="picture", metavar="FILE", help="also draw the model, unless it has errors"),
        given(),
        Argument("--show", metavar="VIEW", help="what the picture shows, as for 'bnet draw'"),
    ],
    repl=Repl(summary="run the model's expect lines", run=_check_in_repl),
)
def check(context: Context, models: list[str], watch: bool, picture: str | None, show: str | None) -> None:
    """Report the errors and warnings of models, and run their `expect` lines."""
    if picture and len(models) > 1:
        raise QueryError("--draw makes one picture, so it takes one model")
    if not picture and (show or context.given_text):
        raise QueryError("--show and --given are for the picture; name its file with --draw")
    if not watch:
        _check_all(context, models, picture, show)
        return
    paths = [model_path(name) for name in models]
    for _ in saves(lambda: [each for path in paths for each in editing.files_of(path)]):
        _check_all(context, models, picture, show)
        console.message(f"{time.strftime('%H:%M:%S')} waiting for the next save; Ctrl-C stops")


def _check_all(context: Context, models: list[str], picture: str | None, show: str | None) -> None:
    for name in models:
        with context.continuing_after_errors():
            model = Invocation(name, context.memory_limit, [context.given_text], context.assignments)
            if not _run_expectations(name, model.network):
                context.has_failed = True
            if picture:
                from bnet.cli.commands.files import draw  # Only a picture needs it.

                draw(model, picture, show, around=[])
                console.message(f"wrote {picture}")


def _run_expectations(name: str, network: Network) -> bool:
    """Print how a model's `expect` lines fare, and return whether they all hold."""
    total, errors = front_end.run_expectations(network)
    for error in errors:
        console.message(error)
    status = "failed" if errors else "ok"
    tally = f"{total - len(errors)} of {counted(total, 'expectation')} met" if total else "no expectations"
    console.result(f"{name}: {status}: {front_end.summary(network)}, {tally}")
    return not errors
