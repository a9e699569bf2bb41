"""The value of information: how much the maximum expected utility rises if something is known sooner."""

from collections.abc import Sequence
from fractions import Fraction

from bnet.errors import QueryError
from bnet.expressions.arithmetic import calculate
from bnet.inference.decisions.problem import Problem
from bnet.inference.decisions.solver import Solver
from bnet.inference.engine import Engine
from bnet.inference.identification import warn_if_unidentified
from bnet.model.evidence import Evidence
from bnet.notation import listing
from bnet.variables import Role


class Information:
    """What can be found out just before an open decision, which by default is the first."""

    def __init__(self, engine: Engine, evidence: Evidence, before: str | None, *, exact: bool) -> None:
        self._engine, self._evidence, self._exact = engine, evidence, exact
        problem = self._problem = Problem(engine, evidence)
        self.decision = _open_decision(problem, before)
        self._position = problem.known_from[self.decision]
        self.expected_utility = Solver(problem, exact=exact).run().expected_utility
        warn_if_unidentified(engine.model, [engine.model.utilities], evidence)

    def candidates(self) -> list[str]:
        """Return the chance variables that the decision does not know, and that could be observed before it."""
        model, later = self._problem.model, set(self._later_decisions)
        for name, family in model.ancestry(model.names).items():
            if not later.isdisjoint(family.parents):
                later.add(name)
        return [name for name in model.names_in_role(Role.CHANCE) if name not in later and not self._is_known(name)]

    def value(self, names: Sequence[str]) -> Fraction:
        """Return the value of observing some variables together. Raise `QueryError` for any that cannot be observed."""
        for name in names:
            self._require_observable(name)
        informed = {name: self._position for name in names if not self._is_known(name)}
        if not informed:
            return Fraction(0)
        problem = Problem(self._engine, self._evidence, informed)
        with_it = Solver(problem, exact=self._exact).run().expected_utility
        gain = calculate(with_it.value, "-", self.expected_utility.value)
        return gain if gain > with_it.error + self.expected_utility.error else Fraction(0)

    @property
    def _later_decisions(self) -> list[str]:
        """The open decisions, from this one on."""
        decisions = self._problem.decisions
        return decisions[decisions.index(self.decision) :]

    def _is_known(self, name: str) -> bool:
        problem = self._problem
        return problem.is_fixed(name) or problem.known_from.get(name, self._position + 1) <= self._position

    def _require_observable(self, name: str) -> None:
        problem = self._problem
        role = problem.model.variable(name).role
        if role is not Role.CHANCE:
            raise QueryError(f"'{name}' is a {role.value}, and only a chance variable has a value of information")
        causes = problem.open_causes([name])
        if too_late := [decision for decision in self._later_decisions if decision in causes]:
            raise QueryError(
                f"'{name}' cannot be known before '{self.decision}': it is a consequence of the decision "
                f"{problem.place_of(too_late[0])}, by {problem.path_text(too_late[0], name)}"
            )


def _open_decision(problem: Problem, name: str | None) -> str:
    """Return the named decision or else the first open one, or raise `QueryError`."""
    if name is not None and problem.model.variable(name).role is not Role.DECISION:
        known = f"; the decisions are {listing(problem.model.decisions)}" if problem.model.decisions else ""
        raise QueryError(f"'{name}' is not a decision{known}")
    if name is not None and name not in problem.decisions:
        raise QueryError(f"'{name}' is imposed by the evidence, so nothing can inform it")
    if not problem.decisions:
        raise QueryError("information has a value only for a decision, and there is no open one")
    return name or problem.decisions[0]
