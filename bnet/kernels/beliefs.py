"""Loopy belief propagation, which only guides the samplers: its errors cost time, but bias nothing."""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.scopes import Scopes

# No message is surer than this, unless zeros prove it. So a state that a belief rules out is impossible.
_LOG_FLOOR = -200.0


@kernel
def propagate_beliefs(scopes: Scopes, logs: Array, schedule: Array) -> tuple[Array, Array]:
    """In logarithms: each variable's belief, and the message from each table to each of its members."""
    beliefs = np.zeros((len(scopes.sizes), scopes.sizes.max()))
    messages = np.zeros((len(scopes.members), scopes.sizes.max()))
    for table in schedule:
        first, end = scopes.starts[table], scopes.starts[table + 1]
        incoming = np.zeros((end - first, beliefs.shape[1]))
        for member in range(first, end):
            variable = scopes.members[member]
            for state in range(scopes.sizes[variable]):
                if beliefs[variable, state] > -np.inf:
                    beliefs[variable, state] -= messages[member, state]
                incoming[member - first, state] = beliefs[variable, state]
            _shift(incoming[member - first, : scopes.sizes[variable]])
        sums = _sums(scopes, table, logs, incoming)
        for member in range(first, end):
            variable = scopes.members[member]
            message = sums[member - first, : scopes.sizes[variable]]
            _shift(message)
            for state in range(len(message)):
                is_possible = message[state] > -np.inf
                messages[member, state] = max(message[state], _LOG_FLOOR) if is_possible else -np.inf
                beliefs[variable, state] += messages[member, state]
    return beliefs, messages


@kernel
def _sums(scopes: Scopes, table: int, logs: Array, incoming: Array) -> Array:
    """For each member and state, the logarithm of the table times what the other members sent, summed."""
    members = scopes.members[scopes.starts[table] : scopes.starts[table + 1]]
    entries = logs[scopes.offsets[table] : scopes.offsets[table + 1]]
    sums, states, top = np.zeros(incoming.shape), np.zeros(len(members), np.int64), entries.max()
    for term in entries:
        for member in range(len(members)):
            term += incoming[member, states[member]]
        if term > -np.inf:
            for member in range(len(members)):
                others = term - incoming[member, states[member]] - top
                sums[member, states[member]] += np.exp(max(others, -700.0))
        for member in range(len(members) - 1, -1, -1):
            states[member] += 1
            if states[member] < scopes.sizes[members[member]]:
                break
            states[member] = 0
    for member in range(len(members)):
        for state in range(incoming.shape[1]):
            sums[member, state] = np.log(sums[member, state])
    return sums


@kernel
def _shift(logs: Array) -> None:
    largest = logs.max()
    for state in range(len(logs) if largest > -np.inf else 0):
        logs[state] -= largest
