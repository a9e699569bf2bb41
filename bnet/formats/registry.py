"""Which format a file is in, and how to read and write it."""

from pathlib import Path
from typing import Any

from bnet.diagnostics import Source
from bnet.errors import BnetError, ModelError, did_you_mean
from bnet.files import bundled, read_source, write_text
from bnet.formats import bif, net, uai, xdsl, xmlbif
from bnet.language.document import Document, compile_source
from bnet.language.printer import document_source
from bnet.notation import listing

_MODULES: dict[str, Any] = {
    "bif": bif,
    "xmlbif": xmlbif,
    "bifxml": xmlbif,
    "xml": xmlbif,
    "net": net,
    "xdsl": xdsl,
    "uai": uai,
}
FORMATS = ("bn", *_MODULES)


def format_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix.removeprefix(".")


def read_file(path: Path) -> Document:
    if format_of(path) not in FORMATS:
        raise ModelError(f"cannot tell the format of {path}; its name must end in one of {_extensions()}")
    return read_text(read_source(path), format_of(path))


def read_text(source: Source, format: str) -> Document:
    format = format.lower().removeprefix(".")
    if format not in FORMATS:
        raise ModelError(f"there is no format '{format}'; the formats are {listing(FORMATS)}")
    if format != "bn" and not source.text.strip():
        raise ModelError(f"{source.name} is empty")
    if format == "bif" and source.text.lstrip().startswith("<"):
        format = "xmlbif"  # Weka gives its XML this extension.
    document: Document = compile_source(source) if format == "bn" else _MODULES[format].read(source)
    return document


def require_writable(path: Path) -> None:
    if format_of(path) not in FORMATS:
        raise BnetError(f"cannot save to {path}; its name must end in one of {_extensions()}")


def write_document(path: Path, document: Document) -> None:
    require_writable(path)
    module = _MODULES.get(format_of(path))
    write_text(path, "\n".join([*module.write(document.model), ""]) if module else document_source(document))


def example_names() -> list[str]:
    return sorted(path.stem for path in bundled("models").glob("*.bn"))


def example_path(name: str) -> Path:
    names = example_names()
    if name not in names:
        hint = did_you_mean(name, names) or f"; they are {listing(names, limit=50)}"
        raise ModelError(f"there is no bundled model '{name}'{hint}")
    return bundled("models") / f"{name}.bn"


def _extensions() -> str:
    return ", ".join(f".{name}" for name in FORMATS) + ", with or without .gz"
