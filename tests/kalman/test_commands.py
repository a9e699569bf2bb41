"""The `hmm` commands on real variables."""

import json
from pathlib import Path

import pandas as pd
import pytest

import bnet
from bnet.api.real_steps import for_chart
from bnet.files import bundled
from bnet.render.bands import bands_of
from tests.kalman.test_hard_sequences import PRICES

RIVER, FLOWS = bundled("models") / "river.bn", "Flow = [1120, ?, 1160]"
SEQUENCE = {"Flow": [1120, None, 1160]}


def test_smooth_prints_means_and_deviations(run):
    status, output, _ = run("hmm", "smooth", RIVER, FLOWS)
    header, first, *_ = (line.split() for line in output.splitlines())
    level = bnet.example("river").hmm().smooth(SEQUENCE)["Level"]
    assert (status, header) == (0, ["step", "E(Level)", "sd(Level)", "E(Flow)", "sd(Flow)"])
    assert list(map(float, first)) == pytest.approx([0, level.mean[0], level.sd[0], 1120, 0], abs=0.01)


def test_a_forecast_is_the_same_in_a_table_and_in_json(run):
    flow = bnet.example("river").hmm().forecast(SEQUENCE, 3)["Flow"]
    _, output, _ = run("hmm", "forecast", RIVER, FLOWS, "-n", 3, "-o", "ahead.csv", "--json")
    fields, table = json.loads(output)["posteriors"]["Flow"], pd.read_csv("ahead.csv")
    assert table["ahead"].tolist() == [1, 2, 3]
    assert fields["sd"] == table["sd(Flow)"].tolist() == pytest.approx(flow.sd)
    assert fields["quantiles"]["0.95"] == pytest.approx(flow.quantile(0.95))
    assert table["Flow 5%"].tolist() == pytest.approx(flow.quantile(0.05))


@pytest.mark.parametrize(("action", "words"), [("forecast", "Flow, forecast"), ("draw", "Level, smoothed")])
def test_a_chart_has_bands(run, action, words):
    assert run("hmm", action, RIVER, FLOWS, "-o", "chart.svg")[0] == 0
    assert all(text in Path("chart.svg").read_text() for text in (words, "90%"))


def test_a_discrete_template_is_forecast_with_its_emissions(run):
    _, output, _ = run("hmm", "forecast", bundled("models") / "meter.bn", "Volts = [12]", "-n", 1, "--json")
    fields = json.loads(output)["posteriors"]
    assert list(fields) == ["Charge", "Broken", "Volts"]
    assert fields["Charge"]["probabilities"]["low"] == pytest.approx([0.02])
    assert fields["Volts"]["mean"] == pytest.approx([0.999 * 0.97 * (0.98 * 12 + 0.02 * 9)])


def test_a_variable_that_is_left_out_is_named(run):
    Path("m.bn").write_text("hmm H { var X real; P(X[t]) = normal(3, 2); let Square[t] = X[t]^2 }")
    _, output, messages = run("hmm", "stationary", "m.bn")
    assert output.split() == ["X", "mean", "3", "sd", "2"]
    assert "'Square' has no exact posterior" in messages


def test_a_table_shows_thresholds_in_place_of_inputs(run):
    Path("room.bn").write_text("""hmm Room {
      var On; var X real; P(On[t]) = 0.5; P(X[0]) = normal(0, 1); let Cold[t] = X[t] < 0
      P(X[t] | X[t-1], On[t]) { true -> normal(X[t-1] + 1, 1); false -> normal(X[t-1], 1) } }""")
    _, output, _ = run("hmm", "smooth", "room.bn", "On = [true, false], X = [1, ?]")
    assert "P(Cold = true)" in output
    assert "P(On" not in output


def test_a_forecast_says_why_quantiles_are_missing_and_draws_one_kind_of_band(run):
    Path("prices.bn").write_text(f"hmm Prices {{ {PRICES} }}")
    _, output, errors = run("hmm", "forecast", "prices.bn", "Price = [10]", "-n", 20)
    first = next(line.split()[0] for line in output.splitlines() if "?" in line)
    assert f"the quantiles of Price are not known {first} steps ahead" in errors
    forecast = bnet.load("prices.bn").hmm().forecast({"Price": [10]}, 20)
    bands = bands_of(for_chart(forecast, ["Price"])["Price"], 1, None)
    assert bands.edges[-1] == pytest.approx(bands.means + 1.6448536 * forecast["Price"].sd)


def test_an_empty_line_before_the_first_step_is_warned_of(run):
    Path("flows.csv").write_text("Flow\n\n1120\n1160\n")
    assert "the empty lines" in run("hmm", "smooth", RIVER, "flows.csv")[2]
