"""The coefficients of a `logistic` that are written as `?`."""

import io
import itertools
import pickle
import re
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import minimize, root
from scipy.special import expit, log_expit

import bnet
from bnet.api import front_end
from bnet.cpds.logistic_regression import regress

DOSES = np.array([0, 1, 2, 5, 10])
HEAD = "var Dose {0, 1, 2, 5, 10}; var Cured\nP(Dose) = uniform\n"
LINE = HEAD + "P(Cured | Dose) = logistic(? + ? * Dose)\n"


def trial(rows=400, seed=0, doses=DOSES):
    rng = np.random.default_rng(seed)
    dose = rng.choice(doses, rows)
    return {"Dose": dose, "Cured": rng.random(rows) < expit(0.8 - 0.3 * dose)}


def oracle(predictors, outcomes, offsets=0, weights=1):
    """Return the coefficients at which SciPy finds the gradient of the log-likelihood to vanish."""
    design = np.column_stack(np.broadcast_arrays(*predictors, outcomes)[:-1]).astype(float)

    def gradient(coefficients):
        return design.T @ (weights * (outcomes - expit(offsets + design @ coefficients)))

    found = root(gradient, np.zeros(design.shape[1]), method="lm", tol=1e-14).x
    assert abs(gradient(found)).max() < 1e-8
    return found


def curve(net, doses=DOSES, given=""):
    return np.array([net.ask(f"P(Cured | Dose = {dose}{given})") for dose in doses])


def coefficients(net, name):
    (rows,) = net._document.model.families[name].distribution.parameters
    return np.concatenate([each.coefficients for each in rows.curves])


@pytest.fixture
def saved(tmp_path):
    def saved(net):
        net.save(tmp_path / "saved.bn")
        return (tmp_path / "saved.bn").read_text(encoding="utf-8")

    return saved


@pytest.mark.parametrize("states", ["", "{false, true}"])
@pytest.mark.parametrize(
    ("argument", "offset", "predictors"),
    [
        ("? + ? * Dose", lambda x: 0, lambda x: [1, x]),
        ("? * Dose + ?", lambda x: 0, lambda x: [x, 1]),
        ("-2 + ? * Dose", lambda x: -2, lambda x: [x]),
        ("? - Dose * ?", lambda x: 0, lambda x: [1, -x]),
        ("? - ? * Dose", lambda x: 0, lambda x: [1, -x]),
        ("-? * Dose + -?", lambda x: 0, lambda x: [-x, -1]),
        ("-(? + ? * Dose)", lambda x: 0, lambda x: [-1, -x]),
        ("1 - (? + 1) * Dose / 4", lambda x: 1 - x / 4, lambda x: [-x / 4]),
        ("? - Dose / 3", lambda x: -x / 3, lambda x: [1]),
        ("? + ? * log(1 + Dose) + ? * Dose^2", lambda x: 0, lambda x: [1, np.log1p(x), x**2]),
        ("? + ? * (Dose >= 2)", lambda x: 0, lambda x: [1, x >= 2]),
        ("if Dose > 0 then ? * log(Dose) else ?", lambda x: 0, lambda x: [np.log(x.clip(1)), x == 0]),
        ("? +  # the slope -\n ? * Dose", lambda x: 0, lambda x: [1, x]),
    ],
)
def test_a_fit_has_the_likeliest_coefficients_and_saves_them(argument, offset, predictors, states, saved):
    data = trial()
    text = HEAD.replace("var Cured", f"var Cured {states}") + f"P(Cured | Dose) = logistic({argument})"
    fitted = bnet.loads(text).fit(data)
    expected = oracle(predictors(data["Dose"]), data["Cured"], offset(data["Dose"]))
    assert coefficients(fitted, "Cured") == pytest.approx(expected, abs=1e-9)
    log_odds = offset(DOSES) + sum(each * value for each, value in zip(expected, predictors(DOSES), strict=True))
    assert curve(fitted) == pytest.approx(expit(log_odds), abs=1e-9)
    assert "?" not in saved(fitted)
    assert curve(bnet.loads(saved(fitted))) == pytest.approx(curve(fitted), rel=1e-13)


