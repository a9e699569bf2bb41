"""A plan for each row of data, made and run by a kernel. Importing this module imports numba."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.inference.engine import Engine
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.rows.queries import SECONDS_PER_VARIABLE, RowQueries
from bnet.inference.rows.task import NUMBERS_IN_A_JOB, Cost, Evaluation, Method, Task, stacked_codes, weights_of
from bnet.kernels import row_elimination
from bnet.kernels.loading import JUNCTION_TREE
from bnet.kernels.row_elimination import ANSWERED, TOO_LARGE, UNDERFLOWED, Numbers, Results
from bnet.kernels.row_plans import empty_plan
from bnet.kernels.row_selection import NONE, Tables, empty_selection, linked_tables
from bnet.kernels.scopes import flat_scopes, flat_values
from bnet.kernels.threads import stop_if_abandoned, thread_count
from bnet.model.dag import Model
from bnet.model.findings import Findings, in_state

# Rough timings, which only steer the choice of a method.
_SECONDS_PER_PRODUCT = 1e-9
_SECONDS_PER_TREE = 5e-5
_TREE_SECONDS_PER_VARIABLE = 5e-7
# What a job spends in Python on each table, if it is counting.
_SECONDS_TO_COUNT_TABLE = 1e-5
_SECONDS_IN_A_JOB = 0.03
# Whatever else a row would cost, the kernel takes no more products than this.
_MOST_PRODUCTS = 2**24
# In EM, a row that needs more than this is planned again without its barren variables.
_MOST_WITH_BARREN = 2**17
# A product, its place, and at most one entry of a message.
_BYTES_PER_PRODUCT = 20
# The time is estimated from the plans of one row in so many, up to a limit.
_ROWS_FOR_A_SAMPLE = 32
_MOST_SAMPLES = 64
# There is no sample if even a query for each row would be done within this time.
_SECONDS_WORTH_A_SAMPLE = 0.02
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class _FlatModel:
    """The CPTs of some variables and of their ancestors, followed by a table for each leaf, in the kernel's form."""

    def __init__(self, model: Model, names: Sequence[str], leaves: Mapping[str, Sequence[str]]) -> None:
        self.names, self.leaves = set(names), list(leaves)
        self.graph = graph = FactorGraph(model, names, {})
        parents = [*graph.parents, *([graph.numbers[name] for name in each] for each in leaves.values())]
        families = [[*each, variable] for variable, each in enumerate(parents)]
        scopes = flat_scopes(families, [*graph.sizes, *[1] * len(leaves)])
        self.owners = np.array(graph.owners, object)
        self.values = flat_values([cpt.floats for cpt in graph.tables])
        self.underflows = any(cpt.rows.underflows for cpt in graph.tables)
        self.tables = linked_tables(scopes, self.values, len(graph.tables))

    def log_values(self) -> Array:
        """Return the logarithms of `values`, which are right even where those underflow."""
        if self.underflows:
            return flat_values([cpt.logs for cpt in self.graph.tables])
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.values))


# Flattening takes as long as hundreds of rows, so each engine's last flat model is kept.
_flat_models: WeakKeyDictionary[Engine, _FlatModel] = WeakKeyDictionary()


def _flat_model(task: Task) -> _FlatModel:
    """Return a flat model that serves the task, without many variables that it does not need."""
    if task.counting or task.model.unlearned:
        return _FlatModel(task.model, [*task.needed, *task.coded], task.leaves)
    # Columns that happen to be empty are included, since the next table's may not be.
    names = [*task.needed, *task.discrete]
    flat = _flat_models.get(task.engine)
    is_suitable = flat and flat.leaves == list(task.leaves) and len(flat.names) <= 2 * len(names)
    if not (flat and is_suitable and flat.names.issuperset(names)):
        flat = _flat_models[task.engine] = _FlatModel(task.model, names, task.leaves)
    return flat


