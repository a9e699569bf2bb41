"""What users see of continuous variables: results, commands, explanations and diagrams."""

import json
import math
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from scipy import integrate, stats

import bnet
from tests.continuous.test_exact_posteriors import HARVEST, WITH, WITHOUT

approx = pytest.approx


@pytest.fixture
def crop(tmp_path):
    (tmp_path / "crop.bn").write_text(HARVEST)
    return tmp_path / "crop.bn"


def test_a_density_takes_numbers_and_arrays():
    cost = bnet.loads(HARVEST).query("Cost")
    values = np.array([[3.0, 7.0], [9.0, math.inf]])
    assert cost.cdf(values) == approx(0.3 * WITH.cdf(values) + 0.7 * WITHOUT.cdf(values))
    assert cost.pdf(values) == approx(0.3 * WITH.pdf(values) + 0.7 * WITHOUT.pdf(values))
    assert cost.quantile([0, 1]).tolist() == [-math.inf, math.inf]
    assert cost.quantile(1e-30) == approx(WITH.ppf(1e-30 / 0.3))
    assert type(cost.cdf(3)) is float
    assert cost.cdf([]).shape == (0,)


@pytest.mark.parametrize(
    ("method", "argument"), [("quantile", 1.5), ("quantile", math.nan), ("cdf", "a"), ("pdf", None)]
)
def test_a_density_refuses_what_is_no_value(method, argument):
    with pytest.raises(bnet.QueryError):
        getattr(bnet.loads(HARVEST).query("Cost"), method)(argument)


def test_the_median_lies_between_modes_that_are_far_apart():
    net = bnet.loads("var X real; P(X) = mixture(0.5: normal(-20, 1), 0.5: normal(22, 1))")
    assert net.query("X").quantile(0.5) == approx(1)


def test_a_joint_density_has_no_quantiles_and_needs_full_rank():
    net = bnet.loads(HARVEST + "let Twice = 2 * Cost")
    with pytest.raises(bnet.QueryError, match="joint posterior of Harvest, Cost"):
        net.query(["Harvest", "Cost"]).quantile(0.5)
    with pytest.raises(bnet.QueryError, match="no joint density"):
        net.query(["Cost", "Twice"]).pdf([1, 2])
    with pytest.raises(bnet.QueryError, match=r"P\(Cost \| each Subsidy\)"):
        net.query(["Cost", "Subsidy"])


def test_a_truncated_density_integrates_to_its_own_probabilities():
    cost = bnet.loads(HARVEST).query("Cost", given="Cost < 4 or Cost > 9")
    assert cost.pdf(6) == 0
    assert cost.cdf(10) == approx(integrate.quad(cost.pdf, -9, 4)[0] + integrate.quad(cost.pdf, 9, 10)[0])


def test_the_digits_shown_follow_the_deviation():
    assert "mean 1000000.5, sd 0.01" in repr(bnet.loads("var X real; P(X) = normal(1000000.5, 0.01)").query("X"))


def test_a_name_stays_text_in_a_notebook_a_chart_and_a_diagram(tmp_path):
    name = "<b>$x$ & y"
    net = bnet.loads(f'var "{name}", Y real; P("{name}") = normal(1, 2); P(Y | "{name}") = normal("{name}", 1)')
    assert "<b>$" not in net.query(name)._repr_html_() + net.query([name, "Y"])._repr_html_()
    assert "<polygon" in net.query(name)._repr_html_()
    net.query(name).plot(tmp_path / "chart.svg")
    net.draw(tmp_path / "diagram.svg", given={"Y": 1})
    assert name in ET.parse(tmp_path / "chart.svg").getroot().itertext()
    assert {name, "mean 1, sd 0.8944"} <= set(ET.parse(tmp_path / "diagram.svg").getroot().itertext())


def test_a_diagram_marks_what_needs_a_sampler(tmp_path):
    bnet.loads(HARVEST).draw(tmp_path / "crop.dot", show="posteriors")
    text = (tmp_path / "crop.dot").read_text()
    assert text.count("needs a sampler") == 1
    assert "mean 8.15, sd 2.393" in text


def test_the_marginals_command_keeps_densities_apart_in_json(run, crop):
    found = json.loads(run("marginals", crop, "--json")[1])
    assert (list(found["marginals"]), found["need_a_sampler"]) == (["Subsidy"], ["Buys"])
    (harvest,) = found["densities"]["Harvest"]["density"]
    assert (harvest["mean"], harvest["quantiles"]["0.95"]) == approx((5, stats.norm(5).ppf(0.95)))
    status, _, messages = run("marginals", crop, "Buys")
    assert status != 0
    assert "the table of 'Buys'" in messages


def test_a_density_can_be_swept_and_plotted(run, tmp_path):
    (tmp_path / "m.bn").write_text("const s = 1; var X, Y real; P(X) = normal(2, s); P(Y | X) = normal(3 * X, 4)")
    table = bnet.load(tmp_path / "m.bn").sweep("P(Y)", s=[0, 1])
    assert (table["E(Y)"].tolist(), table["sd(Y)"].tolist()) == ([6, 6], [4, 5])
    assert run("query", "m.bn", "P(Y | X > 0 or X <= 0)", "--plot", "y.svg")[0] != 0
    assert run("query", "m.bn", "P(Y)", "--plot", "y.svg")[0] == 0
    assert "mean 6, sd 5" in (tmp_path / "y.svg").read_text()


