"""Clicking, typing, finding, linking and saving, with a mouse, a keyboard and a finger."""

import re
from xml.etree import ElementTree

import pytest

import bnet
from tests.networks import chain

BURGLARY = bnet.example("burglary")
SVG = "{http://www.w3.org/2000/svg}"


def is_in_stage(reader, locator):
    box, stage = locator.bounding_box(), reader.window.locator("#stage").bounding_box()
    return all(
        stage[start] - 1 <= box[start] and box[start] + box[size] <= stage[start] + stage[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )


def focused(reader):
    return reader.window.evaluate("document.activeElement.ariaLabel ?? document.activeElement.id")


def test_click_clear_and_undo(reader):
    reader.open(BURGLARY).click("JohnCalls = true", "MaryCalls = true")
    assert reader.state("Burglary = true").text_content().split() == ["true", "28.4%"]
    assert reader.state("JohnCalls = true").get_attribute("aria-label") == "JohnCalls = true, 100.0%, observed"
    assert reader.state("JohnCalls = true").get_attribute("aria-pressed") == "true"
    assert "✓" in reader.state("JohnCalls = true").inner_text()
    assert reader.text("#evidence-probability") == "0.002084"

    reader.click("MaryCalls = false", "JohnCalls = true")
    assert reader.findings == ["MaryCalls = false"]
    reader.press("Clear")
    reader.check_against(BURGLARY, {})
    for findings in ["MaryCalls = false"], ["JohnCalls = true", "MaryCalls = false"]:
        reader.press("Undo")
        assert reader.findings == findings
    reader.press("Remove the finding on MaryCalls")
    reader.check_against(BURGLARY, {"JohnCalls": True})


def test_a_bar_has_its_posterior_and_a_mark_at_its_prior(reader):
    state = reader.open(bnet.example("monty_hall"), given="Pick = A, Opens = B").state("Car = C")
    bar, fill, prior = (state.locator(part).bounding_box() for part in (".bar", ".fill", ".prior"))
    assert fill["width"] / bar["width"] == pytest.approx(2 / 3, abs=0.02)
    assert (prior["x"] + prior["width"] / 2 - bar["x"]) / bar["width"] == pytest.approx(1 / 3, abs=0.02)


def test_only_certainty_is_a_plain_hundred_percent(reader):
    reader.open(bnet.example("clairvoyant"), given="Called")
    percentages = reader.window.locator(".percent").all_inner_texts()
    assert percentages == ["≈100.0%", "≈0.0%", "100.0%", "0.0%"]


def test_rare_events_can_be_told_apart(reader):
    net = bnet.loads("var Quake, Alarm; P(Quake) = 1e-6; P(Alarm | Quake) { true -> 0.9; false -> 0.005 }")
    reader.open(net, "Alarm=true&view:target=Quake")
    assert reader.state("Quake = true").inner_text().split() == ["true", "1.8e-4", "≈0.0%"]
    assert reader.values("#influences")
    assert "goes from 0.0001% to 0.018%" in reader.text("#influences")


def test_the_panel_tells_certainty_from_near_certainty(reader):
    net = bnet.loads("var A, B; P(A) = 0.5; P(B | A) { true -> 0.5; false -> 1e-20 }")
    reader.open(net, "B=true&view:target=A&view:explanation")
    assert reader.values("#influences")
    assert "goes from 50.0% to ≈100.0%" in reader.text("#influences")
    assert "almost no uncertainty" in reader.text("#suggestions")
    assert reader.text("#explanation-probability") == "≈1"

    reader.open(BURGLARY, "JohnCalls=true&MaryCalls=true&do:Alarm=true&view:target=Alarm")
    assert reader.values("#influences")
    assert "goes from 100.0% to 100.0%" in reader.text("#influences")
    assert "≈" not in reader.text("#influences")
    assert "0 bits of uncertainty" in reader.text("#suggestions")


@pytest.mark.parametrize(("false_alarm", "text"), [(1e-5, "1 - 2e-5"), (0, "1")])
def test_only_a_certain_explanation_has_a_probability_of_one(reader, false_alarm, text):
    net = bnet.loads(f"var A, B; P(A) = 0.5; P(B | A) {{ true -> 0.5; false -> {false_alarm} }}")
    assert reader.open(net, "B=true&view:explanation").text("#explanation-probability") == text


def test_an_observed_number_can_become_an_intervention_and_back(reader):
    net = bnet.loads("var X, Y real; P(X) = normal(0, 1); P(Y | X) = normal(X, 1)")
    reader.open(net, "Y=2").window.get_by_label("Intervene").check()
    reader.type("Value of Y", "2")
    reader.check_against(net, {}, {"Y": 2})
    reader.window.get_by_label("Observe", exact=True).check()
    reader.type("Value of Y", "2")
    reader.check_against(net, {"Y": 2})


def test_intervening(reader):
    reader.open(BURGLARY).click("Alarm = true")
    reader.window.get_by_label("Intervene").check()
    reader.click("Alarm = true")
    reader.check_against(BURGLARY, {}, {"Alarm": True})
    assert reader.findings == ["do(Alarm = true)"]
    assert reader.window.locator(".edge.cut").count() == 2
    reader.click("Alarm = true")
    reader.window.get_by_label("Observe", exact=True).check()
    reader.state("Earthquake = true").click(modifiers=["Shift"])
    assert reader.findings == ["do(Earthquake = true)"]


def test_a_joint_table_takes_no_intervention(reader):
    reader.open(bnet.example("joint")).state("B = 1").click(modifiers=["Shift"])
    assert "joint table" in reader.message
    assert reader.findings == []


def test_an_intervention_on_a_learned_edge_comes_with_a_caution(reader):
    learned = bnet.learn({"A": ["x", "y"] * 50, "B": ["u", "v"] * 50})
    caution = reader.open(learned).window.locator("#uncertain-causes")
    reader.click("A = x")
    assert not caution.is_visible()
    reader.state("A = x").click(modifiers=["Shift"])
    assert caution.is_visible()
    assert "left some causes open" in " ".join(saved_picture(reader).itertext())


def test_impossible_evidence_names_the_conflict_and_keeps_the_view(reader):
    reader.open(bnet.example("monty_hall")).click("Car = B", "Pick = A")
    before, address = reader.probabilities, reader.window.url
    reader.click("Opens = A")
    assert "impossible: Pick = A and Opens = A cannot hold together" in reader.message
    assert (reader.probabilities, reader.window.url, reader.findings) == (before, address, ["Car = B", "Pick = A"])
    reader.press("Undo")
    assert (reader.message, reader.findings) == ("", ["Car = B"])


def test_the_address_brings_back_the_view(reader, make_reader):
    reader.open(BURGLARY, given="MaryCalls").click("JohnCalls = false")
    reader.window.get_by_label("Target").select_option("Alarm")
    assert reader.window.url.endswith("#MaryCalls=true&JohnCalls=false&view:target=Alarm")
    other = make_reader()
    other.window.goto(reader.window.url)
    assert other.probabilities == reader.probabilities
    assert other.values("#influences") == reader.values("#influences") != {}
    reader.window.get_by_label("Target").select_option(index=0)
    reader.press("Clear")
    reader.window.reload()
    assert reader.findings == []


@pytest.mark.parametrize(
    "link", ["Nobody=true", "Alarm=loud", "Alarm=%E0", "x:Alarm=true", "likelihood:Alarm", "=", "&:", "JohnCalls=false"]
)
def test_a_link_that_does_not_fit_is_not_half_followed(reader, link):
    reader.open(BURGLARY, f"JohnCalls=true&{link}", given="MaryCalls")
    assert "without the link's evidence" in reader.message
    assert reader.findings == ["MaryCalls = true"]


def test_a_variables_table_label_and_comment(reader):
    net = bnet.loads(
        'var A, B; var X real; about B { label: "The second", comment: "One line\\nand another" }\n'
        "P(A) = 0.5; P(B | A) { true -> 1/3; false -> 1e-7 }; let C = A or B\n"
        "P(X | A) { true -> normal(1, 2); false -> normal(3, 4) }"
    )
    reader.open(net, given="not A").press("About B")
    assert "The second\n\nOne line\nand another" in reader.text("#details")
    rows = [row.split("\t") for row in reader.window.locator(".cpt tr").all_inner_texts()]
    assert rows == [["A", "true", "false"], ["true", "0.3333", "0.6667"], ["false", "1e-7", "1 - 1e-7"]]
    assert reader.text(".marked").split()[0] == "false"
    reader.press("About C")
    assert "let C = A or B" in reader.text("#details")
    reader.press("About X")
    assert "normal(3, 4)" in reader.text("#details")


NAMES = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    "a \"b\" & 'c' \\",
    "<!--",
    "$data #=&%:雨",
]


