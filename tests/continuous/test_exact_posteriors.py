import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from scipy import stats

import bnet
from tests.continuous.networks import PUBLISHED, Oracle, drawn, published, random_nodes, text_of
from tests.networks import rngs

approx = pytest.approx
HARVEST = """
var Subsidy, Buys
var Harvest, Cost real
P(Subsidy) = 0.3
P(Harvest) = normal(5, 1)
P(Cost | Subsidy, Harvest) {
  true  -> normal(10 - Harvest, 1)
  false -> normal(12 - 0.5 * Harvest, 1)
}
P(Buys | Cost) = logistic(8 - Cost)
"""
WITH, WITHOUT = stats.norm(5, 2**0.5), stats.norm(9.5, 1.25**0.5)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_networks_have_their_reference_answers(name, shared, both_paths):
    net, cases = published(shared, name)
    for case in cases:
        assert net.log_probability(case["given"]) == approx(case["log_density"], abs=1e-9)
        together = net.marginals(given=case["given"], continuous=True)
        for target, expected in case["marginals"].items():
            for found in together[target], net.query(target, given=case["given"]):
                numbers = {"mean": found.mean, "sd": found.sd} if isinstance(found, bnet.Density) else dict(found)
                assert numbers == approx(expected, rel=1e-9, abs=1e-12)


def random_case(rng, **options):
    nodes = random_nodes(rng, **options)
    values = drawn(nodes, rng)
    varying = [node["name"] for node in nodes if node["rows"][0].get("sd") != 0]
    evidence = {name: values[name] for name in varying if rng.random() < 0.35}
    return bnet.loads(text_of(nodes)), evidence, Oracle(nodes, evidence)


def check_marginals(net, evidence, oracle, tolerance):
    assert net.log_probability(evidence) == approx(oracle.log_density, abs=tolerance)
    for name, found in net.marginals(given=evidence, continuous=True).items():
        if name not in oracle.places:
            assert found["a"] == approx(oracle.probability(name, "a"), abs=tolerance)
            continue
        (mean,), ((variance,),) = oracle.moments([name])
        assert found.mean == approx(mean, rel=1e-12, abs=tolerance * math.sqrt(variance))
        assert found.sd == approx(math.sqrt(variance), rel=tolerance, abs=1e-14 * abs(mean))


@given(rngs)
def test_random_networks_agree_with_the_dense_joint_normal(rng):
    net, evidence, oracle = random_case(rng, discrete=rng.randrange(3), certain=rng.choice([0, 0.3]))
    check_marginals(net, evidence, oracle, 1e-10)
    names = rng.sample(list(oracle.places), 3)
    joint, (mean, covariance) = net.query(names, given=evidence), oracle.moments(names)
    assert joint.mean == approx(mean, abs=1e-9)
    assert joint.covariance == approx(covariance, abs=1e-9)
    product = net.ask(f"E(2 * {names[0]} * {names[1]} - {names[2]}^2)", given=evidence)
    assert product == approx(2 * (covariance[0, 1] + mean[0] * mean[1]) - covariance[2, 2] - mean[2] ** 2, abs=1e-8)


@given(rngs)
def test_the_kernel_gives_the_same_on_larger_networks(with_kernels, rng):
    check_marginals(*random_case(rng, discrete=1, continuous=10, certain=0.2), 1e-9)


@given(rngs)
def test_scales_that_lie_far_apart_keep_their_digits(rng):
    nodes = random_nodes(rng, discrete=0, certain=0.15, decades=12)
    # A reading of 1e6 is itself rounded by 1e-4 of the smallest deviation, so these readings are small.
    evidence = {node["name"]: rng.gauss(0, 1e-6) for node in nodes if node["rows"][0]["sd"] and rng.random() < 0.35}
    for node in nodes:
        node["rows"][0]["intercept"] = 0.0
    check_marginals(bnet.loads(text_of(nodes)), evidence, Oracle(nodes, evidence), 1e-7)


