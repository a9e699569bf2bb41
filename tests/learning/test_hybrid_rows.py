"""Scoring the rows of a table on hybrid networks, and EM there, against a dense joint normal for each discrete case."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_normal, norm

import bnet
from bnet.inference.rows import grouping, hybrid


def normal_text(numbers, parents, deviation):
    terms = "".join(f" + {slope} * X{parent}" for slope, parent in zip(numbers[1:], parents, strict=True))
    return f"normal({numbers[0]}{terms}, {deviation})"


class RandomNetwork:
    """Discrete variables in a chain, and real ones with random parents of both kinds. One may be a mixture."""

    def __init__(self, seed, reals=6, discrete=3):
        rng = self.rng = np.random.default_rng(seed)
        self.sizes, self.reals = rng.integers(2, 4, discrete).tolist(), reals
        self.tables = [rng.dirichlet(np.full(size, 3), ([1, *self.sizes])[at]) for at, size in enumerate(self.sizes)]
        self.mixed = int(rng.integers(2 * reals))
        lines = [f"var D{at} {{0..{size - 1}}}" for at, size in enumerate(self.sizes)]
        lines.append(f"P(D0) = {self.tables[0][0].tolist()}")
        for at, table in enumerate(self.tables[1:], 1):
            lines.append(
                f"P(D{at} | D{at - 1}) {{{'; '.join(f'{s} -> {row.tolist()}' for s, row in enumerate(table))}}}"
            )
        self.families = []
        for at in range(reals):
            switches, parents = np.flatnonzero(rng.random(discrete) < 0.3), np.flatnonzero(rng.random(at) < 0.45)
            rows, texts = {}, []
            for states in itertools.product(*(range(self.sizes[each]) for each in switches)):
                rows[states] = [(rng.normal(size=len(parents) + 1), rng.uniform(0.5, 2)) for _ in range(2)]
                first, second = (normal_text(numbers, parents, deviation) for numbers, deviation in rows[states])
                entry = f"mixture(0.3: {first}, 0.7: {second})" if at == self.mixed else first
                texts.append(f"{', '.join(map(str, states))} -> {entry}" if states else entry)
            names = ", ".join([*(f"D{each}" for each in switches), *(f"X{each}" for each in parents)])
            body = f"{{{'; '.join(texts)}}}" if len(switches) else f"= {texts[0]}"
            lines.append(f"var X{at} real; P(X{at}{' | ' if names else ''}{names}) {body}")
            self.families.append((switches, parents, rows))
        self.network = bnet.loads("\n".join(lines))

    def cases(self):
        """Yield the states, the mixture's component, the weight, the means and the covariances of each case."""
        for *states, part in itertools.product(*map(range, self.sizes), range(1 + (self.mixed < self.reals))):
            weight = math.prod(
                table[before, state] for table, before, state in zip(self.tables, [0, *states], states, strict=False)
            )
            slopes, (intercepts, deviations) = np.zeros((self.reals, self.reals)), np.zeros((2, self.reals))
            for at, (switches, parents, rows) in enumerate(self.families):
                numbers, deviations[at] = rows[tuple(states[each] for each in switches)][
                    part if at == self.mixed else 0
                ]
                intercepts[at], slopes[at, parents] = numbers[0], numbers[1:]
            inverse = np.linalg.inv(np.eye(self.reals) - slopes)
            weight *= (0.3, 0.7)[part] if self.mixed < self.reals else 1
            yield np.array(states), part, weight, inverse @ intercepts, (inverse * deviations**2) @ inverse.T

    def data(self, rows, gaps):
        cases = list(self.cases())
        chosen = self.rng.choice(len(cases), rows, p=[case[2] for case in cases])
        states = np.array([cases[each][0] for each in chosen], float)
        values = np.array([self.rng.multivariate_normal(*cases[each][3:]) for each in chosen])
        for array in states, values:
            array[self.rng.random(array.shape) < gaps] = np.nan
        return states, values

    def posteriors(self, states, values):
        """Return, for each row and case, the log of the joint density, and the means and covariances of all reals."""
        results = []
        for own, _, weight, mean, covariance in self.cases():
            for row_states, row in zip(states, values, strict=True):
                seen = ~np.isnan(row)
                block = covariance[np.ix_(seen, seen)]
                gain, residual = np.linalg.solve(block, covariance[seen]).T, (row - mean)[seen]
                log = -(residual @ np.linalg.solve(block, residual) + np.linalg.slogdet(math.tau * block)[1]) / 2
                agrees = (np.isnan(row_states) | (row_states == own)).all()
                results.append(
                    (
                        math.log(weight) + log if agrees else -np.inf,
                        mean + gain @ residual,
                        covariance - gain @ covariance[seen],
                    )
                )
        return [
            np.reshape(each, (-1, len(values), *np.shape(each[0]))).swapaxes(0, 1)
            for each in zip(*results, strict=True)
        ]