def test_a_models_text_stays_text(reader, tmp_path):
    def quoted(text):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    states = ", ".join(map(quoted, NAMES))
    lines = [f"network {quoted('</title>' + NAMES[0])}"]
    for name in map(quoted, NAMES):
        lines += [
            f"var {name} {{{states}}}",
            f"P({name}) = uniform",
            f"about {name} {{ label: {name}, comment: {name} }}",
        ]
    reader.open(bnet.loads("\n".join(lines)))
    assert reader.window.title() == reader.text("h1") == "</title>" + NAMES[0]
    for name in NAMES:
        reader.window.get_by_role("button", name=f"{name} = {name},").click()
        reader.press(f"About {name}")
        assert reader.text("#details .comment") == name
    reader.window.reload()
    assert reader.findings == [f"{name} = {name}" for name in NAMES]
    assert (reader.window.locator("script").count(), reader.window.locator("img").count()) == (2, 0)
    picture = saved_picture(reader)
    assert {element.tag.removeprefix(SVG) for element in picture.iter()} <= {"svg", "title", "g", "rect", "text"}
    assert "<!--" in picture.itertext()


def saved_picture(reader):
    with reader.window.expect_download() as download:
        reader.press("Save SVG")
    return ElementTree.parse(download.value.path()).getroot()


