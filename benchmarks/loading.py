"""Loading large models, beside pyAgrum's reader, and in several layouts of the same text."""

from itertools import product
from pathlib import Path

from benchmarks.harness import fastest, heading, row, unzipped

NETWORKS = ["pathfinder", "diabetes", "munin"]
# No name in these models holds a space, so plain replacement changes only the layout.
LAYOUTS = {
    "As saved": lambda text: text,
    "Tabs": lambda text: text.replace("  ", "\t").replace(" ", "\t"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "Comments": lambda text: text.replace("\n", " # a comment\n\n"),
    "One line": lambda text: text.replace("\n", "; "),
}


def loading(folder):
    """Time the loading of large networks from BIF and from .bn, beside pyAgrum's BIF reader."""
    import pyagrum

    import bnet

    texts = {"chain of 20,000": chain_text(20_000), "50,000 Poisson rows": naive_bayes_text(5_000, 10)}
    heading("Loading, in ms", "Network", "pyAgrum, BIF", "bnet, BIF", "Ratio", "bnet, .bn", "Ratio")
    for name in NETWORKS:
        with unzipped(folder / f"{name}.bif.gz") as bif_path:
            bn_path = Path(bif_path).with_suffix(".bn")
            bnet.load(bif_path).save(bn_path)
            texts[name] = bn_path.read_text(encoding="utf-8")
            agrum_ms = 1000 * fastest(pyagrum.loadBN, bif_path).seconds
            bif_ms = 1000 * fastest(bnet.load, bif_path).seconds
            bn_ms = 1000 * fastest(bnet.load, bn_path).seconds
        row(name, agrum_ms, bif_ms, bif_ms / agrum_ms, bn_ms, bn_ms / agrum_ms)
    _compare_layouts(texts)


def _compare_layouts(texts):
    """Print the time to load each model in each layout. `texts` maps a model's name to its `.bn` text."""
    import bnet

    heading("Loading .bn in other layouts, in ms", "Network", *LAYOUTS)
    for name, text in texts.items():
        calls = [fastest(bnet.loads, lay_out(text), runs=2) for lay_out in LAYOUTS.values()]
        row(name, *(1000 * call.seconds for call in calls))


def chain_text(length):
    """Return the `.bn` text of a chain of Boolean variables."""
    lines = ["var X0", "P(X0) = 0.5"]
    for number in range(1, length):
        lines += [f"var X{number}", f"P(X{number} | X{number - 1}) {{", "  true  -> 0.9", "  false -> 0.2", "}"]
    return "\n".join(lines) + "\n"


def naive_bayes_text(word_count, class_count):
    """Return the `.bn` text of a naive Bayes model, with a Poisson distribution for each word in each class."""
    words = [f"w{number}" for number in range(word_count)]
    classes = [f"c{number}" for number in range(class_count)]
    lines = [
        f"var Class {{{', '.join(classes)}}}",
        "P(Class) = uniform",
        f"index Words {{{', '.join(words)}}}",
        "var Count[Words] real",
        "P(Count[i] | i, Class) {",
    ]
    for number, (word, label) in enumerate(product(words, classes)):
        # The rates vary, so that the rows are not all the same text.
        rate = number % 997 / 100
        lines.append(f"  {word}, {label} -> poisson({rate})")
    lines.append("}")
    return "\n".join(lines)
