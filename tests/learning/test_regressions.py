"""Learning the tables of variables with continuous parents from complete data, and saving them as text."""

import pickle
import re
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import bnet
from bnet.language.printer import model_text
from bnet.language.saving import document_source

HEAD = "var X, W, Y real; var G {0, 1}\nP(X) = normal(5, 1); P(W) = normal(0, 1); P(G) = uniform\n"


def cases(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    x, w, g = rng.uniform(1, 9, rows), rng.normal(size=rows), rng.integers(0, 2, rows)
    return {"X": x, "W": w, "G": g, "Y": 1 + 2 * x - 3 * g + w / 2 + rng.normal(size=rows)}


def text_of(network):
    return document_source(network._document)


def rows_of(network, name="Y"):
    return network._document.model.families[name].distribution.rows


def least_squares(predictors, target, weights=None):
    """Return the fitted values, and the root of the mean squared residual."""
    weights = np.ones(len(target)) if weights is None else weights
    design, roots = np.column_stack(predictors), np.sqrt(weights)
    fitted = design @ np.linalg.lstsq(design * roots[:, None], target * roots)[0]
    return fitted, np.sqrt(np.average((target - fitted) ** 2, weights=weights))


def fit_with_warnings(text, table, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted = bnet.loads(text).fit(table, **options)
    assert "nan" not in text_of(fitted)
    bnet.loads(text_of(fitted))
    return fitted, "\n".join(str(each.message) for each in caught)


def test_a_root_gets_the_deviation_of_maximum_likelihood():
    assert "normal(2, 2)" in text_of(bnet.loads("var X real; P(X) = ?").fit({"X": [0, 4]}))
    assert "normal(2, 7)" in text_of(bnet.loads("var X real; P(X) = normal(?, 7)").fit({"X": [0, 4]}))
    assert "normal(2, 2)" in text_of(bnet.loads("var X real; P(X) = normal(2, ?)").fit({"X": [0, 4]}))


@pytest.mark.parametrize("body", ["= ?", "= normal(?, ?)", "{ 0 -> ?; 1 -> normal(? + ? * X + ? * W, ?) }"])
def test_each_discrete_case_gets_a_weighted_regression(body):
    table, weights = cases(), np.random.default_rng(1).uniform(0, 3, 200)
    fitted = bnet.loads(f"{HEAD}P(Y | X, G, W) {body}").fit(table, weights=weights)
    for state in 0, 1:
        own = table["G"] == state
        means, deviation = least_squares(
            [np.ones(own.sum()), table["X"][own], table["W"][own]], table["Y"][own], weights[own]
        )
        assert fitted.predict(table, "Y")[own] == pytest.approx(means, rel=1e-11)
        assert rows_of(fitted).deviations[state] == pytest.approx(deviation, rel=1e-11)


FORMS = {
    "(Y | X) = normal(? * X, ?)": lambda x, w, g: (0, [x]),
    "(Y | X) = normal(X, ?)": lambda x, w, g: (x, [0 * x]),
    "(Y | X) = normal(?, ?)": lambda x, w, g: (0, [x**0, x]),
    "(Y | X, W) = normal(? + 2 * X - ? * (W - X) / 3, ?)": lambda x, w, g: (2 * x, [x**0, w - x]),
    "(Y | X, G) = normal(? + ? * X + ? * G, ?)": lambda x, w, g: (0, [x**0, x, g]),
    "(Y | X, G) = normal((if G = 0 then ? else ?) + ? * X, ?)": lambda x, w, g: (0, [g, 1 - g, x]),
    "(Y | X, G) { * -> ? }": lambda x, w, g: (0, [x**0, x]),
    "(Y | G) = normal(? + ? * G, ?)": lambda x, w, g: (0, [x**0, g]),
    "(Y | X, W) = normal(? + ? * log(X) + ? * X * W + sqrt(X), ?)": lambda x, w, g: (x**0.5, [x**0, np.log(x), x * w]),
    "(Y | X, G) = normal(? + ? * (X > 5) + ? * X^(G + 1), ?)": lambda x, w, g: (0, [x**0, x > 5, x ** (g + 1)]),
}


@pytest.mark.parametrize("table_text", FORMS)
def test_a_row_that_is_known_in_part_is_fitted_and_saved(table_text):
    table, network = cases(), bnet.loads(f"{HEAD}P{table_text}")
    offset, predictors = FORMS[table_text](table["X"], table["W"], table["G"])
    means, deviation = least_squares(predictors, table["Y"] - offset)
    fitted = network.fit(table)
    printed = bnet.loads(model_text(network._document.model)).fit(table)
    copies = [bnet.loads(text_of(fitted)), bnet.loads(model_text(fitted._document.model)), printed]
    assert text_of(pickle.loads(pickle.dumps(network)).fit(table)) == text_of(fitted)
    for each in fitted, *copies:
        assert each.predict(table, "Y") == pytest.approx(means + offset, rel=1e-10)
        assert each.query("Y", given={"X": 2, "W": 1, "G": 1}).sd == pytest.approx(deviation, rel=1e-10)


def test_the_numbers_take_the_places_of_the_question_marks():
    network = bnet.loads("const k = 2\nvar X, Y real; P(X) = normal(0, 1)\nP(Y | X) = normal(? + ? * X, k)  # Linear.")
    fitted = network.fit({"X": [-1, 1], "Y": [4, 0]})
    assert text_of(fitted).endswith("P(Y | X) = normal(2 - 2 * X, k)  # Linear.\n")
    assert str(fitted.report) == "2 rows used\nY follows normal(2 - 2 * X, k), from 2 cases"


def test_a_saved_table_loads_to_the_same_floats():
    fitted = bnet.loads(f"{HEAD}P(Y | X, G, W) = ?").fit(cases())
    for name, array in rows_of(bnet.loads(text_of(fitted))).arrays.items():
        assert np.array_equal(array, rows_of(fitted).arrays[name])


def test_known_deviations_weigh_the_cases():
    table = cases()
    fitted = bnet.loads(f"{HEAD}P(Y | X, G) = normal(? + ? * X, 1 + 4 * G)").fit(table)
    means, _ = least_squares([np.ones(200), table["X"]], table["Y"], (1.0 + 4 * table["G"]) ** -2)
    assert fitted.predict(table, "Y") == pytest.approx(means)


@given(st.integers(0, 10**6), st.lists(st.integers(-12, 12), min_size=3, max_size=3), st.sampled_from([0, 1e3, 1e9]))
def test_scales_and_offsets_change_nothing(seed, exponents, offset):
    table, scales = cases(40, seed), dict(zip("XWY", 10.0 ** np.array(exponents), strict=True))
    moved = {name: (table[name] + offset) * scale for name, scale in scales.items()}
    back = {name: moved[name] / scale - offset for name, scale in scales.items()}
    rows = rows_of(bnet.loads(f"{HEAD}P(Y | X, W) = ?").fit(moved))
    design = np.column_stack([np.ones(40), back["X"], back["W"]])
    slopes = np.linalg.lstsq(design, back["Y"])[0][1:] * scales["Y"] / [scales["X"], scales["W"]]
    assert rows.coefficients.ravel() / slopes == pytest.approx([1, 1], rel=1e-3 if offset > 1e3 else 1e-7)
    assert rows.deviations.item() / scales["Y"] == pytest.approx(least_squares(design.T, back["Y"])[1], rel=1e-5)


def reported(fitted):
    """Return a network with the equation for Y that the report of a fit has."""
    equation = re.search("Y follows (.*), from", str(fitted.report))[1]
    return bnet.loads(f"{HEAD}P(Y | X, W) = {equation}")


def test_a_cubic_in_years_keeps_its_residuals():
    x = np.arange(1990.0, 2020)
    table = {"X": x, "W": x, "Y": 0.01 * (x - 2005) ** 3 + np.random.default_rng(0).normal(0, 0.1, 30)}
    fitted, said = fit_with_warnings(f"{HEAD}P(Y|X)=normal(?+?*X+?*X^2+?*X^3,?)", table)
    means, deviation = least_squares([(x - 2005) ** power for power in range(4)], table["Y"])
    assert not said
    assert rows_of(fitted).deviations.item() == pytest.approx(deviation, rel=1e-6)
    assert reported(fitted).predict(table, "Y") == pytest.approx(means, abs=0.05 * deviation)
    assert re.search(r"normal\(-[\d.]+ \+ [\d.]+\*X - [\d.]+\*X\^2 \+ [\d.]+\*X\^3,0.0771111\)", str(fitted.report))


@pytest.mark.parametrize(("rows", "gaps"), [(300, 0), (5000, 0), (300, 30)])
@pytest.mark.parametrize(("longest", "slope"), [(20, 3), (2, 30)])
def test_the_difference_of_two_timestamps_is_a_predictor(longest, slope, rows, gaps):
    rng = np.random.default_rng(0)
    start = 1.7e9 + rng.uniform(0, 3e7, rows)
    end = start + rng.uniform(0, longest, rows)
    table = {"X": start, "W": end, "Y": slope * (end - start) + rng.normal(size=rows)}
    with_gaps = table | {"W": np.where(np.arange(rows) < gaps, np.nan, end)}
    fitted, said = fit_with_warnings("var X, W, Y real; P(X) = ?; P(W | X) = ?; P(Y | X, W) = ?", with_gaps)
    means, deviation = least_squares([np.ones(rows), (start - start.mean()) / 1e7, end - start], table["Y"])
    assert not said
    assert rows_of(fitted).deviations.item() == pytest.approx(deviation, rel=0.05 if gaps else 1e-6)
    assert reported(fitted).predict(table, "Y") == pytest.approx(means, abs=0.2 if gaps else 0.05)


def test_a_line_through_the_origin_survives_large_offsets():
    table = cases()
    x, w, y = table["X"] + 1e9, table["W"] + 1e9, table["Y"] + 3e9
    rows = rows_of(bnet.loads(f"{HEAD}P(Y | X, W) = normal(? * X + ? * W, ?)").fit({"X": x, "W": w, "Y": y}))
    assert rows.deviations.item() == pytest.approx(least_squares([x / 1e9, w - x], y - 3 * x)[1], rel=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: {"W": 3 * t["X"] - 1e6}, "Y has a term that is collinear with the others in the data, 'W'"),
        (lambda t: {"W": np.full(200, 0.1)}, "Y has a term that is constant in the data, 'W'"),
        (lambda t: {"W": np.zeros(200)}, "Y has a term that is constant in the data, 'W'"),
    ],
)
def test_an_idle_column_is_named(change, message):
    table = cases() | change(cases())
    fitted, said = fit_with_warnings(f"{HEAD}P(Y | X, W) = ?", table)
    assert message in said
    assert fitted.predict(table, "Y") == pytest.approx(least_squares([np.ones(200), table["X"]], table["Y"])[0])


