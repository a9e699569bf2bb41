"""The last steps of a worked solution for an expected value, a standard deviation or a quantile."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from bnet.analysis.document import Block, Cells, Grid, Heading, line
from bnet.analysis.workings import MAX_ROWS
from bnet.expressions.arithmetic import calculate, derived_from
from bnet.inference.summaries import Outcome, mean, variance
from bnet.model.queries import Summary
from bnet.notation import counted


def summary_working(query: Summary, outcomes: Sequence[Outcome]) -> Iterator[Block]:
    """Yield the table and the sums that lead from the distribution of a quantity to the answer."""
    if query.kind == "quantile":
        cumulative = list(accumulate(probability for _, probability in outcomes))
        reached = sum(1 for total in cumulative if total < query.level)
        rows: list[Cells] = [[*outcome, total] for outcome, total in zip(outcomes, cumulative, strict=True)]
        yield Heading("Add up the probabilities, from the least value")
        yield _table(["value", "probability", "cumulative"], rows, first=max(reached + 2 - MAX_ROWS, 0))
        yield line("The quantile is the first value whose cumulative probability reaches ", query.level, ".")
        return

    centre = mean(outcomes)
    rows = [[value, probability, calculate(value, "*", probability)] for value, probability in outcomes]
    yield Heading("Weigh each value by its probability")
    yield _table(["value", "probability", "value × probability"], rows)
    yield line("The last column adds up to the expected value, ", centre, ".")
    if query.kind == "sd":
        squares = [derived_from([centre], (value - centre) ** 2) for value, _ in outcomes]
        rows = [
            [value, square, calculate(square, "*", p)] for (value, p), square in zip(outcomes, squares, strict=True)
        ]
        yield Heading("Weigh each squared distance from the expected value")
        yield _table(["value", "squared distance", "squared distance × probability"], rows)
        yield line(
            "The last column adds up to the variance, ", variance(outcomes), ", whose square root is the answer."
        )


def _table(header: Sequence[str], rows: list[Cells], first: int = 0) -> Grid:
    """Return as many rows as fit, from the `first`, and one more that counts the others."""
    shown = rows[first : first + MAX_ROWS]
    if len(shown) < len(rows):
        shown.append([f"and {counted(len(rows) - len(shown), 'other value')}"])
    return Grid(header, shown)
