"""Finding the models that share a file with one, since a new name must reach them too."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bnet.diagnostics import Source
from bnet.errors import ModelError
from bnet.language.imports import ImportReader
from bnet.lsp.occurrences import Occurrences
from bnet.lsp.snapshot import Snapshot

MAX_ENTRIES_SEARCHED = 100_000


def model_files(folders: Iterable[Path]) -> tuple[list[Path], bool]:
    """Return the `.bn` files in some folders and all that are not hidden below them, and whether the search ended.

    It is breadth-first, so that the nearest files are found even if an editor has a whole disk open.
    """
    waiting = list(dict.fromkeys(folder.resolve() for folder in folders))
    starts, count = set(waiting), 0
    files: list[Path] = []
    for folder in waiting:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                count += 1
                if count > MAX_ENTRIES_SEARCHED:
                    return files, False
                if entry.name.lower().endswith(".bn") and os.path.isfile(entry):
                    files.append(Path(entry))
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith(".") and Path(entry) not in starts:
                    waiting.append(Path(entry))
    return files, True


def related_models(model: Occurrences, paths: Iterable[Path], read: ImportReader) -> list[Occurrences]:
    """Return a model, and each among the `paths` that may import a file of that or of another which is returned."""
    candidates: dict[Path, Source] = {}
    for path in paths:
        with suppress(ModelError, OSError):
            if "import" in (source := read(path)).text:
                candidates[path.resolve()] = source
    candidates.pop(Path(model.snapshot.source.name).resolve(), None)
    models = [model]
    for known in models:
        # Some file systems ignore case.
        names = [Path(source.name).name.casefold() for source in known.snapshot.statements_by_file]
        for path, source in list(candidates.items()):
            if any(name in source.text.casefold() for name in names):
                del candidates[path]
                models.append(Occurrences(Snapshot(source, read)))
    return models
