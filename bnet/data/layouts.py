"""The columns in which a table may hold the variables of a model."""

from collections.abc import Collection, Mapping
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from bnet.data.columns import number_names
from bnet.data.frames import is_matrix
from bnet.model.dag import Model
from bnet.variables import Variable


class Layout(NamedTuple):
    """What a table may hold about each single variable of a model."""

    # The titles of its columns. Only a vector has more than one.
    titles: dict[str, list[str]]
    # The declarations of the discrete variables, and the states of those whose states are not bins.
    discrete: dict[str, Variable]
    states: dict[str, tuple[str, ...]]

    @property
    def all_titles(self) -> list[str]:
        return list(chain.from_iterable(self.titles.values()))


# Working out a layout takes as long as reading a short table.
_layouts: WeakKeyDictionary[Model, Layout] = WeakKeyDictionary()


def layout_of(model: Model, sparse_plates: Collection[str] = ()) -> Layout:
    """Return the layout of all the variables but some plates."""
    if not sparse_plates and model in _layouts:
        return _layouts[model]
    layout = Layout({}, {}, {})
    for variable in model.variables.values():
        for member in () if variable.name in sparse_plates else variable.members():
            layout.titles[member] = number_names(member, variable)
            if variable.states:
                layout.discrete[member] = variable
            if variable.states and not variable.edges:
                layout.states[member] = variable.states
    if not sparse_plates:
        _layouts[model] = layout
    return layout


def sparse_plates_in(table: Any, model: Model) -> list[str]:
    """Return the plates that a dict of columns gives whole, each as one sparse matrix."""
    if not isinstance(table, Mapping):
        return []
    matrices = [title for title in table if is_matrix(table[title])]
    return [title for title in matrices if title in model.variables and model.variables[title].index]
