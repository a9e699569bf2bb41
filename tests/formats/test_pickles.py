"""Pickles that a release wrote go on loading, and give the answers that they gave in that release."""

import gzip
import json
import pickle
from pathlib import Path

import pytest

import bnet
from tests.formats.pickle_answers import answers

FOLDER = Path(__file__).parent / "frozen" / "pickles1"
SUFFIX = ".pickle.gz"
NAMES = sorted(path.name.removesuffix(SUFFIX) for path in FOLDER.glob(f"*{SUFFIX}"))
ANSWERS = json.loads(gzip.decompress((FOLDER / "answers.json.gz").read_bytes()))


def load(name):
    return pickle.loads(gzip.decompress((FOLDER / f"{name}{SUFFIX}").read_bytes()))


def assert_same(found, expected, where):
    """Assert that floats agree to nine digits and all else exactly, down to the order of keys."""
    if isinstance(expected, dict):
        assert isinstance(found, dict), where
        assert list(found) == list(expected), where
        for key in expected:
            assert_same(found[key], expected[key], f"{where}[{key!r}]")
    elif isinstance(expected, list):
        assert isinstance(found, list), where
        assert len(found) == len(expected), where
        for position, item in enumerate(expected):
            assert_same(found[position], item, f"{where}[{position}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-14, nan_ok=True), where
    else:
        assert found == expected, where


def test_each_pickle_has_answers_and_the_reverse():
    assert NAMES
    assert sorted(ANSWERS) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_a_frozen_pickle_gives_its_answers(name):
    assert_same(answers(name, load(name)), ANSWERS[name], name)


@pytest.mark.parametrize("name", NAMES)
def test_a_frozen_pickle_can_be_pickled_again(name):
    copy = pickle.loads(pickle.dumps(load(name)))
    assert_same(answers(name, copy), ANSWERS[name], name)


def test_a_compiled_network_and_its_result_can_be_pickled():
    network = pickle.loads(pickle.dumps(bnet.example("burglary").compile()))
    result = network.query("Burglary", given={"JohnCalls": True, "MaryCalls": True})
    assert pickle.loads(pickle.dumps(result))["true"] == pytest.approx(592242590 / 2084100239)
