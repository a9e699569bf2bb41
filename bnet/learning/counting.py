"""The sufficient statistics of a network from some records: counted in complete cases, or expected for EM."""

import functools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import RowCPD
from bnet.cpds.deterministic import DeterministicCPD
from bnet.cpds.hybrid import HybridCPD
from bnet.cpds.parameters import Parameters, learning_of
from bnet.cpds.statistics import Moments, Statistic
from bnet.data.records import Records
from bnet.inference.engine import Engine
from bnet.inference.exact.sparse_plates import SparsePlate
from bnet.inference.rows.planner import evaluate, require_possible
from bnet.inference.rows.task import Evaluation
from bnet.kernels.threads import in_threads
from bnet.learning.statistics import Statistics, all_parameters
from bnet.model.dag import Family, Model

if TYPE_CHECKING:
    from bnet.inference.rows.hybrid import RowReduction

_FEWEST_ROWS_FOR_THREADS = 2**14
_FAMILIES_IN_A_JOB = 2


@dataclass
class CompleteCaseStatistics:
    """What the complete cases of each family say, and whether that is all that there is to learn."""

    statistics: Statistics[int] = field(default_factory=Statistics)
    # The moments of all the values of a density, where some lack their parents. EM starts on their scale.
    overall: Statistics[int] = field(default_factory=Statistics)
    # In a hybrid network, the moments of all the values of each continuous variable.
    of_variables: Statistics[str] = field(default_factory=Statistics)
    rows: int = 0
    empty_rows: int = 0
    # How often each variable is observed.
    seen: Counter[str] = field(default_factory=Counter)
    needs_em: bool = False

    def absorb(self, other: "CompleteCaseStatistics") -> None:
        """Add those of more records to these."""
        self.statistics.absorb(other.statistics)
        self.overall.absorb(other.overall)
        self.of_variables.absorb(other.of_variables)
        self.rows += other.rows
        self.empty_rows += other.empty_rows
        self.seen.update(other.seen)
        self.needs_em |= other.needs_em


def complete_case_statistics(model: Model, learned: Collection[str], records: Records) -> CompleteCaseStatistics:
    """Count the cases in which a variable of the `learned` families is observed together with all its parents.

    A missing value with no observed descendant says nothing, so only one above an observation calls for EM.
    """
    if not model.is_hybrid:
        return _of_complete_cases(model, learned, with_gates_filled(model, records))
    from bnet.inference.rows.gaps import Gaps
    from bnet.inference.rows.pieces import in_pieces

    total = CompleteCaseStatistics()
    for part in in_pieces(lambda piece: _of_complete_cases(model, learned, Gaps(model, piece).records), records, 1):
        total.absorb(part)
    for name, values in records.columns.items():
        if values.ndim > 1:
            total.of_variables.add(name, Moments.of_values(values[records.present(name)]))
    return total


def _of_complete_cases(model: Model, learned: Collection[str], records: Records) -> CompleteCaseStatistics:
    positions = _positions(model)
    present = {name: records.present(name) for name in records.columns}
    seen = Counter({name: int(np.count_nonzero(rows)) for name, rows in present.items()})
    if records.matrices or records.count in seen.values():
        is_used = np.ones(records.count, bool)
    else:
        is_used = functools.reduce(np.logical_or, present.values(), np.zeros(records.count, bool))
    used_rows = int(np.count_nonzero(is_used))
    result = CompleteCaseStatistics(rows=used_rows, empty_rows=records.count - used_rows, seen=seen)

    def of_families(names: Sequence[str]) -> CompleteCaseStatistics:
        part = CompleteCaseStatistics()
        for name in names:
            is_plate = name in records.matrices
            family = model.families[name] if is_plate else model.family(name)
            is_complete = is_observed = is_used if is_plate else present[name]
            for parent in family.parents:
                if seen[parent] < records.count:
                    is_complete = is_complete & (present[parent] if parent in present else records.present(parent))
            lacks_parents = is_complete is not is_observed and bool((is_complete != is_observed).any())
            part.needs_em |= lacks_parents

            family_name = name if name in model.families else model.declared_name(name)
            if family_name not in learned:
                continue
            cpd = family.distribution
            if cpd.is_hybrid:
                (rows,) = cpd.parameters
                part.needs_em |= rows.has_latent_components
                part.statistics.add(positions[rows], _complete_regression(name, family, records, is_complete))
                continue
            if not isinstance(cpd, RowCPD):
                # Its parameters describe auxiliary variables, which no case observes.
                part.needs_em = True
                continue
            part.needs_em |= cpd.rows.has_latent_components
            with learning_of(name):
                part.statistics.add(positions[cpd.rows], _counted(model, name, family, records, is_complete))
                if lacks_parents and not is_plate and not cpd.rows.is_discrete:
                    overall = cpd.densities.rows.overall_moments(records.columns[name][is_observed])
                    part.overall.add(positions[cpd.rows], overall)
        return part

    names = [*records.columns, *records.matrices]
    # With few rows, NumPy's calls are too short to leave the GIL to another thread.
    names_in_a_job = _FAMILIES_IN_A_JOB if records.count >= _FEWEST_ROWS_FOR_THREADS else len(names) + 1
    jobs = (names[first : first + names_in_a_job] for first in range(0, len(names), names_in_a_job))
    for part in in_threads(of_families, jobs):
        result.absorb(part)
    return result


def expected_statistics(engine: Engine, learned: Collection[str], records: Records) -> Statistics[int]:
    """Return the statistics that the records are expected to have under the model, which is the E-step of EM."""
    model, statistics = engine.model, Statistics[int]()
    if not model.is_hybrid:
        return _of_evaluations(engine, evaluate(engine, with_gates_filled(model, records), counting=True))
    from bnet.inference.rows.hybrid import reduced_pieces

    for part in reduced_pieces(functools.partial(_expected_in_hybrid, learned), engine, records, None):
        statistics.absorb(part)
    return statistics


