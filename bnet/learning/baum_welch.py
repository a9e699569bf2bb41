"""Baum-Welch: EM over sequences, for one template or for many that share their blocks."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records, concatenated
from bnet.errors import ImpossibleEvidence, QueryError
from bnet.inference.temporal.chain import Chain, state_space_of
from bnet.inference.temporal.forward_backward import Smoother, whole_likelihoods
from bnet.inference.temporal.state_space import StateSpace, entry_offsets
from bnet.kernels.scans import sums_by_symbol
from bnet.kernels.threads import in_threads
from bnet.learning.em import EMOptions, EMRun, run_em
from bnet.learning.fitting import finish
from bnet.learning.priors import Prior
from bnet.learning.report import Report
from bnet.learning.selection import Selection, block_part, cleared
from bnet.learning.statistics import Moments, Statistics, by_row
from bnet.learning.tied import TiedParameters
from bnet.model.blocks import Parameters
from bnet.model.densities import GaussianMixture
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.state_diagrams import StateDiagram
from bnet.model.tables import CategoricalRows
from bnet.model.templates import Slices, Template
from bnet.variables import Variable

_NUMBERS_IN_A_LESSON = 2**19


class SequenceBatch(NamedTuple):
    """Sequences of one structure, end to end, with a name for each."""

    state_space: StateSpace
    records: Records
    bounds: Sequence[int]
    names: Sequence[str]


def lessons(state_space: StateSpace, sequences: Mapping[str, Records]) -> Iterator[SequenceBatch]:
    """Short sequences are joined, so that their likelihoods are computed together."""
    groups: list[dict[str, Records]] = []
    steps = _NUMBERS_IN_A_LESSON
    for name, records in sequences.items():
        if (steps := steps + records.count) * state_space.size > _NUMBERS_IN_A_LESSON:
            groups.append({})
            steps = records.count
        groups[-1][name] = records
    for group in groups:
        bounds = [*accumulate((records.count for records in group.values()), initial=0)]
        yield SequenceBatch(state_space, concatenated(list(group.values())), bounds, list(group))


def fit_template(
    template: Template,
    sequences: Mapping[str, Records],
    only: Sequence[str] | None,
    prior: Prior,
    update: bool,
    search: EMOptions,
    memory_limit: int,
) -> tuple[Template, dict[Parameters, Parameters], Report]:
    """The fitted template, what became of its blocks, and the report."""
    opened: dict[Parameters, Parameters] = {}
    if isinstance(template, StateDiagram):
        opened, parts = diagram_parts(template.family_tree, only, prior, update)
        template = template.with_parameters(opened)
    else:
        selection = Selection(template.model, only, prior, update=update, keeping_zeros=True)
        for name in selection.names:
            if isinstance(selection.model.families[name].distribution, NoisyMaxCPD):
                raise QueryError(f"'{name}' has a noisy table, which a template cannot learn; name others with 'only'")
        template, parts = Slices(template.name, selection.model), selection.parts
    for name in set(template.unlearned) - {part.name for part in parts}:
        raise QueryError(f"'{name}' has a '?' too, so it must be learned as well")
    climb = train(parts, list(lessons(state_space_of(template), sequences)), search, memory_limit)
    new, unseen, notes = finish(parts, climb, search, lambda *_: "")
    seen = {name: sum(int(each.present(name).sum()) for each in sequences.values()) for name in template.variables}
    steps = sum(records.count for records in sequences.values())
    gaps = {name: steps - count for name, count in seen.items() if 0 < count < steps}
    hidden = [name for name, count in seen.items() if not count]
    report = Report(steps, gaps, hidden, unseen, climb.history, climb.converged, notes, "step")
    return template.with_parameters(new), new | {old: new[block] for old, block in opened.items()}, report


def diagram_parts(
    diagrams: Sequence[StateDiagram], only: Sequence[str] | None, prior: Prior, update: bool
) -> tuple[dict[Parameters, Parameters], list[TiedParameters]]:
    """What the blocks to be learned must be replaced by, and their parts. A certain outcome has nothing to learn."""
    choices = {choice: name for diagram in diagrams for name, choice in diagram.choices()}
    for name in {*(only or ()), *(prior.alpha if isinstance(prior.alpha, Mapping) else ())} - {*choices.values()}:
        raise QueryError(f"a state diagram has the variables State and Symbol, and no '{name}'")
    marked = {name for choice, name in choices.items() if choice.block.origin.unknown}
    opened, parts = {}, []
    for (block, outcomes), name in choices.items():
        if (only is not None and name not in only) or len(outcomes) == 1:
            continue
        is_fresh = not (update or (marked if only is None else name in marked))
        new = cleared(block, 1, keeping_zeros=True) if is_fresh else block
        variable = Variable(name, tuple(outcome or "end" for outcome in outcomes))
        previous = new if is_fresh or (update and not block.origin.unknown) else None
        if part := block_part(name, variable, [new], np.zeros(1, int), prior, update, previous):
            opened[block] = new
            parts.append(part)
    if not parts:
        raise QueryError("there is nothing to learn")
    return opened, parts


def train(
    parts: Sequence[TiedParameters], course: Sequence[SequenceBatch], search: EMOptions, memory_limit: int
) -> EMRun:
    def expect(new: Mapping[Parameters, Parameters]) -> Statistics[Parameters]:
        chains = {state_space: Chain(state_space, new) for state_space in {lesson.state_space for lesson in course}}
        total = Statistics[Parameters]()
        for each in in_threads(lambda lesson: _expected(chains[lesson.state_space], lesson, new, memory_limit), course):
            total.absorb(each)
        return total

    scales = Statistics[Parameters]()
    for state_space, records, _, _ in course:
        for name in records.columns.keys() & state_space.emission_models.keys():
            if not state_space.variables[name].states:
                whole = Moments.whole(records.columns[name][records.present(name)])
                for block in state_space.emission_models[name].blocks:
                    scales.add(block, whole)
    return run_em(parts, Statistics(), scales, expect, search)


def _expected(
    chain: Chain, lesson: SequenceBatch, new: Mapping[Parameters, Parameters], memory_limit: int
) -> Statistics[Parameters]:
    state_space, records, bounds, names = lesson
    smoother, likelihoods = Smoother(chain, counting=True), whole_likelihoods(chain, records, memory_limit)
    beliefs, statistics = np.empty((records.count, chain.size)), Statistics[Parameters]()
    for name, (first, end) in zip(names, pairwise(bounds), strict=True):
        try:
            smoother.smooth(likelihoods.part(first, end), beliefs[first:end])
        except ImpossibleEvidence as error:
            raise ImpossibleEvidence(f"{name}: {error}") from None
    statistics.log_likelihood, edge_of_path = smoother.log_likelihood, state_space.edges[2]
    shares = np.exp(chain.path_logs - np.maximum(chain.logs, -1e300)[edge_of_path])
    used = (smoother.edge_counts()[edge_of_path] * shares)[state_space.path_of_use]
    offsets = entry_offsets(state_space.blocks)
    counts = np.bincount(
        state_space.entry_of_use, used, sum(b.written.size for b in offsets if isinstance(b, CategoricalRows))
    )
    for block, offset in offsets.items():
        if block in new and isinstance(block, CategoricalRows):
            statistics[block] = counts[offset : offset + block.written.size].reshape(block.written.shape)
    for name in records.columns.keys() & state_space.emission_models.keys():
        if not new.keys().isdisjoint(state_space.emission_models[name].blocks):
            _add_emissions(statistics, chain, name, records, beliefs)
    return statistics


def _add_emissions(
    statistics: Statistics[Parameters], chain: Chain, name: str, records: Records, beliefs: Array
) -> None:
    emitter, whole, values = chain.state_space.emission_models[name], chain.emitted[name], records.columns[name]
    spans = [slice(*pair) for pair in pairwise(accumulate(map(len, emitter.blocks), initial=0))]
    if isinstance(whole, CategoricalRows):
        by_state = sums_by_symbol(beliefs, np.ascontiguousarray(values, np.int64), whole.written.shape[1])
        counts = by_row(by_state.T, emitter.rows, len(whole))
        for at, (block, rows) in enumerate(zip(emitter.blocks, spans, strict=True)):
            statistics.add(block, counts[rows][:, list(emitter.columns[at]) if emitter.columns else slice(None)])
        return
    present = records.present(name)
    values, by_state = values[present], beliefs[present].T
    groups = ((row, values, by_state[emitter.rows == row].sum(axis=0)) for row in set(emitter.rows.tolist()))
    moments = Moments.of(whole, groups)
    for block, rows in zip(emitter.blocks, spans, strict=True):
        part = rows, slice(block.weights.shape[1] if isinstance(block, GaussianMixture) else 1)
        statistics.add(block, Moments(moments.counts[part], moments.means[part], moments.squares[part]))
