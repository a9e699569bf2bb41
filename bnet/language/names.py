"""Looking up what the names in a statement or query mean."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from bnet.diagnostics import AlreadyReported, SourceError
from bnet.errors import did_you_mean
from bnet.language import syntax
from bnet.language.habits import DECIMAL_POINT, OTHER_NAMES
from bnet.language.lone_states import StateOwners
from bnet.language.scopes import Scope
from bnet.model.dag import TemplateVariable
from bnet.notation import lagged_text, listing, spell
from bnet.variables import Role, Variable


class Mention(NamedTuple):
    """A single variable, a whole plate or, with a lag, the member that is so far before the running index."""

    variable: Variable
    name: str
    lag: int | None = None

    @property
    def text(self) -> str:
        """The mention as the language writes it, with `i` for the running index."""
        return self.name if self.lag is None else lagged_text(self.name, "i", self.lag)

    def members(self) -> list[str]:
        """Return all the members if it is a whole plate, and else just its name."""
        is_whole_declaration = self.lag is None and self.name == self.variable.name
        return self.variable.members() if is_whole_declaration else [self.name]


def names_and_lags(parents: Sequence[Mention]) -> tuple[tuple[str, ...], tuple[int | None, ...]]:
    """Return the `parents` and `lags` of a family, with each whole plate as its members."""
    names = tuple(name for parent in parents for name in parent.members())
    if all(parent.lag is None for parent in parents):
        return names, ()
    return names, tuple(parent.lag for parent in parents for _ in parent.members())


class RunningIndex(NamedTuple):
    """The letter that runs over a plate's members, in the table of the whole plate."""

    letter: str
    plate: Variable


