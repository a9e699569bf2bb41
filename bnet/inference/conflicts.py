"""Finds a minimal set of findings that cannot hold together."""

from collections.abc import Callable, Sequence


def minimal_conflict(names: Sequence[str], is_impossible: Callable[[Sequence[str]], bool]) -> list[str]:
    """Return an impossible subset of `names` from which none can be dropped. `names` itself must be impossible.

    Halving (Junker's QuickXplain) takes a number of tests that is logarithmic in `len(names)`.
    """

    def needed(settled: list[str], candidates: list[str], settled_grew: bool) -> list[str]:
        """Return the candidates that a conflict needs in addition to the `settled` names."""
        if settled_grew and is_impossible(settled):
            return []
        if len(candidates) <= 1:
            return candidates
        middle = len(candidates) // 2
        first, second = candidates[:middle], candidates[middle:]
        from_second = needed(settled + first, second, settled_grew=True)
        from_first = needed(settled + from_second, first, settled_grew=bool(from_second))
        return from_first + from_second

    return needed([], list(names), settled_grew=False)
