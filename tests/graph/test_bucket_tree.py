"""The bucket tree against plain elimination on a graph, and the planners that must agree with it."""

import itertools
import math
import random

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import bnet
from bnet.graph.bucket_tree import BucketTree
from bnet.graph.contraction import Contraction
from bnet.inference.exact.junction_tree import FlatNetwork, JunctionTree
from bnet.inference.factor_graph import FactorGraph
from bnet.model.findings import in_state
from tests.networks import random_spec, rngs

VARIABLES = range(12)


def random_scopes_and_order(rng):
    """Some scopes are empty, some variables are in no scope, and some are not in the order."""
    scopes = [rng.sample(VARIABLES, rng.randint(0, 3)) for _ in range(rng.randint(1, 14))]
    return scopes, rng.sample(VARIABLES, rng.randint(0, len(VARIABLES)))


def sum_product(tables, keep):
    """Multiply tables, each a pair of an array and its scope, and sum out every variable that is not kept."""
    operands = [part for values, scope in tables for part in (values, list(scope))]
    return np.einsum(1.0, [], *operands, list(keep))


def eliminate(tree, tables, keep):
    """Run bucket elimination on a tree. Return the result, and the scope of the product in each bucket."""
    messages, cliques = {}, {}

    def contents(bucket):
        return [tables[factor] for factor in bucket.factors] + [messages[child] for child in bucket.children]

    for variable, bucket in tree.buckets.items():
        cliques[variable] = {each for _, scope in contents(bucket) for each in scope}
        scope = sorted(cliques[variable] - {variable})
        messages[variable] = sum_product(contents(bucket), scope), scope
    return sum_product(contents(tree.root), keep), cliques


def test_the_tree_of_a_chain_with_a_kept_end():
    tree = BucketTree([[0], [0, 1], [1, 2], [2], []], order=[0, 1])
    first, second = tree.buckets.values()
    assert (first.factors, first.children, first.separator) == ([0, 1], [], {1})
    assert (second.factors, second.children, second.separator) == ([2], [0], set())
    assert (tree.root.factors, tree.root.children) == ([3, 4], [1])


@given(rngs)
def test_separators_are_the_neighbours_at_elimination(rng):
    scopes, order = random_scopes_and_order(rng)
    graph = nx.empty_graph(order)
    for scope in scopes:
        graph.add_edges_from(itertools.combinations(set(scope) & set(order), 2))
    tree = BucketTree(scopes, order)
    assert list(tree.buckets) == order
    for variable, bucket in tree.buckets.items():
        assert bucket.separator == set(graph[variable])
        graph.add_edges_from(itertools.combinations(bucket.separator, 2))
        graph.remove_node(variable)


@given(rngs)
def test_the_tree_and_its_contraction_both_give_the_sum_of_products(rng):
    scopes, order = random_scopes_and_order(rng)
    sizes = [rng.randint(2, 3) for _ in VARIABLES]
    numbers = np.random.default_rng(rng.randrange(10**6))
    tables = [(numbers.random([sizes[variable] for variable in scope]), scope) for scope in scopes]
    keep = sorted(set().union(*scopes) - set(order))
    expected = sum_product(tables, keep)

    result, _ = eliminate(BucketTree(scopes, order), tables, keep)
    np.testing.assert_allclose(result, expected, rtol=1e-10)

    plan = Contraction(scopes, sizes, order)
    for table, step in enumerate(plan.steps, plan.inputs):
        scope = sorted(plan.scopes[table])
        tables.append((sum_product([tables[operand] for operand in step.operands], scope), scope))
    values, scope = tables[plan.remaining[0]]
    assert sorted(scope) == keep
    np.testing.assert_allclose(sum_product([(values, scope)], keep), expected, rtol=1e-10)


@pytest.mark.parametrize("seed", range(60))
def test_the_compiled_schedule_follows_the_bucket_tree_of_its_order(seed):
    rng = random.Random(seed)
    # Without zeros the kernel rules out no state, so both sides eliminate the same tables.
    spec = random_spec(rng, rng.randint(6, 20), sizes=(2, 3, 4), weights=(1, 2, 3, 5, 7))
    names = rng.sample(list(spec.states), 6)
    targets = names[: rng.randint(0, 2)]
    findings = {name: in_state(rng.randrange(len(spec.states[name]))) for name in names[2:]}
    factor_graph = FactorGraph(bnet.loads(spec.text)._engine.model, targets, findings)
    compiled = JunctionTree(FlatNetwork.of(factor_graph), factor_graph.known, targets, marginals=False)

    tables = [(factor.values, factor.scope) for factor in factor_graph.factors()]
    keep = factor_graph.free(targets)
    order = [variable for variable in compiled.plan.order.tolist() if variable not in keep]
    tree = BucketTree([scope for _, scope in tables], order)
    joint, cliques = eliminate(tree, tables, keep)
    (posterior,), evidence_probability = compiled.answer()
    np.testing.assert_allclose(posterior, joint.ravel() / joint.sum(), rtol=1e-10)
    assert evidence_probability.log == pytest.approx(math.log(joint.sum()), rel=1e-10)

    # A bucket of n tables takes n - 1 steps, or one to sum a single table, and no step is larger than its clique.
    most_work = (len(tree.root.factors) + len(tree.root.children)) * joint.size
    for variable, bucket in tree.buckets.items():
        clique_size = math.prod(factor_graph.sizes[each] for each in cliques[variable])
        most_work += max(len(bucket.factors) + len(bucket.children) - 1, 1) * clique_size
    assert compiled.work <= most_work