@given(rngs)
def test_thresholds_and_quantiles_are_those_of_the_mixture(rng):
    net, evidence, oracle = random_case(rng)
    name = rng.choice(list(oracle.places))
    assume(name not in evidence)
    normals, level = stats.norm(*oracle.components(name)), rng.uniform(0.01, 0.99)
    density = net.query(name, given=evidence)
    cut = density.quantile(level)
    assert oracle.weights @ normals.cdf(cut) == approx(level, abs=1e-10)
    assert density.cdf(cut) == approx(level, abs=1e-12)
    assert density.pdf(cut) == approx(oracle.weights @ normals.pdf(cut))
    assert net.ask(f"quantile({name}, {level!r})", given=evidence) == approx(cut)
    assert net.ask(f"P({name} <= {cut!r})", given=evidence) == approx(level, abs=1e-10)
    both = sum(
        w * p for w, p, case in zip(oracle.weights, normals.sf(cut), oracle.cases, strict=True) if case["D1"] == "a"
    )
    assert net.ask(f"P({name} > {cut!r} and D1 = a)", given=evidence) == approx(both, abs=1e-10)
    assert net.ask(f"P(D1 = a | {name} > {cut!r})", given=evidence) == approx(both / (1 - level), abs=1e-9)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("E(Cost)", 8.15),
        ("sd(Cost)", math.sqrt(0.3 * 2 + 0.7 * 1.25 + 0.21 * 4.5**2)),
        ("E(Harvest | Cost = 4, Subsidy)", 5.5),
        ("E(Harvest | Cost = 8/2, Subsidy)", 5.5),
        ("E(Harvest | Cost == 4, Subsidy)", 5.5),
        ("E(Harvest | Cost = -4, do(Subsidy))", 9.5),
        ("E(Harvest | do(Cost = 4))", 5),
        ("sd(Cost | do(Harvest = 2), Subsidy)", 1),
        ("E(Cost | do(Harvest = 2))", 0.3 * 8 + 0.7 * 11),
        ("E(Cost | Cost = 3)", 3),
        ("sd(Cost + Harvest | Subsidy)", 1),
        ("E(Cost - 2 * Subsidy + (Harvest > 5))", 8.15 - 0.6 + 0.5),
        ("E(if Subsidy then Cost else 0)", 1.5),
        ("E(Cost / Harvest | Harvest = 2, Subsidy)", 4),
        ("E(log(Harvest) | Harvest = 2)", math.log(2)),
        ("P(Cost > 6 | Subsidy)", WITH.sf(6)),
        ("P(6 < Cost | not Subsidy)", WITHOUT.sf(6)),
        ("P(4 < Cost < 6 | Subsidy)", WITH.cdf(6) - WITH.cdf(4)),
        ("P(Cost < 4 or Cost >= 6 | Subsidy)", 2 * WITH.sf(6)),
        ("P(abs(Cost - 5) > 1 | Subsidy)", 2 * WITH.sf(6)),
        ("P(Cost > 7 | Cost > 6, Subsidy)", WITH.sf(7) / WITH.sf(6)),
        ("P(Cost > Harvest | not Subsidy)", stats.norm(4.5, 3.25**0.5).sf(0)),
        ("P(Cost >= 3 | Cost = 3)", 1),
        ("P(Cost > 3 | Cost = 3)", 0),
        ("P(Cost == 3)", 0),
        ("P(Harvest > 0 and log(Harvest) > 1 | Harvest = -1)", 0),
        ("P(Subsidy | Cost = 7)", 0.3 * WITH.pdf(7) / (0.3 * WITH.pdf(7) + 0.7 * WITHOUT.pdf(7))),
        ("P(Buys | Cost = 7)", 1 / (1 + math.exp(-1))),
        ("P(Buys | do(Cost = 7))", 1 / (1 + math.exp(-1))),
        ("E(Harvest | Buys, Cost = 4, Subsidy)", 5.5),
        ("E(Harvest | Harvest > 6)", stats.truncnorm(1, math.inf, 5).mean()),
        ("sd(Harvest | 4 < Harvest < 7)", stats.truncnorm(-1, 2, 5).std()),
        ("quantile(Harvest, 0.3 | Harvest <= 4)", stats.truncnorm(-math.inf, -1, 5).ppf(0.3)),
    ],
)
def test_closed_forms(query, expected):
    assert bnet.loads(HARVEST).ask(query) == approx(expected, rel=1e-12, abs=1e-300)