def table_of(states, values):
    return {f"D{at}": column for at, column in enumerate(states.T)} | {
        f"X{at}": column for at, column in enumerate(values.T)
    }


def without(array, column):
    return np.where(np.arange(array.shape[1]) == column, np.nan, array)


def shares(logs):
    return np.exp(logs - logsumexp(logs, axis=1, keepdims=True))


@pytest.fixture(params=["dense", "sparse", "shared"])
def each_solver(request, monkeypatch):
    monkeypatch.setattr(grouping, "_SECONDS_PER_EQUATION", 1e9 if request.param == "shared" else 0)
    monkeypatch.setattr(grouping, "_SECONDS_PER_PRODUCT", 1e9 if request.param == "sparse" else 0)
    monkeypatch.setattr(grouping, "_FEWEST_SPARSE_UNKNOWNS", 0)


@pytest.mark.parametrize("seed", range(5))
def test_scores_match_the_joint_normal(seed, each_solver):
    model = RandomNetwork(seed)
    states, values = model.data(25, gaps=0.4)
    table, network = table_of(states, values), model.network
    assert network.log_likelihood(table) == pytest.approx(logsumexp(model.posteriors(states, values)[0], axis=1))

    logs, _, _ = model.posteriors(without(states, 1), values)
    is_state = np.array([case[0][1] for case in model.cases()])[:, None] == np.arange(model.sizes[1])
    assert network.predict_proba(table, "D1") == pytest.approx(shares(logs) @ is_state)

    logs, means, _ = model.posteriors(states, without(values, seed))
    assert network.predict(table, f"X{seed}") == pytest.approx((shares(logs) * means[..., seed]).sum(axis=1))


@pytest.mark.parametrize("seed", range(4))
def test_a_step_of_em_matches_the_joint_normal(seed, each_solver):
    model = RandomNetwork(10 + seed, reals=4, discrete=2)
    states, values = model.data(150, gaps=0.25)
    # With the leaves observed, no missing value is barren.
    leaves = sorted(set(range(4)).difference(*(parents for _, parents, _ in model.families)))
    values[:, leaves] = np.nan_to_num(values[:, leaves])
    weights = model.rng.uniform(0.5, 2, len(values))
    fitted = model.network.fit(table_of(states, values), weights=weights, only=["X0", "X1", "X2", "X3"], iterations=1)

    logs, means, covariances = model.posteriors(states, values)
    assert fitted.report.log_likelihoods == pytest.approx([weights @ logsumexp(logs, axis=1)])
    posterior, cases = weights[:, None] * shares(logs), list(model.cases())
    means = np.concatenate([np.ones((*logs.shape, 1)), means], axis=2)
    products = means[..., None] * means[..., None, :] + np.pad(covariances, [(0, 0), (0, 0), (1, 0), (1, 0)])
    for at, (switches, parents, rows) in enumerate(model.families):
        cpd = fitted._document.model.families[f"X{at}"].distribution
        for row, own in zip(cpd.row_of, rows, strict=True):
            for part in range(1 + (at == model.mixed)):
                is_own = [tuple(case[0][switches]) == own and (at != model.mixed or case[1] == part) for case in cases]
                sums = np.einsum("rc,c,rcij->ij", posterior, is_own, products)
                given = [0, *(parents + 1)]
                expected = np.linalg.solve(sums[np.ix_(given, given)], sums[given, at + 1])
                variance = (sums[at + 1, at + 1] - expected @ sums[given, at + 1]) / sums[0, 0]
                found = cpd.rows
                numbers = (
                    [*found.intercepts[row, part], *found.coefficients[row, part, 0]]
                    if len(parents)
                    else found.means[row, part]
                )
                assert numbers == pytest.approx(expected)
                assert found.deviations[row, part, 0] ** 2 == pytest.approx(variance)


