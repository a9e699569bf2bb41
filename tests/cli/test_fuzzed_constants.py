"""A damaged text for `set` or `sweep` is refused, or is used: none ends in a traceback."""

from pathlib import Path

import pytest

import bnet
from bnet.cli.assignments import from_line, from_options, read_series
from tests.mutation import fuzz

MODEL = """const hours = 1000; const "failure rate" = 2e-4; const n = 3
var Up[n]; P(Up[i]) = exp(-"failure rate" * hours)"""


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("--set", "failure rate = (1/2 + 5%) * 1e-3"),
        ("--set", "n=4"),
        ("--sweep", "hours=100..300"),
        ("--sweep", '"failure rate"=1e-5, 1/3, min(1, 2)'),
    ],
)
def test_options(option, text, run):
    Path("model.bn").write_text(MODEL)
    assert run("query", "model.bn", "P(Up[0])", f"{option}={text}")[0] == 0
    fuzz(lambda mutant: run("query", "model.bn", "P(Up[0])", f"{option}={mutant}"), text, share=0.5)


def test_lines_of_the_repl():
    network = bnet.loads(MODEL)

    def check(line):
        assignments, _ = from_line("sweep", line)
        assert all(read_series(network, assignments).values())

    line = 'P(Up[0] | Up[1] = true) hours = 1e-3 .. 5000, "failure rate"=1/2, 2% n=2..5'
    check(line)
    fuzz(check, line, share=3)


def test_long_words_and_spaces_are_split_like_short_ones():
    word, spaces = "9" * 100_000, " " * 100_000
    ((name, value),) = from_options("--set", [f"a{spaces}b = 1{spaces}/2 "])
    assert (name.text, value.text) == (f"a{spaces}b", f"1{spaces}/2")
    ((name, value),), rest = from_line("sweep", f"{word} hours={word}")
    assert (name.text, value.text, rest) == ("hours", word, word)
