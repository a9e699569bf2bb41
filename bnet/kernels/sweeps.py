"""The layout of a sweep of blocked Gibbs sampling."""

from typing import NamedTuple

from bnet.arrays import Array

# The columns of `Sweep.buckets`. A bucket's table has a row for each configuration of its later variables, which are
# those of the block that are eliminated after it, and a column for each state of its own variable.
VARIABLE = 0
STATES, ROWS = 1, 2  # The numbers of columns and rows of the table.
MESSAGE = 3  # The offset in `logs` of the message that the bucket sends, which has an entry for each row.
TABLE = 4  # The offset in `logs` of the table.
FIRST_INPUT, FIRST_LATER = 5, 6  # Where its rows of `inputs` and of `later` begin.

# The columns of `Sweep.inputs`.
OFFSET = 0  # Where the input begins in `logs`.
FIRST_MAP, FIRST_FIXED = 1, 2  # Where its part of `maps` and its rows of `fixed` begin.


class Sweep(NamedTuple):
    """The plan for resampling every block once. The last row of `buckets` and of `inputs` only ends the one before.

    Attributes:
        blocks: (blocks + 1,) Block `b` has the buckets `blocks[b]:blocks[b + 1]`, in elimination order.
        buckets: (buckets + 1, 7) A bucket for each variable of each block.
        inputs: (inputs + 1, 3) The factors that the buckets multiply: the network's tables, and earlier messages.
        fixed: (pairs, 2) A variable outside the block, and its stride in an input.
        later: (pairs, 2) A later variable of a bucket, and its stride among the bucket's rows.
        maps: For each input, and each entry of its bucket's table, the offset of the matching entry in the input.
    """

    blocks: Array
    buckets: Array
    inputs: Array
    fixed: Array
    later: Array
    maps: Array