def test_rows_that_are_taken_in_pieces_get_the_same_scores(monkeypatch):
    model = RandomNetwork(3)
    table = table_of(*model.data(40, gaps=0.3))
    whole = model.network.log_likelihood(table), model.network.predict(table, "X2")
    monkeypatch.setattr(hybrid, "_NUMBERS_AT_ONCE", 20_000)
    assert model.network.log_likelihood(table) == pytest.approx(whole[0])
    assert model.network.predict(table, "X2") == pytest.approx(whole[1])


def test_many_rows_with_one_pattern_share_a_system_for_each_observed_case():
    network = bnet.loads(
        "var G; var X, Y real; P(G) = 0.5; P(X) = normal(0, 1)\n"
        "P(Y | G, X) { true -> normal(X, 1); false -> normal(2 * X, 1) }"
    )
    rng = np.random.default_rng(0)
    table = {"G": rng.random(5000) < 0.5, "Y": rng.normal(size=5000)}
    assert network.predict(table, "X") == pytest.approx(np.where(table["G"], 1 / 2, 2 / 5) * table["Y"])


SHOP = """
var Subsidy, Buys
var Harvest, Cost, Wait real
P(Subsidy) = 0.3
P(Harvest) = normal(5, 1)
P(Cost | Subsidy, Harvest) { true -> normal(10 - Harvest, 1); false -> normal(12 - 0.5 * Harvest, 1) }
P(Buys | Cost) = logistic(8 - Cost)
P(Wait | Harvest) = gamma(2, exp(Harvest / 10))
let Profit = 3 * Cost - Harvest
let Dear = Cost > 6
"""


def test_other_tables_are_exact_where_their_parents_are_observed_or_they_say_nothing():
    shop = bnet.loads(SHOP)
    table = {"Subsidy": [True, True], "Harvest": [4, None], "Cost": [7, None], "Buys": [False, None]}
    first = math.log(0.3 * norm.pdf(4, 5) * norm.pdf(7, 6) * expit(-1))
    assert shop.log_likelihood(table) == pytest.approx([first, math.log(0.3)])
    assert shop.predict_proba({"Cost": [7, 9]}, "Buys")[:, 0] == pytest.approx(expit([1, -1]))
    with_wait = shop.log_likelihood({"Harvest": [4], "Wait": [1.5]})
    assert with_wait == pytest.approx([shop.log_probability({"Harvest": 4, "Wait": 1.5})])


@pytest.mark.parametrize("method", ["log_likelihood", "predict", "fit"])
def test_a_row_with_no_exact_answer_is_named_with_the_table(method):
    table = {"Cost": [7, 8, None, 6], "Buys": [True, True, False, None], "Harvest": [4, 5, 6, 7]}
    arguments = ["Harvest"] if method == "predict" else []
    with pytest.raises(bnet.QueryError, match=r"row 2: there is no exact answer, since the table of 'Buys'.*'Cost'"):
        getattr(bnet.loads(SHOP), method)(table, *arguments)


def test_a_formula_that_fails_names_its_row():
    network = bnet.loads("var X, Y real; P(X) = normal(0, 1); P(Y | X) = normal(? + ? * log(X), ?)")
    with pytest.raises(bnet.QueryError, match=r"(?s)row 3: .*-2 has no logarithm"):
        network.fit({"X": [1, 2, 3, -2, 5], "Y": [1, 2, 2, 4, 3]})


def test_a_let_needs_no_column():
    shop = bnet.loads(SHOP)
    table = {"Subsidy": [True, True], "Harvest": [4, 4], "Cost": [7, None]}
    assert shop.predict(table, "Profit") == pytest.approx([17, 14])
    assert shop.predict_proba(table, "Dear")[:, 0] == pytest.approx([1, 0.5])
    assert shop.predict({"Harvest": [4], "Profit": [17]}, "Cost") == pytest.approx([7])


