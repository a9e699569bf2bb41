"""Simplification, annealing, groups of marginals and slicing, each against exact sums."""

import json
import random

import numpy as np
import pytest
from hypothesis import given

import bnet
from bnet.api.evidence import read_findings
from bnet.inference.exact import hard_queries
from bnet.inference.exact.junction_tree import FlatNetwork, JunctionTree
from bnet.inference.exact.sliced_tree import SlicedTree
from bnet.inference.exact.tree_search import annealed
from bnet.inference.factor_graph import FactorGraph
from tests.networks import cases, grid

pytestmark = pytest.mark.usefixtures("with_kernels")


@pytest.fixture
def never_quick(monkeypatch):
    monkeypatch.setattr(JunctionTree, "is_quick", False)


def tree_for(net, targets, given, marginals):
    model = net._engine.model
    factor_graph = FactorGraph(model, model.discrete_names, read_findings(model, given))
    network = FlatNetwork.of(factor_graph).with_likelihoods(factor_graph.likelihoods)
    return JunctionTree(network, factor_graph.known, targets, marginals)


def assert_exact(plan, spec, targets, evidence, marginals):
    posteriors, evidence_probability = plan.answer()
    assert np.exp(evidence_probability.log) == pytest.approx(float(spec.mass(evidence)), rel=1e-12, abs=0)
    if spec.mass(evidence):
        groups = [[name] for name in targets] if marginals else [targets]
        for group, posterior in zip(groups, posteriors, strict=True):
            np.testing.assert_allclose(posterior, np.array(spec.posterior(group, evidence), float), rtol=1e-12)


def circuit(seed, gates):
    """Return a network of random gates and noisy copies, its tables as einsum's operands, and some of its values."""
    rng, builder, operands, values = random.Random(seed), bnet.Builder(), [], []
    for gate in range(gates):
        parents = rng.sample(range(gate), min(gate, rng.choice([0, 1, 1, 2, 2, 3])))
        is_deterministic = parents and rng.random() < 0.8
        chances = [rng.randint(0, 1) if is_deterministic else rng.random() for _ in range(2 ** len(parents))]
        table = np.array([[1 - chance, chance] for chance in chances]).reshape([2] * (len(parents) + 1))
        builder.add(f"V{gate}", table, states=["0", "1"], parents=[f"V{parent}" for parent in parents])
        operands += [table, [*parents, gate]]
        values.append(int(rng.random() < table[(*(values[parent] for parent in parents), 1)]))
    return builder.build(), operands, values


@pytest.mark.parametrize("marginals", [False, True])
@given(case=cases(sizes=(1, 2, 2, 3, 4), weights=(0, 0, 0, 1, 1, 2)))
def test_each_kind_of_plan_gives_the_exact_answer(marginals, case):
    spec, targets, evidence = case
    targets = list(spec.states) if marginals else targets
    first = tree_for(bnet.loads(spec.text), targets, evidence, marginals)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(JunctionTree, "is_quick", False)
        simplified = hard_queries._simplified(first)
        # Any new tree then counts as better.
        patch.setattr(JunctionTree, "seconds", property(lambda tree: 1 if tree is simplified else 0))
        rotated = annealed(simplified, 3)
    for plan in first, simplified, rotated:
        assert_exact(plan, spec, targets, evidence, marginals)
    summed = [variable for variable in rotated.plan.order.tolist() if variable not in rotated.outputs.joint]
    cutset = {variable: rotated.possible_states(variable).tolist() for variable in summed[::2]}
    case_tree = rotated.assuming({variable: states[0] for variable, states in cutset.items()})
    assert_exact(SlicedTree(case_tree, cutset), spec, targets, evidence, marginals)


@pytest.mark.parametrize("seed", range(40))
def test_a_simplified_circuit_has_the_same_marginals(never_quick, seed):
    net, operands, values = circuit(seed, 30)
    observed = random.Random(seed).sample(range(30), 4)
    given = {f"V{gate}": str(values[gate]) for gate in observed} | {"V29": bnet.Likelihood({"0": 3, "1": 1})}
    operands += [np.array([3, 1]), [29]]
    for gate in set(observed) - {29}:
        operands += [np.eye(2)[values[gate]], [gate]]
    for gate, marginal in enumerate(net.compile().marginals(given=given).values()):
        joint = np.einsum(*operands, [gate], optimize="greedy")
        np.testing.assert_allclose(marginal.array, joint / joint.sum(), rtol=1e-11)


def test_simplifying_removes_the_edges_that_copies_and_known_inputs_make(never_quick):
    net = bnet.loads("""
        var A, B, Off, Copy, Both, Last
        P(A) = 0.3; P(B) = 0.6; P(Off) = 0.5
        P(Copy | A) { true -> 0; false -> 1 }
        P(Both | B, Off) { true, true -> 0.9; *, * -> 0.2 }
        P(Last | Copy, Both) { true, true -> 0.1; true, false -> 0.4; false, * -> 0.7 }
    """)
    network = hard_queries._simplified(tree_for(net, ["Last"], {"Off": "false"}, False)).network
    label = network.factor_graph.label
    parents = {label(factor.scope[-1]): set(map(label, factor.scope[:-1])) for factor in network.factors()}
    assert (parents["Both"], parents["Last"]) == (set(), {"A", "Both"})


