"""MAP in the compiled kernels: bucket elimination where it is cheap, and branch and bound for the rest."""

import math
from collections.abc import Sequence

import numpy as np

from bnet.arrays import Array
from bnet.errors import TooLarge
from bnet.inference.exact.compiled import FlatQuery
from bnet.inference.exact.maximisation import Maximum
from bnet.inference.exact.solvers import AndOrSolver, BranchingSolver, Solver, by_elimination, eliminated
from bnet.inference.factors import folded
from bnet.inference.limits import MAX_SEARCH_WORK, require_memory
from bnet.inference.outliers import LARGEST_PRECISE_LOG
from bnet.inference.semirings import Underflow
from bnet.kernels.buckets import remaining_costs, trace_back
from bnet.kernels.costs import Costs, query_costs
from bnet.kernels.narrowing import Domains
from bnet.kernels.partitioning import plan_buckets, summed_first_order
from bnet.kernels.scopes import flat_scopes, flat_values, joined_scopes
from bnet.progress import progress

# Up to this many joint states in all the buckets, elimination ends before a search would have begun to pay. A search
# gains less where the buckets are hardly larger than the CPTs, and it is far slower at a sum than at a maximum.
_QUICK_ELIMINATION, _QUICK_PER_INPUT_ENTRY, _QUICK_WITH_SUMS = 1e6, 16, 10
# Otherwise only small buckets are eliminated before the search. These are the two limits of `plan_buckets`.
_SMALL_BUCKET, _LARGEST_BUCKET = 256.0, 2.0**18
# The larger limit is divided by this until the plan leaves enough memory.
_BUCKET_SHRINKAGE = 16
# Branching keeps only a trail of changes, so the AND/OR search gets the rest of the memory.
_MEMORY_SHARE_OF_BRANCHING = 1 / 8
_SECONDS_PER_SUMMED_ENTRY = 1e-8
# While its lower bound is the higher, branching gets this many times the work of the AND/OR search.
_BRANCHING_SHARE = 3
# A cost, its place while the table is cut down, and its copy in the elimination.
_BYTES_PER_INPUT_ENTRY = 24
_BYTES_PER_ENTRY = 8
# A cost before and after it is shifted, and the scratch space of the solvers.
_BYTES_PER_SEARCHED_ENTRY = 40


