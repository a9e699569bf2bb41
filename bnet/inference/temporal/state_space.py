"""A template as one chain of states, with its numbers left open so that training can change them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, Replacements, RowCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.parameters import Parameters
from bnet.cpds.real_definitions import RealDefinitionCPD
from bnet.cpds.sparse import SparseTransitionCPD, TiedEmissionCPD
from bnet.model.state_diagrams import STATE, SYMBOL
from bnet.variables import Variable

# A variable, and how many steps back.
Lagged = tuple[str, int]


class EmissionModel(NamedTuple):
    """What the states emit for one variable. `rows` has each state's row, counted through all the `parameters`.

    Where each of the parameters is one row over only some of the variable's states, `columns` says which.
    """

    parameters: Sequence[Parameters]
    rows: Array
    columns: Sequence[Sequence[int]] = ()

    def cpd(self, variable: Variable, new: Replacements) -> RowCPD:
        """Return P(variable | the chain's state), with some of the parameters replaced."""
        parameter_sets = [new.get(old, old) for old in self.parameters]
        if not self.columns:
            first, *others = parameter_sets
            return RowCPD.of((len(self.rows),), self.rows, first.stack(parameter_sets) if others else first)
        table = np.zeros((len(parameter_sets), len(variable.states)))
        for row, parameters, columns in zip(table, parameter_sets, self.columns, strict=True):
            row[list(columns)] = cast(CategoricalRows, parameters).floats[0]
        return RowCPD.of((len(self.rows),), self.rows, CategoricalRows(table))


class StepFamily(NamedTuple):
    """A variable's CPD at some step, and its parents."""

    cpd: CPD
    parents: list[Lagged]


class Edges(NamedTuple):
    """The distinct pairs of a source and a target, in order, and the position among them of each path's pair."""

    sources: Array
    targets: Array
    of_path: Array


@dataclass(frozen=True, eq=False)
class StateSpace:
    """A chain of `size` states. Each path goes from a source to a target, where `size` stands for the start or end.

    The probability of a path is the product of the entries that it uses. Entries are counted through the flattened
    `transition_parameters`, and each use of one is listed in `path_of_use` and `entry_of_use`.
    """

    variables: Mapping[str, Variable]
    size: int
    has_end: bool
    sources: Array
    targets: Array
    transition_parameters: Sequence[CategoricalRows]
    path_of_use: Array
    entry_of_use: Array
    # For each hidden variable, its state in each state of the chain.
    hidden: Mapping[str, Array]
    emission_models: Mapping[str, EmissionModel]
    # For the rows of each table that stands for a compact CPD, that CPD.
    tabulated: Mapping[Parameters, CPD] = field(default_factory=dict)
    # For a hidden variable and a number of steps back, the state that each state of the chain remembers.
    earlier: Mapping[tuple[str, int], Array] = field(default_factory=dict)
    # For each state that serves only one early step, that step.
    early_steps: Mapping[int, int] = field(default_factory=dict)
    # For each variable with a hybrid CPD, its family at each early step, and then that of all later steps. If it is
    # discrete, it is hidden, and the transitions draw it uniformly: its CPD counts among the likelihoods.
    hybrid: Mapping[str, Sequence[StepFamily]] = field(default_factory=dict)
    # The real variables of a step, parents first.
    real_order: Sequence[str] = ()

    def states_of(self, name: str, lag: int) -> Array:
        """Return the state that a hidden variable had so many steps back, in each state of the chain."""
        return self.earlier[name, lag] if lag else self.hidden[name]

    @cached_property
    def derived(self) -> list[str]:
        """The real variables that `let` defines from real variables alone, each after those of its definition."""
        graph: nx.DiGraph[str] = nx.DiGraph()
        for name, families in self.hybrid.items():
            cpd, parents = families[-1]
            if isinstance(cpd, RealDefinitionCPD) and not any(cpd.sizes):
                graph.add_node(name, is_derived=True)
                graph.add_edges_from((parent, name) for parent, _ in parents if parent != name)
        return [name for name in nx.topological_sort(graph) if graph.nodes[name].get("is_derived")]

    @cached_property
    def real_parents(self) -> dict[str, int]:
        """The longest lag of each real variable that is a parent. Those that are `derived` come last, in order."""
        longest: dict[str, int] = {}
        for families in self.hybrid.values():
            for cpd, parents in families:
                for name, lag in (parents[axis] for axis in cpd.continuous_axes):
                    longest[name] = max(longest.get(name, 0), lag)
        derived = {name: longest.pop(name) for name in self.derived if name in longest}
        return longest | derived

    @cached_property
    def edges(self) -> Edges:
        pairs, edge_of_path = np.unique(self.sources * (self.size + 1) + self.targets, return_inverse=True)
        sources, targets = np.divmod(pairs, self.size + 1)
        return Edges(sources, targets, edge_of_path)


def entry_offsets(parameter_sets: Sequence[CategoricalRows]) -> dict[Parameters, int]:
    """Return where the entries of each of these parameters begin, when they are all flattened and joined."""
    offsets: dict[Parameters, int] = {}
    total = 0
    for parameters in parameter_sets:
        offsets[parameters] = total
        total += parameters.written.size
    return offsets


def sparse_state_space(
    variables: Mapping[str, Variable], transitions: SparseTransitionCPD, emissions: TiedEmissionCPD
) -> StateSpace:
    """Return the chain of an HMM whose CPDs are sparse, without ever making their full tables."""
    size, paths = len(variables[STATE].states), transitions.paths
    parameter_sets = [choice.probabilities for choice in transitions.choices]
    offsets = entry_offsets(parameter_sets)
    offset_of = {
        compiled: offsets[parameters] for compiled, parameters in zip(transitions.compiled, parameter_sets, strict=True)
    }
    # The remainder turns the boundary, which is -1, into `size`.
    sources, targets = np.array([path[:2] for path in paths]).T % (size + 1)
    path_of_use = np.repeat(np.arange(len(paths)), [len(entries) for _, _, entries in paths])
    entry_of_use = np.array(
        [offset_of[parameters] + position for _, _, entries in paths for parameters, position in entries]
    )
    columns = [emissions.columns(choice) for choice in emissions.choices] if emissions.symbols else []
    return StateSpace(
        variables,
        size,
        transitions.has_end,
        sources,
        targets,
        parameter_sets,
        path_of_use,
        entry_of_use,
        hidden={STATE: np.arange(size)},
        emission_models={SYMBOL: EmissionModel(emissions.parameters, emissions.row_of, columns)},
    )
