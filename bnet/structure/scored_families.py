"""The families that a search has scored so far, in the form that `kernels.windows` takes."""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.windows import Scored
from bnet.structure.cases import Families
from bnet.structure.scores import Scorer

# The order of a group's families.
_UNCHANGED, _REMOVAL, _ADDITION = range(3)


class ScoredFamilies:
    """Scores each family's neighbours once, and keeps those that could be of use. Families keep their numbers.

    An addition that lowers the score is of no use, since the family without it is possible wherever it is.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        # The group of each family whose neighbours are scored, by its child and the bits of its parents.
        self._groups: dict[tuple[int, bytes], int] = {}
        # For each group: its child, its number of parents, those parents, and its number of families. For each family:
        # its change and its score.
        self._arrays: list[list[Array]] = [[] for _ in range(6)]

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
        parts = (children, parent_counts, changes[is_removal], family_counts, changes[order], kept_scores[order])
        for arrays, part in zip(self._arrays, parts, strict=True):
            arrays.append(part)

    def arrays(self) -> Scored:
        """Return all that is kept."""
        self._arrays = [[np.concatenate(arrays)] for arrays in self._arrays]
        children, parent_counts, parents, family_counts, changes, scores = (joined for (joined,) in self._arrays)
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
