"""The REPL's commands that take back, remove and edit."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from bnet.api import editing
from bnet.cli import console
from bnet.cli.opening import model_path, open_model
from bnet.cli.session import Session
from bnet.cli.table import Repl, command
from bnet.errors import BnetError, ModelError, QueryError
from bnet.files import bundled, read_source, write_text

_DEFAULT_EDITOR = "notepad" if os.name == "nt" else "vi"


@command("undo", "take back the last change of the model, the evidence or the settings", repl=Repl())
def undo(session: Session, rest: str) -> None:
    """Take back the last entry that changed anything."""
    if rest:
        raise QueryError("undo takes back one entry, and nothing follows it; repeat it to go further back")
    session.undo()


@command(
    "remove",
    "take variables, constants, tables or arrows out of the model",
    repl=Repl(
        "NAMES",
        details="For example: remove Rain, error, P(Wet), Smoking -> Tar\n"
        "A variable goes with its table and with the expect lines about it. P(Wet) is only the table.",
    ),
)
def remove(session: Session, request: str) -> None:
    """Take some names, tables and arrows out of the model."""
    network = session.model_so_far
    if network is None:
        raise QueryError("there is no model yet")
    if not request:
        raise QueryError("name a variable, a constant or a table, as in: remove Rain, or: remove P(Wet)")
    rest, warnings = editing.without(network, request, session.memory_limit)
    for warning in warnings:
        console.message(f"warning: {warning}")
    session.adopt(rest, is_edit=True)


@command(
    "edit",
    "open the model in your editor, and read it again when that closes",
    repl=Repl(
        details="The editor is the command in VISUAL or EDITOR, such as nano or 'code --wait'.\n"
        "It opens the model's own .bn file, or a copy if there is none or you have changed the model since loading it."
    ),
)
def edit(session: Session, rest: str) -> None:
    """Open the model's file, or a copy of its text, in the user's editor."""
    if rest:
        raise QueryError("edit opens the current model, and nothing follows it; to edit another, load that first")
    if path := _own_file(session):
        _run_editor(path)
        session.faulty_file = path
        session.adopt(open_model(str(path), session.memory_limit))
        session.mark_saved()
        session.faulty_file = None
    else:
        _edit_copy(session)


def _own_file(session: Session) -> Path | None:
    """Return the user's `.bn` file, if reading it again would lose nothing. It may be one that failed to load."""
    if session.model_name is None or session.constants_set:
        return None
    with suppress(ModelError):
        path, network = model_path(session.model_name), session.model_so_far
        is_the_users = path.suffix.lower() == ".bn" and path.parent != bundled("models")
        if is_the_users and (network is None or editing.is_read_from(network, path)):
            return path
    return None


def _edit_copy(session: Session) -> None:
    """Make the edited text the model. If it has errors, it is kept for the next `edit`."""
    network = session.model_so_far
    before = editing.text_of(network) if network else ""
    version, path = session.faulty_copy or (None, None)
    if version is not session.version or not (path and path.exists()):
        if path:
            console.message(f"warning: the model has changed since your last edit, whose text stays in {path}")
        descriptor, name = tempfile.mkstemp(prefix="bnet-", suffix=".bn")
        os.close(descriptor)
        path = Path(name)
        write_text(path, before)
    session.faulty_copy = session.version, path
    _run_editor(path)
    try:
        text = read_source(path).text
        if text == before:
            console.message("nothing was changed; an editor that returns at once needs an option such as --wait")
        else:
            edited, warnings = editing.network_of_text("edited model", text, session.memory_limit)
            for warning in warnings:
                console.message(warning)
            session.adopt(edited, is_edit=True)
    except ModelError as error:
        raise ModelError(f"{error}\nthe model is unchanged; 'edit' opens your text again, which is in {path}") from None
    session.faulty_copy = None
    path.unlink()


def _run_editor(path: Path) -> None:
    """Wait for the user's editor, and raise `BnetError` if it cannot start or if it fails."""
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or _DEFAULT_EDITOR
    # On a pipe, the editor must not read the entries that follow.
    keyboard = None if console.is_interactive() else subprocess.DEVNULL
    try:
        program, *options = (word.strip('"') for word in shlex.split(editor, posix=os.name != "nt"))
        status = subprocess.call([shutil.which(program) or program, *options, path.absolute()], stdin=keyboard)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BnetError(f"cannot run the editor '{editor}': {reason}; set EDITOR to yours, such as nano") from None
    if status != 0:
        raise BnetError(f"the editor '{editor}' ended with status {status}, so the model is unchanged")