def test_the_text_and_the_report_show_the_coefficients(saved):
    text = HEAD + "const unit = 1/2\nP(Cured | Dose) = logistic(? + ? * Dose * unit)  # in mg\n"
    data = trial()
    fitted = bnet.loads(text).fit(data)
    intercept, slope = coefficients(fitted, "Cured").tolist()
    assert saved(fitted) == text.replace("? + ?", f"{intercept} - {-slope}")
    assert str(fitted.report) == f"400 rows used\nCured follows logistic({intercept:.6g} - {-slope:.6g} * Dose * unit)"
    assert saved(bnet.loads(text)) == text


def test_a_logistic_without_parents(saved):
    fitted = bnet.loads("var A; P(A) = logistic(?)").fit({"A": [1, 1, 1, 0]})
    assert coefficients(fitted, "A") == pytest.approx([np.log(3)])
    assert bnet.loads(saved(fitted)).ask("P(A)") == pytest.approx(0.75)


def test_boolean_parents_products_tests_and_counts(saved):
    rng = np.random.default_rng(1)
    a, b, male, *up = rng.random((6, 2000)) < 0.5
    y = rng.random(2000) < expit(a - 2.0 * a * b + 0.5 * male + 0.3 * sum(up))
    net = bnet.loads("""
        var A, B, Y, Up[3]; var Sex {female, male}
        P(A) = 0.5; P(B) = 0.5; P(Up[i]) = 0.5; P(Sex) = uniform
        P(Y | A, B, Sex, Up) = logistic(? + ? * A + ? * A * B + ? * (Sex = male) + ? * count(Up))
    """)
    data = {"A": a, "B": b, "Y": y, "Sex": np.where(male, "male", "female")} | {f"Up[{i}]": up[i] for i in range(3)}
    fitted = net.fit(data)
    assert coefficients(fitted, "Y") == pytest.approx(oracle([1, a, a * b, male, sum(up)], y), abs=1e-9)
    assert bnet.loads(saved(fitted)).log_likelihood(data) == pytest.approx(fitted.log_likelihood(data))


MIXED = """var Dose {0, 1, 2, 5, 10}; var Group {a, b, c, d}; var Cured
P(Dose) = uniform
P(Group) = uniform
P(Cured | Group, Dose) {
  a, 0 -> 1/3
  a, * -> logistic(? + ? * Dose)
  b, 0 -> ?
  b, * -> logistic(?)
  c, * -> Dose / 30
  d, * -> logistic(? * Dose)
}
"""


def grouped_trial():
    return trial(2000) | {"Group": np.tile(list("abcd"), 500)}


def test_curves_beside_fixed_rows_formulas_and_unknown_rows(saved):
    data = grouped_trial()
    dose, cured, group = data.values()
    fitted = bnet.loads(MIXED).fit(data)
    a, b, d = (group == "a") & (dose > 0), (group == "b") & (dose > 0), group == "d"
    expected = [*oracle([1, dose[a]], cured[a]), *oracle([1], cured[b]), *oracle([dose[d]], cured[d])]
    assert coefficients(fitted, "Cured") == pytest.approx(expected, abs=1e-9)
    assert "Cured in the row 'b, *' follows logistic(" in str(fitted.report)
    own = cured[(group == "b") & (dose == 0)]
    assert f"b, 0 -> {own.sum()}/{len(own)} worth {len(own)}\n" in saved(fitted)
    for net in fitted, bnet.loads(saved(fitted)), pickle.loads(pickle.dumps(fitted)):
        assert net.log_likelihood(data | {"Cured": cured & (dose > 0)}) == pytest.approx(
            fitted.log_likelihood(data | {"Cured": cured & (dose > 0)})
        )
        assert net.ask("P(Cured | Group = a, Dose = 0)", exact=True) == Fraction(1, 3)
        assert net.ask("P(Cured | Group = c, Dose = 1)", exact=True) == Fraction(1, 30)
        assert net.ask("P(Cured | Group = b, Dose = 0)", exact=True) == Fraction(int(own.sum()), len(own))
        with pytest.warns(bnet.BnetWarning, match="not exact"):
            net.ask("P(Cured | Group = a, Dose = 1)", exact=True)


