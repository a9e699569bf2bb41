"""The command that learns a whole network from a table."""

import csv
from itertools import pairwise
from pathlib import Path
from typing import Any

from bnet.cli import arguments, console
from bnet.cli.arguments import MEMORY_LIMIT, TABLE, Argument, repeatable, whole_number
from bnet.cli.context import Context
from bnet.cli.table import command
from bnet.errors import BnetError, QueryError
from bnet.formats.registry import format_of, require_writable
from bnet.inference.options import require_whole
from bnet.learning.criteria import BIC
from bnet.structure.options import AUTO, KINDS, SCORES, SEARCHES, TAN, SearchOptions


@command(
    "learn",
    "learn the graph and the tables of a network from a table",
    shell=[
        MEMORY_LIMIT,
        TABLE,
        arguments.output("the model", required=True),
        Argument("--search", choices=SEARCHES, default=AUTO, help="how to look for the graph (default: auto)"),
        Argument("--score", choices=SCORES, default=BIC, help="what the search maximises (default: bic)"),
        Argument("--target", metavar="COLUMN", help="the classes of the search tan, or what --folds predicts"),
        repeatable("--require", "EDGES", 'edges that the graph must have, such as "A -> B, B -> C"'),
        repeatable("--forbid", "EDGES", "edges that it must not have"),
        repeatable("--tiers", "TIERS", 'columns in order of time, such as "Age, Sex; Smokes; Cancer"'),
        Argument("--max-parents", type=int, metavar="N", help="the most parents of any variable"),
        repeatable("--ignore", "COLUMNS", "leave these out"),
        *(repeatable(f"--{kind}", "COLUMNS", f"treat these as {kind}") for kind in KINDS),
        Argument("--ess", type=float, default=1, metavar="N", help="the sample size of the BDeu prior (default: 1)"),
        Argument(
            "--bootstrap", type=int, default=0, metavar="N", help="give each edge a strength from so many samples"
        ),
        Argument("--folds", type=whole_number, metavar="K", help="cross-validate the predictions of --target"),
        Argument("--seconds", type=float, metavar="T", help="stop with the best network so far after so long"),
        Argument("--seed", type=int, default=0, metavar="S", help="for the search and the bootstrap"),
    ],
)
def learn(
    context: Context,
    table: str,
    output: str,
    target: str | None,
    folds: int | None,
    require: list[str],
    forbid: list[str],
    tiers: list[str],
    ignore: list[str],
    **keywords: Any,
) -> None:
    """Learn a network and save it. After Ctrl-C, save the best one so far."""
    path = Path(output)
    require_writable(path)
    if not path.parent.is_dir():
        raise BnetError(f"cannot save to {path}; there is no folder {path.parent}")
    if folds is not None:
        require_whole("--folds", folds, least=2)
        if target is None:
            raise QueryError("--folds needs a --target to predict")
    kinds = _kinds({kind: keywords.pop(kind) for kind in KINDS})
    is_only_predicted = folds is not None and keywords["search"] != TAN
    options = SearchOptions(target=None if is_only_predicted else target, **keywords)
    edges = {"require": _edges("--require", require), "forbid": _edges("--forbid", forbid)}
    tier_lists = [_titles([tier]) for text in tiers for tier in text.split(";")]
    if len(tier_lists) == 1:
        raise QueryError('--tiers needs two or more tiers with semicolons between them, as in "Age, Sex; Smokes"')

    from bnet.api.structure_jobs import StructureJob  # It loads Arrow and numba.

    job = StructureJob(table, options, **edges, tiers=tier_lists, ignore=_titles(ignore), kinds=kinds)
    predicted = None if target is None else job.variable_name(target)
    if job.has_continuous_variables and format_of(path) not in ("bn", "net"):
        raise BnetError(f"cannot save to {path}; only .bn and .net files can hold gaussian columns")
    if folds and folds > job.rows:
        raise QueryError(f"{job.rows:,} rows are too few for {folds:,} folds")
    network = job.network()
    network.save(output)
    console.result(str(network.report))
    if job.was_interrupted:
        raise KeyboardInterrupt
    if folds and predicted:
        console.result(str(job.cross_validation(predicted, folds, context.memory_limit)))


def _titles(texts: list[str]) -> list[str]:
    """Return the titles in some lists with commas. A title with a comma of its own stands in double quotes."""
    lines = [" ".join(text.splitlines()) for text in texts]
    return [
        title.strip() for line in lines for title in next(csv.reader([line], skipinitialspace=True)) if title.strip()
    ]


def _kinds(texts_by_kind: dict[str, list[str]]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for kind, texts in texts_by_kind.items():
        for title in _titles(texts):
            if kinds.setdefault(title, kind) != kind:
                raise QueryError(f"the column '{title}' cannot be both {kinds[title]} and {kind}")
    return kinds


def _edges(option: str, texts: list[str]) -> list[tuple[str, str]]:
    """Return the edges of paths such as `A -> B -> C, A -> D`."""
    edges: list[tuple[str, str]] = []
    for text in texts:
        groups = [_titles([part]) for part in text.replace("→", "->").split("->")]
        # Between two arrows stands one title, or the end of one path and the start of the next.
        is_valid = len(groups) > 1 and len(groups[0]) == len(groups[-1]) == 1
        if not (is_valid and all(1 <= len(group) <= 2 for group in groups)):
            raise QueryError(f"{option} takes edges in quotes, such as \"A -> B, B -> C\", and not '{text}'")
        edges += [(before[-1], after[0]) for before, after in pairwise(groups)]
    return edges
