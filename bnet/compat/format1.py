"""The reader of format 1, in which a pickle holds the attributes of internal classes, cached ones included.

Each class here has the name of one of those, and lists the attributes that matter. `pickle` fills them in, and
`upgraded` makes the present object from them. It is cached, so whatever the pickle shares stays shared.
`Variable` and `Program` are upgraded at once, since public classes hold them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from bnet import variables
from bnet.arrays import Array
from bnet.collector import without_garbage_collection
from bnet.compat.expect_lines import ExpectLines
from bnet.cpds import parameters, sparse
from bnet.cpds.base import CPD, RowCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.deterministic import DeterministicCPD
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.noisy_max import NoisyMaxCPD
from bnet.cpds.poisson import Poisson
from bnet.cpds.unknown import UnknownCPD
from bnet.diagnostics import Span
from bnet.expressions.tree import Event
from bnet.language.document import Document
from bnet.language.numeric_rows import DecodedRows
from bnet.model import dag, state_diagrams
from bnet.model.builder import ModelBuilder
from bnet.model.templates import diagram_template, model_of_template
from bnet.variables import About


class Record:
    """An object with whatever attributes the pickle gives it."""


class UnusedTuple(tuple[Any, ...]):
    """A named tuple that nothing reads."""

    def __new__(cls, *items: Any) -> Self:
        return super().__new__(cls, items)


class Variable(variables.Variable):
    """A variable, which is continuous if it has no states. It turns into its base class when it is filled in."""

    def __setstate__(self, old: Mapping[str, Any]) -> None:
        domain: variables.Domain
        if not old["states"]:
            domain = variables.Real(old["dimensions"])
        elif old["edges"]:
            domain = variables.Categorical(old["states"], old["edges"])
        else:
            domain = variables.discrete_domain(old["states"])
        super().__init__(old["name"], domain, old["index"], old["about"])
        object.__setattr__(self, "__class__", variables.Variable)


# Parameters.


class Origin(Record):
    """Where some rows came from."""

    spans: Sequence[Span | None]
    entries: Sequence[Span | None]
    unknown: Sequence[int]
    fitted: Sequence[int]
    worth: Array | None

    @cached_property
    def upgraded(self) -> parameters.Origin:
        return parameters.Origin(self.spans, self.entries, self.unknown, self.fitted, self.worth)


class Rows(Record):
    """Categorical distributions."""

    written: Array
    origin: Origin

    @cached_property
    def upgraded(self) -> CategoricalRows:
        return CategoricalRows(self.written, origin=self.origin.upgraded)


class TypedRows(Rows):
    """Categorical distributions in floats, with the text of each row."""

    texts: Sequence[str]

    @cached_property
    def upgraded(self) -> DecodedRows:
        return DecodedRows(self.written, self.texts, origin=self.origin.upgraded)


class Normals(Record):
    """Mixtures of normal distributions."""

    weights: Array
    means: Array
    deviations: Array
    origin: Origin

    @cached_property
    def upgraded(self) -> GaussianMixture:
        return GaussianMixture(self.weights, self.means, self.deviations, origin=self.origin.upgraded)


class Poissons(Record):
    """Poisson distributions."""

    rates: Array
    origin: Origin

    @cached_property
    def upgraded(self) -> Poisson:
        return Poisson(self.rates, origin=self.origin.upgraded)


# Conditional distributions.


class Table(Record):
    """A CPD that is written as rows, of probabilities or of densities."""

    sizes: tuple[int, ...]
    row_of: Array
    rows: Rows | Normals | Poissons

    @cached_property
    def upgraded(self) -> RowCPD:
        return RowCPD.of(self.sizes, self.row_of, self.rows.upgraded)


class NoisyMax(Record):
    """A noisy-OR, noisy-MAX or noisy-MIN."""

    weakest_first: tuple[int, ...]
    leak: Table
    links: Sequence[Table]

    @cached_property
    def upgraded(self) -> CPD:
        return NoisyMaxCPD.of(self.weakest_first, self.leak.upgraded.cpt, [link.upgraded.cpt for link in self.links])


class Gate(Record):
    """The CPD of a `let` statement."""

    event: Event
    sizes: tuple[int, ...]

    @cached_property
    def upgraded(self) -> CPD:
        return DeterministicCPD(self.sizes, self.event)


class Unlearned(Record):
    """A whole table that is written as `?`."""

    sizes: tuple[int, ...]

    @cached_property
    def upgraded(self) -> CPD:
        return UnknownCPD(self.sizes)


# Models.


class Family(Record):
    """A variable's parents, and its distribution given them."""

    parents: tuple[str, ...]
    distribution: Table | NoisyMax | Gate | Unlearned
    span: Span | None
    lags: tuple[int | None, ...]
    index_axis: int | None
    joint_with: tuple[str, ...]
    body: Span | None

    @property
    def upgraded(self) -> dag.Family:
        cpd = self.distribution.upgraded
        return dag.Family(self.parents, cpd, self.span, self.lags, self.index_axis, self.joint_with, self.body)


