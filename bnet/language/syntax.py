"""The syntax tree. Names in it are text that has not been looked up yet.

The nodes have no generated comparison or `repr`, since making those for so many classes would slow every start.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bnet.diagnostics import Span
from bnet.notation import spell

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


class Label(Name):
    """A state, or the label of a plate's member, that the text only implies. It is never the running index."""

    @property
    def is_quoted(self) -> bool:
        return True


class Keyword(Node):
    """A word or sign that stands for itself, such as `uniform` or `*`."""

    @property
    def text(self) -> str:
        return self.span.text


@dataclass(slots=True, eq=False, repr=False)
class ImpliedKeyword(Keyword):
    """A keyword that the text at this place only implies."""

    word: str

    @property
    def text(self) -> str:
        return self.word


@dataclass(slots=True, eq=False, repr=False)
class Reference(Node):
    """A variable or a constant, as in `A`, `A[3]` or, with a lag, `A[t-1]`."""

    name: Name
    subscript: Name | None = None
    lag: str | None = None


@dataclass(slots=True, eq=False, repr=False)
class Range(Node):
    """The whole numbers from one to another, as in `1..6`."""

    low: "Expression"
    high: "Expression"


# Events


@dataclass(slots=True, eq=False, repr=False)
class Test(Node):
    """The event `A` if there are no states, and else `A = a` or `A in {a, b}`."""

    reference: Reference
    states: list[Name | Range]


@dataclass(slots=True, eq=False, repr=False)
class Comparison(Node):
    """A relation between two numbers or states, as in `A + 1 >= B`."""

    left: "Expression"
    relation: str
    right: "Expression"


@dataclass(slots=True, eq=False, repr=False)
class Each(Node):
    """Every state of a variable in turn, as in `each A`."""

    reference: Reference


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
    """An event after `not`."""

    operand: "Condition"


class Unequal(Negated):
    """The opposite of `A = a`, written `A != a`. If `a` is no state of A, this compares two numbers."""


@dataclass(slots=True, eq=False, repr=False)
class Conjunction(Node):
    """Events joined by `and`."""

    operands: "list[Condition]"


@dataclass(slots=True, eq=False, repr=False)
class Disjunction(Node):
    """Events joined by `or`."""

    operands: "list[Condition]"


@dataclass(slots=True, eq=False, repr=False)
class Parity(Node):
    """Events joined by `xor`."""

    operands: "list[Condition]"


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
    targets: "list[Condition]"
    given: "list[Condition]"


@dataclass(slots=True, eq=False, repr=False)
class Statistic(Node):
    """A query for a number that sums up a distribution, as in `E(A | given)` or `quantile(A, 0.9)`."""

    function: str
    arguments: "list[Expression]"
    given: "list[Condition]"


@dataclass(slots=True, eq=False, repr=False)
class FunctionCall(Node):
    """A function with its arguments, as in `exp(-x)` or `count(A, B)`."""

    function: str
    arguments: "list[Expression]"


@dataclass(slots=True, eq=False, repr=False)
class Conditional(Node):
    """A choice, as in `if A then 1 else 2`."""

    condition: "Condition"
    if_true: "Expression"
    if_false: "Expression"


# A part of the heading of a row: a test, or its opposite.
Literal = Test | Negated
# The nodes that can only be events, and those that can only stand after the bar.
Logical = Test | Comparison | Series | Negated | Conjunction | Disjunction | Parity
Setting = Likelihood | Intervention | Each
# Whether any other node is an event or a number depends on what its names mean.
Expression = (
    Logical | Setting | Number | Reference | Keyword | Operations | FunctionCall | Conditional | Call | Statistic
)
# An expression that stands where an event does. A name alone has become a `Test`.
Condition = Expression


@dataclass(slots=True, eq=False, repr=False)
class Request(Node):
    """The arguments of a command, as in `A | B among C, D costs C: 5`."""

    query: Call
    over: list[Condition] | None
    among: list[Condition] | None
    costs: list[tuple[Reference, Expression]]


# Distributions

Cell = Expression


@dataclass(slots=True, eq=False, repr=False)
class Listed(Node):
    """Numbers in order, as in `[0.2, rest]`."""

    cells: list[Cell]


@dataclass(slots=True, eq=False, repr=False)
class Matrix(Listed):
    """Numbers in rows, as in `[[1, 0.5], [0.5, 1]]`. It has no `cells` of its own."""

    rows: list[Listed]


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
class States(Node):
    """The positions of a parent's states in a row that is a statement, as those of `B != b` in `P(A | B != b)`."""

    positions: list[int]


Pattern = Name | Range | States | Keyword


@dataclass(slots=True, eq=False, repr=False)
class Row(Node):
    """One row of a table, as in `a, * -> 0.3`."""

    patterns: list[Pattern]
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
    labels: list[Name | Range]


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
    states: list[Name | Range] | Real | Bins | None


