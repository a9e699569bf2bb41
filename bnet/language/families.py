"""From `P(...)`, `let`, `decision` and `utility` statements to the family of every variable."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from bnet.cpds.base import CPD
from bnet.cpds.deterministic import DeterministicCPD
from bnet.cpds.unknown import UnknownCPD
from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError, Span
from bnet.errors import did_you_mean
from bnet.language import syntax
from bnet.language.context import Context, running_over
from bnet.language.decisions import decision_families, read_members, read_utility, varies_by_member, with_running_letter
from bnet.language.declarations import Declarations
from bnet.language.definitions import has_numbers, read_definition
from bnet.language.formulas import require_scalar
from bnet.language.graphs import Arrows
from bnet.language.names import Mention, names_and_lags
from bnet.language.numeric_rows import with_ordinary_body
from bnet.language.patterns import missing_headings, missing_rows_message
from bnet.language.rows import TableReader
from bnet.language.scopes import Scope
from bnet.model.dag import Family
from bnet.notation import heading_text, listing, spell
from bnet.variables import Role, Variable

# What one cause of a compact table counts for in the size budget, in entries.
_ENTRIES_PER_CAUSE = 20
_Defining = syntax.Let | syntax.Table | syntax.Decision | syntax.Utility


class Families:
    """Reads every table and `let`. One whose rows have faults keeps its parents, with an unknown CPD."""

    def __init__(self, declarations: Declarations, diagnostics: Diagnostics, tables: TableReader | None = None) -> None:
        self._declarations, self._diagnostics = declarations, diagnostics
        self.families: dict[str, Family] = {}
        self._tables = tables or TableReader(diagnostics)
        self._defined_at: dict[str, Span] = {}
        # Names that a table with a faulty heading may have been meant for.
        self._perhaps_defined: set[str] = set()
        # For each table that is given row by row and is not complete, the headings of the statements that it lacks.
        self.missing_rows: dict[str, list[str]] = {}
        arrows = Arrows()
        for statement, scope in declarations.expansion.statements:
            if isinstance(statement, _Defining):
                with diagnostics.gathering():
                    self._read(statement, declarations.context(scope))
            elif isinstance(statement, syntax.Graph):
                with diagnostics.gathering():
                    arrows.add(statement)
        for name in arrows.nodes:
            with diagnostics.gathering():
                self._read_node(name, arrows)

    def missing(self) -> dict[str, tuple[Span, str]]:
        """Return where and what to say of each variable that lacks a table or rows, unless another error says why."""
        declarations, missing = self._declarations, {}
        for name, variable in declarations.variables.items():
            if message := self._lack(variable):
                missing[name] = declarations.spans[name], message
        for name, headings in self.missing_rows.items():
            declared = declarations.context(Scope()).single(name).variable.name
            missing[declared] = self.families[name].places[0], missing_rows_message(name, headings)
        return missing

    def _read_node(self, name: str, arrows: Arrows) -> None:
        """Give a node of the `graph` statements a table that is `?`, or check its own against the arrows."""
        context, node = self._declarations.context(Scope()), arrows.nodes[name]
        if name in context.constants:
            raise SourceError(node.span, f"'{name}' is a constant, and a graph is of variables")
        if context.declared(syntax.Reference(node.span, node)).index:
            raise SourceError(node.span, f"'{name}' is a plate, and a graph is of single variables")
        if self._declarations.spans.get(name) == node.span:
            self._warn_of_likely_slip(node, context)
        if name in self.families:
            arrows.check(name, self.families[name], self._diagnostics)
        elif name not in self._defined_at and not self._is_explained(name):
            self._read_table(arrows.implied_table(name), context)

    def _warn_of_likely_slip(self, node: syntax.Name, context: Context) -> None:
        """Warn of a variable that only a graph declares, if its name is a state or another's in a different case."""
        namesake = self._by_lower_case[node.text.lower()]
        if owners := context.state_owners.of(node.text):
            self._diagnostics.warn(
                node.span, f"this makes a new variable, though '{node.text}' is a state of {owners[0]}"
            )
        elif namesake != node.text:
            self._diagnostics.warn(node.span, f"this makes a new variable, though there is one called '{namesake}'")

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        """The first variable with each name in lower case."""
        return {name.lower(): name for name in reversed(self._declarations.variables)}

    def _read(self, statement: _Defining, context: Context) -> None:
        if isinstance(statement, syntax.Let):
            self._read_let(statement, context)
        elif isinstance(statement, syntax.Decision):
            self._read_decision(statement, context)
        elif isinstance(statement, syntax.Utility):
            self._read_utility(statement, context)
        elif len(statement.children) > 1:
            self._read_joint(statement, context)
        else:
            self._read_table(statement, context)

    def _read_let(self, let: syntax.Let, context: Context) -> None:
        child, context = self._claim(let.target, context)
        parents, cpd = self._declarations.definitions.get(child.name) or read_definition(let.value, context)
        _require_distinct(parents, [let.value.span] * len(parents))
        self._define(child, parents, cpd, let)

    def _read_decision(self, statement: syntax.Decision, context: Context) -> None:
        ((name, _),) = statement.declared
        child, context = self._claim(with_running_letter(name, statement.known, context), context, Role.DECISION)
        known = self._columns(statement.known, context, whole_plates=True, allows_continuous=True)
        families = decision_families(statement, child.variable, known)
        self.families |= families
        self._defined_at |= dict.fromkeys(families, name.span)

    def _read_utility(self, statement: syntax.Utility, context: Context) -> None:
        child, context = self._claim(statement.target, context, Role.UTILITY)
        variable = child.variable
        if child.name != variable.name:
            self._perhaps_defined.add(variable.name)
            advice = f"write {spell(variable.name)}[i], or give a single utility a name without brackets"
            raise SourceError(statement.target.span, f"a plate of utilities is defined all at once; {advice}")
        for parent in statement.parents:
            if context.is_index(parent):
                raise SourceError(parent.span, "a utility can use the running index as a number without listing it")
        columns = self._columns(statement.parents, context, allows_continuous=True)
        if varies_by_member(statement, context):
            domain, families = read_members(statement, columns, context, self._tables)
            self.families |= families
        else:
            parents, cpd = read_utility(statement, columns, context, self._tables)
            _require_distinct(parents, [statement.span] * len(parents))
            self._define(child, parents, cpd, statement)
            domain = cpd.domain
        self._declarations.variables[variable.name] = replace(variable, domain=domain)

    def _define(
        self, child: Mention, parents: Sequence[Mention], cpd: CPD, statement: syntax.Let | syntax.Utility
    ) -> None:
        if isinstance(cpd, DeterministicCPD) and has_numbers(cpd.expression):
            self._tables.budget.spend(cpd.decomposition.entries, statement.target.span)
        names, lags = names_and_lags(parents)
        self.families[child.name] = Family(names, cpd, statement.span, lags)

    def _read_table(self, table: syntax.Table, context: Context) -> None:
        advice = "; give all its rows in one way" if isinstance(table, syntax.GatheredRows) else ""
        child, context = self._claim(table.children[0], context, advice=advice)
        columns = self._columns(
            table.parents,
            context,
            whole_plates=_takes_whole_plates(table, context),
            allows_continuous=not isinstance(table.body, syntax.Causal),
        )
        is_index = [context.is_index(parent) for parent in table.parents]
        index_column = columns[is_index.index(True)] if any(is_index) else None
        if not isinstance(table.body, syntax.Causal):
            columns = [each for column in columns for each in _single_columns(column)]
        index_axis = next((axis for axis, column in enumerate(columns) if column is index_column), None)
        parents = [column for axis, column in enumerate(columns) if axis != index_axis]
        names, lags = names_and_lags(parents)
        # Until the rows are read, this stands in, so that a cycle shows even if they have faults.
        sizes = tuple(len(column.variable.states) for column in columns for _ in column.members())
        family = Family(names, UnknownCPD(sizes), table.span, lags, index_axis)
        if isinstance(table, syntax.ImpliedTable):
            child_text, *parent_texts = map(syntax.reference_text, (*table.children, *table.parents))
            family = replace(family, heading=heading_text(child_text, parent_texts), places=tuple(table.places))
        self.families[child.name] = family

        cpd: CPD
        if isinstance(table.body, syntax.Causal):
            if index_axis is not None:
                raise SourceError(table.parents[index_axis].span, "only a table of rows can depend on the index")
            self._tables.budget.spend(_ENTRIES_PER_CAUSE * len(names), table.heading)
            cpd = self._tables.conditional(table, child.variable, parents, context)
        else:
            try:
                cpd = self._tables.conditional(table, child.variable, columns, context)
            finally:
                if isinstance(table, syntax.GatheredRows) and table in self._tables.incomplete:
                    uncovered = missing_headings(table, self._tables.incomplete[table], columns)
                    self.missing_rows[child.name] = [*table.lacking, *uncovered]
        tie = _tie(table.children[0], context.scope)
        self.families[child.name] = replace(family, distribution=cpd, body=table.body_span, tie=tie)

    def _read_joint(self, table: syntax.Table, context: Context) -> None:
        for reference in table.children:
            with self._diagnostics.gathering():
                self._claim(reference, context)
        children = self._columns(table.children, context)
        ties = {child.name: _tie(each, context.scope) for child, each in zip(children, table.children, strict=True)}
        for name, family in self._tables.joint(table, children, context).items():
            self.families[name] = replace(family, tie=ties[name])

    def _claim(
        self, reference: syntax.Reference, context: Context, role: Role = Role.CHANCE, advice: str = ""
    ) -> tuple[Mention, Context]:
        """Return the variable that a statement defines, and the context for the rest of the statement."""
        try:
            context = running_over(reference, context)
            _require_role(context.declared(reference), role, reference.span)
            naming = replace(context, allows_utilities=True) if role is Role.UTILITY else context
            child = naming.mention(reference)
            if child.lag:
                raise SourceError(reference.span, "only a parent can have a lag")
        except SourceError:
            self._perhaps_defined.add(context.scope.resolve(reference).name.text)
            raise
        if earlier := self._defined_at.get(child.name):
            raise SourceError(reference.span, f"'{child.text}' already has a table, at {earlier.place}{advice}")
        self._defined_at[child.name] = reference.span
        return child, context

    def _columns(
        self,
        references: Sequence[syntax.Reference],
        context: Context,
        *,
        whole_plates: bool = False,
        allows_continuous: bool = False,
    ) -> list[Mention]:
        """Return the variables on which the rows of a table depend. The running index can be one."""
        columns = []
        for reference in references:
            with self._diagnostics.gathering():
                if context.is_index(reference):
                    column = context.index_column()
                else:
                    column = context.mention(reference, whole_plates=whole_plates)
                if not (column.variable.is_discrete or allows_continuous):
                    message = f"'{column.name}' is continuous, and a table of this kind is over discrete variables"
                    raise SourceError(reference.span, message)
                require_scalar(column.variable, reference.span)
                columns.append(column)
        if len(columns) < len(references):
            raise AlreadyReported
        _require_distinct(columns, [reference.span for reference in references])
        return columns

    def _lack(self, variable: Variable) -> str | None:
        """Return the message for a variable, or some members of a plate, with no table."""
        name = variable.name
        has_own_table = name in self._defined_at
        if has_own_table:
            # The table of a whole plate cannot serve the members before its longest lag.
            first_served = self.families[name].longest_lag if name in self.families else 0
            needed = [variable.member(position) for position in range(first_served)]
        else:
            needed = variable.members()
        missing = [member for member in needed if member not in self._defined_at]
        if not missing or self._is_explained(name):
            return None
        if has_own_table:
            return f"no table for {listing(missing)}, since the table of {name}[i] has a lag"
        subject = listing(missing) if len(missing) < len(needed) else f"'{name}'"
        child = f"{spell(name)}[i]" if variable.index else spell(name)
        return f"no table for {subject}; add P({child}) = ..."

    def _is_explained(self, name: str) -> bool:
        """Return whether a faulty statement may have been meant to give this variable its table."""
        if name in self._perhaps_defined or self._declarations.context(Scope()).is_doubtful(name):
            return True
        return bool(did_you_mean(name, self._perhaps_defined))


