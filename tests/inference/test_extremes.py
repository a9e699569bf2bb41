"""Every exact path against fractions or long decimals, at magnitudes where floats underflow or cancel."""

import decimal
import itertools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given

import bnet
from tests.networks import EXACT_METHODS, SAMPLERS, cases, rngs

EXTREME_WEIGHTS = (0, 1, 1, 3, 10**20, 10**150, 10**290)


def log_of(value):
    return math.log(value.numerator) - math.log(value.denominator) if value else -math.inf


def near(log):
    return pytest.approx(log, rel=1e-11, abs=1e-10)


@pytest.mark.parametrize("method", EXACT_METHODS)
@given(case=cases(likelihoods=False, weights=EXTREME_WEIGHTS))
def test_networks_with_tiny_entries_agree_with_fractions(method, case):
    spec, targets, evidence = case
    net, mass = bnet.loads(spec.text), spec.mass(evidence)
    assert net.log_probability(evidence, method=method) == near(log_of(mass))
    assume(mass)
    joint = spec.joint(targets, evidence)
    for states, weight in joint.items():
        outcome = dict(zip(targets, states, strict=True))
        assert net.log_probability(outcome, given=evidence, method=method) == near(log_of(weight / mass))
    best = net.most_likely(targets, given=evidence, method=method)
    assert log_of(joint[tuple(best.states.values())]) == near(log_of(max(joint.values())))


@pytest.mark.usefixtures("every_row_method")
@given(case=cases(likelihoods=False, weights=EXTREME_WEIGHTS))
def test_rows_of_a_table_with_tiny_entries_agree_with_fractions(case):
    spec, (target, *_), evidence = case
    evidence.pop(target, None)
    assume(evidence and spec.mass(evidence))
    net, table = bnet.loads(spec.text), {name: [state] for name, state in evidence.items()}
    assert net.log_likelihood(table) == near(log_of(spec.mass(evidence)))
    expected = [float(each) for each in spec.posterior([target], evidence)]
    assert net.predict_proba(table, target)[0] == pytest.approx(expected, rel=1e-10, abs=1e-240)


@given(rng=rngs)
def test_scans_of_noisy_tables_agree_with_fractions(rng):
    """Products of the links fall below the range of floats, both in the transitions and in the emissions."""
    a, b, c, d = (Fraction(1, 10 ** rng.choice([1, 20, 160, 290])) for _ in range(4))
    net = bnet.loads(f"""hmm M {{
        var On, S, Y
        P(On[t]) = 1; P(S[0]) = 0.5
        P(S[t] | S[t-1], On[t]) = noisy_or(S[t-1]: 1 - {a}, On[t]: 1 - {b})
        P(Y[t] | S[t], On[t]) = noisy_or(S[t]: 1 - {c}, On[t]: 1 - {d})
    }}""")
    seen = [rng.random() < 0.5 for _ in range(3)]

    def chance(value, of_false):
        return 1 - of_false if value else of_false

    weights = {}
    for path in itertools.product([True, False], repeat=3):
        moves = [chance(after, a * b if before else b) for before, after in itertools.pairwise(path)]
        emissions = [chance(y, c * d if s else d) for s, y in zip(path, seen, strict=True)]
        weights[path] = math.prod([Fraction(1, 2), *moves, *emissions])
    total, hmm = sum(weights.values()), net.hmm()
    assert hmm.log_likelihood({"Y": seen}) == near(log_of(total))
    assert net.log_probability({f"Y[{step}]": y for step, y in enumerate(seen)}) == near(log_of(total))
    assert hmm.viterbi({"Y": seen}).log_probability == near(log_of(max(weights.values())))
    expected = [float(sum(weight for path, weight in weights.items() if path[step]) / total) for step in range(3)]
    assert hmm.smooth({"Y": seen})["S"][:, 0] == pytest.approx(expected, rel=1e-9, abs=1e-70)


def test_a_tiny_derivative_by_an_entry_whose_complement_is_tiny_is_kept():
    net = bnet.loads("var A, B, Y; P(A) = 0.5; P(B) = 0.5; P(Y | A, B) = noisy_or(A: 1 - 1e-200, B: 1 - 1e-200)")
    derivatives = [each.derivative for each in net.sensitivity("P(not Y | A, B)")]
    assert derivatives == pytest.approx([-1e-200, -1e-200], rel=1e-9, abs=0)


NESTED = """
hmm Inner { start -> {a: 1e-200, b: rest}; a -> end; b -> end }
hmm Outer { start -> {x: 1e-200, y: rest}; x -> end; y -> end; use x = Inner }
"""


@pytest.mark.parametrize("method", EXACT_METHODS)
def test_a_path_through_nested_diagrams_keeps_its_tiny_probability(method):
    net = bnet.loads(NESTED)
    assert log_of(net.ask("P(Outer.Symbol = [a])", method=method, as_fraction=True)) == near(-400 * math.log(10))
    assert net.ask("P(Outer.State[0] | Outer.Symbol = [a])", method=method)["x.a"] == 1


