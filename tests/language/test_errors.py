from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnet
from bnet.formats.registry import example_names, example_path
from tests.mutation import mutated
from tests.networks import rngs

BAD = Path(__file__).with_name("bad")
LOCATED = r"^<text>:\d+:\d+: error: "
SAMPLE = (Path(__file__).parents[1] / "formats" / "frozen" / "version1.bn").read_text(encoding="utf-8")
TEXTS = [SAMPLE] * 5 + [example_path(name).read_text(encoding="utf-8") for name in example_names()]


@pytest.mark.parametrize("model", sorted(BAD.glob("*.bn")), ids=lambda path: path.stem)
def test_each_bad_model_gives_the_message_beside_it(model, monkeypatch):
    monkeypatch.chdir(BAD)
    with pytest.raises(bnet.ModelError) as raised:
        bnet.load(model.name)
    assert f"{raised.value}\n" == model.with_suffix(".txt").read_text(encoding="utf-8")


def test_an_unreachable_row_is_a_warning():
    with pytest.warns(bnet.BnetWarning, match="<text>:2:22: warning: this row is never used"):
        net = bnet.loads("var A, B; P(A) = 0.5\nP(B | A) { * -> 0.1; true -> 0.9 }")
    assert net.ask("P(B | A)") == pytest.approx(0.1)


def doubling_components(depth):
    lines = [f"component C{i}() {{ use A, B = C{i + 1}() }}" for i in range(depth)]
    return "\n".join([*lines, f"component C{depth}() {{ var X; P(X) = 0.5 }}", "use Top = C0()"])


def wide_table(count):
    names = ", ".join(f"V{i}" for i in range(count))
    return f"var C, {names}; P(C | {names}) {{ {', '.join('*' * count)} -> 0.5 }}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("const x = " + "(" * 10_000 + "1" + ")" * 10_000, "nested too deeply"),
        ("const x = " + "-" * 10_000 + "1", "nested too deeply"),
        ("const x = " + "1^" * 10_000 + "1", "nested too deeply"),
        ("let A = " + "not " * 10_000 + "B", "nested too deeply"),
        ("component C() {" * 10_000, "nested too deeply"),
        ("const x = " + "9" * 100_000, "more than 10,000 digits"),
        ("const c0 = 3\n" + "".join(f"const c{i + 1} = c{i} * c{i}\n" for i in range(100)), "10,000 digits"),
        (doubling_components(40), "expand to over"),
        (doubling_components(2000), "nested more than 50 deep"),
        (wide_table(40), "over its limit of 50,000,000 entries"),
        ("$\n" * 10_000, "stopped after 50 errors"),
        ('var "a\x1b[2Jb"', "control characters"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(text, message):
    with pytest.raises(bnet.ModelError, match=f"(?s){LOCATED}.*{message}") as raised:
        bnet.loads(text)
    assert "\x1b" not in str(raised.value)


def test_long_flat_text_is_no_trouble():
    constants = "".join(f"const c{i} = c{i + 1}\n" for i in range(3000))
    net = bnet.loads(f"{constants}const c3000 = {' + '.join(['1e-4'] * 3000)}\nvar A; P(A) = c0")
    assert net.ask("P(" + " or ".join(["A"] * 3000) + ")") == pytest.approx(0.3)


def loads_or_locates(text):
    try:
        return bnet.loads(text)
    except bnet.ModelError as error:
        with pytest.raises(bnet.ModelError, match=LOCATED):
            raise error from None


@pytest.mark.filterwarnings("ignore::bnet.BnetWarning")
@given(rngs)
def test_a_mutated_model_is_a_network_or_a_located_error(rng):
    for text in rng.sample(TEXTS, 5):
        if not (net := loads_or_locates(mutated(text, rng))):
            continue
        if net._document.model.unlearned:
            with pytest.raises(bnet.QueryError, match="run fit"):
                net.marginals()
        else:
            assert all(each.array.sum() == pytest.approx(1) for each in net.marginals(method="elimination").values())


@given(st.text())
def test_arbitrary_text_is_a_located_error(text):
    assert loads_or_locates(text) is None


def answer_or_refusal(net, query, **options):
    """Return what an answer says, apart from its numbers, and its numbers."""
    try:
        answer = net.ask(query, **options)
    except bnet.BnetError as error:
        return type(error), []
    if isinstance(answer, bnet.Distribution):
        return list(answer), [float(value) for value in answer.values()]
    if isinstance(answer, bnet.Assignment):
        # Tied assignments may differ in their states.
        return list(answer.states), [float(answer.probability)]
    if isinstance(answer, bnet.Independence):
        return bool(answer), []
    return "a number", [float(answer)]


@given(rngs)
def test_a_mutated_query_is_answered_or_refused(rng):
    net = bnet.loads(SAMPLE)
    queries = [
        line.removeprefix("expect ").rpartition(")")[0] + ")"
        for line in SAMPLE.splitlines()
        if line.startswith("expect")
    ]
    for query in queries:
        text, exact = mutated(query, rng), rng.random() < 0.3
        kind, numbers = answer_or_refusal(net, text, exact=exact)
        expected_kind, expected = answer_or_refusal(net, text, exact=exact, method="enumeration")
        assert kind == expected_kind
        assert numbers == pytest.approx(expected, rel=1e-9, abs=1e-15)


def test_a_name_that_is_there_but_cannot_be_used_so_is_not_called_unknown():
    with pytest.raises(bnet.ModelError, match="'B' belongs to the template 'H'"):
        bnet.loads("hmm H { var B; P(B[t]) = 0.2 }; let C = B[1] + B[2]")
    with pytest.raises(bnet.QueryError, match=r'write "Out\[0\]", in quotes'):
        bnet.loads('var "Out[0]"; P("Out[0]") = 0.2').ask("P(Out[0])")
