"""The forward-backward algorithm: in scaled floats while those provably lose nothing, and else in logarithms.

A long sequence is taken from both ends at once, as in the two-filter smoother. One thread filters the first half, and
another filters the second half on the reversed chain. They exchange their predictions, and each smooths its own half.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import call

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.errors import ImpossibleEvidence
from bnet.inference.limits import require_memory
from bnet.inference.outliers import LARGEST_PRECISE_LOG
from bnet.inference.temporal.chain import NUMBERS_IN_A_PIECE, Chain, Likelihoods
from bnet.inference.temporal.hybrid_tables import Past, with_past
from bnet.kernels.loading import SCANS
from bnet.kernels.threads import in_threads

# A step costs a kernel about as much as its edges and this many more.
_WORK_OF_A_STEP = 50
# A pass of this much work takes a few milliseconds, which repays starting a thread.
_LEAST_WORK_TO_HALVE = 2**23
_FEWEST_STEPS_TO_HALVE = 64
# Sequences of less work than this share one call of a kernel.
_MOST_WORK_TO_SHARE = 2**20
# Each end of a sequence holds two pieces at once: the one that it has finished, and the next.
_SYMBOLS_IN_A_PIECE = NUMBERS_IN_A_PIECE // 4


def impossible_at(step: int) -> ImpossibleEvidence:
    """Return the error for a sequence that has probability 0 from this step on."""
    return ImpossibleEvidence(f"the sequence is impossible: nothing explains step {step:,} after the steps before it")


def cannot_end(steps: int) -> ImpossibleEvidence:
    """Return the error for a sequence that is possible but for stopping after so many steps."""
    place = f"after step {steps - 1:,}" if steps else "before its first step"
    return ImpossibleEvidence(f"the sequence is impossible: it cannot reach 'end' {place}")


class Filter:
    """The forward pass, in memory that does not grow with the sequence. An impossible piece changes nothing."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self.steps = 0
        self.log_likelihood = 0.0
        self.past = Past()
        self.in_logs = not chain.can_use_scaling
        # The belief about the next step, and that about the last one. Both are in logarithms if the filter is.
        self._predicted = self._last = chain.start if self.in_logs else np.exp(chain.start)

    def advance(self, likelihoods: Likelihoods, alphas: Array) -> None:
        """Take in more steps. `alphas` receives the belief at each, as (steps, states), or with one row at the last."""
        predicted, in_logs = self._predicted.copy(), self.in_logs
        if not in_logs:
            gained = self._scaled_pass(likelihoods, predicted, alphas)
            # NaN says that scaled floats might have lost something, so the steps are done again.
            if math.isnan(gained):
                in_logs = True
                predicted = self.log_predicted
        if in_logs:
            gained = self._log_pass(likelihoods, predicted, alphas)
        last = alphas[0 if self.chain.is_reversed else -1]
        self._predicted, self._last, self.in_logs = predicted, last.copy(), in_logs
        self.steps += len(likelihoods.rows)
        self.log_likelihood += gained

    def beliefs(self, records: Records) -> Array:
        """Take in more steps, and return the belief at each, as (steps, states of the chain)."""
        beliefs = np.empty((records.count, self.chain.size))
        for piece, likelihoods in self._pieces(records):
            first = piece.first - records.first
            part = beliefs[first : first + piece.count]
            self.advance(likelihoods, part)
            if self.in_logs:
                np.exp(part, out=part)
            else:
                likelihoods.undo_floor(part)
        return beliefs

    def skim(self, sequence: Iterable[Records]) -> None:
        """Take in more steps, and keep only the last belief."""
        for records in sequence:
            for _, likelihoods in self._pieces(records):
                self.advance(likelihoods, np.empty((1, self.chain.size)))

    @property
    def log_last(self) -> Array:
        """The logarithms of the belief about the last step."""
        return self._as_logs(self._last)

    @property
    def log_predicted(self) -> Array:
        """The logarithms of the belief about the next step."""
        return self._as_logs(self._predicted)

    def log_whole(self) -> float:
        """Return the log-likelihood of the steps so far as a whole sequence, which must end if the chain has an end."""
        if self.steps == 0:
            return self.chain.log_of_nothing
        if not self.chain.state_space.has_end:
            return self.log_likelihood
        return self.log_likelihood + float(np.logaddexp.reduce(self.log_last + self.chain.final))

    def _as_logs(self, belief: Array) -> Array:
        with np.errstate(divide="ignore"):
            return belief if self.in_logs else np.log(belief)

    def _scaled_pass(self, likelihoods: Likelihoods, predicted: Array, alphas: Array) -> float:
        """Return the log-likelihood of more steps, or NaN if scaled floats cannot be trusted with them."""
        chain, gained = self.chain, 0.0
        _, peaks, rows, values = likelihoods
        scans = SCANS.functions(chain.seconds_in_numpy(len(rows)))
        for run in chain.runs(len(rows)):
            part = alphas[run] if len(alphas) > 1 else alphas
            gained += scans.forwards(
                chain.transitions, values, peaks, rows[run], chain.is_reversed, chain.is_guarded, predicted, part
            )
            if math.isnan(gained):
                break
        return gained

    def _log_pass(self, likelihoods: Likelihoods, predicted: Array, alphas: Array) -> float:
        """Return the log-likelihood of more steps, from a pass in logarithms."""
        chain, gained = self.chain, 0.0
        logs, _, rows, _ = likelihoods
        scans = SCANS.functions(chain.seconds_in_numpy(len(rows), in_logs=True))
        for run in chain.runs(len(rows)):
            part = alphas[run] if len(alphas) > 1 else alphas
            relative, done = scans.log_forwards(
                chain.log_reverse_transitions, logs, rows[run], chain.is_reversed, predicted, part
            )
            if done < len(rows[run]):
                raise impossible_at(self.steps + run.start + done)
            gained += relative
        chain.require_atoms(gained)
        return likelihoods.with_peaks(gained)

    def _pieces(self, records: Records) -> Iterator[tuple[Records, Likelihoods]]:
        """Yield the pieces of some steps, each with its likelihoods. Other threads compute those ahead of the pass."""
        chain, has_symbol_table = self.chain, self.chain.has_symbol_table(records)
        if records.count == 0:
            return
        records, past = with_past(chain.state_space, records, self.past._replace(steps=self.steps))
        SCANS.expect(chain.seconds_in_numpy(records.count))
        steps_in_a_piece = _SYMBOLS_IN_A_PIECE if has_symbol_table else max(NUMBERS_IN_A_PIECE // chain.size, 1)
        pieces = list(records.pieces(steps_in_a_piece))
        if chain.is_reversed:
            pieces.reverse()
        apply = map if has_symbol_table or len(pieces) == 1 else in_threads
        yield from zip(pieces, apply(chain.likelihoods, pieces), strict=True)
        self.past = past


def log_likelihood(chain: Chain, sequence: Iterable[Records]) -> float:
    """Return the log-likelihood of a whole sequence that comes in pieces, which is `-inf` if it is impossible."""
    forward = Filter(chain)
    try:
        if isinstance(sequence, Sequence) and len(sequence) == 1 and _repays_halving(chain, sequence[0].count):
            records, _ = with_past(chain.state_space, sequence[0])
            ahead, behind, middle = Filter(chain), Filter(chain.reversed()), records.count // 2
            SCANS.expect(chain.seconds_in_numpy(records.count))
            _side_by_side(
                partial(ahead.skim, [records.part(0, middle)]),
                partial(behind.skim, [records.part(middle, records.count)]),
            )
            if (log_overlap := _log_overlap(ahead, behind)) is not None:
                return ahead.log_likelihood + behind.log_likelihood + log_overlap
        forward.skim(sequence)
    except ImpossibleEvidence:
        return -math.inf
    return forward.log_whole()


def _work_in_a_step(chain: Chain) -> int:
    return len(chain.sources) + _WORK_OF_A_STEP


def _repays_halving(chain: Chain, steps: int) -> bool:
    """Return whether to take a sequence from both ends. Lest results depend on it, the number of threads is ignored."""
    return steps >= _FEWEST_STEPS_TO_HALVE and steps * _work_in_a_step(chain) >= _LEAST_WORK_TO_HALVE


def _side_by_side(*jobs: Callable[[], None]) -> None:
    """Run the jobs, in threads if the kernels are in use. Passes in NumPy would only contend for the GIL."""
    apply = in_threads if SCANS.is_due else map
    list(apply(call, jobs))


def _log_overlap(ahead: Filter, behind: Filter) -> float | None:
    """Return the term that joins the log-likelihoods of two filters that have met, unless it has lost its digits."""
    log_overlap = float(np.logaddexp.reduce(ahead.log_last + behind.log_predicted))
    return log_overlap if log_overlap > -LARGEST_PRECISE_LOG else None


def whole_likelihoods(chain: Chain, records: Records, memory_limit: int) -> Likelihoods:
    """Return the likelihoods of a whole sequence, for a pass that also keeps a number for each step and state."""
    SCANS.expect(chain.seconds_in_numpy(records.count))
    arrays = 1 if chain.has_symbol_table(records) else 4
    require_memory(8 * records.count * chain.size * arrays, memory_limit, is_exact=False)
    return chain.likelihoods(records)


class _BackwardPass:
    """The backward pass on a chain, or on a reversed one. If `counting`, it adds up the expected uses of the edges."""

    def __init__(self, chain: Chain, counting: bool) -> None:
        self.chain = chain
        self._is_counting = counting
        # The kernels count only into arrays that are not empty. The scaled one leaves out the edges' probabilities.
        self._counts_from_logs = self.scaled_counts = np.zeros(0)
        if counting:
            self._counts_from_logs = np.zeros(np.count_nonzero(chain.is_inner))
            self.scaled_counts = np.zeros(chain.transitions.matrix.size or len(chain.transitions.values))

    def run(self, forward: Filter, likelihoods: Likelihoods, log_betas: Array, beliefs: Array) -> None:
        """Smooth the `beliefs` that a filter has left. `log_betas` (states,) stands for all that follows its steps."""
        chain = self.chain
        logs, _, rows, values = likelihoods
        scans = SCANS.functions(chain.seconds_in_numpy(len(rows), in_logs=forward.in_logs))
        messages = np.full((3, chain.size), -np.inf)
        messages[0] = log_betas
        if forward.in_logs:
            transitions, counts = chain.log_transitions, self._counts_from_logs
            for run in chain.runs(len(rows), backwards=True):
                scans.log_backwards(transitions, logs, rows[run], chain.is_reversed, messages, beliefs[run], counts)
            return
        forwards, reverse = chain.transitions, chain.reverse_transitions
        messages, counts = np.exp(messages), self.scaled_counts
        for run in chain.runs(len(rows), backwards=True):
            scans.backwards(forwards, reverse, values, rows[run], chain.is_reversed, messages, beliefs[run], counts)
            # In counts the floor does no harm, and lets a state that is far from all the data move towards them.
            if not self._is_counting:
                likelihoods.part(run.start, run.stop).undo_floor(beliefs[run])

    def inner_counts(self) -> Array:
        """Return the expected count of each inner edge, in the order of the chain's edges."""
        chain, scaled, matrix = self.chain, self.scaled_counts, self.chain.transitions.matrix
        if not matrix.size:
            return self._by_edge(self._counts_from_logs + _times_positive(scaled, chain.transitions.values))
        places = (chain.sources * chain.size + chain.targets)[chain.is_inner]
        return np.asarray(self._by_edge(self._counts_from_logs) + _times_positive(scaled, matrix.ravel())[places])

    def _by_edge(self, by_source: Array) -> Array:
        """Reorder counts from the order of `Moves.values` to that of the edges. Only a reversed chain's differ."""
        if not self.chain.is_reversed or not by_source.any():
            return by_source
        counts = np.empty(len(by_source))
        counts[self.chain.sources[self.chain.is_inner].argsort(kind="stable")] = by_source
        return counts


def _times_positive(scaled_counts: Array, probabilities: Array) -> Array:
    """Return their product. The scaled count of an impossible transition may have overflowed."""
    return np.asarray(np.where(probabilities > 0, scaled_counts, 0) * probabilities)


class Smoother:
    """Both passes. With `counting`, it also adds up how often the sequences are expected to have taken each edge."""

    def __init__(self, chain: Chain, *, counting: bool = False) -> None:
        self.chain = chain
        self.log_likelihood = 0.0
        self._is_counting = counting
        self._backward = _BackwardPass(chain, counting)
        # The counts of the inner edges from the middle of each halved sequence onwards.
        self._later_counts: Array | float = 0.0
        # How often each state begins a sequence, and ends one. The last place is for sequences with no steps.
        self._first_counts, self._last_counts = np.zeros(chain.size + 1), np.zeros(chain.size + 1)

    def smooth(self, likelihoods: Likelihoods, beliefs: Array) -> None:
        """Fill `beliefs`, of shape (steps, states), with the posterior at each step of one whole sequence."""
        steps = len(likelihoods.rows)
        SCANS.expect(2 * self.chain.seconds_in_numpy(steps))
        is_done = _repays_halving(self.chain, steps) and self._smooth_halves(likelihoods, beliefs)
        if not is_done:
            self._smooth_from_start(likelihoods, beliefs)
        if steps == 0:
            self._first_counts[-1] += 1
        else:
            self._first_counts[:-1] += beliefs[0]
            self._last_counts[:-1] += beliefs[-1]

    def count_short(self, likelihoods: Likelihoods, bounds: Sequence[int], beliefs: Array) -> list[int]:
        """Smooth and count, in one call of a kernel, the short ones of many sequences that lie end to end.

        Return the positions of the others, which are left for `smooth`, as are any that need logarithms.
        """
        chain, spans = self.chain, np.column_stack([bounds[:-1], bounds[1:]])
        lengths = spans[:, 1] - spans[:, 0]
        is_done = (lengths > 0) & (lengths * _work_in_a_step(chain) < _MOST_WORK_TO_SHARE)
        if np.count_nonzero(is_done) < 2 or not chain.can_use_scaling or not SCANS.expect(0):
            return list(range(len(spans)))

        from bnet.kernels.scans import smooth_each  # It loads the kernels.

        _, peaks, rows, values = likelihoods
        forwards, reverse = chain.transitions, chain.reverse_transitions
        start, final, counts = np.exp(chain.start), np.exp(chain.final), self._backward.scaled_counts
        logs = smooth_each(
            forwards, reverse, values, peaks, rows, chain.is_guarded, start, final, spans[is_done], beliefs, counts
        )
        is_done[np.flatnonzero(is_done)[np.isnan(logs)]] = False
        self.log_likelihood += float(np.nansum(logs))
        self._first_counts[:-1] += beliefs[spans[is_done, 0]].sum(axis=0)
        self._last_counts[:-1] += beliefs[spans[is_done, 1] - 1].sum(axis=0)
        left: list[int] = np.flatnonzero(~is_done).tolist()
        return left

    def edge_counts(self) -> Array:
        """Return the expected count of each of the chain's edges, over all the sequences so far."""
        chain = self.chain
        counts = np.where(chain.is_first, self._first_counts[chain.targets], self._last_counts[chain.sources])
        counts[chain.is_inner] = self._backward.inner_counts() + self._later_counts
        return counts

    def _smooth_from_start(self, likelihoods: Likelihoods, beliefs: Array) -> None:
        forward, steps = Filter(self.chain), len(likelihoods.rows)
        if steps:
            forward.advance(likelihoods, beliefs)
        log_whole = forward.log_whole()
        if log_whole == -math.inf:
            raise cannot_end(steps)
        self.log_likelihood += log_whole
        self._backward.run(forward, likelihoods, self.chain.final, beliefs)

    def _smooth_halves(self, likelihoods: Likelihoods, beliefs: Array) -> bool:
        """Smooth from both ends and return True, or return False if the sequence is impossible or nearly so."""
        chain, steps = self.chain, len(likelihoods.rows)
        ahead, behind, middle = Filter(chain), Filter(chain.reversed()), steps // 2
        first, second = likelihoods.part(0, middle), likelihoods.part(middle, steps)
        try:
            _side_by_side(
                partial(ahead.advance, first, beliefs[:middle]), partial(behind.advance, second, beliefs[middle:])
            )
        except ImpossibleEvidence:
            return False
        if (log_overlap := _log_overlap(ahead, behind)) is None:
            return False
        self.log_likelihood += ahead.log_likelihood + behind.log_likelihood + log_overlap

        # The beta of a state that its own half rules out might overflow.
        first_betas = np.where(ahead.log_last > -np.inf, behind.log_predicted - log_overlap, -np.inf)
        second_betas = np.where(behind.log_last > -np.inf, ahead.log_predicted - log_overlap, -np.inf)
        later = _BackwardPass(behind.chain, self._is_counting)
        _side_by_side(
            partial(self._backward.run, ahead, first, first_betas, beliefs[:middle]),
            partial(later.run, behind, second, second_betas, beliefs[middle:]),
        )
        if self._is_counting:
            sources, targets, logs = (each[chain.is_inner] for each in (chain.sources, chain.targets, chain.logs))
            at_middle = np.exp(ahead.log_last[sources] + logs + behind.log_last[targets] - log_overlap)
            self._later_counts += at_middle + later.inner_counts()
        return True


def of_variable(chain: Chain, name: str, beliefs: Array, codes: Array | None) -> Array:
    """Return the beliefs about one discrete variable, as (steps, its states), from those about the chain's states.

    `codes` has its observed state at each step, or -1, if it is observed at all.
    """
    size = len(chain.state_space.variables[name].states)
    if name in chain.state_space.hidden:
        return _summed_by_state(beliefs, chain.state_space.hidden[name], size)
    emission = chain.emissions[name].cpt
    predicted = np.asarray(beliefs @ emission.rows.floats[emission.row_of])
    if codes is None:
        return predicted
    observed = codes[:, None] == np.arange(size)
    return np.where(codes[:, None] < 0, predicted, observed)


def _summed_by_state(beliefs: Array, states: Array, size: int) -> Array:
    if np.array_equal(states, np.arange(size)):
        return beliefs
    order = states.argsort(kind="stable")
    reached, firsts = np.unique(states[order], return_index=True)
    sums = np.zeros((len(beliefs), size))
    sums[:, reached] = np.add.reduceat(beliefs[:, order], firsts, axis=1)
    return sums
