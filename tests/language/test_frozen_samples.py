"""The stored samples of the language keep their meaning, and damage to the newest gives only located errors."""

import pickle
import re
from pathlib import Path

import pytest
from hypothesis import given

import bnet
from bnet.api import front_end
from bnet.cli.repl import execute
from bnet.cli.session import Session
from bnet.diagnostics import Source
from bnet.language.formatter import formatted
from bnet.language.printer import model_text
from tests.mutation import mutated
from tests.networks import rngs

FROZEN = Path(__file__).parents[1] / "formats" / "frozen"
ADDITIONS = (FROZEN / "version1_all_additions.bn").read_text(encoding="utf-8")
# Each paragraph is a model of its own, but for the last template, which needs a parent.
PARAGRAPHS = [
    re.sub(r"(?m)^#.*\n", "", f"var Subsidy; P(Subsidy) = 0.3\n{text}" if "Market" in text else text)
    for text in ADDITIONS.split("\n\n")[1:-1]
]
_SIGNS = ["~", "¬", " ∧ ", " ∨ ", " -> ", "graph ", " = ", " != ", "?", " | ", ", ", "[t]", " in {a}", " worth 2"]


def damaged(text, rng):
    """Return a text with the usual mutations, with a line lost or repeated, or with one of the signs put in."""
    lines = text.splitlines()
    at = rng.randrange(len(lines))
    match rng.randrange(4):
        case 0:
            lines[at : at + 1] = rng.choice([[], [lines[at]] * 2])
        case 1:
            cut = rng.choice([match.start() for match in re.finditer(r"\b|$", lines[at])])
            lines[at] = lines[at][:cut] + rng.choice(_SIGNS) + lines[at][cut:]
        case 2:
            words = re.findall(r"\w+", text)
            lines[at] = lines[at].replace(rng.choice(re.findall(r"\w+|$", lines[at])), rng.choice(words), 1)
        case _:
            return mutated(text, rng)
    return "\n".join(lines)


@pytest.mark.parametrize("path", sorted(FROZEN.glob("*.bn")), ids=lambda path: path.stem)
def test_a_sample_meets_its_expectations_also_when_it_is_saved_again(path, tmp_path):
    net = bnet.load(path)
    pickle.loads(pickle.dumps(net)).save(tmp_path / "saved.bn")
    count = len(re.findall(r"(?m)^expect ", path.read_text(encoding="utf-8")))
    for each in net, bnet.load(tmp_path / "saved.bn"):
        total, errors = front_end.run_expectations(each)
        assert total >= count > 0
        assert errors == []


def test_the_sample_of_additions_can_be_printed_without_its_text():
    printed = model_text(bnet.loads(ADDITIONS)._document.model)
    expect_lines = "\n".join(re.findall(r"(?m)^expect .*", ADDITIONS))
    assert front_end.run_expectations(bnet.loads(printed + expect_lines)) == (expect_lines.count("\n") + 1, [])


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
@given(rngs)
def test_a_damaged_model_is_refused_at_a_place_or_survives_formatting(rng):
    text = damaged(rng.choice(PARAGRAPHS), rng)
    try:
        net = bnet.loads(text)
    except bnet.ModelError as error:
        message = str(error)
    else:
        again = bnet.loads(formatted(Source("model", text)))
        printed = [re.sub(r"\s", "", model_text(each._document.model)) for each in (net, again)]
        assert printed[0] == printed[1]
        return
    assert re.match(r"<text>:\d+:\d+: error: ", message)


@given(rngs)
def test_a_damaged_entry_at_the_repl_is_run_or_leaves_the_model_alone(rng):
    text = rng.choice(PARAGRAPHS[:3])
    names = re.findall(r"[A-Z]\w+", text)
    session = Session(10**8)
    execute(session, text)
    for _ in range(4):
        first, second = rng.choices(names, k=2)
        line = rng.choice(text.splitlines())
        removal = rng.choice([f"{first}, {second}", f"P({first})", f"{first} -> {second}"])
        entry = rng.choice([line, line.removeprefix("expect ").partition(") =")[0] + ")", f"remove {removal}", "undo"])
        version = session.version
        try:
            execute(session, damaged(entry, rng) if rng.random() < 0.6 else entry)
        except bnet.BnetError:
            assert session.version is version
