from fractions import Fraction

import networkx as nx
import pytest
from hypothesis import assume, given

import bnet
from tests.networks import EXACT_METHODS, bar, cases, chain, random_event, random_spec, rngs


@pytest.mark.parametrize("method", EXACT_METHODS)
@given(rng=rngs)
def test_events_and_interventions(method, rng):
    spec = random_spec(rng, rng.randint(1, 5))
    (asked, is_asked), (seen, is_seen) = random_event(rng, spec), random_event(rng, spec)
    do = {name: rng.choice(spec.states[name]) for name in list(spec.states)[1:2] if rng.random() < 0.5}
    query = f"P({asked}{bar({}, seen, *(f'do({name} = {state})' for name, state in do.items()))})"
    worlds = [(world, weight) for world, weight in spec.worlds(do=do) if is_seen(world)]
    mass, net = sum(weight for _, weight in worlds), bnet.loads(spec.text)
    if not mass:
        with pytest.raises(bnet.ImpossibleEvidence):
            net.ask(query, method=method)
        return
    expected = sum(weight for world, weight in worlds if is_asked(world)) / mass
    assert net.ask(query, method=method) == pytest.approx(float(expected), abs=1e-13)
    assert net.ask(query, exact=True) == expected


@given(case=cases(likelihoods=False, weights=(1, 2, 3, 5)))
def test_maximum_likelihood_ignores_the_prior(case):
    spec, (target, *_), evidence = case
    assume(target not in evidence)
    likelihoods = {
        state: spec.mass({**evidence, target: state}) / spec.mass({target: state}) for state in spec.states[target]
    }
    best = bnet.loads(spec.text).ask(f"ml({target}{bar(evidence)})", exact=True)
    assert best.probability == likelihoods[best.states[target]] == max(likelihoods.values())


@given(rngs)
def test_independence_is_d_separation(rng):
    net = bnet.loads(random_spec(rng, 8, most_parents=2).text)
    first, second, *observed = rng.sample(list(net.variables), rng.randint(2, 5))
    answer = net.ask(f"independent({first}, {second}{bar({}, *observed)})")
    assert bool(answer) == nx.is_d_separator(net.graph, first, second, set(observed))
    if not answer:
        words = answer.path.split()
        assert (words[0], words[-1]) == (first, second)
        for left, arrow, right in zip(words[::2], words[1::2], words[2::2], strict=False):
            assert net.graph.has_edge(*(left, right)[:: 1 if arrow == "->" else -1])


def test_odds():
    net = bnet.example("leukemia")
    assert net.ask("P(Ill | Test = positive) / P(not Ill | Test = positive)", exact=True) == Fraction(49, 186)
    with pytest.raises(bnet.QueryError, match="division by zero"):
        net.ask("1 / P(Ill and not Ill)")


def test_a_wide_event_on_a_large_network():
    net = bnet.loads(chain(400, "{ true -> 0.9; false -> 0.001 }"))
    anywhere = " or ".join(f"X{i}" for i in range(400))
    assert net.ask(f"P({anywhere})") == pytest.approx(1 - 0.5 * 0.999**399, rel=1e-12)
    assert net.ask(f"P(X0 | {anywhere})") == pytest.approx(0.5 / (1 - 0.5 * 0.999**399), rel=1e-12)
