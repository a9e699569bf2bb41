"""Each compact form against the full table that it stands for, worked out here."""

import itertools
import math
from fractions import Fraction
from statistics import NormalDist

import pytest
from hypothesis import assume, given

import bnet
from tests.networks import EXACT_METHODS, Spec, cases, random_event, random_row, random_spec, rngs


def assert_same_posteriors(text, spec, rng):
    names = list(spec.states)
    evidence = {name: rng.choice(spec.states[name]) for name in rng.sample(names, 1)}
    assume(spec.mass(evidence))
    net, expected = bnet.loads(text), spec.posterior(names, evidence)
    for method in EXACT_METHODS:
        posterior = net.query(names, given=evidence, method=method).array.ravel()
        assert posterior == pytest.approx([float(value) for value in expected], rel=1e-11, abs=0)


def add_table(spec, name, states, parents, row):
    keys = itertools.product(*(spec.states[parent] for parent in parents))
    spec.rows[name] = {key: row(dict(zip(parents, key, strict=True))) for key in keys}
    spec.states[name], spec.parents[name] = states, parents


@given(rngs)
def test_noisy_or(rng):
    spec = random_spec(rng, rng.randint(1, 4))
    causes = {name: (rng.choice(states), random_row(rng, 2)[0]) for name, states in spec.states.items()}
    leak = random_row(rng, 2)[0]
    listed = ", ".join(f"{name} = {state}: {strength}" for name, (state, strength) in causes.items())
    text = f"{spec.text}\nvar E; P(E | {', '.join(causes)}) = noisy_or({listed}, leak: {leak})"

    def row(world):
        active = [strength for name, (state, strength) in causes.items() if world[name] == state]
        off = (1 - leak) * math.prod(1 - strength for strength in active)
        return [1 - off, off]

    add_table(spec, "E", ["true", "false"], list(causes), row)
    assert_same_posteriors(text, spec, rng)


@given(rngs)
def test_noisy_max(rng):
    spec = random_spec(rng, rng.randint(1, 3))
    pushes = {name: random_row(rng, 3) for name in spec.states}
    listed = ", ".join(f"{name} = s0: [{', '.join(map(str, row))}]" for name, row in pushes.items())
    text = f"{spec.text}\nvar E {{off, low, high}}; P(E | {', '.join(pushes)}) = noisy_max({listed})"

    def row(world):
        active, sums = [push for name, push in pushes.items() if world[name] == "s0"], [Fraction(0)] * 3
        for levels in itertools.product(range(3), repeat=len(active)):
            sums[max(levels, default=0)] += math.prod(map(list.__getitem__, active, levels))
        return sums

    add_table(spec, "E", ["off", "low", "high"], list(pushes), row)
    assert_same_posteriors(text, spec, rng)


@given(rngs)
def test_let(rng):
    spec = random_spec(rng, rng.randint(1, 4))
    event, holds = random_event(rng, spec)
    text = f"{spec.text}\nlet E = {event}"
    add_table(spec, "E", ["true", "false"], list(spec.states), lambda world: [holds(world), not holds(world)])
    assert_same_posteriors(text, spec, rng)


@given(rngs)
def test_joint_table(rng):
    spec = random_spec(rng, rng.randint(2, 3))
    declarations = [line for line in spec.text.splitlines() if line.startswith("var")]
    rows = "; ".join(f"{', '.join(world.values())} -> {weight}" for world, weight in spec.worlds())
    assert_same_posteriors("\n".join([*declarations, f"P({', '.join(spec.states)}) {{ {rows} }}"]), spec, rng)


