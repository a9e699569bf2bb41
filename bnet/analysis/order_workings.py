"""The arithmetic of a variable elimination in an order that the user has chosen."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product

import numpy as np

from bnet.analysis import workings
from bnet.analysis.chosen_order import ChosenOrder, Input
from bnet.analysis.document import Block, Grid, Heading, line
from bnet.analysis.sizes import count_text
from bnet.errors import TooLarge
from bnet.inference.exact.enumeration import local_weights
from bnet.inference.factors import Factor
from bnet.inference.semirings import EXACT, LOGARITHMIC, Semiring, Tensor
from bnet.model.dag import Model
from bnet.model.findings import Findings, VirtualEvidence, is_observed, observed_states
from bnet.notation import counted, logarithm

# Each entry of an input comes from its CPD's definition, in fractions, which is slow.
MAX_WORK = 100_000
_MOST_STEPS_WORKED = 20


def require_little_work(chosen: ChosenOrder) -> None:
    """Refuse an order whose factors are too large to work through."""
    if chosen.work > MAX_WORK:
        raise TooLarge(
            f"this order takes {count_text(chosen.work)} multiplications, and steps are shown for {MAX_WORK:,}; "
            "plan gives the sizes of its factors"
        )


def elimination_in_order(chosen: ChosenOrder, known: Findings, *, exact: bool) -> Iterator[Block]:
    """Yield each new factor as an equation and a table, and then the sizes of them all."""
    model = chosen.model
    semiring: Semiring = EXACT if exact else LOGARITHMIC
    numbers = {name: number for number, name in enumerate(chosen.variables)}
    names = [_input_name(model, each) for each in chosen.inputs]
    names += map(chosen.factor_name, range(len(chosen.steps)))
    made: list[Tensor] = []

    def load(values: Sequence[Fraction], scope: Sequence[str]) -> Tensor:
        array = np.array(values, object) if exact else np.array([logarithm(value) for value in values])
        shape = [len(model.states(name)) for name in scope]
        return semiring.load(Factor(tuple(numbers[name] for name in scope), array.reshape(shape), None))

    def tensor(number: int) -> Tensor:
        if number >= len(chosen.inputs):
            return made[number - len(chosen.inputs)]
        return load(_entries(model, chosen.inputs[number], known), chosen.inputs[number].scope)

    yield Heading("Eliminate the other variables in the chosen order, with the observed ones held fixed")
    one = load([Fraction(1)], ())
    for number, step in enumerate(chosen.steps[:_MOST_STEPS_WORKED]):
        kept = [numbers[name] for name in step.scope]
        multiplied = one
        for factor in step.factors:
            multiplied = semiring.contract(multiplied, tensor(factor), [*kept, numbers[step.variable]])
        made.append(semiring.contract(multiplied, one, kept))
        factors = workings.product_text([names[factor] for factor in step.factors])
        yield line(f"{chosen.factor_name(number)} = Σ over {step.variable} of {factors}")
        yield workings.factor_table(made[-1], semiring, step.scope, list(map(model.states, step.scope)))
    if len(chosen.steps) > _MOST_STEPS_WORKED:
        yield line(f"... and so on, for {counted(len(chosen.steps) - _MOST_STEPS_WORKED, 'more factor')}.")
    yield line("What remains is ", workings.product_text([names[factor] for factor in chosen.remaining]))

    if chosen.steps:
        header, *rows = chosen.size_table()
        yield Heading("The sizes of the factors")
        yield Grid(header, rows)
        yield from map(line, chosen.remarks())


def _input_name(model: Model, factor: Input) -> str:
    return f"likelihood({factor.variable})" if factor.is_likelihood else workings.cpd_name(model, factor.variable)


def _entries(model: Model, factor: Input, known: Findings) -> list[Fraction]:
    """Return the entries of an input, with the last variable of its scope changing fastest."""
    name, family = factor.variable, model.family(factor.variable)
    finding = known.get(name)
    if factor.is_likelihood:
        assert isinstance(finding, VirtualEvidence)
        return list(finding.weights)
    observation = finding if is_observed(finding) else None
    fixed = observed_states({each: known[each] for each in (*family.parents, name) if each in known})
    free_parents = [parent for parent in factor.scope if parent != name]
    entries: list[Fraction] = []
    for states in product(*(range(len(model.states(parent))) for parent in free_parents)):
        row = local_weights(name, family, fixed | dict(zip(free_parents, states, strict=True)), observation)
        # A continuous observation has a single weight, its density.
        entries += [row[fixed.get(name, 0)]] if observation else row
    return entries
