"""Decision diagrams agree with sums over all the cases, and solve industrial fault trees."""

import csv
import itertools
import math
import random
from fractions import Fraction

import pytest
from hypothesis import given

import bnet
from bnet.inference.exact import compiled, decision_diagram, diagram_building, diagram_choice, diagram_sums
from bnet.inference.exact.diagram_budget import Budget, OverBudget
from bnet.kernels import loading
from tests.networks import cases, grid, pairs_of_events

METHOD = "decision-diagram"
TOP = {"Top": True}


@pytest.fixture
def no_other_method(monkeypatch):
    """Fail if a query goes on to a method that multiplies tables."""
    monkeypatch.setattr("bnet.inference.engine.Engine._plan_tables", lambda *_, **__: pytest.fail("no diagram"))


@pytest.fixture
def cramped(monkeypatch):
    """Make even a small diagram collect garbage, sift, try several orders, grow its pairs and resume its kernels."""
    for name, value in {
        "_FIRST_CAPACITY": 1,
        "_LEAST_SIZE_TO_SIFT": 1,
        "_LEAST_WIDTH_TO_SIFT": 0,
        "_SECONDS_OF_A_TRIAL": 1e-4,
        "STEPS_IN_A_CALL": 3,
    }.items():
        monkeypatch.setattr(diagram_building, name, value)
    monkeypatch.setattr(diagram_sums, "STEPS_IN_A_CALL", 3)


def close_to(expected):
    return pytest.approx([float(value) for value in expected], rel=1e-11, abs=0)


def random_gate(rng, names):
    """A gate as text, and as a test of an assignment."""
    inputs = [(name, rng.random() < 0.15) for name in rng.sample(names, rng.choice([1, 2, 2, 3, 4]))]
    texts = [f"(not {name})" if negated else name for name, negated in inputs]
    least = rng.randint(1, len(inputs))
    text, test = rng.choice(
        [
            *[(" and ".join(texts), all), (" or ".join(texts), any)] * 3,
            (" xor ".join(texts), lambda values: sum(values) % 2 == 1),
            (f"count({', '.join(texts)}) >= {least}", lambda values: sum(values) >= least),
        ]
    )
    return text, lambda world: test([world[name] != negated for name, negated in inputs])


def random_tree(rng, exponents):
    """A fault tree with shared events and gates, and every assignment of it with its probability."""
    chances = {f"e{number}": Fraction(rng.randint(1, 9), 10 ** rng.choice(exponents)) for number in range(8)}
    lines = [f"var {name}; P({name}) = {chance}" for name, chance in chances.items()]
    tests = {}
    for name in [*(f"g{number}" for number in range(rng.randint(2, 14))), "Top"]:
        text, tests[name] = random_gate(rng, [*chances, *tests][-4 if name == "Top" else 0 :])
        lines.append(f"let {name} = {text}")
    worlds = []
    for states in itertools.product([True, False], repeat=len(chances)):
        world = dict(zip(chances, states, strict=True))
        weight = math.prod(chance if world[name] else 1 - chance for name, chance in chances.items())
        for name, test in tests.items():
            world[name] = test(world)
        worlds.append((world, weight))
    rng.shuffle(lines)
    return bnet.loads("\n".join(lines)), worlds


def mass(worlds, *outcomes):
    wanted = [pair for outcome in outcomes for pair in outcome.items()]
    return sum(weight for world, weight in worlds if all(world[name] == state for name, state in wanted))


def load_tree(shared, name):
    return bnet.load(shared / "fault_trees" / f"{name}.bn.gz")


