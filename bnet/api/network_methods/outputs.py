"""The methods of a network that draw it, save it, or hand it to another library."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bnet.api.evidence import listed_names
from bnet.api.network_methods.base import Given, NetworkBase, listed_order
from bnet.formats import registry

if TYPE_CHECKING:
    from bnet.api.pages import Page


class OutputMethods(NetworkBase):
    """Diagrams, pages, files, and the networks of pgmpy and pyAgrum."""

    __slots__ = ()

    def draw(
        self,
        path: str | os.PathLike[str],
        *,
        given: Given = None,
        do: Mapping[str, Any] | None = None,
        show: str | None = None,
        around: str | Sequence[str] = (),
        radius: int = 1,
        order: Sequence[str] | None = None,
    ) -> None:
        """Write a diagram of the network.

        Args:
            path: The .svg, .png, .pdf or .dot file to write.
            show: `"structure"`, `"tables"` or `"posteriors"` or, with decisions, `"policy"` or `"tree"`. The default
                is posteriors with evidence, and else the structure. `"moral"`, `"triangulated"` and `"junction-tree"`
                are the stages of a junction tree, and a query such as `"independent(A, B | C)"` shows its paths.
            around: Variables, to draw only the part near them.
            radius: How many edges count as near.
            order: For a triangulation or a junction tree, the variables to eliminate first. Min-fill orders the rest.
            given, do: See `Network`.

        Raises:
            BnetError: The file cannot be written.
            QueryError, ImpossibleEvidence, TooLarge: See `Network`.

        Example:
            >>> bnet.example("burglary").draw("burglary.svg", given="JohnCalls")
        """
        from bnet.api.drawing import draw

        if show is None and given is not None:
            show = "posteriors"
        evidence, centres, first = self._evidence(given, do), listed_names(around), listed_order(order) or ()
        draw(self._document, self._engine, Path(path), evidence, show, around=centres, radius=radius, order=first)

    def page(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        given: Given = None,
        do: Mapping[str, Any] | None = None,
        around: str | Sequence[str] = (),
        radius: int = 1,
    ) -> "Page | None":
        """Write one HTML file in which a reader clicks on states and sees every posterior change, without Python.

        Args:
            path: The .html file to write. Without one, the page is returned, and a notebook shows it.
            given, do: The evidence that the page opens with. See `Network`.
            around, radius: As for `draw`. The answers still take the rest of the model into account.

        Raises:
            BnetError: The file cannot be written.
            QueryError: The page could not give exact answers for some variable. See also `Network`.
            TooLarge: A click would take too long, or there are too many variables to show.

        Example:
            >>> bnet.example("burglary").page("burglary.html", given="JohnCalls")
        """
        from bnet.api.pages import page

        return page(self._engine, path, self._evidence(given, do), listed_names(around), radius)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that needs no other.

        Args:
            path: A file that ends in .bn, .bif, .xmlbif, .net, .xdsl or .uai, with or without .gz.

        Raises:
            BnetError: The file cannot be written, or its format cannot hold this model.

        Example:
            >>> bnet.example("burglary").save("burglary.bif")
            >>> len(bnet.load("burglary.bif").variables)
            5
        """
        registry.write_document(Path(path), self._document)

    def to_pgmpy(self) -> Any:
        """Return the network as a `DiscreteBayesianNetwork` of pgmpy, or as a `LinearGaussianBayesianNetwork`.

        Raises:
            BnetError: The variables are neither all discrete nor all linear Gaussian, or the CPTs are too large.

        Example:
            >>> list(bnet.example("leukemia").to_pgmpy().edges)
            [('Ill', 'Test')]
        """
        from bnet.formats import peers

        return peers.to_pgmpy(self._document.model)

    def to_pyagrum(self) -> Any:
        """Return the network as a `BayesNet` or an `InfluenceDiagram` of pyAgrum, with full CPTs.

        Raises:
            BnetError: The model cannot be written as discrete CPTs.

        Example:
            >>> bnet.example("burglary").to_pyagrum().size()
            5
        """
        from bnet.formats import peers

        return peers.to_pyagrum(self._document.model)