@pytest.mark.parametrize(
    ("table", "message", "mean"),
    [
        (
            {"X": [1, 2, 3, 4], "W": [0, 1, 0, 2], "Y": [0.1, 1.2, 0.3, 2.4]},
            "Y is fitted by X, W with no residual",
            0.1,
        ),
        ({"X": [1, 2], "W": [0, 1], "Y": [5, 3]}, "Y has 2 cases for 3 coefficients, which leaves 0 for 'W'", 5),
        ({"X": [1], "W": [0], "Y": [5]}, "Y has 1 case for 3 coefficients, which leaves 0 for 'X', 'W'", 5),
        ({"X": [1, 2, 3, 4], "W": [0, 1, 0, 2], "Y": [7] * 4}, "Y is constant in the data, at 7", 7),
        ({"X": [1, 2], "W": [0, 1], "Y": [None, None]}, "rows for combinations that never occur", 0),
    ],
)
def test_too_little_to_go_on_gets_a_warning(table, message, mean):
    fitted, said = fit_with_warnings(f"{HEAD}P(Y | X, W) = ?", table)
    assert message in said
    assert fitted.predict({"X": [1], "W": [0]}, "Y") == pytest.approx([mean])
    assert np.isfinite(fitted.log_likelihood(table)).all()


def test_a_coefficient_that_no_model_can_hold_is_refused():
    with pytest.raises(bnet.DataError, match="the regression of Y on X has a coefficient over the limit"):
        bnet.loads(f"{HEAD}P(Y | X) = ?").fit({"X": [0, 1e-140, 2e-140], "Y": [0, 3e140, 1e140]})