def test_a_row_that_is_never_used_learns_nothing():
    with pytest.warns(bnet.BnetWarning, match="never used"):
        net = bnet.loads(HEAD + "P(Cured | Dose) { * -> 0.5; 1 -> logistic(?) }")
    assert net.ask("P(Cured)") == 0.5


def test_the_curve_predicts_configurations_that_never_occur():
    data = trial(doses=[0, 2, 5])
    fitted = bnet.loads(LINE).fit(data)
    intercept, slope = oracle([1, data["Dose"]], data["Cured"])
    assert curve(fitted) == pytest.approx(expit(intercept + slope * DOSES))
    assert not fitted.report.unseen


def test_weights():
    data, weights = trial(), np.random.default_rng(1).random(400)
    expected = oracle([1, data["Dose"]], data["Cured"], weights=weights)
    for scale in 1e-9, 1, 1e12:
        assert coefficients(bnet.loads(LINE).fit(data, weights=weights * scale), "Cured") == pytest.approx(expected)


def test_missing_parents():
    data = trial()
    dose, cured = data.values()
    is_known = np.arange(400) % 3 > 0

    def cost(line):
        by_dose = np.exp(log_expit(np.where(cured, 1, -1)[:, None] * (line[0] + line[1] * DOSES)))
        return -np.log((by_dose * ((dose[:, None] == DOSES) | ~is_known[:, None])).sum(axis=1)).sum()

    gappy = data | {"Dose": [each if known else None for each, known in zip(dose.tolist(), is_known, strict=True)]}
    fitted = bnet.loads(LINE).fit(gappy, tolerance=0, iterations=40)
    expected = minimize(cost, [0, 0], method="BFGS", jac="3-point", tol=1e-10).x
    assert coefficients(fitted, "Cured") == pytest.approx(expected, abs=1e-6)


def test_a_latent_parent():
    text = "var U; var Dose {0..3}; var Y[4]; P(U) = 0.3; P(Dose) = uniform; P(Y[i] | U, Dose) = logistic(%s)"
    truth = bnet.loads(text % "-2 + 3 * U + 0.5 * Dose")
    cases = list(itertools.product(range(4), *[[True, False]] * 4))
    data = dict(zip(["Dose", *(f"Y[{i}]" for i in range(4))], map(list, zip(*cases, strict=True)), strict=True))
    weights = 1000 * np.exp(truth.log_likelihood(data))
    fitted = bnet.loads(text % "? + ? * U + ? * Dose").fit(data, weights=weights, tolerance=1e-14)
    assert coefficients(fitted, "Y") == pytest.approx([-2, 3, 0.5], abs=1e-4)


def test_a_plate_with_its_index_and_a_lag(saved):
    y = np.random.default_rng(2).random((4, 300)) < 0.4
    net = bnet.loads("var Y[4]; P(Y[0]) = 0.5; P(Y[k] | k, Y[k-1]) = logistic(? + ? * k + ? * Y[k-1])")
    data = {f"Y[{i}]": y[i] for i in range(4)}
    fitted = net.fit(data)
    expected = oracle([1, np.repeat([1, 2, 3], 300), y[:-1].ravel()], y[1:].ravel())
    assert coefficients(fitted, "Y") == pytest.approx(expected, abs=1e-9)
    assert bnet.loads(saved(fitted)).log_likelihood(data) == pytest.approx(fitted.log_likelihood(data))


def clinics(table, arguments=(1, 1)):
    return (
        f"component Clinic(base) {{\n{HEAD}{table}\n}}\nuse L = Clinic({arguments[0]})\nuse R = Clinic({arguments[1]})"
    )


def clinic_data():
    return {f"{side}.{name}": column for seed, side in enumerate("LR") for name, column in trial(seed=seed).items()}


