"""Reading large models, beside pyAgrum's reader."""

from itertools import product
from pathlib import Path

from benchmarks.harness import fastest, heading, row, unzipped

NETWORKS = ("pathfinder", "diabetes", "munin")
# No name in these models holds a space, so plain replacement changes only the layout.
LAYOUTS = {
    "As saved": lambda text: text,
    "Tabs": lambda text: text.replace("  ", "\t").replace(" ", "\t"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "Comments": lambda text: text.replace("\n", " # a comment\n\n"),
    "One line": lambda text: text.replace("\n", "; "),
}


def loading(folder):
    """loading large networks from BIF and from .bn, beside pyAgrum's BIF reader, and from .bn in other layouts"""
    import pyagrum

    import bnet

    heading("Loading, in ms", "Network", "pyAgrum, BIF", "bnet, BIF", "Ratio", "bnet, .bn", "Ratio")
    for name in NETWORKS:
        with unzipped(folder / f"{name}.bif.gz") as bif:
            bnet.load(bif).save(own := Path(bif).with_suffix(".bn"))
            theirs, first, second = (
                1000 * fastest(*job)[1] for job in ((pyagrum.loadBN, bif), (bnet.load, bif), (bnet.load, own))
            )
        row(name, theirs, first, first / theirs, second, second / theirs)
    _layouts(folder)


def _layouts(folder):
    import bnet

    texts = {"chain of 20,000": _chain(20_000), "50,000 Poisson rows": _naive_bayes(5_000, 10)}
    for name in NETWORKS:
        with unzipped(folder / f"{name}.bif.gz") as bif:
            bnet.load(bif).save(own := Path(bif).with_suffix(".bn"))
            texts[name] = own.read_text(encoding="utf-8")
    heading("Loading .bn in other layouts, in ms", "Network", *LAYOUTS)
    for name, text in texts.items():
        row(name, *(1000 * fastest(bnet.loads, change(text), runs=2)[1] for change in LAYOUTS.values()))


def _chain(length):
    links = (f"var X{i}\nP(X{i} | X{i - 1}) {{\n  true  -> 0.9\n  false -> 0.2\n}}\n" for i in range(1, length))
    return "var X0\nP(X0) = 0.5\n" + "".join(links)


def _naive_bayes(word_count, class_count):
    words, classes = [f"w{i}" for i in range(word_count)], [f"c{i}" for i in range(class_count)]
    rows = [f"  {word}, {label} -> poisson({i % 997 / 100})" for i, (word, label) in enumerate(product(words, classes))]
    lines = [f"var Class {{{', '.join(classes)}}}", "P(Class) = uniform", f"index Words {{{', '.join(words)}}}"]
    return "\n".join([*lines, "var Count[Words] real", "P(Count[i] | i, Class) {", *rows, "}"])