def reference_values(shared):
    with (shared / "fault_trees" / "answers.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {row["name"]: float(row["probability"]) for row in rows if row["probability"]}


@pytest.mark.usefixtures("no_other_method", "cramped")
@pytest.mark.parametrize("seed", range(60))
def test_random_fault_trees(seed):
    rng = random.Random(seed)
    net, worlds = random_tree(rng, exponents=[1, 1, 2, 9])
    names = list(worlds[0][0])
    case, _ = rng.choice(worlds)
    evidence = {name: case[name] for name in ["Top", *rng.sample(names, seed % 3)]}
    total = mass(worlds, evidence)
    assert [net.probability(evidence, method=METHOD)] == close_to([total])
    for targets in names, names[:8]:
        for name, marginal in net.marginals(targets=targets, given=evidence, method=METHOD).items():
            assert marginal.array == close_to(mass(worlds, evidence, {name: state}) / total for state in (True, False))
    targets = rng.sample(names, 3)
    outcomes = (dict(zip(targets, states, strict=True)) for states in itertools.product([True, False], repeat=3))
    joint = net.query(targets, given=evidence, method=METHOD)
    assert joint.array.ravel() == close_to(mass(worlds, evidence, outcome) / total for outcome in outcomes)


@pytest.mark.usefixtures("no_other_method")
@pytest.mark.parametrize("seed", range(15))
def test_probabilities_beyond_the_range_of_floats(seed):
    rng = random.Random(seed)
    net, worlds = random_tree(rng, exponents=[1, 150, 250])
    case, _ = worlds[0]
    evidence = {name: case[name] for name in ("Top", "g0", "g1")}
    outcome = {name: case[name] for name in rng.sample(sorted(case), 4)}
    expected = mass(worlds, evidence, outcome) / mass(worlds, evidence)
    log = math.log(expected.numerator) - math.log(expected.denominator)
    assert net.log_probability(outcome, given=evidence, method=METHOD) == pytest.approx(log, abs=1e-10)
    for name, marginal in net.marginals(given=evidence, method=METHOD).items():
        expected = mass(worlds, evidence, {name: True}) / mass(worlds, evidence)
        assert marginal["true"] == pytest.approx(float(expected), rel=1e-10, abs=1e-300)


@given(case=cases())
def test_any_small_network_with_any_evidence(case):
    spec, targets, evidence = case
    net, total = bnet.loads(spec.text), spec.mass(evidence)
    assert [net.probability(evidence, method=METHOD)] == close_to([total])
    if total == 0:
        with pytest.raises(bnet.ImpossibleEvidence):
            net.marginals(given=evidence, method=METHOD)
        return
    joint = net.query(targets, given=evidence, method=METHOD)
    assert joint.array.ravel() == close_to(spec.posterior(targets, evidence))
    for name, marginal in net.marginals(given=evidence, method=METHOD).items():
        assert marginal.array == close_to(spec.posterior([name], evidence))


@pytest.mark.usefixtures("with_kernels")
def test_the_industrial_trees(shared):
    for name, expected in reference_values(shared).items():
        assert load_tree(shared, name).ask("P(Top)") == pytest.approx(expected, rel=1e-11), name


def test_the_posteriors_of_an_industrial_tree_obey_bayes_rule(shared):
    net, top = load_tree(shared, "edfpa15q"), reference_values(shared)["edfpa15q"]
    posteriors = net.marginals(given=TOP)
    for name in random.Random(0).sample(sorted(posteriors), 6):
        expected = net.probability({name: True, "Top": True}) / top
        assert posteriors[name]["true"] == pytest.approx(expected, rel=1e-10)


def test_sifting_keeps_the_posteriors_of_a_junction_tree(shared):
    net = load_tree(shared, "das9601")
    expected = net.marginals(given=TOP, method="junction-tree")
    for name, marginal in net.marginals(given=TOP, method=METHOD).items():
        assert marginal.array == close_to(expected[name].array)


def at_least(least, count):
    return sum(math.comb(count, failed) * 0.01**failed * 0.99 ** (count - failed) for failed in range(least, count + 1))


def test_a_hard_tree_gets_a_diagram_without_any_annealing():
    net = pairs_of_events(45)
    plan = net.plan("P(Top)")
    assert (plan.method, plan.feasible, len(plan.order)) == (METHOD, True, 45)
    assert "steps on nodes" in repr(plan)
    assert [net.ask("P(Top)"), net.ask("P(not Top | do(e0))")] == close_to([at_least(2, 45), 0.99**44])
    assert [net.ask("P(e0 or e1 | Top, not e2)")] == close_to([1 - 0.99**2 * at_least(2, 42) / at_least(2, 44)])
    assert not loading.TREE_SEARCH.is_loaded


def test_a_hard_tree_with_a_noisy_sensor():
    net = pairs_of_events(45, "var Alarm; P(Alarm | Top) { true -> 0.9; false -> 0.2 }")
    top = at_least(2, 45)
    assert net.plan("P(Top | Alarm)").method == METHOD
    assert [net.ask("P(Top | Alarm)")] == close_to([0.9 * top / (0.9 * top + 0.2 * (1 - top))])


def test_the_conflict_in_a_hard_tree_is_named():
    with pytest.raises(bnet.ImpossibleEvidence, match=r"together: not Top, e3, e7$"):
        pairs_of_events(45).query("e0", given={"Top": False, "e1": False, "e3": True, "e7": True})


def test_easy_trees_and_other_networks_try_no_diagram():
    assert pairs_of_events(6).plan("P(Top)").method != METHOD
    noisy = bnet.loads(grid(5) + "\nlet Both = G4_4 and G4_3")._engine.model
    assert diagram_choice.DiagramPlanner(noisy, ["Both"], {}, False, 10**9).instead_of(1000) is None
    assert not loading.DECISION_DIAGRAMS.is_loaded


def test_a_diagram_that_is_over_the_limits_gives_way(shared, monkeypatch):
    net, expected = load_tree(shared, "elf9601"), reference_values(shared)["elf9601"]
    assert net.plan("P(Top)", method=METHOD).method == METHOD
    assert net.with_memory_limit("500 kB").plan("P(Top)", method=METHOD).method != METHOD
    monkeypatch.setattr(diagram_choice, "_MOST_SECONDS", 0.02)
    assert net.plan("P(Top)", method=METHOD).method == "junction-tree"
    assert [net.ask("P(Top)", method=METHOD)] == close_to([expected])


@pytest.fixture
def early_review(monkeypatch, with_kernels):
    """Make a diagram face the short search at once, and lose to any tree that is in reach."""
    monkeypatch.setattr(diagram_choice, "_SECONDS_BEFORE_SHORT_SEARCH", 0)
    monkeypatch.setattr(diagram_choice, "_SHARE_OF_A_TREE_IN_REACH", 1e-9)
    monkeypatch.setattr("bnet.inference.exact.hard_queries._MOST_SECONDS_SEARCHING", 0)
    monkeypatch.setattr("bnet.inference.exact.hard_queries._SECONDS_OF_A_SHORT_SEARCH", 0)


@pytest.mark.usefixtures("early_review")
@pytest.mark.parametrize(
    ("in_reach", "memory", "method"),
    [(0, "1 TB", METHOD), (math.inf, "10 MB", METHOD), (math.inf, "1 TB", "junction-tree")],
)
def test_a_slow_diagram_gives_way_only_to_a_tree_in_reach(monkeypatch, in_reach, memory, method):
    monkeypatch.setattr(diagram_choice, "_SECONDS_OF_A_TREE_IN_REACH", in_reach)
    assert pairs_of_events(30).with_memory_limit(memory).plan("P(Top)").method == method


@pytest.mark.usefixtures("early_review")
def test_a_diagram_gets_its_budget_back_if_the_tree_does_not_fit_after_all(monkeypatch):
    monkeypatch.setattr(diagram_choice, "_SECONDS_OF_A_TREE_IN_REACH", math.inf)
    monkeypatch.setattr(diagram_choice, "_MOST_EXCESS_OF_MEMORY", math.inf)
    monkeypatch.setattr("bnet.inference.exact.hard_queries.best_plan", lambda *_: None)
    net = pairs_of_events(30)
    assert net.plan("P(Top)").method == METHOD
    assert [net.ask("P(Top)")] == close_to([at_least(2, 30)])


def test_a_review_within_a_trial_lowers_the_whole_budget():
    budget = Budget(10, memory_limit=0)
    budget.review_after(1, lambda: 3)
    with budget.trial(1.5):
        budget.spend(2, 1)
    with pytest.raises(OverBudget), budget.trial(5):
        budget.spend(2, 1)


@pytest.mark.usefixtures("with_kernels")
def test_a_diagram_is_tried_again_only_with_a_larger_budget(monkeypatch):
    budgets = []

    def fail(factor_graph, targets, marginals, budget):
        budgets.append(budget.most_seconds)
        raise OverBudget

    monkeypatch.setattr(decision_diagram, "DecisionDiagram", fail)
    planner = diagram_choice.DiagramPlanner(pairs_of_events(6)._engine.model, ["Top"], {}, False, 10**9)
    for seconds_of_rival in 10, 10, 4, 1000, 2000:
        assert planner.instead_of(seconds_of_rival) is None
    assert budgets == [5, 60]
    with pytest.raises(bnet.TooLarge, match=r"^a decision diagram takes too long, and without one an exact answer"):
        pairs_of_events(45).ask("P(Top)")
    assert budgets == [5, 60, 60]


@pytest.mark.usefixtures("with_kernels")
def test_the_memory_of_a_plan_is_enough_and_a_refusal_names_the_diagram():
    net = pairs_of_events(45)
    assert [net.with_memory_limit(net.plan("P(Top)").memory).ask("P(Top)")] == close_to([at_least(2, 45)])
    with pytest.raises(bnet.TooLarge, match=r"^a decision diagram needs more than 1 MB of memory, and without one"):
        net.with_memory_limit("1 MB").ask("P(Top)")


def test_interventions_do_not_look_for_gates_again(monkeypatch):
    models = []
    monkeypatch.setattr(compiled, "has_gates", models.append)
    net = bnet.example("burglary")
    for state in True, False:
        net.query("JohnCalls", do={"Alarm": state})
    assert len(models) == 1
