"""How the kernels describe the tables of a junction tree, and the products from which they come.

A variable is known here by its rank, which is its position in the elimination order. Variables with only one
possible state have no axis.
"""

from typing import NamedTuple

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.narrowing import Domains

# The columns of `Schedule.tables`.
KIND = 0
FIRST_AXIS, END_AXIS = 1, 2  # The table's range in `Schedule.ranks` and `Schedule.strides`.
ENTRIES = 3  # The product of the numbers of possible states of its variables.
OFFSET = 4  # Where it begins: in the network's values for an INPUT, and otherwise in the working memory.
LEFT, RIGHT = 5, 6  # The operands of the step that computes it.
PRODUCTS = 7  # The number of multiplications in that step.
SUMMED_AXES = 8  # For an inner node of a contraction tree, the number of variables that it sums out.
TABLE_COLUMNS = 9

# The kinds of table. An INPUT is one of the network's tables, read in place, and an OUTPUT is a posterior. Both have
# entries for impossible states too. An INTERMEDIATE table has entries only for possible states, in C order.
INPUT, OUTPUT, INTERMEDIATE = range(3)

# Table 0 holds the scalar 1. It is the second operand of a step that needs only one, and stands for any table of ones.
ONE = 0

# Writing an entry, and reading it in the next step, takes about as long as this many multiplications.
PRODUCTS_PER_ENTRY = 8


class Schedule(NamedTuple):
    """Some tables, and the steps that compute them. A step multiplies two tables and sums into a third.

    Attributes:
        tables: (tables, TABLE_COLUMNS) First ONE, then the inputs, then the result of each step in running order.
        ranks: (axes,) The variable of each axis. Within a table, ranks rise.
        strides: (axes,) The stride of each axis of an INPUT or OUTPUT table.
        domains: The possible states of each variable, by rank.
    """

    tables: Array
    ranks: Array
    strides: Array
    domains: Domains


class Variables(NamedTuple):
    """The number of states, the possible states and the rank of each variable, by its number in the network."""

    sizes: Array
    domains: Domains
    ranks: Array


@kernel(allocates=False, internal=True)
def set_table(
    tables: Array, table: int, kind: int, first_axis: int, end_axis: int, entries: int, left: int, right: int
) -> None:
    """Fill in a table's row but for its offset. PRODUCTS is set as for a step that sums nothing out."""
    tables[table, KIND] = kind
    tables[table, FIRST_AXIS] = first_axis
    tables[table, END_AXIS] = end_axis
    tables[table, ENTRIES] = entries
    tables[table, LEFT] = left
    tables[table, RIGHT] = right
    tables[table, PRODUCTS] = entries


@kernel(allocates=False, internal=True)
def set_full_table(
    schedule: Schedule, variables: Variables, table: int, kind: int, first_axis: int, scope: Array, offset: int
) -> int:
    """Describe an INPUT or OUTPUT table, which lies at `offset` in C order, and return the offset of its end.

    The table's own offset moves to its first possible entry, so a variable with one possible state needs no axis.
    """
    ranks, strides, domains = schedule.ranks, schedule.strides, variables.domains
    end_axis = first_axis
    entries, stride, first_possible = 1, 1, 0
    for position in range(len(scope) - 1, -1, -1):
        variable = scope[position]
        first_possible += stride * domains.states[domains.starts[variable]]
        if domains.counts[variable] > 1:
            # An insertion sort keeps the axes in order of rank.
            rank = variables.ranks[variable]
            axis = end_axis
            while axis > first_axis and ranks[axis - 1] > rank:
                ranks[axis] = ranks[axis - 1]
                strides[axis] = strides[axis - 1]
                axis -= 1
            ranks[axis] = rank
            strides[axis] = stride
            end_axis += 1
            entries *= domains.counts[variable]
        stride *= variables.sizes[variable]
    set_table(schedule.tables, table, kind, first_axis, end_axis, entries, ONE, ONE)
    schedule.tables[table, OFFSET] = offset + first_possible
    return offset + stride
