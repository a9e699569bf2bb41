"""The bucket tree of an elimination order (Dechter's bucket elimination), without any numbers.

Each variable of the order has a bucket. A factor goes into the bucket of its first variable in the order. To
eliminate a variable, multiply what its bucket holds and sum the variable out. The result, a message, goes into the
bucket of its own first variable. Whatever has no variable left to eliminate goes to the root.
"""

from collections.abc import Collection, Iterable, Sequence


class Bucket:
    """The factors and the messages that are multiplied to eliminate one variable."""

    __slots__ = ("children", "factors", "separator")

    def __init__(self) -> None:
        # The positions, among the tree's scopes, of the factors that start here.
        self.factors: list[int] = []
        # The variables whose buckets send their messages here, in the order of elimination.
        self.children: list[int] = []
        # The variables of this bucket's message that are still to be eliminated.
        self.separator: set[int] = set()


class BucketTree:
    """The buckets of some factors, given by their scopes.

    `buckets` maps each variable to its bucket, in the order of elimination, so children come before their parents.
    Variables outside the order are in no separator: the caller either keeps them or holds them fixed.
    """

    def __init__(self, scopes: Iterable[Collection[int]], order: Sequence[int]) -> None:
        self.buckets = {variable: Bucket() for variable in order}
        self.root = Bucket()
        self._rank = {variable: rank for rank, variable in enumerate(order)}

        for factor, scope in enumerate(scopes):
            to_eliminate = [variable for variable in scope if variable in self._rank]
            bucket = self._first_bucket(to_eliminate)
            bucket.factors.append(factor)
            bucket.separator.update(to_eliminate)

        for variable, bucket in self.buckets.items():
            bucket.separator.discard(variable)
            parent = self._first_bucket(bucket.separator)
            parent.children.append(variable)
            parent.separator.update(bucket.separator)

    def _first_bucket(self, variables: Collection[int]) -> Bucket:
        """Return the bucket of the variable that is eliminated first, or the root if there are no variables."""
        if not variables:
            return self.root
        return self.buckets[min(variables, key=self._rank.__getitem__)]