def test_a_discrete_case_with_no_rows_takes_the_regression_of_all():
    table = cases() | {"G": np.zeros(200, int)}
    fitted, said = fit_with_warnings(f"{HEAD}P(Y | X, G) = ?", table)
    assert "1 of Y (as for G = 1)" in said
    assert np.array_equal(*rows_of(fitted).coefficients)
    _, said = fit_with_warnings(f"{HEAD}P(Y | X, G) {{ 0 -> ?; 1 -> normal(? * X, ?) }}", table)
    assert "Y in the row '1' has no cases" in said


def test_a_fit_of_everything_relearns_regressions_and_names_what_it_leaves():
    table = cases()
    text = "var X, W, Y real; P(X) = normal(0, 1); P(Y | X) = normal(X, 1); P(W | X) = normal(X^2, 1); let Z = X + Y"
    fitted = bnet.loads(text).fit(table)
    assert fitted.predict({"X": table["X"]}, "Y") == pytest.approx(
        least_squares([np.ones(200), table["X"]], table["Y"])[0]
    )
    assert "left as they are, since they are formulas: W, Z" in str(fitted.report)
    assert "normal(X^2, 1)" in text_of(fitted)
    assert bnet.loads(text).fit(table, only="Y").query("X").mean == 0
    with pytest.raises(bnet.QueryError, match="cannot learn 'W': it is a formula"):
        bnet.loads(text).fit(table, only="W")


