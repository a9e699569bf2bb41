"""The commands that write files: diagrams, pages, random cases and models."""

import re
from argparse import ArgumentTypeError
from collections.abc import Mapping, Sequence
from pathlib import Path

from bnet.api import front_end
from bnet.api.table import columns_of
from bnet.cli import arguments, console
from bnet.cli.arguments import MODEL_HELP, ON_MODEL, SET, TABLE_OUTPUT, Argument, flag, given, repeatable, whole_number
from bnet.cli.clauses import read_order, split_clauses
from bnet.cli.context import Context
from bnet.cli.opening import model_path, output_table, typed_path
from bnet.cli.session import Session
from bnet.cli.table import Repl, command, run_in_repl
from bnet.errors import ModelError, QueryError
from bnet.files import read_source, write_text
from bnet.formats.registry import WRITABLE_FORMATS, format_of
from bnet.inference.options import parse_count
from bnet.language.formatter import formatted
from bnet.render.views import UNDIRECTED_VIEWS, VIEWS, is_query, no_such_view

# A file's name may have spaces, so it is its extension that ends it.
_FILE_FIRST = re.compile(
    r"""(?P<file>"[^"]*"|'[^']*'|.+?\.(?:svg|png|pdf|dot|html?))\s+(?P<rest>.*)""", re.IGNORECASE | re.DOTALL
)
_AROUND = repeatable("--around", "VARIABLES", "show only the part near these")
_RADIUS = Argument("--radius", type=int, default=1, metavar="N", help="how many links count as near (default: 1)")


def _file_and_clauses(request: str, example: str, keywords: Sequence[str]) -> tuple[str, str, dict[str, str]]:
    """Split a line of the REPL into a file's name, what stands between that and the clauses, and the clauses."""
    if not request:
        raise QueryError(f"name a file, as in: {example}")
    match = _FILE_FIRST.fullmatch(request)
    if not match:
        return typed_path(request), "", {}
    between, clauses = split_clauses(match["rest"], keywords)
    for keyword, names in clauses.items():
        if not names:
            raise QueryError(f"name some variables after '{keyword}'")
    return typed_path(match["file"]), between, clauses


def _draw_in_repl(session: Session, request: str) -> None:
    path, view, clauses = _file_and_clauses(request, "draw model.svg", ["order", "around"])
    if not session.network.variables and not _needs_a_network(view):
        if view.isidentifier() and not clauses:
            request = f"{request.removesuffix(view)}--show {_of_a_template(view)}"
        run_in_repl(session, "hmm", f"draw -o {request}")
        return
    draw(session, path, view or None, _listed(clauses, "around"), order=clauses.get("order"))
    console.message(f"wrote {path}")


def _listed(clauses: Mapping[str, str], keyword: str) -> list[str]:
    return [clauses[keyword]] if keyword in clauses else []


def _needs_a_network(view: str | None) -> bool:
    """Return whether a view is one that the drawings of a template do not have."""
    return view in UNDIRECTED_VIEWS or is_query(view)


def _of_a_template(view: str | None) -> str | None:
    return "slices" if view == "structure" else view


def _view(text: str) -> str:
    if text not in VIEWS and not is_query(text):
        raise ArgumentTypeError(str(no_such_view(text)))
    return text


_SHOW = Argument(
    "--show",
    type=_view,
    metavar="VIEW",
    help=f'{", ".join(VIEWS)}, or "independent(A, B | C)" (default: posteriors with --given, and else structure)',
)


@command(
    "draw",
    "draw a model",
    shell=[
        *ON_MODEL,
        arguments.output("a .svg, .png, .pdf or .dot file", required=True),
        given(),
        _SHOW,
        _AROUND,
        _RADIUS,
        Argument("--order", metavar="VARIABLES", help="eliminate these first, for triangulated and junction-tree"),
    ],
    repl=Repl(
        "FILE [VIEW] [order ...] [around ...]",
        summary="write a .svg, .png, .pdf or .dot diagram",
        details="VIEW is structure, tables or posteriors or, for decisions, policy or tree.\n"
        "With evidence, the default is posteriors.\n"
        "moral, triangulated and junction-tree are the stages of a junction tree. The last two take an order.\n"
        "A query such as independent(A, B | C) is drawn with its open and blocked paths.",
        completes="files",
        run=_draw_in_repl,
    ),
)
def draw(
    context: Context, output: str, show: str | None, around: Sequence[str], radius: int = 1, order: str | None = None
) -> None:
    """Write a diagram of the model."""
    network = context.network
    if not network.variables and not _needs_a_network(show) and order is None:
        network.hmm().draw(output, given=context.given_text or None, show=_of_a_template(show))
        return
    centres, first = _centres(context, around), read_order(context, order)
    network.draw(output, given=context.evidence or None, show=show, around=centres, radius=radius, order=first)


