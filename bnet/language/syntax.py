"""The syntax tree. Names in it are text that has not been looked up yet.

The nodes have no generated comparison or `repr`, since making those for so many classes would slow every start.
"""

import re
from dataclasses import dataclass

from bnet.diagnostics import Span

_CLOSING_BRACKET = re.compile(r"(?:\s|#.*)*\)")


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """A piece of syntax, with its place in the source."""

    span: Span


@dataclass(slots=True, eq=False, repr=False)
class Name(Node):
    """A name, without its quotes if it has any."""

    text: str

    @property
    def is_quoted(self) -> bool:
        return self.span.text.startswith('"')


class Keyword(Node):
    """A word or sign that stands for itself, such as `uniform` or `*`."""

    @property
    def text(self) -> str:
        return self.span.text


@dataclass(slots=True, eq=False, repr=False)
class Reference(Node):
    """A variable or a constant, as in `A`, `A[3]` or, with a lag, `A[t-1]`."""

    name: Name
    subscript: Name | None = None
    lag: str | None = None


# Events


@dataclass(slots=True, eq=False, repr=False)
class Test(Node):
    """The event `A` if there are no states, and else `A = a` or `A in {a, b}`."""

    reference: Reference
    states: list[Name]


@dataclass(slots=True, eq=False, repr=False)
class Series(Node):
    """Observations of the members of a plate, as in `A = [a, ?, b]`."""

    reference: Reference
    observations: list[Name | Keyword]


@dataclass(slots=True, eq=False, repr=False)
class Likelihood(Node):
    """Soft evidence, as in `A = likelihood(a: 2, b: 1)`."""

    reference: Reference
    weights: "Named"


@dataclass(slots=True, eq=False, repr=False)
class Intervention(Node):
    """An intervention, as in `do(A = a)`."""

    conditions: "list[Condition]"


@dataclass(slots=True, eq=False, repr=False)
class Negated(Node):
    """An event after `not`, or one written with `!=`."""

    operand: "Condition"


@dataclass(slots=True, eq=False, repr=False)
class Conjunction(Node):
    """Events joined by `and`."""

    operands: "list[Condition]"


@dataclass(slots=True, eq=False, repr=False)
class Disjunction(Node):
    """Events joined by `or`."""

    operands: "list[Condition]"


Condition = Test | Series | Likelihood | Intervention | Negated | Conjunction | Disjunction

# Numbers and queries


@dataclass(slots=True, eq=False, repr=False)
class Number(Node):
    """A literal number, as it was written."""

    digits: str
    is_percentage: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Operations(Node):
    """Arithmetic from left to right: the first operand, and then each operator with its operand."""

    first: "Expression"
    rest: "list[tuple[str, Expression]]"


@dataclass(slots=True, eq=False, repr=False)
class Call(Node):
    """A query, as in `P(targets | given)` or `map(targets | given)`."""

    function: str
    targets: list[Condition]
    given: list[Condition]


Expression = Number | Reference | Operations | Call


@dataclass(slots=True, eq=False, repr=False)
class Request(Node):
    """The arguments of a command, as in `A | B among C, D costs C: 5`."""

    query: Call
    over: list[Condition] | None
    among: list[Condition] | None
    costs: list[tuple[Reference, Expression]]


# Distributions

Cell = Expression | Keyword


@dataclass(slots=True, eq=False, repr=False)
class Listed(Node):
    """Numbers in order, as in `[0.2, rest]`."""

    cells: list[Cell]


@dataclass(slots=True, eq=False, repr=False)
class Named(Node):
    """Numbers by the names of states, as in `{a: 0.2, b: rest}`."""

    cells: list[tuple[Name, Cell]]


@dataclass(slots=True, eq=False, repr=False)
class Parametric(Node):
    """A distribution of a named family, as in `normal(0, 1)` or `mixture(0.9: normal(0, 1), ...)`."""

    keyword: str
    arguments: "list[Cell | Listed | Parametric | Share]"


@dataclass(slots=True, eq=False, repr=False)
class Share(Node):
    """A component of a mixture with its weight, as in `0.9: normal(0, 1)`."""

    weight: Cell
    component: Parametric | Cell


Distribution = Cell | Listed | Named | Parametric


@dataclass(slots=True, eq=False, repr=False)
class Weighed(Node):
    """A distribution with its equivalent sample size, as in `0.3 worth 10`."""

    distribution: Distribution
    worth: Expression


Entry = Distribution | Weighed


@dataclass(slots=True, eq=False, repr=False)
class Causal(Node):
    """A whole table as a list of causes, as in `noisy_or(A: 0.4, leak: 0.01)`."""

    keyword: str
    causes: list[tuple[Condition | Keyword, Entry]]


