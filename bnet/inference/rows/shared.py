"""One arithmetic circuit for many rows of data, which sums over every variable that any of them lacks."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.inference.exact.circuit import ArithmeticCircuit, arithmetic_circuit
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.functions import Function
from bnet.inference.limits import require_memory
from bnet.inference.rows.task import NUMBERS_IN_A_JOB, Cost, Evaluation, Method, Task, weights_of
from bnet.kernels.scopes import flat_values

if TYPE_CHECKING:
    from bnet.kernels.circuits import Circuit

# Rough timings, which only steer the choice of a method.
SECONDS_TO_PLAN_VARIABLE = 1e-4
_SECONDS_TO_LIST_PRODUCT = 1e-8
_SECONDS_PER_INPUT_SLOT = 5e-10
_SECONDS_PER_PRODUCT = 2e-10
# What the kernel spends on a product besides, once for all its lanes.
_SECONDS_TO_BEGIN_PRODUCT = 3e-9
_NUMPY_SECONDS_PER_STEP = 2e-5
_NUMPY_SECONDS_PER_PRODUCT = 2.5e-8
# Counts are capped so that they convert to floats. Larger ones are hopeless anyway.
_LARGEST_COUNT = 10**30
# The kernel evaluates this many rows side by side, in lanes, unless their slots would be more than this.
_MOST_LANES = 64
_MOST_SLOTS_IN_ALL_LANES = 2**22
# NumPy holds all the products of a step at once.
_MOST_NUMPY_PRODUCTS = 2**19
# A product names three slots. In each lane, a slot holds a value and a derivative.
_BYTES_PER_PRODUCT = 12
_BYTES_PER_SLOT = 16
_NUMPY_BYTES_PER_PRODUCT = 32
# The limits of what one thread takes on at a time.
_ROWS_IN_A_JOB = 2**13
_PRODUCTS_IN_A_JOB = 2**30
# The search for a better order may take as long as an elimination for every so many rows, within limits.
_ROWS_FOR_A_RUN = 32
_FEWEST_RUNS, _MOST_RUNS = 20, 1000


class _Input(NamedTuple):
    """How an input of the circuit is read from a table, for one row of data."""

    # The table's entry for each joint state of the input's scope, in a row whose codes are all 0.
    places: Array
    # Pairs of a column of codes and a stride. The row's code times the stride is added to each place.
    shifts: list[tuple[int, int]]


class SharedPlan(Method):
    """A circuit for the pattern of missing values in a task's records. It runs in a kernel if `is_compiled`.

    A discrete value is coded as the position of its state, or as -1 if it is missing. Data enter in three ways:

    - A variable that is a leaf, or is never missing, is looked up: its code selects a slice of each CPT that has it.
      Its own CPT gets a first column of ones, which the code -1 selects.
    - Any other discrete variable with data is summed over. It gets an indicator table, from which its code selects a
      window: a single 1 for a state, or all ones for a missing value. The windows overlap, to save memory.
    - A continuous leaf or a sparse plate gives each row its own table of likelihoods over the parents.

    A large deterministic CPT may be a function of the circuit, whose variables are then never looked up. Its input is
    a stand-in of ones.

    The circuit's inputs are the CPTs, then the indicators, and then the likelihoods. Making a plan only finds their
    scopes, which is enough for `least_seconds`.
    """

    name = "one circuit for all rows"

    def __init__(self, task: Task) -> None:
        self.is_compiled = True
        self._task = task
        self._graph = graph = FactorGraph(task.model, [*task.needed, *task.coded], {})
        self.needs_functions = graph.needs_functions
        self._functions = self._choose_functions()
        # The column of codes of each variable that is looked up, and of each that has an indicator.
        self._looked_up, self._indicated = self._split_columns()
        self._families = [
            [variable] if variable in self._functions else [*parents, variable]
            for variable, parents in enumerate(graph.parents)
        ]
        self._leaf_parents = [[graph.numbers[name] for name in parents] for parents in task.leaves.values()]
        self._scopes = tuple(
            graph.scope([variable for variable in variables if variable not in self._looked_up])
            for variables in (*self._families, *([each] for each in self._indicated), *self._leaf_parents)
        )
        self._runs = 0
        self._kernel_circuits: dict[tuple[int, ...], Circuit] = {}

    def in_numpy(self) -> "SharedPlan":
        """Return the same plan, to be run without the kernel."""
        plan = copy.copy(self)
        plan.is_compiled = False
        return plan

    def least_seconds(self) -> float:
        """Return a lower bound on `seconds` in the kernel, without ordering the variables."""
        sizes = self._graph.sizes
        input_slots = sum(math.prod([sizes[variable] for variable in scope]) for scope in self._scopes)
        return self._passes * self._task.records.count * input_slots * (_SECONDS_PER_INPUT_SLOT + _SECONDS_PER_PRODUCT)

    def search_for_order(self) -> None:
        """Look for a better order than the greedy one, for as long as the rows repay it or the memory demands it."""
        runs = min(_FEWEST_RUNS + self._task.records.count // _ROWS_FOR_A_RUN, _MOST_RUNS)
        self._runs = runs if self.fits else _MOST_RUNS
        vars(self).pop("circuit", None)

    @cached_property
    def circuit(self) -> ArithmeticCircuit:
        keep = self._graph.free([self._task.target] if self._task.target else [])
        if self._functions:
            return ArithmeticCircuit(
                self._scopes, tuple(self._graph.sizes), keep, self._runs, [*self._functions.values()]
            )
        return arithmetic_circuit(self._scopes, tuple(self._graph.sizes), keep, self._runs)

    @property
    def fits(self) -> bool:
        """Whether the circuit is within the memory limit."""
        return self._memory <= self._task.engine.memory_limit

    @property
    def seconds(self) -> float:
        rows, work = self._task.records.count, min(self.circuit.work, _LARGEST_COUNT)
        batches = math.ceil(rows / self._lanes)
        if self.is_compiled:
            to_load = rows * self.circuit.input_slots * _SECONDS_PER_INPUT_SLOT
            to_run = to_load + work * (rows * _SECONDS_PER_PRODUCT + batches * _SECONDS_TO_BEGIN_PRODUCT)
        else:
            steps = len(self._scopes) + len(self.circuit.plan.steps)
            to_run = batches * steps * _NUMPY_SECONDS_PER_STEP + rows * work * _NUMPY_SECONDS_PER_PRODUCT
        to_prepare = len(self._families) * SECONDS_TO_PLAN_VARIABLE + work * _SECONDS_TO_LIST_PRODUCT
        return to_prepare + self._passes * to_run

    @property
    def job_size(self) -> int:
        likelihoods_in_a_row = sum(map(self._entries, self._leaf_parents))
        by_memory = NUMBERS_IN_A_JOB // (likelihoods_in_a_row + len(self._task.coded) + 1)
        by_time = _PRODUCTS_IN_A_JOB // (self.circuit.work + 1)
        # Cutting a sparse matrix would cost more than its rows do.
        most_rows = self._task.records.count if self._task.plates else _ROWS_IN_A_JOB
        return max(self._lanes, min(most_rows, by_memory, by_time))

    def cost(self) -> Cost:
        to_multiply_roots = len(self.circuit.plan.remaining) * self._task.target_states
        return Cost((self.circuit.work + to_multiply_roots) * self._task.records.count, self._memory)

    def run(self, records: Records) -> Evaluation:
        task = self._task
        require_memory(self._memory, task.engine.memory_limit, is_exact=False)
        likelihoods = task.likelihoods(records)
        offsets = tuple(accumulate((table.size for table in (*self._tables, *likelihoods.scaled)), initial=0))
        logs = np.empty((records.count, task.target_states))
        counts = np.zeros(offsets[-1] if task.counting else 0)
        run = self._run_kernel if self.is_compiled else self._run_numpy
        run(offsets[:-1], flat_values(likelihoods.scaled), self._codes(records), weights_of(records), logs, counts)
        task.unscale(records, logs, likelihoods)

        evaluation = Evaluation(records, logs, {}, {}, [])
        if task.counting:
            by_input = [counts[first:end] for first, end in pairwise(offsets)]
            # The slice drops the column for missing values, if there is one.
            evaluation.add_counts(
                (cpt, flat.reshape(table.shape)[:, -cpt.size :])
                for variable, (cpt, table, flat) in enumerate(
                    zip(self._graph.tables, self._tables, by_input, strict=False)
                )
                if variable not in self._functions
            )
            for name, flat in zip(task.leaves, by_input[len(self._tables) :], strict=True):
                evaluation.cases[name] = flat.reshape(records.count, -1)
        return evaluation

    @property
    def _passes(self) -> int:
        """The backward pass has two multiplications for each of the forward pass."""
        return 3 if self._task.counting else 1

    @property
    def _lanes(self) -> int:
        if self.is_compiled:
            most = min(_MOST_LANES, _MOST_SLOTS_IN_ALL_LANES // self.circuit.slots)
        else:
            most = _MOST_NUMPY_PRODUCTS // (self.circuit.work + self.circuit.slots)
        spare_memory = self._task.engine.memory_limit - self.circuit.work * _BYTES_PER_PRODUCT
        return max(1, min(most, self._task.records.count, spare_memory // self._bytes_per_lane))

    @property
    def _bytes_per_lane(self) -> int:
        for_products = 0 if self.is_compiled else self.circuit.work * _NUMPY_BYTES_PER_PRODUCT
        return self.circuit.slots * _BYTES_PER_SLOT + for_products

    @property
    def _memory(self) -> int:
        return self.circuit.work * _BYTES_PER_PRODUCT + self._lanes * self._bytes_per_lane

    def _entries(self, variables: Sequence[int]) -> int:
        return math.prod(self._graph.sizes[variable] for variable in variables)

    def _choose_functions(self) -> dict[int, Function]:
        """Return the functions by their children. Where full tables will do, one that the data would slice stays so."""
        graph = self._graph
        functions = [function for variable in range(len(graph.tables)) if (function := graph.function(variable))]
        if functions and not self.needs_functions:
            complete = {graph.numbers[name] for name in self._task.complete}
            functions = [function for function in functions if complete.isdisjoint(function.scope)]
        return {function.child: function for function in functions if function.parents}

    def _split_columns(self) -> tuple[dict[int, int], dict[int, int]]:
        """Return the columns of the variables that are looked up, and of those that need an indicator, by variable."""
        numbers, complete = self._graph.numbers, set(self._task.complete)
        not_leaves = {numbers[name] for name in self._task.needed}.union(*self._graph.parents)
        in_functions = {variable for function in self._functions.values() for variable in function.scope}
        looked_up, indicated = {}, {}
        for column, name in enumerate(self._task.coded):
            variable = numbers[name]
            if (variable not in not_leaves or name in complete) and variable not in in_functions:
                looked_up[variable] = column
            else:
                indicated[variable] = column
        return looked_up, indicated

    @cached_property
    def _tables(self) -> list[Array]:
        """The tables that all rows share: the CPTs and then the indicators."""
        tables = []
        for variable, cpt in enumerate(self._graph.tables):
            table = np.ones((1, cpt.size)) if variable in self._functions else cpt.floats.reshape(-1, cpt.size)
            tables.append(np.column_stack([np.ones(len(table)), table]) if variable in self._looked_up else table)
        for variable in self._indicated:
            size = self._graph.sizes[variable]
            tables.append(np.concatenate([np.zeros(size - 1), [1], np.zeros(size - 1), np.ones(size)]))
        return tables

    @cached_property
    def _log_tables(self) -> Array:
        """The logarithms of the shared tables, flat, which are right even where their floats underflow."""
        with np.errstate(divide="ignore"):
            logs = [np.log(table) for table in self._tables]
        for variable, cpt in enumerate(self._graph.tables):
            if cpt.rows.underflows:
                logs[variable][:, -cpt.size :] = cpt.logs.reshape(-1, cpt.size)
        return flat_values(logs)

    @cached_property
    def _inputs(self) -> list[_Input]:
        inputs = [self._input(family, has_missing_column=family[-1] in self._looked_up) for family in self._families]
        for variable, column in self._indicated.items():
            size = self._graph.sizes[variable]
            # Each later state's window begins one place earlier, so that its 1 comes one place later.
            window_of_first_state = size - 1 + np.arange(size)
            inputs.append(_Input(window_of_first_state, [(column, -1)]))
        position_column = len(self._task.coded)
        for parents in self._leaf_parents:
            places, shifts = self._input(parents, has_missing_column=False)
            inputs.append(_Input(places, [*shifts, (position_column, self._entries(parents))]))
        return inputs

    def _input(self, variables: Sequence[int], *, has_missing_column: bool) -> _Input:
        """Return the input for a table over these variables, whose last axis may begin with a column for -1."""
        places = np.array([1 if has_missing_column else 0])
        shifts = []
        stride = 1
        for variable in reversed(variables):
            size = self._graph.sizes[variable]
            if variable in self._looked_up:
                shifts.append((self._looked_up[variable], stride))
            else:
                places = np.add.outer(np.arange(size) * stride, places).ravel()
            axis_length = size + 1 if has_missing_column and variable == variables[-1] else size
            stride *= axis_length
        return _Input(places, shifts)

    def _codes(self, records: Records) -> Array:
        """Return the codes, with shape (columns, rows). One more column holds each row's own position."""
        codes = np.array([*(records.columns[name] for name in self._task.coded), np.arange(records.count)], np.int32)
        # In an indicator, the window of ones has the code -size. Adding to -1 is far faster than `np.where`.
        for variable, column in self._indicated.items():
            codes[column] += np.minimum(codes[column], 0) * (self._graph.sizes[variable] - 1)
        return codes

    def _run_numpy(
        self, offsets: Sequence[int], log_likelihoods: Array, codes: Array, weights: Array, logs: Array, counts: Array
    ) -> None:
        """Do as `_run_kernel` does, in logarithms throughout."""
        values, lanes = np.concatenate([self._log_tables, log_likelihoods]), self._lanes
        for first in range(0, len(logs), lanes):
            rows = slice(first, first + lanes)
            no_shift = np.zeros(len(logs[rows]), int)
            places = [np.zeros((0, len(no_shift)), int)]
            for each, offset in zip(self._inputs, offsets, strict=True):
                shift = sum((codes[column, rows] * np.int64(stride) for column, stride in each.shifts), no_shift)
                places.append(np.add.outer(each.places + offset, shift))
            all_places = np.concatenate(places)
            slots, logs[rows] = self.circuit.forwards(values[all_places])
            if len(counts) > 0:
                possible_weights = np.where(logs[rows, 0] > -np.inf, weights[rows], 0)
                np.add.at(counts, all_places.ravel(), self.circuit.backwards(slots, possible_weights).ravel())

    def _run_kernel(
        self, offsets: tuple[int, ...], log_likelihoods: Array, codes: Array, weights: Array, logs: Array, counts: Array
    ) -> None:
        """Fill in each row's `logs` and, unless they are empty, the expected `counts` of each entry of the inputs.

        The inputs' tables begin at the `offsets`. Rows that may have underflowed are run again in logarithms.
        """
        from bnet.kernels import circuits

        circuit = self._kernel_circuit(offsets)
        values = flat_values([*self._tables, np.exp(log_likelihoods)])
        is_doubtful = circuits.run(circuit, values, codes, False, self._lanes, logs, weights, counts)

        rows = np.flatnonzero(is_doubtful)
        if len(rows) > 0:
            log_values = np.concatenate([self._log_tables, log_likelihoods])
            redone = logs[rows]
            circuits.run(circuit, log_values, codes[:, rows].copy(), True, self._lanes, redone, weights[rows], counts)
            logs[rows] = redone

    def _kernel_circuit(self, offsets: tuple[int, ...]) -> "Circuit":
        """Return the kernel's form of the circuit, for inputs whose tables begin at these offsets in its values."""
        from bnet.kernels.circuits import Circuit

        if offsets not in self._kernel_circuits:
            places = [each.places + offset for each, offset in zip(self._inputs, offsets, strict=True)]
            shifts = [shift for each in self._inputs for shift in each.shifts]
            first_shifts = np.cumsum([0, *(len(each.shifts) for each in self._inputs)])
            self._kernel_circuits[offsets] = Circuit(
                self.circuit.slots,
                np.array(self.circuit.first_slots[: len(self._inputs) + 1]),
                first_shifts,
                np.array(shifts, int).reshape(-1, 2),
                np.concatenate([[0], *places]),  # Slot 0 holds the 1, and reads nothing.
                self.circuit.products,
                self.circuit.roots,
            )
        return self._kernel_circuits[offsets]