def test_the_instances_of_a_component_share_their_coefficients(saved):
    data = clinic_data()
    table = "P(Cured | Dose) { 0 -> base / 10; * -> logistic(? + ? * Dose) }"
    fitted = bnet.loads(clinics(table, (1, 7))).fit(data)
    dose, cured = (np.concatenate([data[f"L.{name}"], data[f"R.{name}"]]) for name in ("Dose", "Cured"))
    for name in "L.Cured", "R.Cured":
        assert coefficients(fitted, name) == pytest.approx(oracle([1, dose[dose > 0]], cured[dose > 0]))
    assert fitted.ask("P(R.Cured | R.Dose = 0)") == pytest.approx(0.7)
    assert bnet.loads(saved(fitted)).log_likelihood(data) == pytest.approx(fitted.log_likelihood(data))


@pytest.mark.parametrize("table", ["= logistic(base + ? * Dose)", "{ 0 -> ?; * -> min(Dose, base) / 10 }"])
def test_instances_whose_tables_differ_in_form_are_refused(table):
    with pytest.raises(bnet.ModelError, match="cannot differ with the arguments of their component"):
        bnet.loads(clinics("P(Cured | Dose) " + table, (1, 2))).fit(clinic_data())


TEMPLATE = """const half = 1/2
hmm Machine {
  var Load {0..2}
  var Worn, Alarm
  P(Load[t]) = uniform
  P(Worn[0]) = 0.5
  P(Worn[t] | Worn[t-1], Load[t]) { true, 0 -> 0.9; *, 0..2 -> logistic(%s + %s * Worn[t-1] + %s * Load[t] * half) }
  P(Alarm[0] | Worn[0]) { * -> 0.5 }
  P(Alarm[t] | Worn[t]) = logistic(-2 + %s * Worn[t])
}
"""


def machine_steps(count):
    rng = np.random.default_rng(3)
    load, worn = rng.integers(3, size=count), [False]
    for step in range(1, count):
        worn.append(bool(rng.random() < expit(-2 + 3 * worn[-1] + 0.5 * load[step])))
    return {"Load": load, "Worn": np.array(worn), "Alarm": rng.random(count) < expit(-2 + 4 * np.array(worn))}


def test_a_template_whose_steps_are_all_observed():
    steps = machine_steps(500)
    load, worn, alarm = steps.values()
    fitted = bnet.loads(TEMPLATE.replace("%s", "?")).hmm().fit(steps).unroll(2)
    free = ~(worn[:-1] & (load[1:] == 0))
    expected = oracle([1, worn[:-1][free], load[1:][free] / 2], worn[1:][free])
    assert coefficients(fitted, "Worn") == pytest.approx(expected, abs=1e-8)
    assert coefficients(fitted, "Alarm") == pytest.approx(oracle([worn[1:]], alarm[1:], -2), abs=1e-8)


def test_baum_welch_reaches_a_maximum_that_can_be_saved(saved):
    steps = machine_steps(300)
    del steps["Worn"]
    fitted = bnet.loads(TEMPLATE.replace("%s", "?")).hmm().fit(steps, restarts=2, tolerance=1e-12)
    found = np.concatenate([coefficients(fitted.unroll(2), name) for name in ("Worn", "Alarm")])
    best = fitted.log_likelihood(steps)
    for change in [*np.eye(4), *-np.eye(4)]:
        assert bnet.loads(TEMPLATE % tuple(found + change / 100)).hmm().log_likelihood(steps) < best
    assert bnet.loads(saved(fitted)).hmm().log_likelihood(steps) == pytest.approx(best)
    assert pickle.loads(pickle.dumps(fitted)).log_likelihood(steps) == pytest.approx(best)
    assert bnet.loads(saved(fitted.unroll(3))).ask("P(Alarm[2])") == pytest.approx(fitted.unroll(3).ask("P(Alarm[2])"))


def test_an_unrolled_template_is_saved_with_its_unknown_coefficients(saved):
    unrolled = pickle.loads(pickle.dumps(bnet.loads(TEMPLATE.replace("%s", "?")).hmm().unroll(3)))
    assert "0..2 -> logistic(? + ? * Worn[i-1] + ? * Load[i] * 0.5)" in saved(unrolled)
    data = {f"{name}[{i}]": column[i::3] for name, column in machine_steps(600).items() for i in range(3)}
    expected = unrolled.fit(data).log_likelihood(data)
    assert bnet.loads(saved(unrolled)).fit(data).log_likelihood(data) == pytest.approx(expected)