@given(rngs)
def test_a_plate_with_a_lag_and_tables_by_index(rng):
    first, after = random_row(rng, 2), {state: random_row(rng, 2) for state in "ab"}
    shown = {(member, state): random_row(rng, 2) for member in "xyz" for state in "ab"}

    def rows(table):
        return "; ".join(f"{', '.join(key)} -> [{row[0]}, {row[1]}]" for key, row in table.items())

    text = f"""
        index Day {{x, y, z}}
        var H[Day], S[Day] {{a, b}}
        P(H[x]) = [{first[0]}, {first[1]}]
        P(H[t] | H[t-1]) {{ {rows(after)} }}
        P(S[i] | i, H[i]) {{ {rows(shown)} }}
    """
    spec = Spec({}, {}, {})
    add_table(spec, "H[x]", ["a", "b"], [], lambda _: first)
    for before, day in "xy", "yz":
        add_table(spec, f"H[{day}]", ["a", "b"], [f"H[{before}]"], lambda world: after[min(world.values())])
    for day in "xyz":
        add_table(spec, f"S[{day}]", ["a", "b"], [f"H[{day}]"], lambda w, d=day: shown[d, min(w.values())])
    assert_same_posteriors(text, spec, rng)


@pytest.mark.parametrize("method", EXACT_METHODS)
@given(case=cases(), rng=rngs)
def test_a_reading_weighs_the_states_by_their_densities(method, case, rng):
    spec, (parent, *_), evidence = case
    evidence.pop(parent, None)
    assume(spec.mass(evidence))
    means, reading = {state: rng.randint(-3, 3) for state in spec.states[parent]}, rng.uniform(-4, 4)
    rows = "; ".join(f"{s} -> mixture(1/4: normal({m}, 2), rest: normal(1, 0.5))" for s, m in means.items())
    net = bnet.loads(f"{spec.text}\nvar T real; P(T | {parent}) {{ {rows} }}")
    densities = {
        state: NormalDist(mean, 2).pdf(reading) / 4 + NormalDist(1, 0.5).pdf(reading) * 3 / 4
        for state, mean in means.items()
    }
    expected = spec.posterior([parent], {**evidence, parent: bnet.Likelihood(densities)})
    posterior = net.query(parent, given={**evidence, "T": reading}, method=method)
    assert posterior.array == pytest.approx([float(value) for value in expected], rel=1e-11)


@pytest.mark.parametrize("count", [30, 1000])
def test_a_noisy_or_of_many_causes(count):
    net = bnet.loads(f"var C[{count}], E; P(C[i]) = 0.001; P(E | C) = noisy_or(C: 0.5, leak: 0.01)")
    off = 0.99 * (1 - 0.0005) ** count
    assert net.ask("P(not E)") == pytest.approx(off, rel=1e-12)
    assert net.ask("P(C[7] | E)") == pytest.approx(0.001 * (1 - off / (1 - 0.0005) / 2) / (1 - off), rel=1e-10)
    assert net.plan("P(C[7] | E)").work < 50 * count


def test_a_member_that_is_not_mentioned_is_unobserved():
    net = bnet.loads("var Bent, Toss[3]; P(Bent) = 1/2; P(Toss[i] | Bent) { true -> 0.9; false -> 0.5 }")
    assert net.ask("P(Bent | Toss = [true, ?, true])", exact=True) == Fraction(81, 106)
    assert net.query("Bent", given={"Toss": [True, None, True]})["true"] == pytest.approx(81 / 106)


def test_imports_are_relative_read_once_and_written_out_on_saving(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "rates.bn").write_text("const rate = 1/3")
    (tmp_path / "parts" / "lamp.bn").write_text(
        'import "rates.bn"\ncomponent Lamp(Power) { var Lit; P(Lit | Power) { true -> rate; false -> 0 } }'
    )
    (tmp_path / "house.bn").write_text(
        'import "parts/lamp.bn"; import "parts/rates.bn"\nvar Mains; P(Mains) = rate; use A, B = Lamp(Mains)'
    )
    bnet.load(tmp_path / "house.bn").save(tmp_path / "whole.bn")
    alone = bnet.loads((tmp_path / "whole.bn").read_text())
    assert alone.ask("P(A.Lit and B.Lit)", exact=True) == Fraction(1, 27)
