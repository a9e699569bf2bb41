"""The rows of a table on a hybrid network, as rows on a discrete one whose leaves stand for the continuous part."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import TabularCPD
from bnet.cpds.statistics import equal_groups
from bnet.data.records import FaultyRow, Records
from bnet.inference.engine import Engine
from bnet.inference.hybrid.components import Group
from bnet.inference.hybrid.given import positions_among
from bnet.inference.hybrid.leaves import likelihood_leaf
from bnet.inference.hybrid.reduction import conflicting_atoms
from bnet.inference.limits import NotExact, require_memory
from bnet.inference.rows.components import Part
from bnet.inference.rows.gaps import Gaps, pattern_keys
from bnet.inference.rows.given import GivenInRows, LinearTables, count_of
from bnet.inference.rows.grouping import parts_of
from bnet.inference.rows.pieces import TooManyRows, in_pieces
from bnet.inference.rows.planner import evaluate
from bnet.inference.rows.task import Evaluation
from bnet.model.dag import Family
from bnet.model.evidence import auxiliary_names

_Result = TypeVar("_Result")

# The most floats in the solutions of the rows that are reduced at once.
_NUMBERS_AT_ONCE = 2**25
# A likelihood is held in about so many arrays of floats at once.
_COPIES = 6


class Scored(NamedTuple):
    """A variable that has no hidden continuous parent in the rows of `given`, and is discrete or observed."""

    name: str
    given: GivenInRows
    # Its missing discrete parents, and then itself if it is missing.
    switches: Mapping[str, int]

    @property
    def rows(self) -> Array:
        return self.given.positions

    @property
    def numbers(self) -> int:
        width = len(self.given.families[self.name].parents) + len(self.given.model.states(self.name)) + 1
        return len(self.rows) * count_of(self.switches) * width * _COPIES

    def log_likelihoods(self) -> tuple[Array, Array]:
        """Return log-likelihoods and counts of atoms, as (rows, configurations). A discrete child counts as uniform."""
        given, size = self.given, len(self.given.model.states(self.name))
        if not size:
            return given.log_likelihoods(self.name)
        logs = given.log_probabilities(self.name) + math.log(size)
        if self.name not in self.switches:
            logs = logs[np.arange(given.rows), :, given.row_states[self.name]]
        logs = logs.reshape(given.rows, -1)
        return logs, np.zeros(logs.shape, int)


class RowReduction:
    """The reduction for some records and perhaps a target. Making it plans it, and `solve` does the continuous part.

    Attributes:
        factors: All that becomes a likelihood of discrete variables, in some rows each.
        is_inexact: A mask of the rows that `solve` has left out, since a table is in the way.
    """

    def __init__(self, engine: Engine, records: Records, target: str | None = None, wanted: Sequence[str] = ()) -> None:
        self.engine, self.records, self._target = engine, records, target
        self.gaps = gaps = Gaps(engine.model, records, target, wanted)
        self._tables = LinearTables(gaps)
        self._hybrid = [name for name, family in gaps.families.items() if family.distribution.is_hybrid]
        self.factors: list[Part | Scored] = [each for name in self._hybrid for each in self._scored(name)]
        self.factors += [part for cluster in gaps.clusters() for part in parts_of(self._tables, cluster)]
        self.is_inexact = np.zeros(records.count, bool)
        # The log-likelihoods of each solved factor and its counts of atoms, as (its rows, configurations).
        self._likelihoods: list[tuple[Array, Array]] = []
        self._leaf_of = _largest_scopes([each.switches for each in self.factors])
        # The scope of each leaf, its name, and its log-likelihoods in each row.
        self._scopes = {frozenset(scope): scope for scope in self._leaf_of.values() if scope}
        self._names = dict(zip(self._scopes, auxiliary_names(engine.model, "likelihood"), strict=False))
        self._logs: dict[frozenset[str], Array] = {}
        self._cases: dict[str, Array] = {}

    @property
    def numbers(self) -> int:
        """About how many floats it takes."""
        of_leaves = self.records.count * sum(map(count_of, self._scopes.values())) * _COPIES
        return of_leaves + sum(each.numbers for each in self.factors)

    @property
    def discrete_target(self) -> str | None:
        return self._target if self._target and self.engine.model.states(self._target) else None

    @property
    def has_switches(self) -> bool:
        return bool(self._scopes)

    def require_few_rows(self) -> None:
        """Have `in_pieces` take fewer rows at a time, if these need too much memory."""
        rows, pieces = self.records.count, self.numbers / min(_NUMBERS_AT_ONCE, self.engine.memory_limit / 8)
        if rows > 1 and pieces > 1:
            raise TooManyRows(min(math.ceil(1.25 * pieces), rows))

    def solve(self, groups: Mapping[str, Group], *, leaves_out_inexact: bool) -> None:
        """Find the likelihoods, with the moments of the `groups` of some variables' families."""
        self.require_few_rows()
        solved = []
        for factor in self.factors:
            try:
                self._likelihoods.append(self._log_likelihoods(factor, groups))
                solved.append(factor)
            except NotExact:
                if not leaves_out_inexact:
                    raise
                self.is_inexact[factor.rows] = True
        self.factors = solved
        self._set_leaves(_with_most_atoms(*each) for each in self._likelihoods)

    def discrete(self) -> tuple[Engine, Records]:
        """Return the discrete network and its records. Before `solve` its leaves say nothing, as for a plan."""
        model, records = self.engine.model, self.gaps.records
        discrete = [name for name in self._hybrid if model.states(name)]
        families = {name: Family((), TabularCPD.uniform(len(model.states(name)))) for name in discrete}
        absorbed = set(self._hybrid).difference(discrete)
        columns = {
            name: each for name, each in records.columns.items() if name in self.gaps.families and name not in absorbed
        }
        leaves = []
        for key, name in self._names.items():
            scope = self._scopes[key]
            leaf, families[name] = likelihood_leaf(name, scope)
            leaves.append(leaf)
            columns[name] = self._logs.get(key, np.broadcast_to(0.0, (records.count, count_of(scope))))
        reduced = replace(model.with_families(families, leaves), is_hybrid=False)
        return self.engine.on(reduced), replace(records, columns=columns)

    def evaluations(self, *, counting: bool) -> list[Evaluation]:
        """Return the evaluation of each piece of the rows, whose `cases` are only for the model's own leaves."""
        pieces = self._evaluate(*self.discrete(), self.discrete_target, counting=counting)
        if not any(atoms.any() for _, atoms in self._likelihoods):
            return pieces
        is_doubtful = _is_impossible(pieces) & ~self.is_inexact
        if not is_doubtful.any():
            return pieces
        is_possible = self._keep_to_possible_atoms(is_doubtful)
        pieces = self._evaluate(*self.discrete(), self.discrete_target, counting=counting)
        has_conflict = is_doubtful & is_possible & _is_impossible(pieces)
        if self.records.weights is not None:
            has_conflict &= self.records.weights > 0
        if has_conflict.any():
            row = int(has_conflict.argmax())
            readings = [name for name in self.gaps.continuous if self.records.present(name)[row]]
            raise FaultyRow(self.records.first + row, conflicting_atoms(readings))
        return pieces

    def _keep_to_possible_atoms(self, is_chosen: Array) -> Array:
        """In some rows, prefer atoms only among the configurations that the rest of the row allows.

        Return a mask of the rows that allow any.
        """
        self._set_leaves(np.where(logs > -np.inf, 0, logs) for logs, _ in self._likelihoods)
        engine, records = self.discrete()
        pieces = self._evaluate(engine, replace(records, weights=None), None, counting=True)
        restricted = []
        for factor, (logs, atoms) in zip(self.factors, self._likelihoods, strict=True):
            if factor.switches and atoms.any():
                is_ruled_out = is_chosen[factor.rows, None] & (self.posterior(factor) == 0)
                logs = np.where(is_ruled_out, -np.inf, logs)
            restricted.append(_with_most_atoms(logs, atoms))
        self._set_leaves(restricted)
        return ~_is_impossible(pieces)

    def _evaluate(self, engine: Engine, records: Records, target: str | None, *, counting: bool) -> list[Evaluation]:
        if target or records.columns or records.matrices:
            pieces = list(evaluate(engine, records, target=target, counting=counting))
        else:
            pieces = [Evaluation(records, np.zeros((records.count, 1)), {}, {}, [])]
        constants = self._logs[frozenset()]
        for piece in pieces:
            own = constants[piece.records.first - records.first :][: piece.records.count]
            # With a target, a constant would only cost the posterior its precision.
            piece.logs[:] += np.where(own > -np.inf, 0, own) if target else own
        for name in pieces[0].cases.keys() & self._names.values():
            self._cases[name] = np.concatenate([piece.cases.pop(name) for piece in pieces])
        return pieces

    def posterior(self, factor: Part | Scored) -> Array:
        """Return the weighted posterior of a factor's switches after counting, as (its rows, configurations)."""
        scope, weights = self._leaf_of[frozenset(factor.switches)], self.records.weights
        if not scope:
            return np.ones((len(factor.rows), 1)) if weights is None else weights[factor.rows, None]
        order = positions_among(scope, factor.switches).argsort(kind="stable")
        of_leaf = self._cases[self._names[frozenset(scope)]][np.ix_(factor.rows, order)]
        return np.asarray(of_leaf.reshape(len(factor.rows), count_of(factor.switches), -1).sum(axis=2))

    def _scored(self, name: str) -> Iterator[Scored]:
        gaps, states = self.gaps, self.engine.model.states(name)
        is_scored = gaps.needed[name]
        if not states:
            is_scored = is_scored & ~gaps.has_hidden_part(name) & ~gaps.derived.get(name, np.False_)
        rows = np.flatnonzero(is_scored)
        if not len(rows):
            return
        family = [*gaps.families[name].parents, name] if states else gaps.discrete_parents(name)
        masks = {each: gaps.missing(each)[rows] for each in family}
        for group in equal_groups(pattern_keys(masks.values(), len(rows))):
            missing = [each for each, mask in masks.items() if mask[group[0]]]
            switches = {each: size for each in missing if (size := len(gaps.model.states(each)))}
            yield Scored(name, GivenInRows(self._tables, rows[group], [name], missing), switches)

    def _log_likelihoods(self, factor: Part | Scored, groups: Mapping[str, Group]) -> tuple[Array, Array]:
        if isinstance(factor, Scored):
            require_memory(8 * factor.numbers, self.engine.memory_limit, is_exact=False)
            return factor.log_likelihoods()
        factor.solve(groups, self.engine.memory_limit)
        return factor.log_likelihoods, factor.atoms

    def _set_leaves(self, of_factors: Iterable[Array]) -> None:
        """Give each leaf the sum of its factors' log-likelihoods, and NaN in the rows where it has no factor."""
        self._logs = {frozenset(): np.zeros((self.records.count, 1))}
        for factor, logs in zip(self.factors, of_factors, strict=True):
            self._add(factor, logs)

    def _add(self, factor: Part | Scored, logs: Array) -> None:
        scope = self._leaf_of[frozenset(factor.switches)]
        key = frozenset(scope)
        if key not in self._logs:
            require_memory(8 * _COPIES * self.records.count * count_of(scope), self.engine.memory_limit, is_exact=False)
            self._logs[key] = np.full((self.records.count, count_of(scope)), np.nan)
        before = self._logs[key][factor.rows]
        self._logs[key][factor.rows] = (
            np.where(np.isnan(before), 0, before) + logs[:, positions_among(scope, factor.switches)]
        )


