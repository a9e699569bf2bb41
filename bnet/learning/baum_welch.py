"""Baum-Welch: EM over sequences, for one template or for many that share their parameters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, cast

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import Replacements
from bnet.cpds.parameters import Density, Parameters, learning_of
from bnet.cpds.statistics import Statistic
from bnet.data.records import Records, concatenated
from bnet.errors import ImpossibleEvidence, QueryError
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.forward_backward import Smoother, whole_likelihoods
from bnet.inference.temporal.hybrid_tables import with_past
from bnet.inference.temporal.soft_evidence import WeightedEmissions
from bnet.inference.temporal.state_space import StateSpace, entry_offsets
from bnet.inference.temporal.unrolling import state_space_of
from bnet.kernels.loading import SCANS
from bnet.kernels.threads import in_threads
from bnet.learning.autoregression import hybrid_statistics, overall_hybrid_moments
from bnet.learning.em import EMOptions, EMRun, run_em
from bnet.learning.emissions import density_statistics
from bnet.learning.statistics import Statistics
from bnet.learning.tied import TiedParameters
from bnet.model.dag import Template

_NUMBERS_IN_A_BATCH = 2**19
_FEWEST_NUMBERS_IN_A_BATCH = 2**16


class SequenceBatch(NamedTuple):
    """Sequences of one state space, end to end. Each has a name, and runs from one of the `bounds` to the next."""

    state_space: StateSpace
    records: Records
    bounds: Sequence[int]
    names: Sequence[str]


def sequence_batches(state_space: StateSpace, sequences: Mapping[str, Records]) -> Iterator[SequenceBatch]:
    """Join short sequences, so that their likelihoods are computed together."""
    numbers = state_space.size * sum(records.count for records in sequences.values())
    # An even number of equal batches keeps two threads busy to the end.
    batch_count = 2 * math.ceil(numbers / (2 * _NUMBERS_IN_A_BATCH))
    numbers_in_a_batch = max(numbers / max(batch_count, 1), _FEWEST_NUMBERS_IN_A_BATCH)
    groups: list[dict[str, Records]] = []
    steps = 0
    for name, records in sequences.items():
        steps += records.count
        if not groups or steps * state_space.size > numbers_in_a_batch:
            groups.append({})
            steps = records.count
        groups[-1][name] = records
    for group in groups:
        bounds = list(accumulate((records.count for records in group.values()), initial=0))
        parts = [_with_past(state_space, name, records) for name, records in group.items()]
        yield SequenceBatch(state_space, concatenated(parts), bounds, list(group))


def _with_past(state_space: StateSpace, name: str, records: Records) -> Records:
    try:
        return with_past(state_space, records)[0]
    except QueryError as error:
        raise QueryError(f"{name}: {error}") from None


def train_template(
    template: Template,
    groups: Sequence[TiedParameters],
    sequences: Mapping[str, Records],
    options: EMOptions,
    memory_limit: int,
) -> tuple[EMRun, Sequence[Records]]:
    """Run EM on the sequences of one template. This is the `Trainer` for discrete hidden variables."""
    batches = list(sequence_batches(state_space_of(template), sequences))
    return train(groups, batches, options, memory_limit), [batch.records for batch in batches]


def train(
    groups: Sequence[TiedParameters], batches: Sequence[SequenceBatch], options: EMOptions, memory_limit: int
) -> EMRun:
    """Run EM on batches of sequences, whose state spaces may differ."""
    state_spaces = {batch.state_space for batch in batches}

    def e_step(current: Replacements) -> Statistics[Parameters]:
        compact = {rows: cpd for state_space in state_spaces for rows, cpd in state_space.tabulated.items()}
        learned = {rows: cpd for rows, cpd in compact.items() if not current.keys().isdisjoint(cpd.parameters)}
        # A chain knows a compact CPD only by its full table, which is made anew from the current numbers.
        updated = {rows: cpd.with_parameters(current) for rows, cpd in learned.items()}
        new = {**current, **{rows: cpd.table.rows for rows, cpd in updated.items()}}
        chains = {state_space: Chain(state_space, new) for state_space in state_spaces}

        total = Statistics[Parameters]()
        seconds = sum(2 * chains[batch.state_space].seconds_in_numpy(batch.records.count) for batch in batches)
        # Passes in NumPy would only contend for the GIL.
        apply = in_threads if SCANS.expect(seconds) else map
        for each in apply(lambda batch: _expected(chains[batch.state_space], batch, new, memory_limit), batches):
            total.absorb(each)
        for rows in updated.keys() & total.keys():
            for parameters, counts in zip(
                learned[rows].parameters, updated[rows].expected_counts(total.pop(rows)), strict=True
            ):
                total.add(parameters, counts)
        return total

    return run_em(groups, Statistics(), _overall_moments(batches), e_step, options)


def _overall_moments(batches: Sequence[SequenceBatch]) -> Statistics[Parameters]:
    """Return, for the parameters of each continuous emission, the moments of all the values of its variable."""
    overall = Statistics[Parameters]()
    for state_space, records, _, _ in batches:
        for name in records.columns.keys() & state_space.emission_models.keys():
            if not state_space.variables[name].is_discrete:
                densities = cast(Sequence[Density], state_space.emission_models[name].parameters)
                with learning_of(name):
                    moments = densities[0].overall_moments(records.columns[name][_observed_steps(records, name)])
                for parameters in densities:
                    overall.add(parameters, moments)
        for name in records.columns.keys() & state_space.hybrid.keys() - state_space.hidden.keys():
            with learning_of(name):
                for rows, moments in overall_hybrid_moments(state_space, name, records):
                    overall.add(rows, moments)
    return overall


def _expected(chain: Chain, batch: SequenceBatch, new: Replacements, memory_limit: int) -> Statistics[Parameters]:
    """Return the expected statistics of one batch, for the parameters that are in `new`."""
    _, records, bounds, names = batch
    smoother, likelihoods = Smoother(chain, counting=True), whole_likelihoods(chain, records, memory_limit)
    beliefs = np.empty((records.count, chain.size))
    for position in smoother.count_short(likelihoods, bounds, beliefs):
        first, end = bounds[position : position + 2]
        try:
            smoother.smooth(likelihoods.part(first, end), beliefs[first:end])
        except ImpossibleEvidence as error:
            raise ImpossibleEvidence(f"{names[position]}: {error}") from None

    statistics = Statistics[Parameters]()
    statistics.log_likelihood = smoother.log_likelihood
    statistics.update(_transition_counts(chain, smoother.edge_counts(), new))
    steps_in_a_piece = max(_NUMBERS_IN_A_BATCH // chain.size, 1)

    def of_piece(first: int) -> Statistics[Parameters]:
        end = first + steps_in_a_piece
        return _emission_statistics(chain, records.part(first, end), beliefs[first:end], new)

    for each in in_threads(of_piece, range(0, max(records.count, 1), steps_in_a_piece)):
        statistics.absorb(each)
    return statistics


def _emission_statistics(chain: Chain, records: Records, beliefs: Array, new: Replacements) -> Statistics[Parameters]:
    statistics, state_space = Statistics[Parameters](), chain.state_space
    for name in records.columns.keys() & state_space.emission_models.keys():
        if new.keys().isdisjoint(state_space.emission_models[name].parameters):
            continue
        gather = _symbol_counts if state_space.variables[name].is_discrete else _emission_moments
        for parameters, statistic in gather(chain, name, records, beliefs):
            statistics.add(parameters, statistic)
    for name in state_space.hybrid:
        for parameters, statistic in hybrid_statistics(chain, name, records, beliefs, new):
            statistics.add(parameters, statistic)
    return statistics


def _transition_counts(chain: Chain, edge_counts: Array, new: Replacements) -> Iterator[tuple[Parameters, Array]]:
    """Share each edge's count among its paths by their probabilities, and credit it to every entry that they use."""
    state_space, edge_of_path = chain.state_space, chain.state_space.edges.of_path
    path_shares = np.exp(chain.path_logs - np.maximum(chain.logs, -1e300)[edge_of_path])
    path_counts = edge_counts[edge_of_path] * path_shares
    parameter_sets = state_space.transition_parameters
    entry_count = sum(parameters.written.size for parameters in parameter_sets)
    counts = np.bincount(state_space.entry_of_use, path_counts[state_space.path_of_use], entry_count)
    offsets = entry_offsets(parameter_sets)
    for parameters in parameter_sets:
        if parameters in new:
            first = offsets[parameters]
            yield parameters, counts[first : first + parameters.written.size].reshape(parameters.written.shape)


