"""Opening the model that a command names, running its `expect` lines, and putting out tables."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from bnet.cli import console
from bnet.data.columns import Column
from bnet.data.writing import delimited, write_table
from bnet.diagnostics import diagnostic
from bnet.errors import ModelError, did_you_mean
from bnet.formats import registry
from bnet.inference.engine import Engine
from bnet.language.document import Document
from bnet.notation import counted
from bnet.render.text import summary


def model_path(name: str) -> Path:
    """A file if there is one by this name, and else a bundled model."""
    path = Path(os.path.expanduser(name))
    if os.path.exists(path) and not os.path.isdir(path):
        return path
    if os.path.isfile(f"{path}.bn"):
        return Path(f"{path}.bn")
    if name in registry.example_names():
        return registry.example_path(name)
    nearby = [str(each) for each in path.parent.glob("*") if registry.format_of(each) in registry.FORMATS]
    hint = did_you_mean(name, [*registry.example_names(), *nearby])
    raise ModelError(f"there is no file or bundled model '{name}'{hint}")


def open_model(name: str) -> Document:
    document = registry.read_file(model_path(name))
    for warning in document.warnings:
        console.message(warning)
    return document


def run_expectations(name: str, document: Document, engine: Engine) -> bool:
    failed = 0
    for expectation in document.expectations:
        if failure := expectation.failure(engine):
            console.message(diagnostic(expectation.span, "error", f"this does not hold: {failure}"))
            failed += 1
    total = len(document.expectations)
    verdict = f"{total - failed} of {counted(total, 'expectation')} met" if total else "no expectations"
    console.result(f"{name}: {'failed' if failed else 'ok'}: {summary(document.model)}, {verdict}")
    return not failed


def output_table(path: str | None, batches: Iterable[Sequence[Column]]) -> None:
    if path:
        write_table(Path(path), batches)
    else:
        sys.stdout.writelines(delimited(batches))
