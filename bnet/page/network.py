"""A part of a model as the factors and the plans that a page's script runs."""

import math
from typing import Any

import numpy as np

from bnet.errors import warn
from bnet.model.decisions import first_known
from bnet.page import plans
from bnet.page.continuous import Continuous, require_discrete_parents, work_of_component
from bnet.page.factors import Factors
from bnet.page.limits import MAX_SHOWN_STATES, MAX_VARIABLES, MAX_WORK, require_at_most, require_little_work
from bnet.page.parts import Part
from bnet.page.utilities import split_utilities
from bnet.variables import Role


class PlannedNetwork:
    """The shown variables and their ancestors, with each template unrolled for so many `steps`.

    Making one raises `NotExact` if some variable cannot be treated exactly, and may raise `TooLarge`.

    Attributes:
        positions: The position of each named variable in the page's list of them.
        work: The entries of tables that one click fills, which may be over the limit.
    """

    def __init__(self, part: Part, steps: int) -> None:
        self._part, self.steps = part, steps
        self.model, self._terms = split_utilities(part.model)
        self._shown = [*part.names, *part.members(steps)]
        in_terms = [name for terms in self._terms.values() for term in terms for name in term.scope]
        without_terms = [name for name in self._shown if name not in self._terms]
        require_at_most(sum(len(self.model.states(name)) for name in without_terms), MAX_SHOWN_STATES, "bars")
        self._families = self.model.ancestry([*without_terms, *in_terms, *part.evidence.findings])
        require_at_most(len(self._families), MAX_VARIABLES, "variables in its plan")
        self.positions = {name: position for position, name in enumerate({**self._families, **self._terms})}

        self._factors = factors = Factors()
        self._continuous = Continuous(self.model, self._families, factors)
        for name in self._families:
            self._add_variable(name)
        self._components = [(names, factors.add_factor(scope)) for names, scope in self._continuous.components()]
        self._term_factors = {
            term: factors.add_factor([factors.numbers[name] for name in term.scope])
            for terms in self._terms.values()
            for term in terms
        }

        self._decision_plan = self._plan_decisions() if self.model.decisions else plans.Plan([], 0)
        # The other plans take each policy as a factor over its whole bucket.
        for bucket in self._decision_plan.buckets:
            if bucket["maximises"]:
                factors.set_policy_scope(bucket["scope"])
        # The diagram is solved as it stands, and again under each option.
        solutions = 1 + sum(len(self.model.states(name)) for name in self.model.decisions)
        self.work = solutions * self._decision_plan.work
        self.work += sum(work_of_component(len(names), self._entries(factor)) for names, factor in self._components)
        require_little_work(self.work)
        self._marginal_plan = plans.marginal_plan(factors)
        self.work += self._marginal_plan.work

    @property
    def can_filter(self) -> bool:
        """Whether the plan is small enough to run once for each step."""
        return self.steps * self.work <= MAX_WORK

    def as_data(self) -> dict[str, Any]:
        """Return all that the script needs for inference, or raise `TooLarge`."""
        require_little_work(self.work)
        in_equations = sum(equation["rows"].size for equation in self._continuous.equations.values())
        in_terms = sum(map(self._entries, self._term_factors.values()))
        return {
            **self._factors.as_data(in_equations + in_terms),
            "variables": list(map(self._variable_data, self.positions)),
            "components": [
                {"members": [self.positions[name] for name in names], "factor": factor}
                for names, factor in self._components
            ],
            "decisions": [self.positions[name] for name in self.model.decisions],
            "canFilter": self.can_filter,
            "marginalPlan": self._marginal_plan.buckets,
            "decisionPlan": self._decision_plan.buckets,
            "explanationPlan": self._explanation_buckets(),
        }

    def _add_variable(self, name: str) -> None:
        model, factors, family = self.model, self._factors, self._families[name]
        cpd = family.learned(name)
        if not model.states(name):
            self._continuous.add(name)
            return
        require_discrete_parents(model, name)
        size = len(model.states(name))
        if model.variable(name).role is Role.DECISION:
            factors.numbers[name] = factors.add_decision(size)
        else:
            factors.numbers[name] = factors.add_cpd(cpd, size, [factors.numbers[parent] for parent in family.parents])
        require_at_most(len(factors.sizes), MAX_VARIABLES, "variables in its plan")

    def _plan_decisions(self) -> plans.Plan:
        numbers = self._factors.numbers
        known_from = {numbers[name]: position for name, position in first_known(self.model).items()}
        return plans.decision_plan(self._factors, [numbers[name] for name in self.model.decisions], known_from)

    def _explanation_buckets(self) -> list[dict[str, Any]] | None:
        """Return the plan for the likeliest explanation or, with a warning, None if it is too large."""
        numbers = self._factors.numbers
        explained = [numbers[name] for name in self._shown if name in numbers]
        plan = plans.explanation_plan(self._factors, explained, self._marginal_plan)
        if plan.work <= MAX_WORK:
            return plan.buckets
        warn(
            "this page will have no likeliest explanation, whose plan is over the limit of "
            f"{MAX_WORK:,} table entries; all its other answers are there"
        )
        return None

    def _entries(self, factor: int) -> int:
        return math.prod(self._factors.sizes[variable] for variable in self._factors.scopes[factor])

    def _variable_data(self, name: str) -> dict[str, Any]:
        model, family = self.model, self.model.family(name)
        variable = model.variable(name)
        is_in_plan = name in self._families
        data: dict[str, Any] = {
            "name": self._part.title(name),
            "role": variable.role.value,
            "states": variable.states if is_in_plan else (),
            "parents": [self.positions[parent] for parent in family.parents if parent in self.positions],
        }
        if name in self._factors.numbers:
            data["factor"] = self._factors.own_factors[self._factors.numbers[name]]
        if equation := self._continuous.equations.get(name):
            parents = [self.positions[parent] for parent in equation["parents"]]
            data["equation"] = {**equation, "parents": parents, "rows": equation["rows"].tolist()}
        if name in self._terms:
            data["terms"] = [
                {"factor": self._term_factors[term], "values": np.asarray(term.values)[0].ravel().tolist()}
                for term in self._terms[name]
            ]
        if family.joint_with:
            data["isInJointTable"] = True
        return data
