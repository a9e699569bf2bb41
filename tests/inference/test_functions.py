"""Deterministic CPTs that stay functions, on random networks in which even the smallest does."""

import itertools
import math
import pickle
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import bnet
from bnet.cpds import base
from bnet.cpds.base import FunctionCPD, TabularCPD
from bnet.inference import engine, factor_graph, functions
from bnet.inference.exact.elimination import Elimination
from bnet.inference.exact.maximisation import Maximisation
from bnet.inference.factor_graph import FactorGraph
from bnet.model.findings import in_states
from tests.networks import SAMPLERS, random_spec

SEEDS = [*range(14), 391]


@pytest.fixture(autouse=True)
def always_functions(monkeypatch):
    """Keep every function out of the kernels and of full tables, prune states, and cut the terms into small blocks."""
    monkeypatch.setattr(base, "LARGEST_DENSE_FUNCTION", 0)
    monkeypatch.setattr(functions, "LARGEST_DENSE_FUNCTION", 0)
    monkeypatch.setattr(functions, "TERMS_IN_A_BLOCK", 5)
    monkeypatch.setattr(factor_graph, "_MOST_ENTRIES_OF_FUNCTIONS", 0)
    monkeypatch.setattr(factor_graph, "_MORE_ENTRIES_PER_TABLE", 0)
    monkeypatch.setattr(engine, "_FEWEST_FOR_PRUNING_STATES", 0)