class Search:
    """A plan for the targets' likeliest joint state.

    With `any_state`, all possible states count as equally likely, which shows soonest whether there is one.
    """

    def __init__(self, query: FlatQuery, targets: Sequence[str], memory_limit: int, *, any_state: bool = False) -> None:
        self.factor_graph = query.network.factor_graph
        self.targets, self.memory_limit = targets, memory_limit
        self._variables = np.fromiter(map(self.factor_graph.numbers.__getitem__, targets), np.int64, len(targets))
        self._log_scale, self._is_capped = 0.0, False
        self._costs, self._domains = self._query_costs(query)
        if any_state:
            self._costs.values[self._costs.values < math.inf] = 0
            self._costs.is_summed[:] = False
            self._is_capped = False

        quick = _QUICK_ELIMINATION * (_QUICK_WITH_SUMS if self.has_sums else 1)
        quick += _QUICK_PER_INPUT_ENTRY * len(self._costs.values)
        order, _ = summed_first_order(self._costs, attempt=0, work_limit=quick)
        self._buckets = plan_buckets(self._costs, order.variables, limit=math.inf, higher_limit=math.inf, splits=False)
        self.needs_search = False
        if order.work >= quick or self._fixed_memory > memory_limit:
            self.needs_search = True
            self._plan_small_buckets(order.variables)

    @property
    def method(self) -> str:
        return "branch-and-bound" if self.needs_search else "elimination"

    @property
    def work(self) -> int:
        """The number of operations or, for a search, the number at which it gives up."""
        return MAX_SEARCH_WORK if self.needs_search else int(self._buckets.work)

    @property
    def memory(self) -> int:
        """The bytes that are needed. A search may take all that it is allowed."""
        return max(self._fixed_memory, self.memory_limit if self.needs_search else 0)

    @property
    def seconds_with_sums(self) -> float:
        """A rough estimate of the running time of a plan that `has_sums`. It is infinite for a search."""
        return math.inf if self.needs_search else self._buckets.work * _SECONDS_PER_SUMMED_ENTRY

    @property
    def table_count(self) -> int:
        """The number of CPTs and likelihoods that the query needs."""
        return len(self._costs.scopes.offsets) - 1

    @property
    def has_sums(self) -> bool:
        """Whether some variables are summed out."""
        return bool(self._costs.is_summed.any())

    @property
    def searches_sums(self) -> bool:
        """Whether some variables that are summed out are left to the search."""
        is_summed = self._costs.is_summed
        return bool(self.needs_search and is_summed.sum() > is_summed[self._buckets.variables].sum())

    def eliminated_variables(self) -> list[int]:
        """Return, in order, the variables that are eliminated before any search."""
        return list(self._buckets.variables.tolist())

    def best(self, share: float = 1) -> Maximum:
        """Return the targets' likeliest joint state, with at most a share of the work that a search is allowed.

        Raise `TooLarge` if that cannot be proved within the limits, and `Underflow` if it rests on a capped cost.
        """
        require_memory(self._fixed_memory, self.memory_limit)
        costs, buckets = self._costs, self._buckets
        if self.needs_search:
            values = eliminated(costs, buckets)
            rest = remaining_costs(costs, buckets, values)
            positions, cost = _solve(rest, self.memory_limit - self._fixed_memory, share * MAX_SEARCH_WORK)
            trace_back(costs, buckets, values, positions)
        else:
            positions, cost = by_elimination(costs, buckets)
        if self._is_capped and LARGEST_PRECISE_LOG / 2 < cost < math.inf:
            raise Underflow
        places = self._domains.starts + positions
        states = dict(zip(self.targets, self._domains.states[places[self._variables]].tolist(), strict=True))
        return Maximum(states, self._log_scale - cost, sum_is_quick=not self.needs_search)

    @property
    def _fixed_memory(self) -> int:
        """The bytes for the elimination and for the tables that it leaves. A search fits itself into the rest."""
        buckets = self._buckets
        memory = len(self._costs.values) * _BYTES_PER_INPUT_ENTRY + buckets.entries * _BYTES_PER_ENTRY
        if self.needs_search:
            memory += np.diff(buckets.scopes.offsets)[buckets.remaining].sum() * _BYTES_PER_SEARCHED_ENTRY
        return int(memory)

    def _query_costs(self, query: FlatQuery) -> tuple[Costs, Domains]:
        """Return the costs of the query, with those of the likelihoods measured from their least, and capped.

        Shifting a huge cost would swamp the others in rounding. The best states stay best unless they meet a cap.
        """
        network, known, likelihoods = query
        scopes, likelihood_costs = network.scopes, np.zeros(0)
        if likelihoods:
            factors = folded(likelihoods)
            added = flat_scopes([each.scope for each in factors], self.factor_graph.sizes)
            logs = flat_values([each.logarithms() for each in factors])
            largest = np.nan_to_num(np.maximum.reduceat(logs, added.offsets[:-1]), neginf=0)
            scopes, likelihood_costs = joined_scopes(scopes, added), np.repeat(largest, np.diff(added.offsets)) - logs
            is_huge = (likelihood_costs > LARGEST_PRECISE_LOG) & (likelihood_costs < math.inf)
            likelihood_costs[is_huge] = LARGEST_PRECISE_LOG
            self._log_scale, self._is_capped = float(largest.sum()), bool(is_huge.any())
        observed = np.fromiter(known, np.int64, len(known))
        states = np.fromiter(known.values(), np.int64, len(known))
        return query_costs(
            scopes, network.supports, network.values, likelihood_costs, observed, states, self._variables
        )

    def _plan_small_buckets(self, begun: Array) -> None:
        """Plan to eliminate only the variables whose buckets are small, in an order that has been begun."""
        is_left = self._costs.scopes.sizes > 1
        is_left[begun] = False
        order = np.concatenate([begun, np.flatnonzero(is_left)[::-1]])
        largest = _LARGEST_BUCKET
        while True:
            self._buckets = plan_buckets(self._costs, order, min(_SMALL_BUCKET, largest), largest, splits=False)
            leaves_half_to_search = self._fixed_memory <= self.memory_limit / 2
            if leaves_half_to_search or largest < 1:
                return
            largest /= _BUCKET_SHRINKAGE


def _solve(costs: Costs, memory_limit: int, work_limit: float) -> tuple[Array, float]:
    """Return the best states and their cost, from whichever solver finishes first as they take turns."""
    if costs.constant == math.inf or len(costs.values) == 0:
        return np.zeros(len(costs.is_summed), np.int64), costs.constant
    solvers: list[Solver]
    if costs.is_summed.any():
        solvers = [AndOrSolver(costs, memory_limit)]
    else:
        for_branching = int(memory_limit * _MEMORY_SHARE_OF_BRANCHING)
        branching = BranchingSolver(costs, for_branching)
        solvers = [branching, AndOrSolver(branching.shifted_costs(), memory_limit - for_branching)]
    with progress("searching") as report:
        while (work := sum(solver.work for solver in solvers)) < work_limit:
            able = [solver for solver in solvers if not solver.has_given_up]
            if not able:
                break
            first, last = able[0], able[-1]
            share = _BRANCHING_SHARE if first.lower_bound > last.lower_bound else 1
            solver = first if first.work <= share * last.work else last
            if solution := solver.advance(work):
                return solution
            report(f"{work / MAX_SEARCH_WORK:.0%} of the work allowed")
    raise TooLarge(
        "no states were proved to be the likeliest within the limits of a search; "
        "observe more variables or ask about fewer. More memory helps only if the network is not far too wide"
    )
