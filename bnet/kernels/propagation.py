"""Running the schedule of a junction tree, on one or more threads.

To detect underflow without looking at every entry, each table carries bounds on its positive entries, which follow
from those of its operands. When they drift too far apart, the table is rescaled and measured. If a product might
still underflow, the run gives up, and the caller can repeat the query in logarithms.
"""

import math

import numpy as np

from bnet.arrays import Array
from bnet.kernels import atomics
from bnet.kernels.compiling import kernel
from bnet.kernels.contracting import Workspace, contract, new_workspace
from bnet.kernels.tables import ENTRIES, INPUT, KIND, LEFT, OFFSET, OUTPUT, PRODUCTS, RIGHT, Schedule

# The elements of the board, an int64 array through which threads share out the chunks of a large step.
STOPPED = 0  # The caller sets this to end the run and release the workers.
_OFFERED, _CLAIMED, _FINISHED = 1, 2, 3  # Counts of chunks since the start of the run.
_TABLE, _CHUNKS = 4, 5  # The step in progress, and its number of chunks.
BOARD_SIZE = 6
_MIN_PRODUCTS_PER_CHUNK = 3000

# The columns of `bounds`. A table's positive entries lie between _LOW and _HIGH, and its true values are its entries
# times 2 ** _EXPONENT.
_LOW, _HIGH, _EXPONENT = range(3)
# Operands are rescaled if the ratio of their product's bounds is below this.
_RESCALE_BELOW = 1e-250
# A run gives up if a positive product might be below this.
_SMALLEST_SAFE = 1e-290

# The layout of a float64.
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


@kernel(allocates=True)
def propagate(
    schedule: Schedule,
    inputs: Array,
    values: Array,
    smallest_entries: Array,
    output_sizes: Array,
    memory: Array,
    board: Array,
    threads: int,
) -> float:
    """Run a schedule, and return the log-probability of the evidence, or NaN if a product might have underflowed.

    Args:
        schedule: The steps to run.
        inputs: The network's tables that the schedule reads.
        values: The entries of the network's tables, flat.
        smallest_entries: The smallest positive entry of each of the network's tables.
        output_sizes: The number of entries in the joint posterior, and then in each marginal.
        memory: (Plan.room,) Working memory. The posteriors are left in it one after another, from index 1.
        board: (BOARD_SIZE,) Zeros, shared by all the threads of a run.
        threads: The number of threads, in the one call that leads the run. Each other thread calls this function with
            0, which makes it a worker until the caller sets `board[STOPPED]`.
    """
    workspace = new_workspace(schedule)
    if threads == 0:
        while not atomics.load(board, STOPPED):
            _try_chunk(schedule, values, memory, workspace, board)
        return 0.0

    # No step writes the entries of impossible states, so the outputs begin as zeros.
    outputs_end = 1
    for size in output_sizes:
        outputs_end += size
    memory[0] = 1
    for entry in range(1, outputs_end):
        memory[entry] = 0
    bounds = np.empty((len(schedule.tables), 3))
    first_step = len(inputs) + 1
    for table in range(first_step):
        bounds[table, _LOW] = smallest_entries[inputs[table - 1]] if table > 0 else 1.0
        bounds[table, _HIGH] = 1
        bounds[table, _EXPONENT] = 0
    exponent = _run_steps(schedule, first_step, values, memory, workspace, bounds, board, threads)

    log_probability = exponent * math.log(2)
    start = 1
    for size in output_sizes:
        total = 0.0
        for entry in range(start, start + size):
            total += memory[entry]
        for entry in range(start, start + size):
            memory[entry] /= total
        is_joint = start == 1
        if is_joint:
            log_probability += np.log(total)
        start += size
    return log_probability


