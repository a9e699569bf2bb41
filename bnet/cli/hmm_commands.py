"""The commands on a template, which the shell and the REPL share. Importing them is slow."""

from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from bnet.api.dynamic import HMM
from bnet.api.scanning import beliefs_by_variable
from bnet.api.sequences import one_sequence
from bnet.arrays import Array
from bnet.cli import console
from bnet.cli.arguments import FIT_OPTIONS
from bnet.cli.opening import open_model
from bnet.data.columns import Column
from bnet.data.writing import is_table, write_table
from bnet.formats.registry import require_writable
from bnet.inference.temporal.forward_backward import Filter
from bnet.inference.temporal.long_run import random_sequence
from bnet.notation import columns, number_text
from bnet.render.templates import plot_beliefs

_ROWS_SHOWN = 50
_STEPS_AT_ONCE = 2**14


def hmm(arguments: Namespace) -> bool:
    act(HMM(open_model(arguments.model), arguments.name, arguments.memory_limit), arguments)
    return True


def act(model: HMM, arguments: Namespace) -> HMM:
    """The model, which `fit` changes."""
    if arguments.action == "fit":
        return _fit(model, arguments)
    _ACTIONS[arguments.action](model, arguments)
    return model


def _filter(model: HMM, arguments: Namespace) -> None:
    """A table comes out as it goes in, in memory that does not grow."""
    if arguments.output and not is_table(Path(arguments.output)):
        _put_beliefs(model, "filtered", [model.filter(_sequence(arguments))], arguments.output)
        return
    scan, sequence = Filter(model._chain), one_sequence(model._template, _sequence(arguments))
    pieces = (piece for records in sequence for piece in records.pieces(_STEPS_AT_ONCE))
    beliefs = (beliefs_by_variable(scan.chain, scan.beliefs(piece), piece) for piece in pieces)
    _put_beliefs(model, "filtered", beliefs, arguments.output)


def _smooth(model: HMM, arguments: Namespace) -> None:
    _put_beliefs(model, "smoothed", [model.smooth(_sequence(arguments))], arguments.output)


def _predict(model: HMM, arguments: Namespace) -> None:
    beliefs = model.predict(_sequence(arguments) or {}, arguments.count)
    _put_beliefs(model, "predicted", [beliefs], arguments.output, ahead=True)


def _likelihood(model: HMM, arguments: Namespace) -> None:
    console.result(f"log-likelihood {model.log_likelihood(_sequence(arguments)):.10g}")


def _viterbi(model: HMM, arguments: Namespace) -> None:
    if arguments.output and not is_table(Path(arguments.output)):
        model.draw(arguments.output, given=_sequence(arguments), show="trellis")
        return
    paths = model.best_paths(_sequence(arguments), arguments.best, beam=arguments.beam)
    if not arguments.output:
        console.result("\n".join(map(str, paths)))
        return
    content = [
        Column.coded(f"{name} {rank}" if paths[1:] else name, model.variables[name].states, positions)
        for rank, path in enumerate(paths, 1)
        for name, positions in path.positions.items()
    ]
    write_table(
        Path(arguments.output), [[Column("step", (), np.arange(len(content[0].values) if content else 0)), *content]]
    )


def _stationary(model: HMM, _: Namespace) -> None:
    rows = [
        [name * (position == 0), state, number_text(share)]
        for name, shares in model.stationary().items()
        for position, (state, share) in enumerate(zip(model.variables[name].states, shares, strict=True))
    ]
    console.result("\n".join(columns(rows)))


def _sample(model: HMM, arguments: Namespace) -> None:
    batches = random_sequence(model._chain, arguments.count, arguments.seed)
    if arguments.output:
        write_table(Path(arguments.output), batches)
    else:
        _show(batches)


def _unroll(model: HMM, arguments: Namespace) -> None:
    model.unroll(arguments.count).save(arguments.output)


def _draw(model: HMM, arguments: Namespace) -> None:
    model.draw(arguments.output, given=_sequence(arguments) or None, show=arguments.show)


def _fit(model: HMM, arguments: Namespace) -> HMM:
    if arguments.output:
        require_writable(Path(arguments.output))
    options = {name: getattr(arguments, name) for name in FIT_OPTIONS}
    only = [name.strip() for text in arguments.only for name in text.split(",")] or None
    fitted = model.fit(_sequence(arguments), only=only, **options)
    if arguments.output:
        fitted.save(arguments.output)
    console.result(str(fitted.report))
    return fitted


def _sequence(arguments: Namespace) -> str:
    return " ".join(arguments.sequence)


def _put_beliefs(
    model: HMM, title: str, pieces: Iterable[Mapping[str, Array]], output: str | None, *, ahead: bool = False
) -> None:
    """Those of the hidden variables or, for the steps ahead, of all."""
    hidden = model._chain.state_space.hidden

    def batches() -> Iterator[list[Column]]:
        first = int(ahead)
        for beliefs in pieces:
            shares = [
                Column(f"P({name} = {state})", (), values)
                for name in (beliefs if ahead or not hidden else hidden)
                for state, values in zip(model.variables[name].states, beliefs[name].T, strict=True)
            ]
            count = len(shares[0].values) if shares else 0
            yield [Column("ahead" if ahead else "step", (), first + np.arange(count)), *shares]
            first += count

    if not output:
        _show(batches())
    elif is_table(Path(output)):
        write_table(Path(output), batches())
    else:
        plot_beliefs(Path(output), title, model.variables, next(iter(pieces)), hidden)


def _show(batches: Iterable[list[Column]]) -> None:
    rows: list[tuple[str, ...]] = []
    count = 0
    for batch in batches:
        cells = [[_cell_text(column, cell) for cell in column.cells()[: _ROWS_SHOWN - len(rows)]] for column in batch]
        rows, count = [*rows, *zip(*cells, strict=True)], count + len(batch[0].values)
    more = [f"and {count - len(rows):,} more steps; -o FILE writes them all"] * (count > len(rows))
    console.result("\n".join([*columns([[column.name for column in batch], *rows]), *more]))


def _cell_text(column: Column, cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return number_text(min(cell, 1)) if column.name.startswith("P(") else f"{cell:.6g}"


_ACTIONS = {
    action.__name__.lstrip("_"): action
    for action in (_filter, _smooth, _predict, _likelihood, _viterbi, _stationary, _sample, _unroll, _draw)
}