def reduced_pieces(
    function: Callable[[RowReduction], _Result],
    engine: Engine,
    records: Records,
    target: str | None,
    wanted: Sequence[str] = (),
) -> Iterator[_Result]:
    """Yield a function's result for the reductions of consecutive pieces of the records."""
    model = engine.model
    if model.unlearned:
        observed = [name for name in records.columns if records.present(name).any()]
        for name, family in model.ancestry([*observed, *wanted, *([target] if target else [])]).items():
            family.learned(name)  # Refuses a CPD that is still to be learned.
    return in_pieces(lambda piece: function(RowReduction(engine, piece, target, wanted)), records, len(model.names))


def _with_most_atoms(logs: Array, atoms: Array) -> Array:
    """Rule out each row's configurations that have fewer atoms than a possible one. Both are (rows, configurations)."""
    if not atoms.any():
        return logs
    most = atoms.max(axis=1, keepdims=True, where=logs > -np.inf, initial=0)
    return np.where(atoms < most, -np.inf, logs)


def _is_impossible(pieces: Sequence[Evaluation]) -> Array:
    """Return a mask of the rows that have no probability."""
    return np.concatenate([piece.logs.max(axis=1) == -np.inf for piece in pieces])


def _largest_scopes(scopes: Sequence[Mapping[str, int]]) -> dict[frozenset[str], Mapping[str, int]]:
    """Return, for each scope, one that holds it and is in no other. The empty scope stays as it is."""
    largest: list[Mapping[str, int]] = []
    found: dict[frozenset[str], Mapping[str, int]] = {frozenset(): {}}
    for scope in sorted(scopes, key=len, reverse=True):
        if (key := frozenset(scope)) not in found:
            found[key] = next((each for each in largest if each.keys() >= key), scope)
            if found[key] is scope:
                largest.append(scope)
    return found