def test_the_steps_reach_the_answer_by_regression():
    steps = bnet.loads(HARVEST).steps("E(Harvest | Cost = 4)")
    assert re.findall(r"prior mean\), (\S+), to (\S+)\.", steps) == [("0.5", "5.5"), ("2.2", "7.2")]
    assert re.search(rf"not Subsidy +{WITHOUT.pdf(4):.2e}".replace("e-0", "e-"), steps)


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
@pytest.mark.parametrize(
    "query",
    [
        "P(Cost)",
        "P(Harvest, Cost | Subsidy)",
        "P(Cost > 6)",
        "table(Subsidy | Cost = 7)",
        "mpe(Cost = 7)",
        "E(Cost) - 1",
    ],
)
def test_every_kind_of_query_has_steps_and_a_plan(query, format):
    net = bnet.loads(HARVEST)
    assert "Answer" in net.steps(query, format=format)
    assert net.plan(query).method.startswith("Gaussian elimination")


def test_why_and_next_go_through_continuous_variables():
    net = bnet.loads(HARVEST)
    ranking = {each.finding: each for each in net.why("Subsidy", given="Cost = 7, Harvest = 3")}
    assert ranking["Harvest = 3.0"].without == approx(net.ask("P(Subsidy | Cost = 7)"))

    def entropy(pdf):
        return integrate.quad(lambda x: -pdf(x) * math.log2(pdf(x)), -5, 17)[0]

    bits = (
        entropy(lambda x: 0.3 * WITH.pdf(x) + 0.7 * WITHOUT.pdf(x))
        - 0.3 * entropy(WITH.pdf)
        - 0.7 * entropy(WITHOUT.pdf)
    )
    suggestions = net.next("Subsidy")
    assert {each.variable: each.bits for each in suggestions} == approx({"Cost": bits, "Harvest": 0}, abs=1e-4)
    assert "no exact answer for Buys" in str(suggestions)


def test_what_works_only_on_states_says_so():
    net = bnet.loads(HARVEST)
    with pytest.raises(bnet.QueryError, match="such as Cost > 0"):
        net.why("Cost", given="Subsidy")
    with pytest.raises(bnet.QueryError, match="'Cost' depends on a continuous variable"):
        net.sensitivity("P(Subsidy | Cost = 7)")
    with pytest.raises(bnet.QueryError, match="no likeliest state"):
        net.ask("map(Cost)")
    with pytest.raises(bnet.QueryError, match="let Total"):
        net.ask("E(Cost | Cost + Harvest = 3)")


def test_a_constant_in_a_table_that_does_not_matter_leaves_sensitivity_alone():
    net = bnet.loads("const p = 0.3; var A; var X, Y real; P(A) = p; P(X) = normal(p, 1); P(Y | X) = normal(p * X, 1)")
    assert {each.parameter: each.derivative for each in net.sensitivity("P(A)")} == approx({"p": 1, "P(A)": 1})


def test_an_expectation_with_an_equals_sign_is_told_to_round(run, crop):
    crop.write_text(HARVEST + "expect E(Cost) = 8.15\nexpect P(Subsidy) = 0.3")
    status, _, messages = run("check", crop)
    assert (status, messages.count("compare it with '~'")) == (1, 1)


def test_a_continuous_variable_that_is_not_learned_yet_is_passed_over(run, tmp_path):
    (tmp_path / "m.bn").write_text("var A; var X, Y real; P(A) = 0.25; P(X | A) = ?; P(Y | X) = normal(X, 1)")
    assert run("marginals", "m.bn")[1].split()[:3] == ["A", "true", "0.25"]
    assert run("draw", "m.bn", "--given", "A", "-o", "m.dot")[0] == 0


def test_with_a_threshold_as_evidence_only_what_is_not_exact_is_left_out(run, tmp_path):
    (tmp_path / "m.bn").write_text("var X, Y real; P(X) = normal(0, 1); P(Y | X) = normal(X, 1); let High = Y > 1")
    assert json.loads(run("marginals", "m.bn", "--given", "High", "--json")[1])["need_a_sampler"] == ["X"]
    assert json.loads(run("marginals", "m.bn", "--given", "X > 0", "--json")[1])["need_a_sampler"] == ["Y", "High"]
    assert run("draw", "m.bn", "--given", "X > 0", "-o", "m.dot")[0] == 0


def test_a_mean_is_printed_to_the_digits_of_its_deviation(run, tmp_path):
    (tmp_path / "m.bn").write_text("var G; var X real; P(G) = 0.5; P(X | G) = normal(2024.4 + G / 100, 0.05)")
    lines = run("query", "m.bn", "E(X | G)", "quantile(X, 0.95 | not G)", "P(X | each G)")[1].splitlines()
    assert [line.split()[-1] for line in lines[:2]] == ["2024.41", "2024.4822"]
    assert lines[-1].split() == ["false", "2024.4", "0.05"]


def test_an_expectation_that_needs_a_sampler_is_not_said_to_fail(run, crop):
    crop.write_text(HARVEST + "expect P(Buys) ~ 0.43")
    assert "this cannot be checked exactly" in run("check", crop)[2]
