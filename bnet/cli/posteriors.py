"""A template's posteriors over time, as the `hmm` commands print, write or plot them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bnet.api import front_end
from bnet.api.by_variable import reasons_left_out
from bnet.api.dynamic import HMM
from bnet.api.real_steps import for_chart, known_quantiles, unknown_steps
from bnet.cli import console
from bnet.cli.replies import print_json
from bnet.data.columns import Column, number_names
from bnet.data.sheet_paths import workbook_and_sheet
from bnet.data.writing import is_table, write_table
from bnet.notation import columns, counted, measured_text
from bnet.render.distributions import probability_texts
from bnet.render.templates import plot_beliefs
from bnet.variables import Variable

ROWS_SHOWN = 50
# A forecast's table has these quantiles of each real variable.
_INTERVAL = (0.05, 0.95)

Posteriors = Mapping[str, Any]


class Output(NamedTuple):
    """Where posteriors go: to a table or a chart at `path`, as JSON, or else as text."""

    path: str | None
    json: bool = False

    @property
    def is_picture(self) -> bool:
        """Whether the path is for a chart. That of a workbook is meant for a table, whose writer then refuses it."""
        return bool(self.path) and not (is_table(Path(self.path or "")) or workbook_and_sheet(self.path or ""))

    @property
    def needs_all_steps(self) -> bool:
        """Whether it takes a single batch. Otherwise steps are written as they come, in memory that does not grow."""
        return self.json or self.is_picture


def output_posteriors(
    hmm: HMM, title: str, batches: Iterable[Posteriors], output: Output, *, is_forecast: bool = False
) -> None:
    """Print, write or plot posteriors over time."""
    batches = iter(batches)
    posteriors = next(batches)
    warn_of_left_out(posteriors)
    batches = chain([posteriors], batches)
    shown = front_end.variables_of_interest(hmm, posteriors)
    if output.needs_all_steps:
        if output.json:
            print_json(posterior_fields(hmm, posteriors, is_forecast=is_forecast))
        if output.path and output.is_picture:
            plot_beliefs(Path(output.path), title, hmm.variables, for_chart(posteriors, shown), is_forecast=is_forecast)
        if output.is_picture or not output.path:
            return

    # What has been observed is of no interest, so the emitted discrete variables are shown only in a forecast.
    if not is_forecast:
        batches = ({name: batch[name] for name in shown} for batch in batches)
    output_tables(posterior_tables(hmm, batches, is_forecast), output.path)
    if is_forecast:
        for note in notes_on_quantiles(hmm, posteriors):
            console.message(note)


def output_tables(tables: Iterable["StepTable"], path: str | None) -> None:
    """Write batches of posteriors to a table file or, without one, print the first steps."""
    if path:
        write_table(Path(path), ([*keys, *(each for part in parts for each in part)] for keys, parts in tables))
    else:
        _print_tables(tables)


def posterior_fields(hmm: HMM, posteriors: Posteriors, *, is_forecast: bool = False) -> dict[str, Any]:
    """Return posteriors for JSON: each variable's `probabilities` by state, or its `mean` and `sd`."""
    fields: dict[str, Any] = {}
    for name, each in posteriors.items():
        if states := hmm.variables[name].states:
            fields[name] = {"probabilities": dict(zip(states, each.T.tolist(), strict=True))}
            continue
        fields[name] = {"mean": np.asarray(each.mean).tolist(), "sd": np.asarray(each.sd).tolist()}
        if is_forecast:
            quantiles = known_quantiles(each, _INTERVAL)
            listed = np.ma.masked_invalid(quantiles).tolist()
            fields[name]["quantiles"] = dict(zip(map(str, _INTERVAL), listed, strict=True))
    return {"posteriors": fields}


def warn_of_left_out(posteriors: Posteriors) -> None:
    """Name each variable that has no exact posterior."""
    for reason in reasons_left_out(posteriors):
        console.message(f"warning: {reason}")


