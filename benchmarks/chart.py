"""Draw docs/performance.svg from the first two tables of docs/performance.md."""

from pathlib import Path

from bnet.render.charts import figure
from bnet.render.colours import COLOURS

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
# The title of each table, and the columns to draw from it.
PANELS = {"All marginals": ["bnet", "Lazy", "Shafer-Shenoy"], "One target": ["bnet", "Lazy", "pgmpy"]}
# The label, colour and marker of each column.
STYLES = {
    "bnet": ("bnet", COLOURS[0], "o"),
    "Lazy": ("pyAgrum, Lazy", COLOURS[1], "s"),
    "Shafer-Shenoy": ("pyAgrum, Shafer-Shenoy", COLOURS[2], "^"),
    "pgmpy": ("pgmpy", COLOURS[3], "D"),
}


def main():
    """Draw a panel for each table, with a row for each network."""
    with figure(PAGE.with_suffix(".svg"), len(PANELS), 2.6) as panels:
        for axes, (title, engines) in zip(panels, PANELS.items(), strict=True):
            rows = _read_table(title)
            networks = [row["Network"] for row in rows]
            for engine in engines:
                label, colour, marker = STYLES[engine]
                times = [_number(row[engine]) for row in rows]
                axes.plot(times, networks, marker, color=colour, label=label)
            axes.set(title=title, xscale="log")
            axes.invert_yaxis()
            axes.grid(axis="y", color="0.9")
            axes.legend(loc="upper right", framealpha=1, fontsize="small")
        panels[-1].set_xlabel("milliseconds for one question")
        panels[-1].xaxis.set_major_formatter("{x:g}")


def _read_table(title):
    """Return each network's row of the table under a heading, as a dictionary from column to cell."""
    section = PAGE.read_text(encoding="utf-8").partition(f"### {title}")[2]
    table = section.split("\n\n")[1]
    header, _rule, *rows, _geometric_mean = (_cells(line) for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def _cells(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]


def _number(cell):
    return float("nan") if cell == "gave up" else float(cell.replace(",", ""))


if __name__ == "__main__":
    main()