class Choice(NamedTuple):
    """One row of a state diagram, with its outcomes."""

    block: Rows | Normals | Poissons
    outcomes: tuple[str | None, ...]

    @property
    def upgraded(self) -> sparse.Choice:
        return sparse.Choice(self.block.upgraded, self.outcomes)


class StateDiagram(Record):
    """A template that is written as a state diagram."""

    name: str
    symbol: variables.Variable
    moves: Mapping[str | None, Choice]
    emits: Mapping[str, Choice]
    parts: Mapping[str, "StateDiagram"]

    @cached_property
    def diagram(self) -> state_diagrams.StateDiagram:
        return state_diagrams.StateDiagram(
            self.name,
            self.symbol,
            transitions={state: choice.upgraded for state, choice in self.moves.items()},
            emissions={state: choice.upgraded for state, choice in self.emits.items()},
            parts={state: part.diagram for state, part in self.parts.items()},
        )

    @cached_property
    def upgraded(self) -> dag.Template:
        return diagram_template(self.diagram)


class Slices(Record):
    """A template that is written as one time step."""

    name: str
    model: "Model"

    @cached_property
    def upgraded(self) -> dag.Template:
        return dag.Template(self.name, self.model.upgraded)


class Model(Record):
    """A network with its templates."""

    name: str
    variables: Mapping[str, variables.Variable]
    families: Mapping[str, Family]
    instances: Mapping[str, str]
    templates: Mapping[str, Slices | StateDiagram]
    about: About

    @cached_property
    def upgraded(self) -> dag.Model:
        families = {name: family.upgraded for name, family in self.families.items()}
        builder = ModelBuilder(self.name).add(self.variables.values(), _tied(families))
        builder.about = self.about
        builder.instances = dict(self.instances)
        builder.templates = {name: template.upgraded for name, template in self.templates.items()}
        return builder.build(check_members=False)


class Program(Document):
    """The first argument of `Network` and of `HMM`. It turns into its base class when it is filled in."""

    def __setstate__(self, old: Mapping[str, Any]) -> None:
        with without_garbage_collection():
            model, pieces = old["model"].upgraded, old["pieces"]
        super().__init__(model, constants=old["constants"], expectations=ExpectLines(pieces), pieces=pieces)
        object.__setattr__(self, "__class__", Document)


def upgraded_tracker(attributes: Mapping[str, Any]) -> object:
    """Return the tracker that had these attributes."""
    from bnet.compat.trackers import chain_progress, resumed_tracker

    document = Document(model_of_template(attributes["_template"].upgraded))
    return resumed_tracker(document, None, chain_progress(attributes["_filter"]))


def _tied(families: Mapping[str, dag.Family]) -> dict[str, dag.Family]:
    """Return the families with their ties. In format 1, those that were read from the same text are learned as one."""
    names_by_text: dict[tuple[Span, int], list[str]] = {}
    for name, family in families.items():
        if family.body is not None:
            # One joint table is the text of several variables, each of which has one more parent than the last.
            position = len(family.parents) if family.joint_with else 0
            names_by_text.setdefault((family.body, position), []).append(name)
    tied = dict(families)
    for names in names_by_text.values():
        if len(names) > 1:
            tied.update({name: replace(families[name], tie=names[0]) for name in names})
    return tied