def test_annealing_beats_min_fill_on_a_grid_and_keeps_the_answer():
    first = tree_for(bnet.loads(grid(15)), ["G14_14"], {"G7_9": "true"}, False)
    better = annealed(first, 1000)
    assert better.work < first.work / 2
    np.testing.assert_allclose(better.answer()[0][0], first.answer()[0][0], rtol=1e-11)


def test_threads_change_no_digit_of_an_annealed_answer(monkeypatch):
    net, answers = bnet.loads(grid(19)).compile(), []
    for threads in 1, 3:
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        answers.append(net.query("G18_18", given={"G9_12": True})["true"])
    assert answers[0] == answers[1]


def test_marginals_that_are_hopeless_together_come_in_groups():
    rng, builder = np.random.default_rng(0), bnet.Builder()
    priors = rng.dirichlet([1, 1], size=70)
    for root, prior in enumerate(priors):
        builder.add(f"R{root}", prior, states=["a", "b"])
    expected = {}
    for leaf in range(500):
        roots, table = rng.choice(70, 4, replace=False), rng.dirichlet([1, 1], size=(2, 2, 2, 2))
        builder.add(f"L{leaf}", table, states=["a", "b"], parents=[f"R{root}" for root in roots])
        expected[f"L{leaf}"] = np.einsum("ijklm,i,j,k,l", table, *priors[roots])
    net = builder.build().compile()
    assert tree_for(net, list(expected), {}, True).work > 10**15
    marginals = net.marginals()
    for name, probabilities in expected.items():
        np.testing.assert_allclose(marginals[name].array, probabilities, rtol=1e-12)


def test_impossible_evidence_is_refused_in_groups_too(never_quick, monkeypatch):
    net = bnet.example("monty_hall").compile()
    monkeypatch.setattr(
        hard_queries._Splitting, "best_trees", lambda self: [self._tree_for([name]) for name in net.variables]
    )
    with pytest.raises(bnet.ImpossibleEvidence):
        net.marginals(given={"Car": "A", "Opens": "A"})


def test_slicing_gives_the_same_answers_in_less_memory():
    net, evidence = bnet.loads(grid(14).replace("0.9", "1")).compile(), "G13_13, not G12_13, not G5_13"
    tight, query = net.with_memory_limit("200 kB").compile(), f"table(G4_5, G6_6 | {evidence})"
    assert tight.plan(query).method.startswith("junction-tree, for each of")
    assert tight.plan(query).memory <= 200_000 < net.plan(query).memory
    np.testing.assert_allclose(tight.ask(query).array, net.ask(query, method="elimination").array, rtol=1e-10)
    expected = net.marginals(given=evidence, method="elimination")
    for name, marginal in net.with_memory_limit("1 MB").compile().marginals(given=evidence).items():
        np.testing.assert_allclose(marginal.array, expected[name].array, rtol=1e-10)


def test_a_tree_is_not_sliced_where_its_own_steps_fill_the_memory():
    net = bnet.loads(grid(9))
    tree = tree_for(net, ["G8_8"], {}, marginals=False)
    assert SlicedTree.within_limits(tree, tree.fixed_memory + 1000) is None
    tight = net.with_memory_limit(tree.fixed_memory + 1000).compile()
    assert tight.plan("P(G8_8)").method.startswith("elimination")
    assert tight.query("G8_8").array == pytest.approx(net.query("G8_8").array, rel=1e-12)


def test_a_conflict_is_named_without_summing_over_findings_that_are_hard_by_themselves(monkeypatch):
    monkeypatch.setattr(hard_queries, "best_plan", lambda *arguments: pytest.fail("a hard sum was planned"))
    net = bnet.loads(grid(40) + "\nvar A, B; P(A) = 0.5; P(B | A) { true -> 1; false -> 0 }").compile()
    cells = [f"G{row}_{column}" for row in range(40) for column in range(40)]
    # Any half of these leaves a wide grid to sum over, where all of them leave nothing.
    evidence = {"A": True, "B": False} | dict.fromkeys(cells[::-1], True)
    with pytest.raises(bnet.ImpossibleEvidence, match=r"together: A, not B$"):
        net.log_probability({}, given=evidence)


@pytest.mark.parametrize("name", ["BN_14", "BN_16", "BN_30", "BN_55", "BN_69", "BN_80", "c432"])
def test_competition_networks(shared, name):
    net = bnet.load(shared / "uai" / f"{name}.uai.gz").compile()
    reference = json.loads((shared / "uai" / f"{name}.json").read_text())
    names = list(net.variables)
    given = {names[int(variable)]: int(state) for variable, state in reference["given"].items()}
    assert net.log_probability(given) == pytest.approx(reference["log_probability"], abs=1e-9)
    marginals = net.marginals(given=given)
    # A marginal is a ratio of two probabilities of evidence, which take other trees and no distribute pass.
    for target in random.Random(0).sample(sorted(set(names) - set(given)), 4):
        state = int(marginals[target].array.argmax())
        log_ratio = net.log_probability(given | {target: state}) - reference["log_probability"]
        assert marginals[target][state] == pytest.approx(np.exp(log_ratio), rel=1e-8)