class Case:
    """A random network in which most children are functions, with its possible worlds, targets and evidence."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.spec = spec = random_spec(rng, 7, sizes=(1, 2, 2, 3, 3, 4), weights=(0, 1, 2, 3, 5))
        tables = {}
        for name, states in spec.states.items():
            if spec.parents[name] and rng.random() < 0.7:
                results = [rng.randrange(len(states)) for _ in spec.rows[name]]
                rows = [[int(state == result) for state in range(len(states))] for result in results]
                spec.rows[name] = dict(zip(spec.rows[name], rows, strict=True))
                shape = [len(spec.states[parent]) for parent in spec.parents[name]]
                tables[name] = TabularCPD.of_function(np.reshape(results, shape), len(states))
        self.plain = bnet.loads(spec.text)
        document = self.plain._document
        families = {name: replace(document.model.family(name), distribution=table) for name, table in tables.items()}
        self.model = document.model.with_families(families)
        self.net = bnet.Network(replace(document, model=self.model))
        self.chance = [name for name in spec.states if name not in tables]
        self.names = list(spec.states)
        self.worlds = [(world, weight) for world, weight in spec.worlds() if weight > 0]
        self.given = self.some_states(rng.randint(0, 2))
        self.targets = rng.sample(self.names, rng.randint(1, 3))

    def some_states(self, count):
        world, _ = self.rng.choice(self.worlds)
        return {name: world[name] for name in self.rng.sample(self.names, count)}

    def mass(self, *observations):
        pairs = [pair for states in observations for pair in states.items()]
        return sum(weight for world, weight in self.worlds if all(world[name] == state for name, state in pairs))

    def posterior(self, targets, given=None):
        given = self.given if given is None else given
        outcomes = itertools.product(*(self.spec.states[name] for name in targets))
        return [self.mass(given, dict(zip(targets, each, strict=True))) / self.mass(given) for each in outcomes]

    @property
    def findings(self):
        return in_states({name: self.spec.states[name].index(state) for name, state in self.given.items()})


def close(actual, expected, tolerance=1e-12):
    return np.allclose(np.asarray(actual, float).ravel(), np.asarray(expected, float).ravel(), rtol=0, atol=tolerance)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("arithmetic", ["floats", "logarithms", "fractions"])
def test_posteriors_agree_with_the_joint_table(seed, arithmetic, monkeypatch):
    if arithmetic == "logarithms":
        monkeypatch.setattr("bnet.inference.exact.elimination.SCALED", bnet.inference.semirings.LOGARITHMIC)
    case, exact = Case(seed), arithmetic == "fractions"
    assert close(case.net.query(case.targets, given=case.given).array, case.posterior(case.targets))
    for name, marginal in case.net.marginals(given=case.given, exact=exact).items():
        assert close(marginal.array, case.posterior([name]))
        assert not exact or list(marginal.values()) == case.posterior([name])


@pytest.mark.parametrize("seed", SEEDS)
def test_long_decimals_and_conditioning(seed):
    case = Case(seed)
    graph = FactorGraph(case.model, case.names, case.findings, precise=True)
    free = [name for name in case.names if graph.free([name])]
    whole = Elimination(graph, (), 10**9)
    marginals, total = whole.marginals(graph.free(free))
    assert all(close(marginals[graph.numbers[name]], case.posterior([name])) for name in free)
    assert math.isclose(math.exp(total.log), case.mass(case.given))

    held = graph.free(case.rng.sample(free, min(2, len(free))))
    cases = itertools.product(*(range(graph.sizes[variable]) for variable in held))
    logs = [whole.assuming(dict(zip(held, each, strict=True))).posterior()[1].log for each in cases]
    assert math.isclose(sum(map(math.exp, logs)), case.mass(case.given))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("precise", [False, True])
def test_likeliest_states(seed, precise):
    case = Case(seed)
    for targets in case.targets, case.chance, case.names:
        graph = FactorGraph(case.model, targets, case.findings, precise=precise)
        best = Maximisation(graph if precise else graph.prune_states(), targets, 10**9).best()
        states = {name: case.spec.states[name][state] for name, state in best.states.items()}
        largest = max(case.mass(case.given, {name: world[name] for name in targets}) for world, _ in case.worlds)
        assert case.mass(case.given, states) == largest
        assert math.isclose(math.exp(best.log_joint), largest)


@pytest.mark.parametrize("seed", SEEDS)
def test_impossible_evidence_is_refused(seed):
    case = Case(seed)
    for _ in range(20):
        given = {name: case.rng.choice(case.spec.states[name]) for name in case.rng.sample(case.names, 3)}
        if case.mass(given) == 0:
            break
    else:
        return
    for ask in (
        lambda: case.net.marginals(given=given),
        lambda: case.net.most_likely(given=given, method="elimination"),
        lambda: case.net.sample(5, given=given),
        lambda: case.net.marginals(given=given, method="gibbs", samples=200),
    ):
        with pytest.raises(bnet.ImpossibleEvidence):
            ask()


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_samples_follow_the_posterior(seed):
    case, count = Case(seed), 4000
    table = case.net.sample(count, given=case.given, seed=1).to_pandas()
    shares = table[case.names].astype(str).value_counts(normalize=True).to_dict()
    for world, weight in case.worlds:
        expected = weight / case.mass(case.given) if case.given.items() <= world.items() else 0
        assert abs(shares.pop(tuple(world.values()), 0) - expected) <= 5 * math.sqrt(expected / count)
    assert not shares


@pytest.mark.filterwarnings("ignore:this estimate cannot be trusted")
@pytest.mark.parametrize("seed", SEEDS[:8])
@pytest.mark.parametrize("method", SAMPLERS)
def test_samplers(seed, method):
    case = Case(seed)
    for name, estimate in case.net.marginals(given=case.given, method=method, samples=4000, seed=2).items():
        errors = abs(estimate.array - np.array(case.posterior([name]), float))
        assert (errors <= 5 * estimate.stderr + 1e-12).all()


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_rows_of_a_table(seed, both_paths):
    case = Case(seed)
    rows = [case.some_states(case.rng.randint(1, 7)) for _ in range(8)]
    table = {name: [row.get(name) for row in rows] for name in case.names}
    assert close(np.exp(case.net.log_likelihood(table)), [case.mass(row) for row in rows])
    for target in case.targets:
        others = {name: column for name, column in table.items() if name != target}
        expected = [case.posterior([target], {name: row[name] for name in row if name != target}) for row in rows]
        assert close(case.net.predict_proba(others, target), expected)


def test_a_function_of_many_states_takes_linear_memory():
    size = 100_000
    table = TabularCPD.of_function(np.arange(size)[::-1], size)
    assert isinstance(table, FunctionCPD)
    assert table.exact_row([1]).index(Fraction(1)) == size - 2
    assert table.fixing(0, 0).floats.nonzero()[0].tolist() == [size - 1]
    assert pickle.loads(pickle.dumps(table)).rows.floats[7, 7] == 1
