"""A damaged model file is refused, or is a sound model that is saved and read back unchanged."""

import gzip

import numpy as np
import pytest

import bnet
from bnet.variables import Role
from tests.formats.test_dialects import oldest_unbbayes, unbbayes
from tests.formats.test_dne import COAT
from tests.formats.test_influence_diagrams import OLDEST_UNBBAYES, UNBBAYES, XDSL, mau
from tests.mutation import damaged_bytes, fuzz

MODELS = {
    "discrete": """network Lawn
        about {comment: "Wet or dry"}
        var Rain, Hose, Wet; var "Soil type" {clay, "fine sand", 3}
        about Rain {label: "Is it raining?", comment: "Today", position: [10, 20]}
        P(Rain) = 0.2; P(Hose | Rain) { true -> 0.01; false -> 0.4 }
        P(Wet | Rain, Hose) = noisy_or(Rain: 0.9, Hose: 0.8)
        P("Soil type" | Wet) { true -> [0.5, 0.5, 0]; false -> [0.1, 0.2, 0.7] }
        let Both = Rain and Hose""",
    "decisions": """var Oil, Sign; decision Test; decision Drill knowing Test, Sign
        P(Oil) = 0.3; P(Sign | Oil, Test) { *, false -> 0; true, true -> 0.9; false, true -> 0.2 }
        utility Cost(Test) { true -> -10; false -> 0 }
        utility Gain(Oil, Drill) { *, false -> 0; true, true -> 200; false, true -> -70 }""",
    "continuous": """var Aid; var Crop, Cost real; P(Aid) = 0.3; P(Crop) = normal(5, 2)
        P(Cost | Aid, Crop) { true -> normal(10 - Crop, 1); false -> normal(12 - 0.5 * Crop, 0.5) }""",
}
WRITTEN = [
    *[("discrete", format) for format in ("bif", "xmlbif", "net", "oobn", "xdsl", "uai")],
    *[("decisions", format) for format in ("xmlbif", "net", "xdsl")],
    ("continuous", "net"),
]
TYPED = {
    "tables.bif": """// A comment
        network "Two words" { property author = nobody; }
        variable A { type discrete[2] {"very low", (0, 18]}; property position = (1, 2); }
        variable B { type discrete[3] {x y z}; } /* another */
        variable C { type discrete[2] {0, 1}; }
        probability ("A") { table 0.3, 0.7; }
        probability (B A) { table 0.1 0.2 0.3 0.4 0.6 0.4; }
        probability (C | A, B) { ("very low", x) 0.5 0.5; default 0.1 0.9; }""",
    "entities.xml": """<?XML VERSION="1.0"?><!DOCTYPE BIF [<!ENTITY yes "y">]>
        <BIF VERSION="0.2"><NETWORK><NAME>N</NAME>
        <VARIABLE><NAME>A</NAME><TYPE>discrete</TYPE><VALUE>&yes;</VALUE><VALUE>n</VALUE></VARIABLE>
        <VARIABLE><NAME>B</NAME><VALUE><![CDATA[<1]]></VALUE><VALUE>&#62;1</VALUE></VARIABLE>
        <PROBABILITY><FOR>A</FOR><TABLE>.2 .8</TABLE></PROBABILITY>
        <PROBABILITY><FOR>B</FOR><GIVEN>A</GIVEN><TABLE>.1 .3 .9 .7</TABLE></PROBABILITY></NETWORK></BIF>""",
    "kinds.net": """net { name = "Kinds"; } % A comment
        node Age { subtype = interval; states = ("" "" ""); state_values = (0 18 65 infinity); }
        discrete node Count { subtype = number; states = ("" ""); state_values = (1 2.5); }
        node Flag { subtype = boolean; position = (1 2); }
        node Two words { states = ([1;2[ [2;3] ); }
        potential (Age) { data = (0.2 0.6 0.2); }
        potential (Count | Flag) { data = ((0.5 0.5) (1 0)); }
        potential (Flag | Two words) { data = ((0.1 0.9) (0.3 0.7)); }
        potential (Two words) { data = (0.4 0.6); }""",
    "sums.xdsl": XDSL.replace("</nodes>", mau("M", "U", "2") + mau("N", "M U", "0.5 -3") + "</nodes>"),
    "coat.dne": COAT,
    "levels.dne": """bnet Pond {
        define node Boolean { states = (yes, no); };
        node Depth { discrete = FALSE; levels = (0, 1, 3, INFINITY); probs = (0.2, 0.5, 0.3); };
        node Safe (Boolean) { parents = (Depth); functable = (yes, #1, no); };
        node Fish { numstates = 2; statetitles = ("a few", ); parents = (Safe); probs = ((1, @imposs), (.5, .5)); };
        node Cost { discrete = FALSE; levels = (9, 5, 0); parents = (Fish); functable = (7, 2.5); };
        node Size { discrete = TRUE; levels = (1, 2); parents = (Fish); functable = (2, 1); };
        };""",
    "unbbayes.xml": unbbayes(),
    "oldest unbbayes.xml": oldest_unbbayes(),
    "unbbayes decisions.xml": UNBBAYES,
    "oldest unbbayes decisions.xml": OLDEST_UNBBAYES,
}