# Data that do not settle the coefficients.


def test_separated_data_give_a_finite_curve_and_a_warning(saved):
    with pytest.warns(bnet.BnetWarning, match="the data are separated.*'alpha' or 'ess'"):
        fitted = bnet.loads(LINE).fit({"Dose": DOSES, "Cured": DOSES > 1})
    assert curve(fitted) == pytest.approx([0, 0, 1, 1, 1], abs=1e-9)
    assert curve(bnet.loads(saved(fitted))) == pytest.approx(curve(fitted), rel=1e-9, abs=0)
    assert 0.05 < curve(bnet.loads(LINE).fit({"Dose": DOSES, "Cured": DOSES > 1}, alpha=1))[0] < 0.5


def test_a_steep_separated_curve_stays_within_what_a_file_can_hold(saved):
    net = bnet.loads("var Dose {0, 1, 5000}; var Cured; P(Dose) = uniform; P(Cured | Dose) = logistic(? + ? * Dose)")
    with pytest.warns(bnet.BnetWarning, match="separated"):
        fitted = net.fit({"Dose": [0, 1], "Cured": [False, True]})
    expected = bnet.loads(saved(fitted)).log_probability({"Cured": False, "Dose": 5000})
    assert fitted.log_probability({"Cured": False, "Dose": 5000}) == pytest.approx(expected)
    assert fitted.log_likelihood({"Dose": [5000], "Cured": [False]}) == pytest.approx([expected])
    assert -np.inf < expected < -1000


def test_a_curve_that_reaches_vast_odds_is_saved_and_loaded(tmp_path):
    fitted = bnet.loads(LINE.replace("10}", "10, 1000000}")).fit(trial())
    fitted.save(tmp_path / "far.bn")
    for net in fitted, bnet.load(tmp_path / "far.bn"):
        assert net.ask("P(Cured | Dose = 1000000)") == 0


def test_separation_of_some_cases_leaves_the_others_their_estimate():
    data = trial()
    data["Cured"] &= data["Dose"] < 10
    with pytest.warns(bnet.BnetWarning, match=r"separated.*as for Dose = 10\)"):
        fitted = bnet.loads(LINE.replace("* Dose", "* Dose + ? * (Dose = 10)")).fit(data)
    rest = data["Dose"] < 10
    assert coefficients(fitted, "Cured")[:2] == pytest.approx(oracle([1, data["Dose"][rest]], data["Cured"][rest]))


def test_separation_is_found_just_where_a_linear_program_finds_it():
    from scipy.optimize import linprog

    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        rows, count = rng.integers(2, 25), rng.integers(1, 5)
        design = np.column_stack([np.ones(rows), rng.integers(-3, 4, (rows, count))])
        trials = rng.integers(1, 4, rows)
        successes = rng.binomial(trials, expit(design @ rng.normal(size=count + 1)))
        counts = np.column_stack([successes, trials - successes]) * 10.0 ** rng.integers(0, 4, (rows, 1))
        signed = np.vstack([design[counts[:, 0] > 0], -design[counts[:, 1] > 0]])
        margin = -linprog(-signed.sum(axis=0), -signed, np.zeros(len(signed)), bounds=(-1, 1)).fun
        estimate = regress(design * 10.0 ** rng.integers(-6, 7, count + 1), rng.normal(size=rows), counts, 1e4)
        assert estimate.converged
        assert bool(len(estimate.separated)) == (margin > 1e-7)
        found.append(margin > 1e-7)
    assert 40 < sum(found) < 160


