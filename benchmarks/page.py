"""The interactive page in Chromium: its size, and the time from a click to the frame that shows the answer."""

import os
import random
import shutil
import statistics
import tempfile
from pathlib import Path
from urllib.parse import quote

import numpy as np

from benchmarks.engines import ENGINES
from benchmarks.harness import heading, row, timed

NETWORKS = ["alarm", "hepar2", "andes", "pathfinder", "pigs", "water", "barley", "munin"]
CLICKS = 15
# The first click comes so long after loading, once the browser has drawn the page.
_MILLISECONDS_TO_LOOK = 500

# A timeout that is set in a frame's callback fires once that frame has been laid out and painted.
_CLICK = """async (state) => {
    const start = performance.now();
    state.click();
    const computed = performance.now();
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const painted = performance.now();
    while (document.querySelector("[aria-busy=true]")) await new Promise((resolve) => setTimeout(resolve));
    return [computed - start, painted - start, performance.now() - start];
}"""
_SETTLED = "() => !document.querySelector('[aria-busy=true]') && document.getAnimations().length === 0"
_PROBABILITIES = "(states) => states.map((each) => Number(each.dataset.probability))"


def page(folder):
    """Time clicks on the pages of published networks, beside pyAgrum's inference alone."""
    from playwright.sync_api import sync_playwright

    path = os.environ.get("BNET_BROWSER") or shutil.which("chromium")
    columns = ["Network", "kB", "Writing, s", "Median", "Slowest", "With a target", "Its rankings", "Script"]
    heading("Clicks, in ms", *columns, "pyAgrum", "Script over pyAgrum")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=path)
        for name in NETWORKS:
            window = browser.new_page(viewport={"width": 1400, "height": 860})
            row(name, *_measure(window, folder / f"{name}.bif.gz", Path(scratch) / f"{name}.html"))
            window.close()


def _measure(window, model, file):
    """Return the cells of one network's row. The clicks observe variables of one random case, one after another."""
    import bnet

    net = bnet.load(model)
    writing = timed(net.page, file).seconds
    names = list(net.variables)
    case = net.sample(1, seed=0)
    target, *observed = random.Random(0).sample(names, CLICKS + 1)
    findings = {name: str(case[name][0]) for name in observed}

    window.goto(file.as_uri())
    in_script, in_all, _ = _clicks(window, findings)
    shown = window.locator(f'.state[aria-label^="{target} = "]').evaluate_all(_PROBABILITIES)
    peer = ENGINES["Lazy"](model)
    answers = [timed(peer, names, dict(list(findings.items())[: count + 1])) for count in range(CLICKS)]
    # pyAgrum reads a BIF file's numbers as float32.
    assert np.allclose(shown, answers[-1].result[names.index(target)], atol=1e-4)

    window.goto("about:blank")
    *earlier, last = findings.items()
    evidence = "&".join(f"{quote(name)}={quote(state)}" for name, state in earlier)
    window.goto(f"{file.as_uri()}#{evidence}&view:target={target}&view:explanation")
    _, (with_target,), (with_rankings,) = _clicks(window, dict([last]))
    script, theirs = statistics.median(in_script), 1000 * statistics.median(each.seconds for each in answers)
    times = [statistics.median(in_all), max(in_all), with_target, with_rankings, script, theirs]
    return [file.stat().st_size / 1000, writing, *map(float, times), script / theirs]


def _clicks(window, findings):
    """Return the milliseconds that each click takes in the script, until it is painted, and until all is ranked."""
    window.wait_for_timeout(_MILLISECONDS_TO_LOOK)
    times = []
    for name, state in findings.items():
        window.wait_for_function(_SETTLED, timeout=0)
        times.append(window.locator(f'.state[aria-label^="{name} = {state},"]').evaluate(_CLICK))
    return zip(*times, strict=True)
