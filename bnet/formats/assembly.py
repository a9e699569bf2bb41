"""Checks the variables and CPTs that a reader of a foreign format finds, and joins them into a model."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from itertools import islice

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, TabularCPD
from bnet.cpds.categorical import SMALLEST_PROBABILITY, CategoricalRows, Fault, check_rows
from bnet.cpds.decisions import DecisionCPD, UtilityCPD
from bnet.cpds.parameters import Origin
from bnet.cpds.unknown import UnknownCPD
from bnet.diagnostics import AlreadyReported, Diagnostics, Source, SourceError, Span
from bnet.errors import did_you_mean
from bnet.formats.empty_rows import report_empty_rows
from bnet.formats.naming import NAMES_PROPERTY, restored
from bnet.formats.number_lists import numbers
from bnet.formats.properties import about_from
from bnet.formats.recall import needed_memories
from bnet.formats.regressions import Regressions, cpd_of
from bnet.language.document import Document
from bnet.language.syntax import Name
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Model
from bnet.model.validation import SizeBudget, require_covered
from bnet.notation import CONTROL_CHARACTER, counted, listing, printable
from bnet.variables import LARGEST_REAL, About, Domain, Role, Variable, discrete_domain

# Two decimals can leave a row this far from 1, as in 0.33 0.33 0.33.
_SUM_TOLERANCE = 0.0101
_FAULT_TEXTS = {
    Fault.NEGATIVE_OR_NOT_FINITE: "has a number that is negative or not finite",
    Fault.ALL_ZEROS: "is all zeros, so it is no distribution",
    Fault.TOO_SMALL: f"has a probability under {SMALLEST_PROBABILITY}",
}
# Until its table is read, a utility has one state, since that table has one number for each configuration.
_UNREAD_UTILITY = discrete_domain(["0"])


class Assembly:
    """Collects the parts of a model, and the errors in them.

    A reader calls `declare` for each variable, then `heading` and one of the `add` methods for each CPT, and last
    `document`. A list of `variables` is always a family: the parents, and then the child.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.diagnostics = Diagnostics()
        self.name = ""
        self.about = About()
        self._builder = ModelBuilder(diagnostics=self.diagnostics)
        # The place of each name, even if its variable could not be read.
        self.declared_at: dict[str, Span] = {}
        self._with_table: set[str] = set()
        self._originals: dict[str, str] = {}
        self._budget = SizeBudget()
        # Whether a row may be all zeros if its case cannot occur. Tools for influence diagrams write such rows.
        self.allows_empty_rows = False
        self._empty_rows: dict[str, tuple[Array, Span]] = {}

    def refuse(
        self, name: Name, kind: str, *, readable: str = "discrete chance nodes, decisions and utilities"
    ) -> None:
        """Report a node of a kind that cannot be read. References to it cause no further errors."""
        self._skip(name)
        self.diagnostics.error(name.span, f"'{name.text}' is {kind}; only {readable} can be read")

    @contextmanager
    def reading_states(self, name: Name) -> Iterator[None]:
        """Keep references to a variable from causing further errors if the block fails to read its states."""
        try:
            yield
        except SourceError:
            self._skip(name)
            raise

    def declare(
        self, name: Name, states: Sequence[str], properties: Mapping[str, str] = {}, role: Role = Role.CHANCE
    ) -> None:
        """Add a discrete variable. Its `properties` may give a label, comment, position and original names.

        Any `states` of a utility are dummies, and are ignored.
        """
        self.declare_with_domain(name, discrete_domain(states), properties, role)

    def declare_with_domain(
        self, name: Name, domain: Domain, properties: Mapping[str, str], role: Role = Role.CHANCE
    ) -> None:
        """Do as `declare` does, for states that may be bins, or for a continuous variable."""
        if name.text in self.declared_at:
            raise SourceError(name.span, f"'{name.text}' is already declared, at {self.declared_at[name.text].place}")
        self.declared_at[name.text] = name.span
        if role is Role.DECISION:
            self.allows_empty_rows = True
        if role is Role.UTILITY:
            domain = _UNREAD_UTILITY
        states = domain.states
        has_empty_name = not name.text or "" in states
        if has_empty_name or CONTROL_CHARACTER.search("".join([name.text, *states])):
            raise SourceError(name.span, "a name cannot be empty or hold control characters")
        variable = Variable(name.text, domain, about=about_from(properties), role=role)
        if (variable.is_discrete and not states) or len(variable.positions) < len(states):
            raise SourceError(name.span, f"'{name.text}' needs one or more states, each listed once")
        self._builder.declare(variable, name.span)
        if NAMES_PROPERTY in properties:
            self._originals[name.text] = properties[NAMES_PROPERTY]

    def is_decision(self, name: Name) -> bool:
        """Return whether a decision of this name has been declared."""
        variable = self._builder.variables.get(name.text)
        return variable is not None and variable.role is Role.DECISION

    def heading(self, child: Name, parents: Sequence[Name], *, is_compact: bool = False) -> list[Variable]:
        """Check the heading of a CPT that is about to be read, and return its parents and then its child.

        A compact distribution, such as a noisy-MAX, is not charged to the size budget as a full table.
        """
        has_table_already = child.text in self._with_table
        self._with_table.add(child.text)
        variables = [self._variable(name) for name in (*parents, child)]
        if has_table_already:
            raise SourceError(child.span, f"'{child.text}' already has a table")
        if len({parent.text for parent in parents}) < len(parents):
            raise SourceError(child.span, f"a parent of '{child.text}' is listed twice")
        if utility := next((parent for parent in variables[:-1] if parent.role is Role.UTILITY), None):
            raise SourceError(child.span, f"'{utility.name}' is a utility, so it cannot be a parent of '{child.text}'")
        if variables[-1].role is Role.DECISION:
            return variables
        continuous = [variable.name for variable in variables if not variable.is_discrete]
        if continuous and variables[-1].is_discrete:
            kind = "a utility" if variables[-1].role is Role.UTILITY else "discrete"
            problem = f"'{child.text}' is {kind}, so its table cannot have the continuous parent '{continuous[0]}'"
            raise SourceError(child.span, problem)
        entries = math.prod(len(variable.states) for variable in variables if variable.is_discrete)
        if continuous:
            # A normal has an intercept, a variance, and a coefficient for each continuous parent.
            entries *= 1 + len(continuous)
        self._budget.spend(1 if is_compact else entries, child.span)
        return variables

    def add_numbers(self, variables: Sequence[Variable], text: str, span: Span, *, child_first: bool = False) -> None:
        """Add a CPT, or a table of utilities, from the text of all its numbers.

        Among the parents, the last changes fastest. The child changes faster still or, with `child_first`, slowest.
        """
        child = variables[-1]
        size = len(child.states)
        configurations = configurations_of(variables)
        values = numbers(text, size * configurations, span, child.name)
        rows = values.reshape(size, configurations).T if child_first else values.reshape(configurations, size)
        self.add_table(variables, rows, [span] * configurations, np.arange(configurations), span)

    def add_table(
        self, variables: Sequence[Variable], rows: Array, spans: Sequence[Span], row_of: Array, span: Span
    ) -> None:
        """Add a CPT from `rows` of shape (rows, states), which were written at `spans`.

        `row_of` gives the row of each parent configuration, or -1 if the file has none, which is an error. The rows of
        a utility have one number each.
        """
        *parents, child = variables
        if child.role is Role.UTILITY:
            self.add_utilities(variables, rows[row_of, 0], span)
            return
        if self.allows_empty_rows and parents:
            is_empty = np.count_nonzero(rows, axis=1) == 0
            self.note_empty_rows(child, is_empty[row_of], span)
            rows = np.where(is_empty[:, None], 1 / len(child.states), rows)
        table = TabularCPD(_sizes(variables), row_of, self.checked(child, rows, spans))
        if row_of.min() < 0:
            try:
                require_covered(row_of, [(parent.name, parent.states) for parent in parents], span)
            except SourceError as error:
                raise SourceError(span, f"the table of '{child.name}' has {error}") from None
        self.add(variables, table, span)

    def add_regressions(
        self, variables: Sequence[Variable], regressions: Regressions, spans: Sequence[Span], span: Span
    ) -> None:
        """Add the distribution of a continuous variable from its normals, which were written at `spans`."""
        self.add(variables, cpd_of(variables[-1].name, _sizes(variables), regressions, spans), span)

    def add_unknown(self, variables: Sequence[Variable], span: Span) -> None:
        """Add a table that has no numbers yet, with a warning."""
        self.diagnostics.warn(span, f"the table of '{variables[-1].name}' has no data, so it is '?' until it is fitted")
        self.add(variables, UnknownCPD(_sizes(variables)), span)

    def add_decision(self, variables: Sequence[Variable], span: Span) -> None:
        """Add what a decision knows. One that knows nothing needs neither this nor a `heading`."""
        self.add(variables, DecisionCPD(_sizes(variables)), span)

    def add_utilities(
        self, variables: Sequence[Variable], values: Array, span: Span, weight: Fraction = Fraction(1)
    ) -> None:
        """Add a table that has one of the `values`, times the weight, for each configuration of the parents."""
        child = variables[-1]
        if not np.isfinite(values).all():
            raise SourceError(span, f"the table of '{child.name}' has a utility that is not finite")
        distinct, row_of = np.unique(values, return_inverse=True)
        # The shortest decimal that gives a float is what the file's author typed.
        utilities = [Fraction(repr(value)) * weight for value in distinct.tolist()]
        if max(abs(utilities[0]), abs(utilities[-1])) > LARGEST_REAL:
            raise SourceError(span, f"the table of '{child.name}' has a utility over the limit of 1e150")
        table = UtilityCPD.of(_sizes(variables), utilities, row_of)
        self._builder.variables[child.name] = replace(child, domain=table.domain)
        self.add(variables, table, span)

    def note_empty_rows(self, child: Variable, is_empty: Array, span: Span) -> None:
        """Note the configurations for which the file gave nothing. `document` requires that they cannot occur."""
        if is_empty.any():
            self._empty_rows[child.name] = (np.flatnonzero(is_empty), span)

    def add(self, variables: Sequence[Variable], distribution: CPD, span: Span) -> None:
        """Add a distribution that has been checked already."""
        *parents, child = variables
        self._builder.define(child.name, Family(tuple(parent.name for parent in parents), distribution, span))

    def checked(self, child: Variable, rows: Array, spans: Sequence[Span]) -> CategoricalRows:
        """Return `rows`, of shape (rows, states), as distributions, or raise SourceError for one that cannot be."""
        if invalid := next(check_rows(rows, _SUM_TOLERANCE), None):
            span, subject = spans[invalid.row], f"a row of '{child.name}'"
            if invalid.fault is not Fault.WRONG_SUM:
                raise SourceError(span, f"{subject} {_FAULT_TEXTS[invalid.fault]}")
            self.diagnostics.warn(span, f"{subject} sums to {invalid.total:g}; each is divided by its sum")
        return CategoricalRows(rows, origin=Origin(spans))

    def doubt_order_of_parents(self, variables: Sequence[Variable], span: Span) -> None:
        """Warn, if it matters, that this CPT comes from pyAgrum, whose XDSL and UAI files reverse the parents."""
        *parents, child = variables
        if sum(len(parent.states) > 1 for parent in parents) > 1:
            message = (
                f"pyAgrum 3.3 writes tables in this format with the parents in reverse order, so that of "
                f"'{child.name}' is probably misread; save the network from pyAgrum as .bifxml, or use from_pyagrum"
            )
            self.diagnostics.warn(span, message)

    def document(self, *, may_forget: bool = False) -> Document:
        """Return the finished model with its warnings, or raise ModelError with all the errors found.

        With `may_forget`, the source may be a LIMID, in which a decision knows nothing but its parents.
        """
        for name, span in self.declared_at.items():
            if name in self._with_table:
                continue
            if self.is_decision(Name(span, name)):
                self.add_decision([self._builder.variables[name]], span)
            else:
                self.diagnostics.error(span, f"no table for '{name}'")
        if not self.diagnostics.errors:
            report_empty_rows(self._empty_rows, self._builder, self.diagnostics)
        if not (self.declared_at or self.diagnostics.errors):
            self.diagnostics.error(Span(self.source, 0, 0), "the file declares no variables")
        self._builder.name, self._builder.about = printable(self.name.strip()), self.about
        model = self._builder.build()
        self.diagnostics.raise_errors()
        if may_forget:
            self._doubt_recall(model)
        return Document(restored(model, self._originals), self.diagnostics.warning_texts())

    def _doubt_recall(self, model: Model) -> None:
        for decision, remembered in islice(needed_memories(model), 1):
            names = listing(f"'{name}'" for name in remembered)
            message = (
                f"'{decision}' is taken to remember {names}, as bnet's decisions forget nothing; a tool that reads "
                f"this as a LIMID may find a lower expected utility"
            )
            self.diagnostics.warn(self.declared_at[decision], message)

    def _skip(self, name: Name) -> None:
        self.declared_at.setdefault(name.text, name.span)
        self._with_table.add(name.text)

    def _variable(self, name: Name) -> Variable:
        """Return the declared variable of this name."""
        if name.text in self._builder.variables:
            return self._builder.variables[name.text]
        if name.text in self.declared_at:
            raise AlreadyReported
        raise SourceError(
            name.span, f"there is no variable '{name.text}'{did_you_mean(name.text, self._builder.variables)}"
        )


def configurations_of(variables: Sequence[Variable]) -> int:
    """Return the number of configurations of the parents in a discrete family."""
    return math.prod(_sizes(variables))


def deterministic_rows(
    variables: Sequence[Variable], entries: Sequence[str], position_of: Callable[[str], int | None], span: Span
) -> tuple[Array, Array]:
    """Return a row for each distinct state among the child's `entries`, and the row of each parent configuration.

    `position_of` gives None for an entry that is no state, which is an error, and -1 for one whose row is empty.
    """
    child, count = variables[-1], configurations_of(variables)
    if len(entries) != count:
        raise SourceError(span, f"expected {counted(count, 'state')} here for '{child.name}', not {len(entries):,}")
    positions = {}
    for entry in dict.fromkeys(entries):
        position = position_of(entry)
        if position is None:
            raise SourceError(span, child.no_such_state(entry))
        positions[entry] = position
    used, row_of = np.unique([positions[entry] for entry in entries], return_inverse=True)
    return (used[:, None] == np.arange(len(child.states))).astype(float), row_of


def _sizes(variables: Sequence[Variable]) -> tuple[int, ...]:
    return tuple(len(parent.states) for parent in variables[:-1])