class SeparatePlans(Method):
    """Each row's own missing values are eliminated. A row that leaves much to sum out is given to `RowQueries`."""

    name = "a plan for each row"
    is_compiled = True

    def __init__(self, task: Task) -> None:
        self._task = task
        self._flat = _flat_model(task)
        self._queries = RowQueries(task)
        numbers = self._flat.graph.numbers
        self._coded = np.array([numbers[name] for name in task.coded], int)
        self._target = numbers[task.target] if task.target else NONE
        self._tables = self._flat.tables
        if task.counting:
            # A circuit counts every variable that has a child, and EM must take the same steps by either method.
            self._tables = self._tables._replace(is_kept=np.diff(self._tables.first_links) > 1)

        self.variable_count = len(self._tables.is_kept)
        self._needs_circuits = task.counting or bool(task.plates)
        self._seconds_per_tree = _SECONDS_PER_TREE + self.variable_count * _TREE_SECONDS_PER_VARIABLE
        if self._needs_circuits or not JUNCTION_TREE.repays(0):
            self._seconds_per_query = _SECONDS_PER_TREE + self.variable_count * SECONDS_PER_VARIABLE
        else:
            self._seconds_per_query = self._seconds_per_tree
        # A junction tree multiplies faster than this kernel does, but takes longer to set up.
        by_time = _MOST_PRODUCTS if self._needs_circuits else int(1.5 * self._seconds_per_query / _SECONDS_PER_PRODUCT)
        by_memory = task.engine.memory_limit // (_BYTES_PER_PRODUCT * thread_count())
        self._most_products = max(1, min(by_time, by_memory, _MOST_PRODUCTS))
        self._most_at_first = min(self._most_products, _MOST_WITH_BARREN) if task.counting else self._most_products

    @cached_property
    def seconds(self) -> float:
        rows = self._task.records.count
        is_small = not self._needs_circuits and rows * self._seconds_per_tree < _SECONDS_WORTH_A_SAMPLE
        if is_small or rows < _ROWS_FOR_A_SAMPLE:
            return rows * self.variable_count * row_elimination.PRODUCTS_PER_VARIABLE * _SECONDS_PER_PRODUCT
        _, planned = self._plan_sample(min(rows // _ROWS_FOR_A_SAMPLE, _MOST_SAMPLES))
        products = planned.products + planned.overheads
        passes = 2 if self._task.counting else 1
        queries = np.count_nonzero(planned.outcomes == TOO_LARGE)
        of_sample = passes * float(products.sum()) * _SECONDS_PER_PRODUCT + queries * self._seconds_per_query
        return of_sample * rows / len(products)

    @property
    def job_size(self) -> int:
        task = self._task
        for_counts = self.variable_count * _SECONDS_TO_COUNT_TABLE if task.counting else 0
        by_time = self.seconds / max(_SECONDS_IN_A_JOB, 10 * for_counts)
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
        task, flat, tables = self._task, self._flat, self._tables
        likelihoods = task.likelihoods(records)
        log_likelihoods = np.hstack([np.zeros((records.count, 0)), *likelihoods.scaled]).ravel()
        if task.leaves:
            has_zeros = [logs.min() == -np.inf for logs in likelihoods.scaled]
            tables = tables._replace(has_zeros=np.append(tables.has_zeros[: tables.cpt_count], has_zeros))
        count_size = len(flat.values) + len(log_likelihoods) if task.counting else 0
        results = _results(records.count, np.zeros((records.count, task.target_states)), np.zeros(count_size))
        codes, weights = self._codes(records), weights_of(records)

        def eliminate(tables: Tables, rows: Array, most_products: int) -> None:
            run = partial(self._run_kernel, tables, codes, weights, results, most_products)
            if not flat.underflows:
                values = np.append(flat.values, np.exp(log_likelihoods)) if task.leaves else flat.values
                run(rows, values, in_logs=False)
                rows = rows[results.outcomes[rows] == UNDERFLOWED]
            if len(rows) > 0:
                values = np.append(flat.log_values(), log_likelihoods)
                run(rows, values, in_logs=True)

        eliminate(tables, np.arange(records.count), self._most_at_first)
        if task.counting and (results.outcomes != ANSWERED).any():
            # Barren variables tell EM nothing, so leaving them out only changes the course of its iterations.
            eliminate(
                tables._replace(is_kept=flat.tables.is_kept), np.flatnonzero(results.outcomes), self._most_products
            )
        task.unscale(records, results.logs, likelihoods)

        evaluation = self._evaluation(records, results)
        for row in np.flatnonzero(results.outcomes).tolist():
            stop_if_abandoned()
            if self._needs_circuits:
                evaluation.set_row(row, self._queries.run(records.part(row, row + 1)))
            else:
                findings = records.findings(task.model, row) if task.leaves else self._findings(codes[row])
                evaluation.logs[row] = self._queries.logs(findings)
        return evaluation

    def _findings(self, codes: Array) -> Findings:
        """Return the evidence in one row's codes, in a time that does not count the missing values."""
        observed = np.flatnonzero(codes >= 0)
        return dict(zip(self._flat.owners[observed].tolist(), map(in_state, codes[observed].tolist()), strict=True))

    def _evaluation(self, records: Records, results: Results) -> Evaluation:
        """Return the kernel's results, with the counts cut up by table."""
        evaluation = Evaluation(records, results.logs, {}, {})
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
        # Planning reads only the zeros of the CPTs.
        codes, values = self._codes(sample), self._flat.values
        self._run_kernel(
            self._flat.tables,
            codes,
            np.ones(count),
            results,
            self._most_products,
            np.arange(count),
            values,
            in_logs=False,
        )
        return rows, results

    def _codes(self, records: Records) -> Array:
        """Return the codes as (rows, variables). The variable of a leaf has the code 0 where it is present."""
        of_columns = stacked_codes(records, self._task.coded)
        codes = np.full((self.variable_count, records.count), -1, of_columns.dtype)
        codes[self._coded] = of_columns
        for variable, name in enumerate(self._task.leaves, self._tables.cpt_count):
            codes[variable] = 0 if name in self._task.plates else records.present(name) - 1
        return codes.T.astype(np.int32, order="C")

    def _run_kernel(
        self,
        tables: Tables,
        codes: Array,
        weights: Array,
        out: Results,
        most_products: int,
        rows: Array,
        values: Array,
        *,
        in_logs: bool,
    ) -> None:
        selection, plan = empty_selection(self.variable_count), empty_plan(tables.scopes, most_products)
        numbers = Numbers(values, np.empty(most_products), np.empty(most_products), in_logs)
        while len(rows) > 0:
            stop_if_abandoned()
            done = row_elimination.run(tables, codes, weights, rows, self._target, selection, plan, numbers, out)
            rows = rows[done:]


def _results(row_count: int, logs: Array, counts: Array) -> Results:
    return Results(np.zeros(row_count, np.int8), np.zeros(row_count), np.zeros(row_count), logs, counts)
