"""The families that a search has scored so far, in the form that `kernels.windows` takes."""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.windows import Scored
from bnet.structure.cases import Families
from bnet.structure.scores import Scorer

# The order of a group's families.
_UNCHANGED, _REMOVAL, _ADDITION = range(3)


class _Groups(NamedTuple):
    """The child of each group and its numbers of parents and of families, and then those parents and families."""

    children: Array
    parent_counts: Array
    family_counts: Array
    parents: Array
    changes: Array
    scores: Array


class ScoredFamilies:
    """Scores each family's neighbours once, and keeps those that could be of use. Families keep their numbers.

    An addition that lowers the score is of no use, since the family without it is possible wherever it is.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        # The group of each family whose neighbours are scored, by its child and the bits of its parents.
        self._groups: dict[tuple[int, bytes], int] = {}
        self._parts: list[_Groups] = []

    def expand(self, asked: Families) -> Array:
        """Score the neighbours of any of the families that are new, and return the group of each."""
        keys = _keys(asked)
        new = list({key: position for position, key in enumerate(keys) if key not in self._groups}.values())
        if new:
            self.neighbours(Families(asked.children[new], asked.are_parents[new]))
        return np.array([self._groups[key] for key in keys])

    def neighbours(self, asked: Families) -> Array:
        """Return `Scorer.neighbours` of some different families, and keep what is new."""
        scores = self._scorer.neighbours(asked)
        new = []
        for position, key in enumerate(_keys(asked)):
            if key not in self._groups:
                self._groups[key] = len(self._groups)
                new.append(position)
        self._keep(asked.children[new], asked.are_parents[new], scores[new])
        return scores

    def _keep(self, children: Array, are_parents: Array, scores: Array) -> None:
        rows = np.arange(len(children))
        is_kept = are_parents | (scores > scores[rows, children][:, None] + self._scorer.tolerance)
        is_kept[rows, children] = True
        groups, changes = np.nonzero(is_kept)
        is_removal = are_parents[groups, changes]
        kinds = np.where(is_removal, _REMOVAL, _ADDITION)
        kinds[changes == children[groups]] = _UNCHANGED
        kept_scores = scores[groups, changes]
        order = np.lexsort((np.where(is_removal, 0, -kept_scores), kinds, groups))
        parent_counts, family_counts = (np.bincount(each, minlength=len(rows)) for each in (groups[is_removal], groups))
        self._parts.append(
            _Groups(children, parent_counts, family_counts, changes[is_removal], changes[order], kept_scores[order])
        )

    def arrays(self) -> Scored:
        """Return all that is kept."""
        self._parts = [_Groups(*map(np.concatenate, zip(*self._parts, strict=True)))]
        children, parent_counts, family_counts, parents, changes, scores = self._parts[0]
        return Scored(
            group_starts=_starts(np.bincount(children)),
            groups=children.argsort(kind="stable"),
            children=children,
            parent_starts=_starts(parent_counts),
            parents=parents,
            family_starts=_starts(family_counts),
            group_of=np.repeat(np.arange(len(children)), family_counts),
            changes=changes,
            scores=scores,
        )


def _keys(asked: Families) -> list[tuple[int, bytes]]:
    return list(zip(asked.children.tolist(), map(bytes, np.packbits(asked.are_parents, axis=1)), strict=True))


def _starts(lengths: Array) -> Array:
    return np.concatenate([[0], lengths.cumsum()])
