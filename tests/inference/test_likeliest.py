"""The kernels for `map` and `mpe`, with each search made to work alone, against enumeration and elimination."""

import json
import math
import pickle
import re
import signal
import threading

import numpy as np
import pytest
from hypothesis import given

import bnet
from bnet.cli.replies import reply_fields
from bnet.inference import likeliest
from bnet.inference.engine import Engine
from bnet.inference.exact import search, solvers
from bnet.inference.exact.maximisation import Maximisation
from bnet.inference.options import AUTO
from tests.networks import cases

SOLVERS = ["posterior", "elimination", "branching", "and-or", "and-or without a cache"]


@pytest.fixture(params=SOLVERS)
def solver(request, monkeypatch, with_kernels):
    """Leave even a tiny network to one solver, with the weakest bounds, in many short turns."""
    if request.param == "posterior":
        return
    monkeypatch.setattr(likeliest, "_MOST_TARGETS_IN_POSTERIOR", 0)
    monkeypatch.setattr(likeliest, "_SECONDS_FOR_FIRST_TRY", 0)
    if request.param == "elimination":
        return
    monkeypatch.setattr(search, "_QUICK_ELIMINATION", 0.0)
    monkeypatch.setattr(search, "_QUICK_PER_INPUT_ENTRY", 0)
    monkeypatch.setattr(search, "_LARGEST_BUCKET", 2.0)
    monkeypatch.setattr(search.Search, "searches_sums", False)
    monkeypatch.setattr(solvers, "_FIRST_BUCKET_LIMIT", 4.0)
    monkeypatch.setattr(solvers, "_EXACT_WORK_RATIO", 0)
    monkeypatch.setattr(solvers, "_turn_length", lambda work: 2000)
    unused = solvers.AndOrSolver if request.param == "branching" else solvers.BranchingSolver

    class Idle(unused):
        def __init__(self, costs, memory_limit):
            super().__init__(costs, memory_limit)
            self.has_given_up = request.param != "branching" or not costs.is_summed.any()

    monkeypatch.setattr(search, unused.__name__, Idle)
    if request.param == "and-or without a cache":
        monkeypatch.setattr(solvers, "_WORK_PER_CACHE_SLOT", 1e30)