@dataclass(slots=True, eq=False, repr=False)
class Let(Node):
    """A deterministic variable, as in `let A = B or C` or `let A = B + C`."""

    target: Reference
    value: Expression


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
class RowStatement(Node):
    """A row whose heading names a state, as in `P(A | B, not C) = 0.9`. Without `not`, that would be a `Table`."""

    child: Literal
    parents: list[Literal]
    body: Entry | NumericEntry


@dataclass(slots=True, eq=False, repr=False)
class ImpliedTable(Table):
    """A table that other statements imply. If it is ever written out, that is in their `places`."""

    places: list[Span]

    @property
    def body_span(self) -> Span:
        return self.span

    @property
    def heading(self) -> Span:
        return self.span


@dataclass(slots=True, eq=False, repr=False)
class GatheredRows(ImpliedTable):
    """The table that some statements give row by row. `lacking` has the headings of single numbers that none gives."""

    lacking: list[str]


@dataclass(slots=True, eq=False, repr=False)
class Graph(Node):
    """Arrows from each name in one list to each in the next, as in `graph A, B -> C -> D`."""

    lists: list[list[Name]]

    @property
    def names(self) -> list[Name]:
        return [name for names in self.lists for name in names]


@dataclass(slots=True, eq=False, repr=False)
class Decision(Var):
    """One variable that is chosen, as in `decision Drill {yes, no} knowing Test`."""

    known: list[Reference]


@dataclass(slots=True, eq=False, repr=False)
class Utility(Node):
    """A part of the total utility, as in `utility Cost(Test) { ... }` or `utility Profit = Sold - Cost`."""

    target: Reference
    parents: list[Reference]
    body: Expression | list[Row]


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


# What `remove` takes: a name, the heading of a table or a row, or arrows.
Removal = Name | Table | RowStatement | Graph
_Declaration = Network | Const | IndexSet | Var | Let | Utility | Graph | Component | Hmm
Statement = _Declaration | Import | Table | RowStatement | Use | Expect | About | Broken


def parts_of(node: Node) -> list[Node]:
    """Return the nodes that lie directly in a node, from left to right."""
    parts = []
    waiting = [getattr(node, field) for field in reversed(node.__dataclass_fields__)]
    while waiting:
        value = waiting.pop()
        if isinstance(value, Node):
            parts.append(value)
        elif isinstance(value, list | tuple):
            waiting += reversed(value)
    return parts


def walk(node: Node) -> Iterator[Node]:
    """Yield a node and all the nodes in it, from left to right."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        yield node
        if not isinstance(node, Name | Number):
            waiting += reversed(parts_of(node))


def references_in(node: Node) -> list[Reference]:
    """Return the names of variables and constants in a node."""
    return [part for part in walk(node) if isinstance(part, Reference)]


def name_spelt_by(node: Expression) -> Name | None:
    """Return the name of a variable or a state that the grammar has read as a constant or as a number."""
    match node:
        case Reference(subscript=None):
            return node.name
        case Number(is_percentage=False):
            return Name(node.span, node.digits)
        case Operations(first=zero, rest=[("-", Number(is_percentage=False) as number)]) if zero.span == node.span:
            return Name(node.span, "-" + number.digits)
        case _:
            return None


def expression_spelt_by(name: Name) -> Number | Reference:
    """Return the number or the constant that the grammar has read as the name of a state."""
    is_number = name.span.text[0] in "-.0123456789"
    return Number(name.span, name.text) if is_number else Reference(name.span, name)


def reference_spelt_by(node: Expression) -> Reference | None:
    """Return the variable that a node can name. Its name may look like a number."""
    match node:
        case Reference():
            return node
        case Operations(first=zero, rest=[("-", Reference() as member)]) if zero.span == node.span:
            is_numeral = isinstance(expression_spelt_by(member.name), Number)
            name = Name(node.span, "-" + member.name.text)
            return Reference(node.span, name, member.subscript, member.lag) if is_numeral else None
        case _:
            spelt = name_spelt_by(node)
            return None if spelt is None else Reference(node.span, spelt)


def reference_text(reference: Reference) -> str:
    """Return a reference as the language writes it. One that a state only implies has no text of its own."""
    name, subscript = spell(reference.name.text), reference.subscript
    if subscript is None:
        return name
    lag = f"-{reference.lag}" if reference.lag else ""
    return f"{name}[{subscript.span.text}{lag}]"


def test_of(literal: Literal) -> tuple[Test, bool]:
    """Return the test in a literal, and whether the literal is its opposite."""
    node: Node = literal
    is_negated = False
    while isinstance(node, Negated):
        node, is_negated = node.operand, not is_negated
    assert isinstance(node, Test)
    return node, is_negated


def as_condition(node: Expression) -> Condition:
    """Return a node as an event: a name alone is the test that a Boolean variable is true."""
    reference = reference_spelt_by(node)
    return node if reference is None else Test(node.span, reference, [])
