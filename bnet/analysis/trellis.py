"""The worked solution of a query about a template: the tables of the forward-backward and Viterbi algorithms.

Each entry is found by a query to the engine, so the tables suit any template and can be exact.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import product

from bnet.analysis.document import Block, Cells, Grid, Heading, line
from bnet.analysis.subjects import Subject
from bnet.analysis.workings import as_fraction, as_shown
from bnet.inference.likeliest import likeliest_states
from bnet.inference.options import Options
from bnet.model.dag import Model, Template
from bnet.model.evidence import finding_text
from bnet.model.findings import Findings, in_states
from bnet.notation import as_fractions, counted, listing

_MAX_STEPS = 12
_MAX_STATES = 16


class Trellis:
    """A table with a row for each step, and a column for each joint state of a template's interface.

    The interface consists of the variables that have a child in a later step. `step_of` gives the step of each
    target and each finding.
    """

    def __init__(self, subject: Subject, interface: Sequence[str], step_of: dict[str, int], options: Options) -> None:
        self._engine = subject.engine
        self._findings = subject.findings
        self._options = options
        self._interface = [subject.engine.model.declarations[name] for name in interface]
        self._step_of = step_of

    @classmethod
    def of(cls, subject: Subject, options: Options) -> "Trellis | None":
        """Return a trellis if the query has findings, and is wholly about one template that has few states."""
        model = subject.engine.model
        step_of = {}
        owners: set[tuple[Template, str] | None] = set()
        for name in (*subject.targets, *subject.findings):
            plate, step = model.locate(name)
            step_of[name] = step or 0
            in_template = model.template_variables.get(plate.name)
            owners.add((in_template.template, in_template.prefix) if in_template else None)
        if not subject.findings or len(owners) != 1:
            return None
        (owner,) = owners
        if owner is None:
            return None

        template, prefix = owner
        # An outside parent links all the steps, so a row does not follow from the row before.
        if template.outside_parents:
            return None
        # With a longer lag, a row does not follow from the row before, and the interface does not screen off the past.
        if any(family.longest_lag > 1 for family in template.model.families.values()):
            return None
        interface = [prefix + name for name in _interface(template.model)]
        state_count = math.prod(len(model.declarations[name].states) for name in interface)
        if not interface or state_count > _MAX_STATES:
            return None
        return cls(subject, interface, step_of, options)

    def forward_backward(self, targets: Sequence[str]) -> Iterator[Block]:
        """Yield the forward table and, if there is evidence after a target, the backward table."""
        yield Heading("The trellis, forwards")
        yield line("An entry is P(the state at that step, and the evidence up to it).")
        yield line(
            "It is the sum over the row before of entry × transition, times the likelihood of the step's evidence."
        )
        yield from self._table(self._forward_row)

        last_observed = max(self._step_of[name] for name in self._findings)
        if any(self._step_of[name] < last_observed for name in targets):
            yield Heading("The trellis, backwards")
            yield line(
                "An entry is P(the later evidence | the state at that step), or is blank if the state is ruled out."
            )
            yield line(
                "A state's forward entry times its backward entry is its joint probability with all the evidence."
            )
            yield from self._table(self._backward_row)

    def viterbi(self) -> Iterator[Block]:
        """Yield the table of the best path to each state."""
        yield Heading("The trellis of the best paths")
        yield line("An entry is the probability of the best path to that state, with the evidence up to it.")
        yield line("It is the largest over the row before of entry × transition, times the likelihood of the evidence.")
        yield from self._table(self._viterbi_row)

    def _table(self, row_at: Callable[[int], Sequence[Fraction | str]]) -> Iterator[Block]:
        """Yield a table of the first steps, each with its evidence and the entries that `row_at` gives."""
        step_count = max(self._step_of.values()) + 1
        rows: list[Cells] = []
        for step in range(min(step_count, _MAX_STEPS)):
            observed = [name for name in self._findings if self._step_of[name] == step]
            evidence = [finding_text(self._engine.model, name, self._findings[name]) for name in observed]
            rows.append([str(step), listing(evidence, 3), *row_at(step)])
        joint_states = product(*(variable.states for variable in self._interface))
        yield Grid(["step", "evidence", *(", ".join(states) for states in joint_states)], rows)
        if step_count > len(rows):
            yield line(f"... and so on, for {counted(step_count - len(rows), 'more step')}.")

    def _interface_at(self, step: int) -> list[str]:
        return [variable.member(step) for variable in self._interface]

    def _findings_up_to(self, step: int) -> Findings:
        return {name: finding for name, finding in self._findings.items() if self._step_of[name] <= step}

    def _joint(self, step: int, findings: Findings) -> list[Fraction]:
        """Return P(the state at a step, and the findings) for each state."""
        posterior, evidence_probability = self._engine.posterior(self._interface_at(step), findings, self._options)
        total = as_fraction(evidence_probability)
        return [probability * total for probability in as_fractions(posterior.tolist())]

    def _forward_row(self, step: int) -> list[Fraction]:
        """Return P(the state at a step, and the evidence up to it) for each state."""
        return self._joint(step, self._findings_up_to(step))

    def _backward_row(self, step: int) -> list[Fraction | str]:
        """Return P(the later evidence | the state at a step) for each state, or "" where the state is impossible."""
        entries = zip(self._joint(step, self._findings), self._forward_row(step), strict=True)
        return [as_shown(joint / forward, exact=self._options.exact) if forward else "" for joint, forward in entries]

    def _viterbi_row(self, step: int) -> list[Fraction]:
        """Return the probability of the best path to each state at a step, with the evidence up to it."""
        earlier = [name for before in range(step) for name in self._interface_at(before)]
        joint_states = product(*(range(len(variable.states)) for variable in self._interface))
        row = []
        for states, forward in zip(joint_states, self._forward_row(step), strict=True):
            if forward == 0:
                row.append(Fraction(0))
                continue
            findings = dict(self._findings_up_to(step))
            findings.update(in_states(dict(zip(self._interface_at(step), states, strict=True))))
            findings.update(in_states(likeliest_states(self._engine, earlier, findings, self._options).states))
            row.append(as_fraction(self._engine.evidence_probability(findings, self._options)))
        return row


def _interface(model: Model) -> list[str]:
    """Return the variables of a template's model that have a child in a later step."""
    names = []
    for family in model.families.values():
        for parent, lag in zip(family.parents, family.lags, strict=False):
            if lag and parent not in names:
                names.append(parent)
    return names
