"""A junction tree made for one query, planned and run by the compiled kernels."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate, pairwise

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

    def with_likelihoods(self, likelihoods: Sequence[Factor]) -> "FlatNetwork":
        """Return this network with more factors. Raise `Underflow` if floats cannot span the values of one."""
        if not likelihoods:
            return self
        added = [SCALED.load(factor) for factor in folded(likelihoods)]
        added_scopes = flat_scopes([tensor.scope for tensor in added], self.factor_graph.sizes)
        values = flat_values([self.values, *(tensor.values for tensor in added)])
        log_scale = math.fsum(tensor.scale for tensor in added)
        return FlatNetwork(self.factor_graph, joined_scopes(self.scopes, added_scopes), values, log_scale)


class JunctionTree:
    """A plan for the targets' joint posterior or, with `marginals`, for the posterior of each.

    `known` maps the numbers of the observed variables to their states. Nothing large is allocated until `answer`.
    """

    method = "junction-tree"

    def __init__(self, network: FlatNetwork, known: Mapping[int, int], targets: Sequence[str], marginals: bool) -> None:
        self.network = network
        self.factor_graph = network.factor_graph
        self.marginals = marginals
        numbers, sizes = self.factor_graph.numbers, self.factor_graph.sizes
        self.targets = [numbers[name] for name in targets]
        target_sizes = [sizes[variable] for variable in self.targets]

        # The kernel always gives a joint posterior first, and then any marginals. That of no variables has one entry.
        if marginals:
            joint_targets, marginal_targets = _NO_VARIABLES, np.array(self.targets, np.int64)
            self._output_sizes = [1, *target_sizes]
        else:
            joint_targets, marginal_targets = np.array(self.targets, np.int64), _NO_VARIABLES
            self._output_sizes = [math.prod(target_sizes)]
        observed = np.array(list(known), np.int64)
        states = np.array(list(known.values()), np.int64)
        self.plan = planning.plan(network.scopes, network.supports, observed, states, joint_targets, marginal_targets)
        # The number of multiplications.
        self.work = int(self.plan.products)

    def summed_out(self) -> list[str]:
        """Return the labels of the variables that are summed out, in order."""
        kept = [] if self.marginals else self.targets
        return [self.factor_graph.label(variable) for variable in self.plan.order.tolist() if variable not in kept]

    @property
    def memory(self) -> int:
        """The bytes that a run needs. A query that was too large to schedule counts one entry for each product."""
        is_scheduled = self.plan.room > 0
        entries = self.plan.room + sum(self._output_sizes) if is_scheduled else self.work
        return int(self.network.values.nbytes + self.plan.schedule.tables.nbytes + entries * _BYTES_PER_ENTRY)

    def answer(self) -> tuple[list[Array], EvidenceProbability]:
        """Return the flat posteriors and the probability of the evidence. Raise `Underflow` if floats lose a number."""
        workspace = np.empty(self.plan.room)
        log_probability = self._propagate(workspace)
        if math.isnan(log_probability):
            raise Underflow
        # The outputs follow a 1 at the start of the workspace. They are copied so that the rest can be freed.
        bounds = list(accumulate(self._output_sizes, initial=1))
        outputs = workspace[: bounds[-1]].copy()
        if self.marginals:
            del bounds[0]
        posteriors = [outputs[start:end] for start, end in pairwise(bounds)]
        return posteriors, EvidenceProbability(log_probability + self.network.log_scale)

    def _propagate(self, workspace: Array) -> float:
        """Run the schedule in as many threads as pay, and return the log-probability, or NaN after an underflow."""
        board = np.zeros(propagation.BOARD_SIZE, np.int64)
        output_sizes = np.array(self._output_sizes)
        propagate = partial(
            propagation.propagate,
            self.plan.schedule,
            self.plan.inputs,
            self.network.values,
            self.network.floors,
            output_sizes,
            workspace,
            board,
        )
        threads = min(self.work // _PRODUCTS_PER_THREAD, thread_count(), _MOST_THREADS)
        is_long = self.work >= _LONGEST_UNINTERRUPTED
        if threads < 2 and not is_long:
            return propagate(1)
        return _in_thread_pool(propagate, board, threads, is_long=is_long)


def _in_thread_pool(propagate: Callable[[int], float], board: Array, threads: int, *, is_long: bool) -> float:
    """Run the kernel in several threads, which share out its steps on the board, and return the leader's result.

    The call that is given the number of threads leads. Those that are given 0 help it until the board says to stop.
    """
    pool = ThreadPoolExecutor(threads)
    try:
        for _ in range(threads - 1):
            pool.submit(propagate, 0)
        if is_long:
            return pool.submit(propagate, threads).result()
        return propagate(threads)
    finally:
        board[propagation.STOPPED] = True
        pool.shutdown(wait=False)