@pytest.mark.parametrize("method", ["enumeration", "elimination", "junction-tree", "decision-diagram"])
def test_every_exact_method_takes_the_likelihood_of_the_readings(method):
    net, weights = bnet.loads(HARVEST), [0.3 * WITH.pdf(7), 0.7 * WITHOUT.pdf(7)]
    assert net.ask("P(Subsidy | Cost = 7)", method=method) == approx(weights[0] / sum(weights))
    best = net.most_likely(given={"Cost": 7}, method=method)
    assert best.states == {"Subsidy": "true", "Buys": "true"}
    assert best.probability == approx(weights[0] / sum(weights) / (1 + math.exp(-1)))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("P(Gross > 120 | Net > 90)", 0.5 / stats.norm.sf(-1)),
        ("P(Net > 100 | Short > 0)", 0),
        ("E(Short | Net > 110)", -10 * stats.truncnorm(1, math.inf).mean()),
        ("quantile(Short, 0.2 | Gross > 132)", -10 * stats.truncnorm(1, math.inf).ppf(0.8)),
        ("E(Net + Other | Net + Other > 100)", 100 + 101**0.5 * stats.halfnorm.mean()),
        ("P(Net + Other > 111 | Net > 100, Other = 1)", 2 * stats.norm.sf(1)),
        ("E(Other^2 | Other > 0)", 1),
        ("P(Other != 0)", 1),
    ],
)
def test_thresholds_on_functions_of_one_variable_are_exact(query, expected):
    net = bnet.loads(
        """var Net, Other real; P(Net) = normal(100, 10); P(Other) = normal(0, 1)
        let Gross = Net + 0.2 * Net; let Short = 100 - Net"""
    )
    assert net.ask(query) == approx(expected, rel=1e-11, abs=0)


def test_far_tails_keep_their_digits():
    net = bnet.loads(HARVEST)
    tiny = net.ask("P(Harvest > 105)", as_fraction=True)
    assert math.log(tiny.numerator) - math.log(tiny.denominator) == approx(stats.norm.logsf(100), rel=1e-12)
    assert float(1 - net.ask("P(Harvest < 15)", as_fraction=True)) == approx(stats.norm.sf(10), rel=1e-10, abs=0)
    assert net.ask("E(Harvest | Harvest > 1005)") == approx(1005 + 1e-3 - 2e-9, abs=1e-11)
    assert net.log_probability({"Buys": True}, given={"Cost": 908}) == approx(-900)


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("P(Buys)", "the table of 'Buys'"),
        ("E(Harvest | Buys)", "the table of 'Buys'"),
        ("E(Square)", "the table of 'Square' is not linear Gaussian"),
        ("P(Subsidy | Square = 3)", "the table of 'Square'"),
        ("E(Life)", "the table of 'Life' is exponential"),
        ("E(Product)", "the definition of 'Product'"),
        ("E(exp(Cost))", r"exp\(Cost\)"),
        ("P(Cost > 1, Harvest > 1)", "thresholds on both 'Harvest' and 'Cost'"),
        ("E(Harvest | Cost > 6)", "a threshold on 'Cost'"),
    ],
)
def test_what_is_not_exact_names_the_table_and_the_sampler(query, named):
    more = """var Square, Life real; P(Square | Cost) = normal(Cost^2, 1); P(Life) = exponential(2)
    let Product = Cost * Harvest"""
    with pytest.raises(bnet.QueryError, match=f"{named}.*likelihood-weighting"):
        bnet.loads(HARVEST + more).ask(query)


def test_a_threshold_on_a_leaf_of_another_family_is_exact():
    net = bnet.loads(
        "var Worn; var Life real; P(Worn) = 0.2; P(Life | Worn) { true -> weibull(2, 3); false -> weibull(2, 9) }"
    )
    worn, new = stats.weibull_min(2, scale=3), stats.weibull_min(2, scale=9)
    assert net.ask("P(Worn | Life > 4)") == approx(0.2 * worn.sf(4) / (0.2 * worn.sf(4) + 0.8 * new.sf(4)))
    assert net.ask("P(1 < Life < 2 | Worn)") == approx(worn.cdf(2) - worn.cdf(1))


def test_a_definition_can_be_a_threshold_with_children():
    net = bnet.loads(
        """var X, Y real; var Alarm; P(X) = normal(0, 1); let High = X > 1
        P(Alarm | High) { true -> 0.9; false -> 0.1 }
        P(Y | High, X) { true -> normal(X + 5, 1); false -> normal(X, 1) }"""
    )
    high = stats.norm.sf(1)
    assert net.ask("P(High | Alarm)") == approx(0.9 * high / (0.9 * high + 0.1 * (1 - high)))
    # Given Y and the row, X is normal with half the variance.
    if_high = stats.norm(5, 2**0.5).pdf(4) * stats.norm(-0.5, 0.5**0.5).sf(1)
    if_low = stats.norm(0, 2**0.5).pdf(4) * stats.norm(2, 0.5**0.5).cdf(1)
    assert net.ask("P(High | Y = 4)") == approx(if_high / (if_high + if_low))


