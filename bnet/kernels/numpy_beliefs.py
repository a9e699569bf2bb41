"""The function of `bnet.kernels.beliefs` in NumPy, for small jobs."""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.scopes import Scopes

# No message is below this unless zeros in the tables make it 0. So a state that a belief rules out is impossible.
LOG_MESSAGE_FLOOR = -200.0
# For the same reason, no term of a sum is allowed to underflow to 0.
LOG_TERM_FLOOR = -700.0


def propagate_beliefs(scopes: Scopes, logs: Array, schedule: Array) -> tuple[Array, Array]:
    """Run loopy belief propagation, and return the logarithms of the beliefs and of the tables' messages."""
    beliefs = np.zeros((len(scopes.sizes), scopes.sizes.max()))
    messages = np.zeros((len(scopes.members), scopes.sizes.max()))
    for table in schedule:
        first, end = scopes.starts[table], scopes.starts[table + 1]
        scope = scopes.members[first:end]
        sizes = scopes.sizes[scope].tolist()
        own_beliefs = [beliefs[variable, :size] for variable, size in zip(scope, sizes, strict=True)]
        own_messages = [messages[axis, :size] for axis, size in enumerate(sizes, first)]
        for belief, message in zip(own_beliefs, own_messages, strict=True):
            np.subtract(belief, message, out=belief, where=belief > -np.inf)

        entries = logs[scopes.offsets[table] : scopes.offsets[table + 1]].reshape(sizes)
        outgoing = _outgoing_messages(entries, [_less_maximum(belief) for belief in own_beliefs])
        for belief, message, new in zip(own_beliefs, own_messages, outgoing, strict=True):
            message[:] = np.where(new > -np.inf, np.maximum(_less_maximum(new), LOG_MESSAGE_FLOOR), -np.inf)
            belief += message
    return beliefs, messages


def _outgoing_messages(entries: Array, incoming: list[Array]) -> list[Array]:
    """Return a table's message to each of its variables. All are logarithms, and `entries` has an axis for each."""
    axes = range(entries.ndim)
    aligned = [message.reshape(-1, *[1] * (entries.ndim - 1 - axis)) for axis, message in enumerate(incoming)]
    log_products = sum(aligned, entries)
    is_possible, largest_entry = log_products > -np.inf, entries.max()
    outgoing = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for axis in axes:
            terms = np.exp(np.maximum(log_products - aligned[axis] - largest_entry, LOG_TERM_FLOOR))
            other_axes = tuple(other for other in axes if other != axis)
            outgoing.append(np.log(terms.sum(axis=other_axes, where=is_possible)))
    return outgoing


def _less_maximum(logs: Array) -> Array:
    largest = logs.max()
    return np.asarray(logs - largest) if largest > -np.inf else logs.copy()
