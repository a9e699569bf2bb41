"""Whole cases, drawn independently and exactly: from the model, or from its posterior given evidence."""

from collections.abc import Iterator, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.data.columns import Column, reading_columns
from bnet.graph.orders import good_order
from bnet.inference.engine import Engine
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, aligned
from bnet.inference.limits import require_memory
from bnet.inference.options import AUTO, require_whole
from bnet.inference.sampling.network import SplitNetwork
from bnet.inference.sampling.seeds import Seeds
from bnet.kernels.threads import in_threads
from bnet.model.dag import require_variables
from bnet.model.densities import DensityCPD, Reading, reading_array
from bnet.model.evidence import Evidence

# A clique is held in logarithms, as a table and as running sums, with copies on the way.
_BYTES_PER_ENTRY = 40


def generate(engine: Engine, evidence: Evidence, count: int, seed: int | None) -> Iterator[list[Column]]:
    """Batches with a column for each variable. There is always one, even if it has no rows."""
    require_whole("the number of samples", count)
    require_whole("seed", seed or 0)
    names, discrete = require_variables(engine.model).names, engine.model.discrete_names
    engine, findings = engine.under(evidence)
    model = engine.model
    factor_graph = engine.factor_graph(discrete, findings) if findings else FactorGraph(model, discrete, {})
    network = SplitNetwork(factor_graph)
    drawer = network.drawer(_posterior_tables(network, engine.memory_limit))
    if findings:
        engine.posterior((), findings, AUTO)  # Refuses impossible evidence.

    def batch(job: tuple[int, np.random.Generator]) -> list[Column]:
        (size, rng), drawn = job, drawer.draw(*job).astype(np.min_scalar_type(-max(factor_graph.sizes, default=1)))

        def states(name: str) -> Array:
            number = factor_graph.numbers[name]
            positions = np.full(size, factor_graph.known[number]) if number in factor_graph.known else drawn[number]
            return np.asarray(factor_graph.state(number, positions))

        def columns(name: str) -> list[Column]:
            if name in factor_graph.numbers:
                return [Column.coded(name, model.states(name), states(name))]
            family, reading = model.family(name), findings.get(name)
            if isinstance(reading, Reading):
                return reading_columns(name, model.variable(name), reading_array(reading).repeat(size, axis=0))
            density = family.learned(name)
            assert isinstance(density, DensityCPD)
            rows = density.rows_for([*map(states, family.parents)], size)
            return reading_columns(name, model.variable(name), density.rows.sample(rows, rng))

        return [column for name in names for column in columns(name)]

    size = max(drawer.batch_size, min(8192, 2**24 // len(factor_graph.sizes or [1])))
    seeds = Seeds(seed)
    return in_threads(batch, seeds.batches(count, size, size) if count else [(0, seeds.next())])


def _posterior_tables(network: SplitNetwork, memory_limit: int) -> Sequence[Factor]:
    """Elimination leaves each variable's posterior given those eliminated later, so draw them in reverse."""
    factors = [*network.upstream, *network.weights]
    order = good_order([factor.scope for factor in factors], network.sizes, runs=20)
    require_memory(order.work * _BYTES_PER_ENTRY, memory_limit, is_exact=False)
    rank = {variable: position for position, variable in enumerate(order.variables)}
    buckets: list[list[Factor]] = [[] for _ in range(len(rank) + 1)]

    def add(factor: Factor) -> None:
        buckets[min(map(rank.__getitem__, factor.scope), default=-1)].append(factor)

    for factor in factors:
        add(factor)
    tables = []
    for (variable, neighbours), bucket in zip(order.eliminated, buckets, strict=False):
        scope = (*neighbours, variable)
        logs = np.zeros([network.sizes[each] for each in scope])
        while bucket:
            factor = bucket.pop()
            logs += aligned(factor.scope, factor.logarithms(), scope)
        sums = np.asarray(np.logaddexp.reduce(logs, axis=-1))
        add(Factor(scope[:-1], sums, None))
        tables.append(Factor(scope, np.exp(logs - np.where(sums > -np.inf, sums, 0)[..., None]), 0))
    return tables[::-1]