@pytest.mark.parametrize(
    ("argument", "doses", "message"),
    [
        (
            "? + ? * Dose + ? * (2 * Dose - 1)",
            DOSES,
            r"collinear with the others in the data, '\? \* \(2 \* Dose - 1\)'",
        ),
        ("? * (Dose + 1e9) + ? + ? * Dose", DOSES, r"collinear with the others in the data, '\? \* Dose'"),
        ("? * Dose + ?", [5], r"constant in the data, '\? \* Dose'"),
        ("? + ? * Dose", [0], r"constant in the data, '\? \* Dose'"),
    ],
)
def test_a_term_that_adds_nothing_is_named_and_left_at_zero(argument, doses, message):
    data = trial(doses=doses)
    with pytest.warns(bnet.BnetWarning, match=message):
        fitted = bnet.loads(HEAD + f"P(Cured | Dose) = logistic({argument})").fit(data)
    assert np.count_nonzero(coefficients(fitted, "Cured") == 0) == 1
    expected = curve(bnet.loads(LINE).fit(data)) if len(doses) > 1 else [data["Cured"].mean()] * 5
    assert curve(fitted) == pytest.approx(expected, abs=1e-6)


def test_a_curve_without_cases():
    with pytest.warns(bnet.BnetWarning, match="in the row '10' has no cases"):
        fitted = bnet.loads(HEAD + "P(Cured | Dose) { 10 -> logistic(?); * -> ? }").fit(trial(doses=[0, 1]))
    assert curve(fitted)[-1] == 0.5


@pytest.mark.parametrize(
    ("shift", "scale", "argument"),
    [(0, 10**6, "? + ? * Dose"), (10**7, 1, "? + ? * Dose"), (0, 10**6, "Dose + ? + ? * Dose")],
)
def test_badly_scaled_predictors(shift, scale, argument, saved):
    data, states = trial(), shift + scale * DOSES
    text = f"var Dose {{{', '.join(map(str, states))}}}; var Cured; P(Dose) = uniform\n"
    net = bnet.loads(text + f"P(Cured | Dose) = logistic({argument})")
    fitted = net.fit(data | {"Dose": shift + scale * data["Dose"]})
    for each in fitted, bnet.loads(saved(fitted)):
        assert curve(each, states) == pytest.approx(curve(bnet.loads(LINE).fit(data)), abs=1e-7)


@pytest.mark.parametrize("far", [1e3, 1e9, 1e11])
def test_a_far_outlier_that_lies_on_the_curve_changes_nothing(far):
    predictors, counts = np.array([[1, 0], [1, 1], [1, 2], [1, far]]), np.array([[3, 7], [5, 5], [8, 2], [1, 0]])
    estimate = regress(predictors, np.zeros(4), counts, 1e4)
    assert estimate.coefficients == pytest.approx(oracle([1, np.arange(3)], counts[:3, 0] / 10))
    assert not len(estimate.separated)


def test_an_offset_that_the_coefficients_cannot_make_up_for():
    data = trial()
    fitted = bnet.loads(HEAD + "P(Cured | Dose) = logistic(? + 1000 * Dose)").fit(data)
    assert curve(fitted)[DOSES.searchsorted(data["Dose"])].sum() == pytest.approx(data["Cured"].sum())


# Options.


@pytest.mark.parametrize(
    "prior", [{"alpha": 1}, {"ess": 6}, {"alpha": 3, "estimate": "map"}, {"alpha": {"B": {True: 2, False: 1}}}]
)
def test_a_prior_is_that_of_a_table_if_there_is_a_coefficient_for_each_row(prior):
    data = {"A": [1, 1, 1, 0, 0], "B": [1, 1, 1, 0, 1]}
    table, line = (bnet.loads(f"var A, B; P(A) = 0.5; P(B | A) = {body}") for body in ("?", "logistic(? + ? * A)"))
    for query in "P(B | A)", "P(B | not A)":
        assert line.fit(data, **prior).ask(query) == pytest.approx(table.fit(data, **prior).ask(query))


@pytest.mark.parametrize(("prior", "each"), [({"alpha": 3}, 3 * 2 / 5), ({"ess": 3}, 3 / 10)])
def test_a_prior_is_spread_over_the_curve(prior, each):
    data = trial(20)
    dose, cured = np.concatenate([data["Dose"], DOSES, DOSES]), np.concatenate([data["Cured"], [1] * 5, [0] * 5])
    expected = oracle([1, dose], cured, weights=np.repeat([1, each], [20, 10]))
    assert coefficients(bnet.loads(LINE).fit(data, **prior), "Cured") == pytest.approx(expected)