@dataclass(slots=True, eq=False, repr=False)
class Row(Node):
    """One row of a table, as in `a, * -> 0.3`."""

    patterns: list[Name | Keyword]
    entry: Entry


class NumericRows(Node):
    """The body of a table whose rows hold only states and literal numbers. It is decoded in bulk."""


class NumericEntry(Node):
    """What follows the `=` of a table, if it holds only literal numbers. It is decoded in bulk."""


# Statements


@dataclass(slots=True, eq=False, repr=False)
class Network(Node):
    """The name of the model, as in `network Alarm`."""

    name: Name


@dataclass(slots=True, eq=False, repr=False)
class Import(Node):
    """Another file, as in `import "parts.bn"`."""

    path: Name


@dataclass(slots=True, eq=False, repr=False)
class Const(Node):
    """A named number, as in `const error = 2%`."""

    name: Name
    value: Expression


@dataclass(slots=True, eq=False, repr=False)
class IndexSet(Node):
    """The labels of a plate's members, as in `index Words {a, b}`."""

    name: Name
    labels: list[Name]


@dataclass(slots=True, eq=False, repr=False)
class Real(Node):
    """The domain of a continuous variable, as in `real` or `real[3]`."""

    dimensions: Expression | None


@dataclass(slots=True, eq=False, repr=False)
class Bins(Node):
    """States that are intervals of a number, as in `bins(0, 10)`."""

    edges: list[Expression]


@dataclass(slots=True, eq=False, repr=False)
class Var(Node):
    """Variables, as in `var A, B[3] {a, b}`. Each name comes with the size or index set of its plate, if any."""

    declared: list[tuple[Name, Expression | None]]
    states: list[Name] | Real | Bins | None


@dataclass(slots=True, eq=False, repr=False)
class Let(Node):
    """A deterministic Boolean variable, as in `let A = B or C`."""

    target: Reference
    event: Condition


@dataclass(slots=True, eq=False, repr=False)
class Table(Node):
    """A CPD, as in `P(A | B) { ... }`, or with several children a joint table."""

    children: list[Reference]
    parents: list[Reference]
    body: Entry | Causal | list[Row] | NumericRows | NumericEntry

    @property
    def body_span(self) -> Span:
        """The place of all that follows the closing bracket of the heading."""
        closing = _CLOSING_BRACKET.match(self.span.source.text, self.heading.end)
        assert closing
        return Span(self.span.source, closing.end(), self.span.end)

    @property
    def heading(self) -> Span:
        """The place of the variables between the brackets of `P(...)`."""
        last = self.parents[-1] if self.parents else self.children[-1]
        return self.children[0].span.through(last.span)


@dataclass(slots=True, eq=False, repr=False)
class Component(Node):
    """Statements for reuse, as in `component Pump(wear) { ... }`."""

    name: Name
    parameters: list[Name]
    body: "list[Statement]"


@dataclass(slots=True, eq=False, repr=False)
class Use(Node):
    """Instances of a component or a template, as in `use Left, Right = Pump(0.1)`."""

    instances: list[Name]
    component: Name
    arguments: list[Expression]


@dataclass(slots=True, eq=False, repr=False)
class Expect(Node):
    """A check on a query's answer, as in `expect P(A) > 0.5`."""

    is_negated: bool
    query: Expression
    relation: Keyword | None
    expected: Expression | Listed | None


@dataclass(slots=True, eq=False, repr=False)
class About(Node):
    """Facts about a variable or, without a subject, the network. A text is as it was typed, in its quotes."""

    subject: Name | None
    facts: list[tuple[Name, str | Listed]]


@dataclass(slots=True, eq=False, repr=False)
class Move(Node):
    """The transitions of some states of a diagram, as in `a -> {a: 0.9, b: 0.1}`."""

    sources: list[Name]
    targets: Name | Named
    worth: Expression | None


@dataclass(slots=True, eq=False, repr=False)
class Emission(Node):
    """The emissions of some states of a diagram, as in `a emits normal(0, 1)`."""

    states: list[Name]
    entry: Entry


@dataclass(slots=True, eq=False, repr=False)
class Hmm(Node):
    """A template, as in `hmm Weather { ... }`: either one time step or a state diagram."""

    name: Name
    body: "list[Statement | Move | Emission]"


@dataclass(slots=True, eq=False, repr=False)
class Broken(Node):
    """A statement with a syntax error. It may have been meant to define any of these names."""

    names: list[str]


Statement = Network | Import | Const | IndexSet | Var | Let | Table | Component | Use | Expect | Hmm | About | Broken
