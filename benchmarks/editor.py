"""How soon the language server's diagnostics reach an editor."""

import random
import statistics
import tempfile
import time
from itertools import product
from pathlib import Path

from benchmarks.harness import heading, row, timed

VARIABLES = 500
EDITS = 20
STATES = ["low", "mid", "high"]


def editor(folder):
    """Time diagnostics on models of 500 variables, through a client of the language server."""
    heading(
        f"Diagnostics on {VARIABLES} variables, in ms",
        *("Model", "Lines", "First open", "Edit a number", "Type a new variable", "Slowest edit"),
    )
    models = {
        "Tables of plain numbers": model_text(plain_table),
        "Rows with `*`, percentages and named states": model_text(named_table),
        "Rows as statements": model_text(row_statements),
        "Noisy-OR": model_text(noisy_or),
        "Linear Gaussian": model_text(linear_gaussian),
        "Plain, with a brace left open": model_text(plain_table).replace("\n}\n", "\n", 1),
        "Plain, with 200 `expect` lines": model_text(plain_table) + expect_lines(200),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in models.items():
            row(name, text.count("\n"), *_milliseconds(Path(scratch) / "model.bn", text))


def _milliseconds(path, text):
    """Return the time of the first diagnostics in a new server, the medians of two kinds of edit, and the slowest."""
    from tests.lsp.client import Editor

    with Editor() as client:

        def diagnose(new_text):
            client.write(path, new_text)
            client.diagnostics(path)

        def milliseconds(new_text):
            seconds = timed(diagnose, new_text).seconds
            time.sleep(0.3)  # The `expect` lines start in such a pause, so the next edit meets them running.
            return 1000 * seconds

        first = milliseconds(text)
        middle = text.index(f"var X{VARIABLES // 2}")
        digit = text.index("1", text.index(") ", middle))
        numbers = [milliseconds(f"{text[:digit]}{edit % 8 + 2}{text[digit + 1 :]}") for edit in range(EDITS)]
        # Most of these keystrokes leave a syntax error.
        line = "var New {a, b}; P(New | X0) = ?"
        typing = [milliseconds(f"{text[:middle]}{line[: end + 1]}\n{text[middle:]}") for end in range(len(line))]
    return first, statistics.median(numbers), statistics.median(typing), max(numbers + typing)


def model_text(family_lines):
    """Return a model in which each variable has one to three parents, among the twelve before it."""
    generator, lines = random.Random(0), []
    for number in range(VARIABLES):
        earlier = [f"X{other}" for other in range(max(0, number - 12), number)]
        parents = generator.sample(earlier, min(number, generator.choice([1, 2, 2, 3])))
        lines += family_lines(f"X{number}", parents, generator)
    return "\n".join(lines) + "\n"


def plain_table(name, parents, generator):
    """Return a variable with three states, and a row of decimals for each configuration."""
    rows = []
    for states in product(STATES, repeat=len(parents)):
        low, mid = generator.randint(10, 45), generator.randint(10, 45)
        rows.append((states, f"[{low / 100}, {mid / 100}, {(100 - low - mid) / 100}]"))
    return _table(name, parents, rows)


def named_table(name, parents, generator):
    """Return a variable with three states, and rows that the compiler cannot decode in bulk."""
    patterns = [*product(["low", "high"], repeat=len(parents)), "*" * len(parents)]
    entry = "{{low: {}%, mid: {}%, high: rest}}"
    rows = [(states, entry.format(generator.randint(10, 19), generator.randint(10, 19))) for states in patterns]
    return _table(name, parents, rows)


def row_statements(name, parents, generator):
    """Return a Boolean variable, and a statement for each configuration."""
    lines = [f"var {name}"]
    for signs in product(["", "~"], repeat=len(parents)):
        given = ", ".join(sign + parent for sign, parent in zip(signs, parents, strict=True))
        lines.append(f"P({name}{' | ' if parents else ''}{given}) = {generator.randint(100, 199) / 1000}")
    return lines


def noisy_or(name, parents, generator):
    """Return a Boolean variable that each parent may cause."""
    if not parents:
        return row_statements(name, parents, generator)
    causes = "".join(f"{parent}: {generator.randint(100, 199) / 1000}, " for parent in parents)
    return [f"var {name}", f"P({name} | {', '.join(parents)}) = noisy_or({causes}leak: 0.01)"]


def linear_gaussian(name, parents, generator):
    """Return a continuous variable whose mean is a weighted sum of its parents."""
    terms = "".join(f" + {generator.randint(100, 199) / 1000} * {parent}" for parent in parents)
    return [f"var {name} real", f"P({name}{' | ' if parents else ''}{', '.join(parents)}) = normal(1{terms}, 2)"]


def expect_lines(count):
    """Return `expect` lines that each need inference."""
    return "".join(f"expect P(X{number} = low | X{number + 1} = high) < 0.9\n" for number in range(count))


def _table(name, parents, rows):
    declaration = f"var {name} {{{', '.join(STATES)}}}"
    if not parents:
        return [declaration, f"P({name}) = {rows[0][1]}"]
    lines = [f"  {', '.join(states)} -> {entry}" for states, entry in rows]
    return [declaration, f"P({name} | {', '.join(parents)}) {{", *lines, "}"]