def test_a_let_that_has_a_column_must_agree():
    shop, table = bnet.loads(SHOP), {"Harvest": [4, 4], "Cost": [7, 7]}
    plain = shop.log_likelihood(table)[0]
    assert shop.log_likelihood(table | {"Profit": [17, 18]}).tolist() == pytest.approx([plain, -np.inf])
    with pytest.raises(bnet.ImpossibleEvidence, match=r"row 1: .*Profit = 18"):
        shop.predict_proba(table | {"Profit": [17, 18]}, "Subsidy")


def test_an_exact_value_outweighs_a_density_where_it_is_possible():
    network = bnet.loads("""
        var Dry, Wet; var Rain real
        P(Dry) = 0.5; P(Wet | Dry) { true -> 0; false -> 0.5 }
        P(Rain | Dry) { true -> exactly(0); false -> normal(1, 1) }
    """)
    table = {"Rain": [0, 2, 0], "Wet": [None, None, True]}
    assert network.predict_proba(table, "Dry")[:, 0].tolist() == [1, 0, 0]
    assert network.log_likelihood(table) == pytest.approx(np.log([0.5, 0.5 * norm.pdf(1), 0.25 * norm.pdf(1)]))


def test_vectors_are_evidence_and_targets(each_solver):
    network = bnet.loads("var X real; var V real[2]; P(X) = normal(1, 1); P(V | X) = normal([X, 2 * X], [1, 2])")
    assert network.predict({"V[0]": [3, 0], "V[1]": [2, 0]}, "X") == pytest.approx([5 / 3, 1 / 3])
    assert network.predict({"X": [3, None]}, "V").ravel() == pytest.approx([3, 6, 1, 2])


def test_a_leaf_of_a_discrete_network_is_predicted():
    network = bnet.loads("var G; var X real; P(G) = 0.25; P(X | G) { true -> normal(4, 1); false -> normal(0, 1) }")
    assert network.predict({"G": [True, None]}, "X") == pytest.approx([4, 1])
    with pytest.raises(bnet.QueryError, match="'predict' gives its means"):
        network.predict_proba({"G": [True]}, "X")


# EM, to convergence.


def test_a_missing_predictor_gives_the_closed_form_of_a_monotone_pattern():
    rng = np.random.default_rng(1)
    x = rng.normal(3, 2, 200)
    y = 1 + 2 * x + rng.normal(size=200)
    seen = y < 9
    network = bnet.loads("var X, Y real; P(X) = ?; P(Y | X) = ?")
    fitted = network.fit({"X": np.where(seen, x, np.nan), "Y": y}, tolerance=1e-15)
    # Anderson's factorisation: Y from all the rows, and X given Y from the complete ones.
    slope, intercept = np.polyfit(y[seen], x[seen], 1)
    noise = np.var(x[seen] - slope * y[seen])
    assert fitted.query("Y").sd == pytest.approx(y.std(), rel=1e-6)
    assert fitted.query("X").mean == pytest.approx(intercept + slope * y.mean(), rel=1e-6)
    assert fitted.query("X").sd ** 2 == pytest.approx(noise + slope**2 * y.var(), rel=1e-6)


def test_one_factor_reproduces_the_covariances_of_three_sensors():
    rng = np.random.default_rng(2)
    readings = rng.normal(size=(400, 1)) * [1, 2e3, -1e-3] + rng.normal(size=(400, 3)) * [1, 1e3, 1e-3] + [5, 0, 1]
    network = bnet.loads("var F real; var A, B, C real; P(F) = normal(0, 1); P(A | F) = ?; P(B | F) = ?; P(C | F) = ?")
    table = dict(zip("ABC", readings.T, strict=True))
    fitted = network.fit(table, restarts=1, tolerance=1e-12)
    standard = (readings - readings.mean(axis=0)) / readings.std(axis=0)
    best = multivariate_normal(cov=np.corrcoef(readings.T)).logpdf(standard) - np.log(readings.std(axis=0)).sum()
    assert fitted.log_likelihood(table) == pytest.approx(best, abs=2e-3)
    assert fitted.report.hidden == ["F"]


