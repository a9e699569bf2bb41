"""Filtering and smoothing: in scaled floats while those provably lose nothing, and else in logarithms."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.errors import ImpossibleEvidence
from bnet.inference.limits import require_memory
from bnet.inference.temporal.chain import Chain, Likelihoods
from bnet.kernels import scans
from bnet.model.tables import CategoricalRows

_NUMBERS_IN_A_PIECE = 2**17


def impossible_at(step: int) -> ImpossibleEvidence:
    return ImpossibleEvidence(f"the sequence is impossible: nothing explains step {step:,} after the steps before it")


def cannot_end(steps: int) -> ImpossibleEvidence:
    place = f"after step {steps - 1:,}" if steps else "before its first step"
    return ImpossibleEvidence(f"the sequence is impossible: it cannot reach 'end' {place}")


class Filter:
    """A belief that moves on through a sequence, in memory that does not grow. An impossible piece changes nothing."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.steps, self.log_likelihood, self.in_logs = chain, 0, 0.0, not chain.can_use_scaling
        self._predicted = self._last = chain.start if self.in_logs else np.exp(chain.start)

    def advance(self, likelihoods: Likelihoods, alphas: Array) -> None:
        """`alphas` takes the belief at each step or, with one row, the last. It is in logarithms if the filter is."""
        chain, (logs, peaks, rows, values) = self.chain, likelihoods
        predicted, log, in_logs = self._predicted.copy(), math.nan, self.in_logs
        if not in_logs:
            log = scans.forwards(chain.transitions, values, peaks, rows, chain.is_guarded, predicted, alphas)
        if math.isnan(log):
            with np.errstate(divide="ignore"):
                predicted, in_logs = predicted if in_logs else np.log(self._predicted), True
            log, done = scans.log_forwards(chain.log_reverse_transitions, logs, peaks, rows, predicted, alphas)
            if done < len(rows):
                raise impossible_at(self.steps + done)
        self._predicted, self._last, self.in_logs = predicted, alphas[-1].copy(), in_logs
        self.steps, self.log_likelihood = self.steps + len(rows), self.log_likelihood + log

    def beliefs(self, records: Records) -> Array:
        """Steps by the chain's states."""
        beliefs = np.empty((records.count, self.chain.size))
        for piece in self._pieces([records]):
            part = beliefs[piece.first - records.first :][: piece.count]
            self.advance(self.chain.likelihoods(piece), part)
            if self.in_logs:
                np.exp(part, out=part)
        return beliefs

    def skim(self, sequence: Iterable[Records]) -> None:
        for piece in self._pieces(sequence):
            self.advance(self.chain.likelihoods(piece), np.empty((1, self.chain.size)))

    def log_whole(self) -> float:
        """Of the steps so far as a whole sequence, which must then end if the template has an end."""
        if not (self.steps and self.chain.state_space.has_end):
            return self.log_likelihood if self.steps else self.chain.log_of_nothing
        with np.errstate(divide="ignore"):
            last = self._last if self.in_logs else np.log(self._last)
        return self.log_likelihood + float(np.logaddexp.reduce(last + self.chain.final))

    def _pieces(self, sequence: Iterable[Records]) -> Iterator[Records]:
        for records in sequence:
            width = 1 if self.chain.has_symbol_table(records) else self.chain.size
            yield from records.pieces(max(_NUMBERS_IN_A_PIECE // width, 1)) if records.count else ()


def log_likelihood(chain: Chain, sequence: Iterable[Records]) -> float:
    scan = Filter(chain)
    try:
        scan.skim(sequence)
    except ImpossibleEvidence:
        return -math.inf
    return scan.log_whole()


def whole_likelihoods(chain: Chain, records: Records, memory_limit: int) -> Likelihoods:
    """For a pass that also keeps a number for each step and state."""
    arrays = 1 if chain.has_symbol_table(records) else 4
    require_memory(8 * records.count * chain.size * arrays, memory_limit, is_exact=False)
    return chain.likelihoods(records)


class Smoother:
    """With `counting`, it also adds up how often the sequences are expected to have taken each edge."""

    def __init__(self, chain: Chain, *, counting: bool = False) -> None:
        self.chain, self.log_likelihood = chain, 0.0
        self._in_logs = np.zeros(np.count_nonzero(chain.is_inner) * counting)
        self._scaled = np.zeros((chain.transitions.matrix.size or len(chain.transitions.values)) * counting)
        self._first, self._last = np.zeros(chain.size + 1), np.zeros(chain.size + 1)

    def smooth(self, likelihoods: Likelihoods, beliefs: Array) -> None:
        chain, scan, (logs, _, rows, values) = self.chain, Filter(self.chain), likelihoods
        if len(rows):
            scan.advance(likelihoods, beliefs)
        if (log := scan.log_whole()) == -math.inf:
            raise cannot_end(len(rows))
        self.log_likelihood += log
        if not len(rows):
            self._first[-1] += 1
            return
        if scan.in_logs:
            scans.log_backwards(chain.log_transitions, logs, rows, np.array([chain.final] * 3), beliefs, self._in_logs)
        else:
            scans.backwards(
                chain.transitions,
                chain.reverse_transitions,
                values,
                rows,
                np.exp([chain.final] * 3),
                beliefs,
                self._scaled,
            )
        self._first[:-1] += beliefs[0]
        self._last[:-1] += beliefs[-1]

    def edge_counts(self) -> Array:
        chain, values = self.chain, self.chain.transitions.values
        counts = np.where(chain.is_first, self._first[chain.targets], self._last[chain.sources])
        places = (
            (chain.sources * chain.size + chain.targets)[chain.is_inner]
            if chain.transitions.matrix.size
            else slice(None)
        )
        counts[chain.is_inner] = self._in_logs + np.where(values, self._scaled[places], 0) * values
        return counts


def of_variable(chain: Chain, name: str, beliefs: Array, codes: Array | None) -> Array:
    """From beliefs over the chain's states to those over one variable's, which may be observed at some steps."""
    state_space, size = chain.state_space, len(chain.state_space.variables[name].states)
    if name in state_space.hidden:
        states = state_space.hidden[name]
        if np.array_equal(states, np.arange(size)):
            return beliefs
        order, sums = states.argsort(kind="stable"), np.zeros((len(beliefs), size))
        reached, firsts = np.unique(states[order], return_index=True)
        sums[:, reached] = np.add.reduceat(beliefs[:, order], firsts, axis=1)
        return sums
    block = chain.emitted[name]
    assert isinstance(block, CategoricalRows)
    shares = beliefs @ block.floats[state_space.emission_models[name].rows]
    return np.asarray(
        shares if codes is None else np.where(codes[:, None] < 0, shares, codes[:, None] == np.arange(size))
    )
