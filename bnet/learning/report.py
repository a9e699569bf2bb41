"""What a fit used, and what it could not learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bnet.notation import counted, listing
from bnet.pickling import Pickled


@dataclass(frozen=True, repr=False)
class Report(Pickled):
    """What a fit used: `gaps` counts each variable's missing values, and `hidden` lists the latent variables.

    `unseen` counts the configurations of each variable's parents that never occurred.

    If EM ran, `log_likelihoods` has its objective before each iteration: that includes the prior's counts.
    """

    rows: int
    gaps: Mapping[str, int] = field(default_factory=dict)
    hidden: Sequence[str] = ()
    unseen: Mapping[str, int] = field(default_factory=dict)
    log_likelihoods: Sequence[float] = ()
    converged: bool = True
    _notes: Sequence[str] = ()
    _unit: str = "row"

    def __repr__(self) -> str:
        lines = [f"{counted(self.rows, self._unit)} used"]
        if self.gaps:
            lines.append("gaps: " + listing(f"{count:,} in {name}" for name, count in self.gaps.items()))
        if self.hidden:
            lines.append(f"never observed: {listing(self.hidden)}")
        if self.log_likelihoods:
            ending = "converged" if self.converged else "stopped"
            iterations = counted(len(self.log_likelihoods), "iteration")
            lines.append(f"EM {ending} after {iterations}, at a log-likelihood of {self.log_likelihoods[-1]:,.3f}")
        return "\n".join([*lines, *self._notes])