def test_priors_and_updates_say_that_they_pass_a_regression_by():
    text, table = "var X, Y real; P(X) = ?; P(Y | X) = ?", cases()
    fitted = bnet.loads(text).fit(table, alpha=1)
    assert "'alpha' and 'ess' do not act on the regression of Y" in str(fitted.report)
    for each in fitted, bnet.loads(text_of(fitted)):
        with pytest.warns(bnet.BnetWarning, match="the regression of Y is not updated"):
            updated = each.fit(cases(seed=1), update=True)
        assert np.array_equal(rows_of(updated).coefficients, rows_of(fitted).coefficients)
        with pytest.raises(bnet.QueryError, match="a regression has no 'worth'"):
            each.fit(table, update=True, only="Y")


def test_a_let_is_a_predictor_without_a_column():
    table = cases()
    fitted = bnet.loads(f"{HEAD}let Z = log(X) * W; let High = X > 5\nP(Y | Z, High) {{ * -> ? }}").fit(table)
    assert not fitted.report.log_likelihoods
    assert fitted.predict(table, "Y") == pytest.approx(
        least_squares([np.ones(200), np.log(table["X"]) * table["W"]], table["Y"])[0]
    )


@pytest.mark.parametrize("body", ["?", "normal(? + ? * Input, ?)"])
def test_instances_of_a_component_learn_together_and_keep_its_names(body):
    table = cases()
    text = f"{HEAD}P(Y) = normal(0, 1)\ncomponent Meter(Input) {{ var Out real; P(Out | Input) = {body} }}\n"
    text += "use a = Meter(X); use b = Meter(W)"
    table |= {"a.Out": table["Y"], "b.Out": table["G"] + 0.5}
    fitted = bnet.loads(text_of(bnet.loads(text).fit(table)))
    means, _ = least_squares([np.ones(400), np.r_[table["X"], table["W"]]], np.r_[table["a.Out"], table["b.Out"]])
    assert np.r_[fitted.predict(table, "a.Out"), fitted.predict(table, "b.Out")] == pytest.approx(means)