def test_only():
    net, data = bnet.loads(LINE.replace("uniform", "?")), trial()
    expected = curve(net.fit(data))
    assert curve(net.fit(data, only=["Cured"]).fit(trial(seed=1))) == pytest.approx(expected)
    assert curve(net.fit(trial(seed=1), only=["Dose"]).fit(data)) == pytest.approx(expected)


def test_an_update_learns_unknown_coefficients_and_keeps_known_ones(saved):
    data = grouped_trial()
    fitted = bnet.loads(MIXED).fit(data, update=True)
    assert list(coefficients(fitted, "Cured")) == list(coefficients(bnet.loads(MIXED).fit(data), "Cured"))
    more = {"Group": ["a", "b", None], "Dose": [1, 0, 0], "Cured": [True] * 3}
    with pytest.warns(bnet.BnetWarning, match="the logistic of Cured is not updated"):
        updated = fitted.fit(more, update=True)
    assert saved(updated) != saved(fitted)
    assert re.findall("logistic.*", saved(updated)) == re.findall("logistic.*", saved(fitted))
    assert updated.ask("P(Cured)") == pytest.approx(bnet.loads(saved(fitted)).fit(more, update=True).ask("P(Cured)"))
    with pytest.raises(bnet.QueryError, match="nothing to learn"):
        bnet.loads(LINE).fit(trial()).fit(trial(), update=True)


def test_a_second_fit_learns_a_plain_table_as_it_would_from_the_saved_file(saved):
    fitted = bnet.loads(LINE).fit(trial())
    assert saved(fitted.fit(trial(seed=1))) == saved(bnet.loads(saved(fitted)).fit(trial(seed=1)))


# The rest of bnet.


def test_a_pickle_can_be_fitted_and_saved(saved):
    data = grouped_trial()
    fitted = pickle.loads(pickle.dumps(bnet.loads(MIXED))).fit(data)
    assert saved(pickle.loads(pickle.dumps(fitted))) == saved(bnet.loads(MIXED).fit(data))


def test_before_a_fit_there_are_no_answers():
    net = bnet.loads(LINE)
    with pytest.raises(bnet.QueryError, match="fit"):
        net.ask("P(Cured)")
    assert re.search(r"10 +\? +\?", front_end.definition(net, "Cured"))


def test_export_diagrams_and_explanations(tmp_path):
    fitted = bnet.loads(LINE).fit(trial())
    for suffix in "bif", "xmlbif":
        fitted.save(tmp_path / f"model.{suffix}")
        assert bnet.load(tmp_path / f"model.{suffix}").ask("P(Cured)") == pytest.approx(fitted.ask("P(Cured)"))
    assert f"{curve(fitted)[0]:.4g}" in front_end.definition(fitted, "Cured")
    for net in bnet.loads(LINE), fitted:
        net.draw(tmp_path / "model.dot")
    assert "Cured" in str(fitted.sensitivity("P(Cured)"))
    assert fitted.ask("P(Cured)", method="gibbs", seed=0) == pytest.approx(fitted.ask("P(Cured)"), abs=0.03)


def test_a_fitted_model_takes_more_statements():
    fitted = bnet.loads(LINE).fit(trial())
    draft = front_end.draft_of(fitted)
    draft.add("let Failed = not Cured")
    assert front_end.network_of_draft(draft, 10**9).ask("P(Failed)") == pytest.approx(1 - fitted.ask("P(Cured)"))


