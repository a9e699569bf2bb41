"""The results of the `hmm` commands with `--by`: one table for all the subjects, with their column first."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bnet.api import front_end
from bnet.api.by_variable import reasons_left_out
from bnet.api.dynamic import HMM
from bnet.cli import console
from bnet.cli.posteriors import (
    Output,
    Posteriors,
    StepTable,
    notes_on_quantiles,
    output_steps,
    output_tables,
    posterior_fields,
    posterior_tables,
)
from bnet.cli.replies import finite, print_json
from bnet.data.columns import Column, joined
from bnet.data.spelling import cell_text
from bnet.data.writing import write_table
from bnet.errors import DataError, QueryError
from bnet.notation import columns, printable

if TYPE_CHECKING:
    from bnet.api.scanning import StatePath


def output_by_subject(
    hmm: HMM, by: str, results: Mapping[Any, Posteriors], output: Output, *, is_forecast: bool = False
) -> None:
    """Print or write the posteriors over time of each subject."""
    _check(results, output)
    _say_once(f"warning: {reason}" for each in results.values() for reason in reasons_left_out(each))
    if output.json:
        _print_json(
            by, {subject: posterior_fields(hmm, each, is_forecast=is_forecast) for subject, each in results.items()}
        )
        if not output.path:
            return
    names = _shared_variables(hmm, list(results.values()), is_forecast)
    tables: list[StepTable] = []
    for posteriors in results.values():
        tables += posterior_tables(hmm, [{name: posteriors[name] for name in names}], is_forecast)
    counters = [counter for (counter,), _ in tables]
    keys = [_subject_column(by, results, [len(counter.values) for counter in counters]), joined(counters)]
    # Each variable has a list of columns for each subject.
    by_variable = zip(*(parts for _, parts in tables), strict=True)
    parts = [type(lists[0])(map(joined, zip(*lists, strict=True))) for lists in by_variable]
    output_tables([(keys, parts)], output.path)
    if is_forecast:
        _say_once(note for each in results.values() for note in notes_on_quantiles(hmm, each))


def output_log_likelihoods(by: str, results: Mapping[Any, float], output: Output) -> None:
    """Print or write the log-likelihood of each subject."""
    _check(results, output)
    subjects = _subject_column(by, results, [1] * len(results))
    if output.path:
        write_table(Path(output.path), [[subjects, Column("log_likelihood", (), np.array([*results.values()]))]])
    if output.json:
        _print_json(by, {subject: {"log_likelihood": finite(value)} for subject, value in results.items()})
    elif not output.path:
        rows = [[subject, f"{value:.10g}"] for subject, value in zip(subjects.states, results.values(), strict=True)]
        console.result("\n".join(columns([[subjects.name, "log_likelihood"], *rows])))


def output_paths(
    hmm: HMM, by: str, results: Mapping[Any, Sequence["StatePath"]], output: Output, *, is_ranked: bool
) -> None:
    """Print or write the best paths of each subject, one below the other. If `is_ranked`, a column numbers them."""
    _check(results, output)
    batches, counts = [], []
    for paths in results.values():
        count = 0
        for rank, path in enumerate(paths, 1):
            states = [Column.coded(name, hmm.variables[name].states, each) for name, each in path.positions.items()]
            steps = len(states[0].values) if states else 0
            ranks = [Column("path", (), np.full(steps, rank))] if is_ranked else []
            batches.append([*ranks, Column("step", (), np.arange(steps)), *states])
            count += steps
        counts.append(count)
    output_steps([[_subject_column(by, results, counts), *map(joined, zip(*batches, strict=True))]], output.path)


def _check(results: Mapping[Any, Any], output: Output) -> None:
    if output.is_picture:
        raise QueryError(f"--by makes a table and no picture, so {output.path} must end in .csv, .tsv or .parquet")
    if not results:
        raise DataError("the table has no rows")


def _subject_column(by: str, subjects: Iterable[Any], counts: Sequence[int]) -> Column:
    """Return a column that has each subject in so many rows."""
    names = [printable(cell_text(subject)) for subject in subjects]
    return Column.coded(printable(by), names, np.repeat(np.arange(len(names)), counts))


def _shared_variables(hmm: HMM, results: Sequence[Posteriors], is_forecast: bool) -> list[str]:
    """Return the variables to show. A subject's gaps may decide its method, and so which variables it has."""
    shown: dict[str, None] = {}
    for posteriors in results:
        shown |= dict.fromkeys(posteriors if is_forecast else front_end.variables_of_interest(hmm, posteriors))
    return [name for name in shown if all(posteriors.get(name) is not None for posteriors in results)]


def _print_json(by: str, fields: Mapping[Any, Any]) -> None:
    print_json({"by": by, "subjects": {cell_text(subject): each for subject, each in fields.items()}})


def _say_once(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        console.message(message)