def test_a_sampler_tells_a_tiny_path_from_an_impossible_one():
    with pytest.raises(bnet.QueryError, match="its probability is 1e-400"):
        bnet.loads(NESTED).ask("P(Outer.State[0] | Outer.Symbol = [a])", method="rejection", samples=100)


def test_a_stationary_distribution_follows_paths_that_are_too_rare_for_floats():
    hmm = bnet.loads("""hmm M {
        start -> a
        a -> {b: 1e-200, a: rest}; b -> {c: 1e-200, a: rest}
        c -> {d: 1e-200, c: rest}; d -> {a: 3e-200, c: rest}
    }""").hmm()
    assert hmm.stationary()["State"] == pytest.approx([0.75, 0.75e-200, 0.25, 0.25e-200], rel=1e-10, abs=0)


TWO_NORMALS = "var H; var X real; P(H) = 0.3; P(X | H) { true -> normal(1, 1); false -> normal(0, 1) }"
# The odds of H are 3/7 exp(1e-12 X), to twelve digits.
CLOSE_NORMALS = TWO_NORMALS.replace("normal(1, 1)", "normal(1e-12, 1)")
POSTERIOR_AT_1E12 = 1 / (1 + 7 / 3 / math.e)


@pytest.mark.parametrize("method", EXACT_METHODS)
@pytest.mark.parametrize("value", [3000, 1e17, 1e200, 1.7e308])
def test_a_far_reading_decides_between_two_normals(method, value):
    net = bnet.loads(TWO_NORMALS)
    assert net.query("H", given={"X": value}, method=method).array.tolist() == [1, 0]
    assert net.most_likely(given={"X": -value}, method=method).states == {"H": "false"}


@pytest.mark.parametrize("method", EXACT_METHODS)
@pytest.mark.parametrize("value", [3000, 3e6, 1e17, 1e200])
def test_a_far_reading_keeps_its_odds(method, value):
    log = bnet.loads(TWO_NORMALS).log_probability({"H": False}, given={"X": value}, method=method)
    assert log == near(math.log(7 / 3) + 0.5 - value)


def test_a_logarithm_beyond_floats_is_refused_and_its_density_is_0():
    net = bnet.loads(TWO_NORMALS)
    assert net.probability({"X": 1e160}) == 0
    with pytest.raises(bnet.TooLarge, match="under -1e308"):
        net.log_probability({"X": 1e160})


@pytest.mark.parametrize("method", EXACT_METHODS)
@given(rng=rngs)
def test_outliers_that_cancel_or_are_overruled_agree_with_long_decimals(method, rng):
    """Two readings bear on A, of which either may be far out, and B may rule out the state that suits them best."""
    scale = rng.choice([1.0, 3e3, 1e8, 1e17, 1e160])
    means = [rng.choice([0, 0, 1, -1, 1 / scale]) for _ in range(3)]
    x, y = scale * rng.choice([1, -1]), scale * rng.choice([1, -1, 0])
    priors, of_b = [0.2, 0.3, 0.5], [rng.choice([0, 0.4]), 0.7, 0.1]
    rows = "; ".join(f"{state} -> normal({mean!r}, 1)" for state, mean in zip("abc", means, strict=True))
    net = bnet.loads(f"""
        var A {{a, b, c}}; var B, C; var X, Y real; P(A) = {priors}; P(C) = 0.25
        P(B | A) {{ a -> {of_b[0]}; b -> {of_b[1]}; c -> {of_b[2]} }}; P(X | A) {{ {rows} }}; P(Y | A) {{ {rows} }}
    """)
    with decimal.localcontext(prec=800):
        logs = [-((Decimal(x) - Decimal(mean)) ** 2 + (Decimal(y) - Decimal(mean)) ** 2) / 2 for mean in means]
        largest = max(log for log, chance in zip(logs, of_b, strict=True) if chance)
        densities = [math.exp(min(log - largest, 0)) for log in logs]
    weights = np.array(priors) * of_b * densities
    expected, evidence = weights / weights.sum(), {"X": x, "Y": y, "B": True}
    assert net.query("A", given=evidence, method=method).array == pytest.approx(expected, rel=1e-9)
    assert net.marginals(given=evidence, method=method)["A"].array == pytest.approx(expected, rel=1e-9)
    both = net.probability({"A": "c", "C": True}, given=evidence, method=method)
    assert both == pytest.approx(expected[2] / 4, rel=1e-9)
    assert net.most_likely(["A"], given=evidence, method=method).states["A"] == "abc"[expected.argmax()]
    if method == "auto" and scale < 1e150:
        table = {name: [value] for name, value in evidence.items()}
        assert net.predict_proba(table, "A")[0] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("method", SAMPLERS)
def test_samplers_weigh_a_far_reading(method):
    estimate = bnet.loads(CLOSE_NORMALS).query("H", given={"X": 1e12}, method=method, samples=4000, seed=1)
    assert estimate["true"] == pytest.approx(POSTERIOR_AT_1E12, abs=4 * estimate.stderr[0] + 1e-9)


