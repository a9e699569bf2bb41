"""The worked solution of a question about a template: its trellis, a row for each step."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import product

from bnet.analysis.document import Block, Cells, Grid, Heading, line
from bnet.analysis.subjects import Subject
from bnet.inference.options import Options
from bnet.inference.semirings import EvidenceProbability
from bnet.model.evidence import Findings, finding_text
from bnet.notation import as_fractions, counted, listing

_MOST_STEPS, _MOST_STATES = 12, 16
_ONE = EvidenceProbability.of(Fraction(1))


class Trellis:
    """Its columns are the joint states of the variables that link one step to the next."""

    def __init__(self, subject: Subject, linking: Sequence[str], steps: dict[str, int], options: Options) -> None:
        self._engine, self._findings, self._options = subject.engine, subject.findings, options
        self._model, self._linking, self._steps = subject.engine.model, linking, steps
        self._count = max(steps.values()) + 1
        self._states = list(product(*(self._model.declarations[name].states for name in linking)))

    @classmethod
    def of(cls, subject: Subject, options: Options) -> "Trellis | None":
        """None unless the question is about the steps of one template with few states."""
        model = subject.engine.model
        places = {name: model.locate(name) for name in (*subject.targets, *subject.findings)}
        owners = {model.timed.get(plate.name) for plate, _ in places.values()}
        if len(owners) != 1 or not (owner := owners.pop()) or not subject.findings:
            return None
        template, prefix = owner
        pairs = (zip(family.parents, family.lags, strict=False) for family in template.model.families.values())
        linking = [*dict.fromkeys(prefix + parent for each in pairs for parent, lag in each if lag)]
        if not linking or math.prod(len(model.declarations[name].states) for name in linking) > _MOST_STATES:
            return None
        return cls(subject, linking, {name: step or 0 for name, (_, step) in places.items()}, options)

    def sums(self, targets: Sequence[str]) -> Iterator[Block]:
        yield Heading("The trellis, forwards")
        yield line("An entry is P(the state at that step, and the evidence up to it).")
        yield line(
            "It is the sum over the row before of entry × transition, times the likelihood of the step's evidence."
        )
        yield from self._grid(self._forward)
        if any(self._steps[name] < max(self._steps[seen] for seen in self._findings) for name in targets):
            yield Heading("The trellis, backwards")
            yield line(
                "An entry is P(the later evidence | the state at that step), or is blank if the state is ruled out."
            )
            yield line(
                "A state's forward entry times its backward entry is its joint probability with all the evidence."
            )
            yield from self._grid(self._backward)

    def maxima(self) -> Iterator[Block]:
        yield Heading("The trellis of the best paths")
        yield line("An entry is the probability of the best path to that state, with the evidence up to it.")
        yield line("It is the largest over the row before of entry × transition, times the likelihood of the evidence.")
        yield from self._grid(self._best)

    def _grid(self, row: Callable[[int], Sequence[Fraction | str]]) -> Iterator[Block]:
        rows: list[Cells] = []
        for step in range(min(self._count, _MOST_STEPS)):
            seen = [
                finding_text(self._model, name, each)
                for name, each in self._findings.items()
                if self._steps[name] == step
            ]
            rows.append([str(step), listing(seen, 3), *row(step)])
        yield Grid(["step", "evidence", *map(", ".join, self._states)], rows)
        if self._count > len(rows):
            yield line(f"... and so on, for {counted(self._count - len(rows), 'more step')}.")

    def _at(self, step: int) -> list[str]:
        return [self._model.declarations[name].member(step) for name in self._linking]

    def _up_to(self, step: int) -> Findings:
        return {name: finding for name, finding in self._findings.items() if self._steps[name] <= step}

    def _joint(self, step: int, findings: Findings) -> list[Fraction]:
        shares, mass = self._engine.posterior(self._at(step), findings, self._options)
        return [share * mass.over(_ONE) for share in as_fractions(shares.tolist())]

    def _forward(self, step: int) -> list[Fraction]:
        return self._joint(step, self._up_to(step))

    def _backward(self, step: int) -> list[Fraction | str]:
        pairs = zip(self._joint(step, self._findings), self._forward(step), strict=True)
        return [whole / forward if forward else "" for whole, forward in pairs]

    def _best(self, step: int) -> list[Fraction]:
        earlier, scores = [name for before in range(step) for name in self._at(before)], []
        positions = product(*(range(len(self._model.declarations[name].states)) for name in self._linking))
        for states, forward in zip(positions, self._forward(step), strict=True):
            findings = {**self._up_to(step), **dict(zip(self._at(step), states, strict=True))}
            if forward:
                findings |= self._engine.likeliest(earlier, findings, self._options)
            scores.append(forward and self._engine.mass(findings, self._options).over(_ONE))
        return scores
