"""Any template as one chain of states, with its numbers left open so that training can change them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.model.blocks import Parameters, stacked
from bnet.model.state_diagrams import STATE, SYMBOL, StateDiagram
from bnet.model.tables import CategoricalRows
from bnet.variables import Variable


class EmissionModel(NamedTuple):
    """What the states emit for one variable: `rows` counts through the rows of all the blocks.

    Where a block of probabilities is over only some of the variable's states, `columns` says which.
    """

    blocks: Sequence[Parameters]
    rows: Array
    columns: Sequence[Sequence[int]] = ()

    def numbers(self, variable: Variable, new: Mapping[Parameters, Parameters]) -> Parameters:
        blocks = [new.get(block, block) for block in self.blocks]
        if not self.columns:
            return stacked(blocks)
        table = np.zeros((len(blocks), len(variable.states)))
        for row, block, columns in zip(table, blocks, self.columns, strict=True):
            assert isinstance(block, CategoricalRows)
            row[list(columns)] = block.floats[0]
        return CategoricalRows(table)


@dataclass(frozen=True, eq=False)
class StateSpace:
    """A path goes from a source to a target, where `size` stands for the start and for the end.

    Its probability is the product of the entries that it uses, which count through all the `blocks`.
    """

    variables: Mapping[str, Variable]
    size: int
    has_end: bool
    sources: Array
    targets: Array
    blocks: Sequence[Parameters]
    path_of_use: Array
    entry_of_use: Array
    # For each hidden variable, its state in each state of the chain.
    hidden: Mapping[str, Array]
    emission_models: Mapping[str, EmissionModel]

    @cached_property
    def edges(self) -> tuple[Array, Array, Array]:
        """The sources and targets of the distinct pairs, in order, and which of them each path is."""
        pairs, edge_of_path = np.unique(self.sources * (self.size + 1) + self.targets, return_inverse=True)
        return *np.divmod(pairs, self.size + 1), edge_of_path

    def labels(self) -> list[str]:
        columns = [np.array(self.variables[name].states, object)[states] for name, states in self.hidden.items()]
        return [", ".join(parts) for parts in zip(*columns, strict=True)] if columns else [""] * self.size


def entry_offsets(blocks: Sequence[Parameters]) -> dict[Parameters, int]:
    sizes = (block.written.size for block in blocks if isinstance(block, CategoricalRows))
    return dict(zip(blocks, accumulate(sizes, initial=0), strict=False))


def diagram_state_space(diagram: StateDiagram) -> StateSpace:
    flat, size = diagram.flat, diagram.size
    blocks = list(dict.fromkeys(choice.block for each in diagram.family_tree for choice in each.transitions.values()))
    offsets, rows = entry_offsets(blocks), {choice: row for row, choice in enumerate(dict.fromkeys(flat.emissions))}
    sources, targets = np.array([path[:2] for path in flat.paths]).T % (size + 1)
    columns = [[diagram.symbol.positions[each or ""] for each in choice.outcomes] for choice in rows if choice.outcomes]
    return StateSpace(
        diagram.variables,
        size,
        diagram.has_end,
        sources,
        targets,
        blocks,
        np.repeat(np.arange(len(sources)), [len(uses) for _, _, uses in flat.paths]),
        np.array([offsets[block] + entry for _, _, uses in flat.paths for block, entry in uses]),
        {STATE: np.arange(size)},
        {SYMBOL: EmissionModel([choice.block for choice in rows], np.array([*map(rows.get, flat.emissions)]), columns)},
    )