def random_network(count, parents, *, zeros, seed, most_states=3):
    """Return a network of X0, X1, ..., in which a share of the entries are 0."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, most_states + 1, count)
    lines = []
    for child, size in enumerate(sizes):
        chosen = sorted(rng.choice(child, min(child, parents), replace=False))
        shape = math.prod(sizes[chosen]), size
        rows = rng.integers(1, 10, shape) * (rng.random(shape) > zeros)
        rows[rows.sum(axis=1) == 0, rng.integers(size)] = 1
        bar = " | " + ", ".join(f"X{parent}" for parent in chosen) if chosen else ""
        lines.append(f"var X{child} {{{', '.join('abc'[:size])}}}")
        texts = ["[" + ", ".join(f"{entry}/{sum(row)}" for entry in row) + "]" for row in rows.tolist()]
        if chosen:
            keys = [", ".join("abc"[state] for state in states) for states in np.ndindex(*sizes[chosen])]
            body = "; ".join(f"{key} -> {text}" for key, text in zip(keys, texts, strict=True))
            lines.append(f"P(X{child}{bar}) {{ {body} }}")
        else:
            lines.append(f"P(X{child}) = {texts[0]}")
    return bnet.loads("\n".join(lines))


@pytest.fixture(scope="module")
def wide():
    """A network that is too wide to eliminate, but whose zeros make a search easy, and evidence at its end."""
    net = random_network(240, 4, zeros=0.6, seed=1, most_states=2)
    case = net.sample(1, seed=1)
    return net, {f"X{number}": case[f"X{number}"][0] for number in range(220, 240)}


@pytest.mark.parametrize("everything", [True, False])
@given(case=cases(weights=(0, 0, 1, 2, 3, 5)))
def test_the_states_have_the_largest_posterior_by_enumeration(solver, everything, case):
    spec, targets, evidence = case
    net = bnet.loads(spec.text)
    if not spec.mass(evidence):
        with pytest.raises(bnet.ImpossibleEvidence):
            net.most_likely(None if everything else targets, given=evidence)
        return
    best = net.most_likely(None if everything else targets, given=evidence)
    joint = spec.joint(list(best.states), evidence)
    assert joint[tuple(best.states.values())] == max(joint.values())
    assert best.probability == pytest.approx(float(max(joint.values()) / spec.mass(evidence)), rel=1e-10)


@pytest.mark.parametrize("zeros", [0, 0.3, 0.6])
@pytest.mark.parametrize("seed", range(4))
def test_larger_networks_agree_with_elimination_on_numpy(solver, zeros, seed):
    net = random_network(22, 3, zeros=zeros, seed=seed)
    evidence = {"X21": "a", "X19": "b", "X16": bnet.Likelihood({"a": 0.2, "b": 0.7})} if seed else {}
    for targets in None, [f"X{number}" for number in range(0, 22, 2)]:
        try:
            expected = net.most_likely(targets, given=evidence, method="elimination")
        except bnet.ImpossibleEvidence as error:
            with pytest.raises(bnet.ImpossibleEvidence, match=re.escape(str(error))):
                net.most_likely(targets, given=evidence)
            continue
        best = net.most_likely(targets, given=evidence)
        assert best.log_probability == pytest.approx(expected.log_probability, abs=1e-10)
        assert net.log_probability(best.states, given=evidence) == pytest.approx(expected.log_probability, abs=1e-10)


@pytest.mark.parametrize("name", ["BN_14", "BN_16", "BN_30", "BN_55", "BN_80", "c432"])
def test_competition_networks_reach_their_known_optima(shared, with_kernels, name):
    reference = json.loads((shared / "uai" / f"{name}.json").read_text())
    net = bnet.load(shared / "uai" / f"{name}.uai.gz")
    names = list(net.variables)
    evidence = {names[int(number)]: state for number, state in reference["given"].items()}
    best = net.most_likely(given=evidence)
    assert net.log_probability(best.states | evidence) == pytest.approx(reference["mpe_log_joint"], abs=1e-8)


def test_the_states_do_not_wait_for_a_posterior_that_is_out_of_reach(wide):
    net, evidence = wide
    assert net.plan("mpe()", given=evidence).method == "branch-and-bound"
    best = net.most_likely(given=evidence)
    joint = net.probability(best.states | evidence)
    assert joint > 0
    shown = repr(best).splitlines()[-2]
    assert shown.startswith("with joint probability")
    assert float(shown.split()[3].rstrip(",")) == pytest.approx(joint, rel=1e-3)
    fields = reply_fields(best, exact=False)
    assert (fields["probability"], fields["joint_probability"]) == (None, pytest.approx(joint))


def test_a_posterior_that_is_refused_stays_refused_in_a_pickle(wide, monkeypatch):
    def refuse(*arguments):
        raise bnet.TooLarge("too large")

    monkeypatch.setattr(Engine, "evidence_probability", refuse)
    net, evidence = wide
    best = net.most_likely(given=evidence)
    copy = pickle.loads(pickle.dumps(best))
    assert (copy, repr(copy)) == (best, repr(best))
    for each in best, copy:
        with pytest.raises(bnet.TooLarge):
            _ = each.probability


def test_assignments_are_equal_whether_or_not_their_probability_was_read():
    net = bnet.example("burglary")
    read, unread = net.most_likely(given="JohnCalls"), net.most_likely(given="JohnCalls")
    unread.states["Alarm"], original = "changed", unread.states["Alarm"]
    assert unread.probability == read.probability
    unread.states["Alarm"] = original
    assert read == net.most_likely(given="JohnCalls") == pickle.loads(pickle.dumps(unread))
    assert net.most_likely("Burglary") != net.most_likely("Burglary", given="Earthquake, Alarm")


def test_impossible_evidence_is_named_where_it_cannot_be_summed_over(wide):
    net, evidence = wide
    findings = [f"{name} = {state}" for name, state in evidence.items()]
    contradiction = ["X100 = a or X101 = a", "X100 = b or X101 = b", "X100 = a or X101 = b", "X100 = b or X101 = a"]
    with pytest.raises(bnet.ImpossibleEvidence, match=r"X100 = . or X101") as caught:
        net.most_likely(given=", ".join(findings + contradiction))
    assert len(str(caught.value).split(",")) < len(findings)


def test_marginal_map_searches_over_targets_whose_joint_table_cannot_be_made():
    """Summing out the class joins all forty features."""
    rates = [(0.9, 0.3), (0.4, 0.8)] * 20
    features = [f"var F{i}; P(F{i} | C) {{ true -> {a}; false -> {b} }}" for i, (a, b) in enumerate(rates)]
    net = bnet.loads("\n".join(["var C; P(C) = 0.3", *features]))
    best = net.most_likely([f"F{i}" for i in range(40)])
    assert list(best.states.values()) == ["false", "true"] * 20
    assert best.probability == pytest.approx(0.7 * (0.7 * 0.8) ** 20 + 0.3 * (0.1 * 0.4) ** 20, rel=1e-10, abs=0)


def test_a_search_gives_up_at_its_limit_on_work(monkeypatch):
    monkeypatch.setattr(search, "MAX_SEARCH_WORK", 10**7)
    with pytest.raises(bnet.TooLarge, match="no states were proved"):
        random_network(300, 4, zeros=0, seed=0, most_states=2).most_likely()


def test_little_memory_gives_the_same_answer(with_kernels):
    net = random_network(50, 3, zeros=0, seed=2, most_states=2)
    tight = net.with_memory_limit("200 kB")
    assert tight.plan("mpe()").method == "branch-and-bound"
    assert not tight.plan("mpe()", method="elimination").feasible
    expected = net.most_likely(method="elimination")
    assert net.log_probability(tight.most_likely().states) == pytest.approx(expected.log_probability, abs=1e-10)


def test_long_calls_give_the_same_answer_from_another_thread(with_kernels, monkeypatch):
    monkeypatch.setattr(solvers, "_LONGEST_TURN", 1000)
    monkeypatch.setattr(solvers, "_MOST_ORDERED_AT_ONCE", 0)
    monkeypatch.setattr(solvers, "_HEAD_START", 1)
    net = random_network(60, 3, zeros=0, seed=2, most_states=2)
    assert net.plan("mpe()").method == "branch-and-bound"
    assert net.most_likely().states == net.most_likely(method="elimination").states


def test_ctrl_c_stops_a_search(wide):
    wide[0].most_likely(given=wide[1])
    net = random_network(300, 4, zeros=0, seed=0, most_states=2)
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        net.most_likely()


def test_a_tie_among_few_states_is_broken_alike_with_and_without_kernels(both_paths):
    net = bnet.loads("var A, B; P(A) = 0.5; P(B | A) { true -> 0.1; false -> 0.9 }")
    assert net.most_likely().states == {"A": "true", "B": "false"}


def test_fractions_tell_apart_states_that_tie_in_floats():
    net = bnet.loads("var A; P(A) = 1/2 - 1e-20")
    assert net.ask("mpe()", exact=True).states == {"A": "false"}


def test_numpy_answers_where_the_copies_that_the_kernels_need_do_not_fit(shared, with_kernels):
    net = bnet.load(shared / "networks" / "diabetes.bif.gz").with_memory_limit("30 MB")
    expected = net.most_likely(method="elimination")
    assert net.log_probability(net.most_likely().states) == pytest.approx(net.log_probability(expected.states))


def test_a_large_cpt_that_a_plate_shares_is_not_copied_for_each_member(with_kernels):
    size, length = 100, 300
    rows = [", ".join("0.505" if new == (old + 1) % size else "0.005" for new in range(size)) for old in range(size)]
    net = bnet.loads(f"""
        var H[{length}] {{{", ".join(f"s{state}" for state in range(size))}}}; P(H[0]) = uniform
        P(H[i] | H[i-1]) {{ {"; ".join(f"s{old} -> [{row}]" for old, row in enumerate(rows))} }}
    """)
    assert isinstance(likeliest.choose_maximiser(net._engine, net._engine.model.names, {}, AUTO), Maximisation)
    assert list(net.most_likely(given={"H[0]": "s0"}).states.values()) == [f"s{i % size}" for i in range(1, length)]


def test_the_posterior_of_the_states_keeps_its_digits_under_long_evidence(with_kernels):
    net = bnet.loads("""
        var H[5000], X[5000]; P(H[0]) = 0.5; P(H[i] | H[i-1]) { true -> 0.8; false -> 0.3 }
        P(X[i] | H[i]) { true -> 0.9; false -> 0.2 }
    """).compile()
    evidence = {f"X[{step}]": step % 3 == 0 for step in range(5000)}
    best = net.most_likely([f"H[{step}]" for step in range(13)], given=evidence)
    # The chain forgets so fast that later findings change no digit.
    expected = net.probability(best.states, given=dict(list(evidence.items())[:200]))
    assert best.probability == pytest.approx(expected, rel=2e-11)