@dataclass(frozen=True)
class Names:
    """The names that are known at one place in a model or a query."""

    variables: Mapping[str, Variable]
    constants: Mapping[str, Fraction]
    # Names whose definitions have faults. Further errors about them would only be noise.
    doubtful: Collection[str] = ()
    scope: Scope = field(default_factory=Scope)
    running: RunningIndex | None = None
    # Those of the variables that belong to templates.
    template_variables: Mapping[str, TemplateVariable] = field(default_factory=dict)
    # A query can mention a utility, but the statements of a model cannot.
    allows_utilities: bool = True
    # The template of each variable that is declared in one, where a statement cannot use those.
    out_of_reach: Mapping[str, str] = field(default_factory=dict)
    state_owners: StateOwners = field(default_factory=lambda: StateOwners({}))

    def declared(self, reference: syntax.Reference) -> Variable:
        """Return the declaration that a reference names. A template's variable may follow the template's name."""
        variable = self.find(reference)
        if variable is None:
            raise self.undefined(reference, "variable", self.variables)
        return variable

    def mention(self, reference: syntax.Reference, *, whole_plates: bool = False) -> Mention:
        """Return the single variable that a reference names or, if `whole_plates` are allowed, the plate."""
        variable = self.declared(reference)
        if variable.role is Role.UTILITY and not self.allows_utilities:
            advice = "utilities add up by themselves, and 'let' makes a number that others can use"
            raise SourceError(reference.span, f"'{variable.name}' is a utility, so nothing can depend on it; {advice}")
        reference = self.scope.resolve(reference)
        subscript = reference.subscript
        if variable.index is None or (whole_plates and subscript is None):
            if subscript:
                raise SourceError(reference.span, f"'{variable.name}' is not a plate")
            return Mention(variable, variable.name)
        if subscript is None:
            example = f"{variable.name}[{self.running.letter}]" if self.running else variable.member(0)
            advice = (
                "runs over time; name one step"
                if variable.name in self.template_variables
                else "is a plate; name one member"
            )
            raise SourceError(reference.span, f"'{variable.name}' {advice}, such as {example}")
        if self.is_running(subscript):
            return Mention(variable, variable.name, self._lag(reference, variable))
        position = variable.index.position(subscript.text)
        if position is None or reference.lag:
            inside_brackets = reference.span.text.rpartition("[")[2].removesuffix("]")
            raise SourceError(reference.span, variable.no_such_member(inside_brackets))
        return Mention(variable, variable.member(position))

    def references_in(self, node: syntax.Node) -> list[syntax.Reference]:
        """Return the names in a node that may be of variables or constants, as that after `!=` is if it is no state."""
        references = []
        for part in syntax.walk(node):
            match part:
                case syntax.Reference():
                    references.append(part)
                case syntax.Test(states=[]) if len(self._owners(part.reference)) == 1:
                    references.append(self.spelt_out(part).reference)
                case syntax.Test(states=[syntax.Name() as name]):
                    variable = self.find(part.reference)
                    if variable is None or variable.position(name.text) is None:
                        references.append(syntax.Reference(name.span, name))
        return references

    def may_be_a_state(self, reference: syntax.Reference) -> bool:
        """Return whether a name is that of some variable's state, and of no variable or constant."""
        return bool(self._owners(reference))

    def spelt_out(self, test: syntax.Test) -> syntax.Test:
        """Return `Weather = rainy` for a state that stands alone, and any other test as it is."""
        owners = [] if test.states else self._owners(test.reference)
        if not owners:
            return test
        state = test.reference.name
        if len(owners) > 1:
            advice = f"say which, as in {spell(owners[0])} = {state.span.text}"
            raise SourceError(state.span, f"'{state.text}' is a state of each of {listing(owners)}; {advice}")
        variable = replace(test.reference, name=syntax.Name(state.span, owners[0]))
        self.state_owners.uses[state.span] = self.scope.resolve(variable).name.text
        return syntax.Test(test.span, variable, [state])

    def variable_meant_by(self, reference: syntax.Reference) -> syntax.Reference:
        """Return `Weather` for a state that stands alone, and any other reference as it is."""
        return self.spelt_out(syntax.Test(reference.span, reference, [])).reference

    def _owners(self, reference: syntax.Reference) -> Sequence[str]:
        """Return the variables, as this scope calls them, of which a name that means nothing else is a state."""
        name = self.scope.resolve(reference).name.text
        if name in self.variables or self.find(reference) or self.is_index(reference):
            return []
        if name in self.constants or name != reference.name.text or self.is_doubtful(name):
            return []
        return self.state_owners.of(name, self.scope)

    def index_column(self) -> Mention:
        """Return the running index as a variable whose states are the labels of the members."""
        assert self.running
        letter, plate = self.running
        assert plate.index
        return Mention(Variable.discrete(letter, plate.index.labels), letter)

    def single(self, name: str) -> Mention:
        """Return a variable or the member of a plate, by the name that it has in the whole model."""
        return Mention(self.variables.get(name) or self.variables[name.partition("[")[0]], name)

    def is_running(self, name: syntax.Name) -> bool:
        """Return whether a name is the running index."""
        return self.running is not None and name.text == self.running.letter and not name.is_quoted

    def is_index(self, reference: syntax.Reference) -> bool:
        """Return whether a reference is the running index itself, and not a variable."""
        return reference.subscript is None and self.is_running(reference.name)

    def is_doubtful(self, name: str) -> bool:
        """Return whether the definition of a name, or of an instance that it belongs to, has a fault."""
        parts = name.split(".", 100)
        return any(".".join(parts[:length]) in self.doubtful for length in range(1, len(parts) + 1))

    def constant(self, reference: syntax.Reference) -> Fraction | None:
        """Return the value of the constant that a reference names, or None if it names none."""
        return None if reference.subscript else self.constants.get(self.scope.resolve(reference).name.text)

    def find(self, reference: syntax.Reference) -> Variable | None:
        """Return the declaration that a reference names, or None if it names none."""
        name = self.scope.resolve(reference).name.text
        if name in self.variables:
            return self.variables[name]
        template_name, _, local_name = name.partition(".")
        if local_name in self.template_variables and self.template_variables[local_name].template.name == template_name:
            return self.variables[local_name]
        return None

    def _lag(self, reference: syntax.Reference, plate: Variable) -> int:
        assert self.running
        assert plate.index
        if plate.index != self.running.plate.index:
            raise SourceError(reference.span, f"'{plate.name}' and '{self.running.plate.name}' have different members")
        lag = reference.lag or "0"
        if not (lag.isdecimal() and len(lag) < 10 and int(lag) < plate.index.size):
            raise SourceError(reference.span, f"a lag is a whole number below the plate's size, {plate.index.size}")
        return int(lag)

    def undefined(self, reference: syntax.Reference, kind: str, known: Collection[str]) -> Exception:
        """Return the error for a name that is none of the `known` ones."""
        name = self.scope.resolve(reference).name
        if self.is_doubtful(name.text):
            return AlreadyReported()
        if qualified := [each for each in self.template_variables if each.endswith("." + name.text)]:
            return SourceError(name.span, f"say which template's '{name.text}' is meant, as in {qualified[-1]}")
        if template := self.out_of_reach.get(name.text):
            problem = f"'{name.text}' belongs to the template '{template}'"
            return SourceError(name.span, f"{problem}, and nothing outside that can depend on its steps")
        if reference.subscript and (whole := f"{name.text}[{reference.subscript.text}]") in self.variables:
            return SourceError(reference.span, f"'{name.text}' is no plate here; write {spell(whole)}, in quotes")
        if owners := self._owners(reference):
            owner = spell(owners[0])
            advice = f"write {owner} for the variable, or ({owner} = {name.span.text}) for the event"
            return SourceError(name.span, f"'{name.text}' is a state, which cannot stand alone here; {advice}")
        nearby = [each.removeprefix(self.scope.prefix) for each in known] if self.scope.prefix else known
        hint = _habit(name) or did_you_mean(name.text, nearby)
        if kind == "variable" and not hint:
            hint = did_you_mean(name.text, (state for state in self.state_owners.states if state != name.text))
        return SourceError(name.span, f"there is no {kind} '{name.text}'{hint}")


def _habit(name: syntax.Name) -> str:
    """Return the end of a message about an unknown name that is a word of another language, or follows `0,`."""
    if name.text in OTHER_NAMES:
        return f"; {OTHER_NAMES[name.text]}"
    before = name.span.source.text[max(name.span.start - 2, 0) : name.span.start]
    return f"; {DECIMAL_POINT}" if re.fullmatch("[0-9],[0-9]+", before + name.text) else ""