@pytest.mark.parametrize("each_solver", ["dense", "sparse"], indirect=True)
def test_a_hidden_truth_gets_the_likeliest_deviations_of_its_sensors(each_solver):
    rng = np.random.default_rng(3)
    readings = rng.normal(1000, 5, (150, 1)) + rng.normal(size=(150, 3)) * [1, 1.5, 2]
    readings[rng.random(readings.shape) < 0.15] = np.nan
    network = bnet.loads("var T, A, B, C real; P(T) = ?\n" + "\n".join(f"P({s} | T) = normal(T, ?)" for s in "ABC"))
    fitted = network.fit(dict(zip("ABC", readings.T, strict=True)), restarts=1, tolerance=1e-12)

    def cost(numbers):
        covariance, total = numbers[1] ** 2 + np.diag(numbers[2:] ** 2), 0
        for seen in np.unique(~np.isnan(readings), axis=0):
            rows = readings[(~np.isnan(readings) == seen).all(axis=1)][:, seen] - numbers[0]
            total -= multivariate_normal(cov=covariance[np.ix_(seen, seen)]).logpdf(rows).sum() if seen.any() else 0
        return total

    best = minimize(cost, [1000, 5, 1, 1.5, 2])
    assert fitted.report.log_likelihoods[-1] == pytest.approx(-best.fun, abs=1e-5)
    assert [fitted.query(name, given={"T": 0}).sd for name in "ABC"] == pytest.approx(best.x[2:], rel=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "var G; P(G) = ?; P(Y | X, G) = ?",
        "P(Y | X) = mixture(?: normal(?, ?), ?: normal(?, ?))",
        "P(Y | X) = mixture(?: normal(? + ? * X, ?), ?: normal(? + ? * X, ?))",
    ],
)
def test_a_mixture_of_regressions_reaches_the_maximum(text):
    rng = np.random.default_rng(4)
    x = rng.normal(100, 10, 300)
    y = np.where(rng.random(300) < 0.3, 2 * x - 150, 150 - x) + rng.normal(size=300)

    def cost(numbers):
        share, a, b, c, d, e, f = numbers
        logs = [
            norm.logpdf(y, a + b * (x - 100), c) - np.logaddexp(0, -share),
            norm.logpdf(y, d + e * (x - 100), f) - np.logaddexp(0, share),
        ]
        return -logsumexp(logs, axis=0).sum() - norm.logpdf(x, 100, 10).sum()

    fitted = bnet.loads(f"var X, Y real; P(X) = normal(100, 10); {text}").fit({"X": x, "Y": y})
    assert fitted.log_likelihood({"X": x, "Y": y}).sum() == pytest.approx(
        -minimize(cost, [-1, 50, 2, 1, 50, -1, 1]).fun
    )


def test_em_fits_a_formula_whose_own_variable_is_observed():
    rng = np.random.default_rng(5)
    x, w = rng.uniform(1, 9, 200), rng.normal(size=200)
    y = 1 + 3 * np.log(x) + w + rng.normal(size=200)
    w[:60] = np.nan
    network = bnet.loads(
        "var X, W, Y real; P(X) = normal(5, 2); P(W) = normal(0, 1); P(Y | X, W) = normal(? + ? * log(X) + ? * W, ?)"
    )
    fitted = network.fit({"X": x, "W": w, "Y": y}, tolerance=1e-14)

    def cost(numbers):
        a, b, c, sd = numbers
        return -norm.logpdf(
            y, a + b * np.log(x) + c * np.nan_to_num(w), np.where(np.isnan(w), np.hypot(sd, c), sd)
        ).sum()

    a, b, c, _ = minimize(cost, [1, 3, 1, 1]).x
    assert fitted.predict({"X": [2], "W": [1]}, "Y") == pytest.approx([a + b * math.log(2) + c], rel=1e-5)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("deviation", ["2 * u", "?"])