def _require_role(variable: Variable, role: Role, span: Span) -> None:
    """Refuse a table of probabilities for a decision or a utility."""
    if variable.role is role:
        return
    if role is not Role.CHANCE or variable.role is Role.CHANCE:
        raise AlreadyReported  # The name is declared twice.
    if variable.role is Role.UTILITY:
        raise SourceError(span, f"'{variable.name}' is a utility, so it has no table of probabilities")
    advice = "say what it knows with 'knowing', or make it a chance variable with 'var'"
    raise SourceError(span, f"'{variable.name}' is a decision, so it has no table; {advice}")


def _tie(child: syntax.Reference, scope: Scope) -> str | None:
    """Return the name by which all instances of a component know one of its tables."""
    return f"{scope.component}: {child.span.text}" if scope.component else None


def _takes_whole_plates(table: syntax.Table, context: Context) -> bool:
    """Return whether a plate among the parents stands for all its members, and is no slip for one of them."""
    plates = [each for each in table.parents if not each.subscript and (found := context.find(each)) and found.index]
    if not plates or isinstance(table, syntax.ImpliedTable):
        return False
    if not any(context.declared(each).is_discrete for each in plates):
        return context.running is None or not isinstance(table.body, syntax.Keyword)
    body = with_ordinary_body(table).body
    if isinstance(body, list):
        return len(body[0].patterns) != len(table.parents) or all(_has_one_member(each, context) for each in plates)
    return not isinstance(body, syntax.Keyword)


def _has_one_member(plate: syntax.Reference, context: Context) -> bool:
    return len(context.declared(plate).members()) == 1


def _single_columns(column: Mention) -> list[Mention]:
    """Return the members of a whole plate, and any other column itself."""
    names = column.members()
    return [column] if names == [column.name] else [Mention(column.variable, name) for name in names]


def _require_distinct(parents: Sequence[Mention], spans: Sequence[Span]) -> None:
    seen: set[str] = set()
    is_fixed_by_plate: dict[str, bool] = {}
    for parent, span in zip(parents, spans, strict=True):
        is_fixed = parent.lag is None
        names = parent.members() if is_fixed else [parent.text]
        if not seen.isdisjoint(names):
            raise SourceError(span, f"'{parent.text}' is listed twice")
        if is_fixed_by_plate.setdefault(parent.variable.name, is_fixed) != is_fixed:
            raise SourceError(span, f"'{parent.variable.name}' is here both by the running index and by a fixed one")
        seen.update(names)