def test_plates_share_a_regression_and_are_predictors():
    values = np.random.default_rng(0).normal(size=(50, 4)).cumsum(axis=1)
    table = {f"S[{at}]": values[:, at] for at in range(3)} | {"Y": values[:, 3]}
    text = "var S[3], Y real; P(S[0]) = normal(0, 1); P(S[j] | S[j-1]) = ?; P(Y | S) = ?"
    fitted = bnet.loads(text_of(bnet.loads(text).fit(table)))
    means, _ = least_squares([np.ones(100), values[:, :2].T.ravel()], values[:, 1:3].T.ravel())
    assert fitted.predict({"S[0]": values[:, 0]}, "S[1]") == pytest.approx(means[:50])
    assert fitted.predict(table, "Y") == pytest.approx(least_squares([np.ones(50), *values.T[:3]], values[:, 3])[0])


@pytest.mark.parametrize("body", ["?", "normal(?, [[?, ?], [?, ?]])"])
def test_a_vector_has_a_full_covariance_if_it_is_written_with_one(body):
    table = cases()
    vectors = np.column_stack([table["Y"], table["W"]])
    network = bnet.loads(f"var X real; var V real[2]; P(X) = normal(0, 1); P(V | X) = {body}")
    fitted = bnet.loads(text_of(network.fit({"X": table["X"], "V[0]": table["Y"], "V[1]": table["W"]})))
    residuals = [each - least_squares([np.ones(200), table["X"]], each)[0] for each in vectors.T]
    expected = np.cov(residuals, ddof=0)
    assert rows_of(fitted, "V").covariances[0, 0] == pytest.approx(
        np.diag(expected.diagonal()) if body == "?" else expected
    )


@pytest.mark.parametrize(
    ("table_text", "message"),
    [
        ("(Y | X) = normal(? * ? * X, 1)", "the mean is not linear in it"),
        ("(Y | X) = normal(X, ? * 2)", "a deviation is known, or is just"),
        ("(Y | X) = normal(? * X, abs(X))", "a deviation cannot depend on a continuous parent"),
        ("(Y | X) = normal(? * X, 0)", "a row with no variance cannot be learned"),
        ("(Y | X) = gamma(?, X)", "gamma cannot be learned in this table"),
        ("(Y | X) = normal(?, ?) worth 3", "cannot have a 'worth'"),
        ("(Y | X, G) = normal(? * X, ?)", "does not use the discrete parents"),
        ("(Y | X, G) { 0 -> ?; 1 -> gamma(2, X) }", "can have only normals"),
        ("(Y | X) = mixture(?: normal(X, 1), 0.5: normal(0, 1))", "learned together"),
        ("(Y) = ?; var K {a, b, c}; P(K | X) = ?", "can be learned only if it is Boolean"),
        ("(Y) = ?; var B; P(B | X) = ? * X", "write '.' for the row, or logistic"),
    ],
)
def test_what_cannot_be_learned_is_refused(table_text, message):
    with pytest.raises(bnet.ModelError, match=message):
        bnet.loads(f"{HEAD}P{table_text}")


# A Boolean child.


def logistic_oracle(predictors, outcomes):
    design, signs = np.column_stack(predictors), np.where(outcomes, 1, -1)
    best = minimize(lambda numbers: -log_expit(signs * (design @ numbers)).sum(), np.zeros(design.shape[1]))
    return expit(design @ best.x)