def _symbol_counts(chain: Chain, name: str, records: Records, beliefs: Array) -> Iterator[tuple[Parameters, Array]]:
    model, cpt = chain.state_space.emission_models[name], chain.emissions[name].cpt
    evidence = records.columns[name]
    if evidence.ndim == 1:
        by_symbol = SCANS.functions(0).sums_by_symbol(beliefs, np.ascontiguousarray(evidence, np.int64), cpt.size)
    else:
        by_symbol = WeightedEmissions(cpt, evidence).expected_counts(beliefs)
    (counts,) = cpt.expected_counts(by_symbol.T)
    for position, (parameters, rows) in enumerate(_with_row_ranges(model.parameters)):
        columns = list(model.columns[position]) if model.columns else slice(None)
        yield parameters, counts[rows][:, columns]


def _emission_moments(
    chain: Chain, name: str, records: Records, beliefs: Array
) -> Iterator[tuple[Parameters, Statistic]]:
    steps = _observed_steps(records, name)
    moments = density_statistics(chain.emissions[name].densities, records.columns[name][steps], beliefs[steps])
    for parameters, rows in _with_row_ranges(chain.state_space.emission_models[name].parameters):
        # Stacking has filled the shorter mixtures up with components that are not theirs.
        components = parameters.empty_statistics().counts.shape[1]
        yield parameters, cast(Density, parameters).sufficient_part(moments[rows, :components])


def _observed_steps(records: Records, name: str) -> slice | Array:
    """Return an index of the steps at which a variable is observed, which makes no copy if that is all of them."""
    present = records.present(name)
    return slice(None) if present.all() else present


def _with_row_ranges(parameter_sets: Sequence[Parameters]) -> Iterator[tuple[Parameters, slice]]:
    """Yield each of the parameters with the rows that it has once they are all stacked."""
    first = 0
    for parameters in parameter_sets:
        yield parameters, slice(first, first + len(parameters))
        first += len(parameters)
