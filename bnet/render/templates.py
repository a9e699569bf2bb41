"""The views of a template: two diagrams of the model, and two charts of what it infers from a sequence."""

from bnet.model.dag import Template
from bnet.render.sequences import plot_beliefs, plot_trellis
from bnet.render.slices import slices_digraph
from bnet.render.state_diagrams import states_digraph

__all__ = ["TEMPLATE_VIEWS", "plot_beliefs", "plot_trellis", "template_dot"]

TEMPLATE_VIEWS = ("states", "slices", "posteriors", "trellis")


def template_dot(template: Template, view: str | None) -> str:
    """Return a template's `states` or `slices` in the DOT language. By default, it is drawn as it was written."""
    if view is None:
        view = "states" if template.diagram else "slices"
    digraph = slices_digraph(template) if view == "slices" else states_digraph(template)
    return str(digraph.source)
