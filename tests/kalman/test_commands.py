"""The `hmm` commands on real variables."""

import json
from pathlib import Path

import pandas as pd
import pytest

import bnet
from bnet.files import bundled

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
