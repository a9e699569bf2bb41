"""Finding the files that import a model, directly or not, since a new name must reach them too."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bnet.diagnostics import Source
from bnet.errors import ModelError
from bnet.language.imports import ImportReader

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
                if entry.name.lower().endswith(".bn"):
                    files.append(Path(entry))
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith(".") and Path(entry) not in starts:
                    waiting.append(Path(entry))
    return files, True


def possible_importers(imported: Sequence[Source], paths: Iterable[Path], read: ImportReader) -> Iterator[Source]:
    """Yield each file among the `paths` that has an import and the name of an `imported` file, or of another such."""
    others = []
    for path in {path.resolve(): path for path in paths}.values():
        with suppress(ModelError, OSError):
            source = read(path)
            if "import" in source.text:
                others.append(source)
    names = [Path(source.name).name for source in imported]
    for name in names:
        # Some file systems ignore case.
        for source in [source for source in others if name.casefold() in source.text.casefold()]:
            others.remove(source)
            names.append(Path(source.name).name)
            yield source
