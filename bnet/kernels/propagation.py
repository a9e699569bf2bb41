"""Planning one question on a network in flat arrays, and running the plan without losing a small number."""

import math
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels import atomics
from bnet.kernels.compiling import kernel, part
from bnet.kernels.contracting import Workspace, contract, workspace
from bnet.kernels.narrowing import Supports, possible_states, relevant_tables
from bnet.kernels.ordering import good_order
from bnet.kernels.scheduling import (
    ENTRIES,
    GIVEN,
    INTERMEDIATE,
    KIND,
    LEFT,
    OFFSET,
    ONE,
    PRODUCTS,
    RIGHT,
    Schedule,
    schedule_steps,
)
from bnet.kernels.scopes import Scopes

# The board on which threads share out the parts of a step. Parts are numbered through the whole run.
STOPPED, _OFFERED, _CLAIMED, _FINISHED, _TABLE, _PARTS, BOARD_SIZE = range(7)
_PRODUCTS_PER_PART = 3000
# A table's positive entries lie between _LOW and _HIGH, and stand for themselves times 2 to the _EXPONENT.
_LOW, _HIGH, _EXPONENT = range(3)
_WIDEST_UNCHECKED, _SMALLEST_SAFE = 1e-250, 1e-290


class Plan(NamedTuple):
    schedule: Schedule
    order: Array
    # The network's tables that the schedule reads.
    given: Array
    products: float
    # The numbers that a run needs room for. If the question is hopeless there is no schedule, and this is 0.
    room: int


@kernel
def plan(scopes: Scopes, supports: Supports, observed: Array, seen: Array, joint: Array, apart: Array) -> Plan:
    """For the joint posterior of some variables, and those of others apart, if the observed are in the states seen."""
    given = relevant_tables(scopes, (observed, joint, apart))
    states = possible_states(scopes, supports, given, observed, seen)
    order = good_order(scopes, given, states.counts, joint, 3 if len(apart) else 1)
    if order.width < 0:
        return Plan(Schedule(np.empty((0, 0), np.int64), given, given, states), given, given, order.work, 0)
    schedule, room = schedule_steps(scopes, given, states, order, joint, apart)
    products = 0.0
    for table in range(len(given) + 1, len(schedule.tables)):
        products += schedule.tables[table, PRODUCTS]
    return Plan(schedule, order.variables, given, products, room)


@kernel
def propagate(
    schedule: Schedule, values: Array, floors: Array, outputs: Array, memory: Array, board: Array, threads: int
) -> float:
    """Leave posteriors of these sizes from `memory[1]` on. Returns the log-probability, or NaN if it underflowed.

    One call leads. Others, with `threads` at 0, help it until the board says STOPPED.
    """
    work, tables = workspace(schedule), schedule.tables
    if not threads:
        while not atomics.load(board, STOPPED):
            _help(schedule, values, memory, work, board)
        return 0.0
    end = 1
    for size in outputs:
        end += size
    for entry in range(end):
        memory[entry] = entry == ONE
    bounds = np.empty((len(tables), 3))
    exponent = _lead(schedule, values, floors, memory, work, bounds, board, threads)
    start, log_probability = 1, exponent * math.log(2)
    for size in outputs:
        total = 0.0
        for entry in range(start, start + size):
            total += memory[entry]
        for entry in range(start, start + size):
            memory[entry] /= total
        log_probability += np.log(total) if start == 1 else 0.0
        start += size
    return log_probability


@part
def _lead(
    schedule: Schedule,
    values: Array,
    floors: Array,
    memory: Array,
    work: Workspace,
    bounds: Array,
    board: Array,
    threads: int,
) -> float:
    """Run the steps. Returns the exponent of the first output, or NaN."""
    tables, exponent = schedule.tables, np.nan
    for table in range(len(floors) + 1):
        bounds[table, _LOW], bounds[table, _HIGH], bounds[table, _EXPONENT] = floors[table - 1] if table else 1.0, 1, 0
    for table in range(len(floors) + 1, len(tables)):
        left, right = tables[table, LEFT], tables[table, RIGHT]
        high = max(bounds[left, _HIGH] * bounds[right, _HIGH], 1.0)
        if bounds[left, _LOW] * bounds[right, _LOW] < _WIDEST_UNCHECKED * high:
            _tighten(tables[left], memory, bounds[left])
            _tighten(tables[right], memory, bounds[right])
        terms = max(tables[table, PRODUCTS] / tables[table, ENTRIES], 1.0)
        bounds[table, _LOW] = bounds[left, _LOW] * bounds[right, _LOW]
        bounds[table, _HIGH] = bounds[left, _HIGH] * bounds[right, _HIGH] * terms
        bounds[table, _EXPONENT] = bounds[left, _EXPONENT] + bounds[right, _EXPONENT]
        if bounds[table, _LOW] < _SMALLEST_SAFE or atomics.load(board, STOPPED):
            return np.nan
        if tables[table, KIND] != INTERMEDIATE and np.isnan(exponent):
            exponent = bounds[table, _EXPONENT]
        parts = min(threads, tables[table, PRODUCTS] // _PRODUCTS_PER_PART)
        if parts < 2:
            contract(schedule, values, memory, work, table, 0, 1)
            continue
        board[_TABLE], board[_PARTS] = table, parts
        offered = atomics.add(board, _OFFERED, parts) + parts
        while atomics.load(board, _FINISHED) < offered:
            _help(schedule, values, memory, work, board)
    return exponent


@part
def _help(schedule: Schedule, values: Array, memory: Array, work: Workspace, board: Array) -> None:
    """Do a part if one is on offer. None is claimed in advance, so a thread without a core holds no one up for long."""
    number, offered = atomics.load(board, _CLAIMED), atomics.load(board, _OFFERED)
    if number < offered and atomics.replace(board, _CLAIMED, number, number + 1):
        contract(schedule, values, memory, work, board[_TABLE], offered - number - 1, board[_PARTS])
        atomics.add(board, _FINISHED, 1)


@part
def _tighten(table: Array, memory: Array, bounds: Array) -> None:
    """Bring the largest entry near 1 by a power of 2, which rounds nothing, and find the true bounds."""
    if table[KIND] == GIVEN:
        return
    entries = memory[table[OFFSET] : table[OFFSET] + table[ENTRIES]]
    # Positive floats are ordered as their bits are, and integers are compared many at a time. 0 wraps round.
    bits, largest, smallest = entries.view(np.uint64), np.uint64(0), ~np.uint64(0)
    for entry in range(len(bits)):
        largest, smallest = max(largest, bits[entry]), min(smallest, bits[entry] - np.uint64(1))
    if not largest:
        bounds[_LOW] = bounds[_HIGH] = 1
        return
    exponent = int(np.int64((largest - np.uint64(1)) >> np.uint64(52))) - 1022
    factor = math.ldexp(1.0, -exponent)
    for entry in range(len(entries) if exponent else 0):
        entries[entry] *= factor
    bounds[_LOW] = math.ldexp(1.0, int(np.int64((smallest + np.uint64(1)) >> np.uint64(52))) - 1023 - exponent)
    bounds[_HIGH], bounds[_EXPONENT] = 1, bounds[_EXPONENT] + exponent
