"""The commands that read tables of data."""

from pathlib import Path
from typing import Any

import numpy as np

from bnet.api.dynamic import HMM
from bnet.api.static import Network
from bnet.cli import arguments, console
from bnet.cli.arguments import (
    FIT_OPTIONS,
    MEMORY_LIMIT,
    ON_MODEL,
    TABLE,
    TABLE_OUTPUT,
    Argument,
    OneOf,
    flag,
    repeatable,
    split_names,
    whole_number,
)
from bnet.cli.context import Context
from bnet.cli.opening import output_table
from bnet.cli.table import command
from bnet.data.columns import Column
from bnet.errors import QueryError
from bnet.formats.registry import require_writable
from bnet.learning.naive_bayes import BINNINGS, KINDS
from bnet.learning.validation_results import confusion_text
from bnet.notation import columns

_DEFAULT_COVERAGE = 0.95
_DEFAULT_REASONS = 3


@command(
    "fit",
    "learn the '?' tables of a model or, if it has none, all",
    shell=[
        *ON_MODEL,
        TABLE,
        arguments.output("the fitted model", required=True),
        Argument("--weights", metavar="COLUMN", help="how many cases each row stands for"),
        arguments.BY,
        *FIT_OPTIONS,
    ],
)
def fit(
    context: Context, table: str, output: str, weights: str | None, by: str | None, only: list[str], **options: Any
) -> None:
    """Learn a model's parameters from a table."""
    require_writable(Path(output))
    network = context.network
    fitted: Network | HMM
    if weights and by is not None:
        raise QueryError("--weights is for the rows of a network, and --by for the sequences of a template")
    if by is None and (network.variables or weights):
        fitted = network.fit(table, only=split_names(only), weights=weights, **options)
    else:
        fitted = network.hmm().fit(table, only=split_names(only), by=by, **options)
    fitted.save(output)
    console.result(str(fitted.report))


@command(
    "naive-bayes",
    "make a naive Bayes classifier from a table",
    shell=[
        MEMORY_LIMIT,
        TABLE,
        Argument("--target", required=True, metavar="COLUMN", help="the column of the classes"),
        arguments.output("the model", required=True),
        Argument("--alpha", type=float, default=1, metavar="A", help="added to features' counts (default: 1)"),
        Argument("--class-alpha", type=float, default=0, metavar="A", help="added to classes' (default: 0)"),
        *(repeatable(f"--{kind}", "COLUMNS", f"treat these as {kind}") for kind in KINDS),
        repeatable("--ignore", "COLUMNS", "leave these out"),
        Argument("--bins", type=whole_number, metavar="N", help="cut numbers into bins instead of fitting normals"),
        Argument("--binning", choices=BINNINGS, default="frequency", help="what the bins have equal"),
        Argument("--folds", type=whole_number, metavar="K", help="report the accuracy in K-fold cross-validation"),
    ],
)
def naive_bayes(
    context: Context,
    table: str,
    target: str,
    output: str,
    alpha: float,
    class_alpha: float,
    bins: int | None,
    binning: str,
    folds: int | None,
    **columns_by_kind: list[str],
) -> None:
    """Learn a naive Bayes classifier from a table."""
    from bnet.api.naive_bayes import NaiveBayesTraining  # It loads Arrow.

    require_writable(Path(output))
    if bins == 1 or folds == 1:
        raise QueryError("--bins and --folds take 2 or more")
    training = NaiveBayesTraining(
        table,
        target,
        columns_by_kind,
        alpha=alpha,
        class_alpha=class_alpha,
        bins=bins,
        binning=binning,
        folds=folds or 1,
    )
    training.network().save(output)
    console.result("\n".join(columns([["column", "treatment"], *training.treatments.items()])))
    console.result(str(training.report()))
    if folds:
        counts = training.confusion_matrix(context.memory_limit)
        console.result(f"accuracy in {folds}-fold cross-validation: {np.trace(counts) / counts.sum():.2%}")
        console.result(confusion_text(counts, training.classes))


@command(
    "predict",
    "score each row of a table",
    shell=[
        *ON_MODEL,
        TABLE,
        OneOf(
            Argument(
                "--target", metavar="VARIABLE", help="give its likeliest state and posterior, or its mean and spread"
            ),
            flag("--log-likelihood", "give the logarithm of the row's probability"),
            required=True,
        ),
        Argument(
            "--interval", type=float, metavar="P", help="the probability of a real target's interval (default: 0.95)"
        ),
        Argument(
            "--why",
            type=whole_number,
            nargs="?",
            const=_DEFAULT_REASONS,
            metavar="N",
            help=f"add the N cells that move each prediction most (default: {_DEFAULT_REASONS})",
        ),
        TABLE_OUTPUT,
    ],
)
def predict(
    context: Context,
    table: str,
    target: str | None,
    log_likelihood: bool,
    interval: float | None,
    why: int | None,
    output: str | None,
) -> None:
    """Write a prediction or a score for each row of a table."""
    from bnet.api import predicting  # It loads Arrow.

    network = context.network
    is_continuous = bool(target and predicting.is_continuous(network, target))
    if interval is not None and not is_continuous:
        raise QueryError("--interval is for a target that is continuous")
    if target:
        coverage = _DEFAULT_COVERAGE if interval is None else interval
        output_table(output, predicting.prediction_columns(network, table, target, coverage, why or 0))
        return
    if why is not None:
        raise QueryError("--why explains the prediction of a --target; for unusual rows, use 'bnet anomalies'")
    logarithms = network.log_likelihood_batches(table)
    output_table(output, ([Column("log_likelihood", (), batch)] for batch in logarithms))
