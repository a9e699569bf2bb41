"""Events and quantities as a query writes them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction

from bnet.cpds.deterministic import TRUE
from bnet.expressions.arithmetic import exact_text
from bnet.expressions.tree import (
    And,
    Arithmetic,
    Comparison,
    Conditional,
    Constant,
    Expression,
    Function,
    Indicator,
    InStates,
    Not,
    Or,
    RealValue,
    ValueOf,
    Xor,
    equals,
)
from bnet.model.dag import Model
from bnet.notation import listing, spell
from bnet.variables import Variable, number_named

_Leaf = InStates | ValueOf | RealValue

_ZERO = Constant(Fraction(0))
_CONNECTIVES = {And: " and ", Or: " or ", Xor: " xor "}
_MOST_ARGUMENTS_SHOWN = 12
# Fewer states than this are listed, even if a comparison could stand for them.
_FEWEST_STATES_IN_A_RANGE = 3


def state_text(model: Model, name: str, state: int) -> str:
    """Return the event that a variable is in the state at this position, as a query writes it."""
    return expression_text(model, equals(name, state))


def expression_text(model: Model, expression: Expression) -> str:
    """Return an event or a quantity as a query writes it, with any long list cut short."""

    def leaf_text(leaf: _Leaf) -> str:
        if isinstance(leaf, ValueOf | RealValue):
            return model.spell(leaf.variable)
        if model.is_auxiliary(leaf.variable):
            return _auxiliary_text(model, leaf)
        return membership_text(model.variable(leaf.variable), model.spell(leaf.variable), leaf.states)

    def arguments_text(texts: Iterable[str]) -> str:
        texts = list(texts)
        plate = model.variables.get(texts[0].partition("[")[0])
        is_whole_plate = plate and plate.index and plate.index.size == len(texts) and texts == plate.members()
        return plate.name if plate and is_whole_plate else listing(texts, _MOST_ARGUMENTS_SHOWN)

    return _text(expression, leaf_text, arguments_text)


def definition_text(expression: Expression, parents: Sequence[tuple[Variable, str]]) -> str:
    """Return the whole expression of a `let`, given the declaration and the spelling of each of its variables."""
    return formula_text(expression, dict(zip(expression.variables, parents, strict=True)))


def formula_text(expression: Expression, by_name: Mapping[str, tuple[Variable, str]]) -> str:
    """Return a whole expression, given the declaration and the spelling of each variable by its name there."""

    def leaf_text(leaf: _Leaf) -> str:
        variable, name = by_name[leaf.variable]
        return name if isinstance(leaf, ValueOf | RealValue) else membership_text(variable, name, leaf.states)

    return _text(expression, leaf_text, ", ".join)


def _text(expression: Expression, leaf_text: Callable[[_Leaf], str], join: Callable[[Iterable[str]], str]) -> str:
    """Return an expression with brackets wherever its structure needs them."""

    def text(node: Expression) -> str:
        match node:
            case InStates() | ValueOf() | RealValue():
                return leaf_text(node)
            case Not():
                return "not " + in_logic(node.operand)
            case And() | Or() | Xor():
                return _CONNECTIVES[type(node)].join(map(in_logic, node.operands))
            case Comparison():
                return f"{in_comparison(node.left)} {node.relation} {in_comparison(node.right)}"
            case Constant():
                return exact_text(node.value)
            case Indicator():
                return text(node.event)
            case Function():
                return f"{node.name}({join(map(text, node.arguments))})"
            case Conditional():
                return f"if {text(node.condition)} then {text(node.if_true)} else {text(node.if_false)}"
            case _:
                assert isinstance(node, Arithmetic)
                return sum_text(node) if _is_sum(node) else product_text(node)

    def sum_text(node: Arithmetic) -> str:
        terms = [f"{symbol} {in_sum(operand)}" for symbol, operand in node.operations]
        first_symbol, first_operand = node.operations[0]
        # The language reads a negation as a subtraction from 0.
        if node.first == _ZERO and first_symbol == "-":
            negated = in_sum(first_operand)
            return " ".join([f"-({negated})" if negated.startswith("-") else f"-{negated}", *terms[1:]])
        return " ".join([in_comparison(node.first), *terms])

    def product_text(node: Arithmetic) -> str:
        factors = [f"{symbol} {in_product(operand)}" for symbol, operand in node.operations]
        return " ".join([in_product(node.first), *factors])

    def in_logic(node: Expression) -> str:
        return f"({text(node)})" if isinstance(node, And | Or | Xor) else text(node)

    def in_comparison(node: Expression) -> str:
        return f"({text(node)})" if isinstance(node, Conditional | Indicator) else text(node)

    def in_sum(node: Expression) -> str:
        return f"({text(node)})" if _is_sum(node) else in_comparison(node)

    def in_product(node: Expression) -> str:
        is_plain_number = isinstance(node, Constant) and "/" not in text(node) and node.value >= 0
        return text(node) if is_plain_number or isinstance(node, ValueOf | RealValue | Function) else f"({text(node)})"

    return text(expression)


def _is_sum(node: Expression) -> bool:
    return isinstance(node, Arithmetic) and node.operations[0][0] in "+-"


def membership_text(variable: Variable, name: str, states: frozenset[int]) -> str:
    """Return the shortest way to write that a variable, spelt as `name`, is in one of these states."""
    if not states:
        return "not " + membership_text(variable, name, frozenset(range(len(variable.states))))
    if len(states) == 1 and variable.true_position is not None:
        return name if variable.true_position in states else f"not {name}"
    if len(states) == 1:
        return f"{name} = {_spell_state(variable, min(states))}"
    if len(states) == len(variable.states) - 1:
        (excluded,) = set(range(len(variable.states))) - states
        return f"{name} != {_spell_state(variable, excluded)}"
    return _range_text(variable, name, states) or (
        f"{name} in {{{', '.join(spell(variable.states[state]) for state in sorted(states))}}}"
    )


def _range_text(variable: Variable, name: str, states: frozenset[int]) -> str:
    """Return a comparison that holds in just these states of a numeric variable, or nothing if there is none."""
    numbers = variable.domain.numbers
    if len(states) < _FEWEST_STATES_IN_A_RANGE or len(states) >= len(numbers):
        return ""
    lowest, highest = min(states, key=numbers.__getitem__), max(states, key=numbers.__getitem__)
    others = [number for state, number in enumerate(numbers) if state not in states]
    low, high = variable.states[lowest], variable.states[highest]
    if max(others) < numbers[lowest]:
        return f"{name} >= {low}"
    if min(others) > numbers[highest]:
        return f"{name} <= {high}"
    has_gap = any(numbers[lowest] <= number <= numbers[highest] for number in others)
    return "" if has_gap else f"{low} <= {name} <= {high}"


def _spell_state(variable: Variable, state: int) -> str:
    text = variable.states[state]
    is_numeral = variable.domain.numbers and "/" not in text and "+" not in text and number_named(text) is not None
    return text if is_numeral else spell(text)


def _auxiliary_text(model: Model, test: InStates) -> str:
    variable, label = model.variable(test.variable), model.label(test.variable)
    if variable.true_position is None:
        return f"{label} = {variable.states[min(test.states)]}"
    return label if TRUE in test.states else f"not ({label})"