pytestmark = pytest.mark.filterwarnings("ignore::bnet.BnetWarning")


def numbers_of(network):
    """Return all the marginals under the best policy, with a mean and a deviation for a continuous variable."""
    numbers = []
    for marginal in network.marginals(continuous=True).values():
        if isinstance(marginal, bnet.Density):
            numbers += [marginal.mean, marginal.sd]
        else:
            assert marginal.array.min() >= 0
            assert marginal.array.sum() == pytest.approx(1)
            numbers += marginal.array.tolist()
    assert np.isfinite(numbers).all()
    return sorted(numbers)


def states_of(network):
    """Return the states of all but the utilities, which are numbers that other formats round to floats."""
    return {name: each.states for name, each in network.variables.items() if each.role is not Role.UTILITY}


def assert_is_sound(network, format, folder):
    expected = numbers_of(network)
    for path in folder / "copy.bn", folder / f"copy.{'xdsl' if format == 'dne' else format}":
        try:
            network.save(path)
            copy = bnet.load(path)
            assert numbers_of(copy) == pytest.approx(expected, rel=1e-9, abs=1e-12)
        except bnet.BnetError as error:
            raise AssertionError(f"{path.name} does not come back") from error
        assert states_of(copy) == states_of(network)


def fuzz_text(text, format, folder):
    assert_is_sound(bnet.loads(text, format), format, folder)
    fuzz(lambda mutant: assert_is_sound(bnet.loads(mutant, format), format, folder), text)


@pytest.mark.parametrize(("model", "format"), WRITTEN)
def test_files_that_bnet_writes(model, format, tmp_path):
    path = tmp_path / f"model.{format}"
    bnet.loads(MODELS[model]).save(path)
    fuzz_text(path.read_text(), format, tmp_path)


@pytest.mark.parametrize("name", TYPED)
def test_files_in_other_dialects(name, tmp_path):
    fuzz_text(TYPED[name], name.rpartition(".")[2], tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("model.bif.gz", gzip.compress(TYPED["tables.bif"].encode(), mtime=0)),
        ("model.net", TYPED["kinds.net"].encode("utf-16")),
        ("model.xdsl", b'<?xml version="1.0" encoding="shift_jis"?>' + XDSL.encode()),
    ],
    ids=["gzip", "utf-16", "declared encoding"],
)
def test_damaged_bytes(name, content, tmp_path):
    def check(mutant):
        (tmp_path / name).write_bytes(mutant)
        numbers_of(bnet.load(tmp_path / name))

    check(content)
    fuzz(check, content, damaged_bytes)