@kernel(allocates=False, internal=True)
def _run_steps(
    schedule: Schedule,
    first_step: int,
    values: Array,
    memory: Array,
    workspace: Workspace,
    bounds: Array,
    board: Array,
    threads: int,
) -> float:
    """Compute every table, and return the joint posterior's binary exponent, or NaN after underflow or a stop.

    `bounds`, of shape (tables, 3), is filled in up to `first_step`.
    """
    tables = schedule.tables
    joint_exponent = np.nan
    for table in range(first_step, len(tables)):
        left, right = tables[table, LEFT], tables[table, RIGHT]
        low = bounds[left, _LOW] * bounds[right, _LOW]
        high = max(bounds[left, _HIGH] * bounds[right, _HIGH], 1.0)
        if low < _RESCALE_BELOW * high:
            _rescale(tables[left], memory, bounds[left])
            _rescale(tables[right], memory, bounds[right])
        terms_per_entry = max(tables[table, PRODUCTS] / tables[table, ENTRIES], 1.0)
        bounds[table, _LOW] = bounds[left, _LOW] * bounds[right, _LOW]
        bounds[table, _HIGH] = bounds[left, _HIGH] * bounds[right, _HIGH] * terms_per_entry
        bounds[table, _EXPONENT] = bounds[left, _EXPONENT] + bounds[right, _EXPONENT]
        if bounds[table, _LOW] < _SMALLEST_SAFE or atomics.load(board, STOPPED):
            return np.nan
        # The joint posterior is the first output.
        if tables[table, KIND] == OUTPUT and np.isnan(joint_exponent):
            joint_exponent = bounds[table, _EXPONENT]

        chunks = min(threads, tables[table, PRODUCTS] // _MIN_PRODUCTS_PER_CHUNK)
        if chunks < 2:
            contract(schedule, values, memory, workspace, table, 0, 1)
        else:
            board[_TABLE] = table
            board[_CHUNKS] = chunks
            offered = atomics.fetch_and_add(board, _OFFERED, chunks) + chunks
            while atomics.load(board, _FINISHED) < offered:
                _try_chunk(schedule, values, memory, workspace, board)
    return joint_exponent


@kernel(allocates=False, internal=True)
def _try_chunk(schedule: Schedule, values: Array, memory: Array, workspace: Workspace, board: Array) -> None:
    """Claim and compute one chunk of the step in progress, if any is left.

    Chunks are not assigned in advance, so a thread that has no core to run on does not hold the others up for long.
    """
    claimed = atomics.load(board, _CLAIMED)
    offered = atomics.load(board, _OFFERED)
    if claimed < offered and atomics.compare_and_swap(board, _CLAIMED, claimed, claimed + 1):
        chunk = offered - claimed - 1
        contract(schedule, values, memory, workspace, board[_TABLE], chunk, board[_CHUNKS])
        atomics.fetch_and_add(board, _FINISHED, 1)


@kernel(allocates=False, internal=True)
def _rescale(table: Array, memory: Array, bounds: Array) -> None:
    """Scale a table by a power of 2, which is exact, so that its largest entry is in (1/2, 1], and measure its bounds.

    `table` is a row of `Schedule.tables`, and `bounds` is its row of bounds. An input is left as it is.
    """
    if table[KIND] == INPUT:
        return
    entries = memory[table[OFFSET] : table[OFFSET] + table[ENTRIES]]

    # Non-negative floats are ordered as their bits are, and a loop that compares integers can be vectorised.
    # Subtracting 1 wraps a zero round to the largest integer, so that the minimum is over the positive entries.
    bits = entries.view(np.uint64)
    one, mantissa_bits = np.uint64(1), np.uint64(_MANTISSA_BITS)
    largest, below_smallest = np.uint64(0), ~np.uint64(0)
    for entry in range(len(bits)):
        largest = max(largest, bits[entry])
        below_smallest = min(below_smallest, bits[entry] - one)
    bounds[_HIGH] = 1
    if not largest:
        bounds[_LOW] = 1
        return

    # These are ceil(log2(largest)) and floor(log2(smallest)).
    high_exponent = int(np.int64((largest - one) >> mantissa_bits)) - _EXPONENT_BIAS + 1
    low_exponent = int(np.int64((below_smallest + one) >> mantissa_bits)) - _EXPONENT_BIAS
    if high_exponent != 0:
        factor = math.ldexp(1.0, -high_exponent)
        for entry in range(len(entries)):
            entries[entry] *= factor
    bounds[_LOW] = math.ldexp(1.0, low_exponent - high_exponent)
    bounds[_EXPONENT] += high_exponent
