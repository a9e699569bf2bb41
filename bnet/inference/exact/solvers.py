"""Two searches for the states of least cost, which advance in short turns so that they can share the time.

Both deepen iteratively: they look below a ceiling that is just above their lower bound, where much can be cut off, and
raise it each time that nothing is there. Work is counted in operations that take about a nanosecond.

Each is a generator, which yields None at the end of a turn, and returns its solution.
"""

import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.kernels import and_or, branching
from bnet.kernels.buckets import eliminate, trace_back
from bnet.kernels.costs import Costs
from bnet.kernels.partitioning import Buckets, plan_buckets, summed_first_order

_Result = TypeVar("_Result")

# Ctrl-C is heard only between calls of kernels, or while they run in another thread.
_SHORTEST_TURN, _LONGEST_TURN = 1_000_000, 100_000_000
_BYTES_PER_ENTRY = 8

_FIRST_STEP = 0.25
# Costs are shifted at the root so many times, or until the bound rises by less than this.
_MOST_ROOT_SWEEPS, _LEAST_RISE = 20, 0.025
_FIRST_BUCKET_LIMIT = 256.0
_BUCKET_GROWTH = 4
# Exact elimination takes over once it needs no more than this many times the work so far.
_EXACT_WORK_RATIO = 4
# The work that the other solver may do before any is spent on elimination orders.
_HEAD_START = 1e6
# Min-fill takes about `variables * width**2` steps, so an order is abandoned at the width that makes this many.
_MOST_ORDERING_STEPS = 3e7
_WIDTH_ALWAYS_TRIED, _WIDTH_NEVER_TRIED = 60, 1000
# With more variables, an attempt at an order may take a second.
_MOST_ORDERED_AT_ONCE = 1000
_SHARE_FOR_ORDERING = 0.25
# A ceiling that is this much above a known cost admits it, despite rounding.
_MARGIN = 1e-6
_WORK_PER_NEW_ENTRY = 4
_WORK_PER_LINK = 300
_WORK_PER_CACHE_SLOT = 200


class Solution(NamedTuple):
    """A state for each variable, and their cost. If that is infinite, no states are possible."""

    states: Array
    cost: float


# It returns None if it gives up.
_Turns = Generator[None, None, Solution | None]


class Solver(Protocol):
    """A search, with its work so far and the lower bound that it has proved."""

    work: float
    lower_bound: float
    has_given_up: bool

    def advance(self, total_work: float) -> Solution | None:
        """Take a turn, given the work of all solvers so far. Return the best states once they are proved."""


class _Deepening:
    """Chooses ceilings so that each search takes a few times the work of the one before."""

    def __init__(self) -> None:
        self.step = _FIRST_STEP
        self._last_work = math.inf

    def record_failure(self, work: float) -> None:
        if work < 2 * self._last_work:
            self.step *= 1.5
        elif work > 6 * self._last_work:
            self.step /= 1.5
        self._last_work = work


