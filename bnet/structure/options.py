"""How a structure is to be learned."""

from dataclasses import dataclass

from bnet.errors import QueryError, did_you_mean
from bnet.inference.options import require_positive_or_none, require_whole
from bnet.learning.criteria import AIC, BDEU, BIC, require_score
from bnet.learning.priors import Prior
from bnet.notation import listing

AUTO, HILL_CLIMBING, TREE, TAN = SEARCHES = ("auto", "hill-climbing", "tree", "tan")
SCORES = (BIC, AIC, BDEU)
KINDS = ("categorical", "gaussian", "binned")
MAX_BOOTSTRAP = 10_000
_MAX_ESS = 1e6


@dataclass(frozen=True)
class SearchOptions:
    """The options of `bnet.learn` that do not name columns, and its target. A wrong one raises QueryError."""

    search: str
    score: str
    target: str | None
    max_parents: int | None
    ess: float
    bootstrap: int
    seconds: float | None
    seed: int

    def __post_init__(self) -> None:
        if self.search not in SEARCHES:
            hint = did_you_mean(str(self.search), SEARCHES) or f"; the searches are {listing(SEARCHES)}"
            raise QueryError(f"there is no search '{self.search}'{hint}")
        require_score(self.score, SCORES)
        if self.search == TAN and self.target is None:
            raise QueryError("the search 'tan' needs a target: the column of the classes")
        if self.search != TAN and self.target is not None:
            raise QueryError("a target is for the search 'tan'; any other network can predict each of its columns")
        if self.max_parents is not None:
            require_whole("max_parents", self.max_parents, least=1 if self.search == TAN else 0)
        Prior(ess=self.ess)  # Refuses a wrong value.
        if self.ess and not 1 / _MAX_ESS <= self.ess <= _MAX_ESS:
            raise QueryError(f"ess must be 0, or between 1e-6 and 1e6, not {self.ess!r}")
        if self.score == BDEU and self.ess == 0:
            raise QueryError("the score 'bdeu' needs an ess above 0")
        require_whole("bootstrap", self.bootstrap)
        if self.bootstrap > MAX_BOOTSTRAP:
            raise QueryError(f"bootstrap can be at most {MAX_BOOTSTRAP:,}")
        require_positive_or_none("seconds", self.seconds)
        require_whole("seed", self.seed)
