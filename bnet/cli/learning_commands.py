"""The commands that read tables of data. Importing them is slow."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bnet.api.evidence import read_names
from bnet.api.static import Network
from bnet.arrays import Array
from bnet.cli import console
from bnet.cli.arguments import FIT_OPTIONS
from bnet.cli.opening import open_model, output_table
from bnet.data.columns import Column
from bnet.data.raw_tables import open_raw_table
from bnet.errors import QueryError
from bnet.formats.registry import require_writable, write_document
from bnet.language.document import Document
from bnet.learning.cross_validation import Training
from bnet.learning.feature_schema import survey
from bnet.learning.naive_bayes import KINDS, naive_selection
from bnet.learning.prediction import scores
from bnet.learning.report import Report
from bnet.notation import columns, counted


def fit(arguments: Namespace) -> bool:
    require_writable(Path(arguments.output))
    document = open_model(arguments.model)
    net, options = Network(document, arguments.memory_limit), {name: getattr(arguments, name) for name in FIT_OPTIONS}
    only = [name.strip() for text in arguments.only for name in text.split(",")] or None
    fitted = (
        net.fit(arguments.table, only=only, weights=arguments.weights, **options)
        if net.variables or arguments.weights
        else net.hmm().fit(arguments.table, only=only, **options)
    )
    fitted.save(arguments.output)
    console.result(str(fitted.report))
    return True


def naive_bayes(arguments: Namespace) -> bool:
    require_writable(Path(arguments.output))
    if (arguments.bins or 2) < 2 or (arguments.folds or 2) < 2:
        raise QueryError("--bins and --folds take 2 or more")
    sheet = open_raw_table(arguments.table, [arguments.target])
    kinds = {
        name: kind if kind in KINDS else ""
        for kind in (*KINDS, "ignore")
        for text in getattr(arguments, kind)
        for name in ([text] if text in sheet.header else text.split(","))
    }
    found = survey(sheet, arguments.target, kinds, arguments.bins, arguments.binning)
    selection = naive_selection(found.target, found.features, arguments.alpha, arguments.class_alpha)
    training = Training(sheet, selection, arguments.alpha, arguments.folds or 1)
    write_document(Path(arguments.output), Document(training.model()))
    rows, seen = training.census.rows, training.census.seen
    notes = [f"left out {counted(training.unlabelled, 'row')} without a class"] * bool(training.unlabelled)
    console.result("\n".join(columns([["column", "treatment"], *found.treatments.items()])))
    console.result(
        str(Report(rows, {name: rows - count for name, count in seen.items() if count < rows}, _notes=notes))
    )
    if arguments.folds:
        console.result(
            _confusion_text(training.confusion(arguments.memory_limit), found.target.states, arguments.folds)
        )
    return True


def predict(arguments: Namespace) -> bool:
    model = open_model(arguments.model).model
    target = arguments.target and read_names(model, [arguments.target])[0]

    def batches() -> Iterator[list[Column]]:
        for values in scores(model, arguments.table, target, arguments.memory_limit):
            if not target:
                yield [Column("log_likelihood", (), values[:, 0])]
                continue
            states = model.states(target)
            shares = [Column(f"P({target} = {state})", (), each) for state, each in zip(states, values.T, strict=True)]
            yield [Column.coded(target, states, values.argmax(axis=1)), *shares]

    output_table(arguments.output, batches())
    return True


def _confusion_text(counts: Array, states: tuple[str, ...], folds: int) -> str:
    header = ["true \\ predicted", *states, *["impossible"] * bool(counts[:, -1].any())]
    rows = [[state, *(f"{count:,}" for count in row)][: len(header)] for state, row in zip(states, counts, strict=True)]
    accuracy = f"accuracy in {folds}-fold cross-validation: {np.trace(counts) / counts.sum():.2%}"
    return "\n".join([accuracy, *columns([header, *rows])])
