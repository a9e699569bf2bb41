"""The derivative of a probability by every number in the model's tables, from one propagation."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from bnet.analysis.ranking import Ranking, rank_key
from bnet.analysis.subjects import Subject, conditional_text
from bnet.arrays import Array, configuration_at
from bnet.errors import QueryError
from bnet.inference.exact.elimination import Elimination
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, aligned
from bnet.inference.semirings import Semiring
from bnet.model.dag import Model
from bnet.model.events import equals
from bnet.model.evidence import finding_text, with_gates
from bnet.model.gates import FALSE, TRUE
from bnet.model.tables import CategoricalRows
from bnet.notation import number_text

# A derivative that is this small beside the terms that it is the difference of is 0 but for rounding.
_CANCELLED = 1e-13


@dataclass(frozen=True)
class Sensitivity:
    """As the parameter changes, the others in its row keep their proportions and the row its sum."""

    parameter: str
    value: float
    derivative: float
    file: str
    line: int

    def _cells(self) -> list[str]:
        derivative = f"{self.derivative:+.4g}"
        return [self.parameter, number_text(self.value), derivative, f"{self.file.rpartition('/')[2]}:{self.line}"]


def sensitivities(subject: Subject) -> Ranking[Sensitivity]:
    if subject.focus is None:
        example = subject.outcomes()[0] if len(subject.targets) == 1 else "A = a"
        raise QueryError(f"sensitivity is of one probability; name a state, as in P({example})")
    # A gate is never observed, so it keeps both its states whatever the evidence.
    model, (gate,) = with_gates(subject.engine.model, [equals(subject.targets[0], subject.focus)])
    factor_graph = FactorGraph(model, [gate], subject.findings)
    gradients = _gradients(subject, factor_graph, factor_graph.numbers[gate])

    # The members of a plate share their rows, so their derivatives add up.
    users: dict[CategoricalRows, list[int]] = {}
    for variable in gradients:
        users.setdefault(factor_graph.tables[variable].rows, []).append(variable)
    items: list[Sensitivity] = []
    for rows, variables in users.items():
        gradient = np.zeros((2, *rows.floats.shape))
        by_row = gradient.swapaxes(0, 1)
        for variable in variables:
            np.add.at(by_row, factor_graph.tables[variable].row_of, gradients[variable].swapaxes(0, 1))
        items += _parameters(model, factor_graph, rows, variables, gradient)
    items.sort(key=lambda item: rank_key(abs(item.derivative)))
    query = conditional_text(subject.outcomes()[subject.focus], [*subject.interventions, *subject.evidence])
    return Ranking(items, ["parameter", "value", "derivative", "source"], f"the derivatives of {query}")


def _gradients(subject: Subject, factor_graph: FactorGraph, gate: int) -> dict[int, Array]:
    """For each written table, two arrays of cases by states. Their difference is the gradient.

    With p = a / (a + b) for the masses of the event and its opposite, dp = ((1 - p) da - p db) / (a + b).
    """
    elimination = Elimination(factor_graph, (gate,), subject.engine.memory_limit, fold=False)
    written = {variable for variable, table in enumerate(factor_graph.tables) if any(table.rows.origin.spans)}

    def compute(semiring: Semiring) -> dict[int, Array]:
        tensors = elimination.forwards(semiring, keeping=True)
        shares, mass = semiring.normalise(tensors[elimination.plan.remaining[0]])
        if mass.is_zero:
            raise subject.engine.impossible(subject.findings)
        gradients = {variable: np.zeros((2, *factor_graph.tables[variable].floats.shape)) for variable in written}
        for state, opposite in (TRUE, FALSE), (FALSE, TRUE):
            seed = semiring.load(Factor((gate,), np.eye(2)[state], 0))
            for variable, tensor in elimination.backwards(semiring, tensors, seed, written):
                values, scale = semiring.normalise(tensor)
                factor = float(min(Fraction(shares[opposite]) * scale.over(mass), Fraction(10**300)))
                scope = factor_graph.scope([*factor_graph.parents[variable], variable])
                observed = (state, *(factor_graph.known.get(each, slice(None)) for each in scope), ...)
                free = [each for each in scope if each not in factor_graph.known]
                gradients[variable][observed] = aligned(tensor.scope, values.astype(float), free) * factor
        return {
            variable: gradients[variable].reshape(2, -1, factor_graph.sizes[variable]) for variable in sorted(written)
        }

    return elimination.run(compute, backwards=True)


def _parameters(
    model: Model, factor_graph: FactorGraph, rows: CategoricalRows, variables: list[int], gradient: Array
) -> Iterator[Sensitivity]:
    declaration = model.variable(factor_graph.owners[variables[0]])
    size = len(declaration.states)
    # Of two states, one says it all.
    states = range(size) if size > 2 else [declaration.true_position or 0][: size - 1]
    users: dict[int, list[int]] = {row: [] for row in range(len(rows.floats))}
    for variable in variables:
        for row in set(factor_graph.tables[variable].row_of.tolist()):
            users[row].append(variable)
    for row, span in enumerate(rows.origin.spans):
        if span is None or not gradient[:, row].any():
            continue
        conditions = _conditions(model, factor_graph, users[row][0], row)
        for state in states:
            terms = gradient[:, row] * _direction(rows.floats[row], state) * [[1], [-1]]
            if abs(terms.sum()) > _CANCELLED * abs(terms).sum():
                name = conditional_text(finding_text(model, factor_graph.owners[users[row][0]], state), conditions)
                shared = f", as for {len(users[row]) - 1:,} more" if users[row][1:] else ""
                yield Sensitivity(
                    name + shared, float(rows.floats[row, state]), float(terms.sum()), span.source.name, span.line
                )


def _direction(row: Array, state: int) -> Array:
    """How a row changes as one of its states gains. If the others are all 0, they change alike."""
    is_other = np.arange(len(row)) != state
    others = row * is_other if row[is_other].any() else is_other
    return np.where(is_other, others / -others.sum(), 1)


def _conditions(model: Model, factor_graph: FactorGraph, variable: int, row: int) -> list[str]:
    """The parents' states that all the cases of a row have in common."""
    table, parents = factor_graph.tables[variable], factor_graph.parents[variable]
    cases = np.flatnonzero(table.row_of == row)
    states = configuration_at(cases, table.sizes)
    common = [
        finding_text(model, factor_graph.owners[parent], int(each[0]))
        for parent, each in zip(parents, states, strict=True)
        if (each == each[0]).all()
    ]
    if factor_graph.numbers[factor_graph.owners[variable]] == variable:
        return common
    return [f"{(common or [factor_graph.owners[parents[0]]])[0]} alone" if parents else "leak"]