def print_first_steps(header: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> None:
    """Print some rows of a table, and say how many more of the `total` there are."""
    lines = columns([header, *rows])
    if total > len(rows):
        lines.append(f"and {total - len(rows):,} more steps; -o FILE writes them all")
    console.result("\n".join(lines))


def output_steps(batches: Iterable[list[Column]], output: str | None) -> None:
    """Write one or more batches of steps to a table file or, without one, print the first steps."""
    if output:
        write_table(Path(output), batches)
        return
    header: list[str] = []
    rows: list[tuple[str, ...]] = []
    total = 0
    for batch in batches:
        header = [column.name for column in batch]
        cells = [_cell_texts(column, ROWS_SHOWN - len(rows)) for column in batch]
        rows.extend(zip(*cells, strict=True))
        total += len(batch[0].values)
    print_first_steps(header, rows, total)


def _cell_texts(column: Column, count: int) -> list[str]:
    """Return the text of a column's first cells."""
    return [f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in column.cells()[:count]]


class _Probabilities(list[Column]):
    """A column for each state of a discrete variable."""

    def texts(self, row: int) -> list[str]:
        return list(probability_texts(np.array([column.values[row] for column in self])))


class _Summaries(list[Column]):
    """The columns of one real number: its mean, its deviation, and any quantiles."""

    def texts(self, row: int) -> list[str]:
        numbers = [float(column.values[row]) for column in self]
        return ["?" if math.isnan(number) else measured_text(number, numbers[1]) for number in numbers]


# The columns that say which step a row is, and those of each variable.
StepTable = tuple[list[Column], list[_Probabilities | _Summaries]]


def notes_on_quantiles(hmm: HMM, forecast: Posteriors) -> Iterator[str]:
    """Yield a note for each real variable whose quantiles are not known at some step."""
    for name, each in forecast.items():
        if not hmm.variables[name].is_discrete and (steps := unknown_steps(each)):
            yield (
                f"note: the quantiles of {name} are not known {counted(steps[0] + 1, 'step')} ahead"
                f"{' and later' if len(steps) > 1 else ''}, where it is no mixture of a few normals; "
                "its mean and sd are exact"
            )


def posterior_tables(hmm: HMM, batches: Iterable[Posteriors], is_forecast: bool) -> Iterator[StepTable]:
    """Yield for each batch a column that numbers the steps, and the columns of each variable."""
    counter, first = ("ahead", 1) if is_forecast else ("step", 0)
    for posteriors in batches:
        parts = [
            part for name, each in posteriors.items() for part in _parts(name, hmm.variables[name], each, is_forecast)
        ]
        count = len(parts[0][0].values) if parts else 0
        yield [Column(counter, (), first + np.arange(count))], parts
        first += count


def _parts(name: str, variable: Variable, posteriors: Any, is_forecast: bool) -> Iterator[_Probabilities | _Summaries]:
    if variable.is_discrete:
        by_state = zip(variable.states, posteriors.T, strict=True)
        yield _Probabilities(Column(f"P({name} = {state})", (), values) for state, values in by_state)
        return
    quantiles = dict(zip(_INTERVAL, known_quantiles(posteriors, _INTERVAL), strict=True)) if is_forecast else {}
    for dimension, number in enumerate(number_names(name, variable)):
        arrays = {f"E({number})": posteriors.mean, f"sd({number})": posteriors.sd}
        arrays |= {f"{number} {level:.0%}": values for level, values in quantiles.items()}
        chosen = np.s_[:, dimension] if variable.dimensions else np.s_[:]
        yield _Summaries(Column(title, (), values[chosen]) for title, values in arrays.items())


def _print_tables(tables: Iterable[StepTable]) -> None:
    header: list[str] = []
    rows: list[list[str]] = []
    total = 0
    for keys, parts in tables:
        header = [column.name for column in chain(keys, *parts)]
        key_texts = [_cell_texts(column, ROWS_SHOWN - len(rows)) for column in keys]
        for row, texts in enumerate(zip(*key_texts, strict=True)):
            rows.append([*texts, *(text for part in parts for text in part.texts(row))])
        total += len(keys[0].values)
    print_first_steps(header, rows, total)