def test_one_observed_value_does_not_fill_the_gaps(deviation, unit):
    y = np.random.default_rng(0).normal(10, math.sqrt(5), 500)
    network = bnet.loads(f"const u = {unit}; var X, Y real; P(X) = normal(?, {deviation}); P(Y | X) = normal(X, u)")
    fitted = network.fit({"X": [13 * unit] + [None] * 499, "Y": y * unit}).query("X")
    assert fitted.mean / unit == pytest.approx(np.average([13, *y[1:]], weights=[1 / 4] + [1 / 5] * 499), abs=2e-3)
    assert fitted.sd / unit == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("table", ["P(X) = ?", "var W real; P(W) = normal(0, 1); P(X | W) = ?"])
def test_a_constant_predictor_with_gaps_is_named(table):
    with pytest.warns(bnet.BnetWarning, match="X") as caught:
        fitted = bnet.loads(f"var X, Y real; {table}; P(Y | X) = ?").fit(
            {"W": [1, 4, 2, 3], "X": [2, 2, None, 2], "Y": [1, 3, 5, 7]}
        )
    assert "X is 2 wherever it has a value" in str(caught[0].message)
    assert fitted.report.converged
    assert fitted.predict({"X": [2]}, "Y") == pytest.approx([4])


def test_a_mixture_that_is_too_large_is_refused():
    network = bnet.loads("""
        var G[30]; var X[30] real; P(G[i]) = 0.5; P(X[0]) = normal(0, 1)
        P(X[i] | X[i-1], G[i]) { true -> normal(X[i-1], 1); false -> normal(0, 1) }
    """)
    with pytest.raises(bnet.TooLarge, match="row 0: an exact answer needs a mixture of 536,870,912 normals"):
        network.log_likelihood({"X[29]": np.ones(1000)})


ATOM_UNLESS_A = """
    var A, B; var D real; P(B | A) { true -> 0.5; false -> 0 }
    P(D | A) { true -> normal(1, 2); false -> exactly(0) }
"""


def test_a_density_counts_where_the_rest_of_a_row_rules_an_exact_value_out():
    table = {"B": [True, False, False], "D": [0.0, 0.0, 1.0]}
    fitted = bnet.loads(f"{ATOM_UNLESS_A}P(A) = ?").fit(table)
    assert fitted.query("A")[True] == pytest.approx(2 / 3)
    assert fitted.predict_proba(table, "A")[:, 0] == pytest.approx([1, 0, 1])
    assert fitted.log_likelihood(table) == pytest.approx(
        np.log([norm.pdf(0, 1, 2), 1, norm.pdf(1, 1, 2)]) - math.log(3)
    )


def test_exact_values_that_cannot_hold_together_are_not_called_impossible():
    text = f"{ATOM_UNLESS_A}P(A) = ?; var E real; P(E | A) {{ true -> exactly(0); false -> normal(0, 1) }}"
    with pytest.raises(bnet.QueryError, match="row 1: the readings of D, E have no posterior"):
        bnet.loads(text).fit({"D": [1.0, 0.0], "E": [0.0, 0.0]})


def test_rows_of_different_families_are_scored_and_summed_over():
    text = "var G; var N real; P(N | G) { true -> poisson(1); false -> exactly(0) }; P(G) = "
    network, table = bnet.loads(f"{text}0.5"), {"N": [0, 0, 0, 2]}
    assert network.predict_proba(table, "G")[:, 0] == pytest.approx([1 / (1 + math.e)] * 3 + [1])
    assert network.log_likelihood(table) == pytest.approx(np.log([(1 + 1 / math.e) / 2] * 3 + [1 / 4 / math.e]))
    fitted = bnet.loads(f"{text}?").fit(table, tolerance=1e-14)
    assert fitted.query("G")[True] == pytest.approx(1 / 4 / (1 - 1 / math.e), rel=1e-5)


def test_rounding_decides_no_comparison_in_a_row():
    network = bnet.loads("""
        var A, B real; P(A) = normal(0, 1); P(B) = normal(0, 1); let Over = A + B > 0.3
        var S; P(S | Over) { true -> 1; false -> 0 }
    """)
    for target in "Over", "S":
        assert network.predict_proba({"A": [0.1, 0.1], "B": [0.2, 0.21]}, target)[:, 0].tolist() == [0, 1]
