from fractions import Fraction
from pathlib import Path

import pytest

import bnet
from bnet.formats.registry import example_names

FROZEN = sorted((Path(__file__).parents[1] / "formats" / "frozen").glob("*.bn"))


@pytest.mark.parametrize("model", [*example_names(), *FROZEN], ids=lambda model: Path(model).stem)
def test_bundled_and_frozen_models_meet_their_expectations(run, model):
    status, output, messages = run("check", model)
    assert (status, messages) == (0, "")
    assert " met" in output


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("0.1", "1/10"),
        (".5", "1/2"),
        ("1/3", "1/3"),
        ("0.2%", "1/500"),
        ("1E-12", "1e-12"),
        ("2^-100", Fraction(1, 2**100)),
        ("1 - 1e-12", "0.999999999999"),
        ("1 - 1/2 - 1/4", "1/4"),
        ("-2^2 + 2^3^0 * (1 + 1.25)", "1/2"),
        ("error * 2", "1/25"),
    ],
)
def test_numbers_are_exact(written, value):
    net = bnet.loads(f"P(A) = {written}; var A; const error = 2%")
    assert net.ask("P(A)", exact=True) == Fraction(value)
    assert net.query("A")["true"] == pytest.approx(float(Fraction(value)), rel=1e-15, abs=0)


def test_the_first_matching_row_wins_and_lines_break_inside_brackets():
    net = bnet.loads("""
        var A {x,
               y}
        var B {false, true}
        P(A) = [0.25,  # a comment
                rest]
        P(B |
          A)
        {
          x -> 0.9

          * -> {
            true: 0.1,
            false: rest,
          };
        }""")
    assert net.query("B").array == pytest.approx([0.7, 0.3])


@pytest.mark.parametrize(
    "name",
    ["P", "end", "rest", "uniform", "var", "do", "in", "map", "real", '"not"', "Größe", "बारिश", '"a \\"b\\" \\\\"'],
)
def test_any_word_can_name_a_variable_or_a_state(name):
    net = bnet.loads(f"""
        var {name} {{{name}, other}}; var Child
        P({name}) = {{{name}: 0.25, other: rest}}
        P(Child | {name}) {{ {name} -> 0.9; other -> 0.1 }}""")
    assert net.ask(f"P({name} = {name} | Child)", exact=True) == Fraction(3, 4)


def test_a_row_within_the_tolerance_is_divided_by_its_sum():
    net = bnet.loads("var A {a, b, c}; P(A) = [0.3333333, 0.3333333, 0.3333333]")
    assert net.ask("P(A = a)", exact=True) == Fraction(1, 3)
    with pytest.raises(bnet.ModelError, match=r"sum to 0\.999998"):
        bnet.loads("var A {a, b}; P(A) = [0.499999, 0.499999]")


@pytest.mark.parametrize(
    ("line", "holds"),
    [
        ("P(A) ~ 0.33", True),
        ("P(A) ~ 0.330", False),
        ("P(A) ~ 33.3%", True),
        ("P(A) ~ 3.4e-1", False),
        ("P(A) ~ 1 - 0.667", True),
        ("P(A) = 1/3", True),
        ("P(A) = 0.3333333333333333", False),
        ("P(A) < 1/3", False),
        ("P(A) > 1/3", False),
        ("P(A) >= 1/3", True),
        ("P(A) > 0.33333333333333333333", True),
        ("table(A) ~ [0.3, 0.6]", False),
        ("map(A) = true", False),
        ("P(A | A, not A) = 0", False),
    ],
)
def test_expect(run, line, holds):
    Path("model.bn").write_text(f"var A; P(A) = 1/3\nexpect {line}")
    status, _, messages = run("check", "model.bn")
    assert (status, "model.bn:2:1: error: this does not hold" in messages) == (not holds, not holds)


def test_a_line_that_has_no_answer_is_not_said_to_be_false(run, tmp_path):
    (tmp_path / "model.bn").write_text("graph A -> B\nexpect P(B) = 0.5")
    status, _, messages = run("check", tmp_path / "model.bn")
    assert status == 1
    assert "this cannot be checked: the table of 'A' has a '?'" in messages
