"""Learning a structure, for `learn` and the command line. It is not public, and slow to import."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from bnet.api.static import Network
from bnet.data.raw_tables import RawTable
from bnet.errors import BnetWarning, QueryError
from bnet.inference.engine import Engine
from bnet.kernels.loading import clock, stopping_the_clock
from bnet.language.document import Document
from bnet.learning.cross_validation import cross_validate
from bnet.learning.validation_results import CrossValidation
from bnet.model.builder import declarations_only
from bnet.model.dag import Model
from bnet.notation import listing
from bnet.structure.options import KINDS, SearchOptions

with stopping_the_clock():
    from bnet.structure import remarks
    from bnet.structure.columns import IGNORED
    from bnet.structure.constraints import Constraints, Edge
    from bnet.structure.encoding import EncodedTable, encode, encode_as
    from bnet.structure.learning import Learning


class StructureJob:
    """A table with what the user knows about it. The arguments are those of `learn`, and are checked here."""

    def __init__(
        self, table: Any, options: SearchOptions, *, require: Any, forbid: Any, tiers: Any, ignore: Any, kinds: Any
    ) -> None:
        started = clock()
        self._options = options
        self._require, self._forbid = _edges("require", require), _edges("forbid", forbid)
        self._tiers = _tiers(tiers)
        stated = _kinds(kinds, _names(ignore))
        named = [name for names in (*self._require, *self._forbid, *self._tiers) for name in names]
        self._table = encode(table, stated, [*named, options.target] if options.target else named)
        self._learning = self._learning_of(self._table, options, started)

    def network(self) -> Network:
        """Return the network that all the rows give."""
        remarks.warn_of_columns_left_out(self._table.schema)
        model, report = self._learning.run()
        return Network(Document(model), report=report)

    @property
    def was_interrupted(self) -> bool:
        """Whether Ctrl-C cut `network` short."""
        return self._learning.was_interrupted

    @property
    def rows(self) -> int:
        """The number of rows that are used."""
        return self._table.rows

    @property
    def has_continuous_variables(self) -> bool:
        return len(self._table.schema.scales) > 0

    def variable_name(self, column: str) -> str:
        """Return the name of the variable that a column has become, or raise QueryError."""
        schema = self._table.schema
        return schema.variables[Constraints(schema).position(column)].name

    def cross_validation(self, target: str, folds: int, memory_limit: int) -> CrossValidation:
        """Return how well a variable is predicted by networks whose graphs and tables never saw the row."""
        schema, options = self._table.schema, replace(self._options, bootstrap=0)

        def train(rows: RawTable) -> Model:
            learning = self._learning_of(encode_as(schema, rows), options, clock())
            with warnings.catch_warnings(action="ignore", category=BnetWarning):
                model, _ = learning.run()
            if learning.was_interrupted:
                raise KeyboardInterrupt
            return model

        engine = Engine(declarations_only(schema.variables), memory_limit)
        return cross_validate(engine, self._table.source, target, train, folds=folds, seed=options.seed)

    def _learning_of(self, table: EncodedTable, options: SearchOptions, started: float) -> Learning:
        constraints = Constraints(table.schema, self._require, self._forbid, self._tiers, options.max_parents)
        return Learning(table, constraints, options, started)


def _names(given: Any) -> list[str]:
    """Return the titles of some columns, or of one. A frame's titles need not be text."""
    if given is None:
        return []
    return [str(name) for name in given] if _is_list(given) else [str(given)]


def _is_list(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)


def _edges(option: str, given: Any) -> list[Edge]:
    if given is None:
        return []
    pairs = [_names(pair) for pair in given] if _is_list(given) else None
    if pairs is None or any(len(pair) != 2 for pair in pairs):
        raise QueryError(f"{option} takes a list of pairs of a parent and a child, such as [('A', 'B')]")
    return [(parent, child) for parent, child in pairs]


def _tiers(given: Any) -> list[list[str]]:
    if given is None:
        return []
    if not _is_list(given) or isinstance(given, set | frozenset | Mapping):
        raise QueryError("tiers takes a list of lists of columns, with the earliest first, such as [['A', 'B'], ['C']]")
    return [_names(tier) for tier in given]


def _kinds(kinds: Any, ignored: list[str]) -> dict[str, str]:
    """Return the kind of each column that the user names, which may be IGNORED."""
    if not isinstance(kinds, Mapping) or any(kind not in KINDS for kind in kinds.values()):
        raise QueryError(f"kinds maps the titles of columns to one of these: {listing(KINDS)}")
    stated = {str(title): kind for title, kind in kinds.items()}
    if both := [title for title in ignored if title in stated]:
        raise QueryError(f"the column '{both[0]}' is both ignored and given a kind")
    return stated | dict.fromkeys(ignored, IGNORED)
