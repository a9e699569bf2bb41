"""Loopy belief propagation (sum-product) on a factor graph, in logarithms.

It only shapes the proposals of importance sampling, so its errors cost time but bias nothing.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.numpy_beliefs import LOG_MESSAGE_FLOOR, LOG_TERM_FLOOR
from bnet.kernels.scopes import Scopes


@kernel(allocates=True)
def propagate_beliefs(scopes: Scopes, logs: Array, schedule: Array) -> tuple[Array, Array]:
    """Let each table in `schedule` in turn update its messages to its variables. `logs` has the tables' logarithms.

    Returns:
        Each variable's belief, of shape (variables, most states), and the message along each of `scopes.members` from
        the table to the variable, of shape (axes, most states). Both are unnormalised logarithms.
    """
    max_states = scopes.sizes.max()
    beliefs = np.zeros((len(scopes.sizes), max_states))
    messages = np.zeros((len(scopes.members), max_states))
    for table in schedule:
        first, end = scopes.starts[table], scopes.starts[table + 1]
        # A variable's message to the table is its belief without the table's own last message.
        incoming = np.zeros((end - first, max_states))
        for axis in range(first, end):
            variable = scopes.members[axis]
            for state in range(scopes.sizes[variable]):
                if beliefs[variable, state] > -np.inf:
                    beliefs[variable, state] -= messages[axis, state]
                incoming[axis - first, state] = beliefs[variable, state]
            _subtract_maximum(incoming[axis - first, : scopes.sizes[variable]])

        outgoing = _outgoing_messages(scopes, table, logs, incoming)
        for axis in range(first, end):
            variable = scopes.members[axis]
            message = outgoing[axis - first, : scopes.sizes[variable]]
            _subtract_maximum(message)
            for state in range(len(message)):
                is_possible = message[state] > -np.inf
                messages[axis, state] = max(message[state], LOG_MESSAGE_FLOOR) if is_possible else -np.inf
                beliefs[variable, state] += messages[axis, state]
    return beliefs, messages


@kernel(allocates=True, internal=True)
def _outgoing_messages(scopes: Scopes, table: int, logs: Array, incoming: Array) -> Array:
    """Return a table's message to each of its variables: the table times the others' messages, summed over them.

    `incoming` and the result are logarithms, of shape (table's axes, most states).
    """
    scope = scopes.members[scopes.starts[table] : scopes.starts[table + 1]]
    entries = logs[scopes.offsets[table] : scopes.offsets[table + 1]]
    largest_entry = entries.max()
    outgoing = np.zeros(incoming.shape)
    states = np.zeros(len(scope), np.int64)
    for entry in entries:
        log_product = entry
        for axis in range(len(scope)):
            log_product += incoming[axis, states[axis]]
        if log_product > -np.inf:
            for axis in range(len(scope)):
                log_term = log_product - incoming[axis, states[axis]] - largest_entry
                outgoing[axis, states[axis]] += np.exp(max(log_term, LOG_TERM_FLOOR))
        # Count on to the states of the next entry.
        for axis in range(len(scope) - 1, -1, -1):
            states[axis] += 1
            if states[axis] < scopes.sizes[scope[axis]]:
                break
            states[axis] = 0
    for axis in range(len(scope)):
        for state in range(incoming.shape[1]):
            outgoing[axis, state] = np.log(outgoing[axis, state])
    return outgoing


@kernel(allocates=True, internal=True)
def _subtract_maximum(logs: Array) -> None:
    """Shift a vector of logarithms in place so that the largest is 0, unless all are minus infinity."""
    largest = logs.max()
    if largest > -np.inf:
        for state in range(len(logs)):
            logs[state] -= largest
