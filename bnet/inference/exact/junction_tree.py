"""A junction tree made for one query, planned and run by the compiled kernels."""

import copy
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
from bnet.kernels.narrowing import Domains, survey
from bnet.kernels.ordering import Order
from bnet.kernels.scopes import Scopes, flat_scopes, flat_values, joined_scopes
from bnet.kernels.tables import END_AXIS, FIRST_AXIS, LEFT, PRODUCTS_PER_ENTRY, RIGHT
from bnet.kernels.threads import is_in_pool, thread_count

_PRODUCTS_PER_THREAD = 1_000_000
_MOST_THREADS = 8
# A run of more products than this leaves the calling thread free to hear Ctrl-C.
_LONGEST_UNINTERRUPTED = 200_000_000
_BYTES_PER_ENTRY = 8
_BEYOND_ANY_MEMORY = 1e17
# Rough timings. They only steer the choice between plans that give the same answer.
_SECONDS_PER_PRODUCT = 2e-10
_SECONDS_TO_PLAN_TABLE = 3e-6
_SECONDS_TO_BEGIN_SEARCH, _SECONDS_TO_SEARCH_TABLE = 0.02, 1e-4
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

    def quick_answer(
        self, known: Mapping[int, int], targets: Sequence[str], memory_limit: int, *, marginals: bool
    ) -> tuple[list[Array], EvidenceProbability] | None:
        """Return the answer of a `JunctionTree`, or None if that is slow, is over the limit or underflows."""
        tree = JunctionTree(self, known, targets, marginals)
        if not tree.is_quick or tree.memory > memory_limit:
            return None
        try:
            return tree.answer()
        except Underflow:
            return None

    def factors(self) -> list[Factor]:
        """Return each factor, with a view of its values."""
        sizes, starts, members, _, offsets = (field.tolist() for field in self.scopes)
        factors = []
        for table, floor in enumerate(np.log(self.floors).tolist()):
            scope = tuple(members[starts[table] : starts[table + 1]])
            values = self.values[offsets[table] : offsets[table + 1]]
            factors.append(Factor(scope, values.reshape([sizes[variable] for variable in scope]), floor))
        return factors

    def with_factors(self, factors: Sequence[Factor]) -> "FlatNetwork":
        """Return a network on the same variables with other factors, which hold plain values."""
        scopes = flat_scopes([factor.scope for factor in factors], self.factor_graph.sizes)
        values = flat_values([factor.values for factor in factors])
        return FlatNetwork(self.factor_graph, scopes, values, self.log_scale)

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
        self.network, self.known, self.targets, self.are_marginals = network, known, targets, marginals
        self.outputs = outputs = network.outputs(targets, marginals)
        observed = np.fromiter(known, np.int64)
        states = np.fromiter(known.values(), np.int64)
        self.plan = planning.plan(network.scopes, network.supports, observed, states, outputs.joint, outputs.marginals)

    @property
    def is_scheduled(self) -> bool:
        """Whether it has steps. A query that is far too large has only lower bounds on its costs."""
        return len(self.plan.nodes) > 0

    @property
    def work(self) -> int:
        """The number of multiplications."""
        return int(self.plan.products)

    @property
    def memory(self) -> int:
        """The bytes that a run needs."""
        plan = self.plan
        # A count that is beyond any memory may have overflowed in the kernel.
        entries = plan.room + self.outputs.end if plan.entries < _BEYOND_ANY_MEMORY else int(plan.entries)
        return int(self.fixed_memory + entries * _BYTES_PER_ENTRY)

    @property
    def fixed_memory(self) -> int:
        """The bytes of the CPTs and of the list of steps, which conditioning hardly shrinks."""
        return int(self.network.values.nbytes + self.plan.schedule.tables.nbytes)

    @property
    def seconds(self) -> float:
        """A rough estimate of the running time."""
        return (self.plan.products + PRODUCTS_PER_ENTRY * self.plan.entries) * _SECONDS_PER_PRODUCT

    @property
    def seconds_to_plan(self) -> float:
        """A rough estimate of the time that one such plan takes to make, without any search."""
        return len(self.plan.inputs) * _SECONDS_TO_PLAN_TABLE

    @property
    def is_quick(self) -> bool:
        """Whether it would end before a search for a better plan could pay."""
        return self.seconds < _SECONDS_TO_BEGIN_SEARCH + len(self.plan.inputs) * _SECONDS_TO_SEARCH_TABLE

    @property
    def pairs(self) -> Array:
        """The operands of each inner node of a scheduled contraction tree, with the shape (inner nodes, 2)."""
        return self.plan.nodes[len(self.plan.inputs) + 1 :].take([LEFT, RIGHT], axis=1)

    def possible_states(self, variable: int) -> Array:
        """Return the states of a variable that the evidence and the zeros leave possible."""
        starts, counts, states = self.plan.domains
        return states[starts[variable] : starts[variable] + counts[variable]]

    def restricted(self) -> dict[int, Array]:
        """Return the possible states of each variable that has lost some."""
        variables = np.flatnonzero(self.plan.domains.counts < self.network.scopes.sizes)
        return {variable: self.possible_states(variable) for variable in variables.tolist()}

    def on_tree(self, order: Array, pairs: Array, width: int) -> "JunctionTree":
        """Return the same query on another contraction tree, whose largest node has `width` variables."""
        return self._replanned(self.plan.domains, Order(order, 0.0, width), pairs, narrowing=False)

    def assuming(self, states: Mapping[int, int], *, narrowing: bool = False) -> "JunctionTree":
        """Return the query on the same tree with more variables observed, none of them in the joint posterior.

        With `narrowing`, the states that this rules out are dropped.
        """
        starts, counts, possible = (field.copy() for field in self.plan.domains)
        for variable, state in states.items():
            counts[variable], possible[starts[variable]] = 1, state
        nodes = self.plan.nodes
        order = Order(self.plan.order, 0.0, int((nodes[:, END_AXIS] - nodes[:, FIRST_AXIS]).max()))
        return self._replanned(Domains(starts, counts, possible), order, self.pairs, narrowing=narrowing)

    def _replanned(self, domains: Domains, order: Order, pairs: Array, *, narrowing: bool) -> "JunctionTree":
        network, outputs = self.network, self.outputs
        tree = copy.copy(self)
        tree.plan = planning.replan(
            network.scopes,
            network.supports,
            self.plan.inputs,
            domains,
            narrowing,
            order,
            pairs,
            outputs.joint,
            outputs.marginals,
        )
        return tree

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
            log_probability = _share_steps(partial(propagation.propagate, *arguments), self.work)
        if math.isnan(log_probability):
            raise Underflow
        # The outputs are copied so that the rest can be freed.
        outputs = memory[: self.outputs.end].copy()
        posteriors = [outputs[each] for each in self.outputs.slices]
        return posteriors, EvidenceProbability(log_probability + network.log_scale)


def _share_steps(propagate: Callable[[Array, int], float], work: int) -> float:
    """Run the kernel in as many threads as pay, which share out its steps on a board, and return the leader's result.

    The call that is given the number of threads leads. Those that are given 0 help it until the board says to stop.
    """
    threads = 1 if is_in_pool() else min(work // _PRODUCTS_PER_THREAD, thread_count(), _MOST_THREADS)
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