def test_a_sensor_with_outliers_gives_a_mixture():
    net = bnet.loads("var X, Y real; P(X) = normal(0, 3); P(Y | X) = mixture(0.9: normal(X, 1), 0.1: normal(X / 2, 4))")
    weights = np.array([0.9 * stats.norm(0, 10**0.5).pdf(6), 0.1 * stats.norm(0, 18.25**0.5).pdf(6)])
    assert net.probability({"Y": 6}) == approx(weights.sum())
    assert net.ask("E(X | Y = 6)") == approx(weights @ [5.4, 6 * 4.5 / 18.25] / weights.sum())


def test_a_vector_can_be_a_reading_and_a_target():
    net = bnet.loads("var X real; var V real[2]; P(X) = normal(0, 1); P(V | X) = normal([X, 2 * X + 1], [1, 2])")
    assert net.query("V").mean == approx([0, 1])
    assert net.query("V").covariance == approx(np.array([[2, 2], [2, 8]]))
    assert net.query("V").pdf([1, 2]) == approx(stats.multivariate_normal([0, 1], [[2, 2], [2, 8]]).pdf([1, 2]))
    assert net.query("X", given={"V": [3, 7]}).mean == approx(2)
    assert net.query("V", do={"V": [3, 7]}).mean.tolist() == [3, 7]


def test_a_chain_gives_its_joint_posterior():
    net = bnet.loads("var X, Y, Z real; P(X) = normal(0, 1); P(Y | X) = normal(X, 1); P(Z | Y) = normal(Y, 1)")
    joint = net.query(["X", "Y"], given={"Z": 3})
    assert joint.mean == approx([1, 2])
    assert joint.covariance == approx(np.array([[2, 1], [1, 2]]) / 3)


def test_a_flat_prior_does_not_swallow_precise_readings():
    net = bnet.loads("var X, Y[2] real; P(X) = normal(0, 1e8); P(Y[i] | X) = normal(X, 0.01)")
    found = net.marginals(given={"Y": [1, 3]}, continuous=True)["X"]
    assert (found.mean, found.sd**2) == approx((2, 5e-5), rel=1e-12)


def test_a_small_term_of_a_large_sum_keeps_its_own_scale():
    net = bnet.loads(
        """var Large, Small, Seen real; P(Large) = normal(3e6, 1e6); P(Small) = normal(1e-6, 1e-6)
        let Sum = Large + Small; P(Seen | Sum) = normal(Sum, 1)"""
    )
    found = net.marginals(given={"Seen": 3333333.3}, continuous=True)["Small"]
    assert (found.mean, found.sd) == approx((1e-6, 1e-6), rel=1e-9)


BALANCE = (
    "var A, B real; P(A) = normal(0, 1); P(B) = normal(0, 1); let Sum = A + B; let Third = Sum / 3; let Gap = A - B"
)


def test_a_definition_can_be_observed():
    net = bnet.loads(BALANCE)
    assert net.log_probability({"Sum": 1}) == approx(stats.norm(0, 2**0.5).logpdf(1))
    assert net.ask("sd(A | Sum = 1)") == approx(0.5**0.5)
    assert (net.ask("E(A | Sum = 3, Gap = 1)"), net.ask("sd(A | Sum = 3, Gap = 1)")) == (approx(2), 0)
    assert net.ask("sd(A + B - 3 * Third)") == 0
    # These readings agree but for rounding.
    assert net.ask("E(A | Sum = 0.3, Third = 0.1)") == approx(0.15)
    assert net.ask("E(Gap | A = 0.1, B = 0.2, Sum = 0.3)") == approx(-0.1)


