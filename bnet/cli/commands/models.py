"""The commands that open and show a model."""

from bnet.api import front_end
from bnet.api.front_end import StandingEvidence
from bnet.cli import console
from bnet.cli.arguments import ON_MODEL, words
from bnet.cli.context import Context
from bnet.cli.opening import open_model, typed_path
from bnet.cli.session import Session
from bnet.cli.table import Repl, command
from bnet.errors import QueryError
from bnet.formats.registry import example_names
from bnet.notation import listing


@command("load", "open a file or a bundled model, and forget the evidence", repl=Repl("MODEL", completes="models"))
def load(session: Session, name: str) -> None:
    """Open a model in the session, and forget the evidence."""
    if not name:
        raise QueryError(f"name a file, or a bundled model: {listing(example_names(), 50)}")
    if not session.may_discard("load"):
        return
    path = typed_path(name)
    if session.model_so_far is None:
        # Named before it is read, so that a faulty first model can be mended and reloaded.
        session.model_name = path
    network = open_model(path, session.memory_limit)
    session.model_name = path
    session.standing, session.constants_set = StandingEvidence(), []
    session.adopt(network)


@command("reload", "read the file again, and keep the evidence that still fits", repl=Repl())
def reload(session: Session, _: str) -> None:
    """Read the session's model again, and keep the evidence that still fits."""
    if session.model_name is None:
        raise QueryError("no file has been loaded")
    if not session.may_discard("reload"):
        return
    session.adopt(open_model(session.model_name, session.memory_limit))
    session.faulty_file = None
    if session.constants_set:
        console.message(f"warning: the file's values replace those that were set for {listing(session.constants_set)}")
        session.constants_set = []


@command(
    "show",
    "list the variables and count the parameters, or show the tables of these",
    shell=[*ON_MODEL, words("names", "VARIABLES", 'such as "A, B"', required=False)],
    repl=Repl("[VARIABLES]"),
)
def show(context: Context, names: str) -> None:
    """Print the model's variables and its count of parameters, or the CPDs of those that are named."""
    if not names:
        network = context.network
        lines = [front_end.overview(network), str(network.count_parameters()), context.given_line()]
        console.result("\n".join(filter(None, lines)))
        return
    network = context.network_with_tables_of(names)
    for name in front_end.read_names(network, names):
        console.result(front_end.definition(network, name))