@pytest.mark.parametrize(
    ("table_text", "predictors"),
    [
        ("(B | X) = ?", lambda x, g: [x**0, x]),
        ("(B | X, G) = ?", lambda x, g: [g, 1 - g, x * g, x * (1 - g)]),
        ("(B | X, G) { 0 -> ?; 1 -> logistic(? * X) }", lambda x, g: [1 - g, x * g, x * (1 - g)]),
        ("(B | X, G) = logistic(? + ? * log(X) - ? * G)", lambda x, g: [x**0, np.log(x), g]),
    ],
)
@pytest.mark.parametrize("states", ["", "{false, true}"])
def test_a_boolean_child_is_a_logistic_regression(table_text, predictors, states):
    table = cases()
    table["B"] = np.random.default_rng(1).random(200) < expit(2 - table["X"] / 2 + table["G"])
    network = bnet.loads(f"{HEAD}P(Y) = normal(0, 1); var B {states}\nP{table_text}")
    fitted, expected = network.fit(table), logistic_oracle(predictors(table["X"], table["G"]), table["B"])
    printed = bnet.loads(model_text(network._document.model)).fit(table)
    for each in fitted, printed, bnet.loads(text_of(fitted)), bnet.loads(model_text(fitted._document.model)):
        assert each.predict_proba(table, "B")[:, 1 if states else 0] == pytest.approx(expected, abs=1e-5)
    assert "follows logistic(" in str(fitted.report)


def test_em_fits_a_logistic_whose_child_is_seen_through_noise():
    rng = np.random.default_rng(2)
    x = rng.normal(size=300)
    seen = (rng.random(300) < expit(0.5 + 2 * x)) ^ (rng.random(300) < 0.1)
    text = "var X real; var B, S; P(X) = normal(0, 1); P(B | X) = ?; P(S | B) { true -> 0.9; false -> 0.1 }"
    fitted = bnet.loads(text).fit({"X": x, "S": seen}, restarts=1, tolerance=1e-13)
    best = minimize(lambda ab: -np.log(0.1 + 0.8 * expit(np.where(seen, 1, -1) * (ab[0] + ab[1] * x))).sum(), [0, 1])
    assert rows_of(fitted, "B").coefficients[0] == pytest.approx(best.x, rel=1e-4)


def test_separated_cases_get_a_warning():
    _, said = fit_with_warnings(
        "var X real; var B; P(X) = normal(0, 1); P(B | X) = ?", {"X": [1, 2, 3, 4], "B": [0, 0, 1, 1]}
    )
    assert "the logistic of B has no maximum" in said


# The commands.


def test_the_commands_fit_and_predict_with_true_quantiles(run, tmp_path):
    (tmp_path / "m.bn").write_text("var G; var X, Y real; P(G) = 0.5; P(X) = normal(0, 1); P(Y | X, G) = ?")
    lines = [f"{g},{x},{100 * g + x + noise}" for g in (0, 1) for x in (0, 1) for noise in (-1, 1)]
    (tmp_path / "d.csv").write_text("\n".join(["G,X,Y", *lines]))
    (tmp_path / "new.csv").write_text("G,X\n1,2\n,0\n")
    assert "Y given G follows normal(100 + X, 1), from 4 cases" in run("fit", "m.bn", "d.csv", "-o", "f.bn")[1]
    header, *rows = run("predict", "f.bn", "new.csv", "--target", "Y", "--interval", "0.5")[1].splitlines()
    assert header == "Y,sd(Y),Y 25%,Y 75%"
    expected = [[102, 1, 102 - 0.67448975, 102 + 0.67448975], [50, np.hypot(50, 1), 0, 100]]
    assert np.array([row.split(",") for row in rows], float) == pytest.approx(np.array(expected), abs=1e-8)
    assert "linear Gaussian systems" in run("plan", "f.bn", "P(Y)", "--table", "new.csv")[1]
    assert "between 0 and 1" in run("predict", "f.bn", "new.csv", "--target", "Y", "--interval", "95")[2]
    assert "is continuous" in run("predict", "f.bn", "new.csv", "--target", "G", "--interval", "0.5")[2]
