"""Sensitivity analysis: the derivative of a probability with respect to each entry of a CPT, and each constant."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from bnet.analysis.gradients import CANCELLED, Gradients
from bnet.analysis.ranking import Ranking, rank_key
from bnet.analysis.subjects import Subject, conditional_text
from bnet.arrays import Array, configuration_at, sums_before
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.deterministic import FALSE, TRUE
from bnet.diagnostics import NEW_TEXT, OLD_TEXT, Span
from bnet.errors import QueryError
from bnet.inference.factor_graph import FactorGraph
from bnet.language.document import Document
from bnet.language.nodes import unquoted
from bnet.language.tokens import significant_tokens
from bnet.model.dag import Model
from bnet.model.queries import Probability, Query
from bnet.model.texts import membership_text, state_text
from bnet.notation import as_float, number_text
from bnet.pickling import Pickled
from bnet.variables import Variable


@dataclass(frozen=True)
class Sensitivity(Pickled):
    """The derivative of a probability with respect to one parameter of the model.

    As an entry of a CPT changes, the others in its row keep their proportions, and the row still sums to 1. As a
    constant changes, so does all that depends on it.

    Attributes:
        parameter: The entry as a conditional probability, or the name of the constant.
        value: Its value in the model.
        derivative: How fast the probability changes with it.
        file: The file in which it is written.
        line: Its line in that file.
    """

    parameter: str
    value: float
    derivative: float
    file: str
    line: int

    @property
    def _is_notable(self) -> bool:
        """A constant is, since a formula can bury it under entries that nobody wrote."""
        return not self.parameter.startswith("P(")

    def _cells(self) -> list[str]:
        _, _, file_name = self.file.rpartition("/")
        value = number_text(self.value) if math.isfinite(self.value) else "too large"
        return [self.parameter, value, f"{self.derivative:+.4g}", f"{file_name}:{self.line}"]


def sensitivities(subject: Subject, document: Document, query: Query, texts: Sequence[str]) -> Ranking[Sensitivity]:
    """Rank the parameters that affect the probability of an event by the size of its derivative.

    The subject is that of the `query`, which was read from the `texts`.
    """
    if subject.focus is None or not isinstance(query, Probability):
        example = subject.outcomes()[0] if len(subject.targets) == 1 else "A = a"
        raise QueryError(f"sensitivity is of one probability; name a state, as in P({example})")
    differentiation = Gradients(subject)
    model, factor_graph = differentiation.model, differentiation.factor_graph
    written = [variable for variable, table in enumerate(factor_graph.tables) if any(table.rows.origin.spans)]
    gradients = differentiation.of(written)

    # Parameters are tied across the members of a plate, and across the parent configurations that share a row.
    # The derivatives of all their uses add up.
    variables_using: dict[CategoricalRows, list[int]] = {}
    for variable in gradients:
        variables_using.setdefault(factor_graph.tables[variable].rows, []).append(variable)
    items: list[Sensitivity] = []
    for rows, variables in variables_using.items():
        gradient = np.zeros((2, *rows.floats.shape))
        by_row = gradient.swapaxes(0, 1)
        for variable in variables:
            np.add.at(by_row, factor_graph.tables[variable].row_of, gradients[variable].swapaxes(0, 1))
        items += _row_sensitivities(model, factor_graph, rows, variables, gradient)
    if document.constants:
        items += _constant_sensitivities(document, subject.engine.memory_limit, query, texts)
    items.sort(key=lambda item: rank_key(abs(item.derivative)))

    title = conditional_text(subject.outcomes()[subject.focus], [*subject.interventions, *subject.evidence])
    return Ranking(items, ["parameter", "value", "derivative", "source"], f"the derivatives of {title}")


def _constant_sensitivities(
    document: Document, memory_limit: int, query: Probability, texts: Sequence[str]
) -> Iterator[Sensitivity]:
    """Yield the nonzero sensitivities of the named constants, but for those that the `texts` of the query mention."""
    # Most models have no constants.
    from bnet.analysis.constant_derivatives import constant_derivatives
    from bnet.language.constants import places_of_constants, with_learned_numbers

    words = {unquoted(token) for text in texts for token in significant_tokens(text)}
    states = {
        state for name in (*query.event.variables, *query.evidence.names) for state in document.model.states(name)
    }
    held = (words - states) & document.constants.keys()
    derivatives = constant_derivatives(with_learned_numbers(document), memory_limit, query, held)
    places = places_of_constants(document) if derivatives else {}
    for name, derivative in derivatives.items():
        yield Sensitivity(name, as_float(document.constants[name]), derivative, *_file_and_line(places[name]))


def _row_sensitivities(
    model: Model, factor_graph: FactorGraph, rows: CategoricalRows, variables: Sequence[int], gradient: Array
) -> Iterator[Sensitivity]:
    """Yield the nonzero sensitivities of rows that `variables` share. The gradient has shape (2, rows, states)."""
    states = _reported_states(model.variable(factor_graph.owners[variables[0]]))
    variables_using: dict[int, list[int]] = {}
    for variable in variables:
        for row in set(factor_graph.tables[variable].row_of.tolist()):
            variables_using.setdefault(row, []).append(variable)

    derivatives = _covaried(rows.floats, gradient)
    configurations_of = cache(lambda variable: _configurations_by_row(factor_graph.tables[variable].row_of))
    for row, span in enumerate(rows.origin.spans):
        if span is None or not gradient[:, row].any():
            continue
        first, *others = variables_using[row]
        configurations, more = configurations_of(first)[row], len(others)
        is_formula = row < len(rows.origin.entries) and rows.origin.entries[row] is None
        if is_formula and len(configurations) > 1:
            # No pattern describes the cases in which a formula has one value, so the first stands for them all.
            configurations, more = configurations[:1], len(configurations) * (more + 1) - 1
        conditions = _conditions(model, factor_graph, first, configurations)
        for state in states:
            if derivative := float(derivatives[row, state]):
                parameter = conditional_text(state_text(model, factor_graph.owners[first], state), conditions)
                if more:
                    parameter += f", as for {more:,} more"
                yield Sensitivity(parameter, float(rows.floats[row, state]), derivative, *_file_and_line(span))


def _file_and_line(span: Span) -> tuple[str, int]:
    """Return where a row was first written. The text of an edited model is put together from others."""
    origin = span.origin
    is_typed = origin.source.name in (NEW_TEXT, OLD_TEXT)
    return "typed statement" if is_typed else origin.source.name, origin.line


def _reported_states(variable: Variable) -> Sequence[int]:
    """Return the states whose parameters are reported. With two states, one determines the other."""
    if len(variable.states) == 1:
        return []
    if len(variable.states) == 2:
        return [0 if variable.true_position is None else variable.true_position]
    return range(len(variable.states))


def _covaried(rows: Array, gradient: Array) -> Array:
    """Return the derivative by each entry under proportional covariation, or 0 where it is lost in rounding.

    `rows` and the result have the shape (rows, states), and the gradient (2, rows, states). If the other entries of a
    row are all 0, they change by equal amounts.
    """
    rest = _sums_of_others(rows)
    # A tiny gradient times a tiny entry would underflow, so each row's gradient is scaled to 1 meanwhile.
    scales = gradient.max(axis=-1, keepdims=True)
    scaled = gradient / np.where(scales > 0, scales, 1)
    proportional = _sums_of_others(scaled * rows) / np.where(rest > 0, rest, 1) * scales
    equal = _sums_of_others(gradient) / max(rows.shape[1] - 1, 1)
    of_others = np.where(rest > 0, proportional, equal)
    changes = gradient - of_others
    derivatives = changes[TRUE] - changes[FALSE]
    return np.where(abs(derivatives) > CANCELLED * (gradient + of_others).sum(axis=0), derivatives, 0)


def _sums_of_others(values: Array) -> Array:
    """Return for each entry the sum of the others along the last axis, with no subtraction to lose the small ones."""
    return np.asarray(sums_before(values) + sums_before(values[..., ::-1])[..., ::-1])


def _configurations_by_row(row_of: Array) -> dict[int, list[int]]:
    configurations: dict[int, list[int]] = {}
    for configuration, row in enumerate(row_of.tolist()):
        configurations.setdefault(row, []).append(configuration)
    return configurations


def _conditions(model: Model, factor_graph: FactorGraph, variable: int, configurations: Sequence[int]) -> list[str]:
    """Return what follows the bar in a parameter's name: the parents' states that these configurations keep to."""
    table, parents = factor_graph.tables[variable], factor_graph.parents[variable]
    states_by_parent = [frozenset(each.tolist()) for each in configuration_at(np.array(configurations), table.sizes)]
    # Otherwise a condition with several states would also describe configurations that another row serves.
    has_every_combination = math.prod(map(len, states_by_parent)) == len(configurations)
    shared = []
    for parent, states in zip(parents, states_by_parent, strict=True):
        name = factor_graph.owners[parent]
        if len(states) == 1:
            shared.append(state_text(model, name, min(states)))
        elif has_every_combination and len(states) < len(model.states(name)):
            shared.append(membership_text(model.variable(name), model.spell(name), states))

    is_helper = factor_graph.numbers[factor_graph.owners[variable]] != variable
    if not is_helper:
        return shared
    # The helper variables of a noisy-MAX are its leak, and the effect of each cause on its own.
    if not parents:
        return ["leak"]
    cause = shared[0] if shared else factor_graph.owners[parents[0]]
    return [f"{cause} alone"]