def test_the_picture_has_the_view_and_its_evidence(reader):
    reader.open(BURGLARY).click("JohnCalls = true", "MaryCalls = true")
    reader.press("Zoom in")
    picture = saved_picture(reader)
    texts = [element.text for element in picture.iter(f"{SVG}text")]
    assert {"Burglary", "28.4%", "observed", "Given JohnCalls = true, MaryCalls = true."} <= set(texts)
    assert len(list(picture.iter(f"{SVG}path"))) == 2 * len(BURGLARY.graph.edges)


def test_search_zoom_pan_and_fit_among_200_nodes(reader):
    window = reader.open(bnet.loads(chain(200) + '\nabout X150 { label: "Needle" }')).window
    last, labelled = reader.state("X199 = true"), reader.state("X150 = true")
    assert not is_in_stage(reader, last)
    window.keyboard.press("/")
    window.keyboard.type("x199\n")
    assert is_in_stage(reader, last)
    assert focused(reader).startswith("X199 = true")
    assert reader.findings == []
    window.get_by_role("searchbox").fill("need")
    reader.press("Go to X150")
    before = labelled.bounding_box()
    assert before["height"] > 16

    window.mouse.move(before["x"] + 20, before["y"] + 5)
    window.mouse.down()
    window.mouse.move(before["x"] + 20, before["y"] + 105, steps=4)
    window.mouse.up()
    assert labelled.bounding_box()["y"] == pytest.approx(before["y"] + 100, abs=1)
    assert reader.findings == []
    reader.press("Zoom in")
    assert labelled.bounding_box()["height"] == pytest.approx(1.3 * before["height"], rel=0.01)
    reader.press("Fit")
    assert all(is_in_stage(reader, each) for each in (reader.state("X0 = true"), last))


def test_the_keyboard_alone(reader):
    keyboard = reader.open(BURGLARY).window.keyboard
    stops = []
    for _ in range(8):
        keyboard.press("Tab")
        stops.append(focused(reader))
    assert stops[-2:] == ["Burglary = false, 99.9%", "About Earthquake"]
    for key in "ArrowDown", "Enter", "ArrowLeft", "ArrowDown", "Space":
        keyboard.press(key)
    assert reader.findings == ["Earthquake = true", "Burglary = false"]
    keyboard.press("Control+z")
    assert reader.findings == ["Earthquake = true"]


def test_on_a_phone(make_reader, shared):
    reader = make_reader(viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    window = reader.open(bnet.load(shared / "networks" / "alarm.bif.gz")).window
    state = reader.state("BP = LOW")
    state.tap()
    assert reader.findings == ["BP = LOW"]
    assert window.evaluate("document.documentElement.scrollWidth") == 360
    height = state.bounding_box()["height"]
    assert height > 16

    touches = window.context.new_cdp_session(window)
    for kind, spread in ("touchStart", 30), ("touchMove", 45), ("touchMove", 60):
        points = [{"x": 180 + side * spread, "y": 300, "id": side + 1} for side in (-1, 1)]
        touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert state.bounding_box()["height"] == pytest.approx(2 * height, rel=0.02)


def luminance(colour):
    channels = [int(each) / 255 for each in re.findall(r"\d+", colour)[:3]]
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


COLOURS_OF_TEXT = """() => [...document.querySelectorAll("body *:not(script, svg *)")]
    .filter((each) => each.offsetParent && [...each.childNodes].some((child) => child.data?.trim()))
    .map((each) => {
        let ground = each;
        while (getComputedStyle(ground).backgroundColor === "rgba(0, 0, 0, 0)") ground = ground.parentElement;
        return [getComputedStyle(each).color, getComputedStyle(ground).backgroundColor];
    })"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(make_reader, scheme):
    reader = make_reader(color_scheme=scheme)
    reader.open(bnet.example("oil"), "Test=yes&Seismic=open&view:target=Oil&view:explanation").click("Test = no")
    pairs = [(luminance(text), luminance(ground)) for text, ground in reader.window.evaluate(COLOURS_OF_TEXT)]
    assert min((max(pair) + 0.05) / (min(pair) + 0.05) for pair in pairs) >= 4.5
    assert {text > ground for text, ground in pairs} == {scheme == "dark"}


def test_in_a_notebook(make_reader):
    reader = make_reader()
    reader.window.set_content(BURGLARY.page(given="JohnCalls")._repr_html_())
    frame = reader.window.frame_locator("iframe")
    frame.get_by_role("button", name="MaryCalls = true").click()
    assert "28.4%" in frame.get_by_role("button", name="Burglary = true").inner_text()