def test_the_repl_fits_a_template_and_goes_on(run, monkeypatch, tmp_path):
    steps = machine_steps(200)
    (tmp_path / "steps.csv").write_text("Load,Worn,Alarm\n" + "".join(map("{},{},{}\n".format, *steps.values())))
    lines = [TEMPLATE.replace("%s", "?"), "fit steps.csv", "var Other; P(Other) = 0.5", "P(Alarm[2])", "show Worn"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    status, output, messages = run("repl")
    assert status == 0, messages
    assert f"P(Alarm[2]) = {bnet.loads(lines[0]).hmm().fit(steps).unroll(3).ask('P(Alarm[2])'):.4g}" in output


def test_a_constant_can_be_set_before_and_after_a_fit():
    net = bnet.loads("const unit = 1\n" + LINE.replace("* Dose", "* Dose / unit"))
    fitted = net.fit(trial())
    assert curve(net.with_constants(unit=2).fit(trial())) == pytest.approx(curve(fitted))
    assert curve(fitted.with_constants(unit=2), [2, 10]) == pytest.approx(curve(fitted, [1, 5]))


def wide(count):
    terms = " + ".join(f"? * X[{i}]" for i in range(count))
    return f"var Y, X[{count}]; P(X[i]) = 0.5; P(Y | X) = logistic(? + {terms})"


def test_sixteen_parents():
    rng = np.random.default_rng(0)
    x = rng.random((16, 1000)) < 0.5
    y = rng.random(1000) < expit(rng.normal(scale=0.5, size=16) @ x)
    fitted = bnet.loads(wide(16)).fit({"Y": y} | {f"X[{i}]": x[i] for i in range(16)})
    assert coefficients(fitted, "Y") == pytest.approx(oracle([1, *x], y), abs=1e-9)


@pytest.mark.parametrize(
    ("table", "place", "message"),
    [
        ("= logistic(? * ? * Dose)", "? * Dose)", "not linear"),
        ("= logistic(Dose / ?)", "?)", "not linear"),
        ("= logistic(Dose^?)", "?)", "not linear"),
        ("= logistic(?^2 * Dose)", "?^2", "not linear"),
        ("= logistic(exp(? * Dose))", "? * Dose", "not linear"),
        ("= logistic(if Dose > ? then 1 else ?)", "? then", "not linear"),
        ("= ? * Dose", "? * Dose", r"a row that is just a logistic, as in logistic\(\? \+ \? \* Dose\)"),
        ("= 0.5 * logistic(? * Dose)", "? * Dose", "a row that is just a logistic"),
        ("= [logistic(? * Dose), rest]", "? * Dose", "a row that is just a logistic"),
        ("{ * -> 1 - ? }", "? }", "a row that is just a logistic"),
        ("= logistic(? * Dose) worth 3", "logistic", "cannot have a 'worth'"),
        ("= logistic(?, Dose)", "logistic", "takes 1 argument"),
        ("= logistic(?)", "logistic", "a table with parents has rows"),
        ("= logistic(? * log(Dose))", "log(", "0 has no logarithm, where Dose = 0"),
        ("= logistic(? / (Dose - 1))", "? /", "division by zero, where Dose = 1"),
        ("= logistic(? * 1e200 * Dose)", "logistic", "outside the limits"),
        ("= logistic(? * Cured)", "Cured)", "not among the parents"),
    ],
)
def test_what_cannot_be_learned_is_refused_at_its_place(table, place, message):
    line = f"P(Cured | Dose) {table}"
    with pytest.raises(bnet.ModelError, match=f"<text>:3:{line.index(place) + 1}: error: .*{message}"):
        bnet.loads(HEAD + line)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("var A {a, b, c}; P(A) = logistic(?)", "only for a Boolean"),
        ("var A real; P(A) = logistic(?)", "only for a Boolean"),
        ("var A real; P(A) = poisson(? + 1)", "just a logistic"),
        ("var A, B; P(A) = 0.5; P(B | A) = noisy_or(A: logistic(?))", "just a logistic"),
        ("var A, B; P(A, B) { *, * -> logistic(?) }", "just a logistic"),
        (wide(17), "131,072 combinations of states, and it can be learned for 100,000"),
        (wide(90), "can be learned for 100,000"),
        ("var A; P(A) = logistic(" + " + ".join("?" * 101) + ")", "over the limit of 100"),
    ],
)
def test_other_refusals(text, message):
    with pytest.raises(bnet.ModelError, match=message):
        bnet.loads(text)
