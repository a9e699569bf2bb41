"""The commands that judge a model by a table, or a table by a model."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bnet.api.table import columns_of
from bnet.cli import arguments, console
from bnet.cli.arguments import JSON, ON_MODEL, TABLE, Argument, whole_number
from bnet.cli.context import Context
from bnet.cli.opening import output_table
from bnet.cli.replies import finite, print_json
from bnet.cli.table import command
from bnet.data.columns import Column
from bnet.data.writing import require_table
from bnet.errors import QueryError
from bnet.learning.criteria import AIC, BDEU, BIC, LOG_LIKELIHOOD, SCORE_TITLES, SCORES
from bnet.learning.validation_results import CrossValidation
from bnet.notation import columns, counted, listing, printable

if TYPE_CHECKING:
    from bnet.learning.scoring import TableScores

_DEFAULT_FOLDS = 5
_DEFAULT_ESS = 1
_WORST_ROWS_SHOWN = 10
_LONGEST_CELL_SHOWN = 40


@command(
    "score",
    "say how well a model fits a table, or predicts one of its columns",
    shell=[
        *ON_MODEL,
        TABLE,
        Argument("--score", choices=SCORES, help="give only this score (default: all but bdeu)"),
        Argument("--ess", type=float, metavar="N", help="the prior's size, for BDeu and folds (default: 1)"),
        Argument("--target", metavar="VARIABLE", help="cross-validate its predictions, refitting in each fold"),
        Argument("--folds", type=whole_number, metavar="K", help=f"the number of folds (default: {_DEFAULT_FOLDS})"),
        Argument("--seed", type=int, metavar="S", help="for the shuffling of the rows into folds"),
        arguments.BY,
        arguments.TEMPLATE_NAME,
        JSON,
    ],
)
def score(
    context: Context,
    table: str,
    score: str | None,
    ess: float | None,
    target: str | None,
    folds: int | None,
    seed: int | None,
    by: str | None,
    name: str | None,
    json: bool,
) -> None:
    """Print the scores of a table, or the result of a cross-validation."""
    from bnet.api import scoring  # It loads Arrow.

    network = context.network
    is_for_template = by is not None or name is not None or not network.variables
    if target and is_for_template:
        raise QueryError("--target is for the rows of a network, and not for the sequences of a template")
    if ess is not None and not target and score != BDEU:
        raise QueryError("--ess is for --score bdeu, or for the folds of a --target")
    ess = _DEFAULT_ESS if ess is None else ess
    if target:
        if score:
            raise QueryError("--score is for the whole table, so it does not go with --target")
        folds = _DEFAULT_FOLDS if folds is None else folds
        print_cross_validation(network.cross_validate(table, target, folds=folds, ess=ess, seed=seed or 0), json=json)
        return
    if folds is not None or seed is not None:
        raise QueryError(f"{'--seed' if folds is None else '--folds'} needs a --target to predict")
    if score:
        names = [score]
    elif scoring.has_unlearned_tables(network):
        names = [BIC, AIC]
    else:
        names = [LOG_LIKELIHOOD, BIC, AIC]
    if is_for_template:
        result = scoring.sequence_scores(network.hmm(name), table, names, by)
    else:
        result = scoring.scores(network, table, names, ess)
    if result.impossible_rows:
        console.message(f"warning: the score is -inf because of {result.impossible_rows}")
    if json:
        _print_scores_as_json(result, names)
    else:
        console.result(_scores_text(result, names))


def _scores_text(result: "TableScores", names: Sequence[str]) -> str:
    own, maximised = result.scores.get(LOG_LIKELIHOOD), result.maximised_log_likelihood
    rows = []
    if own is not None:
        rows.append([SCORE_TITLES[LOG_LIKELIHOOD], f"{own:,.3f}"])
    if maximised is not None and (own is None or f"{own:.3f}" != f"{maximised:.3f}"):
        rows.append([SCORE_TITLES[LOG_LIKELIHOOD] if own is None else "without the prior", f"{maximised:,.3f}"])
    rows += [["parameters", f"{result.parameters:,}"], ["rows", f"{result.rows:,}"]]
    rows += [[SCORE_TITLES[name], f"{result.scores[name]:,.3f}"] for name in names if name != LOG_LIKELIHOOD]
    lines = columns(rows)
    if result.unused_columns:
        lines.append(f"columns not used: {listing(result.unused_columns)}")
    if result.latent:
        lines.append(f"never observed, and summed out: {listing(result.latent)}")
    if result.empty_rows:
        lines.append(f"left out {counted(result.empty_rows, 'row')} with nothing in them")
    return "\n".join(lines)


def _print_scores_as_json(result: "TableScores", names: Sequence[str]) -> None:
    scores = {name.replace("-", "_"): finite(result.scores[name]) for name in names}
    if result.maximised_log_likelihood is not None:
        scores["maximised_log_likelihood"] = finite(result.maximised_log_likelihood)
        scores.setdefault("log_likelihood", scores["maximised_log_likelihood"])
    counts = {"parameters": result.parameters, "rows": result.rows}
    print_json({**scores, **counts, "unused_columns": result.unused_columns, "never_observed": result.latent})


def print_cross_validation(result: CrossValidation, *, json: bool = False) -> None:
    """Print the result of a cross-validation, as text or as a line of JSON."""
    if not json:
        console.result(str(result))
        return
    fields = asdict(result)
    for name, value in fields.items():
        if isinstance(value, float):
            fields[name] = finite(value)
        elif isinstance(value, np.ndarray):
            fields[name] = value.tolist()
    print_json(fields)


@command(
    "impute",
    "fill the gaps of a table with the likeliest values",
    shell=[*ON_MODEL, TABLE, arguments.output("the filled table, as .csv, .tsv or .parquet", required=True)],
)
def impute(context: Context, table: str, output: str) -> None:
    """Write a table with its gaps filled, and say how many cells were filled in each column."""
    from bnet.api import scoring  # It loads Arrow.

    require_table(Path(output))
    result = scoring.imputation(context.network, table)
    output_table(output, [result.columns])
    total, rows = sum(result.filled.values()), len(result.columns[0].values)
    lines = [f"filled {counted(total, 'cell')} in a table of {counted(rows, 'row')}"]
    lines += columns([[f"  {printable(title)}", f"{count:,}"] for title, count in result.filled.items()])
    console.result("\n".join(lines))


@command(
    "anomalies",
    "find the surprising rows of a table, and the cell to blame in each",
    shell=[
        *ON_MODEL,
        TABLE,
        arguments.output("every row, as .csv, .tsv or .parquet (default: the worst, or CSV in a pipe)"),
    ],
)
def anomalies(context: Context, table: str, output: str | None) -> None:
    """Write how surprising each row is or, on a terminal, show the worst rows."""
    if output:
        require_table(Path(output))
        if Path(output).resolve() == Path(table).resolve():
            raise QueryError(f"the result would replace the table {table} itself; give -o another file")
    result = columns_of(context.network.anomalies(table))
    if output or not sys.stdout.isatty():
        output_table(output, [result])
    else:
        console.result(_worst_rows_text(result))


def _worst_rows_text(result: Sequence[Column]) -> str:
    cells = {column.name: column.cells() for column in result}
    surprises = cells["surprise"]
    if not len(surprises):
        return "the table has no rows"
    worst = np.argsort(-surprises, kind="stable")[:_WORST_ROWS_SHOWN]
    rows = [["row", "surprise", "column", "value", "expected", "p-value"]]
    for row in worst.tolist():
        texts = [_shortened(cells[name][row] or "") for name in ("column", "value", "expected")]
        p_value = f"{cells['p_value'][row]:.2g}" if cells["column"][row] else ""
        rows.append([str(cells["row"][row]), f"{surprises[row]:.2f}", *texts, p_value])
    median = np.median(surprises)
    footer = f"the worst {len(worst)} of {counted(len(surprises), 'row')}, whose median surprise is {median:.2f}"
    if infinite := int(np.isinf(surprises).sum()):
        footer += f"; {infinite:,} impossible or with an unknown state"
    return "\n".join([*columns(rows), footer])


def _shortened(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_CELL_SHOWN else text[: _LONGEST_CELL_SHOWN - 3] + "...")