def test_cases_are_drawn_given_a_far_reading():
    cases = bnet.loads(CLOSE_NORMALS).sample(4000, given={"X": 1e12}, seed=1)
    assert np.mean(np.array(cases["H"]) == "true") == pytest.approx(POSTERIOR_AT_1E12, abs=0.03)


def test_scans_weigh_a_far_reading():
    hmm = bnet.HMM.from_arrays([0.3, 0.7], [[0.3, 0.7]] * 2, means=[1e-12, 0], deviations=[1, 1])
    sequence = {"Symbol": [0.0, 1e12, 0.0]}
    for beliefs in hmm.filter(sequence), hmm.smooth(sequence):
        assert beliefs["State"][:, 0] == pytest.approx([0.3, POSTERIOR_AT_1E12, 0.3], rel=1e-9)
    assert hmm.viterbi(sequence).positions["State"].tolist() == [1, 0, 1]


@pytest.mark.parametrize("value", [500, 600, 700, 5000])
def test_a_scan_gives_a_faint_state_its_own_probability(value):
    hmm = bnet.HMM.from_arrays([0.5, 0.5], np.full((2, 2), 0.5), means=[1, 0], deviations=[1, 1])
    sequence = {"Symbol": [0.0, value, 0.0]}
    for beliefs in hmm.filter(sequence), hmm.smooth(sequence):
        assert beliefs["State"][1, 1] == pytest.approx(math.exp(0.5 - value), rel=1e-9, abs=0)


def test_a_scan_warns_if_the_state_that_suits_an_outlier_is_ruled_out():
    hmm = bnet.HMM.from_arrays([0, 0.3, 0.7], np.full((3, 3), 1 / 3), means=[1, 0, 0], deviations=[1, 1, 1])
    with pytest.warns(bnet.BnetWarning, match="small differences between those states may be lost"):
        hmm.filter({"Symbol": [1e17]})


def test_gibbs_sampling_warns_if_the_state_that_suits_an_outlier_is_ruled_out():
    net = bnet.loads("""
        var A {a, b, c}; var B; var X real; P(A) = uniform; P(B | A) { a -> 0; b -> 0.7; c -> 0.1 }
        P(X | A) { a -> normal(1, 1); * -> normal(0, 1) }
    """)
    with pytest.warns(bnet.BnetWarning, match="small differences between those states may be lost"):
        net.query("A", given={"X": 1e17, "B": True}, method="gibbs", samples=400, seed=1)


def test_a_value_whose_log_density_is_no_float_is_refused():
    hmm = bnet.HMM.from_arrays([0.5, 0.5], np.eye(2), means=[0, 1], deviations=[1e-100, 1e-100])
    with pytest.raises(bnet.TooLarge, match="over 1e150 standard deviations"):
        hmm.log_likelihood({"Symbol": [1e100]})
    with pytest.raises(bnet.TooLarge, match="over 1e150 standard deviations"):
        bnet.loads("var X real; P(X) = normal(0, 1e-100)").log_likelihood({"X": [1e100]})


@pytest.mark.parametrize("method", EXACT_METHODS)
def test_large_counts_tell_close_rates_apart(method):
    net = bnet.loads("var H; var N real; P(H) = 0.5; P(N | H) { true -> poisson(1e14); false -> poisson(1e14 + 5e6) }")
    assert net.query("H", given={"N": 1e14}, method=method)["true"] == pytest.approx(0.53120937, abs=1e-8)


@pytest.mark.parametrize("rate", [0.5, 9000, 12_000, 1e8, 1e12, 1e15])
@pytest.mark.parametrize("ratio", [1e-3, 0.81, 0.83, 1, 1 + 1e-6, 1.2, 1.25, 1e4])
def test_a_poisson_probability_has_its_digits(rate, ratio):
    count = round(rate * ratio)
    with decimal.localcontext(prec=60):
        n = Decimal(count)
        if count < 1000:
            log_factorial = Decimal(math.factorial(count)).ln()
        else:
            log_factorial = n * n.ln() - n + (Decimal(math.tau) * n).ln() / 2 + 1 / (12 * n) - 1 / (360 * n**3)
        expected = float(n * Decimal(rate).ln() - Decimal(rate) - log_factorial)
    net = bnet.loads(f"var N real; P(N) = poisson({rate!r})")
    assert net.log_probability({"N": float(count)}) == near(expected)
    assert net.log_probability({"N": float(count)}, method="enumeration") == near(expected)


def test_three_states_that_a_far_reading_sets_far_apart_keep_their_odds():
    net = bnet.loads("""
        var A {a, b, c}; var X real; P(A) = [0.2, 0.3, 0.5]
        P(X | A) { a -> normal(1, 1); b -> normal(0, 1); c -> normal(-1, 1) }
    """)
    a, b, c = (net.ask(f"P(A = {state} | X = 20000)", as_fraction=True) for state in "abc")
    assert log_of(1 - a) == log_of(b) == near(math.log(1.5) - 19_999.5)
    assert log_of(c) == near(math.log(2.5) - 40_000)
