import random
import re

import pytest

import bnet
from bnet.diagnostics import Source
from bnet.language.imports import read_from_disk
from bnet.lsp.snapshot import Snapshot
from bnet.lsp.worker import Inference
from tests.lsp.models import BUNDLED, TRICKY, WEATHER


def marginal_in(hover):
    """Return the probability of each state in the last paragraph."""
    last = hover.removesuffix("\n```").rpartition("\n\n")[2]
    return {state: float(number) for state, number in re.findall(r"^(\S+)  +([0-9][0-9.e-]*)\b", last, re.M)}


def test_a_variable_has_its_table_and_its_marginal(editor, opened):
    hover = editor.hover(opened(WEATHER), "P(Slip | ~W‸et)")
    assert [line.rstrip("█▏▎▍▌▋▊▉ ") for line in hover.splitlines()] == [
        "```text",
        "var Wet, Slip",
        "",
        "P(Wet | Weather)",
        "Weather  true  false",
        "sunny    0.1   0.9",
        "rainy    0.9   0.1",
        "",
        "Wet",
        "true   0.26",
        "false  0.74",
        "```",
    ]


@pytest.mark.parametrize(
    ("text", "cursor", "variable"),
    [
        (WEATHER, "var Wet, ‸Slip", "Slip"),
        (WEATHER, "  ra‸iny ->", "Weather"),
        (TRICKY["components"], "Both = Left.‸Fail", "Left.Fail"),
        (TRICKY["components"], "var ‸Colour", "Left.Light.Colour"),
        (TRICKY["plates"], "P(‸Wet[2]", "Wet[2]"),
        (TRICKY["plates"], "P(‸Wet[t]", "Wet[1]"),
        (TRICKY["plates"], "| ‸Has[free]", "Has[free]"),
        (TRICKY["templates"], "P(Days.‸Sky[1]", "Sky[1]"),
        (TRICKY["textbook"], "Risk = ‸old", "Age"),
        (TRICKY["textbook"], "-> Tar -> ‸Cancer", "Cancer"),
        (TRICKY["decisions"], "decision ‸Drill", "Drill"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_the_marginal_is_the_one_that_a_query_gives(editor, opened, text, cursor, variable):
    expected = {str(state): probability for state, probability in bnet.loads(text).query(variable).items()}
    assert marginal_in(editor.hover(opened(text), cursor)) == pytest.approx(expected, rel=1e-3)


def test_other_kinds_of_variable(editor, opened):
    assert "E(Flow[0]) = 1,000\nsd(Flow[0]) = 324.2" in editor.hover(opened(BUNDLED["river"]), "Level, ‸Flow")
    assert "under the best policy" in editor.hover(opened(TRICKY["decisions"]), "var ‸Hint")
    assert "has a '?'" in editor.hover(opened("graph A -> B"), "-> ‸B")
    many = editor.hover(opened("var N {0..99}; P(N) = binomial(99, 0.5)"), "var ‸N")
    assert list(marginal_in(many)) == [str(count) for count in range(40, 60)]
    assert "and 80 more states" in many


def test_a_plate_shows_a_member_that_its_table_serves_and_a_vector_says_what_to_ask(editor, opened):
    path = opened("var W[3]\nP(W[0]) = 0.9\nP(W[i]) = 0.25\nvar V real[2]\nP(V) = normal([1, 2], 1)")
    assert marginal_in(editor.hover(path, "P(‸W[i])")) == {"true": 0.25, "false": 0.75}
    assert "ask for P(V)" in editor.hover(path, "var ‸V")


def test_other_names(editor, opened):
    path = opened(TRICKY["components"])
    assert editor.hover(path, "5 * ‸wear") == "```text\nwear = 0.01\n```"
    assert editor.hover(path, "= ‸Pump(") == "```text\ncomponent Pump(Dirt, wear)\n```"
    assert editor.hover(path, "Watch(‸Left") == "```text\nuse Left, Right = Pump(Dirt, 5 * wear)\n```"
    assert editor.hover(path, "‸component") is None


@pytest.mark.parametrize(
    "addition",
    ["var New", "var New\nP(New | Wet) {\n  true -> ", "expect P(Wet", "P(Slip | Wet) = 0.4", "component C() {"],
)
def test_a_fault_that_is_not_among_the_ancestors_leaves_the_marginal(editor, opened, addition):
    assert marginal_in(editor.hover(opened(WEATHER + addition), "var ‸Wet")) == {"true": 0.26, "false": 0.74}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("P(Weather) = {rainy: drizzle, sunny: rest}", ""),
        ("rainy: drizzle", "rainy: "),
        ("sunny: rest", "sunny: 0.7"),
        ("const drizzle = 20%", "const drizzle = 20%; const drizzle = 30%"),
        ("const drizzle = 20%", "const a = 0.1; const a = 0.2; const drizzle = a"),
        ("var Wet, Slip", "var Wet, Slip; P(Weather) = uniform"),
        ("const drizzle = 20%", "const drizzle = 20%\n* 2"),
        ("P(Weather) = {rainy: drizzle, sunny: rest}", "P(rainy) = 0.2; P(suny) = 0.7"),
        ("P(Weather) = {rainy: drizzle, sunny: rest}", "P(Weather | Slip) { * -> uniform }"),
        ("P(Weather) = {rainy: drizzle, sunny: rest}", "P(rainy) = 0.2; P(rainy) = 0.3"),
        ("P(Weather) = {rainy: drizzle, sunny: rest}", "P(rainy) = 0.2; P(sunny) = "),
    ],
)
def test_a_faulty_ancestor_leaves_the_table_but_no_marginal(editor, opened, old, new):
    hover = editor.hover(opened(WEATHER.replace(old, new)), "var ‸Wet")
    assert "P(Wet | Weather)" in hover
    assert "0.9" in hover
    assert "no marginal" in hover


@pytest.mark.parametrize(
    "rest",
    [
        "P(X[0]) = ",
        "var W {a, b}; P(W) = uniform; P(X[0] | a) = 1; P(X[0] | b) = 1\nexpect P(a",
        "P(~X[0] | Nobody) = 1",
        "P(X[0] | Nobody) { * -> 1 }",
        "P(X[0] | Y) { * -> 1 }\nvar Y {",
        "component C(Z) { P(Z[0]) = }\nuse c = C(X)",
        'import "absent.bn"',
        'import "members.bn',
        "P(Xx[0]) = 0.9",
    ],
)
def test_the_plates_table_does_not_stand_in_for_a_members_broken_one(editor, opened, rest):
    hover = editor.hover(opened(f"var X[2]\nP(X[i]) = 0.25\n{rest}"), "var ‸X")
    assert "no marginal" in hover
    assert "0.75" not in hover


@pytest.mark.parametrize("model", TRICKY)
def test_a_line_that_is_cut_short_changes_no_marginal_that_is_still_shown(model):
    def analysed(text):
        return Snapshot(Source("model.bn", text), read_from_disk)

    text, generator = TRICKY[model], random.Random(model)
    whole = analysed(text)
    names = [each.member(0) if each.index else name for name, each in whole.document.model.declarations.items()]
    right = {name: Inference(whole, 10**8).marginal(name) for name in names}
    shown = 0
    for cut in generator.sample(range(len(text)), 25):
        damaged = analysed(text[:cut] + " @" + text[text.index("\n", cut) :])
        inference, known = Inference(damaged, 10**8), damaged.document.model.declarations
        for name in [name for name in names if name.partition("[")[0] in known]:
            if not (marginal := inference.marginal(name)).startswith("no marginal"):
                assert marginal == right[name], damaged.source.text
                shown += 1
    assert shown > 10


def test_no_policy_is_assumed_while_a_utility_is_broken(editor, opened):
    path = opened(TRICKY["decisions"].replace("yes -> -fee", "yes -> -"))
    assert "no marginal" in editor.hover(path, "var ‸Hint")
    assert marginal_in(editor.hover(path, "var ‸Oil")) == {"dry": 0.5, "wet": 0.5}


def test_a_name_in_a_broken_statement_is_known(editor, opened):
    assert marginal_in(editor.hover(opened(WEATHER + "let Z = Slip and"), "Z = ‸Slip"))["true"] == 0.13


def test_a_line_that_begins_with_a_bar_is_like_any_broken_one(editor, opened):
    assert marginal_in(editor.hover(opened(WEATHER + "| Slip"), "| ‸Slip"))["true"] == 0.13


def test_user_text_stays_inside_the_block_of_code(editor, opened):
    name, label = '"``` [a](b) <i>"', "x\\n````\\n# big\\n~~~\\n![](c)"
    hover = editor.hover(opened(f'var {name}; P({name}) = 0.5; about {name} {{label: "{label}"}}'), 'var "‸')
    fence, *inside, last = hover.split("\n")
    assert (fence, last) == ("`````text", "`````")
    assert "![](c)" in inside
    assert not any(last in line for line in inside)


@pytest.mark.parametrize(
    ("model", "cursor", "line", "text"),
    [
        ("states", "P(‸Rain | Sky = Rain)", 3, "Rain"),
        ("states", "P(Rain | Sky = ‸Rain)", 2, "Rain"),
        ("states", "  ‸level       ->", 2, "level"),
        ("states", "Dice != ‸level", 1, "level"),
        ("states", "between ‸Sky", 2, "Sky"),
        ("components", "Both = ‸Left.Fail", 25, "Left"),
        ("components", "Both = Left.‸Fail", 9, "Fail"),
        ("components", "and ‸Fail\n", 22, "Fail"),
        ("components", "Thing.Light.‸On", 3, "On"),
        ("components", '"is old") = ‸wear', 8, "wear"),
        ("components", "true -> ‸wear", 1, "wear"),
        ("components", "P(On | ‸Fail)", 18, "Fail"),
        ("plates", "Has[‸free]", 2, "free"),
        ("plates", "Has[‸Words]", 2, "Words"),
        ("templates", "P(‸Days.Sky", 4, "Days"),
        ("templates", "| ‸Heat =", 6, "Heat"),
        ("templates", "first = ‸Sound", 11, "Sound"),
        ("templates", "[0] = ‸onset", 13, "onset"),
        ("textbook", "P(‸Cancer", 1, "Cancer"),
        ("textbook", "P(‸young |", 4, "young"),
    ],
)
def test_go_to_definition(editor, opened, model, cursor, line, text):
    path = opened(TRICKY[model])
    assert editor.definitions(path, cursor) == [(path, line, text)]


def test_definitions_in_an_import_and_in_a_broken_component(editor, opened, tmp_path):
    (tmp_path / "parts.bn").write_bytes("# é\r\nconst p = 0.5\r\n".encode("utf-8-sig"))
    path = opened('import "parts.bn"\ncomponent C() {\n  var A\n  P(A) = p *\n')
    assert editor.definitions(path, "= ‸p") == [(tmp_path / "parts.bn", 2, "p")]
    assert editor.definitions(path, "P(‸A)") == [(path, 3, "A")]
