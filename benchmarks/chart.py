"""Draw docs/performance.svg from the first two tables of docs/performance.md."""

from pathlib import Path

from bnet.render.charts import figure
from bnet.render.colours import COLOURS

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
PANELS = {"All marginals": ["bnet", "Lazy", "Shafer-Shenoy"], "One target": ["bnet", "Lazy", "pgmpy"]}
STYLES = dict(zip(["bnet", "Lazy", "Shafer-Shenoy", "pgmpy"], zip(COLOURS, "os^D", strict=False), strict=True))


def networks(title):
    table = PAGE.read_text(encoding="utf-8").partition(f"### {title}")[2].split("\n\n")[1]
    header, _, *rows, _ = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


with figure(PAGE.with_suffix(".svg"), len(PANELS), 2.6) as panels:
    for axes, (title, engines) in zip(panels, PANELS.items(), strict=True):
        rows = networks(title)
        for engine in engines:
            colour, marker = STYLES[engine]
            times = [float(row[engine].replace(",", "").replace("gave up", "nan")) for row in rows]
            label = engine if engine in ("bnet", "pgmpy") else f"pyAgrum, {engine}"
            axes.plot(times, [row["Network"] for row in rows], marker, color=colour, label=label)
        axes.set(title=title, xscale="log")
        axes.invert_yaxis()
        axes.grid(axis="y", color="0.9")
        axes.legend(loc="upper right", framealpha=1, fontsize="small")
    panels[-1].set_xlabel("milliseconds for one question")
    panels[-1].xaxis.set_major_formatter("{x:g}")