@pytest.mark.parametrize(
    ("evidence", "named"),
    [
        ("Sum = 3, Gap = 1, Third = 2", "Sum = 3.0, Third = 2.0$"),
        ("A = 1, B = 1, Sum = 2.001", "A = 1.0, B = 1.0, Sum = 2.001$"),
    ],
)
def test_readings_that_contradict_a_definition_are_named(evidence, named):
    net = bnet.loads(BALANCE)
    with pytest.raises(bnet.ImpossibleEvidence, match=named):
        net.query("A", given=evidence)
    assert net.log_probability({"Sum": 3, "Third": 2}) == -math.inf


STAY = """var Admitted, Other; var Days, Bill real; P(Admitted) = 0.25; P(Other) = 0.5
P(Days | Admitted) { true -> normal(0.001, 0.001); false -> exactly(0) }
P(Bill | Days) = normal(100 * Days, 1)"""


def test_a_value_with_a_probability_of_its_own_outweighs_any_density():
    net = bnet.loads(STAY)
    assert net.ask("P(Admitted | Days = 0)") == 0
    assert net.ask("P(Admitted and Other | Days = 0)") == 0
    assert net.ask("P(Admitted | Days = 0.002)") == 1
    assert net.probability({"Days": 0}) == approx(0.75)
    assert net.ask("P(Days == 0)") == approx(0.75)
    assert net.query("Days").quantile(0.5) == 0
    assert net.query("Days").pdf(0) == math.inf
    # Where the row with no variance is ruled out, the density counts after all.
    assert net.ask("P(Other | Days = 0, Admitted or (Other and not Other))") == approx(0.5)


def test_a_mixture_with_a_single_value_keeps_its_weight():
    net = bnet.loads(
        """var Wet; var Rain real; P(Wet) = 0.5
        P(Rain | Wet) { true -> mixture(0.2: normal(0, 0), 0.8: normal(5, 2))
        false -> mixture(0.6: normal(0, 0), 0.4: normal(1, 1)) }"""
    )
    assert net.ask("P(Wet | Rain = 0)") == approx(0.25)


def test_single_values_that_cannot_hold_together_are_refused():
    net = bnet.loads(
        """var C; var A, B real; P(C) = 0.5; var D; P(D | C) { true -> 0; false -> 1 }
        P(A | C) { true -> exactly(0); false -> normal(0, 1) }
        P(B | D) { true -> exactly(0); false -> normal(0, 1) }"""
    )
    with pytest.raises(bnet.QueryError, match="the readings of A, B have no posterior"):
        net.ask("P(C | A = 0, B = 0)")


SENSORS = """var Broken[40]; var X, Y[40] real; P(Broken[i]) = 0.1; P(X) = normal(0, 1)
P(Y[i] | Broken[i], X) { true -> normal(0, 5); false -> normal(X, 1) }"""


def test_too_large_a_mixture_is_refused_before_it_is_built():
    net, readings = bnet.loads(SENSORS), {"Y": [0.5] * 40}
    with pytest.raises(bnet.TooLarge, match=r"mixture of 1\.1e12 normals for X.*Broken\[0\].*likelihood-weighting"):
        net.query("X", given=readings)
    assert not net.plan("E(X)", given=readings).feasible
    assert net.query("X", given=readings | {"Broken": [False] * 40}).mean == approx(20 / 41)


def test_marginals_need_no_larger_mixtures_than_each_target_does():
    found = bnet.loads(SENSORS).marginals(continuous=True)
    assert found["Y[39]"].sd == approx(math.sqrt(0.1 * 25 + 0.9 * 2))


def test_a_long_chain_forgets_its_far_end():
    net = bnet.loads("var X[3000] real; P(X[0]) = normal(0, 1); P(X[i] | X[i-1]) = normal(0.6 * X[i-1], 0.8)")
    found = net.marginals(given={"X[2999]": 2.0}, continuous=True)
    assert [found[name].mean for name in ("X[0]", "X[2996]")] == approx([0, 2 * 0.6**3], abs=1e-12)
    assert [found[name].sd for name in ("X[0]", "X[2996]")] == approx([1, math.sqrt(1 - 0.6**6)])


def test_a_long_sum_makes_no_large_clique():
    net = bnet.loads("var Claim[3000] real; P(Claim[i]) = normal(1, 2); let Total = sum(Claim)").with_memory_limit(
        "20 MB"
    )
    assert net.ask("sd(Total)") == approx(2 * 3000**0.5)
    assert net.ask("E(Claim[7] | Total = 6000)") == approx(2)


