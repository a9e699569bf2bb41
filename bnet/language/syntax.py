"""The syntax tree. Names in it are text that has not been looked up yet."""

import re
from dataclasses import dataclass

from bnet.diagnostics import Span


@dataclass(slots=True)
class Node:
    span: Span


@dataclass(slots=True)
class Name(Node):
    text: str

    @property
    def is_quoted(self) -> bool:
        return self.span.text.startswith('"')


class Keyword(Node):
    """A word or sign that stands for itself, such as `uniform` or `*`."""

    @property
    def text(self) -> str:
        return self.span.text


@dataclass(slots=True)
class Reference(Node):
    name: Name
    subscript: Name | None = None
    lag: str | None = None


# Events


@dataclass(slots=True)
class Test(Node):
    """`A` when it has no states, and else `A = a` or `A in {a, b}`."""

    reference: Reference
    states: list[Name]


@dataclass(slots=True)
class Series(Node):
    reference: Reference
    observations: list[Name | Keyword]


@dataclass(slots=True)
class Likelihood(Node):
    reference: Reference
    weights: "Named"


@dataclass(slots=True)
class Intervention(Node):
    conditions: "list[Condition]"


@dataclass(slots=True)
class Negated(Node):
    operand: "Condition"


@dataclass(slots=True)
class Conjunction(Node):
    operands: "list[Condition]"


@dataclass(slots=True)
class Disjunction(Node):
    operands: "list[Condition]"


Condition = Test | Series | Likelihood | Intervention | Negated | Conjunction | Disjunction

# Numbers and queries


@dataclass(slots=True)
class Number(Node):
    digits: str
    is_percentage: bool = False


@dataclass(slots=True)
class Operations(Node):
    first: "Expression"
    rest: "list[tuple[str, Expression]]"


@dataclass(slots=True)
class Call(Node):
    function: str
    targets: list[Condition]
    given: list[Condition]


Expression = Number | Reference | Operations | Call


@dataclass(slots=True)
class Request(Node):
    query: Call
    over: list[Condition] | None
    among: list[Condition] | None
    costs: list[tuple[Reference, Expression]]


# Distributions

Cell = Expression | Keyword


@dataclass(slots=True)
class Listed(Node):
    cells: list[Cell]


@dataclass(slots=True)
class Named(Node):
    cells: list[tuple[Name, Cell]]


@dataclass(slots=True)
class Normal(Node):
    mean: Cell | Listed
    deviation: Cell | Listed


@dataclass(slots=True)
class Mixture(Node):
    parts: list[tuple[Cell, Normal]]


@dataclass(slots=True)
class Poisson(Node):
    rate: Cell


Distribution = Cell | Listed | Named | Normal | Mixture | Poisson


@dataclass(slots=True)
class Weighed(Node):
    distribution: Distribution
    worth: Expression


Entry = Distribution | Weighed


@dataclass(slots=True)
class Noisy(Node):
    kind: str
    causes: list[tuple[Condition | Keyword, Entry]]


@dataclass(slots=True)
class Row(Node):
    patterns: list[Name | Keyword]
    entry: Entry


class PlainBody(Node):
    """The body of a table in the plain form that programs write, which is not parsed further."""


# Statements


@dataclass(slots=True)
class Network(Node):
    name: Name


@dataclass(slots=True)
class Import(Node):
    path: Name


@dataclass(slots=True)
class Const(Node):
    name: Name
    value: Expression


@dataclass(slots=True)
class IndexSet(Node):
    name: Name
    labels: list[Name]


@dataclass(slots=True)
class Real(Node):
    dimensions: Expression | None


@dataclass(slots=True)
class Bins(Node):
    edges: list[Expression]


@dataclass(slots=True)
class Var(Node):
    """Each name comes with the size or index set of its plate, if it is one."""

    declared: list[tuple[Name, Expression | None]]
    states: list[Name] | Real | Bins | None


@dataclass(slots=True)
class Let(Node):
    target: Reference
    event: Condition


@dataclass(slots=True)
class Table(Node):
    children: list[Reference]
    parents: list[Reference]
    body: Entry | Noisy | list[Row] | PlainBody

    @property
    def body_span(self) -> Span:
        """All that follows the bracket of the heading."""
        closing = re.compile(r"(?:\s|#.*)*\)").match(self.span.source.text, self.heading.end)
        assert closing
        return Span(self.span.source, closing.end(), self.span.end)

    @property
    def heading(self) -> Span:
        return self.children[0].span.through((self.parents or self.children)[-1].span)


@dataclass(slots=True)
class Component(Node):
    name: Name
    parameters: list[Name]
    body: "list[Statement]"


@dataclass(slots=True)
class Use(Node):
    instances: list[Name]
    component: Name
    arguments: list[Expression]


@dataclass(slots=True)
class Expect(Node):
    is_negated: bool
    query: Expression
    relation: Keyword | None
    expected: Expression | Listed | None


@dataclass(slots=True)
class About(Node):
    """Of a variable or, without a subject, of the network. A text is as it was typed, in its quotes."""

    subject: Name | None
    facts: list[tuple[Name, str | Listed]]


@dataclass(slots=True)
class Move(Node):
    sources: list[Name]
    targets: Name | Named
    worth: Expression | None


@dataclass(slots=True)
class Emission(Node):
    states: list[Name]
    entry: Entry


@dataclass(slots=True)
class Hmm(Node):
    name: Name
    body: "list[Statement | Move | Emission]"


@dataclass(slots=True)
class Broken(Node):
    """A statement with a syntax error. It may have been meant to define any of these names."""

    names: list[str]


Statement = Network | Import | Const | IndexSet | Var | Let | Table | Component | Use | Expect | Hmm | About | Broken