def _expected_in_hybrid(learned: Collection[str], reduction: "RowReduction") -> Statistics[int]:
    from bnet.learning.hybrid_counting import expected_of_factors, groups_to_learn

    engine, records, positions = reduction.engine, reduction.records, _positions(reduction.engine.model)
    groups = groups_to_learn(reduction.gaps, learned)
    reduction.solve(groups, leaves_out_inexact=False)
    pieces = reduction.evaluations(counting=True)
    require_possible(engine, records, np.concatenate(list(map(_weighed_logs, pieces))))
    statistics = _of_evaluations(engine, pieces)
    for parameters, statistic in expected_of_factors(reduction, groups):
        statistics.add(positions[parameters], statistic)
    return statistics


def _of_evaluations(engine: Engine, pieces: Iterable[Evaluation]) -> Statistics[int]:
    model = engine.model
    statistics, positions = Statistics[int](), _positions(model)
    for piece in pieces:
        logs, weights = _weighed_logs(piece), piece.records.weights
        require_possible(engine, piece.records, logs)
        statistics.log_likelihood += float((np.ones(len(logs)) if weights is None else weights) @ logs)
        for table, counts in piece.counts.items():
            if table.rows in positions:
                statistics.add(positions[table.rows], table.expected_counts(counts)[0])
        for name in piece.cases:
            parameters, statistic = _expected_of_leaf(model, name, piece)
            statistics.add(positions[parameters], statistic)
    return statistics


def _weighed_logs(piece: Evaluation) -> Array:
    """Return the log-likelihood of each row, or 0 for one that has no weight."""
    weights = piece.records.weights
    return piece.logs[:, 0] if weights is None else np.where(weights > 0, piece.logs[:, 0], 0)


def states_in(names: Collection[str], records: Records) -> set[int]:
    """Return the positions of the states in which the records show any of these single discrete variables."""
    columns = (records.columns[name] for name in names if name in records.columns)
    # A sequence with virtual evidence has log-weights, and shows each state that they allow.
    shown = (column[column >= 0] if column.ndim == 1 else np.nonzero(column > -np.inf)[1] for column in columns)
    return {state for states in shown for state in np.unique(states).tolist()}


def with_gates_filled(model: Model, records: Records) -> Records:
    """Return the records with the state of each `let` variable filled in wherever all its inputs are observed."""
    if all(family.distribution.definition is None for family in model.families.values()):
        return records
    columns = dict(records.columns)
    for name, family in model.ancestry(name for name in model.discrete if name not in columns).items():
        cpd = family.distribution
        if not isinstance(cpd, DeterministicCPD) or not all(parent in columns for parent in family.parents):
            continue
        inputs = [columns[parent] for parent in family.parents]
        states = cpd.results([column.clip(0) for column in inputs], records.count)
        given = columns.get(name, np.array(-1))
        can_be_filled = (given < 0) & (np.min(inputs, axis=0, initial=0) >= 0)
        columns[name] = np.where(can_be_filled, states, given).astype(np.min_scalar_type(-len(cpd.values)))
    return replace(records, columns=columns)


def _complete_regression(name: str, family: Family, records: Records, is_complete: Array) -> Statistic:
    """Return the statistics of a variable with continuous parents in its complete cases."""
    cpd, count = family.distribution, int(np.count_nonzero(is_complete))
    assert isinstance(cpd, HybridCPD)
    if count == 0:
        return cpd.parameters[0].empty_statistics()
    chosen = slice(None) if count == records.count else is_complete
    parents = [records.columns[parent][chosen].reshape(count) for parent in family.parents]
    weights = None if records.weights is None else records.weights[chosen]
    return cpd.statistics(parents, records.columns[name][chosen], weights)


def _positions(model: Model) -> dict[Parameters, int]:
    return {parameters: position for position, parameters in enumerate(all_parameters(model))}


def _counted(model: Model, name: str, family: Family, records: Records, is_complete: Array) -> Statistic:
    """Return the statistics of one variable, or of a plate that is a sparse matrix, in its complete cases."""
    table, count = family.distribution.table, int(np.count_nonzero(is_complete))
    if count == 0:
        return table.rows.empty_statistics()
    # A slice copies nothing.
    chosen = slice(None) if count == records.count else is_complete
    weights = None if records.weights is None else records.weights[chosen]
    parent_states = [records.columns[parent][chosen] for parent in family.parents]
    if name not in records.matrices:
        return table.rows.statistics(records.columns[name][chosen], table.rows_for(parent_states, count), weights)
    sizes = [len(model.states(parent)) for parent in family.parents]
    configurations = np.ravel_multi_index(parent_states, sizes) if sizes else 0
    case_weights = np.zeros((records.count, math.prod(sizes)))
    case_weights[np.flatnonzero(is_complete), configurations] = 1 if weights is None else weights
    return SparsePlate(model, name).statistics(records.matrices[name], case_weights)


def _expected_of_leaf(model: Model, name: str, piece: Evaluation) -> tuple[Parameters, Statistic]:
    """Return the parameters of a continuous variable or of a sparse plate, and their expected statistics."""
    records, case_weights = piece.records, piece.cases[name]
    if name in records.matrices:
        plate = SparsePlate(model, name)
        return plate.parameters, plate.statistics(records.matrices[name], case_weights)
    cpd, present = model.family(name).distribution.densities, records.present(name)
    values, case_weights = records.columns[name][present], case_weights[present]
    by_row = ((row, values, case_weights @ (cpd.row_of == row)) for row in set(cpd.row_of.tolist()))
    return cpd.rows, cpd.rows.moments(by_row)
