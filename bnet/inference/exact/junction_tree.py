"""A junction tree made for one query, planned and run by the compiled kernels."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from bnet.arrays import Array
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, folded
from bnet.inference.semirings import SCALED, EvidenceProbability, Underflow
from bnet.kernels import planning, propagation
from bnet.kernels.narrowing import survey
from bnet.kernels.scopes import Scopes, flat_scopes, flat_values, joined_scopes
from bnet.kernels.threads import thread_count

_PRODUCTS_PER_THREAD = 1_000_000
_MOST_THREADS = 8
# A run of more products than this leaves the calling thread free to hear Ctrl-C.
_LONGEST_UNINTERRUPTED = 200_000_000
_BYTES_PER_ENTRY = 8
_NO_VARIABLES = np.zeros(0, np.int64)
# A run in one thread only reads its board.
_UNSHARED_BOARD = np.zeros(propagation.BOARD_SIZE, np.int64)


class FlatNetwork:
    """The factors of a factor graph in flat arrays, with all their states, whatever is observed.

    The true product of the factors is `exp(log_scale)` times the product of the `values`.
    """

    def __init__(self, factor_graph: FactorGraph, scopes: Scopes, values: Array, log_scale: float = 0) -> None:
        self.factor_graph = factor_graph
        self.scopes = scopes
        self.values = values
        self.log_scale = log_scale
        # Where each factor's zeros are, and its smallest positive entry.
        self.supports, self.floors = survey(scopes, values)

    @classmethod
    def of(cls, factor_graph: FactorGraph) -> "FlatNetwork":
        """Return the CPTs of a factor graph, without its likelihoods."""
        scopes = [factor_graph.scope([*parents, child]) for child, parents in enumerate(factor_graph.parents)]
        values = flat_values([table.floats for table in factor_graph.tables])
        return cls(factor_graph, flat_scopes(scopes, factor_graph.sizes), values)

    def outputs(self, targets: Sequence[str], marginals: bool) -> "Outputs":
        """Return the layout of a query's posteriors. That of all the marginals is made only once."""
        if marginals and targets is self.factor_graph.model.discrete_names:
            return self._all_marginals
        return Outputs(self.factor_graph, targets, marginals)

    @cached_property
    def _all_marginals(self) -> "Outputs":
        return Outputs(self.factor_graph, self.factor_graph.model.discrete_names, marginals=True)

    def with_likelihoods(self, likelihoods: Sequence[Factor]) -> "FlatNetwork":
        """Return this network with more factors. Raise `Underflow` if floats cannot span the values of one."""
        if not likelihoods:
            return self
        added = [SCALED.load(factor) for factor in folded(likelihoods)]
        added_scopes = flat_scopes([tensor.scope for tensor in added], self.factor_graph.sizes)
        values = flat_values([self.values, *(tensor.values for tensor in added)])
        log_scale = math.fsum(tensor.scale for tensor in added)
        return FlatNetwork(self.factor_graph, joined_scopes(self.scopes, added_scopes), values, log_scale)


class Outputs:
    """The posteriors that a query asks for: that of its targets jointly or, with `marginals`, that of each.

    The kernel always gives a joint posterior first, and then any marginals. That of no variables has one entry.
    """

    def __init__(self, factor_graph: FactorGraph, targets: Sequence[str], marginals: bool) -> None:
        variables = [factor_graph.numbers[name] for name in targets]
        target_sizes = [factor_graph.sizes[variable] for variable in variables]
        if marginals:
            self.joint, self.marginals = _NO_VARIABLES, np.array(variables, np.int64)
            sizes = [1, *target_sizes]
        else:
            self.joint, self.marginals = np.array(variables, np.int64), _NO_VARIABLES
            sizes = [math.prod(target_sizes)]
        self.sizes = np.array(sizes)
        # The outputs follow a 1 at the start of the working memory.
        bounds = list(accumulate(sizes, initial=1))
        self.end = bounds[-1]
        self.slices = list(map(slice, bounds, bounds[1:]))[1 if marginals else 0 :]


class JunctionTree:
    """A plan for the targets' joint posterior or, with `marginals`, for the posterior of each.

    `known` maps the numbers of the observed variables to their states. Nothing large is allocated until `answer`.
    """

    method = "junction-tree"

    def __init__(self, network: FlatNetwork, known: Mapping[int, int], targets: Sequence[str], marginals: bool) -> None:
        self.network = network
        self.outputs = outputs = network.outputs(targets, marginals)
        observed = np.fromiter(known, np.int64)
        states = np.fromiter(known.values(), np.int64)
        self.plan = planning.plan(network.scopes, network.supports, observed, states, outputs.joint, outputs.marginals)

    @property
    def work(self) -> int:
        """The number of multiplications."""
        return int(self.plan.products)

    @property
    def memory(self) -> int:
        """The bytes that a run needs. A query that was too large to schedule counts one entry for each product."""
        is_scheduled = self.plan.room > 0
        entries = self.plan.room + self.outputs.end if is_scheduled else self.work
        return int(self.network.values.nbytes + self.plan.schedule.tables.nbytes + entries * _BYTES_PER_ENTRY)

    def summed_out(self) -> list[str]:
        """Return the labels of the variables that are summed out, in order."""
        kept, label = self.outputs.joint.tolist(), self.network.factor_graph.label
        return [label(variable) for variable in self.plan.order.tolist() if variable not in kept]

    def answer(self) -> tuple[list[Array], EvidenceProbability]:
        """Return the flat posteriors and the probability of the evidence. Raise `Underflow` if floats lose a number."""
        plan, network = self.plan, self.network
        memory = np.empty(plan.room)
        arguments = plan.schedule, plan.inputs, network.values, network.floors, self.outputs.sizes, memory
        if plan.products < _PRODUCTS_PER_THREAD:
            log_probability = propagation.propagate(*arguments, _UNSHARED_BOARD, 1)
        else:
            log_probability = _in_threads(partial(propagation.propagate, *arguments), self.work)
        if math.isnan(log_probability):
            raise Underflow
        # The outputs are copied so that the rest can be freed.
        outputs = memory[: self.outputs.end].copy()
        posteriors = [outputs[each] for each in self.outputs.slices]
        return posteriors, EvidenceProbability(log_probability + network.log_scale)


def _in_threads(propagate: Callable[[Array, int], float], work: int) -> float:
    """Run the kernel in as many threads as pay, which share out its steps on a board, and return the leader's result.

    The call that is given the number of threads leads. Those that are given 0 help it until the board says to stop.
    """
    threads = min(work // _PRODUCTS_PER_THREAD, thread_count(), _MOST_THREADS)
    is_long = work >= _LONGEST_UNINTERRUPTED
    if threads == 1 and not is_long:
        return propagate(_UNSHARED_BOARD, 1)
    board = np.zeros(propagation.BOARD_SIZE, np.int64)
    pool = ThreadPoolExecutor(threads)
    try:
        for _ in range(threads - 1):
            pool.submit(propagate, board, 0)
        if is_long:
            return pool.submit(propagate, board, threads).result()
        return propagate(board, threads)
    finally:
        board[propagation.STOPPED] = True
        pool.shutdown(wait=False)
