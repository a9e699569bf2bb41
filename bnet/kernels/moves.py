"""The layout of the transitions of an HMM, and the limits within which a scaled pass over it is safe."""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array

# Where not every state can follow every other, a state that is this unlikely may be all that explains the future.
SMALLEST_SAFE_ALPHA = 1e-200
# The scaled forward pass gives up at a step whose observation is less likely than this.
SMALLEST_SAFE_TOTAL = 1e-150


class Moves(NamedTuple):
    """A transition matrix in compressed sparse row (CSR) form, of probabilities or of their logarithms.

    Reverse transitions are the transpose, in which each state lists its predecessors.

    Attributes:
        starts: (states + 1,) The edges of state `s` are `starts[s]:starts[s + 1]`.
        others: (edges,) The state at the other end of each edge.
        values: (edges,) The probability of each edge.
        matrix: (states, states) The same matrix in dense form, or shape (0, 0) if it is too sparse for that to pay.
    """

    starts: Array
    others: Array
    values: Array
    matrix: Array

    def owners(self) -> Array:
        """Return the state that lists each edge, of shape (edges,)."""
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