def test_variances_beyond_floats_are_an_error():
    net = bnet.loads("var X[900] real; P(X[0]) = normal(1, 1); P(X[i] | X[i-1]) = normal(3 * X[i-1], 1)")
    with pytest.raises(bnet.TooLarge, match="beyond the range of floats"):
        net.ask("sd(X[899])")


def test_a_template_unrolls_for_a_query():
    net = bnet.loads(
        """hmm River { var Level, Flow real; P(Level[0]) = normal(1000, 300)
        P(Level[t] | Level[t-1]) = normal(Level[t-1], 38); P(Flow[t] | Level[t]) = normal(Level[t], 123) }"""
    )
    covariance = np.array([[300**2 + 123**2, 300**2], [300**2, 300**2 + 38**2 + 123**2]])
    expected = 1000 + np.array([300**2, 300**2 + 38**2]) @ np.linalg.solve(covariance, [120, 160])
    assert net.ask("E(Level[1] | Flow = [1120, 1160])") == approx(expected)


def test_the_discrete_part_still_has_fractions():
    net = bnet.loads(HARVEST)
    assert net.ask("P(Subsidy)", exact=True) == Fraction(3, 10)
    for query in "E(Cost)", "P(Cost)", "P(Cost > 1)", "P(Subsidy | Cost = 1)":
        with pytest.raises(bnet.QueryError, match="no answer in exact fractions"):
            net.ask(query, exact=True)


def test_a_formula_that_fails_for_a_reading_points_at_its_place():
    net = bnet.loads("var X, Y real; P(X) = normal(0, 1)\nP(Y | X) = normal(log(X), 1)")
    with pytest.raises(bnet.QueryError, match="<text>:2:19: error: -2 has no logarithm"):
        net.query("Y", given={"X": -2})


def test_the_rows_of_a_reading_can_be_of_different_families():
    net = bnet.loads(
        "var Broken; var X real; P(Broken) = 0.1; P(X | Broken) { true -> uniform(0, 50); false -> normal(20, 2) }"
    )
    assert net.ask("P(Broken | X = 25)") == approx(0.002 / (0.002 + 0.9 * stats.norm(20, 2).pdf(25)))
    assert net.ask("sd(X | not Broken)") == approx(2)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("P(Tax > 0.6 | Net = 3)", 0),
        ("P(Tax == 0.6 | Net = 3)", 1),
        ("E(Net | Net = 3, Tax <= 0.6)", 3),
        ("P(Inch * 2.54 < Net)", 0),
        ("P(Sum == A + B)", 1),
        ("P(Sum > 0.3 or Net > 1e9 | A = 0.1, B = 0.2)", 0),
        ("P(Sum - 0.3 > 0 | A = 0.1, B = 0.2)", 0),
        ("P(B >= 0.2 | A = 1000.1, Sum = 1000.3)", 1),
        ("P(B - A >= 0.2 | A = 1000.1, B = 1000.3)", 1),
        ("P(0.3 * A + 2.1 * B > 3 * (0.1 * A + 0.7 * B))", 0),
        ("P(Net > 1700000000000 | Net = 1700000000001)", 1),
    ],
)
def test_rounding_decides_no_comparison(query, expected):
    net = bnet.loads(
        """var Net, A, B real; P(Net) = normal(100, 10); P(A) = normal(0.1, 0.3); P(B) = normal(0.2, 0.7)
        let Tax = 0.2 * Net; let Inch = Net / 2.54; let Sum = A + B"""
    )
    assert net.ask(query) == expected


def test_large_single_values_that_differ_by_one_are_told_apart():
    net = bnet.loads(
        """var Fee; var Old, New real; P(Fee) = 0.5; P(Old) = normal(1e9, 1e8)
        P(New | Old, Fee) { true -> exactly(Old - 1); false -> exactly(Old) }"""
    )
    assert net.ask("P(Fee | Old = 1e9, New = 1e9)") == 0


def test_a_count_has_probabilities_as_a_single_value_does():
    model = "var G; var N real; P(G) = 0.5; P(N | G) {{ true -> poisson(1); false -> {} }}"
    assert bnet.loads(model.format("exactly(0)")).ask("P(G | N = 0)") == approx(1 / (1 + math.e))
    beside_a_density = bnet.loads(model.format("normal(1, 1)"))
    assert (beside_a_density.ask("P(G | N = 1)"), beside_a_density.ask("P(G | N = 1.5)")) == (1, 0)
