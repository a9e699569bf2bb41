"""A plan for each row of data, made and run by a kernel. Importing this module imports numba."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.inference.rows.flat_models import flat_model
from bnet.inference.rows.queries import MOST_THREADS, RowQueries, seconds_per_tree
from bnet.inference.rows.task import NUMBERS_IN_A_JOB, Cost, Evaluation, Method, Task, weights_of
from bnet.kernels import row_elimination
from bnet.kernels.row_elimination import TOO_LARGE, UNDERFLOWED, Numbers, Results
from bnet.kernels.row_plans import empty_plan
from bnet.kernels.row_selection import NONE, empty_selection
from bnet.kernels.threads import stop_if_abandoned
from bnet.model.findings import Findings, in_state

# Rough timings, which only steer the choice of a method.
_SECONDS_PER_PRODUCT = 1e-9
# What a job spends in Python on each table, if it is counting.
_SECONDS_TO_COUNT_TABLE = 1e-5
_SECONDS_IN_A_JOB = 0.03
# Whatever else a row would cost, the kernel takes no more products than this.
_MOST_PRODUCTS = 2**24
# Room for more products than this is slow to allocate, so it is given only to the rows that need it.
_MOST_PRODUCTS_AT_ONCE, _PRODUCTS_AT_FIRST = 2**20, 2**17
# A product, its place, and at most one entry of a message.
_BYTES_PER_PRODUCT = 20
# The time is estimated from the plans of one row in so many, up to a limit.
_ROWS_FOR_A_SAMPLE = 32
_MOST_SAMPLES = 64
# No sample is taken if even a query for each row would be done within this time.
_SECONDS_WORTH_A_SAMPLE = 0.02
# Rows that have this share of their values are seldom hard, so a sample of them is worth less.
_MOSTLY_OBSERVED, _SECONDS_WORTH_A_SAMPLE_IF_OBSERVED = 0.7, 0.2
# The kernel keeps a row until it has spent this many times what a query takes to set up.
_PATIENCE = 1.5
# A job is long enough that adding up its counts in Python takes at most this share of it.
_SHARE_FOR_COUNTS = 0.1
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class SeparatePlans(Method):
    """Each row's own missing values are eliminated. A row that leaves much to sum out is given to `RowQueries`."""

    name = "a plan for each row"
    is_compiled = True
    most_threads = MOST_THREADS

    def __init__(self, task: Task) -> None:
        self._task = task
        self._flat = flat_model(task)
        self._queries = RowQueries(task)
        numbers = self._flat.graph.numbers
        self._coded = np.array([numbers[name] for name in task.coded], int)
        self._target = numbers[task.target] if task.target else NONE
        self._tables = self._flat.tables
        if task.counting:
            # A circuit counts every variable that has a child, and EM must take the same steps by either method.
            self._tables = self._tables._replace(is_kept=np.diff(self._tables.first_links) > 1)
        self.variable_count = len(self._tables.is_kept)
        self._needs_circuits = self._queries.needs_circuits
        self._seconds_per_query = self._queries.seconds_per_row(self.variable_count)
        self._product_limits = self._choose_product_limits()

    def _choose_product_limits(self) -> list[int]:
        """Return the most products for a row in each attempt. A row that is over the last is given to `RowQueries`."""
        limit = min(_MOST_PRODUCTS, self._task.engine.memory_limit // (_BYTES_PER_PRODUCT * MOST_THREADS))
        if not self._needs_circuits:
            # A junction tree multiplies faster than this kernel does, but takes longer to set up.
            limit = min(limit, int(_PATIENCE * self._seconds_per_query / _SECONDS_PER_PRODUCT))
        return [max(limit, 1)] if limit <= _MOST_PRODUCTS_AT_ONCE else [_PRODUCTS_AT_FIRST, limit]

    @cached_property
    def seconds(self) -> float:
        rows = self._task.records.count
        is_mostly_observed = self._task.values_in_a_row >= _MOSTLY_OBSERVED * self.variable_count
        worth_a_sample = _SECONDS_WORTH_A_SAMPLE_IF_OBSERVED if is_mostly_observed else _SECONDS_WORTH_A_SAMPLE
        is_small = not self._needs_circuits and rows * seconds_per_tree(self.variable_count) < worth_a_sample
        if is_small or rows < _ROWS_FOR_A_SAMPLE:
            return rows * self.variable_count * row_elimination.PRODUCTS_PER_VARIABLE * _SECONDS_PER_PRODUCT
        _, planned = self._plan_sample(min(rows // _ROWS_FOR_A_SAMPLE, _MOST_SAMPLES))
        products = planned.products + planned.overheads
        passes = 2 if self._task.counting else 1
        per_query = self._seconds_per_query + self._product_limits[-1] * _SECONDS_PER_PRODUCT
        queries = np.count_nonzero(planned.outcomes == TOO_LARGE)
        of_sample = passes * float(products.sum()) * _SECONDS_PER_PRODUCT + queries * per_query
        return of_sample * rows / len(products)

    @property
    def job_size(self) -> int:
        task = self._task
        for_counts = self.variable_count * _SECONDS_TO_COUNT_TABLE if task.counting else 0
        by_time = self.seconds / max(_SECONDS_IN_A_JOB, for_counts / _SHARE_FOR_COUNTS)
        by_memory = task.records.count * (self.variable_count + self._tables.row_stride) / NUMBERS_IN_A_JOB
        # A power of two of equal jobs keeps the threads equally busy.
        jobs = 1 << math.ceil(math.log2(max(by_time, by_memory, 1)))
        return math.ceil(task.records.count / jobs)

    def cost(self) -> Cost:
        records = self._task.records
        rows, planned = self._plan_sample(min(records.count, _MOST_SAMPLES))
        costs = [
            self._queries.cost_of_row(records.part(row, row + 1))
            if outcome == TOO_LARGE
            else Cost(int(products), int(products) * _BYTES_PER_PRODUCT)
            for row, outcome, products in zip(rows.tolist(), planned.outcomes, planned.products, strict=True)
        ]
        return Cost(sum(cost.work for cost in costs) * records.count // len(costs), max(cost.memory for cost in costs))

    def run(self, records: Records) -> Evaluation:
        task = self._task
        likelihoods, codes = task.likelihoods(records), self._codes(records)
        count_size = len(self._flat.values) + records.count * self._tables.row_stride if task.counting else 0
        results = _results(records.count, np.zeros((records.count, task.target_states)), np.zeros(count_size))
        self._eliminate(codes, weights_of(records), likelihoods.scaled, results)
        task.unscale(records, results.logs, likelihoods)

        evaluation = self._evaluation(records, results)
        for row in np.flatnonzero(results.outcomes).tolist():
            stop_if_abandoned()
            is_plain = not (task.counting or task.leaves)
            if is_plain and (logs := self._queries.quick_logs(self._findings(codes[row]))) is not None:
                evaluation.logs[row] = logs
            else:
                evaluation.deferred.append(row)
        return evaluation

    def finish(self, evaluation: Evaluation) -> Evaluation:
        records = evaluation.records
        for row in evaluation.deferred:
            if self._needs_circuits:
                evaluation.set_row(row, self._queries.run(records.part(row, row + 1)))
            else:
                evaluation.logs[row] = self._queries.logs(records, row)
        return evaluation

    def _findings(self, codes: Array) -> Findings:
        """Return the evidence in one row's codes, in a time that does not count the missing values."""
        observed = np.flatnonzero(codes >= 0)
        return dict(zip(self._flat.owners[observed].tolist(), map(in_state, codes[observed].tolist()), strict=True))

    def _evaluation(self, records: Records, results: Results) -> Evaluation:
        """Return the kernel's results, with the counts cut up by table."""
        evaluation = Evaluation(records, results.logs, {}, {}, [])
        if not self._task.counting:
            return evaluation
        offsets, cpt_count = self._tables.scopes.offsets.tolist(), self._tables.cpt_count
        evaluation.add_counts(
            (cpt, results.counts[first:end].reshape(-1, cpt.size))
            for cpt, (first, end) in zip(self._flat.graph.tables, pairwise(offsets), strict=False)
        )
        start = offsets[cpt_count]
        by_row = results.counts[start:].reshape(records.count, self._tables.row_stride)
        for name, (first, end) in zip(self._task.leaves, pairwise(offsets[cpt_count:]), strict=True):
            evaluation.cases[name] = by_row[:, first - start : end - start]
        return evaluation

    def _plan_sample(self, count: int) -> tuple[Array, Results]:
        """Plan some rows without running them. They are spread over the table so as to fall in with no period."""
        records = self._task.records
        rows = np.arange(count)
        if count < records.count:
            rows = (rows * _GOLDEN_RATIO % 1 * records.count).astype(int)
        sample = Records(count, {name: values[rows] for name, values in records.columns.items()})
        results = _results(count, np.zeros((0, 1)), np.zeros(0))
        self._eliminate(self._codes(sample), np.ones(count), [], results)
        return rows, results

    def _codes(self, records: Records) -> Array:
        """Return the codes as (rows, variables). The variable of a leaf has the code 0 where it is present."""
        of_columns = self._task.codes(records)
        codes = np.full((self.variable_count, records.count), -1, of_columns.dtype)
        codes[self._coded] = of_columns
        for variable, name in enumerate(self._task.leaves, self._tables.cpt_count):
            codes[variable] = 0 if name in self._task.plates else records.present(name) - 1
        return codes.T.astype(np.int32, order="C")

    def _eliminate(self, codes: Array, weights: Array, likelihoods: Sequence[Array], out: Results) -> None:
        """Try each limit on the rows that are still unanswered: in floats, and then in logarithms if need be."""
        flat, has_zeros = self._flat, self._tables.has_zeros.copy()
        for table, logs in enumerate(likelihoods, self._tables.cpt_count):
            has_zeros[table] = logs.min() == -np.inf
        log_likelihoods = np.hstack(likelihoods).ravel() if likelihoods else np.zeros(0)
        values = np.append(flat.values, np.exp(log_likelihoods)) if likelihoods else flat.values

        tables = self._tables._replace(has_zeros=has_zeros)

        def run_kernel(rows: Array, room: int, values: Array, *, in_logs: bool) -> None:
            selection, plan = empty_selection(self.variable_count), empty_plan(tables.scopes, room)
            numbers = Numbers(values, np.empty(room), np.empty(room), in_logs)
            while len(rows) > 0:
                stop_if_abandoned()
                done = row_elimination.run(tables, codes, weights, rows, self._target, selection, plan, numbers, out)
                rows = rows[done:]

        rows = np.arange(len(codes))
        for limit in self._product_limits:
            if not flat.underflows:
                run_kernel(rows, limit, values, in_logs=False)
                rows = np.flatnonzero(out.outcomes == UNDERFLOWED)
            if len(rows) > 0:
                run_kernel(rows, limit, np.append(flat.log_values(), log_likelihoods), in_logs=True)
            rows = np.flatnonzero(out.outcomes == TOO_LARGE)
            if len(rows) == 0:
                return


def _results(row_count: int, logs: Array, counts: Array) -> Results:
    return Results(np.zeros(row_count, np.int8), np.zeros(row_count), np.zeros(row_count), logs, counts)
