"""The public function `learn`. What it needs is slow to import, so that waits until it is called."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bnet.api.static import Network


def learn(
    table: Any,
    *,
    search: str = "auto",
    score: str = "bic",
    target: str | None = None,
    require: Iterable[tuple[str, str]] = (),
    forbid: Iterable[tuple[str, str]] = (),
    tiers: Iterable[str | Sequence[str]] = (),
    max_parents: int | None = None,
    ignore: str | Iterable[str] = (),
    kinds: Mapping[str, str] | None = None,
    ess: float = 1,
    bootstrap: int = 0,
    seconds: float | None = None,
    seed: int = 0,
) -> Network:
    """Return a network whose graph and tables are learned from data. Its `report` says how each column was treated.

    Rows with missing values are kept, by structural EM. Ctrl-C ends the search, and returns the best network so far.

    Args:
        table: The data, as for `Network.fit`.
        search: `"auto"`, which leaves the local optima of `"hill-climbing"`; `"tree"` for a Chow-Liu tree; or `"tan"`
            for tree-augmented naive Bayes.
        score: `"bic"`, `"aic"` or, if no column is gaussian, `"bdeu"`.
        target: The column of the classes, for `"tan"`.
        require: Pairs of a parent and a child that the graph must have as edges.
        forbid: Such pairs that it must not have.
        tiers: Lists of columns, in order of time. No edge leads from a later tier to an earlier one.
        max_parents: The most parents of any variable.
        ignore: Columns to leave out.
        kinds: A mapping from columns to `"categorical"`, `"gaussian"` or `"binned"`, in place of bnet's guess.
        ess: The equivalent sample size of the BDeu prior that smooths the CPTs, and of the score `"bdeu"`.
        bootstrap: The number of resampled tables to learn from again, which gives each edge a strength.
        seconds: A limit on the time, after which the best network so far is returned.
        seed: The seed of the search, of the estimates of missing values, and of the bootstrap.

    Raises:
        DataError: The table cannot be read, or has fewer than two rows, or no column of use.
        QueryError: An option is wrong, or the constraints contradict each other.
        TooLarge: The table has too many columns, or the required parents would make a table too large.

    Example:
        >>> cases = bnet.example("burglary").sample(50_000, seed=1)
        >>> sorted(bnet.learn(cases).graph.predecessors("Alarm"))
        ['Burglary', 'Earthquake']
    """
    from bnet.api.structure_jobs import StructureJob
    from bnet.structure.options import SearchOptions

    options = SearchOptions(
        search, score, target=target, max_parents=max_parents, ess=ess, bootstrap=bootstrap, seconds=seconds, seed=seed
    )
    job = StructureJob(table, options, require=require, forbid=forbid, tiers=tiers, ignore=ignore, kinds=kinds or {})
    return job.network()
