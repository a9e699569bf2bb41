"""From `P(...)` and `let` statements to the family of every variable."""

from collections.abc import Sequence
from dataclasses import replace

from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError, Span
from bnet.errors import did_you_mean
from bnet.language import syntax
from bnet.language.conditions import EventReader
from bnet.language.context import Context, Mention
from bnet.language.declarations import Declarations
from bnet.language.noisy import read_noisy
from bnet.language.rows import TableReader
from bnet.language.scopes import Scope
from bnet.model.blocks import CPD
from bnet.model.dag import Family
from bnet.model.gates import DeterministicCPD
from bnet.model.tables import UnknownCPD
from bnet.notation import listing, spell
from bnet.variables import Variable


class Families:
    def __init__(self, declarations: Declarations, diagnostics: Diagnostics) -> None:
        self.declarations, self.diagnostics = declarations, diagnostics
        self.families: dict[str, Family] = {}
        self._tables = TableReader(diagnostics)
        self._defined_at: dict[str, Span] = {}
        # Names that a table with a faulty heading may have been meant for.
        self._perhaps_defined: set[str] = set()
        for statement, scope in declarations.expansion.statements:
            with diagnostics.gathering():
                if isinstance(statement, syntax.Let):
                    self._read_gate(statement, declarations.context(scope))
                elif isinstance(statement, syntax.Table):
                    read = self._read_joint if statement.children[1:] else self._read_table
                    read(statement, declarations.context(scope))

    def missing(self) -> dict[str, str]:
        """What to say of each variable that lacks a table, unless another error explains that."""
        messages = {name: self._lack(variable) for name, variable in self.declarations.variables.items()}
        return {name: message for name, message in messages.items() if message}

    def _read_gate(self, let: syntax.Let, context: Context) -> None:
        child, context = self._claim(let.target, context)
        reader = EventReader(context)
        event = reader.event(let.event)
        parents = list(reader.mentions.values())
        _require_distinct(parents, [let.event.span] * len(parents))
        gate = DeterministicCPD(event, tuple(len(parent.variable.states) for parent in parents))
        self.families[child.name] = _family(parents, gate, let.span)

    def _read_table(self, table: syntax.Table, context: Context) -> None:
        child, context = self._claim(table.children[0], context)
        is_noisy = isinstance(table.body, syntax.Noisy)
        index_axis = next((at for at, parent in enumerate(table.parents) if _is_index(parent, context)), None)
        columns = self._columns(table.parents, context, whole_plates=is_noisy)
        parents = [column for at, column in enumerate(columns) if at != index_axis]
        # A stand-in keeps the parents, so that a cycle shows even if the rows have mistakes.
        self.families[child.name] = _family(parents, UnknownCPD(()), table.span)
        distribution: CPD
        if isinstance(table.body, syntax.Noisy):
            if index_axis is not None:
                raise SourceError(table.parents[index_axis].span, "only a table of rows can depend on the index")
            self._tables.allowance.spend(20 * len(self.families[child.name].parents), table.heading)
            distribution = read_noisy(table.body, child.variable, parents, context)
        else:
            distribution = self._tables.conditional(table, child.variable, columns, context)
        self.families[child.name] = replace(
            self.families[child.name], distribution=distribution, index_axis=index_axis, body=table.body_span
        )

    def _read_joint(self, table: syntax.Table, context: Context) -> None:
        for reference in table.children:
            with self.diagnostics.gathering():
                self._claim(reference, context)
        self.families.update(self._tables.joint(table, self._columns(table.children, context), context))

    def _claim(self, reference: syntax.Reference, context: Context) -> tuple[Mention, Context]:
        """The variable that a statement defines, and the context for the rest of the statement."""
        try:
            context = _running_over(reference, context)
            child = context.mention(reference)
            if child.lag:
                raise SourceError(reference.span, "only a parent can have a lag")
        except SourceError:
            self._perhaps_defined.add(context.scope.resolve(reference).name.text)
            raise
        if earlier := self._defined_at.get(child.name):
            raise SourceError(reference.span, f"'{child.text}' already has a table, at {earlier.place}")
        self._defined_at[child.name] = reference.span
        return child, context

    def _columns(
        self, references: Sequence[syntax.Reference], context: Context, *, whole_plates: bool = False
    ) -> list[Mention]:
        columns = []
        for reference in references:
            with self.diagnostics.gathering():
                if _is_index(reference, context):
                    column = _index_column(context)
                else:
                    column = context.mention(reference, whole_plates=whole_plates)
                if not column.variable.states:
                    raise SourceError(reference.span, f"'{column.name}' is continuous, so nothing can depend on it")
                columns.append(column)
        if len(columns) < len(references):
            raise AlreadyReported
        _require_distinct(columns, [reference.span for reference in references])
        return columns

    def _lack(self, variable: Variable) -> str | None:
        name = variable.name
        if name in self._perhaps_defined or self.declarations.context(Scope()).is_doubtful(name):
            return None
        needed = variable.members()
        if name in self._defined_at:
            lags = self.families[name].lags if name in self.families else ()
            needed = needed[: max((lag or 0 for lag in lags), default=0)]
        missing = [member for member in needed if member not in self._defined_at]
        if not missing or did_you_mean(name, self._perhaps_defined):
            return None
        if name in self._defined_at:
            return f"no table for {listing(missing)}, since the table of {name}[i] has a lag"
        subject = listing(missing) if len(missing) < len(needed) else f"'{name}'"
        return f"no table for {subject}; add P({spell(name)}{'[i]' if variable.index else ''}) = ..."


def _running_over(target: syntax.Reference, context: Context) -> Context:
    """`i`, or another single letter that names no member, runs over the whole plate."""
    plate, letter = context.declared(target), target.subscript
    if not (plate.index and letter) or letter.is_quoted:
        return context
    is_free = len(letter.text) == 1 and letter.text.isalpha() and plate.index.position(letter.text) is None
    return replace(context, running=(letter.text, plate)) if is_free or letter.text == "i" else context


def _is_index(reference: syntax.Reference, context: Context) -> bool:
    return reference.subscript is None and context.is_running(reference.name)


def _index_column(context: Context) -> Mention:
    assert context.running
    letter, plate = context.running
    assert plate.index
    return Mention(Variable(letter, tuple(map(plate.index.label, range(plate.index.size)))), letter)


def _require_distinct(parents: Sequence[Mention], spans: Sequence[Span]) -> None:
    seen: set[str] = set()
    fixed_of_plate: dict[str, bool] = {}
    for parent, span in zip(parents, spans, strict=True):
        names = parent.members() if parent.lag is None else [parent.text]
        if not seen.isdisjoint(names):
            raise SourceError(span, f"'{parent.text}' is listed twice")
        if fixed_of_plate.setdefault(parent.variable.name, parent.lag is None) != (parent.lag is None):
            raise SourceError(span, f"'{parent.variable.name}' is here both by the running index and by a fixed one")
        seen.update(names)


def _family(parents: Sequence[Mention], distribution: CPD, span: Span) -> Family:
    pairs = [(name, parent.lag) for parent in parents for name in parent.members()]
    lags = tuple(lag for _, lag in pairs) if any(parent.lag is not None for parent in parents) else ()
    return Family(tuple(name for name, _ in pairs), distribution, span, lags)