def _page_in_repl(session: Session, request: str) -> None:
    path, between, clauses = _file_and_clauses(request, "page model.html", ["around"])
    if between:
        raise QueryError(f"a page has no views, so '{between}' does not belong here")
    page(session, path, _listed(clauses, "around"))
    console.message(f"wrote {path}")


@command(
    "page",
    "write an HTML page in which to click on states, which works without bnet",
    shell=[*ON_MODEL, arguments.output("an .html file", required=True), given(), _AROUND, _RADIUS],
    repl=Repl(
        "FILE [around VARIABLES]",
        details="The page opens with the standing evidence.",
        completes="files",
        run=_page_in_repl,
    ),
)
def page(context: Context, output: str, around: Sequence[str], radius: int = 1) -> None:
    """Write the model as an interactive page."""
    context.network.page(output, given=context.evidence, around=_centres(context, around), radius=radius)


def _centres(context: Context, around: Sequence[str]) -> list[str]:
    return [name for names in around for name in front_end.read_names(context.network, names)]


def _sample_in_repl(session: Session, request: str) -> None:
    number, _, name = request.partition(" ")
    number = number or "10"
    if not session.network.variables:
        run_in_repl(session, "hmm", f"sample -n {number} -o {name}" if name else f"sample -n {number}")
        return
    count, seed = parse_count(number), session.options.seed
    if name:
        path = typed_path(name.strip())
        sample(session, count, path, seed)
        console.message(f"wrote {path}")
    else:
        session.report(str(session.network.sample(count, given=session.evidence, seed=seed)))


@command(
    "sample",
    "draw cases from a model",
    shell=[
        *ON_MODEL,
        Argument("-n", "--count", type=whole_number, default=10, metavar="N", help="how many (default: 10)"),
        TABLE_OUTPUT,
        given("A, do(B = b)"),
        Argument("--seed", type=int, metavar="S", help="make the cases repeatable"),
    ],
    repl=Repl(
        "[N] [FILE]", summary="draw cases, and show them or write them to .csv, .tsv or .parquet", run=_sample_in_repl
    ),
)
def sample(context: Context, count: int, output: str | None, seed: int | None) -> None:
    """Write cases that are drawn from the model under the evidence."""
    network = context.network
    if network.variables or context.given_text:
        batches = network.sample_batches(count, given=context.evidence, seed=seed)
        if assumption := context.policy_line():
            console.message(assumption)
    else:
        batches = network.hmm().sample_batches(count, seed=seed)
    output_table(output, map(columns_of, batches))


@command(
    "convert",
    "write a model in another format",
    shell=[
        Argument("model", metavar="IN", help=MODEL_HELP, is_setting=True),
        Argument(
            "output", metavar="OUT", help=f"a file that ends in {', '.join(WRITABLE_FORMATS)}, with or without .gz"
        ),
        SET,
    ],
)
def convert(context: Context, output: str) -> None:
    """Write the model in another format."""
    context.network.save(output)


@command(
    "save",
    "write the model, with the statements typed here, as .bn or in another format",
    repl=Repl("FILE", completes="files"),
)
def save(session: Session, name: str) -> None:
    """Write the session's model to a file."""
    if not name:
        raise QueryError("name a file, as in: save model.bn")
    path = typed_path(name)
    network = session.network
    if session.faulty_file and session.faulty_file.resolve() == Path(path).resolve():
        session.faulty_file = None
        raise QueryError(f"{path} has an edit with errors, which is not in the model; 'save' again overwrites it")
    network.save(path)
    session.mark_saved()
    console.message(f"wrote {path}")


@command(
    "fmt",
    "lay out .bn files in the standard way",
    shell=[
        Argument("models", nargs="+", metavar="MODEL", help="a .bn file"),
        flag("--check", "change nothing, and fail if a file would change"),
    ],
)
def fmt(context: Context, models: list[str], check: bool) -> None:
    """Lay out .bn files in the standard way."""
    for name in models:
        with context.continuing_after_errors():
            path = model_path(name)
            if format_of(path) != "bn":
                raise ModelError(f"only .bn files can be formatted, and {path} is not one")
            source = read_source(path)
            text = formatted(source)
            if text == source.text:
                continue
            if check:
                console.message(f"would reformat {path}")
                context.has_failed = True
            else:
                write_text(path, text)
                console.message(f"reformatted {path}")
