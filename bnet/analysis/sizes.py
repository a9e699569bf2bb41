"""The size of a model: its free parameters, beside those of the full joint table that it stands for."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from decimal import MAX_EMAX, Context, Decimal

from bnet.learning.criteria import free_parameters
from bnet.model.dag import Model
from bnet.notation import counted
from bnet.pickling import Pickled
from bnet.variables import Role, member_count

# A larger count is written with an exponent.
_MOST_DIGITS = 15
_ROUNDED = Context(prec=2 * _MOST_DIGITS, Emax=MAX_EMAX)

# Pairs of a number of states and of how many variables have so many.
_Sizes = tuple[tuple[int, int], ...]


@dataclass(frozen=True, repr=False)
class ParameterCount(Pickled):
    """How many numbers a model needs, and how many one table over all its variables would. It prints as a sentence.

    Attributes:
        free: The number of free parameters, as BIC counts them. Those that are shared or tied count once.
    """

    free: int
    _chance: _Sizes
    _decisions: _Sizes
    # Why no table can hold the joint distribution, or nothing if one can.
    _obstacle: str

    @property
    def joint(self) -> int | None:
        """The free parameters of a full joint table, or None with a continuous variable or a template.

        With decisions, there is one table over the chance variables for each combination of options.
        """
        if self._obstacle:
            return None
        return (_product(self._chance) - 1) * _product(self._decisions)

    def __repr__(self) -> str:
        own = counted(self.free, "free parameter")
        if self._obstacle:
            return f"{own}; there is no full joint table, since {self._obstacle}"
        # The exact number can have millions of digits.
        one_table = _ROUNDED.subtract(_rounded_product(self._chance), 1)
        joint = count_text(_ROUNDED.multiply(one_table, _rounded_product(self._decisions)))
        if self._decisions:
            return f"{own}, against {joint} in full joint tables, one for each way to decide"
        return f"{own}, against {joint} in a full joint table"


def count_parameters(model: Model) -> ParameterCount:
    """Return the number of free parameters of a model with its templates, and what its joint table would have."""
    sizes: dict[Role, Counter[int]] = {role: Counter() for role in Role}
    obstacle = f"the template {next(iter(model.templates))} has no last step" if model.templates else ""
    for name, variable in model.variables.items():
        sizes[variable.role][len(variable.states)] += member_count(variable)
        if not variable.is_discrete and variable.role is Role.CHANCE:
            obstacle = obstacle or f"{name} is continuous"
    chance, decisions = tuple(sizes[Role.CHANCE].items()), tuple(sizes[Role.DECISION].items())
    return ParameterCount(free_parameters(_with_all_families(model)), chance, decisions, obstacle)


def count_text(count: int | Decimal) -> str:
    """Return a whole number in full or, if it is long, to three digits with an exponent, as in "1.27e30"."""
    if count < 10**_MOST_DIGITS:
        return f"{int(count):,}"
    return f"{Decimal(count):.2e}".replace("e+", "e")


def _with_all_families(model: Model) -> Model:
    """Return the families of a model and of its templates side by side, so that what they share counts once."""
    variables, families = {}, {}
    for number, part in enumerate([model, *(template.model for template in model.templates.values())]):
        for name, family in part.families.items():
            variable = part.declaration(name)
            if variable.role is Role.CHANCE:
                variables[f"{number} {name}"], families[f"{number} {name}"] = variable, family
    return replace(model, variables=variables, families=families, templates={})


def _product(sizes: _Sizes) -> int:
    return math.prod(size**count for size, count in sizes)


def _rounded_product(sizes: _Sizes) -> Decimal:
    product = Decimal(1)
    for size, count in sizes:
        product = _ROUNDED.multiply(product, _ROUNDED.power(size, count))
    return product
