"""Layout of DOT as a picture, by the Graphviz that pygraphviz bundles. No system Graphviz is needed."""

import subprocess
import sys
from pathlib import Path

from bnet.errors import BnetError
from bnet.files import write_file

FORMATS = ("svg", "png", "pdf", "dot")

# A process of its own can be stopped by Ctrl-C, is safe from any thread, and keeps fontconfig quiet.
_LAYOUT_SCRIPT = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
if sys.argv[1] == "png":
    graph.graph_attr.update(dpi=144, size="80,80")
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))
"""


def image(dot: str, format: str) -> bytes:
    """Return a DOT graph as the content of a file in one of `FORMATS`."""
    if format == "dot":
        return dot.encode()
    # With -P, no module in the working directory can take the place of pygraphviz.
    command = [sys.executable, "-P", "-c", _LAYOUT_SCRIPT, format]
    process = subprocess.run(command, input=dot.encode(), capture_output=True)
    if process.returncode:
        messages = process.stderr.decode(errors="replace").strip()
        last_line = messages.split("\n")[-1]
        raise BnetError(f"Graphviz could not draw the diagram: {last_line or 'it stopped'}")
    return process.stdout


def write_image(path: Path, dot: str) -> None:
    """Write a DOT graph to a file, in the format that its extension names."""
    format = path.suffix.lower().removeprefix(".")
    if format not in FORMATS:
        raise BnetError(f"cannot draw to {path}; its name must end in .svg, .png, .pdf or .dot")
    write_file(path, image(dot, format))