class BranchingSolver:
    """Branch and bound with soft arc consistency. It suits networks with many zeros, and cannot sum."""

    def __init__(self, costs: Costs, memory_limit: int) -> None:
        self.work, self.lower_bound, self.has_given_up = 0.0, costs.constant, False
        self._costs = costs
        sizes, members = costs.scopes.sizes, costs.scopes.members
        cell_count = len(costs.scopes.offsets) + int(sizes.sum() + sizes[members].sum())
        # Each decision changes each cell at most once. Memory that is never reached is never resident.
        trail_length = min(cell_count * (len(sizes) + 2), memory_limit // branching.CHANGE.itemsize)
        trail = np.empty(max(trail_length, cell_count), branching.CHANGE)
        decisions = np.empty(len(sizes), branching.DECISION)
        self._search = branching.new_search(costs, np.zeros(1, branching.PROGRESS), decisions, trail)
        self._root_bound = self._shift_at_root()
        self._root_cells = self._search.shifts.cells.copy()
        self._turns = self._deepen()

    def shifted_costs(self) -> Costs:
        """Before the first turn, return the costs as they are shifted, on which mini-buckets give tighter bounds."""
        values = np.empty_like(self._costs.values)
        branching.write_shifted_values(self._search, values)
        return self._costs._replace(values=values, constant=self._costs.constant + self._root_bound)

    def advance(self, total_work: float) -> Solution | None:
        return _take_turn(self._turns)

    def _shift_at_root(self) -> float:
        """Shift costs until the bound hardly rises, and return it."""
        search, bound = self._search, 0.0
        for _ in range(_MOST_ROOT_SWEEPS):
            branching.restart(search, math.inf)
            if not branching.propagate(search):
                return math.inf
            before, bound = bound, float(search.shifts.cells[branching.BOUND])
            if bound - before < _LEAST_RISE:
                break
        self.work += search.progress[0]["work"]
        return bound

    def _deepen(self) -> _Turns:
        search, constant = self._search, self._costs.constant
        progress, cells = search.progress[0], search.shifts.cells
        progress["best_cost"] = math.inf
        bound, deepening = self._root_bound, _Deepening()
        while bound < math.inf:
            self.lower_bound, work_before = constant + bound, self.work
            cells[:] = self._root_cells
            branching.restart(search, bound + deepening.step)
            while not branching.advance(search, _turn_length(self.work)):
                self.work += progress["work"]
                self.has_given_up = progress["trail_length"] + len(cells) > len(search.trail)
                yield None
            self.work += progress["work"]
            if progress["best_cost"] < math.inf:
                break
            bound = float(progress["least_cut"])
            deepening.record_failure(self.work - work_before)
            yield None
        return Solution(search.best_states, constant + float(progress["best_cost"]))


class AndOrSolver:
    """AND/OR branch and bound, in rounds with ever larger mini-buckets, which end in exact elimination if it fits."""

    def __init__(self, costs: Costs, memory_limit: int) -> None:
        self.work, self.lower_bound, self.has_given_up = _HEAD_START, -math.inf, False
        self._costs, self._memory_limit = costs, memory_limit
        self._total_work = 0.0
        affordable_width = math.sqrt(_MOST_ORDERING_STEPS / np.count_nonzero(costs.scopes.sizes > 1))
        widest = min(max(affordable_width, _WIDTH_ALWAYS_TRIED), _WIDTH_NEVER_TRIED)
        # The best order so far, and the work of eliminating in it, which the next attempt must beat.
        self._order: Array | None = None
        self._work_to_beat = 2.0**widest
        self._attempts, self._ordering_work = 0, 0.0
        self._deepening = _Deepening()
        self._turns = self._rounds()

    def advance(self, total_work: float) -> Solution | None:
        self._total_work = total_work
        return _take_turn(self._turns)

    def _rounds(self) -> _Turns:
        costs, limit = self._costs, _FIRST_BUCKET_LIMIT
        while True:
            yield from self._improve_order()
            if self._order is None:
                break
            exact = self._plan(math.inf)
            bounds = self._plan(limit)
            exact_fits = exact.entries * _BYTES_PER_ENTRY <= self._memory_limit
            if exact_fits and exact.work <= _EXACT_WORK_RATIO * max(self._total_work, bounds.work):
                return by_elimination(costs, exact)
            while not self._leaves_room(bounds) and limit > 1:
                limit /= 2
                bounds = self._plan(limit)
            if not self._leaves_room(bounds):
                break
            growths = (growth for growth in (_BUCKET_GROWTH, 2) if self._leaves_room(self._plan(limit * growth)))
            growth = next(growths, 1)
            is_last_round = growth == 1
            if is_last_round and exact_fits:
                return by_elimination(costs, exact)
            effort = math.inf if is_last_round else bounds.work + _SHORTEST_TURN
            if solution := (yield from self._search(bounds, exact, effort)):
                return solution
            limit *= growth
        self.has_given_up = True
        return None

    def _improve_order(self) -> Iterator[None]:
        """Try more elimination orders, until they have had a share of the work."""
        is_large = np.count_nonzero(self._costs.scopes.sizes > 1) > _MOST_ORDERED_AT_ONCE
        while self._ordering_work < _SHARE_FOR_ORDERING * self.work:
            attempt = partial(summed_first_order, self._costs, self._attempts, self._work_to_beat)
            order, links = _in_another_thread(attempt) if is_large else attempt()
            self._attempts += 1
            self._ordering_work += links * _WORK_PER_LINK
            self.work += links * _WORK_PER_LINK
            if order.work < self._work_to_beat:
                self._order, self._work_to_beat = order.variables, order.work
            yield None

    def _plan(self, limit: float) -> Buckets:
        assert self._order is not None
        return plan_buckets(self._costs, self._order, limit, limit, splits=True)

    def _leaves_room(self, bounds: Buckets) -> bool:
        """Return whether the mini-buckets leave a quarter of the memory for the cache."""
        return bounds.entries * _BYTES_PER_ENTRY <= self._memory_limit * 3 / 4

    def _search(self, bounds: Buckets, exact: Buckets, effort: float) -> _Turns:
        """Eliminate the mini-buckets, and search on their bounds until that has taken about `effort`."""
        costs = self._costs
        values = eliminated(costs, bounds)
        self.work += bounds.work + bounds.entries * _WORK_PER_NEW_ENTRY
        bound = _remaining_cost(costs, bounds, values)
        self.lower_bound = max(self.lower_bound, bound)
        slots = min(effort / _WORK_PER_CACHE_SLOT, (self._memory_limit - values.nbytes) / and_or.SLOT.itemsize)
        search = _and_or_search(costs, bounds, exact, values, slots)
        root = len(bounds.variables)
        end = self.work + effort
        while self.lower_bound < math.inf:
            ceiling, work_before = self.lower_bound + self._deepening.step - bound, self.work
            for _ in self._solve_subtree(search, root, ceiling):
                if self.work > end:
                    return None
                yield None
            excess = float(search.nodes[root]["least"])
            if search.nodes[root]["best"] != and_or.NONE:
                yield from self._read_solution(search, excess)
                return Solution(search.states[:-1], bound + excess)
            self.lower_bound = bound + excess
            self._deepening.record_failure(self.work - work_before)
        return Solution(search.states[:-1], math.inf)

    def _solve_subtree(self, search: and_or.AndOrSearch, top: int, ceiling: float) -> Iterator[None]:
        bucket = and_or.NONE
        while True:
            bucket, work = and_or.advance(search, top, bucket, ceiling, _turn_length(self.work))
            self.work += work
            if bucket == and_or.NONE:
                return
            yield None

    def _read_solution(self, search: and_or.AndOrSearch, excess: float) -> Iterator[None]:
        """Set the best states, whose excess is known. Subproblems that the cache lacks are solved again."""
        bucket = len(search.bounds.variables)
        while (bucket := and_or.read_solution(search, bucket - 1)) != and_or.NONE:
            yield from self._solve_subtree(search, bucket, excess + _MARGIN)
            node = search.nodes[bucket]
            search.states[node["variable"]] = node["best"]


def _take_turn(turns: _Turns) -> Solution | None:
    try:
        next(turns)
    except StopIteration as end:
        solution: Solution | None = end.value
        return solution
    return None


def eliminated(costs: Costs, buckets: Buckets) -> Array:
    """Return the entries of all the tables of a plan."""
    stopped = np.zeros(1, np.int64)
    if buckets.work <= _LONGEST_TURN:
        return eliminate(costs, buckets, stopped)
    try:
        return _in_another_thread(partial(eliminate, costs, buckets, stopped))
    finally:
        stopped[0] = True


def by_elimination(costs: Costs, buckets: Buckets) -> Solution:
    """Return the best states, from a plan that eliminates all the variables and splits no bucket."""
    values = eliminated(costs, buckets)
    states = np.zeros(len(costs.is_summed), np.int64)
    trace_back(costs, buckets, values, states)
    return Solution(states, _remaining_cost(costs, buckets, values))


def _remaining_cost(costs: Costs, buckets: Buckets, values: Array) -> float:
    """Return the result of an elimination of all the variables, which leaves only scalars."""
    return costs.constant + float(values[buckets.scopes.offsets[buckets.remaining]].sum())


def _and_or_search(costs: Costs, bounds: Buckets, exact: Buckets, values: Array, slots: float) -> and_or.AndOrSearch:
    """Return a search that has not begun, with a cache of at most so many slots."""
    sizes = costs.scopes.sizes
    nodes = np.zeros(len(bounds.variables) + 1, and_or.NODE)
    and_or.build_pseudo_tree(bounds, exact, costs.is_summed, nodes)
    return and_or.AndOrSearch(
        bounds=bounds,
        values=values,
        contexts=exact.scopes,
        first_context=int(exact.messages[0]),
        nodes=nodes,
        excesses=np.empty(sizes.sum() + 1),
        states=np.zeros(len(sizes) + 1, np.int64),
        cache=np.zeros(2 ** int(math.log2(max(slots, 1))), and_or.SLOT),
    )


def _in_another_thread(call: Callable[[], _Result]) -> _Result:
    """Return the result of a long call of a kernel, while this thread stays free to hear Ctrl-C."""
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(call).result()
    finally:
        pool.shutdown(wait=False)


def _turn_length(work_so_far: float) -> int:
    return int(min(max(work_so_far / 8, _SHORTEST_TURN), _LONGEST_TURN))
