"""Stored trackers and posteriors of real variables."""

import gzip
import pickle
from pathlib import Path

import pytest

import bnet

FROZEN = Path(__file__).parents[1] / "formats" / "frozen" / "pickles2_kalman"


def load(name):
    return pickle.loads(gzip.decompress((FROZEN / f"{name}.pickle.gz").read_bytes()))


def test_a_stored_tracker_goes_on():
    tracker = load("tracker-river")
    assert tracker.update({"Flow": 1160})["Level"].mean == pytest.approx(1130.65, abs=0.01)
    assert tracker.log_likelihood == pytest.approx(bnet.example("river").hmm().log_likelihood({"Flow": [1120, 1160]}))


def test_stored_posteriors_keep_their_quantiles():
    level = bnet.example("river").hmm().smooth({"Flow": [1120, 1160]})["Level"]
    volts = bnet.example("meter").hmm().forecast({"Volts": [12]}, 2)["Volts"]
    assert load("steps-normal").quantile(0.1) == pytest.approx(level.quantile(0.1))
    assert load("steps-mixture").quantile(0.1) == pytest.approx(volts.quantile(0.1))
