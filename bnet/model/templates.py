"""HMM templates: one slice of variables, repeated in time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from bnet.model.blocks import Parameters
from bnet.model.dag import Model
from bnet.model.densities import DensityCPD
from bnet.model.state_diagrams import SYMBOL, StateDiagram
from bnet.variables import Index, Variable


@dataclass(frozen=True, eq=False)
class Slices:
    """The variables of `model` are plates over time. Only the first few steps can have tables of their own."""

    name: str
    model: Model

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """Those of one step."""
        return {name: replace(variable, index=None) for name, variable in self.model.variables.items()}

    @property
    def plates(self) -> Mapping[str, Variable]:
        return self.model.variables

    @property
    def has_end(self) -> bool:
        return False

    @property
    def unlearned(self) -> list[str]:
        return self.model.unlearned

    def with_parameters(self, new: Mapping[Parameters, Parameters]) -> "Slices":
        return Slices(self.name, self.model.with_parameters(new))


Template = Slices | StateDiagram


def unrolled(template: Template, steps: int) -> Model:
    """An ordinary network with plates of so many steps."""
    model, index = template.model, Index(steps)
    families = {
        name: family
        for name, family in model.families.items()
        if (max(filter(None, family.lags), default=0) if name in model.variables else model.locate(name)[1] or 0)
        < steps
    }
    if template.has_end and isinstance(emitted := families[SYMBOL].distribution, DensityCPD):
        # As a file would hold it.
        families[SYMBOL] = replace(
            families[SYMBOL], distribution=DensityCPD(emitted.sizes, emitted.row_of, emitted.rows)
        )
    return Model(
        template.name, {name: replace(each, index=index) for name, each in model.variables.items()}, families, {}
    )
