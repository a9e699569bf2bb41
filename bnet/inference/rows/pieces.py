"""Taking the rows of a table in pieces that fit the memory, and blaming an error on its row."""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

from bnet.data.records import FaultyRow, Records
from bnet.diagnostics import as_query_errors
from bnet.errors import QueryError, TooLarge
from bnet.inference.limits import without_samplers

_Result = TypeVar("_Result")

_CELLS_AT_ONCE = 2**22


class TooManyRows(Exception):
    """The rows should be taken in so many pieces."""

    def __init__(self, pieces: int) -> None:
        self.pieces = pieces


def in_pieces(function: Callable[[Records], _Result], records: Records, variables: int) -> Iterator[_Result]:
    """Yield a function's result for consecutive pieces of the records, each as large as its memory allows.

    A piece that fails is halved, until the error can be raised for its first faulty row.
    """
    waiting = list(records.pieces(max(_CELLS_AT_ONCE // variables, 1)))[::-1]
    while waiting:
        piece, pieces = waiting.pop(), 2
        try:
            with without_samplers(), as_query_errors():
                result = function(piece)
        except TooManyRows as excess:
            pieces = excess.pieces
        except (QueryError, TooLarge) as error:
            if piece.count == 1:
                raise FaultyRow(piece.first, error) from None
        else:
            yield result
            continue
        waiting += list(piece.pieces(math.ceil(piece.count / pieces)))[::-1]
