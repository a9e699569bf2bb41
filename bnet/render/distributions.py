"""What each kind of CPD shows in text and in diagrams. No other module of `render` tests a CPD's class."""

import textwrap
from collections.abc import Sequence
from itertools import islice, product

from bnet.arrays import Array
from bnet.language.printer import causes, heading_text, noisy_text
from bnet.model.blocks import Parameters, is_unlearned
from bnet.model.dag import Family, Model
from bnet.model.densities import DensityCPD
from bnet.model.events import And, Or
from bnet.model.gates import DeterministicCPD
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import CategoricalRows, TabularCPD
from bnet.notation import listing, number_text

_LINE_WIDTH = 30


def kind_text(family: Family) -> str:
    """Return a few words for the kind of a family's CPD, or "" for an ordinary CPT."""
    if is_unlearned(family.distribution):
        return "to be learned"
    match family.distribution:
        case DeterministicCPD(event=And()):
            return "AND gate"
        case DeterministicCPD(event=Or()):
            return "OR gate"
        case DeterministicCPD():
            return "gate"
        case NoisyMaxCPD(weakest_first=states):
            return "noisy-OR" if len(states) == 2 else "noisy-MAX"
        case DensityCPD():
            return "continuous"
        case _:
            return "joint table" if family.joint_with else ""


def is_gate(family: Family) -> bool:
    """Return whether the variable is a logical function of its parents."""
    return isinstance(family.distribution, DeterministicCPD)


def table_of(family: Family) -> TabularCPD | DensityCPD | None:
    """Return the CPD if it has a row for each parent configuration, or None if it is shown by its definition."""
    if isinstance(family.distribution, TabularCPD | DensityCPD):
        return family.distribution
    return None


def table_cells(model: Model, name: str, limit: int) -> list[list[str]]:
    """Return a header and the first rows of a variable's table: the parents' states, then the parameters."""
    family = model.family(name)
    table = table_of(family)
    assert table is not None
    headings = model.states(name) or ("density",)
    configurations = product(*(model.states(parent) for parent in family.parents))
    cells = [[*family.parents, *headings]]
    for parent_states, row in zip(islice(configurations, limit), table.row_of, strict=False):
        is_unknown = row in table.rows.origin.unknown
        values = ["?"] * len(headings) if is_unknown else _row_cells(table.rows, row)
        cells.append([*parent_states, *values])
    return cells


def _row_cells(parameters: Parameters, row: int) -> list[str]:
    """Return the probability of each state, or else one cell that names a density."""
    if isinstance(parameters, CategoricalRows):
        return [number_text(probability) for probability in parameters.fractions[row]]
    return [parameters.text(row)]


def definition_text(model: Model, name: str) -> str:
    """Return the whole statement that defines a CPD without a table."""
    family = model.family(name)
    if isinstance(family.distribution, NoisyMaxCPD):
        heading = heading_text(name, [listing(family.parents, 50)])
        return f"{heading} = {noisy_text(model, name, family)}"
    assert family.span
    return family.span.text


def definition_lines(model: Model, name: str) -> list[str]:
    """Return the right-hand side of that statement, as lines that are short enough for a node."""
    family = model.family(name)
    if isinstance(family.distribution, NoisyMaxCPD):
        return list(causes(model, name, family))
    assert family.span
    source = family.body or family.span
    _, _, right_side = source.text.partition("=")
    return textwrap.wrap("= " + right_side.strip(), _LINE_WIDTH)


def transition_probabilities(parameters: Parameters) -> Array:
    """Return the probability of each target of one state in a state diagram."""
    assert isinstance(parameters, CategoricalRows)
    probabilities: Array = parameters.floats[0]
    return probabilities


def emission_text(parameters: Parameters, row: int, symbols: Sequence[str]) -> str:
    """Return one row of an emission model in brief: a density, or the possible symbols with their probabilities."""
    if parameters.origin.unknown:
        return "?"
    if not isinstance(parameters, CategoricalRows):
        return parameters.text(row)
    texts = []
    for symbol, probability in zip(symbols, parameters.floats[row], strict=True):
        if probability >= 1:
            texts.append(symbol)
        elif probability > 0:
            texts.append(f"{symbol} {number_text(probability)}")
    return listing(texts, 6)
