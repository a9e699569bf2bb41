import contextlib
import json
from fractions import Fraction

import pytest
from hypothesis import given

import bnet
from tests.mutation import mutated
from tests.networks import rngs

HEAD = """network demo { property note = "a; b"; }
variable A { type discrete [ 2 ] { y, n }; }
variable B { type discrete [ 2 ] { y, n }; property position = (1, 2); }
variable C { type discrete [ 2 ] { y, n }; }
probability ( A ) { table 0.2, 0.8; }
probability ( B ) { default 0.6 0.4; }
"""
ROWS = "probability ( C | A, B ) { (n, n) .1, .9; (y, n) .7, .3; (y, y) .9, .1; (n, y) .4, .6; }"


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        "probability ( C | A, B ) { table .9 .7 .4 .1 .1 .3 .6 .9; }",
        'probability ( "C" "A" "B" ) { table .9 .7 // (;\n .4 .1 /* ; */ .1 .3 .6 .9 ; }',
        'PROBABILITY(C|A,B){("y" "y") .9 .1; default .1 .9; (y,n) .7 .3; (n,y) 4e-1 6e-1;}',
    ],
)
def test_each_way_to_write_a_table(table):
    net = bnet.loads(HEAD + table, format="bif")
    assert (net.name, net.ask("P(C = y)", exact=True)) == ("demo", Fraction("0.388"))


def test_rounded_rows_are_normalised_and_counts_draw_a_warning():
    assert bnet.loads(HEAD.replace("0.2, 0.8", "0.333 0.666") + ROWS, "bif").ask("P(A = y)", exact=True) == Fraction(
        1, 3
    )
    with pytest.warns(bnet.BnetWarning, match="5:21: warning: a row of 'A' sums to 100"):
        assert bnet.loads(HEAD.replace("0.2, 0.8", "10 90") + ROWS, "bif").query("A")["y"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(y, y) .9, .1;", "", "no row for A = y, B = y"),
        ("(y, y)", "(n, y)", "another row is for the same states"),
        ("(y, y)", "(y, x)", "'B' has no state 'x'"),
        ("(y, y)", "(y)", "names 1 state for 2 parents"),
        (".9, .1", "0, 0", "row of 'C' is all zeros"),
        (".9, .1", "1.1, -.1", "negative"),
        (".9, .1", "nan, 1", "not finite"),
        (".9, .1", "1e308, 1e308", "not finite"),
        (".9, .1", "0,9 0,1", "expected 2 numbers here, not 4"),
        (".9, .1", ".9, x", "not a number"),
        ("C | A, B", "C | A, D", "no variable 'D'"),
        ("C | A, B", "C | A, C", "cycle: C -> C"),
        (".4, .6; }", ".4, .6;", "ends in the middle"),
        (ROWS, "", "no table for 'C'"),
        ("A { type discrete [ 2 ]", "A { type discrete [ 3 ]", "says 3, but 2 states follow"),
    ],
)
def test_faults_are_located(old, new, message):
    with pytest.raises(bnet.ModelError, match=rf"<text>:\d+:\d+: error: .*{message}"):
        bnet.loads((HEAD + ROWS).replace(old, new), format="bif")


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
@given(rngs)
def test_mutated_text_is_a_network_or_a_model_error(rng):
    for _ in range(20):
        with contextlib.suppress(bnet.ModelError):
            for marginal in bnet.loads(mutated(HEAD + ROWS, rng), format="bif").marginals().values():
                assert marginal.array.sum() == pytest.approx(1)


def test_files_from_other_tools(shared):
    references = sorted((shared / "formats" / "bif").glob("*.marginals.json"))
    assert references
    for reference in references:
        marginals = bnet.load(str(reference).removesuffix(".marginals.json")).marginals()
        for name, expected in json.loads(reference.read_text())["marginals"].items():
            assert marginals[name].to_dict() == pytest.approx(expected, abs=1e-6)
